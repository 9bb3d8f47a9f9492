"""What the structure of a float term says about its finite, non-zero values."""

from typing import NamedTuple

from samebits.formats import BF16, Format
from samebits.terms import bv
from samebits.terms.layout import is_widened_bf16, signed_view
from samebits.terms.term import Op, Term

_DEPTH = 6


class Extent(NamedTuple):
    """Each value has `precision` bits, is a multiple of 2^`quantum`, and is below 2^`top`."""

    precision: int
    quantum: int
    top: int

    def fits(self, fmt: Format) -> bool:
        room = _whole(fmt)
        return (
            self.precision <= room.precision
            and self.quantum >= room.quantum
            and self.top <= room.top
        )

    def times(self, other: "Extent") -> "Extent":
        precision = self.precision + other.precision - (1 in (self.precision, other.precision))
        return Extent(precision, self.quantum + other.quantum, self.top + other.top)


def _whole(fmt: Format) -> Extent:
    return Extent(fmt.precision, fmt.min_exponent - fmt.fraction_bits, fmt.bias + 1)


def _of_constant(fmt: Format, bits: int) -> Extent:
    if not (fmt.is_finite(bits) and bits & fmt.magnitude_mask):
        return Extent(1, 0, 1)
    numerator, denominator = abs(fmt.to_float(bits)).as_integer_ratio()
    zeros = (numerator & -numerator).bit_length() - 1
    scale = denominator.bit_length() - 1
    return Extent(numerator.bit_length() - zeros, zeros - scale, numerator.bit_length() - scale)


def extent(fmt: Format, a: Term, depth: int = _DEPTH) -> Extent:
    """It always fits the format."""
    whole = _whole(fmt)
    if a.value is not None:
        return _of_constant(fmt, a.value)
    if depth == 0:
        return whole
    if is_widened_bf16(fmt, a):
        return extent(BF16, bv.extract(a, 16, 16), depth - 1)
    if view := signed_view(a):
        return extent(fmt, view[0], depth - 1)
    if a.op is Op.FCONVERT and a.params[1] == fmt:
        inner = extent(a.params[0], a.args[0], depth - 1)
        return inner if inner.fits(fmt) else whole
    if a.op <= Op.SEXT or a.params[0] != fmt:
        return whole
    if a.op is Op.FROM_INT:
        exact = Extent(a.args[0].width, 0, a.args[0].width)
        return exact if exact.fits(fmt) else whole._replace(quantum=0)
    if a.op is Op.FROUND:
        return whole._replace(quantum=0)
    if a.op is Op.NAN:
        return extent(fmt, a.args[0], depth - 1)
    if a.op is Op.FMUL:
        product = extent(fmt, a.args[0], depth - 1).times(extent(fmt, a.args[1], depth - 1))
        return product if product.fits(fmt) else whole
    return whole


def is_exact_product(fmt: Format, a: Term, b: Term) -> bool:
    return extent(fmt, a).times(extent(fmt, b)).fits(fmt)


def is_never_subnormal(fmt: Format, a: Term) -> bool:
    return extent(fmt, a).quantum >= fmt.min_exponent
