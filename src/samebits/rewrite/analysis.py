"""Work out the facts of a node, on demand and once."""

from collections.abc import Callable
from functools import lru_cache

from samebits.formats import DenormalMode, Environment, FloatClass, Format
from samebits.ops import ir, nvvm
from samebits.ops.op import CONSTANT, GATHER, LANE
from samebits.rewrite import transfer
from samebits.rewrite.facts import Facts, of_constant, unknown
from samebits.rewrite.graph import Graph, Node
from samebits.targets import Isa

_LOOSENING_FLAGS = frozenset({"afn", "arcp", "reassoc"})
_REGROUPED = (ir.fadd, ir.fsub, ir.fmul)
_NEVER_REGROUPED = frozenset(
    (CONSTANT, ir.fpext, ir.widen, ir.fabs, nvvm.ex2_approx, nvvm.ex2_approx_ftz)
)
_FLOWING = frozenset((*transfer.ARITHMETIC, *transfer.BIT_MOVES, LANE, GATHER))
_EXACT_BITS = 53
"""A Python float holds the bounds of such an integer."""
_IEEE = DenormalMode()


def facts(graph: Graph, root: Node) -> Facts:
    """What holds for every lane of `root`, which must be floating-point."""
    pending = [root]
    while root.facts is None:
        node = pending[-1]
        given = []
        for source in _sources(node):
            if source.facts:
                given.append(source.facts)
            elif source.type.format:
                pending.append(source)
        if pending[-1] is node:
            pending.pop().facts = node.facts or _derive(graph, node, given)
    return root.facts


def _sources(node: Node) -> list[Node]:
    if node.replaces:
        return [node.replaces]
    return node.args if node.op in _FLOWING else []


def _derive(graph: Graph, node: Node, given: list[Facts]) -> Facts:
    format = node.type.format
    assert format
    if node.replaces or node.op is LANE:
        return given[0]
    if node.op is CONSTANT:
        return of_constant(format, int(node.value))
    if node.op is GATHER:
        return given[0].either(given[1])
    if not (node.flags or graph.implied):
        return _result(graph, node, format, given)
    excluded = FloatClass.NAN * graph.has_flag(node, "nnan")
    excluded |= FloatClass.INFINITY * graph.has_flag(node, "ninf")
    if graph.has_flag(node, "nsz"):
        return _either_zero(_result(graph, node, format, list(map(_either_zero, given)))).without(
            excluded
        )
    return _result(graph, node, format, given).without(excluded)


def _either_zero(x: Facts) -> Facts:
    return x._replace(special=x.special | FloatClass.ZERO) if x.zero else x


def _result(graph: Graph, node: Node, format: Format, given: list[Facts]) -> Facts:
    op = node.op
    if op in transfer.BIT_MOVES:
        return transfer.BIT_MOVES[op](*given)._replace(format=format)
    if op in (ir.sitofp, ir.uitofp):
        return transfer.of_integer(format, *integer_range(node.args[0], signed=op is ir.sitofp))
    if op not in transfer.ARITHMETIC or (node.flags and _is_loose(node)):
        return unknown(format)
    twice = len(node.args) > 1 and node.args[0] is node.args[1] and not graph.has_flag(node, "nsz")
    flow = (twice and transfer.OF_EQUAL_OPERANDS.get(op)) or transfer.ARITHMETIC[op]
    return _rounded_result(flow, format, graph.environment, graph.target.isa is Isa.PTX, *given)


@lru_cache(maxsize=4096)
def _rounded_result(
    flow: Callable[..., Facts], format: Format, modes: Environment, is_ptx: bool, *given: Facts
) -> Facts:
    """Cached, because the lanes of a kernel all ask the same."""
    operands = (x if modes.mode(x.format) == _IEEE else transfer.flushed(x) for x in given)
    result = transfer.rounded(format, flow(*operands))
    if result.nan and is_ptx:
        result = result._replace(payload=format.fraction_bits)
    return result if modes.mode(format) == _IEEE else transfer.flushed(result)


def _is_loose(node: Node) -> bool:
    """Whether its flags let LLVM give it another value than its operands would."""
    if _LOOSENING_FLAGS.isdisjoint(node.flags) and not any(flag[0] == "!" for flag in node.flags):
        return False
    if node.op in _REGROUPED:
        return "reassoc" in node.flags and any(a.op not in _NEVER_REGROUPED for a in node.args)
    return node.op is not ir.fpext


def integer_range(node: Node, *, signed: bool) -> tuple[int, int]:
    """The least and the greatest number that an integer may be read as."""
    width = node.type.scalar.bits
    if width <= _EXACT_BITS and node.op is ir.add and node.args[1].op is CONSTANT:
        step = (int(node.args[1].value) ^ 1 << width - 1) - (1 << width - 1)
        low, high = (bound + step for bound in _range_of_bits(node.args[0], signed=signed))
        if -(signed << width - 1) <= low and high < 1 << width - signed:
            return low, high
    return _range_of_bits(node, signed=signed)


def _range_of_bits(node: Node, *, signed: bool) -> tuple[int, int]:
    if node.op in (ir.and_, ir.lshr, ir.ashr) and node.args[1].op is CONSTANT:
        width, amount = node.type.scalar.bits, int(node.args[1].value)
        top = amount if node.op is ir.and_ else (1 << width) - 1 >> min(amount, width)
        if top.bit_length() < min(width, _EXACT_BITS + 1):
            if node.op is not ir.ashr:
                return 0, top
            if signed:
                return -(top // 2) - 1, top // 2
    if node.op is ir.zext or (node.op is ir.sext and signed):
        node, signed = node.args[0], node.op is ir.sext
    width = min(node.type.scalar.bits, 1023)
    return (-(1 << width - 1), (1 << width - 1) - 1) if signed else (0, (1 << width) - 1)
