"""f16 operations that have no packed instruction, without a v_pack_b32_f16 after them.

The first lane's instruction clears the high half of its register, and SDWA writes the second
lane's result there.
"""

from collections.abc import Callable
from typing import NamedTuple

from samebits.formats import F16
from samebits.ir.types import HALF, I16, Type, vector
from samebits.ops import amdgcn, amdgcn_asm, ir
from samebits.ops.op import LEAF, Expr, Op, number
from samebits.rewrite.amd_profit import Apart, Exchanged, MustWait, Packed, WantedPacked
from samebits.rewrite.conditions import Condition
from samebits.rewrite.profit import MadeBy, not_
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
_LANE_BY_LANE = (
    *(ir.fpext, ir.fdiv, ir.sqrt, ir.exp2, ir.log2, ir.fptosi, ir.fptoui, ir.select, ir.ldexp),
    *(*ir.TO_INTEGRAL, *ir.fcmp.values(), amdgcn.div_fixup),
)
_IN_PLACE = {"lanes": (2,), "on": Feature.SDWA, "modes": (IEEE, FLUSH_ALL)}


def _pays(result: Expr, *conditions: Condition) -> tuple[Condition, ...]:
    return *conditions, WantedPacked(result, _LANE_BY_LANE)


@rule(Phase.PACK, over={"form": (*_SIGNS, "exchanged", "apart"), "op": _UNARY}, **_IN_PLACE)
def unary_in_place(*, op: Unary, form: str) -> Rewrite | None:
    """Two f16 operations, the second writing its result beside the first's."""
    x = Expr(LEAF, vector(2, op.source), value="x")
    lanes = op.build(x).type
    if form == "exchanged":
        operand = x
        instruction = amdgcn_asm.in_place_exchanged(op.mnemonic, lanes)
        emit, fits = instruction(ir.pair(x[1], x[0])), Exchanged(x)
    elif form == "apart":
        operand = x
        instruction = amdgcn_asm.in_place_of_scalars(op.mnemonic, lanes)
        emit, fits = instruction(x[0], x[1]), Apart(x)
    elif op.source is HALF or form == "{}":
        operand = _SIGNS[form](x)
        instruction = amdgcn_asm.in_place(op.mnemonic, lanes, sign=form)
        emit, fits = instruction(x), Packed(x, is_strict=True)
    else:
        return None
    result = op.build(operand)
    unless = () if instruction.transcendental else (MustWait(x),)
    return Rewrite(result, emit, when=_pays(result, fits), unless=unless)


@rule(
    Phase.PACK, lanes=(2,), modes=(IEEE, FLUSH_F32), on=Feature.SDWA, without=(Feature.CVT_PACKED,)
)
def narrow_in_place(x: Expr) -> Rewrite:
    """Two conversions to f16, the second writing its result beside the first's."""
    result = ir.fptrunc(x, to=HALF)
    instruction = amdgcn_asm.in_place_of_scalars("v_cvt_f16_f32", result.type)
    return Rewrite(
        match=result,
        emit=instruction(x[0], x[1]),
        when=_pays(result, not_(MadeBy(x, (ir.fma,)))),
        unless=(MustWait(x),),
    )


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
    fit = Packed(a, is_strict=True), Packed(b, is_strict=True)
    return Rewrite(result, instruction(a, b), when=_pays(result, *fit))
