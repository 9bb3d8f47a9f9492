"""Where ptxas may find a product beside a sum, and fuse the two."""

from samebits.ops import ir, nvvm
from samebits.ops.op import CONSTANT, GATHER, LANE
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.rewrite.risks.idle import may_be_constant
from samebits.rewrite.risks.kinds import COMPARES, EXTREMA, SIGN_MOVES
from samebits.rewrite.risks.walks import reaches

_MOVES = (LANE, GATHER, *SIGN_MOVES, ir.bitcast, ir.select, *nvvm.SIGN_INSTRUCTIONS.values())
_NEVER_IDLE = frozenset(
    (ir.fptrunc, ir.fptosi, ir.fptoui, ir.sqrt, ir.exp2, *ir.TO_INTEGRAL, *COMPARES)
)


def may_reach_sum(graph: Graph, node: Node) -> bool:
    """Once later compilers have dropped what does nothing, an add may be among the users."""

    def may_add(user: Node, _: Node) -> bool:
        return not (_may_pass_product(user) or _stops_product(graph, user))

    if node.op is ir.fdiv and not _may_multiply(graph, node):
        return False
    return reaches(graph, node, may_add, _may_pass_product)


def _may_multiply(graph: Graph, division: Node) -> bool:
    is_loose = any(graph.has_flag(division, flag) for flag in ("arcp", "afn", "reassoc"))
    return is_loose or may_be_constant(graph, division.args[1])


def may_be_clamp(node: Node) -> bool:
    """ptxas knows ranges, so it may drop a clamp that LLVM keeps."""
    return node.op in EXTREMA and any(x.is_constant for x in node.args)


def _may_pass_product(user: Node) -> bool:
    return user.op in _MOVES or may_be_clamp(user)


def _stops_product(graph: Graph, user: Node) -> bool:
    if user.op is OPAQUE:
        # A store and a later load of one place may become a move.
        statement = user.site.statement
        return statement.opcode == "ret" or (
            not statement.name and user.site.index > graph.last_load
        )
    if user.op in (ir.fmul, ir.fma):
        return not any(factor.is_constant for factor in user.args[:2])
    if user.op.name.endswith(ir.fdiv.name):
        return _is_real_division(user)
    is_instruction = user.op.name.startswith(("nvvm.", "lop3", "cvt."))
    return is_instruction or user.op in _NEVER_IDLE or user.op in EXTREMA


def _is_real_division(node: Node) -> bool:
    divisor, format = node.args[1], node.type.format
    if divisor.op is not CONSTANT:
        return not divisor.is_constant
    return bool(format and int(divisor.value) & format.fraction_mask)
