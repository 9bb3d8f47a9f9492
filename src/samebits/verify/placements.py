"""Other places for the pointers that a function follows: less aligned, null, equal, overlapping."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, groupby, islice, product

from samebits.ir.module import Function
from samebits.lift.program import WINDOWS, Space
from samebits.lift.symbolic import Access
from samebits.verify.effects import pointer_attributes
from samebits.verify.sides import Sides

_MOST_OF_A_KIND = 10
_MOST_WATCHED = 64
_REACH = 1 << 20  # An access this near a buffer's start belongs to it.
_NULL = re.compile(r"\b(null|ptrtoint)\b")

# In words, and as the distance that each pointer moves, by name.
Placement = tuple[str, dict[str, int]]
# By the name of a pointer: its attributes, and the accesses through it.
_Stated = Mapping[str, Mapping[str, str]]
_Owned = Mapping[str, Sequence[Access]]


def placements(both: Sides, function: Function, code: str) -> Iterator[Placement]:
    """`code` is the text of the function and of those that it calls."""
    if not both.buffers:
        return
    stated = defaultdict(dict, pointer_attributes(function))
    owned = {
        name: [each for each in both.summaries[0].accesses if abs(each.address - start) < _REACH]
        for start, name in both.bases.items()
    }
    yield "with pointers no more aligned than the IR says", _least_aligned(both, stated, owned)
    if _NULL.search(code):
        yield from _nulls(both, stated)
    if _is_written(both) or "icmp" in code:
        yield from _overlaps(both, stated, owned)


def _is_written(both: Sides) -> bool:
    return any(summary.written for summary in both.summaries)


def _least_aligned(both: Sides, stated: _Stated, owned: _Owned) -> dict[str, int]:
    moves = {}
    for name, start in both.buffers.items():
        needs = [(each.align, each.address - start) for each in owned[name]]
        align, offset = max([(int(stated[name].get("align") or 1), 0), *needs])
        moves[name] = -offset % align or align
        if both.spaces[name] not in WINDOWS:
            moves[name] -= 2 * align  # Offsets then carry into the high half of the address.
    return moves


def _nulls(both: Sides, stated: _Stated) -> Iterator[Placement]:
    for name in list(both.buffers)[:_MOST_OF_A_KIND]:
        may_be_null = stated[name].keys().isdisjoint(("nonnull", "dereferenceable"))
        if may_be_null and both.spaces[name] not in WINDOWS:
            yield f"with {name} null", {name: -both.buffers[name]}


def _may_meet(both: Sides, stated: _Stated, owned: _Owned) -> list[tuple[str, str]]:
    """The pairs of places that may overlap. Only the second moves, so variables come first."""
    is_written = _is_written(both)
    names = [name for name in owned if name not in both.buffers and owned[name]]
    names += [name for name in both.buffers if not (is_written and "noalias" in stated[name])]
    windows = {name: WINDOWS.get(both.spaces.get(name, Space.GLOBAL)) for name in names}
    return [
        (a, b)
        for a, b in combinations(names, 2)
        if b in both.buffers and windows[a] == windows[b]
        # A loaded pointer is named after where it lies. A list that leads back there never ends.
        if not (both.summaries[0].loops and f"[{a}+" in b)
    ]


def _overlaps(both: Sides, stated: _Stated, owned: _Owned) -> Iterator[Placement]:
    starts = {name: start for start, name in both.bases.items()}
    pairs = _may_meet(both, stated, owned)
    for a, b in pairs[:_MOST_OF_A_KIND]:
        yield f"with {b} equal to {a}", {b: starts[a] - starts[b]}
    partly = (
        (f"with {b} at {a}{starts[b] + move - starts[a]:+}", {b: move})
        for a, b in pairs
        for move in _telling_moves(both, owned[a], owned[b])
        if move != starts[a] - starts[b]
    )
    yield from islice(partly, _MOST_OF_A_KIND)


def _telling_moves(both: Sides, ours: Sequence[Access], others: Sequence[Access]) -> list[int]:
    """The moves that bring together two places which the sides visit in different orders."""
    first, second = (
        list({each.address: each for each in accesses}.values())[:_MOST_WATCHED]
        for accesses in (ours, others)
    )
    watched = {each.address for each in (*first, *second)}
    visits: list[dict[int, list[tuple[int, bool]]]] = [defaultdict(list), defaultdict(list)]
    for summary, found in zip(both.summaries, visits, strict=True):
        for time, access in enumerate(summary.accesses):
            for address in watched.intersection(access.span):
                found[address].append((time, access.writes))

    def history(side: int, *addresses: int) -> list[frozenset[tuple[int, bool]]]:
        """Loads between two stores have no order that matters."""
        events = sorted((*visit, at) for at in addresses for visit in visits[side][at])
        runs = groupby(events, lambda event: event[1] and event[2])
        return [frozenset((at, writes) for _, writes, at in run) for _, run in runs]

    moves = (
        a.address - b.address
        for a, b in product(first, second)
        if (a.address - b.address) % b.align == 0
        and history(0, a.address, b.address) != history(1, a.address, b.address)
    )
    return list(dict.fromkeys(moves))
