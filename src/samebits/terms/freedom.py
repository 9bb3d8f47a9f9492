"""What an implementation may decide: plain choices and approximations. NaNs are in `nans`.

Every call makes a new choice; to share one, share the term that it returned.
"""

from samebits.formats import Format
from samebits.terms import approximations, bv, fp
from samebits.terms.approximations import Bound
from samebits.terms.nans import Nans
from samebits.terms.term import Op, Term, make, new_site


def any_bits(width: int) -> Term:
    """Any value. `run` takes zero."""
    return make(Op.CHOICE, width, (), (new_site(),))


def either(default: Term, *others: Term) -> Term:
    """Any one of the terms. `run` takes the first."""
    for other in others:
        default = bv.select(any_bits(1), other, default)
    return default


def either_zero_sign(fmt: Format, a: Term) -> Term:
    """`a`, but a zero may have the other sign."""
    return either(a, bv.select(fp.is_zero(fmt, a), fp.neg(fmt, a), a))


def may_flush(fmt: Format, a: Term) -> Term:
    """`a`, but a subnormal may become the zero of its sign."""
    return either(a, fp.flush(fmt, a))


def approximate(
    function: str, fmt: Format, *operands: Term, bound: Bound, nans: Nans = Nans.LLVM
) -> Term:
    """Any value within the bound, and the same one for the same function, bound and operands.

    It is exact where it is a NaN, and where a zero, infinite or NaN operand makes it zero or
    infinite. Only an absolute bound lets it change sign. Nothing is flushed.
    """
    value = approximations.node(function, fmt, list(operands), bound)
    return fp.renan(fmt, value, *operands, nans=nans)
