"""Invent launches and inputs for a kernel that says nothing of either.

Every integer argument gets one common value, which suits a length, a row's width, a stride and a
loop's count alike. Buffers grow until the IR stays within them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from samebits.evaluate import evaluate
from samebits.formats import F64, Format
from samebits.lift.program import Function, Program, Scalar, Space
from samebits.machine import Fault, FaultKind, Launch
from samebits.machine.launch import BLOCK_IDS, THREAD_IDS, Array, Batch, Dimensions
from samebits.machine.memory import BUFFER_SPACING
from samebits.machine.usage import Use
from samebits.terms import bv, fp
from samebits.verify import samples
from samebits.verify.kernel.recording import Inputs, Picker, Recording, Side, TooLong

_THREADS = 2048
_AIMED_ROWS = 1 << 14
_DYNAMIC_SHARED = 160 << 10
_FIRST_BUFFER_BYTES = 1 << 16
_MOST_BUFFER_BYTES = 16 << 20
_BUFFER_ROUNDING = 64  # A back end may widen a load up to its alignment.


class Style(Enum):
    """The kinds of float that fill the buffers."""

    GIVEN = auto()  # The user's own.
    ORDINARY = auto()
    COARSE = auto()  # Few bits, so that sums cancel and roundings tie.
    SPRINKLED = auto()  # Ordinary with a rare edge, which a whole row can survive.
    WIDE = auto()  # Any finite number; each run of elements has an exponent of its own.
    EDGES = auto()  # Edges, ties and cancellation between the same elements of the buffers.


@dataclass(frozen=True)
class Trial:
    count: int  # The value of every integer argument.
    style: Style
    seed: int


@dataclass(frozen=True)
class Slot:
    """One input lane of the kernel: a scalar, or a pointer with the use of its buffer."""

    name: str
    type: Scalar
    buffer: Use | None

    @property
    def element_bytes(self) -> int:
        assert self.buffer is not None
        fmt = self.buffer.format
        return fmt.bits // 8 if fmt else min(self.buffer.element_bits // 8, 4)


def slots_of(side: Side) -> list[Slot]:
    parameters = side.kernel.signature.parameters
    lanes = [
        (f"argument {number + 1}" + f".{at}" * (len(parameter.lanes) > 1), lane)
        for number, parameter in enumerate(parameters)
        for at, lane in enumerate(parameter.lanes)
    ]
    slots = []
    for (name, lane), use in zip(lanes, side.usage.inputs, strict=True):
        points = lane.width == 64 and lane.pointer not in (None, Space.SHARED, Space.LOCAL)
        slots.append(Slot(name, lane, side.usage.buffers[use] if points else None))
    return slots


def infer_launch(
    program: Program,
    kernel: Function,
    grid: Dimensions | None,
    block: Dimensions | None,
    shared: int,
) -> Launch:
    """Fill in what the user left open, in as many dimensions as the kernel reads."""
    callees = [each for each in program.functions.values() if not each.is_kernel]
    read = {which for function in (kernel, *callees) for which in function.specials}
    if block is None:
        total = min(kernel.max_block_threads or 256, 256)
        y, z = (4 if which in read and total >= 32 else 1 for which in THREAD_IDS[1:])
        block = kernel.required_block or (total // (y * z), y, z)
    if grid is None:
        y, z = (2 if which in read else 1 for which in BLOCK_IDS[1:])
        blocks = _THREADS // (block[0] * block[1] * block[2] * y * z)
        grid = (min(max(blocks, 2), 32) if BLOCK_IDS[0] in read else 1, y, z)
    return Launch(grid, block, shared or _DYNAMIC_SHARED * kernel.has_dynamic_shared)


def sample_blocks(launch: Launch, warp_size: int, threads: int = 2 * _THREADS) -> Batch:
    """All of a small grid; of a large one, the first blocks and the last."""
    most = max(1, threads // launch.stride(warp_size))
    first = np.arange(min(launch.blocks, (most + 1) // 2))
    last = launch.blocks - 1 - np.arange(min(launch.blocks, most // 2))
    return Batch(launch, np.union1d(first, last), warp_size)


def trials(slots: Sequence[Slot], usable: list[int]) -> Iterator[Trial]:
    """Small counts first. The caller adds to `usable` each count that the kernel could take."""
    counts = (16, 1, 37, 1008, 1 << 16) if any(map(_is_count, slots)) else (16,)
    for seed, count in enumerate(counts):
        yield Trial(count, Style.ORDINARY, seed)
    if not usable:
        return
    small, large = usable[0], max(usable)
    ragged = large - 16 * (large > 16)
    aimed = [(large, Style.EDGES), (large, Style.COARSE), (ragged, Style.WIDE)]
    aimed += [(ragged, Style.SPRINKLED), (small, Style.EDGES), (small, Style.WIDE)]
    for seed, (count, style) in enumerate(aimed, len(counts)):
        yield Trial(count, style, seed)


def prepare(
    side: Side, batch: Batch, slots: Sequence[Slot], trial: Trial, picker: Picker
) -> tuple[Inputs, Recording]:
    """Inputs with buffers just large enough, and the IR's run on them."""
    pointers = [slot for slot in slots if slot.buffer]
    sizes = [_FIRST_BUFFER_BYTES] * len(pointers)
    lanes = [
        (pointers.index(slot) + 1) * BUFFER_SPACING if slot.buffer else _scalar(slot, trial, number)
        for number, slot in enumerate(slots)
    ]
    while True:
        inputs = Inputs(batch, lanes, fill(pointers, sizes, trial))
        try:
            recording = Recording(side, inputs, picker)
            break
        except Fault as fault:
            number, offset = divmod(fault.address or 0, BUFFER_SPACING)
            outgrown = fault.kind is FaultKind.OUT_OF_BOUNDS and 1 <= number <= len(sizes)
            if not outgrown or offset >= BUFFER_SPACING // 2:
                raise
            if offset >= _MOST_BUFFER_BYTES:
                raise TooLong from None
            sizes = [
                max(size, min(16 * offset, _MOST_BUFFER_BYTES) // 64 * 64 + 64) for size in sizes
            ]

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


def fill(pointers: Sequence[Slot], sizes: Sequence[int], trial: Trial) -> list[tuple[str, Array]]:
    """Read-only bytes for each buffer."""
    formats = [slot.buffer.format for slot in pointers if slot.buffer and slot.buffer.format]
    aimed = iter(samples.columns(formats, _AIMED_ROWS) if trial.style is Style.EDGES else ())
    order = np.random.default_rng(trial.seed).permutation(_AIMED_ROWS)
    buffers = []
    for number, (slot, size) in enumerate(zip(pointers, sizes, strict=True)):
        assert slot.buffer is not None
        random = np.random.default_rng([trial.seed, number])
        count = -(-size // slot.element_bytes)
        if slot.buffer.format and trial.style is Style.EDGES:
            values = np.resize(next(aimed)[order], count)
        elif slot.buffer.format:
            values = _floats(slot.buffer.format, count, trial.style, random)
        elif slot.buffer.as_address:
            kind = f"u{slot.buffer.element_bits // 8}"
            values = random.integers(0, min(trial.count, 256), count).astype(kind)
        else:
            values = np.frombuffer(random.bytes(size), np.uint8)
        data = values.view(np.uint8)[:size]
        data.flags.writeable = False
        buffers.append((slot.name, data))
    return buffers


def _is_count(slot: Slot) -> bool:
    return slot.type.format is None and slot.type.pointer is None


def _scalar(slot: Slot, trial: Trial, number: int) -> int:
    random = np.random.default_rng([trial.seed, number, 1])
    if slot.type.format is None:
        count = trial.count if slot.type.width > 1 else trial.seed
        return 0 if slot.type.pointer else count & (1 << slot.type.width) - 1
    if trial.style is Style.COARSE:
        return slot.type.format.encode(int(random.integers(1, 12)) / 4)
    return slot.type.format.encode(random.uniform(0.1, 1))


def _floats(fmt: Format, count: int, style: Style, random: np.random.Generator) -> Array:
    if style is Style.COARSE:
        # Half of them end in a one where a narrower format would round.
        places = random.choice([0, 0, 0, 0, 7, 8, 10, 11, fmt.fraction_bits], count)
        numbers = random.integers(-8, 9, count) / 2 * (1 + (places > 0) * 0.5**places)
    elif style is Style.WIDE:
        run = random.integers(fmt.min_exponent - fmt.fraction_bits, fmt.bias, count // 512 + 1)
        with np.errstate(over="ignore"):
            numbers = np.ldexp(random.standard_normal(count), run.repeat(512)[:count])
    else:
        numbers = random.standard_normal(count) * 2
    wide = bv.var("number", 64)
    [bits] = evaluate([fp.convert(F64, fmt, wide)], {wide: numbers})
    if style is Style.SPRINKLED:
        edges = np.array(samples.edges(fmt), bits.dtype)
        bits[random.integers(count, size=count // 1000)] = random.choice(edges, count // 1000)
    return bits
