"""f16 operations that have no packed instruction, without a v_pack_b32_f16 after them.

The first lane's instruction clears the high half of its register, and SDWA writes the second
lane's result there.
"""

from collections.abc import Callable
from typing import NamedTuple

from samebits.formats import F16
from samebits.ir.types import HALF, I16, Type, vector
from samebits.ops import amdgcn, amdgcn_asm, ir
from samebits.ops.op import GATHER, LEAF, Expr, Op, number
from samebits.rewrite.amd_profit import (
    Apart,
    Exchanged,
    Has,
    LastUse,
    Lone,
    MustWait,
    Packed,
    Returned,
    Uniform,
    WantedPacked,
)
from samebits.rewrite.conditions import Condition, Fits, Integral
from samebits.rewrite.graph import OPAQUE
from samebits.rewrite.profit import IsConstant, MadeBy, not_, one_of
from samebits.rewrite.rule import FLUSH_ALL, FLUSH_F32, IEEE, Phase, Rewrite, rule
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
_IN_PLACE = {"lanes": (2,), "on": Feature.SDWA, "modes": (IEEE, FLUSH_ALL)}
_ROUNDINGS = ("v_floor_f16", "v_ceil_f16", "v_trunc_f16", "v_rndne_f16")


def _in_place(
    result: Expr, emit: Expr, operand: Expr, *conditions: Condition, is_transcendental: bool = False
) -> Rewrite:
    """Fire only where the pack goes away, and no wait or copy takes its place."""
    is_loaded = MadeBy(operand, (OPAQUE, GATHER))
    has_no_waits = Has(result, Feature.FORWARDING_HAZARDS, False)
    # Copying two lanes out of a scalar register costs what their pack did.
    in_threads = one_of(not_(Uniform(result)), not_(one_of(not_(is_loaded), not_(has_no_waits))))
    return Rewrite(
        match=result,
        emit=emit,
        when=(*conditions, WantedPacked(result), in_threads),
        unless=() if is_transcendental else (MustWait(operand),),
    )


@rule(
    Phase.PACK,
    over={"form": ("apart", "returned", *_SIGNS, "exchanged"), "op": _UNARY},
    **_IN_PLACE,
)
def unary_in_place(*, op: Unary, form: str) -> Rewrite | None:
    """Two f16 operations, the second writing its result beside the first's."""
    if op.source is not HALF and form in _SIGNS and form != "{}":
        return None
    x = Expr(LEAF, vector(2, op.source), value="x")
    result = op.build(_SIGNS[form](x) if form in _SIGNS else x)
    name, lanes = op.mnemonic, result.type
    packed = Packed(x, is_strict=True), not_(Apart(x))
    # A result that is returned belongs in the register of its operand, or it costs a copy.
    no_copy = one_of(not_(Returned(result)), Has(x, Feature.FORWARDING_HAZARDS, False))
    if form == "apart":
        emit = amdgcn_asm.in_place_of_scalars(name, lanes)(x[0], x[1])
        conditions = [Apart(x), no_copy]
    elif form == "returned":
        emit = amdgcn_asm.over_half(name, lanes, 0)(amdgcn_asm.over_half(name, lanes, 1)(x))
        conditions = [*packed, Returned(result), not_(Lone(result)), LastUse(x)]
    elif form == "exchanged":
        emit = amdgcn_asm.in_place_exchanged(name, lanes)(ir.pair(x[1], x[0]))
        conditions = [Exchanged(x), no_copy]
    else:
        emit = amdgcn_asm.in_place(name, lanes, sign=form)(x)
        conditions = [*packed, no_copy]
    if name in _ROUNDINGS:
        conditions.append(not_(Integral(x)))
    return _in_place(result, emit, x, *conditions, is_transcendental=emit.op.transcendental)


@rule(
    Phase.PACK, lanes=(2,), modes=(IEEE, FLUSH_F32), on=Feature.SDWA, without=(Feature.CVT_PACKED,)
)
def narrow_in_place(x: Expr) -> Rewrite:
    """Two conversions to f16, the second writing its result beside the first's."""
    result = ir.fptrunc(x, to=HALF)
    instruction = amdgcn_asm.in_place_of_scalars("v_cvt_f16_f32", result.type)
    # LLVM narrows an fma inside v_fma_mixlo_f16, and changes a sign for nothing.
    is_cheaper = MadeBy(x, (ir.fma, ir.fneg, ir.fabs, ir.copysign, ir.fpext))
    return _in_place(result, instruction(x[0], x[1]), x, not_(is_cheaper), not_(Fits(x, F16)))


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
