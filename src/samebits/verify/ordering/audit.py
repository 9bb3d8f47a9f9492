"""Compare one thread's events in the IR and in the assembly.

Each ordering belongs to a signal: an atomic or volatile access, or a barrier. Around the assembly's
counterpart of that signal must stand what the vendor's recipe asks for. Where several events could
be the counterpart, one that suits is enough.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from samebits.lift.program import Atomic, Barrier, Fence, Load, Ordering, Reach, Step, Store
from samebits.verify.ordering.events import Event, Word
from samebits.verify.ordering.recipes import Chain, Recipes

_MOST_COUNTERPARTS = 64  # At each end of a long run of them.


@dataclass(frozen=True)
class Audit:
    recipes: Recipes
    may_move_plain: bool  # The IR promises that no other thread uses some of its memory.

    def fault(self, threads: Iterable[tuple[Sequence[Event], Sequence[Event]]]) -> str | None:
        """The first ordering that a thread has in the IR, and not in the assembly."""
        return next(filter(None, (self._fault(*thread) for thread in threads)), None)

    def _fault(self, source: Sequence[Event], target: Sequence[Event]) -> str | None:
        traces, seen = _Traces(self, source, target), set[Step]()
        names = (event.name for event in target)
        for at, event in enumerate(source):
            if event.name and event.name not in names:
                return f"the assembly lacks the `{event.name}` of line {event.step.line}"
            if event.ordering and event.step not in seen:
                seen.add(event.step)
                if lack := next(traces.lacks(at, event.ordering), None):
                    step = event.step
                    return f"the ordering of line {step.line} is not kept ({step.text}): {lack}"
        return None


class _Traces:
    """Positions -1 and `len` stand for a trace's start and end."""

    def __init__(self, audit: Audit, source: Sequence[Event], target: Sequence[Event]) -> None:
        self._recipes, self._may_move_plain = audit.recipes, audit.may_move_plain
        self._source, self._target = source, target

    def lacks(self, at: int, ordering: Ordering) -> Iterator[str]:
        source, event = self._source, self._source[at]
        if event.is_shared:
            ordering = replace(ordering, reach=min(ordering.reach, Reach.BLOCK))
        if not event.is_a(Fence):
            yield from self._at_best(at, partial(self._unmarked, event, ordering.reach))
        if ordering.releases or ordering.is_sequential:
            kinds = (Store, Atomic, Barrier, *[Load] * ordering.is_sequential)
            signal = self._signal(range(at, len(source)), kinds, len(source))
            yield from self._at_best(signal, partial(self._unreleased, at, signal, ordering))
        if ordering.acquires:
            signal = self._signal(range(at, -1, -1), (Load, Atomic, Barrier), -1)
            yield from self._at_best(signal, partial(self._unacquired, at, signal, ordering))

    def _signal(self, places: range, kinds: tuple[type, ...], otherwise: int) -> int:
        events = ((at, self._source[at]) for at in places)
        return next((at for at, e in events if e.signals and e.is_a(*kinds)), otherwise)

    def _at_best(self, signal: int, lacks: Callable[[int], Iterator[str]]) -> Iterator[str]:
        """What the first counterpart lacks, unless one lacks nothing."""
        found = [next(lacks(place), None) for place in self._counterparts(signal)]
        if found and all(found):
            yield str(found[0])

    def _counterparts(self, signal: int) -> list[int]:
        if not 0 <= signal < len(self._source):
            return [-1 if signal < 0 else len(self._target)]
        ours, theirs = (
            [at for at, event in enumerate(trace) if event.is_like(self._source[signal])]
            for trace in (self._source, self._target)
        )
        if len(ours) == len(theirs):
            return [theirs[ours.index(signal)]]
        return sorted({*theirs[:_MOST_COUNTERPARTS], *theirs[-_MOST_COUNTERPARTS:]})

    def _unmarked(self, signal: Event, reach: Reach, place: int) -> Iterator[str]:
        for need in self._recipes.marks(signal, reach):
            if not need.is_met_by(self._target[place]):
                yield f"{self._name(place)} lacks `{need.spelling}`"

    def _unreleased(self, at: int, signal: int, ordering: Ordering, place: int) -> Iterator[str]:
        source, target = self._source, self._target
        free = _words(source[at:signal], Store, Atomic)
        for chain in self._recipes.before(_event(source, signal), ordering):
            covered = (n for n in range(place - 1, -1, -1) if chain.covers(target[n]))
            last = next((n for n in covered if target[n].words.isdisjoint(free)), -1)
            if last >= 0 or chain.is_always_needed:
                for spelling in _missing(chain, target[last + 1 : place + 1]):
                    yield f"`{spelling}` is missing before {self._name(place)}"
        late = _words(source[:at], Store) - _words(target[:place], Store)
        yield from self._moved(target[place + 1 :], Store, late, f"after {self._name(place)}")

    def _unacquired(self, at: int, signal: int, ordering: Ordering, place: int) -> Iterator[str]:
        source, target = self._source, self._target
        kinds = (Load, Store, Atomic)
        later = (e for e in source[at + 1 :] if e.signals or not self._may_move_plain)
        guarded = _words(later, *kinds) - _words(source[signal + 1 : at], *kinds)
        uses = (n for n in range(place + 1, len(target)) if target[n].words & guarded)
        between = target[max(place, 0) : next(uses, len(target))]
        for chain in self._recipes.after(_event(source, signal), ordering):
            for spelling in _missing(chain, between):
                yield f"`{spelling}` is missing after {self._name(place)}"
        early = _words(source[at + 1 :], Load) - _words(source[: at + 1], *kinds)
        early -= _words(target[place + 1 :], Load)
        yield from self._moved(target[: max(place, 0)], Load, early, f"before {self._name(place)}")

    def _moved(
        self, events: Sequence[Event], kind: type, words: set[Word], where: str
    ) -> Iterator[str]:
        for event in () if self._may_move_plain else events:
            if event.is_a(kind) and event.is_global and event.words <= words:
                yield f"line {event.step.line} of the assembly comes {where}"

    def _name(self, place: int) -> str:
        event = _event(self._target, place)
        if event is None:
            return f"the assembly's {'start' if place < 0 else 'end'}"
        return f"line {event.step.line} of the assembly ({' '.join(event.step.text.split())})"


def _event(trace: Sequence[Event], at: int) -> Event | None:
    return trace[at] if 0 <= at < len(trace) else None


def _words(events: Iterable[Event], *kinds: type) -> set[Word]:
    return {word for event in events if event.is_a(*kinds) for word in event.words}


def _missing(chain: Chain, events: Sequence[Event]) -> Iterator[str]:
    remaining = iter(events)
    return (need.spelling for need in chain.needs if not any(map(need.is_met_by, remaining)))
