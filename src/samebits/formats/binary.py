"""The layout of each format, and exact conversion between bit patterns and numbers."""

import math
from enum import Enum
from fractions import Fraction

from samebits.records import Struct, cached_property


class Rounding(Enum):
    """IEEE 754 rounding directions; the values are PTX's names for them."""

    NEAREST_EVEN = "rn"
    TOWARD_ZERO = "rz"
    DOWN = "rm"
    UP = "rp"

    def quotient(self, numerator: int, denominator: int) -> int:
        """Their ratio, rounded to an integer. The denominator is positive."""
        below, rest = divmod(numerator, denominator)
        if self is Rounding.NEAREST_EVEN:
            return below + (2 * rest + below % 2 > denominator)
        goes_up = self is Rounding.UP or (self is Rounding.TOWARD_ZERO and numerator < 0)
        return below + (goes_up and rest > 0)


class Format(Struct):
    """An IEEE-style format. Every value that a method takes or gives as `bits` is unsigned."""

    name: str
    llvm: str
    exponent_bits: int
    fraction_bits: int

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        """There is one of each, in every process."""
        return self.name.upper()

    @cached_property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def precision(self) -> int:
        return self.fraction_bits + 1

    @cached_property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def min_exponent(self) -> int:
        """The exponent of the smallest normal number."""
        return 1 - self.bias

    @cached_property
    def sign_mask(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def magnitude_mask(self) -> int:
        return self.sign_mask - 1

    @property
    def fraction_mask(self) -> int:
        return self.min_normal - 1

    @property
    def min_normal(self) -> int:
        return 1 << self.fraction_bits

    @property
    def max_finite(self) -> int:
        return self.infinity - 1

    @cached_property
    def infinity(self) -> int:
        """+inf, which is also the mask of the exponent field."""
        return ((1 << self.exponent_bits) - 1) << self.fraction_bits

    @property
    def quiet_bit(self) -> int:
        return 1 << (self.fraction_bits - 1)

    @property
    def quiet_nan(self) -> int:
        return self.infinity | self.quiet_bit

    @property
    def one(self) -> int:
        return self.bias << self.fraction_bits

    def is_nan(self, bits: int) -> bool:
        return bits & self.magnitude_mask > self.infinity

    def is_finite(self, bits: int) -> bool:
        return bits & self.magnitude_mask < self.infinity

    def to_float(self, bits: int) -> float:
        """The value, exactly: a Python float holds every number of every format."""
        if self.is_finite(bits):
            field = (bits & self.infinity) >> self.fraction_bits
            significand = bits & self.fraction_mask | (self.min_normal if field else 0)
            magnitude = math.ldexp(significand, max(field, 1) - self.bias - self.fraction_bits)
        else:
            magnitude = math.nan if self.is_nan(bits) else math.inf
        return -magnitude if bits & self.sign_mask else magnitude

    def encode(self, value: float | Fraction, rounding: Rounding = Rounding.NEAREST_EVEN) -> int:
        """Round once to this format. A float keeps the sign of its zero; NaN is the quiet one."""
        if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
            special = self.quiet_nan if math.isnan(value) else self.infinity if value else 0
            return special | (self.sign_mask if math.copysign(1, value) < 0 else 0)
        numerator, denominator = value.as_integer_ratio()
        if not numerator:
            return 0
        size = abs(numerator)
        exponent = size.bit_length() - denominator.bit_length()
        if size << max(-exponent, 0) < denominator << max(exponent, 0):
            exponent -= 1
        exponent = max(exponent, self.min_exponent)
        shift = self.fraction_bits - exponent
        steps = rounding.quotient(numerator << max(shift, 0), denominator << max(-shift, 0))
        magnitude = ((exponent - self.min_exponent) << self.fraction_bits) + abs(steps)
        if magnitude >= self.infinity:
            outward = Rounding.DOWN if numerator < 0 else Rounding.UP
            overflows = rounding in (Rounding.NEAREST_EVEN, outward)
            magnitude = self.infinity if overflows else self.max_finite
        return magnitude | (self.sign_mask if numerator < 0 else 0)

    def convert(self, bits: int, source: "Format") -> int:
        """Round a value of `source` to this format. A NaN keeps the high bits of its payload."""
        if not source.is_nan(bits):
            return self.encode(source.to_float(bits))
        payload = (bits & source.fraction_mask) << self.fraction_bits >> source.fraction_bits
        sign = self.sign_mask if bits & source.sign_mask else 0
        return sign | self.infinity | (payload or self.quiet_bit)


F16 = Format("f16", "half", 5, 10)
BF16 = Format("bf16", "bfloat", 8, 7)
F32 = Format("f32", "float", 8, 23)
F64 = Format("f64", "double", 11, 52)
FORMATS = (F16, BF16, F32, F64)
