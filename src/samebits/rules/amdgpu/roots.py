"""Square roots and powers of two, without the scaling that only a full f32 result needs."""

from samebits.formats import BF16, FloatClass
from samebits.ops import amdgcn, ir
from samebits.ops.op import Expr
from samebits.rewrite.conditions import Never
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import (
    CONVERTS,
    beats_approximation,
    choose,
    down_without_ties,
    is_small,
    up,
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
        when=(where_it_converts(x, converts), beats_approximation(root)),
    )


@rule(Phase.SELECT, formats=(BF16,), over=CONVERTS, on=Feature.AMDGCN)
def power_of_two_bf16(x: Expr, *, converts: bool) -> Rewrite:
    """exp2(x) as the square of exp2(x / 2), which v_exp_f32 does not flush where it counts."""
    root = amdgcn.exp2(ir.fmul(up(x), 0.5))
    emit = down_without_ties(ir.fmul(root, root), converts)
    power = ir.exp2(x)
    return Rewrite(power, emit, when=(where_it_converts(x, converts), beats_approximation(power)))
