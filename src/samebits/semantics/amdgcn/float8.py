"""Conversions to and from the 8-bit floats: `fp8` is E4M3, and `bf8` is E5M2.

The sources are CDNA 3 section 7.2, CDNA 4 section 7.3 and RDNA 4 section 7.5. Which NaN is written,
and how a subnormal is rounded stochastically, are as AMD's emulator found on gfx1201.
"""

from samebits.errors import Unsupported
from samebits.formats import F32, Format
from samebits.semantics.amdgcn.mode import Mode
from samebits.semantics.minifloats import E4M3, E5M2, Minifloat
from samebits.terms import Term, bv, fp

KINDS = {"fp8": E4M3, "bf8": E5M2}
# CDNA 3 has formats of its own: no infinity, no -0, and one NaN in the place of that.
_CDNA3_KINDS = {"fp8": Minifloat(4, 3, 8, 240), "bf8": Minifloat(5, 2, 16, 57344)}
_SIGN = 0x80
_PAST_LARGEST = {"fp8": 0x7F, "bf8": 0x7C}  # NaN and infinity.
_NAN = {"fp8": 0xFF, "bf8": 0xFE}


def widen(kind: str, mode: Mode, byte: Term) -> Term:
    nan = fp.nan(F32, nans=mode.nans)
    if mode.processor.cdna == 3:
        return bv.select(bv.eq(byte, _SIGN), nan, _CDNA3_KINDS[kind].widened(F32, byte))
    value, code = KINDS[kind].widened(F32, byte), byte & ~_SIGN
    special = nan if kind == "fp8" else fp.copysign(F32, fp.infinity(F32), value)
    value = bv.select(bv.eq(code, _PAST_LARGEST[kind]), special, value)
    return bv.select(bv.ugt(code, _PAST_LARGEST[kind]), nan, value)


def narrow(kind: str, mode: Mode, a: Term, random: Term | None = None) -> Term:
    """To nearest even, or stochastically by the bits of `random`."""
    to = (_CDNA3_KINDS if mode.processor.cdna == 3 else KINDS)[kind]
    magnitude, sign = fp.absolute(F32, a), bv.trunc(a >> 24, 8) & _SIGN
    if random is None:
        code = to.nearest_code(magnitude)
    else:
        code = to.stochastic_code(magnitude, random)
        if mode.processor.cdna:
            mode.assumptions.add("stochastic rounding to 8 bits works as it does on gfx1201")
    if mode.saturates:
        code = _saturated(mode, a, code, to.nearest_code(fp.const(F32, to.largest)))
    if mode.processor.cdna == 3:
        byte = bv.select(bv.eq(code, 0), bv.const(0, 8), bv.trunc(code, 8) | sign)
        return bv.select(bv.uge(code, _SIGN), bv.const(_SIGN, 8), byte)
    if mode.processor.cdna:
        mode.assumptions.add("a conversion to 8 bits gives the NaN that it does on gfx1201")
    byte = bv.trunc(bv.umin(code, _PAST_LARGEST[kind]), 8) | sign
    return bv.select(fp.is_nan(F32, a), bv.const(_NAN[kind], 8), byte)


def widen_to(to: Format, kind: str, mode: Mode, byte: Term, scale: Term) -> Term:
    """CDNA 4's scaled conversion. Every such format holds every 8-bit float."""
    need_unit(scale)
    wide = widen(kind, mode, byte)
    return wide if to == F32 else fp.convert(F32, to, wide, nans=mode.nans)


def need_unit(scale: Term) -> None:
    """The manual does not say how another scale is applied, nor what then overflows."""
    if scale is not fp.const(F32, 1):
        raise Unsupported("a scaled conversion whose scale is not 1.0")


def _saturated(mode: Mode, a: Term, code: Term, largest: Term) -> Term:
    finite_only = bv.select(fp.is_finite(F32, a), bv.umin(code, largest), code)
    if not mode.processor.cdna:
        return finite_only
    infinite_too = bv.select(fp.is_inf(F32, a), largest, finite_only)
    assumption = "FP16_OVFL makes an infinity the largest 8-bit float, as the manuals say"
    return mode.disputed(assumption, infinite_too, finite_only)
