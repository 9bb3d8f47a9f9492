"""What a target must keep of the source's effects, beside its results and what memory ends with.

It may not store where the source does not, since another thread may own that byte, nor load from
where the source gives no sign that there is memory, nor read its own stores through a cache that
they do not reach. Volatile accesses keep their order and values, and a trap stays one. Each demand
is one more result lane, so that it may depend on the source's choices.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from samebits.ir.attributes import attribute_table
from samebits.ir.literals import bare_name
from samebits.ir.module import Function
from samebits.lift.program import Atomic, Load, Space
from samebits.lift.symbolic import Access
from samebits.lift.symbolic.memory import choose, is_in_variable
from samebits.terms import Lane, Term, bv, freedom
from samebits.verify.behaviour import Named
from samebits.verify.sides import Sides, describe, format_of

# Compilers widen a load to its alignment, and no page ends inside such a piece.
_PIECE_BYTES = 16
_COUNT_BITS = 16
_MOST_CONDITIONAL = 32  # Volatile accesses that are told apart where not all of them happen.
_NEVER_VOLATILE = (Space.LOCAL, Space.CONSTANT)

_Lanes = Iterator[tuple[Named, Named]]


def pointer_attributes(function: Function) -> dict[str, dict[str, str]]:
    parameters = function.header.parameters
    return {f"%{bare_name(each.name)}": attribute_table(each.attributes) for each in parameters}


def with_effects(both: Sides, function: Function) -> Sides:
    """The sides, held to the effects of `function`, which is the source."""
    lanes = [
        *_volatile(both),
        *_extra_stores(both),
        *_extra_loads(both, function),
        *_stale_loads(both),
    ]
    if (traps := both.summaries[0].traps) is not bv.FALSE:
        stops = both.summaries[1].traps | both.summaries[1].exits
        both = _up_to_traps(both, traps, stops)
        lanes = [(_excused(ours, traps), theirs) for ours, theirs in lanes]
        complaint = "only one of the two sides traps"
        lanes.append((Named("", traps), Named("", stops, complaint=complaint)))
    lanes.sort(key=lambda pair: bool(pair[1].complaint))
    source, target = (
        replace(side, results=[*side.results, *(pair[index] for pair in lanes)])
        for index, side in enumerate((both.source, both.target))
    )
    return replace(both, source=source, target=target)


def _excused(lane: Named, traps: Term) -> Named:
    return lane._replace(poison=lane.poison | traps)


def _up_to_traps(both: Sides, traps: Term, stops: Term) -> Sides:
    """Where the source traps it is defined, though it has no results."""
    undefined = both.summaries[0].undefined & ~traps | both.unexplored
    results = [_excused(lane, traps) for lane in both.source.results]
    return replace(
        both,
        source=replace(both.source, results=results, undefined=undefined),
        target=replace(both.target, undefined=both.target.undefined & ~stops),
    )


def _only_where(allowed: Term, happens: Term, complaint: str) -> _Lanes:
    if happens & ~allowed is not bv.FALSE:
        yield Named("", bv.FALSE, allowed), Named("", happens, complaint=complaint)


def _by_place(accesses: Iterable[Access]) -> Iterator[tuple[Access, Term]]:
    """The first access to each place, and when there is any."""
    places: dict[range, list[Access]] = defaultdict(list)
    for access in accesses:
        places[access.span].append(access)
    return ((same[0], bv.any_of(each.condition for each in same)) for same in places.values())


def _extra_stores(both: Sides) -> _Lanes:
    ours, theirs = ([each for each in side.accesses if each.writes] for side in both.summaries)
    allowed: dict[int, Term] = defaultdict(lambda: bv.FALSE)
    for access, happens in _by_place(ours):
        for address in access.span:
            allowed[address] |= happens
    # A narrow atomic update is made on its whole word, and changes only its own part.
    for access, happens in _by_place(a for a in theirs if not isinstance(a.effect, Atomic)):
        place = describe(access.address, both.bases)
        complaint = f"line {access.line} stores to {place}, which the source leaves alone"
        yield from _only_where(bv.all_of(allowed[at] for at in access.span), happens, complaint)


def _extra_loads(both: Sides, function: Function) -> _Lanes:
    def pieces(start: int, size: int, align: int) -> range:
        align = max(align, _PIECE_BYTES)
        return range(start - start % align, start + size + -(start + size) % align, _PIECE_BYTES)

    allowed: dict[int, Term] = defaultdict(lambda: bv.FALSE)
    for access in both.summaries[0].accesses:
        for piece in pieces(access.address, access.size, access.align):
            allowed[piece] |= access.condition
    promised = [
        range(start - _PIECE_BYTES + 1, start + int(size))
        for name, stated in pointer_attributes(function).items()
        if (size := stated.get("dereferenceable") or stated.get("dereferenceable_or_null"))
        if (start := both.starts.get(name))
    ]
    loads = (each for each in both.summaries[1].accesses if not each.writes)
    for access, happens in _by_place(each for each in loads if not is_in_variable(each.address)):
        needed = pieces(access.address, access.size, 1)
        is_there = bv.all_of(allowed[at] for at in needed if not any(at in p for p in promised))
        place = describe(access.address, both.bases)
        complaint = f"line {access.line} loads from {place}, where there may be no memory"
        yield from _only_where(is_there, happens, complaint)


def _stale_loads(both: Sides) -> _Lanes:
    ours, theirs = (dict(_stale(side.accesses)) for side in both.summaries)
    for access, happens in theirs.items():
        complaint = f"line {access.line} reads what was stored through a cache that is not coherent"
        yield from _only_where(bv.any_of(ours.values()), happens, complaint)


def _stale(accesses: Sequence[Access]) -> Iterator[tuple[Access, Term]]:
    written: dict[int, Term] = defaultdict(lambda: bv.FALSE)
    for access in accesses:
        if access.writes:
            for address in access.span:
                written[address] |= access.condition
        elif isinstance(access.effect, Load) and not access.effect.is_coherent:
            yield access, access.condition & bv.all_of(written[at] for at in access.span)


def _is_volatile(access: Access) -> bool:
    effect = access.effect
    return (
        not isinstance(effect, Atomic)
        and effect.is_volatile
        and effect.space not in _NEVER_VOLATILE
    )


def _volatile(both: Sides) -> _Lanes:
    """An access is known by its first byte, since the target may split it in any order."""
    ours, theirs = ([each for each in s.accesses if _is_volatile(each)] for s in both.summaries)
    plain = {
        (address, each.writes)
        for each in both.summaries[0].accesses
        if ours and not _is_volatile(each)
        for address in each.span
    }
    firsts = {(each.address, each.writes): each for each in reversed(ours)}
    for key, first in sorted(firsts.items(), key=lambda item: item[0]):
        name = (
            f"volatile {'store to' if first.writes else 'load from'} {describe(key[0], both.bases)}"
        )
        wanted, made = (_touching(side, *key) for side in (ours, theirs))
        if first.writes:
            yield from _stores(first, both.summaries[0].accesses, theirs, name)
        elif key in plain:
            for count in range(min(len(wanted), _MOST_CONDITIONAL)):
                is_enough, happens = bv.ule(_count(wanted), count), bv.eq(_count(made), count)
                yield from _only_where(is_enough, happens, f"a {name} is missing")
    # The target's plain accesses may look volatile, so only the other places have a known order.
    yield from _order([key for key in firsts if key not in plain], ours, theirs)


def _touching(accesses: Sequence[Access], address: int, writes: bool) -> list[Access]:
    return [each for each in accesses if each.writes == writes and address in each.span]


def _count(accesses: Sequence[Access]) -> Term:
    return sum((bv.zext(a.condition, _COUNT_BITS) for a in accesses), bv.const(0, _COUNT_BITS))


def _sequence(events: Iterable[tuple[Term, Lane]], absent: Lane, length: int) -> list[Lane]:
    """The first values of those whose conditions hold."""
    result, count = [absent] * length, bv.const(0, _COUNT_BITS)
    for condition, value in events:
        places = range(_MOST_CONDITIONAL) if count.value is None else [count.value]
        for place in (place for place in places if place < length):
            result[place] = choose(condition & bv.eq(count, place), value, result[place])
        count += bv.zext(condition, _COUNT_BITS)
    return result


def _length(conditions: Sequence[Sequence[Term]]) -> int:
    """How many of each side's events are compared."""
    most = max(map(len, conditions))
    is_sure = all(condition is bv.TRUE for side in conditions for condition in side)
    return most if is_sure else min(most, _MOST_CONDITIONAL)


def _stores(first: Access, source: Sequence[Access], theirs: Sequence[Access], name: str) -> _Lanes:
    """The values stored to one place. A plain store among them is one that may be dropped."""
    ours = [
        each
        if _is_volatile(each)
        else each._replace(condition=each.condition & freedom.any_bits(1))
        for each in source
        if each.stored and each.address < first.span.stop and first.address < each.span.stop
    ]
    stores = [_touching(side, first.address, True) for side in (ours, theirs)]
    length = _length([[each.condition for each in side] for side in stores])
    wanted, made = map(_count, stores)
    if wanted is not made:
        yield Named("", wanted), Named("", made, complaint=f"a {name} is missing, or added")

    def values(accesses: Sequence[Access]) -> Iterator[Lane]:
        absent = Lane(bv.const(0, 8), bv.TRUE)
        columns = (
            _sequence(_bytes_at(_touching(accesses, at, True), at), absent, length)
            for at in first.span[:8]
        )
        for parts in zip(*columns, strict=True):
            yield Lane(bv.concat(*(p.bits for p in parts)), bv.any_of(p.poison for p in parts))

    for number, (a, b) in enumerate(zip(values(ours), values(theirs), strict=True), start=1):
        label, kind = f"{name}, number {number}", format_of(a.bits, {})
        yield Named(label, a.bits, a.poison, kind), Named(label, b.bits, format=kind)


def _bytes_at(stores: Sequence[Access], address: int) -> Iterator[tuple[Term, Lane]]:
    for each in stores:
        if each.stored:
            bits = bv.extract(each.stored.bits, 8 * (address - each.address), 8)
            yield each.condition, Lane(bits, each.stored.poison)


def _order(
    keys: Sequence[tuple[int, bool]], ours: Sequence[Access], theirs: Sequence[Access]
) -> _Lanes:
    numbers = {key: bv.const(n, _COUNT_BITS) for n, key in enumerate(keys, start=1)}
    events = [
        [
            (each.condition, Lane(numbers[address, each.writes]))
            for each in accesses
            for address in each.span
            if (address, each.writes) in numbers
        ]
        for accesses in (ours, theirs)
    ]
    length = _length([[condition for condition, _ in side] for side in events])
    a, b = (_sequence(side, Lane(bv.const(0, _COUNT_BITS)), length) for side in events)
    complaint = "the volatile accesses are not those of the source, in their order"
    for wanted, made in zip(a, b, strict=True):
        if wanted != made:
            yield Named("", wanted.bits), Named("", made.bits, complaint=complaint)
