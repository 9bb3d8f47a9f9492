"""Lift the scalar unit: arithmetic, lane masks, MODE, barriers and waits."""

import re

from samebits.asm.amdgcn.access import VECTORS, registers
from samebits.asm.amdgcn.instructions import parse_integer
from samebits.asm.amdgcn.syntax import EXEC, M0, Instruction, Operand, Register, Symbol
from samebits.errors import Unsupported
from samebits.lift.amdgcn.wave import (
    MODE,
    SCC,
    Assignments,
    UnknownInstruction,
    Wave,
    allow_only,
    operands_of,
    register_of,
    variable,
    variables,
)
from samebits.lift.program import LOCAL_WINDOW, SHARED_WINDOW, Barrier, Trap, Undefined
from samebits.semantics.amdgcn import MEANINGS
from samebits.semantics.amdgcn import mode as fields
from samebits.semantics.amdgcn.meaning import MASK, Type
from samebits.semantics.amdgcn.scalar import BITWISE
from samebits.terms import Term, bv

# These order, delay or hint, and every step here is complete before the next begins.
FENCES = ("s_wait", "buffer_wb", "buffer_inv", "buffer_gl", "global_wb", "global_inv")
NO_EFFECT = (
    *("s_nop", "v_nop", "s_wait_alu", "s_waitcnt_depctr", "s_delay_alu", "s_clause", "s_sleep"),
    *("s_inst_prefetch", "s_set_inst_prefetch", "s_prefetch", "s_icache_inv", "s_dcache_"),
    *("s_setprio", "s_code_end", "s_singleuse", "s_gl1_inv"),
)
_HAS_SIGNALLED = bv.var("$signalled", 1)
_SAVE_EXEC = re.compile(r"s_(\w+)_(save|wr)exec_b(32|64)")
_BITWISE = re.compile(r"s_(\w+)_b(32|64)")
_SHORT_IMMEDIATE = re.compile(r"s_(mov|cmov|add|mul|cmp)k_(\w+)")
_WITH_LITERAL = re.compile(r"s_fma[am]k_")
_READS_DESTINATION = ("s_cmov_", "s_bitset", "s_fmac_")
_MEMORY_BASES = re.compile(r"hwreg\(HW_REG_SH_MEM_BASES, *(0|16), *16\)")
_HARDWARE_REGISTER = re.compile(r"hwreg\((?:HW_REG_(?:WAVE_)?MODE|1)(?:,(\d+),(\d+))?\)")


def lift_scalar(wave: Wave, instruction: Instruction) -> None:
    opcode = instruction.opcode
    allow_only(instruction, frozenset())
    if opcode.startswith("s_") and registers(instruction.operands) & VECTORS:
        raise Unsupported("a vector register in a scalar instruction")
    if opcode in ("s_barrier", "s_barrier_signal", "s_barrier_wait"):
        _barrier(wave, instruction)
    elif opcode == "s_trap":
        wave.emit(effect=Trap())
    elif opcode == "s_sendmsg" and "MSG_DEALLOC_VGPRS" in instruction.text:
        pass
    elif opcode == "s_getpc_b64":
        # Symbols are resolved as if each s_getpc stood just before address 0.
        wave.emit(wave.write(register_of(*operands_of(instruction, 1)), bv.const(0, 64)))
    elif opcode in ("s_set_gpr_idx_on", "s_set_gpr_idx_off"):
        _set_indexing(wave, instruction)
    elif opcode.startswith(("s_setreg", "s_getreg", "s_denorm_mode", "s_round_mode")):
        _access_mode(wave, instruction)
    elif (saving := _SAVE_EXEC.fullmatch(opcode)) and saving[1] in BITWISE:
        _change_exec(wave, instruction, saving[1], int(saving[3]), saves_old=saving[2] == "save")
    else:
        _compute(wave, *_normalised(instruction))


def _barrier(wave: Wave, instruction: Instruction) -> None:
    """From gfx12 on a wave first signals, and then waits."""
    if any(operand.value not in (-1, 0xFFFF) for operand in instruction.operands):
        raise Unsupported("a named barrier")
    if instruction.opcode == "s_barrier_signal":
        wave.emit([(_HAS_SIGNALLED, bv.TRUE)])
        return
    if instruction.opcode == "s_barrier_wait":
        reason = "a wave waits at a barrier that it has not signalled"
        wave.emit([(_HAS_SIGNALLED, bv.FALSE)], Undefined(reason), ~wave.get(_HAS_SIGNALLED))
    wave.emit(effect=Barrier())


def _normalised(instruction: Instruction) -> tuple[str, list[Operand]]:
    """Spell out the operands that a short form leaves implicit."""
    opcode, operands = instruction.opcode, list(instruction.operands)
    if (short := _SHORT_IMMEDIATE.fullmatch(opcode)) and operands:
        kind, suffix = short.groups()
        opcode = f"s_{kind}_b32" if kind.endswith("mov") else f"s_{kind}_{suffix}"
        if isinstance(immediate := operands[-1].value, int):
            sign = 0 if suffix.endswith("u32") else 0x8000
            operands[-1] = Operand((immediate & 0xFFFF ^ sign) - sign)
        if kind in ("add", "mul"):
            operands.insert(0, operands[0])
    if opcode.startswith(_READS_DESTINATION):
        operands += operands[:1]
    return _WITH_LITERAL.sub("s_fma_", opcode.replace("s_fmac_", "s_fma_")), operands


def _compute(wave: Wave, opcode: str, operands: list[Operand]) -> None:
    meaning = MEANINGS.get(opcode)
    if meaning is None:
        raise UnknownInstruction
    expected = sum(type != MASK for type in meaning.results + meaning.operands)
    if len(operands) != expected or any(item.negated or item.absolute for item in operands):
        raise Unsupported(f"these operands: {expected} plain ones belong")
    destination = None if meaning.results[0] == MASK else register_of(operands.pop(0))
    given = iter(operands)
    sources = [
        wave.get(SCC) if type == MASK else bv.trunc(wave.read(next(given), type), type.width)
        for type in meaning.operands
    ]
    results = meaning(wave.mode if _uses_floats(opcode) else wave.setting.mode, *sources)
    assignments: Assignments = [(SCC, results[-1])] if meaning.results[-1] == MASK else []
    if destination is None:
        wave.emit(assignments)
        return
    bit = _lane_bit(wave, opcode, operands) if destination.size == wave.mask_words else None
    is_copy = opcode.startswith("s_mov_")
    origin = wave.origins.value(bv.split(sources[0], 32)) if wave.origins and is_copy else None
    assignments += wave.write(destination, bv.zext(results[0], max(results[0].width, 32)))
    wave.emit(assignments + ([] if bit is None else wave.with_shadow(destination, bit)))
    if wave.origins and origin:
        wave.origins.record(variables(destination), origin)


def _uses_floats(opcode: str) -> bool:
    return "_f16" in opcode or "_f32" in opcode


def _lane_bit(wave: Wave, opcode: str, operands: list[Operand]) -> Term | None:
    """This lane's bit of the result, if the instruction treats known masks bit by bit."""
    bitwise = _BITWISE.fullmatch(opcode)
    if not bitwise or not wave.setting.whole_wave:
        return None
    bits = [bit for operand in operands if (bit := wave.shadow_of(operand)) is not None]
    if len(bits) != len(operands):
        return None
    if bitwise[1] in BITWISE:
        return BITWISE[bitwise[1]](*bits)
    if bitwise[1] == "cselect":
        return bv.select(wave.get(SCC), *bits)
    return {"mov": bits[0], "not": ~bits[0]}.get(bitwise[1])


def _change_exec(
    wave: Wave, instruction: Instruction, operation: str, width: int, *, saves_old: bool
) -> None:
    destination, source = operands_of(instruction, 2)
    register, saved = Register("s", EXEC, width // 32), register_of(destination)
    old = bv.concat(*wave.words(register))
    new = BITWISE[operation](wave.read(source, Type(width)), old)
    old_bit, source_bit = wave.shadow_of(Operand(register)), wave.shadow_of(source)
    assignments = wave.write(saved, old if saves_old else new) + wave.write(register, new)
    if old_bit is not None and source_bit is not None:
        new_bit = BITWISE[operation](source_bit, old_bit)
        assignments += wave.with_shadow(saved, old_bit if saves_old else new_bit)
        assignments += wave.with_shadow(register, new_bit)
    wave.emit([*dict(assignments).items(), (SCC, bv.ne(new, 0))])


def _set_indexing(wave: Wave, instruction: Instruction) -> None:
    wave.indexed = ()
    if instruction.opcode.endswith("_on"):
        index, _ = operands_of(instruction, 2)
        wave.indexed = tuple(re.findall(r"SRC\d|DST", instruction.text)) or ("?",)
        wave.emit([(variable("s", M0), wave.read(index) & 0xFF)])


def _access_mode(wave: Wave, instruction: Instruction) -> None:
    opcode, old = instruction.opcode, wave.get(MODE)
    if opcode.endswith("_mode"):
        start = fields.DENORMALS if "denorm" in opcode else fields.ROUNDING
        value = bv.trunc(wave.read(operands_of(instruction, 1)[0]), 4)
        wave.emit([(MODE, bv.insert(old, start, value))])
        return
    first, second = operands_of(instruction, 2)
    if opcode == "s_setreg_b32" and "_FLAT_SCR_" in instruction.text:
        return  # Scratch addresses are offsets here, and need no base.
    if opcode == "s_getreg_b32" and (bases := _MEMORY_BASES.search(instruction.text)):
        window = SHARED_WINDOW if bases[1] == "16" else LOCAL_WINDOW
        wave.emit(wave.write(register_of(first), bv.const(window >> 48, 32)))
        return
    start, width = _mode_field(second if opcode == "s_getreg_b32" else first)
    if opcode == "s_getreg_b32":
        wave.emit(wave.write(register_of(first), bv.zext(bv.extract(old, start, width), 32)))
    else:
        wave.emit([(MODE, bv.insert(old, start, bv.trunc(wave.read(second), width)))])


def _mode_field(operand: Operand) -> tuple[int, int]:
    found = isinstance(operand.value, Symbol) and _HARDWARE_REGISTER.fullmatch(operand.value.text)
    if not found:
        raise Unsupported("a hardware register other than MODE")
    start, width = parse_integer(found[1] or "0") or 0, parse_integer(found[2] or "32") or 0
    if not 0 < width <= 32 - start:
        raise Unsupported("a field outside MODE")
    return start, width
