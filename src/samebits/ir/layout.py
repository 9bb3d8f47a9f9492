"""Sizes, alignments and offsets by the data layout, and the lanes that a value of a type has."""

from collections.abc import Iterator
from functools import cache

from samebits.errors import InputError, Unsupported
from samebits.ir.module import Module
from samebits.ir.types import Kind, Type
from samebits.targets import Isa

MAX_VALUE_LANES = 8192
MAX_INTEGER_BITS = 128
MAX_TYPE_DEPTH = 64

_TARGET_LAYOUTS = {
    Isa.PTX: "i64:64-i128:128",
    Isa.AMDGCN: "i64:64-p2:32:32-p3:32:32-p5:32:32-p6:32:32-p7:160:256-p8:128:128",
}


def round_up(size: int, align: int) -> int:
    return -(-size // align) * align


class DataLayout:
    """The target's layout, changed by whatever the module's own says. Sizes are in bytes."""

    def __init__(self, module: Module, isa: Isa | None) -> None:
        self._resolve = cache(module.resolve)
        self._pointer_bits = {0: 64}
        self._integer_aligns = {8: 1, 16: 2, 32: 4, 64: 8}
        self._shapes: dict[Type, tuple[int, int]] = {}
        self._lanes: dict[Type, tuple[Type, ...]] = {}
        own = module.setting("datalayout")
        for entry in f"{_TARGET_LAYOUTS[isa or Isa.PTX]}-{own}".split("-"):
            key, _, sizes = entry.partition(":")
            first, number = sizes.partition(":")[0], key[1:] or "0"
            if key == "E":
                raise Unsupported("a big-endian data layout is not modelled")
            if not (first.isdecimal() and number.isdecimal() and int(first) >= 8):
                continue
            if key.startswith("p"):
                self._pointer_bits[int(number)] = int(first)
            elif key.startswith("i"):
                self._integer_aligns[int(number)] = int(first) // 8

    def width(self, scalar: Type) -> int:
        """The bits of one lane."""
        if scalar.kind is Kind.POINTER:
            bits = self._pointer_bits.get(scalar.address_space, self._pointer_bits[0])
        else:
            bits = scalar.bits
        if not 0 < bits <= MAX_INTEGER_BITS:
            raise Unsupported(f"the type {scalar} is not modelled")
        return bits

    def lanes(self, type: Type) -> tuple[Type, ...]:
        """The scalar type of each lane: fields and elements in order."""
        if type not in self._lanes:
            if type.text != "void" and self.size(type) > 16 * MAX_VALUE_LANES:
                raise Unsupported(f"a value of type {type} is past the limit of its size")
            parts = () if type.text == "void" else self.parts(type)
            self._lanes[type] = tuple(p.scalar for _, p in parts for _ in range(p.lanes))
        return self._lanes[type]

    def parts(self, type: Type, offset: int = 0) -> Iterator[tuple[int, Type]]:
        """The scalars and vectors that make up a type, each with its offset."""
        type = self._resolve(type)
        if type.kind not in (Kind.STRUCT, Kind.ARRAY):
            yield offset, type
        elif self.size(type):
            for start, member in self.members(type):
                yield from self.parts(member, offset + start)

    def members(self, type: Type) -> Iterator[tuple[int, Type]]:
        """The fields of a struct or the elements of an array, each with its offset."""
        type = self._resolve(type)
        if type.element:
            yield from ((i * self.size(type.element), type.element) for i in range(type.count))
        offset = 0
        for field in type.fields:
            offset = offset if type.packed else round_up(offset, self.align(field))
            yield offset, field
            offset += self.size(field)

    def lane_range(self, type: Type, path: tuple[int, ...]) -> slice:
        """The lanes of the member that `extractvalue` reaches by `path`."""
        start = 0
        for index in path:
            type = self._resolve(type)
            if index >= (type.count if type.element else len(type.fields)):
                raise InputError(f"{type} has no member {index}")
            if type.element:
                type = type.element
                start += index * len(self.lanes(type))
            else:
                start += sum(len(self.lanes(field)) for field in type.fields[:index])
                type = type.fields[index]
        return slice(start, start + len(self.lanes(type)))

    def element(self, type: Type) -> Type | None:
        """What an index steps over inside an array or a vector; None for a struct."""
        return self._resolve(type).element

    def size(self, type: Type) -> int:
        """The distance between two of them in an array."""
        return self._shape(type, 0)[0]

    def align(self, type: Type) -> int:
        return self._shape(type, 0)[1]

    def _shape(self, type: Type, depth: int) -> tuple[int, int]:
        if type not in self._shapes:
            if depth > MAX_TYPE_DEPTH:
                raise Unsupported(f"types nest deeper than the limit of {MAX_TYPE_DEPTH}")
            self._shapes[type] = self._measure(self._resolve(type), depth + 1)
        return self._shapes[type]

    def _measure(self, type: Type, depth: int) -> tuple[int, int]:
        if type.kind is Kind.ARRAY and type.element:
            size, align = self._shape(type.element, depth)
            return size * type.count, align
        if type.kind is Kind.STRUCT:
            size, align = 0, 1
            for field_size, field_align in (self._shape(field, depth) for field in type.fields):
                field_align = 1 if type.packed else field_align
                size, align = round_up(size, field_align) + field_size, max(align, field_align)
            return round_up(size, align), align
        size = round_up(self.width(type.scalar) * type.lanes, 8) // 8
        align = 1 << (size - 1).bit_length()
        if type.kind is Kind.INTEGER:
            known = self._integer_aligns
            align = known[min((bits for bits in known if bits >= type.bits), default=max(known))]
        return round_up(size, align), align
