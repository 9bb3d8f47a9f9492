"""Exact results of operations on constants.

It declines where the result is not one definite value: a NaN, poison, or a subnormal that the
function may flush.
"""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from samebits.formats import DenormalMode, Environment, FloatClass, Format, classify
from samebits.ir.types import Type
from samebits.ops import ir
from samebits.ops.op import Op
from samebits.ops.routines import freeze

Constant = tuple[Type, int]


def fold(op: Op, type: Type, operands: Sequence[Constant], modes: Environment) -> int | None:
    """The bits of one lane of the result, if they are certain."""
    if op in _ON_BITS:
        result = _ON_BITS[op](operands[0][0].scalar.bits, *(bits for _, bits in operands))
        return None if result is None else int(result) % (1 << type.scalar.bits)
    if op is ir.flush and type.format:
        is_tiny = not operands[0][1] & type.format.infinity
        return operands[0][1] & (type.format.sign_mask if is_tiny else -1)
    if op not in _ON_NUMBERS or any(_is_uncertain(*operand, modes) for operand in operands):
        return None
    signed = op is not ir.uitofp
    value = _ON_NUMBERS[op](*(_number(*operand, signed=signed) for operand in operands))
    if value is None or value != value:
        return None
    if type.format is None:
        width = type.scalar.bits
        offset = 1 << width - 1 if op in (ir.fptosi, ir.fptosi_sat) else 0
        if op in (ir.fptosi_sat, ir.fptoui_sat):
            value = math.trunc(max(-offset, min(value, (1 << width) - 1 - offset)))
        return value % (1 << width) if 0 <= value + offset < 1 << width else None
    result = type.format.encode(value)
    return None if _is_uncertain(type, result, modes) else result


def _is_uncertain(type: Type, bits: int, modes: Environment) -> bool:
    format: Format | None = type.format
    if format is None:
        return False
    may_flush = FloatClass.SUBNORMAL * (modes.mode(format) != DenormalMode())
    return bool(classify(format, bits) & (FloatClass.NAN | may_flush))


def _signed(width: int, bits: int) -> int:
    return bits - (bits >> width - 1 << width)


def _number(type: Type, bits: int, *, signed: bool) -> float | Fraction:
    if type.format:
        return type.format.to_float(bits)
    return Fraction(_signed(type.scalar.bits, bits) if signed else bits)


def _exactly(function: Callable[..., Any]) -> Callable[..., float | Fraction | None]:
    """Work on rationals; floats settle only infinities and the sign of a zero."""

    def compute(*values: float) -> float | Fraction | None:
        if all(map(math.isfinite, values)):
            return function(*map(Fraction, values)) or _zero(function(*values))
        rough = function(*(math.copysign(1, v) if v and math.isfinite(v) else v for v in values))
        return float(rough)

    return compute


def _zero(rough: float) -> float:
    return 0.0 if rough else rough


def _integral(function: Callable[[Fraction], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(function(Fraction(x)), x) if math.isfinite(x) else x


def _root(x: float) -> float | Fraction | None:
    if x <= 0 or math.isinf(x):
        return None if x < 0 else x
    scaled = int(Fraction(x) * 4**1200)
    root = math.isqrt(scaled)
    # Half a unit far below any format's last place stands for the rest.
    return (root + Fraction(root * root != scaled, 2)) / 2**1200


def _signed_order(x: float) -> tuple[float, float]:
    return x, math.copysign(1, x)


def _integer_compare(predicate: str) -> Callable[..., int | None]:
    compare = getattr(operator, predicate[-2:])
    if predicate[0] == "s":
        return lambda width, a, b: compare(_signed(width, a), _signed(width, b))
    return lambda width, a, b: compare(a, b)


_ON_BITS: dict[Op, Callable[..., int | None]] = {
    ir.add: lambda width, a, b: a + b,
    ir.sub: lambda width, a, b: a - b,
    ir.mul: lambda width, a, b: a * b,
    ir.and_: lambda width, a, b: a & b,
    ir.or_: lambda width, a, b: a | b,
    ir.xor: lambda width, a, b: a ^ b,
    ir.shl: lambda width, a, b: a << b if b < width else None,
    ir.lshr: lambda width, a, b: a >> b if b < width else None,
    ir.trunc: lambda width, a: a,
    ir.zext: lambda width, a: a,
    ir.bitcast: lambda width, a: a,
    freeze: lambda width, a: a,
    ir.sext: _signed,
    ir.select: lambda width, condition, a, b: a if condition else b,
    ir.fneg: lambda width, a: a ^ 1 << width - 1,
    ir.fabs: lambda width, a: a % (1 << width - 1),
    ir.copysign: lambda width, a, b: a % (1 << width - 1) | b & 1 << width - 1,
    ir.widen: lambda width, a: a << 16,
    ir.high_half: lambda width, a: a >> 16,
    **{op: _integer_compare(predicate) for predicate, op in ir.icmp.items()},
}

_ON_NUMBERS: dict[Op, Callable[..., Any]] = {
    ir.fadd: _exactly(operator.add),
    ir.fsub: _exactly(operator.sub),
    ir.fmul: _exactly(operator.mul),
    ir.fma: _exactly(lambda a, b, c: a * b + c),
    ir.fdiv: lambda a, b: _exactly(operator.truediv)(a, b) if b else None,
    ir.sqrt: _root,
    ir.floor: _integral(math.floor),
    ir.ceil: _integral(math.ceil),
    ir.ftrunc: _integral(math.trunc),
    ir.round_: _integral(lambda x: math.floor(abs(x) + Fraction(1, 2))),
    **dict.fromkeys((ir.roundeven, ir.rint, ir.nearbyint), _integral(round)),
    **dict.fromkeys(ir.MINIMA, lambda a, b: min(a, b, key=_signed_order)),
    **dict.fromkeys(ir.MAXIMA, lambda a, b: max(a, b, key=_signed_order)),
    **dict.fromkeys((ir.fpext, ir.fptrunc, ir.sitofp, ir.uitofp, ir.canonicalize), lambda x: x),
    **dict.fromkeys((ir.fptosi_sat, ir.fptoui_sat), lambda x: x),
    **dict.fromkeys((ir.fptosi, ir.fptoui), lambda x: math.trunc(x) if math.isfinite(x) else None),
    **{op: getattr(operator, p[1:]) for p, op in ir.fcmp.items() if p not in ("ord", "uno")},
}
