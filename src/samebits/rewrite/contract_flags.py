"""Which operations keep `contract` once every fusion is decided.

The flag also unlocks approximations: one instruction for a root and a division, a sum that takes
in an approximate quotient, and the range analysis of ptxas. So an operation that may be
approximate keeps it, unless it is a sum that could take in a product.
"""

from samebits.formats import Environment
from samebits.ops import ir, nvvm
from samebits.ops.op import CONSTANT, GATHER, LANE
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.rewrite.risks.fusing import may_be_clamp
from samebits.rewrite.risks.idle import kept_operands
from samebits.rewrite.risks.kinds import EXTREMA
from samebits.targets import Isa

_MOST_NODES = 32
_SUMS = (ir.fadd, ir.fsub)
_END_IN_PRODUCT = frozenset((ir.fdiv, ir.exp, ir.exp10, ir.log, ir.log2, ir.log10))
_MAY_BE_IDLE = frozenset((LANE, GATHER, ir.fneg, ir.fpext, ir.fptrunc, ir.select, *EXTREMA))
_NEVER_PRODUCTS = frozenset(
    (
        CONSTANT,
        ir.fabs,
        ir.copysign,
        ir.sitofp,
        ir.uitofp,
        ir.widen,
        nvvm.high_half_of_word,
        *ir.TO_INTEGRAL,
    )
)
_APPROXIMATIONS = ("nvvm.ex2", "nvvm.lg2", "nvvm.sqrt", "nvvm.rsqrt", "amdgcn.exp2")


def keeps_contract(graph: Graph, node: Node, *, may_fuse: bool) -> bool:
    if "afn" not in node.flags:
        return False
    if _is_root(node.args[1] if node.op is ir.fdiv else node):
        return True
    if not may_fuse:
        return False
    if node.op in _SUMS:
        return not _may_take_product(graph, node)
    return node.op.text == ir.fmul.text or _ends_in_own_product(graph, node)


def _ends_in_own_product(graph: Graph, node: Node) -> bool:
    """An approximation whose last multiply its only user may take in."""
    is_amd = graph.target.isa is Isa.AMDGCN
    ends_so = node.op in _END_IN_PRODUCT if is_amd else node.op.text == ir.fdiv.text
    return ends_so and "afn" in node.flags and sum(node.users.values()) == 1


def _is_root(node: Node) -> bool:
    while node.op in (LANE, GATHER, ir.fpext):
        node = node.args[0]
    return node.op is ir.sqrt


def _may_take_product(graph: Graph, total: Node) -> bool:
    """An approximation that it alone uses does not count."""
    pending = list(total.args)
    loads = set()
    for _ in range(_MOST_NODES):
        if not pending:
            return False
        node = pending.pop()
        if node.op is OPAQUE and node.site.statement.opcode == "load":
            # It may become a product that was stored there.
            if node.site.index > graph.first_store and node not in loads:
                if len(graph.opaque) > _MOST_NODES:
                    return True
                loads.add(node)
                pending += _stored_before(graph, node)
            continue
        if node in total.args and _ends_in_own_product(graph, node):
            continue
        if node.op is ir.fpext and node in total.args and not _fuses_across_widening(graph):
            continue
        if node.op in EXTREMA and not (may_be_clamp(node) or kept_operands(graph, node)):
            continue
        if node.op in _MAY_BE_IDLE:
            pending += (arg for arg in node.args if arg.type.format)
        elif not _is_no_product(graph, node):
            return True
    return True


def _stored_before(graph: Graph, load: Node) -> list[Node]:
    """The values that may have gone to memory; through a phi, from anywhere."""
    return [
        value
        for each in graph.opaque
        if each.site.statement.opcode == "phi"
        or not (each.value or each.site.index > load.site.index)
        for value in each.args
    ]


def _fuses_across_widening(graph: Graph) -> bool:
    """No cast keeps `contract`, which only AMD's mixed fma overlooks, and only if f32 flushes."""
    return graph.target.isa is Isa.AMDGCN and graph.environment != Environment()


def _is_zero(node: Node) -> bool:
    return node.op is CONSTANT and not int(node.value) << 1 & (1 << node.type.scalar.bits) - 1


def _is_no_product(graph: Graph, node: Node) -> bool:
    if node.op is ir.fma:
        return not any(map(_is_zero, node.args))
    if node.op in _SUMS:
        left, right = node.args
        return left is not right and not (left.is_constant or right.is_constant)
    if node.op is OPAQUE:
        return node.site.index < 0
    return node.op in _NEVER_PRODUCTS or node.op.name.startswith(_APPROXIMATIONS)
