"""Bit manipulation that the vector and scalar units share."""

from samebits.terms import Term, bv


def count(amount: Term, of: Term) -> Term:
    """The low bits of a shift count, which are all that the hardware reads."""
    return bv.trunc(amount, of.width.bit_length() - 1)


def shift_left(a: Term, amount: Term) -> Term:
    return bv.shl(a, count(amount, a))


def shift_right(a: Term, amount: Term) -> Term:
    return bv.lshr(a, count(amount, a))


def shift_right_signed(a: Term, amount: Term) -> Term:
    return bv.ashr(a, count(amount, a))


def ones(size: Term, width: int) -> Term:
    return ~bv.shl(bv.const(-1, width), size)


def field(signed: bool, a: Term, offset: Term, size: Term) -> Term:
    """`size` bits of `a` from `offset` on; a size of zero gives zero."""
    shifted = (shift_right_signed if signed else shift_right)(a, offset)
    if not signed:
        return shifted & ones(size, a.width)
    size = bv.zext(size, 8)
    spare = bv.const(a.width, 8) - bv.umin(size, bv.const(a.width, 8))
    return bv.ashr(bv.shl(shifted, spare), spare)


def _or_minus_one(a: Term, position: Term) -> Term:
    return bv.select(bv.eq(a, 0), bv.const(-1, 32), bv.trunc(position, 32))


def first_from_top(a: Term) -> Term:
    return _or_minus_one(a, bv.clz(a))


def first_from_bottom(a: Term) -> Term:
    return _or_minus_one(a, bv.ctz(a))


def first_unlike_sign(a: Term) -> Term:
    return first_from_top(a ^ bv.ashr(a, a.width - 1))


def add_with_carry(a: Term, b: Term, carry: Term = bv.FALSE) -> tuple[Term, Term]:
    total = a + b + bv.zext(carry, a.width)
    return total, bv.select(carry, bv.ule(total, a), bv.ult(total, a))


def subtract_with_borrow(a: Term, b: Term, borrow: Term = bv.FALSE) -> tuple[Term, Term]:
    return a - b - bv.zext(borrow, a.width), bv.select(borrow, bv.ule(a, b), bv.ult(a, b))
