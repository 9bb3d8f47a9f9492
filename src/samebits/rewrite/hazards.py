"""Keep our inline assembly clear of the wait states that LLVM does not insert for it on AMD."""

from samebits.formats import F32
from samebits.ops import ir
from samebits.ops.op import GATHER, LANE, Form
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.targets import Feature

_NEVER_TRANSCENDENTAL = (".load", " x i32>", ".dpp", "amdgcn.ds.", "amdgcn.permlane")
_EXACT_FLAGS = frozenset({"nnan", "ninf", "nsz"})
_MAY_BE_FREE = (LANE, GATHER, ir.bitcast, ir.trunc, ir.zext, ir.fneg, ir.fabs, ir.canonicalize)
_MAY_PASS_A_RESULT_ON = ("call", "phi", "freeze", "bitcast", "extractvalue")


def is_full_division(node: Node) -> bool:
    """An f32 division with no licence to approximate ends in v_div_fixup_f32."""
    is_division = node.op is ir.fdiv and node.type.format == F32
    return is_division and node.flags - {"contract"} <= _EXACT_FLAGS


def may_be_transcendental(node: Node) -> bool:
    """Whether a transcendental instruction may be the last to write the register of `node`."""
    pending, seen = [node], {node}
    while pending:
        node = pending.pop()
        if node.op.transcendental and node.op.form is not Form.ASM and not is_full_division(node):
            return True
        statement = node.site.statement
        if node.op is OPAQUE and statement.opcode in _MAY_PASS_A_RESULT_ON:
            # A transcendental writes one register, of floats.
            if not any(word in statement.text for word in _NEVER_TRANSCENDENTAL):
                return True
        elif node.op in _MAY_BE_FREE:
            pending += (arg for arg in node.args if arg not in seen)
            seen.update(node.args)
    return False


def wait_before(graph: Graph, node: Node) -> str:
    """What the inline assembly of `node` must begin with."""
    exposed = graph.target.has(Feature.FORWARDING_HAZARDS) and not node.op.transcendental
    return "s_nop 0\n" if exposed and any(map(may_be_transcendental, node.args)) else ""
