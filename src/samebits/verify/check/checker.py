"""Send each function to the check that suits it, and add what only the assembly's text shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from samebits import errors
from samebits.ir.literals import bare_name
from samebits.machine import gpu
from samebits.machine.arguments import KernelLaunch
from samebits.semantics.llvm import Rewrites
from samebits.terms import rarely_collecting
from samebits.verify.aliases import may_alias
from samebits.verify.check.function import FunctionCheck
from samebits.verify.check.subjects import Assembly, Reference
from samebits.verify.check.targets import compare_targets, disagreement
from samebits.verify.search import OutOfTime, Search
from samebits.verify.verdicts import (
    OUT_OF_TIME,
    Refuted,
    Unknown,
    Unsupported,
    Verdict,
    combined,
)


@dataclass(frozen=True)
class Checker:
    """One assembly is held to the IR; of several, each other one is compared with the first."""

    reference: Reference
    compiled: Sequence[Assembly]
    search: Search
    launch: KernelLaunch
    card: gpu.Card | None = None

    @rarely_collecting()
    def verdict(self, name: str) -> Verdict:
        if missing := next((each for each in self.compiled if name not in each.names), None):
            return Unknown(f"it is not in {missing.file or 'the assembly'}")
        verdicts: list[Verdict] = []
        try:
            self.search.check_time()
            is_kernel = self.reference.definitions[name].is_kernel
            verdicts.extend(self._kernel(name) if is_kernel else self._function(name))
        except errors.Unsupported as error:
            verdicts.append(Unsupported(error.message, error.file, error.line))
        except OutOfTime:
            verdicts.append(OUT_OF_TIME)
        return self._with_waits(name, verdicts[0] if len(verdicts) == 1 else combined(verdicts))

    def _function(self, name: str) -> Iterator[Verdict]:
        first, *others = self.compiled
        if not others:
            yield FunctionCheck(self.reference, first, name, self.search).verdict()
        for other in others:
            yield compare_targets(self.reference, first, other, name, self.search)
        if self.card:
            from samebits.verify.hardware.judge import check_on_card

            yield check_on_card(self.card, *self.reference.lifted(name, Rewrites.ANY), first.text)

    def _kernel(self, name: str) -> Iterator[Verdict]:
        from samebits.verify.kernel import Demands, Licence, check_kernel

        reference = self.reference
        programs = [each.lifted(name, reference)[0] for each in self.compiled]
        source, *targets = programs if programs[1:] else (reference.lifted(name)[0], *programs)
        flags = () if programs[1:] else reference.licences(name)
        licence = Licence(flags, reference.lifted(name, Rewrites.ANY)[0]) if flags else None
        signature, text = reference.signature(name), self.compiled[-1].text
        demands = Demands(
            licence,
            may_alias(reference.reached_from(name)),
            are_peers=len(programs) > 1,
            audit=None if programs[1:] else self.compiled[0].audit(name, reference),
            card=gpu.Runner(self.card, text, name, signature) if self.card else None,
        )
        for target, assembly in zip(targets, self.compiled[-len(targets) :], strict=True):
            verdict = check_kernel(source, target, name, self.search, self.launch, demands)
            if programs[1:] and isinstance(verdict, Refuted):
                reason = f"{disagreement(self.compiled[0], assembly)}: {verdict.reason}"
                verdict = replace(verdict, reason=reason)
            yield verdict

    def _with_waits(self, name: str, verdict: Verdict) -> Verdict:
        """The model has no timing, so a missing wait state shows in no counterexample."""
        reached = {bare_name(function.name) for function in self.reference.reached_from(name)}
        waits = [
            f"{f'{each.file}:' if each.file else 'line '}{wait.line}: {wait}"
            for each in self.compiled
            for wait in each.missing_waits
            if wait.function in reached
        ]
        if not waits:
            return verdict
        reason = "\n  ".join(["wait states are missing", *waits])
        if isinstance(verdict, Refuted):
            return replace(verdict, reason=f"{verdict.reason}, and {reason}")
        return Refuted(None, reason)
