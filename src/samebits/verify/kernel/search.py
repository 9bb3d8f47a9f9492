"""Pickers that look for the run of the IR that the assembly is.

The IR allows many results: it may fuse, approximate, or ignore a zero's sign. The assembly's own
registers show which it took, so the guided picker prefers a value that the same thread computed.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from samebits.machine.launch import Array
from samebits.verify.kernel.picks import (
    ALWAYS_SIGNALING,
    NAN_KIND,
    NAN_KINDS,
    OFFSET,
    OpenTerm,
    Picks,
)
from samebits.verify.kernel.recording import Computed, Event, Moved, Picker, Recording

_NEAR = (1, -1, 2, -2, 3, -3)
_TIME_BITS = 14  # With 32 of value, that leaves 17 for the thread.
_LATEST = (1 << _TIME_BITS) - 1


class SeenValues:
    """The values that each thread of a run held, and when. Those of 64 bits go by halves."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._tables: dict[int, Array] = {}

    def last_seen(self, threads: Array, values: Array) -> Array:
        """When each thread last computed its value, from 1 up; 0 if it never did."""
        self._recording.side.work += 2 + len(threads) // 100
        table, keys = self._table(values), _keys(threads, values)
        found = table[table.searchsorted(keys | _LATEST) - 1] - keys
        return np.where(found > 0, found, 0)

    def distances(self, threads: Array, values: Array) -> list[Array]:
        """How far the bits are from the next that the thread held, above and below."""
        table, keys = self._table(values), _keys(threads, values)
        places = (table.searchsorted(keys | _LATEST), table.searchsorted(keys) - 1)
        return [np.clip(table[at] - keys >> _TIME_BITS, -(1 << 24), 1 << 24) for at in places]

    def _table(self, like: Array) -> Array:
        size = 2 if like.itemsize <= 2 else 4
        if size not in self._tables:
            keys = [np.array([-1, np.iinfo(np.int64).max])]
            events = self._recording.events
            for index, event in enumerate(events):
                time = 1 + index * (_LATEST - 1) // len(events)
                for value in () if isinstance(event.what, Moved) else event.written.values():
                    if value.itemsize >= size:
                        pieces = value.view(f"u{size}").reshape(len(value), -1)
                        keys.append(_keys(event.threads[:, None], pieces).reshape(-1) | time)
            self._tables[size] = np.concatenate(keys)
            self._tables[size].sort()
        return self._tables[size]


def _keys(threads: Array, values: Array) -> Array:
    keys: Array = threads.astype(np.int64, copy=False) << 32 | values.astype(np.uint32, copy=False)
    return keys << _TIME_BITS


class Guided(Picker):
    """Where no value is seen it picks as usual, or with a `random` generator, by chance.

    An expansion refines an estimate, so several values within an approximation's bound may be
    seen. Then it takes the usual one, with `takes_last` the one that was computed last, or with
    `random` any.
    """

    def __init__(
        self,
        picks: Picks,
        seen: SeenValues,
        *,
        takes_last: bool = False,
        random: np.random.Generator | None = None,
    ) -> None:
        super().__init__(picks)
        self._seen, self._random = seen, random
        self._fallback = Picker(picks) if random is None else ByChance(picks, random)
        self._takes_last: dict[OpenTerm, bool] = defaultdict(
            lambda: takes_last if random is None else random.random() < 0.5
        )

    def value(self, term: OpenTerm, operands: Sequence[Array], threads: Array) -> Array:
        value = self._fallback.value(term, operands, threads)
        if not (term.choices or term.is_approximate) or value.itemsize == 1:
            return value

        def tried(picks: Picks) -> tuple[Array, Array]:
            candidate = term(operands, {**self.picks, **picks}, len(threads))
            return candidate, self._seen.last_seen(threads, candidate)

        # A compiler makes one choice for all threads, so the commonest match is no coincidence.
        ranked = sorted(
            ((picks, *tried(picks)) for picks in term.combinations),
            key=lambda each: -np.count_nonzero(each[2]),
        )
        candidates = [(candidate, times) for _, candidate, times in ranked]
        best, usual, times = ranked[0]
        takes_last = term.is_approximate and self._takes_last[term]
        if term.is_approximate and (takes_last or self._random or not times.all()):
            distances = self._seen.distances(threads, usual)
            offsets: list[Array | int] = [*_NEAR, *distances, *(-each for each in distances)]
            candidates += [tried({**best, OFFSET: offset}) for offset in offsets]
            if self._random and not takes_last:
                candidates = [candidates[n] for n in self._random.permutation(len(candidates))]
        latest = np.zeros(len(threads), np.int64)
        for candidate, times in candidates:
            is_better = (times > latest) & (takes_last | (latest == 0))
            value, latest = (
                np.where(is_better, candidate, value),
                np.where(is_better, times, latest),
            )
        return value


class ByChance(Picker):
    def __init__(self, picks: Picks, random: np.random.Generator) -> None:
        super().__init__(picks)
        self._random = random
        self._spread = random.choice([1.3, 4, 1e6])  # The widest puts each at a limit of its bound.

    def value(self, term: OpenTerm, operands: Sequence[Array], threads: Array) -> Array:
        count, picks = len(threads), dict(self.picks)
        for choice in term.choices:
            picks[choice] = self._random.integers(-1, 1, count)
        if term.is_approximate:
            offsets = self._random.normal(0, self._spread, count)
            picks[OFFSET] = np.rint(offsets).astype(np.int32)
        if term.picks_nan:
            kinds = self._random.choice(np.array([0, *NAN_KINDS], np.uint8), count)
            picks[NAN_KIND] = kinds | self._random.choice(
                np.array([0, ALWAYS_SIGNALING], np.uint8), count
            )
        return term(operands, picks, count)


class UndefinedAs(Picker):
    """Puts one byte wherever any bits at all will do."""

    def __init__(self, picks: Picks, byte: int) -> None:
        super().__init__(picks)
        self._bits = int.from_bytes(bytes([byte]) * 8, signed=True)

    def value(self, term: OpenTerm, operands: Sequence[Array], threads: Array) -> Array:
        picks = {**self.picks, **dict.fromkeys(term.undefined, self._bits)}
        return term(operands, picks, len(threads))


class Hardware:
    """The approximate instructions of the assembly, which give one result for one input.

    Where the same thread put the same operands through such an instruction and got the result
    that the IR's would give, the IR has no other choice.
    """

    def __init__(self, world: Picks, events: Iterable[Event]) -> None:
        self._world = world
        self._instructions: set[object] = set()
        marks = [np.array([np.iinfo(np.uint64).max], np.uint64)]
        for what, threads, _, read, written in events:
            if isinstance(what, Computed) and what.term.is_approximate:
                self._instructions |= what.term.approximations
                marks += [_marks(threads, each, written[what.cell]) for each in read.values()]
        self._marks = np.sort(np.concatenate(marks))

    def decides(
        self, term: OpenTerm, operands: Sequence[Array], threads: Array
    ) -> tuple[Array, Array] | None:
        """The hardware's value, and the threads in which it binds."""
        if not (operands and term.approximations and term.approximations <= self._instructions):
            return None
        value = term(operands, self._world, len(threads))
        marks = np.array([_marks(threads, operand, value) for operand in operands])
        return value, (self._marks[self._marks.searchsorted(marks)] == marks).all(axis=0)


def _marks(threads: Array, operand: Array, result: Array) -> Array:
    """A hash of the three."""
    mark = threads.astype(np.uint64)
    for part in (operand, result):
        mark = mark * np.uint64(0x9E37_79B9_7F4A_7C15) + part.astype(np.uint64)
    return mark


class OnHardware(Picker):
    """Leaves to another picker only what the hardware does not decide."""

    def __init__(self, hardware: Hardware, free: Picker) -> None:
        super().__init__(free.picks)
        self._hardware, self._free = hardware, free

    def value(self, term: OpenTerm, operands: Sequence[Array], threads: Array) -> Array:
        decided = self._hardware.decides(term, operands, threads)
        if decided is None:
            return self._free.value(term, operands, threads)
        value, binds = decided
        return (
            value
            if binds.all()
            else np.where(binds, value, self._free.value(term, operands, threads))
        )
