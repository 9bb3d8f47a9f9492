"""What the IR lifter calls for AMD's intrinsics and inline asm.

Rules are proved through these, so disputed behaviour is left open.
"""

from collections.abc import Sequence

from samebits.asm.amdgcn.processor import Processor
from samebits.lift.amdgcn import inline, intrinsics
from samebits.lift.amdgcn.device import mode_from_attributes
from samebits.lift.amdgcn.module import processor_for
from samebits.lift.llvm.hooks import TargetCall
from samebits.semantics.amdgcn import Mode
from samebits.terms import Term

_USUAL_PROCESSOR = "gfx942"


def lift_intrinsic(call: TargetCall) -> Sequence[Term]:
    mode = _mode(call)
    return _reporting(call, mode, intrinsics.lift(call, mode))


def lift_inline_asm(call: TargetCall) -> Sequence[Term]:
    mode = _mode(call)
    return _reporting(call, mode, inline.lift(call, mode))


def _mode(call: TargetCall) -> Mode:
    if call.target:
        processor = processor_for(call.target)
    elif named := call.attributes.get("target-cpu"):
        processor = Processor.named(named)
    else:
        call.assume(f"the processor is {_USUAL_PROCESSOR}")
        processor = Processor.named(_USUAL_PROCESSOR)
    mode = Mode(processor, every_reading=True)
    return mode_from_attributes(mode, call.environment, call.attributes)


def _reporting(call: TargetCall, mode: Mode, lanes: Sequence[Term]) -> Sequence[Term]:
    for assumption in sorted(mode.assumptions):
        call.assume(assumption)
    return lanes
