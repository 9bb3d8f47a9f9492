"""Lift a device function under LLVM's calling convention.

Assembly carries neither types nor MODE, which a function inherits. They come from the IR's
declaration where there is one.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from samebits.asm.amdgcn import syntax
from samebits.asm.amdgcn.access import access, registers
from samebits.asm.amdgcn.syntax import EXEC, RETURN_LINK, TTMP, Operand, Register
from samebits.errors import Unsupported
from samebits.formats import F32, F64, Environment, Flush
from samebits.ir import module as ir
from samebits.ir.types import Kind, Type
from samebits.lift import program
from samebits.lift.amdgcn import preserved
from samebits.lift.amdgcn.divergence import lines_that_mix_lanes
from samebits.lift.amdgcn.flow import RETURN_ADDRESS, RETURN_LABEL, lift_body
from samebits.lift.amdgcn.launch import BLOCK, THREAD
from samebits.lift.amdgcn.symbols import Symbols
from samebits.lift.amdgcn.wave import SCRATCH_RESOURCE, Setting, Wave, variable
from samebits.lift.program import Block, Return, Scalar, Signature, Slot, Space, Special, Store
from samebits.semantics.amdgcn import Mode
from samebits.semantics.amdgcn import mode as fields
from samebits.terms import Term, bv, freedom

# v31 carries the thread's indices; further arguments go on the stack.
_ARGUMENT_REGISTERS = 31
_RESULT_REGISTERS = 32
_STACK_POINTER = 32
_BLOCK_INDEX = 12
_SCALAR_ARGUMENTS = 30
_UNSTATED_FRAME_BYTES = 1024
_ARGUMENTS = registers((Operand(Register("v", 0, _ARGUMENT_REGISTERS)),))
_OWN_CONVENTION = frozenset({"internal", "private", "amdgpu_gfx"})
_UNSUPPORTED_PASSING = ("byval", "byref", "inalloca")


class _Part(NamedTuple):
    """Where one lane of a value lies among consecutive registers."""

    start: int
    width: int


def mode_from_attributes(mode: Mode, environment: Environment, words: Mapping[str, str]) -> Mode:
    """The MODE that LLVM expects a function with these attributes to run under."""
    for format in (F32, F64):
        output, input = (how is Flush.PRESERVE_SIGN for how in environment.mode(format))
        mode = mode.with_denormals(format, flush_inputs=input, flush_outputs=output)
    for attribute, bit in (("amdgpu-ieee", fields.IEEE), ("amdgpu-dx10-clamp", fields.DX10_CLAMP)):
        mode = mode.with_field(bit, 1, words.get(attribute) != "false")
    return mode


def lift_device_function(
    symbols: Symbols,
    function: syntax.Function,
    mode: Mode,
    size: int,
    signature: Signature,
    declared: ir.Function | None,
) -> program.Function:
    if declared:
        mode = mode_from_attributes(mode, declared.environment, declared.header.attributes)
    instructions = list(symbols.instructions_from(function))
    opcodes = {instruction.opcode for instruction in instructions}
    setting = Setting(
        mode,
        size,
        whole_wave=False,
        constants=symbols.constants,
        finds_macros=any("div_scale" in opcode for opcode in opcodes),
        spill_lanes=frozenset(_spill_lanes(instructions)),
        mixing_lines=frozenset(
            lines_that_mix_lanes(function, mode.processor, _ARGUMENTS) if declared else ()
        ),
    )
    if any("exec" in opcode or "cmpx" in opcode or "lane" in opcode for opcode in opcodes):
        mode.assumptions.add("all lanes of the wave call the function with the same arguments")
    wave = Wave.entering(setting, function.line)
    wave.emit(wave.write(wave.mask_register(EXEC), bv.const(-1, size)))
    wave.emit(wave.write(RETURN_LINK, RETURN_ADDRESS))
    wave.emit([(variable("s", _STACK_POINTER), bv.const(0, 32))])
    if not mode.processor.has_architected_scratch:
        wave.emit((variable("s", n), word) for n, word in enumerate(SCRATCH_RESOURCE))
    specials = _pass_indices(wave, instructions)
    inputs, stack_bytes = _pass_arguments(wave, signature, declared)
    result = _result(mode, signature, declared)
    copies = preserved.remember(wave, instructions) if _has_unknown_callers(declared) else {}
    uses_stack = any(opcode.startswith(("scratch_", "buffer_")) for opcode in opcodes)
    frame_bytes = function.scratch_bytes
    if frame_bytes is None:
        frame_bytes = _UNSTATED_FRAME_BYTES * uses_stack
    last_line = function.instructions[-1].line if function.instructions else function.line
    ending = Block(RETURN_LABEL, preserved.checks(copies, last_line), result, last_line)
    return program.Function(
        function.name,
        signature,
        inputs,
        (*lift_body(wave, symbols, function), ending),
        function.line,
        specials=specials,
        frame_bytes=frame_bytes + stack_bytes,
    )


def _has_unknown_callers(declared: ir.Function | None) -> bool:
    """LLVM may agree on a convention of its own with the callers that it sees."""
    return declared is not None and _OWN_CONVENTION.isdisjoint(declared.header.words)


def _spill_lanes(instructions: list[syntax.Instruction]) -> Iterator[tuple[int, int]]:
    for instruction in instructions:
        match instruction.opcode, [operand.value for operand in instruction.operands]:
            case "v_writelane_b32", [syntax.Register(first=register), _, int(lane)]:
                yield register, lane


def _pass_indices(wave: Wave, instructions: list[syntax.Instruction]) -> dict[Special, Term]:
    """Fill those registers of the thread's and the block's indices that the function reads."""
    processor, specials = wave.setting.mode.processor, dict[Special, Term]()
    passed: dict[Register, tuple[Special, ...]] = {Register("v", _ARGUMENT_REGISTERS): THREAD}
    if processor.major >= 12:
        passed |= {Register("s", TTMP + 9): BLOCK[:1], Register("s", TTMP + 7): BLOCK[1:]}
    else:
        passed |= {Register("s", _BLOCK_INDEX + n): (which,) for n, which in enumerate(BLOCK)}
    fresh = written = 0
    for instruction in instructions:
        used = access(instruction, processor)
        fresh, written = fresh | used.reads & ~written, written | used.writes
    for register, indices in passed.items():
        if fresh & registers((Operand(register),)):
            specials |= {which: bv.var(f"${which.value}", 32) for which in indices}
            parts = (bv.trunc(specials[which], 32 // len(indices)) for which in indices)
            wave.emit(wave.write(register, bv.zext(bv.concat(*parts), 32)))
    return specials


def _pass_arguments(
    wave: Wave, signature: Signature, declared: ir.Function | None
) -> tuple[tuple[Slot, ...], int]:
    mode, inputs = wave.setting.mode, list[Term]()
    vectors, scalars = list[Term](), list[Term]()
    for position, parameter in enumerate(signature.parameters):
        known = declared.header.parameters[position] if declared else None
        attributes = known.attributes if known else ()
        if any(word.startswith(_UNSUPPORTED_PASSING) for word in attributes):
            raise Unsupported(f"the argument {parameter.name}, which is passed in memory")
        parts = _parts(mode, parameter.lanes, known.type if known else None, declared)
        words = [freedom.any_bits(32) for _ in range(_word_count(parts))]
        for part in parts:
            inputs.append(bv.var(f"$argument{len(inputs)}", part.width))
            value = inputs[-1]
            if "signext" in attributes or "zeroext" in attributes:
                value = bv.resize(value, max(part.width, 32), signed="signext" in attributes)
            _place(words, part.start, value)
        (scalars if "inreg" in attributes else vectors).extend(words)
    first = 0 if mode.processor.has_architected_scratch else 16
    if first + len(scalars) > _SCALAR_ARGUMENTS or (len(scalars) > 4 and not first):
        raise Unsupported("this many inreg arguments")
    wave.emit((variable("s", first + n), word) for n, word in enumerate(scalars))
    wave.emit((variable("v", n), word) for n, word in enumerate(vectors[:_ARGUMENT_REGISTERS]))
    on_stack = vectors[_ARGUMENT_REGISTERS:]
    for n, word in enumerate(on_stack):
        wave.emit(effect=Store(Space.LOCAL, bv.const(4 * n, 32), (Slot(word),), 4))
    return tuple(map(Slot, inputs)), 4 * len(on_stack)


def _result(mode: Mode, signature: Signature, declared: ir.Function | None) -> Return:
    parts = _parts(mode, signature.result, declared.header.result if declared else None, declared)
    if _word_count(parts) > _RESULT_REGISTERS:
        raise Unsupported("a result too large for registers")
    values = []
    for start, width in parts:
        words = (variable("v", n) for n in range(start // 32, (start + width + 31) // 32))
        values.append(Slot(bv.extract(bv.concat(*words), start % 32, width)))
    return Return(tuple(values))


def _place(words: list[Term], start: int, value: Term) -> None:
    span = slice(start // 32, (start + value.width + 31) // 32)
    words[span] = bv.split(bv.insert(bv.concat(*words[span]), start % 32, value), 32)


def _word_count(parts: Sequence[_Part]) -> int:
    return (parts[-1].start + parts[-1].width + 31) // 32 if parts else 0


def _parts(
    mode: Mode, lanes: Sequence[Scalar], type: Type | None, declared: ir.Function | None
) -> list[_Part]:
    """Each lane starts a register, but a vector's 16-bit lanes go two to one from gfx8 on."""
    follows = _follows_in_vector(type, declared) if type and declared else []
    if len(follows) != len(lanes):
        follows = [n > 0 and lane == lanes[n - 1] for n, lane in enumerate(lanes)]
    parts, end = [], 0
    for lane, continues in zip(lanes, follows, strict=True):
        if lane.width == 16 and mode.processor.major < 8 and lane.format:
            raise Unsupported("16-bit float arguments and results before gfx8")
        packs = continues and lane.width == 16 and mode.processor.major >= 8
        parts.append(_Part(end if packs else end + -end % 32, lane.width))
        end = parts[-1].start + lane.width
    return parts


def _follows_in_vector(type: Type, declared: ir.Function) -> list[bool]:
    """For each lane of a type, whether it continues a vector."""
    follows, pending = list[bool](), [type]
    while pending:
        current = declared.module.resolve(pending.pop())
        if current.kind is Kind.STRUCT:
            pending += reversed(current.fields)
        elif current.kind is Kind.ARRAY and current.element:
            pending += [current.element] * current.count
        else:
            follows += [n > 0 for n in range(current.lanes)]
    return follows
