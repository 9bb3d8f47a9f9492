"""The fma of two 16-bit factors and an f32 addend."""

from samebits.formats import BF16, F16, Rounding
from samebits.ir.types import FLOAT
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr
from samebits.rewrite.lane_profit import InVector
from samebits.rewrite.profit import InOpenLoop, IsConstant, OnlyFactorOfMixedFma, not_, one_of
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.targets import Feature

_FORMS = {
    "formats": (F16, BF16),
    "leaves": {"c": FLOAT},
    "over": {"rounding": tuple(Rounding), "saturates": (False, True)},
}


def _intrinsic(a: Expr, b: Expr, c: Expr, rounding: Rounding, saturates: bool) -> Expr:
    return nvvm.mixed_fma_intrinsic(a.format, rounding, saturates=saturates)(a, b, c)


def _instruction(a: Expr, b: Expr, c: Expr, rounding: Rounding, saturates: bool) -> Expr:
    return nvvm.mixed_fma(a.format, rounding, saturates=saturates)(a, b, c)


@rule(Phase.SELECT, on=Feature.MIXED_PRECISION, **_FORMS)
def mixed_fma(a: Expr, b: Expr, c: Expr, *, rounding: Rounding, saturates: bool) -> Rewrite:
    """nvvm.fma.*.h.f and .bf.f, which LLVM 22 does not know, as their instruction."""
    operands = a, b, c, rounding, saturates
    return Rewrite(_intrinsic(*operands), _instruction(*operands))


@rule(Phase.SELECT, on=Feature.PTX, without=(Feature.MIXED_PRECISION,), **_FORMS)
def mixed_fma_by_widening(
    a: Expr, b: Expr, c: Expr, *, rounding: Rounding, saturates: bool
) -> Rewrite:
    """nvvm.fma.*.h.f and .bf.f as an f32 fma of the widened factors."""
    # Not fpext: the intrinsic keeps subnormals even where the function flushes them.
    widen = ir.widen if a.format == BF16 else nvvm.exact_fpext
    fma = nvvm.fma_f32(rounding, saturates=saturates)
    return Rewrite(_intrinsic(a, b, c, rounding, saturates), fma(widen(a), widen(b), c))


@rule(Phase.SELECT, on=Feature.MIXED_PRECISION, **_FORMS)
def mixed_fma_of_intrinsic(
    a: Expr, b: Expr, c: Expr, *, rounding: Rounding, saturates: bool
) -> Rewrite:
    """An explicitly rounded f32 fma of widened factors, without the widening."""
    fma = nvvm.fma_f32(rounding, saturates=saturates)
    widened = fma(ir.fpext(a, to=FLOAT), ir.fpext(b, to=FLOAT), c)
    return Rewrite(widened, _instruction(a, b, c, rounding, saturates))


@rule(
    Phase.SELECT,
    formats=(F16, BF16),
    leaves={"c": FLOAT},
    over={"negated": ("ac", "a", "c", "")},
    on=Feature.MIXED_PRECISION,
)
def mixed_fma_of_widened(a: Expr, b: Expr, c: Expr, *, negated: str) -> Rewrite:
    """fma(fpext(a), fpext(b), c) without the widening."""
    wide_a, wide_b = ir.fpext(a, to=FLOAT), ir.fpext(b, to=FLOAT)
    factor, addend = "a" in negated, "c" in negated
    total = ir.fma(ir.fneg(wide_a) if factor else wide_a, wide_b, ir.fneg(c) if addend else c)
    if factor and a.format == BF16:
        # ptxas folds no negation of a bf16 here, and on its own it takes two lanes at a time.
        a, factor = ir.fneg(a), False
    if factor or addend:
        emit = nvvm.negating_mixed_fma(a.format, factor=factor, addend=addend)(a, b, c)
    else:
        emit = _instruction(a, b, c, Rounding.NEAREST_EVEN, False)
    # Two lanes of f32 take one instruction, so for a vector a widening has to go away.
    is_scalar = not_(InVector(total))
    goes_away = (OnlyFactorOfMixedFma(wide) for wide in (wide_a, wide_b))
    return Rewrite(
        match=total,
        emit=emit,
        when=(
            one_of(is_scalar, *goes_away),
            one_of(is_scalar, not_(InOpenLoop(total))),
            # A constant factor needs a register, which takes more than one widening to pay for.
            *(one_of(InVector(total), not_(IsConstant(wide))) for wide in (wide_a, wide_b)),
        ),
    )
