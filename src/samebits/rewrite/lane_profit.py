"""Conditions on whether a lane has a partner, for the rules that pay only on two, or on one."""

from itertools import islice

from samebits.ops import ir
from samebits.ops.op import CONSTANT, GATHER, LANE
from samebits.rewrite.conditions import Bindings, Condition, describe
from samebits.rewrite.graph import Graph, Node

_NEARBY = 8
"""How far a condition looks, so that its time does not grow with the function."""
_MIN_MAX = (*ir.MINIMA, *ir.MAXIMA)
_LANE_BY_LANE = frozenset((*ir.TO_INTEGRAL, ir.sitofp, ir.uitofp))


class InVector(Condition):
    """The input did the operation on a vector."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return bound[self.subject].site.is_vector

    def __str__(self) -> str:
        return f"{describe(self.subject)} is part of a vector operation"


def _comes_in_halves(node: Node) -> bool:
    for _ in range(_NEARBY):
        if node.op is not ir.bitcast and node.op not in _MIN_MAX:
            break
        node = next((arg for arg in node.args if not arg.is_constant), node.args[0])
    return node.op in (LANE, CONSTANT)


class MayPair(Condition):
    """A scalar that pairing is likely to join with another."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        return node.site.is_vector or all(map(_comes_in_halves, node.args))

    def __str__(self) -> str:
        return f"{describe(self.subject)} may be done on two lanes at once"


class Gathered(Condition):
    """A lane that ends up in a vector, so that pairing will find its partner."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        reached = [bound[self.subject]]
        for node in islice(reached, _NEARBY):
            users = list(islice(node.users, _NEARBY))
            if any(user.op is GATHER and len(user.args) > 1 for user in users):
                return True
            reached += (user for user in users if user.op in (ir.bitcast, ir.select, *_MIN_MAX))
        return False

    def __str__(self) -> str:
        return f"{describe(self.subject)} goes into a vector"


class InOneRegister(Condition):
    """Two lanes that need no instruction to bring them together."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        while node.op in (ir.bitcast, ir.fneg, ir.fabs):
            node = node.args[0]
        if node.op is not GATHER:
            return node.op not in _LANE_BY_LANE
        low, high = node.args
        adjacent = low.op is LANE and high.op is LANE and low.args == high.args
        return adjacent and int(low.value) % 2 == 0 and high.value == int(low.value) + 1

    def __str__(self) -> str:
        return f"the lanes of {describe(self.subject)} share a register"
