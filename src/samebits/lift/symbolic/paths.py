"""One way through a function, and how ways that meet become one."""

from collections.abc import Callable
from dataclasses import dataclass

from samebits.lift.symbolic.memory import Byte, Memory
from samebits.records import cached_property
from samebits.terms import Term, bv


@dataclass(eq=False)
class Path:
    turns: tuple[Term, ...]  # The conditions of the branches that lead here, earliest first.
    registers: dict[Term, Term]
    written: dict[int, Byte]

    @cached_property
    def condition(self) -> Term:
        return bv.all_of(self.turns)

    def turn(self, condition: Term) -> "Path":
        return Path((*self.turns, condition), dict(self.registers), dict(self.written))


def merge(
    paths: list[Path],
    memory: Memory,
    is_live: Callable[[Term], bool],
    unset: Callable[[Term], Term],
) -> Path:
    """Join paths, those that parted last first, so that each branch and its opposite cancel."""
    paths = list(paths)
    while len(paths) > 1:
        last = paths.pop(max(range(len(paths)), key=lambda index: len(paths[index].turns)))
        nearest = max(range(len(paths)), key=lambda index: _shared_turns(last, paths[index]))
        paths[nearest] = _join(last, paths[nearest], memory, is_live, unset)
    return paths[0]


def _shared_turns(a: Path, b: Path) -> int:
    pairs = enumerate(zip(a.turns, b.turns, strict=False))
    return next((index for index, (x, y) in pairs if x is not y), min(len(a.turns), len(b.turns)))


def _join(
    a: Path, b: Path, memory: Memory, is_live: Callable[[Term], bool], unset: Callable[[Term], Term]
) -> Path:
    shared = _shared_turns(a, b)
    took_a, took_b = bv.all_of(a.turns[shared:]), bv.all_of(b.turns[shared:])
    either = () if took_a is ~took_b else (took_a | took_b,)
    registers = {}
    for register in a.registers | b.registers:
        if is_live(register):
            yes, no = (
                p.registers[register] if register in p.registers else unset(register)
                for p in (a, b)
            )
            registers[register] = yes if yes is no else bv.select(took_a, yes, no)
    return Path((*a.turns[:shared], *either), registers, memory.merge(took_a, a.written, b.written))
