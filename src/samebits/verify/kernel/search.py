"""Pickers that look for the run of the IR that the assembly is.

The IR allows many results: it may fuse, approximate, or ignore a zero's sign. The assembly's own
registers show which it took, so the guided picker prefers a value that the same thread computed.
"""

from collections.abc import Sequence

import numpy as np

from samebits.machine.launch import Array
from samebits.verify.kernel.picks import NAN_KIND, NAN_KINDS, OFFSET, OpenTerm, Picks
from samebits.verify.kernel.recording import Moved, Picker, Recording

_NEAR = (1, -1, 2, -2, 3, -3)


class SeenValues:
    """The values that each thread of a run held. Those of 64 bits go by their low half."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._tables: dict[int, Array] = {}

    def holds(self, threads: Array, values: Array) -> Array:
        table, keys = self._table(values), _keys(threads, values)
        found: Array = table[table.searchsorted(keys)] == keys
        return found

    def distances(self, threads: Array, values: Array) -> list[Array]:
        """How far the bits are from the next that the thread held, above and below."""
        table, keys = self._table(values), _keys(threads, values)
        above = table.searchsorted(keys)
        return [np.clip(table[at] - keys, -(1 << 24), 1 << 24) for at in (above, above - 1)]

    def _table(self, like: Array) -> Array:
        size = 2 if like.itemsize <= 2 else 4
        if size not in self._tables:
            keys = [np.array([-1, np.iinfo(np.int64).max])]
            for event in self._recording.events:
                for value in () if isinstance(event.what, Moved) else event.written.values():
                    if value.itemsize >= size:
                        pieces = value.view(f"u{size}").reshape(len(value), -1)
                        keys.append(_keys(event.threads[:, None], pieces).reshape(-1))
            self._tables[size] = np.concatenate(keys)
            self._tables[size].sort()
        return self._tables[size]


def _keys(threads: Array, values: Array) -> Array:
    keys: Array = threads.astype(np.int64, copy=False) << 32 | values.astype(np.uint32, copy=False)
    return keys


class Guided(Picker):
    """Where no value is seen it picks as usual, or with a `random` generator, by chance."""

    def __init__(
        self, picks: Picks, seen: SeenValues, random: np.random.Generator | None = None
    ) -> None:
        super().__init__(picks)
        self._seen = seen
        self._fallback = Picker(picks) if random is None else ByChance(picks, random)

    def value(self, term: OpenTerm, operands: Sequence[Array], threads: Array) -> Array:
        value = self._fallback.value(term, operands, threads)
        if not (term.choices or term.is_approximate) or value.itemsize == 1:
            return value

        def tried(picks: Picks) -> tuple[Array, Array]:
            candidate = term(operands, {**self.picks, **picks}, len(threads))
            return candidate, self._seen.holds(threads, candidate)

        # A compiler makes one choice for all threads, so the commonest match is no coincidence.
        ranked = sorted(
            ((picks, *tried(picks)) for picks in term.combinations),
            key=lambda each: -np.count_nonzero(each[2]),
        )
        candidates = [(candidate, found) for _, candidate, found in ranked]
        best, usual, found = ranked[0]
        if term.is_approximate and not found.all():
            distances = self._seen.distances(threads, usual)
            offsets: list[Array | int] = [*_NEAR, *distances, *(-each for each in distances)]
            candidates += [tried({**best, OFFSET: offset}) for offset in offsets]
        for candidate, found in reversed(candidates):
            value = np.where(found, candidate, value)
        return value


class ByChance(Picker):
    def __init__(self, picks: Picks, random: np.random.Generator) -> None:
        super().__init__(picks)
        self._random = random

    def value(self, term: OpenTerm, operands: Sequence[Array], threads: Array) -> Array:
        count, picks = len(threads), dict(self.picks)
        for choice in term.choices:
            picks[choice] = self._random.integers(-1, 1, count)
        if term.is_approximate:
            picks[OFFSET] = np.rint(self._random.normal(0, 1.3, count)).astype(np.int32)
        if term.picks_nan:
            picks[NAN_KIND] = self._random.choice(np.array([0, *NAN_KINDS], np.uint8), count)
        return term(operands, picks, count)
