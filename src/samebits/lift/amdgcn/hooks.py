"""What the IR lifter calls for AMD's intrinsics and inline asm.

Rules are proved through these, so disputed behaviour is left open.
"""

from collections.abc import Sequence

from samebits.asm.amdgcn.processor import Processor
from samebits.errors import Unsupported
from samebits.lift.amdgcn import inline, intrinsics
from samebits.lift.amdgcn.device import mode_from_attributes
from samebits.lift.amdgcn.module import processor_for
from samebits.lift.llvm.hooks import TargetCall
from samebits.semantics.amdgcn import Mode
from samebits.semantics.amdgcn.mode import FP16_OVERFLOW
from samebits.terms import Term

_USUAL_PROCESSOR = "gfx942"
_OVERFLOW_FIELD = 1 | FP16_OVERFLOW << 6  # hwreg(HW_REG_MODE, 23, 1)


def lift_intrinsic(call: TargetCall) -> Sequence[Term]:
    if call.name == "llvm.amdgcn.s.setreg":
        return _set_overflow(call)
    mode = _mode(call)
    return _reporting(call, mode, intrinsics.lift(call, mode))


def lift_inline_asm(call: TargetCall) -> Sequence[Term]:
    mode = _mode(call)
    return _reporting(call, mode, inline.lift(call, mode))


def _set_overflow(call: TargetCall) -> Sequence[Term]:
    """As Triton does before it converts to 8 bits. The first block comes before all others."""
    value = call.packed(1).value
    if call.constant(0) != _OVERFLOW_FIELD or value is None or len(call.builder.blocks) > 1:
        raise Unsupported(f"{call.name} is modelled only to set FP16_OVFL, in the first block")
    call.assume("FP16_OVFL changes only the function that sets it")
    call.builder.saturates_f16 = bool(value & 1)
    return ()


def _mode(call: TargetCall) -> Mode:
    if call.target:
        processor = processor_for(call.target)
    elif named := call.attributes.get("target-cpu"):
        processor = Processor.named(named)
    else:
        call.assume(f"the processor is {_USUAL_PROCESSOR}")
        processor = Processor.named(_USUAL_PROCESSOR)
    mode = Mode(processor, every_reading=True)
    mode = mode.with_field(FP16_OVERFLOW, 1, call.builder.saturates_f16)
    return mode_from_attributes(mode, call.environment, call.attributes)


def _reporting(call: TargetCall, mode: Mode, lanes: Sequence[Term]) -> Sequence[Term]:
    for assumption in sorted(mode.assumptions):
        call.assume(assumption)
    return lanes
