"""Constructors of the integer operators. Each returns a term equal to the one asked for.

Shifts by constants, masks and packing all become concatenations of slices, so a value that
travels through a register's bits comes out as the term that went in.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from samebits.terms import concrete
from samebits.terms.term import FALSE, TRUE, Op, Term, const, in_order, make

# How far a slice is pushed into its operand. It bounds the recursion, whatever the input.
_DEPTH = 24
# A mask with more runs of ones and zeros than this stays one operation.
_MOST_RUNS = 6
_BITWISE = (Op.AND, Op.OR, Op.XOR)
_LANE_WIDTHS = (8, 16, 32, 64)


def fold(op: Op, width: int, args: tuple[Term, ...], params: tuple[Any, ...] = ()) -> Term:
    """The node, or its value if all its operands are constants."""
    values = [arg.value for arg in args if arg.value is not None]
    if len(values) < len(args):
        return make(op, width, args, params)
    return const(concrete.apply(op, width, params, values, args[0].width), width)


def _ones(width: int) -> int:
    return (1 << width) - 1


def _same_width(a: Term, b: Term) -> int:
    if a.width != b.width:
        raise TypeError(f"operands of {a.width} and {b.width} bits: {a!r}, {b!r}")
    return a.width


def _picks_constants(term: Term) -> bool:
    return term.op is Op.SELECT and term.args[1].op is term.args[2].op is Op.CONST


def invert(a: Term) -> Term:
    if a.op is Op.NOT:
        return a.args[0]
    if a.op is Op.CONCAT:
        return concat([invert(part) for part in a.args])
    if _picks_constants(a):
        return select(a.args[0], invert(a.args[1]), invert(a.args[2]))
    return fold(Op.NOT, a.width, (a,))


def bitwise(op: Op, a: Term, b: Term) -> Term:
    width = _same_width(a, b)
    a, b = in_order(a, b)
    if a.value is not None:
        return fold(op, width, (a, b))
    if b.value == 0:
        return b if op is Op.AND else a
    if b.value == _ones(width):
        return a if op is Op.AND else b if op is Op.OR else invert(a)
    if a is b:
        return const(0, width) if op is Op.XOR else a
    for one, other in ((a, b), (b, a)):
        if one.op is Op.NOT and one.args[0] is other:
            return const(0 if op is Op.AND else -1, width)
        if one.op in _BITWISE and other in one.args:
            if op is one.op is Op.XOR:
                return one.args[one.args[0] is other]
            if Op.XOR not in (op, one.op):
                return one if op is one.op else other
        if _picks_constants(one) and other.value is not None:
            return select(one.args[0], *(bitwise(op, arm, other) for arm in one.args[1:]))
    sliced = _bitwise_by_slices(op, a, b)
    return make(op, width, (a, b)) if sliced is None else sliced


def fixed_bits(term: Term) -> tuple[int, int]:
    """The bits that are plainly zero, and those that are plainly one."""
    zeros = ones = low = 0
    for part in term.args if term.op is Op.CONCAT else (term,):
        if part.value is not None:
            ones |= part.value << low
            zeros |= (part.value ^ _ones(part.width)) << low
        low += part.width
    return zeros, ones


def _bitwise_by_slices(op: Op, a: Term, b: Term) -> Term | None:
    """The result as slices of the operands, if every bit is fixed in one of them."""
    if a.op is not Op.CONCAT and b.op not in (Op.CONCAT, Op.CONST):
        return None
    (a_zeros, a_ones), (b_zeros, b_ones) = fixed_bits(a), fixed_bits(b)
    a_fixed, b_fixed = a_zeros | a_ones, b_zeros | b_ones
    if a_fixed | b_fixed != _ones(a.width):
        return None
    edges = a_fixed ^ (a_fixed << 1) | b_fixed ^ (b_fixed << 1)
    edges |= (a_ones ^ (a_ones << 1)) & ~b_fixed | (b_ones ^ (b_ones << 1)) & ~a_fixed
    cuts = [0, *(bit for bit in range(1, a.width) if edges >> bit & 1), a.width]
    if len(cuts) - 1 > _MOST_RUNS * max(1, a.width // 32):
        return None
    return concat(
        [
            bitwise(op, extract(a, low, high - low), extract(b, low, high - low))
            for low, high in pairwise(cuts)
        ]
    )


def arithmetic(op: Op, a: Term, b: Term) -> Term:
    width = _same_width(a, b)
    if op in (Op.ADD, Op.MUL):
        a, b = in_order(a, b)
    if a.value is not None and b.value is not None:
        return fold(op, width, (a, b))
    if op is Op.SUB:
        if a is b:
            return const(0, width)
        if b.value is not None:
            return arithmetic(Op.ADD, a, const(-b.value, width))
    elif op is Op.ADD:
        if b.value is not None and a.op is Op.ADD and a.args[1].value is not None:
            return arithmetic(op, a.args[0], const(a.args[1].value + b.value, width))
        if fixed_bits(a)[0] | fixed_bits(b)[0] == _ones(width):
            return bitwise(Op.OR, a, b)
    elif op is Op.MUL and b.value == 0:
        return b
    elif b.value and b.value.bit_count() == 1:
        if op is Op.UREM:
            return bitwise(Op.AND, a, const(b.value - 1, width))
        places = const(b.value.bit_length() - 1, width)
        return shift(Op.SHL if op is Op.MUL else Op.LSHR, a, places)
    return make(op, width, (a, b))


def shift(op: Op, a: Term, amount: Term) -> Term:
    width = _same_width(a, amount)
    if a.value == 0 or amount.value == 0:
        return a
    if amount.value is None:
        return make(op, width, (a, amount))
    if op is Op.ASHR:
        places = min(amount.value, width - 1)
        return sext(extract(a, places, width - places), width)
    if amount.value >= width:
        return const(0, width)
    zeros, kept = const(0, amount.value), width - amount.value
    if op is Op.SHL:
        return concat([zeros, extract(a, 0, kept)])
    return concat([extract(a, amount.value, kept), zeros])


def compare(op: Op, a: Term, b: Term, depth: int = 3) -> Term:
    width = _same_width(a, b)
    if a is b:
        return TRUE if op is Op.EQ else FALSE
    if op is Op.EQ:
        a, b = in_order(a, b)
        if width == 1:
            return invert(bitwise(Op.XOR, a, b))
        if a.op is Op.CONCAT and b.value is not None and any(fixed_bits(a)):
            return _equal_by_parts(a, b)
        if depth and (by_arms := _equal_by_arms(a, b, depth - 1)) is not None:
            return by_arms
    if _picks_constants(a) and b.value is not None:
        return select(a.args[0], compare(op, a.args[1], b), compare(op, a.args[2], b))
    if op is Op.SLT and b.value == 0:
        return extract(a, width - 1, 1)
    if op is Op.SLT and a.value == _ones(width):
        return invert(extract(b, width - 1, 1))
    if op is Op.ULT:
        (a_zeros, a_least), (b_zeros, b_least) = fixed_bits(a), fixed_bits(b)
        if a_zeros ^ _ones(width) < b_least:
            return TRUE
        if a_least >= b_zeros ^ _ones(width):
            return FALSE
    if op is not Op.EQ and (narrow := _without_extension(op, a, b)) is not None:
        return narrow
    return fold(op, 1, (a, b))


def _equal_by_parts(a: Term, b: Term) -> Term:
    result, low = TRUE, 0
    for part in a.args:
        result = bitwise(Op.AND, result, compare(Op.EQ, part, extract(b, low, part.width)))
        low += part.width
    return result


def _equal_by_arms(a: Term, b: Term, depth: int) -> Term | None:
    """The equality of each arm, where one of the two is plainly true."""
    for one, other in ((a, b), (b, a)):
        if one.op is Op.SELECT:
            condition, yes, no = one.args
            alike = other.op is Op.SELECT and other.args[0] is condition
            first, second = other.args[1:] if alike else (other, other)
            if yes is first or no is second:
                arms = (compare(Op.EQ, *pair, depth) for pair in ((yes, first), (no, second)))
                return select(condition, *arms)
    return None


def significant_width(term: Term) -> int:
    """The width without the leading bits that are plainly zero."""
    return max(1, (fixed_bits(term)[0] ^ _ones(term.width)).bit_length())


def _without_extension(op: Op, a: Term, b: Term) -> Term | None:
    used = max(significant_width(a), significant_width(b))
    if used < a.width:
        return compare(Op.ULT, extract(a, 0, used), extract(b, 0, used))
    if a.op is b.op is Op.SEXT and a.args[0].width == b.args[0].width:
        return compare(op, a.args[0], b.args[0])
    return None


def select(condition: Term, a: Term, b: Term) -> Term:
    """`a` where the condition holds, else `b`."""
    width = _same_width(a, b)
    if condition.width != 1:
        raise TypeError(f"a condition has one bit, not {condition.width}")
    if condition.value is not None:
        return a if condition.value else b
    if condition.op is Op.NOT:
        condition, a, b = condition.args[0], b, a
    if a.op is Op.SELECT and a.args[0] is condition:
        a = a.args[1]
    if b.op is Op.SELECT and b.args[0] is condition:
        b = b.args[2]
    if a is b:
        return a
    if width == 1 and a.value is not None:
        return condition | b if a.value else ~condition & b
    if width == 1 and b.value is not None:
        return ~condition | a if b.value else condition & a
    if a.value == 1 and b.value == 0:
        return concat([condition, const(0, width - 1)])
    return make(Op.SELECT, width, (condition, a, b))


def sext(a: Term, width: int) -> Term:
    """Widen by copies of the top bit."""
    if width < a.width:
        raise TypeError(f"cannot extend {a.width} bits to {width}")
    if width == a.width:
        return a
    if a.width == 1:
        return select(a, const(-1, width), const(0, width))
    if significant_width(a) < a.width:
        return concat([a, const(0, width - a.width)])
    return fold(Op.SEXT, width, a.args if a.op is Op.SEXT else (a,))


def extract(a: Term, low: int, width: int, depth: int = _DEPTH) -> Term:
    """The `width` bits from bit `low` up."""
    if low < 0 or width < 1 or low + width > a.width:
        raise TypeError(f"{a.width} bits have no {width} bits from bit {low}")
    if width == a.width:
        return a
    if a.value is not None:
        return const(a.value >> low, width)
    if depth <= 0 or not a.args:
        return make(Op.EXTRACT, width, (a,), (low,))
    return a.remember((low, width), lambda: _push_slice(a, low, width, depth - 1))


def _push_slice(a: Term, low: int, width: int, depth: int) -> Term:
    def part(term: Term) -> Term:
        return extract(term, low, width, depth)

    if a.op is Op.EXTRACT:
        return extract(a.args[0], a.params[0] + low, width, depth)
    if a.op is Op.CONCAT:
        pieces, start = [], 0
        for arg in a.args:
            first, last = max(low, start), min(low + width, start + arg.width)
            if first < last:
                pieces.append(extract(arg, first - start, last - first, depth))
            start += arg.width
        return concat(pieces, depth)
    if a.op is Op.SEXT:
        inner = a.args[0]
        first = min(low, inner.width - 1)
        return sext(extract(inner, first, min(low + width, inner.width) - first, depth), width)
    if a.op is Op.NOT:
        return invert(part(a.args[0]))
    if a.op in _BITWISE:
        return bitwise(a.op, part(a.args[0]), part(a.args[1]))
    # Only whole lanes go further: a float's sign and magnitude must stay recognisable.
    whole_lane = width in _LANE_WIDTHS and low % width == 0
    if a.op is Op.SELECT and (whole_lane or _picks_constants(a)):
        return select(a.args[0], part(a.args[1]), part(a.args[2]))
    if a.op in (Op.ADD, Op.SUB, Op.MUL) and whole_lane and low == 0:
        return arithmetic(a.op, part(a.args[0]), part(a.args[1]))
    return make(Op.EXTRACT, width, (a,), (low,))


def concat(parts: Sequence[Term], depth: int = _DEPTH) -> Term:
    """The parts side by side, lowest first."""
    merged: list[Term] = []
    for whole in parts:
        for part in whole.args if whole.op is Op.CONCAT else (whole,):
            while merged and (joined := _join(merged[-1], part, depth)) is not None:
                merged.pop()
                part = joined
            merged.append(part)
    if len(merged) == 1:
        return merged[0]
    return make(Op.CONCAT, sum(part.width for part in merged), tuple(merged))


def _join(low: Term, high: Term, depth: int) -> Term | None:
    """One term for two neighbouring parts, where there is one that is no concatenation."""
    width = low.width + high.width
    joined = None
    if low.value is not None and high.value is not None:
        joined = const(low.value | high.value << low.width, width)
    elif depth <= 0:
        return None
    elif high.op is Op.EXTRACT and (start := high.params[0] - low.width) >= 0:
        if extract(high.args[0], start, low.width, depth - 1) is low:
            joined = extract(high.args[0], start, width, depth - 1)
    elif low.op is high.op is Op.SELECT and low.args[0] is high.args[0]:
        # Halving the depth keeps a chain of selects with shared arms from exploding.
        arms = [concat([low.args[arm], high.args[arm]], depth // 2) for arm in (1, 2)]
        joined = select(low.args[0], *arms)
    return None if joined is None or joined.op is Op.CONCAT else joined
