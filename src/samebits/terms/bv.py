"""Integer and boolean operations on terms. All are total; none knows about poison."""

from collections.abc import Iterable
from functools import reduce

from samebits.terms import simplify
from samebits.terms.simplify import extract as extract
from samebits.terms.simplify import select as select
from samebits.terms.simplify import sext as sext
from samebits.terms.term import FALSE as FALSE
from samebits.terms.term import TRUE as TRUE
from samebits.terms.term import Op, Term
from samebits.terms.term import const as const
from samebits.terms.term import var as var


def _like(a: Term, b: Term | int) -> Term:
    return const(b, a.width) if isinstance(b, int) else b


def boolean(value: bool) -> Term:
    return TRUE if value else FALSE


def all_of(conditions: Iterable[Term]) -> Term:
    return reduce(Term.__and__, conditions, TRUE)


def any_of(conditions: Iterable[Term]) -> Term:
    return reduce(Term.__or__, conditions, FALSE)


def disjuncts(condition: Term) -> list[Term]:
    """The smallest conditions whose `any_of` is this one."""
    found: dict[Term, None] = {}
    seen, stack = {FALSE}, [condition]
    while stack:
        term = stack.pop()
        if term in seen:
            continue
        seen.add(term)
        if term.op is Op.OR:
            stack += term.args
        elif term.op is Op.NOT and term.args[0].op is Op.AND:
            stack += [~part for part in term.args[0].args]
        else:
            found[term] = None
    return list(found)


def implies(premise: Term, conclusion: Term) -> Term:
    return ~premise | conclusion


def eq(a: Term, b: Term | int) -> Term:
    return simplify.compare(Op.EQ, a, _like(a, b))


def ne(a: Term, b: Term | int) -> Term:
    return ~eq(a, b)


def ult(a: Term, b: Term | int) -> Term:
    return simplify.compare(Op.ULT, a, _like(a, b))


def ugt(a: Term, b: Term | int) -> Term:
    return ult(_like(a, b), a)


def ule(a: Term, b: Term | int) -> Term:
    return ~ugt(a, b)


def uge(a: Term, b: Term | int) -> Term:
    return ~ult(a, b)


def slt(a: Term, b: Term | int) -> Term:
    return simplify.compare(Op.SLT, a, _like(a, b))


def sgt(a: Term, b: Term | int) -> Term:
    return slt(_like(a, b), a)


def sle(a: Term, b: Term | int) -> Term:
    return ~sgt(a, b)


def sge(a: Term, b: Term | int) -> Term:
    return ~slt(a, b)


def bit(a: Term, index: int) -> Term:
    return extract(a, index, 1)


def top_bit(a: Term) -> Term:
    return extract(a, a.width - 1, 1)


def concat(*parts: Term) -> Term:
    """The parts side by side, the lowest first."""
    return simplify.concat(parts)


def split(a: Term, width: int) -> list[Term]:
    """The pieces of `width` bits, the lowest first."""
    return [extract(a, low, width) for low in range(0, a.width, width)]


def insert(a: Term, low: int, part: Term) -> Term:
    """`a` with `part` in place of its bits from `low` up."""
    high = low + part.width
    below = [extract(a, 0, low)] if low else []
    above = [extract(a, high, a.width - high)] if high != a.width else []
    return concat(*below, part, *above)


def zext(a: Term, width: int) -> Term:
    return a if width == a.width else concat(a, const(0, width - a.width))


def trunc(a: Term, width: int) -> Term:
    return extract(a, 0, width)


def resize(a: Term, width: int, signed: bool = False) -> Term:
    if width <= a.width:
        return trunc(a, width)
    return sext(a, width) if signed else zext(a, width)


def saturate(a: Term, width: int, *, signed: bool, to_signed: bool | None = None) -> Term:
    """The nearest value of `width` bits. The result is signed as `a` is, unless told."""
    to_signed = signed if to_signed is None else to_signed
    least, most = (-(1 << width - 1), (1 << width - 1) - 1) if to_signed else (0, (1 << width) - 1)
    room = max(a.width + (not signed), width + (not to_signed))
    return trunc(smin(smax(resize(a, room, signed), least), most), width)


def udiv(a: Term, b: Term | int) -> Term:
    """The quotient; all ones for a divisor of zero."""
    return simplify.arithmetic(Op.UDIV, a, _like(a, b))


def urem(a: Term, b: Term | int) -> Term:
    """The remainder; `a` for a divisor of zero."""
    return simplify.arithmetic(Op.UREM, a, _like(a, b))


def sdiv(a: Term, b: Term | int) -> Term:
    b = _like(a, b)
    quotient = udiv(absolute(a), absolute(b))
    return select(top_bit(a) ^ top_bit(b), -quotient, quotient)


def srem(a: Term, b: Term | int) -> Term:
    remainder = urem(absolute(a), absolute(_like(a, b)))
    return select(top_bit(a), -remainder, remainder)


def _shift(op: Op, a: Term, amount: Term | int) -> Term:
    if isinstance(amount, int):
        amount = const(min(amount, a.width), a.width)
    elif amount.width > a.width:
        amount = umin(amount, a.width)
    return simplify.shift(op, a, resize(amount, a.width))


def shl(a: Term, amount: Term | int) -> Term:
    return _shift(Op.SHL, a, amount)


def lshr(a: Term, amount: Term | int) -> Term:
    return _shift(Op.LSHR, a, amount)


def ashr(a: Term, amount: Term | int) -> Term:
    return _shift(Op.ASHR, a, amount)


def _funnel_amount(width: int, amount: Term | int) -> Term:
    if isinstance(amount, int):
        return const(amount % width, width)
    return resize(urem(zext(amount, max(amount.width, width)), width), width)


def funnel_left(high: Term, low: Term, amount: Term | int) -> Term:
    """The high half of `high:low` shifted left by `amount` modulo the width."""
    places = _funnel_amount(high.width, amount)
    return shl(high, places) | lshr(low, high.width - places)


def funnel_right(high: Term, low: Term, amount: Term | int) -> Term:
    """The low half of `high:low` shifted right by `amount` modulo the width."""
    places = _funnel_amount(high.width, amount)
    return shl(high, high.width - places) | lshr(low, places)


def umin(a: Term, b: Term | int) -> Term:
    return select(ult(a, b), a, _like(a, b))


def umax(a: Term, b: Term | int) -> Term:
    return select(ult(a, b), _like(a, b), a)


def smin(a: Term, b: Term | int) -> Term:
    return select(slt(a, b), a, _like(a, b))


def smax(a: Term, b: Term | int) -> Term:
    return select(slt(a, b), _like(a, b), a)


def absolute(a: Term) -> Term:
    return select(top_bit(a), -a, a)


def mul_high(a: Term, b: Term, signed: bool = False) -> Term:
    """The high half of the full product."""
    product = resize(a, 2 * a.width, signed) * resize(b, 2 * a.width, signed)
    return extract(product, a.width, a.width)


def clz(a: Term) -> Term:
    """The number of leading zeros; the width for zero."""
    return simplify.fold(Op.CLZ, a.width, (a,))


def popcount(a: Term) -> Term:
    return simplify.fold(Op.POPCOUNT, a.width, (a,))


def ctz(a: Term) -> Term:
    """The number of trailing zeros; the width for zero."""
    return popcount(~a & (a - 1))


def reverse_bits(a: Term) -> Term:
    return concat(*reversed(split(a, 1)))
