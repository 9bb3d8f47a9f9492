"""Conditions that rest on following a value, or an interval, through its users."""

from samebits.formats import F32
from samebits.ops import ir
from samebits.ops.op import CONSTANT, Expr, bits
from samebits.rewrite.analysis import facts
from samebits.rewrite.conditions import Bindings, Condition, describe
from samebits.rewrite.graph import Graph
from samebits.rewrite.intervals import Interval, Supposition
from samebits.rewrite.risks.moves import shows_nan


class Unseen(Condition):
    """No user can tell apart the f32 of one sign that are below `limit`, or else above it.

    The replacement may give any of them for another. It inherits the facts of the match, so the
    transfer rule of the matched operation must allow for that.
    """

    limit: float

    @property
    def _is_floor(self) -> bool:
        return self.limit < 1

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node, limit = bound[self.subject], F32.encode(self.limit)
        low, high = (0, limit - 1) if self._is_floor else (limit + 1, F32.infinity)
        known = facts(graph, node)
        return all(
            Supposition(graph, node, (sign | low, sign | high)).is_unseen()
            for sign, occurs in zip((F32.sign_mask, 0), known.signs, strict=True)
            if occurs
        )

    def seen(self, result: Expr) -> Expr:
        size = ir.and_(ir.bits_of(result), F32.magnitude_mask)
        is_alike = ir.icmp["ult" if self._is_floor else "ugt"](size, F32.encode(self.limit))
        is_alike = ir.and_(is_alike, ir.icmp["ule"](size, F32.infinity))
        alike = ir.copysign(0.0 if self._is_floor else float("inf"), result)
        return ir.select(is_alike, alike, result)

    def __str__(self) -> str:
        side = "below" if self._is_floor else "above"
        return f"no use of {describe(self.subject)} tells magnitudes {side} {self.limit:g} apart"


class NanBitsUnseen(Condition):
    """Only arithmetic uses the value, and that makes its own NaN of any NaN."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return not shows_nan(graph, bound[self.subject])

    def seen(self, result: Expr) -> Expr:
        return ir.select(ir.fcmp["uno"](result, 0.0), bits(result.type, -1), result)

    def __str__(self) -> str:
        return f"no use of {describe(self.subject)} sees the bits of a NaN"


class Settles(Condition):
    """The value equals `result` wherever the f32 `source` reaches a constant."""

    result: float
    source: Expr
    threshold: Expr

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        threshold = bound[self.threshold]
        if threshold.op is not CONSTANT:
            return False
        beyond: Interval = int(threshold.value), F32.infinity
        if not F32.min_normal <= beyond[0] <= beyond[1]:
            return False
        supposed = Supposition(graph, bound[self.source], beyond)
        return supposed.value_of(bound[self.subject]) == F32.encode(self.result)

    def assumption(self) -> Expr:
        is_equal = ir.icmp["eq"](ir.bits_of(self.subject), F32.encode(self.result))
        return ir.or_(ir.fcmp["ult"](self.source, self.threshold), is_equal)

    def __str__(self) -> str:
        return (
            f"{describe(self.subject)} is {self.result} wherever {self.source} >= {self.threshold}"
        )
