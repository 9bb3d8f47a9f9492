"""What `run` gives back, and how it reads as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from samebits.formats import BF16, Format
from samebits.lift.program import Scalar
from samebits.machine.arguments import DTYPE_NAMES, joined, numbers_in
from samebits.machine.launch import Array
from samebits.verify.verdicts import Value, shortest_decimal


class Approximation(NamedTuple):
    """An instruction that hardware computes only within `bound`; `run` rounds it correctly."""

    line: int
    function: str
    bound: str


class Traced(NamedTuple):
    """One value that an instruction produced or stored."""

    line: int
    text: str
    name: str
    bits: int
    width: int
    floats: Mapping[int, Format]  # The formats that the bits seem to hold, by lowest bit.


@dataclass(frozen=True)
class Run:
    """The outcome of a run. A kernel has only `buffers`; a function has a result too."""

    name: str
    types: tuple[Scalar, ...]  # Of the result's lanes.
    lanes: tuple[Array, ...]  # The bits of each, in the shape of the arguments.
    poisoned: tuple[Array, ...]
    floats: tuple[Mapping[int, Format], ...]
    buffers: Mapping[int, Array]  # After the run, by the place of the argument, from 0.
    approximations: tuple[Approximation, ...] = ()
    assumptions: tuple[str, ...] = ()
    trace: tuple[Traced, ...] = ()

    @property
    def bits(self) -> Any:
        """For scalar arguments an int, lane 0 lowest; for arrays an array, lanes last."""
        if self.lanes and self.lanes[0].ndim:
            return _stacked(self.lanes)
        return _packed(self.types, [int(lane) for lane in self.lanes])

    @property
    def value(self) -> Any:
        """The result in its own NumPy type, lanes last. bfloat16 is that of ml_dtypes."""
        return _stacked([_typed(*pair) for pair in zip(self.lanes, self.types, strict=True)])[()]

    @property
    def poison(self) -> Any:
        """Where the IR gives no value, in the shape of `value`."""
        return _stacked(self.poisoned)[()]

    def __str__(self) -> str:
        """One line for each result: its bits, then its value."""
        columns = [lane.reshape(-1).tolist() for lane in self.lanes]
        flags = [lane.reshape(-1).tolist() for lane in self.poisoned]
        rows = zip(zip(*columns, strict=True), zip(*flags, strict=True), strict=True)
        return "\n".join(self._spell(bits, poison) for bits, poison in rows)

    def _spell(self, bits: Sequence[int], poison: Sequence[bool]) -> str:
        if all(poison):
            return "poison"
        values = [
            "poison"
            if any(poison[part])
            else _decimal(
                _packed(self.types[part], bits[part]), joined(self.types[part]).width, floats
            )
            for part in numbers_in(self.types)
            for floats in [self.floats[part.start] if part.stop == part.start + 1 else {}]
        ]
        whole = Value("", _packed(self.types, bits), sum(scalar.width for scalar in self.types))
        return f"{whole.hex} {values[0] if len(values) == 1 else '<' + ', '.join(values) + '>'}"


def spell_trace(trace: Sequence[Traced]) -> str:
    """Each instruction on one line, and what it produced below it."""
    lines = []
    for (line, text), values in groupby(trace, lambda value: (value.line, value.text)):
        lines.append(f"{line:>5}: {' '.join(text.split())}")
        for _, _, name, bits, width, floats in values:
            shown = f"{Value(name, bits, width).hex} {_decimal(bits, width, floats)}"
            lines.append(f"{'':9}{name} = {shown}")
    return "\n".join(lines)


def _decimal(bits: int, width: int, floats: Mapping[int, Format]) -> str:
    values = [
        shortest_decimal(fmt, bits >> low & ((1 << fmt.bits) - 1))
        for low, fmt in sorted(floats.items())
        if low + fmt.bits <= width
    ]
    if not values:
        return str(bits - (bits >> (width - 1) << width) if width > 1 else bits)
    return values[0] if len(values) == 1 else f"<{', '.join(values)}>"


def _packed(types: Sequence[Scalar], bits: Sequence[int]) -> int:
    packed = 0
    for scalar, lane in zip(types[::-1], bits[::-1], strict=True):
        packed = packed << scalar.width | lane
    return packed


def _stacked(lanes: Sequence[Array]) -> Array:
    if len(lanes) == 1:
        return lanes[0]
    if len({lane.dtype for lane in lanes}) > 1:
        return np.rec.fromarrays(list(lanes))
    return np.stack(lanes, axis=-1) if lanes else np.zeros(0, np.uint8)


def _typed(bits: Array, scalar: Scalar) -> Array:
    if scalar.format == BF16:
        import ml_dtypes

        return np.asarray(bits.view(ml_dtypes.bfloat16))
    if scalar.format:
        return bits.view(DTYPE_NAMES[scalar.format])
    return bits.view(f"i{bits.itemsize}") if scalar.width == 8 * bits.itemsize else bits
