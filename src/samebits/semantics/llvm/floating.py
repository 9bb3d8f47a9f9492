"""The floating-point operations whose result IEEE 754 fixes, NaNs aside."""

from collections.abc import Callable
from dataclasses import replace

from samebits.errors import InputError
from samebits.formats import FloatClass, Format, Rounding
from samebits.semantics.llvm.table import Outcome, Site, meaning
from samebits.terms import Bound, Term, bv, fp, freedom

_ROUNDED: dict[str, Callable[..., Term]] = {
    "fadd": fp.add,
    "fsub": fp.sub,
    "fmul": fp.mul,
    "llvm.fma": fp.fma,
}
_EXACT: dict[str, Callable[..., Term]] = {
    "frem": fp.rem,
    "llvm.minimum": fp.minimum,
    "llvm.maximum": fp.maximum,
    "llvm.minimumnum": fp.minimum_number,
    "llvm.maximumnum": fp.maximum_number,
    "llvm.round": fp.round_half_away,
}
_TO_INTEGRAL = {
    "llvm.floor": Rounding.DOWN,
    "llvm.ceil": Rounding.UP,
    "llvm.trunc": Rounding.TOWARD_ZERO,
    "llvm.roundeven": Rounding.NEAREST_EVEN,
}


@meaning(*_ROUNDED, is_math=True)
def rounded(site: Site, *operands: Term) -> Term:
    return _ROUNDED[site.name](site.format, *operands, rounding=site.rounding, nans=site.nans)


@meaning(*_EXACT, is_math=True)
def exact(site: Site, *operands: Term) -> Term:
    return _EXACT[site.name](site.format, *operands, nans=site.nans)


@meaning("fdiv", is_math=True, reads_zero_sign=True)
def divide(site: Site, a: Term, b: Term) -> Term:
    return _within_fpmath(site, "div", fp.div, a, b)


@meaning("llvm.sqrt", is_math=True)
def square_root(site: Site, a: Term) -> Term:
    return _within_fpmath(site, "sqrt", fp.sqrt, a)


def _within_fpmath(
    site: Site, function: str, compute: Callable[..., Term], *operands: Term
) -> Term:
    if not site.ulps:
        return compute(site.format, *operands, rounding=site.rounding, nans=site.nans)
    bound = Bound(ulps=max(site.ulps, 0.5))
    return freedom.approximate(function, site.format, *operands, bound=bound, nans=site.nans)


@meaning("llvm.minnum", "llvm.maxnum", is_math=True)
def min_or_max_number(site: Site, a: Term, b: Term) -> Term:
    """A signalling NaN gives a NaN, unless it is taken for a quiet one, as any operation may."""
    format = site.format
    pick = fp.minimum_number if site.name == "llvm.minnum" else fp.maximum_number
    number = pick(format, a, b, nans=site.nans)
    signals = fp.is_signalling(format, a) | fp.is_signalling(format, b)
    return bv.select(signals & freedom.any_bits(1), fp.nan(format, a, b, nans=site.nans), number)


@meaning("llvm.canonicalize", is_math=True)
def canonicalize(site: Site, a: Term) -> Term:
    return fp.canonicalize(site.format, a, replace(site.nans, unchanged=False))


@meaning(*_TO_INTEGRAL, "llvm.rint", "llvm.nearbyint", is_math=True)
def to_integral(site: Site, a: Term) -> Term:
    return fp.round_integral(
        site.format, a, _TO_INTEGRAL.get(site.name, site.rounding), nans=site.nans
    )


@meaning("llvm.ldexp", is_math=True)
def scale(site: Site, a: Term, exponent: Term) -> Term:
    return fp.ldexp(site.format, a, exponent, nans=site.nans)


@meaning("llvm.frexp", is_math=True)
def split_exponent(site: Site, a: Term) -> Outcome:
    fraction, exponent = fp.frexp(site.format, a, nans=site.nans)
    width = site.result.fields[1].scalar.bits
    exponent = bv.resize(exponent, width, signed=True)
    finite = fp.is_finite(site.format, a)
    return Outcome(fraction, second=bv.select(finite, exponent, freedom.any_bits(width)))


@meaning("llvm.modf", is_math=True)
def split_fraction(site: Site, a: Term) -> Outcome:
    format = site.format
    whole = fp.round_integral(format, a, Rounding.TOWARD_ZERO, nans=site.nans)
    rest = bv.select(fp.is_inf(format, a), fp.zero(format), fp.sub(format, a, whole))
    return Outcome(fp.renan(format, fp.copysign(format, rest, a), a, nans=site.nans), second=whole)


@meaning("fneg")
def negate(site: Site, a: Term) -> Term:
    return fp.neg(site.format, a)


@meaning("llvm.fabs")
def absolute(site: Site, a: Term) -> Term:
    return fp.absolute(site.format, a)


@meaning("llvm.copysign", reads_zero_sign=True)
def copy_sign(site: Site, a: Term, sign: Term) -> Term:
    return fp.copysign(site.format, a, sign)


@meaning("llvm.arithmetic.fence", "llvm.ssa.copy")
def unchanged(site: Site, a: Term) -> Term:
    return a


@meaning("fcmp", is_math=True)
def compare(site: Site, a: Term, b: Term) -> Term:
    return fp.compare(site.format, site.predicate, a, b)


@meaning("llvm.is.fpclass")
def is_class(site: Site, a: Term, mask: Term) -> Term:
    if mask.value is None:
        raise InputError("the classes of llvm.is.fpclass must be a constant")
    return in_classes(site.format, a, mask.value)


def in_classes(format: Format, a: Term, mask: int) -> Term:
    """Whether `a` is in one of the FloatClass classes in `mask`."""
    negative, signalling = fp.is_negative(format, a), fp.is_signalling(format, a)
    families = (
        (FloatClass.NAN, fp.is_nan, FloatClass.SIGNALING_NAN, signalling),
        (FloatClass.INFINITY, fp.is_inf, FloatClass.NEGATIVE, negative),
        (FloatClass.NORMAL, fp.is_normal, FloatClass.NEGATIVE, negative),
        (FloatClass.SUBNORMAL, fp.is_subnormal, FloatClass.NEGATIVE, negative),
        (FloatClass.ZERO, fp.is_zero, FloatClass.NEGATIVE, negative),
    )
    tests = []
    for family, in_family, half, in_half in families:
        if mask & family == family:
            tests.append(in_family(format, a))
        elif mask & family:
            tests.append(in_family(format, a) & (in_half if mask & family & half else ~in_half))
    return bv.any_of(tests)


@meaning("fpext", "fptrunc", "llvm.fptrunc.round", is_math=True)
def convert(site: Site, a: Term) -> Term:
    if site.result.format is None:
        raise InputError(f"{site.name} needs a floating-point result")
    return fp.convert(site.format, site.result.format, a, rounding=site.rounding, nans=site.nans)


@meaning("sitofp", "uitofp")
def from_integer(site: Site, a: Term) -> Outcome:
    poison = bv.bit(a, a.width - 1) if "nneg" in site.flags else bv.FALSE
    return Outcome(
        fp.from_int(site.format, a, signed=site.name == "sitofp", rounding=site.rounding), poison
    )


@meaning("fptosi", "fptoui")
def to_integer(site: Site, a: Term) -> Outcome:
    width, signed = site.result.bits, site.name == "fptosi"
    fits = fp.fits_int(site.format, a, width, signed=signed)
    return Outcome(fp.to_int(site.format, a, width, signed=signed), ~fits)


@meaning("llvm.fptosi.sat", "llvm.fptoui.sat")
def to_integer_saturating(site: Site, a: Term) -> Term:
    return fp.to_int(site.format, a, site.result.bits, signed=site.name == "llvm.fptosi.sat")


@meaning("llvm.lround", "llvm.llround", "llvm.lrint", "llvm.llrint")
def to_nearest_integer(site: Site, a: Term) -> Term:
    """A value that does not fit gives any integer, but no poison."""
    format, width = site.format, site.result.bits
    if site.name.endswith("round"):
        whole = fp.round_half_away(format, a)
    else:
        whole = fp.round_integral(format, a, site.rounding)
    fits = fp.fits_int(format, whole, width, signed=True)
    return bv.select(fits, fp.to_int(format, whole, width, signed=True), freedom.any_bits(width))
