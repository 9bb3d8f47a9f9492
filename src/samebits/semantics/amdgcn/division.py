"""The three helpers of AMD's division macro.

The manuals' pseudocode does not divide correctly. The thresholds, the direction of the final
scaling and its single rounding are those that AMD's emulator measured on hardware.
"""

from functools import partial

from samebits.formats import F16, F32, F64, Format, Rounding
from samebits.semantics.amdgcn.floats import fma
from samebits.semantics.amdgcn.meaning import EMULATOR, FORMATS, Flushing, define
from samebits.semantics.amdgcn.mode import Mode
from samebits.terms import Term, bare, bv, fp

_SCALE = {F32: 64, F64: 128}
_FAR_APART = {F32: 96, F64: 768}
_TINY_NUMERATOR = {F32: 24, F64: 53}


def _field(format: Format, a: Term) -> Term:
    return bv.zext(bv.extract(a, format.fraction_bits, format.exponent_bits), 16)


def _scale(
    format: Format, mode: Mode, value: Term, denominator: Term, numerator: Term
) -> tuple[Term, Term]:
    top, bottom = _field(format, numerator), _field(format, denominator)
    overflows = bv.sge(top - bottom, _FAR_APART[format])
    underflows = bv.sge(bottom - top, _FAR_APART[format])
    is_denominator = bv.eq(value, denominator)
    up, none = bv.const(_SCALE[format], 16), bv.const(0, 16)
    exponent = none
    for condition, amount in reversed(
        (
            (overflows, bv.select(is_denominator, up, none)),
            (bv.eq(bottom, 0), up),
            (
                bv.uge(bottom, 2 * format.bias - 1),
                bv.select(underflows & ~is_denominator, none, -up),
            ),
            (underflows, bv.select(is_denominator, none, up)),
            (bv.ule(top, _TINY_NUMERATOR[format]), up),
        )
    ):
        exponent = bv.select(condition, amount, exponent)
    scaled = fp.ldexp(format, value, exponent, rounding=mode.rounding(format), nans=mode.nans)
    degenerate = fp.is_zero(format, numerator) | fp.is_zero(format, denominator)
    return bv.select(degenerate, fp.nan(format, nans=mode.nans), scaled), overflows | underflows


def _fmas(format: Format, mode: Mode, a: Term, b: Term, c: Term, rescale: Term) -> Term:
    rounding, scale = mode.rounding(format), _SCALE[format]

    def times(value: Term, power: int) -> Term:
        return fp.mul(
            format, value, fp.const(format, 2.0**power), rounding=rounding, nans=mode.nans
        )

    total = fma(format, mode, a, b, c)
    down = times(total, -scale)
    if rounding is Rounding.NEAREST_EVEN:
        # A second rounding errs only where the first lands on a midpoint of two subnormals. The
        # sum's other neighbour then lies on the right side of it.
        below = fp.fma(format, a, b, c, rounding=Rounding.DOWN)
        above = fp.fma(format, a, b, c, rounding=Rounding.UP)
        half_step = fp.const(format, 2.0 ** (format.min_exponent - format.precision + scale))
        moved = fp.absolute(format, fp.sub(format, total, times(down, scale)))
        neighbour = bv.select(fp.eq(format, total, below), above, below)
        down = bv.select(fp.eq(format, moved, half_step), times(neighbour, -scale), down)
    scaled = bv.select(bv.ugt(_field(format, c), format.bias), times(total, scale), down)
    return mode.output(format, bv.select(rescale, scaled, total))


def _fixup(format: Format, mode: Mode, quotient: Term, denominator: Term, numerator: Term) -> Term:
    donors = mode.input(format, numerator), mode.input(format, denominator)
    # Only the last step depends on which NaN an operand is, and a sweep is quick if it sees that.
    numerator, denominator = (bare.value_of(format, donor) for donor in donors)
    sign = numerator ^ denominator

    def rounded(a: int, b: int) -> Term:
        """A product that is out of range, for the rounding mode to settle."""
        signed = fp.copysign(format, bv.const(a, format.bits), sign)
        return fp.mul(format, signed, bv.const(b, format.bits), rounding=mode.rounding(format))

    if format != F16:
        quotient = bare.value_of(format, quotient)
    result = fp.copysign(format, quotient, sign)
    overflow = rounded(format.max_finite, format.max_finite)
    if mode.rounding(format) is Rounding.NEAREST_EVEN:
        overflow = fp.copysign(format, fp.infinity(format), sign)
    if format == F16:
        assumption = "v_div_fixup_f16 takes a NaN quotient of finite operands for an overflow"
        overflow = mode.disputed(assumption, overflow, result)
    result = bv.select(fp.is_finite(format, quotient), result, overflow)
    if format != F16:
        gap = _field(format, denominator) - _field(format, numerator)
        vanishes = bv.sgt(gap, format.bias + format.fraction_bits)
        result = bv.select(vanishes, mode.output(format, rounded(1, 1)), result)
    to_zero = fp.is_zero(format, numerator) | fp.is_inf(format, denominator)
    to_infinity = fp.is_zero(format, denominator) | fp.is_inf(format, numerator)
    result = bv.select(to_zero, fp.copysign(format, fp.zero(format), sign), result)
    result = bv.select(to_infinity, fp.copysign(format, fp.infinity(format), sign), result)
    invalid = fp.unordered(format, numerator, denominator) | (to_zero & to_infinity)
    if format == F16:
        return bv.select(invalid, fp.nan(format, *donors, nans=mode.nans), result)
    result = bv.select(invalid, bv.const(format.quiet_nan, format.bits), result)
    return fp.renan(format, result, *donors, nans=mode.nans)


def whole_macro(format: Format, mode: Mode, numerator: Term, denominator: Term) -> Term:
    """What the complete macro computes, whatever its approximate reciprocal gave."""
    mode.assumptions.add("AMD's division macro (v_div_scale to v_div_fixup) rounds correctly")
    numerator, denominator = mode.input(format, numerator), mode.input(format, denominator)
    return mode.output(format, fp.div(format, numerator, denominator, nans=mode.nans))


for f in FORMATS:
    _define = partial(define, source=EMULATOR, flushing=Flushing.NEVER)
    _define(f"v_div_fixup_{f} v_div_fixup_legacy_{f}", f"{f} <- {f} {f} {f}", partial(_fixup, f))
    if f != F16:
        _define(f"v_div_fmas_{f}", f"{f} <- {f} {f} {f} mask", partial(_fmas, f))
        define(f"v_div_scale_{f}", f"{f} mask <- {f} {f} {f}", partial(_scale, f), source=EMULATOR)
