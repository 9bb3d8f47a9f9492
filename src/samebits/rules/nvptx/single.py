"""Correctly rounded f32 division with no branch and no call, where the operands allow it."""

from fractions import Fraction

from samebits.formats import F16, F32
from samebits.ops import ir, nvvm
from samebits.ops.ir import up
from samebits.ops.op import Expr, bits, number
from samebits.rewrite.profit import IsConstant, MayBeApproximate
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.generic.quotients import (
    USUAL_DIVISORS,
    is_not_tiny,
    leaves_no_tie,
    refined_reciprocal,
)
from samebits.rules.nvptx.wide import corrected_quotient
from samebits.targets import Feature


@rule(Phase.SELECT, over={"c": USUAL_DIVISORS}, on=Feature.PTX)
def divide_f32_by_constant(x: Expr, *, c: int) -> Rewrite:
    """x / c as a product, corrected once by the remainder."""
    quotient, reciprocal = ir.fdiv(x, c), bits(x.type, F32.encode(Fraction(1, c)))
    return Rewrite(
        match=quotient,
        emit=corrected_quotient(x, number(x.type, c), reciprocal),
        needs=leaves_no_tie(x, c),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.SELECT, formats=(F16,), on=Feature.PTX)
def divide_widened_f16_exactly(a: Expr, b: Expr) -> Rewrite:
    """The f32 quotient of two f16, from the approximate reciprocal and one correction."""
    wide_a, wide_b = up(a), up(b)
    quotient = ir.fdiv(wide_a, wide_b)
    return Rewrite(
        match=quotient,
        emit=corrected_quotient(wide_a, wide_b, nvvm.rcp_approx(wide_b)),
        unless=(MayBeApproximate(quotient), IsConstant(b)),
    )


@rule(Phase.SELECT, on=Feature.PTX)
def reciprocal_f32(y: Expr) -> Rewrite:
    """1 / y for y that is not tiny, as in a sigmoid: two Newton steps, the second rounding."""
    quotient = ir.fdiv(number(y.type, 1), y)
    nearest, rough = refined_reciprocal(y, nvvm.rcp_approx)
    return Rewrite(
        match=quotient,
        # The steps make NaN of a zero or an infinity, whose rough reciprocal is exact.
        emit=ir.select(ir.fcmp["ord"](nearest, 0.0), nearest, rough),
        needs=(is_not_tiny(y),),
        unless=(MayBeApproximate(quotient),),
    )
