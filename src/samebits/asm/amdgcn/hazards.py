"""The wait states that two instructions need between them on gfx8 and gfx9.

The sources are the tables "Manually Inserted Wait States" and "Dependency Resolution" of the Vega
and CDNA 2 to 4 manuals. Where a manual asks for more than LLVM 22 ever gives its own
instructions, LLVM's number is used.
"""

import re
from collections.abc import Iterator

from samebits.asm.amdgcn.access import (
    ACCUMULATORS,
    EXEC,
    M0,
    SCALARS,
    VCC,
    VECTORS,
    Access,
    Unit,
    is_dpp,
)
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.syntax import Instruction, Register
from samebits.patterns import regex

Need = tuple[int, str]

LONGEST_WAIT = 5
LONGEST_MATRIX_WAIT = 20

_SHAPE = regex(r"_(\d+)x\d+x(\d+)(_\d+b)?_?(\w+)")
_LANE_ACCESS = ("v_readlane", "v_writelane")
_LANE_READ = ("v_readlane", "v_readfirstlane")


def needed(first: Access, second: Access, processor: Processor) -> Iterator[Need]:
    """Each wait that `second` owes to an earlier `first`, with its cause."""
    if first.unit is Unit.VECTOR:
        yield from _after_valu(first, second, processor)
        if processor.cdna >= 3 and second.is_valu:
            yield from _forwarding(first, second, processor)
    elif first.unit is Unit.MATRIX:
        if processor.cdna >= 2:
            yield from _after_matrix(first, second, processor)
    elif first.unit is Unit.MEMORY:
        if second.is_valu and second.writes & _wide_store_data(first):
            yield 2 if processor.cdna >= 3 else 1, "it overwrites the data of a wide store"
    elif first.unit is Unit.SCALAR:
        yield from _after_scalar(first, second, processor)


def _after_scalar(first: Access, second: Access, processor: Processor) -> Iterator[Need]:
    opcode = second.instruction.opcode
    if first.instruction.opcode.startswith("s_setreg"):
        same = _hardware_register(first.instruction) == _hardware_register(second.instruction)
        if same and opcode.startswith(("s_setreg", "s_getreg")):
            yield 2 if processor.major >= 8 else 1, "the hardware register was just set"
    elif first.writes & M0 and processor.major == 9 and opcode.startswith("s_movrel"):
        yield 1, "m0 was just written"


def _hardware_register(instruction: Instruction) -> list[str]:
    return re.findall(r"hwreg\((\w+)", instruction.text)


def _after_valu(first: Access, second: Access, processor: Processor) -> Iterator[Need]:
    opcode = second.instruction.opcode
    consumed = first.writes & second.reads
    if second.unit is Unit.MEMORY and consumed & SCALARS and processor.major >= 8:
        yield 5, "it reads a scalar register that a vector instruction wrote"
    if opcode.startswith("v_div_fmas_") and first.writes & VCC:
        yield 4, "it reads vcc, which a vector instruction wrote"
    if opcode.startswith(_LANE_ACCESS) and first.writes & second.operand(2):
        yield 4, "a vector instruction wrote its lane select"
    if second.unit is Unit.VECTOR and is_dpp(second.instruction):
        if consumed & VECTORS:
            yield 2, "DPP reads a register that was just written"
        if first.writes & EXEC:
            yield 5, "DPP follows a vector write of exec"
    if processor.cdna >= 2 and first.instruction.opcode.startswith("v_dot"):
        if opcode == first.instruction.opcode:
            if first.writes & (second.operand(1) | second.operand(2)):
                yield 3, "it multiplies the result of a dot product"
        elif second.unit is not Unit.MATRIX and first.writes & (second.reads | second.writes):
            yield 3, "it uses the result register of a dot product"
    elif processor.cdna >= 1 and second.unit is Unit.MATRIX:
        if consumed & VECTORS & (~ACCUMULATORS if processor.cdna == 1 else VECTORS):
            yield 2, "a matrix instruction reads a register that was just written"
        if first.writes & EXEC:
            yield 4, "a matrix instruction follows a vector write of exec"


def _forwarding(first: Access, second: Access, processor: Processor) -> Iterator[Need]:
    opcode = second.instruction.opcode
    consumed = first.writes & second.reads
    if consumed and first.transcendental and not second.transcendental:
        yield 1, "it reads the result of a transcendental instruction"
    if first.writes & (second.reads | second.writes) & VECTORS and _moves_result(first, second):
        yield 1, "it uses a register that SDWA or op_sel wrote in part"
    if consumed & SCALARS:
        yield 2, "it reads a scalar register that a vector instruction wrote"
    if opcode.startswith(_LANE_READ) and first.writes & second.operand(1):
        yield 1, "it reads a lane of a register that was just written"
    if opcode.startswith(_LANE_READ + _LANE_ACCESS) and first.writes & EXEC:
        yield 4, "a lane access follows a vector write of exec"
    if processor.cdna >= 4 and opcode.startswith("v_permlane") and consumed & VECTORS:
        yield 2, "it permutes a register that was just written"


def _moves_result(first: Access, second: Access) -> bool:
    instruction = first.instruction
    if instruction.modifiers.get("dst_sel", "DWORD") != "DWORD":
        return True
    if "_mixhi_" in instruction.opcode:
        # LLVM waits only if the first source is f16. Inline asm is held to the manual.
        halves = instruction.modifiers.get("op_sel_hi")
        narrow = isinstance(halves, tuple) and halves[0] == 1
        return narrow or instruction.inline or second.instruction.inline
    selects = instruction.modifiers.get("op_sel")
    return isinstance(selects, tuple) and selects[len(instruction.operands) - 1 :] == (1,)


def _wide_store_data(store: Access) -> int:
    opcode, operands = store.instruction.opcode, store.instruction.operands
    if "_store_" not in opcode or len(operands) < 2:
        return 0
    if "buffer_" in opcode and isinstance(operands[-1].value, Register):
        return 0
    data = store.operand(0 if "buffer_" in opcode else 1)
    return data if data.bit_count() > 4 else 0


def _after_matrix(first: Access, second: Access, processor: Processor) -> Iterator[Need]:
    passes, kind = _matrix_shape(first.instruction, processor)
    if kind == "f64":
        long = 19 if processor.cdna >= 4 else 11
        result, to_memory, overwrite = (6, 9, 6) if passes == 4 else (long, 18, 11)
    else:
        slower = processor.cdna >= 4 and passes > 2
        result = to_memory = overwrite = passes + (2 if kind == "f32" else 3 + slower)
    cause = "it uses the result register of a matrix instruction"
    if second.unit is Unit.MATRIX:
        if first.writes & (second.operand(1) | second.operand(2)):
            yield result, cause
        partly = first.writes & second.operand(3) and first.writes != second.operand(3)
        if partly and kind == _matrix_shape(second.instruction, processor)[1] != "f64":
            yield passes, "its accumulator overlaps the result of a matrix instruction"
    elif second.unit is not Unit.SCALAR:
        if first.writes & second.reads:
            yield result if second.is_valu else to_memory, cause
        if first.writes & second.writes:
            yield overwrite, cause
        if kind == "narrow" and first.operand(3) & second.writes & VECTORS:
            yield passes - 1, "it overwrites the accumulator that a matrix instruction reads"


def _matrix_shape(instruction: Instruction, processor: Processor) -> tuple[int, str]:
    """The passes that a matrix instruction takes, and its pipeline: f64, f32 or narrow."""
    shape = _SHAPE.search(instruction.opcode)
    rows, blocks, inputs = (int(shape[1]), shape[3], shape[4]) if shape else (32, "b", "")
    if inputs == "f64":
        return (4 if rows == 4 else 8), "f64"
    passes = 2 if rows == 4 else rows // 2
    if processor.cdna < 3:
        return passes, "narrow"
    if inputs == "f32":
        return passes, "f32"
    formats = (instruction.modifiers.get("cbsz", 0), instruction.modifiers.get("blgp", 0))
    eight_bit = inputs == "f8f6f4" and any(number in (0, 1) for number in formats)
    return (passes if blocks or eight_bit else passes // 2), "narrow"
