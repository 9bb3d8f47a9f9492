"""16-bit division through v_rcp_f32, right for every value within its bound.

A quotient of two short significands lies far from any rounding boundary unless it is exactly on
one. Only a subnormal quotient can be, and only if the divisor is an even integer.
"""

from typing import Any

from samebits.formats import BF16, F16
from samebits.ir.types import FLOAT, HALF, I16, I32
from samebits.ops import amdgcn, amdgcn_asm, ir
from samebits.ops.ir import up
from samebits.ops.op import LEAF, Expr, number
from samebits.ops.registry import composite
from samebits.ops.routines import freeze, minus_zero
from samebits.rewrite.amd_profit import DividesMany, Has, IsOne, Trivial
from samebits.rewrite.amd_registers import AmongManyLanes, Packed
from samebits.rewrite.conditions import Condition, Evaluates, Sized
from samebits.rewrite.profit import IsConstant, MadeBy, MayBeApproximate, not_, one_of
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import (
    CONVERTS,
    beats_llvm,
    choose,
    down,
    down_without_ties,
    has_partner,
    is_small,
    scalar_fma,
    where_it_converts,
)
from samebits.rules.generic.quotients import clear_of_ties
from samebits.targets import Feature

_HALF: dict[str, Any] = {"formats": (F16,), "modes": (IEEE, FLUSH_F32)}
_BFLOAT: dict[str, Any] = {"formats": (BF16,), "on": Feature.AMDGCN}
_SCALE = 2.0**110
"""The most by which the reciprocal of any f16 can be scaled down and stay a normal f32."""


def _reciprocal(c: Expr) -> Expr:
    return ir.fdiv(number(c.type, 1), c)


def _makes_no_ties(c: Expr) -> Condition:
    half = ir.fmul(up(c), 0.5)
    return Evaluates(ir.fcmp["one"](half, ir.floor(half)), "c is a constant, and no even integer")


@composite(scalar_operands=(1,))
def _scaled(x: Expr, factor: Expr) -> Expr:
    """An f16 times an f32 constant, as an f16. It may be rounded to f32 on the way, or not."""
    word = amdgcn_asm.scale_word(ir.zext(ir.bits_of(freeze(x)), to=I32), factor)
    return ir.bitcast(ir.trunc(word, to=I16), to=HALF)


scaled = ir.by_lanes(_scaled)


@rule(Phase.SELECT, on=Feature.FMA_MIX, **_HALF)
def divide_f16_by_constant(x: Expr, c: Expr) -> Rewrite:
    """x / c as one mixed-precision multiply by the rounded reciprocal."""
    quotient = ir.fdiv(x, c)
    return Rewrite(
        match=quotient,
        emit=scaled(x, _reciprocal(up(c))),
        needs=(_makes_no_ties(c),),
        when=(IsConstant(c),),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.PACK, formats=(F16,), lanes=(2,), modes=(IEEE, FLUSH_F32), on=Feature.FMA_MIX)
def scale_in_place(x: Expr) -> Rewrite:
    """Two such multiplies that write the halves of one register."""
    factor = Expr(LEAF, FLOAT, value="factor")
    return Rewrite(scaled(x, factor), amdgcn_asm.scale_pair(x, factor))


@rule(Phase.SELECT, on=Feature.FMA_MIX, **_HALF)
def divide_constant_by_f16(c: Expr, x: Expr) -> Rewrite:
    """c / x as c times the approximate reciprocal."""
    quotient = ir.fdiv(c, x)
    # Four times x is a v_fma_mix_f32, and undoing that a v_fma_mixlo_f16 with nothing to round.
    quarter = ir.fmul(amdgcn.rcp(ir.fma(up(x), 3.0, up(x))), up(c))
    return Rewrite(
        match=quotient,
        emit=ir.fptrunc(scalar_fma(quarter, 4.0, minus_zero(FLOAT)), to=HALF),
        needs=clear_of_ties(c),
        when=(IsConstant(c), not_(IsOne(c)), not_(Trivial(quotient))),
        unless=(MayBeApproximate(quotient),),
    )


def _tiny_reciprocal(b: Expr) -> Expr:
    return ir.fdiv(number(FLOAT, 1 / _SCALE), up(b))


@rule(Phase.SELECT, formats=(F16,), over=CONVERTS, on=(Feature.AMDGCN, Feature.F16_MATH))
def divide_f16_far_down(a: Expr, b: Expr, *, converts: bool) -> Rewrite:
    """a / b as a product so far scaled down that f32's own rounding puts a tie on its midpoint."""
    quotient, tiny = ir.fdiv(a, b), ir.fmul(up(a), _tiny_reciprocal(b))
    # A packed conversion follows a packed multiply; any other is part of v_fma_mixlo_f16.
    wide = ir.fmul(tiny, _SCALE) if converts else scalar_fma(tiny, _SCALE, minus_zero(FLOAT))
    is_dearer = one_of(
        Has(b, Feature.FMA_MIX, False),
        Has(b, Feature.CVT_PACKED),
        not_(AmongManyLanes(quotient)),
        not_(has_partner(quotient)),
    )
    pays = one_of(IsConstant(b), DividesMany(b), not_(is_dearer))
    return Rewrite(
        match=quotient,
        emit=ir.fptrunc(wide, to=HALF),
        when=(
            where_it_converts(a, converts),
            pays,
            not_(IsOne(a)),
            one_of(IsConstant(b), not_(Trivial(quotient))),
        ),
        unless=(MayBeApproximate(quotient),),
    )


@rule(
    Phase.SELECT,
    formats=(F16,),
    over={"fixes_up": (False, True)},
    on=(Feature.AMDGCN, Feature.F16_MATH),
)
def tiny_reciprocal_of_f16(b: Expr, *, fixes_up: bool) -> Rewrite:
    """One Newton step rounds its factor correctly, since the divisor is short."""
    # Adding b changes nothing, but makes it a v_fma_mix_f32.
    huge = ir.fma(up(b), _SCALE, up(b))
    rough = amdgcn.rcp(huge)
    fma = ir.fma if fixes_up else amdgcn.fma_legacy
    best = ir.fma(fma(ir.fneg(huge), rough, 1.0), rough, rough)
    emit = amdgcn.div_fixup(best, huge, 1.0) if fixes_up else best
    return Rewrite(_tiny_reciprocal(b), emit, when=(Has(b, Feature.FMA_LEGACY, not fixes_up),))


@rule(Phase.SELECT, on=(Feature.AMDGCN, Feature.F16_MATH), **_HALF)
def divide_f16_with_fixup(a: Expr, b: Expr) -> Rewrite:
    """a / b as a times the approximate reciprocal, corrected once by the remainder."""
    quotient, wide_a, wide_b = ir.fdiv(a, b), up(a), up(b)
    reciprocal = amdgcn.rcp(wide_b)
    rough = ir.fma(wide_a, reciprocal, 0.0)
    best = ir.fma(ir.fma(ir.fneg(wide_b), rough, wide_a), reciprocal, rough)
    # The fix-up sets the sign. Dropping it here costs nothing, and keeps LLVM from a
    # v_fma_mixlo_f16, which may round only once and so miss a tie.
    narrowed = ir.fptrunc(ir.fabs(best), to=HALF)
    return Rewrite(
        match=quotient,
        emit=amdgcn.div_fixup(narrowed, b, a),
        when=(not_(IsOne(a)), not_(Trivial(quotient))),
        unless=(MayBeApproximate(quotient),),
    )


@rule(
    Phase.PACK,
    formats=(F16,),
    leaves={"wide": FLOAT},
    lanes=(2,),
    over=CONVERTS,
    on=Feature.OP_SEL,
    without=(Feature.TRUE16,),
)
def fix_up_in_place(q: Expr, b: Expr, a: Expr, wide: Expr, *, converts: bool) -> Rewrite:
    """Two v_div_fixup_f16 that read and write the halves of their registers."""
    if converts:
        # A packed conversion cannot become a v_fma_mixlo_f16, nor drop a sign for nothing.
        q = ir.fptrunc(ir.fabs(wide), to=HALF)
        both = amdgcn_asm.div_fixup_pair(ir.fptrunc(wide, to=HALF), b, a)
    else:
        both = amdgcn_asm.div_fixup_of_scalars(q[0], q[1], b, a)
    when = where_it_converts(q, converts), Packed(a), Packed(b)
    return Rewrite(amdgcn.div_fixup(q, b, a), both, when=when)


def _is_in_range(b: Expr) -> Condition:
    """v_rcp_f32 flushes neither it nor its reciprocal."""
    return Sized(b, 2.0**-126, 2.0**125)


def _down_near_ties(quotient: Expr) -> Expr:
    """Round to bf16 an f32 that may have missed an exact tie by up to 15 units."""
    word = ir.bits_of(quotient)
    # Bit 16 weighs 32 here; about a midpoint the five bits under it make 15 or 16.
    return ir.high_half(ir.add(ir.add(word, amdgcn.ubfe(word, 11, 6)), 0x8000 - 32))


@rule(Phase.SELECT, over=CONVERTS, **_BFLOAT)
def divide_bf16_by_constant(x: Expr, c: Expr, *, converts: bool) -> Rewrite:
    """x / c as one f32 multiply by the rounded reciprocal."""
    return Rewrite(
        match=ir.fdiv(x, c),
        emit=down_without_ties(ir.fmul(up(x), _reciprocal(up(c))), converts),
        needs=(_makes_no_ties(c), _is_in_range(c)),
        when=(IsConstant(c), where_it_converts(x, converts)),
    )


@rule(Phase.SELECT, over=CONVERTS | {"sign": (1, -1), "scales": (False, True)}, **_BFLOAT)
def reciprocal_of_bf16(x: Expr, *, converts: bool, sign: int, scales: bool) -> Rewrite:
    """1 / x as the approximate reciprocal, scaled clear of the subnormals that it flushes."""
    wide = up(x)
    signed = wide if sign > 0 else ir.fneg(wide)
    # These two differ only in the top bit of the exponent, so one v_bfi_b32 chooses.
    scale = amdgcn_asm.blend_constants(wide, 2.0**-64, 2.0**64)
    plain, careful = amdgcn.rcp(signed), ir.fmul(amdgcn.rcp(ir.fmul(signed, scale)), scale)
    quotient = ir.fdiv(number(x.type, sign), x)
    follows_our_root = one_of(
        not_(MadeBy(x, (ir.sqrt,))), not_(MayBeApproximate(x)), Has(x, Feature.PACKED_F32)
    )
    return Rewrite(
        match=quotient,
        emit=down_without_ties(careful if scales else plain, converts),
        needs=() if scales else (_is_in_range(x),),
        when=(where_it_converts(x, converts), *beats_llvm(quotient), follows_our_root),
    )


@rule(Phase.SELECT, over=CONVERTS | {"scales": (False, True)}, **_BFLOAT)
def divide_bf16_by_reciprocal(a: Expr, b: Expr, *, converts: bool, scales: bool) -> Rewrite:
    """a / b as a times the approximate reciprocal, scaled clear of the ends of the range."""
    wide_a, wide_b = up(a), up(b)
    needs = () if scales else (Sized(b, 2.0**-126, 2.0**118),)
    if converts:
        # 128 times too small, a subnormal tie loses the error to f32's own rounding.
        if scales:
            scale = choose(is_small(wide_b), 1, 2.0**-9)
            wide_a, wide_b = ir.fmul(wide_a, scale), ir.fmul(wide_b, scale)
        emit = down(ir.fmul(ir.fmul(wide_a, amdgcn.rcp(ir.fmul(wide_b, 128.0))), 128.0))
    elif scales:
        scale = choose(is_small(wide_b), 128, 0.25)
        emit = _down_near_ties(ir.fmul(ir.fmul(wide_a, amdgcn.rcp(ir.fmul(wide_b, scale))), scale))
    else:
        emit = _down_near_ties(ir.fmul(wide_a, amdgcn.rcp(wide_b)))
    quotient = ir.fdiv(a, b)
    pays = beats_llvm(quotient, is_long=scales)
    when = where_it_converts(a, converts), *pays, not_(Trivial(quotient))
    return Rewrite(quotient, emit, needs=needs, when=when)
