"""Rewrite a block so that each value has a cell of its own, written once.

An operand is then a constant, a cell, or a register as it was when the block began. Copies and
constants are forwarded, so that they cost nothing to run.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from samebits.lift.program import (
    Atomic,
    Ballot,
    Barrier,
    Block,
    Branch,
    Call,
    Effect,
    Fence,
    Load,
    Return,
    Shuffle,
    Step,
    Store,
    parts,
)
from samebits.terms import Op, Term, bv, instantiate, variables


@dataclass(eq=False)
class Assign:
    """A pure value. `register` is None for an operand of an effect or a terminator."""

    step: Step
    register: Term | None
    cell: Term
    term: Term
    reads: list[Term]


@dataclass(eq=False)
class Act:
    """An effect. Its own terms and registers are the keys of the three tables."""

    step: Step
    effect: Effect
    guard: Term | None
    operands: dict[Term, Term]
    results: dict[Term, Term]
    kept: dict[Term, Term]  # What a result is where the guard fails.


@dataclass(eq=False)
class Renamed:
    block: Block
    items: list[Assign | Act]
    registers: dict[Term, Term]  # The last operand of each register that the block writes.
    ending: dict[Term, Term]  # The operand of each term of the terminator.


def is_visible(register: Term | None) -> bool:
    """Whether a register is one that the source names."""
    return register is not None and not register.name.startswith("$")


def rename(block: Block, numbers: Iterator[int], *, poison: bool, forward: bool) -> Renamed:
    """Without `poison`, memory and other lanes never yield any.

    Without `forward`, copies and fences stay.
    """
    items: list[Assign | Act] = []
    current: dict[Term, Term] = {}

    def cell(width: int) -> Term:
        return bv.var(f"#{next(numbers)}", width)

    def operand(step: Step, register: Term | None, term: Term) -> Term:
        is_plain = term.op in (Op.CONST, Op.VAR)
        if is_plain and (forward or not is_visible(register)):
            return term
        items.append(assign := Assign(step, register, cell(term.width), term, variables([term])))
        return assign.cell

    def execute(terms: list[Term]) -> list[Term]:
        known = {name: current[name] for name in variables(terms) if name in current}
        return instantiate(terms, known)

    for step in block.steps:
        effect = None if forward and isinstance(step.effect, Fence) else step.effect
        read = [] if effect is None else reads(effect, poison)
        guard = bv.TRUE if step.guard is None else step.guard
        guard, *terms = execute([guard, *read, *(term for _, term in step.assignments)])
        for (register, _), term in zip(step.assignments, terms[len(read) :], strict=True):
            current[register] = operand(step, register, term)
        if effect is None or (guard.value == 0 and not isinstance(effect, Shuffle | Ballot)):
            continue
        operands = {old: operand(step, None, new) for old, new in zip(read, terms, strict=False)}
        condition = None if guard.value else operand(step, None, guard)
        results = {register: cell(register.width) for register in writes(effect, poison)}
        kept = {} if condition is None else {old: current.get(old, old) for old in results}
        items.append(Act(step, effect, condition, operands, results, kept))
        current |= dict.fromkeys(writes(effect, True), bv.FALSE) | results

    match block.terminator:
        case Branch(condition=tested):
            last = [tested]
        case Return(values):
            last = parts(values, poison=poison)
        case _:
            last = []
    closing = Step(block.line, "")
    ending = {
        old: operand(closing, None, new) for old, new in zip(last, execute(last), strict=True)
    }
    return Renamed(block, items, current, ending)


def reads(effect: Effect, poison: bool) -> list[Term]:
    """The terms that an effect needs the values of."""
    found: list[Term | None]
    match effect:
        case Load():
            found = [effect.address]
        case Store():
            found = [effect.address, *parts(effect.values, poison=poison)]
        case Atomic():
            found = [effect.address, *(set(variables([effect.update])) - {effect.old})]
        case Barrier():
            found = [effect.name, effect.threads, effect.predicate]
        case Shuffle():
            found = [effect.lane, effect.members, *parts(effect.values, poison=poison)]
        case Ballot():
            found = [effect.predicate, effect.members]
        case Call():
            found = [*parts(effect.arguments, poison=poison)]
        case _:
            found = []
    return list(dict.fromkeys(term for term in found if term is not None))


def writes(effect: Effect, poison: bool) -> list[Term]:
    """The registers that an effect gives a value."""
    match effect:
        case Load() | Shuffle() | Call():
            return parts(effect.results, poison=poison)
        case Atomic():
            return [effect.old]
        case Ballot():
            return [effect.result]
        case Barrier() if effect.count is not None:
            return [effect.count]
        case _:
            return []
