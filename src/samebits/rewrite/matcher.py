"""Find the ways in which a pattern fits a node. Operand order is handled here, once."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from operator import attrgetter

from samebits.ir.types import Type
from samebits.ops import ir
from samebits.ops.op import CONSTANT, LANE, LEAF, Expr, Op
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Graph, Node

WIDENINGS = (ir.fpext, ir.widen)
"""In a pattern, these also match a constant that the narrow type holds."""

Outline = tuple[tuple[Op, Type], ...]
"""The operations and types of a node's leading operands."""
Matcher = Callable[[Graph, Node], Iterable[dict[Expr, Node]]]
"""Gives each binding of a pattern's parts to nodes. Flags only add freedom, so they are ignored."""

_KIND = attrgetter("op", "type")
_ROOT = slice(0, 1)
_Step = tuple[Expr, int, int, slice, int]
"""A part, its place, the place where it is met first, its operands' places, and the next step."""


def outline(node: Node) -> Outline:
    return tuple(map(_KIND, node.args[:3]))


def may_match(pattern: Expr, op: Op, operands: Outline) -> bool:
    """A first test of a node with this operation and outline."""
    return bool(_orders(pattern, op, operands))


def matcher_for(pattern: Expr, op: Op, operands: Outline) -> Matcher:
    """For the nodes that pass that test. It is the whole test of one operation on leaves."""
    leaves = pattern.args
    is_flat = all(leaf.op is LEAF for leaf in leaves) and len(set(leaves)) == len(leaves)
    if not is_flat or pattern.op is LANE or not 0 < len(leaves) == len(operands):
        return partial(_matches, pattern)
    orders = _orders(pattern, op, operands)

    def bindings(graph: Graph, node: Node) -> list[dict[Expr, Node]]:
        found, args = [], node.args
        for order in orders:
            bound = {pattern: node, order[0]: args[0], order[-1]: args[-1]}
            if len(args) == 3:
                bound[order[1]] = args[1]
            found.append(bound)
        return found

    return bindings


def _orders(pattern: Expr, op: Op, operands: Outline) -> list[tuple[Expr, ...]]:
    """The pattern's operands, in each order that may fit."""
    args = pattern.args
    orders = [args] if pattern.op is op else []
    if pattern.op.mirror is op:
        orders.append((args[1], args[0], *args[2:]))
    return [order for order in orders if all(map(_may_be, order, operands))]


def _may_be(part: Expr, operand: tuple[Op, Type]) -> bool:
    op, type = operand
    is_alike = part.op in (LEAF, op, op.mirror) or (op is CONSTANT and part.op in WIDENINGS)
    return is_alike and part.type is type


def _matches(pattern: Expr, graph: Graph, root: Node) -> Iterator[dict[Expr, Node]]:
    parts, steps = _flattened(pattern)
    nodes = [root] * len(parts)
    attempts = [(0, _ROOT, [root])]
    while attempts:
        start, places, nodes[places] = attempts.pop()
        for part, place, first, operands, following in steps[start:]:
            node, op = nodes[place], part.op
            if part.type is not node.type or node is not nodes[first]:
                break
            if op is LEAF or place != first:
                continue
            args = node.args
            if op.mirror is node.op:
                attempts.append((following, operands, [args[1], args[0], *args[2:]]))
            if op is node.op and part.value == node.value and len(args) == len(part.args):
                nodes[operands] = args
            elif node.op is CONSTANT and (narrow := _narrowed(graph, part, int(node.value))):
                nodes[operands] = [narrow]
            else:
                break
        else:
            yield dict(zip(parts, nodes))  # noqa: B905  (the keyword is slow)


@lru_cache(maxsize=8192)
def _flattened(pattern: Expr) -> tuple[list[Expr], list[_Step]]:
    """The part at each place, and the steps that visit them: users first, last operand first."""
    parts, pending = [pattern], [0]
    steps: list[_Step] = []
    met: dict[Expr, int] = {}
    while pending:
        place = pending.pop()
        part, start = parts[place], len(parts)
        if met.setdefault(part, place) == place:
            parts += part.args
            pending += range(start, len(parts))
        steps.append((part, place, met[part], slice(start, len(parts)), len(steps) + 1))
    return parts, steps


def _narrowed(graph: Graph, part: Expr, bits: int) -> Node | None:
    """The constant that `part` would widen to these bits."""
    if part.op not in WIDENINGS:
        return None
    type = part.args[0].type
    narrow = part.args[0].format.convert(bits, part.format)
    restored = fold(part.op, part.type, [(type, narrow)], graph.environment)
    return graph.constant(type, narrow) if restored == bits else None
