"""Integer instructions and intrinsics, with the poison that their flags make."""

import operator
from collections.abc import Callable

from samebits.semantics.llvm.table import Outcome, Site, meaning
from samebits.terms import Term, bv

_Binary = Callable[[Term, Term], Term]

_WRAPPING: dict[str, _Binary] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_TOTAL: dict[str, _Binary] = {
    "and": operator.and_,
    "xor": operator.xor,
    "llvm.umin": bv.umin,
    "llvm.umax": bv.umax,
    "llvm.smin": bv.smin,
    "llvm.smax": bv.smax,
}
_DIVISIONS: dict[str, _Binary] = {
    "udiv": bv.udiv,
    "urem": bv.urem,
    "sdiv": bv.sdiv,
    "srem": bv.srem,
}
_COMPARES: dict[str, _Binary] = {
    name: getattr(bv, name)
    for name in ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
}


def _lowest(width: int) -> Term:
    return bv.const(1 << (width - 1), width)


def _when(site: Site, **conditions: Callable[[], Term]) -> Term:
    """Whether the condition of any flag that the instruction carries holds."""
    return bv.any_of(holds() for flag, holds in conditions.items() if flag in site.flags)


def _overflows(name: str, a: Term, b: Term, *, signed: bool) -> Term:
    result = _WRAPPING[name](a, b)
    if name == "mul":
        expected = bv.ashr(result, a.width - 1) if signed else bv.const(0, a.width)
        return bv.ne(bv.mul_high(a, b, signed=signed), expected)
    if name == "add":
        return bv.top_bit((result ^ a) & (result ^ b)) if signed else bv.ult(result, a)
    return bv.top_bit((a ^ b) & (result ^ a)) if signed else bv.ult(a, b)


def _shift_loses_bits(a: Term, amount: Term, *, signed: bool) -> Term:
    back = bv.ashr if signed else bv.lshr
    return bv.ne(back(bv.shl(a, amount), amount), a)


def _too_far(amount: Term) -> Term:
    return bv.ugt(amount, amount.width - 1)


def _limit(negative: Term, width: int, *, signed: bool) -> Term:
    lowest = _lowest(width) if signed else bv.const(0, width)
    return bv.select(negative, lowest, ~lowest)


@meaning(*_WRAPPING)
def wrapping(site: Site, a: Term, b: Term) -> Outcome:
    poison = _when(
        site,
        nuw=lambda: _overflows(site.name, a, b, signed=False),
        nsw=lambda: _overflows(site.name, a, b, signed=True),
    )
    return Outcome(_WRAPPING[site.name](a, b), poison)


@meaning(*_TOTAL)
def total(site: Site, a: Term, b: Term) -> Term:
    return _TOTAL[site.name](a, b)


@meaning("or")
def either_bit(site: Site, a: Term, b: Term) -> Outcome:
    return Outcome(a | b, _when(site, disjoint=lambda: bv.ne(a & b, 0)))


@meaning(*_DIVISIONS)
def divide(site: Site, a: Term, b: Term) -> Outcome:
    undefined = bv.eq(b, 0)
    if site.name[0] == "s":
        undefined |= bv.eq(a, _lowest(a.width)) & bv.eq(~b, 0)
    inexact = _when(site, exact=lambda: bv.ne(_DIVISIONS[site.name[0] + "rem"](a, b), 0))
    return Outcome(_DIVISIONS[site.name](a, b), inexact, undefined)


@meaning("shl")
def shift_left(site: Site, a: Term, amount: Term) -> Outcome:
    lost = _when(
        site,
        nuw=lambda: _shift_loses_bits(a, amount, signed=False),
        nsw=lambda: _shift_loses_bits(a, amount, signed=True),
    )
    return Outcome(bv.shl(a, amount), _too_far(amount) | lost)


@meaning("lshr", "ashr")
def shift_right(site: Site, a: Term, amount: Term) -> Outcome:
    result = bv.lshr(a, amount) if site.name == "lshr" else bv.ashr(a, amount)
    lost = _when(site, exact=lambda: bv.ne(bv.shl(result, amount), a))
    return Outcome(result, _too_far(amount) | lost)


@meaning("icmp")
def compare(site: Site, a: Term, b: Term) -> Outcome:
    return Outcome(_COMPARES[site.predicate](a, b), _when(site, samesign=lambda: bv.top_bit(a ^ b)))


@meaning("llvm.ucmp", "llvm.scmp")
def three_way(site: Site, a: Term, b: Term) -> Term:
    less, width = bv.slt if site.name == "llvm.scmp" else bv.ult, site.result.bits
    return bv.zext(less(b, a), width) - bv.zext(less(a, b), width)


@meaning("trunc")
def truncate(site: Site, a: Term) -> Outcome:
    result = bv.trunc(a, site.result.bits)
    poison = _when(
        site,
        nuw=lambda: bv.ne(bv.zext(result, a.width), a),
        nsw=lambda: bv.ne(bv.sext(result, a.width), a),
    )
    return Outcome(result, poison)


@meaning("zext", "sext")
def extend(site: Site, a: Term) -> Outcome:
    result = bv.resize(a, site.result.bits, signed=site.name == "sext")
    return Outcome(result, _when(site, nneg=lambda: bv.top_bit(a)))


@meaning("llvm.abs")
def absolute(site: Site, a: Term, lowest_is_poison: Term) -> Outcome:
    return Outcome(bv.absolute(a), lowest_is_poison & bv.eq(a, _lowest(a.width)))


@meaning("llvm.ctlz", "llvm.cttz")
def count_zeros(site: Site, a: Term, zero_is_poison: Term) -> Outcome:
    count = bv.clz(a) if site.name == "llvm.ctlz" else bv.ctz(a)
    return Outcome(count, zero_is_poison & bv.eq(a, 0))


@meaning("llvm.ctpop")
def count_ones(site: Site, a: Term) -> Term:
    return bv.popcount(a)


@meaning("llvm.bswap")
def swap_bytes(site: Site, a: Term) -> Term:
    return bv.concat(*reversed(bv.split(a, 8)))


@meaning("llvm.bitreverse")
def reverse_bits(site: Site, a: Term) -> Term:
    return bv.reverse_bits(a)


@meaning("llvm.fshl", "llvm.fshr")
def funnel(site: Site, high: Term, low: Term, amount: Term) -> Term:
    shift = bv.funnel_left if site.name == "llvm.fshl" else bv.funnel_right
    return shift(high, low, amount)


@meaning(*(f"llvm.{sign}{name}.with.overflow" for sign in "su" for name in _WRAPPING))
def with_overflow(site: Site, a: Term, b: Term) -> Outcome:
    name, signed = _operation(site)
    return Outcome(_WRAPPING[name](a, b), second=_overflows(name, a, b, signed=signed))


@meaning("llvm.sadd.sat", "llvm.ssub.sat", "llvm.uadd.sat", "llvm.usub.sat")
def saturating(site: Site, a: Term, b: Term) -> Term:
    name, signed = _operation(site)
    limit = _limit(bv.top_bit(a) if signed else bv.boolean(name == "sub"), a.width, signed=signed)
    return bv.select(_overflows(name, a, b, signed=signed), limit, _WRAPPING[name](a, b))


@meaning("llvm.sshl.sat", "llvm.ushl.sat")
def saturating_shift(site: Site, a: Term, amount: Term) -> Outcome:
    _, signed = _operation(site)
    limit = _limit(bv.top_bit(a) if signed else bv.FALSE, a.width, signed=signed)
    lost = _shift_loses_bits(a, amount, signed=signed)
    return Outcome(bv.select(lost, limit, bv.shl(a, amount)), _too_far(amount))


def _operation(site: Site) -> tuple[str, bool]:
    """`llvm.sadd.sat` is a signed `add`."""
    word = site.name.split(".")[1]
    return word[1:], word[0] == "s"
