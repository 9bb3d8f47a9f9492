"""Invent launches and inputs for a kernel that says nothing of either.

At first every integer argument gets one value, which suits a length, a row's width, a stride and a
loop's count alike. Buffers grow until the IR stays within them.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from samebits.lift.program import Atomic, Function, Shuffle, Space, Special
from samebits.machine import Fault, FaultKind, Launch
from samebits.machine.arguments import Argument, bind, bytes_of
from samebits.machine.launch import BLOCK_IDS, THREAD_IDS, Batch, Dimensions, spell
from samebits.machine.memory import BUFFER_SPACING
from samebits.terms import Term
from samebits.verify.kernel.contents import (
    InputLane,
    Style,
    Trial,
    fill,
    moderate_bytes,
    scalar,
    scalar_edges,
)
from samebits.verify.kernel.formulas import Unknowns
from samebits.verify.kernel.recording import (
    MOST_EVENTS,
    ElementType,
    Inputs,
    Picker,
    Recording,
    Side,
    TooLong,
)
from samebits.verify.kernel.tally import steps_of
from samebits.verify.verdicts import Value

_THREADS = 2048
_MOST_THREADS = 1 << 17
_OTHER_BLOCKS = (192, 1024)  # Whole waves, since a part of one leaves lanes undefined.
_COUNTS = (16, 1, 37, 1008, 1 << 16)  # Small ones first: their differences are easier to read.
_MOST_ALIASES = 6
_MOST_VARIED_SCALARS = 4
_SMALL_COUNT = 100  # It fits an index of any width.
_DYNAMIC_SHARED = 48 << 10  # The most that a CUDA launch gets without asking.
_FIRST_BUFFER_BYTES = 1 << 16
_MOST_BUFFER_BYTES = 16 << 20
_LEAD = 256  # Past so many bytes, an address carries into its high word.
_BUFFER_ROUNDING = 64  # A back end may widen a load up to its alignment.
_ROOMY_RUN = 8_000_000  # Values. A run that computes more is made again on fewer blocks.
_ROOMY_ELEMENTS = 1 << 18
_LONG_RUN = 5000  # Events. A count that takes more is tried once only.


def infer_launch(
    side: Side,
    grid: Dimensions | None,
    block: Dimensions | None,
    shared: int,
) -> Launch:
    """Fill in what the user left open, in as many dimensions as the kernel reads."""
    kernel = side.kernel
    callees = [each for each in side.program.functions.values() if not each.is_kernel]
    read = {which for function in (kernel, *callees) for which in function.specials}
    if block is None:
        total = min(kernel.max_block_threads or 256, 256) if _threads_differ(side, callees) else 1
        z = 4 if THREAD_IDS[2] in read and total >= 64 else 1
        y = 1 << ((total // z).bit_length() - 1) // 2 if THREAD_IDS[1] in read else 1
        block = kernel.required_block or (total // (y * z), y, z)
    if grid is None:
        y, z = (2 if which in read else 1 for which in BLOCK_IDS[1:])
        blocks = _THREADS // (block[0] * block[1] * block[2] * y * z)
        grid = (min(max(blocks, 2), 32) if BLOCK_IDS[0] in read else 1, y, z)
    dynamic = max(0, _DYNAMIC_SHARED - kernel.shared_bytes) * kernel.has_dynamic_shared
    return Launch(grid, block, shared or dynamic)


def _threads_differ(side: Side, callees: list[Function]) -> bool:
    """If not, all threads of a block would do the same, and race."""
    kernel, own = side.kernel, (*THREAD_IDS, Special.LANE, Special.WARP)
    needed = side.machine.plan(kernel.name).stages[0].needs
    read = {which for which, register in kernel.specials.items() if register in needed}
    effects = (step.effect for step in steps_of(side.program, kernel.name))
    return not read.union(*(each.specials for each in callees)).isdisjoint(own) or any(
        isinstance(effect, Atomic | Shuffle) for effect in effects
    )


class Openings(NamedTuple):
    """What the trials may vary, beyond the first launch."""

    grid: bool
    block: bool
    constants: tuple[Term, ...]  # For the buffers.
    cases: tuple[int, ...]  # For the integer arguments.
    may_alias: Collection[int]  # The places of the arguments that may be one buffer.
    variables: Mapping[str, int]  # The size of each that the host may have set.


class InputMaker:
    """The trials of one kernel. Given `arguments`, only the floats in their buffers vary."""

    def __init__(
        self,
        side: Side,
        launch: Launch,
        arguments: Sequence[Argument],
        openings: Openings,
        warp_size: int,
    ) -> None:
        """`warp_size` is that of the side whose warps are wider."""
        self._warp_size = warp_size
        self._launch, self._openings = launch, openings
        self._largest = 0  # The most elements that a buffer has had.
        self._load = 0.0  # The largest share of its limits that a run has used.
        self._side, self._lanes = side, _input_lanes(side)
        self._batch = self._whole = _sample_blocks(launch, warp_size, 2 * _THREADS)
        self._usable: list[int] = []
        self._read, self._written = set[str](), set[str]()
        self._given: Inputs | None = None
        self._buffers = [lane for lane in self._lanes if lane.buffer]
        # By input lane, the place of its buffer.
        self.pointers = {self._lanes.index(lane): at for at, lane in enumerate(self._buffers)}
        if arguments:
            binding = bind(side.machine.plan(side.kernel.name), side.usage, arguments)
            buffers = [(f"argument {n + 1}", bytes_of(a)) for n, a in binding.buffers.items()]
            self._given = Inputs(self._batch, [int(each.item()) for each in binding.lanes], buffers)
            self.pointers = binding.pointers
        self.types: dict[str, ElementType] = dict.fromkeys(side.variables, (4, None))
        self.types |= {lane.name: lane.element_type for lane in self._lanes}

    def trials(self) -> Iterator[Trial]:
        constants = self._openings.constants
        if self._given:
            for seed, style in enumerate(Style):
                yield Trial(1, style, seed, constants=constants * (style is Style.CONSTANTS))
            return
        integers = sum(not (lane.type.format or lane.type.pointer) for lane in self._lanes)
        counts = _COUNTS if integers else _COUNTS[:1]
        yield from (Trial(count, Style.ORDINARY, seed) for seed, count in enumerate(counts))
        if not self._usable:
            return
        small, large = self._usable[0], max(self._usable)
        ragged = large - 16 * (large > 16)
        aimed = [(large, Style.EDGES), (large, Style.COARSE), (ragged, Style.WIDE)]
        aimed += [(ragged, Style.SPRINKLED), (small, Style.EDGES), (small, Style.WIDE)]
        later = [Trial(count, style, 0) for count, style in aimed]
        later.append(Trial(large, Style.CONSTANTS, 0, constants=constants))
        later += [Trial(48, Style.ORDINARY, 0, step) for step in (16, -16) if integers > 1]
        later += [
            Trial(count, Style.ORDINARY, 0) for count in (0, -1, *self._openings.cases) if integers
        ]
        later += self._other_launches(large)
        later += [Trial(large, Style.SCATTERED, 0), *self._of_arguments(large)]
        if self._openings.variables:
            later += [Trial(n, Style.ORDINARY, 0, fills_variables=True) for n in (small, large)]
        yield from (replace(trial, seed=seed) for seed, trial in enumerate(later, len(counts)))

    def _of_arguments(self, count: int) -> Iterator[Trial]:
        """On a block or two: equal pointers, and indices and scalars at their edges."""
        launch = self._launch
        few = replace(launch, grid=(1, *launch.grid[1:])) if self._openings.grid else None
        free = [lane for lane in self._buffers if lane.parameter in self._openings.may_alias]
        # Type-based alias analysis rules out one buffer of two types.
        pairs = [
            (b.name, a.name)
            for a, b in combinations(free, 2)
            if a.element_type == b.element_type and {a.name, b.name} & self._written
        ]
        for pair in pairs[:_MOST_ALIASES]:
            yield Trial(count, Style.ORDINARY, 0, launch=few, alias=pair)
        if any(not lane.element_type[1] for lane in self._buffers if lane.name in self._read):
            for indices in ((_SMALL_COUNT - 1, _SMALL_COUNT, _SMALL_COUNT + 1), (-1, 0)):
                yield Trial(_SMALL_COUNT, Style.ORDINARY, 0, launch=few, indices=indices)
        scalars = [lane for lane in self._lanes if not lane.type.pointer]
        scalars.sort(key=lambda lane: lane.type.format is None)
        for lane in scalars[:_MOST_VARIED_SCALARS]:
            for bits in scalar_edges(lane.type):
                yield Trial(count, Style.SPRINKLED, 0, launch=few, planted={(lane.name, 0): bits})

    def _other_launches(self, count: int) -> Iterator[Trial]:
        launch, kernel = self._launch, self._side.kernel
        is_free = self._openings.block and not kernel.required_block and launch.block[1:] == (1, 1)
        for size in (self._warp_size, *_OTHER_BLOCKS) if is_free else ():
            if size <= (kernel.max_block_threads or size):
                other = replace(launch, block=(size, 1, 1))
                if self._openings.grid:
                    other = replace(other, grid=(min(launch.grid[0], 3), *launch.grid[1:]))
                yield Trial(count, Style.ORDINARY, 0, launch=other)
        threads = launch.blocks * launch.stride(self._warp_size)
        times = min(int(1 / max(self._load, 1e-3)), _MOST_THREADS // threads)
        if self._openings.grid and launch.grid[0] > 1 and times > 1:
            wide = replace(launch, grid=(launch.grid[0] * times, *launch.grid[1:]))
            # A count that reached beyond every buffer is a length, and must do so again.
            yield Trial(16 * count if count > self._largest else count, Style.EVERY, 0, launch=wide)

    def start(self, trial: Trial, picker: Picker) -> tuple[Inputs, Recording]:
        """The trial's inputs, and the IR's run on them. Raises what that run raises."""
        make = self._refilled if self._given else self._invented
        self._batch = self._whole
        if trial.launch:
            threads = _MOST_THREADS if self._openings.grid else 2 * _THREADS
            self._batch = _sample_blocks(trial.launch, self._warp_size, threads)
        try:
            inputs, run = make(trial, picker)
            fitting = len(self._batch.blocks) * _ROOMY_RUN // max(run.values, 1)
        except TooLong:
            if self._usable or len(self._batch.blocks) == 1:
                raise
            fitting = 1
        if max(fitting, 1) < len(self._batch.blocks):
            self._batch = replace(self._batch, blocks=self._batch.blocks[: max(fitting, 1)])
            inputs, run = make(trial, picker)
        if not self._usable:
            self._whole = self._batch
        if len(self._usable) < len(_COUNTS):
            for access in run.accesses():
                (self._written if access.writes else self._read).add(access.part.region.name)
        if not self._usable or len(run.events) < _LONG_RUN:
            self._usable.append(trial.count)
            sizes = {name: len(data) for name, data in inputs.buffers}
            self._largest = max([self._largest, *(sizes[n] // self.types[n][0] for n in sizes)])
            self._load = max(self._load, run.values / _ROOMY_RUN, self._largest / _ROOMY_ELEMENTS)
        return inputs, run

    def unknowns(self) -> Unknowns | None:
        """What a trial may plant; nothing if the arguments were given."""
        types = {lane.name: lane.element_type for lane in self._buffers}
        scalars = {n: lane for n, lane in enumerate(self._lanes) if not lane.type.pointer}
        return None if self._given else Unknowns(types, scalars)

    def scalars(self, inputs: Inputs) -> tuple[Value, ...]:
        return tuple(
            Value(lane.name, bits, lane.type.width, lane.type.format)
            for number, (lane, bits) in enumerate(zip(self._lanes, inputs.lanes, strict=True))
            if number not in self.pointers
        )

    def spell_launch(self, *, is_usual: bool = False) -> str:
        """The launch of the last trial, or that of most."""
        batch = self._whole if is_usual else self._batch
        launch, ran = batch.launch, len(batch.blocks)
        words = f"--grid {spell(launch.grid)} --block {spell(launch.block)}"
        return words + f" ({ran} of its blocks)" * (ran < launch.blocks)

    def _refilled(self, trial: Trial, picker: Picker) -> tuple[Inputs, Recording]:
        assert self._given is not None
        inputs = replace(self._given, batch=self._batch)
        if trial.style is not Style.GIVEN:
            lanes = {lane.name: lane for lane in self._buffers}
            sizes = {name: len(data) for name, data in inputs.buffers if self.types[name][1]}
            fresh = dict(fill([lanes[name] for name in sizes], list(sizes.values()), trial))
            inputs.buffers = [(name, fresh.get(name, data)) for name, data in inputs.buffers]
        return inputs, Recording(self._side, inputs, picker)

    def _invented(self, trial: Trial, picker: Picker) -> tuple[Inputs, Recording]:
        lanes = [
            (self.pointers[n] + 1) * BUFFER_SPACING - _LEAD
            if lane.buffer
            else scalar(lane, trial, [each.type for each in self._lanes[:n]].count(lane.type))
            for n, lane in enumerate(self._lanes)
        ]
        if trial.alias:
            moved, other = map([lane.name for lane in self._lanes].index, trial.alias)
            lanes[moved] = lanes[other]
        size, most_events = _FIRST_BUFFER_BYTES, _LONG_RUN if trial.is_aside else MOST_EVENTS
        sizes = self._openings.variables if trial.fills_variables else {}
        variables = {name: moderate_bytes(sizes[name], n) for n, name in enumerate(sizes)}
        while True:
            buffers = fill(self._buffers, [size] * len(self._buffers), trial)
            inputs = Inputs(self._batch, lanes, buffers, _LEAD, variables)
            try:
                return _trimmed(inputs, Recording(self._side, inputs, picker, most_events))
            except Fault as fault:
                number, offset = divmod((fault.address or 0) + _LEAD, BUFFER_SPACING)
                outgrown = fault.kind is FaultKind.OUT_OF_BOUNDS and 1 <= number <= len(
                    inputs.buffers
                )
                if not outgrown or offset >= BUFFER_SPACING // 2:
                    raise
                if max(size, offset) >= _MOST_BUFFER_BYTES:
                    raise TooLong from None
                size = min(1 << (8 * offset).bit_length(), _MOST_BUFFER_BYTES)


def _trimmed(inputs: Inputs, recording: Recording) -> tuple[Inputs, Recording]:
    """Cut each buffer to what the IR used, so that the assembly cannot stray unseen."""
    reach = dict.fromkeys(recording.memory.buffers, 0)
    for access in recording.accesses():
        if access.part.region in reach:
            end = int(access.part.offsets.max()) + access.size
            reach[access.part.region] = max(reach[access.part.region], end)
    for number, (region, end) in enumerate(reach.items()):
        size = -(-end // _BUFFER_ROUNDING) * _BUFFER_ROUNDING
        inputs.buffers[number] = (region.name, inputs.buffers[number][1][:size])
        region.data = region.data[:size]
        region.poison = None if region.poison is None else region.poison[:size]
    return inputs, recording


def _input_lanes(side: Side) -> list[InputLane]:
    parameters = side.kernel.signature.parameters
    lanes = [
        (f"argument {number + 1}" + f".{at}" * (len(parameter.lanes) > 1), lane, number)
        for number, parameter in enumerate(parameters)
        for at, lane in enumerate(parameter.lanes)
    ]
    found = []
    for (name, lane, number), use in zip(lanes, side.usage.inputs, strict=True):
        points = lane.width == 64 and lane.pointer not in (None, Space.SHARED, Space.LOCAL)
        found.append(InputLane(name, lane, side.usage.buffers[use] if points else None, number))
    return found


def _sample_blocks(launch: Launch, warp_size: int, threads: int) -> Batch:
    """All of a small grid; of a large one, the first blocks and the last."""
    most = max(1, threads // launch.stride(warp_size))
    first = np.arange(min(launch.blocks, (most + 1) // 2))
    last = launch.blocks - 1 - np.arange(min(launch.blocks, most // 2))
    return Batch(launch, np.union1d(first, last), warp_size, warp_size)
