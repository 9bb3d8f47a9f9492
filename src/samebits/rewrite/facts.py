"""What is known of a floating-point value. Facts hold for every value that is not poison."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

from samebits.formats import FloatClass, Format, classify

INF = math.inf


class Facts(NamedTuple):
    format: Format
    special: int
    """The NaN and zero classes that it may be in."""
    low: float
    high: float
    """Bounds of all that is not NaN. They are infinite where the value may be."""
    least: float
    most: float
    """Bounds of the magnitude of all that is finite and not zero."""
    quantum: float
    """A power of two that divides every finite value."""
    precision: int
    """The most significant bits that a finite value has."""
    payload: int
    """A NaN has no set bit in its fraction below this many."""

    @property
    def nan(self) -> int:
        return self.special & FloatClass.NAN

    @property
    def zero(self) -> int:
        return self.special & FloatClass.ZERO

    @property
    def may_be_infinite(self) -> bool:
        return self.low == -INF or self.high == INF

    @property
    @lru_cache(maxsize=1024)  # noqa: B019  (a value, so the cache keeps nothing else alive)
    def classes(self) -> int:
        """Every class that it may be in."""
        smallest_normal = math.ldexp(1, self.format.min_exponent)
        sizes = FloatClass.SUBNORMAL * (self.least < smallest_normal)
        sizes |= FloatClass.NORMAL * (self.most >= smallest_normal)
        signs = FloatClass.NEGATIVE * (self.low < 0) | FloatClass.POSITIVE * (self.high > 0)
        infinities = FloatClass.NEGATIVE_INFINITY * (self.low == -INF)
        infinities |= FloatClass.POSITIVE_INFINITY * (self.high == INF)
        return self.special | sizes & signs | infinities

    @property
    def signs(self) -> tuple[bool, bool]:
        """Whether the sign bit of a number may be set, and whether it may be clear."""
        negative = self.low < 0 or bool(self.special & FloatClass.NEGATIVE_ZERO)
        return negative, self.high > 0 or bool(self.special & FloatClass.POSITIVE_ZERO)

    def fits(self, narrow: Format) -> bool:
        """Whether every number that it may be is one of `narrow`."""
        widest = unknown(narrow)
        return (
            self.precision <= widest.precision
            and self.quantum >= widest.quantum
            and self.most <= widest.most
        )

    def without(self, classes: int) -> "Facts":
        low, high, least = self.low, self.high, self.least
        if classes & FloatClass.NEGATIVE_INFINITY:
            all_negative = (
                classes & FloatClass.NEGATIVE_NORMAL and classes & FloatClass.NEGATIVE_SUBNORMAL
            )
            low = max(low, 0.0 if all_negative else -self.most)
        if classes & FloatClass.POSITIVE_INFINITY:
            high = min(high, self.most)
        if classes & FloatClass.SUBNORMAL == FloatClass.SUBNORMAL:
            least = max(least, math.ldexp(1, self.format.min_exponent))
        return self._replace(special=self.special & ~classes, low=low, high=high, least=least)

    def either(self, other: "Facts") -> "Facts":
        """The facts of a value that is this one or the other."""
        return Facts(
            self.format,
            self.special | other.special,
            min(self.low, other.low),
            max(self.high, other.high),
            min(self.least, other.least),
            max(self.most, other.most),
            min(self.quantum, other.quantum),
            max(self.precision, other.precision),
            max(self.payload, other.payload),
        )

    def tightened(self) -> "Facts":
        """Let each field gain from what the others imply."""
        special, least = self.special, max(self.least, self.quantum)
        if self.low > 0 or self.high < 0:
            special &= ~FloatClass.ZERO
            least = max(least, self.low, -self.high)
        most = min(self.most, max(-self.low, self.high, 0.0))
        precision, quantum = self.precision, self.quantum
        if quantum < INF and least < INF:
            quantum = max(quantum, math.ldexp(1, math.frexp(least)[1] - precision))
            precision = min(precision, math.frexp(most)[1] - math.frexp(quantum)[1] + 1)
        payload = self.payload if self.nan else 0
        return Facts(
            self.format,
            special,
            self.low,
            self.high,
            least,
            most,
            quantum,
            max(precision, 1),
            payload,
        )


@cache
def unknown(format: Format) -> Facts:
    tiny, largest = format.to_float(1), format.to_float(format.max_finite)
    special = FloatClass.NAN | FloatClass.ZERO
    return Facts(
        format, special, -INF, INF, tiny, largest, tiny, format.precision, format.fraction_bits
    )


@lru_cache(maxsize=4096)
def of_constant(format: Format, bits: int) -> Facts:
    value = format.to_float(bits)
    special = classify(format, bits) & (FloatClass.NAN | FloatClass.ZERO)
    if math.isnan(value):
        fraction = bits & format.fraction_mask
        payload = format.fraction_bits + 1 - (fraction & -fraction).bit_length()
        return Facts(format, special, INF, -INF, INF, 0.0, INF, 1, payload)
    if special or math.isinf(value):
        return Facts(format, special, value, value, INF, 0.0, INF, 1, 0)
    numerator, denominator = abs(value).as_integer_ratio()
    lowest_bit = numerator & -numerator
    precision = (numerator // lowest_bit).bit_length()
    size = abs(value)
    return Facts(format, 0, value, value, size, size, lowest_bit / denominator, precision, 0)
