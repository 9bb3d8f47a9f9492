"""Search the formulas of a few threads for inputs that no trial would hit by chance.

Those are inputs on which the two sides seem to differ, and those that turn one of a thread's
conditions the other way. They prove nothing: each is only tried, in a run of its own.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from samebits.lift.program import Store
from samebits.terms import Term, bv, fp, substitute, usual, variables
from samebits.verify.behaviour import Behaviour, Named
from samebits.verify.kernel.contents import Given
from samebits.verify.kernel.formulas import Formulas, TooLarge, Unknowns
from samebits.verify.kernel.history import History
from samebits.verify.kernel.recording import Recording
from samebits.verify.refinement import decide
from samebits.verify.search import Search
from samebits.verify.verdicts import Refuted

_MOST_ELEMENTS = 32
_MOST_TURNED = 8

Aim = dict[Given, int]


class Aimer:
    def __init__(
        self, source: Recording, target: Recording, unknowns: Unknowns, search: Search
    ) -> None:
        self._histories = History(source), History(target)
        self._formulas = [Formulas(history, unknowns) for history in self._histories]
        self._unknowns, self._search = unknowns, search

    def aims(self) -> Iterator[Aim]:
        threads = {0: None}
        with suppress(TooLarge):
            elements = list(islice(self._elements(), _MOST_ELEMENTS))
            threads = dict.fromkeys(thread for *_, thread in elements) or threads
            yield from self._differences(elements)
        with suppress(TooLarge):
            turned: list[Aim] = []
            for formulas in self._formulas:
                turns = islice(self._turns(formulas, next(iter(threads))), _MOST_TURNED)
                turned += [aim for aim in turns if aim not in turned]
            yield from turned

    def _elements(self) -> Iterator[tuple[int, int, int]]:
        """The buffer, offset and thread of each element that a store first writes."""
        history, seen = self._histories[0], set()
        buffers = history.recording.memory.buffers
        for access in history.accesses:
            region, step = access.part.region, access.act.step
            is_store = isinstance(access.act.effect, Store) and len(access.threads)
            if is_store and region in buffers and step not in seen:
                seen.add(step)
                start, size = int(access.part.offsets[0]), self._unknowns.types[region.name][0]
                for offset in range(start, start + access.size, size):
                    yield buffers.index(region), offset, int(access.threads[0])

    def _differences(self, elements: list[tuple[int, int, int]]) -> Iterator[Aim]:
        paths = [f.decisions(t) for f in self._formulas for t in {t for *_, t in elements}]
        lanes: list[list[Named]] = []
        with suppress(TooLarge):  # The earlier ones are still worth the search.
            lanes.extend(filter(None, (self._lane(number, at) for number, at, _ in elements)))
        strays = bv.any_of(bv.ne(term, bits) for path in paths for term, bits in path.items())
        sides = [
            [lane[side]._replace(bits=self._free(lane[side].bits)) for lane in lanes]
            for side in (0, 1)
        ]
        strays = self._free(*usual([strays]))
        read = variables([strays, *(lane.bits for side in sides for lane in side)])
        inputs = [Named(term.name, term, format=self._unknowns.formats[term]) for term in read]
        # The formulas lack poison, which fast-math flags make of these. Other trials have them.
        edges = bv.any_of(~fp.is_finite(each.format, each.bits) for each in inputs if each.format)
        source, target = Behaviour(sides[0], strays | edges), Behaviour(sides[1])
        search = replace(self._search, effort=replace(self._search.effort, shrinks=False))
        verdict = decide(source, target, inputs, search, nans_equal=True)
        if isinstance(verdict, Refuted) and verdict.counterexample:
            found = zip(read, verdict.counterexample.inputs, strict=False)
            yield self._aim({term: value.bits or 0 for term, value in found})

    def _lane(self, number: int, offset: int) -> list[Named] | None:
        """An element on both sides, unless an atomic wrote it."""
        lanes = []
        for history, formulas in zip(self._histories, self._formulas, strict=True):
            region = history.recording.outputs[number]
            size, fmt = self._unknowns.types[region.name]
            pieces = history.stored(region, offset, region.data[offset:][:size].tobytes(), None)
            if not pieces:
                return None
            lanes.append(Named("", formulas.of(pieces), format=fmt))
        return lanes

    def _turns(self, formulas: Formulas, thread: int) -> Iterator[Aim]:
        before = bv.TRUE
        for condition, outcome in formulas.decisions(thread).items():
            (holds,) = usual([bv.eq(condition, outcome)])
            goal = self._free(before & ~holds)
            point = self._search.solve_on_budget(goal, self._search.effort.solver_seconds / 2)
            if isinstance(point, dict):
                yield self._aim(point)
            before &= holds

    def _free(self, term: Term) -> Term:
        pinned = (each for formulas in self._formulas for each in formulas.pinned)
        return substitute([term], {each: self._unknowns.values[each] for each in pinned})[0]

    def _aim(self, point: Mapping[Term, int]) -> Aim:
        return {self._unknowns.places[term]: bits for term, bits in point.items()}
