"""Watchers for `run`: which approximations a run used, and what one thread computed."""

from collections.abc import Mapping, Sequence

import numpy as np

from samebits.lift.program import Step, Store
from samebits.machine.cells import is_visible
from samebits.machine.group import Group
from samebits.machine.launch import Array, Batch
from samebits.machine.memory import Part
from samebits.machine.plan import Compute
from samebits.machine.scheduler import Watcher
from samebits.terms import Op, Term, walk


class Approximations(Watcher):
    def __init__(self) -> None:
        self._ran: dict[Compute, None] = {}

    def compute(self, group: Group, operation: Compute) -> Sequence[Array]:
        self._ran[operation] = None
        return super().compute(group, operation)

    def approximations(self) -> list[tuple[Step, Term]]:
        """Each approximate instruction that ran and was used, with its APPROX node."""
        found: dict[int, tuple[Step, Term]] = {}
        for operation in self._ran:
            used = {term.params for term in walk(operation.terms) if term.op is Op.APPROX}
            found |= {
                assign.step.line: (assign.step, term)
                for assign in operation.assigns
                for term in walk([assign.term])
                if term.op is Op.APPROX and term.params in used
            }
        return [found[line] for line in sorted(found)]


class Tracer(Approximations):
    """Follows one thread, numbered through the whole grid. It needs a stepwise machine."""

    def __init__(self, thread: int) -> None:
        super().__init__()
        self._wanted = thread
        self._thread: int | None = None
        self.values: list[tuple[Step, Term | None, int, int]] = []  # Register, width and bits.

    def begin(self, batch: Batch) -> None:
        super().begin(batch)
        block, flat = divmod(self._wanted, batch.launch.block_threads)
        found = np.flatnonzero(batch.blocks == block)
        self._thread = int(found[0]) * batch.stride + flat if len(found) else None

    def compute(self, group: Group, operation: Compute) -> Sequence[Array]:
        outputs = super().compute(group, operation)
        [assign] = operation.assigns
        if is_visible(assign.register) and (index := self._index(group)) is not None:
            bits = int(outputs[0][index])
            self.values.append((assign.step, assign.register, assign.cell.width, bits))
        return outputs

    def acted(
        self, groups: Sequence[Group], results: Sequence[Mapping[Term, Array]], parts: list[Part]
    ) -> None:
        for group, written in zip(groups, results, strict=True):
            index, guard, act = self._index(group), group.guard(), group.act
            if index is None or (guard is not None and not guard[index]):
                continue
            for register, value in written.items():
                if is_visible(register):
                    self.values.append((act.step, register, register.width, int(value[index])))
            for slot in act.effect.values if isinstance(act.effect, Store) else ():
                bits = int(group.operand(slot.bits)[index])
                self.values.append((act.step, None, slot.bits.width, bits))

    def _index(self, group: Group) -> int | None:
        found = np.flatnonzero(group.threads == self._thread)
        return int(found[0]) if len(found) else None
