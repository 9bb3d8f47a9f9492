"""Sigmoids of a 16-bit value, whose few inputs allow what no rule on division could."""

import math
from typing import Any

from samebits.formats import BF16, F16, F32
from samebits.ir.types import FLOAT
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, bits, number
from samebits.rewrite.conditions import Between
from samebits.rewrite.interval_conditions import Unseen
from samebits.rewrite.profit import MayBeApproximate
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rewrite.transfer import TINY
from samebits.rules.nvptx.wide import corrected_quotient, plainly_normal
from samebits.targets import Feature

_NEGATIONS = ("factor", "fneg", "fsub")
_EXACT: dict[str, Any] = {
    "over": {"negation": (*_NEGATIONS, "narrow", "expf")},
    "on": Feature.PTX,
    "only_with": (nvvm.ex2_approx, nvvm.ex2_approx_ftz),
}


def _expf(x: Expr) -> Expr:
    """The steps in which libdevice's `expf` arrives, to be matched."""
    log2_e = math.log2(math.e)
    head = F32.to_float(F32.encode(log2_e))
    share = nvvm.saturate[False](ir.fma(x, bits(FLOAT, F32.encode(log2_e / 252) - 1), 0.5))
    shifted = nvvm.named("fma.rm.f")(share, 252.0, 1.5 * 2**23 + 1)
    whole = ir.fadd(shifted, -(1.5 * 2**23 + 127))
    rest = ir.fma(x, bits(FLOAT, F32.encode(log2_e - head)), ir.fma(x, head, ir.fneg(whole)))
    return ir.fmul(nvvm.ex2_approx_ftz(rest), ir.bitcast(ir.shl(ir.bits_of(shifted), 23), to=FLOAT))


def _one_plus_exp_of_minus(x: Expr, negation: str, *, rounded: bool = False) -> tuple[Expr, Expr]:
    """The widened x, and 1 + exp(-x) by the approximate instruction, narrowed if `rounded`."""
    wide = ir.fpext(x, to=FLOAT)
    negated = {
        "factor": wide,
        "fneg": ir.fneg(wide),
        "expf": ir.fneg(wide),
        "fsub": ir.fsub(0.0, wide),
        "narrow": ir.fpext(ir.fneg(x), to=FLOAT),
    }[negation]
    log2_e = bits(FLOAT, F32.encode(math.log2(math.e) * (-1 if negation == "factor" else 1)))
    power = _expf(negated) if negation == "expf" else nvvm.ex2_approx(ir.fmul(negated, log2_e))
    if rounded:
        power = ir.fpext(ir.fptrunc(power, to=x.type), to=FLOAT)
    return wide, ir.fadd(power, 1.0)


@rule(Phase.SELECT, formats=(F16,), over={"negation": _NEGATIONS}, on=Feature.PTX)
def times_sigmoid(x: Expr, *, negation: str) -> Rewrite:
    """x * sigmoid(x) of an f16 needs no range scaling, if tiny results are unseen."""
    wide, divisor = _one_plus_exp_of_minus(x, negation)
    sigmoid = nvvm.div_full(number(FLOAT, 1), divisor)
    product = ir.fmul(wide, sigmoid)
    emit = ir.fmul(wide, nvvm.rcp_approx(divisor))
    return Rewrite(product, emit, needs=(Unseen(product, TINY),), single_use=(sigmoid,))


@rule(Phase.SELECT, formats=(F16, BF16), over={"negation": _NEGATIONS}, on=Feature.PTX)
def silu_of_widened(x: Expr, *, negation: str) -> Rewrite:
    """x / (1 + exp(-x)) by `div.full` needs only a fixed scaling where x came from 16 bits."""
    wide, divisor = _one_plus_exp_of_minus(x, negation)
    a, b = ir.fmul(wide, 0.125), ir.fmul(divisor, 0.125)
    # div.approx would flush a subnormal bf16.
    emit = nvvm.div_approx(a, b) if x.format == F16 else nvvm.div_keeping(a, plainly_normal(b))
    return Rewrite(nvvm.div_full(wide, divisor), emit)


@rule(Phase.SELECT, formats=(F16, BF16), **_EXACT)
def exact_silu(x: Expr, *, negation: str) -> Rewrite:
    """x / (1 + exp(-x)) by a correctly rounded division needs one correction, and no branch."""
    # A tiny bf16 needs a divisor of just 2, which it has once the power is rounded to bf16.
    wide, divisor = _one_plus_exp_of_minus(x, negation, rounded=x.format == BF16)
    quotient, reciprocal = ir.fdiv(wide, divisor), nvvm.rcp_approx(ir.fmul(divisor, 0.125))
    # A divisor just under 2 leaves the quotient just above a tie: come from below, and overshoot.
    rough = ir.fmul(ir.fmul(wide, (1 - 6 * 2.0**-24) / 8), reciprocal)
    remainder = ir.fma(ir.fneg(divisor), rough, wide)
    fine = ir.fma(remainder, ir.fmul(reciprocal, (1 + 2.0**-22) / 8), rough)
    emit = ir.select(ir.fcmp["one"](remainder, 0.0), fine, rough)
    return Rewrite(quotient, emit, unless=(MayBeApproximate(quotient),))


@rule(Phase.SELECT, formats=(BF16,), fuses=True, **_EXACT)
def exact_silu_to_bf16(x: Expr, *, negation: str) -> Rewrite:
    """The same with the power left in f32, where the quotient is narrowed."""
    wide, divisor = _one_plus_exp_of_minus(x, negation)
    quotient, power = ir.fdiv(wide, divisor), divisor.args[0]
    reciprocal = nvvm.rcp_approx(ir.fma(power, 0.125, 0.125))
    rough = ir.fmul(ir.fmul(wide, 0.125), reciprocal)
    # Unscaled, the excess over a tiny x would underflow. Where it overflows, no tie is near.
    excess = ir.fma(ir.fma(power, 256.0, 256.0), rough, ir.fmul(wide, -256.0))
    fine = ir.fma(excess, ir.fmul(reciprocal, -0.125 / 256), rough)
    best = ir.select(ir.fcmp["olt"](ir.fabs(excess), math.inf), fine, rough)
    return Rewrite(
        match=ir.fptrunc(quotient, to=x.type),
        emit=ir.fptrunc(best, to=x.type),
        single_use=(quotient,),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.SELECT, formats=(BF16,), on=Feature.PTX, fuses=True)
def narrow_sigmoid(e: Expr) -> Rewrite:
    """1 / (1 + e) between bf16, as clang widens it, is never near a tie."""
    wide = ir.fpext(e, to=FLOAT)
    quotient = ir.fdiv(number(FLOAT, 1), ir.fadd(wide, 1.0))
    emit = ir.fmul(nvvm.rcp_approx(ir.fma(wide, 0.25, 0.25)), 0.25)
    return Rewrite(
        match=ir.fptrunc(quotient, to=e.type),
        emit=ir.fptrunc(emit, to=e.type),
        single_use=(quotient,),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.SELECT, formats=(BF16,), on=Feature.PTX)
def divide_by_one_plus(x: Expr, e: Expr) -> Rewrite:
    """x / (1 + e) between bf16, as clang widens a GELU or a softsign, with no branch."""
    wide, total = ir.fpext(x, to=FLOAT), ir.fadd(ir.fpext(e, to=FLOAT), 1.0)
    quotient = ir.fdiv(wide, total)
    # The remainder of a tiny x would underflow, and so would the reciprocal of a huge divisor.
    scale = ir.select(ir.fcmp["olt"](ir.fabs(wide), 2.0**-64), number(FLOAT, 2.0**40), 0.125)
    divisor = ir.fmul(total, scale)
    emit = corrected_quotient(ir.fmul(wide, scale), divisor, nvvm.rcp_approx(divisor))
    return Rewrite(
        match=ir.fptrunc(quotient, to=x.type),
        emit=ir.fptrunc(emit, to=x.type),
        needs=(Between(e, 0.0, math.inf),),
        single_use=(quotient,),
        unless=(MayBeApproximate(quotient),),
    )
