"""The machine that runs lifted programs: threads, memory and barriers."""

from samebits.machine.faults import Fault, FaultKind
from samebits.machine.launch import Launch
from samebits.machine.runs import CallResult, call, run_kernel
from samebits.machine.scheduler import Machine

__all__ = ["CallResult", "Fault", "FaultKind", "Launch", "Machine", "call", "run_kernel"]
