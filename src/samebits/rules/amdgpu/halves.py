"""f16 operations that have no packed instruction, without a v_pack_b32_f16 after them.

The first lane's instruction clears the high half of its register, and SDWA writes the second
lane's result there.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from samebits.formats import BF16, F16, F32
from samebits.ir.types import FLOAT, HALF, I16, I32, Type, vector
from samebits.ops import amdgcn, amdgcn_asm, ir
from samebits.ops.op import GATHER, LEAF, Expr, Op, bits, number
from samebits.ops.routines import fence, minus_zero
from samebits.rewrite.amd_profit import CheaperByLanes, GathersFmas, Has, MixesByLanes
from samebits.rewrite.amd_registers import (
    AmongManyLanes,
    Apart,
    Exchanged,
    LastUse,
    Lone,
    MustWait,
    Packed,
    Returned,
    WantedPacked,
)
from samebits.rewrite.conditions import Condition, Fits, Flagged, Integral
from samebits.rewrite.graph import OPAQUE
from samebits.rewrite.lane_profit import InVector
from samebits.rewrite.profit import IsConstant, MadeBy, MayBeApproximate, OnlyFeeds, not_, one_of
from samebits.rewrite.rule import FLUSH_ALL, FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import (
    BASES,
    BY_LANES,
    LOGARITHMS,
    down,
    has_partner,
    scalar_fma,
    varies,
)
from samebits.targets import Feature


class Unary(NamedTuple):
    name: str
    build: Callable[[Expr], Expr]
    mnemonic: str
    source: Type = HALF

    def __str__(self) -> str:
        return self.name


def _of(op: Op, mnemonic: str, source: Type = HALF, result: Type = HALF) -> Unary:
    return Unary(op.name, lambda x: op(x, to=result), mnemonic, source)


_UNARY = (
    Unary("1/x", lambda x: ir.fdiv(number(x.type, 1), x), "v_rcp_f16"),
    _of(ir.sqrt, "v_sqrt_f16"),
    _of(ir.exp2, "v_exp_f16"),
    _of(ir.log2, "v_log_f16"),
    _of(ir.floor, "v_floor_f16"),
    _of(ir.ceil, "v_ceil_f16"),
    _of(ir.ftrunc, "v_trunc_f16"),
    *(_of(op, "v_rndne_f16") for op in (ir.roundeven, ir.rint, ir.nearbyint)),
    _of(amdgcn.rcp, "v_rcp_f16"),
    _of(amdgcn.rsq, "v_rsq_f16"),
    _of(amdgcn.sqrt, "v_sqrt_f16"),
    _of(amdgcn.exp2, "v_exp_f16"),
    _of(amdgcn.log, "v_log_f16"),
    _of(amdgcn.sin, "v_sin_f16"),
    _of(amdgcn.cos, "v_cos_f16"),
    _of(amdgcn.frexp_mant, "v_frexp_mant_f16"),
    _of(amdgcn.fract, "v_fract_f16"),
    _of(ir.sitofp, "v_cvt_f16_i16", source=I16),
    _of(ir.uitofp, "v_cvt_f16_u16", source=I16),
    _of(ir.fptosi, "v_cvt_i16_f16", result=I16),
    _of(ir.fptoui, "v_cvt_u16_f16", result=I16),
)
_BINARY = {ir.fadd: "v_add_f16", ir.fsub: "v_sub_f16", ir.fmul: "v_mul_f16"}
_SIGNS: dict[str, Callable[[Expr], Expr]] = {
    "-|{}|": lambda x: ir.fneg(ir.fabs(x)),
    "-{}": ir.fneg,
    "|{}|": ir.fabs,
    "{}": lambda x: x,
}
_IN_PLACE: dict[str, Any] = {"lanes": (2,), "on": Feature.SDWA, "modes": (IEEE, FLUSH_ALL)}
_FORMS = (
    *("apart", "second in a chain", "returned"),
    *_SIGNS,
    *("operands exchanged", "results exchanged"),
)
_HAZARDS = Feature.FORWARDING_HAZARDS
_MIRRORED = {ir.floor: ir.ceil, ir.ceil: ir.floor} | {
    op: op for op in (ir.ftrunc, ir.roundeven, ir.rint, ir.nearbyint)
}
_TRANSCENDENTAL = (ir.fdiv, ir.sqrt, ir.exp2, ir.log2, amdgcn.rcp, amdgcn.rsq, amdgcn.sqrt)
_ROUNDINGS = ("v_floor_f16", "v_ceil_f16", "v_trunc_f16", "v_rndne_f16")


def _in_place(
    result: Expr, emit: Expr, operand: Expr, *conditions: Condition, exchanged: bool = False
) -> Rewrite:
    """Fire only where the pack goes away, and no copy takes its place."""
    # Copying two lanes out of a scalar register costs what their pack did.
    would_lose = one_of(not_(MadeBy(operand, (OPAQUE, GATHER))), Has(result, _HAZARDS))
    in_threads = one_of(varies(result), not_(would_lose))
    return Rewrite(result, emit, when=(*conditions, WantedPacked(result, exchanged), in_threads))


@rule(Phase.SIMPLIFY, formats=(F16,), on=Feature.SDWA)
def negative_reciprocal(x: Expr) -> Rewrite:
    """-1 / x as 1 / -x, whose sign the instruction changes for nothing."""
    emit = ir.fdiv(number(x.type, 1), ir.fneg(x))
    return Rewrite(ir.fdiv(number(x.type, -1), x), emit, keeps_flags=True)


@rule(Phase.SELECT, formats=(F16,), over={"op": tuple(LOGARITHMS)}, on=Feature.SDWA)
def logarithm_by_pairs(x: Expr, *, op: Op) -> Rewrite:
    """A logarithm as LLVM computes it, but with a multiply that takes two lanes."""
    result, factor = op(x), bits(x.type, F16.encode(LOGARITHMS[op]))
    return Rewrite(
        result, ir.fmul(amdgcn.log(x), factor), when=(has_partner(result), varies(result))
    )


@rule(
    Phase.SELECT,
    formats=(F16,),
    over={"op": (ir.exp, ir.exp10)},
    modes=(IEEE, FLUSH_F32),
    on=Feature.FMA_MIX,
)
def exponential_by_pairs(x: Expr, *, op: Op) -> Rewrite:
    """An exponential as LLVM computes it, in steps that the rules for two lanes can shorten."""
    result, factor = op(x), bits(FLOAT, F32.encode(math.log2(BASES[op])))
    emit = ir.fptrunc(amdgcn.exp2(ir.fmul(ir.up(x), factor)), to=HALF)
    when = has_partner(result), AmongManyLanes(x), varies(result), not_(MayBeApproximate(result))
    return Rewrite(result, emit, when=when)


@rule(
    Phase.SIMPLIFY,
    formats=(F16, BF16),
    over={"op": tuple(_MIRRORED)},
    on=(Feature.AMDGCN, Feature.F16_MATH),
)
def negate_before_rounding(x: Expr, *, op: Op) -> Rewrite:
    """A rounding changes the sign of its operand for nothing."""
    whole = op(x)
    negated, mirrored = ir.fneg(whole), _MIRRORED[op]
    emit = mirrored(ir.fneg(x)) if x.format == F16 else down(mirrored(ir.fneg(ir.up(x))))
    return Rewrite(negated, emit, single_use=(whole,), when=(varies(negated),) * (x.format == BF16))


@rule(Phase.PACK, formats=(F16,), lanes=(2,), over={"op": (ir.fneg, ir.fabs)}, on=Feature.OP_SEL)
def change_sign_while_packing(x: Expr, *, op: Op) -> Rewrite:
    """v_pack_b32_f16 changes the signs of two scalars for nothing."""
    result = op(x)
    return Rewrite(result, BY_LANES[op](x), when=(not_(InVector(result)), Apart(x)))


@rule(
    Phase.PACK,
    formats=(F16, BF16),
    lanes=(2,),
    over={"op": (ir.fneg, ir.fabs)},
    on=(Feature.AMDGCN, Feature.PACKED_F16),
)
def change_sign_by_pairs(x: Expr, *, op: Op) -> Rewrite:
    """One mask for two lanes: LLVM changes the signs of a wide vector one lane at a time."""
    result, word, sign = op(x), ir.bits_of(x), x.format.sign_mask
    changed = ir.xor(word, sign) if op is ir.fneg else ir.and_(word, sign - 1)
    is_stored = InVector(result), OnlyFeeds(result, (OPAQUE, ir.xor)), AmongManyLanes(result, 8)
    when = *is_stored, Packed(x), not_(Apart(x)), varies(result)
    return Rewrite(result, ir.bitcast(changed, to=x.type.scalar), when=when)


@rule(Phase.PACK, formats=(F16,), lanes=(2,), on=(Feature.AMDGCN, Feature.PACKED_F16))
def subtract_by_pairs(a: Expr, b: Expr) -> Rewrite:
    """a - b as a + -b: LLVM subtracts a vector of more than two lanes one lane at a time."""
    result = ir.fsub(a, b)
    when = InVector(result), varies(result), Packed(a), Packed(b), not_(Apart(b))
    return Rewrite(result, ir.fadd(a, ir.fneg(b)), when=when, keeps_flags=True)


@rule(
    Phase.PACK,
    formats=(F16,),
    over={"form": _FORMS, "op": _UNARY},
    only_with=[unary.build(Expr(LEAF, unary.source)).op for unary in _UNARY],
    **_IN_PLACE,
)
def unary_in_place(*, op: Unary, form: str) -> Rewrite | None:
    """Two f16 operations, the second writing its result beside the first's."""
    if op.source is not HALF and form in _SIGNS and form != "{}":
        return None
    x = Expr(LEAF, vector(2, op.source), value="x")
    result = op.build(_SIGNS[form](x) if form in _SIGNS else x)
    name, lanes = op.mnemonic, result.type
    plain, exchanged = amdgcn_asm.in_place(name, lanes), amdgcn_asm.in_place_exchanged(name, lanes)
    # A result that is returned belongs in the register of its operand, or it costs a copy.
    no_copy = one_of(not_(Returned(result)), Has(x, _HAZARDS, False))
    no_wait = [] if plain.transcendental else [not_(MustWait(x))]
    packed = [Packed(x, is_strict=True), not_(Apart(x)), *no_wait]
    if form == "apart":
        emit = amdgcn_asm.in_place_of_scalars(name, lanes)(x[0], x[1])
        conditions = [Apart(x), no_copy, *no_wait]
    elif form == "second in a chain":
        # Once the first is in place too, LLVM sees to the wait, and all pairs share it.
        emit = plain(x)
        conditions = [MustWait(x), MadeBy(x, _TRANSCENDENTAL), LastUse(x), no_copy]
        conditions.append(not_(Lone(result)))
    elif form == "returned":
        emit = amdgcn_asm.over_half(name, lanes, 0)(amdgcn_asm.over_half(name, lanes, 1)(x))
        conditions = [*packed, Returned(result), not_(Lone(result)), LastUse(x)]
    elif form == "operands exchanged":
        emit, conditions = exchanged(ir.pair(x[1], x[0])), [Exchanged(x), no_copy, *no_wait]
    elif form == "results exchanged":
        both = exchanged(x)
        emit, conditions = ir.pair(both[1], both[0]), [*packed, no_copy]
    else:
        emit, conditions = amdgcn_asm.in_place(name, lanes, sign=form)(x), [*packed, no_copy]
    if result.op is ir.fdiv:
        # LLVM makes one v_rsq_f16 of it and the root.
        conditions.append(one_of(not_(Flagged(result, "afn")), not_(MadeBy(x, (ir.sqrt,)))))
    # An approximate division ends in a multiply, which LLVM packs if it is given the pair.
    conditions.append(one_of(not_(MadeBy(x, (ir.fdiv,))), not_(MayBeApproximate(x))))
    if name in _ROUNDINGS:
        conditions.append(not_(Integral(x)))
    return _in_place(result, emit, x, *conditions, exchanged=form == "results exchanged")


def _is_plain_narrowing(x: Expr) -> tuple[Condition, ...]:
    """LLVM narrows a scalar fma inside v_fma_mixlo_f16, and changes a sign for nothing."""
    is_cheaper = MadeBy(x, (scalar_fma, ir.fneg, ir.fabs, ir.copysign, ir.fpext))
    # Its approximations end in a multiply.
    is_exact = one_of(not_(MadeBy(x, (ir.fdiv, *LOGARITHMS))), not_(MayBeApproximate(x)))
    return (
        not_(is_cheaper),
        is_exact,
        not_(Fits(x, F16)),
        not_(GathersFmas(x)),
        not_(one_of(MixesByLanes(x), CheaperByLanes(x))),
    )


@rule(
    Phase.PACK, lanes=(2,), modes=(IEEE, FLUSH_F32), on=Feature.SDWA, without=(Feature.CVT_PACKED,)
)
def narrow_in_place(x: Expr) -> Rewrite:
    """Two conversions to f16, the second writing its result beside the first's."""
    result = ir.fptrunc(x, to=HALF)
    instruction = amdgcn_asm.in_place_of_scalars("v_cvt_f16_f32", result.type)
    return _in_place(result, instruction(x[0], x[1]), x, *_is_plain_narrowing(x), not_(MustWait(x)))


@rule(
    Phase.PACK,
    lanes=(2,),
    modes=(IEEE, FLUSH_F32),
    on=Feature.FMA_MIX,
    without=(Feature.CVT_PACKED, Feature.TRUE16),
)
def narrow_by_mixing(x: Expr) -> Rewrite:
    """The same by v_fma_mixlo_f16 and v_fma_mixhi_f16, whose fma has nothing to round."""
    result = ir.fptrunc(x, to=HALF)
    same = scalar_fma(x, fence(number(x.type, 1)), minus_zero(x.type))
    when = *_is_plain_narrowing(x), WantedPacked(result), varies(result), not_(Lone(result))
    return Rewrite(result, ir.fptrunc(same, to=HALF), when=when)


@rule(
    Phase.PACK,
    formats=(F16,),
    over={"op": tuple(_BINARY)},
    without=(Feature.PACKED_F16,),
    **_IN_PLACE,
)
def binary_in_place(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """The same for gfx8's arithmetic, which has no packed form."""
    result = op(a, b)
    instruction = amdgcn_asm.in_place(_BINARY[op], result.type, operands=2)
    fit = [
        c for x in (a, b) for c in (Packed(x, is_strict=True), not_(Apart(x)), not_(IsConstant(x)))
    ]
    return _in_place(result, instruction(a, b), a, *fit)


@rule(Phase.PACK, formats=(F16,), over={"exponent": (I16, I32)}, **_IN_PLACE)
def scale_by_power_in_place(x: Expr, *, exponent: Type) -> Rewrite:
    """The same for ldexp, whose instruction reads 16 bits of its exponent."""
    n = Expr(LEAF, vector(2, exponent), value="n")
    result = ir.ldexp(x, n)
    at_hand: Condition
    if exponent is I16:
        emit, at_hand = amdgcn_asm.ldexp_pair(x, n), Packed(n, is_strict=True)
    else:
        limited = (ir.smin(ir.smax(n[lane], -0x8000), 0x7FFF) for lane in range(2))
        emit, at_hand = amdgcn_asm.ldexp_of_scalars(x, *limited), not_(MadeBy(n, (ir.sext,)))
    no_copy = one_of(not_(Returned(result)), Has(x, _HAZARDS, False))
    packed = Packed(x, is_strict=True), not_(one_of(Apart(x), MustWait(x), IsConstant(x)))
    return _in_place(result, emit, x, at_hand, no_copy, *packed)
