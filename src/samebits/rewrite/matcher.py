"""Find the ways in which a pattern fits a node. Operand order is handled here, once."""

from collections.abc import Iterator

from samebits.ops.op import LEAF, Expr
from samebits.rewrite.graph import Node


def matches(pattern: Expr, node: Node) -> Iterator[dict[Expr, Node]]:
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
            if op is not LEAF:
                if op.mirror is node.op:
                    exchanged = zip(part.args, (args[1], args[0], *args[2:]), strict=True)
                    attempts.append(([*goals, *exchanged], {**bound, part: node}))
                if op is not node.op or part.value != node.value or len(args) != len(part.args):
                    break
                goals += zip(part.args, args, strict=True)
            bound[part] = node
        else:
            yield bound
