"""Run a kernel over a grid, or a function over arrays, a batch of threads at a time.

Batches are small enough for the processor's cache, so time is linear and memory is constant.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from samebits.errors import SamebitsError
from samebits.evaluate import dtype_of
from samebits.lift.program import Function, Program, Step
from samebits.machine.launch import STEP_LIMIT, Array, Batch, Launch
from samebits.machine.memory import Memory
from samebits.machine.scheduler import Machine, Scheduler, Watcher
from samebits.terms import interpret, variables

_BATCH_THREADS = 1 << 15
_BATCH_BYTES = 16 << 20  # Of shared and local memory.
_FIRST_BATCH_THREADS = 256  # A program that never ends is found out on few threads.


@dataclass(frozen=True)
class CallResult:
    """One array for each lane of the result. An element that is `undefined` has no value."""

    values: list[Array]
    poison: list[Array]
    undefined: Array
    first_undefined: Step | None = None


def run_kernel(
    machine: Machine,
    kernel: Function,
    launch: Launch,
    lanes: Sequence[int],
    memory: Memory,
    watcher: Watcher | None = None,
) -> None:
    """Run every block. `lanes` has the bits of each of the kernel's inputs."""
    for blocks in _batches(machine.program, kernel, launch):
        run_blocks(
            machine,
            kernel,
            Batch(launch, blocks, machine.program.warp_size),
            lanes,
            memory,
            watcher,
        )


def run_blocks(
    machine: Machine,
    kernel: Function,
    batch: Batch,
    lanes: Sequence[int],
    memory: Memory,
    watcher: Watcher | None = None,
) -> None:
    """Run the blocks of one batch."""
    known = {slot.bits: bits for slot, bits in zip(kernel.inputs, lanes, strict=True)}
    inputs = {
        register: np.full(batch.size, bits, dtype_of(register.width))
        for register, bits in known.items()
    }
    terms = [term for _, term in kernel.presets]
    wanted = set(variables(terms))
    first = Batch(batch.launch, batch.blocks[:1], batch.warp_size)
    known |= {
        r: int(first.special(which)[0]) for which, r in kernel.specials.items() if r in wanted
    }
    for (address, term), bits in zip(kernel.presets, interpret(terms, known), strict=True):
        memory.preset(address, bits.to_bytes((term.width + 7) // 8, "little"))
    if kernel.has_dynamic_shared:
        memory.shared_hint = f" ({batch.launch.shared} of them dynamic, which --shared sets)"
    memory.begin(len(batch.blocks), batch.stride, kernel.shared_bytes + batch.launch.shared)
    try:
        Scheduler(machine, memory, batch, watcher or Watcher(), tolerant=False).run(
            kernel.name, inputs
        )
    except SamebitsError as error:
        raise error.at(file=machine.program.file) from None


def call(
    program: Program | Machine,
    function: Function,
    lanes: Sequence[Array],
    *,
    memory: Memory | None = None,
    watcher: Watcher | None = None,
    step_limit: int = STEP_LIMIT,
) -> CallResult:
    """Call a function once for each element of `lanes`, the bits of its inputs.

    Neighbouring elements are neighbouring lanes of a warp. Pass a `Machine` to compile only once.
    """
    machine = program if isinstance(program, Machine) else Machine(program, True, False, step_limit)
    warp_size = machine.program.warp_size
    memory = memory or Memory(machine.program, [])
    count = max((len(lane) for lane in lanes), default=1)
    widths = [scalar.width for scalar in function.signature.result]
    values = [np.zeros(count, dtype_of(width)) for width in widths]
    poison = [np.zeros(count, bool) for _ in widths]
    undefined = np.zeros(count, bool)
    first_undefined = None
    for start, launch, blocks in _spread(machine.program, function, count):
        batch = Batch(launch, blocks, warp_size)
        inputs = {
            slot.bits: _padded(lane[start : start + batch.size], batch.size)
            for slot, lane in zip(function.inputs, lanes, strict=True)
        }
        memory.begin(len(blocks), batch.stride, function.shared_bytes)
        scheduler = Scheduler(machine, memory, batch, watcher or Watcher(), tolerant=True)
        try:
            scheduler.run(function.name, inputs)
        except SamebitsError as error:
            raise error.at(file=machine.program.file) from None
        for threads, slots, results in scheduler.returned:
            real = int(np.searchsorted(threads, count - start))
            dense = real and threads[real - 1] == real - 1
            where = slice(start, start + real) if dense else start + threads[:real]
            for slot, bits, flags in zip(slots, values, poison, strict=True):
                bits[where] = results[slot.bits][:real]
                if slot.poison in results:
                    flags[where] = results[slot.poison][:real]
        for threads, step in scheduler.undefined:
            undefined[start + threads[threads < count - start]] = True
            first_undefined = first_undefined or step
    return CallResult(values, poison, undefined, first_undefined)


def _batches(program: Program, function: Function, launch: Launch) -> Iterator[Array]:
    stride = launch.stride(program.warp_size)
    frames = sum(each.frame_bytes for each in program.functions.values() if not each.is_kernel)
    stack = frames + function.frame_bytes * function.is_kernel
    block_bytes = 2 * (function.shared_bytes + launch.shared) + stride * stack
    most = max(1, min(_BATCH_THREADS // stride, _BATCH_BYTES // max(block_bytes, 1)))
    start, size = 0, min(most, max(1, _FIRST_BATCH_THREADS // stride))
    while start < launch.blocks:
        yield np.arange(start, min(start + size, launch.blocks))
        start, size = start + size, most


def _spread(
    program: Program, function: Function, count: int
) -> Iterator[tuple[int, Launch, Array]]:
    """Calls as blocks of one warp each, and one short block for those left over."""
    warp_size = program.warp_size
    whole, rest = divmod(count, warp_size)
    if whole:
        launch = Launch((whole, 1, 1), (warp_size, 1, 1))
        for blocks in _batches(program, function, launch):
            yield int(blocks[0]) * warp_size, launch, blocks
    if rest:
        yield whole * warp_size, Launch((whole + 1, 1, 1), (rest, 1, 1)), np.array([whole])


def _padded(lane: Array, size: int) -> Array:
    return lane if len(lane) == size else np.pad(lane, (0, size - len(lane)), mode="edge")
