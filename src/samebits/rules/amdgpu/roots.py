"""Square roots and powers of two, without the scaling that only a full f32 result needs."""

from samebits.formats import BF16, F16, FloatClass
from samebits.ir.types import FLOAT, HALF
from samebits.ops import amdgcn, ir
from samebits.ops.ir import up
from samebits.ops.op import Expr, Op, number
from samebits.rewrite.conditions import Never
from samebits.rewrite.profit import MayBeApproximate
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import (
    CONVERTS,
    beats_llvm,
    choose,
    down,
    down_without_ties,
    is_small,
    where_it_converts,
)
from samebits.targets import Feature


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
        when=(where_it_converts(x, converts), *beats_llvm(root)),
    )


@rule(Phase.SELECT, formats=(BF16,), over=CONVERTS, on=Feature.AMDGCN)
def power_of_two_bf16(x: Expr, *, converts: bool) -> Rewrite:
    """exp2(x) as the square of exp2(x / 2), which v_exp_f32 does not flush where it counts."""
    root = amdgcn.exp2(ir.fmul(up(x), 0.5))
    emit = down_without_ties(ir.fmul(root, root), converts)
    power = ir.exp2(x)
    return Rewrite(power, emit, when=(where_it_converts(x, converts), *beats_llvm(power)))


@rule(
    Phase.SIMPLIFY, modes=(IEEE, FLUSH_F32), formats=(F16,), on=(Feature.AMDGCN, Feature.F16_MATH)
)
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
