"""Instructions that touch memory: allocas, loads, stores, atomics, and copying and filling."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import gcd
from typing import NamedTuple

from samebits.errors import Unsupported
from samebits.ir.attributes import attribute_table
from samebits.ir.layout import round_up
from samebits.ir.types import I8, Type, vector
from samebits.ir.values import Constant, Instruction, Local, Value
from samebits.lift.llvm.orderings import ordering_of
from samebits.lift.llvm.pointers import LOCAL_POINTER
from samebits.lift.llvm.pure import Lanes, regroup
from samebits.lift.llvm.scope import Scope, to_slots
from samebits.lift.program import Atomic, Fence, Load, Ordering, Space, Store
from samebits.semantics import llvm
from samebits.semantics.llvm import Operand
from samebits.terms import Term, bv

_ACCESS_WIDTHS = (8, 16, 32, 64)
_MAX_BYTES_AT_ONCE = 256
_LARGEST_FOLLOWED = 256  # bytes of a stack variable through which a product is followed
_MOST_STEPS = 8  # from an access back to its stack variable

_ATOMIC_MEANINGS = {name: name for name in ("add", "sub", "and", "or", "xor", "fadd", "fsub")} | {
    "max": "llvm.smax",
    "min": "llvm.smin",
    "umax": "llvm.umax",
    "umin": "llvm.umin",
    "usub_sat": "llvm.usub.sat",
    "fmax": "llvm.maxnum",
    "fmin": "llvm.minnum",
    "fmaximum": "llvm.maximum",
    "fmaximumnum": "llvm.maximumnum",
    "fminimumnum": "llvm.minimumnum",
    "fminimum": "llvm.minimum",
}
_ATOMIC_UPDATES: dict[str, Callable[[Term, Term], Term]] = {
    "xchg": lambda old, new: new,
    "nand": lambda old, new: ~(old & new),
    "uinc_wrap": lambda old, new: bv.select(bv.uge(old, new), old & 0, old + 1),
    "udec_wrap": lambda old, new: bv.select(bv.eq(old, 0) | bv.ugt(old, new), new, old - 1),
    "usub_cond": lambda old, new: bv.select(bv.uge(old, new), old - new, old),
}


class Place(NamedTuple):
    space: Space
    address: Term
    align: int
    is_volatile: bool = False
    ordering: Ordering | None = None
    is_invariant: bool = False

    def at(self, offset: int) -> "Place":
        return self._replace(address=self.address + offset, align=gcd(self.align, offset))


def place_of(scope: Scope, pointer: Value, align: int) -> Place:
    space = scope.pointers.space(pointer.type.address_space)
    return Place(space, scope.read_scalar(pointer, "the address"), align)


def allocate(scope: Scope, size: int, align: int, pointer: Type) -> Operand:
    address = bv.resize(scope.builder.reserve(size, align), scope.layout.width(LOCAL_POINTER))
    return Operand(scope.pointers.cast(address, LOCAL_POINTER, pointer, maybe_null=False))


def read(scope: Scope, place: Place, type: Type) -> Lanes:
    lanes = []
    for offset, part in scope.layout.parts(type):
        widths, stored, padding = _storage(scope, part)
        slots, loaded = scope.registers(scope.builder.temporary(1).name, stored)
        space, address, align, is_volatile, ordering, is_invariant = place.at(offset)
        is_coherent = not is_invariant and space is not Space.CONSTANT
        load = Load(space, address, tuple(slots), align, is_volatile, ordering, is_coherent)
        scope.builder.emit(effect=load)
        lanes += regroup(loaded, widths + padding)[: len(widths)]
    return lanes


def write(scope: Scope, place: Place, type: Type, lanes: Sequence[Operand]) -> None:
    start = 0
    for offset, part in scope.layout.parts(type):
        _, stored, padding = _storage(scope, part)
        own = [*lanes[start : start + part.lanes], *(Operand(bv.const(0, n)) for n in padding)]
        space, address, align, is_volatile, ordering, _ = place.at(offset)
        values = tuple(to_slots(regroup(own, stored)))
        scope.builder.emit(effect=Store(space, address, values, align, is_volatile, ordering))
        start += part.lanes


def _storage(scope: Scope, part: Type) -> tuple[list[int], list[int], list[int]]:
    """The widths of a scalar's or vector's lanes, of its accesses, and of any padding."""
    widths = scope.widths(part)
    if widths[0] in _ACCESS_WIDTHS:
        return widths, widths, []
    total = round_up(sum(widths), 8)
    unit = gcd(total, _ACCESS_WIDTHS[-1])
    return widths, [unit] * (total // unit), [total - sum(widths)] if total > sum(widths) else []


def alloca(scope: Scope, instruction: Instruction) -> Lanes:
    assert instruction.element is not None
    count = scope.read(instruction.operands[0])[0].bits.value if instruction.operands else 1
    if count is None:
        raise Unsupported("an alloca whose size varies is not modelled")
    element, size = instruction.element, scope.layout.size(instruction.element)
    align = instruction.align or scope.layout.align(element)
    if scope.may_fuse and size <= _LARGEST_FOLLOWED:
        for offset, part in scope.layout.parts(element):
            if format := part.scalar.format:
                slot = f"{scope.name}+{offset}"
                scope.builder.emit(scope.products.open_slot(slot, format, part.lanes))
    return [allocate(scope, count * size, align, instruction.type)]


def _accessed(scope: Scope, instruction: Instruction, type: Type) -> Place:
    place = place_of(scope, instruction.operands[-1], instruction.align or scope.layout.align(type))
    return place._replace(
        is_volatile="volatile" in instruction.words,
        ordering=ordering_of(scope, instruction),
        is_invariant="!invariant.load" in instruction.metadata,
    )


def _slot(scope: Scope, access: Instruction) -> str:
    """A stack variable and an offset, if a compiler may keep what is accessed in a register."""
    if not scope.may_fuse or "volatile" in access.words:
        return ""
    pointer, offset = access.operands[-1], 0
    for _ in range(_MOST_STEPS):
        step = scope.definition(pointer, "getelementptr", "addrspacecast", "bitcast")
        if not step:
            break
        pointer, *indices = step.operands
        if step.element and step.opcode == "getelementptr":
            if not all(isinstance(index, Constant) for index in indices):
                return ""
            numbers = [scope.read(index)[0].bits for index in indices]
            moved = scope.pointers.element_address(bv.const(0, 32), step.element, numbers)
            offset = (offset + (moved.value or 0)) % 2**32
    return f"{pointer.name}+{offset}" if isinstance(pointer, Local) else ""


def load(scope: Scope, instruction: Instruction) -> Lanes:
    lanes = read(scope, _accessed(scope, instruction, instruction.type), instruction.type)
    return scope.products.load(_slot(scope, instruction), instruction.type.scalar.format, lanes)


def store(scope: Scope, instruction: Instruction) -> Lanes:
    value = instruction.operands[0]
    lanes = scope.read(value)
    write(scope, _accessed(scope, instruction, value.type), value.type, lanes)
    if factors := scope.products.store(_slot(scope, instruction), value.type.scalar.format, lanes):
        scope.builder.emit(factors)
    return []


def _atomically(scope: Scope, instruction: Instruction, update: Callable[[Lanes], Lanes]) -> Lanes:
    pointer, value = instruction.operands[:2]
    widths = scope.widths(value.type)
    if sum(widths) not in _ACCESS_WIDTHS:
        raise Unsupported(f"an atomic operation on {value.type} is not modelled")
    place, register = place_of(scope, pointer, 1), scope.builder.temporary(sum(widths))
    old = regroup([Operand(register)], widths)
    new = bv.concat(*(lane.bits for lane in update(old)))
    ordering = ordering_of(scope, instruction)
    scope.builder.emit(effect=Atomic(place.space, place.address, register, new, ordering))
    return old


def fence(scope: Scope, instruction: Instruction) -> Lanes:
    scope.builder.emit(effect=Fence(ordering_of(scope, instruction)))
    return []


def read_modify_write(scope: Scope, instruction: Instruction) -> Lanes:
    operation, operand = instruction.predicate, scope.read(instruction.operands[1])
    if operation not in _ATOMIC_MEANINGS | _ATOMIC_UPDATES:
        raise Unsupported(f"atomicrmw {operation} is not modelled")

    def combine(old: Operand, new: Operand) -> Operand:
        if operation in _ATOMIC_UPDATES:
            return Operand(_ATOMIC_UPDATES[operation](old.bits, new.bits))
        site = scope.site(_ATOMIC_MEANINGS[operation], instruction)
        site = replace(site, operands=(site.result,) * 2, flags=frozenset())
        return llvm.apply(site, (old, new)).fields[0]

    return _atomically(scope, instruction, lambda old: list(map(combine, old, operand)))


def compare_exchange(scope: Scope, instruction: Instruction) -> Lanes:
    expected, new = (scope.read(operand)[0].bits for operand in instruction.operands[1:])

    def exchange(old: Lanes) -> Lanes:
        return [Operand(bv.select(bv.eq(old[0].bits, expected), new, old[0].bits))]

    old = _atomically(scope, instruction, exchange)
    return [*old, Operand(bv.eq(old[0].bits, expected))]


def copy_or_fill(scope: Scope, instruction: Instruction, name: str) -> Lanes:
    """`llvm.memcpy`, `llvm.memmove` and `llvm.memset`."""
    size = scope.read_scalar(instruction.operands[2], "the length")
    fills = name.startswith("llvm.memset")
    to = _end_of_copy(scope, instruction, 0, size)
    source = None if fills else _end_of_copy(scope, instruction, 1, size)
    if source and name.startswith("llvm.memcpy"):
        scope.builder.undefined_if(_overlap(to, source, size), "the two ends of a memcpy overlap")

    def fetch(offset: Term, unit: Type) -> Lanes:
        if source is None:
            return scope.read(instruction.operands[1]) * unit.lanes
        return read(scope, _moved(source, offset), unit)

    # Each byte is a lane, since a wider one would spread the poison of any of them.
    if size.value and size.value <= _MAX_BYTES_AT_ONCE:
        whole = vector(size.value, I8)
        write(scope, to, whole, fetch(size & 0, whole))
        return []
    backwards = bv.FALSE
    if source and name == "llvm.memmove":
        backwards = bv.ugt(bv.resize(to.address, 64), bv.resize(source.address, 64))
    with scope.builder.counting_to(size) as index:
        offset = bv.select(backwards, size - index - 1, index)
        write(scope, _moved(to, offset), I8, fetch(offset, I8))
    return []


def _end_of_copy(scope: Scope, instruction: Instruction, index: int, size: Term) -> Place:
    stated = attribute_table(instruction.argument_attributes[index])
    place = place_of(scope, instruction.operands[index], int(stated.get("align") or 1))
    is_misaligned = bv.ne(place.address & place.align - 1, 0) & bv.ne(size, 0)
    scope.builder.undefined_if(is_misaligned, "a pointer lacks its stated alignment")
    return place


def _overlap(a: Place, b: Place, size: Term) -> Term:
    """Whether they share some bytes and not all."""
    if a.space is not b.space:
        return bv.FALSE
    distance = bv.resize(bv.absolute(a.address - b.address), 64)
    return bv.ne(distance, 0) & bv.ult(distance, bv.resize(size, 64))


def _moved(place: Place, offset: Term) -> Place:
    address = place.address + bv.resize(offset, place.address.width)
    return place._replace(address=address, align=place.align if offset.value == 0 else 1)
