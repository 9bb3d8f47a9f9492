"""Division that is a multiplication."""

from samebits.formats import BF16, F16
from samebits.ops import ir
from samebits.ops.op import Expr, number
from samebits.rewrite.conditions import Condition, Evaluates
from samebits.rewrite.rule import Phase, Rewrite, rule


def is_power_of_two(c: Expr) -> Condition:
    fraction = ir.and_(ir.bits_of(c), c.format.fraction_mask)
    return Evaluates(ir.icmp["eq"](fraction, 0), "c is a constant power of two")


@rule(Phase.SIMPLIFY, formats=(F16, BF16))
def divide_by_power_of_two(x: Expr, c: Expr) -> Rewrite:
    """x / c as x * (1 / c), where that reciprocal is exact."""
    emit = ir.fmul(x, ir.fdiv(number(c.type, 1), c))
    return Rewrite(ir.fdiv(x, c), emit, needs=(is_power_of_two(c),))
