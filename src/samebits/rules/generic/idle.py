"""Operations that do nothing. LLVM would drop them, but not once another rule has hidden them."""

from samebits.formats import BF16, F16, FORMATS
from samebits.ir.types import I1
from samebits.ops import ir
from samebits.ops.op import Expr, number
from samebits.rewrite.conditions import Flagged
from samebits.rewrite.rule import Phase, Rewrite, rule


@rule(Phase.SIMPLIFY, formats=FORMATS)
def double_negation(x: Expr) -> Rewrite:
    """-(-x) is x."""
    return Rewrite(ir.fneg(ir.fneg(x)), x)


@rule(
    Phase.SIMPLIFY, formats=(F16, BF16), leaves={"test": I1}, over={"name": ("select", "copysign")}
)
def same_either_way(x: Expr, test: Expr, *, name: str) -> Rewrite:
    """A choice between x and x, or x with its own sign, is x."""
    return Rewrite(ir.select(test, x, x) if name == "select" else ir.copysign(x, x), x)


@rule(Phase.SIMPLIFY, formats=(F16, BF16))
def divide_by_itself(x: Expr) -> Rewrite:
    """x / x is 1 where it is not NaN."""
    quotient = ir.fdiv(x, x)
    return Rewrite(quotient, number(x.type, 1), needs=(Flagged(quotient, "nnan"),))
