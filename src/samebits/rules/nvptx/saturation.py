"""Clamps that an instruction does by itself, or that change nothing."""

import math

from samebits.formats import F16, F32, FloatClass
from samebits.ir.types import FLOAT, I32
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, bits, number
from samebits.rewrite.conditions import AnyOf, Never, ignores_zero_sign
from samebits.rewrite.interval_conditions import Settles
from samebits.rewrite.lane_profit import InVector
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.nvptx.wide import MODES
from samebits.targets import Feature

_CLAMPS = {"maxnum": (ir.maxnum, ir.minnum), "maximumnum": (ir.maximumnum, ir.minimumnum)}


@rule(Phase.SELECT, over={"spelling": tuple(_CLAMPS)}, on=Feature.PTX)
def clamp_to_unit(x: Expr, *, spelling: str) -> Rewrite:
    """A clamp to [0, 1] as `.sat`, of which the manual does not say what it makes of -0."""
    at_least, at_most = _CLAMPS[spelling]
    floored = at_least(x, 0.0)
    sign = AnyOf(Never(x, FloatClass.NEGATIVE_ZERO), ignores_zero_sign(floored))
    emit = nvvm.saturate[False](x)
    return Rewrite(at_most(floored, 1.0), emit, needs=(sign,), single_use=(floored,))


@rule(
    Phase.LOWER,
    formats=(F16,),
    over={"spelling": tuple(_CLAMPS)},
    lanes=(1, 2),
    on=(Feature.PTX, Feature.F16_MATH),
)
def clamp_f16_to_unit(x: Expr, *, spelling: str) -> Rewrite:
    """A clamp to [0, 1] as the `.sat` of x + 0, which is never -0."""
    at_least, at_most = _CLAMPS[spelling]
    floored = at_least(x, 0.0)
    return Rewrite(
        at_most(floored, 1.0),
        nvvm.saturating_sum(x, 0.0),
        single_use=(floored,),
        when=(InVector(floored),),
    )


@rule(Phase.LOWER, over={"flushes": (False, True)}, on=Feature.PTX)
def saturating_fma(a: Expr, b: Expr, c: Expr, *, flushes: bool) -> Rewrite:
    """An fma and a `.sat` as one instruction."""
    total = (nvvm.named("fma.rn.ftz.f") if flushes else ir.fma)(a, b, c)
    emit = nvvm.named(f"fma.rn{nvvm.ftz(flushes)}.sat.f")(a, b, c)
    return Rewrite(nvvm.saturate[flushes](total), emit, single_use=(total,))


@rule(
    Phase.SIMPLIFY,
    over={"flushes": (False, True), "as_words": (False, True)},
    modes=MODES,
    on=Feature.PTX,
)
def tanh_saturates_alone(x: Expr, threshold: Expr, *, flushes: bool, as_words: bool) -> Rewrite:
    """libdevice's tanh chooses 1 for a large x, where its formula has come to give 1 anyway."""
    power = nvvm.ex2_approx_ftz(ir.fmul(x, bits(FLOAT, F32.encode(2 * math.log2(math.e)))))
    fma = nvvm.named("fma.rn.ftz.f") if flushes else ir.fma
    formula, one = fma(nvvm.rcp_approx(ir.fadd(power, 1.0)), -2.0, 1.0), number(FLOAT, 1)
    arms = (bits(I32, F32.one), ir.bits_of(formula)) if as_words else (one, formula)
    return Rewrite(
        match=ir.select(ir.fcmp["oge"](x, threshold), *arms),
        emit=arms[1],
        needs=(Settles(formula, 1.0, x, threshold),),
    )
