"""Lift inline asm, by giving its operands registers and lifting its instructions.

Whatever the register allocator may choose must be safe: an asm that overwrites an operand or a
register without saying so in its constraints is refused.
"""

import re
from typing import NamedTuple

from samebits.asm.amdgcn.access import access, registers
from samebits.asm.amdgcn.instructions import parse_instruction
from samebits.asm.amdgcn.reader import parse
from samebits.asm.amdgcn.syntax import EXEC, Instruction, Operand, Register
from samebits.errors import InputError, Unsupported
from samebits.ir.types import Kind
from samebits.lift.amdgcn.instructions import describe, lift_instruction
from samebits.lift.amdgcn.wave import Setting, Wave, register_of, variables
from samebits.lift.llvm.hooks import TargetCall
from samebits.lift.program import Fence
from samebits.semantics.amdgcn import Mode
from samebits.terms import Term, bv, freedom, substitute
from samebits.terms import variables as variables_in

_PLACEHOLDER = re.compile(r"\$(?:(\d+)|\{(\d+)(?::(\w+))?\}|(\$))")
# Far from the registers that a template would name itself.
_FIRST_FREE = {"v": 512, "a": 128, "s": 48}
_IMMEDIATES = frozenset(["i", "n", "I", "J", "A", "B", "C", "DA", "DB"])


class _Bound(NamedTuple):
    text: str
    register: Register | None
    early: bool = False


def lift(call: TargetCall, mode: Mode) -> list[Term]:
    constraints = [word for word in call.constraints.split(",") if word]
    results = _result_widths(call)
    outputs, inputs = _bind(call, constraints, results)
    instructions = _instructions(call.template, outputs + inputs)
    _check_clobbers(mode, instructions, constraints, outputs, inputs)

    wave = Wave.entering(Setting(mode, call.warp_size, whole_wave=False), call.line)
    wave.emit(wave.write(wave.mask_register(EXEC), bv.const(-1, call.warp_size)))
    for position, bound in enumerate(inputs):
        if bound.register:
            value, width = call.packed(position), 32 * bound.register.size
            filler = bv.sext(value, width) if value.width == 1 else freedom.any_bits(width)
            wave.emit(wave.write(bound.register, bv.insert(filler, 0, value)))
    for instruction in instructions:
        try:
            if "lane" in instruction.opcode or instruction.branch_target:
                raise Unsupported("in inline asm")
            lift_instruction(wave, instruction)
        except Unsupported as error:
            raise Unsupported(describe(instruction, error)) from None
    if any(bound.register and bound.register.file == "s" for bound in outputs):
        mode.assumptions.add("a lane mask that leaves inline asm is only used as a lane mask")
    values = [
        bv.trunc(bv.concat(*variables(bound.register)), width)
        for bound, width in zip(outputs, results, strict=True)
        if bound.register
    ]
    values = _finish(call, wave, values)
    return call.unpack(bv.concat(*values)) if values else []


def _result_widths(call: TargetCall) -> list[int]:
    """The bits of each output."""
    types = call.result_type.fields if call.result_type.kind is Kind.STRUCT else [call.result_type]
    widths = iter(call.result_widths)
    return [sum(next(widths) for _ in range(type.lanes)) for type in types if call.result_widths]


def _bind(
    call: TargetCall, constraints: list[str], results: list[int]
) -> tuple[list[_Bound], list[_Bound]]:
    free = dict(_FIRST_FREE)

    def allocate(constraint: str, width: int) -> _Bound:
        code, early = constraint.lstrip("=&"), "&" in constraint
        if code.startswith("{"):
            return _Bound(code.strip("{}"), _named_register(code), early)
        file = {"r": "s", "VA": "v"}.get(code, code)
        if file not in free:
            raise Unsupported(f"the asm constraint '{constraint}'")
        size = call.warp_size // 32 if (width, file) == (1, "s") else (width + 31) // 32
        first = free[file]
        free[file] += size + -size % 4
        text = f"{file}[{first}:{first + size - 1}]" if size > 1 else f"{file}{first}"
        return _Bound(text, _named_register(text), early)

    written = [word for word in constraints if word.startswith("=")]
    read = [word for word in constraints if word[0] not in "=~"]
    if len(written) != len(results) or len(read) != len(call.arguments):
        raise Unsupported("inline asm whose constraints are not one for each operand")
    outputs, inputs = list(map(allocate, written, results)), []
    for position, constraint in enumerate(read):
        value = call.packed(position)
        if constraint.isdecimal() and int(constraint) < len(outputs):
            inputs.append(outputs[int(constraint)])
        elif constraint in _IMMEDIATES:
            number = call.constant(position)
            inputs.append(_Bound(str(number - (number >> value.width - 1 << value.width)), None))
        else:
            inputs.append(allocate(constraint, value.width))
    return outputs, inputs


def _named_register(code: str) -> Register:
    return register_of(parse_instruction(f"s_nop {code.strip('~{}')}").operands[0])


def _instructions(template: str, operands: list[_Bound]) -> list[Instruction]:
    def spelled(found: re.Match[str]) -> str:
        if found[4]:
            return "$"
        index = int(found[1] or found[2])
        if index >= len(operands):
            raise InputError(f"inline asm has no operand ${index}")
        if found[3]:
            raise Unsupported(f"the asm operand modifier '{found[3]}'")
        return operands[index].text

    try:
        return list(parse(_PLACEHOLDER.sub(spelled, template)).instructions())
    except InputError as error:
        raise InputError(f"in inline asm: {error.message}") from None


def _check_clobbers(
    mode: Mode,
    instructions: list[Instruction],
    constraints: list[str],
    outputs: list[_Bound],
    inputs: list[_Bound],
) -> None:
    def set_of(bounds: list[_Bound]) -> int:
        return registers(tuple(Operand(bound.register) for bound in bounds if bound.register))

    clobbers = (word for word in constraints if re.match(r"~\{([vsa][\d[]|vcc|m0)", word))
    allowed = set_of([*outputs, *(_Bound("", _named_register(word)) for word in clobbers)])
    untied = set_of(inputs) & ~set_of(outputs)
    # An output that is neither early-clobber nor tied may share its register with any input.
    shared = set_of([bound for bound in outputs if not bound.early]) & ~set_of(inputs)
    written = 0
    for instruction in instructions:
        used = access(instruction, mode.processor)
        if written & shared and used.reads & untied:
            raise Unsupported("inline asm reads an input after writing an output that is not '=&'")
        if used.writes & ~allowed:
            raise Unsupported(f"inline asm's {instruction.opcode} writes an undeclared register")
        written |= used.writes


def _finish(call: TargetCall, wave: Wave, values: list[Term]) -> list[Term]:
    """Fold the steps into terms, or hand them on if one has an effect."""
    if any(step.effect not in (None, Fence()) for step in wave.steps):
        for step in wave.steps:
            call.builder.emit(step.assignments, step.effect, step.guard)
        copies = [(call.builder.temporary(value.width), value) for value in values]
        call.builder.emit(copies)
        return [copy for copy, _ in copies]
    operands = set(variables_in(lane for argument in call.arguments for lane in argument))
    held: dict[Term, Term] = {}

    def current(terms: list[Term]) -> list[Term]:
        for register in variables_in(terms):
            if register not in held and register not in operands:
                held[register] = freedom.any_bits(register.width)
        return substitute(terms, held)

    for step in wave.steps:
        new = current([value for _, value in step.assignments])
        held.update(zip((register for register, _ in step.assignments), new, strict=True))
    return current(values)
