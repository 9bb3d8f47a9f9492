"""IEEE 754 operations on terms. Each takes the format of its operands first.

Arithmetic picks a NaN result by its `nans` rule; sign operations and `flush` keep a NaN's bits.
"""

from collections.abc import Callable
from fractions import Fraction

from samebits.formats import F64, FORMATS, Format, Rounding
from samebits.terms import bare, bv
from samebits.terms.bare import NEAREST
from samebits.terms.extents import is_never_subnormal
from samebits.terms.nans import Nans, settle
from samebits.terms.term import FALSE, TRUE, Op, Term

_BY_QUIET_BIT = {(fmt.bits, fmt.fraction_bits - 1): fmt for fmt in FORMATS}


def const(fmt: Format, value: float | Fraction) -> Term:
    """The nearest value of the format."""
    return bv.const(fmt.encode(value), fmt.bits)


def zero(fmt: Format, negative: bool = False) -> Term:
    return bv.const(fmt.sign_mask * negative, fmt.bits)


def infinity(fmt: Format, negative: bool = False) -> Term:
    return bv.const(fmt.infinity | fmt.sign_mask * negative, fmt.bits)


def renan(fmt: Format, value: Term, *operands: Term, nans: Nans = Nans.LLVM) -> Term:
    """`value`, except that a NaN is picked anew, as by an operation on `operands`."""
    return settle(fmt, value, [(fmt, operand) for operand in operands], nans)


def nan(fmt: Format, *operands: Term, nans: Nans = Nans.LLVM) -> Term:
    """Any NaN that an operation on `operands` may yield."""
    return renan(fmt, bv.const(fmt.quiet_nan, fmt.bits), *operands, nans=nans)


def canonicalize(fmt: Format, a: Term, nans: Nans = Nans.QUIETED) -> Term:
    return renan(fmt, a, a, nans=nans)


# Signs and classes


def neg(fmt: Format, a: Term) -> Term:
    return a ^ fmt.sign_mask


def absolute(fmt: Format, a: Term) -> Term:
    return a & fmt.magnitude_mask


def copysign(fmt: Format, magnitude: Term, sign: Term) -> Term:
    """`magnitude` with the top bit of `sign`, which may be of any width."""
    return bv.insert(magnitude, fmt.bits - 1, bv.top_bit(sign))


def is_negative(fmt: Format, a: Term) -> Term:
    """The sign bit, of a zero and a NaN too."""
    return bv.bit(a, fmt.bits - 1)


def is_nan(fmt: Format, a: Term) -> Term:
    return bare.is_nan(fmt, a)


def is_signalling(fmt: Format, a: Term) -> Term:
    return FALSE if is_always_quiet(fmt, a) else is_nan(fmt, a) & ~bv.bit(a, fmt.fraction_bits - 1)


def is_always_quiet(fmt: Format, a: Term, depth: int = 4) -> bool:
    """Whether `a` plainly comes from operations that never yield a signalling NaN."""
    a = view[0] if (view := bare.signed_view(a)) else a
    if a.op is Op.NAN and a.params[0] == fmt:
        return not (a.params[2].unchanged or a.params[2].arbitrary)
    if a.op is Op.SELECT and depth:
        return all(is_always_quiet(fmt, arm, depth - 1) for arm in a.args[1:])
    return is_nan(fmt, a) is FALSE


def denies_quietness(a: Term, b: Term) -> bool:
    """Whether the two conditions together are `is_signalling` of what is always quiet."""
    for test, clear in ((a, b), (b, a)):
        if clear.op is Op.NOT and clear.args[0].op is Op.EXTRACT:
            (value,), (place,) = clear.args[0].args, clear.args[0].params
            fmt = _BY_QUIET_BIT.get((value.width, place))
            if fmt and is_always_quiet(fmt, value) and test is is_nan(fmt, value):
                return True
    return False


def is_inf(fmt: Format, a: Term) -> Term:
    return eq(fmt, absolute(fmt, a), infinity(fmt))


def is_finite(fmt: Format, a: Term) -> Term:
    return lt(fmt, absolute(fmt, a), infinity(fmt))


def is_zero(fmt: Format, a: Term) -> Term:
    return eq(fmt, a, zero(fmt))


def _is_tiny(fmt: Format, a: Term) -> Term:
    return lt(fmt, absolute(fmt, a), bv.const(fmt.min_normal, fmt.bits))


def is_subnormal(fmt: Format, a: Term) -> Term:
    return _is_tiny(fmt, a) & ~is_zero(fmt, a)


def is_normal(fmt: Format, a: Term) -> Term:
    return is_finite(fmt, a) & ~_is_tiny(fmt, a)


def quiet(fmt: Format, a: Term) -> Term:
    """`a`, with the quiet bit set if it is a NaN."""
    return bv.select(is_nan(fmt, a), a | fmt.quiet_bit, a)


def flush(fmt: Format, a: Term) -> Term:
    """`a`, or the zero of its sign if it is subnormal."""
    value = bare.value_of(fmt, a)
    unsigned = view[0] if (view := bare.signed_view(value)) else value
    if flushed_format(unsigned) == fmt or is_never_subnormal(fmt, value):
        return a
    return bv.select(_is_tiny(fmt, a), _signed_zero(fmt, a), a)


def flushed_format(a: Term) -> Format | None:
    """The format, if `a` is the `flush` of its last operand."""
    if a.op is Op.SELECT and a.args[0].op is Op.FLT:
        fmt: Format = a.args[0].params[0]
        if fmt.bits == a.width and is_flush_of(fmt, *a.args):
            return fmt
    return None


def is_flush_of(fmt: Format, condition: Term, if_true: Term, a: Term) -> bool:
    """Whether a select of these three is the `flush` of `a`."""
    return condition is _is_tiny(fmt, a) and if_true is _signed_zero(fmt, a)


def _signed_zero(fmt: Format, a: Term) -> Term:
    return bare.with_sign(zero(fmt), bare.sign(fmt, a))


# Comparisons


def lt(fmt: Format, a: Term, b: Term) -> Term:
    return bare.less(fmt, a, b)


def eq(fmt: Format, a: Term, b: Term) -> Term:
    return bare.equal(fmt, a, b)


def gt(fmt: Format, a: Term, b: Term) -> Term:
    return lt(fmt, b, a)


def le(fmt: Format, a: Term, b: Term) -> Term:
    return lt(fmt, a, b) | eq(fmt, a, b)


def ge(fmt: Format, a: Term, b: Term) -> Term:
    return le(fmt, b, a)


def unordered(fmt: Format, a: Term, b: Term) -> Term:
    return is_nan(fmt, a) | is_nan(fmt, b)


_ORDERED: dict[str, Callable[[Format, Term, Term], Term]] = {
    "oeq": eq,
    "olt": lt,
    "ole": le,
    "ogt": gt,
    "oge": ge,
    "one": lambda fmt, a, b: lt(fmt, a, b) | gt(fmt, a, b),
    "uno": unordered,
    "true": lambda fmt, a, b: TRUE,
}
_NEGATIONS = {
    "une": "oeq",
    "uge": "olt",
    "ugt": "ole",
    "ule": "ogt",
    "ult": "oge",
    "ueq": "one",
    "ord": "uno",
    "false": "true",
}


def compare(fmt: Format, predicate: str, a: Term, b: Term) -> Term:
    """One of the sixteen predicates of LLVM's `fcmp`."""
    if predicate in _NEGATIONS:
        return ~compare(fmt, _NEGATIONS[predicate], a, b)
    return _ORDERED[predicate](fmt, a, b)


def minimum_number(fmt: Format, a: Term, b: Term, nans: Nans = Nans.LLVM) -> Term:
    """A number beats any NaN."""
    return renan(fmt, bare.extremum(Op.FMIN, fmt, a, b), a, b, nans=nans)


def maximum_number(fmt: Format, a: Term, b: Term, nans: Nans = Nans.LLVM) -> Term:
    return renan(fmt, bare.extremum(Op.FMAX, fmt, a, b), a, b, nans=nans)


def _nan_wins(op: Op, fmt: Format, a: Term, b: Term, nans: Nans) -> Term:
    some_nan = bv.const(fmt.quiet_nan, fmt.bits)
    value = bv.select(unordered(fmt, a, b), some_nan, bare.extremum(op, fmt, a, b))
    return renan(fmt, value, a, b, nans=nans)


def minimum(fmt: Format, a: Term, b: Term, nans: Nans = Nans.LLVM) -> Term:
    """A NaN beats any number."""
    return _nan_wins(Op.FMIN, fmt, a, b, nans)


def maximum(fmt: Format, a: Term, b: Term, nans: Nans = Nans.LLVM) -> Term:
    return _nan_wins(Op.FMAX, fmt, a, b, nans)


# Arithmetic


def add(
    fmt: Format, a: Term, b: Term, rounding: Rounding = NEAREST, nans: Nans = Nans.LLVM
) -> Term:
    return renan(fmt, bare.add(fmt, a, b, rounding), a, b, nans=nans)


def sub(
    fmt: Format, a: Term, b: Term, rounding: Rounding = NEAREST, nans: Nans = Nans.LLVM
) -> Term:
    return renan(fmt, bare.add(fmt, a, neg(fmt, b), rounding), a, b, nans=nans)


def mul(
    fmt: Format, a: Term, b: Term, rounding: Rounding = NEAREST, nans: Nans = Nans.LLVM
) -> Term:
    return renan(fmt, bare.mul(fmt, a, b, rounding), a, b, nans=nans)


def div(
    fmt: Format, a: Term, b: Term, rounding: Rounding = NEAREST, nans: Nans = Nans.LLVM
) -> Term:
    return renan(fmt, bare.div(fmt, a, b, rounding), a, b, nans=nans)


def fma(
    fmt: Format, a: Term, b: Term, c: Term, rounding: Rounding = NEAREST, nans: Nans = Nans.LLVM
) -> Term:
    return renan(fmt, bare.fma(fmt, a, b, c, rounding), a, b, c, nans=nans)


def sqrt(fmt: Format, a: Term, rounding: Rounding = NEAREST, nans: Nans = Nans.LLVM) -> Term:
    return renan(fmt, bare.sqrt(fmt, a, rounding), a, nans=nans)


def rem(fmt: Format, a: Term, b: Term, nans: Nans = Nans.LLVM) -> Term:
    """C's `fmod`: exact, with the sign of `a`."""
    return renan(fmt, bare.rem(fmt, a, b), a, b, nans=nans)


def round_integral(
    fmt: Format, a: Term, rounding: Rounding = NEAREST, nans: Nans = Nans.LLVM
) -> Term:
    return renan(fmt, bare.round_integral(fmt, a, rounding), a, nans=nans)


def round_half_away(fmt: Format, a: Term, nans: Nans = Nans.LLVM) -> Term:
    return renan(fmt, bare.round_integral(fmt, a, None), a, nans=nans)


def _power_of_two(exponent: Term) -> Term:
    """The f64 two to the power of a signed term in the range of normal numbers."""
    return bv.concat(bv.const(0, 52), bv.trunc(exponent + F64.bias, 11), FALSE)


def ldexp(
    fmt: Format, a: Term, exponent: Term, rounding: Rounding = NEAREST, nans: Nans = Nans.LLVM
) -> Term:
    """`a` times two to the power of a signed integer, rounded once."""
    left = bv.sext(bv.saturate(exponent, 16, signed=True), 32)
    value = bare.convert(fmt, F64, a)
    if fmt == F64:
        # Steps down leave 53 bits of room, so that only the last one rounds a visible bit.
        for _ in range(2):
            down = bv.select(bv.slt(left, -1022), bv.const(-1022 + 53, 32), bv.const(0, 32))
            step = bv.select(bv.sgt(left, 1023), bv.const(1023, 32), down)
            value, left = bare.mul(F64, value, _power_of_two(step), rounding), left - step
    least, most = (-1022, 1023) if fmt == F64 else (-400, 400)
    scale = _power_of_two(bv.smin(bv.smax(left, least), most))
    product = bare.mul(F64, value, scale, rounding if fmt == F64 else NEAREST)
    return renan(fmt, bare.convert(F64, fmt, product, rounding), a, nans=nans)


def frexp(fmt: Format, a: Term, nans: Nans = Nans.LLVM) -> tuple[Term, Term]:
    """The fraction, in [0.5, 1), and a 32-bit exponent; `a` and 0 for zero, infinity and NaN."""
    tiny = _is_tiny(fmt, a)
    normal = bv.select(tiny, bare.mul(fmt, a, const(fmt, 2**fmt.precision)), a)
    field = bv.zext(bv.extract(normal, fmt.fraction_bits, fmt.exponent_bits), 32)
    exponent = bv.select(tiny, field - fmt.precision, field) - (fmt.bias - 1)
    fraction = bv.insert(normal, fmt.fraction_bits, bv.const(fmt.bias - 1, fmt.exponent_bits))
    ordinary = is_finite(fmt, a) & ~is_zero(fmt, a)
    return (
        renan(fmt, bv.select(ordinary, fraction, a), a, nans=nans),
        bv.select(ordinary, exponent, bv.const(0, 32)),
    )


# Conversions


def convert(
    source: Format, to: Format, a: Term, rounding: Rounding = NEAREST, nans: Nans = Nans.LLVM
) -> Term:
    return settle(to, bare.convert(source, to, a, rounding), [(source, a)], nans)


def from_int(fmt: Format, a: Term, signed: bool, rounding: Rounding = NEAREST) -> Term:
    if a.width <= 64:
        return bare.from_int(fmt, a, signed, rounding)
    # The leading 62 bits round as the whole does, if the last says whether any follow.
    magnitude = bv.absolute(a) if signed else a
    dropped = bv.smax(a.width - 62 - bv.clz(magnitude), 0)
    kept = magnitude >> dropped
    leading = bv.trunc(kept, 64) | bv.zext(bv.ne(kept << dropped, magnitude), 64)
    leading = bv.select(bv.top_bit(a) if signed else FALSE, -leading, leading)
    return ldexp(fmt, bare.from_int(fmt, leading, True, rounding), dropped, rounding)


def to_int(
    fmt: Format, a: Term, width: int, signed: bool, rounding: Rounding = Rounding.TOWARD_ZERO
) -> Term:
    """The nearest integer of the type in the given direction; 0 for a NaN."""
    whole = bare.round_integral(fmt, a, rounding)
    if width <= 64:
        return bare.to_int(fmt, whole, width, signed)
    double = convert(fmt, F64, whole)
    significand = bv.zext(bv.concat(bv.trunc(double, 52), TRUE), width)
    rise = bv.zext(bv.extract(double, 52, 11), 32) - (F64.bias + 52)
    magnitude = bv.select(bv.slt(rise, 0), significand >> -rise, significand << rise)
    negative, least = bare.sign(fmt, whole), bv.const(signed << (width - 1), width)
    beyond = bv.select(is_nan(fmt, a), bv.const(0, width), bv.select(negative, least, ~least))
    fits = fits_int(fmt, whole, width, signed)
    return bv.select(fits, bv.select(negative, -magnitude, magnitude), beyond)


def fits_int(fmt: Format, a: Term, width: int, signed: bool) -> Term:
    """Whether `a`, truncated, is a value of the integer type."""
    least = -(1 << (width - 1)) if signed else 0
    below = bv.const(fmt.encode(Fraction(least - 1), Rounding.DOWN), fmt.bits)
    above = bv.const(fmt.encode(Fraction(least + (1 << width)), Rounding.UP), fmt.bits)
    return lt(fmt, below, a) & lt(fmt, a, above)
