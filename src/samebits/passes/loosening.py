"""Take the liberties of fast-math that LLVM's back ends would, before fusions are decided.

It drops a rounding to 16 bits that is widened again, and multiplies by the reciprocal of a shared
divisor. Both uncover products, which it could no longer fuse after us. Only an operation with
every one of the flags below is changed, so a result may differ just as it may with llc.
"""

from collections import Counter

from samebits.ir.types import BFLOAT, FLOAT
from samebits.ops import ir
from samebits.ops.op import CONSTANT, Op
from samebits.rewrite.graph import Graph, Node

_LOOSE = frozenset({"reassoc", "contract", "nnan", "ninf"})
_APPROXIMATE = _LOOSE | {"afn", "arcp"}


def loosen(graph: Graph) -> None:
    divisions = [node for node in graph.nodes() if _may_multiply(node)]
    sharing = Counter((node.args[1], node.site.block) for node in divisions)
    for node in [each for each in divisions if sharing[each.args[1], each.site.block] > 1]:
        _multiply_by_reciprocal(graph, node)
    for node in graph.nodes():
        if node.op in (ir.fdiv, ir.sqrt) and node.flags >= _APPROXIMATE and _is_between_casts(node):
            graph.replace(node, _in_f32(graph, node, node.args))
    for node in graph.nodes():
        undoes = _is_loose(node, ir.fpext) and _is_loose(node.args[0], ir.fptrunc)
        if undoes and (wide := node.args[0].args[0]).type is node.type:
            graph.replace(node, wide)


def _is_loose(node: Node, op: Op) -> bool:
    return node.op is op and node.flags >= _LOOSE


def _is_between_casts(node: Node) -> bool:
    """A 16-bit operation that is done in f32 anyway, next to a cast that would then cancel."""
    was_wide = any(_is_loose(arg, ir.fptrunc) and arg.args[0].type is FLOAT for arg in node.args)
    will_be_wide = any(_is_loose(user, ir.fpext) and user.type is FLOAT for user in node.users)
    return node.type.bits == 16 and (was_wide or will_be_wide)


def _in_f32(graph: Graph, like: Node, operands: list[Node]) -> Node:
    site, flags = like.site, like.flags
    widened = [graph.add(ir.fpext, FLOAT, [operand], site, flags) for operand in operands]
    wide = graph.add(like.op, FLOAT, widened, site, flags)
    return graph.add(ir.fptrunc, like.type, [wide], site, flags)


def _may_multiply(node: Node) -> bool:
    if node.op is not ir.fdiv or not node.flags >= _APPROXIMATE:
        return False
    return all(arg.op is not CONSTANT for arg in node.args)


def _multiply_by_reciprocal(graph: Graph, node: Node) -> None:
    (dividend, divisor), type = node.args, node.type
    assert type.format
    operands = [graph.constant(type, type.format.one), divisor]
    # The rules would make a bf16 reciprocal exact, which on one lane costs more.
    if type is BFLOAT:
        reciprocal = _in_f32(graph, node, operands)
    else:
        reciprocal = graph.add(ir.fdiv, type, operands, node.site, node.flags)
    graph.replace(node, graph.add(ir.fmul, type, [dividend, reciprocal], node.site, node.flags))
