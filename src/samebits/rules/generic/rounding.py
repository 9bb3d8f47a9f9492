"""Rounding half away from zero, for which neither vendor has an instruction."""

from samebits.formats import BF16, F16, F32
from samebits.ops import ir
from samebits.ops.op import Expr, Op, bits
from samebits.rewrite.conditions import Integral
from samebits.rewrite.profit import OnlyFeeds
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.generic.integers import TOWARD_INTEGER
from samebits.targets import Feature

_MODES = (IEEE, FLUSH_F32)


def _half_away(x: Expr) -> Expr:
    under_half = bits(x.type, x.format.encode(0.5) - 1)
    return ir.ftrunc(ir.fadd(x, ir.copysign(under_half, x)))


@rule(Phase.SIMPLIFY, formats=(F16, BF16, F32), over={"op": ir.TO_INTEGRAL})
def already_whole(x: Expr, *, op: Op) -> Rewrite:
    """Rounding what has no fraction changes nothing."""
    return Rewrite(op(x), x, needs=(Integral(x),))


@rule(Phase.SIMPLIFY, formats=(F16, F32))
def round_toward_integer(x: Expr) -> Rewrite:
    """round(x) by adding, early enough for a conversion further on to absorb the trunc."""
    rounded = ir.round_(x)
    return Rewrite(rounded, _half_away(x), when=(OnlyFeeds(rounded, TOWARD_INTEGER),))


@rule(Phase.SELECT, formats=(F16, F32), modes=_MODES)
def round_by_adding(x: Expr) -> Rewrite:
    """round(x) as trunc(x + a shade under one half)."""
    return Rewrite(ir.round_(x), _half_away(x))


@rule(Phase.SIMPLIFY, formats=(BF16,), on=Feature.BF16_FMA)
def round_bf16_by_adding(x: Expr) -> Rewrite:
    """round(x) as trunc(x + a shade under one half), where bf16 has an add."""
    return Rewrite(ir.round_(x), _half_away(x))
