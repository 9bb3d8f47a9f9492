"""Laying a condition's variables out as the loops of an exhaustive sweep.

The inputs become the bits of two counters. A pick, which is a variable with few values, is
unrolled if it always matters. One that matters only beside a NaN, or only where two arms differ,
is enumerated on a slow path that few vectors take.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from samebits.records import cached_property
from samebits.terms import Op, Term, bv, substitute, variables, walk
from samebits.terms.rebuild import with_operands

INNER_BITS = 16
INNER = bv.var("sweep.inner", INNER_BITS)
OUTER = bv.var("sweep.outer", 64)
_MOST_UNROLLED = 27
_MOST_GUARDS = 8
_COSTS = {Op.FDIV: 8, Op.FSQRT: 12, Op.UDIV: 20, Op.UREM: 20, Op.FREM: 300, Op.LIBM: 60}


def cost(terms: Iterable[Term]) -> int:
    """Roughly the vector instructions that these nodes take."""
    return sum(_COSTS.get(term.op, 1) for term in terms if term.args)


def dependents(order: list[Term], sources: Iterable[Term]) -> set[Term]:
    """The nodes of a walk that are, or depend on, one of the sources."""
    found = set(sources)
    for term in order:
        if not found.isdisjoint(term.args):
            found.add(term)
    return found


def _conjuncts(condition: Term) -> list[Term]:
    return [~term for term in bv.disjuncts(~condition)]


def _used_bits(root: Term) -> dict[Term, int]:
    masks: dict[Term, int] = defaultdict(int, {root: 1} if root.op is Op.VAR else {})
    for term in walk([root]):
        for arg in term.args:
            if arg.op is Op.VAR:
                width, low = (
                    (term.width, term.params[0]) if term.op is Op.EXTRACT else (arg.width, 0)
                )
                masks[arg] |= ((1 << width) - 1) << low
    return masks


def _without_nans(goal: Term) -> Term:
    """A condition that holds wherever `goal` does: it is true as soon as a NaN is met."""

    def operands(term: Term) -> tuple[Term, ...]:
        skips = term.op is Op.SELECT and term.args[0].op is Op.IS_NAN
        return term.args[::2] if skips else term.args

    done: dict[Term, Term] = {}
    nans = []
    for term in walk([goal], operands):
        if operands(term) != term.args:
            done[term] = done[term.args[2]]
            continue
        done[term] = with_operands(term, [done[arg] for arg in term.args])
        if term.op is Op.IS_NAN:
            nans.append(done[term])
            done[term] = bv.FALSE
    return done[goal] | bv.any_of(nans)


def _guards(goal: Term) -> dict[Term, tuple[Term, ...]]:
    """For each node, some conditions that hold wherever its value can reach the goal."""
    guards: dict[Term, tuple[Term, ...]] = {goal: ()}
    for term in reversed(walk([goal])):
        for index, arg in enumerate(term.args):
            own = guards[term][-_MOST_GUARDS:]
            if term.op is Op.SELECT and index:
                own += (term.args[0] if index == 1 else ~term.args[0],)
            guards[arg] = tuple(each for each in guards.get(arg, own) if each in own)
    return guards


def _without_switches(goal: Term, picks: Iterable[Term]) -> Term:
    """A condition that holds wherever `goal` does, without the picks that only steer selects."""
    order, switches = walk([goal]), set(picks)
    for term in order:
        switches -= set(term.args[1:] if term.op is Op.SELECT else term.args)
    switches.discard(goal)
    steered = [term for term in order if term.op is Op.SELECT and term.args[0] in switches]
    guards, steers = _guards(goal), {*switches, *(~switch for switch in switches)}
    differs = bv.any_of(
        bv.ne(*term.args[1:]) & bv.all_of(each for each in guards[term] if each not in steers)
        for term in steered
    )
    return substitute([goal | differs], {term.args[0]: bv.FALSE for term in steered})[0]


@dataclass(frozen=True)
class Plan:
    """The conditions are over INNER and OUTER, and `goal` over the `rare` picks too.

    The goal can hold only where `gate`, which does not read INNER, `door` and `alarm` all do.
    """

    gate: Term
    door: Term
    alarm: Term
    goal: Term
    rare: dict[Term, int]
    active: list[Term]  # For each rare pick, where it can matter.
    unrolled: list[dict[Term, Term]]
    layout: dict[Term, Term]
    bits: int  # Of the two counters together.
    input_bits: int  # Without those of the picks.

    @property
    def inner_count(self) -> int:
        return 1 << min(self.bits, INNER_BITS)

    @property
    def outer_count(self) -> int:
        return 1 << max(self.bits - INNER_BITS, 0)

    @property
    def work(self) -> int:
        return self.row_work * self.outer_count

    @cached_property
    def row_work(self) -> int:
        """The instructions times inputs for one value of OUTER, if one in fifty is rare."""
        slow = math.prod(self.rare.values()) * cost(dependents(walk([self.goal]), self.rare))
        return self.inner_count * (cost(dependents(walk([self.alarm]), [INNER])) + slow // 50 + 1)


def _lay_out(masks: Mapping[Term, int]) -> dict[Term, Term]:
    counter, position, layout = bv.concat(INNER, OUTER), 0, {}
    for variable, mask in masks.items():
        parts = []
        for used, run in itertools.groupby(mask >> bit & 1 for bit in range(variable.width)):
            width = len(list(run))
            parts.append(bv.extract(counter, position, width) if used else bv.const(0, width))
            position += width * used
        layout[variable] = bv.concat(*parts)
    return layout


def _alarm(goal: Term, picks: Mapping[Term, int]) -> Term:
    """A cheap condition that holds wherever `goal` does, with as few picks in it as can be."""
    picked = dependents(walk([goal]), picks)
    conjuncts = _conjuncts(goal)
    fixed = bv.all_of(term for term in conjuncts if term not in picked)
    rest = bv.all_of(term for term in conjuncts if term in picked)
    alarms = [_without_switches(each, picks) for each in (rest, _without_nans(rest))]
    return fixed & min(alarms, key=lambda alarm: len(picks.keys() & variables([alarm])))


def _unrolled_picks(counts: Mapping[Term, int]) -> list[dict[Term, Term]]:
    """Every choice of values for as many of these picks as can be unrolled."""
    kept = Counter(counts)
    while math.prod(kept.values()) > _MOST_UNROLLED:
        del kept[kept.most_common(1)[0][0]]
    return [
        {term: bv.const(value, term.width) for term, value in zip(kept, values, strict=True)}
        for values in itertools.product(*map(range, kept.values()))
    ]


def _innermost_first(masks: Mapping[Term, int], alarm: Term) -> dict[Term, int]:
    """A variable goes outside if it can skip whole rows there, or spares the inner loop most."""
    order = walk([alarm])
    gated = {own[0] for term in _conjuncts(alarm) if len(own := variables([term])) == 1}

    def place(term: Term) -> tuple[bool, float]:
        return term in gated, cost(dependents(order, [term])) / masks[term].bit_count()

    return {term: masks[term] for term in sorted(masks, key=place)}


def _gate_and_door(alarm: Term, layout: dict[Term, Term], unrolled: Iterable[Term]) -> list[Term]:
    """The alarm's conjuncts that are fixed for a row, and those that cost little in a row."""
    order, conjuncts = walk([alarm]), _conjuncts(alarm)
    free = dependents(order + conjuncts, unrolled)
    counted = (term for term, bits in layout.items() if INNER in variables([bits]))
    inner = dependents(order + conjuncts, counted)
    fixed = [term for term in conjuncts if term not in inner and term not in free]
    cheap = [
        t for t in conjuncts if t in inner and t not in free and 6 * cost(walk([t])) < cost(order)
    ]
    return substitute([bv.all_of(fixed), bv.all_of(cheap)], layout)


def _where_active(goal: Term, picks: Mapping[Term, int]) -> list[Term]:
    guards, picked = _guards(goal), dependents(walk([goal]), picks)
    return [
        bv.all_of(each for each in guards.get(pick, [bv.FALSE]) if picked.isdisjoint([each, ~each]))
        for pick in picks
    ]


def plan(goal: Term, picks: Mapping[Term, int], most_input_bits: int) -> Plan | None:
    """The loops that try every input and every value of each pick; None if there are too many."""
    masks = _used_bits(goal)
    input_bits = sum(mask.bit_count() for term, mask in masks.items() if term not in picks)
    if input_bits > most_input_bits:
        return None
    counts = {term: count for term, count in picks.items() if term in masks}
    alarm = _alarm(goal, counts)
    usual = {term: counts[term] for term in variables([alarm]) if term in counts}
    rare = {term: count for term, count in counts.items() if term not in usual}
    unrolled = _unrolled_picks(usual)
    looped = {t: mask for t, mask in masks.items() if t not in rare and t not in unrolled[0]}
    bits = sum(mask.bit_count() for mask in looped.values())
    if bits > 62 or math.prod(rare.values()) > 1 << 30:
        return None
    layout = _lay_out(_innermost_first(looped, alarm))
    gate, door = _gate_and_door(alarm, layout, unrolled[0])
    copies = [substitute([alarm, goal], layout | values) for values in unrolled]
    alarm, goal = (bv.any_of(column) for column in zip(*copies, strict=True))
    active = _where_active(goal, rare)
    return Plan(gate, door, alarm, goal, rare, active, unrolled, layout, bits, input_bits)
