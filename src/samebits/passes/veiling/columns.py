"""A value's bits in each of a few imagined runs."""

import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat

from samebits.ir.types import I64, Type

Column = tuple[int, ...]
Sampled = Column | None
"""None for what LLVM may know and we do not."""

RUNS = 24
CALM_RUNS = 6
"""In the first few, inputs are small enough that no index overflows."""
WIDEST = 512
_PRIME = (1 << 521) - 1


def width_of(type: Type) -> int:
    return min(type.bits or I64.bits * type.lanes, WIDEST)


def is_constant(column: Sampled) -> bool:
    return column is None or column.count(column[0]) == RUNS


@lru_cache(maxsize=4096)
def input_column(number: int, width: int) -> Column:
    """Small, extreme and scattered values, which follow from the number alone."""
    noise, column = pow(3 * number + 7 << 200 | number + 1, 7, _PRIME), []
    for run in range(RUNS):
        noise = noise * noise % _PRIME
        bits = noise % (1 << width)
        if run < CALM_RUNS:
            bits %= 4096
        elif run < CALM_RUNS + 4:
            bits = (0, -1, bits % 4, -(bits % 64))[run - CALM_RUNS]
        elif run % 2:
            bits >>= (noise >> WIDEST) % width
        column.append(bits)
    return cut(column, width)


def unused_lane(width: int) -> Column:
    """What stands for `undef` in a vector."""
    return input_column(_PRIME - 1, width)


def cut(values: Iterable[int], width: int) -> Column:
    return tuple(map(operator.and_, values, repeat((1 << width) - 1)))


def signed(column: Iterable[int], width: int) -> list[int]:
    top = 1 << width - 1
    return [(bits ^ top) - top for bits in column]


def lane_of(column: Column, index: int, width: int) -> Iterable[int]:
    """With the lanes above it."""
    return map(operator.rshift, column, repeat(index * width))


def joined(lanes: Sequence[Sampled], width: int) -> Sampled:
    """A vector, as far as `WIDEST` allows."""
    whole = [0] * RUNS
    for lane in reversed(lanes[: WIDEST // width or 1]):
        if lane is None:
            return None
        whole = [high << width | low for high, low in zip(whole, lane, strict=True)]
    return tuple(whole)
