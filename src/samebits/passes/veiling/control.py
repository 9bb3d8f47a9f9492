"""The order of a function's blocks, and what the branches above a block have settled."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from samebits.ir.body import Block, reverse_postorder
from samebits.ir.module import Function
from samebits.ops import ir
from samebits.ops.op import CONSTANT
from samebits.rewrite.graph import Node


class Flow:
    """Blocks are ranked so that each comes after all that lead to it, but for loops."""

    def __init__(self, function: Function) -> None:
        self.blocks = reverse_postorder(function.blocks)
        self.ranks = {block.label: rank for rank, block in enumerate(self.blocks)}
        self.entries: list[list[int]] = [[] for _ in self.blocks]
        """The earlier blocks that branch to each."""
        self.loop_headers: set[str] = set()
        self.dominators = [0] * len(self.blocks)
        for rank, block in enumerate(self.blocks):
            if self.entries[rank]:
                self.dominators[rank] = reduce(self._meeting, reversed(self.entries[rank]))
            for label in block.successors():
                if self.ranks.get(label, 0) > rank:
                    self.entries[self.ranks[label]].append(rank)
                else:
                    self.loop_headers.add(label)

    def _meeting(self, one: int, other: int) -> int:
        while one != other:
            one, other = min(one, other), self.dominators[max(one, other)]
        return one

    def rank(self, block: Block) -> int:
        return self.ranks[block.label]


class Given(NamedTuple):
    """A value that is known: the bits of a condition, or of a switch's selector."""

    value: Node
    bits: int


def givens_of(condition: Node, truth: int, depth: int = 4) -> Iterator[Given]:
    """The condition, and those of its parts that it settles."""
    yield Given(condition, truth)
    op, args = condition.op, condition.args
    parts: list[Node] = []
    if op is (ir.and_ if truth else ir.or_):
        parts = args
    elif op is ir.select and args[1 + truth].op is CONSTANT and args[1 + truth].value != truth:
        parts = [args[0], args[2 - truth]]
    elif op is ir.xor and args[1].op is CONSTANT:
        parts, truth = args[:1], truth ^ int(args[1].value)
    for part in parts if depth else ():
        yield from givens_of(part, truth, depth - 1)
