"""Explain a difference: its element, its thread, and the first instruction that went its own way.

From each side's store we go back through the values that the other side never had in that thread.
"""

from typing import NamedTuple

import numpy as np

from samebits.evaluate import dtype_of
from samebits.formats import Format
from samebits.machine.launch import Array
from samebits.verify.kernel.history import History, Node, Piece
from samebits.verify.kernel.recording import Computed
from samebits.verify.kernel.search import SeenValues
from samebits.verify.verdicts import Counterexample, Refuted, Value

_MOST_INPUTS = 8


class Element(NamedTuple):
    """One element of the `region`th of the buffers and variables that are compared."""

    region: int
    index: int
    size: int
    format: Format | None

    @property
    def offset(self) -> int:
        return self.index * self.size

    def bits(self, data: Array) -> int:
        return int.from_bytes(data[self.offset : self.offset + self.size].tobytes(), "little")


class _Trail:
    """One side's way to an element."""

    def __init__(self, history: History, other: History, element: Element) -> None:
        self.history = history
        region = history.recording.outputs[element.region]
        self.writer = history.writer(region, element.offset)
        self.value = Value(
            f"{region.name}[{element.index}]",
            element.bits(region.data),
            8 * element.size,
            element.format,
            self.writer.access.act.step.line if self.writer else None,
        )
        now = region.data[element.offset : element.offset + element.size].tobytes()
        self._roots = history.stored(region, element.offset, now, None) or []
        self._theirs = SeenValues(other.recording)
        reached = history.ancestors(
            self._roots, lambda node: self.operands(node) if self._is_own(node) else []
        )
        self.own = [node for node in reached if self._is_own(node) and self._floats(node)]

    def operands(self, node: Node) -> list[Piece]:
        return self.history.sources(node)[0] or []

    def computes(self, node: Node) -> bool:
        what = self.history.events[node.event].what
        return isinstance(what, Computed) and what.term.is_float

    def may_vanish(self, node: Node) -> bool:
        """Whether a node is a product that a later choice may fuse away."""
        return any(
            isinstance(what := self.history.events[user.event].what, Computed)
            and what.term.fuses
            and any(piece.node == node for piece in self.operands(user))
            for user in self.own
            if user.thread == node.thread
        )

    def describe(self, node: Node) -> Value:
        step, bits = self.history.step(node), self.history.bits(node)
        assert step is not None
        floats = self._floats(node)
        low, fmt = next(
            (each for each in floats.items() if not self._is_seen(node, *each)), (0, None)
        )
        width = fmt.bits if fmt else node.cell.width
        name = f"line {step.line}: {' '.join(step.text.split())}"
        return Value(name, bits >> low & (1 << width) - 1, width, fmt, step.line)

    def loaded(self, formats: dict[str, tuple[int, Format | None]]) -> list[Value]:
        """The first few input elements that went into this one, the thread's own first."""
        history = self.history
        values: dict[str, Value] = {}
        nodes = history.ancestors(self._roots, self.operands)
        nodes.sort(key=lambda node: self.writer is None or node.thread != self.writer.thread)
        for node in nodes:
            place = history.loaded_from(node)
            if place and place[0].name in formats and len(values) < _MOST_INPUTS:
                size, fmt = formats[place[0].name]
                for at in range(0, node.cell.width // 8 - size + 1, size):
                    name = f"{place[0].name}[{(place[1] + at) // size}]"
                    bits = history.bits(node) >> 8 * at & (1 << 8 * size) - 1
                    values.setdefault(name, Value(name, bits, 8 * size, fmt))
        return list(values.values())

    def _floats(self, node: Node) -> dict[int, Format]:
        what = self.history.events[node.event].what
        if not isinstance(what, Computed) or what.register is None:
            return {}
        return self.history.recording.side.usage.registers.get((what.step, what.register), {})

    def _is_own(self, node: Node) -> bool:
        floats = self._floats(node)
        return not floats or not all(self._is_seen(node, *each) for each in floats.items())

    def _is_seen(self, node: Node, low: int, fmt: Format) -> bool:
        bits = self.history.bits(node) >> low & (1 << fmt.bits) - 1
        value = np.array([bits], dtype_of(fmt.bits))
        return bool(self._theirs.holds(np.array([node.thread]), value)[0])


def explain(
    source: History,
    target: History,
    element: Element,
    scalars: list[Value],
    formats: dict[str, tuple[int, Format | None]],
    notes: list[str],
) -> Refuted:
    """`formats` has the size and format of each buffer's elements, by its name."""
    ir, assembly = _Trail(source, target, element), _Trail(target, source, element)
    missed = next((n for n in ir.own if ir.computes(n) and not ir.may_vanish(n)), None)
    shared = set() if missed is None else {piece.bits for piece in ir.operands(missed)}
    suspects = [node for node in assembly.own if assembly.computes(node)] or assembly.own
    # A long expansion has many values of its own; the one to blame read what the IR's did.
    alike = (n for n in suspects if any(p.bits in shared for p in assembly.operands(n) if p.node))
    strayed = next(alike, next(iter(suspects), None))

    writer = assembly.writer or ir.writer
    assert writer is not None
    block, thread = source.recording.batch.locate(writer.thread)
    reason = f"{ir.value.name} differs, in thread {thread} of block {block}"
    if not (assembly.writer and ir.writer):
        reason += f": only the {'IR' if ir.writer else 'assembly'} stores it"
    target_steps = [] if strayed is None else [assembly.describe(strayed)]
    if assembly.writer:
        step = (strayed and target.step(strayed)) or assembly.writer.access.act.step
        reason += f"; they part at line {step.line} of the assembly: {' '.join(step.text.split())}"
    example = Counterexample(
        inputs=(*scalars, *ir.loaded(formats)),
        source=(ir.value,),
        target=(assembly.value,),
        source_steps=() if missed is None else (ir.describe(missed),),
        target_steps=tuple(target_steps),
        notes=tuple(notes),
    )
    return Refuted(example, reason)
