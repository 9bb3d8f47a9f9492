"""What constants and modifiers do to an instruction's operands and results."""

from samebits.errors import Unsupported
from samebits.formats import F16, F32, F64, Format, Rounding
from samebits.semantics.amdgcn import floats
from samebits.semantics.amdgcn.convert import convert
from samebits.semantics.amdgcn.meaning import MEANINGS, Type
from samebits.semantics.amdgcn.mode import Mode
from samebits.terms import Term, bare, bv, fp

# SDWA's selects, as first bit and width.
PARTS = {
    **{f"BYTE_{index}": (8 * index, 8) for index in range(4)},
    "WORD_0": (0, 16),
    "WORD_1": (16, 16),
    "DWORD": (0, 32),
}
_SIGNED = {16: F16, 32: F32, 64: F64}
_INLINE_F64 = 0x3FC45F306DC9C882
_INLINE_INTEGERS = range(-16, 65)


def constant(value: int | float, type: Type) -> Term:
    """The 32 or 64 bits that a constant puts on the operand bus (RDNA 3, "Common fields")."""
    width = max(type.width, 32)
    if isinstance(value, float):
        bits = (type.format or _SIGNED[width]).encode(value)
        # A literal has 32 bits, and 1/2pi is the only inline constant that needs more.
        return bv.const(bits if width == 32 or bits == _INLINE_F64 else bits >> 32 << 32, width)
    if not -(1 << width - 1) <= value < 1 << 64:
        raise Unsupported(f"the constant {value} as a {width}-bit operand")
    if width == 32 or value in _INLINE_INTEGERS or not -(1 << 31) <= value < 1 << 32:
        return bv.const(value, width)
    literal = bv.const(value, 32)
    return (
        bv.concat(bv.const(0, 32), literal) if type.format else bv.resize(literal, 64, type.signed)
    )


def is_inline(operand: object) -> bool:
    """Whether it is a constant that needs no literal."""
    return isinstance(operand, float) or (isinstance(operand, int) and operand in _INLINE_INTEGERS)


def with_sign(value: Term, *, negated: bool, absolute: bool) -> Term:
    if absolute:
        value = fp.absolute(_SIGNED[value.width], value)
    return fp.neg(_SIGNED[value.width], value) if negated else value


def read_part(word: Term, select: str, *, signed: bool) -> Term:
    return bv.resize(bv.extract(word, *_part(select)), 32, signed=signed)


def write_part(old: Term, result: Term, select: str, unused: str) -> Term:
    start, width = _part(select)
    part = bv.resize(result, width)
    if unused == "UNUSED_PRESERVE":
        return bv.insert(old, start, part)
    if unused not in ("UNUSED_PAD", "UNUSED_SEXT"):
        raise Unsupported(f"dst_unused:{unused}")
    return bv.resize(part, 32, signed=unused == "UNUSED_SEXT") << start


def _part(select: str) -> tuple[int, int]:
    if select not in PARTS:
        raise Unsupported(f"the SDWA select {select}")
    return PARTS[select]


def scaled(format: Format, mode: Mode, value: Term, factor: float) -> Term:
    """The output modifier (CDNA 3 section 6.2.2, RDNA 4 section 7.2.3)."""
    ignored = mode.processor.major < 12 and (mode.ieee or mode.keeps_outputs(format))
    if factor == 1 or ignored:
        return value
    if format == F16 and mode.saturates:
        raise Unsupported("an output modifier under FP16_OVFL")
    value = fp.flush(format, value)
    product = fp.flush(format, floats.multiply(format, mode, value, fp.const(format, factor)))
    return bv.select(fp.is_zero(format, value), fp.zero(format), product)


def clamped(format: Format, mode: Mode, value: Term) -> Term:
    zero, one = fp.zero(format), fp.const(format, 1)
    bounded = bv.select(fp.gt(format, value, one), one, value)
    if mode.clamps_nan:
        return bv.select(fp.gt(format, value, zero), bounded, zero)
    return bv.select(fp.le(format, value, zero), zero, bounded)


def widened(mode: Mode, half: Term, *, fused: bool) -> Term:
    """An f16 operand of v_fma_mix or v_mad_mix."""
    half = mode.input(F16, half)
    if not fused:
        half = mode.disputed("v_mad_mix keeps subnormal f16 operands", half, fp.flush(F16, half))
    return convert(F16, F32, mode, half)


def mix(mode: Mode, a: Term, b: Term, c: Term, *, fused: bool, narrow: bool) -> Term:
    (wide,) = MEANINGS["v_fma_f32" if fused else "v_mad_f32"](mode, a, b, c)
    if not narrow:
        return wide
    (twice,) = MEANINGS["v_cvt_f16_f32"](mode, wide)
    if not fused:
        return twice
    # The manuals and LLVM round to f32 first; AMD's emulator, for gfx11 and gfx12, does not.
    once = mode.output(F16, _fma_to_f16(mode, *(mode.input(F32, x) for x in (a, b, c))))
    return mode.disputed("v_fma_mixlo_f16 and mixhi round to f32 first, then to f16", twice, once)


def _fma_to_f16(mode: Mode, a: Term, b: Term, c: Term) -> Term:
    """One rounding, by way of the f32 neighbour whose last bit is set."""
    below = fp.fma(F32, a, b, c, rounding=Rounding.DOWN, nans=mode.nans)
    above = fp.fma(F32, a, b, c, rounding=Rounding.UP, nans=mode.nans)
    exact_zero = fp.is_zero(F32, below) & fp.is_zero(F32, above)
    takes_below = bv.select(
        exact_zero,
        bv.boolean(mode.rounding(F16) is Rounding.DOWN),
        bv.bit(bare.value_of(F32, below), 0),
    )
    odd = bv.select(takes_below, below, above)
    return mode.limited(convert(F32, F16, mode, odd), lambda each: convert(F32, F16, each, odd))
