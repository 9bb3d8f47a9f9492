"""Lift the vector unit's arithmetic: operand selects, modifiers, the meaning, the write."""

import re
from typing import NamedTuple

from samebits.asm.amdgcn.access import is_dpp
from samebits.asm.amdgcn.syntax import Instruction, Operand, Register
from samebits.errors import Unsupported
from samebits.formats import F16, F32
from samebits.lift.amdgcn import crosslane
from samebits.lift.amdgcn.decode import Decoded, decode
from samebits.lift.amdgcn.division import follow_division, follow_packed_division
from samebits.lift.amdgcn.macros import Value
from samebits.lift.amdgcn.narrow import lift_narrow
from samebits.lift.amdgcn.wave import (
    Assignments,
    Wave,
    allow_only,
    flags,
    number,
    operands_of,
    register_of,
    variables,
)
from samebits.semantics.amdgcn import MEANINGS, Mode, modifiers
from samebits.semantics.amdgcn.meaning import MASK, TYPES, Type
from samebits.terms import Term, bv, freedom

_SDWA = frozenset({"dst_sel", "dst_unused", "src0_sel", "src1_sel"})
_MIX_MODIFIERS = frozenset({"clamp", "op_sel", "op_sel_hi"})
_PACKED_MODIFIERS = _MIX_MODIFIERS | {"neg_lo", "neg_hi"}
_MODIFIERS = _SDWA | crosslane.DPP_MODIFIERS | {"clamp", "op_sel", "mul", "div", "bitop3"}
_MIX = re.compile(r"v_(fma|mad)_mix(_f32|lo_f16|hi_f16)")
# gfx9 clears the other half of a 16-bit result, but for the instructions that it gave op_sel.
_GFX9_KEEPS_HALF = re.compile(
    r"v_(fma_f16|mad_[fiu]16|div_fixup_f16|m(in|ax|ed)3_|(add|sub)_i16|bitop3_|ashr_pk_)"
)


class _Outcome(NamedTuple):
    assignments: Assignments
    masks: tuple[Register, ...] = ()
    bit: Term = bv.FALSE
    origins: tuple[tuple[Register, Value], ...] = ()


def lift_vector(wave: Wave, instruction: Instruction) -> None:
    first = _outcome(wave, instruction)
    # Both halves of a dual instruction read before either writes.
    second = _outcome(wave, instruction.dual) if instruction.dual else _Outcome([])
    wave.emit_with_masks(first.assignments + second.assignments, first.masks, first.bit)
    if wave.origins:
        for register, value in first.origins + second.origins:
            wave.origins.record(variables(register), value)


def _outcome(wave: Wave, instruction: Instruction) -> _Outcome:
    if mix := _MIX.fullmatch(instruction.opcode):
        return _Outcome(_mix(wave, instruction, fused=mix[1] == "fma", form=mix[2]))
    if instruction.opcode == "v_pk_mov_b32":
        return _Outcome(_packed_move(wave, instruction))
    if instruction.opcode in ("v_swap_b32", "v_swap_b16"):
        return _Outcome(_swap(wave, instruction))
    if (
        instruction.opcode not in MEANINGS
        and (narrow := lift_narrow(wave, instruction)) is not None
    ):
        return _Outcome(narrow)
    decoded = decode(instruction, wave.setting.mode.processor.major, wave.mask_words)
    if decoded.packed:
        assignments = _packed(wave, instruction, decoded)
        return _Outcome(assignments, origins=follow_packed_division(wave, instruction, decoded))
    return _plain(wave, instruction, decoded)


def _plain(wave: Wave, instruction: Instruction, decoded: Decoded) -> _Outcome:
    allow_only(instruction, _MODIFIERS | {"neg_lo"} if "_iu" in decoded.opcode else _MODIFIERS)
    meaning, mode = decoded.meaning, wave.mode
    halves, high_result = _halves(instruction, decoded)
    raw = [
        wave.read_mask(operand) if type == MASK else wave.read(operand, type)
        for operand, type in zip(decoded.sources, meaning.operands, strict=True)
    ]
    enabled = bv.TRUE
    if is_dpp(instruction):
        raw[0], enabled = crosslane.through_dpp(wave, instruction, raw[0])
    sources = [
        _selected(instruction, n, decoded.sources[n], meaning.operands[n], bits, halves[n])
        for n, bits in enumerate(raw)
    ]
    results = meaning(mode, *sources, saturate="clamp" in instruction.modifiers)
    results, origins = follow_division(wave, instruction, decoded, sources, results)
    assignments: Assignments = []
    if decoded.destination:
        result = _modified(instruction, decoded, mode, results[0])
        old = wave.words(decoded.destination)[0]
        if instruction.encoding == "sdwa" or not _SDWA.isdisjoint(instruction.modifiers):
            select = str(instruction.modifiers.get("dst_sel", "DWORD"))
            unused = str(instruction.modifiers.get("dst_unused", "UNUSED_PRESERVE"))
            result = modifiers.write_part(old, result, select, unused)
        elif result.width == 16:
            result = _with_other_half(mode, instruction, decoded, old, result, high_result)
        assignments = wave.write(decoded.destination, result, enabled)
    bit = results[-1] & wave.active & enabled if decoded.masks else bv.FALSE
    return _Outcome(assignments, decoded.masks, bit, origins)


def _halves(instruction: Instruction, decoded: Decoded) -> tuple[list[bool], bool]:
    """Which sources op_sel takes the high half of, and whether the result goes there."""
    selects = flags(instruction, "op_sel")
    count = sum(type != MASK for type in decoded.meaning.operands)
    high_result = bool(selects[min(count, 3)]) or (decoded.destination or _LOW).half == "h"
    halves = [n < count and bool(selects[n]) for n in range(len(decoded.sources))]
    if decoded.accumulates:
        halves[-1] = high_result
    return halves, high_result


_LOW = Register("v", 0)


def _selected(
    instruction: Instruction, position: int, operand: Operand, type: Type, bits: Term, high: bool
) -> Term:
    if type == MASK:
        return bits
    if select := instruction.modifiers.get(f"src{position}_sel"):
        if type.width > 32:
            raise Unsupported("SDWA on a 64-bit operand")
        bits = modifiers.read_part(bits, str(select), signed=operand.sign_extended)
    elif high and not (isinstance(operand.value, Register) and operand.value.half):
        if type.width != 16:
            raise Unsupported("op_sel on an operand that is not 16 bits wide")
        bits >>= 16
    bits = bv.trunc(bits, type.width)
    return modifiers.with_sign(bits, negated=operand.negated, absolute=operand.absolute)


def _modified(instruction: Instruction, decoded: Decoded, mode: Mode, result: Term) -> Term:
    format, clamp = decoded.meaning.results[0].format, "clamp" in instruction.modifiers
    factor = number(instruction, "mul", 1) / (number(instruction, "div", 1) or 1)
    if factor not in (0.5, 1, 2, 4) or number(instruction, "clamp", 1) != 1:
        raise Unsupported("this output modifier")
    if format is None:
        # On a conversion to an integer, clamp only enables an exception.
        inert = re.match(r"v_cvt_[iu]\d+_f", decoded.opcode)
        if factor != 1 or (clamp and not decoded.meaning.saturating and not inert):
            raise Unsupported("an output modifier on this integer instruction")
        return result
    result = modifiers.scaled(format, mode, result, factor)
    return modifiers.clamped(format, mode, result) if clamp else result


def _with_other_half(
    mode: Mode, instruction: Instruction, decoded: Decoded, old: Term, result: Term, high: bool
) -> Term:
    kept, cleared = bv.insert(old, 16 * high, result), bv.zext(result, 32)
    major = mode.processor.major
    if major < 9 or (decoded.destination or _LOW).file == "s":
        return cleared
    if major > 9 or _GFX9_KEEPS_HALF.match(instruction.opcode):
        return kept
    # For v_mac_f16 and its kin the manual clears the half, but LLVM does not rely on it.
    return freedom.either(cleared, kept) if decoded.opcode != instruction.opcode else cleared


def _pair(wave: Wave, operand: Operand, type: Type) -> list[Term]:
    """Both halves of a packed operand."""
    if operand.negated or operand.absolute:
        raise Unsupported("a sign modifier on a packed operand")
    if type.width == 16:
        return bv.split(wave.read(operand, type), 16)
    if isinstance(operand.value, Register):
        return bv.split(wave.read(operand, Type(64)), 32)
    # No manual says what a 32-bit constant puts in the upper register.
    low = wave.read(operand, type)
    return [low, low if low.value == 0 else freedom.any_bits(32)]


def _packed(wave: Wave, instruction: Instruction, decoded: Decoded) -> Assignments:
    allow_only(instruction, _PACKED_MODIFIERS)
    meaning, mode, clamp = decoded.meaning, wave.mode, "clamp" in instruction.modifiers
    pairs = [_pair(wave, *source) for source in zip(decoded.sources, meaning.operands, strict=True)]
    halves = []
    for selects, signs in (
        (flags(instruction, "op_sel"), flags(instruction, "neg_lo")),
        (flags(instruction, "op_sel_hi", 1), flags(instruction, "neg_hi")),
    ):
        if any(signs) and not meaning.results[0].format:
            raise Unsupported("neg_lo or neg_hi on integers")
        sources = (
            modifiers.with_sign(pair[bool(select)], negated=bool(sign), absolute=False)
            for pair, select, sign in zip(pairs, selects, signs, strict=False)
        )
        halves.append(
            _modified(instruction, decoded, mode, meaning(mode, *sources, saturate=clamp)[0])
        )
    return wave.write(register_of(instruction.operands[0]), bv.concat(*halves))


def _packed_move(wave: Wave, instruction: Instruction) -> Assignments:
    allow_only(instruction, frozenset({"op_sel", "op_sel_hi"}))
    destination, *sources = operands_of(instruction, 3)
    picks = zip(sources, flags(instruction, "op_sel"), strict=False)
    words = (_pair(wave, source, Type(32))[bool(select)] for source, select in picks)
    return wave.write(register_of(destination), bv.concat(*words))


def _mix(wave: Wave, instruction: Instruction, *, fused: bool, form: str) -> Assignments:
    allow_only(instruction, _MIX_MODIFIERS)
    destination, *operands = operands_of(instruction, 4)
    mode, sources = wave.mode, []
    # The CDNA manuals spell the fused instruction v_mad_mix.
    fused = fused or mode.processor.cdna > 0
    choices = zip(
        operands, flags(instruction, "op_sel_hi"), flags(instruction, "op_sel"), strict=False
    )
    for operand, is_half, high in choices:
        bits = wave.read(operand, TYPES["f16" if is_half else "f32"])
        bits = bv.extract(bits, 16 * bool(high), 16) if is_half else bits
        bits = modifiers.with_sign(bits, negated=operand.negated, absolute=operand.absolute)
        sources.append(modifiers.widened(mode, bits, fused=fused) if is_half else bits)
    narrow = form != "_f32"
    result = modifiers.mix(mode, *sources, fused=fused, narrow=narrow)
    if "clamp" in instruction.modifiers:
        result = modifiers.clamped(F16 if narrow else F32, mode, result)
    register = register_of(destination)
    if narrow:
        result = bv.insert(wave.words(register)[0], 16 * (form == "hi_f16"), result)
    return wave.write(register, result)


def _swap(wave: Wave, instruction: Instruction) -> Assignments:
    allow_only(instruction, frozenset())
    a, b = operands_of(instruction, 2)
    width = int(instruction.opcode[-2:])
    if width == 32 and (register_of(a).half or register_of(b).half):
        raise Unsupported("half a register where a whole one belongs")
    new: dict[Register, Term] = {}
    for to, source in ((register_of(a), b), (register_of(b), a)):
        whole = to._replace(half=None)
        old = new.get(whole, wave.words(whole)[0])
        new[whole] = bv.insert(old, 16 * (to.half == "h"), bv.trunc(wave.read(source), width))
    return [pair for register, value in new.items() for pair in wave.write(register, value)]
