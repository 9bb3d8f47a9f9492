"""The values that the IR allows in one element of a buffer, on the inputs of a recorded run.

Each value that went into the element becomes the set that its freedoms can reach. Sets ignore how
values depend on each other, so they err towards allowing too much. A large set is thinned to its
ends and some values between; a result is ruled out only if it lies well clear of what remains.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from samebits.evaluate import dtype_of
from samebits.formats import Format
from samebits.lift.program import Atomic
from samebits.machine.launch import Array
from samebits.machine.memory import Region
from samebits.machine.usage import is_float_operator
from samebits.terms import Term, walk
from samebits.verify.kernel.history import History, Node, Piece
from samebits.verify.kernel.picks import ALWAYS_SIGNALING, NAN_KIND, NAN_KINDS, OFFSET, OpenTerm
from samebits.verify.kernel.recording import Computed
from samebits.verify.kernel.search import Hardware

_MOST_VALUES = 48
_MOST_POINTS = 4096
_MOST_NODES = 150_000
_PATTERNS = (0, -1, 0x3C15_3C15_3C15_3C15)
_OFFSETS = (0, 1, -1, 2, -2, 3, -3, *(sign << power for sign in (1, -1) for power in (4, 8, 29)))


class Allowed:
    """A set is an array of bits; None is a set that cannot be bounded."""

    def __init__(self, history: History, hardware: Hardware) -> None:
        self._history, self._hardware = history, hardware
        self._images: dict[object, Array | None] = {}
        self._sets: dict[Node, Array | None] = {}
        self._sources: dict[Node, tuple[list[Piece] | None, list[Piece]]] = {}

    def values(
        self, region: Region, offset: int, size: int, threads: Iterable[int]
    ) -> Array | None:
        """What the bytes may hold at the end. `threads` might have written them, but did not."""
        history = self._history
        now = region.data[offset : offset + size].tobytes()
        pieces = history.stored(region, offset, now, None)
        fixed: list[Piece] | None = []
        if pieces is None:
            pieces, fixed = (
                [Piece(None, int.from_bytes(now, "little"))],
                self._updates(region, offset),
            )
        if fixed is None:
            return None
        writers = (history.writer(region, offset + at) for at in range(size))
        involved = {*threads, *(writer.thread for writer in writers if writer)}
        involved |= {node.thread for node in self._solve([*pieces, *fixed])}
        fixed += [decision for thread in involved for decision in history.decisions(thread)]
        self._solve(fixed)
        return self._joined(pieces) if all(map(self._is_fixed, fixed)) else None

    def _updates(self, region: Region, offset: int) -> list[Piece] | None:
        """The operands of the atomics on a byte, unless their order could change the outcome."""
        operands, count, rounds = [], 0, False
        for access in self._history.accesses:
            if access.writes and access.part.region is region:
                starts = offset - access.part.offsets
                for thread in access.threads[(starts >= 0) & (starts < access.size)].tolist():
                    terms = access.act.operands.values()
                    operands += [
                        self._history.operand(access.event, thread, each) for each in terms
                    ]
                    if isinstance(effect := access.act.effect, Atomic):
                        count += 1
                        rounds |= any(map(is_float_operator, walk([effect.update])))
        return None if rounds and count > 1 else operands

    def _solve(self, roots: list[Piece]) -> list[Node]:
        def follow(node: Node) -> list[Piece]:
            if node in self._sets or len(self._sources) > _MOST_NODES:
                return []
            pieces, selectors = self._sources[node] = self._history.sources(node)
            return [*(pieces or []), *selectors]

        nodes = self._history.ancestors(roots, follow)
        for node in nodes:
            if node not in self._sets:
                self._sets[node] = self._reach(node) if node in self._sources else None
        return nodes

    def _reach(self, node: Node) -> Array | None:
        pieces, selectors = self._sources[node]
        if pieces is None or not all(map(self._is_fixed, selectors)):
            return None
        what = self._history.events[node.event].what
        if not isinstance(what, Computed):
            return self._joined(pieces)
        operands = [found for piece in pieces if (found := self._of(piece)) is not None]
        if len(operands) < len(pieces):
            return None
        recorded = np.array([self._history.bits(node)], np.uint64)
        if all(len(each) == 1 for each in operands):
            if not what.term.freedoms:
                return recorded
            decided = self._hardware.decides(what.term, operands, np.array([node.thread]))
            if decided is not None and decided[1].all():
                return np.union1d(recorded, decided[0])
        key = (what.term, *(each.tobytes() for each in operands))
        if key not in self._images:
            self._images[key] = _image(what.term, operands)
        image = self._images[key]
        return None if image is None else _thinned(np.union1d(recorded, image), _MOST_VALUES)

    def _of(self, piece: Piece) -> Array | None:
        return np.array([piece.bits], np.uint64) if piece.node is None else self._sets[piece.node]

    def _is_fixed(self, piece: Piece) -> bool:
        values = self._of(piece)
        return values is not None and len(values) == 1

    def _joined(self, pieces: list[Piece]) -> Array | None:
        joined = np.zeros(1, np.uint64)
        for piece in reversed(pieces):
            values = self._of(piece)
            if values is None:
                return None
            part = values >> 8 * piece.start & (1 << 8 * piece.size) - 1
            joined = _thinned(np.unique(joined[:, None] << 8 * piece.size | part), _MOST_VALUES)
        return joined


def rules_out(allowed: Array, bits: int, width: int, fmt: Format | None) -> bool:
    """Whether `bits` is further from the allowed values than they are from each other."""
    values = allowed.tolist()
    if bits in values or len(values) == 1:
        return bits not in values
    numbers = [value for value in values if not (fmt and fmt.is_nan(value))]
    if fmt and fmt.is_nan(bits):
        return len(numbers) == len(values)

    def rank(value: int) -> int:
        magnitude = value & (1 << width - 1) - 1
        negative = ~magnitude if fmt else magnitude - (1 << width - 1)
        return magnitude if magnitude == value else negative

    if not numbers:
        return True
    low, high = min(map(rank, numbers)), max(map(rank, numbers))
    return not 2 * low - high <= rank(bits) <= 2 * high - low


def _image(term: OpenTerm, operands: Sequence[Array]) -> Array | None:
    """A term's values on all combinations of its operands' values; None if any bits will do."""
    sets = list(operands)
    while math.prod(map(len, sets)) > _MOST_POINTS and max(map(len, sets)) > 4:
        sets = [_thinned(each, max(4, len(each) // 2)) for each in sets]
    sets = [
        each.astype(dtype_of(cell.width)) for each, cell in zip(sets, term.operands, strict=True)
    ]
    offsets = np.array(_OFFSETS if term.is_approximate else [0], np.int32)
    kinds = np.array([0, *NAN_KINDS, ALWAYS_SIGNALING] if term.picks_nan else [0], np.uint8)
    axes = [*sets, offsets, kinds]
    count = math.prod(map(len, axes))
    if count > 64 * _MOST_POINTS:
        random = np.random.default_rng(0)
        *points, offset, kind = (random.choice(axis, count := 64 * _MOST_POINTS) for axis in axes)
    else:
        *points, offset, kind = _product(axes, count)
    images = []
    for choices in term.combinations:
        picks: dict[Term, Array | int] = {**choices, OFFSET: offset, NAN_KIND: kind}
        images.append(term(points, picks, count))
        for bits in _PATTERNS if term.undefined else ():
            if (
                term(points, picks | dict.fromkeys(term.undefined, bits), count) != images[-1]
            ).any():
                return None
    return np.concatenate(images).astype(np.uint64)


def _product(axes: Sequence[Array], count: int) -> list[Array]:
    columns, run = [], count
    for axis in axes:
        run //= len(axis)
        columns.append(axis[np.arange(count) // run % len(axis)] if len(axis) > 1 else axis[0])
    return columns


def _thinned(values: Array, most: int) -> Array:
    """Keep both ends of the sorted bits, of their low halves, and of their widest gap."""
    if len(values) <= most:
        return values
    gap = int(np.diff(values).argmax())
    ends = [gap, gap + 1]
    for mask in (0xFFFF, 0xFFFF_FFFF):
        ends += [int((values & mask).argmin()), int((values & mask).argmax())]
    spread = np.linspace(0, len(values) - 1, max(2, most - len(ends))).astype(int)
    thinned: Array = values[np.union1d(spread, ends if most > 8 else ends[:2])]
    return thinned
