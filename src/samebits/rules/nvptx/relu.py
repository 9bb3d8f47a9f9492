"""A clamp at zero, folded into the fma or the conversion before it.

`.relu` passes a NaN on, and the manual does not say what it makes of -0.
"""

from enum import Enum

from samebits.formats import BF16, F16, Environment, FloatClass, Format
from samebits.ir.types import FLOAT, floating, vector
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, number
from samebits.rewrite.conditions import (
    AnyOf,
    Condition,
    Flagged,
    Never,
    ignores_zero_sign,
    never_nan,
)
from samebits.rewrite.rule import FLUSH_ALL, FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.targets import Feature


class Zero(Enum):
    """Which zero is the clamp, and why the sign of a zero result cannot be wrong."""

    PLUS = "+0"
    MINUS = "-0"
    PLUS_NEVER_MET = "+0 on no -0"


_MAXIMA = {op.name: op for op in ir.MAXIMA}
_KEEP_IF_TRUE = ("ogt", "oge", "ugt", "uge")
_KEEP_IF_FALSE = ("olt", "ole", "ult", "ule")
_PASS_NAN_ON = ("maximum", "ugt", "uge", "olt", "ole")
_CLAMPS = {"spelling": (*_MAXIMA, *_KEEP_IF_TRUE, *_KEEP_IF_FALSE), "zero": tuple(Zero)}
_PAIRED = ("maximum", Zero.PLUS)


def _clamp(x: Expr, spelling: str, zero: Zero) -> tuple[Expr, tuple[Condition | AnyOf, ...]]:
    """max(x, 0) in one spelling, and what it takes for that to equal `.relu`."""
    floor = number(x.type, -0.0 if zero is Zero.MINUS else 0.0)
    if spelling in _MAXIMA:
        clamped = test = _MAXIMA[spelling](x, floor)
    else:
        test = ir.fcmp[spelling](x, 0.0)
        clamped = ir.select(test, *((x, floor) if spelling in _KEEP_IF_TRUE else (floor, x)))
    never_met = zero is Zero.PLUS_NEVER_MET
    sign = Never(x, FloatClass.NEGATIVE_ZERO) if never_met else ignores_zero_sign(clamped)
    if spelling in _PASS_NAN_ON:
        return clamped, (sign,)
    return clamped, (AnyOf(never_nan(x), Flagged(test, "nnan")), sign)


@rule(
    Phase.SIMPLIFY,
    formats=(F16, BF16),
    over={"predicate": _KEEP_IF_TRUE + _KEEP_IF_FALSE},
    on=Feature.FMA_RELU,
)
def compare_with_plus_zero(x: Expr, *, predicate: str) -> Rewrite:
    """A compare with -0 as one with +0."""
    compare = ir.fcmp[predicate]
    return Rewrite(compare(x, -0.0), compare(x, 0.0), keeps_flags=True)


@rule(
    Phase.SELECT,
    formats=(F16, BF16),
    over=_CLAMPS,
    lanes=(1, 2),
    modes=(IEEE, FLUSH_ALL),
    on=Feature.FMA_RELU,
)
def fma_relu(
    a: Expr, b: Expr, c: Expr, *, spelling: str, zero: Zero, mode: Environment
) -> Rewrite | None:
    """max(fma(a, b, c), 0) as one instruction."""
    flushes = mode != IEEE
    if (a.type.is_vector and (spelling, zero) != _PAIRED) or (
        flushes and zero is Zero.PLUS_NEVER_MET
    ):
        return None
    if flushes and a.format == BF16 and spelling not in _MAXIMA:
        return None
    total = ir.fma(a, b, c)
    clamped, needs = _clamp(total, spelling, zero)
    if flushes and a.type.format == BF16:
        # There is no .ftz for bf16.
        operands = map(ir.canonicalize, (a, b, c))
        emit = ir.canonicalize(nvvm.fma_relu(flushes=False)(*operands))
    else:
        emit = nvvm.fma_relu(flushes=flushes)(a, b, c)
    return Rewrite(clamped, emit, needs, single_use=(total,))


_NARROW = {"narrow": (F16, BF16)}


@rule(Phase.SELECT, over=_NARROW | _CLAMPS, modes=(IEEE, FLUSH_F32), on=Feature.FMA_RELU)
def cvt_relu(
    x: Expr, *, narrow: Format, spelling: str, zero: Zero, mode: Environment
) -> Rewrite | None:
    """fptrunc(max(x, 0)) as one conversion."""
    # A tiny negative number would reach `.relu` as -0.
    if zero is Zero.PLUS_NEVER_MET or (
        mode != IEEE and (narrow == BF16 or spelling not in _MAXIMA)
    ):
        return None
    clamped, needs = _clamp(x, spelling, zero)
    type = floating(narrow)
    emit = nvvm.cvt_relu(narrow)(x, to=type)
    return Rewrite(ir.fptrunc(clamped, to=type), emit, needs, single_use=(clamped,))


@rule(Phase.SELECT, over=_NARROW | _CLAMPS, modes=(IEEE, FLUSH_F32), on=Feature.FMA_RELU)
def relu_of_cvt(
    x: Expr, *, narrow: Format, spelling: str, zero: Zero, mode: Environment
) -> Rewrite | None:
    """max(fptrunc(x), 0) as one conversion."""
    if mode != IEEE and (narrow == BF16 or zero is Zero.PLUS_NEVER_MET):
        return None
    narrowed = ir.fptrunc(x, to=floating(narrow))
    clamped, needs = _clamp(narrowed, spelling, zero)
    emit = nvvm.cvt_relu(narrow)(x, to=narrowed.type)
    return Rewrite(clamped, emit, needs, single_use=(narrowed,))


@rule(Phase.PACK, leaves={"x": FLOAT}, over=_NARROW, lanes=(2,), on=Feature.FMA_RELU)
def packed_cvt_relu(x: Expr, *, narrow: Format) -> Rewrite:
    """Two `cvt.rn.relu` as one, whose first source fills the high half."""
    type = floating(narrow)
    packed = nvvm.named(f"ff2{narrow.name}x2.rn.relu")
    return Rewrite(nvvm.cvt_relu(narrow)(x, to=type), packed(x[1], x[0], to=vector(2, type)))
