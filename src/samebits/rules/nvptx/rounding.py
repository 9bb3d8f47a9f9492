"""Rounding to an integral value."""

from samebits.formats import BF16
from samebits.ir.types import I8, I16, I32, Type
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, Op
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.targets import Feature


@rule(Phase.SIMPLIFY, over={"to": (I8, I16, I32)}, on=Feature.PTX)
def convert_clamped_without_trunc(x: Expr, limit: Expr, *, to: Type) -> Rewrite:
    """A trunc is idle before a symmetric clamp and a conversion to an integer."""
    clamp = nvvm.named("fmin.xorsign.abs.f")
    return Rewrite(ir.fptosi(clamp(ir.ftrunc(x), limit), to=to), ir.fptosi(clamp(x, limit), to=to))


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
