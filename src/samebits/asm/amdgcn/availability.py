"""Which processor has which instruction, and which encodings.

The assembler's limits on operands, such as how many may be scalar, are left to the assembler.
"""

import re
from functools import cache
from importlib.resources import files

from samebits.asm.amdgcn.access import is_dpp
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.syntax import NULL, Instruction, Register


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
    major, modifiers = processor.major, instruction.modifiers
    if processor.kin not in processors_by_opcode().get(instruction.opcode, (processor.kin,)):
        return instruction.opcode
    if instruction.dual and (major < 11 or wave_size == 64):
        return "dual issue" + " in wave64" * (major >= 11)
    registers = [each.value for each in instruction.operands if isinstance(each.value, Register)]
    if major < 11 and any(register.half for register in registers):
        return "half registers"
    if major < 10 and Register("s", NULL) in registers:
        return "null register"
    if not processor.cdna and any(register.file == "a" for register in registers):
        return "accumulator registers"
    if processor.cdna >= 2 and any(r.file != "s" and r.size > 1 and r.first % 2 for r in registers):
        return "runs of vector registers that start at an odd one"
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
