"""Finding values that make a condition true, or showing that there are none, within a budget."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, TypeAlias

from samebits.evaluate import smt
from samebits.evaluate.sweep import sweep
from samebits.evaluate.sweep_plan import Plan, plan
from samebits.terms import Op, Term, bare, bv, interpret, substitute, usual, variables, walk
from samebits.verify import samples
from samebits.verify.payloads import nan_causes

Point: TypeAlias = dict[Term, int]
Progress: TypeAlias = Callable[[int, int], None]

# Instructions times inputs that a sweep gets through before the solver has started.
_INSTANT_WORK = 1 << 29
HARD = (Op.FMUL, Op.FDIV, Op.FMA, Op.FSQRT, Op.FREM, Op.LIBM, Op.UDIV, Op.UREM)


@dataclass(frozen=True)
class Effort:
    """How hard to try before settling for `tested`."""

    samples: int
    sweep_bits: int  # The most input bits to sweep.
    sweep_work: int  # The most instructions times inputs, counting every pick.
    solver_seconds: float  # Of processor time, for one whole refinement.
    last_samples: int = 0  # Tried where nothing gave a proof.

    QUICK: ClassVar["Effort"]
    NORMAL: ClassVar["Effort"]
    PROOF: ClassVar["Effort"]


Effort.QUICK = Effort(1 << 12, 0, 0, 0)
Effort.NORMAL = Effort(1 << 14, 32, 1 << 34, 0.4, 1 << 22)
Effort.PROOF = Effort(1 << 15, 32, 1 << 46, 60, 1 << 30)


class OutOfTime(Exception):
    """The deadline has passed."""


class Exhausted(NamedTuple):
    """There are no such values."""

    method: str


class Advice(NamedTuple):
    """What may make a goal easier."""

    opaque: list[Term]  # Values that perhaps need only equal themselves.
    likely: list[Term]  # Conditions under which the goal is much simpler.


@dataclass
class Search:
    """One refinement's budget. Its methods return a point, a proof, or None for no answer."""

    effort: Effort
    deadline: float | None = None  # On the monotonic clock.
    executor: Executor | None = None
    progress: Progress | None = None
    _solver_used: float = field(default=0, init=False)

    def check_time(self) -> None:
        if self._is_late():
            raise OutOfTime

    def _is_late(self) -> bool:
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

    def _solve_on_budget(self, goal: Term, share: float) -> Point | Exhausted | None:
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

    def _sweep(self, goal: Term, loops: Plan) -> Point | Exhausted:
        point = sweep(goal, loops, self.executor, self._advance)
        return Exhausted(f"a sweep of 2^{loops.input_bits} inputs") if point is None else point

    def _plan(self, goal: Term, picks: Mapping[Term, int]) -> tuple[Plan | None, int]:
        loops = plan(goal, picks, self.effort.sweep_bits) if self.effort.sweep_work else None
        work = loops.row_work * loops.outer_count if loops else 0
        return (loops, work) if work <= self.effort.sweep_work else (None, 0)

    def find(
        self, goal: Term, picks: Mapping[Term, int], advice: Advice
    ) -> Point | Exhausted | None:
        goal, flags = _without_flags(goal, picks)
        cases = [(goal, advice.opaque)]
        if len(likely := advice.likely) == 1:
            simpler, *opaque = substitute([goal, *advice.opaque], {likely[0]: bv.TRUE})
            cases = [(likely[0] & simpler, opaque), (~likely[0] & goal, advice.opaque)]
        methods = set()
        for case, opaque in cases:
            outcome = self._find(case, picks, opaque)
            if not isinstance(outcome, Exhausted):
                return None if outcome is None else outcome | flags
            methods.add(outcome.method)
        return Exhausted("; ".join(sorted(methods)))

    def _find(
        self, goal: Term, picks: Mapping[Term, int], shared: list[Term]
    ) -> Point | Exhausted | None:
        self.check_time()
        if goal.value is not None:
            return {} if goal.value else Exhausted("simplification")
        loops, work = self._plan(goal, picks)
        if loops and work <= _INSTANT_WORK:
            return self._sweep(goal, loops)
        # Where a sweep will do, the solver gets a fraction of the time that it would take.
        patience = work / 2e11 if loops else self.effort.solver_seconds / 2
        if (abstract := _abstracted(goal, shared)) is not goal:
            outcome = self._by_abstraction(abstract, picks, patience, work)
            if outcome:
                return Exhausted(f"{outcome.method}, with shared values left arbitrary")
        if not loops or not any(term.op in HARD for term in walk([goal])):
            answer = self._solve_on_budget(goal, patience if loops else self.effort.solver_seconds)
            if isinstance(answer, Exhausted) or (answer and interpret([goal], answer)[0]):
                return answer
        return self._sweep(goal, loops) if loops else None

    def _by_abstraction(
        self, goal: Term, picks: Mapping[Term, int], patience: float, rival_work: int
    ) -> Exhausted | None:
        if goal is bv.FALSE:
            return Exhausted("simplification")
        loops, work = self._plan(goal, picks)
        outcome = None
        if not loops or work > _INSTANT_WORK:
            outcome = self._solve_on_budget(goal, min(patience, work / 2e11) if loops else patience)
        if outcome is None and loops and (not rival_work or 2 * work < rival_work):
            outcome = self._sweep(goal, loops)
        return outcome if isinstance(outcome, Exhausted) else None

    def try_many(
        self, goal: Term, kinds: Mapping[Term, samples.Kind], picks: Mapping[Term, int]
    ) -> Point | None:
        """Look among `last_samples` aimed inputs, each with picks of its own."""
        count = bv.var("sample", (self.effort.last_samples - 1).bit_length())
        counter = bv.resize(count, 32)
        row = dict(zip(kinds, samples.aimed_row(list(kinds.values()), counter), strict=True))
        for salt, pick in enumerate(picks, start=2 * len(row) + 3):
            row[pick] = samples.noise(counter, salt, pick.width)
        values = usual(row.values())
        (sampled,) = substitute([goal], dict(zip(row, values, strict=True)))
        loops = plan(sampled, {}, 64)
        point = sweep(sampled, loops, self.executor, self._advance) if loops else None
        if point is None:
            return None
        return dict(zip(row, interpret(values, {count: point.get(count, 0)}), strict=True))


def _without_flags(goal: Term, picks: Mapping[Term, int]) -> tuple[Term, Point]:
    """Clear each one-bit input, such as a poison flag, that plainly falsifies the goal if set."""
    cleared: Point = {}
    flags = [term for term in variables([goal]) if term.width == 1 and term not in picks]
    for flag in flags[:8]:
        if substitute([goal], {flag: bv.TRUE})[0] is bv.FALSE:
            (goal,), cleared[flag] = substitute([goal], {flag: bv.FALSE}), 0
    return goal, cleared


def _abstracted(goal: Term, shared: list[Term]) -> Term:
    """A goal that holds wherever this one does, with variables in place of the shared values."""
    names = {
        term: bv.var(f"shared {index}", term.width)
        for index, term in enumerate(shared)
        if term.args
    }
    (abstract,) = substitute([goal], names)
    present = set(walk([abstract]))
    for term, name in names.items():
        if name in present and Op.FADD <= term.op <= Op.FREM:
            causes = substitute(nan_causes(term.params[0], term)[:-1], names)
            known = bv.any_of(cause for cause in causes if cause in present)
            abstract &= bv.implies(known, bare.is_nan(term.params[0], name))
    return abstract
