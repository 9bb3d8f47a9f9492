"""Negations that cost nothing, or hide a pattern."""

from samebits.formats import FORMATS
from samebits.ops import ir
from samebits.ops.op import Expr
from samebits.rewrite.rule import Phase, Rewrite, rule


@rule(Phase.SIMPLIFY, formats=FORMATS)
def double_negation(x: Expr) -> Rewrite:
    """-(-x) is x."""
    return Rewrite(ir.fneg(ir.fneg(x)), x)
