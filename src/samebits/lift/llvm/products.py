"""Carry a product that may be fused through phis and stack slots, which compilers see through.

Its factors travel in registers of their own, which hold a true pair whenever they are read.
"""

from collections.abc import Sequence

from samebits.formats import Format
from samebits.lift.program import Register
from samebits.semantics.llvm import Operand, Site, as_product
from samebits.semantics.llvm.table import Product
from samebits.terms import Term, bv, fp

Assignments = list[tuple[Register, Term]]


def _registers(name: str, index: int, width: int) -> list[Register]:
    """For the rounded product and its two factors."""
    return [bv.var(f"${name}[{index}].{part}", width) for part in ("product", "left", "right")]


class Products:
    def __init__(self) -> None:
        self._slots: dict[str, tuple[Format, int]] = {}  # The format, and the number of lanes.
        self._carried: set[tuple[str, int]] = set()  # The lanes that were given a product.

    def into_phi(self, phi: str, site: Site, lanes: Sequence[Operand]) -> Assignments:
        assignments: Assignments = []
        for index, lane in enumerate(lanes):
            if lane.product:
                self._carried.add((phi, index))
            factors = _registers(phi, index, lane.bits.width)[1:]
            assignments += zip(factors, as_product(site, lane), strict=True)
        return assignments

    def of_phi(self, phi: str, lanes: list[Operand]) -> list[Operand]:
        """A lane is a product if it is one from some earlier block."""
        return [
            lane._replace(product=Product(*_registers(phi, index, lane.bits.width)[1:]))
            if (phi, index) in self._carried
            else lane
            for index, lane in enumerate(lanes)
        ]

    def open_slot(self, pointer: str, format: Format, lanes: int) -> Assignments:
        self._slots[pointer] = format, lanes
        registers = (r for index in range(lanes) for r in _registers(pointer, index, format.bits))
        return [(register, fp.zero(format)) for register in registers]

    def store(self, pointer: str, format: Format | None, lanes: Sequence[Operand]) -> Assignments:
        assignments: Assignments = []
        for index, lane in enumerate(lanes):
            if lane.product and self._slots.get(pointer) == (format, len(lanes)):
                self._carried.add((pointer, index))
                registers = _registers(pointer, index, lane.bits.width)
                assignments += zip(registers, (lane.bits, *lane.product), strict=True)
        return assignments

    def load(self, pointer: str, format: Format | None, lanes: list[Operand]) -> list[Operand]:
        """A value other than the last product that was stored is itself times one."""
        if format is None or self._slots.get(pointer) != (format, len(lanes)):
            return lanes
        lanes = list(lanes)
        for index, lane in enumerate(lanes):
            if (pointer, index) in self._carried:
                product, left, right = _registers(pointer, index, format.bits)
                is_it, one = bv.eq(lane.bits, product), fp.const(format, 1)
                factors = bv.select(is_it, left, lane.bits), bv.select(is_it, right, one)
                lanes[index] = lane._replace(product=Product(*factors))
        return lanes
