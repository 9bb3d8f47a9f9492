"""How much a kernel's trials have done: what they stored, and which code they reached."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from samebits.lift.order import reconverging_order
from samebits.lift.program import Call, Program, Step
from samebits.machine.cells import is_visible
from samebits.terms import Op, Term, walk
from samebits.verify.kernel.picks import OpenTerm
from samebits.verify.kernel.recording import Computed, ElementType, Recording, Side

_MOST_LISTED = 8
_MOST_CASES = 4
_MOST_CONSTANTS = 200


class Tally:
    def __init__(self, side: Side, types: Mapping[str, ElementType]) -> None:
        self._side, self._types = side, types
        self._reached: set[Step] = set()
        self.runs = 0
        self.stored = 0  # Elements that got a value, and not poison.
        self.licensed = 0  # Elements that differ as fast-math flags permit.
        self.reordered = 0  # Elements that differ as the order of atomic additions permits.
        self.on_card = 0  # Runs on a GPU.
        self.unjudged = 0  # Elements that a GPU left neither matched nor ruled out.

    def add(self, run: Recording) -> None:
        self.runs += 1
        self._reached.update(e.what.step for e in run.events if isinstance(e.what, Computed))
        stored = {region: np.zeros(len(region.data), bool) for region in run.outputs}
        for access in run.accesses():
            if access.writes and access.part.region in stored:
                places = access.part.offsets[:, None] + np.arange(access.size)
                stored[access.part.region][places] = True
        for region, flags in stored.items():
            flags &= True if region.poison is None else region.poison == 0
            self.stored += int(np.count_nonzero(flags[:: self._types[region.name][0]]))

    def coverage(self) -> str:
        lines = {
            step.line
            for step in steps_of(self._side.program, self._side.kernel.name)
            if any(is_visible(to) and OpenTerm(term).is_float for to, term in step.assignments)
        }
        missed = sorted(lines - {step.line for step in self._reached})
        reached = len(lines) - len(missed)
        note = f"reached {reached} of {len(lines)} floating-point instructions"
        note += f" ({100 * reached // len(lines)}%)" if lines else ""
        listed = ", ".join(map(str, missed[:_MOST_LISTED])) + ", ..." * (len(missed) > _MOST_LISTED)
        return f"{note}; not line{'s' * (len(missed) > 1)} {listed}" if missed else note


def constants_of(programs: Iterable[Program], name: str) -> tuple[Term, ...]:
    """The first few hundred constants in a function's versions that might be numbers."""
    found: dict[Term, None] = {}
    for program in programs:
        terms = (term for step in steps_of(program, name) for _, term in step.assignments)
        own = [term for term in walk(terms) if term.value and term.width in (16, 32, 64)]
        found |= dict.fromkeys(own[:_MOST_CONSTANTS])
    return tuple(found)


def cases_of(program: Program, name: str) -> tuple[int, ...]:
    """The first few small integers that a function tests a value against, as a mode is."""
    terms = [term for step in steps_of(program, name) for _, term in step.assignments]
    tested = (term.args[1].value or 0 for term in walk(terms) if term.op is Op.EQ)
    return tuple(dict.fromkeys(value for value in tested if 1 < value < 16))[:_MOST_CASES]


def steps_of(program: Program, name: str) -> Iterator[Step]:
    """The steps of a function and of all that it may call."""
    names = [name]
    for each in names:
        for block in reconverging_order(program.functions[each].blocks):
            for step in block.steps:
                yield step
                if isinstance(step.effect, Call) and step.effect.callee not in names:
                    names += [step.effect.callee] * (step.effect.callee in program.functions)
