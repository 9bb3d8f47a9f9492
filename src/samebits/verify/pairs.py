"""Proving that `@tgt` refines `@src`, and telling a proof from a change that flags only permit."""

from collections.abc import Iterator
from dataclasses import replace

from samebits import errors
from samebits.formats import Format, Rounding
from samebits.ir.literals import bare_name
from samebits.ir.module import Module
from samebits.lift.llvm import lift
from samebits.lift.program import Program
from samebits.semantics.llvm import Rewrites
from samebits.targets import Target
from samebits.terms import bv, rarely_collecting, substitute
from samebits.verify.effects import with_effects
from samebits.verify.licences import differs_grossly, licences_in, words_in
from samebits.verify.placements import placements
from samebits.verify.refinement import can_be_defined, decide
from samebits.verify.search import Effort, Search
from samebits.verify.sides import Sides, sides
from samebits.verify.verdicts import (
    Licensed,
    Proved,
    Refuted,
    Unknown,
    Unsupported,
    Verdict,
    combined,
    worst,
)

_DEFINED = "the source's preconditions hold, so that it has no undefined behaviour"


def pair_names(module: Module) -> Iterator[tuple[str, str]]:
    """`src` with `tgt`, `src_x` with `tgt_x`, and so on."""
    names = [bare_name(function.name) for function in module.definitions]
    return (
        (name, f"tgt{name[3:]}")
        for name in names
        if name[:3] == "src" and f"tgt{name[3:]}" in names
    )


class FunctionPair:
    """Two functions of one module.

    `sure_flushes` are the formats whose results the target does flush where it may. With
    `spares_poison`, a poison argument does not break the source's assumptions.
    """

    def __init__(
        self,
        module: Module,
        target: Target | None,
        names: tuple[str, str] = ("src", "tgt"),
        file: str | None = None,
        sure_flushes: frozenset[Format] = frozenset(),
        spares_poison: bool = False,
    ) -> None:
        self._module, self._target, self._names, self._file = module, target, names, file
        self._sure_flushes, self._spares_poison = sure_flushes, spares_poison
        self._rounding: Rounding | None = None
        self._known: dict[tuple[Rewrites, Rounding | None], Sides] = {}

    def sides(self, rewrites: Rewrites) -> Sides:
        key = (rewrites, self._rounding)
        if key not in self._known:
            self._known[key] = self._sides(rewrites)
        return self._known[key]

    def _lift(self, rewrites: Rewrites, flushes: frozenset[Format] = frozenset()) -> Program:
        return lift(
            self._module,
            self._target,
            self._file,
            rewrites=rewrites,
            poison_inputs=True,
            sure_flushes=flushes,
            rounding=self._rounding,
        )

    def _sides(self, rewrites: Rewrites, moves: dict[str, int] | None = None) -> Sides:
        first = self._lift(rewrites)
        second = self._lift(rewrites, self._sure_flushes) if self._sure_flushes else first
        source, target = first.functions[self._names[0]], second.functions[self._names[1]]
        both = sides((first, source), (second, target), poison_inputs=True, moves=moves)
        both = with_effects(both, self._module.functions[f"@{self._names[0]}"])
        if not self._spares_poison:
            return both
        clean = {lane.poison: bv.FALSE for lane in both.inputs}
        (undefined,) = substitute([both.source.undefined], clean)
        return replace(both, source=replace(both.source, undefined=undefined))

    def _code(self, name: str) -> str:
        """The text of one of the two functions, and of the helpers."""
        others = {each for pair in pair_names(self._module) for each in pair} - {name}
        return "\n".join(
            f.body or "" for f in self._module.definitions if bare_name(f.name) not in others
        )

    @rarely_collecting()
    def prove(self, search: Search) -> Verdict:
        try:
            verdict = self._in_every_mode(search)
        except errors.Unsupported as error:
            return Unsupported(error.message, error.file or self._file, error.line)
        ours, theirs = (self._module.functions[f"@{name}"].environment for name in self._names)
        if not isinstance(verdict, Proved):
            return verdict
        if not any(
            can_be_defined(replace(each.source, results=()), each.inputs)
            for each in self._known.values()
        ):
            return Unknown("it is vacuous: no input meets the source's preconditions")
        if ours != theirs:
            return Unknown("the bits agree, but no rewrite may change a function's denormal mode")
        modes = f"the denormal mode is {ours.general}" + f", and {ours.f32} for f32" * (
            ours.f32 != ours.general
        )
        return replace(verdict, assumptions=(modes, *verdict.assumptions))

    def _in_every_mode(self, search: Search) -> Verdict:
        """Constrained intrinsics read the rounding mode, which is then one more input."""
        if not any("llvm.experimental.constrained" in self._code(name) for name in self._names):
            return self._prove(search)
        verdicts = []
        for self._rounding in Rounding:
            verdict = self._prove(search)
            if isinstance(verdict, Refuted):
                mode = self._rounding.name.lower().replace("_", " ")
                return replace(verdict, reason=f"when rounding {mode}, {verdict.reason}")
            verdicts.append(verdict)
        return combined(verdicts)

    def _refines(self, rewrites: Rewrites, search: Search) -> Verdict:
        both = self.sides(rewrites)
        verdict = decide(both.source, both.target, both.inputs, replace(search))
        if not isinstance(verdict, Proved):
            return verdict
        if both.unexplored is not bv.FALSE:
            return Unknown("it holds as far as the loops were followed, but they may run longer")
        definition = self._module.functions[f"@{self._names[0]}"]
        for words, moves in placements(both, definition, self._module.text):
            moved = self._sides(rewrites, moves)
            other = decide(moved.source, moved.target, moved.inputs, replace(search))
            if isinstance(other, Refuted):
                return replace(other, reason=f"{words}, {other.reason}")
            if not isinstance(other, Proved):
                return other
        defined = [_DEFINED] * (both.source.undefined is not bv.FALSE)
        return replace(verdict, assumptions=(*defined, *verdict.assumptions, *both.assumptions))

    def _prove(self, search: Search) -> Verdict:
        ours, theirs = (licences_in(self._code(name)) for name in self._names)
        if not (ours or theirs):
            return self._refines(Rewrites.NONE, search)
        unbounded = self._refines(Rewrites.ANY, search)
        if isinstance(unbounded, Refuted):
            # Actual values say more than the poison that stands for "any rewrite".
            listed = self._refines(Rewrites.CHOICES, replace(search, effort=Effort.QUICK))
            if isinstance(listed, Refuted) or "poison" not in unbounded.reason:
                return listed if isinstance(listed, Refuted) else unbounded
            reason = f"with {', '.join(theirs)}, the target may become any nearby value"
            return replace(unbounded, reason=f"{reason} (shown as poison)")
        literal, listed = (
            self._refines(each, search) for each in (Rewrites.NONE, Rewrites.CHOICES)
        )
        overall = worst([literal, listed, unbounded])
        if not isinstance(overall, Refuted):
            return overall
        if isinstance(unbounded, Unknown):
            return unbounded
        if isinstance(listed, Refuted):
            excess = differs_grossly(self.sides(Rewrites.NONE)) or self._new_poison(search)
            if excess:
                return excess
        return Licensed(ours, overall.counterexample)

    def _new_poison(self, search: Search) -> Verdict | None:
        """A refutation by an `nnan` or `ninf` that the source lacks; no licence excuses it."""
        ours, theirs = (words_in(self._code(name)) for name in self._names)
        if "fast" in ours or not {"nnan", "ninf", "fast"} & (theirs - ours):
            return None
        both = self.sides(Rewrites.NONE)
        source, target = (
            replace(
                side, results=[lane._replace(bits=bv.FALSE, format=None) for lane in side.results]
            )
            for side in (both.source, both.target)
        )
        verdict = decide(source, target, both.inputs, replace(search))
        return verdict if isinstance(verdict, Refuted) else None
