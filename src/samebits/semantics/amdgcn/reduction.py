"""v_trig_preop_f64, which looks up the bits of 2/pi for the range reduction of sine and cosine."""

from functools import cache

from samebits.formats import F64, Rounding
from samebits.semantics.amdgcn.meaning import Flushing, define
from samebits.semantics.amdgcn.mode import Mode
from samebits.terms import Term, bv, fp

_TABLE_BITS = 1201
_TABLE_WORDS = 20
_SMALL_EXPONENT = 1077
_LARGE_EXPONENT = 1968


@cache
def _two_over_pi() -> list[int]:
    """The fraction's 64-bit words, highest first, from Machin's formula."""
    one = 1 << 2 * _TABLE_BITS

    def arccot(x: int) -> int:
        return sum((-1) ** n * (one // ((2 * n + 1) * x ** (2 * n + 1))) for n in range(600))

    bits = (2 * one << _TABLE_BITS) // (16 * arccot(5) - 4 * arccot(239))
    bits <<= 64 * _TABLE_WORDS - _TABLE_BITS
    return [bits >> 64 * n & (1 << 64) - 1 for n in reversed(range(_TABLE_WORDS))]


def _segment(mode: Mode, a: Term, select: Term) -> Term:
    exponent = bv.zext(bv.extract(a, F64.fraction_bits, F64.exponent_bits), 32)
    shift = (select & 31) * F64.precision + bv.umax(exponent, _SMALL_EXPONENT) - _SMALL_EXPONENT

    def word(index: Term) -> Term:
        found = bv.const(0, 64)
        for position, bits in enumerate(_two_over_pi()):
            found = bv.select(bv.eq(index, position), bv.const(bits, 64), found)
        return found

    window = bv.funnel_left(word(shift >> 6), word((shift >> 6) + 1), shift)
    whole = fp.from_int(F64, window >> 64 - F64.precision, signed=False)
    scale = (bv.zext(bv.uge(exponent, _LARGE_EXPONENT), 32) << 7) - shift - F64.precision
    return mode.output(F64, fp.ldexp(F64, whole, scale, rounding=Rounding.TOWARD_ZERO))


define("v_trig_preop_f64", "f64 <- f64 b32", _segment, flushing=Flushing.NEVER)
