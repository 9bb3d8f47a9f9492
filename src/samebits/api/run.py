"""`samebits.run`: evaluate a function or launch a kernel, bit for bit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from samebits.api.devices import OnCpu, OnGpu
from samebits.api.programs import (
    Language,
    choose_function,
    language_of,
    load_program,
    parse_signature,
    refuse_unknown_intrinsic,
)
from samebits.api.results import Approximation, Run, Traced
from samebits.codegen.source import Source, SourceLike, read_source
from samebits.errors import InputError, SamebitsError, Unsupported
from samebits.lift.program import Function, NotModelled
from samebits.machine import Launch, Machine
from samebits.machine.arguments import (
    Argument,
    Binding,
    as_registers,
    bind,
    bytes_of,
    little_endian,
)
from samebits.machine.launch import STEP_LIMIT, Array, dimensions
from samebits.machine.memory import Memory
from samebits.machine.tracing import Approximations, Tracer
from samebits.machine.usage import Usage
from samebits.targets import find_target


def run(
    source: SourceLike | Source,
    *arguments: Argument,
    target: str | None = None,
    function: str | None = None,
    signature: str | None = None,
    grid: int | Sequence[int] | None = None,
    block: int | Sequence[int] | None = None,
    shared: int = 0,
    in_place: bool = False,
    trace: bool = False,
    trace_thread: int = 0,
    step_limit: int = STEP_LIMIT,
    gpu: bool = False,
) -> Run:
    """Run LLVM IR, PTX or AMDGCN on the CPU.

    An argument is a number, a string of `0x` bits, or an array. An array is a pointer's buffer; for
    any other parameter of a function it holds the values of many calls. The arrays are left as they
    are unless `in_place`. `signature`, such as `"half(half, float)"`, types an assembly function.
    With `gpu`, PTX runs on an NVIDIA card instead, and IR does once samebits has compiled it.
    """
    source = read_source(source)
    loaded = _load(source, target, function, signature, trace, step_limit)
    entry = loaded.function
    if loaded.takes_registers:
        arguments = tuple(as_registers(arguments, entry.signature.parameters))
    watcher = Tracer(trace_thread) if trace else Approximations()
    try:
        binding = bind(loaded.machine.plan(entry.name), loaded.usage, arguments)
        buffers = [(f"argument {n + 1}", bytes_of(a, in_place)) for n, a in binding.buffers.items()]
        memory = Memory(loaded.machine.program, buffers)
        device: OnCpu | OnGpu = OnCpu(loaded.machine, entry, memory, watcher)
        if gpu:
            if trace:
                raise InputError("a run on a GPU cannot be traced")
            device = OnGpu(source, target, entry, memory, binding.pointers)
        if entry.is_kernel:
            lanes = [int(lane.item()) for lane in binding.lanes]
            launch = launch_of(entry, grid, block, shared)
            _check_traced(trace_thread, launch.blocks * launch.block_threads)
            device.launch(launch, lanes)
            outcome = Run(entry.name, (), (), (), (), {})
        elif (grid, block, shared) != (None, None, 0):
            raise InputError(f"{entry.name} is no kernel: it takes no grid, block or shared size")
        else:
            outcome = _call(loaded, binding, device, trace_thread)
    except SamebitsError as error:
        if isinstance(error, Unsupported):
            refuse_unknown_intrinsic(source, error)
        raise error.at(file=source.name) from None
    return replace(
        outcome,
        buffers=_buffers_after(binding, memory),
        approximations=tuple(
            Approximation(step.line, term.params[1], str(term.params[2]))
            for step, term in watcher.approximations()
        ),
        assumptions=() if gpu else loaded.machine.program.assumptions,
        trace=_trace(watcher, loaded.usage) if isinstance(watcher, Tracer) else (),
    )


def launch_of(
    kernel: Function,
    grid: int | Sequence[int] | None,
    block: int | Sequence[int] | None,
    shared: int,
) -> Launch:
    """Only a kernel that fixes the size of its blocks does without `block`."""
    block = kernel.required_block if block is None else block
    if grid is None or block is None:
        raise InputError(f"{kernel.name} is a kernel: give its launch with --grid and --block")
    launch = Launch(dimensions(grid, "grid"), dimensions(block, "block"), shared)
    launch.check_fits(kernel)
    return launch


@dataclass(frozen=True)
class _Loaded:
    machine: Machine
    function: Function
    usage: Usage
    takes_registers: bool  # Its parameters are only the registers that it was seen to read.


@lru_cache(maxsize=16)
def _load(
    source: Source,
    target: str | None,
    name: str | None,
    signature: str | None,
    stepwise: bool,
    step_limit: int,
) -> _Loaded:
    if step_limit < 1:
        raise InputError("the step limit must be positive")
    processor = find_target(target.partition(":")[0]) if target else None
    language = language_of(source)
    program = load_program(source, processor)
    function = choose_function(program, name)
    if signature is not None and language is Language.LLVM:
        raise InputError("LLVM IR has its own types, and takes no signature", file=source.name)
    # Lifted alone, it does not report what the file's other functions assume.
    if signature is not None or (program.assumptions and len(program.functions) > 1):
        types = {} if signature is None else {function.name: parse_signature(signature)}
        program = load_program(source, processor, types, [function.name])
        function = program.functions[function.name]
    for step in function.blocks[0].steps[:1]:
        if isinstance(step.effect, NotModelled) and step.guard is None:
            # Its parameters may be unknown too, so this comes before any complaint about those.
            raise Unsupported(step.effect.what, file=source.name, line=step.line)
    untyped = language is Language.AMDGCN and signature is None and not function.is_kernel
    machine = Machine(program, not function.is_kernel, stepwise, step_limit)
    return _Loaded(machine, function, Usage(program, function), untyped)


def _call(loaded: _Loaded, binding: Binding, device: OnCpu | OnGpu, traced: int) -> Run:
    function = loaded.function
    try:
        shape = np.broadcast_shapes(*(lane.shape for lane in binding.lanes))
    except ValueError:
        shapes = ", ".join(str(lane.shape) for lane in binding.lanes if lane.shape)
        raise InputError(f"arrays of the shapes {shapes} do not broadcast") from None
    _check_traced(traced, math.prod(shape))
    lanes = [np.broadcast_to(lane, shape).reshape(-1) for lane in binding.lanes]
    result = device.call(lanes)
    if step := result.first_undefined:
        reason = getattr(step.effect, "reason", "")
        raise InputError(f"undefined behaviour on these arguments: {reason}", line=step.line)
    types = function.signature.result
    floats = (
        {0: scalar.format} if scalar.format else guess
        for scalar, guess in zip(types, loaded.usage.results, strict=True)
    )
    values = tuple(lane.reshape(shape) for lane in result.values)
    poison = tuple(lane.reshape(shape) for lane in result.poison)
    return Run(function.name, types, values, poison, tuple(floats), {})


def _check_traced(thread: int, threads: int) -> None:
    if thread and not 0 < thread < threads:
        raise InputError(f"there is no thread {thread} to trace: they are 0 to {threads - 1}")


def _buffers_after(binding: Binding, memory: Memory) -> Mapping[int, Array]:
    after = {}
    for (key, array), region in zip(binding.buffers.items(), memory.buffers, strict=True):
        kind = little_endian(array)
        after[key] = region.data.view(kind).reshape(array.shape)
    return {number: after[key] for number, key in binding.aliases.items()}


def _trace(tracer: Tracer, usage: Usage) -> tuple[Traced, ...]:
    return tuple(
        Traced(step.line, step.text, "stored", bits, width, {})
        if register is None
        else Traced(
            step.line,
            step.text,
            register.name,
            bits,
            width,
            usage.floats(step, register),
        )
        for step, register, width, bits in tracer.values
        if step.text
    )
