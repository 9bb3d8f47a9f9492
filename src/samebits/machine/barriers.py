"""Decide which of the threads that wait at barriers may go on.

A barrier of the whole block counts the threads that have ended too: they will never reach it.
"""

from collections.abc import Sequence

import numpy as np

from samebits.lift.program import Barrier
from samebits.machine.group import Group
from samebits.machine.launch import Array, Batch
from samebits.terms import Term

_NAMES = 16


class Barriers:
    """The barriers of a batch. A slot is one name in one block."""

    def __init__(self, batch: Batch, block_threads: int) -> None:
        self._batch = batch
        self._block_threads = block_threads
        self._slots = len(batch.blocks) * _NAMES
        self._passed = np.zeros(self._slots, np.int64)  # Arrivals that did not wait.

    def is_formality(self, group: Group) -> bool:
        """Whether a group is whole blocks at a plain barrier, with nobody to wait for."""
        barrier = _barrier(group)
        plain = barrier.threads is None and barrier.count is None and barrier.waits
        named_alike = barrier.name is None or group.act.operands[barrier.name].value is not None
        return plain and named_alike and group.holds_whole(self._batch.stride)

    def arrive(self, group: Group) -> None:
        self._passed += self._count([group])

    def release(self, groups: Sequence[Group]) -> list[tuple[Array, dict[Term, Array]]]:
        """For each group, the threads whose barrier is complete, and its results."""
        arrived = self._count(groups) + self._passed
        votes = np.zeros(self._slots, np.int64)
        for group in groups:
            if (predicate := _barrier(group).predicate) is not None:
                voters = self._slot(group)[group.operand(predicate)]
                votes += np.bincount(voters, minlength=self._slots)
        outcomes = []
        for group in groups:
            slot, count = self._slot(group), _barrier(group).count
            free = arrived[slot] >= self._expected(group)
            self._passed[slot[free]] = 0
            outcomes.append((free, {} if count is None else {count: votes[slot]}))
        return outcomes

    def split_warp(self, groups: Sequence[Group]) -> tuple[Group, int] | None:
        """A thread whose warp waits partly at another instruction, where that is not allowed."""
        seen = np.zeros(self._batch.size // self._batch.warp_size, bool)
        for group in groups:
            if _barrier(group).aligned:
                warps = group.threads // self._batch.warp_size
                if seen[warps].any():
                    return group, int(np.argmax(seen[warps]))
                seen[warps] = True
        return None

    def shortfall(self, groups: Sequence[Group]) -> tuple[int, int]:
        """How many threads have reached the first thread's barrier, and how many should."""
        arrived = self._count(groups) + self._passed
        return int(arrived[self._slot(groups[0])[0]]), int(self._expected(groups[0])[0])

    def _slot(self, group: Group) -> Array:
        name = _barrier(group).name
        slots: Array = group.threads // self._batch.stride * _NAMES
        return slots if name is None else slots + group.operand(name).astype(np.int64) % _NAMES

    def _count(self, groups: Sequence[Group]) -> Array:
        slots = np.concatenate([self._slot(group) for group in groups])
        return np.bincount(slots, minlength=self._slots)

    def _expected(self, group: Group) -> Array:
        threads = _barrier(group).threads
        if threads is None:
            return np.full(len(group.threads), self._block_threads)
        # The count is in whole warps, of which the block's last may be short.
        wanted = group.operand(threads).astype(np.int64)
        whole_block = self._batch.launch.stride(self._batch.warp_size)
        return np.where(wanted == whole_block, self._block_threads, wanted)


def _barrier(group: Group) -> Barrier:
    barrier = group.act.effect
    assert isinstance(barrier, Barrier)
    return barrier
