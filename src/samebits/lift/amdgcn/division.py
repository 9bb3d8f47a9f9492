"""Follow the values of the division macro through the vector instructions of a block."""

from samebits.asm.amdgcn.syntax import Instruction, Operand, Register
from samebits.formats import F32, F64, Format, Rounding
from samebits.lift.amdgcn.decode import Decoded
from samebits.lift.amdgcn.macros import Origins, Value
from samebits.lift.amdgcn.wave import Wave
from samebits.semantics.amdgcn import Mode
from samebits.semantics.amdgcn.division import whole_macro
from samebits.terms import Term, bv

_SIGN = bv.const(F32.sign_mask, 32)
_LEAST_SAFE_DIVIDEND = F64.encode(2.0**-916)
"""Below it, the residual of the f64 macro can be subnormal."""


def follow_division(
    wave: Wave,
    instruction: Instruction,
    decoded: Decoded,
    sources: list[Term],
    results: tuple[Term, ...],
) -> tuple[tuple[Term, ...], tuple[tuple[Register, Value], ...]]:
    """The results, with a whole division in place of its last step, and their value numbers."""
    origins, destination, type = wave.origins, decoded.destination, decoded.meaning.results[0]
    if not origins or not destination or instruction.modifiers or type.width < 32:
        return results, ()
    values = [_value(wave, origins, *pair) for pair in zip(decoded.sources, sources, strict=True)]
    if decoded.opcode.startswith("v_mov_") and not values[0].absolute:
        return results, ((destination, values[0]),)
    if decoded.opcode == "v_xor_b32" and values[0] == origins.value([_SIGN]):
        return results, ((destination, -values[1]),)
    format = type.format
    if not format or not _suits_division(wave.mode, format, decoded.opcode):
        return results, ()
    if decoded.opcode == f"v_div_scale_{format}":
        held = [bv.var(f"$scale{instruction.line}.{n}", format.bits) for n in range(3)]
        wave.emit(zip(held, sources, strict=True))
        numbered = origins.scale(held, destination.size, wave.mask_words)
        return results, tuple(zip((destination, *decoded.masks), numbered, strict=True))
    if decoded.opcode == f"v_div_fixup_{format}":
        _, denominator, numerator = sources
        is_whole = origins.ends_division(format, values[0], denominator, numerator)
        if format == F64 and not (wave.mode.keeps_inputs(F64) and wave.mode.keeps_outputs(F64)):
            is_whole &= ~bv.ult((numerator & F64.magnitude_mask) - 1, _LEAST_SAFE_DIVIDEND)
        if is_whole is not bv.FALSE:
            whole = whole_macro(format, wave.mode, numerator, denominator)
            return (bv.select(is_whole, whole, results[0]),), ()
    return results, ((destination, origins.result(decoded.opcode, values, destination.size)),)


def _value(wave: Wave, origins: Origins, operand: Operand, bits: Term) -> Value:
    if not isinstance(operand.value, Register):
        return origins.value(bv.split(bv.zext(bits, max(bits.width, 32)), 32))
    value = origins.value(wave.words(operand.value))
    value = Value(value.words, absolute=True) if operand.absolute else value
    return -value if operand.negated else value


def _suits_division(mode: Mode, format: Format, opcode: str) -> bool:
    # The f32 macro turns subnormals on for its refinement; the f64 one does not.
    refines = opcode in ("v_mul_f32", "v_fma_f32")
    keeps_subnormals = mode.keeps_inputs(F32) and mode.keeps_outputs(F32)
    return mode.rounding(format) is Rounding.NEAREST_EVEN and (keeps_subnormals or not refines)
