"""Conversions that LLVM rounds twice, inverts or cannot select."""

from typing import Any

from samebits.formats import BF16, F16, F32, F64, FORMATS, Environment, Format, Rounding
from samebits.ir.types import BFLOAT, FLOAT, I1, I8, I16, I32, I64, Type, floating
from samebits.ops import ir, routines
from samebits.ops.op import LEAF, Expr, Op, bits, number
from samebits.ops.routines import ptx
from samebits.rewrite.lane_profit import InVector
from samebits.rewrite.risks.folds import is_wide_integer, may_spoil_neighbour
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.repairs.steps import (
    IN_ANY_MODE,
    INPUT_MODES,
    WITHOUT_16_BIT_REGISTERS,
    as_read,
    narrowed,
)
from samebits.targets import Feature

_DIRECTED = (Rounding.TOWARD_ZERO, Rounding.DOWN, Rounding.UP)
_NARROW = (F16, BF16, F32)
_FROM_INTEGERS: dict[str, Any] = {
    "over": {"op": (ir.sitofp, ir.uitofp), "source": (I32, I64)},
    "any_output_mode": True,
}


@rule(
    Phase.SIMPLIFY,
    formats=FORMATS,
    over={"op": (ir.fptosi, ir.fptoui, ir.fptosi_sat, ir.fptoui_sat)},
    **IN_ANY_MODE,
)
def to_bit_by_comparing(x: Expr, *, op: Op) -> Rewrite:
    """A conversion to i1, which NVPTX inverts and AMD takes for a test of equality."""
    is_signed = op in (ir.fptosi, ir.fptosi_sat)
    return Rewrite(op(x, to=I1), ir.fcmp["ole"](x, -1.0) if is_signed else ir.fcmp["oge"](x, 1.0))


@rule(Phase.SIMPLIFY, leaves={"bit": I1}, on=Feature.BF16_MATH, **IN_ANY_MODE)
def signed_bit_by_selecting(bit: Expr) -> Rewrite:
    """A signed i1 as a bf16, whose sign NVPTX loses."""
    return Rewrite(ir.sitofp(bit, to=BFLOAT), ir.select(bit, number(BFLOAT, -1), ir.zero(BFLOAT)))


@rule(Phase.REPAIR, formats=FORMATS, over={"op": (ir.fptoui,)}, on=Feature.AMDGCN, **IN_ANY_MODE)
def byte_lane_through_word(x: Expr, *, op: Op) -> Rewrite:
    """A vector's byte cut from a word, or one that does not fit would spoil its neighbour."""
    match = op(x, to=I8)
    word = op(x, to=I16 if x.format == F16 else I32)
    when = InVector(match), at(match, may_spoil_neighbour)
    return Rewrite(match, ir.trunc(word, to=I8), when=when)


def _rounded_to_odd(n: Expr, op: Op) -> Expr:
    """An integer cut to the digits of f32, the last set if any was lost."""
    width = n.type.bits
    size = ir.xor(n, ir.ashr(n, width - 1)) if op is ir.sitofp else n
    room = routines.leading_zeros(ir.or_(size, 1), bits(I1, 0))
    lost = ir.lshr(bits(n.type, (1 << width - F32.precision) - 1), room)
    return ir.and_(ir.or_(n, ir.add(ir.and_(n, lost), lost)), ir.xor(lost, -1))


@rule(Phase.SIMPLIFY, without=(Feature.BF16_MATH,), **_FROM_INTEGERS)
def integer_to_bf16_once(*, op: Op, source: Type) -> Rewrite:
    """An integer cut to the digits of f32, the last set if any was lost, so that it rounds once."""
    n = Expr(LEAF, source, value="n")
    emit = op(_rounded_to_odd(n, op), to=BFLOAT)
    return Rewrite(op(n, to=BFLOAT), emit, when=(at(n, is_wide_integer),))


@rule(
    Phase.REPAIR,
    formats=(F16, BF16),
    modes=INPUT_MODES,
    **WITHOUT_16_BIT_REGISTERS,
    **_FROM_INTEGERS,
)
def round_converted_integer(model: Expr, *, op: Op, source: Type) -> Rewrite:
    """An integer by way of f32, where LLVM would stop without 16-bit registers."""
    n = Expr(LEAF, source, value="n")
    wide = op(n if model.format == F16 else _rounded_to_odd(n, op), to=FLOAT)
    return Rewrite(op(n, to=model.type), ir.fptrunc(wide, to=model.type))


def _rounding(x: Expr, to: Format, rounding: Rounding) -> Expr:
    return ir.fptrunc_round[rounding](x, to=floating(to))


@rule(Phase.SIMPLIFY, formats=(F32, F64), over={"to": _NARROW}, **IN_ANY_MODE)
def narrow_to_nearest(x: Expr, *, to: Format) -> Rewrite | None:
    """fptrunc.round to nearest as fptrunc."""
    if to == x.format:
        return None
    return Rewrite(_rounding(x, to, Rounding.NEAREST_EVEN), ir.fptrunc(x, to=floating(to)))


def _by_cvt(x: Expr, to: Format, rounding: Rounding, mode: Environment) -> Rewrite | None:
    convert = ptx(f"cvt.{rounding.value}.{to}.{x.format}", floating(to))
    return (
        None if to == x.format else Rewrite(_rounding(x, to, rounding), convert(as_read(x, mode)))
    )


@rule(
    Phase.REPAIR,
    formats=(F32, F64),
    over={"to": (F16, F32), "rounding": _DIRECTED},
    on=Feature.PTX,
    **IN_ANY_MODE,
)
def narrow_by_cvt(x: Expr, *, to: Format, rounding: Rounding, mode: Environment) -> Rewrite | None:
    """fptrunc.round, which NVPTX cannot select, as its instruction."""
    return _by_cvt(x, to, rounding, mode)


@rule(
    Phase.REPAIR,
    formats=(F32, F64),
    over={"rounding": _DIRECTED},
    on=Feature.BF16_MATH,
    **IN_ANY_MODE,
)
def narrow_to_bf16_by_cvt(x: Expr, *, rounding: Rounding, mode: Environment) -> Rewrite | None:
    """fptrunc.round to bf16, which NVPTX cannot select, as its instruction."""
    return _by_cvt(x, BF16, rounding, mode)


@rule(Phase.REPAIR, formats=(F32, F64), over={"to": _NARROW, "rounding": _DIRECTED}, **IN_ANY_MODE)
def narrow_by_bits(x: Expr, *, to: Format, rounding: Rounding, mode: Environment) -> Rewrite | None:
    """fptrunc.round on integers: AMD aborts on it, or returns in the changed rounding mode."""
    if to == x.format:
        return None
    return Rewrite(_rounding(x, to, rounding), narrowed(as_read(x, mode), to, rounding))


@rule(Phase.REPAIR, formats=(F32, F64), **WITHOUT_16_BIT_REGISTERS, **IN_ANY_MODE)
def round_to_bf16_by_bits(x: Expr, *, mode: Environment) -> Rewrite:
    """fptrunc to bf16 on integers, since LLVM truncates where it has no 16-bit registers."""
    return Rewrite(
        ir.fptrunc(x, to=BFLOAT), narrowed(as_read(x, mode), BF16, Rounding.NEAREST_EVEN)
    )
