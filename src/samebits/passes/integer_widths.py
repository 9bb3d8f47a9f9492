"""Bring the integer of a conversion to a width that LLVM or a repair gets right."""

from samebits.formats import BF16, F32
from samebits.ir.types import I1, Type, integer
from samebits.ops import ir
from samebits.ops.op import Op
from samebits.patterns import regex
from samebits.rewrite.graph import Graph, Node
from samebits.rewrite.risks.kinds import lacks_16_bit_registers
from samebits.targets import Isa

_KNOWN = (32, 64, 128)
_ODD_WIDTH = regex(r"i(?!(?:32|64|128)\b)(?:(?:2[5-9]|[3-9]\d|\d{3,})\b|(?:[2-79]|1[0-5])>)")
_EXTENSIONS = {ir.sitofp: ir.sext, ir.uitofp: ir.zext}
_TO_INTEGER = (ir.fptosi, ir.fptoui, ir.fptosi_sat, ir.fptoui_sat)


def widen_conversions(graph: Graph, body: str) -> None:
    """Only where LLVM has a fault: beyond 64 bits, and where it would round twice or not at all."""
    if graph.contents.isdisjoint((*_EXTENSIONS, *_TO_INTEGER)):
        return
    is_concerned = _ODD_WIDTH.search(body) or lacks_16_bit_registers(graph.target)
    for node in graph.nodes() if is_concerned else ():
        if node.op in _EXTENSIONS:
            _widen_operand(graph, node)
        elif node.op in _TO_INTEGER and 64 < node.type.bits < 128:
            _widen_result(graph, node)


def _widen_operand(graph: Graph, node: Node) -> None:
    width, is_bf16 = node.args[0].type.bits, node.type.format == BF16
    if width > 128 and is_bf16:
        _saturate_operand(graph, node)
        return
    harmless = F32.precision if is_bf16 else 64
    if node.type.bits == 16 and lacks_16_bit_registers(graph.target):
        harmless = BF16.precision
    if width not in _KNOWN and harmless < width < 128:
        _extend(graph, node, next(known for known in _KNOWN if known > width))
    elif 1 < width < 16 and width != 8 and node.site.is_vector and graph.target.isa is Isa.AMDGCN:
        _extend(graph, node, 16)  # LLVM can abort on such lanes


def _saturate_operand(graph: Graph, node: Node) -> None:
    """Every size from 2^128 - 1 up gives infinity."""

    def add(op: Op, type: Type, *args: Node) -> Node:
        return graph.add(op, type, args, node.site)

    size = number = node.args[0]
    wide = number.type
    if node.op is ir.sitofp:
        is_negative = add(ir.icmp["slt"], I1, number, graph.constant(wide, 0))
        negated = add(ir.sub, wide, graph.constant(wide, 0), number)
        size = add(ir.select, wide, is_negative, negated, number)
    clamped = add(ir.umin, wide, size, graph.constant(wide, (1 << 128) - 1))
    result = add(ir.uitofp, node.type, add(ir.trunc, integer(128), clamped))
    if node.op is ir.sitofp:
        result = add(ir.select, node.type, is_negative, add(ir.fneg, node.type, result), result)
    graph.replace(node, result)


def _extend(graph: Graph, node: Node, width: int) -> None:
    extended = graph.add(_EXTENSIONS[node.op], integer(width), node.args, node.site)
    graph.replace(node, graph.add(node.op, node.type, [extended], node.site))


def _widen_result(graph: Graph, node: Node) -> None:
    type, top = integer(128), 1 << node.type.bits
    limits = {
        ir.fptosi_sat: {ir.smin: top // 2 - 1, ir.smax: (1 << 128) - top // 2},
        ir.fptoui_sat: {ir.umin: top - 1},
    }
    wide = graph.add(node.op, type, node.args, node.site)
    for clamp, limit in limits.get(node.op, {}).items():
        wide = graph.add(clamp, type, [wide, graph.constant(type, limit)], node.site)
    graph.replace(node, graph.add(ir.trunc, node.type, [wide], node.site))
