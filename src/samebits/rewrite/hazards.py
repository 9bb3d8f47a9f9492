"""Keep our inline assembly clear of the wait states that LLVM does not insert for it on AMD."""

from samebits.ops import ir
from samebits.ops.op import GATHER, LANE, Form
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.targets import Feature

_MAY_BE_FREE = (LANE, GATHER, ir.bitcast, ir.trunc, ir.zext, ir.fneg, ir.fabs, ir.canonicalize)
_MAY_PASS_A_RESULT_ON = ("call", "phi", "freeze", "bitcast", "extractvalue")


def may_be_transcendental(node: Node) -> bool:
    """Whether a transcendental instruction may be the last to write the register of `node`."""
    pending, seen = [node], {node}
    while pending:
        node = pending.pop()
        if node.op.transcendental and node.op.form is not Form.ASM:
            return True
        statement = node.site.statement
        if node.op is OPAQUE and statement.opcode in _MAY_PASS_A_RESULT_ON:
            # A transcendental writes one register, of floats.
            is_load = ".load" in statement.text or " x i32>" in statement.text
            if not is_load:
                return True
        elif node.op in _MAY_BE_FREE:
            pending += (arg for arg in node.args if arg not in seen)
            seen.update(node.args)
    return False


def wait_before(graph: Graph, node: Node) -> str:
    """What the inline assembly of `node` must begin with."""
    exposed = graph.target.has(Feature.FORWARDING_HAZARDS) and not node.op.transcendental
    return "s_nop 0\n" if exposed and any(map(may_be_transcendental, node.args)) else ""
