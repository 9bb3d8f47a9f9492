"""Which unit runs an instruction, and which registers it reads and writes.

A set of registers is an integer, with a bit for each scalar register and for each half of a vector
register, so that overlap is a single AND.
"""

from enum import Enum, auto

from samebits.asm.amdgcn import syntax
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.syntax import Instruction, Operand, Register
from samebits.patterns import regex

_FILE_START = {"v": 128, "a": 128 + 2048}
_HALVES = {"l": 1, "h": 2}
SCALARS = (1 << 128) - 1
VECTORS = ~SCALARS
ACCUMULATORS = -1 << _FILE_START["a"]
VCC = 3 << syntax.VCC
EXEC = 3 << syntax.EXEC
M0 = 1 << syntax.M0

_TRANSCENDENTAL = regex(r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos)_")
_TWO_RESULTS = regex(r"v_(\w+_co_|addc_|subb|div_scale_|mad_[iu]64_|swap_|permlane\d+_swap)")
_OLD_CARRY = regex(r"v_(add|sub|subrev)_[iu]32")
_ACCUMULATING = regex(r"v_(dual_)?((pk_)?f?mac_|dot\d+(c|acc)_|writelane|smfmac|swap|\w+_swap)")
_DPP_CONTROL = regex(r"\b(row_|wave_|quad_perm|dpp8)")
_VECTOR_MEMORY = ("global_", "flat_", "scratch_", "buffer_", "tbuffer_", "image_")
_NO_SCALAR_RESULT = ("s_cmp", "s_bitcmp", "s_setreg", "s_setpc", "s_wait", "s_store", "s_cbranch")
_DS_RESULT = regex(r"read|load|rtn|permute|swizzle|append|consume")


class Unit(Enum):
    SCALAR = auto()
    VECTOR = auto()
    MATRIX = auto()
    MEMORY = auto()
    LDS = auto()


_VALU = (Unit.VECTOR, Unit.MATRIX)


class Access:
    __slots__ = ("instruction", "is_valu", "reads", "transcendental", "unit", "writes")

    def __init__(
        self, instruction: Instruction, unit: Unit, reads: int, writes: int, transcendental: bool
    ) -> None:
        self.instruction = instruction
        self.unit = unit
        self.reads = reads
        self.writes = writes
        self.transcendental = transcendental
        self.is_valu = unit in _VALU

    def operand(self, position: int) -> int:
        return registers(self.instruction.operands[position : position + 1])


def registers(operands: tuple[Operand, ...]) -> int:
    found = 0
    for operand in operands:
        register = operand.value
        if not isinstance(register, Register):
            continue
        if register.file == "s":
            found |= ((1 << register.size) - 1) << register.first
        else:
            halves = _HALVES[register.half] if register.half else (1 << 2 * register.size) - 1
            found |= halves << (_FILE_START[register.file] + 2 * register.first)
    return found & ~(1 << syntax.NULL)


def access(instruction: Instruction, processor: Processor) -> Access:
    opcode, operands = instruction.opcode, instruction.operands
    if opcode.startswith("v_"):
        return _vector_access(instruction, processor)
    if opcode.startswith(_VECTOR_MEMORY):
        unit = Unit.MEMORY
        returns = "atomic" in opcode and not {"glc", "sc0", "th"}.isdisjoint(instruction.modifiers)
        to_lds = "lds" in opcode or "lds" in instruction.modifiers
        results = int(returns or ("load" in opcode and not to_lds))
        if returns and opcode.startswith("buffer_"):
            return Access(instruction, unit, registers(operands), registers(operands[:1]), False)
    elif opcode.startswith("ds_"):
        unit, results = Unit.LDS, int(bool(_DS_RESULT.search(opcode)))
    else:
        unit, results = Unit.SCALAR, int(not opcode.startswith(_NO_SCALAR_RESULT))
    reads, writes = registers(operands[results:]), registers(operands[:results])
    return Access(instruction, unit, reads, writes, False)


def result_count(instruction: Instruction, processor: Processor) -> int:
    """How many operands of a vector instruction come before its sources."""
    opcode = instruction.opcode
    if opcode.startswith("v_cmpx_") and processor.major >= 10:
        return 0
    has_carry = len(instruction.operands) == 4 and _OLD_CARRY.match(opcode)
    return 2 if _TWO_RESULTS.match(opcode) or has_carry else 1


def _vector_access(instruction: Instruction, processor: Processor) -> Access:
    opcode, operands = instruction.opcode, instruction.operands
    writes_exec, results = opcode.startswith("v_cmpx_"), result_count(instruction, processor)
    reads, writes = registers(operands[results:]), registers(operands[:results])
    if _ACCUMULATING.match(opcode) or is_dpp(instruction):
        reads |= writes & VECTORS
    if opcode.startswith(("v_div_fmas_", "v_dual_cndmask")):
        reads |= VCC
    if writes_exec:
        writes |= EXEC
    if instruction.dual:
        other = _vector_access(instruction.dual, processor)
        reads, writes = reads | other.reads, writes | other.writes
    unit = Unit.MATRIX if opcode.startswith(("v_mfma_", "v_smfmac_")) else Unit.VECTOR
    return Access(instruction, unit, reads, writes, bool(_TRANSCENDENTAL.match(opcode)))


def is_dpp(instruction: Instruction) -> bool:
    names = " ".join(instruction.modifiers)
    return instruction.encoding.endswith("dpp") or bool(names and _DPP_CONTROL.search(names))
