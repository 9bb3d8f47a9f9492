"""What one thread does that other threads can notice, in the order that it does it."""

from collections.abc import Hashable
from typing import NamedTuple

from samebits.lift.program import Atomic, Barrier, Fence, Load, Ordering, Step, Store

_WORD_BYTES = 4  # A narrow atomic update is made on its whole word.

Word = tuple[Hashable, int]


def words_of(region: Hashable, start: int, size: int) -> frozenset[Word]:
    numbers = range(start // _WORD_BYTES, (start + size - 1) // _WORD_BYTES + 1)
    return frozenset((region, number) for number in numbers)


class Event(NamedTuple):
    """A fence, a barrier, or an access to global or shared memory."""

    step: Step
    words: frozenset[Word] = frozenset()
    is_shared: bool = False

    def is_a(self, *kinds: type) -> bool:
        return isinstance(self.step.effect, kinds)

    @property
    def is_global(self) -> bool:
        return bool(self.words) and not self.is_shared

    @property
    def ordering(self) -> Ordering | None:
        effect = self.step.effect
        return effect.ordering if isinstance(effect, Load | Store | Atomic | Fence) else None

    @property
    def name(self) -> str:
        return self.step.effect.name if isinstance(self.step.effect, Fence) else ""

    @property
    def must_be_kept(self) -> bool:
        return bool(self.ordering or self.name)

    @property
    def signals(self) -> bool:
        """Whether threads may synchronise through it."""
        return self.is_a(Atomic, Barrier) or (self.is_a(Load, Store) and bool(self.ordering))

    def is_like(self, other: "Event") -> bool:
        """Whether it does the same kind of thing to the same place."""
        is_same_place = self.words == other.words or not self.words.isdisjoint(other.words)
        return is_same_place and type(self.step.effect) is type(other.step.effect)
