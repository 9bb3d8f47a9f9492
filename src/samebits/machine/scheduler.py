"""Run a batch of threads: always the group that is furthest behind, so that groups merge again.

A group splits at a branch, and parks where it must wait for other threads. The threads of a
lockstep wave branch alike, so they are never split.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from samebits.errors import Unsupported
from samebits.evaluate import dtype_of
from samebits.lift import program as lifted
from samebits.lift.program import Ballot, Barrier, Program, Shuffle, Slot, Special
from samebits.machine import accesses, warps
from samebits.machine.barriers import Barriers
from samebits.machine.cells import Act, is_visible
from samebits.machine.faults import BadAccess, Fault, FaultKind
from samebits.machine.group import Frame, Group
from samebits.machine.launch import MAX_LOCAL_BYTES, STEP_LIMIT, Array, Batch
from samebits.machine.memory import Memory, Part
from samebits.machine.plan import Compute, Plan
from samebits.terms import Term

MAX_CALL_DEPTH = 256
_FRAME_ALIGN = 256
_LARGE_LAUNCH = 1 << 16  # Threads enough to compile well from the start.
# After this many turns the groups ahead get one too: those behind may be spinning on them.
_FAIR_TURN = 512


class Watcher:
    """Sees a run as it happens, and may compute values its own way. This one only computes."""

    _is_large = False
    unset_is_ones = False  # What the source's own registers hold before they are written.

    def begin(self, batch: Batch) -> None:
        """A batch is about to run."""
        self._is_large = batch.launch.blocks * batch.stride >= _LARGE_LAUNCH

    def compute(self, group: Group, operation: Compute) -> Sequence[Array]:
        inputs = [group.read(cell) for cell in operation.inputs]
        evaluator = operation.optimised_evaluator if self._is_large else operation.evaluator
        outputs = evaluator(*inputs)
        return outputs if inputs else [np.resize(each, len(group.threads)) for each in outputs]

    def acted(
        self, groups: Sequence[Group], results: Sequence[Mapping[Term, Array]], parts: list[Part]
    ) -> None:
        """Groups are about to move past an effect that they did together."""

    def moved(self, group: Group, moves: Mapping[Term, Term], depth: int) -> None:
        """Variables of the frame at `depth` are about to get operands of the innermost frame."""

    def branched(self, group: Group, condition: Term) -> None:
        """The operand `condition` is about to pick each thread's next block."""


@dataclass
class Machine:
    """A program, ready for any number of runs."""

    program: Program
    poison: bool = False
    stepwise: bool = False
    step_limit: int = STEP_LIMIT
    _plans: dict[str, Plan] = field(default_factory=dict)

    def plan(self, name: str) -> Plan:
        if name not in self._plans:
            function = self.program.functions[name]
            self._plans[name] = Plan(function, poison=self.poison, stepwise=self.stepwise)
        return self._plans[name]


class Scheduler:
    """One run of one batch. With `tolerant`, undefined behaviour ends only its own thread."""

    def __init__(
        self, machine: Machine, memory: Memory, batch: Batch, watcher: Watcher, *, tolerant: bool
    ) -> None:
        self._machine, self._memory, self._batch = machine, memory, batch
        self._watcher, self._tolerant = watcher, tolerant
        self._runnable: dict[tuple[int, ...], Group] = {}
        self._parked: dict[tuple[int, ...], Group] = {}
        self._specials: dict[Special, Array] = {}
        block_threads = batch.launch.stride(batch.warp_size if machine.program.lockstep else 1)
        self._barriers = Barriers(batch, block_threads)
        self._alive = np.tile(np.arange(batch.stride) < block_threads, len(batch.blocks))
        # Threads, the slots that they returned, and the values of those.
        self.returned: list[tuple[Array, tuple[Slot, ...], dict[Term, Array]]] = []
        self.undefined: list[tuple[Array, lifted.Step]] = []

    def run(self, name: str, inputs: Mapping[Term, Array]) -> None:
        """`inputs` has a value for every thread of the batch."""
        self._watcher.begin(self._batch)
        group = Group(np.flatnonzero(self._alive), [])
        if len(group.threads) < self._batch.size:
            inputs = {register: value[group.threads] for register, value in inputs.items()}
        self._enter(group, name, inputs)
        _join(self._runnable, group)
        turns = 0
        while self._runnable or self._parked:
            turns += 1
            if not self._runnable:
                if not self._wake():
                    raise self._deadlock()
            elif turns % _FAIR_TURN:
                self._take_turn(self._runnable.pop(min(self._runnable)), in_order=True)
            else:
                self._wake()
                for position in sorted(self._runnable, reverse=True)[:-1]:
                    self._take_turn(self._runnable.pop(position), in_order=False)

    def _take_turn(self, group: Group, *, in_order: bool) -> None:
        """Run a group to the end of its block, or until it must give way."""
        frame = group.frames[-1]
        operations = frame.stage.operations
        while frame.operation < len(operations):
            operation = operations[frame.operation]
            if isinstance(operation, Compute):
                outputs = self._watcher.compute(group, operation)
                frame.values.update(zip(operation.outputs, outputs, strict=True))
                group.advance()
            elif not self._act(group, operation, in_order):
                return
        self._leave_block(group)

    def _act(self, group: Group, act: Act, in_order: bool) -> bool:
        """Do an effect. False if that handed the group's threads on."""
        effect, guard = act.effect, group.guard()
        if isinstance(effect, lifted.Load | lifted.Store | lifted.Atomic):
            self._access(group, effect, guard)
            return True
        if isinstance(effect, lifted.Fence):
            self._finish(group, {})
            return True
        if isinstance(effect, Shuffle | Ballot):
            return self._exchange(group, effect, in_order)
        if guard is not None:
            if not guard.any():
                self._finish(group, {})
                return True
            _join(self._runnable, group.subset(guard))
            rest = group.subset(~guard)
            self._finish(rest, {})
            _join(self._runnable, rest)
            return False
        if isinstance(effect, Barrier):
            if not effect.waits:
                self._barriers.arrive(group)
            elif not self._barriers.is_formality(group):
                _join(self._parked, group)
                return False
            self._finish(group, {})
            return True
        if isinstance(effect, lifted.Call):
            self._call(group, effect)
        elif isinstance(effect, lifted.NotModelled):
            raise Unsupported(effect.what, line=act.step.line)
        elif isinstance(effect, lifted.Trap):
            raise self._fault(FaultKind.TRAP, effect.reason, group)
        elif self._tolerant:
            self.undefined.append((group.threads, act.step))
            self._alive[group.threads] = False
        else:
            raise self._fault(FaultKind.UNDEFINED, f"undefined behaviour: {effect.reason}", group)
        return False

    def _finish(self, group: Group, results: Mapping[Term, Array]) -> None:
        self._watcher.acted([group], [results], [])
        group.finish(results)

    def _access(
        self, group: Group, effect: lifted.Load | lifted.Store | lifted.Atomic, guard: Array | None
    ) -> None:
        try:
            parts = accesses.locate(self._memory, group, effect, guard)
        except BadAccess as bad:
            fault = self._fault(bad.kind, bad.cause, group, bad.index)
            fault.address = bad.address
            raise fault from None
        except Unsupported as error:
            raise error.at(line=group.act.step.line) from None
        results = {}
        if isinstance(effect, lifted.Load):
            results = accesses.load(group, effect, parts)
        elif isinstance(effect, lifted.Store):
            accesses.store(group, effect, parts)
        else:
            results = accesses.update(group, effect, parts)
        self._watcher.acted([group], [results], parts)
        group.finish(results)

    def _exchange(self, group: Group, effect: Shuffle | Ballot, in_order: bool) -> bool:
        size, warp_size = self._batch.size, self._batch.warp_size
        if not group.holds_whole(warp_size):
            if effect.members is None and (not in_order or group.position in self._runnable):
                _join(self._runnable, group)
                return False
            absent = self._alive & ~warps.present([group], size)
            if effect.members is not None and warps.awaited(group, absent, warp_size).any():
                _join(self._parked, group)
                return False
        [results] = warps.exchange([group], size, warp_size)
        self._finish(group, results)
        return True

    def _wake(self) -> bool:
        """Let parked threads go on if all that they wait for have come."""
        meetings: dict[object, list[Group]] = {}
        for _, group in sorted(self._parked.items()):
            effect = group.act.effect
            shape = [s.bits.width for s in effect.values] if isinstance(effect, Shuffle) else []
            meetings.setdefault((type(effect), *shape), []).append(group)
        woke = False
        for groups in meetings.values():
            for group, (free, results) in zip(groups, self._meet(groups), strict=True):
                if not free.any():
                    continue
                woke = True
                del self._parked[group.position]
                if not free.all():
                    _join(self._parked, group.subset(~free))
                going = group.subset(free)
                going.finish({key: value[free] for key, value in results.items()})
                _join(self._runnable, going)
        return woke

    def _meet(self, groups: list[Group]) -> list[tuple[Array, dict[Term, Array]]]:
        size, warp_size = self._batch.size, self._batch.warp_size
        if isinstance(groups[0].act.effect, Barrier):
            if split := self._barriers.split_warp(groups):
                cause = "not all threads reach this barrier: part of the warp waits at another"
                raise self._fault(FaultKind.BARRIER, cause, *split)
            outcomes = self._barriers.release(groups)
        else:
            absent = self._alive & ~warps.present(groups, size)
            free = [warps.awaited(group, absent, warp_size) == 0 for group in groups]
            outcomes = list(zip(free, warps.exchange(groups, size, warp_size), strict=True))
        self._watcher.acted(groups, [results for _, results in outcomes], [])
        return outcomes

    def _deadlock(self) -> Fault:
        groups = [group for _, group in sorted(self._parked.items())]
        for group in groups:
            if not isinstance(group.act.effect, Barrier):
                cause = "not all lanes of its mask reach this warp-wide instruction"
                return self._fault(FaultKind.BARRIER, cause, group)
        arrived, expected = self._barriers.shortfall(groups)
        cause = f"not all threads reach this barrier: only {arrived} of {expected} do"
        return self._fault(FaultKind.BARRIER, cause, groups[0])

    def _call(self, group: Group, call: lifted.Call) -> None:
        callee = self._machine.program.functions.get(call.callee)
        if callee is None:
            message = f"{call.callee} is called, but not defined in this file"
            raise Unsupported(message, line=group.act.step.line)
        if len(group.frames) == MAX_CALL_DEPTH:
            cause = f"calls nest deeper than the limit of {MAX_CALL_DEPTH}"
            raise self._fault(FaultKind.LIMIT, cause, group)
        moves = _paired(callee.inputs, call.arguments, group.act.operands)
        self._watcher.moved(group, moves, len(group.frames))
        self._enter(group, call.callee, {to: group.read(each) for to, each in moves.items()})
        _join(self._runnable, group)

    def _enter(self, group: Group, name: str, inputs: Mapping[Term, Array]) -> None:
        plan = self._machine.plan(name)
        below = group.frames[-1].local_top if group.frames else 0
        base = -(-below // _FRAME_ALIGN) * _FRAME_ALIGN
        top = base + plan.function.frame_bytes
        if top > MAX_LOCAL_BYTES:
            cause = f"this function takes local memory past the limit of {MAX_LOCAL_BYTES} bytes"
            raise Fault(FaultKind.LIMIT, cause, *self._batch.locate(0), plan.function.line)
        self._memory.reserve_local(top)
        specials = {register: which for which, register in plan.function.specials.items()}
        values = {}
        for register in plan.stages[0].needs:
            which = specials.get(register)
            if register in inputs:
                value = inputs[register]
            elif which is None:
                is_ones = self._watcher.unset_is_ones and is_visible(register)
                value = np.full(
                    len(group.threads), (1 << register.width) - 1 if is_ones else 0, np.uint64
                )
            elif which is Special.FRAME:
                value = np.full(len(group.threads), base, np.uint32)
            else:
                if which not in self._specials:
                    self._specials[which] = self._batch.special(which)
                value = self._specials[which]
                value = value if len(value) == len(group.threads) else value[group.threads]
            values[register] = value.astype(dtype_of(register.width), copy=False)
        group.frames.append(Frame(plan, values, top))

    def _leave_block(self, group: Group) -> None:
        stage = group.frames[-1].stage
        group.steps += len(stage.source.steps) + 1
        if group.steps > self._machine.step_limit:
            cause = f"it has not ended within the step limit of {self._machine.step_limit}"
            place = self._batch.locate(group.threads[0])
            raise Fault(FaultKind.LIMIT, cause, *place, stage.source.line)
        match stage.source.terminator:
            case lifted.Jump():
                self._go(group, stage.successors[0])
            case lifted.Branch(condition):
                self._watcher.branched(group, stage.ending[condition])
                taken = group.read(stage.ending[condition])
                count = np.count_nonzero(taken)
                if count in (0, len(taken)):
                    self._go(group, stage.successors[0 if count else 1])
                else:
                    self._go(group.subset(taken), stage.successors[0])
                    self._go(group.subset(~taken), stage.successors[1])
            case lifted.Return(values) if len(group.frames) > 1:
                self._return(group, values)
            case _:
                results = {term: group.read(operand) for term, operand in stage.ending.items()}
                self._alive[group.threads] = False
                if isinstance(ending := stage.source.terminator, lifted.Return):
                    self.returned.append((group.threads, ending.values, results))

    def _go(self, group: Group, target: int) -> None:
        frame = group.frames[-1]
        registers = frame.stage.registers
        needs = frame.plan.stages[target].needs
        moves = {register: registers[register] for register in needs if register in registers}
        self._watcher.moved(group, moves, len(group.frames) - 1)
        frame.values = {register: group.read(moves.get(register, register)) for register in needs}
        frame.stage_number, frame.operation = target, 0
        _join(self._runnable, group)

    def _return(self, group: Group, values: tuple[Slot, ...]) -> None:
        caller = group.frames[-2]
        act = caller.stage.operations[caller.operation]
        assert isinstance(act, Act)
        assert isinstance(act.effect, lifted.Call)
        moves = _paired(act.effect.results, values, group.frames[-1].stage.ending)
        cells = {act.results[to]: operand for to, operand in moves.items() if to in act.results}
        self._watcher.moved(group, cells, len(group.frames) - 2)
        results = {to: group.read(operand) for to, operand in moves.items()}
        group.frames.pop()
        group.finish(results)
        _join(self._runnable, group)

    def _fault(self, kind: FaultKind, cause: str, group: Group, index: int = 0) -> Fault:
        return Fault(kind, cause, *self._batch.locate(group.threads[index]), group.act.step.line)


def _join(groups: dict[tuple[int, ...], Group], group: Group) -> None:
    there = groups.setdefault(group.position, group)
    if there is not group:
        there.absorb(group)


def _paired(
    destinations: Sequence[Slot], sources: Sequence[Slot], operands: Mapping[Term, Term]
) -> dict[Term, Term]:
    """The operand that each register of `destinations` gets."""
    moves = {}
    for destination, source in zip(destinations, sources, strict=False):
        moves[destination.bits] = operands[source.bits]
        if (
            destination.poison is not None
            and source.poison is not None
            and source.poison in operands
        ):
            moves[destination.poison] = operands[source.poison]
    return moves
