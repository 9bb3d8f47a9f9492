"""Find the ways in which a pattern fits a node. Operand order is handled here, once."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial

from samebits.formats import Environment
from samebits.ops import ir
from samebits.ops.op import CONSTANT, LANE, LEAF, Expr, Op
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Graph, Kind, Node, kind_of

WIDENINGS = (ir.fpext, ir.widen)
"""In a pattern, these also match a constant that the narrow type holds."""

Outline = tuple[Kind, ...]
"""The kinds of a node's leading operands."""
Order = tuple[Expr, ...]
Matcher = Callable[[Graph, Node], Iterable[dict[Expr, Node]]]
"""Gives each binding of a pattern's parts to nodes. Flags only add freedom, so they are ignored."""

_ROOT = slice(0, 1)
_Step = tuple[Expr, int, int, slice | None, Kind, Kind | None, int]
"""A part, its place, the place where it is met first, its operands' places, the kinds that it
matches as it is and with two operands exchanged, and the next step."""


def outline(node: Node) -> Outline:
    args, count = node.args, len(node.args)
    if count == 2:
        return args[0].kind, args[1].kind
    if count == 1:
        return (args[0].kind,)
    return (args[0].kind, args[1].kind, args[2].kind) if count else ()


def orders_for(pattern: Expr, op: Op, operands: Outline) -> list[Order]:
    """The pattern's operands, in each order that may fit a node with this operation and outline."""
    args = pattern.args
    orders = [args] if pattern.op is op else []
    if pattern.op.mirror is op:
        orders.append((args[1], args[0], *args[2:]))
    return [order for order in orders if all(map(_may_be, order, operands))]


def matcher_for(pattern: Expr, orders: list[Order], operands: Outline) -> Matcher:
    """For the nodes with that outline. For one operation on leaves, nothing is left to test."""
    leaves = pattern.args
    is_flat = all(leaf.op is LEAF for leaf in leaves) and len(set(leaves)) == len(leaves)
    is_whole_test = is_flat and pattern.op is not LANE and 0 < len(operands) == len(leaves[:3])
    match orders if is_whole_test else []:
        case [(a,)]:
            return lambda _, node: ({pattern: node, a: node.args[0]},)
        case [(a, b)]:
            return lambda _, node: ({pattern: node, a: node.args[0], b: node.args[1]},)
        case [(a, b), _]:
            return lambda _, node: (
                {pattern: node, a: node.args[0], b: node.args[1]},
                {pattern: node, b: node.args[0], a: node.args[1]},
            )
        case [(a, b, c), _]:
            return lambda _, node: (
                {pattern: node, a: node.args[0], b: node.args[1], c: node.args[2]},
                {pattern: node, b: node.args[0], a: node.args[1], c: node.args[2]},
            )
        case [_, *_]:
            return partial(_in_orders, pattern, orders)
    return partial(_matches, pattern)


def _in_orders(
    pattern: Expr, orders: list[Order], graph: Graph, node: Node
) -> Iterator[dict[Expr, Node]]:
    for order in orders:
        bound = dict(zip(order, node.args))  # noqa: B905
        bound[pattern] = node
        yield bound


def _may_be(part: Expr, operand: Kind) -> bool:
    op = operand.op
    is_alike = part.op in (LEAF, op, op.mirror) or (op is CONSTANT and part.op in WIDENINGS)
    return is_alike and part.type is operand.type


def _matches(pattern: Expr, graph: Graph, root: Node) -> Iterator[dict[Expr, Node]]:
    parts, steps = _flattened(pattern)
    nodes = [root] * len(parts)
    attempts = [(0, _ROOT, [root])]
    while attempts:
        start, places, nodes[places] = attempts.pop()
        for part, place, first, operands, kind, mirrored, following in steps[start:]:
            node = nodes[place]
            if operands is None:
                if part.type is not node.type or node is not nodes[first]:
                    break
                continue
            args = node.args
            if node.kind is mirrored:
                attempts.append((following, operands, [args[1], args[0], *args[2:]]))
            if node.kind is kind and part.value == node.value and len(args) == len(part.args):
                nodes[operands] = args
            elif node.op is CONSTANT and (narrow := _narrowed(graph, part, node)):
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
        operands = None
        if met.setdefault(part, place) == place and part.op is not LEAF:
            parts += part.args
            pending += range(start, len(parts))
            operands = slice(start, len(parts))
        kind = kind_of(part.op, part.type)
        mirrored = kind_of(part.op.mirror, part.type) if part.op.mirror else None
        steps.append((part, place, met[part], operands, kind, mirrored, len(steps) + 1))
    return parts, steps


def _narrowed(graph: Graph, part: Expr, constant: Node) -> Node | None:
    """The constant that `part` would widen to this one."""
    if part.op not in WIDENINGS or part.type is not constant.type:
        return None
    narrow = _narrow_bits(part, int(constant.value), graph.environment)
    return None if narrow is None else graph.constant(part.args[0].type, narrow)


@lru_cache(maxsize=1024)
def _narrow_bits(widening: Expr, bits: int, environment: Environment) -> int | None:
    source = widening.args[0]
    narrow = source.format.convert(bits, widening.format)
    restored = fold(widening.op, widening.type, [(source.type, narrow)], environment)
    return narrow if restored == bits else None
