"""What both vendors' exact divisions share."""

from collections.abc import Callable

from samebits.formats import F16, F32
from samebits.ops import ir
from samebits.ops.op import Expr
from samebits.rewrite.conditions import Condition, Evaluates, Excepted, Sized

USUAL_DIVISORS = (3, 5, 6, 7, 10, 127, 255)
"""Each takes a sweep of its own: no proof is known to cover a whole family of f32 divisors."""
_LARGEST = F32.to_float(F32.max_finite)
_NEAR_TIE_FRACTIONS = frozenset(
    {0x0DE, 0x147, 0x184, 0x1D5, 0x1DF, 0x214, 0x226, 0x228, 0x23F, 0x252, 0x267}
    | {0x28E, 0x2B0, 0x2EA, 0x2F3, 0x2FA, 0x319, 0x32A, 0x34F, 0x351, 0x357, 0x369}
)
"""The f16 dividends, by fraction, with a quotient so near a tie that the error may cross it."""


def leaves_no_tie(x: Expr, divisor: int) -> tuple[Condition, ...]:
    """An even divisor can leave a subnormal quotient on a tie."""
    return () if divisor % 2 else (Sized(x, 2.0**-120, _LARGEST),)


def is_coarse(c: Expr, places: int) -> Condition:
    """Only a subnormal quotient can be a tie, and only if c has a bit below these places."""
    shifted = ir.fmul(c, 2.0**places)
    return Evaluates(ir.fcmp["oeq"](shifted, ir.floor(shifted)), f"c is a multiple of 2^-{places}")


def clear_of_ties(c: Expr) -> tuple[Condition, ...]:
    """An f16 dividend that gives the right quotient with any reciprocal within 1 ulp of f32."""
    return Excepted(c, F16.fraction_mask, _NEAR_TIE_FRACTIONS), is_coarse(c, 9)


def is_not_tiny(y: Expr) -> Condition:
    return Sized(y, 2.0**-124, _LARGEST)


def refined_reciprocal(y: Expr, approximate: Callable[[Expr], Expr]) -> tuple[Expr, Expr]:
    """1 / y, correctly rounded if y is finite and not tiny, and its rough first value."""
    # A quarter of y has a normal reciprocal. The constants that are just off a power of two came
    # from a search: they put the last step on the right side of every midpoint.
    quarter = ir.fmul(y, 0.25)
    rough = approximate(quarter)
    fine = ir.fma(ir.fma(ir.fneg(quarter), rough, 1 - 2**-24), rough, rough)
    near = ir.fmul(fine, 0.25 * (1 + 2**-22))
    return ir.fma(ir.fma(ir.fneg(quarter), near, 0.25), fine, near), rough
