"""The arithmetic inside atomics, warp reductions and shuffles; the lifter adds their effects."""

import operator

from samebits.formats import F32
from samebits.semantics.ptx import floats, integers
from samebits.semantics.ptx.compare import BOOLEAN
from samebits.semantics.ptx.modifiers import instruction_nans
from samebits.semantics.ptx.types import Type
from samebits.terms import Term, bv, fp

ATOMIC_OPERATIONS = ("add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas")
SHUFFLE_MODES = ("up", "down", "bfly", "idx")


def combine(operation: str, type: Type, a: Term, b: Term, *, nan_wins: bool = False) -> Term:
    """`add`, `min`, `max`, `and`, `or` or `xor`, lane by lane (9.7.13.5, 9.7.13.12)."""
    format = type.format

    def lane(x: Term, y: Term) -> Term:
        if operation in ("min", "max"):
            if format is None:
                return integers.pick(operation, type.signed, x, y)
            return floats.pick(operation, nan_wins, format, x, y, instruction_nans(format))
        if operation == "add" and format is not None:
            return fp.add(format, x, y, nans=instruction_nans(format))
        result: Term = BOOLEAN.get(operation, operator.add)(x, y)
        return result

    return bv.concat(*map(lane, bv.split(a, type.lane_bits), bv.split(b, type.lane_bits)))


def atomic_update(operation: str, type: Type, in_global: Term, old: Term, *values: Term) -> Term:
    """What `atom` and `red` write back (9.7.13.5). Only in global memory does f32 flush."""
    value, zero = values[-1], bv.const(0, type.bits)
    if operation == "exch":
        return value
    if operation == "cas":
        return bv.select(bv.eq(old, values[0]), value, old)
    if operation == "inc":
        return bv.select(bv.uge(old, value), zero, old + 1)
    if operation == "dec":
        return bv.select(bv.eq(old, 0) | bv.ugt(old, value), value, old - 1)
    if type.format != F32:
        return combine(operation, type, old, value)

    def flushed(each: Term) -> Term:
        return bv.select(in_global, fp.flush(F32, each), each)

    return flushed(combine(operation, type, flushed(old), flushed(value)))


def shuffle_source(mode: str, lane: Term, offset: Term, limits: Term) -> tuple[Term, Term]:
    """The lane that `shfl` reads, and whether the one asked for was in range (9.7.9.6)."""
    offset, segment = offset & 31, limits >> 8 & 31
    first = lane & segment
    last = first | limits & 31 & ~segment
    source = {
        "up": lane - offset,
        "down": lane + offset,
        "bfly": lane ^ offset,
        "idx": first | offset & ~segment,
    }[mode]
    in_range = bv.sge(source, last) if mode == "up" else bv.sle(source, last)
    return bv.select(in_range, source, lane), in_range
