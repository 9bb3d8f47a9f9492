"""Where each value of a recorded run came from, through registers, lanes and memory."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from samebits.lift.program import Atomic, Ballot, Load, Shuffle, Step, Store
from samebits.machine.accesses import spans
from samebits.machine.memory import Region
from samebits.terms import Term
from samebits.verify.kernel.recording import Access, Acted, Branched, Computed, Moved, Recording


class Node(NamedTuple):
    """What one thread wrote to `cell` in one event. Nodes sort into the order of the run."""

    event: int
    thread: int
    cell: Term


class Piece(NamedTuple):
    """`size` bytes of a node's value, from `start` on. Without a node, bits that nothing made."""

    node: Node | None
    bits: int
    start: int = 0
    size: int = 8


class Written(NamedTuple):
    """A byte in memory: the access that last wrote it, the thread, and its place in the access."""

    access: Access
    thread: int
    start: int


class History:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.events = recording.events
        self.accesses = recording.accesses()
        self._writers: dict[tuple[int, Term], list[int]] = defaultdict(list)
        self._stores: dict[Region, list[Access]] = defaultdict(list)
        self._deciders: list[tuple[int, Term]] = []
        for index, (what, _, depth, _, written) in enumerate(self.events):
            for cell in written:
                self._writers[what.depth if isinstance(what, Moved) else depth, cell].append(index)
            if isinstance(what, Branched):
                self._deciders.append((index, what.condition))
            elif isinstance(what, Acted) and isinstance(what.act.effect, Store | Atomic):
                terms = [what.act.guard, what.act.operands[what.act.effect.address]]
                self._deciders += [(index, term) for term in terms if term is not None]
        for access in self.accesses:
            if access.writes:
                self._stores[access.part.region].append(access)

    def bits(self, node: Node) -> int:
        event = self.events[node.event]
        return int(event.written[node.cell][event.row(node.thread)])

    def step(self, node: Node) -> Step | None:
        what = self.events[node.event].what
        if isinstance(what, Acted):
            return what.act.step
        return what.step if isinstance(what, Computed) else None

    def operand(self, index: int, thread: int, operand: Term) -> Piece:
        """An operand as a thread had it in an event."""
        event = self.events[index]
        writers = self._writers.get((event.depth, operand), [])
        row = event.row(thread)
        assert row is not None
        for at in range(bisect_left(writers, index) - 1, -1, -1):
            if self.events[writers[at]].row(thread) is not None:
                return Piece(Node(writers[at], thread, operand), event.bits(operand, row))
        return Piece(None, event.bits(operand, row))

    def decisions(self, thread: int) -> list[Piece]:
        """What chose a thread's path, and whether and where it stored."""
        return [
            self.operand(index, thread, term)
            for index, term in self._deciders
            if self.events[index].row(thread) is not None
        ]

    def writer(self, region: Region, offset: int, before: int | None = None) -> Written | None:
        for access in reversed(self._stores[region]):
            if before is None or access.event < before:
                starts = offset - access.part.offsets
                rows = np.flatnonzero((starts >= 0) & (starts < access.size))
                if len(rows):
                    return Written(access, int(access.threads[rows[-1]]), int(starts[rows[-1]]))
        return None

    def stored(
        self, region: Region, offset: int, value: bytes, before: int | None
    ) -> list[Piece] | None:
        """The pieces of some bytes of memory, lowest first; None if an atomic wrote any."""
        pieces: list[Piece] = []
        while (done := sum(piece.size for piece in pieces)) < len(value):
            written = self.writer(region, offset + done, before)
            if written is None:
                pieces.append(Piece(None, value[done], 0, 1))
                continue
            act = written.access.act
            if not isinstance(act.effect, Store):
                return None
            slot, span = next(e for e in spans(act.effect.values) if written.start < e[1].stop)
            whole = self.operand(written.access.event, written.thread, act.operands[slot.bits])
            size = min(span.stop - written.start, len(value) - done)
            later = (self.writer(region, offset + done + n, before) for n in range(1, size))
            size = 1 + sum(1 for _ in _while_same(later, written))
            pieces.append(whole._replace(start=written.start - span.start, size=size))
        return pieces

    def sources(self, node: Node) -> tuple[list[Piece] | None, list[Piece]]:
        """What a node was made from, and what only selected that: addresses, guards, lanes.

        A computed node has its term's operands; any other is its pieces joined, or None where
        threads contribute in no fixed order.
        """
        index, thread, cell = node
        what = self.events[index].what
        if isinstance(what, Computed):
            return [self.operand(index, thread, each) for each in what.term.operands], []
        if isinstance(what, Moved):
            return [self.operand(index, thread, what.moves[cell])], []
        assert isinstance(what, Acted)
        act, effect = what.act, what.act.effect
        register = next(to for to, result in act.results.items() if result is cell)
        selectors = [] if act.guard is None else [self.operand(index, thread, act.guard)]
        if selectors and not selectors[0].bits:
            return [self.operand(index, thread, act.kept[register])], selectors
        unmade = [Piece(None, self.bits(node))]
        if isinstance(effect, Load):
            selectors.append(self.operand(index, thread, act.operands[effect.address]))
            if (place := self.loaded_from(node)) is None:
                return unmade, selectors
            value = self.bits(node).to_bytes(cell.width // 8, "little")
            return self.stored(*place, value, index), selectors
        if isinstance(effect, Shuffle):
            selectors.append(lane := self.operand(index, thread, act.operands[effect.lane]))
            warp_size = self.recording.batch.warp_size
            source = thread & -warp_size | lane.bits % warp_size
            at = next((n for n, slot in enumerate(effect.results) if slot.bits is register), None)
            return unmade if at is None else self._sent(index, source, at), selectors
        if isinstance(effect, Atomic):
            return None, selectors
        batch = self.recording.batch
        size = batch.warp_size if isinstance(effect, Ballot) else batch.stride
        group = range(thread - thread % size, thread - thread % size + size)
        voters = [each for each in group if self.events[index].row(each) is not None]
        votes = [
            self.operand(index, each, term) for each in voters for term in act.operands.values()
        ]
        return unmade, selectors + votes

    def loaded_from(self, node: Node) -> tuple[Region, int] | None:
        """The place in memory of a node that a load read there."""
        event = self.events[node.event]
        if not (isinstance(event.what, Acted) and isinstance(event.what.act.effect, Load)):
            return None
        cells = event.what.act.results
        starts = {
            cells[slot.bits]: span.start for slot, span in spans(event.what.act.effect.results)
        }
        for part in event.what.parts if node.cell in starts else ():
            rows = np.flatnonzero(event.threads[part.which] == node.thread)
            if len(rows):
                return part.region, int(part.offsets[rows[0]]) + starts[node.cell]
        return None

    def ancestors(
        self, roots: Iterable[Piece], follow: Callable[[Node], Iterable[Piece]]
    ) -> list[Node]:
        """The nodes that `follow` leads to, in the order of the run."""
        seen: set[Node] = set()
        pending = list(roots)
        while pending:
            node = pending.pop().node
            if node is not None and node not in seen:
                seen.add(node)
                pending += follow(node)
        return sorted(seen, key=lambda node: node[:2])

    def _sent(self, index: int, source: int, slot: int) -> list[Piece] | None:
        what = self.events[index].what
        assert isinstance(what, Acted)
        for partner in range(index - what.place, index - what.place + what.partners):
            event = self.events[partner]
            if event.row(source) is not None:
                assert isinstance(event.what, Acted)
                act = event.what.act
                assert isinstance(act.effect, Shuffle)
                return [self.operand(partner, source, act.operands[act.effect.values[slot].bits])]
        return None


def _while_same(writers: Iterable[Written | None], first: Written) -> Iterable[Written]:
    for writer in writers:
        if writer is None or writer.access is not first.access or writer.thread != first.thread:
            return
        yield writer
