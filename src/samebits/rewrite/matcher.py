"""Find the ways in which a pattern fits a node. Operand order is handled here, once."""

from collections.abc import Iterator

from samebits.ops import ir
from samebits.ops.op import CONSTANT, LEAF, Expr
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Graph, Node

WIDENINGS = (ir.fpext, ir.widen)
"""In a pattern, these also match a constant that the narrow type holds."""


def matches(graph: Graph, pattern: Expr, node: Node) -> Iterator[dict[Expr, Node]]:
    """Each binding of the pattern's parts to nodes. Flags only add freedom, so they are ignored."""
    attempts: list[tuple[list[tuple[Expr, Node]], dict[Expr, Node]]] = [([(pattern, node)], {})]
    while attempts:
        goals, bound = attempts.pop()
        while goals:
            part, node = goals.pop()
            if part.type is not node.type:
                break
            if part in bound:
                if bound[part] is node:
                    continue
                break
            op, args = part.op, node.args
            if op in WIDENINGS and node.op is CONSTANT:
                if not (narrow := _narrowed(graph, part, int(node.value))):
                    break
                goals.append((part.args[0], narrow))
            elif op is not LEAF:
                if op.mirror is node.op:
                    exchanged = zip(part.args, (args[1], args[0], *args[2:]), strict=True)
                    attempts.append(([*goals, *exchanged], {**bound, part: node}))
                if op is not node.op or part.value != node.value or len(args) != len(part.args):
                    break
                goals += zip(part.args, args, strict=True)
            bound[part] = node
        else:
            yield bound


def _narrowed(graph: Graph, widening: Expr, bits: int) -> Node | None:
    type = widening.args[0].type
    narrow = widening.args[0].format.convert(bits, widening.format)
    restored = fold(widening.op, widening.type, [(type, narrow)], graph.environment)
    return graph.constant(type, narrow) if restored == bits else None
