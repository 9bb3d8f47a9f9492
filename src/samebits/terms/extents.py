"""What the structure of a float term says about its finite, non-zero values."""

from typing import NamedTuple

from samebits.formats import BF16, Format
from samebits.terms import bv
from samebits.terms.layout import is_widened_bf16, signed_view
from samebits.terms.term import Op, Term

_DEPTH = 20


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

    def union(self, other: "Extent") -> "Extent":
        precision = max(self.precision, other.precision)
        return Extent(precision, min(self.quantum, other.quantum), max(self.top, other.top))

    def plus(self, other: "Extent") -> "Extent":
        _, quantum, top = self.union(other)
        return Extent(top + 1 - quantum, quantum, top + 1)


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
    if a.value is not None:
        return _of_constant(fmt, a.value)
    if depth == 0 or not a.args:
        return _whole(fmt)
    return a.remember(("extent", fmt.name), lambda: _rounded(fmt, _exact(fmt, a, depth - 1)))


def _rounded(fmt: Format, exact: Extent) -> Extent:
    if exact.fits(fmt):
        return exact
    room = _whole(fmt)
    # A result that overflows may become the largest number, whose last place is set.
    quantum = max(room.quantum, min(exact.quantum, room.top - room.precision))
    return Extent(room.precision, quantum, min(max(exact.top, quantum) + 1, room.top))


def _exact(fmt: Format, a: Term, depth: int) -> Extent:
    """The extent before the operation rounds."""

    def of(*indices: int) -> list[Extent]:
        return [extent(fmt, a.args[index], depth) for index in indices]

    if is_widened_bf16(fmt, a) and bv.extract(a, 16, 15).value != 0:
        return extent(BF16, bv.extract(a, 16, 16), depth)
    if view := signed_view(a):
        return extent(fmt, view[0], depth)
    if a.op is Op.CONCAT and (magnitude := bv.trunc(a, a.width - 1).value) is not None:
        return _of_constant(fmt, magnitude)
    if a.op is Op.SELECT:
        return Extent.union(*of(1, 2))
    if a.op is Op.FCONVERT and a.params[1] == fmt:
        return extent(a.params[0], a.args[0], depth)
    if a.op <= Op.SEXT or a.params[0] != fmt:
        return _whole(fmt)
    match a.op:
        case Op.FROM_INT:
            return Extent(a.args[0].width, 0, a.args[0].width)
        case Op.FROUND:
            return _whole(fmt)._replace(quantum=0)
        case Op.NAN:
            return of(0)[0]
        case Op.FMIN | Op.FMAX:
            return Extent.union(*of(0, 1))
        case Op.FADD:
            return Extent.plus(*of(0, 1))
        case Op.FMUL:
            return Extent.times(*of(0, 1))
        case Op.FMA:
            return Extent.times(*of(0, 1)).plus(*of(2))
        case Op.FDIV:
            return _quotient(fmt, *of(0, 1))
        case Op.FSQRT:
            _, quantum, top = of(0)[0]
            return Extent(fmt.precision + 1, quantum // 2 - fmt.precision, top // 2 + 1)
        case Op.APPROX if a.params[1] in ("rcp", "div") and 0 < (a.params[2].reach(fmt) or 0) < 32:
            operands = of(0, 1) if a.params[1] == "div" else [Extent(1, 0, 1), *of(0)]
            return _quotient(fmt, *operands)
    return _whole(fmt)


def _quotient(fmt: Format, a: Extent, b: Extent) -> Extent:
    """With a binade to spare at each end, for an approximation."""
    least, top = a.quantum - b.top - 1, a.top - b.quantum + 1
    return Extent(fmt.precision + 1, least - fmt.fraction_bits, top)


def is_exact_product(fmt: Format, a: Term, b: Term) -> bool:
    return extent(fmt, a).times(extent(fmt, b)).fits(fmt)


def is_never_subnormal(fmt: Format, a: Term) -> bool:
    return extent(fmt, a).quantum >= fmt.min_exponent
