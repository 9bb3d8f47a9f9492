"""Run a kernel's IR and assembly on the same inputs, trial after trial, and give the verdict.

A launch on which the IR itself faults says nothing of the assembly, and is passed over.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from samebits import errors
from samebits.lift.program import Ballot, NotModelled, Program, Shuffle, Space, Step
from samebits.machine import Fault, FaultKind
from samebits.machine.arguments import KernelLaunch
from samebits.machine.gpu import Runner
from samebits.machine.launch import dimensions
from samebits.verify.kernel.aiming import Aimer
from samebits.verify.kernel.blame import explain
from samebits.verify.kernel.compare import Comparison, Difference
from samebits.verify.kernel.contents import Style, Trial
from samebits.verify.kernel.picks import SWAY, WOBBLE, Picks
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
_UNUSUAL = "with approximations that err within their bounds, and optional fusions made"


class Licence(NamedTuple):
    """Fast-math flags, and the IR lifted so that what they leave without a bound is poison."""

    flags: tuple[str, ...]
    unbounded: Program


class Demands(NamedTuple):
    """What the assembly may do, and must, besides giving the IR's bits."""

    licence: Licence | None
    may_alias: Collection[int]  # The places of the arguments that are also tried as one buffer.
    are_peers: bool  # Two assemblies must agree whatever either chooses, NaN payloads aside.
    audit: Audit | None  # The IR's fences and orderings must be kept.
    card: Runner | None  # A GPU's buffers are held to the IR too.


def check_kernel(
    reference: Program,
    compiled: Program,
    name: str,
    search: Search,
    given: KernelLaunch,
    demands: Demands,
) -> Verdict:
    if verdict := _why_not_comparable(reference, compiled, name):
        return verdict
    theirs = {(each.name, each.size) for each in compiled.variables if each.space is Space.GLOBAL}
    variables = [each.name for each in reference.variables if (each.name, each.size) in theirs]
    source = Side(reference, name, variables, poison=True)
    target = Side(compiled, name, variables, poison=False)
    unbounded = demands.licence and Side(demands.licence.unbounded, name, variables, poison=True)
    inputs = _input_maker(source, compiled, given, demands.may_alias)
    try:
        return _Check(source, target, unbounded, inputs, demands).verdict(search)
    except errors.Unsupported as error:
        return Unsupported(error.message, error.file, error.line)


def _why_not_comparable(reference: Program, compiled: Program, name: str) -> Verdict | None:
    for program in (reference, compiled):
        for step in steps_of(program, name):
            if isinstance(step.effect, NotModelled):
                return Unsupported(step.effect.what, program.file, step.line)
    kernels = [program.functions[name] for program in (reference, compiled)]
    widths = [[slot.bits.width for slot in kernel.inputs] for kernel in kernels]
    if widths[0] != widths[1] or not kernels[1].is_kernel:
        return Refuted(None, "the assembly does not declare a kernel with the IR's parameters")
    crosses_lanes = (isinstance(s.effect, Shuffle | Ballot) for s in steps_of(reference, name))
    if reference.warp_size != compiled.warp_size and not reference.lockstep and any(crosses_lanes):
        return Unknown(f"the waves have {reference.warp_size} and {compiled.warp_size} lanes")
    return None


def _input_maker(
    source: Side, compiled: Program, given: KernelLaunch, may_alias: Collection[int]
) -> InputMaker:
    reference, name = source.program, source.kernel.name
    launch = infer_launch(
        source,
        None if given.grid is None else dimensions(given.grid, "grid"),
        None if given.block is None else dimensions(given.block, "block"),
        given.shared,
    )
    launch.check_fits(source.kernel)
    openings = Openings(
        given.grid is None,
        given.block is None and launch.block_threads > 1,
        constants_of([reference, compiled], name),
        cases_of(reference, name),
        may_alias,
        {each.name: each.size for each in reference.variables if each.is_open},
    )
    warp_size = max(reference.warp_size, compiled.warp_size)
    return InputMaker(source, launch, given.arguments, openings, warp_size)


class _Runs(NamedTuple):
    """Both sides in one trial. `world` has the picks that they share."""

    trial: Trial
    inputs: Inputs
    source: Recording
    target: Recording
    world: Picks


class _Check:
    def __init__(
        self,
        source: Side,
        target: Side,
        unbounded: Side | None,
        inputs: InputMaker,
        demands: Demands,
    ) -> None:
        self._source, self._target, self._unbounded = source, target, unbounded
        self._inputs, self._demands = inputs, demands
        self._tally = Tally(source, inputs.types)
        self._has_orderly_run = self._has_racy_difference = self._is_aiming = False
        self._doubt: str | None = None
        self._obstacle: str | None = None
        self._audited: set[Step] = set()
        self._disorder: str | None = None
        self._first_storing: _Runs | None = None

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
        return Tested(tally.stored, tuple(self._notes()))

    def _notes(self) -> Iterator[str]:
        tally, licence, card = self._tally, self._demands.licence, self._demands.card
        yield f"{tally.runs} runs, from {self._inputs.spell_launch(is_usual=True)}"
        yield tally.coverage()
        if licence and tally.licensed:
            flags = ", ".join(licence.flags)
            yield f"{tally.licensed:,} elements differ, which is licensed by {flags}"
        if tally.reordered:
            yield f"{tally.reordered:,} sums differ as the order of their atomics permits"
        if card:
            yield (
                f"{tally.on_card} runs on {card.card.name}, where {tally.unjudged:,} elements"
                " differ by what the IR's freedoms might explain"
            )

    def _try_aimed(self, search: Search) -> Refuted | None:
        """Only a refutation counts: the search also finds what the IR's freedoms explain."""
        unknowns, runs = self._inputs.unknowns(), self._first_storing
        if not (unknowns and runs and search.effort.solver_seconds):
            return None
        self._is_aiming = True
        for aim in Aimer(runs.source, runs.target, unknowns, replace(search)).aims():
            if refutation := self._try(replace(runs.trial, planted=aim)):
                return refutation
        return None

    def _try(self, trial: Trial) -> Refuted | None:
        runs = self._run_both(trial)
        if not isinstance(runs, _Runs):
            return runs
        if hazard := _hazard(runs.source, runs.target):
            return self._refuted(trial, runs.inputs, hazard)
        if (audit := self._demands.audit) and not self._disorder:
            self._disorder = audit.fault(kernel_traces(runs.source, runs.target, self._audited))
        return self._compare(runs)

    def _run_both(self, trial: Trial) -> _Runs | Refuted | None:
        """None if the trial says nothing."""
        world = {
            WOBBLE: 0x9E37_79B1 * trial.seed * trial.is_unusual,
            # Under fast-math flags, ordinary inputs must still give nearly the IR's values.
            SWAY: int(trial.style is not Style.ORDINARY),
        }
        try:
            inputs, source = self._inputs.start(trial, Picker(world))
        except Fault as fault:
            self._obstacle = self._obstacle or f"the IR faults: {fault}"
            return None
        except TooLong:
            self._obstacle = self._obstacle or "it runs too long, or reaches too far"
            return None
        try:
            target = Recording(self._target, inputs, Picker(world, choice=-trial.is_unusual))
        except (Fault, TooLong) as fault:
            if isinstance(fault, Fault) and fault.kind is not FaultKind.LIMIT:
                reason = f"the assembly faults where the IR does not: {fault}"
                return self._refuted(trial, inputs, reason)
            if source.is_short:
                self._doubt = self._doubt or "the assembly runs far longer than the IR"
            self._obstacle = self._obstacle or "the assembly runs too long"
            return None
        return _Runs(trial, inputs, source, target, world)

    def _compare(self, runs: _Runs) -> Refuted | None:
        trial, inputs, source, target, world = runs
        comparison = Comparison(
            inputs, source, target, world, self._inputs.types, nans_alike=self._demands.are_peers
        )
        agrees = comparison.agrees_plainly()
        if not (agrees and self._has_orderly_run):
            if not has_race(source):
                self._has_orderly_run = True
            elif not agrees:
                self._has_racy_difference = True
                return None
        self._tally.add(source)
        if self._tally.stored and not self._first_storing:
            self._first_storing = runs
        is_thorough = not (self._doubt or self._is_aiming)
        found = None if agrees else self._search(comparison, trial, is_thorough=is_thorough)
        if found and found.is_wrong:
            return self._explain(found, runs, [_UNUSUAL] * trial.is_unusual)
        if found and not self._is_aiming:
            self._doubt = self._doubt or _undecided(found)
        return self._try_on_card(self._demands.card, runs) if self._demands.card else None

    def _try_on_card(self, card: Runner, runs: _Runs) -> Refuted | None:
        """The card's buffers take the place of those that the model of the assembly left."""
        trial, inputs, source, target, _ = runs
        launch = inputs.batch.launch
        if len(inputs.batch.blocks) < launch.blocks or trial.alias or has_race(source):
            return None
        for region, (_name, data) in zip(target.memory.buffers, inputs.buffers, strict=True):
            region.data = data.copy()
        pointers = self._inputs.pointers.items()
        card.launch(launch, inputs.lanes, {n: target.outputs[at].data for n, at in pointers})
        self._tally.on_card += 1
        comparison = Comparison(inputs, source, target, {}, self._inputs.types, is_modelled=False)
        agrees = comparison.agrees_plainly()
        found = None if agrees else self._search(comparison, trial, is_thorough=False)
        if found and found.is_wrong:
            verdict = self._explain(found, runs, [])
            element = verdict.reason.partition(";")[0]
            return replace(verdict, reason=f"on {card.card.name}, {element}")
        self._tally.unjudged += found.count if found else 0
        return None

    def _search(self, comparison: Comparison, trial: Trial, is_thorough: bool) -> Difference | None:
        is_ordinary = trial.style is Style.ORDINARY
        if self._demands.are_peers and comparison.is_modelled:
            found = comparison.plain_difference()
        else:
            found = comparison.difference(
                self._unbounded, is_ordinary=is_ordinary, is_thorough=is_thorough
            )
        self._tally.licensed += comparison.licensed
        self._tally.reordered += comparison.reordered
        return found

    def _circumstances(self, trial: Trial) -> Iterator[str]:
        yield f"launch: {self._inputs.spell_launch()}"
        if trial.alias:
            yield "{} is the same buffer as {}".format(*trial.alias)

    def _refuted(self, trial: Trial, inputs: Inputs, reason: str) -> Refuted:
        notes = tuple(self._circumstances(trial))
        return Refuted(Counterexample(self._inputs.scalars(inputs), (), (), notes=notes), reason)

    def _explain(self, found: Difference, runs: _Runs, notes: list[str]) -> Refuted:
        scalars, types = self._inputs.scalars(runs.inputs), self._inputs.types
        notes = [*self._circumstances(runs.trial), *notes, f"elements that differ: {found.count:,}"]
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
