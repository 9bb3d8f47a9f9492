"""Elementary functions from exactly rounded operations alone, so every target gives the same bits.

Each works in the type of its operand. An f32 is done in f32; a 16-bit value is done in f64 and
rounded once, which is close enough to be the correctly rounded result for every input.
"""

import math
from collections.abc import Callable
from fractions import Fraction

from samebits.formats import F32, F64
from samebits.ir.types import DOUBLE, FLOAT, I32
from samebits.ops import ir
from samebits.ops.op import Expr, bits, number

_LN2 = Fraction("0.69314718055994530941723212145817657")
_EXP_DEGREE = {F32: 7, F64: 9}
_LOG_TERMS = {F32: 4, F64: 6}


def _nearest(like: Expr, value: Fraction | float) -> Expr:
    return bits(like.type, like.format.encode(value))


def _split_ln2(like: Expr, sign: int) -> tuple[Expr, Expr]:
    head = Fraction(round(_LN2 * 2**15), 2**15)
    return _nearest(like, sign * head), _nearest(like, sign * (_LN2 - head))


def _polynomial(x: Expr, coefficients: list[Fraction]) -> Expr:
    """Lowest power first."""
    total = _nearest(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = ir.fma(total, x, _nearest(x, coefficient))
    return total


def _clamp(x: Expr, limit: float) -> Expr:
    return ir.minimumnum(ir.maximumnum(x, -limit), limit)


def _power(exponent: Expr, like: Expr) -> Expr:
    biased = ir.add(exponent, like.format.bias)
    return ir.bitcast(ir.shl(biased, like.format.fraction_bits), to=like.type)


def _reduce(x: Expr, *, base_two: bool) -> tuple[Expr, Expr]:
    """The integer n and the small q for which the base to the x is 2^n * (1 + q)."""
    # Adding this rounds to a whole number, and leaves that number in the low bits.
    shifter = number(x.type, 1.5 * 2**x.format.fraction_bits)
    shifted = ir.fadd(x, shifter) if base_two else ir.fma(x, _nearest(x, 1 / _LN2), shifter)
    whole = ir.fsub(shifted, shifter)
    if base_two:
        rest, log_of_base = ir.fsub(x, whole), _LN2
    else:
        head, tail = _split_ln2(x, -1)
        rest, log_of_base = ir.fma(whole, tail, ir.fma(whole, head, x)), Fraction(1)
    taylor = [log_of_base**k / math.factorial(k) for k in range(1, _EXP_DEGREE[x.format] + 1)]
    series = ir.fma(
        _nearest(x, taylor[0]), rest, ir.fmul(ir.fmul(rest, rest), _polynomial(rest, taylor[1:]))
    )
    return ir.sub(ir.bits_of(shifted), ir.bits_of(shifter)), series


def _exponential(x: Expr, *, base_two: bool) -> Expr:
    exponent, series = _reduce(_clamp(x, 160), base_two=base_two)
    # In two steps, because 2^n itself may be out of range.
    half = ir.ashr(exponent, 1)
    scaled = ir.fma(series, _power(half, x), _power(half, x))
    return ir.fmul(scaled, _power(ir.sub(exponent, half), x))


def _logarithm(x: Expr, *, base_two: bool) -> Expr:
    format = x.format
    is_tiny = ir.fcmp["olt"](x, 2.0**-126)
    normal = ir.bits_of(ir.select(is_tiny, ir.fmul(x, 2.0**24), x))
    # x is 2^e times a number between the square roots of one half and of two.
    offset = ir.sub(normal, format.encode(math.sqrt(0.5)))
    fraction = ir.bitcast(ir.sub(normal, ir.and_(offset, ~format.fraction_mask)), to=x.type)
    whole = ir.ashr(offset, format.fraction_bits)
    exponent = ir.sitofp(whole if format == F32 else ir.trunc(whole, to=I32), to=x.type)
    exponent = ir.select(is_tiny, ir.fsub(exponent, 24), exponent)
    # log(1 + f) = 2 atanh(s), with its first terms written in f, which is exact.
    f = ir.fsub(fraction, 1)
    s = ir.fdiv(f, ir.fadd(f, 2))
    square = ir.fmul(s, s)
    odd = [Fraction(2, 2 * k + 3) for k in range(_LOG_TERMS[format])]
    slope = ir.fma(square, _polynomial(square, odd), ir.fneg(f))
    if base_two:
        head = _nearest(x, 1 / _LN2)
        tail = _nearest(x, 1 / _LN2 - Fraction(format.to_float(int(head.value))))
        small = ir.fma(ir.fmul(s, slope), head, ir.fmul(f, tail))
        result = ir.fadd(ir.fma(f, head, small), exponent)
    else:
        head, tail = _split_ln2(x, 1)
        result = ir.fma(exponent, head, ir.fma(exponent, tail, ir.fma(s, slope, f)))
    result = ir.select(ir.fcmp["oeq"](x, math.inf), x, result)
    return ir.select(ir.fcmp["oeq"](x, 0.0), number(x.type, -math.inf), result)


def _tanh(x: Expr) -> Expr:
    size = ir.minimumnum(ir.fabs(x), 16)
    exponent, series = _reduce(ir.fadd(size, size), base_two=False)
    power = _power(exponent, x)
    # e^2x - 1, with no cancellation near zero.
    growth = ir.fma(series, power, ir.fsub(power, 1))
    return ir.copysign(ir.fdiv(growth, ir.fadd(growth, 2)), x)


_FUNCTIONS: dict[str, Callable[[Expr], Expr]] = {
    "exp": lambda x: _exponential(x, base_two=False),
    "exp2": lambda x: _exponential(x, base_two=True),
    "log": lambda x: _logarithm(x, base_two=False),
    "log2": lambda x: _logarithm(x, base_two=True),
    "tanh": _tanh,
    "rsqrt": lambda x: ir.fdiv(number(x.type, 1), ir.sqrt(x)),
}


def portable(name: str, x: Expr) -> Expr:
    if x.type is FLOAT:
        result = _FUNCTIONS[name](x)
    else:
        result = ir.fptrunc(_FUNCTIONS[name](ir.fpext(x, to=DOUBLE)), to=x.type)
    is_undefined = ir.fcmp["ult" if name in ("log", "log2", "rsqrt") else "uno"](x, 0.0)
    return ir.select(is_undefined, bits(x.type, x.format.quiet_nan), result)
