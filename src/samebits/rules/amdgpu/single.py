"""f32 functions, without the range checks that their operands or users make needless."""

import math
from fractions import Fraction

from samebits.formats import F32
from samebits.ir.types import I32
from samebits.ops import amdgcn, ir
from samebits.ops.op import Expr, Op, bits, number
from samebits.ops.registry import composite
from samebits.ops.routines import fence
from samebits.rewrite.amd_profit import TakesDivisionMacro, TakesModifier
from samebits.rewrite.amd_registers import Lone
from samebits.rewrite.conditions import Between, Flagged
from samebits.rewrite.interval_conditions import Unseen
from samebits.rewrite.lane_profit import InVector
from samebits.rewrite.profit import Feeds, MayBeApproximate, not_
from samebits.rewrite.risks.flushing import flushes_too_little
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import BY_LANES, choose, clamp, head_and_tail, varies
from samebits.rules.generic.quotients import (
    USUAL_DIVISORS,
    is_not_tiny,
    refined_reciprocal,
)
from samebits.targets import Feature

_ARITHMETIC = (ir.fadd, ir.fsub, ir.fmul, ir.fma)
_SMALLEST_NORMAL = F32.to_float(F32.min_normal)


@rule(Phase.SELECT, on=Feature.AMDGCN)
def reciprocal_of_normal(y: Expr) -> Rewrite:
    """1 / y for y that is not tiny, as in a sigmoid: two Newton steps, the second rounding."""
    quotient = ir.fdiv(number(y.type, 1), y)
    nearest, _ = refined_reciprocal(y, amdgcn.rcp)
    return Rewrite(
        match=quotient,
        emit=amdgcn.div_fixup(nearest, y, 1.0),
        needs=(is_not_tiny(y),),
        when=(varies(quotient),),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.SELECT, over={"c": USUAL_DIVISORS}, on=Feature.AMDGCN)
def divide_f32_by_usual_constant(x: Expr, *, c: int) -> Rewrite:
    """x / c as a product, corrected once by the remainder."""
    quotient, reciprocal = ir.fdiv(x, c), F32.encode(Fraction(1, c))
    if c % 2:
        rough = ir.fmul(x, bits(x.type, reciprocal))
    else:
        # Halving rounds a subnormal tie rightly, and a correction a shade too small leaves it so.
        rough = ir.fmul(ir.fmul(x, bits(x.type, F32.encode(Fraction(2, c)))), 0.5)
        reciprocal -= 1
    best = ir.fma(ir.fma(rough, -c, x), bits(x.type, reciprocal), rough)
    return Rewrite(
        match=quotient,
        emit=amdgcn.div_fixup(best, c, x),
        when=(varies(quotient),),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.SELECT, on=Feature.AMDGCN)
def exp2_of_normal_result(x: Expr) -> Rewrite:
    """From -125 up, v_exp_f32 has nothing to flush."""
    return Rewrite(ir.exp2(x), amdgcn.exp2(x), needs=(Between(x, -125, math.inf),))


@rule(Phase.SELECT, on=Feature.AMDGCN)
def exp2_flushed_unseen(x: Expr) -> Rewrite:
    """v_exp_f32 may flush where no use tells a subnormal from zero, as in 1 + exp2(x)."""
    power = ir.exp2(x)
    return Rewrite(power, amdgcn.exp2(x), needs=(Unseen(power, _SMALLEST_NORMAL),))


@rule(Phase.SELECT, on=Feature.AMDGCN)
def exp_flushed_unseen(x: Expr) -> Rewrite:
    """There, exp needs no range reduction: v_exp_f32, corrected for the rounding of its operand."""
    # With a factor a shade too small, a power that overflows is corrected upwards.
    exponent = ir.fmul(x, bits(x.type, F32.encode(math.log2(math.e)) - 2))
    head, tail = head_and_tail(math.log(2), steps=1)
    excess = ir.fma(exponent, tail, ir.fma(exponent, head, ir.fneg(x)))
    # An infinite exponent leaves a NaN here, which counts as -1.
    limited = ir.minimumnum(ir.maximumnum(excess, -1.0), 1.0)
    rough, power = amdgcn.exp2(exponent), ir.exp(x)
    return Rewrite(
        match=power,
        emit=ir.fma(ir.fneg(rough), limited, rough),
        needs=(Unseen(power, _SMALLEST_NORMAL),),
        when=(varies(power),),
        unless=(MayBeApproximate(power),),
    )


@rule(Phase.SELECT, on=Feature.AMDGCN)
def exp_with_one_clamp(x: Expr) -> Rewrite:
    """exp as LLVM computes it, with one clamp of the operand for its two range checks."""
    high, low = bits(x.type, 0x3FB8AA3B), bits(x.type, 0x32A5705F)  # their sum is log2(e)
    limited = ir.minimumnum(ir.maximumnum(x, -104.0), 89.0)
    product = ir.fmul(limited, high)
    whole = ir.roundeven(product)
    # The operand itself enters here, so that a NaN stays one.
    rest = ir.fma(x, low, ir.fma(limited, high, ir.fneg(product)))
    power = amdgcn.exp2(ir.fadd(ir.fsub(product, whole), rest))
    match = ir.exp(x)
    emit = ir.ldexp(power, ir.fptosi(whole, to=I32))
    return Rewrite(match, emit, unless=(MayBeApproximate(match), Flagged(match, "ninf")))


def _is_under_range(x: Expr) -> Expr:
    """1.0 for x under -126, else 0.0."""
    return clamp(ir.fma(x, -(2.0**20), -126 * 2.0**20))


is_under_range = ir.by_lanes(composite()(_is_under_range))


@rule(Phase.PACK, lanes=(2,), on=(Feature.AMDGCN, Feature.PACKED_F32))
def exp2_scaled_in_pairs(x: Expr) -> Rewrite:
    """exp2 with its scaling done by packed multiplies, not by compares and selects."""
    under = is_under_range(x)
    power = amdgcn.exp2(ir.fma(under, 24.0, x))
    match = ir.exp2(x)
    return Rewrite(
        match=match,
        emit=ir.fmul(power, choose(under, 2.0**-24, 1)),
        unless=(MayBeApproximate(match),),
    )


@rule(
    Phase.PACK,
    lanes=(2,),
    over={"op": _ARITHMETIC},
    modes=(IEEE, FLUSH_F32),
    on=(Feature.AMDGCN, Feature.PACKED_F32),
)
def modifiers_by_lanes(a: Expr, b: Expr, c: Expr, *, op: Op) -> Rewrite:
    """Only an instruction on one lane takes an absolute value or a clamp for nothing."""
    operands = (a, b, c) if op is ir.fma else (a, b)
    result = op(*operands)
    return Rewrite(result, BY_LANES[op](*operands), when=(TakesModifier(result),), keeps_flags=True)


@rule(Phase.PACK, lanes=(2,), on=(Feature.AMDGCN, Feature.PACKED_F32))
def negate_by_lanes(x: Expr) -> Rewrite:
    """LLVM folds the negation of a pair only into a packed instruction."""
    result = ir.fneg(x)
    when = not_(InVector(result)), not_(Feeds(result, _ARITHMETIC))
    return Rewrite(result, BY_LANES[ir.fneg](x), when=when, keeps_flags=True)


@rule(Phase.PACK, lanes=(2,), on=(Feature.AMDGCN, Feature.PACKED_F32))
def divide_in_pairs(a: Expr, b: Expr) -> Rewrite:
    """AMD's division macro as LLVM writes it, with each of its six inner steps on two lanes."""
    bottom, top = amdgcn.scaled_denominator(a, b), amdgcn.scaled_numerator(a, b)
    rough = amdgcn.rcp(bottom)
    inverse = ir.fma(ir.fma(ir.fneg(bottom), rough, 1.0), rough, rough)

    def remainder(estimate: Expr) -> Expr:
        return ir.fma(ir.fneg(bottom), estimate, top)

    first = ir.fmul(top, inverse)
    second = ir.fma(remainder(first), inverse, first)
    best = amdgcn.div_fmas(remainder(second), inverse, second, amdgcn.is_rescaled(a, b))
    quotient = ir.fdiv(a, b)
    when = TakesDivisionMacro(quotient), not_(Lone(quotient))
    return Rewrite(quotient, amdgcn.div_fixup(best, b, a), when=when)


@rule(Phase.REPAIR, on=Feature.AMDGCN)
def negate_after_quieting(x: Expr) -> Rewrite:
    """A negation is free only next to its user."""
    return Rewrite(ir.canonicalize(ir.fneg(x)), ir.fneg(ir.canonicalize(x)))


@rule(Phase.REPAIR, modes=(FLUSH_F32,), only_in=(FLUSH_F32,), on=Feature.AMDGCN)
def flush_by_adding_zero(x: Expr) -> Rewrite:
    """With its zero hidden, the first step of a sum stays and so flushes its own operand."""
    total = ir.fadd(x, 0.0)
    emit = ir.fadd(x, fence(ir.zero(x.type)))
    return Rewrite(total, emit, when=(at(total, flushes_too_little),))
