"""The solver, sweeps and long tests, each run within a budget and a deadline."""

import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, TypeAlias

from samebits.errors import InputError
from samebits.evaluate import smt
from samebits.evaluate.sweep import sweep
from samebits.evaluate.sweep_plan import Plan, cost, plan
from samebits.terms import Term, bv, interpret, substitute, usual, walk
from samebits.verify import samples
from samebits.verify.reductions import HARD

Point: TypeAlias = dict[Term, int]
Progress: TypeAlias = Callable[[int, int], None]

# A goal of more instructions than this gets fewer of the last samples.
_LAST_SAMPLE_COST = 400
# Fewer than this many times the first samples are not worth compiling a long goal again.
_WORTH_A_LOOP = 16
# Each input takes long code to aim, and LLVM's time grows faster than that code.
_MOST_IN_A_LOOP = 64


@dataclass(frozen=True)
class Effort:
    """How hard to try before settling for `tested`."""

    samples: int
    sweep_bits: int  # The most input bits to sweep.
    sweep_work: int  # The most instructions times inputs, counting every pick.
    solver_seconds: float  # Of processor time, for one whole refinement.
    last_samples: int = 0  # Tried where nothing gave a proof.
    proof_nodes: int = 50_000  # A goal with more nodes than this is only simplified and tested.
    shrinks: bool = True  # Whether a counterexample is made plain, for a reader.

    QUICK: ClassVar["Effort"]
    NORMAL: ClassVar["Effort"]
    PROOF: ClassVar["Effort"]


Effort.QUICK = Effort(1 << 12, 0, 0, 0, 0, 0)
Effort.NORMAL = Effort(1 << 14, 32, 1 << 34, 0.4, 1 << 22, 2000)
Effort.PROOF = Effort(1 << 15, 32, 1 << 46, 60, 1 << 30)


def deadline_after(timeout: float | None) -> float | None:
    if timeout is not None and not 0 < timeout < math.inf:
        raise InputError("the timeout must be a positive number of seconds")
    return None if timeout is None else time.monotonic() + timeout


class OutOfTime(Exception):
    """The deadline has passed."""


class Exhausted(NamedTuple):
    """There are no such values."""

    method: str


@dataclass
class Search:
    """One refinement's budget. Its methods return a point, a proof, or None for no answer."""

    effort: Effort
    deadline: float | None = None  # On the monotonic clock.
    executor: Executor | None = None
    progress: Progress | None = None
    is_cancelled: Callable[[], bool] | None = None
    _solver_used: float = field(default=0, init=False)

    def check_time(self) -> None:
        if self._is_late():
            raise OutOfTime

    def _is_late(self) -> bool:
        if self.is_cancelled and self.is_cancelled():
            return True
        return self.deadline is not None and time.monotonic() > self.deadline

    def _advance(self, done: int, total: int) -> None:
        if self.progress:
            self.progress(done, total)
        if done < total:
            self.check_time()

    def solve(self, goal: Term, seconds: float) -> Point | Exhausted | None:
        """Ask the solver. Its point is not replayed."""
        end = time.thread_time() + seconds
        try:
            point = smt.solve(goal, lambda: time.thread_time() > end or self._is_late())
        except smt.Undecided:
            self.check_time()
            return None
        return Exhausted("the solver") if point is None else point

    def solve_on_budget(self, goal: Term, share: float) -> Point | Exhausted | None:
        seconds = min(share, self.effort.solver_seconds - self._solver_used)
        # The solver cannot be stopped while it turns wide arithmetic into gates.
        gates = sum(term.args[0].width ** 2 for term in walk([goal]) if term.op in HARD)
        if seconds <= gates / 20_000:
            return None
        start = time.thread_time()
        try:
            return self.solve(goal, seconds)
        finally:
            self._solver_used += time.thread_time() - start

    def plan(
        self, goal: Term, picks: Mapping[Term, int], most_work: int | None = None
    ) -> Plan | None:
        """The loops of a sweep, if it is within the effort."""
        limit = min(self.effort.sweep_work, most_work or self.effort.sweep_work)
        loops = plan(goal, picks, min(self.effort.sweep_bits, limit.bit_length()))
        return loops if loops and loops.work <= limit else None

    def sweep(self, goal: Term, loops: Plan) -> Point | Exhausted:
        point = sweep(goal, loops, self.executor, self._advance)
        return Exhausted(f"a sweep of 2^{loops.input_bits} inputs") if point is None else point

    def try_many(
        self, goal: Term, kinds: Mapping[Term, samples.Kind], picks: Mapping[Term, int]
    ) -> Point | int:
        """A point among many aimed inputs, each with picks of its own; else how many there were."""
        size = self.effort.last_samples
        affordable = _LAST_SAMPLE_COST * size // (cost(walk([goal])) + 1)
        if affordable <= _WORTH_A_LOOP * self.effort.samples or len(kinds) > _MOST_IN_A_LOOP:
            return 0
        count = bv.var("sample", max(1, min(size, affordable).bit_length() - 1))
        counter = bv.resize(count, 32)
        row = dict(zip(kinds, samples.aimed_row(list(kinds.values()), counter), strict=True))
        for salt, pick in enumerate(picks, start=2 * len(row) + 3):
            row[pick] = samples.noise(counter, salt, pick.width)
        values = usual(row.values())
        (sampled,) = substitute([goal], dict(zip(row, values, strict=True)))
        loops = plan(sampled, {}, 64)
        point = sweep(sampled, loops, self.executor, self._advance) if loops else None
        if point is None:
            return 1 << count.width
        return dict(zip(row, interpret(values, {count: point.get(count, 0)}), strict=True))
