"""Deciding that, for every input and every pick of the target, some pick of the source matches.

A witness is one way to set the source's selectors. The search looks for a point where all the
witnesses so far fail; there, either another witness is found, or there is none and it is refuted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samebits.evaluate import Bits, Evaluator, evaluate
from samebits.formats import Format
from samebits.records import cached_property
from samebits.terms import Interpreter, Lane, Term, bv, fp, substitute, variables, walk
from samebits.verify import samples
from samebits.verify.freedoms import FREEDOMS, SourceSide, TargetSide
from samebits.verify.pairing import Pairing
from samebits.verify.payloads import Payloads
from samebits.verify.reductions import without_flags
from samebits.verify.search import Exhausted, Point, Search
from samebits.verify.strategy import Advice, Strategy
from samebits.verify.verdicts import Proved, Tested, Unknown

_MOST_WITNESSES = 200
# With more witnesses than this, the condition for a sweep or the solver grows too large.
_MOST_PROOF_WITNESSES = 24
_MOST_BRANCHES = 600
_MOST_CLIMBED = 256  # Selectors; the last ones, which are nearest to the results.
_MOST_SHRINKS = 150
_WITNESS_SECONDS = 2
UNDECIDED = Unknown("the source has too many choices to tell whether one gives the target's result")


class Pair(NamedTuple):
    """Two lanes that must agree. With `nans_equal`, any NaN agrees with any other."""

    source: Lane
    target: Lane
    format: Format | None = None
    nans_equal: bool = False
    is_demand: bool = False  # No value: poison in the source only says that the demand is met.


@dataclass(frozen=True)
class Claim:
    """The target refines the source in these lanes, wherever the source is defined."""

    pairs: tuple[Pair, ...]
    undefined: Term
    # Freedoms in the source that the target settles, perhaps in another lane.
    settled: tuple[Term, ...] = ()

    @property
    def source(self) -> list[Term]:
        return [self.undefined, *(term for pair in self.pairs for term in pair.source)]

    @property
    def target(self) -> list[Term]:
        return [*(term for pair in self.pairs for term in pair.target), *self.settled]

    def fails(self, source: Sequence[Term], target: Sequence[Term]) -> Term:
        """The condition of a mismatch, with these terms in place of `source` and `target`."""
        mismatches = []
        for index, pair in enumerate(self.pairs):
            ours, theirs = (
                Lane(*source[2 * index + 1 : 2 * index + 3]),
                Lane(*target[2 * index :][:2]),
            )
            differ = bv.ne(ours.bits, theirs.bits)
            if pair.nans_equal and (fmt := pair.format):
                differ &= ~(fp.is_nan(fmt, ours.bits) & fp.is_nan(fmt, theirs.bits))
            mismatches.append(~ours.poison & (theirs.poison | differ))
        return ~source[0] & bv.any_of(mismatches)


class Failure(NamedTuple):
    """Inputs, and the bits of each side's freedoms, where no pick of the source matches."""

    inputs: Point
    source: Point
    target: Point


class _Undecided(Exception):
    pass


def _constants(point: Point) -> dict[Term, Term]:
    return {term: bv.const(value, term.width) for term, value in point.items()}


def _where(wanted: Bits, columns: Mapping[Term, Bits]) -> dict[Term, Bits]:
    return {term: column[wanted] for term, column in columns.items()}


class Obligation:
    """A claim with its freedoms spelled out."""

    def __init__(
        self,
        claim: Claim,
        formats: Mapping[Term, Format | None],
        payloads: Payloads,
        search: Search,
    ) -> None:
        self._search = search
        formats = {
            **samples.formats_by_use(claim.source + claim.target),
            **{v: f for v, f in formats.items() if f},
        }
        self._target = TargetSide(claim.target, payloads)
        results = {pair.source.bits: pair.target.bits for pair in reversed(claim.pairs)}
        pairing = Pairing(claim.source, claim.target)
        self._source = SourceSide(claim.source, results, self._target, pairing, formats)
        self._ours = [self._source.values[term] for term in claim.source]
        self._theirs = [self._target.values[term] for term in claim.target]
        fails = claim.fails(self._ours, self._theirs) & self._target.is_consistent()
        self._fails, cleared = without_flags(fails, self._target.counts | self._source.counts)
        has_demand = any(pair.is_demand for pair in claim.pairs)
        is_idle = bv.FALSE if has_demand else bv.all_of(self._ours[2::2])
        (self._counts,) = self._under(cleared, ~self._ours[0] & ~is_idle)
        self._guesses = [*self._source.counts, *self._source.open]
        self._witnesses = [dict.fromkeys(self._guesses, 0)]
        self._fails_under: list[Term] = []  # For each witness, made when it is first needed.
        present = [
            term
            for term in variables([self._fails, self._counts])
            if term not in self._witnesses[0]
        ]
        self._picks = {
            term: self._target.counts[term] for term in present if term in self._target.counts
        }
        self._kinds = {
            term: formats.get(term) or term.width for term in present if term not in self._picks
        }

    def _under(self, witness: Point, *terms: Term) -> list[Term]:
        return substitute(terms, _constants(witness))

    @property
    def _goal(self) -> Term:
        """Where every witness fails."""
        new = self._witnesses[len(self._fails_under) :]
        self._fails_under += [self._under(witness, self._fails)[0] for witness in new]
        return bv.all_of(self._fails_under)

    def _advice(self) -> Advice:
        witness, source = self._witnesses[0], self._source
        congruences = [self._under(witness, *pair) for pair in source.congruences]
        open_ones = [pair for pair in congruences if pair[0].value is None]
        return Advice(
            [term for each in self._witnesses for term in self._under(each, *self._ours)],
            self._theirs,
            [*self._target.approximated, *self._under(witness, *source.approximated)],
            open_ones[0] if len(open_ones) == 1 else (),
        )

    def decide(self) -> Proved | Tested | Unknown | Failure:
        try:
            return self._decide()
        except _Undecided:
            return UNDECIDED

    def _decide(self) -> Proved | Tested | Unknown | Failure:
        search = self._search
        strategy = Strategy(search, self._picks)
        if (goal := self._goal) is bv.FALSE:
            return Proved("simplification")
        if self._may_prove(goal) and (proof := strategy.recall(goal)):
            return Proved(proof.method)
        tried, point = self._sample()
        if point is not None:
            return self._failure(self._shrunk(point))
        while len(self._witnesses) <= _MOST_PROOF_WITNESSES:
            goal = self._goal
            outcome = strategy.find(goal, self._advice()) if self._may_prove(goal) else None
            if isinstance(outcome, Exhausted):
                return Proved(outcome.method)
            if outcome is None:
                more = search.try_many(goal, self._kinds, self._picks)
                if isinstance(more, int):
                    return self._tested(tried, more)
                outcome = more
            point = dict.fromkeys([*self._kinds, *self._picks], 0) | outcome
            if not self._explain(point):
                return self._failure(self._shrunk(point))
        return self._tested(tried, 0)

    def _may_prove(self, goal: Term) -> bool:
        return len(walk([goal])) <= self._search.effort.proof_nodes

    def _tested(self, defined: int, more: int) -> Tested | Unknown:
        if not defined:
            return Unknown("the source was poison or undefined on every input that was tried")
        if not more:
            return Tested(defined)
        share = defined / self._search.effort.samples
        notes = (f"the source is defined on about {share:.0%} of them",) if share < 0.995 else ()
        return Tested(self._search.effort.samples + more, notes)

    def failure_among(self, columns: Mapping[Term, Bits]) -> Failure | Unknown | None:
        """Judge just these rows, as they are. A variable without a column is zero."""
        size = max(map(len, columns.values()), default=1)
        zeros = np.zeros(size, np.uint8)
        rows = {term: columns.get(term, zeros) for term in (*self._kinds, *self._picks)}
        for witness in self._witnesses[:-1]:
            rows = _where(self._failing(list(rows.values()), witness), rows)
        try:
            point = self._cover(rows, self._failing(list(rows.values()), self._witnesses[-1]))
        except _Undecided:
            return UNDECIDED
        return None if point is None else self._failure(point)

    def _sample(self) -> tuple[int, Point | None]:
        """On how many samples the source is defined, and one that has no witness."""
        size, rng = self._search.effort.samples, np.random.default_rng(0)
        goal, (counts,) = self._goal, self._under(self._witnesses[0], self._counts)
        constants = [term for term in walk([goal]) if term.value is not None]
        values = samples.columns(list(self._kinds.values()), size, constants)
        values += [samples.picks(count, size, rng) for count in self._picks.values()]
        columns = dict(zip([*self._kinds, *self._picks], values, strict=True))
        failing, defined = (np.broadcast_to(a, size) for a in evaluate([goal, counts], columns))
        return int(defined.sum()), self._cover(columns, failing)

    def _cover(self, columns: dict[Term, Bits], failing: Bits) -> Point | None:
        """Learn witnesses for the failing rows; return a row that has none."""
        while failing.any():
            self._search.check_time()
            columns = _where(failing, columns)
            if witness := self._climb(list(columns.values())):
                self._learn(witness)
            elif (point := self._unexplained(columns)) is not None:
                return point
            failing = self._failing(list(columns.values()), self._witnesses[-1])
        return None

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator([self._fails], [*self._kinds, *self._picks, *self._guesses])

    def _failing(self, columns: list[Bits], witness: Point) -> Bits:
        return np.atleast_1d(self._evaluator(*columns, *witness.values())[0])

    def _climb(self, columns: list[Bits]) -> Point | None:
        """A witness for some of these samples, found by changing one selector at a time."""
        if not self._source.counts:
            return None
        columns = [column[-512:] for column in columns]
        best, total = self._witnesses[-1], len(columns[0]) if columns else 1
        fewest = total
        for _ in range(2):
            for selector, count in list(self._source.counts.items())[-_MOST_CLIMBED:]:
                for option in range(count):
                    trial = best | {selector: option}
                    if fewest and (failures := self._failing(columns, trial).sum()) < fewest:
                        best, fewest = trial, failures
        return best if fewest < total else None

    def _learn(self, witness: Point) -> None:
        if witness in self._witnesses or len(self._witnesses) >= _MOST_WITNESSES:
            raise _Undecided
        self._witnesses.append(witness)

    def _unexplained(self, columns: Mapping[Term, Bits]) -> Point | None:
        """Explain the first of a few rows that can be decided, or return it."""
        size = min((len(column) for column in columns.values()), default=1)
        for row in range(0, size, -(-size // 3)):
            point = {term: int(column[row]) for term, column in columns.items()}
            try:
                return None if self._explain(point) else point
            except _Undecided:
                continue
        raise _Undecided

    def _explain(self, point: Point) -> bool:
        """Learn a witness for the point; false if there is none."""
        witness = self._witness_at(point)
        if witness is not None:
            self._learn(witness)
        return witness is not None

    def _failure(self, point: Point) -> Failure:
        everything = dict.fromkeys(self._target.counts, 0) | point | self._witnesses[0]

        def picked(values: Mapping[Term, Term]) -> Point:
            nodes = [node for node in values if node.op in FREEDOMS]
            run = Interpreter(values[node] for node in nodes)
            return dict(zip(nodes, run(dict.fromkeys(run.inputs, 0) | everything), strict=True))

        inputs = {term: point[term] for term in self._kinds}
        return Failure(inputs, picked(self._source.values), picked(self._target.values))

    def _witness_at(self, point: Point) -> Point | None:
        """Try all the source's picks at one point, by exact constant folding."""
        (start,) = self._under(point, self._fails)
        stack: list[tuple[Term, Point]] = [(start, {})]
        seen: set[Term] = set()
        complete = True
        while stack:
            fails, chosen = stack.pop()
            if fails is bv.TRUE or fails in seen:
                continue
            seen.add(fails)
            self._search.check_time()
            if len(seen) > _MOST_BRANCHES:
                raise _Undecided
            present = set(variables([fails]))
            if selectors := [term for term in self._source.counts if term in present]:
                for option in reversed(range(self._source.counts[selectors[0]])):
                    choice = {selectors[0]: option}
                    stack.append((self._under(choice, fails)[0], chosen | choice))
                continue
            rest = self._search.solve(~fails, _WITNESS_SECONDS) if present else {}
            if isinstance(rest, dict) and self._under(rest, fails)[0] is bv.FALSE:
                return self._witnesses[0] | chosen | rest
            complete &= isinstance(rest, Exhausted)
        if not complete:
            raise _Undecided
        return None

    def _shrunk(self, point: Point) -> Point:
        """A point as plain as a few trials make it, which still has no witness."""
        if not self._search.effort.shrinks:
            return point
        fails = Interpreter([self._goal])
        budget = min(_MOST_SHRINKS, 30_000 // len(walk([self._goal])))
        for _ in range(2):
            for term in point:
                simpler = samples.simpler(self._kinds.get(term, term.width), point[term])
                for value in simpler[: max(budget, 0)]:
                    budget -= 1
                    if fails(trial := point | {term: value})[0] and self._has_no_witness(trial):
                        point = trial
                        break
        return point

    def _has_no_witness(self, point: Point) -> bool:
        try:
            return self._witness_at(point) is None
        except _Undecided:
            return False
