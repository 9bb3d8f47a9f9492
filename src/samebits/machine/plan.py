"""Turn a function into what the scheduler runs: few native calls, with effects between them.

Pure values are computed as early as their operands allow, so that they share native calls, and
dead ones not at all. A stepwise plan computes each value alone and in order, for those who watch.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from samebits.evaluate import Evaluator
from samebits.lift.order import reconverging_order, successors
from samebits.lift.program import Ballot, Block, Function, Shuffle
from samebits.machine.cells import Act, Assign, Renamed, is_visible, rename
from samebits.records import cached_property
from samebits.terms import Term, substitute, variables

# LLVM's time grows faster than the size of a function.
_MOST_FUSED = 600


@dataclass(eq=False)
class Compute:
    """Give each of `outputs` the value of its term."""

    assigns: list[Assign]
    outputs: list[Term]
    terms: list[Term]

    @cached_property
    def inputs(self) -> list[Term]:
        return variables(self.terms)

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.terms, self.inputs)

    @cached_property
    def optimised_evaluator(self) -> Evaluator:
        return Evaluator(self.terms, self.inputs, optimise=True)


@dataclass(eq=False)
class Stage:
    """A block, ready to run."""

    source: Block
    operations: list[Compute | Act]
    spent: list[list[Term]]  # For each operation, the cells that nothing reads after it.
    needs: list[Term]  # The registers that are live on entry.
    registers: dict[Term, Term]
    ending: dict[Term, Term]
    successors: list[int] = field(default_factory=list)


class Plan:
    def __init__(self, function: Function, *, poison: bool, stepwise: bool) -> None:
        self.function = function
        numbers = itertools.count()
        blocks = [
            rename(block, numbers, poison=poison, forward=not stepwise)
            for block in reconverging_order(function.blocks)
        ]
        index = {renamed.block.label: number for number, renamed in enumerate(blocks)}
        following = [[index[label] for label in successors(each.block)] for each in blocks]
        live = _live_registers(blocks, following, stepwise)
        self.stages: list[Stage] = []
        for number, renamed in enumerate(blocks):
            after = set().union(*(live[successor] for successor in following[number]))
            self.stages.append(_stage(renamed, live[number], after, stepwise))
            self.stages[-1].successors = following[number]


def _live_registers(
    blocks: list[Renamed], following: list[list[int]], keep_all: bool
) -> list[set[Term]]:
    preceding = defaultdict(list)
    for number, targets in enumerate(following):
        for target in targets:
            preceding[target].append(number)
    live: list[set[Term]] = [set() for _ in blocks]
    pending = dict.fromkeys(range(len(blocks)))
    while pending:
        number, _ = pending.popitem()
        after = set().union(*(live[target] for target in following[number]))
        _, before = _needed(blocks[number], after, keep_all)
        if before != live[number]:
            live[number] = before
            pending |= dict.fromkeys(preceding[number])
    return live


def _leaving(renamed: Renamed, live_after: set[Term]) -> set[Term]:
    kept = (renamed.registers.get(register, register) for register in live_after)
    return set(_cells([*kept, *renamed.ending.values()]))


def _needed(
    renamed: Renamed, live_after: set[Term], keep_all: bool
) -> tuple[list[Assign | Act], set[Term]]:
    """The items that matter, and the registers that they and later blocks read."""
    wanted = _leaving(renamed, live_after)
    items: list[Assign | Act] = []
    for item in reversed(renamed.items):
        written = item.results if isinstance(item, Act) else {item.register: item.cell}
        shown = keep_all and any(map(is_visible, written))
        if _is_pure(item) and not shown and wanted.isdisjoint(written.values()):
            continue
        wanted.difference_update(written.values())
        wanted.update(_read_by(item))
        items.append(item)
    return items[::-1], wanted


def _is_pure(item: Assign | Act) -> bool:
    if isinstance(item, Assign):
        return True
    return isinstance(item.effect, Shuffle | Ballot) and item.effect.members is None


def _cells(operands: Iterable[Term | None]) -> list[Term]:
    return [operand for operand in operands if operand is not None and operand.value is None]


def _read_by(item: Assign | Act | Compute) -> list[Term]:
    if isinstance(item, Act):
        return _cells([item.guard, *item.operands.values(), *item.kept.values()])
    return item.reads if isinstance(item, Assign) else item.inputs


def _stage(
    renamed: Renamed, live_before: set[Term], live_after: set[Term], stepwise: bool
) -> Stage:
    items, _ = _needed(renamed, live_after, stepwise)
    leaving = _leaving(renamed, live_after)
    operations: list[Compute | Act]
    if stepwise:
        operations = [
            item if isinstance(item, Act) else Compute([item], [item.cell], [item.term])
            for item in items
        ]
    else:
        operations = _fuse(_gather(items, leaving), leaving)

    last_read = {cell: at for at, each in enumerate(operations) for cell in _read_by(each)}
    spent: list[list[Term]] = [[] for _ in operations]
    for cell, at in last_read.items():
        if cell not in leaving:
            spent[at].append(cell)
    needs = sorted(live_before, key=lambda register: register.serial)
    return Stage(renamed.block, operations, spent, needs, renamed.registers, renamed.ending)


def _gather(items: list[Assign | Act], leaving: set[Term]) -> list[list[Assign] | Act]:
    """Whenever an effect lacks an operand, compute everything that can be computed by then."""
    acts = [item for item in items if isinstance(item, Act)]
    after_acts = {cell: at + 1 for at, act in enumerate(acts) for cell in act.results.values()}
    arriving: dict[int, list[Assign]] = defaultdict(list)
    for item in items:
        if isinstance(item, Assign):
            after_acts[item.cell] = max((after_acts.get(cell, 0) for cell in item.reads), default=0)
            arriving[after_acts[item.cell]].append(item)

    runs: list[list[Assign] | Act] = []
    ready: dict[Term, Assign] = {}
    for at, act in enumerate([*acts, None]):
        ready |= {assign.cell: assign for assign in arriving[at]}
        if not ready.keys().isdisjoint(leaving if act is None else _read_by(act)):
            assigns, ready = list(ready.values()), {}
            runs += [assigns[i : i + _MOST_FUSED] for i in range(0, len(assigns), _MOST_FUSED)]
        if act is not None:
            runs.append(act)
    return runs


def _fuse(runs: list[list[Assign] | Act], leaving: set[Term]) -> list[Compute | Act]:
    read_later = set(leaving)
    operations: list[Compute | Act] = []
    for run in reversed(runs):
        if isinstance(run, Act):
            operations.append(run)
        else:
            fused: dict[Term, Term] = {}
            for assign in run:
                inner = {cell: fused[cell] for cell in assign.reads if cell in fused}
                [fused[assign.cell]] = substitute([assign.term], inner)
            outputs = [cell for cell in fused if cell in read_later]
            if not outputs:
                continue
            operations.append(Compute(run, outputs, [fused[cell] for cell in outputs]))
        read_later.update(_read_by(operations[-1]))
    return operations[::-1]
