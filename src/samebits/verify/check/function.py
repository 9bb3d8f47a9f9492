"""The verdict on one device function: does its assembly do only what its IR allows?"""

from collections.abc import Iterator
from dataclasses import replace

from samebits.lift.program import Atomic
from samebits.lift.symbolic import OPEN_TURNS, Summary
from samebits.records import cached_property
from samebits.semantics.llvm import Rewrites
from samebits.semantics.llvm.library import STEPS
from samebits.terms import Op, Term, bv, transform, walk
from samebits.terms.approximations import nearest
from samebits.terms.rebuild import with_operands
from samebits.verify.behaviour import Behaviour
from samebits.verify.check import loops
from samebits.verify.check.fusions import fusion_at_fault
from samebits.verify.check.parting import Parted, explain, is_only_in_nans
from samebits.verify.check.subjects import Assembly, Lifted, Reference
from samebits.verify.effects import with_effects
from samebits.verify.licences import differs_grossly
from samebits.verify.obligation import UNDECIDED
from samebits.verify.ordering.traces import Unreached, function_traces
from samebits.verify.placements import placements
from samebits.verify.refinement import decide
from samebits.verify.search import Effort, Search
from samebits.verify.sides import Sides, sides
from samebits.verify.verdicts import Licensed, Proved, Refuted, Tested, Unknown, Verdict, combined

_FEW_TURNS = 3  # Long loops make large terms, and the machine runs them far sooner.
_TURNS_IN_MEMORY = 12  # Neither the machine nor a fixed argument takes these further.
# Past an unrolling by 8 and by 32, with each remainder's loop. Moved pointers get only the first.
_COUNTS = (11, 4, 6, 17, 71)
_MOST_IDEALISED_STEPS = 8
_ONLY_AT_BEST = (
    "with the assembly's approximations rounded correctly;"
    " at their documented limits, the result can leave the IR's bound"
)

Moves = dict[str, int] | None


class FunctionCheck:
    def __init__(self, reference: Reference, compiled: Assembly, name: str, search: Search) -> None:
        self._reference, self._compiled = reference, compiled
        self._name, self._search = name, search

    @cached_property
    def _target(self) -> Lifted:
        return self._compiled.lifted(self._name, self._reference)

    def verdict(self) -> Verdict:
        """Raises Unsupported for what has no model."""
        verdict = self._under(Rewrites.CHOICES)
        if not isinstance(verdict, Refuted) and verdict != UNDECIDED:
            return verdict
        if flags := self._reference.licences(self._name):
            unbounded = self._under(Rewrites.ANY)
            if isinstance(unbounded, Refuted):
                return self._with_hints(unbounded, Rewrites.ANY)
            for both in self._plain_sides():
                if isinstance(gross := differs_grossly(both), Refuted):
                    return self._explained(gross, both)
            example = verdict.counterexample if isinstance(verdict, Refuted) else None
            return unbounded if unbounded.exit_status else Licensed(flags, example)
        return (
            self._with_hints(verdict, Rewrites.CHOICES) if isinstance(verdict, Refuted) else verdict
        )

    def sides(
        self, rewrites: Rewrites, fixed: dict[str, int] | None = None, moves: Moves = None
    ) -> Sides:
        source = self._reference.lifted(self._name, rewrites)
        lanes = [lane for parameter in source[1].signature.parameters for lane in parameter.lanes]
        has_count = any(loops.may_count(s.width, s.format) for s in lanes if not s.pointer)
        is_ruled_by_memory = any(lane.pointer for lane in lanes) and not has_count
        turns = _TURNS_IN_MEMORY if is_ruled_by_memory else _FEW_TURNS
        is_thorough = self._search.effort is Effort.PROOF or len(fixed or ()) == len(lanes) > 0
        both = sides(
            source,
            self._target,
            fixed=fixed,
            extension=self._reference.extension(self._name),
            open_turns=OPEN_TURNS if is_thorough else turns,
            moves=moves,
        )
        return with_effects(both, self._reference.definitions[self._name])

    def _plain_sides(self) -> Iterator[Sides]:
        """Without any rewrite; and if that leaves loops unexplored, once more with fixed counts."""
        yield (both := self.sides(Rewrites.NONE))
        if both.unexplored is not bv.FALSE and (names := loops.counting_arguments(both)):
            yield self.sides(Rewrites.NONE, dict.fromkeys(names, _COUNTS[0]))

    def _under(self, rewrites: Rewrites) -> Verdict:
        both = self.sides(rewrites)
        verdicts = [self._placed(rewrites, both)]
        definition, code = self._reference.definitions[self._name], self._reference.code(self._name)
        for words, moves in placements(both, definition, code):
            if isinstance(verdicts[-1], Refuted):
                break
            verdict = self._placed(rewrites, self.sides(rewrites, moves=moves), moves)
            if isinstance(verdict, Refuted):
                verdicts.append(replace(verdict, reason=f"{words}, {verdict.reason}"))
            elif not isinstance(verdict, Unknown):  # The IR may rule this placement out.
                verdicts.append(verdict)
        if _atomic_words(both.summaries[0]) - _atomic_words(both.summaries[1]):
            verdicts.append(Unknown("the IR updates memory atomically, and the assembly does not"))
        if not isinstance(verdicts[-1], Refuted):
            verdicts += self._ordered(both)
        verdict = combined(verdicts) if verdicts[1:] else verdicts[0]
        bits = sum(lane.bits.width for lane in both.inputs)
        can_sweep = bits <= Effort.PROOF.sweep_bits and self._search.effort is Effort.NORMAL
        if (
            isinstance(verdict, Tested)
            and can_sweep
            and both.unexplored is bv.FALSE
            and not verdict.notes
        ):
            return replace(verdict, notes=(f"--effort thorough tries for a proof on all 2^{bits}",))
        return verdict

    def _ordered(self, both: Sides) -> Iterator[Verdict]:
        audit = self._compiled.audit(self._name, self._reference)
        try:
            if audit and (lack := audit.fault(function_traces(both, self._search))):
                yield Refuted(None, lack)
        except Unreached:
            yield Unknown("no input was found that reaches one of its fences or atomic accesses")

    def _placed(self, rewrites: Rewrites, both: Sides, moves: Moves = None) -> Verdict:
        verdict = self._refines(both)
        if both.unexplored is bv.FALSE or isinstance(verdict, Refuted):
            return verdict

        def settle(point: dict[str, int]) -> Verdict:
            self._search.check_time()
            one = self.sides(rewrites, point, moves)
            if one.unexplored is bv.TRUE:
                return loops.TOO_LONG
            return self._refines(one, search=replace(self._search, effort=Effort.QUICK))

        source = self._reference.lifted(self._name, rewrites)
        counts = _COUNTS[:1] if moves or self._search.effort is Effort.QUICK else _COUNTS
        return loops.complete(verdict, source, self._target, both, settle, counts)

    def _refines(
        self, both: Sides, *, nans_equal: bool = False, search: Search | None = None
    ) -> Verdict:
        def decided(target: Behaviour) -> Verdict:
            return decide(
                both.source, target, both.inputs, replace(search or self._search), nans_equal
            )

        verdict = decided(both.target)
        if (
            isinstance(verdict, Refuted)
            and _approximates(both.source)
            and _approximates(both.target)
        ):
            # The manuals' bounds are loose, and their worst cases add up to more than a chip errs.
            verdict = decided(_at_best(both.target))
            if isinstance(verdict, Proved | Tested):
                return loops.as_tested(verdict, both, _ONLY_AT_BEST)
        if isinstance(verdict, Proved):
            return replace(verdict, assumptions=(*verdict.assumptions, *both.assumptions))
        return self._explained(verdict, both) if isinstance(verdict, Refuted) else verdict

    def _explained(self, verdict: Refuted, both: Sides) -> Refuted:
        return explain(verdict, both, (self._reference.file, self._compiled.file))

    def _with_hints(self, verdict: Refuted, rewrites: Rewrites) -> Refuted:
        """Say so where the fault is only in a NaN, is up to ptxas, or rests on our own bound."""
        if verdict.counterexample and is_only_in_nans(verdict.counterexample):
            worse = self._refines(self.sides(rewrites), nans_equal=True)
            if not isinstance(worse, Refuted):
                return replace(verdict, reason=f"{verdict.reason} in a NaN's sign or payload")
            verdict = worse
        if not isinstance(verdict, Parted):
            return verdict
        ours = verdict.source_instruction
        fusions = self._compiled.fusions(self._name)
        if fusions and (line := fusion_at_fault(verdict, self.sides(rewrites), fusions)):
            return replace(verdict, reason=f"{verdict.reason}, and {fusions[line]}")
        for function, steps in STEPS.items():
            if ours and f"@llvm.{function}." in ours.text:
                bound = f"the {steps} ulp that OpenCL allows {function}; the LangRef sets no bound"
                return replace(verdict, reason=f"{verdict.reason} by more than {bound}")
        return verdict


def _atomic_words(summary: Summary) -> set[int]:
    return {each.address // 8 for each in summary.accesses if isinstance(each.effect, Atomic)}


def _approximates(side: Behaviour) -> bool:
    return any(term.op is Op.APPROX for term in walk(lane.bits for lane in side.results))


def _at_best(side: Behaviour) -> Behaviour:
    """The side with each approximation that is within a few ulp rounded correctly."""

    def rebuild(term: Term, operands: list[Term]) -> Term:
        rebuilt = with_operands(term, operands)
        reach = rebuilt.params[2].reach(rebuilt.params[0]) if rebuilt.op is Op.APPROX else None
        return rebuilt if reach is None or reach > _MOST_IDEALISED_STEPS else nearest(rebuilt)

    lanes = [*side.results, *side.steps]
    *bits, undefined = transform([*(lane.bits for lane in lanes), side.undefined], rebuild)
    lanes = [lane._replace(bits=new) for lane, new in zip(lanes, bits, strict=True)]
    return Behaviour(lanes[: len(side.results)], undefined, lanes[len(side.results) :])
