"""Storage of any width, held in registers of the lifted form, which have at most 64 bits."""

from dataclasses import dataclass

from samebits.errors import InputError
from samebits.terms import Term, bv


@dataclass(frozen=True, slots=True)
class Cells:
    """A PTX register or parameter: `width` bits in equal registers, the lowest first."""

    name: str
    width: int
    cell_width: int

    def read(self, low: int, width: int) -> Term:
        indices = self._covering(low, width)
        return bv.extract(bv.concat(*map(self._cell, indices)), low % self.cell_width, width)

    def whole(self, width: int) -> Term:
        """All of it, cut or filled with zeros to `width` bits."""
        return bv.resize(self.read(0, self.width), width)

    def write(self, low: int, value: Term) -> list[tuple[Term, Term]]:
        """The assignments that put `value` at bit `low`."""
        cells = [self._cell(index) for index in self._covering(low, value.width)]
        whole = bv.insert(bv.concat(*cells), low % self.cell_width, value)
        return list(zip(cells, bv.split(whole, self.cell_width), strict=True))

    def _covering(self, low: int, width: int) -> range:
        if low < 0 or low + width > self.width:
            raise InputError(f"this access lies outside `{self.name.lstrip('$')}`")
        return range(low // self.cell_width, (low + width - 1) // self.cell_width + 1)

    def _cell(self, index: int) -> Term:
        name = self.name if self.width == self.cell_width else f"{self.name}[{index}]"
        return bv.var(name, self.cell_width)
