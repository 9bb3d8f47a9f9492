"""Rounding to an integral value."""

from samebits.formats import BF16, F16
from samebits.ir.types import BFLOAT, I8, I16, I32, Type
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, Op, number
from samebits.ops.registry import composite
from samebits.rewrite.lane_profit import InVector
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.nvptx.wide import flip
from samebits.targets import Feature


@rule(Phase.SIMPLIFY, over={"to": (I8, I16, I32)}, on=Feature.PTX)
def convert_clamped_without_trunc(x: Expr, limit: Expr, *, to: Type) -> Rewrite:
    """A trunc is idle before a symmetric clamp and a conversion to an integer."""
    clamp = nvvm.named("fmin.xorsign.abs.f")
    return Rewrite(ir.fptosi(clamp(ir.ftrunc(x), limit), to=to), ir.fptosi(clamp(x, limit), to=to))


@composite(obeys_mode=False)
def _negative(x: Expr) -> Expr:
    return ir.bitcast(ir.or_(ir.bits_of(x), BF16.sign_mask), to=BFLOAT)


@rule(Phase.PACK, formats=(BF16,), lanes=(2,), on=Feature.LOP3)
def packed_negative(x: Expr) -> Rewrite:
    """Two sign bits set by one `lop3`, where LLVM would use an abs and a neg."""
    word = nvvm.lop3(0xF0 | 0xCC)(ir.reinterpret(x, I32), 0x80008000, 0)
    return Rewrite(_negative(x), ir.reinterpret(word, x.type))


def _half_away_in_pairs(x: Expr, negative: Expr, factors: tuple[float, float]) -> Rewrite:
    """A sum rounds |x| to an integer, and its other term has the parity that sends a tie upward.

    That term is the largest odd number of the format, less the integer nearest to |x|, ties down.
    The product of the `factors` is that number and a fraction more, which breaks the tie.
    """
    rounded = ir.round_(x)
    # The clamp makes the term 0 for a large or infinite x, which is whole already.
    term = nvvm.fma_relu(flushes=False)(*(number(x.type, f) for f in factors), negative)
    size = ir.fsub(ir.fsub(term, negative), term)
    return Rewrite(rounded, flip(x, number(x.type, -0.0), size), when=(InVector(rounded),))


@rule(Phase.SELECT, formats=(F16,), on=Feature.FMA_RELU)
def round_f16_in_pairs(x: Expr) -> Rewrite:
    """round(x) from arithmetic that works on two lanes, unlike the conversion unit."""
    return _half_away_in_pairs(x, ir.fneg(ir.fabs(x)), (19.0, 107.75))


@rule(Phase.SIMPLIFY, formats=(BF16,), on=Feature.FMA_RELU, without=(Feature.BF16_MATH,))
def round_bf16_in_pairs(x: Expr) -> Rewrite:
    """The same for bf16, where the conversion unit takes only f32."""
    return _half_away_in_pairs(x, _negative(x), (11.375, 22.5))


@rule(
    Phase.SELECT,
    formats=(BF16,),
    over={"op": (ir.roundeven, ir.rint, ir.nearbyint)},
    on=Feature.BF16_FMA,
    without=(Feature.BF16_MATH,),
)
def nearest_bf16_by_underflow(x: Expr, *, op: Op) -> Rewrite:
    """The nearest integer by scaling 1 down to the smallest subnormal, and back."""
    return Rewrite(op(x), ir.fmul(ir.fmul(ir.fmul(x, 2.0**-133), 2.0**66), 2.0**67))


@rule(
    Phase.LOWER,
    formats=(BF16,),
    over={"op": (ir.floor, ir.ceil, ir.ftrunc, ir.roundeven, ir.rint, ir.nearbyint)},
    on=(Feature.PTX, Feature.CVT_PACKED),
    without=(Feature.BF16_MATH,),
)
def integral_bf16_in_f32(x: Expr, *, op: Op) -> Rewrite:
    """A bf16 rounded to an integer in f32, with the cheapest widening."""
    return Rewrite(op(x), ir.fptrunc(op(ir.widen(x)), to=x.type))
