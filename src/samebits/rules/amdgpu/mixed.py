"""v_fma_mix_f32, which widens its f16 operands for nothing."""

from collections.abc import Callable

from samebits.formats import BF16, F16
from samebits.ir.types import FLOAT, I1
from samebits.ops import amdgcn, amdgcn_asm, ir
from samebits.ops.ir import up
from samebits.ops.op import LANE, Expr, Op, number
from samebits.ops.routines import fence, minus_zero
from samebits.rewrite.amd_profit import (
    CheaperByLanes,
    InScalarRegister,
    MixesByLanes,
    Shared,
    TakesConversion,
    TakesCopy,
    Uniform,
    WideningGoesAway,
)
from samebits.rewrite.amd_registers import Apart, Lone, MustWait, Packed
from samebits.rewrite.profit import IsConstant, MadeBy, not_, one_of
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import BY_LANES, scalar_fma, varies
from samebits.targets import Feature

_SHAPES: dict[str, Callable[[Expr, Expr], Expr]] = {
    "x * y": ir.fmul,
    "x + y": ir.fadd,
    "x - y": ir.fsub,
    "y - x": lambda x, y: ir.fsub(y, x),
}


@rule(
    Phase.SELECT,
    formats=(F16, BF16),
    leaves={"mask": I1},
    on=(Feature.AMDGCN, Feature.PACKED_F16),
)
def mask_before_widening(mask: Expr, x: Expr, other: Expr) -> Rewrite:
    """A masked load's filler is selected in 16 bits, where one select serves two lanes."""
    widened = up(x)
    return Rewrite(
        match=ir.select(mask, widened, up(other)),
        emit=up(ir.select(mask, x, other)),
        single_use=(widened,),
        when=(IsConstant(other), Shared(mask), MadeBy(x, (LANE, ir.bitcast))),
    )


@rule(
    Phase.PACK,
    lanes=(2,),
    over={"op": (ir.fma, ir.fmul)},
    modes=(IEEE, FLUSH_F32),
    on=(Feature.FMA_MIX, Feature.PACKED_F32),
)
def mixed_fma_by_lanes(a: Expr, b: Expr, c: Expr, *, op: Op) -> Rewrite:
    """Two v_fma_mix_f32 cost less than two conversions and a packed fma."""
    operands = (a, b, c) if op is ir.fma else (a, b)
    total = op(*operands)
    return Rewrite(total, BY_LANES[op](*operands), when=(MixesByLanes(total),), keeps_flags=True)


@rule(
    Phase.PACK,
    formats=(F16,),
    leaves={"wide": FLOAT},
    lanes=(2,),
    over={"other": ("f16", "scalar", "f32"), "shape": tuple(_SHAPES)},
    modes=(IEEE, FLUSH_F32),
    on=Feature.FMA_MIX,
    fuses=True,
)
def mixed_sum_or_product(x: Expr, y: Expr, wide: Expr, *, shape: str, other: str) -> Rewrite | None:
    """An f32 add or multiply of a widened f16 as a v_fma_mix_f32 with a one or a zero."""
    is_narrow = other == "f16"
    if is_narrow and shape == "y - x":
        return None
    result = _SHAPES[shape](up(x), up(y) if is_narrow else wide)
    lanes = []
    for lane in range(2):
        op = amdgcn_asm.mixed(shape, lane, both_narrow=is_narrow, scalar=other == "scalar")
        lanes.append(Expr(op, FLOAT, (x, y if is_narrow else wide[lane])))
    kind = {
        "f16": not_(one_of(IsConstant(x), IsConstant(y), not_(Packed(y, True)))),
        "scalar": InScalarRegister(wide),
        "f32": not_(InScalarRegister(wide)),
    }
    return Rewrite(
        match=result,
        emit=ir.pair(*lanes),
        when=(
            kind[other],
            not_(IsConstant(x)),
            Packed(x, is_strict=True),
            WideningGoesAway(result),
            not_(Lone(result)),
            not_(MixesByLanes(result)),
            not_(CheaperByLanes(result)),
        ),
        unless=(Uniform(result), *([] if is_narrow else [MustWait(wide)])),
    )


@rule(
    Phase.PACK,
    formats=(F16,),
    lanes=(2,),
    modes=(IEEE, FLUSH_F32),
    on=Feature.FMA_MIX,
    without=(Feature.SDWA, Feature.TRUE16),
)
def widen_high_half_by_mixing(x: Expr) -> Rewrite:
    """Where no conversion can read a high half, v_fma_mix_f32 saves the shift."""
    both, high = up(x), up(x[1])
    same = scalar_fma(high, fence(number(FLOAT, 1)), minus_zero(FLOAT))
    at_hand = Packed(x, is_strict=True), not_(one_of(Apart(x), IsConstant(x)))
    when = TakesConversion(both), *at_hand, varies(both)
    return Rewrite(both, ir.pair(up(x[0]), same), when=when)


@rule(Phase.PACK, on=Feature.FMA_MIX, without=(Feature.WAVE32,))
def late_minus_zero(x: Expr) -> Rewrite:
    """A hidden -0 that LLVM finds once it has selected the fma, so that it takes no register."""
    match = minus_zero(x.type)
    return Rewrite(match, ir.fneg(amdgcn.readfirstlane(ir.zero(x.type))), when=(TakesCopy(match),))
