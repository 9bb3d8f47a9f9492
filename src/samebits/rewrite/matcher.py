"""Find the ways in which a pattern fits a node. Operand order is handled here, once."""

from collections.abc import Iterator
from functools import lru_cache

from samebits.ops import ir
from samebits.ops.op import CONSTANT, LEAF, Expr, Op
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Graph, Node

WIDENINGS = (ir.fpext, ir.widen)
"""In a pattern, these also match a constant that the narrow type holds."""

_ROOT = slice(0, 1)
_Step = tuple[Expr, int, int, slice, int]
"""A part, its place, the place where it is met first, its operands' places, and the next step."""


def matches(graph: Graph, pattern: Expr, root: Node) -> Iterator[dict[Expr, Node]]:
    """Each binding of the pattern's parts to nodes. Flags only add freedom, so they are ignored."""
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
            yield dict(zip(parts, nodes, strict=False))


def may_match(pattern: Expr, operand_ops: tuple[Op, ...]) -> bool:
    """A first test, on the operations of a node's leading operands alone."""
    orders = (operand_ops, (*operand_ops[1::-1], *operand_ops[2:]))
    return any(all(map(_may_be, pattern.args, ops)) for ops in orders)


def _may_be(part: Expr, op: Op) -> bool:
    return part.op in (LEAF, op, op.mirror) or (op is CONSTANT and part.op in WIDENINGS)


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
