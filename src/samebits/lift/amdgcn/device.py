"""Lift a device function under LLVM's calling convention.

Assembly carries neither types nor MODE, which a function inherits. They come from the IR's
declaration where there is one.
"""

from collections.abc import Iterator, Mapping

from samebits.asm.amdgcn import syntax
from samebits.asm.amdgcn.access import access, registers
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.syntax import EXEC, RETURN_LINK, TTMP, Operand, Register
from samebits.errors import Unsupported
from samebits.formats import F32, F64, Environment, Flush
from samebits.ir import module as ir
from samebits.lift import program
from samebits.lift.amdgcn import preserved
from samebits.lift.amdgcn.convention import ARGUMENT_REGISTERS, Convention
from samebits.lift.amdgcn.divergence import lines_that_mix_lanes
from samebits.lift.amdgcn.flow import RETURN_ADDRESS, lift_body
from samebits.lift.amdgcn.launch import BLOCK, HIDDEN_APERTURES, QUEUE, THREAD
from samebits.lift.amdgcn.subroutines import RETURN_LABEL
from samebits.lift.amdgcn.symbols import Symbols
from samebits.lift.amdgcn.wave import SCRATCH_RESOURCE, Setting, Wave, variable
from samebits.lift.program import Block, Signature, Space, Special
from samebits.semantics.amdgcn import Mode
from samebits.semantics.amdgcn import mode as fields
from samebits.terms import Term, bv

_STACK_POINTER = 32
_BLOCK_INDEX = 12
_ARGUMENTS = registers((Operand(Register("v", 0, ARGUMENT_REGISTERS)),))
_LAUNCH_REGISTERS = registers((Operand(Register("s", 4, 12)),))
_OWN_CONVENTION = frozenset({"internal", "private", "amdgpu_gfx"})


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
    if mode.processor.major < 9:
        _pass_apertures(wave, symbols)
    fresh = _read_before_written(instructions, mode.processor)
    specials = _pass_indices(wave, fresh)
    convention = Convention(wave, signature, declared)
    fetches, result, local_bytes = convention.call(symbols.stack_bytes(function))
    if convention.skips_launch_registers and fresh & _LAUNCH_REGISTERS:
        raise Unsupported("inreg arguments in s4 to s15, where LLVM 19 puts them")
    copies = preserved.remember(wave, instructions) if _has_unknown_callers(declared) else {}
    last_line = function.instructions[-1].line if function.instructions else function.line
    steps = (*preserved.checks(copies, last_line), *fetches)
    ending = Block(RETURN_LABEL, steps, result, last_line)
    return program.Function(
        function.name,
        signature,
        tuple(convention.inputs),
        (*lift_body(wave, symbols, function), ending),
        function.line,
        specials=specials,
        frame_bytes=local_bytes,
    )


def _has_unknown_callers(declared: ir.Function | None) -> bool:
    """LLVM may agree on a convention of its own with the callers that it sees."""
    return declared is not None and _OWN_CONVENTION.isdisjoint(declared.header.words)


def _spill_lanes(instructions: list[syntax.Instruction]) -> Iterator[tuple[int, int]]:
    for instruction in instructions:
        match instruction.opcode, [operand.value for operand in instruction.operands]:
            case "v_writelane_b32", [syntax.Register(first=register), _, int(lane)]:
                yield register, lane


def _pass_apertures(wave: Wave, symbols: Symbols) -> None:
    """Before gfx9 no register says where generic addresses have their windows."""
    for first, name, words in (
        (6, "the queue", QUEUE),
        (8, "the hidden arguments", HIDDEN_APERTURES),
    ):
        address = symbols.layout.place(name, Space.CONSTANT, 0)
        symbols.constants.update((address + offset, word) for offset, word in words)
        wave.emit(wave.write(Register("s", first, 2), bv.const(address, 64)))


def _read_before_written(instructions: list[syntax.Instruction], processor: Processor) -> int:
    fresh = written = 0
    for instruction in instructions:
        used = access(instruction, processor)
        fresh, written = fresh | used.reads & ~written, written | used.writes
    return fresh


def _pass_indices(wave: Wave, fresh: int) -> dict[Special, Term]:
    """Fill those registers of the thread's and the block's indices that the function reads."""
    processor, specials = wave.setting.mode.processor, dict[Special, Term]()
    passed: dict[Register, tuple[Special, ...]] = {Register("v", ARGUMENT_REGISTERS): THREAD}
    if processor.major >= 12:
        passed |= {Register("s", TTMP + 9): BLOCK[:1], Register("s", TTMP + 7): BLOCK[1:]}
    else:
        passed |= {Register("s", _BLOCK_INDEX + n): (which,) for n, which in enumerate(BLOCK)}
    for register, indices in passed.items():
        if fresh & registers((Operand(register),)):
            specials |= {which: bv.var(f"${which.value}", 32) for which in indices}
            parts = (bv.trunc(specials[which], 32 // len(indices)) for which in indices)
            wave.emit(wave.write(register, bv.zext(bv.concat(*parts), 32)))
    return specials
