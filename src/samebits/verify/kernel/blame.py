"""Explain a difference: its element, its thread, and the first instruction to go its own way."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from samebits.formats import Format
from samebits.lift.program import Step
from samebits.machine.launch import Array
from samebits.verify.kernel.history import History, Node
from samebits.verify.kernel.recording import Computed, ElementType
from samebits.verify.kernel.trails import Numbers, Stray, strays
from samebits.verify.verdicts import Counterexample, Refuted, Value

_MOST_INPUTS = 8


class Element(NamedTuple):
    """One element of the `region`th of a run's outputs."""

    region: int
    place: int
    size: int
    format: Format | None

    @property
    def offset(self) -> int:
        return self.place * self.size

    def bytes(self, data: Array) -> bytes:
        return data[self.offset : self.offset + self.size].tobytes()

    def bits(self, data: Array) -> int:
        return int.from_bytes(self.bytes(data), "little")


class _Ending:
    """How one side left the element."""

    def __init__(self, history: History, element: Element) -> None:
        region = history.recording.outputs[element.region]
        self.history, self.numbers = history, Numbers(history)
        self.writer = history.writer(region, element.offset)
        self.pieces = history.stored(region, element.offset, element.bytes(region.data), None) or []
        self.bits = element.bits(region.data)
        line = self.writer.access.act.step.line if self.writer else None
        name = f"{region.name}[{element.place}]"
        self.value = Value(name, self.bits, 8 * element.size, element.format, line)

    def computed(self, node: Node) -> Computed:
        what = self.history.events[node.event].what
        assert isinstance(what, Computed)
        return what

    def describe(self, stray: Stray) -> Value:
        step, fmt = self.computed(stray.node).step, stray.number.format
        bits = self.numbers.bits(stray.number, stray.node.thread)
        return Value(f"line {step.line}: {_text(step)}", bits, fmt.bits, fmt, step.line)

    def sizes_read(self, stray: Stray) -> set[float]:
        return {
            abs(self.numbers.value(number, node.thread))
            for node in stray.operands
            for number in self.numbers.in_event(node.event)
            if number.cell is node.cell
        }

    def loaded(self, types: Mapping[str, ElementType]) -> list[Value]:
        """The first few input elements that went into this one, the thread's own first."""
        history = self.history
        values: dict[str, Value] = {}
        nodes = history.ancestors(self.pieces, lambda node: history.sources(node)[0] or [])
        nodes.sort(key=lambda node: self.writer is None or node.thread != self.writer.thread)
        for node in nodes:
            place = history.loaded_from(node)
            if place and place[0].name in types and len(values) < _MOST_INPUTS:
                size, fmt = types[place[0].name]
                for at in range(0, node.cell.width // 8 - size + 1, size):
                    name = f"{place[0].name}[{(place[1] + at) // size}]"
                    bits = history.bits(node) >> 8 * at & (1 << 8 * size) - 1
                    values.setdefault(name, Value(name, bits, 8 * size, fmt))
        return list(values.values())


def explain(
    source: History,
    target: History,
    element: Element,
    scalars: Sequence[Value],
    types: Mapping[str, ElementType],
    notes: Sequence[str],
) -> Refuted:
    """`types` has the element type of each buffer, by its name."""
    ir, assembly = _Ending(source, element), _Ending(target, element)
    # Compilers move negations about, so a sign is no clue unless it is all that differs.
    signs_matter = ir.bits ^ assembly.bits == 1 << 8 * element.size - 1
    wrong = -1 if element.format else ir.bits ^ assembly.bits
    missing = strays(ir.numbers, assembly.numbers, ir.pieces, wrong, signs_matter)
    extra = strays(assembly.numbers, ir.numbers, assembly.pieces, wrong, signs_matter)

    fusable = {
        node for each in missing if ir.computed(each.node).term.fuses for node in each.operands
    }
    missed = next((each for each in missing if not _is_product(ir, each, fusable)), None)
    # A long expansion has many numbers of its own; the one to blame read what the IR's did.
    read = set() if missed is None else ir.sizes_read(missed)
    alike = (each for each in extra if read & assembly.sizes_read(each))
    strayed = next(alike, extra[0] if extra else None)

    writer = assembly.writer or ir.writer
    assert writer is not None
    block, thread = source.recording.batch.locate(writer.thread)
    reason = f"{ir.value.name} differs, in thread {thread} of block {block}"
    if not (assembly.writer and ir.writer):
        reason += f": only the {'IR' if ir.writer else 'assembly'} stores it"
    if assembly.writer:
        step = assembly.computed(strayed.node).step if strayed else writer.access.act.step
        where = "at" if strayed else "at or before"
        reason += f"; they part {where} line {step.line} of the assembly: {_text(step)}"
    example = Counterexample(
        inputs=(*scalars, *ir.loaded(types)),
        source=(ir.value,),
        target=(assembly.value,),
        source_steps=() if missed is None else (ir.describe(missed),),
        target_steps=() if strayed is None else (assembly.describe(strayed),),
        notes=tuple(notes),
    )
    return Refuted(example, reason)


def _is_product(ir: _Ending, stray: Stray, fusable: set[Node]) -> bool:
    """Whether the assembly may lack a number only because it fused it away."""
    return stray.node in fusable and ir.computed(stray.node).term.multiplies


def _text(step: Step) -> str:
    return " ".join(step.text.split())
