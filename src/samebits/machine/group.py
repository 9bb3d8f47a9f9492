"""Threads that are at the same place, with one array for each of their live values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from samebits.evaluate import dtype_of
from samebits.machine.cells import Act
from samebits.machine.launch import Array
from samebits.machine.plan import Plan, Stage
from samebits.terms import Term


@dataclass(slots=True)
class Frame:
    """One call in progress. Its arrays are shared freely, so none is ever changed in place."""

    plan: Plan
    values: dict[Term, Array]
    local_top: int
    stage_number: int = 0
    operation: int = 0

    @property
    def stage(self) -> Stage:
        return self.plan.stages[self.stage_number]


@dataclass(slots=True, eq=False)
class Group:
    threads: Array  # Ascending.
    frames: list[Frame]  # The innermost last.
    steps: int = 0  # The most that any of the threads has taken.

    @property
    def position(self) -> tuple[int, ...]:
        """Groups run in this order. One that is in a call is ahead of one about to make it."""
        return tuple(n for frame in self.frames for n in (frame.stage_number, frame.operation))

    @property
    def act(self) -> Act:
        """The effect that the group is at."""
        frame = self.frames[-1]
        act = frame.stage.operations[frame.operation]
        assert isinstance(act, Act)
        return act

    def read(self, operand: Term) -> Array:
        if operand.value is None:
            return self.frames[-1].values[operand]
        return np.full(len(self.threads), operand.value, dtype_of(operand.width))

    def operand(self, term: Term) -> Array:
        """The value of one of the terms of the effect that the group is at."""
        return self.read(self.act.operands[term])

    def guard(self) -> Array | None:
        """Where the effect happens, unless that is everywhere."""
        if self.act.guard is None:
            return None
        guard = self.read(self.act.guard)
        return None if guard.all() else guard

    def result(self, register: Term, results: Mapping[Term, Array]) -> Array:
        """A register after the effect. One that is missing from `results` gets zero."""
        kind = dtype_of(register.width)
        value = results[register] if register in results else np.zeros(len(self.threads), kind)
        value, guard = value.astype(kind, copy=False), self.guard()
        return (
            value if guard is None else np.where(guard, value, self.read(self.act.kept[register]))
        )

    def finish(self, results: Mapping[Term, Array]) -> None:
        """Move past the effect."""
        for register, cell in self.act.results.items():
            self.frames[-1].values[cell] = self.result(register, results)
        self.advance()

    def advance(self) -> None:
        frame = self.frames[-1]
        for cell in frame.stage.spent[frame.operation]:
            del frame.values[cell]
        frame.operation += 1

    def subset(self, mask: Array) -> Group:
        which = np.flatnonzero(mask)
        frames = [
            replace(frame, values={cell: value[which] for cell, value in frame.values.items()})
            for frame in self.frames
        ]
        return Group(self.threads[which], frames, self.steps)

    def absorb(self, other: Group) -> None:
        """Take in the threads of a group at the same position."""
        threads = np.concatenate([self.threads, other.threads])
        order = np.argsort(threads, kind="stable")
        self.threads = threads[order]
        self.steps = max(self.steps, other.steps)
        for frame, theirs in zip(self.frames, other.frames, strict=True):
            frame.values = {
                cell: np.concatenate([value, theirs.values[cell]])[order]
                for cell, value in frame.values.items()
            }

    def holds_whole(self, size: int) -> bool:
        """Whether the threads are whole, aligned runs of `size`."""
        if len(self.threads) % size:
            return False
        if self.threads[-1] == len(self.threads) - 1:
            return True
        first, last = self.threads[::size], self.threads[size - 1 :: size]
        return bool((first % size == 0).all() and (last - first == size - 1).all())
