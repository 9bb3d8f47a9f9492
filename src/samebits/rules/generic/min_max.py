"""Minima and maxima in their cheapest exact form."""

from samebits.formats import BF16, F16, F32, FloatClass
from samebits.ir.types import FLOAT
from samebits.ops import ir
from samebits.ops.op import Expr, Op
from samebits.rewrite.amd_profit import Uniform
from samebits.rewrite.conditions import Flagged, Never, never_nan
from samebits.rewrite.lane_profit import Gathered
from samebits.rewrite.profit import ClampsToUnit, IsConstant, not_
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.targets import Feature

_PREDICATES = {"predicate": ("ogt", "oge", "olt", "ole", "ule", "ult", "uge", "ugt")}
_CLAMPS = {"clamp": ir.MINIMA + ir.MAXIMA}


def _select_as_clamp(x: Expr, limit: Expr, predicate: str) -> Rewrite:
    test = ir.fcmp[predicate](x, limit)
    keeps_if_true = predicate[0] == "o"
    chosen = ir.select(test, *((x, limit) if keeps_if_true else (limit, x)))
    is_maximum = (predicate[1] == "g") == keeps_if_true
    tie_keeps_x = (predicate[2] == "e") == keeps_if_true
    # Between two zeros the select goes by position, and a maximum by sign.
    wrong_zero = FloatClass.POSITIVE_ZERO if is_maximum == tie_keeps_x else FloatClass.NEGATIVE_ZERO
    return Rewrite(
        match=chosen,
        emit=(ir.maximumnum if is_maximum else ir.minimumnum)(x, limit),
        needs=(never_nan(limit), Never(limit, wrong_zero)),
        single_use=(test,),
        # With these flags there are better rules.
        when=(IsConstant(limit), not_(Flagged(test, "nnan")), not_(Flagged(chosen, "nsz"))),
    )


@rule(Phase.SIMPLIFY, formats=(F16, BF16), over=_PREDICATES, on=Feature.F16_MIN_MAX)
def select_as_clamp_nvidia(x: Expr, limit: Expr, *, predicate: str) -> Rewrite:
    """A compare and select that turns NaN into the limit, as a minimum or maximum."""
    return _select_as_clamp(x, limit, predicate)


@rule(
    Phase.SIMPLIFY,
    formats=(F16, BF16, F32),
    over=_PREDICATES,
    on=(Feature.AMDGCN, Feature.F16_MATH),
)
def select_as_clamp_amd(x: Expr, limit: Expr, *, predicate: str) -> Rewrite:
    """A compare and select that turns NaN into the limit, as a minimum or maximum."""
    rewrite = _select_as_clamp(x, limit, predicate)
    return rewrite.replace(when=(*rewrite.when, not_(Uniform(rewrite.match))))


def _clamp_after_narrowing(x: Expr, limit: Expr, clamp: Op) -> Rewrite:
    wide = clamp(x, ir.fpext(limit, to=FLOAT))
    # Narrowing makes zeros of numbers that had an order, and that order must hold.
    narrow = ir.ORDERING_ZEROS.get(clamp, clamp)(ir.fptrunc(x, to=limit.type), limit)
    return Rewrite(
        ir.fptrunc(wide, to=limit.type), narrow, single_use=(wide,), when=(IsConstant(limit),)
    )


@rule(Phase.SELECT, formats=(F16, BF16), leaves={"x": FLOAT}, over=_CLAMPS, on=Feature.F16_MIN_MAX)
def clamp_after_narrowing_nvidia(x: Expr, limit: Expr, *, clamp: Op) -> Rewrite:
    """A clamp moves after the narrowing, where it takes two lanes at a time."""
    rewrite = _clamp_after_narrowing(x, limit, clamp)
    return rewrite.replace(unless=(ClampsToUnit(rewrite.match.args[0]),))


@rule(
    Phase.SELECT,
    formats=(F16,),
    leaves={"x": FLOAT},
    over={"clamp": (ir.minnum, ir.maxnum, ir.minimumnum, ir.maximumnum)},
    on=(Feature.AMDGCN, Feature.PACKED_F16),
)
def clamp_after_narrowing_amd(x: Expr, limit: Expr, *, clamp: Op) -> Rewrite:
    """A clamp moves after the narrowing, where it takes two lanes at a time."""
    rewrite = _clamp_after_narrowing(x, limit, clamp)
    match = rewrite.match
    pays = Gathered(match), not_(Uniform(match)), not_(ClampsToUnit(match.args[0]))
    return rewrite.replace(when=(*rewrite.when, *pays))
