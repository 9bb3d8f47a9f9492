"""Pointers as integers: address spaces, casts between them, and `getelementptr`.

Which object a pointer came from is not tracked, so `inbounds` makes no poison here; the machine
still faults on an access outside every buffer.
"""

from collections.abc import Sequence
from itertools import islice

from samebits.errors import InputError, Unsupported
from samebits.ir.layout import DataLayout
from samebits.ir.types import Type, pointer
from samebits.lift.program import WINDOWS, Space
from samebits.targets import Isa
from samebits.terms import Term, bv

LOCAL_POINTER = pointer(5)

_SPACES = {0: Space.GENERIC, 1: Space.GLOBAL, 3: Space.SHARED, 4: Space.CONSTANT, 5: Space.LOCAL}
# A `byval` parameter is copied to the frame, so NVPTX's parameter space holds generic addresses.
_VENDOR_SPACES = {(Isa.PTX, 101): Space.GENERIC, (Isa.AMDGCN, 6): Space.CONSTANT}


class Pointers:
    def __init__(self, layout: DataLayout, isa: Isa | None) -> None:
        self._layout = layout
        self._isa = isa
        self._spaces = _SPACES | {n: s for (owner, n), s in _VENDOR_SPACES.items() if owner is isa}

    def space(self, address_space: int) -> Space:
        if address_space not in self._spaces:
            raise Unsupported(f"address space {address_space} is not modelled")
        return self._spaces[address_space]

    def cast(self, address: Term, source: Type, result: Type, *, maybe_null: bool = True) -> Term:
        """`addrspacecast`. AMD's null in shared and local memory is all ones."""
        old, new = self.space(source.address_space), self.space(result.address_space)
        width = self._layout.width(result)
        if old is new or not (old in WINDOWS or new in WINDOWS):
            return bv.resize(address, width)
        offset = bv.resize(bv.resize(address, 32), width)
        if old in WINDOWS:
            moved, null, new_null = offset | WINDOWS[old], -1, 0
        else:
            moved, null, new_null = offset, 0, -1
        if self._isa is not Isa.AMDGCN or not maybe_null:
            return moved
        return bv.select(bv.eq(address, null), bv.const(new_null, width), moved)

    def element_address(self, base: Term, type: Type, indices: Sequence[Term]) -> Term:
        address = base
        for position, index in enumerate(indices):
            element = self._layout.element(type) if position else type
            if element is not None:
                step = bv.resize(index, base.width, signed=True) * self._layout.size(element)
                address, type = address + step, element
                continue
            member = next(islice(self._layout.members(type), index.value, None), None)
            if index.value is None or member is None:
                raise InputError(f"this index names no field of {type}")
            address, type = address + member[0], member[1]
        return address
