"""Let an AMD kernel keep f32 subnormals where that is the cheaper way to keep those of bf16.

bf16 is computed in f32, so a kernel that flushes f32 would need f64 for it. But a kernel sets its
own mode. It may keep every result, and need only flush the operands of its true f32 operations.
"""

import re
from collections.abc import Collection

from samebits.formats import BF16, F16, F32, Environment, FloatClass
from samebits.ir.body import splice
from samebits.ir.literals import STRING
from samebits.ir.module import Module
from samebits.ops import ir
from samebits.ops.op import Form
from samebits.patterns import regex
from samebits.rewrite.graph import Graph, Node
from samebits.rewrite.risks.flushing import flushes_too_much
from samebits.rewrite.risks.kinds import may_be
from samebits.rewrite.rule import FLUSH_F32
from samebits.targets import Isa

# In instructions: a bf16 operation in f64 beyond one in f32, and flushing one value.
_DETOUR, _FLUSH = 55, 4
_BLIND = (ir.fptosi, ir.fptoui, ir.fptosi_sat, ir.fptoui_sat)
_MOVERS = regex(
    r"load|store|phi|alloca|getelementptr|bitcast|freeze|select|shufflevector|(extract|insert)\w+"
)
_MOVING_CALL = regex(
    r"@llvm\.(masked\.|amdgcn\.(read\w*lane|writelane|permlane|\w+\.dpp|[\w.]*buffer\.(load|store)))"
)
_MODE = regex(
    rf'(?P<mode>"denormal-fp-math(?:-f32)?"="[^"]*"|denormal_fpenv\([^)]*\))'
    rf"|(?P<group>#\d+)|{STRING}|;[^\n]*"
)
_KEEPS = '"denormal-fp-math"="ieee,ieee"'


def stop_flushing(graph: Graph) -> None:
    """If this changes the graph's environment, `with_ieee_modes` must change the header too."""
    is_candidate = graph.is_kernel and graph.target.isa is Isa.AMDGCN and BF16 in graph.contents
    if not is_candidate or graph.environment != FLUSH_F32 or any(map(_may_obey_mode, graph.opaque)):
        return
    nodes = [n for n in graph.nodes() if n.op.obeys_mode and n.op.form is not Form.STRUCTURE]
    if any(node.op.name.startswith("amdgcn.") and not node.op.transcendental for node in nodes):
        return
    readers = [node for node in nodes if _tells_subnormal_from_zero(node)]
    operands = dict.fromkeys(
        arg
        for node in readers
        for arg in node.args
        if arg.type.format == F32 and may_be(graph, arg, FloatClass.SUBNORMAL)
    )
    detours = sum(_is_bf16_arithmetic(node) and flushes_too_much(graph, node) for node in nodes)
    if _DETOUR * detours <= _FLUSH * len(operands):
        return
    for node in readers:
        args = [
            graph.add(ir.flush, a.type, [a], node.site) if a in operands else a for a in node.args
        ]
        new = graph.add(node.op, node.type, args, node.site, node.flags)
        if node in operands:
            operands[new] = None
        graph.replace(node, new)
    graph.environment = Environment()


def _may_obey_mode(node: Node) -> bool:
    statement = node.site.statement
    if statement.opcode in ("call", "invoke") and not statement.callee.startswith("@llvm."):
        return True
    moves = _MOVERS.fullmatch(statement.opcode) or _MOVING_CALL.match(statement.callee)
    return not moves and bool(re.search(r"\bfloat\b", statement.text))


def _tells_subnormal_from_zero(node: Node) -> bool:
    is_blind = node.op in _BLIND or (node.op is ir.fptrunc and node.type.format == F16)
    return node.args[0].type.format == F32 and not is_blind


def _is_bf16_arithmetic(node: Node) -> bool:
    return node.args[0].type.format == BF16 and node.op not in (*_BLIND, ir.fpext)


def with_ieee_modes(text: str, names: Collection[str]) -> str:
    """The module, in which these functions declare that they keep all subnormals."""
    module, groups = Module(text), []
    unused = 1 + max((int(key[1:]) for key in module.entities if key[0] == "#"), default=0)

    def replace(token: re.Match[str]) -> str:
        if token["group"]:
            groups.append(_MODE.sub(replace, module.entities[token["group"]].text))
            return f"#{unused + len(groups) - 1}"
        return _KEEPS if token["mode"] else token[0]

    spans = ((f.start, f.body_start or 0) for f in module.definitions if f.name in names)
    edited = splice(text, [(a, b, _MODE.sub(replace, text[a:b])) for a, b in spans])
    return edited + "".join(f"\nattributes #{n} = {g}\n" for n, g in enumerate(groups, unused))
