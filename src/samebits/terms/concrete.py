"""What each operator computes, on Python integers and exact fractions.

It folds constants and replays counterexamples, and shares nothing with the native code or the
solver, so that it is a check on both.
"""

import ctypes
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

from samebits.formats import F64, Format, Rounding
from samebits.terms.term import Op

_INTEGER: dict[Op, Callable[..., int]] = {
    Op.NOT: operator.invert,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.UDIV: lambda a, b: a // b if b else -1,
    Op.UREM: lambda a, b: a % b if b else a,
    Op.POPCOUNT: int.bit_count,
    Op.EQ: operator.eq,
    Op.ULT: operator.lt,
    Op.LSHR: operator.rshift,
    Op.SELECT: lambda condition, a, b: a if condition else b,
}


def signed(value: int, width: int) -> int:
    """The two's-complement reading of `width` bits."""
    return value - ((value >> (width - 1)) << width)


def apply(
    op: Op, width: int, params: tuple[Any, ...], values: Sequence[int], operand_width: int
) -> int:
    """The bits of one operator's result. `operand_width` is that of its first operand."""
    return _unmasked(op, width, params, values, operand_width) & ((1 << width) - 1)


def _unmasked(op: Op, width: int, params: tuple[Any, ...], values: Sequence[int], size: int) -> int:
    if op in _INTEGER:
        return _INTEGER[op](*values)
    first = values[0]
    match op:
        case Op.SHL:
            return first << min(values[1], width)
        case Op.ASHR:
            return signed(first, size) >> values[1]
        case Op.CLZ:
            return width - first.bit_length()
        case Op.SLT:
            return signed(first, size) < signed(values[1], size)
        case Op.EXTRACT:
            return first >> int(params[0])
        case Op.SEXT:
            return signed(first, size)
        case Op.FROM_INT:
            fmt: Format = params[0]
            return fmt.encode(Fraction(signed(first, size) if params[1] else first), params[2])
    return _on_floats(op, width, params[0], params[1:], [params[0].to_float(v) for v in values])


def _on_floats(op: Op, width: int, fmt: Format, params: tuple[Any, ...], xs: list[float]) -> int:
    x = xs[0]
    match op:
        case Op.IS_NAN:
            return math.isnan(x)
        case Op.FSIGN:
            return _is_negative(x) and not math.isnan(x)
        case Op.FLT:
            return x < xs[1]
        case Op.FEQ:
            return x == xs[1]
        case Op.FCONVERT:
            result: Format = params[0]
            return result.encode(x, params[1])
        case Op.TO_INT:
            least = -(1 << (width - 1)) if params[0] else 0
            return 0 if math.isnan(x) else int(min(max(x, least), least + (1 << width) - 1))
        case Op.FMIN | Op.FMAX:
            numbers = [each for each in xs if not math.isnan(each)]
            pick = min if op is Op.FMIN else max
            return fmt.encode(pick(numbers, key=lambda n: (n, not _is_negative(n)), default=x))
        case Op.FROUND:
            return fmt.encode(_integral(x, params[0]))
        case Op.FREM:
            return fmt.encode(_libm("fmod", 2)(*xs))
        case Op.LIBM:
            return F64.encode(_libm(params[0], len(xs))(*xs))
        case Op.FADD:
            return fmt.encode(_fused(x, 1.0, xs[1], params[0]), params[0])
        case Op.FMA:
            return fmt.encode(_fused(x, xs[1], xs[2], params[0]), params[0])
        case Op.FMUL:
            exact = _ordinary(x, xs[1])
            return fmt.encode(Fraction(x) * Fraction(xs[1]) if exact else x * xs[1], params[0])
        case Op.FDIV:
            return fmt.encode(_quotient(x, xs[1]), params[0])
        case Op.FSQRT:
            return fmt.encode(_root(x), params[0])
    raise ValueError(f"{op.name} has no single value")


@cache
def _libm(name: str, arity: int) -> Callable[..., float]:
    # Python's own wrappers raise where C returns an infinity or a NaN.
    return ctypes.CFUNCTYPE(*[ctypes.c_double] * (arity + 1))((name, ctypes.CDLL(None)))


def _is_negative(x: float) -> bool:
    return math.copysign(1, x) < 0


def _ordinary(*xs: float) -> bool:
    return all(x != 0 and math.isfinite(x) for x in xs)


def _fused(a: float, b: float, c: float, rounding: Rounding) -> float | Fraction:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    if total := Fraction(a) * Fraction(b) + Fraction(c):
        return total
    signs = (_is_negative(a) != _is_negative(b), _is_negative(c))
    return -0.0 if (any if rounding is Rounding.DOWN else all)(signs) else 0.0


def _quotient(a: float, b: float) -> float | Fraction:
    if _ordinary(a, b):
        return Fraction(a) / Fraction(b)
    return a / b if b else a * math.copysign(math.inf, b)


def _root(x: float) -> float | Fraction:
    if x < 0:
        return math.nan
    if not _ordinary(x):
        return x
    # Far more bits than any format keeps, and a half for whatever lies below them.
    scaled = int(Fraction(x) * 4**640)
    root = math.isqrt(scaled)
    return Fraction(2 * root + (root * root != scaled), 2**641)


def _integral(x: float, rounding: Rounding | None) -> float:
    if not _ordinary(x):
        return x
    if rounding is None:
        return math.copysign(math.floor(abs(Fraction(x)) + Fraction(1, 2)), x)
    return math.copysign(rounding.quotient(*x.as_integer_ratio()), x)
