"""Follow the values of the division macro through the vector instructions of a block."""

from collections.abc import Hashable

from samebits.asm.amdgcn.syntax import Instruction, Operand, Register
from samebits.formats import F32, F64, Format, Rounding
from samebits.lift.amdgcn.decode import Decoded
from samebits.lift.amdgcn.macros import Origins, Value, refined
from samebits.lift.amdgcn.wave import Wave, flags, register_of, variables
from samebits.semantics.amdgcn import MEANINGS, Mode
from samebits.semantics.amdgcn.division import whole_macro
from samebits.terms import Op, Term, bv, fp
from samebits.terms.rebuild import transform, with_operands

_SIGN = bv.const(F32.sign_mask, 32)
_REFINING = ("v_mul_f32", "v_fma_f32")
_UNSAFE_DIVIDENDS = F64.encode(2.0**-969), F64.encode(2.0**-916)
"""Between these the residual of the f64 macro can be subnormal; smaller ones it scales up."""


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
            low, high = _UNSAFE_DIVIDENDS
            is_whole &= bv.uge((numerator & F64.magnitude_mask) - low, high - low)
        if is_whole is not bv.FALSE:
            whole = whole_macro(format, wave.mode, numerator, denominator)
            return (bv.select(is_whole, whole, results[0]),), ()
    return results, ((destination, origins.result(decoded.opcode, values, destination.size)),)


def follow_packed_division(
    wave: Wave, instruction: Instruction, decoded: Decoded
) -> tuple[tuple[Register, Value], ...]:
    """The value numbers of a step that two divisions take together."""
    origins, opcode = wave.origins, instruction.opcode.replace("v_pk_", "v_")
    if not origins or opcode not in _REFINING or "clamp" in instruction.modifiers:
        return ()
    if not _suits_division(wave.mode, F32, opcode):
        return ()
    words: list[Hashable] = []
    for selects, signs in (
        (flags(instruction, "op_sel"), flags(instruction, "neg_lo")),
        (flags(instruction, "op_sel_hi", 1), flags(instruction, "neg_hi")),
    ):
        values = []
        for operand, select, sign in zip(decoded.sources, selects, signs, strict=False):
            if isinstance(operand.value, Register):
                word = _words(wave, origins, operand.value)[bool(select)]
            elif select:
                return ()
            else:
                word = wave.read(operand, decoded.meaning.operands[0])
            value = origins.value([word])
            values.append(-value if sign else value)
        words += origins.result(opcode, values, 1).words
    return ((register_of(instruction.operands[0]), Value(tuple(words))),)


def divide_by_intrinsics(
    mode: Mode, quotient: Term, denominator: Term, numerator: Term
) -> Term | None:
    """The whole division, if the IR has built the f32 quotient of a v_div_fixup by the macro."""

    def step(name: str, *operands: Term) -> Term:
        return MEANINGS[f"v_{name}_f32"](mode, *operands)[0]

    if quotient.width != F32.bits or not _suits_division(mode, F32, "v_fma_f32"):
        return None
    scale = MEANINGS["v_div_scale_f32"]
    bottom, _ = scale(mode, denominator, denominator, numerator)
    top, rescale = scale(mode, numerator, denominator, numerator)
    expected = refined(F32, step, fp.const(F32, 1), bottom, fp.neg(F32, bottom), top, rescale)
    given, wanted = transform((quotient, expected), _without_nan_choice)
    return whole_macro(F32, mode, numerator, denominator) if given is wanted else None


def _without_nan_choice(term: Term, operands: list[Term]) -> Term:
    return operands[0] if term.op is Op.NAN else with_operands(term, operands)


def _words(wave: Wave, origins: Origins, register: Register) -> list[Term]:
    """A step of the macro keeps its number even where it comes to a constant."""
    pairs = zip(variables(register), wave.words(register), strict=True)
    return [name if origins.knows(name) else word for name, word in pairs]


def _value(wave: Wave, origins: Origins, operand: Operand, bits: Term) -> Value:
    if not isinstance(operand.value, Register):
        return origins.value(bv.split(bv.zext(bits, max(bits.width, 32)), 32))
    value = origins.value(_words(wave, origins, operand.value))
    value = Value(value.words, absolute=True) if operand.absolute else value
    return -value if operand.negated else value


def _suits_division(mode: Mode, format: Format, opcode: str) -> bool:
    # The f32 macro turns subnormals on for its refinement; the f64 one does not.
    refines = opcode in _REFINING
    keeps_subnormals = mode.keeps_inputs(F32) and mode.keeps_outputs(F32)
    return mode.rounding(format) is Rounding.NEAREST_EVEN and (keeps_subnormals or not refines)
