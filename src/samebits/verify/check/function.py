"""The verdict on one device function: does its assembly do only what its IR allows?"""

from dataclasses import replace
from functools import cached_property

from samebits.lift.symbolic import OPEN_TURNS
from samebits.semantics.llvm import Rewrites
from samebits.semantics.llvm.library import STEPS
from samebits.terms import Op, Term, bv, transform, walk
from samebits.terms.approximations import nearest
from samebits.terms.rebuild import with_operands
from samebits.verify.behaviour import Behaviour
from samebits.verify.check import loops
from samebits.verify.check.parting import Parted, explain, is_only_in_nans
from samebits.verify.check.subjects import Assembly, Lifted, Reference
from samebits.verify.pairs import differs_grossly
from samebits.verify.refinement import decide
from samebits.verify.search import Effort, Search
from samebits.verify.sides import Sides, sides
from samebits.verify.verdicts import Licensed, Proved, Refuted, Tested, Verdict

_FEW_TURNS = 3  # Long loops make large terms, and the machine runs them far sooner.
_ONLY_AT_BEST = (
    "with the assembly's approximations rounded correctly;"
    " at their documented limits, the result can leave the IR's bound"
)


class FunctionCheck:
    def __init__(self, reference: Reference, compiled: Assembly, name: str, search: Search) -> None:
        self._reference, self._compiled, self._name, self._search = (
            reference,
            compiled,
            name,
            search,
        )

    @cached_property
    def _target(self) -> Lifted:
        return self._compiled.lifted(self._name, self._reference)

    def verdict(self) -> Verdict:
        """Raises Unsupported for what has no model."""
        verdict = self._under(Rewrites.CHOICES)
        if not isinstance(verdict, Refuted):
            return verdict
        if flags := self._reference.licences(self._name):
            unbounded = self._under(Rewrites.ANY)
            if isinstance(unbounded, Refuted):
                return self._with_hints(unbounded, Rewrites.ANY)
            both = self.sides(Rewrites.NONE)
            if isinstance(gross := differs_grossly(both), Refuted):
                return self._explained(gross, both)
            return unbounded if unbounded.exit_status else Licensed(flags, verdict.counterexample)
        return self._with_hints(verdict, Rewrites.CHOICES)

    def sides(self, rewrites: Rewrites, fixed: dict[str, int] | None = None) -> Sides:
        source = self._reference.lifted(self._name, rewrites)
        turns = OPEN_TURNS if fixed or self._search.effort is Effort.PROOF else _FEW_TURNS
        return sides(
            source,
            self._target,
            fixed=fixed,
            extension=self._reference.extension(self._name),
            open_turns=turns,
        )

    def _under(self, rewrites: Rewrites) -> Verdict:
        both = self.sides(rewrites)
        verdict = self._refines(both)
        if both.unexplored is bv.FALSE or isinstance(verdict, Refuted):
            return verdict

        def settle(point: dict[str, int]) -> Verdict:
            one = self.sides(rewrites, point)
            return self._refines(one) if one.unexplored is bv.FALSE else loops.TOO_LONG

        source = self._reference.lifted(self._name, rewrites)
        return loops.complete(verdict, source, self._target, both, settle)

    def _refines(self, both: Sides, *, nans_equal: bool = False) -> Verdict:
        def decided(target: Behaviour) -> Verdict:
            return decide(both.source, target, both.inputs, replace(self._search), nans_equal)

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
                return replace(verdict, reason="the results differ in a NaN's sign or payload")
            verdict = worse
        if not isinstance(verdict, Parted):
            return verdict
        ours, theirs = verdict.source_instruction, verdict.target_instruction
        if theirs and (fusion := self._compiled.fusions(self._name).get(theirs.line)):
            return replace(verdict, reason=f"{verdict.reason}, and {fusion}")
        for function, steps in STEPS.items():
            if ours and f"@llvm.{function}." in ours.text:
                bound = f"the {steps} ulp that OpenCL allows {function}; the LangRef sets no bound"
                return replace(verdict, reason=f"{verdict.reason} by more than {bound}")
        return verdict


def _approximates(side: Behaviour) -> bool:
    return any(term.op is Op.APPROX for term in walk(lane.bits for lane in side.results))


def _at_best(side: Behaviour) -> Behaviour:
    """The side with each approximation rounded correctly."""

    def rebuild(term: Term, operands: list[Term]) -> Term:
        rebuilt = with_operands(term, operands)
        return nearest(rebuilt) if rebuilt.op is Op.APPROX else rebuilt

    lanes = [*side.results, *side.steps]
    *bits, undefined = transform([*(lane.bits for lane in lanes), side.undefined], rebuild)
    lanes = [lane._replace(bits=new) for lane, new in zip(lanes, bits, strict=True)]
    return Behaviour(lanes[: len(side.results)], undefined, lanes[len(side.results) :])
