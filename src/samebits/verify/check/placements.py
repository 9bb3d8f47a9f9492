"""Other places for a function's pointer arguments: as little aligned as the IR allows, or equal."""

from collections.abc import Iterator
from itertools import combinations, islice

from samebits.ir.attributes import attribute_table
from samebits.ir.literals import bare_name
from samebits.ir.module import Function
from samebits.verify.sides import Sides

_MOST_PAIRS = 10
_REACH = 1 << 20  # An access this near a buffer's start belongs to it.


def placements(both: Sides, function: Function) -> Iterator[tuple[str, dict[str, int]]]:
    """Each in words, and as the distance that each pointer moves, by name."""
    if not both.buffers:
        return
    stated = {
        f"%{bare_name(each.name)}": attribute_table(each.attributes)
        for each in function.header.parameters
    }
    moves = {}
    for name, start in both.buffers.items():
        needs = [(int(stated.get(name, {}).get("align") or 1), 0)]
        accesses = both.summaries[0].alignments.items()
        needs += [(align, at - start) for at, align in accesses if abs(at - start) < _REACH]
        align, offset = max(needs)
        moves[name] = -offset % align or align
    yield "with pointers no more aligned than the IR says", moves

    if not any(summary.written for summary in both.summaries):
        return
    may_alias = [name for name in both.buffers if "noalias" not in stated.get(name, {})]
    pairs = ((a, b) for a, b in combinations(may_alias, 2) if both.spaces[a] is both.spaces[b])
    for a, b in islice(pairs, _MOST_PAIRS):
        yield f"with {b} equal to {a}", {b: both.buffers[a] - both.buffers[b]}
