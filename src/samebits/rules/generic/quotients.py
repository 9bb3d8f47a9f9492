"""What both vendors' exact f32 divisions share."""

from collections.abc import Callable

from samebits.formats import F32
from samebits.ops import ir
from samebits.ops.op import Expr
from samebits.rewrite.conditions import Condition, Sized

USUAL_DIVISORS = (3, 5, 6, 7, 10, 127, 255)
"""Each takes a sweep of its own: no proof is known to cover a whole family of f32 divisors."""
_LARGEST = F32.to_float(F32.max_finite)


def leaves_no_tie(x: Expr, divisor: int) -> tuple[Condition, ...]:
    """An even divisor can leave a subnormal quotient on a tie."""
    return () if divisor % 2 else (Sized(x, 2.0**-120, _LARGEST),)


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
