"""Collect the steps and blocks of one function as its instructions are lifted."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count

from samebits.ir.layout import round_up
from samebits.lift.program import (
    Block,
    Branch,
    Effect,
    Jump,
    Register,
    Special,
    Step,
    Terminator,
    Undefined,
)
from samebits.terms import Term, bv
from samebits.terms.rebuild import substitute
from samebits.terms.term import variables

_RECENT_STEPS = 200


def special_register(special: Special) -> Register:
    return bv.var(f"${special.value}", 32)


def _is_poison(register: Register) -> bool:
    return str(register.params[0]).endswith(".poison")


class Builder:
    """Steps go to the open block, and carry the `line` and `text` that were set last."""

    def __init__(self) -> None:
        self.line = 0
        self.text = ""
        self.blocks: list[Block] = []
        self.specials: dict[Special, Register] = {}
        self.frame_bytes = 0
        self.effects = 0
        self.saturates_f16 = False  # An intrinsic has set AMD's FP16_OVFL.
        self._label = "$entry"
        self._steps: list[Step] = []
        self._numbers = count()

    def emit(
        self,
        assignments: Iterable[tuple[Register, Term]] = (),
        effect: Effect | None = None,
        guard: Term | None = None,
    ) -> None:
        guard = None if guard is bv.TRUE else guard
        self.add(Step(self.line, self.text, tuple(assignments), effect, guard))

    def add(self, step: Step) -> None:
        self.effects += step.effect is not None
        self._steps.append(step)

    def spelled_out(self, term: Term, given: Iterable[Term]) -> Term:
        """`term` as the last steps computed it from the registers in `given`, were none poison."""
        kept, recent = set(variables(given)), self._steps[-_RECENT_STEPS:]
        values: dict[Term, Term] = {}
        needed, chain = set(variables([term])), []
        for register, value in (pair for step in reversed(recent) for pair in step.assignments):
            if register in needed and register not in kept and not _is_poison(register):
                chain.append((register, value))
                needed.update(variables([value]))
        values.update((register, bv.FALSE) for register in needed if _is_poison(register))
        for register, value in reversed(chain):
            (values[register],) = substitute([value], values)
        return substitute([term], values)[0]

    def undefined_if(self, condition: Term, reason: str) -> None:
        if condition is not bv.FALSE:
            self.emit(effect=Undefined(reason), guard=condition)

    def temporary(self, width: int) -> Register:
        return bv.var(f"$t{next(self._numbers)}", width)

    def special(self, special: Special) -> Register:
        return self.specials.setdefault(special, special_register(special))

    def reserve(self, size: int, align: int) -> Term:
        """The LOCAL address of new room in the frame."""
        offset = round_up(self.frame_bytes, align)
        self.frame_bytes = offset + size
        return self.special(Special.FRAME) + offset

    def new_label(self) -> str:
        return f"$block{next(self._numbers)}"

    def end(self, terminator: Terminator, following: str | None = None) -> None:
        """Close the open block, and open the one named `following`."""
        self.blocks.append(Block(self._label, tuple(self._steps), terminator, self.line))
        self._label, self._steps = following or self.new_label(), []

    def start(self, label: str) -> None:
        """Name the open block, which is still empty."""
        self._label = label

    @contextmanager
    def counting_to(self, limit: Term) -> Iterator[Register]:
        """Repeat what is emitted inside, with an index that runs from 0 to below `limit`."""
        index = self.temporary(limit.width)
        test, body, done = self.new_label(), self.new_label(), self.new_label()
        self.emit([(index, bv.const(0, limit.width))])
        self.end(Jump(test), test)
        self.end(Branch(bv.ult(index, limit), body, done), body)
        yield index
        self.emit([(index, index + 1)])
        self.end(Jump(test), done)
