"""Bring the many spellings of a vector instruction to one: a meaning, destinations and sources."""

import re
from functools import partial
from typing import NamedTuple

from samebits.asm.amdgcn.syntax import EXEC, VCC, Instruction, Operand, Register
from samebits.errors import Unsupported
from samebits.lift.amdgcn.wave import UnknownInstruction, flags, number, register_of
from samebits.semantics.amdgcn import MEANINGS, Meaning
from samebits.semantics.amdgcn.integers import dot, truth_table
from samebits.semantics.amdgcn.meaning import MASK, modeless, variant

_ACCUMULATING = re.compile(r"v_(pk_)?(?:(f?mac)|(dot\d)c)(_\w+)")
_WITH_LITERAL = re.compile(r"v_(mad|fma)[am]k_")
_OLD_CARRY = re.compile(r"v_(add|sub|subrev)_[iu]32")
_MIXED_DOT = re.compile(r"v_dot\d_i32_iu(\d)")


class Decoded(NamedTuple):
    opcode: str
    meaning: Meaning
    destination: Register | None
    masks: tuple[Register, ...]
    """The registers that get the meaning's lane mask."""
    sources: tuple[Operand, ...]
    accumulates: bool
    """The last source is the destination, and was not written out."""
    packed: bool


def decode(instruction: Instruction, major: int, mask_words: int) -> Decoded:
    opcode = instruction.opcode.replace("v_dual_", "v_").replace("v_cmpx_", "v_cmp_")
    operands = list(instruction.operands)
    accumulating = _ACCUMULATING.fullmatch(opcode)
    if accumulating:
        name = accumulating[3] or {"mac": "mad", "fmac": "fma"}[accumulating[2]]
        opcode = f"v_{accumulating[1] or ''}{name}{accumulating[4]}"
        operands += operands[:1]
    elif len(operands) == 4 and (carrying := _OLD_CARRY.fullmatch(opcode)):
        opcode = f"v_{carrying[1]}_co_u32"
    opcode = _WITH_LITERAL.sub(r"v_\1_", opcode)
    packed = opcode.startswith("v_pk_")
    meaning = _meaning(opcode.replace("v_pk_", "v_"), instruction)

    vcc = Operand(Register("s", VCC, mask_words))
    expected = len(meaning.results) + len(meaning.operands)
    writes_exec = instruction.opcode.startswith("v_cmpx_")
    if len(operands) == expected - 1:
        if meaning.results == (MASK,):
            only_exec = writes_exec and major >= 10
            operands.insert(0, Operand(Register("s", EXEC, mask_words)) if only_exec else vcc)
        elif meaning.operands[-1] == MASK:
            operands.append(vcc)
    if len(operands) != expected:
        raise Unsupported(f"{len(operands)} operands where {expected} belong")
    results = [register_of(operand) for operand in operands[: len(meaning.results)]]
    destination = None if meaning.results[0] == MASK else results.pop(0)
    scalar_result = opcode.startswith(("v_s_", "v_rcp_iflag"))
    if any(mask.file != "s" for mask in results) or (
        destination and destination.file == "s" and not scalar_result
    ):
        raise Unsupported("a result in the wrong kind of register")
    if writes_exec and results[0].first != EXEC:
        results.append(Register("s", EXEC, mask_words))
    sources = tuple(operands[len(meaning.results) :])
    return Decoded(
        opcode, meaning, destination, tuple(results), sources, bool(accumulating), packed
    )


def _meaning(opcode: str, instruction: Instruction) -> Meaning:
    if opcode in MEANINGS:
        return MEANINGS[opcode]
    if opcode in ("v_bitop3_b16", "v_bitop3_b32"):
        shape = MEANINGS["v_mad_u16" if opcode.endswith("16") else "v_or3_b32"]
        return variant(shape, modeless(partial(truth_table, number(instruction, "bitop3"))))
    if mixed := _MIXED_DOT.fullmatch(opcode):
        signs = flags(instruction, "neg_lo")
        product = partial(dot, int(mixed[1]), bool(signs[0]), bool(signs[1]))
        plain, saturating = (modeless(partial(product, clamp)) for clamp in (False, True))
        return variant(MEANINGS["v_or3_b32"], plain, saturating)
    raise UnknownInstruction
