"""LLVM's calling convention for device functions: where the arguments and the result lie.

The stack pointer is 0 on entry, so the arguments that no register holds start the local memory.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from samebits.errors import Unsupported
from samebits.ir import module as ir
from samebits.ir.attributes import attribute_table
from samebits.ir.layout import DataLayout, round_up
from samebits.ir.types import Kind, Type
from samebits.lift.amdgcn.wave import Wave, variable
from samebits.lift.llvm.calls import passed_by_value
from samebits.lift.padding import room_for, starts_in
from samebits.lift.program import Load, Return, Scalar, Signature, Slot, Space, Step, Store
from samebits.semantics.amdgcn import Mode
from samebits.targets import Isa
from samebits.terms import Term, bv, freedom

# v31 carries the thread's indices.
ARGUMENT_REGISTERS = 31
_RESULT_REGISTERS = 32
_RESULT_ALIGN = 256
_PAST_LAUNCH = 16


class _Part(NamedTuple):
    """Where one lane of a value lies among consecutive registers."""

    start: int
    width: int


class Convention:
    """One call. `declared` is the function in the IR, if there is one."""

    def __init__(self, wave: Wave, signature: Signature, declared: ir.Function | None) -> None:
        self._wave, self._signature, self._declared = wave, signature, declared
        self._mode = wave.setting.mode
        self._is_graphics = declared is not None and "amdgpu_gfx" in declared.header.words
        self._free = {"v": iter(range(ARGUMENT_REGISTERS)), "s": iter(self._scalar_registers())}
        self._stack_bytes = 0
        self.inputs: list[Slot] = []
        self.skips_launch_registers = False

    def call(self, frame_bytes: int) -> tuple[tuple[Step, ...], Return, int]:
        """Pass the arguments to a function whose stack takes `frame_bytes`.

        Gives the steps and the return that fetch its result, and all the local memory needed.
        """
        lanes, declared = self._signature.result, self._declared
        parts = _parts(self._mode, lanes, declared.header.result if declared else None, declared)
        if _word_count(parts) <= _RESULT_REGISTERS:
            self._pass_arguments()
            return (), Return(tuple(map(_from_registers, parts))), frame_bytes + self._stack_bytes
        if declared is None:
            raise Unsupported("a result too large for registers, without the IR to lay it out")
        # A pointer to room for the result goes before the arguments.
        pointer = variable("v", next(self._free["v"]))
        self._pass_arguments()
        address = round_up(frame_bytes + self._stack_bytes, _RESULT_ALIGN)
        self._wave.emit([(pointer, bv.const(address, 32))])
        layout, type = _layout(declared), declared.header.result
        loaded = [bv.var(f"$returned{n}", room_for(lane.width)) for n, lane in enumerate(lanes)]
        steps = tuple(
            Step(
                self._wave.line,
                "",
                (),
                Load(Space.LOCAL, bv.const(address + at, 32), (Slot(to),), 1),
            )
            for to, at in zip(loaded, _offsets(layout, type, lanes), strict=True)
        )
        values = (Slot(bv.trunc(to, lane.width)) for to, lane in zip(loaded, lanes, strict=True))
        return steps, Return(tuple(values)), address + layout.size(type)

    def _scalar_registers(self) -> Iterable[int]:
        """Those left to `inreg` arguments by the scratch resource and the launch's values."""
        if self._is_graphics:
            return range(4, 30)
        return (*range(4 * self._mode.processor.has_architected_scratch), *range(_PAST_LAUNCH, 30))

    def _pass_arguments(self) -> None:
        declared = self._declared
        for position, parameter in enumerate(self._signature.parameters):
            known = declared.header.parameters[position] if declared else None
            words = known.attributes if known else ()
            if declared and (pointee := passed_by_value(words, is_kernel=False)):
                align = int(attribute_table(words).get("align") or 0)
                self._copy_to_stack(parameter.lanes, pointee, _layout(declared), align)
            else:
                parts = _parts(self._mode, parameter.lanes, known.type if known else None, declared)
                self._pass_words(parts, words)

    def _input(self, width: int) -> Term:
        self.inputs.append(Slot(bv.var(f"$argument{len(self.inputs)}", width)))
        return self.inputs[-1].bits

    def _pass_words(self, parts: list[_Part], attributes: Sequence[str]) -> None:
        words = [freedom.any_bits(32) for _ in range(_word_count(parts))]
        for part in parts:
            value = self._input(part.width)
            if "signext" in attributes or "zeroext" in attributes:
                value = bv.resize(value, max(part.width, 32), signed="signext" in attributes)
            _place(words, part.start, value)
        files = "sv" if "inreg" in attributes else "v"
        assignments = []
        for word in words:
            registers = (variable(file, number) for file in files for number in self._free[file])
            if (register := next(registers, None)) is not None:
                assignments.append((register, word))
            else:
                self._store(self._stack_bytes, word)
                self._stack_bytes += 4
        self._wave.emit(assignments)
        is_past = any(register is variable("s", _PAST_LAUNCH) for register, _ in assignments)
        self.skips_launch_registers |= is_past and not self._is_graphics

    def _copy_to_stack(
        self, lanes: Sequence[Scalar], type: Type, layout: DataLayout, align: int
    ) -> None:
        start = round_up(self._stack_bytes, align or layout.align(type))
        for lane, offset in zip(lanes, _offsets(layout, type, lanes), strict=True):
            self._store(start + offset, bv.zext(self._input(lane.width), room_for(lane.width)))
        self._stack_bytes = start + round_up(max(layout.size(type), 1), 4)

    def _store(self, address: int, value: Term) -> None:
        self._wave.emit(effect=Store(Space.LOCAL, bv.const(address, 32), (Slot(value),), 1))


def _layout(declared: ir.Function) -> DataLayout:
    return DataLayout(declared.module, Isa.AMDGCN)


def _offsets(layout: DataLayout, type: Type, lanes: Sequence[Scalar]) -> list[int]:
    has_vector = any(part.lanes > 1 for _, part in layout.parts(type))
    if has_vector and any(lane.width != room_for(lane.width) for lane in lanes):
        raise Unsupported("a vector of lanes of an odd width that is passed in memory")
    return [start // 8 for start in starts_in(layout, type, lanes)]


def _from_registers(part: _Part) -> Slot:
    start, width = part
    words = (variable("v", n) for n in range(start // 32, (start + width + 31) // 32))
    return Slot(bv.extract(bv.concat(*words), start % 32, width))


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
