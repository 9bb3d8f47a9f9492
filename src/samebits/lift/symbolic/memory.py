"""The memory that one thread sees, byte by byte, at constant addresses.

An address that is not constant is tried against each place in the region that it points into.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from samebits.errors import Unsupported
from samebits.lift.program import (
    LOCAL_WINDOW,
    NULL_BYTES,
    SHARED_WINDOW,
    WINDOWS,
    Program,
    Space,
    Variable,
)
from samebits.terms import Lane, Op, Term, bv, freedom, interpret, substitute, variables, walk

MAX_PLACES = 512
_MOST_FORCED = 4

_VARIABLE_SHIFT = 32
_BUFFER_SHIFT = 40
_SHARED_BUFFER_SHIFT = 24


def argument_address(number: int, space: Space) -> int:
    """Where pointer argument `number`, counted from 1, points: into the middle of nowhere else."""
    return number << (_SHARED_BUFFER_SHIFT if space in WINDOWS else _BUFFER_SHIFT)


def changing_variables(program: Program) -> list[str]:
    """Only IR tells which they are: PTX keeps constant tables in global memory too."""
    return [variable.name for variable in program.variables if variable.space is Space.GLOBAL]


def flat_address(space: Space, address: int) -> int:
    return WINDOWS[space] | address & 0xFFFF_FFFF if space in WINDOWS else address


def is_in_variable(address: int) -> bool:
    return address < 1 << _BUFFER_SHIFT - 1


def is_in_frame(address: int) -> bool:
    return 0 <= address - LOCAL_WINDOW < 1 << _SHARED_BUFFER_SHIFT


class Byte(NamedTuple):
    """Part of a value that was stored whole, so that loading it whole gives the same term."""

    lane: Lane
    place: int

    @property
    def bits(self) -> Term:
        return bv.extract(self.lane.bits, 8 * self.place, 8)


def bytes_of(lane: Lane, address: int) -> dict[int, Byte]:
    return {address + place: Byte(lane, place) for place in range(lane.bits.width // 8)}


class LoadedPointer(Unsupported):
    """A pointer in the world's memory is followed. With a buffer for it, one can start again."""

    def __init__(self, address: int) -> None:
        super().__init__("following a pointer that lies in memory is not modelled")
        self.address = address


@dataclass(eq=False)
class World:
    """What a function reads besides its arguments. Functions that share one read the same."""

    changing: Sequence[str] = ()  # The variables that may hold anything; the others never change.
    specials: dict[str, Term] = field(default_factory=dict)
    cells: dict[int, Term] = field(default_factory=dict)  # A variable for each first read.
    has_null: bool = False
    is_laid_out: bool = False  # No more pointers in memory get a buffer.
    _bytes: dict[int, Byte] = field(default_factory=dict)

    def hold_pointer(self, address: int, pointer: int) -> None:
        self._bytes |= bytes_of(Lane(bv.const(pointer, 64)), address)

    def pointer_among(self, read: Sequence[Term]) -> int | None:
        """The address of the first cell that is among these and has a pointer's size."""
        wide = {term for term in read if term.width == 64}
        cells = () if self.is_laid_out else self.cells.items()
        return next((address for address, cell in cells if cell in wide), None)

    def address_of(self, variable: str) -> int:
        """Programs lay their variables out differently, so one that they share gets a new place."""
        return (1 + self.changing.index(variable)) << _VARIABLE_SHIFT

    def byte(self, address: int, size: int) -> Byte:
        """`size` is how many bytes the reader wants from here on."""
        if address not in self._bytes:
            is_free = all(address + step not in self._bytes for step in range(size))
            width = 8 * size if is_free and size in (2, 4, 8) else 8
            self.cells[address] = bv.var(f"memory {address:#x}", width)
            self._bytes |= bytes_of(Lane(self.cells[address]), address)
        return self._bytes[address]


class Places(NamedTuple):
    """The addresses that an access may have, each with the condition under which it does."""

    choices: list[tuple[Term, int]]
    is_whole_region: bool  # Any other address is then out of bounds, and not merely unexplored.
    is_null: Term = bv.FALSE


def _samples(address: Term) -> Iterator[int]:
    """Its value where all inputs are zero, and there with one of its selects forced each way."""
    if address.value is not None:
        yield address.value
        return
    parts = walk([address], lambda term: term.args[term.op is Op.SELECT :] * (term.width >= 32))
    selects = (term for term in reversed(parts) if term.op is Op.SELECT and term.width >= 32)
    conditions = list(dict.fromkeys(term.args[0] for term in selects))[:_MOST_FORCED]
    zeros = dict.fromkeys(variables([address]), 0)
    sample, *truths = interpret([address, *conditions], zeros)
    yield sample
    for condition, truth in zip(conditions, truths, strict=True):
        yield from interpret(substitute([address], {condition: bv.boolean(not truth)}), zeros)


class Memory:
    """The first contents of memory. What a path has written is a dict that the path owns."""

    def __init__(self, program: Program, world: World) -> None:
        self._program = program
        self._world = world
        self._uninitialised: dict[int, Byte] = {}
        self.frame_end = 0

    def places(self, space: Space, address: Term, size: int, align: int, reach: int) -> Places:
        """An index into a buffer that is not constant is followed for `reach` elements."""
        regions: dict[int, Places] = {}
        is_null = bv.FALSE
        for sample in _samples(address):
            flat = flat_address(space, sample)
            if (flat + NULL_BYTES // 2) % (1 << 64) < NULL_BYTES:
                is_null = bv.ult(address + NULL_BYTES // 2, NULL_BYTES)
            elif address.value is not None:
                return Places([(bv.TRUE, self._shared(flat))], True)
            elif all(abs(flat - other) > NULL_BYTES for other in regions):
                regions[flat] = self._near(flat, address, sample, size, align, reach)
        found = [region for region in regions.values() if region.choices or region.is_whole_region]
        if not found and (cell := self._world.pointer_among(variables([address]))) is not None:
            raise LoadedPointer(cell)
        is_explained = is_null is bv.TRUE or self._world.has_null or self._world.is_laid_out
        if not found and not is_explained:
            raise Unsupported("an address that comes from no argument or variable is not modelled")
        choices = dict(choice for region in found for choice in region.choices)
        is_whole = len(found) == 1 == len(regions) and found[0].is_whole_region
        return Places(list(choices.items()), is_whole and is_null is bv.FALSE, is_null)

    def _near(
        self, flat: int, address: Term, sample: int, size: int, align: int, reach: int
    ) -> Places:
        """The places around `flat`, where the address points when it is `sample`."""
        stride = max(min(align, size), 1)
        start, end, is_whole = flat, flat + reach * size, False
        if is_in_frame(flat):
            start, end, is_whole = LOCAL_WINDOW, LOCAL_WINDOW + self.frame_end, True
        for variable in self._program.variables:
            if abs(flat - variable.address) <= variable.size + 4096:
                start, end, is_whole = variable.address, variable.address + variable.size, True
        if not is_whole and flat < 1 << _VARIABLE_SHIFT:
            return Places([], False)
        candidates = range(start + (flat - start) % stride, end - size + 1, stride)
        choices = [
            (bv.eq(address, sample + at - flat), self._shared(at)) for at in candidates[:MAX_PLACES]
        ]
        possible = [choice for choice in choices if choice[0] is not bv.FALSE]
        return Places(possible, is_whole and len(candidates) <= MAX_PLACES)

    def fixed_variable(self, address: int) -> Variable | None:
        """The variable at a place, if it is none of the world's changing ones."""
        variables = self._program.variables if address < 1 << _VARIABLE_SHIFT else ()
        return next((each for each in variables if 0 <= address - each.address < each.size), None)

    def _shared(self, address: int) -> int:
        for variable in self._program.variables:
            offset = address - variable.address
            if 0 <= offset < variable.size and variable.name in self._world.changing:
                return self._world.address_of(variable.name) + offset
        return address

    def read(self, written: dict[int, Byte], address: int, width: int) -> Lane:
        size = width // 8
        found = [
            written.get(address + step) or self._initial(address + step, size - step)
            for step in range(size)
        ]
        whole = found[0].lane
        if whole.bits.width == width and found == list(bytes_of(whole, 0).values()):
            return whole
        poison = bv.any_of(byte.lane.poison for byte in found)
        return Lane(bv.concat(*(byte.bits for byte in found)), poison)

    def merge(
        self, condition: Term, if_true: dict[int, Byte], if_false: dict[int, Byte]
    ) -> dict[int, Byte]:
        merged = dict(if_true)
        for address in sorted({address for address, _ in if_true.items() ^ if_false.items()}):
            yes, no = if_true.get(address), if_false.get(address)
            known = yes or no
            size = known.lane.bits.width // 8 - known.place if known else 1
            yes, no = yes or self._initial(address, size), no or self._initial(address, size)
            if (yes.place, yes.lane.bits.width) != (no.place, no.lane.bits.width):
                yes, no = (Byte(Lane(byte.bits, byte.lane.poison), 0) for byte in (yes, no))
            merged[address] = Byte(choose(condition, yes.lane, no.lane), yes.place)
        return merged

    def _initial(self, address: int, size: int) -> Byte:
        if is_in_frame(address):
            if address not in self._uninitialised:
                self._uninitialised[address] = Byte(Lane(freedom.any_bits(8)), 0)
            return self._uninitialised[address]
        if variable := self.fixed_variable(address):
            offset = address - variable.address
            content = variable.initial[offset : offset + 1]
            return Byte(Lane(bv.const(int.from_bytes(content), 8)), 0)
        check_is_outside(address)
        return self._world.byte(address, size)


def check_is_outside(address: int) -> None:
    """Only the memory of arguments and of changing variables is the same for two programs."""
    if address < 1 << _VARIABLE_SHIFT:
        raise Unsupported("an access outside any variable is not modelled")
    if 0 <= address - SHARED_WINDOW < 1 << _SHARED_BUFFER_SHIFT:
        raise Unsupported("a shared variable is modelled only in a kernel")


def choose(condition: Term, if_true: Lane, if_false: Lane) -> Lane:
    return Lane(*(bv.select(condition, a, b) for a, b in zip(if_true, if_false, strict=True)))


def first_of(choices: Iterable[tuple[Term, Lane]], otherwise: Lane) -> Lane:
    """The lane whose condition holds; no two do."""
    for condition, lane in choices:
        otherwise = choose(condition, lane, otherwise)
    return otherwise
