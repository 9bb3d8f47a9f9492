"""Lifts barriers, and the instructions by which the threads of a warp exchange values."""

from collections.abc import Iterator

from samebits.errors import Unsupported
from samebits.lift.program import Ballot, Barrier, Shuffle, Slot, Special
from samebits.lift.ptx.context import WARP_SIZE, Context
from samebits.lift.ptx.decode import Modifiers
from samebits.semantics.ptx.collective import SHUFFLE_MODES, combine, shuffle_source
from samebits.terms import Term, bv, fp


def _ballot(context: Context, predicate: Term, members: Term | None) -> Term:
    result = context.temporary(32)
    context.step(Ballot(predicate & context.guard, result, members))
    return result


def _from_lane(context: Context, value: Term, lane: Term, members: Term | None) -> Term:
    result = context.temporary(value.width)
    context.step(Shuffle((Slot(value),), lane, (Slot(result),), members))
    return result


def _from_each_lane(
    context: Context, value: Term, present: Term, members: Term
) -> Iterator[tuple[Term, Term]]:
    """For each lane, whether it takes part, and its value if so."""
    own = context.special(Special.LANE)
    for lane in range(WARP_SIZE):
        takes_part = bv.bit(present, lane)
        source = bv.select(takes_part, bv.const(lane, 32), own)
        yield takes_part, _from_lane(context, value, source, members)


def barrier(context: Context) -> None:
    """`bar` and `barrier` (9.7.13.1-2)."""
    modifiers = Modifiers(context.instruction)
    if modifiers.take(("warp",)):
        (members,) = modifiers.finish(1, ignoring=("sync",))
        _ballot(context, bv.TRUE, context.word(members))
        return
    kind = modifiers.need(("sync", "arrive", "red"))
    aligned = bool(modifiers.take(("aligned",))) or context.instruction.opcode == "bar"
    if kind != "red":
        name, *threads = map(context.word, modifiers.finish(1, 2, ignoring=("cta",)))
        context.step(
            Barrier(name, threads[0] if threads else None, waits=kind == "sync", aligned=aligned)
        )
        return
    operation = modifiers.need(("popc", "and", "or"))
    destination, *numbers, source = modifiers.finish(3, 4, ignoring=("cta", "u32", "pred"))
    name, *threads = map(context.word, numbers)
    predicate, count = context.predicate(source), context.temporary(32)
    counted = ~predicate if operation == "and" else predicate
    context.step(Barrier(name, threads[0] if threads else None, counted, count, aligned=aligned))
    context.write(
        destination, {"popc": count, "and": bv.eq(count, 0), "or": bv.ne(count, 0)}[operation]
    )
    context.step()


def shuffle(context: Context) -> None:
    modifiers = Modifiers(context.instruction)
    synchronised, mode = bool(modifiers.take(("sync",))), modifiers.need(SHUFFLE_MODES)
    destination, *sources = modifiers.finish(4 + synchronised, ignoring=("b32",))
    value, offset, limits, *members = map(context.word, sources)
    lane, in_range = shuffle_source(mode, context.special(Special.LANE), offset, limits)
    result = _from_lane(context, value, lane, members[0] if members else None)
    context.write_pair(destination, result, in_range)
    context.step()


def vote(context: Context) -> None:
    """9.7.13.8-9"""
    modifiers = Modifiers(context.instruction)
    synchronised = bool(modifiers.take(("sync",)))
    mode = modifiers.need(("all", "any", "uni", "ballot"))
    destination, source, *mask = modifiers.finish(2 + synchronised, ignoring=("b32", "pred"))
    predicate, members = context.predicate(source), context.word(mask[0]) if mask else None
    if mode == "ballot":
        result = _ballot(context, predicate, members)
    elif mode == "any":
        result = bv.ne(_ballot(context, predicate, members), 0)
    else:
        result = bv.eq(_ballot(context, ~predicate, members), 0)
        if mode == "uni":
            result |= bv.eq(_ballot(context, predicate, members), 0)
    context.write(destination, result)
    context.step()


def active_mask(context: Context) -> None:
    (destination,) = Modifiers(context.instruction).finish(1, ignoring=("b32",))
    context.write(destination, _ballot(context, bv.TRUE, None))
    context.step()


def elect(context: Context) -> None:
    destination, members = Modifiers(context.instruction).finish(2, ignoring=("sync",))
    context.assumptions.add("elect.sync, which may pick any lane, picks the lowest")
    leader = bv.ctz(_ballot(context, bv.TRUE, context.word(members)))
    context.write_pair(destination, leader, bv.eq(leader, context.special(Special.LANE)))
    context.step()


def match(context: Context) -> None:
    """9.7.13.10"""
    modifiers = Modifiers(context.instruction)
    mode, type = modifiers.need(("any", "all")), modifiers.type()
    destination, source, mask = modifiers.finish(3, ignoring=("sync",))
    if type.name not in ("b32", "b64"):
        raise Unsupported(context.instruction.mnemonic)
    value, members = context.read(source, type), context.word(mask)
    present = _ballot(context, bv.TRUE, members)
    lanes = _from_each_lane(context, value, present, members)
    alike = bv.concat(*(takes_part & bv.eq(other, value) for takes_part, other in lanes))
    if mode == "any":
        context.write(destination, alike)
    else:
        unanimous = bv.eq(alike, present)
        context.write_pair(destination, bv.select(unanimous, present, bv.const(0, 32)), unanimous)
    context.step()


def reduce(context: Context) -> None:
    """`redux.sync` (9.7.13.12)."""
    modifiers = Modifiers(context.instruction)
    operation, type = modifiers.need(("add", "min", "max", "and", "or", "xor")), modifiers.type()
    absolute, nan_wins = modifiers.take(("abs",)), bool(modifiers.take(("NaN",)))
    destination, source, mask = modifiers.finish(3, ignoring=("sync",))
    if type.name not in ("b32", "u32", "s32", "f32"):
        raise Unsupported(context.instruction.mnemonic)
    value, members = context.read(source, type), context.word(mask)
    if absolute and type.format:
        value = fp.absolute(type.format, value)
    present = _ballot(context, bv.TRUE, members)
    # The other operations are not changed by meeting the thread's own value twice.
    total = bv.const(0, 32) if operation in ("add", "xor") else value
    for takes_part, other in _from_each_lane(context, value, present, members):
        total = bv.select(
            takes_part, combine(operation, type, total, other, nan_wins=nan_wins), total
        )
    context.write(destination, total)
    context.step()
