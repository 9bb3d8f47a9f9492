"""Approximate functions: their error bounds, their nearest value and the interval around it.

An interval is a range of ranks: signed integers that number a format's floats in order.
"""

import math
from dataclasses import astuple, dataclass

from samebits.formats import F64, Format, Rounding
from samebits.terms import bare, bv, fp
from samebits.terms.term import Op, Term, make

_ALGEBRAIC = {"rcp": 1, "sqrt": 1, "rsqrt": 1, "div": 2}
_TRANSCENDENTAL = {
    **dict.fromkeys(("exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p"), 1),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan", "sin2pi", "cos2pi"), 1),
    **dict.fromkeys(("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "cbrt"), 1),
    **dict.fromkeys(("pow", "atan2", "hypot"), 2),
}
# The functions, each with its number of operands. `sin2pi(x)` is the sine of x turns.
FUNCTIONS = _ALGEBRAIC | _TRANSCENDENTAL


@dataclass(frozen=True)
class Bound:
    """A result is within the largest of these errors; the correctly rounded one always is."""

    ulps: float = 0  # From the exact result.
    steps: int = 0  # Floats away from the correctly rounded result.
    relative: float = 0
    absolute: float = 0

    def reach(self, fmt: Format) -> int | None:
        """How many floats a result can lie from the correctly rounded one, if that is few."""
        # Just above a power of two, an ulp spans two of the floats below it.
        by_ulps = max(math.ceil(self.ulps), math.ceil(2 * self.ulps) - 1)
        by_ratio = int(self.relative * (1 + 2 * self.relative) * 2**fmt.precision + 0.501)
        reach = max(self.steps, by_ulps, by_ratio)
        return None if self.absolute or self.relative > 0.25 or reach > 1 << 20 else reach

    def includes(self, other: "Bound", fmt: Format) -> bool:
        """Whether this plainly allows every result that the other does."""
        reach = other.reach(fmt)
        looser = all(
            ours >= theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)
        )
        return looser or (reach is not None and reach <= self.steps)

    def __str__(self) -> str:
        errors = [
            self.ulps and f"{self.ulps:g} ulp",
            self.steps and f"{self.steps} ulp of the rounded result",
            self.relative and f"2^{math.log2(self.relative):.4g} relative",
            self.absolute and f"2^{math.log2(self.absolute):.4g} absolute",
        ]
        return " or ".join(error for error in errors if error) or "half an ulp"


def node(function: str, fmt: Format, operands: list[Term], bound: Bound) -> Term:
    """The bare APPROX node."""
    if FUNCTIONS.get(function) != len(operands):
        raise ValueError(f"there is no approximate {function} of {len(operands)} operands")
    values = tuple(bare.value_of(fmt, operand) for operand in operands)
    return make(Op.APPROX, fmt.bits, values, (fmt, function, bound))


def _compute(function: str, fmt: Format, operands: list[Term]) -> Term:
    x = operands[0]
    if function == "div":
        return bare.div(fmt, x, operands[1])
    if function in _ALGEBRAIC:
        value = x if function == "rcp" else bare.sqrt(fmt, x)
        return value if function == "sqrt" else bare.div(fmt, bare.number(fmt, 1), value)
    if function.endswith("2pi"):
        whole = bare.round_integral(F64, x, bare.NEAREST)
        turn = bv.select(fp.is_zero(F64, x), x, bare.add(F64, x, bare.negate(whole)))
        return bare.libm(function[:3], bare.mul(F64, turn, bare.number(F64, math.tau)))
    return bare.libm(function, *operands)


def _in_f64(approximation: Term) -> Term:
    fmt, function, _ = approximation.params
    return _compute(function, F64, [bare.convert(fmt, F64, arg) for arg in approximation.args])


def nearest(approximation: Term) -> Term:
    """The value that `run` gives: correctly rounded, as far as f64 and the C library can tell."""
    return bare.convert(F64, approximation.params[0], _in_f64(approximation))


def is_exact(approximation: Term) -> Term:
    """Where the result is a special case, which no implementation approximates."""
    fmt = approximation.params[0]

    def is_special(a: Term) -> Term:
        return ~fp.is_finite(fmt, a) | fp.is_zero(fmt, a)

    value = nearest(approximation)
    special_operand = bv.any_of(is_special(arg) for arg in approximation.args)
    return fp.is_nan(fmt, value) | (special_operand & is_special(value))


def rank(a: Term) -> Term:
    """The place of a number among the floats: +0 is 0 and -0 is -1."""
    magnitude = bv.zext(bv.trunc(a, a.width - 1), max(32, a.width))
    return bv.select(bv.top_bit(a), ~magnitude, magnitude)


def unrank(fmt: Format, place: Term) -> Term:
    negative = bv.top_bit(place)
    return bv.concat(bv.trunc(bv.select(negative, ~place, place), fmt.bits - 1), negative)


def _tolerance(fmt: Format, bound: Bound, magnitude: Term, toward_zero: bool) -> Term:
    # Below a power of two the floats lie closer, and an ulp is that smaller gap.
    binade = bv.select(fp.is_zero(F64, magnitude), magnitude, magnitude - toward_zero)
    floor = bare.number(F64, 2.0**fmt.min_exponent)
    power = bare.extremum(Op.FMAX, F64, binade & F64.infinity, floor)
    tolerance = bare.number(F64, bound.absolute)
    for base, factor in ((power, bound.ulps / 2**fmt.fraction_bits), (magnitude, bound.relative)):
        if factor:
            error = bare.mul(F64, base, bare.number(F64, factor))
            tolerance = bare.extremum(Op.FMAX, F64, tolerance, error)
    return tolerance


def _is_in_range(approximation: Term, magnitude: Term) -> Term:
    """False far past the largest number, where no step leads back from infinity."""
    fmt, function, _ = approximation.params
    limit = bare.number(F64, math.inf if fmt == F64 else 2.0 ** (fmt.bias + 1) * (1 + 2**-6))
    if function in ("sqrt", "rsqrt"):
        return bv.TRUE
    if function in ("rcp", "div") and fmt != F64:
        # The same test, without an f64 division in every sweep.
        sizes = [fp.absolute(F64, bare.convert(fmt, F64, arg)) for arg in approximation.args]
        dividend = sizes[0] if function == "div" else bare.number(F64, 1)
        return fp.lt(F64, dividend, bare.mul(F64, limit, sizes[-1]))
    return fp.lt(F64, magnitude, limit)


def interval(approximation: Term) -> tuple[Term, Term]:
    """The lowest and the highest rank of the result, where it is not `is_exact`."""
    fmt, _, bound = approximation.params
    value, exact = nearest(approximation), _in_f64(approximation)
    magnitude = fp.absolute(F64, exact)
    centre = rank(fp.absolute(fmt, value))
    in_range = _is_in_range(approximation, magnitude)
    low, high = centre - bound.steps, centre + bound.steps
    if not Bound(steps=bound.steps).includes(bound, fmt):
        below = bare.add(F64, magnitude, bare.negate(_tolerance(fmt, bound, magnitude, True)))
        above = bare.add(F64, magnitude, _tolerance(fmt, bound, magnitude, False))
        low = bv.smin(low, rank(bare.convert(F64, fmt, below, Rounding.UP)))
        high = bv.smax(high, rank(bare.convert(F64, fmt, above, Rounding.DOWN)))
    low = bv.select(in_range, low if bound.absolute else bv.smax(low, 0), centre)
    high = bv.select(in_range, bv.smin(high, fmt.infinity), centre)
    negative = bare.sign(fmt, value)
    return bv.select(negative, ~high, low), bv.select(negative, ~low, high)


def closest_to(approximation: Term, place: Term) -> Term:
    """The allowed result whose rank is closest to `place`."""
    low, high = interval(approximation)
    value = unrank(approximation.params[0], bv.smin(bv.smax(place, low), high))
    return bv.select(is_exact(approximation), nearest(approximation), value)
