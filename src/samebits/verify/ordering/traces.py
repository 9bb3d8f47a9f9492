"""Pick threads that reach each of the IR's orderings, and list their events on both sides."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from samebits.lift.program import SHARED_WINDOW, Atomic, Barrier, Fence, Load, Space, Step, Store
from samebits.lift.symbolic import Summary
from samebits.machine.accesses import size_of
from samebits.terms import Interpreter, Term, bv, usual
from samebits.verify import samples
from samebits.verify.ordering.events import Event, words_of
from samebits.verify.search import Exhausted, Point, Search

if TYPE_CHECKING:
    from samebits.verify.kernel.recording import Recording
    from samebits.verify.sides import Sides

Traces = tuple[list[Event], list[Event]]

_MOST_THREADS = 16
_FIRST_TRIES = 16
_SOLVER_SECONDS = 10


class Unreached(Exception):
    """No input was found that reaches an ordering, nor shown that there is none."""


def _is_constant(step: Step) -> bool:
    return isinstance(step.effect, Load) and step.effect.space is Space.CONSTANT


def function_traces(both: Sides, search: Search) -> Iterator[Traces]:
    source, target = both.summaries
    left = [each for each in source.events if Event(each.step).must_be_kept]
    conditions = [[each.condition for each in side.events] for side in both.summaries]
    while left:
        reaches = bv.any_of(each.condition for each in left)
        point = _input_for(reaches & ~both.source.undefined & ~target.undefined, both, search)
        if isinstance(point, Exhausted):
            return
        if point is None:
            raise Unreached
        interpreters = [Interpreter(side, point) for side in conditions]
        ours, theirs = (each(dict.fromkeys(each.inputs, 0) | point) for each in interpreters)
        yield _happened(source, ours), _happened(target, theirs)
        done = {each.step for each, holds in zip(source.events, ours, strict=True) if holds}
        if done.isdisjoint(each.step for each in left):
            raise Unreached  # The solver leaves some functions arbitrary.
        left = [each for each in left if each.step not in done]


def _input_for(goal: Term, both: Sides, search: Search) -> Point | Exhausted | None:
    """Most are reached by any input, for which the solver would first turn all into gates."""
    holds = Interpreter(settled := usual([goal]))
    formats = {lane.bits: lane.format for lane in both.inputs}
    points = samples.ordinary(holds.inputs, formats, _FIRST_TRIES)
    found = next((point for point in points if holds(point)[0]), None)
    return search.solve(settled[0], _SOLVER_SECONDS) if found is None else found


def _happened(summary: Summary, truths: list[int]) -> list[Event]:
    return [
        Event(step, words_of(None, span.start, len(span)), span.start >> 32 == SHARED_WINDOW >> 32)
        if span
        else Event(step)
        for (step, _, span), holds in zip(summary.events, truths, strict=True)
        if holds and not _is_constant(step)
    ]


def kernel_traces(source: Recording, target: Recording, done: set[Step]) -> Iterator[Traces]:
    """Of the first threads to reach orderings that are not `done`; they then are."""
    threads: dict[int, None] = {}
    for event, acted in source.acts():
        step = acted.act.step
        if Event(step).must_be_kept and step not in done and len(threads) < _MOST_THREADS:
            active = event.active_threads()
            if len(active):
                done.add(step)
                threads[int(active[0])] = None
    for thread in threads:
        block, within = divmod(thread, source.batch.stride)
        yield (
            list(_events_of(source, thread)),
            list(_events_of(target, block * target.batch.stride + within)),
        )


def _events_of(run: Recording, thread: int) -> Iterator[Event]:
    """The sides lay out shared memory differently, so all of it is one place."""
    for event, acted in run.acts():
        step, effect = acted.act.step, acted.act.effect
        if isinstance(effect, Fence | Barrier):
            yield from [Event(step)] * (thread in event.active_threads())
        if not isinstance(effect, Load | Store | Atomic) or _is_constant(step):
            continue
        for part in acted.parts:
            for offset in part.offsets[event.threads[part.which] == thread]:
                if part.region is run.memory.shared:
                    yield Event(step, words_of(None, 0, 1), is_shared=True)
                elif part.region in run.outputs:
                    yield Event(step, words_of(part.region.name, int(offset), size_of(effect)))
