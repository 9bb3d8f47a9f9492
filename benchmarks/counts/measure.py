"""Count one kernel as we compile it and as llc does, from the same IR and fusion mode."""

import functools
import subprocess
from dataclasses import dataclass
from pathlib import Path

import samebits
from benchmarks.cache import cached, version_of
from benchmarks.kernels import Kernel, is_nvidia
from benchmarks.timing import run_quietly, seconds
from samebits.codegen import counting
from samebits.codegen.counting import Count, count_module
from samebits.codegen.emit import without_debug_target
from samebits.codegen.options import CompileOptions
from samebits.codegen.prepare import prepare
from samebits.codegen.source import read_source
from samebits.codegen.tools import find_tool


@dataclass(frozen=True)
class Row:
    kernel: Kernel
    llc: Count
    ours: Count

    @property
    def net(self) -> tuple[int, int]:
        """llc's instructions and ours, less the kernel's overhead."""
        overhead = self.kernel.overhead
        return self.llc.instructions - overhead, self.ours.instructions - overhead

    @property
    def ratio(self) -> float:
        return self.net[0] / max(self.net[1], 1)

    @property
    def regressions(self) -> list[str]:
        measures = ("instructions", "memory", "spills")
        return [name for name in measures if getattr(self.ours, name) > getattr(self.llc, name)]


def count(ir: str, target: str, **options) -> Count:
    """Our count: `.instructions`, `.opcodes`, `.memory`, `.spills`."""
    return count_assembly(samebits.compile(ir, target, **options).text, target)


def baseline_count(ir: str, target: str, fp_contract: str = "on") -> Count:
    return count_assembly(baseline_assembly(ir, target, fp_contract), target)


def measure(kernel: Kernel) -> Row:
    return Row(
        kernel,
        baseline_count(kernel.ir, kernel.target, kernel.fp_contract),
        count(kernel.ir, kernel.target, fp_contract=kernel.fp_contract),
    )


def compile_times(kernel: Kernel) -> tuple[float, float]:
    """Seconds for an llc process, and for a call of ours."""
    ir, target, mode = kernel.ir, kernel.target, kernel.fp_contract
    return (
        seconds(functools.partial(run_quietly, *llc_job(ir, target, mode)), runs=2),
        seconds(lambda: samebits.compile(ir, target, fp_contract=mode), runs=2),
    )


def llc_job(ir: str, target: str, fp_contract: str = "on") -> tuple[list[str], str]:
    """llc's command and input. It gets the IR respelled and linked, as our passes do."""
    prepared = prepare(read_source(ir), CompileOptions(target))
    command = [find_tool("llc-22"), "-O3", f"-mcpu={target}", f"-fp-contract={fp_contract}"]
    if version := prepared.least_ptx:
        command.append(f"-mattr=+ptx{version.major}{version.minor}")
    if prepared.machine.has_short_pointers:
        command.append("-nvptx-short-ptr")
    return command, prepared.ir


def baseline_assembly(ir: str, target: str, fp_contract: str = "on") -> str:
    command, text = llc_job(ir, target, fp_contract)
    assembly = cached(
        (version_of("llc-22"), command, text),
        lambda: subprocess.check_output(command, input=text, text=True),
    )
    return without_debug_target(assembly)


def count_assembly(assembly: str, target: str) -> Count:
    if not is_nvidia(target):
        return count_module(assembly)
    return cached((version_of("ptxas"), _counter(), assembly), lambda: count_module(assembly))


@functools.cache
def _counter() -> str:
    return Path(counting.__file__).read_text()
