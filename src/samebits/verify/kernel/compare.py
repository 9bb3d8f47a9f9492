"""Compare the buffers of the two sides on one set of inputs.

An element agrees only if some run that the IR allows gives its very bits, NaNs that the IR leaves
open aside. It is wrong only if the IR cannot give them. Anything between stays undecided.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from samebits.formats import Format
from samebits.machine import Fault
from samebits.machine.launch import Array
from samebits.records import cached_property
from samebits.verify.kernel.allowed import Allowed, rules_out
from samebits.verify.kernel.blame import Element
from samebits.verify.kernel.history import History
from samebits.verify.kernel.picks import (
    NAN_KIND,
    NEGATIVE_MARKED_NAN,
    PLAIN_NAN,
    STAYS_SIGNALING,
    Picks,
)
from samebits.verify.kernel.races import reordering_error
from samebits.verify.kernel.recording import ElementType, Inputs, Picker, Recording, Side, TooLong
from samebits.verify.kernel.search import (
    ByChance,
    Guided,
    Hardware,
    OnHardware,
    SeenValues,
    UndefinedAs,
)
from samebits.verify.kernel.trails import numbers_of

_QUICK_SEARCHES = 4
_FRUITLESS_SEARCHES = 40
_MOST_SEARCHES = 200
_MOST_WORK = 500_000
_SUSPECTS = 6
_TELLING_BYTES = (0x00, 0xFF, 0x5A)
_GROSS_SHARE = 0.02
_INTEGER_SHARE = 0.25  # A rounding error seldom changes an integer.


@dataclass(frozen=True)
class Difference:
    element: Element
    source: History
    target: History
    is_wrong: bool  # Else it is undecided.
    count: int  # How many elements no run matched.


class _Buffer:
    """What is known of one buffer's elements."""

    def __init__(self, number: int, size: int, fmt: Format | None, target: Recording) -> None:
        self.number, self.size, self.format = number, size, fmt
        self.wanted = self.of(target)
        self.unmatched = np.ones(len(self.wanted), bool)
        self.varies = np.zeros(len(self.wanted), bool)
        self._first: Array | None = None

    def of(self, run: Recording) -> Array:
        return self._elements(run.outputs[self.number].data)

    def match(self, run: Recording, *, nans_alike: bool) -> None:
        got, poison = self.of(run), run.outputs[self.number].poison
        self.unmatched &= got != self.wanted
        if nans_alike:
            self.unmatched &= ~(self.is_nan(got) & self.is_nan(self.wanted))
        if poison is not None:
            self.unmatched &= self._elements(poison) == 0
        self._first = got if self._first is None else self._first
        self.varies |= got != self._first

    def match_undefined(self, runs: Mapping[int, Recording]) -> None:
        """Pass the elements that change by whichever byte each run had for `undef` or poison."""
        first = runs[0].outputs[self.number].data
        others = (run.outputs[self.number].data ^ first != byte for byte, run in runs.items())
        self._pass(self._elements(np.any(list(others), axis=0).view(np.uint8)) == 0)

    def match_nans(self, plain: Recording, marked: Recording) -> None:
        """Two runs that differ in every NaN that they pick show which bits are open."""
        if (fmt := self.format) is not None:
            one, other = self.of(plain), self.of(marked)
            payload_is_open = (one ^ other) & fmt.fraction_mask != 0
            sign_fits = ((one ^ self.wanted) & (other ^ self.wanted)) & fmt.sign_mask == 0
            self.unmatched &= ~(
                self.is_nan(one) & self.is_nan(self.wanted) & payload_is_open & sign_fits
            )

    def license(self, usual: Recording, unbounded: Recording | None, is_ordinary: bool) -> int:
        """Pass the elements that fast-math flags leave without a bound, and count them.

        Flags permit algebra, not another function: ordinary inputs must give nearly the same.
        """
        free = np.ones(len(self.wanted), bool)
        if unbounded is not None:
            poison = unbounded.outputs[self.number].poison
            free = ~free if poison is None else self._elements(poison) != 0
        if is_ordinary and self.format and (free & self.unmatched).any():
            ours, theirs = (numbers_of(self.format, bits) for bits in (self.of(usual), self.wanted))
            with np.errstate(invalid="ignore"):
                typical = np.median(np.abs(ours[free & self.unmatched]))
                tolerance = (np.abs(ours) + typical) * 2 ** -min(self.format.precision / 2, 16)
                gross = free & np.isfinite(ours) & ~(np.abs(ours - theirs) <= tolerance)
            if np.count_nonzero(gross) > _GROSS_SHARE * np.count_nonzero(free):
                free &= ~gross
        elif is_ordinary and (free & self.unmatched).sum() > _INTEGER_SHARE * free.sum():
            return 0
        return self._pass(free)

    def match_sums(self, run: Recording) -> int:
        """Pass the elements that another order of atomic additions explains, and count them."""
        error = (
            reordering_error(run, run.outputs[self.number], self.format) if self.format else None
        )
        if self.format is None or error is None or len(error) != len(self.wanted):
            return 0
        ours, theirs = (numbers_of(self.format, bits) for bits in (self.of(run), self.wanted))
        with np.errstate(invalid="ignore"):
            near = np.isinf(error) | ((error > 0) & (np.abs(ours - theirs) <= error))
        # No pick reaches the NaN that an atomic makes.
        return self._pass(near | (error >= 0) & np.isnan(ours) & np.isnan(theirs))

    def _pass(self, elements: Array) -> int:
        count = int(np.count_nonzero(elements & self.unmatched))
        self.unmatched &= ~elements
        return count

    def is_nan(self, bits: Array) -> Array:
        if self.format is None:
            return np.zeros(len(bits), bool)
        return bits & self.format.magnitude_mask > self.format.infinity

    def _elements(self, data: Array) -> Array:
        return np.pad(data, (0, -len(data) % self.size)).view(f"u{self.size}")


class Comparison:
    def __init__(
        self,
        inputs: Inputs,
        source: Recording,
        target: Recording,
        world: Picks,
        types: Mapping[str, ElementType],
        *,
        is_modelled: bool = True,
        nans_alike: bool = False,
    ) -> None:
        """`world` has the picks that both sides share; `types`, each output's element type.

        Unless `is_modelled`, the target's buffers come from a GPU, with approximations of its own.
        """
        self._inputs, self._source, self._target, self._world = inputs, source, target, world
        self._buffers = [
            _Buffer(n, *types[each.name], target) for n, each in enumerate(source.outputs)
        ]
        self.licensed = 0  # How many elements differ only as fast-math flags permit.
        self.reordered = 0  # How many only as the order of atomic additions does.
        self._seen = SeenValues(target)
        self.is_modelled, self._nans_alike = is_modelled, nans_alike
        self._random = np.random.default_rng(0)

    @property
    def _unmatched(self) -> int:
        return sum(int(np.count_nonzero(buffer.unmatched)) for buffer in self._buffers)

    def agrees_plainly(self) -> bool:
        """Whether the run that the IR has already made will do."""
        self._match(self._source)
        self._match_nans(Picker)
        self._match_undefined()
        return not self._unmatched

    def difference(
        self, unbounded: Side | None, *, is_ordinary: bool, is_thorough: bool
    ) -> Difference | None:
        """Search the IR's other runs for what `agrees_plainly` left."""
        limit = self._work + _MOST_WORK
        closest = self._search(Guided(self._world, self._seen)) or self._source
        for widening in (0, STAYS_SIGNALING):
            self._match_nans(lambda picks: Guided(picks, self._seen), widening)
            self._match_nans(lambda picks: Picker(picks, choice=-1), widening)
        self.reordered = sum(buffer.match_sums(closest) for buffer in self._buffers)
        if self._unmatched and unbounded:
            self._license(unbounded, is_ordinary)
        searches = self._searches()

        def search(most: int) -> None:
            fruitless = 0
            for _ in range(most):
                before = self._unmatched
                if not before or fruitless == _FRUITLESS_SEARCHES or self._work > limit:
                    return
                next(searches)
                fruitless = 0 if self._unmatched < before else fruitless + 1

        search(_QUICK_SEARCHES)
        if not self._unmatched:
            return None
        source, target = History(closest), History(self._target)
        allowed = Allowed(source, self._hardware)
        wrong = self._find_wrong(allowed, source, target)
        if wrong is None and is_thorough:
            search(_MOST_SEARCHES)
            if not self._unmatched:
                return None
            wrong = self._find_wrong(allowed, source, target)
        element = wrong or self._suspects()[0]
        return Difference(element, source, target, wrong is not None, self._unmatched)

    def plain_difference(self) -> Difference | None:
        """What `agrees_plainly` left, for a source that may not choose to suit the target."""
        self.reordered = sum(buffer.match_sums(self._source) for buffer in self._buffers)
        if not self._unmatched:
            return None
        histories = History(self._source), History(self._target)
        return Difference(self._suspects()[0], *histories, is_wrong=True, count=self._unmatched)

    @cached_property
    def _hardware(self) -> Hardware:
        return Hardware(self._world, self._target.events if self.is_modelled else ())

    @property
    def _work(self) -> int:
        return self._source.side.work + self._target.side.work

    def _license(self, unbounded: Side, is_ordinary: bool) -> None:
        run = None
        with suppress(
            Fault, TooLong
        ):  # A result without a bound chose a branch, so any may change.
            run = Recording(unbounded, self._inputs, Picker(self._world))
        self.licensed = sum(each.license(self._source, run, is_ordinary) for each in self._buffers)

    def _searches(self) -> Iterator[object]:
        yield self._search(Guided(self._world, self._seen, takes_last=True))
        yield self._run(Picker(self._world, choice=-1))
        yield self._search(Picker({}))
        while True:
            yield self._search(Guided(self._world, self._seen, random=self._random))
            yield self._search(ByChance(self._world, self._random))

    def _search(self, picker: Picker) -> Recording | None:
        return self._run(OnHardware(self._hardware, picker))

    def _run(self, picker: Picker) -> Recording | None:
        try:
            run = Recording(self._source.side, self._inputs, picker)
        except (Fault, TooLong):  # Other picks can lead to other addresses and other loops.
            return None
        self._match(run)
        return run

    def _match(self, run: Recording) -> None:
        for buffer in self._buffers:
            buffer.match(run, nans_alike=self._nans_alike)

    def _match_undefined(self) -> None:
        computed = self._source.side.terms.values()
        if self._unmatched and any(each.term.undefined for each in computed):
            tried = ((byte, self._run(UndefinedAs(self._world, byte))) for byte in _TELLING_BYTES)
            runs = {byte: run for byte, run in tried if run}
            for buffer in self._buffers if len(runs) == len(_TELLING_BYTES) else ():
                buffer.match_undefined(runs)

    def _match_nans(self, picker: Callable[[Picks], Picker], widening: int = 0) -> None:
        if not any((each.unmatched & each.is_nan(each.wanted)).any() for each in self._buffers):
            return
        kinds = (PLAIN_NAN + widening, NEGATIVE_MARKED_NAN + widening)
        plain, marked = (self._run(picker({**self._world, NAN_KIND: kind})) for kind in kinds)
        if plain and marked:
            for buffer in self._buffers:
                buffer.match_nans(plain, marked)

    def _suspects(self) -> list[Element]:
        """A few unmatched elements: first the numbers that no pick has moved."""
        ranked = []
        for buffer in self._buffers:
            doubt = 2 * buffer.varies + buffer.is_nan(buffer.wanted)
            indices = np.flatnonzero(buffer.unmatched)
            for index in indices[np.argsort(doubt[indices], kind="stable")][:_SUSPECTS].tolist():
                ranked.append(
                    (doubt[index], Element(buffer.number, index, buffer.size, buffer.format))
                )
        return [element for _, element in sorted(ranked, key=lambda each: each[0])][:_SUSPECTS]

    def _find_wrong(self, allowed: Allowed, source: History, target: History) -> Element | None:
        for element in self._suspects():
            ours, theirs = (each.recording.outputs[element.region] for each in (source, target))
            writer = target.writer(theirs, element.offset)
            values = allowed.values(
                ours, element.offset, element.size, [writer.thread] if writer else []
            )
            bits = element.bits(theirs.data)
            if values is not None and rules_out(values, bits, 8 * element.size, element.format):
                return element
        return None
