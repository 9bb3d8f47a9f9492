"""The verdict on one device function: does its assembly do only what its IR allows?"""

from dataclasses import replace
from functools import cached_property

from samebits.semantics.llvm import Rewrites
from samebits.semantics.llvm.library import STEPS
from samebits.terms import bv
from samebits.verify.check.parting import Parted, explain
from samebits.verify.check.subjects import Assembly, Lifted, Reference
from samebits.verify.pairs import differs_grossly, licences_in
from samebits.verify.refinement import decide
from samebits.verify.search import Search
from samebits.verify.sides import Sides, sides
from samebits.verify.verdicts import Licensed, Proved, Refuted, Tested, Unknown, Verdict, worst

_TOO_LONG = "its loops run longer than is followed"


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
        code = "\n".join(each.body or "" for each in self._reference.definitions.values())
        if flags := licences_in(code):
            unbounded = self._under(Rewrites.ANY)
            if isinstance(unbounded, Refuted):
                return self._with_hints(unbounded)
            both = self.sides(Rewrites.NONE)
            if isinstance(gross := differs_grossly(both), Refuted):
                return self._explained(gross, both)
            return Licensed(flags, verdict.counterexample)
        return self._with_hints(verdict)

    def sides(self, rewrites: Rewrites, fixed: dict[str, int] | None = None) -> Sides:
        source = self._reference.lifted(self._name, rewrites)
        return sides(
            source, self._target, fixed=fixed, extension=self._reference.extension(self._name)
        )

    def _under(self, rewrites: Rewrites) -> Verdict:
        both = self.sides(rewrites)
        verdict = self._refines(both)
        if both.unexplored is bv.FALSE or isinstance(verdict, Refuted):
            return verdict
        from samebits.verify.check.loops import run_unexplored

        def settle(point: dict[str, int]) -> Verdict:
            one = self.sides(rewrites, point)
            return self._refines(one) if one.unexplored is bv.FALSE else Unknown(_TOO_LONG)

        source = self._reference.lifted(self._name, rewrites)
        rest = run_unexplored(source, self._target, both, settle)
        if not isinstance(rest, Tested):
            return rest
        if isinstance(verdict, Tested):
            return Tested(verdict.count + rest.count, verdict.notes + rest.notes)
        if isinstance(verdict, Proved) and both.unexplored is not bv.TRUE:
            notes = ("and proved for every input on which its loops are short", *rest.notes)
            return Tested(rest.count, notes) if rest.count else self._sampled(both)
        return rest if rest.count else worst([verdict, Unknown(_TOO_LONG)])

    def _sampled(self, both: Sides) -> Verdict:
        """No input that was tried leaves the part that is proved."""
        note = "and proved for every input on which its loops are short"
        return Tested(self._search.effort.samples, (note,))

    def _refines(self, both: Sides) -> Verdict:
        verdict = decide(both.source, both.target, both.inputs, replace(self._search))
        if isinstance(verdict, Proved):
            return replace(verdict, assumptions=(*verdict.assumptions, *both.assumptions))
        return self._explained(verdict, both) if isinstance(verdict, Refuted) else verdict

    def _explained(self, verdict: Refuted, both: Sides) -> Refuted:
        return explain(verdict, both, (self._reference.file, self._compiled.file))

    def _with_hints(self, verdict: Refuted) -> Refuted:
        """Say so where the fault is ptxas's freedom, or the bound is ours and not the LangRef's."""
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
