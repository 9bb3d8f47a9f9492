"""Which rule instances can match at a node, worked out once for all nodes with its outline."""

from collections.abc import Mapping

from samebits.ops.op import LEAF, Expr, Op
from samebits.rewrite.conditions import Condition
from samebits.rewrite.graph import Kind, Node
from samebits.rewrite.matcher import Matcher, Outline, matcher_for, orders_for, outline
from samebits.rewrite.rule import RuleInstance

_WORTH_A_LOOK = 3
"""How many patterns must reach a level for the outline there to be taken."""


Attempt = tuple[str, Matcher, list[tuple[Condition, bool]], RuleInstance]
"""An instance after its name, its matcher and its `when`. A plain tuple unpacks fastest."""


class Candidates:
    """The instances for one operation and type, in order."""

    def __init__(self, op: Op, instances: tuple[RuleInstance, ...]) -> None:
        self._op = op
        self._instances = instances
        self._by_outline: dict[Outline, _Choice] = {}

    def at(self, node: Node) -> list[Attempt]:
        operands = outline(node)
        choice = self._by_outline.get(operands) or self._choose(operands)
        while choice.deeper is not None:
            node = node.args[0]
            operands = outline(node)
            choice = choice.deeper.get(operands) or choice.refine(node.op, operands)
        return choice.attempts

    def _choose(self, operands: Outline) -> "_Choice":
        op, left = self._op, []
        for instance in self._instances:
            pattern = instance.rewrite.match
            if orders := orders_for(pattern, op, operands):
                matcher = matcher_for(pattern, orders, operands)
                left.append(((instance.name, matcher, instance.when, instance), pattern))
        choice = self._by_outline[operands] = _Choice(left, operands)
        return choice


class _Choice:
    """The attempts that are left at some level of a node, each with its pattern's part there.

    Below an operation with one operand, the outline of that operand may rule out more.
    """

    def __init__(self, left: list[tuple[Attempt, Expr]], operands: Outline) -> None:
        self.attempts = [attempt for attempt, _ in left]
        self._below = [(attempt, part.args[0] if part.args else part) for attempt, part in left]
        reaching = sum(part.op is not LEAF for _, part in self._below)
        looks_deeper = len(operands) == 1 and operands[0].op.computes and reaching >= _WORTH_A_LOOK
        self.deeper: dict[Outline, _Choice] | None = {} if looks_deeper else None

    def refine(self, op: Op, operands: Outline) -> "_Choice":
        assert self.deeper is not None
        left = [(a, p) for a, p in self._below if p.op is LEAF or orders_for(p, op, operands)]
        choice = self.deeper[operands] = _Choice(left, operands)
        return choice


RuleIndex = Mapping[Kind, Candidates]
