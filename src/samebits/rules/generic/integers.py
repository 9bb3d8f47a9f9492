"""Roundings that a conversion to an integer makes idle or cheap, also across a clamp."""

from samebits.formats import BF16, F16, F32
from samebits.ir.types import I8, I16, I32, I64, Type
from samebits.ops import amdgcn, ir
from samebits.ops.op import Expr, Op
from samebits.rewrite.amd_profit import Has, Uniform
from samebits.rewrite.conditions import Condition, Integral
from samebits.rewrite.profit import IsConstant, OnlyFeeds, not_, one_of
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.targets import Feature

_FORMATS = (F16, BF16, F32)
_CONVERSIONS = (ir.fptosi, ir.fptoui)
_CLAMPS = ir.MINIMA + ir.MAXIMA
TOWARD_INTEGER = (*_CLAMPS, amdgcn.fmed3, *_CONVERSIONS)
"""What may stand between a rounding and its conversion."""


def _ends_in_conversion(x: Expr) -> Condition:
    return OnlyFeeds(x, _CONVERSIONS, (*_CLAMPS, amdgcn.fmed3))


def clamped_first(to_whole: Op, clamp: Op, x: Expr, limit: Expr) -> Rewrite:
    whole = to_whole(x)
    clamped = clamp(whole, limit)
    return Rewrite(
        match=clamped,
        emit=to_whole(ir.ORDERING_ZEROS.get(clamp, clamp)(x, limit)),
        needs=(Integral(limit),),
        single_use=(whole,),
        when=(IsConstant(limit), _ends_in_conversion(clamped)),
    )


@rule(Phase.SIMPLIFY, formats=_FORMATS, over={"clamp": _CLAMPS})
def clamp_before_trunc(x: Expr, limit: Expr, *, clamp: Op) -> Rewrite:
    """A clamp at a whole number moves ahead of `trunc`."""
    return clamped_first(ir.ftrunc, clamp, x, limit)


@rule(Phase.SIMPLIFY, formats=_FORMATS, over={"convert": _CONVERSIONS, "to": (I8, I16, I32, I64)})
def convert_without_trunc(x: Expr, *, convert: Op, to: Type) -> Rewrite:
    """The conversion of trunc(x) is that of x."""
    return Rewrite(convert(ir.ftrunc(x), to=to), convert(x, to=to))


@rule(
    Phase.SELECT,
    formats=(F16, F32),
    over={"nearest": (ir.roundeven, ir.rint), "convert": _CONVERSIONS},
    on=Feature.PACKED_F16,
    only_with=_CONVERSIONS,
)
def nearest_byte_by_adding(x: Expr, *, nearest: Op, convert: Op) -> Rewrite:
    """One add rounds to a whole number and leaves it in the lowest bits."""
    whole = nearest(x)
    byte = convert(whole, to=I8)
    total = ir.fadd(x, 1.5 * 2**x.format.fraction_bits)
    return Rewrite(
        byte,
        ir.trunc(ir.bits_of(total), to=I8),
        single_use=(whole,),
        when=(one_of(Has(byte, Feature.PTX), not_(Uniform(byte))),),
    )
