"""Lift a kernel: the registers that the hardware sets up, then its body for whole waves.

The order of the initial registers is that of AMDGPUUsage, "Initial Kernel Execution State".
"""

import math
from collections.abc import Iterable, Mapping

from samebits.asm.amdgcn import syntax
from samebits.asm.amdgcn.metadata import Argument, kernel_metadata
from samebits.asm.amdgcn.syntax import EXEC, TTMP, Instruction, Operand, Register
from samebits.errors import InputError, Unsupported
from samebits.lift import program
from samebits.lift.amdgcn import launch
from samebits.lift.amdgcn.flow import lift_body
from samebits.lift.amdgcn.subroutines import RETURN_LABEL
from samebits.lift.amdgcn.symbols import DYNAMIC_STACK_BYTES, Symbols
from samebits.lift.amdgcn.wave import (
    LANE,
    LAUNCHED,
    LIVE,
    SCRATCH_RESOURCE,
    Setting,
    Wave,
    variable,
)
from samebits.lift.program import Block, Exit, Parameter, Scalar, Signature, Slot, Space, Special
from samebits.semantics.amdgcn import Mode
from samebits.semantics.amdgcn import mode as fields
from samebits.terms import Term, bv

MAX_ARGUMENT_BYTES = 1 << 16
# A scalar load may read this far past the last argument.
_OVERREAD = 64
_VGPR_GRANULE = 4
_MODE_FIELDS = {
    "float_round_mode_32": (fields.ROUNDING, 0),
    "float_round_mode_16_64": (fields.ROUNDING + 2, 0),
    "float_denorm_mode_32": (fields.DENORMALS, 0),
    "float_denorm_mode_16_64": (fields.DENORMALS + 2, 3),
    "dx10_clamp": (fields.DX10_CLAMP, 1),
    "ieee_mode": (fields.IEEE, 1),
    "fp16_overflow": (fields.FP16_OVERFLOW, 0),
}
"""Each descriptor field's place in MODE, and the assembler's default."""


def lift_kernel(
    symbols: Symbols, function: syntax.Function, mode: Mode, size: int, signature: Signature | None
) -> program.Function:
    return _Kernel(symbols, function, mode, size).lift(signature)


class _Kernel:
    def __init__(self, symbols: Symbols, function: syntax.Function, mode: Mode, size: int) -> None:
        self.symbols = symbols
        self.function = function
        self.descriptor: Mapping[str, int | str] = symbols.module.descriptors[function.name]
        self.metadata = kernel_metadata(symbols.module, function.name)
        self.specials = {Special.LANE: LANE, Special.LIVE: LIVE}
        self.presets: list[tuple[int, Term]] = []
        bits = sum(self.field(name, usual) << at for name, (at, usual) in _MODE_FIELDS.items())
        instructions = list(symbols.instructions_from(function))
        setting = Setting(
            mode.with_field(0, 32, bits),
            size,
            whole_wave=True,
            idle_lanes_stay_idle=not any(map(_may_wake_idle_lanes, instructions)),
            constants=symbols.constants,
            finds_macros=any("div_scale" in instruction.opcode for instruction in instructions),
        )
        self.wave = Wave.entering(setting, function.line)

    def field(self, name: str, default: int = 0) -> int:
        value = self.descriptor.get(name, default)
        if not isinstance(value, int):
            raise Unsupported(f".amdhsa_{name}, an expression that only a linker could settle")
        return value

    def special(self, which: Special) -> Term:
        return self.specials.setdefault(which, bv.var(f"${which.value}", 32))

    def lift(self, signature: Signature | None) -> program.Function:
        self._check_allocation()
        explicit = [argument for argument in self.metadata.arguments if not argument.hidden]
        signature = signature or Signature(tuple(map(_parameter, explicit, range(len(explicit)))))
        inputs, arguments = self._arguments(explicit, signature)
        self._set_up_scalars(arguments)
        self._set_up_lanes()
        blocks = [
            *lift_body(self.wave, self.symbols, self.function),
            Block(RETURN_LABEL, (), Exit()),
        ]
        x, y, z = (*(self.metadata.required_block or ()), 0, 0, 0)[:3]
        return program.Function(
            self.function.name,
            signature,
            inputs,
            tuple(blocks),
            self.function.line,
            is_kernel=True,
            specials=self.specials,
            frame_bytes=self._frame_bytes(),
            shared_bytes=self.field("group_segment_fixed_size"),
            has_dynamic_shared=self._has_dynamic_shared(),
            required_block=(x, y, z) if x else None,
            max_block_threads=self.metadata.max_block_size,
            presets=tuple(self.presets),
        )

    def _check_allocation(self) -> None:
        """The assembler lets code name registers that the descriptor does not ask for."""
        limit = self.descriptor.get("next_free_vgpr")
        if not isinstance(limit, int):
            return
        granted = -(-max(limit, 1) // _VGPR_GRANULE) * _VGPR_GRANULE
        for instruction in self.function.instructions:
            values = (operand.value for operand in instruction.operands)
            vectors = (each for each in values if isinstance(each, Register) and each.file == "v")
            last = max((each.first + each.size - 1 for each in vectors), default=0)
            if last >= granted:
                message = f"it uses v{last}, but .amdhsa_next_free_vgpr is {limit}"
                raise InputError(message, line=instruction.line)

    def _has_dynamic_shared(self) -> bool:
        """Assembly has lost the names of its LDS variables, so go by what it lacks."""
        if any(argument.kind == "hidden_dynamic_lds_size" for argument in self.metadata.arguments):
            return True
        opcodes = (item.opcode for item in self.symbols.instructions_from(self.function))
        stores = any(opcode.startswith(("ds_write", "ds_store")) for opcode in opcodes)
        return stores and not self.field("group_segment_fixed_size")

    def _frame_bytes(self) -> int:
        fixed = self.descriptor.get("private_segment_fixed_size", 0)
        size = fixed if isinstance(fixed, int) else self.function.scratch_bytes or 0
        return size + DYNAMIC_STACK_BYTES * (self.descriptor.get("uses_dynamic_stack") == 1)

    def _arguments(
        self, explicit: list[Argument], signature: Signature
    ) -> tuple[tuple[Slot, ...], list[Term]]:
        if len(signature.parameters) != len(explicit):
            count = len(signature.parameters)
            raise InputError(f"the kernel takes {len(explicit)} arguments, not {count}")
        size = max((a.offset + a.size for a in self.metadata.arguments), default=0)
        if size > MAX_ARGUMENT_BYTES or any(a.offset < 0 for a in self.metadata.arguments):
            raise InputError(f"a kernel's arguments must lie within {MAX_ARGUMENT_BYTES} bytes")
        inputs: list[Slot] = []
        placed = [
            (argument.offset, launch.hidden_argument(argument.kind, self.special))
            for argument in self.metadata.arguments
            if argument.kind in launch.HIDDEN_OFFSETS
        ]
        for argument, parameter in zip(explicit, signature.parameters, strict=True):
            offset = 0
            for lane in parameter.lanes:
                inputs.append(Slot(bv.var(f"$argument{len(inputs)}", lane.width)))
                width = 1 << ((lane.width - 1) // 8).bit_length()
                offset += -offset % width
                placed.append((argument.offset + offset, inputs[-1].bits))
                offset += width
            if offset > argument.size:
                raise InputError(f"the argument {parameter.name} has only {argument.size} bytes")
        return tuple(inputs), launch.words_of(placed, size + _OVERREAD)

    def _pointer_to(self, name: str, words: list[Term]) -> list[Term]:
        address = self.symbols.layout.place(name, Space.CONSTANT, 4 * len(words))
        placed = {address + 4 * n: word for n, word in enumerate(words)}
        self.symbols.constants.update(placed)
        self.presets += [(at, word) for at, word in placed.items() if word.value != 0]
        return [bv.const(address, 32), bv.const(0, 32)]

    def _set_up_scalars(self, arguments: list[Term]) -> None:
        zero, words = bv.const(0, 32), list[Term]()
        if self.field("user_sgpr_private_segment_buffer"):
            words += SCRATCH_RESOURCE
        if self.field("user_sgpr_dispatch_ptr"):
            packet = launch.words_of(launch.dispatch_packet(self.special), launch.PACKET_BYTES)
            words += self._pointer_to("the dispatch packet", packet)
        if self.field("user_sgpr_queue_ptr"):
            words += self._pointer_to(
                "the queue", launch.words_of(launch.QUEUE, launch.QUEUE_BYTES)
            )
        if self.field("user_sgpr_kernarg_segment_ptr"):
            words += self._pointer_to("the kernel's arguments", arguments)
        for name, count in (
            ("dispatch_id", 2),
            ("flat_scratch_init", 2),
            ("private_segment_size", 1),
        ):
            words += [zero] * (count * bool(self.field(f"user_sgpr_{name}")))
        first = self.field("user_sgpr_kernarg_preload_offset")
        words += arguments[first : first + self.field("user_sgpr_kernarg_preload_length")]

        x, y, z = map(self.special, launch.BLOCK)
        system = [
            block
            for block, axis in zip((x, y, z), "xyz", strict=True)
            if self.field(f"system_sgpr_workgroup_id_{axis}", axis == "x")
        ]
        if self.field("system_sgpr_workgroup_info"):
            raise Unsupported(".amdhsa_system_sgpr_workgroup_info")
        system += [zero] * bool(self.field("system_sgpr_private_segment_wavefront_offset"))
        self._assign(0, words)
        self._assign(self.field("user_sgpr_count", len(words)), system)
        if self.wave.mode.processor.major >= 12:
            self._assign(TTMP + 7, [y | z << 16, self.special(Special.WARP) << 25, x])

    def _assign(self, first: int, words: Iterable[Term]) -> None:
        self.wave.emit((variable("s", first + n), word) for n, word in enumerate(words))

    def _set_up_lanes(self) -> None:
        wave, mode = self.wave, self.wave.setting.mode
        threads = [*map(self.special, launch.THREAD[: self.field("system_vgpr_workitem_id") + 1])]
        if mode.processor.packs_thread_ids:
            threads = [bv.zext(bv.concat(*(bv.trunc(index, 10) for index in threads)), 32)]
        wave.emit((variable("v", n), index) for n, index in enumerate(threads))
        required = self.metadata.required_block
        fills_waves = bool(required) and math.prod(required or ()) % wave.setting.size == 0
        live = bv.TRUE if fills_waves else LAUNCHED
        bits = bv.const(-1, wave.setting.size) if fills_waves else wave.ballot(live)
        register = wave.mask_register(EXEC)
        wave.emit(wave.write(register, bits) + wave.with_shadow(register, live))


def _may_wake_idle_lanes(instruction: Instruction) -> bool:
    """Compiled control flow only narrows EXEC and widens it again, by these forms alone."""
    opcode, operands = instruction.opcode, instruction.operands
    target = operands[0].value if operands else None
    is_exec = isinstance(target, Register) and target.file == "s" and target.first >= EXEC
    if not (is_exec or "exec_b" in opcode):
        return False
    ordinary = opcode.startswith(("s_and", "s_or_b", "s_or_save", "s_xor_b", "s_mov_b"))
    return not ordinary or not all(map(_is_register, operands))


def _is_register(operand: Operand) -> bool:
    return isinstance(operand.value, Register)


def _parameter(argument: Argument, position: int) -> Parameter:
    name = argument.name or f"arg{position}"
    if argument.kind in ("global_buffer", "dynamic_shared_pointer"):
        space = Space.GLOBAL if argument.kind == "global_buffer" else Space.SHARED
        return Parameter(name, (Scalar(8 * argument.size, pointer=space),))
    piece = math.gcd(argument.size, 8)
    return Parameter(name, (Scalar(8 * piece),) * min(argument.size // piece, MAX_ARGUMENT_BYTES))
