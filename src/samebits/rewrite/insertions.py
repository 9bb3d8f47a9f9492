"""The lanes of a vector after an `insertelement`. A chain of them shares one record of changes,
since a copy for each would be quadratic in a wide vector.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from samebits.rewrite.graph import Node

_WORTH_SHARING = 64


def with_lane(lanes: Sequence[Node], index: int, lane: Node) -> Sequence[Node]:
    if len(lanes) < _WORTH_SHARING:
        return [*lanes[:index], lane, *lanes[index + 1 :]]
    if isinstance(lanes, _Version) and lanes.number == len(lanes.chain.inserted):
        chain = lanes.chain
    else:
        chain = _Chain(lanes)
    chain.steps_at.setdefault(index, []).append(len(chain.inserted))
    chain.inserted.append(lane)
    return _Version(chain, len(chain.inserted))


class _Chain:
    def __init__(self, first: Sequence[Node]) -> None:
        self.first = list(first) if isinstance(first, _Version) else first
        self.inserted: list[Node] = []
        self.steps_at: dict[int, list[int]] = {}
        """For a lane's index, the positions in `inserted` that went there."""


class _Version(Sequence[Node]):
    """The vector after the first `number` steps of a chain."""

    def __init__(self, chain: _Chain, number: int) -> None:
        self.chain = chain
        self.number = number

    def __len__(self) -> int:
        return len(self.chain.first)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        steps = self.chain.steps_at.get(index, [])
        done = bisect_right(steps, self.number - 1)
        return self.chain.inserted[steps[done - 1]] if done else self.chain.first[index]
