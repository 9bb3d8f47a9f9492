"""Run a kernel's IR and assembly on the same inputs, trial after trial, and give the verdict.

A launch on which the IR itself faults says nothing of the assembly, and is passed over.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from samebits import errors
from samebits.lift.program import Ballot, NotModelled, Program, Shuffle, Space, Step
from samebits.machine import Fault, FaultKind
from samebits.machine.arguments import Argument
from samebits.machine.gpu import Runner
from samebits.machine.launch import dimensions
from samebits.verify.kernel.aiming import Aimer
from samebits.verify.kernel.blame import explain
from samebits.verify.kernel.compare import Comparison, Difference
from samebits.verify.kernel.contents import Style, Trial
from samebits.verify.kernel.picks import SWAY, WOBBLE
from samebits.verify.kernel.races import has_race, missing_barrier, stale_read
from samebits.verify.kernel.recording import Inputs, Picker, Recording, Side, TooLong
from samebits.verify.kernel.tally import Tally, cases_of, constants_of, steps_of
from samebits.verify.kernel.trials import InputMaker, Openings, infer_launch
from samebits.verify.ordering.audit import Audit
from samebits.verify.ordering.traces import kernel_traces
from samebits.verify.search import Search
from samebits.verify.verdicts import Counterexample, Refuted, Tested, Unknown, Unsupported, Verdict

# No new trial starts after this much work: about half a minute.
_MOST_WORK = 1_000_000
_ADVICE = "give a launch with --grid and --block, and the arguments with --args"


class Licence(NamedTuple):
    """Fast-math flags, and the IR lifted so that what they leave without a bound is poison."""

    flags: tuple[str, ...]
    unbounded: Program


def check_kernel(
    reference: Program,
    compiled: Program,
    name: str,
    search: Search,
    *,
    grid: int | Sequence[int] | None = None,
    block: int | Sequence[int] | None = None,
    shared: int = 0,
    arguments: Sequence[Argument] = (),
    licence: Licence | None = None,
    may_alias: Collection[int] = (),
    nans_alike: bool = False,
    audit: Audit | None = None,
    on_card: Runner | None = None,
) -> Verdict:
    """What the user does not give of the launch and the arguments is inferred.

    `may_alias` has the places of the arguments that are also tried as one buffer.
    With `nans_alike`, any NaN matches any other, as it must between two assemblies.
    With `audit`, the IR's fences and orderings must be kept.
    With `on_card`, a GPU's buffers are held to the IR too.
    """
    for program in (reference, compiled):
        for step in steps_of(program, name):
            if isinstance(step.effect, NotModelled):
                return Unsupported(step.effect.what, program.file, step.line)
    kernels = [program.functions[name] for program in (reference, compiled)]
    widths = [[slot.bits.width for slot in kernel.inputs] for kernel in kernels]
    if widths[0] != widths[1] or not kernels[1].is_kernel:
        return Refuted(None, "the assembly does not declare a kernel with the IR's parameters")
    theirs = {(each.name, each.size) for each in compiled.variables if each.space is Space.GLOBAL}
    variables = [each.name for each in reference.variables if (each.name, each.size) in theirs]
    source = Side(reference, name, variables, poison=True)
    launch = infer_launch(
        source,
        None if grid is None else dimensions(grid, "grid"),
        None if block is None else dimensions(block, "block"),
        shared,
    )
    launch.check_fits(kernels[0])
    if reference.warp_size != compiled.warp_size:
        effects = (step.effect for step in steps_of(reference, name))
        sees_lanes = not reference.lockstep and any(
            isinstance(e, Shuffle | Ballot) for e in effects
        )
        if sees_lanes:
            return Unknown(f"the waves have {reference.warp_size} and {compiled.warp_size} lanes")

    openings = Openings(
        grid is None,
        block is None and launch.block_threads > 1,
        constants_of([reference, compiled], name),
        cases_of(reference, name),
        may_alias,
        {each.name: each.size for each in reference.variables if each.is_open},
    )
    inputs = InputMaker(
        source, launch, arguments, openings, max(reference.warp_size, compiled.warp_size)
    )
    check = _Check(source, Side(compiled, name, variables, poison=False), inputs)
    if licence is not None:
        check.flags, check.unbounded = (
            licence.flags,
            Side(licence.unbounded, name, variables, poison=True),
        )
    check.card, check.nans_alike, check.audit = on_card, nans_alike, audit
    try:
        return check.verdict(search)
    except errors.Unsupported as error:
        return Unsupported(error.message, error.file, error.line)


class _Check:
    flags: tuple[str, ...] = ()
    unbounded: Side | None = None
    card: Runner | None = None
    audit: Audit | None = None
    nans_alike = False
    _is_aiming = False

    def __init__(self, source: Side, target: Side, inputs: InputMaker) -> None:
        self._source, self._target, self._inputs = source, target, inputs
        self._tally = Tally(source, self._inputs.types)
        self._has_orderly_run = self._has_racy_difference = False
        self._doubt: str | None = None
        self._obstacle: str | None = None
        self._audited: set[Step] = set()
        self._disorder: str | None = None
        self._plain_run: tuple[Trial, Recording, Recording] | None = None

    def verdict(self, search: Search) -> Verdict:
        tally = self._tally
        for trial in self._inputs.trials():
            search.check_time()
            if tally.runs and self._source.work + self._target.work > _MOST_WORK:
                break
            if refutation := self._try(trial):
                return refutation
        if not self._doubt and (refutation := self._try_aimed(search)):
            return refutation
        if self._disorder:
            return Refuted(None, self._disorder)
        if self._doubt:
            return Unknown(self._doubt)
        if self._has_racy_difference and not self._has_orderly_run:
            return Unknown(f"the buffers differ, but the IR's own threads race; {_ADVICE}")
        if not tally.runs:
            return Unknown(f"no launch that was tried suits it ({self._obstacle}); {_ADVICE}")
        if not tally.stored:
            return Unknown(f"no run stored a value; {_ADVICE}")
        launch = self._inputs.spell_launch(is_usual=True)
        notes = [f"{tally.runs} runs, from {launch}", tally.coverage()]
        if tally.licensed:
            flags = ", ".join(self.flags)
            notes.append(f"{tally.licensed:,} elements differ, which is licensed by {flags}")
        if tally.reordered:
            notes.append(f"{tally.reordered:,} sums differ as the order of their atomics permits")
        if self.card:
            notes.append(
                f"{tally.on_card} runs on {self.card.card.name}, where {tally.unjudged:,} elements"
                " differ by what the IR's freedoms might explain"
            )
        return Tested(tally.stored, tuple(notes))

    def _try_aimed(self, search: Search) -> Refuted | None:
        """Only a refutation counts: the search also finds what the IR's freedoms explain."""
        unknowns = self._inputs.unknowns()
        if not (unknowns and self._plain_run and search.effort.solver_seconds):
            return None
        (trial, source, target), self._is_aiming = self._plain_run, True
        for aim in Aimer(source, target, unknowns, replace(search)).aims():
            if refutation := self._try(replace(trial, planted=aim)):
                return refutation
        return None

    def _try(self, trial: Trial) -> Refuted | None:
        # In every other trial, approximations err and the assembly makes its other choices.
        is_unusual = trial.seed % 2
        world = {WOBBLE: 0x9E37_79B1 * trial.seed * is_unusual}
        # Under fast-math flags, ordinary inputs must still give nearly the IR's values.
        world[SWAY] = int(trial.style is not Style.ORDINARY)
        try:
            inputs, source = self._inputs.start(trial, Picker(world))
        except Fault as fault:
            self._obstacle = self._obstacle or f"the IR faults: {fault}"
            return None
        except TooLong:
            self._obstacle = self._obstacle or "it runs too long, or reaches too far"
            return None
        notes = [f"launch: {self._inputs.spell_launch()}"]
        if trial.alias:
            notes.append("{} is the same buffer as {}".format(*trial.alias))
        try:
            target = Recording(self._target, inputs, Picker(world, choice=-is_unusual))
        except (Fault, TooLong) as fault:
            if isinstance(fault, Fault) and fault.kind is not FaultKind.LIMIT:
                example = Counterexample(self._inputs.scalars(inputs), (), (), notes=tuple(notes))
                return Refuted(example, f"the assembly faults where the IR does not: {fault}")
            if source.is_short:
                self._doubt = self._doubt or "the assembly runs far longer than the IR"
            self._obstacle = self._obstacle or "the assembly runs too long"
            return None

        if hazard := _hazard(source, target):
            example = Counterexample(self._inputs.scalars(inputs), (), (), notes=tuple(notes))
            return Refuted(example, hazard)
        if self.audit and not self._disorder:
            self._disorder = self.audit.fault(kernel_traces(source, target, self._audited))
        comparison = Comparison(
            inputs, source, target, world, self._inputs.types, nans_alike=self.nans_alike
        )
        agrees = comparison.agrees_plainly()
        if not (agrees and self._has_orderly_run):
            if not has_race(source):
                self._has_orderly_run = True
            elif not agrees:
                self._has_racy_difference = True
                return None
        self._tally.add(source)
        if self._tally.stored and not self._plain_run:
            self._plain_run = trial, source, target
        is_thorough = not (self._doubt or self._is_aiming)
        found = None if agrees else self._search(comparison, trial, is_thorough=is_thorough)
        if found and found.is_wrong:
            notes += [
                "with approximations that err within their bounds, and optional fusions made"
            ] * is_unusual
            return self._explain(found, inputs, notes)
        if found and not self._is_aiming:
            self._doubt = self._doubt or _undecided(found)
        return self._try_on_card(trial, inputs, source, target) if self.card else None

    def _try_on_card(
        self, trial: Trial, inputs: Inputs, source: Recording, target: Recording
    ) -> Refuted | None:
        """The card's buffers take the place of those that the model of the assembly left."""
        assert self.card is not None
        launch = inputs.batch.launch
        if len(inputs.batch.blocks) < launch.blocks or trial.alias or has_race(source):
            return None
        for region, (_, data) in zip(target.memory.buffers, inputs.buffers, strict=True):
            region.data = data.copy()
        pointers = self._inputs.pointers.items()
        self.card.launch(launch, inputs.lanes, {n: target.outputs[at].data for n, at in pointers})
        self._tally.on_card += 1
        comparison = Comparison(inputs, source, target, {}, self._inputs.types, is_modelled=False)
        agrees = comparison.agrees_plainly()
        found = None if agrees else self._search(comparison, trial, is_thorough=False)
        if found and found.is_wrong:
            verdict = self._explain(found, inputs, [f"launch: {self._inputs.spell_launch()}"])
            element = verdict.reason.partition(";")[0]
            return replace(verdict, reason=f"on {self.card.card.name}, {element}")
        self._tally.unjudged += found.count if found else 0
        return None

    def _search(self, comparison: Comparison, trial: Trial, is_thorough: bool) -> Difference | None:
        is_ordinary = trial.style is Style.ORDINARY
        found = comparison.difference(
            self.unbounded, is_ordinary=is_ordinary, is_thorough=is_thorough
        )
        self._tally.licensed += comparison.licensed
        self._tally.reordered += comparison.reordered
        return found

    def _explain(self, found: Difference, inputs: Inputs, notes: list[str]) -> Refuted:
        scalars, types = self._inputs.scalars(inputs), self._inputs.types
        notes = [*notes, f"elements that differ: {found.count:,}"]
        return explain(found.source, found.target, found.element, scalars, types, notes)


def _hazard(source: Recording, target: Recording) -> str | None:
    """A fault that only a real memory system would turn into a wrong value."""
    if access := missing_barrier(source, target):
        reason = "a barrier is missing: threads race"
    elif (access := stale_read(target)) and not (stale_read(source) or has_race(source)):
        reason = "what the kernel has written is read through a cache that is not coherent"
    else:
        return None
    step = access.act.step
    return f"{reason} at line {step.line} of the assembly: {' '.join(step.text.split())}"


def _undecided(found: Difference) -> str:
    name = f"{found.source.recording.outputs[found.element.region].name}[{found.element.place}]"
    return (
        f"{name} differs: the IR's freedoms (fusion, approximation, the order of atomics) might "
        "explain that, but no choice of them that was tried gives its bits"
    )
