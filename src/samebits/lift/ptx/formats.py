"""Tells which parameters hold floating-point values, since LLVM declares them as plain bits.

The answer only decides how `run` reads a decimal argument and prints a result.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from samebits.asm.ptx.syntax import Address, Function, Instruction, Operand, Variable, names_in
from samebits.formats import Format
from samebits.lift.ptx.decode import form_of
from samebits.semantics.ptx import TYPES
from samebits.semantics.ptx.types import Type

_Key = tuple[Variable | None, str]
_CARRIERS = ("mov", "selp", "prmt", "ld", "st", "and", "or", "xor")


def parameter_formats(function: Function) -> dict[Variable, Format]:
    """The format of each parameter and result whose nearest floating-point uses all agree."""
    used_as, copies = _uses(function)
    fields_of: dict[Variable | None, list[_Key]] = defaultdict(list)
    for key in dict.fromkeys([*copies, *used_as]):
        fields_of[key[0]].append(key)
    found = {}
    for variable in function.parameters + function.results:
        declared = TYPES.get(variable.type)
        fields = [_nearest(key, used_as, copies) for key in fields_of[variable]]
        formats = fields[0] if fields and all(each == fields[0] for each in fields) else set()
        if declared is not None and declared.format is not None:
            found[variable] = declared.format
        elif len(formats) == 1 and variable.type.startswith("b"):
            found[variable] = formats.pop()
    return found


def _uses(function: Function) -> tuple[dict[_Key, set[Format]], dict[_Key, list[_Key]]]:
    """The formats in which each register or field is used, and what it is copied to or from."""
    used_as: dict[_Key, set[Format]] = defaultdict(set)
    copies: dict[_Key, list[_Key]] = defaultdict(list)
    for instruction in function.instructions:
        operands = [_keys(instruction, operand) for operand in instruction.operands]
        typed: Iterable[tuple[list[_Key], Type | None]] = ()
        if instruction.opcode in _CARRIERS and _stays_in_registers(instruction):
            keys = [*chain(*operands[: 2 if instruction.opcode == "mov" else 3])]
            for key in keys:
                copies[key] += keys
            typed = [(keys, next(filter(None, map(TYPES.get, instruction.modifiers)), None))]
        elif form := form_of(instruction):
            typed = zip(operands, form.results[:1] + form.operands, strict=False)
        for keys, type in typed:
            for key in keys:
                used_as[key].update([type.format] if type and type.format else [])
    return used_as, copies


def _stays_in_registers(instruction: Instruction) -> bool:
    in_memory = instruction.opcode in ("ld", "st")
    return not in_memory or any(word.startswith("param") for word in instruction.modifiers)


def _keys(instruction: Instruction, operand: Operand) -> list[_Key]:
    if isinstance(operand, Address) and operand.base:
        return [(instruction.variable(operand.base.name), f"+{operand.offset}")]
    names = names_in(operand)
    return [(instruction.variable(name.name), name.name) for name in names if name.name != "_"]


def _nearest(
    start: _Key, used_as: dict[_Key, set[Format]], copies: dict[_Key, list[_Key]]
) -> set[Format]:
    seen, ring = {start}, {start}
    for _ in range(8):
        if formats := {format for key in ring for format in used_as[key]}:
            return formats
        ring = {other for key in ring for other in copies[key]} - seen
        seen |= ring
    return set()
