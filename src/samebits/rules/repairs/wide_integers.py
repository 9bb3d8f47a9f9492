"""Conversions between floats and i128, for which LLVM wants a library or rounds twice."""

from typing import Any

from samebits.formats import BF16, F16, F32, F64, FORMATS, Format
from samebits.ir.types import I32, I64, floating, integer
from samebits.ops import ir
from samebits.ops.op import Expr, Op, bits
from samebits.ops.routines import from_bits, is_nan, magnitude
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.repairs.steps import IN_ANY_MODE
from samebits.targets import Feature

_I128 = integer(128)
_SATURATING = {ir.fptosi: ir.fptosi_sat, ir.fptoui: ir.fptoui_sat}
_FROM: dict[str, Any] = {"leaves": {"n": _I128}, "any_output_mode": True}


def _negated(n: Expr, is_negative: Expr) -> Expr:
    return ir.select(is_negative, ir.sub(0, n), n)


def _from_unsigned(n: Expr, to: Format) -> Expr:
    type, word = floating(to), integer(to.bits)
    if to == F16:
        return ir.uitofp(ir.trunc(ir.umin(n, 1 << 16), to=I32), to=type)
    high, low = ir.trunc(ir.lshr(n, 64), to=I64), ir.trunc(n, to=I64)
    # Each window of 64 bits leaves the format's digits and two more.
    stride = 8 if to == F64 else 32
    window, exponent = low, ir.zero(word)
    for places in range(stride, 65, stride):
        is_inexact = ir.icmp["ne"](ir.and_(low, (1 << places) - 1), 0)
        digits = ir.or_(ir.trunc(ir.lshr(n, places), to=I64), ir.zext(is_inexact, to=I64))
        is_needed = ir.icmp["uge"](high, 1 << places - stride)
        window = ir.select(is_needed, digits, window)
        exponent = ir.select(is_needed, bits(word, places << to.fraction_bits), exponent)
    return from_bits(ir.add(ir.bits_of(ir.uitofp(window, to=type)), exponent), to)


@rule(Phase.SIMPLIFY, formats=FORMATS, **_FROM)
def signed_i128_by_size(model: Expr, n: Expr) -> Rewrite:
    """A signed i128 converted without its sign."""
    is_negative = ir.icmp["slt"](n, 0)
    size = ir.uitofp(_negated(n, is_negative), to=model.type)
    return Rewrite(ir.sitofp(n, to=model.type), ir.select(is_negative, ir.fneg(size), size))


@rule(Phase.SIMPLIFY, formats=(BF16,), **_FROM)
def i128_to_bf16_once(model: Expr, n: Expr) -> Rewrite:
    """An i128 to bf16 as its leading digits, the last set if any was lost, and then scaled."""
    return Rewrite(ir.uitofp(n, to=model.type), _from_unsigned(n, model.format))


@rule(Phase.SIMPLIFY, formats=(F16, F32, F64), on=Feature.PTX, **_FROM)
def from_i128_by_scaling(model: Expr, n: Expr) -> Rewrite:
    """An i128 to a float as its leading digits, the last set if any was lost, and then scaled."""
    return Rewrite(ir.uitofp(n, to=model.type), _from_unsigned(n, model.format))


def _exponent(x: Expr) -> Expr:
    field = ir.zext(ir.lshr(magnitude(x), x.format.fraction_bits), to=_I128)
    return ir.sub(field, x.format.bias)


def _whole_part(x: Expr, *, signed: bool) -> Expr:
    """Where it fits."""
    format, word = x.format, ir.bits_of(x)
    digits = ir.zext(ir.or_(ir.and_(word, format.fraction_mask), format.min_normal), to=_I128)
    topmost = ir.shl(digits, 127 - format.fraction_bits)
    shifted = ir.lshr(topmost, ir.and_(ir.sub(127, _exponent(x)), 127))
    size = ir.select(ir.icmp["ult"](magnitude(x), format.one), ir.zero(_I128), shifted)
    return _negated(size, ir.icmp["slt"](word, 0)) if signed else size


@rule(
    Phase.SIMPLIFY,
    formats=FORMATS,
    over={"op": (ir.fptosi, ir.fptoui)},
    on=Feature.PTX,
    **IN_ANY_MODE,
)
def to_i128_by_saturating(x: Expr, *, op: Op) -> Rewrite:
    """A conversion to i128 as the one that saturates."""
    return Rewrite(op(x, to=_I128), _SATURATING[op](x, to=_I128))


@rule(Phase.SIMPLIFY, formats=FORMATS, over={"op": (ir.fptosi_sat, ir.fptoui_sat)}, **IN_ANY_MODE)
def saturate_to_i128(x: Expr, *, op: Op) -> Rewrite:
    """A float's digits shifted to their places in an i128, or else the nearest limit."""
    signed, is_negative = op is ir.fptosi_sat, ir.icmp["slt"](ir.bits_of(x), 0)
    most = (1 << 128 - signed) - 1
    is_beyond = ir.icmp["uge"](magnitude(x), x.format.encode(float(most + 1)))
    limit = ir.select(is_negative, bits(_I128, ~most), bits(_I128, most))
    is_zero = is_nan(x) if signed else ir.or_(is_nan(x), is_negative)
    whole = ir.select(is_beyond, limit, _whole_part(x, signed=signed))
    return Rewrite(op(x, to=_I128), ir.select(is_zero, ir.zero(_I128), whole))
