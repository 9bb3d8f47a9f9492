"""Lift the instructions that take apart a register of narrow floats in ways of their own.

They are the dot products of floats, and the conversions to and from 8 bits.
"""

import re
from collections.abc import Callable

from samebits.asm.amdgcn.syntax import Instruction, Operand
from samebits.errors import Unsupported
from samebits.formats import BF16, F16, F32, Format
from samebits.lift.amdgcn.wave import (
    Assignments,
    Wave,
    allow_only,
    flags,
    number,
    operands_of,
    register_of,
)
from samebits.semantics.amdgcn import dots, float8, modifiers
from samebits.semantics.amdgcn.meaning import Type
from samebits.terms import Term, bv

_FORMATS = {format.name: format for format in (F16, BF16, F32)}
_SIGNS = frozenset({"neg_lo", "neg_hi"})


def lift_narrow(wave: Wave, instruction: Instruction) -> Assignments | None:
    """None if it is not one of these."""
    for pattern, lift in _LIFTERS.items():
        if found := re.fullmatch(pattern, instruction.opcode):
            return lift(wave, instruction, *found.groups())
    return None


def _signed(operand: Operand, bits: Term) -> Term:
    return modifiers.with_sign(bits, negated=operand.negated, absolute=operand.absolute)


def _factors(wave: Wave, operand: Operand, format: Format) -> list[Term]:
    low, high = bv.split(wave.read(operand, Type(16, format)), 16)
    if modifiers.is_inline(operand.value):
        assumption = "an inline constant fills only the low factor of a dot product"
        high = wave.mode.disputed(assumption, high, low)
    return [_signed(operand, low), _signed(operand, high)]


def _dot2_to_f32(wave: Wave, instruction: Instruction, accumulates: str, name: str) -> Assignments:
    allow_only(instruction, _SIGNS | {"op_sel", "op_sel_hi", "clamp"})
    destination, a, b, *addend = operands_of(instruction, 3 if accumulates else 4)
    picks = zip(flags(instruction, "op_sel"), flags(instruction, "op_sel_hi", 1), strict=True)
    signs = list(zip(flags(instruction, "neg_lo"), flags(instruction, "neg_hi"), strict=True))
    words = []
    for operand, selects, negations in zip((a, b), picks, signs, strict=False):
        halves = _factors(wave, operand, _FORMATS[name])
        factors = (
            modifiers.with_sign(halves[bool(select)], negated=bool(negated), absolute=False)
            for select, negated in zip(selects, negations, strict=True)
        )
        words.append(bv.concat(*factors))
    (operand,) = addend or [destination]
    bits, (negated, absolute) = _signed(operand, wave.read(operand)), map(bool, signs[2])
    c = wave.mode.disputed(
        "neg_hi leaves the addend of v_dot2 alone, and does not take its absolute value",
        modifiers.with_sign(bits, negated=negated, absolute=False),
        modifiers.with_sign(bits, negated=negated, absolute=absolute),
    )
    clamp = "clamp" in instruction.modifiers
    result = dots.dot2(_FORMATS[name], F32, wave.mode, words[0], words[1], c, clamp=clamp)
    return wave.write(register_of(destination), result)


def _dot2_to_half(wave: Wave, instruction: Instruction, name: str) -> Assignments:
    allow_only(instruction, frozenset({"op_sel"}))
    destination, *factors, addend = operands_of(instruction, 4)
    format, selects = _FORMATS[name], flags(instruction, "op_sel")
    a, b = (bv.concat(*_factors(wave, operand, format)) for operand in factors)
    is_whole = getattr(addend.value, "half", None) is None
    c = bv.extract(wave.read(addend, Type(16, format)), 16 * (is_whole and bool(selects[2])), 16)
    result = dots.dot2(format, format, wave.mode, a, b, _signed(addend, c), clamp=False)
    return _write_part(wave, destination, bool(selects[3]), result)


def _dot4(wave: Wave, instruction: Instruction, *kinds: str) -> Assignments:
    allow_only(instruction, _SIGNS)
    destination, *sources = operands_of(instruction, 4)
    low, high = flags(instruction, "neg_lo"), flags(instruction, "neg_hi")
    if any(low[:2] + high[:2]) or any(each.negated or each.absolute for each in sources):
        raise Unsupported("a sign modifier on a packed operand")
    a, b, c = map(wave.read, sources)
    c = modifiers.with_sign(c, negated=bool(low[2]), absolute=bool(high[2]))
    return wave.write(register_of(destination), dots.dot4(kinds, wave.mode, a, b, c))


def _widen(wave: Wave, instruction: Instruction, packed: str, kind: str) -> Assignments:
    allow_only(instruction, frozenset({"src0_sel", "op_sel" if packed else "byte_sel"}))
    destination, source = operands_of(instruction, 2)
    bits = wave.read(source)
    if select := instruction.modifiers.get("src0_sel"):
        bits = modifiers.read_part(bits, str(select), signed=False)
    if getattr(source.value, "half", None) is None:
        bits >>= 16 * bool(flags(instruction, "op_sel")[0]) + 8 * _byte_select(instruction)
    values = (float8.widen(kind, wave.mode, byte) for byte in bv.split(bits, 8)[: 1 + bool(packed)])
    return wave.write(register_of(destination), bv.concat(*values))


def _narrow_pair(wave: Wave, instruction: Instruction, scaled: str, kind: str) -> Assignments:
    allow_only(instruction, frozenset({"op_sel"}))
    destination, *sources = operands_of(instruction, 4 if scaled else 3)
    values = [_signed(each, wave.read(each)) for each in sources]
    if scaled:
        float8.need_unit(values.pop())
    pair = bv.concat(*(float8.narrow(kind, wave.mode, each) for each in values))
    return _write_part(wave, destination, bool(flags(instruction, "op_sel")[len(sources)]), pair)


def _widen_scaled(wave: Wave, instruction: Instruction, to: str, kind: str) -> Assignments:
    allow_only(instruction, frozenset({"op_sel"}))
    destination, source, scale = operands_of(instruction, 3)
    pair = bv.split(wave.read(source), 16)[bool(flags(instruction, "op_sel")[0])]
    factor = _signed(scale, wave.read(scale))
    values = (
        float8.widen_to(_FORMATS[to], kind, wave.mode, byte, factor) for byte in bv.split(pair, 8)
    )
    return wave.write(register_of(destination), bv.concat(*values))


def _narrow_stochastically(wave: Wave, instruction: Instruction, kind: str) -> Assignments:
    allow_only(instruction, frozenset({"op_sel", "byte_sel"}))
    destination, source, random = operands_of(instruction, 3)
    byte = float8.narrow(kind, wave.mode, _signed(source, wave.read(source)), wave.read(random))
    low, high = map(bool, flags(instruction, "op_sel")[2:4])
    return _write_part(wave, destination, _byte_select(instruction) | low | high << 1, byte)


def _byte_select(instruction: Instruction) -> int:
    return number(instruction, "byte_sel") & 3


def _write_part(wave: Wave, destination: Operand, place: int, part: Term) -> Assignments:
    """The rest of the register is kept."""
    register = register_of(destination)
    start = 16 if register.half == "h" else place * part.width
    return wave.write(register, bv.insert(wave.words(register)[0], start, part))


_LIFTERS: dict[str, Callable[..., Assignments]] = {
    r"v_(?:dual_)?dot2(c|acc|)_f32_(b?f16)": _dot2_to_f32,
    r"v_dot2_(b?f16)_\1": _dot2_to_half,
    r"v_dot4_f32_(fp8|bf8)_(fp8|bf8)": _dot4,
    r"v_cvt_(pk_|)f32_(fp8|bf8)": _widen,
    r"v_cvt_scalef32_pk_(f32|b?f16)_(fp8|bf8)": _widen_scaled,
    r"v_cvt_(scalef32_|)pk_(fp8|bf8)_f32": _narrow_pair,
    r"v_cvt_sr_(fp8|bf8)_f32": _narrow_stochastically,
}
