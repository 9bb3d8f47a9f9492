"""Turn two lifted functions into the two sides of a refinement, over the same inputs.

The results of a side are what it returns, and whatever either side writes through a pointer.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from samebits.errors import InputError
from samebits.formats import Format
from samebits.lift.llvm.scope import poison_register
from samebits.lift.program import Atomic, Call, Function, Load, Program, Scalar, Space, Store
from samebits.lift.symbolic import OPEN_TURNS, Summary, World, argument_address, summarize
from samebits.lift.symbolic.memory import LoadedPointer, changing_variables, flat_address
from samebits.machine.usage import float_result
from samebits.terms import Lane, Op, Term, bv
from samebits.terms.bare import signed_view
from samebits.verify.behaviour import Behaviour, Named
from samebits.verify.samples import formats_by_use

PLACED = "pointers lie far apart or as they were tried, and no other thread touches their memory"
_SMALL_LAUNCH = "the grid has at most 2^15 blocks each way"
_MOST_LOADED_POINTERS = 8  # Further ones are left unexplored.
FAULT = "undefined, since "
"""Starts the name of the steps, after all others, that say why a side is undefined."""


@dataclass(frozen=True)
class Sides:
    """Inputs where `unexplored` holds count as undefined in the source, so they prove nothing."""

    inputs: tuple[Named, ...]
    source: Behaviour
    target: Behaviour
    unexplored: Term
    assumptions: tuple[str, ...]
    summaries: tuple[Summary, Summary]
    buffers: Mapping[str, int]  # Where each pointer that may be followed points, before any move.
    spaces: Mapping[str, Space]
    starts: Mapping[str, int]  # Where it points after the moves.
    bases: Mapping[int, str]  # The name of each buffer and changing variable, by where it starts.


def sides(
    source: tuple[Program, Function],
    target: tuple[Program, Function],
    *,
    poison_inputs: bool = False,
    fixed: Mapping[str, int] | None = None,
    extension: str | None = None,
    open_turns: int = OPEN_TURNS,
    ir: Program | None = None,
    moves: Mapping[str, int] | None = None,
) -> Sides:
    """The inputs get the source's names and types; those in `fixed` are constants.

    With an `extension`, signext or zeroext, the target returns the source's integer in 32 bits.
    Where the source is assembly too, `ir` is what both were made from.
    Each pointer starts a buffer of its own, unless `moves` has a distance to add to it.
    Raises Unsupported for what has no model.
    """
    function, moves = source[1], moves or {}
    inputs, arguments, buffers, spaces = _arguments(function, poison_inputs, fixed or {}, moves)
    loaded: dict[int, str] = {}  # The pointers that lie in memory, by their address.
    while True:
        world = World(changing_variables(ir or source[0]))
        starts = {name: at + moves.get(name, 0) for name, at in buffers.items()}
        world.is_laid_out = len(loaded) == _MOST_LOADED_POINTERS
        world.has_null = 0 in starts.values()
        bases = {at: name for name, at in reversed(starts.items()) if at}
        bases |= {world.address_of(name): f"@{name}" for name in world.changing}
        for address, name in loaded.items():
            world.hold_pointer(address, starts[name])
        try:
            first = summarize(*source, arguments, world, open_turns)
            break
        except LoadedPointer as pointer:
            name = loaded[pointer.address] = describe(pointer.address, bases)
            buffers[name] = argument_address(len(buffers) + 1, Space.GLOBAL)
            spaces[name] = Space.GLOBAL
    if _shape(function, extension) != _shape(target[1], extension):
        message = f"{target[1].name} does not have the signature of {function.name}"
        raise InputError(message, file=target[0].file, line=target[1].line)
    world.is_laid_out |= ir is None
    second = summarize(*target, arguments, world, open_turns)
    first.results = [
        Lane(bv.resize(ours.bits, theirs.bits.width, signed=extension == "signext"), ours.poison)
        for ours, theirs in zip(first.results, second.results, strict=True)
    ]

    formats = {each.bits: each.format for each in inputs if each.format}
    scalars = function.signature.result
    places = [*_lane_names("result", scalars)]
    kinds = [scalar.format for scalar in scalars]
    outputs = [list(first.results), list(second.results)]
    for address, width in _written(first, second):
        for lanes, summary in zip(outputs, (first, second), strict=True):
            lanes.append(summary.final(address, width))
        places.append(describe(address, bases))
        kinds.append(format_of(outputs[0][-1].bits, formats))
    if world.cells:
        formats |= formats_by_use([lane.bits for lane in outputs[0]])
    for address, cell in sorted(world.cells.items()):
        inputs.append(Named(describe(address, bases), cell, format=formats.get(cell)))
    inputs += [Named(name, value) for name, value in world.specials.items()]

    unexplored = first.unexplored | second.unexplored
    source_side, target_side = (
        Behaviour(
            [Named(n, *lane, kind) for n, lane, kind in zip(places, lanes, kinds, strict=True)],
            summary.undefined | excluded,
            list(_steps(summary, formats)),
        )
        for lanes, summary, excluded in zip(
            outputs, (first, second), (unexplored, bv.FALSE), strict=True
        )
    )
    assumptions = (
        *source[0].assumptions,
        *target[0].assumptions,
        *[PLACED][: len(buffers)],
        *[_SMALL_LAUNCH][: len(world.specials)],
    )
    assumptions = tuple(dict.fromkeys(assumptions))
    return Sides(
        tuple(inputs),
        source_side,
        target_side,
        unexplored,
        assumptions,
        (first, second),
        buffers,
        spaces,
        starts,
        bases,
    )


def _shape(function: Function, extension: str | None) -> tuple[list[int], list[int]]:
    result = [max(lane.width, 32 if extension else 1) for lane in function.signature.result]
    return [slot.bits.width for slot in function.inputs], result


def _lane_names(name: str, lanes: Sequence[Scalar]) -> list[str]:
    return [name] if len(lanes) == 1 else [f"{name}[{index}]" for index in range(len(lanes))]


def _arguments(
    function: Function, poison_inputs: bool, fixed: Mapping[str, int], moves: Mapping[str, int]
) -> tuple[list[Named], list[Lane], dict[str, int], dict[str, Space]]:
    """A pointer is any address, unless the function might follow it."""
    effects = (step.effect for block in function.blocks for step in block.steps)
    uses_memory = any(isinstance(effect, Load | Store | Atomic | Call) for effect in effects)
    inputs, arguments = [], []
    buffers: dict[str, int] = {}
    spaces = {}
    for parameter in function.signature.parameters:
        names = _lane_names(f"%{parameter.name}", parameter.lanes)
        for name, scalar in zip(names, parameter.lanes, strict=True):
            if scalar.pointer and uses_memory:
                address = argument_address(len(buffers) + 1, scalar.pointer)
                buffers[name], spaces[name] = flat_address(scalar.pointer, address), scalar.pointer
                arguments.append(Lane(bv.const(address + moves.get(name, 0), scalar.width)))
                continue
            poison = bv.var(f"{name} is poison", 1) if poison_inputs else bv.FALSE
            bits = (
                bv.const(fixed[name], scalar.width) if name in fixed else bv.var(name, scalar.width)
            )
            arguments.append(Lane(bits, poison))
            inputs.append(Named(name, *arguments[-1], scalar.format))
    return inputs, arguments, buffers, spaces


def _written(first: Summary, second: Summary) -> Iterator[tuple[int, int]]:
    """Each place that either side writes, and its width: that of the source's store, or a byte."""
    end = 0
    for address in sorted(first.written.keys() | second.written.keys()):
        if address >= end:
            byte = first.written.get(address)
            size = byte.lane.bits.width // 8 if byte and not byte.place else 1
            whole = (first.written.get(address + step) for step in range(size))
            size = size if all(b and byte and b.lane == byte.lane for b in whole) else 1
            end = address + size
            yield address, 8 * size


def describe(address: int, buffers: Mapping[int, str]) -> str:
    if not buffers:
        return f"[{address:#x}]"
    base = min(buffers, key=lambda start: abs(address - start))
    return f"[{buffers[base]}{address - base:+}]"


def format_of(term: Term, known: Mapping[Term, Format]) -> Format | None:
    """The format that a value appears to have, for showing it."""
    pending = [term]
    for _ in range(8):
        if not pending:
            break
        term = pending.pop()
        if found := known.get(term) or float_result(term):
            return found
        view = signed_view(term)
        pending += term.args[1:] if term.op is Op.SELECT else view[:1] if view else ()
    return None


def _steps(summary: Summary, formats: Mapping[Term, Format]) -> Iterator[Named]:
    flags = {(each.step, each.register): each.value for each in summary.steps}
    for step, register, value, reached in summary.steps:
        if not register.name.startswith("$"):
            poison = flags.get((step, poison_register(register.name)), bv.FALSE)
            yield Named(register.name, value, poison, format_of(value, formats), step.line, reached)
    for condition, line, reason in summary.faults:
        yield Named(FAULT + reason, bv.TRUE, line=line, reached=condition)
