"""Run a kernel's IR and assembly on the same inputs, trial after trial, and give the verdict.

A launch on which the IR itself faults says nothing of the assembly, and is passed over.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from samebits import errors
from samebits.formats import Format
from samebits.lift.order import reconverging_order
from samebits.lift.program import Call, Function, NotModelled, Program, Space, Step
from samebits.machine import Fault, FaultKind, Launch
from samebits.machine.arguments import Argument, bind, bytes_of
from samebits.machine.cells import is_visible
from samebits.machine.launch import dimensions, spell
from samebits.verify.kernel import trials
from samebits.verify.kernel.blame import explain
from samebits.verify.kernel.compare import Comparison, Difference
from samebits.verify.kernel.picks import WOBBLE, OpenTerm
from samebits.verify.kernel.races import has_race
from samebits.verify.kernel.recording import Computed, Inputs, Picker, Recording, Side, TooLong
from samebits.verify.kernel.trials import Style, Trial
from samebits.verify.verdicts import (
    Counterexample,
    Refuted,
    Tested,
    Unknown,
    Unsupported,
    Value,
    Verdict,
)

# No new trial starts after this many recorded events: about half a minute.
_MOST_WORK = 1_000_000
_ADVICE = "give a launch with --grid and --block, and the arguments with --args"


def check_kernel(
    reference: Program,
    compiled: Program,
    name: str,
    *,
    grid: int | Sequence[int] | None = None,
    block: int | Sequence[int] | None = None,
    shared: int = 0,
    arguments: Sequence[Argument] = (),
) -> Verdict:
    """What the user does not give of the launch and the arguments is inferred."""
    for program in (reference, compiled):
        for step in _steps(program, program.functions[name]):
            if isinstance(step.effect, NotModelled):
                return Unsupported(f"{step.effect.what} is not modelled", program.file, step.line)
    theirs = {(each.name, each.size) for each in compiled.variables if each.space is Space.GLOBAL}
    variables = [each.name for each in reference.variables if (each.name, each.size) in theirs]
    source = Side(reference, name, variables, poison=True)
    target = Side(compiled, name, variables, poison=False)
    widths = [[slot.bits.width for slot in side.kernel.inputs] for side in (source, target)]
    if widths[0] != widths[1] or not target.kernel.is_kernel:
        return Refuted(None, "the assembly does not declare a kernel with the IR's parameters")
    if reference.warp_size != compiled.warp_size:
        sizes = f"{reference.warp_size} lanes, the assembly's {compiled.warp_size}"
        return Unknown(f"the IR's waves have {sizes}")
    launch = trials.infer_launch(
        reference,
        source.kernel,
        None if grid is None else dimensions(grid, "grid"),
        None if block is None else dimensions(block, "block"),
        shared,
    )
    launch.check_fits(source.kernel)
    try:
        return _Check(source, target, launch, arguments).verdict()
    except errors.Unsupported as error:
        return Unsupported(error.message, error.file, error.line)


class _Check:
    def __init__(
        self, source: Side, target: Side, launch: Launch, arguments: Sequence[Argument]
    ) -> None:
        self._source, self._target, self._launch = source, target, launch
        self._batch = trials.sample_blocks(launch, source.program.warp_size)
        self._slots = trials.slots_of(source)
        self._given = self._bind(arguments) if arguments else None
        self._usable: list[int] = []
        self._reached: set[Step] = set()
        self._stored = self._runs = 0
        self._has_orderly_run = self._racy_difference = False
        self._doubt: str | None = None
        self._obstacle: str | None = None

    def verdict(self) -> Verdict:
        for trial in self._trials():
            if self._runs and self._source.work + self._target.work > _MOST_WORK:
                break
            if refutation := self._try(trial):
                return refutation
        if self._doubt:
            return Unknown(self._doubt)
        if self._racy_difference and not self._has_orderly_run:
            return Unknown(f"the buffers differ, but the IR's own threads race; {_ADVICE}")
        if not self._runs:
            return Unknown(f"no launch that was tried suits it ({self._obstacle}); {_ADVICE}")
        if not self._stored:
            return Unknown(f"no run stored anything but poison, or anything at all; {_ADVICE}")
        return Tested(
            self._stored, (f"{self._runs} runs of {self._spell_launch()}", self._coverage())
        )

    def _trials(self) -> Iterator[Trial]:
        if self._given is None:
            return trials.trials(self._slots, self._usable)
        return (Trial(1, style, seed) for seed, style in enumerate(Style))

    def _bind(self, arguments: Sequence[Argument]) -> Inputs:
        source = self._source
        binding = bind(source.machine.plan(source.kernel.name), source.usage.inputs, arguments)
        buffers = [(f"argument {n + 1}", bytes_of(array)) for n, array in binding.buffers.items()]
        return Inputs(self._batch, [int(lane.item()) for lane in binding.lanes], buffers)

    def _start(self, trial: Trial, picker: Picker) -> tuple[Inputs, Recording]:
        if self._given is None:
            return trials.prepare(self._source, self._batch, self._slots, trial, picker)
        inputs = replace(self._given, batch=self._batch)
        if trial.style is not Style.GIVEN:
            slots = {slot.name: slot for slot in self._slots}
            floats = {name: len(data) for name, data in inputs.buffers if self._element(name)[1]}
            fresh = dict(trials.fill([slots[name] for name in floats], [*floats.values()], trial))
            inputs.buffers = [(name, fresh.get(name, data)) for name, data in inputs.buffers]
        return inputs, Recording(self._source, inputs, picker)

    def _try(self, trial: Trial) -> Refuted | None:
        # In every other trial the hardware errs as far as it likes, and makes its other choices.
        is_unusual = trial.seed % 2
        world = {WOBBLE: 0x9E37_79B1 * trial.seed * is_unusual}
        try:
            inputs, source = self._start(trial, Picker(world))
        except Fault as fault:
            self._obstacle = self._obstacle or f"the IR faults: {fault}"
            return None
        except TooLong:
            if not self._runs and len(self._batch.blocks) > 1:
                self._batch = replace(self._batch, blocks=self._batch.blocks[:1])
                return self._try(trial)
            self._obstacle = self._obstacle or "it runs too long, or reaches too far"
            return None
        scalars = [
            Value(slot.name, bits, slot.type.width, slot.type.format)
            for slot, bits in zip(self._slots, inputs.lanes, strict=True)
            if not slot.buffer
        ]
        notes = [f"launch: {self._spell_launch()}"]
        try:
            target = Recording(self._target, inputs, Picker(world, choice=-is_unusual))
        except (Fault, TooLong) as fault:
            if isinstance(fault, Fault) and fault.kind is not FaultKind.LIMIT:
                example = Counterexample(tuple(scalars), (), (), notes=tuple(notes))
                return Refuted(example, f"the assembly faults where the IR does not: {fault}")
            if len(source.events) < 5000 or not self._runs:
                self._doubt = self._doubt or "the assembly runs far longer than the IR"
            return None

        formats = {region.name: self._element(region.name) for region in source.outputs}
        comparison = Comparison(inputs, source, target, world, list(formats.values()))
        agrees = comparison.agrees_plainly()
        if not (agrees and self._has_orderly_run):
            if not has_race(source):
                self._has_orderly_run = True
            elif not agrees:
                self._racy_difference = True
                return None
        self._note(trial, source)
        found = None if agrees else comparison.difference(is_thorough=not self._doubt)
        if found and found.is_wrong:
            notes += [f"elements that differ: {found.count}"]
            notes += ["with the assembly's approximations and choices at their limits"] * is_unusual
            return explain(found.source, found.target, found.element, scalars, formats, notes)
        if found:
            self._doubt = self._doubt or _undecided(found)
        return None

    def _element(self, name: str) -> tuple[int, Format | None]:
        slot = next((slot for slot in self._slots if slot.name == name), None)
        return (slot.element_bytes, slot.buffer.format) if slot and slot.buffer else (4, None)

    def _note(self, trial: Trial, run: Recording) -> None:
        self._runs += 1
        self._usable.append(trial.count)
        self._reached.update(e.what.step for e in run.events if isinstance(e.what, Computed))
        stored = {region: np.zeros(len(region.data), bool) for region in run.outputs}
        for access in run.accesses():
            if access.writes and access.part.region in stored:
                places = access.part.offsets[:, None] + np.arange(access.size)
                stored[access.part.region][places] = True
        for region, flags in stored.items():
            flags &= True if region.poison is None else region.poison == 0
            self._stored += int(np.count_nonzero(flags[:: self._element(region.name)[0]]))

    def _coverage(self) -> str:
        lines = {
            step.line
            for step in _steps(self._source.program, self._source.kernel)
            if any(OpenTerm(term).is_float for to, term in step.assignments if is_visible(to))
        }
        missed = sorted(lines - {step.line for step in self._reached})
        note = f"reached {len(lines) - len(missed)} of {len(lines)} floating-point instructions"
        note += f" ({100 * (len(lines) - len(missed)) // len(lines)}%)" if lines else ""
        listed = ", ".join(map(str, missed[:8])) + ", ..." * (len(missed) > 8)
        return f"{note}; not line{'s' * (len(missed) > 1)} {listed}" if missed else note

    def _spell_launch(self) -> str:
        launch, ran = self._launch, len(self._batch.blocks)
        words = f"--grid {spell(launch.grid)} --block {spell(launch.block)}"
        return words + f" ({ran} of its blocks)" * (ran < launch.blocks)


def _undecided(found: Difference) -> str:
    name = f"{found.source.recording.outputs[found.element.region].name}[{found.element.place}]"
    return (
        f"{name} differs: the IR's freedoms (fusion, approximation, the order of atomics) might "
        "explain that, but no choice of them that was tried gives its bits"
    )


def _steps(program: Program, kernel: Function) -> Iterator[Step]:
    """The steps of a kernel and of all that it may call."""
    functions = [kernel]
    for function in functions:
        for block in reconverging_order(function.blocks):
            for step in block.steps:
                yield step
                if isinstance(step.effect, Call):
                    callee = program.functions.get(step.effect.callee)
                    functions += [callee] if callee and callee not in functions else []
