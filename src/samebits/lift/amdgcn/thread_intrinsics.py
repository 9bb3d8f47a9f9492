"""The llvm.amdgcn intrinsics that see the launch, other lanes or buffers."""

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial

from samebits.errors import Unsupported
from samebits.lift.amdgcn import launch
from samebits.lift.llvm.hooks import TargetCall
from samebits.lift.program import (
    LOCAL_WINDOW,
    SHARED_WINDOW,
    Atomic,
    Ballot,
    Barrier,
    Exit,
    Load,
    Shuffle,
    Slot,
    Space,
    Special,
    Store,
)
from samebits.semantics.amdgcn import Mode, lanes
from samebits.semantics.amdgcn.memory import atomic_update, buffer_pieces
from samebits.terms import Term, bv, fp, freedom

_NO_EFFECT = (
    *("s.wait", "s.nop", "s.sleep", "s.setprio", "s.barrier.signal", "s.dcache", "s.prefetch"),
    *("sched.", "iglp.opt", "wave.barrier", "buffer.wbinvl1", "buffer.wbl2", "buffer.inv"),
)
_BUFFER = re.compile(r"(raw|struct)(?:\.ptr)?\.buffer\.(load|store|atomic\.(\w+))")
_SWIZZLED = 8
_REDUCTIONS: dict[str, Callable[[Term, Term], Term]] = {
    "add": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": bv.smin,
    "max": bv.smax,
    "umin": bv.umin,
    "umax": bv.umax,
}
# The predicates of llvm.amdgcn.icmp and fcmp, by LLVM's numbers.
_INTEGER_TESTS = (bv.eq, bv.ne, bv.ugt, bv.uge, bv.ult, bv.ule, bv.sgt, bv.sge, bv.slt, bv.sle)
_FLOAT_TESTS = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true"


def lift(name: str, call: TargetCall, mode: Mode, arguments: Sequence[Term]) -> Term | None:
    if name.startswith(_NO_EFFECT) and not call.result_widths:
        return None
    if buffer := _BUFFER.fullmatch(name):
        return _buffer(buffer, call, mode, list(arguments))
    if name == "ds.bpermute":
        source = arguments[0] >> 2
        if mode.processor.major in (10, 11):
            source = _lane(call) & 32 | source & 31
        return _or_zero(*_shuffle(call, arguments[1], source))
    if name == "ds.permute":
        span = 32 if mode.processor.major in (10, 11) else call.warp_size
        return _forward_permute(call, span, *arguments)
    if name not in _LIFTERS:
        raise Unsupported(f"{call.name} is not modelled")
    return _LIFTERS[name](call, *arguments)


def _lane(call: TargetCall) -> Term:
    return call.builder.special(Special.LANE)


def _special(which: Special, call: TargetCall) -> Term:
    return call.builder.special(which)


def _hidden_arguments(call: TargetCall) -> Term:
    fields = (
        (offset, launch.hidden_argument(kind, call.builder.special))
        for kind, offset in launch.HIDDEN_OFFSETS.items()
    )
    return call.preset("the hidden arguments", launch.words_of(fields, launch.HIDDEN_BYTES))


def _dispatch_packet(call: TargetCall) -> Term:
    fields = launch.dispatch_packet(call.builder.special)
    return call.preset("the dispatch packet", launch.words_of(fields, launch.PACKET_BYTES))


def _queue(call: TargetCall) -> Term:
    return call.preset("the queue", launch.words_of(launch.QUEUE, launch.QUEUE_BYTES))


def _barrier(call: TargetCall, name: Term | None = None) -> None:
    if name is not None and ~name is not bv.const(0, name.width):
        raise Unsupported("a named barrier is not modelled")
    call.builder.emit(effect=Barrier())


def _ballot(call: TargetCall, bit: Term) -> Term:
    mask = call.builder.temporary(call.warp_size)
    call.builder.emit(effect=Ballot(bit, mask))
    return mask


def _vote(call: TargetCall, bit: Term) -> Term:
    return bv.resize(_ballot(call, bit), call.result_widths[0])


def _vote_on_floats(call: TargetCall, a: Term, b: Term, _: Term) -> Term:
    format = call.argument_types[0].format
    if format is None:
        raise TypeError
    return _vote(call, fp.compare(format, _FLOAT_TESTS.split()[call.constant(2)], a, b))


def _shuffle(call: TargetCall, value: Term, source: Term) -> tuple[Term, Term]:
    """A value as another lane has it, and whether that lane is active."""
    parts = bv.split(value, 32) if value.width > 64 else [value]
    results = [call.builder.temporary(part.width) for part in parts]
    absent = call.builder.temporary(1)
    slots = (Slot(results[0], absent), *map(Slot, results[1:]))
    call.builder.emit(effect=Shuffle(tuple(map(Slot, parts)), source, slots))
    return bv.concat(*results), ~absent


def _or_zero(value: Term, valid: Term) -> Term:
    return bv.select(valid, value, bv.const(0, value.width))


def _read_lane(call: TargetCall, value: Term, source: Term) -> Term:
    moved, active = _shuffle(call, value, source)
    return bv.select(active, moved, freedom.any_bits(value.width))


def _read_first_lane(call: TargetCall, value: Term) -> Term:
    if value.value is not None:
        return value
    return _shuffle(call, value, bv.trunc(bv.ctz(_ballot(call, bv.TRUE)), 32))[0]


def _write_lane(call: TargetCall, value: Term, lane: Term, old: Term) -> Term:
    return bv.select(bv.eq(_lane(call), lane & call.warp_size - 1), value, old)


def _update_dpp(call: TargetCall, old: Term, value: Term, *_: Term) -> Term:
    control, rows, banks, zero_fills = (
        call.constant(len(call.arguments) - n) for n in (4, 3, 2, 1)
    )
    source, exists = lanes.dpp_source(control, _lane(call))
    moved, active = _shuffle(call, value, source)
    valid = exists & active
    writes = lanes.dpp_writes(rows, banks, _lane(call)) & (valid | bv.boolean(bool(zero_fills)))
    return bv.select(writes, _or_zero(moved, valid), old)


def _permute_row(
    crosses: bool, call: TargetCall, old: Term, value: Term, low: Term, high: Term, *flags: Term
) -> Term:
    fetches_inactive, zero_fills = flags
    source = lanes.permlane16_source(low, high, _lane(call), crosses=crosses)
    moved, active = _shuffle(call, value, source)
    otherwise = bv.select(fetches_inactive, freedom.any_bits(old.width), _or_zero(old, ~zero_fills))
    return bv.select(active, moved, otherwise)


def _swap_rows(
    distance: int, call: TargetCall, first: Term, second: Term, _: Term, zero_fills: Term
) -> Term:
    upper = bv.ne(_lane(call) & distance, 0)
    outgoing = bv.select(upper, first, second)
    moved, active = _shuffle(call, outgoing, _lane(call) ^ distance)
    moved = bv.select(active, moved, _or_zero(outgoing, ~zero_fills))
    return bv.concat(bv.select(upper, moved, first), bv.select(upper, second, moved))


def _forward_permute(call: TargetCall, span: int, address: Term, value: Term) -> Term:
    received, lane = bv.const(0, 32), _lane(call)
    for sender in range(span):
        sent, active = _shuffle(call, bv.concat(value, address >> 2), lane & -span | sender)
        bits, target = bv.split(sent, 32)
        received = bv.select(active & bv.eq((target ^ lane) & span - 1, 0), bits, received)
    return received


def _reduce(combine: Callable[[Term, Term], Term], call: TargetCall, value: Term, _: Term) -> Term:
    """Over the active lanes."""
    total = value
    for distance in range(1, call.warp_size):
        other, active = _shuffle(call, value, _lane(call) ^ distance)
        total = bv.select(active, combine(total, other), total)
    return total


def _make_resource(_: TargetCall, base: Term, stride: Term, records: Term, flags: Term) -> Term:
    return bv.concat(bv.trunc(base, 48), stride, bv.trunc(records, 32), flags)


def _buffer(
    form: re.Match[str], call: TargetCall, mode: Mode, arguments: list[Term]
) -> Term | None:
    index = arguments.pop(-4) if form[1] == "struct" else None
    *data, resource, offset, scalar_offset, _ = arguments
    if call.constant(len(call.arguments) - 1) & _SWIZZLED and mode.processor.major < 12:
        raise Unsupported("a swizzled buffer is not modelled")
    width = data[0].width if data else sum(call.result_widths)
    sizes = [width // 8] if form[3] else [4] * (width // 32) + [width % 32 // 8] * bool(width % 32)
    if width % 8 or sizes[-1] == 3:
        raise Unsupported(f"{call.name} is not modelled")
    pieces = buffer_pieces(mode, bv.split(resource, 32), index, offset, scalar_offset, sizes)
    words = [call.builder.temporary(8 * size) for size in sizes]
    zeros = [(word, bv.const(0, word.width)) for word in words]
    for piece in pieces:
        if form[2] == "load":
            load = Load(Space.GLOBAL, piece.address, tuple(map(Slot, words[piece.words])), 1)
            call.builder.emit(zeros[piece.words], load, piece.in_range)
        elif form[2] == "store":
            values = [Slot(bv.extract(data[0], 32 * n, 8 * size)) for n, size in enumerate(sizes)]
            store = Store(Space.GLOBAL, piece.address, tuple(values[piece.words]), 1)
            call.builder.emit(effect=store, guard=piece.in_range)
        else:
            (old,), type = words, str(call.argument_types[0].format or "")
            if form[3] == "cmpswap":
                update = bv.select(bv.eq(old, data[1]), data[0], old)
            else:
                update = atomic_update(mode, form[3], type, old, data[0], lds=False)
            call.builder.emit(
                zeros, Atomic(Space.GLOBAL, piece.address, old, update), piece.in_range
            )
    return bv.concat(*words) if call.result_widths else None


_LIFTERS: dict[str, Callable[..., Term | None]] = {
    **{f"workitem.id.{a}": partial(_special, s) for a, s in zip("xyz", launch.THREAD, strict=True)},
    **{f"workgroup.id.{a}": partial(_special, s) for a, s in zip("xyz", launch.BLOCK, strict=True)},
    "wave.id": partial(_special, Special.WARP),
    "wavefrontsize": lambda call: bv.const(call.warp_size, 32),
    "implicitarg.ptr": _hidden_arguments,
    "dispatch.ptr": _dispatch_packet,
    "queue.ptr": _queue,
    "is.shared": lambda _, address: bv.eq(address >> 32, SHARED_WINDOW >> 32),
    "is.private": lambda _, address: bv.eq(address >> 32, LOCAL_WINDOW >> 32),
    "s.barrier": _barrier,
    "s.barrier.wait": _barrier,
    "endpgm": lambda call: call.builder.end(Exit()),
    "ballot": _vote,
    "icmp": lambda call, a, b, _: _vote(call, _INTEGER_TESTS[call.constant(2) - 32](a, b)),
    "fcmp": _vote_on_floats,
    "inverse.ballot": lambda call, mask: bv.bit(bv.lshr(mask, _lane(call)), 0),
    "mbcnt.lo": lambda call, mask, start: lanes.count_below(mask, start, _lane(call), high=False),
    "mbcnt.hi": lambda call, mask, start: lanes.count_below(mask, start, _lane(call), high=True),
    "readlane": _read_lane,
    "readfirstlane": _read_first_lane,
    "writelane": _write_lane,
    "update.dpp": _update_dpp,
    "mov.dpp": lambda call, value, *_: _update_dpp(call, freedom.any_bits(value.width), value),
    "mov.dpp8": lambda call, value, _: _or_zero(
        *_shuffle(call, value, lanes.dpp8_source(call.constant(1), _lane(call)))
    ),
    "ds.swizzle": lambda call, value, _: _or_zero(
        *_shuffle(call, value, lanes.swizzle_source(call.constant(1), _lane(call)))
    ),
    "permlane16": partial(_permute_row, False),
    "permlanex16": partial(_permute_row, True),
    "permlane64": lambda call, value: _read_lane(call, value, _lane(call) ^ 32),
    "permlane16.swap": partial(_swap_rows, 16),
    "permlane32.swap": partial(_swap_rows, 32),
    **{f"wave.reduce.{name}": partial(_reduce, combine) for name, combine in _REDUCTIONS.items()},
    "make.buffer.rsrc": _make_resource,
}
