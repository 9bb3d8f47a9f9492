"""Selects that LLVM takes for something that differs in a zero, a NaN or a subnormal."""

from typing import Any

from samebits.formats import BF16, F16, FORMATS
from samebits.ir.types import I1
from samebits.ops import ir
from samebits.ops.op import Expr, Op
from samebits.ops.routines import fence, from_bits
from samebits.rewrite.conditions import Flagged
from samebits.rewrite.lane_profit import InVector
from samebits.rewrite.profit import IsConstant, MadeBy, not_, one_of
from samebits.rewrite.risks.folds import may_be_negated_legacy
from samebits.rewrite.risks.idle import may_be_constant
from samebits.rewrite.risks.moves import (
    becomes_wrong_extremum,
    compares_wrongly,
    returns_compared_nan,
)
from samebits.rewrite.risks.walks import Test, at
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.repairs.steps import IN_ANY_MODE, hidden
from samebits.targets import Feature

_SELECTS: dict[str, Any] = {
    "formats": FORMATS,
    "leaves": {"test": I1},
    "over": {"arms": ("both", "first", "second")},
}


def _hiding_constant(test: Expr, a: Expr, b: Expr, arms: str, risk: Test) -> Rewrite:
    match = ir.select(test, a, b)
    constants = {"both": (a, b), "first": (a,), "second": (b,)}[arms]
    emit = ir.select(test, *(fence(arm) if arm in constants else arm for arm in (a, b)))
    # An arm that only LLVM finds to be a constant may be the one at fault.
    variables = (not_(at(arm, may_be_constant)) for arm in (a, b) if arm not in constants)
    return Rewrite(match, emit, when=(*map(IsConstant, constants), at(match, risk), *variables))


@rule(Phase.REPAIR, **_SELECTS)
def select_is_no_extremum(test: Expr, a: Expr, b: Expr, *, arms: str) -> Rewrite:
    """A constant arm hidden, so that LLVM sees no min or max."""
    return _hiding_constant(test, a, b, arms, becomes_wrong_extremum)


@rule(Phase.REPAIR, on=Feature.AMDGCN, **_SELECTS)
def select_keeps_its_constant(test: Expr, a: Expr, b: Expr, *, arms: str) -> Rewrite:
    """A constant arm hidden, or LLVM would put the value that it was compared with, NaN or not."""
    return _hiding_constant(test, a, b, arms, returns_compared_nan)


@rule(Phase.REPAIR, formats=FORMATS, leaves={"test": I1}, over={"hides": (True, False)})
def select_by_bits(test: Expr, a: Expr, b: Expr, *, hides: bool) -> Rewrite:
    """Where there is no constant to hide, the select is one of integers."""
    match = ir.select(test, a, b)
    emit = from_bits(ir.select(test, ir.bits_of(a), ir.bits_of(b)), a.format)
    risks = one_of(at(match, becomes_wrong_extremum), at(match, returns_compared_nan))
    return Rewrite(
        match=match,
        emit=hidden(emit) if hides else emit,
        when=(at(match, may_be_negated_legacy), risks) if hides else (risks,),
        unless=(MadeBy(a, (fence,)), MadeBy(b, (fence,))),
    )


@rule(
    Phase.REPAIR,
    formats=(F16, BF16),
    over={"op": (ir.minnum, ir.maxnum, ir.minimumnum, ir.maximumnum)},
    on=Feature.PTX,
    without=(Feature.F16_MIN_MAX,),
    **IN_ANY_MODE,
)
def extremum_forgets_nnan(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """A 16-bit min or max without its nnan, with which LLVM makes an inexact select."""
    match = op(a, b)
    when = Flagged(match, "nnan"), InVector(match), at(match, compares_wrongly)
    return Rewrite(match, op(a, b), when=when)
