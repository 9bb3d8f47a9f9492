"""Roots, powers and logarithms of 16-bit values, without the steps that only a full f32 needs."""

import math
from fractions import Fraction
from typing import Any

from samebits.formats import BF16, F16, F32, FloatClass
from samebits.ir.types import FLOAT, HALF
from samebits.ops import amdgcn, ir
from samebits.ops.ir import up
from samebits.ops.op import Expr, Op, bits, number
from samebits.ops.registry import composite
from samebits.rewrite.conditions import Never
from samebits.rewrite.matcher import WIDENINGS
from samebits.rewrite.profit import MayBeApproximate, not_
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import (
    BASES,
    CONVERTS,
    LOGARITHMS,
    beats_llvm,
    choose,
    clamp,
    down,
    down_without_ties,
    is_small,
    varies,
    where_it_converts,
)
from samebits.targets import Feature

_WIDENED: dict[str, Any] = {"formats": (F16, BF16), "on": (Feature.AMDGCN, Feature.F16_MATH)}
_HALF: dict[str, Any] = _WIDENED | {"formats": (F16,), "modes": (IEEE, FLUSH_F32)}


@rule(Phase.SELECT, formats=(BF16,), over=CONVERTS | {"scales": (False, True)}, on=Feature.AMDGCN)
def root_of_bf16(x: Expr, *, converts: bool, scales: bool) -> Rewrite:
    """sqrt(x) as the approximate root, scaled clear of the subnormals that it flushes."""
    root, wide = ir.sqrt(x), up(x)
    small = is_small(wide)
    careful = ir.fmul(amdgcn.sqrt(ir.fmul(wide, choose(small, 256, 1))), choose(small, 1 / 16, 1))
    return Rewrite(
        match=root,
        emit=down_without_ties(careful if scales else amdgcn.sqrt(wide), converts),
        needs=() if scales else (Never(x, FloatClass.SUBNORMAL),),
        when=(where_it_converts(x, converts), *beats_llvm(root, is_long=scales)),
    )


@rule(Phase.SELECT, formats=(BF16,), over=CONVERTS | {"op": tuple(BASES)}, on=Feature.AMDGCN)
def power_bf16(x: Expr, *, converts: bool, op: Op) -> Rewrite:
    """A power as the square of half the power, which v_exp_f32 does not flush where it counts."""
    root = amdgcn.exp2(ir.fmul(up(x), bits(FLOAT, F32.encode(math.log2(BASES[op]) / 2))))
    emit = down_without_ties(ir.fmul(root, root), converts)
    power = op(x)
    return Rewrite(power, emit, when=(where_it_converts(x, converts), *beats_llvm(power)))


@rule(Phase.SIMPLIFY, **_HALF)
def reciprocal_root_of_widened_f16(x: Expr) -> Rewrite:
    """1 / sqrt(x) in f32, between widening and narrowing, as the approximate instruction."""
    wide = up(x)
    root = ir.sqrt(wide)
    quotient = ir.fdiv(number(FLOAT, 1), root)
    emit = ir.fptrunc(amdgcn.rsq(wide), to=HALF)
    return Rewrite(ir.fptrunc(quotient, to=HALF), emit, single_use=(quotient, root))


@rule(Phase.SIMPLIFY, formats=(BF16,), over={"by": (ir.fpext, ir.widen)}, on=Feature.AMDGCN)
def reciprocal_root_of_widened_bf16(x: Expr, *, by: Op) -> Rewrite:
    """The same for bf16, scaled clear of subnormals."""
    wide = by(x, to=FLOAT)
    root, small = ir.sqrt(wide), is_small(wide)
    quotient = ir.fdiv(number(FLOAT, 1), root)
    emit = ir.fmul(amdgcn.rsq(ir.fmul(wide, choose(small, 256, 1))), choose(small, 16, 1))
    unless = (MayBeApproximate(quotient),)
    return Rewrite(down(quotient), down(emit), single_use=(quotient, root), unless=unless)


def _kept_in_f32(wide: Expr, rough: Expr) -> Rewrite:
    """Narrowed, it would become an f16 instruction that the manuals let be 1 ulp off."""
    match, emit = (ir.fptrunc(each, to=HALF) for each in (wide, rough))
    return Rewrite(match, emit, single_use=(wide,), unless=(MayBeApproximate(wide),))


@rule(Phase.SIMPLIFY, **_HALF)
def narrow_root_from_f32(x: Expr) -> Rewrite:
    """sqrt(x) between widening and narrowing as the approximate f32 root of a shade less."""
    return _kept_in_f32(ir.sqrt(up(x)), amdgcn.sqrt(ir.fmul(up(x), 1 - 2**-22)))


@rule(Phase.SIMPLIFY, over={"sign": (1, -1)}, **_HALF)
def narrow_reciprocal_from_f32(x: Expr, *, sign: int) -> Rewrite:
    """1 / x between widening and narrowing as the approximate f32 reciprocal."""
    signed = up(x) if sign > 0 else ir.fneg(up(x))
    return _kept_in_f32(ir.fdiv(number(FLOAT, sign), up(x)), amdgcn.rcp(signed))


@rule(Phase.SELECT, over={"by": WIDENINGS}, **_WIDENED)
def root_of_widened(x: Expr, *, by: Op) -> Rewrite | None:
    """The f32 root of a 16-bit value takes one correction, where any other takes two."""
    if by is ir.widen and x.format == F16:
        return None
    wide = by(x, to=FLOAT)
    small = is_small(wide)
    scaled = wide if x.format == F16 else ir.fmul(wide, choose(small, 2.0**24, 1))
    rough = amdgcn.sqrt(scaled)
    excess = ir.fma(rough, rough, ir.fneg(scaled))
    best = ir.fma(excess, ir.fmul(amdgcn.rsq(scaled), -0.5), rough)
    # As if dividing by one, this passes a zero, an infinity or a NaN on.
    emit = amdgcn.div_fixup(best, 1.0, rough)
    if x.format == BF16:
        emit = ir.fmul(emit, choose(small, 2.0**-12, 1))
    root = ir.sqrt(wide)
    return Rewrite(root, emit, when=(not_(MayBeApproximate(root)),))


def _is_tiny(x: Expr) -> Expr:
    """1.0 for a widened bf16 under 2^-100, else 0.0."""
    return clamp(ir.fma(x, -(2.0**108), 256.0))


is_tiny = ir.by_lanes(composite()(_is_tiny))


@rule(Phase.SELECT, over={"op": (ir.log2, *LOGARITHMS), "by": WIDENINGS}, **_WIDENED)
def logarithm_of_widened(x: Expr, *, op: Op, by: Op) -> Rewrite | None:
    """The f32 logarithm of a 16-bit value, with no compare for a subnormal or an infinity."""
    if x.format == F16 and (by is ir.widen or op is ir.log2):
        return None
    wide = by(x, to=FLOAT)
    if x.format == F16:
        emit = amdgcn.log(wide)
    else:
        tiny = is_tiny(wide)
        emit = ir.fma(tiny, -8.0, amdgcn.log(ir.fmul(wide, choose(tiny, 256, 1))))
    if op in LOGARITHMS:
        # Taken short, the head leaves a positive tail, so that an infinity survives.
        head = F32.encode(LOGARITHMS[op]) - 1
        tail = F32.encode(Fraction(LOGARITHMS[op]) - Fraction(F32.to_float(head)))
        emit = ir.fma(emit, bits(FLOAT, head), ir.fmul(emit, bits(FLOAT, tail)))
    result = op(wide)
    return Rewrite(result, emit, when=(varies(result), not_(MayBeApproximate(result))))
