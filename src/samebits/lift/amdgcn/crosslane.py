"""Lift the instructions that read another lane, or that choose their register at run time."""

import re
from collections.abc import Callable

from samebits.asm.amdgcn.syntax import EXEC, M0, Instruction, Operand, Register
from samebits.errors import Unsupported
from samebits.lift.amdgcn.wave import (
    LANE,
    Wave,
    allow_only,
    flags,
    number,
    operands_of,
    register_of,
    variable,
)
from samebits.semantics.amdgcn import lanes
from samebits.semantics.amdgcn.meaning import Type
from samebits.terms import Term, bv, freedom

DPP_MODIFIERS = frozenset(
    {
        *lanes.DPP_CONTROLS,
        "quad_perm",
        "row_bcast",
        "dpp8",
        "row_mask",
        "bank_mask",
        "bound_ctrl",
        "fi",
    }
)
_SWIZZLE = re.compile(r"swizzle\((\w+),(.*)\)")
# LLVM indexes vectors of at most this many registers.
_LONGEST_TUPLE = 32
_ZERO = bv.const(0, 32)


def through_dpp(wave: Wave, instruction: Instruction, bits: Term) -> tuple[Term, Term]:
    """The first source as DPP delivers it, and whether this lane then writes."""
    if "dpp8" in instruction.modifiers:
        selectors = _packed_list(flags(instruction, "dpp8"), 3)
        source, exists, zero_fills = lanes.dpp8_source(selectors, LANE), bv.TRUE, True
    else:
        source, exists = lanes.dpp_source(_dpp_control(instruction), LANE)
        # The assembler takes bound_ctrl:0 and bound_ctrl:1 alike.
        zero_fills = "bound_ctrl" in instruction.modifiers
    bits, valid = _gather(wave, bits, source, fetches_inactive=bool(number(instruction, "fi")))
    valid &= exists
    masks = number(instruction, "row_mask", 15), number(instruction, "bank_mask", 15)
    enabled = lanes.dpp_writes(*masks, LANE) & (valid | bv.boolean(zero_fills))
    return bv.select(valid, bits, bv.const(0, bits.width)), enabled


def _packed_list(entries: tuple[int, ...], bits: int) -> int:
    return sum(entry << bits * position for position, entry in enumerate(entries))


def _dpp_control(instruction: Instruction) -> int:
    if "quad_perm" in instruction.modifiers:
        return _packed_list(flags(instruction, "quad_perm"), 2)
    for name, base in lanes.DPP_CONTROLS.items():
        if name in instruction.modifiers:
            return base + number(instruction, name)
    if number(instruction, "row_bcast") not in lanes.ROW_BROADCASTS:
        raise Unsupported("DPP without a control")
    return lanes.ROW_BROADCASTS[number(instruction, "row_bcast")]


def _gather(
    wave: Wave, bits: Term, source: Term, *, fetches_inactive: bool = False
) -> tuple[Term, Term]:
    bits, valid = wave.shuffle([bits, bv.TRUE if fetches_inactive else wave.active], source)
    return bits, valid


def _spill_slot(wave: Wave, register: Operand, lane: Term) -> Term:
    """In a device function, a lane that holds a spilled scalar register is a variable."""
    if lane.value is None:
        wave.need_whole_wave()
    return bv.var(f"$v{register_of(register).first}.lane{lane.value}.call{wave.depth}", 32)


def _read_lane(wave: Wave, instruction: Instruction) -> None:
    destination, source, select = operands_of(instruction, 3)
    lane = wave.read(select)
    if wave.setting.whole_wave:
        (value,) = wave.shuffle([wave.read(source)], lane)
    elif (register_of(source).first, lane.value) in wave.setting.spill_lanes:
        value = wave.get(_spill_slot(wave, source, lane))
    else:
        if any(lane.value == spilled for _, spilled in wave.setting.spill_lanes):
            wave.need_whole_wave()  # The spilled lanes may have moved to this register.
        value = wave.read(source)
    wave.emit(wave.write(register_of(destination), value))


def _write_lane(wave: Wave, instruction: Instruction) -> None:
    destination, source, select = operands_of(instruction, 3)
    value, lane = wave.read(source), wave.read(select)
    register = variable("v", register_of(destination).first)
    if wave.setting.whole_wave:
        chosen = bv.eq(LANE, lane & wave.setting.size - 1)
        wave.emit([(register, bv.select(chosen, value, wave.get(register)))])
    else:
        slot = _spill_slot(wave, destination, lane)
        wave.emit([(slot, value), (register, freedom.either(wave.get(register), value))])


def _read_first_lane(wave: Wave, instruction: Instruction) -> None:
    destination, source = operands_of(instruction, 2)
    value = wave.read(source)
    if wave.setting.whole_wave:
        # With no lane active the count is the wave's size, which wraps to lane 0.
        first = bv.ctz(bv.concat(*wave.words(wave.mask_register(EXEC))))
        (value,) = wave.shuffle([value], bv.trunc(first, 32))
    wave.emit(wave.write(register_of(destination), value))


def _count_below(wave: Wave, instruction: Instruction) -> None:
    wave.need_whole_wave()
    destination, mask, start = operands_of(instruction, 3)
    high = "_hi_" in instruction.opcode
    count = lanes.count_below(wave.read(mask), wave.read(start), LANE, high=high)
    wave.emit(wave.write(register_of(destination), count))


def _permute_row(wave: Wave, instruction: Instruction) -> None:
    variable_select = "_var_" in instruction.opcode
    destination, value, *selects = operands_of(instruction, 3 if variable_select else 4)
    crosses = "permlanex" in instruction.opcode
    if variable_select:
        source = (LANE & -16 | wave.read(selects[0]) & 15) ^ 16 * crosses
    else:
        low, high = map(wave.read, selects)
        source = lanes.permlane16_source(low, high, LANE, crosses=crosses)
    fetches_inactive, zero_fills = map(bool, flags(instruction, "op_sel")[:2])
    bits, valid = _gather(wave, wave.read(value), source, fetches_inactive=fetches_inactive)
    enabled = valid | bv.boolean(zero_fills)
    wave.emit(wave.write(register_of(destination), bv.select(valid, bits, _ZERO), enabled))


def _permute_halves(wave: Wave, instruction: Instruction) -> None:
    destination, value = operands_of(instruction, 2)
    if wave.setting.size == 64:
        (bits,) = wave.shuffle([wave.read(value)], LANE ^ 32)
        wave.emit(wave.write(register_of(destination), bits))


def _swap_rows(wave: Wave, instruction: Instruction) -> None:
    """The first register's upper rows trade places with the second's lower rows."""
    first, second = operands_of(instruction, 2)
    distance = 16 if "16" in instruction.opcode else 32
    upper = bv.ne(LANE & distance, 0)
    outgoing = bv.select(upper, wave.read(first), wave.read(second))
    bits, valid = _gather(
        wave, outgoing, LANE ^ distance, fetches_inactive=bool(number(instruction, "fi"))
    )
    bits, enabled = (
        bv.select(valid, bits, _ZERO),
        valid | bv.boolean("bound_ctrl" in instruction.modifiers),
    )
    wave.emit(
        wave.write(register_of(first), bits, enabled & upper)
        + wave.write(register_of(second), bits, enabled & ~upper)
    )


def _backward_permute(wave: Wave, instruction: Instruction) -> None:
    destination, address, value = operands_of(instruction, 3)
    source = (wave.read(address) + number(instruction, "offset")) >> 2
    if wave.setting.mode.processor.major in (10, 11):
        source = LANE & 32 | source & 31
    bits, valid = _gather(wave, wave.read(value), source)
    wave.emit(wave.write(register_of(destination), bv.select(valid, bits, _ZERO)))


def _forward_permute(wave: Wave, instruction: Instruction) -> None:
    destination, address, value = operands_of(instruction, 3)
    target = (wave.read(address) + number(instruction, "offset")) >> 2
    span = 32 if wave.setting.mode.processor.major in (10, 11) else wave.setting.size
    received = bv.var("$received", 32)
    wave.emit([(received, _ZERO)])
    # Where several lanes send to one, the highest wins.
    for sender in range(span):
        bits, to, active = wave.shuffle(
            [wave.read(value), target, wave.active], LANE & -span | sender
        )
        arrives = active & bv.eq((to ^ LANE) & span - 1, 0)
        wave.emit([(received, bv.select(arrives, bits, wave.get(received)))])
    wave.emit(wave.write(register_of(destination), wave.get(received)))


def _swizzle(wave: Wave, instruction: Instruction) -> None:
    destination, value = operands_of(instruction, 2)
    pattern = _swizzle_pattern(instruction.modifiers.get("offset", 0))
    bits, valid = _gather(wave, wave.read(value), lanes.swizzle_source(pattern, LANE))
    wave.emit(wave.write(register_of(destination), bv.select(valid, bits, _ZERO)))


def _swizzle_pattern(offset: object) -> int:
    """The number behind the assembler's `swizzle(...)` macros."""
    if isinstance(offset, int):
        return offset
    macro = _SWIZZLE.fullmatch(str(offset))
    kind, text = macro.groups() if macro else ("", "")
    numbers = tuple(map(int, re.findall(r"\d+", text)))
    if kind == "QUAD_PERM":
        return 0x8000 | _packed_list(numbers, 2)
    if kind == "BITMASK_PERM":
        letters = text.strip('"')[::-1]
        fields = (tuple(int(letter in kept) for letter in letters) for kept in ("pi", "1", "i"))
        return _packed_list(tuple(_packed_list(bits, 1) for bits in fields), 5)
    if kind in ("SWAP", "REVERSE") and len(numbers) == 1:
        return _packed_list((31, 0, numbers[0] - (kind == "REVERSE")), 5)
    if kind == "BROADCAST" and len(numbers) == 2:
        return _packed_list((32 - numbers[0], numbers[1]), 5)
    raise Unsupported(f"the swizzle {offset}")


def move_relative(wave: Wave, instruction: Instruction, *, source: bool, destination: bool) -> None:
    """A move whose source, destination or both are m0 registers further on."""
    to, operand = operands_of(instruction, 2)
    index = wave.get(variable("s", M0))

    def candidates(register: Register) -> list[tuple[Term, Register]]:
        count = (
            min(_LONGEST_TUPLE, 102 - register.first) if register.file == "s" else _LONGEST_TUPLE
        )
        return [
            (bv.eq(index, n), register._replace(first=register.first + n)) for n in range(count)
        ]

    register = register_of(to)
    if source:
        wave.read(operand, Type(32 * register.size))  # Refuses a source of another size.
        value = freedom.any_bits(32 * register.size)
        for chosen, candidate in candidates(register_of(operand)):
            value = bv.select(chosen, bv.concat(*wave.words(candidate)), value)
    else:
        value = wave.read(operand, Type(32 * register.size))
    if register.size > 1 and destination:
        raise Unsupported("a relative write of a register pair")
    wave.emit(
        pair
        for chosen, candidate in (candidates(register) if destination else [(bv.TRUE, register)])
        for pair in wave.write(
            candidate, bv.select(chosen, value, bv.concat(*wave.words(candidate)))
        )
    )


def _relative(source: bool, destination: bool) -> Callable[[Wave, Instruction], None]:
    return lambda wave, move: move_relative(wave, move, source=source, destination=destination)


def _taking(
    lift: Callable[[Wave, Instruction], None], *modifiers: str
) -> Callable[[Wave, Instruction], None]:
    def checked(wave: Wave, instruction: Instruction) -> None:
        allow_only(instruction, frozenset(modifiers))
        lift(wave, instruction)

    return checked


LIFTERS = {
    opcode: lift
    for opcodes, lift in {
        "v_readlane_b32": _taking(_read_lane),
        "v_writelane_b32": _taking(_write_lane),
        "v_readfirstlane_b32": _taking(_read_first_lane),
        "v_mbcnt_lo_u32_b32 v_mbcnt_hi_u32_b32": _taking(_count_below),
        "v_permlane16_b32 v_permlanex16_b32": _taking(_permute_row, "op_sel"),
        "v_permlane16_var_b32 v_permlanex16_var_b32": _taking(_permute_row, "op_sel"),
        "v_permlane64_b32": _taking(_permute_halves),
        "v_permlane16_swap_b32 v_permlane32_swap_b32": _taking(_swap_rows, "fi", "bound_ctrl"),
        "ds_bpermute_b32": _taking(_backward_permute, "offset"),
        "ds_permute_b32": _taking(_forward_permute, "offset"),
        "ds_swizzle_b32": _taking(_swizzle, "offset"),
        "v_movrels_b32 s_movrels_b32 s_movrels_b64": _taking(_relative(True, False)),
        "v_movreld_b32 s_movreld_b32": _taking(_relative(False, True)),
        "v_movrelsd_b32": _taking(_relative(True, True)),
    }.items()
    for opcode in opcodes.split()
}
