"""Correctly rounded f32 division with no branch and no call, where the operands allow it."""

from fractions import Fraction

from samebits.formats import BF16, F16, F32
from samebits.ir.types import FLOAT, HALF, I8
from samebits.ops import ir, nvvm
from samebits.ops.ir import up
from samebits.ops.op import Expr, Op, bits, number
from samebits.rewrite.conditions import Evaluates
from samebits.rewrite.profit import IsConstant, MayBeApproximate, not_
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.generic.division import is_power_of_two
from samebits.rules.generic.quotients import (
    USUAL_DIVISORS,
    is_not_tiny,
    leaves_no_tie,
    refined_reciprocal,
)
from samebits.rules.nvptx.wide import corrected_quotient
from samebits.targets import Feature


def _by_two_parts(x: Expr, c: Expr, *, may_be_tiny: bool) -> Rewrite:
    """The reciprocal is a head, taken just short, and a tail of the same sign."""
    divisor = ir.fpext(c, to=FLOAT)
    quotient, reciprocal = ir.fdiv(x, divisor), ir.fdiv(number(FLOAT, 1), divisor)
    short = ir.sub(ir.bits_of(reciprocal), 1)
    if may_be_tiny:
        # The product with this head is exact, even where it is subnormal.
        leading = ir.bitcast(ir.and_(short, ~0xFF), to=FLOAT)
        head = ir.fmul(ir.ftrunc(ir.fmul(leading, 2.0**16)), 2.0**-16)
    else:
        head = ir.bitcast(short, to=FLOAT)
    tail = ir.fdiv(ir.fma(ir.fneg(divisor), head, 1.0), divisor)
    rounded_last, other = (tail, head) if may_be_tiny else (head, tail)
    size, (least, most) = ir.fabs(c), (2.0**-14, 256.0 if may_be_tiny else 65504.0)
    is_moderate = ir.and_(ir.fcmp["oge"](size, least), ir.fcmp["ole"](size, most))
    return Rewrite(
        match=quotient,
        emit=ir.fma(x, rounded_last, ir.fmul(x, other)),
        needs=(Evaluates(is_moderate, f"c is a constant of a magnitude from 2^-14 to {most:g}"),),
        when=(IsConstant(c), not_(IsConstant(x))),
        unless=(MayBeApproximate(quotient), is_power_of_two(c)),
    )


@rule(Phase.SELECT, formats=(F16, BF16), on=Feature.PTX)
def divide_widened_by_constant(x: Expr, c: Expr) -> Rewrite:
    """The f32 quotient of a 16-bit value and such a constant, as a multiply and an fma."""
    return _by_two_parts(ir.fpext(x, to=FLOAT), c, may_be_tiny=x.format == BF16)


@rule(
    Phase.SELECT,
    leaves={"n": I8, "c": HALF},
    over={"convert": (ir.uitofp, ir.sitofp)},
    on=Feature.PTX,
)
def divide_byte_by_constant(n: Expr, c: Expr, *, convert: Op) -> Rewrite:
    """The same for a byte, as in a pixel over 255."""
    return _by_two_parts(convert(n, to=FLOAT), c, may_be_tiny=False)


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


@rule(Phase.SELECT, on=Feature.PTX)
def divide_f32_by_six(x: Expr) -> Rewrite:
    """x / 6 of any x, as in a hard swish: a subnormal tie stays at an even first guess."""
    quotient, half = ir.fdiv(x, 6), ir.fmul(x, bits(FLOAT, F32.encode(Fraction(1, 12))))
    rough, under_a_sixth = ir.fadd(half, half), bits(FLOAT, F32.encode(Fraction(1, 6)) - 1)
    remainder = ir.fma(rough, -6.0, x)
    emit = ir.select(ir.fcmp["one"](remainder, 0.0), ir.fma(remainder, under_a_sixth, rough), rough)
    return Rewrite(quotient, emit, unless=(MayBeApproximate(quotient),))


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
