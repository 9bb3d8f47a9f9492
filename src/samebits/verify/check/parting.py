"""Find the first instruction after which two sides part, on a counterexample.

Nothing says which register holds which IR value, so both sides also run on some ordinary inputs.
Values that always agree are the same value. Going back from the wrong result, and stopping at
those, leaves the instructions at fault. The blame is a help to the reader, and no part of a proof.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from samebits.formats import F32, Format
from samebits.lift.program import Step
from samebits.lift.symbolic import Executed, Summary
from samebits.machine.usage import is_float_operator
from samebits.terms import Interpreter, Term, variables, walk
from samebits.verify import samples
from samebits.verify.behaviour import Behaviour, Named
from samebits.verify.search import Point
from samebits.verify.sides import FAULT, Sides
from samebits.verify.verdicts import Counterexample, Refuted, Value

_ORDINARY_INPUTS = 16
_MOST_STEPS = 20_000
_MOST_SHOWN = 12

_History = tuple[int, ...]  # A value on the counterexample, then on each ordinary input.


class Place(NamedTuple):
    file: str | None
    line: int
    text: str

    def __str__(self) -> str:
        return f"{f'{self.file}:' if self.file else 'line '}{self.line}: {self.text}"


@dataclass(frozen=True)
class Parted(Refuted):
    """A refutation, with the first instruction of each side after which they differ."""

    source_instruction: Place | None = None
    target_instruction: Place | None = None

    def __str__(self) -> str:
        places = (("target", self.target_instruction), ("source", self.source_instruction))
        lines = [f"  {side}  {place}" for side, place in places if place]
        return "\n".join([super().__str__(), *["they part at:"] * bool(lines), *lines])

    def details(self) -> dict[str, Any]:
        places = {"source": self.source_instruction, "target": self.target_instruction}
        parting = {side: place and place._asdict() for side, place in places.items()}
        return super().details() | {"parting": parting}


class _Side:
    """The steps that the counterexample reaches, with the histories of what each may stand for."""

    def __init__(
        self,
        summary: Summary,
        behaviour: Behaviour,
        shown: Sequence[Value],
        lane: int,
        points: Sequence[Point],
    ) -> None:
        self.executed = summary.steps
        self.shown: dict[int, Value] = {}
        visible = (i for i, each in enumerate(self.executed) if each.register.name[0] != "$")
        remaining = list(reversed(shown))
        for index, named in zip(visible, behaviour.steps, strict=False):
            if remaining and (remaining[-1].name, remaining[-1].line) == (named.name, named.line):
                self.shown[index] = remaining.pop()
        run = Interpreter(
            [behaviour.results[lane].bits, *(self.executed[i].value for i in self.shown)]
        )
        rows = [run(dict.fromkeys(run.inputs, 0) | point) for point in points]
        self.result, *columns = zip(*rows, strict=True)
        self.views = {
            index: set(_views((value.bits or 0, *column), value.width, value.format))
            for (index, value), column in zip(self.shown.items(), columns, strict=True)
        }

    def suspects(self, result: Value, agreed: set[_History], near: set[int]) -> list[int]:
        """The steps that lead to the result from the last values that both sides have."""
        wrong = set(_views((result.bits or 0, *self.result), result.width, None)) - agreed
        holders = [index for index, views in self.views.items() if views & wrong]
        needs = _dependencies(self.executed)
        pending, found = holders[:1] or list(self.shown)[-1:], set()
        roots = set(pending)
        while pending:
            index = pending.pop()
            is_right = index not in near | roots and self.views.get(index, set()) & agreed
            if index not in found and not is_right:
                found.add(index)
                pending += needs[index]
        return sorted(found & self.shown.keys())

    def blame(self, suspects: list[int], near: set[int]) -> Step | None:
        """A near miss; else the first float arithmetic; else what makes the wrong result."""
        computing = [i for i in suspects if _computes_floats(self.executed[i])]
        chosen = [i for i in suspects if i in near] or computing or suspects[-1:]
        return self.executed[chosen[0]].step if chosen else None


def explain(verdict: Refuted, both: Sides, files: Sequence[str | None]) -> Refuted:
    """Name the instructions at fault, and keep only the steps that lead to the wrong result."""
    example = verdict.counterexample
    if example is None or sum(len(each.steps) for each in both.summaries) > _MOST_STEPS:
        return verdict
    wrong = _wrong_lanes(example)
    if fault := next((step for step in example.target_steps if step.name.startswith(FAULT)), None):
        place = Place(files[1], fault.line or 0, fault.name.removeprefix(FAULT))
        example = replace(example, source_steps=(), target_steps=())
        return Parted(example, f"{verdict.reason}: {place.text}", None, place)
    if not wrong:
        return verdict
    lane = min(wrong, key=wrong.__getitem__)
    inputs = [each for each in both.inputs if each.bits.value is None]
    formats = {each.bits: each.format for each in inputs}
    points = samples.ordinary(list(formats), formats, _ORDINARY_INPUTS)
    source = _Side(both.summaries[0], both.source, example.source_steps, lane, points)
    target = _Side(both.summaries[1], both.target, example.target_steps, lane, points)

    given = set(_input_views(both.inputs, example, points))
    ours, theirs = (set().union(*side.views.values()) for side in (source, target))
    agreed = given | ours & theirs
    places, steps = [], []
    for side, others, result, file in zip(
        (source, target), (theirs, ours), (example.source, example.target), files, strict=True
    ):
        near = _near_misses(side.views, others - agreed, agreed)
        suspects = side.suspects(result[lane], agreed, near)
        step = side.blame(suspects, near)
        places.append(Place(file, step.line, " ".join(step.text.split())) if step else None)
        start = next((n for n, i in enumerate(suspects) if side.executed[i].step is step), 0)
        kept = suspects[max(0, start - _MOST_SHOWN // 2) :][:_MOST_SHOWN]
        steps.append(tuple(side.shown[index] for index in kept))
    example = replace(example, source_steps=steps[0], target_steps=steps[1])
    return Parted(example, verdict.reason, *places)


def is_only_in_nans(example: Counterexample) -> bool:
    """Whether each result that differs is a NaN on both sides."""
    wrong = _wrong_lanes(example)
    return bool(wrong) and all(wrong.values())


def _wrong_lanes(example: Counterexample) -> dict[int, bool]:
    """The lanes that differ, each with whether both sides have a NaN there."""
    return {
        lane: bool(a.format and a.format.is_nan(a.bits) and a.format.is_nan(b.bits or 0))
        for lane, (a, b) in enumerate(zip(example.source, example.target, strict=True))
        if a.bits is not None and a.bits != b.bits
    }


def _input_views(
    inputs: Sequence[Named], example: Counterexample, points: Sequence[Point]
) -> Iterator[_History]:
    for named, value in zip(inputs, example.inputs, strict=False):
        history = (value.bits or 0, *(point.get(named.bits, value.bits or 0) for point in points))
        yield from _views(history, value.width, value.format)


def _views(history: _History, width: int, format: Format | None) -> Iterator[_History]:
    """The value as registers hold it: whole, in pieces, or widened. A constant tells nothing."""
    views = [history]
    for size in (16, 32):
        if width > size and not (format and format.bits == 32 and size == 16 and _fills(history)):
            mask = (1 << size) - 1
            views += [tuple(v >> low & mask for v in history) for low in range(0, width, size)]
    if format and format.bits == 16:
        views.append(tuple(F32.convert(bits, format) for bits in history))
    return (view for view in views if len(set(view)) > 1)


def _fills(history: _History) -> bool:
    """Whether an f32 has more than a widened bf16 would."""
    return any(bits & 0xFFFF for bits in history[1:])


def _near_misses(
    views: dict[int, set[_History]], others: set[_History], agreed: set[_History]
) -> set[int]:
    """Steps that usually have a value of the other side, but not on the counterexample."""
    by_sample: dict[tuple[int, int], list[_History]] = {}
    for other in others:
        if len(set(other[1:])) > 1:
            for position in range(1, 4):
                by_sample.setdefault((position, other[position]), []).append(other)

    def is_near(view: _History) -> bool:
        found = (other for n in range(1, 4) for other in by_sample.get((n, view[n]), ()))
        return any(
            view[0] != other[0] and 2 * sum(map(int.__eq__, view, other)) >= len(view)
            for other in found
        )

    return {index for index, own in views.items() if any(map(is_near, own - agreed))}


def _dependencies(executed: Sequence[Executed]) -> list[list[int]]:
    """For each entry, the entries that wrote the registers which it reads."""
    needs = []
    writers: dict[Term, int] = {}
    pending: dict[Term, int] = {}
    for index, (step, register, _, _) in enumerate(executed):
        if index and step is not executed[index - 1].step:
            writers.update(pending)
            pending = {}
        terms = [term for written, term in step.assignments if written is register]
        needs.append([writers[each] for each in variables(terms) if each in writers])
        pending[register] = index
    return needs


def _computes_floats(entry: Executed) -> bool:
    terms = [term for register, term in entry.step.assignments if register is entry.register]
    return any(is_float_operator(term) for term in walk(terms))
