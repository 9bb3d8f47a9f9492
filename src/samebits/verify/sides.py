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
    inputs, arguments, pointers = _arguments(function, poison_inputs, fixed or {}, moves)
    first, world = _explored(source, arguments, pointers, ir or source[0], open_turns)
    if _shape(function, extension) != _shape(target[1], extension):
        message = f"{target[1].name} does not have the signature of {function.name}"
        raise InputError(message, file=target[0].file, line=target[1].line)
    world.is_laid_out |= ir is None
    second = summarize(*target, arguments, world, open_turns)
    first.results = [
        Lane(bv.resize(ours.bits, theirs.bits.width, signed=extension == "signext"), ours.poison)
        for ours, theirs in zip(first.results, second.results, strict=True)
    ]

    bases = pointers.bases(world)
    formats = {each.bits: each.format for each in inputs if each.format}
    ours, theirs = _results(function, (first, second), bases, formats)
    if world.cells:
        formats |= formats_by_use([lane.bits for lane in ours])
    for address, cell in sorted(world.cells.items()):
        inputs.append(Named(describe(address, bases), cell, format=formats.get(cell)))
    inputs += [Named(name, value) for name, value in world.specials.items()]

    unexplored = first.unexplored | second.unexplored
    assumptions = [*source[0].assumptions, *target[0].assumptions]
    assumptions += [PLACED] * bool(pointers.buffers) + [_SMALL_LAUNCH] * bool(world.specials)
    return Sides(
        tuple(inputs),
        Behaviour(ours, first.undefined | unexplored, list(_steps(first, formats))),
        Behaviour(theirs, second.undefined, list(_steps(second, formats))),
        unexplored,
        tuple(dict.fromkeys(assumptions)),
        (first, second),
        pointers.buffers,
        pointers.spaces,
        pointers.starts,
        bases,
    )


class _Pointers:
    """Those that may be followed, by name. The fields are those of `Sides`."""

    def __init__(self, moves: Mapping[str, int]) -> None:
        self.buffers: dict[str, int] = {}
        self.spaces: dict[str, Space] = {}
        self.starts: dict[str, int] = {}
        self._moves = moves

    def add(self, name: str, space: Space) -> int:
        """Give it a buffer of its own. The result is its value, in its own space."""
        address, move = argument_address(len(self.buffers) + 1, space), self._moves.get(name, 0)
        self.buffers[name], self.spaces[name] = flat_address(space, address), space
        self.starts[name] = self.buffers[name] + move
        return address + move

    def bases(self, world: World) -> dict[int, str]:
        buffers = {at: name for name, at in reversed(self.starts.items()) if at}
        return buffers | {world.address_of(name): f"@{name}" for name in world.changing}


def _explored(
    source: tuple[Program, Function],
    arguments: list[Lane],
    pointers: _Pointers,
    ir: Program,
    open_turns: int,
) -> tuple[Summary, World]:
    """Each time that the source follows a pointer from memory, add that and start again."""
    loaded: dict[int, int] = {}  # Their values, by where they lie.
    while True:
        world = World(changing_variables(ir))
        world.is_laid_out = len(loaded) == _MOST_LOADED_POINTERS
        world.has_null = 0 in pointers.starts.values()
        bases = pointers.bases(world)
        for address, value in loaded.items():
            world.hold_pointer(address, value)
        try:
            return summarize(*source, arguments, world, open_turns), world
        except LoadedPointer as pointer:
            loaded[pointer.address] = pointers.add(describe(pointer.address, bases), Space.GLOBAL)


def _results(
    function: Function,
    summaries: tuple[Summary, Summary],
    bases: Mapping[int, str],
    formats: Mapping[Term, Format],
) -> list[list[Named]]:
    """Of each side."""
    scalars = function.signature.result
    names, kinds = _lane_names("result", scalars), [scalar.format for scalar in scalars]
    outputs = [list(summary.results) for summary in summaries]
    for address, width in _written(*summaries):
        for lanes, summary in zip(outputs, summaries, strict=True):
            lanes.append(summary.final(address, width))
        names.append(describe(address, bases))
        kinds.append(format_of(outputs[0][-1].bits, formats))
    return [
        [Named(name, *lane, kind) for name, lane, kind in zip(names, lanes, kinds, strict=True)]
        for lanes in outputs
    ]


def _shape(function: Function, extension: str | None) -> tuple[list[int], list[int]]:
    result = [max(lane.width, 32 if extension else 1) for lane in function.signature.result]
    return [slot.bits.width for slot in function.inputs], result


def _lane_names(name: str, lanes: Sequence[Scalar]) -> list[str]:
    return [name] if len(lanes) == 1 else [f"{name}[{index}]" for index in range(len(lanes))]


def _arguments(
    function: Function, poison_inputs: bool, fixed: Mapping[str, int], moves: Mapping[str, int]
) -> tuple[list[Named], list[Lane], _Pointers]:
    """A pointer is any address, unless the function might follow it."""
    effects = (step.effect for block in function.blocks for step in block.steps)
    uses_memory = any(isinstance(effect, Load | Store | Atomic | Call) for effect in effects)
    inputs, arguments, pointers = [], [], _Pointers(moves)
    for parameter in function.signature.parameters:
        names = _lane_names(f"%{parameter.name}", parameter.lanes)
        for name, scalar in zip(names, parameter.lanes, strict=True):
            if scalar.pointer and uses_memory:
                arguments.append(Lane(bv.const(pointers.add(name, scalar.pointer), scalar.width)))
                continue
            poison = bv.var(f"{name} is poison", 1) if poison_inputs else bv.FALSE
            bits = (
                bv.const(fixed[name], scalar.width) if name in fixed else bv.var(name, scalar.width)
            )
            arguments.append(Lane(bits, poison))
            inputs.append(Named(name, *arguments[-1], scalar.format))
    return inputs, arguments, pointers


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
