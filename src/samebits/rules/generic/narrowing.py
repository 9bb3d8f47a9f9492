"""16-bit arithmetic that the producer widened itself, brought back to 16 bits.

f32 has more than twice the digits of either format, so rounding first to f32 changes nothing.
"""

from samebits.formats import BF16, F16
from samebits.ir.types import FLOAT
from samebits.ops import ir
from samebits.ops.op import Expr, Op
from samebits.rewrite.profit import MayBeApproximate
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.targets import Feature

_BINARY = (ir.fadd, ir.fsub, ir.fmul, ir.fdiv)
_UNARY = (ir.sqrt, ir.floor, ir.ceil, ir.ftrunc, ir.round_, ir.roundeven, ir.rint, ir.nearbyint)


def _narrowed(op: Op, *operands: Expr) -> Rewrite:
    wide = op(*(ir.fpext(operand, to=FLOAT) for operand in operands))
    return Rewrite(
        match=ir.fptrunc(wide, to=operands[0].type),
        emit=op(*operands),
        single_use=(wide,),
        unless=(MayBeApproximate(wide),) if op in (ir.fdiv, ir.sqrt) else (),
    )


@rule(Phase.SIMPLIFY, formats=(F16,), over={"op": _BINARY + _UNARY}, on=Feature.F16_MATH)
def narrow_f16(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """An f32 operation between widening and narrowing, in f16."""
    return _narrowed(op, a, b) if op in _BINARY else _narrowed(op, a)


@rule(Phase.SIMPLIFY, formats=(BF16,), over={"op": _BINARY + _UNARY}, on=Feature.BF16_FMA)
def narrow_bf16(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """An f32 operation between widening and narrowing, in bf16."""
    return _narrowed(op, a, b) if op in _BINARY else _narrowed(op, a)
