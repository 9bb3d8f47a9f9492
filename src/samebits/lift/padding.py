"""Where the lanes of an IR value lie in memory, for a convention that passes it there."""

from collections.abc import Sequence

from samebits.ir.layout import DataLayout, round_up
from samebits.ir.types import Type
from samebits.lift.program import Scalar


def room_for(width: int) -> int:
    """The bits that a lane takes in memory: whole bytes, and a power of two."""
    return max(8, 1 << (width - 1).bit_length())


def natural_starts(lanes: Sequence[Scalar]) -> list[int]:
    """The first bit of each lane, if each is aligned to its own room."""
    starts, end = [], 0
    for lane in lanes:
        starts.append(round_up(end, room_for(lane.width)))
        end = starts[-1] + room_for(lane.width)
    return starts


def starts_in(layout: DataLayout, type: Type, lanes: Sequence[Scalar]) -> list[int]:
    """The first bit of each lane, with the padding that the type's structs have."""
    starts, remaining = [], iter(lanes)
    for offset, part in layout.parts(type):
        start, bits = 8 * offset, sum(map(layout.width, layout.lanes(part)))
        while bits > 0:
            lane = next(remaining)
            starts.append(start)
            start, bits = start + room_for(lane.width), bits - lane.width
    return starts
