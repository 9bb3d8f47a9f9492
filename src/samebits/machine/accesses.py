"""Loads, stores and atomics of a group: between registers and rows of bytes."""

from collections.abc import Iterator, Sequence

import numpy as np

from samebits.evaluate import dtype_of
from samebits.lift.program import Atomic, Load, Slot, Store
from samebits.machine.atomics import apply_in_order
from samebits.machine.faults import BadAccess
from samebits.machine.group import Group
from samebits.machine.launch import Array
from samebits.machine.memory import Memory, Part, Request
from samebits.terms import Term


def size_of(effect: Load | Store | Atomic) -> int:
    if isinstance(effect, Atomic):
        return effect.old.width // 8
    slots = effect.results if isinstance(effect, Load) else effect.values
    return sum(slot.bits.width for slot in slots) // 8


def spans(slots: Sequence[Slot]) -> Iterator[tuple[Slot, slice]]:
    """Each slot with its bytes in a row."""
    start = 0
    for slot in slots:
        yield slot, slice(start, start := start + slot.bits.width // 8)


def locate(
    memory: Memory, group: Group, effect: Load | Store | Atomic, guard: Array | None
) -> list[Part]:
    """The parts of an access; their `which` counts among all of the group's threads."""
    size = size_of(effect)
    request = Request(
        size,
        align=size if isinstance(effect, Atomic) else effect.align,
        reads=not isinstance(effect, Store),
        writes=not isinstance(effect, Load),
        local_bytes=group.frames[-1].local_top,
    )
    addresses = group.operand(effect.address)
    if guard is None:
        return memory.locate(effect.space, addresses, group.threads, request)
    active = np.flatnonzero(guard)
    if not len(active):
        return []
    try:
        parts = memory.locate(effect.space, addresses[active], group.threads[active], request)
    except BadAccess as bad:
        bad.index = int(active[bad.index])
        raise
    return [Part(part.region, active[part.which], part.offsets) for part in parts]


def load(group: Group, effect: Load, parts: list[Part]) -> dict[Term, Array]:
    size = size_of(effect)
    rows = _assemble(group, size, [(p, p.region.read(p.offsets, size)) for p in parts])
    results = {slot.bits: _column(rows, span) for slot, span in spans(effect.results)}
    flagged = [(part, part.region.read_poison(part.offsets, size)) for part in parts]
    if poisoned := [(part, flags) for part, flags in flagged if flags is not None]:
        rows = _assemble(group, size, poisoned)
        for slot, span in spans(effect.results):
            if slot.poison is not None:
                results[slot.poison] = _column(rows, span) != 0
    return results


def store(group: Group, effect: Store, parts: list[Part]) -> None:
    rows = np.empty((len(group.threads), size_of(effect)), np.uint8)
    poison = None
    for slot, span in spans(effect.values):
        rows[:, span].view(dtype_of(slot.bits.width))[:, 0] = group.operand(slot.bits)
        if slot.poison in group.act.operands and (flags := group.operand(slot.poison)).any():
            poison = np.zeros_like(rows) if poison is None else poison
            poison[:, span] = flags[:, None]
    for part in parts:
        flagged = None if poison is None else poison[part.which]
        part.region.write(part.offsets, rows[part.which], flagged)


def update(group: Group, effect: Atomic, parts: list[Part]) -> dict[Term, Array]:
    kind = dtype_of(effect.old.width)
    old = np.zeros(len(group.threads), kind)
    for part in parts:
        places, place_of = np.unique(part.offsets, return_inverse=True)
        cells = part.region.read(places, kind.itemsize).view(kind)[:, 0]
        operands = {term: group.operand(term)[part.which] for term in group.act.operands}
        old[part.which] = apply_in_order(effect, operands, place_of, cells)
        part.region.write(places, cells.view(np.uint8).reshape(-1, kind.itemsize))
    return {effect.old: old}


def _assemble(group: Group, size: int, pieces: list[tuple[Part, Array]]) -> Array:
    if len(pieces) == 1 and isinstance(pieces[0][0].which, slice):
        return pieces[0][1]
    rows = np.zeros((len(group.threads), size), np.uint8)
    for part, piece in pieces:
        rows[part.which] = piece
    return rows


def _column(rows: Array, span: slice) -> Array:
    return np.ascontiguousarray(rows[:, span].view(f"u{span.stop - span.start}")[:, 0])
