"""Roots and powers with a 16-bit result, without the steps that only a full f32 needs."""

import math
from typing import Any

from samebits.formats import BF16, F16, F32, FloatClass
from samebits.ir.types import FLOAT, HALF
from samebits.ops import amdgcn, ir
from samebits.ops.ir import up
from samebits.ops.op import Expr, Op, bits, number
from samebits.rewrite.conditions import Never
from samebits.rewrite.profit import MayBeApproximate
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import (
    BASES,
    CONVERTS,
    beats_llvm,
    choose,
    down,
    down_without_ties,
    is_small,
    where_it_converts,
)
from samebits.targets import Feature

_HALF: dict[str, Any] = {
    "formats": (F16,),
    "modes": (IEEE, FLUSH_F32),
    "on": (Feature.AMDGCN, Feature.F16_MATH),
}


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
