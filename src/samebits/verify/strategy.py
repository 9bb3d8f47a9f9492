"""Deciding a goal: which reduction and which engine to try, in what order."""

from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from samebits.terms import Op, Term, bv, fingerprint, interpret, substitute, variables, walk
from samebits.verify.reductions import (
    ARITHMETIC,
    HARD,
    abstracted,
    merged,
    unwrapped,
    without_flags,
)
from samebits.verify.scaling import traded_halves
from samebits.verify.search import Exhausted, Point, Search

Outcome = Point | Exhausted | None

# Instructions times inputs: what a sweep gets through before the solver has started, and in the
# second of solver time that is worth risking to avoid it.
_INSTANT_WORK = 1 << 29
_WORK_WORTH_A_SECOND = 2e11
_LEMMA_WORK = 1 << 37
_KEPT_PROOFS = 2048
_proofs: OrderedDict[Hashable, Exhausted] = OrderedDict()


class Advice(NamedTuple):
    """What the goal was made of."""

    source: Sequence[Term]
    target: Sequence[Term]
    approximated: Sequence[Term]  # Values that perhaps need only equal themselves.
    # A condition that makes the goal much simpler, and a stronger one that still usually holds.
    likely: Sequence[Term] = ()


def _is_hard(term: Term) -> bool:
    scales = term.op is Op.FMUL and not (term.args[1].value or 1) & term.params[0].fraction_mask
    return term.op in HARD and not scales


class Strategy:
    """Its methods return a point where the goal holds, a proof that there is none, or None."""

    def __init__(self, search: Search, picks: Mapping[Term, int]) -> None:
        self._search, self._picks = search, picks

    def _key(self, goal: Term) -> Hashable:
        return fingerprint([goal]), tuple(self._picks.get(term) for term in variables([goal]))

    def recall(self, goal: Term) -> Exhausted | None:
        """The proof of an earlier goal that was this one, up to names and flushed inputs."""
        if proof := _proofs.get(self._key(goal)):
            return proof
        bare = unwrapped(goal)
        return None if bare is goal else _proofs.get(self._key(bare))

    def _remembered(self, goal: Term, outcome: Outcome) -> Outcome:
        if isinstance(outcome, Exhausted):
            _proofs[self._key(goal)] = outcome
            if len(_proofs) > _KEPT_PROOFS:
                _proofs.popitem(last=False)
        return outcome

    def find(self, goal: Term, advice: Advice) -> Outcome:
        goal, flags = without_flags(goal, self._picks)
        outcome = self._remembered(goal, self._instantly(goal))
        if outcome is None:
            outcome = self._remembered(goal, self._reduced(goal, advice))
        return outcome | flags if isinstance(outcome, dict) else outcome

    def _instantly(self, goal: Term) -> Outcome:
        self._search.check_time()
        if goal.value is not None:
            return {} if goal.value else Exhausted("simplification")
        if proof := _proofs.get(self._key(goal)):
            return proof
        loops = self._search.plan(goal, self._picks, _INSTANT_WORK)
        return self._search.sweep(goal, loops) if loops else None

    def _is_never(self, goal: Term, opaque: list[Term]) -> bool:
        effort = self._search.effort
        modest = replace(
            effort,
            sweep_work=min(effort.sweep_work, _LEMMA_WORK),
            solver_seconds=effort.solver_seconds / 10,
        )
        lemma = Strategy(replace(self._search, effort=modest), self._picks)
        return isinstance(lemma._by_engines(goal, opaque), Exhausted)

    def _reduced(self, goal: Term, advice: Advice) -> Outcome:
        terms = iter(merged([goal, *(term for part in advice for term in part)], self._is_never))
        goal, advice = next(terms), Advice(*([next(terms) for _ in part] for part in advice))
        theirs = set(walk(advice.target))
        shared = [term for term in walk(advice.source) if term in theirs and term.op in ARITHMETIC]
        opaque = [*shared, *advice.approximated]
        lemma, products = traded_halves(goal)
        goal, opaque = goal & lemma, opaque + products
        cases = [(goal, opaque)]
        if advice.likely:
            simplifying, usual = advice.likely
            simpler, *its_opaque = substitute([goal, *opaque], {simplifying: bv.TRUE})
            cases = [(usual & simpler, its_opaque), (~usual & goal, opaque)]
        methods = set()
        for case in cases:
            outcome = self._by_engines(*case)
            if not isinstance(outcome, Exhausted):
                return outcome
            methods.add(outcome.method)
        return Exhausted("; ".join(sorted(methods)))

    def _by_engines(self, goal: Term, opaque: list[Term]) -> Outcome:
        outcome = self._instantly(goal)
        return self._remembered(goal, self._at_length(goal, opaque) if outcome is None else outcome)

    def _at_length(self, goal: Term, opaque: list[Term]) -> Outcome:
        search = self._search
        loops, seconds = search.plan(goal, self._picks), search.effort.solver_seconds
        if (abstract := abstracted(goal, opaque)) is not goal:
            patience = loops.work / _WORK_WORTH_A_SECOND if loops else seconds / 2
            if proof := self._by_abstraction(
                abstract, patience, loops.work // 2 if loops else None
            ):
                return Exhausted(f"{proof.method}, with shared values left arbitrary")
        if not loops or not any(map(_is_hard, walk([goal]))):
            answer = search.solve_on_budget(
                goal, loops.work / _WORK_WORTH_A_SECOND if loops else seconds
            )
            if isinstance(answer, Exhausted) or (answer and interpret([goal], answer)[0]):
                return answer
        return search.sweep(goal, loops) if loops else None

    def _by_abstraction(
        self, goal: Term, patience: float, most_work: int | None
    ) -> Exhausted | None:
        outcome = self._instantly(goal)
        if outcome is None:
            loops = self._search.plan(goal, self._picks, most_work)
            patience = min(patience, loops.work / _WORK_WORTH_A_SECOND) if loops else patience
            outcome = self._search.solve_on_budget(goal, patience)
            if outcome is None and loops:
                outcome = self._search.sweep(goal, loops)
        self._remembered(goal, outcome)
        return outcome if isinstance(outcome, Exhausted) else None
