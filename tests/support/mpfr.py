"""The independent oracle for floating point: MPFR on bit patterns, and inputs worth trying.

Nothing here comes from samebits. A format is "f16", "bf16", "f32" or "f64"; a rounding is "rn",
"rz", "ru" (towards +inf) or "rd". Operands and results are bit patterns as Python ints, and every
NaN result is `nan(format)`, so compare with `same`.
"""

import itertools
import math
import random
from fractions import Fraction

import gmpy2
import numpy as np

LAYOUTS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
FORMATS = tuple(LAYOUTS)
LLVM_TYPES = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
ROUNDINGS = {
    "rn": gmpy2.RoundToNearest,
    "rz": gmpy2.RoundToZero,
    "ru": gmpy2.RoundUp,
    "rd": gmpy2.RoundDown,
}


def width(fmt):
    return 1 + sum(LAYOUTS[fmt])


def dtype(fmt):
    """The unsigned NumPy type that holds the format's bits."""
    return np.dtype(f"u{width(fmt) // 8}")


def sign_bit(fmt):
    return 1 << (width(fmt) - 1)


def bias(fmt):
    return (1 << (LAYOUTS[fmt][0] - 1)) - 1


def infinity(fmt):
    exponent_bits, fraction_bits = LAYOUTS[fmt]
    return ((1 << exponent_bits) - 1) << fraction_bits


def nan(fmt):
    return infinity(fmt) | 1 << (LAYOUTS[fmt][1] - 1)


def is_nan(fmt, bits):
    return int(bits) & (sign_bit(fmt) - 1) > infinity(fmt)


def is_signalling(fmt, bits):
    return is_nan(fmt, bits) and int(bits) & nan(fmt) != nan(fmt)


def is_subnormal(fmt, bits):
    return 0 < int(bits) & (sign_bit(fmt) - 1) < 1 << LAYOUTS[fmt][1]


def flush(fmt, bits):
    """A subnormal becomes the zero of its sign."""
    return int(bits) & sign_bit(fmt) if is_subnormal(fmt, bits) else int(bits)


def same(fmt, a, b):
    """Equal bits, or both NaN."""
    return int(a) == int(b) or (is_nan(fmt, a) and is_nan(fmt, b))


def to_float(fmt, bits):
    """The exact value: every format fits a Python float."""
    fraction_bits = LAYOUTS[fmt][1]
    magnitude = int(bits) & (sign_bit(fmt) - 1)
    exponent, fraction = divmod(magnitude, 1 << fraction_bits)
    if magnitude >= infinity(fmt):
        value = math.nan if fraction else math.inf
    else:
        significand = fraction | (exponent > 0) << fraction_bits
        value = math.ldexp(significand, max(exponent, 1) - bias(fmt) - fraction_bits)
    return -value if int(bits) & sign_bit(fmt) else value


def _pack(fmt, value):
    """The bits of a float that the format holds exactly."""
    if math.isnan(value):
        return nan(fmt)
    sign = sign_bit(fmt) if math.copysign(1, value) < 0 else 0
    if math.isinf(value):
        return sign | infinity(fmt)
    if value == 0:
        return sign
    fraction_bits = LAYOUTS[fmt][1]
    exponent = max(math.frexp(value)[1] - 1, 1 - bias(fmt))
    significand = math.ldexp(abs(value), fraction_bits - exponent)
    assert significand.is_integer()
    return sign | ((exponent + bias(fmt) - 1) << fraction_bits) + int(significand)


_CONTEXTS = {
    (fmt, name): gmpy2.context(
        precision=fraction_bits + 1,
        emax=bias(fmt) + 1,
        emin=2 - bias(fmt) - fraction_bits,
        subnormalize=True,
        round=mode,
    )
    for fmt, (_, fraction_bits) in LAYOUTS.items()
    for name, mode in ROUNDINGS.items()
}
_WIDE = gmpy2.context(precision=200)


def from_value(fmt, value, rounding="rn"):
    """Round an int, a float, a Fraction or an mpfr once to the format."""
    if isinstance(value, Fraction):
        value = gmpy2.mpq(value.numerator, value.denominator)
    with gmpy2.context(_CONTEXTS[fmt, rounding]):
        if isinstance(value, float):
            if value == 0 or not math.isfinite(value):
                return _pack(fmt, value)
            value = gmpy2.mpq(value)
        return _pack(fmt, float(gmpy2.mpfr(value)))


def convert(source, result, bits, rounding="rn"):
    return from_value(result, to_float(source, bits), rounding)


def compute(name, fmt, *operands, rounding="rn", result=None):
    """The correctly rounded gmpy2 function `name`, in the format `result` (default: `fmt`).

    For instance add, sub, mul, div, fma, sqrt, rec_sqrt, fmod, exp, exp2, log, log2, sin, tanh,
    pow, rint_floor, rint_ceil, rint_trunc, rint_round (ties away), and rint (by `rounding`).
    """
    values = [gmpy2.mpfr(to_float(fmt, bits), 53) for bits in operands]
    result = result or fmt
    return _pack(result, float(getattr(_CONTEXTS[result, rounding], name)(*values)))


def exact(name, fmt, *operands):
    """The function's value to 200 bits, as an mpfr: the centre of an error bound."""
    return getattr(_WIDE, name)(*(gmpy2.mpfr(to_float(fmt, bits), 53) for bits in operands))


def to_integer(fmt, bits, rounding="rz"):
    """The value rounded to an unbounded int ("ra" rounds ties away); None for NaN and infinity."""
    value = to_float(fmt, bits)
    if not math.isfinite(value):
        return None
    if rounding == "ra":
        return int(math.copysign(1, value)) * math.floor(abs(Fraction(value)) + Fraction(1, 2))
    return {"rn": round, "rz": math.trunc, "ru": math.ceil, "rd": math.floor}[rounding](value)


def ulps_apart(fmt, a, b):
    """How many steps lie between two numbers of the format; the zeros count as one value."""

    def rank(bits):
        magnitude = int(bits) & (sign_bit(fmt) - 1)
        return -magnitude if int(bits) & sign_bit(fmt) else magnitude

    return abs(rank(a) - rank(b))


def specials(fmt):
    """The 22 values that every operand should meet every other with."""
    smallest_normal = 1 << LAYOUTS[fmt][1]
    one = from_value(fmt, 1)
    magnitudes = [0, 1, smallest_normal - 1, smallest_normal, from_value(fmt, 0.5), one, one + 1]
    magnitudes += [infinity(fmt) - 1, infinity(fmt), infinity(fmt) + 1, nan(fmt)]
    return [sign | magnitude for magnitude in magnitudes for sign in (0, sign_bit(fmt))]


def edges(fmt):
    """The specials, and both neighbours of every integer limit and narrowing boundary."""
    values = [0.5, 1.5, 2.5, 3.5, 3.0, 0.1, *(2.0**n for n in (7, 8, 15, 16, 31, 32, 63, 64))]
    for other, (_, fraction_bits) in LAYOUTS.items():
        tiny = to_float(other, 1)
        half_step = 2.0 ** -(fraction_bits + 1)
        largest = to_float(other, infinity(other) - 1)
        values += [tiny / 2, tiny, tiny * 1.5, tiny * 2**fraction_bits, 2.0**fraction_bits]
        values += [1 + half_step, 1 + 3 * half_step, largest, largest * (1 + half_step / 2)]
        if other != "f64":
            values.append((largest + 2.0 ** (bias(other) + 1)) / 2)
    magnitudes = {max(from_value(fmt, v) + step, 0) for v in values for step in (-1, 0, 1)}
    magnitudes |= {sign_bit(fmt) - 1, nan(fmt) | 5}
    signed = {sign | magnitude for magnitude in magnitudes for sign in (0, sign_bit(fmt))}
    return sorted(signed | set(specials(fmt)))


def _random_row(fmt, arity, rng):
    """Operands whose exponents are close and whose fractions are short, so ties are common."""
    exponent_bits, fraction_bits = LAYOUTS[fmt]
    top = (1 << exponent_bits) - 2
    centre = rng.choice([0, top, bias(fmt), bias(fmt), bias(fmt) // 2, rng.randint(0, top)])
    row = []
    for _ in range(arity):
        spread = rng.choice([0, 1, 3, fraction_bits + 2])
        exponent = min(max(centre + rng.randint(-spread, spread), 0), top)
        dropped = rng.choice([0, 0, fraction_bits // 2, rng.randint(0, fraction_bits)])
        fraction = rng.getrandbits(fraction_bits) >> dropped << dropped
        row.append(rng.getrandbits(1) * sign_bit(fmt) | exponent << fraction_bits | fraction)
    kind = rng.random()
    if kind < 0.2:
        return [rng.getrandbits(width(fmt)) for _ in range(arity)]
    if kind < 0.4 and arity == 3:
        row[2] = compute("mul", fmt, row[0], row[1]) ^ sign_bit(fmt)  # An fma that cancels.
    elif kind < 0.5 and arity == 3:
        row[2] = rng.choice([1, sign_bit(fmt) | 1])  # An addend that only breaks a tie.
    return row


def operands(fmt, arity, count=1000, seed=0):
    """One array of bits per operand: edge combinations, then `count` seeded random rows."""
    if arity == 1:
        rows = [(bits,) for bits in edges(fmt)]
    else:
        pool = specials(fmt) if arity == 2 else [specials(fmt)[i] for i in (0, 1, 2, 10, 11, 14)]
        if arity > 2:
            pool += [infinity(fmt), sign_bit(fmt) | infinity(fmt), nan(fmt)]
        rows = list(itertools.product(pool, repeat=arity))
    rng = random.Random(seed)
    rows += [_random_row(fmt, arity, rng) for _ in range(count)]
    return [np.array(column, dtype(fmt)) for column in zip(*rows, strict=True)]


def every_value():
    """All bit patterns of a 16-bit format."""
    return np.arange(1 << 16, dtype=np.uint16)


def integers(bits, count=200, seed=0):
    """Unsigned patterns of an integer type: limits, powers of two, rounding ties, random."""
    rng = random.Random(seed)
    values = [(1 << n) + step for n in range(bits + 1) for step in (-1, 0, 1)]
    values += [
        (1 << n) + (1 << n - precision) + step
        for precision in (8, 11, 24, 53)
        for n in (precision, bits - 2, bits - 1)
        for step in (-1, 0, 1)
        if precision <= n < bits
    ]
    values += [rng.getrandbits(rng.randint(1, bits)) for _ in range(count)]
    return sorted({sign * value % (1 << bits) for value in values for sign in (1, -1)})


def mismatches(fmt, actual, oracle, *columns, limit=5):
    """The first rows, in hex, where `actual` is not `oracle(*row)`; None there means "anything"."""
    found = []
    rows = zip(*(np.asarray(column).tolist() for column in (actual, *columns)), strict=True)
    for got, *row in rows:
        wanted = oracle(*row)
        if wanted is not None and wanted != got and not (fmt and same(fmt, wanted, got)):
            found.append(f"{[hex(bits) for bits in row]}: got {got:#x}, wanted {wanted:#x}")
            if len(found) == limit:
                break
    return found
