"""Run a few blocks step by step, and keep every value, so that any can be traced back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from samebits.formats import Format
from samebits.lift.program import Atomic, Barrier, Load, Program, Step, Store
from samebits.machine import Machine
from samebits.machine.accesses import size_of
from samebits.machine.cells import Act
from samebits.machine.group import Group
from samebits.machine.launch import Array, Batch
from samebits.machine.memory import Memory, Part
from samebits.machine.plan import Compute
from samebits.machine.runs import run_blocks
from samebits.machine.scheduler import Watcher
from samebits.machine.usage import Usage
from samebits.records import cached_property
from samebits.terms import Term
from samebits.verify.kernel.picks import OpenTerm, Picks

_MOST_VALUES = 24_000_000
MOST_EVENTS = 100_000


# The size in bytes and the format of a buffer's elements.
ElementType = tuple[int, Format | None]


class TooLong(Exception):
    """A run is too long to record."""


class Computed(NamedTuple):
    step: Step
    term: OpenTerm
    cell: Term
    register: Term | None


class Acted(NamedTuple):
    act: Act
    parts: list[Part]
    partners: int  # How many groups did it together; their events are consecutive.
    place: int  # Among those.


class Moved(NamedTuple):
    moves: Mapping[Term, Term]
    depth: int


class Branched(NamedTuple):
    condition: Term


class Event(NamedTuple):
    """Something that `threads` did in their call at `depth`, and the values read and written."""

    what: Computed | Acted | Moved | Branched
    threads: Array
    depth: int
    read: Mapping[Term, Array]
    written: Mapping[Term, Array]

    def row(self, thread: int) -> int | None:
        if thread < len(self.threads) and self.threads[thread] == thread:
            return thread
        row = int(self.threads.searchsorted(thread))
        return row if row < len(self.threads) and self.threads[row] == thread else None

    def active_threads(self) -> Array:
        """Of an effect: those where its guard holds."""
        assert isinstance(self.what, Acted)
        guard = self.what.act.guard
        return self.threads if guard is None else self.threads[self.read[guard].astype(bool)]

    def bits(self, operand: Term, row: int) -> int:
        return int(self.read[operand][row]) if operand.value is None else operand.value


class Picker:
    """Settles freedoms. This one makes the same picks everywhere."""

    def __init__(self, picks: Picks, choice: int = 0) -> None:
        self.picks = picks
        self.choice = choice

    def value(self, term: OpenTerm, operands: Sequence[Array], threads: Array) -> Array:
        picks = {**self.picks, **dict.fromkeys(term.choices, self.choice)}
        return term(operands, picks, len(threads))


class Side:
    """The IR or the assembly of one kernel."""

    def __init__(self, program: Program, name: str, variables: list[str], *, poison: bool) -> None:
        self.variables = variables  # The global variables to compare.
        self.program = program
        self.kernel = program.functions[name]
        self.machine = Machine(program, poison, stepwise=True)
        self.terms: dict[Compute, Computed] = {}
        self.work = 0  # Over all runs, in units of what one short event costs.

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.program, self.kernel)


@dataclass
class Inputs:
    """What both sides start from."""

    batch: Batch
    lanes: list[int]
    buffers: list[tuple[str, Array]] = field(default_factory=list)
    lead: int = 0  # See `Memory`.
    variables: Mapping[str, Array] = field(default_factory=dict)  # In place of their own contents.


class Recording(Watcher):
    """One run. Making it runs the kernel, and raises what the run raises."""

    def __init__(
        self, side: Side, inputs: Inputs, picker: Picker, most_events: int = MOST_EVENTS
    ) -> None:
        self.side, self._picker, self._most_events = side, picker, most_events
        self.unset_is_ones = picker.choice != 0 and not side.machine.poison
        self.batch = replace(inputs.batch, warp_size=side.program.warp_size)
        self.events: list[Event] = []
        self.values = 0
        self.memory = Memory(side.program, inputs.buffers, inputs.lead)
        # What a launch leaves behind, in the same order on both sides.
        variables = {region.name: region for region in self.memory.variables}
        for name, region in variables.items():
            region.data, region.is_unknown = inputs.variables.get(name, region.data), False
        self.outputs = [*self.memory.buffers, *(variables[name] for name in side.variables)]
        try:
            run_blocks(side.machine, side.kernel, self.batch, inputs.lanes, self.memory, self)
        finally:
            side.work += len(self.events) + self.values // 2000

    def compute(self, group: Group, operation: Compute) -> Sequence[Array]:
        what = self.side.terms.get(operation)
        if what is None:
            [assign] = operation.assigns
            what = Computed(assign.step, OpenTerm(assign.term), assign.cell, assign.register)
            self.side.terms[operation] = what
        read = {cell: group.read(cell) for cell in what.term.operands}
        value = self._picker.value(what.term, list(read.values()), group.threads)
        self._add(what, group, read, {what.cell: value})
        return [value]

    def acted(
        self, groups: Sequence[Group], results: Sequence[Mapping[Term, Array]], parts: list[Part]
    ) -> None:
        for place, (group, result) in enumerate(zip(groups, results, strict=True)):
            act = group.act
            operands = [act.guard, *act.operands.values(), *act.kept.values()]
            read = {cell: group.read(cell) for cell in operands if cell is not None}
            written = {cell: group.result(to, result) for to, cell in act.results.items()}
            self._add(Acted(act, parts, len(groups), place), group, read, written)

    def moved(self, group: Group, moves: Mapping[Term, Term], depth: int) -> None:
        read = {operand: group.read(operand) for operand in moves.values()}
        self._add(Moved(moves, depth), group, read, {to: read[moves[to]] for to in moves})

    def branched(self, group: Group, condition: Term) -> None:
        self._add(Branched(condition), group, {condition: group.read(condition)}, {})

    def _add(
        self,
        what: Computed | Acted | Moved | Branched,
        group: Group,
        read: Mapping[Term, Array],
        written: Mapping[Term, Array],
    ) -> None:
        self.events.append(Event(what, group.threads, len(group.frames) - 1, read, written))
        self.values += len(group.threads) * len(written)
        if self.values > _MOST_VALUES or len(self.events) > self._most_events:
            raise TooLong

    @property
    def is_short(self) -> bool:
        """Whether any sane translation of this run would fit in a recording too."""
        return 20 * self.values < _MOST_VALUES and 20 * len(self.events) < MOST_EVENTS

    def acts(self) -> Iterator[tuple[Event, Acted]]:
        return ((event, event.what) for event in self.events if isinstance(event.what, Acted))

    def barriers(self) -> int:
        return sum(isinstance(acted.act.effect, Barrier) for _, acted in self.acts())

    def accesses(self) -> list[Access]:
        """Every access to memory, in order."""
        found, epoch = [], 0
        for index, event in enumerate(self.events):
            if isinstance(event.what, Acted):
                effect = event.what.act.effect
                epoch += isinstance(effect, Barrier)
                for part in event.what.parts:
                    threads, writes = event.threads[part.which], not isinstance(effect, Load)
                    found.append(Access(index, event.what.act, part, threads, writes, epoch))
        return found


class Access(NamedTuple):
    event: int
    act: Act
    part: Part
    threads: Array
    writes: bool
    epoch: int  # How many barriers came before it.

    @property
    def size(self) -> int:
        assert isinstance(self.act.effect, Load | Store | Atomic)
        return size_of(self.act.effect)
