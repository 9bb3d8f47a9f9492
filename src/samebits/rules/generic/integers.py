"""A conversion to an integer truncates, so a `trunc` before it can go, also across a clamp."""

from samebits.formats import BF16, F16, F32
from samebits.ir.types import I8, I16, I32, I64, Type
from samebits.ops import amdgcn, ir
from samebits.ops.op import Expr, Op
from samebits.rewrite.conditions import Integral
from samebits.rewrite.profit import IsConstant, OnlyFeeds
from samebits.rewrite.rule import Phase, Rewrite, rule

_FORMATS = (F16, BF16, F32)
_CONVERSIONS = (ir.fptosi, ir.fptoui)
_CLAMPS = ir.MINIMA + ir.MAXIMA
TOWARD_INTEGER = (*_CLAMPS, amdgcn.fmed3, *_CONVERSIONS)
"""What may stand between a rounding and its conversion."""


def clamped_first(to_whole: Op, clamp: Op, x: Expr, limit: Expr) -> Rewrite:
    whole = to_whole(x)
    clamped = clamp(whole, limit)
    return Rewrite(
        match=clamped,
        emit=to_whole(ir.ORDERING_ZEROS.get(clamp, clamp)(x, limit)),
        needs=(Integral(limit),),
        single_use=(whole,),
        when=(IsConstant(limit), OnlyFeeds(clamped, TOWARD_INTEGER)),
    )


@rule(Phase.SIMPLIFY, formats=_FORMATS, over={"clamp": _CLAMPS})
def clamp_before_trunc(x: Expr, limit: Expr, *, clamp: Op) -> Rewrite:
    """A clamp at a whole number moves ahead of `trunc`."""
    return clamped_first(ir.ftrunc, clamp, x, limit)


@rule(Phase.SIMPLIFY, formats=_FORMATS, over={"convert": _CONVERSIONS, "to": (I8, I16, I32, I64)})
def convert_without_trunc(x: Expr, *, convert: Op, to: Type) -> Rewrite:
    """The conversion of trunc(x) is that of x."""
    return Rewrite(convert(ir.ftrunc(x), to=to), convert(x, to=to))
