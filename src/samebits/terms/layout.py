"""Recognising the float moves that the simplifier spells as slices."""

from samebits.formats import F32, Format
from samebits.terms import bv
from samebits.terms.term import Op, Term


def signed_view(a: Term) -> tuple[Term, Term] | None:
    """`(x, sign)` if `a` is `x` with another sign."""
    if a.op is Op.CONCAT and len(a.args) == 2:
        magnitude, sign = a.args
        if magnitude.op is Op.EXTRACT and magnitude.params == (0,) and sign.width == 1:
            return (magnitude.args[0], sign) if magnitude.args[0].width == a.width else None
    return None


def is_widened_bf16(fmt: Format, a: Term) -> bool:
    return fmt == F32 and a.width == 32 and a.op is Op.CONCAT and bv.trunc(a, 16).value == 0
