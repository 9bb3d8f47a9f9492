"""The kinds of operations, values and processors that the risks tell apart."""

from samebits.formats import Flush, Format
from samebits.ops import ir, routines
from samebits.ops.op import GATHER, LANE
from samebits.rewrite.analysis import facts
from samebits.rewrite.graph import Graph, Node
from samebits.targets import Feature, Target

SUMS_AND_PRODUCTS = (ir.fadd, ir.fsub, ir.fmul, ir.fma)
EXTREMA = (*ir.MINIMA, *ir.MAXIMA)
COMPARES = tuple(ir.fcmp.values())
LOGARITHMS = (ir.log2, ir.log, ir.log10)
CONVERSIONS = (ir.fpext, ir.fptrunc)
ARITHMETIC = frozenset(
    (
        *SUMS_AND_PRODUCTS,
        *EXTREMA,
        *ir.TO_INTEGRAL,
        *CONVERSIONS,
        ir.fdiv,
        ir.sqrt,
        ir.ldexp,
        ir.exp2,
    )
)
SIGN_MOVES = (ir.fneg, ir.fabs, ir.copysign)
MOVES = (*SIGN_MOVES, ir.select, LANE, GATHER, routines.fence, routines.freeze)
MUST_FLUSH = (Flush.PRESERVE_SIGN, Flush.POSITIVE_ZERO)


def lacks_16_bit_registers(target: Target) -> bool:
    """There LLVM holds f16 and bf16 as f32."""
    return target.has(Feature.AMDGCN) and not target.has(Feature.F16_MATH)


def may_be(graph: Graph, node: Node, classes: int) -> bool:
    return bool(facts(graph, node).classes & classes)


def operand_format(node: Node) -> Format:
    format = node.args[node.op is ir.select].type.format
    assert format
    return format
