"""Which processor has which instruction, and which encodings.

Where an instruction's spelling does not show its encoding, it gets the benefit of the doubt.
"""

import math
import re
from functools import cache
from importlib.resources import files

from samebits.asm.amdgcn.access import is_dpp, result_count
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.syntax import NULL, Instruction, Register
from samebits.formats import F64, FORMATS

_INLINE_FLOATS = (0, 0.5, -0.5, 1, -1, 2, -2, 4, -4)
# As the bits of any type, with 1/2pi.
_INLINE_BITS = {
    *(number % size for number in range(-16, 65) for size in (1 << 16, 1 << 32, 1 << 64)),
    *(format.encode(number) for format in FORMATS for number in _INLINE_FLOATS),
    *(F64.encode(number) >> 32 for number in _INLINE_FLOATS),
    *(0x3118, 0x3E22, 0x3E22F983, 0x3FC45F306DC9C882),
}


@cache
def processors_by_opcode() -> dict[str, frozenset[str]]:
    """For each instruction that is modelled, the `kin` of the processors that have it."""
    text = files(__package__).joinpath("opcodes.txt").read_text()
    return {
        opcode: having
        for numbers, opcodes in re.findall(r"\[(.*)\]([^\[]*)", text)
        for having in [frozenset(f"gfx{number}" for number in numbers.split())]
        for opcode in opcodes.split()
    }


def is_known(instruction: Instruction) -> bool:
    """Whether any processor has it. Each half of a dual instruction is one of its own too."""
    opcodes = [instruction.opcode]
    if instruction.dual:
        opcodes = [each.opcode.replace("v_dual_", "v_") for each in (instruction, instruction.dual)]
        # Only its dual form has this name on gfx12, and bf16 factors.
        opcodes = [opcode for opcode in opcodes if not opcode.startswith("v_dot2acc_")]
    return all(opcode in processors_by_opcode() for opcode in opcodes)


def lacking(instruction: Instruction, processor: Processor, wave_size: int) -> str | None:
    """What the instruction needs and the processor does not have."""
    if processor.kin not in processors_by_opcode().get(instruction.opcode, (processor.kin,)):
        return instruction.opcode
    if instruction.dual and (processor.major < 11 or wave_size == 64):
        return "dual issue" + " in wave64" * (processor.major >= 11)
    return (
        _lacking_registers(instruction, processor)
        or _excess_scalars(instruction, processor)
        or _lacking_encoding(instruction, processor.major)
    )


def _lacking_registers(instruction: Instruction, processor: Processor) -> str | None:
    major = processor.major
    registers = [each.value for each in instruction.operands if isinstance(each.value, Register)]
    if major < 11 and any(register.half for register in registers):
        return "half registers"
    if major < 10 and Register("s", NULL) in registers:
        return "null register"
    if not processor.cdna and any(register.file == "a" for register in registers):
        return "accumulator registers"
    if processor.cdna >= 2 and any(r.file != "s" and r.size > 1 and r.first % 2 for r in registers):
        return "runs of vector registers that start at an odd one"
    return None


def _lacking_encoding(instruction: Instruction, major: int) -> str | None:
    modifiers = instruction.modifiers
    if not (modifiers or instruction.encoding):
        return None
    if not 8 <= major <= 10 and (instruction.encoding == "sdwa" or "src0_sel" in modifiers):
        return "SDWA"
    if major < 9 and "op_sel" in modifiers:
        return "op_sel"
    if major == 9 and "op_sel" in modifiers and instruction.encoding == "e64":
        return f"op_sel on {instruction.opcode}"
    if is_dpp(instruction):
        first = 11 if instruction.encoding == "e64_dpp" else 8
        old, new = ("wave_", "row_bcast"), ("dpp8", "row_share", "row_xmask")
        if major < first or any(name.startswith(new if major < 10 else old) for name in modifiers):
            return "this kind of DPP"
    return None


def _is_literal(value: object) -> bool:
    if isinstance(value, float):
        return value not in _INLINE_FLOATS and not math.isclose(value, 1 / math.tau, rel_tol=1e-3)
    return isinstance(value, int) and _INLINE_BITS.isdisjoint(
        (value % (1 << 64), value & 0xFFFF if -(1 << 15) <= value < 0 else value)
    )


def _excess_scalars(instruction: Instruction, processor: Processor) -> str | None:
    """Scalar registers and literals share one bus, which carries one of them, or two from gfx10."""
    opcode, is_old = instruction.opcode, processor.major < 10
    if not opcode.startswith("v_"):
        return None
    sources = instruction.operands[result_count(instruction, processor) :]
    values = [operand.value for operand in sources]
    literals = set(filter(_is_literal, values))
    scalars = {v.first for v in values if isinstance(v, Register) and v.file == "s"} - {NULL}
    if len(literals) + len(scalars) > 2 - is_old and opcode != "v_writelane_b32":
        return "room for so many scalar operands in one instruction"
    if literals and is_old and not re.match(r"v_\w+[am]k_", opcode):
        is_short = instruction.encoding in ("", "e32") and not instruction.modifiers
        if not (is_short and len(values) < 3 and _is_literal(values[0])):
            return "literals in this encoding"
    return None
