"""Lemmas on operands that differ by a power of two, which no solver finds inside a multiplier.

Each has two steps. Its condition on the bits means that the operands are exactly so scaled: the
tests have the solver prove that for every format. Then the two exact results are one real number,
by algebra, and so they round alike.
"""

from collections.abc import Sequence
from itertools import permutations

from samebits.formats import F64, Format
from samebits.terms import Op, Term, bare, bv, fp, walk


def is_scaled(term: Term, plain: Term) -> bool:
    """Whether `term` has a multiply that `plain` lacks: a sign that a lemma may help."""
    known = set(walk([plain]))
    return any(part.op is Op.FMUL and part not in known for part in walk([term]))


def same_quotient(fmt: Format, ours: Sequence[Term], theirs: Sequence[Term]) -> Term:
    """True only where both operands are finite, not zero, and differ by one signed power of two."""
    if fmt == F64:
        return bv.FALSE
    # No value is subnormal as an f64, so a power of two only adds to the sign and the exponent.
    above, below = (
        bare.convert(fmt, F64, one) - bare.convert(fmt, F64, other)
        for one, other in zip(ours, theirs, strict=True)
    )
    are_plain = bv.all_of(fp.is_finite(fmt, x) & ~fp.is_zero(fmt, x) for x in (*ours, *theirs))
    return are_plain & bv.eq(above, below) & bv.eq(above & F64.fraction_mask, 0)


def _is_halving(term: Term) -> bool:
    fmt = term.params[0] if term.op is Op.FMUL else None
    return fmt is not None and term.args[1].value == fmt.one - fmt.min_normal


def _same_number(fmt: Format, a: Term, b: Term) -> Term:
    return bv.select(bare.is_nan(fmt, a), bare.is_nan(fmt, b), bv.eq(a, b))


def is_twice(fmt: Format, whole: Term, half: Term) -> Term:
    overflows = fp.is_finite(fmt, half) & ~fp.is_finite(fmt, whole)
    return _same_number(fmt, whole, bare.add(fmt, half, half)) & ~overflows


def traded_halves(goal: Term) -> tuple[Term, list[Term]]:
    """A truth about the goal's two products, and these: (a / 2) * b is a * (b / 2).

    Without two products and a halving, it is just true.
    """
    multiplies = [term for term in walk([goal]) if term.op is Op.FMUL]
    products = [term for term in multiplies if term.args[1].value is None]
    if len(products) != 2 or len({p.params for p in products}) > 1:
        return bv.TRUE, []
    if not any(map(_is_halving, multiplies)):
        return bv.TRUE, []
    one, other = products
    fmt = one.params[0]
    trades = (
        is_twice(fmt, c, a) & is_twice(fmt, b, d)
        for a, b in permutations(one.args)
        for c, d in permutations(other.args)
    )
    return bv.implies(bv.any_of(trades), _same_number(fmt, one, other)), products
