"""Rounding to an integral value."""

from samebits.formats import BF16, F16, F32
from samebits.ir.types import I8, I16, I32, Type
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, Op, bits
from samebits.rewrite.conditions import Integral
from samebits.rewrite.profit import OnlyFeeds
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.generic.integers import TOWARD_INTEGER
from samebits.targets import Feature


def _half_away(x: Expr) -> Expr:
    under_half = bits(x.type, x.format.encode(0.5) - 1)
    return ir.ftrunc(ir.fadd(x, ir.copysign(under_half, x)))


@rule(Phase.SIMPLIFY, formats=(F16, BF16, F32), on=Feature.PTX)
def round_toward_integer(x: Expr) -> Rewrite:
    """round(x) by adding, early enough for a conversion further on to absorb the trunc."""
    rounded = ir.round_(x)
    return Rewrite(rounded, _half_away(x), when=(OnlyFeeds(rounded, TOWARD_INTEGER),))


@rule(Phase.SIMPLIFY, over={"to": (I8, I16, I32)}, on=Feature.PTX)
def convert_clamped_without_trunc(x: Expr, limit: Expr, *, to: Type) -> Rewrite:
    """A trunc is idle before a symmetric clamp at a whole number and a conversion."""
    clamp = nvvm.named("fmin.xorsign.abs.f")
    return Rewrite(
        match=ir.fptosi(clamp(ir.ftrunc(x), limit), to=to),
        emit=ir.fptosi(clamp(x, limit), to=to),
        needs=(Integral(limit),),
    )


@rule(Phase.SELECT, formats=(F16, BF16, F32), modes=(IEEE, FLUSH_F32), on=Feature.PTX)
def round_by_adding(x: Expr) -> Rewrite:
    """round(x) as trunc(x + a shade under one half)."""
    return Rewrite(ir.round_(x), _half_away(x))


@rule(
    Phase.LOWER,
    formats=(BF16,),
    over={"op": (ir.floor, ir.ceil, ir.ftrunc, ir.roundeven, ir.rint, ir.nearbyint)},
    on=Feature.PTX,
    without=(Feature.BF16_MATH,),
)
def integral_bf16_in_f32(x: Expr, *, op: Op) -> Rewrite:
    """A bf16 rounded to an integer in f32, with the cheapest widening."""
    return Rewrite(op(x), ir.fptrunc(op(ir.widen(x)), to=x.type))
