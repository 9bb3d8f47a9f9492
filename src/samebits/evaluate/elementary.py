"""Vector code for the commonest library functions, on f64 values widened from a narrower format.

Each is within a few f64 ulps, which is far closer than those formats can show, and is some ten
times as fast as a call for each lane. Results beyond 2^±1000 are not told apart.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from samebits.evaluate.builder import Builder, Vector
from samebits.formats import F64

# The first part is short, so that its product with an exponent is exact.
_LN2_PARTS = (0.6931471803691238, 1.9082149292705877e-10)


def _polynomial(b: Builder, x: Vector, coefficients: Sequence[float]) -> Vector:
    total = b.constant(coefficients[-1], "double")
    for coefficient in reversed(coefficients[:-1]):
        total = b.intrinsic("fmuladd", total, x, b.constant(coefficient, "double"))
    return total


def _reduce(b: Builder, x: Vector, base_two: bool) -> tuple[Vector, Vector]:
    """A power of two `scale` and a small `excess`: the exponential is scale * (1 + excess)."""
    whole = b.intrinsic("rint", x if base_two else b.binary("fmul", x, math.log2(math.e)))
    if base_two:
        rest = b.binary("fmul", b.binary("fsub", x, whole), math.log(2))
    else:
        rest = x
        for part in _LN2_PARTS:
            rest = b.binary("fsub", rest, b.binary("fmul", whole, part))
    series = _polynomial(b, rest, [1 / math.factorial(degree) for degree in range(1, 14)])
    # Adding 2^52 leaves the biased exponent in the low bits.
    scale = b.binary("shl", b.as_bits(b.binary("fadd", whole, 2.0**52 + F64.bias)), 52)
    return b.as_float(scale), b.binary("fmul", series, rest)


def _exponential(b: Builder, x: Vector, base_two: bool) -> Vector:
    scale, excess = _reduce(b, x, base_two)
    limit = 1000.0 if base_two else 693.0
    value = b.select(
        b.compare("ogt", x, limit), math.inf, b.intrinsic("fmuladd", scale, excess, scale)
    )
    return b.select(b.compare("olt", x, -limit), 0.0, value)


def _tanh(b: Builder, x: Vector) -> Vector:
    size = b.intrinsic("fabs", x)
    scale, excess = _reduce(b, b.binary("fadd", size, size), base_two=False)
    less_one = b.intrinsic("fmuladd", scale, excess, b.binary("fsub", scale, 1.0))
    ratio = b.binary("fdiv", less_one, b.binary("fadd", less_one, 2.0))
    return b.intrinsic("copysign", b.select(b.compare("ogt", size, 20.0), 1.0, ratio), x)


def _logarithm(b: Builder, x: Vector, base_two: bool) -> Vector:
    # x is 2^power times a fraction between the roots of 1/2 and of 2.
    power = b.binary("ashr", b.binary("sub", b.as_bits(x), F64.encode(0.5**0.5)), 52)
    fraction = b.as_float(b.binary("sub", b.as_bits(x), b.binary("shl", power, 52)))
    ratio = b.binary("fdiv", b.binary("fsub", fraction, 1.0), b.binary("fadd", fraction, 1.0))
    unit = math.log2(math.e) if base_two else 1
    series = _polynomial(b, b.binary("fmul", ratio, ratio), [2 * unit / n for n in range(1, 23, 2)])
    whole = b.cast("sitofp", b.resize(power, 32), "double")
    value = b.intrinsic(
        "fmuladd", ratio, series, whole if base_two else b.binary("fmul", whole, math.log(2))
    )
    value = b.select(b.compare("oeq", x, math.inf), math.inf, value)
    value = b.select(b.compare("oeq", x, 0.0), -math.inf, value)
    return b.select(b.compare("ult", x, 0.0), math.nan, value)


ELEMENTARY: dict[str, Callable[[Builder, Vector], Vector]] = {
    "exp": partial(_exponential, base_two=False),
    "exp2": partial(_exponential, base_two=True),
    "log": partial(_logarithm, base_two=False),
    "log2": partial(_logarithm, base_two=True),
    "tanh": _tanh,
}
