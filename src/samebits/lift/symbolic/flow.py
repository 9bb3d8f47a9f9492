"""A function's blocks in the order that they are followed, and which registers still matter."""

from collections.abc import Iterable

from samebits.lift import program as form
from samebits.lift.order import reconverging_order, successors
from samebits.lift.program import Block, Function, Step, parts
from samebits.records import cached_property
from samebits.terms import Term, variables


class Flow:
    def __init__(self, function: Function) -> None:
        self.blocks = reconverging_order(function.blocks)
        self.rank = {block.label: index for index, block in enumerate(self.blocks)}
        self._earliest = self._earliest_reached()

    @cached_property
    def _last_read(self) -> dict[Term, int]:
        blocks = enumerate(self.blocks)
        return {register: index for index, block in blocks for register in _read_on_entry(block)}

    @cached_property
    def has_loop(self) -> bool:
        ranks = (map(self.rank.__getitem__, successors(block)) for block in self.blocks)
        return any(rank <= index for index, own in enumerate(ranks) for rank in own)

    def is_live(self, index: int, register: Term) -> bool:
        """Whether a path that enters the block at `index` may yet read the register."""
        return self._last_read.get(register, -1) >= self._earliest[index]

    def _earliest_reached(self) -> list[int]:
        """For each block, a place before which no path from it goes."""
        earliest, lowest = [0] * len(self.blocks), len(self.blocks)
        for index, block in reversed(list(enumerate(self.blocks))):
            lowest = min(lowest, index, *(self.rank[label] for label in successors(block)))
            earliest[index] = lowest
        for index, place in enumerate(earliest):
            earliest[index] = earliest[place]
        return earliest


def _read_on_entry(block: Block) -> set[Term]:
    """The registers that it reads before it assigns them."""
    read: set[Term] = set()
    own: set[Term] = set()
    for step in block.steps:
        read |= set(variables(_read_by(step))) - own
        own.update(register for register, _ in step.assignments)
    match block.terminator:
        case form.Branch(condition):
            read |= set(variables([condition])) - own
        case form.Return(values):
            read |= set(variables(parts(values))) - own
    return read


def _read_by(step: Step) -> Iterable[Term]:
    yield from (term for _, term in step.assignments)
    if step.guard is not None:
        yield step.guard
    match step.effect:
        case form.Load(address=address, results=kept) | form.Store(address=address, values=kept):
            yield from (address, *parts(kept))
        case form.Atomic(address=address, old=old, update=update):
            yield from (address, old, update)
        case form.Call(arguments=arguments, results=kept):
            yield from parts((*arguments, *kept))
