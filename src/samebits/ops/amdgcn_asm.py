"""AMD instructions that LLVM 22 has no intrinsic for, or never selects.

Where an asm holds two instructions, the second needs no wait state after the first.
"""

from functools import cache

from samebits.ir.types import FLOAT, HALF, I16, I32, Type
from samebits.ops.op import Op
from samebits.ops.registry import asm

_INTO_HIGH = "dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE"
_TRANSCENDENTAL = ("rcp", "rsq", "sqrt", "exp", "log", "sin", "cos")


@cache
def in_place(
    mnemonic: str,
    result: Type,
    *,
    sign: str = "{}",
    operands: int = 1,
) -> Op:
    """One operation on each half of its operands, the second written beside the first."""
    sources = ", ".join(sign.format(f"${n + 1}") for n in range(operands))
    selects = " ".join(f"src{n}_sel:WORD_1" for n in range(operands))
    template = f"{mnemonic} $0, {sources}\n{mnemonic}_sdwa $0, {sources} {_INTO_HIGH} {selects}"
    return _sub_word(mnemonic, template, operands, result)


@cache
def over_half(mnemonic: str, result: Type, half: int) -> Op:
    """A unary operation that overwrites one half of its operand, and keeps the other."""
    selects = f"dst_sel:WORD_{half} dst_unused:UNUSED_PRESERVE src0_sel:WORD_{half}"
    template = f"{mnemonic}_sdwa $0, $0 {selects}"
    return _sub_word(mnemonic, template, 1, result).replace(constraints="=v,0")


@cache
def in_place_exchanged(mnemonic: str, result: Type) -> Op:
    """The same for a unary operation whose lanes change places."""
    low = f"{mnemonic}_sdwa $0, $1 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_1"
    high = f"{mnemonic}_sdwa $0, $1 {_INTO_HIGH} src0_sel:WORD_0"
    return _sub_word(mnemonic, f"{low}\n{high}", 1, result)


@cache
def in_place_of_scalars(mnemonic: str, result: Type) -> Op:
    """The same for a unary operation whose two operands have a register each."""
    template = f"{mnemonic} $0, $1\n{mnemonic}_sdwa $0, $2 {_INTO_HIGH} src0_sel:DWORD"
    return _sub_word(mnemonic, template, 2, result)


@cache
def in_place_of_bytes(first: int, result: Type, *, signed: bool) -> Op:
    """Two neighbouring bytes of a word as two f16."""
    mnemonic, source = ("v_cvt_f16_i16", "sext($1)") if signed else ("v_cvt_f16_u16", "$1")
    low = f"{mnemonic}_sdwa $0, {source} dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_{first}"
    high = f"{mnemonic}_sdwa $0, {source} {_INTO_HIGH} src0_sel:BYTE_{first + 1}"
    return _sub_word(mnemonic, f"{low}\n{high}", 1, result)


def _sub_word(mnemonic: str, template: str, operands: int, result: Type) -> Op:
    is_transcendental = mnemonic.split("_")[1] in _TRANSCENDENTAL
    constraints = "=&v" + ",v" * operands
    return asm(mnemonic, template, constraints, result=result, transcendental=is_transcendental)


_INTO_SECOND_BYTE = "dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE"


@cache
def f16_to_bytes(*, signed: bool) -> Op:
    name = "v_cvt_i16_f16" if signed else "v_cvt_u16_f16"
    template = f"{name} $0, $1\n{name}_sdwa $0, $1 {_INTO_SECOND_BYTE} src0_sel:WORD_1"
    return _sub_word(name, template, 1, I16)


@cache
def f32_to_bytes(*, signed: bool) -> Op:
    name = "v_cvt_i32_f32" if signed else "v_cvt_u32_f32"
    template = f"{name} $0, $1\n{name}_sdwa $0, $2 {_INTO_SECOND_BYTE} src0_sel:DWORD"
    return _sub_word(name, template, 2, I16)


_LDEXP = f"v_ldexp_f16 $0, $1, $2\nv_ldexp_f16_sdwa $0, $1, sext($N) {_INTO_HIGH} src0_sel:WORD_1"
ldexp_pair = _sub_word("v_ldexp_f16", _LDEXP.replace("N)", "2)") + " src1_sel:WORD_1", 2, HALF)
ldexp_of_scalars = _sub_word(
    "v_ldexp_f16", _LDEXP.replace("N)", "3)") + " src1_sel:WORD_0", 3, HALF
)

div_fixup_pair = asm(
    "v_div_fixup_f16",
    "v_div_fixup_f16 $0, $1, $2, $3\nv_div_fixup_f16 $0, $1, $2, $3 op_sel:[1,1,1,1]",
    "=&v,v,v,v",
)
div_fixup_of_scalars = asm(
    "v_div_fixup_f16",
    "v_div_fixup_f16 $0, $1, $3, $4\nv_div_fixup_f16 $0, $2, $3, $4 op_sel:[0,1,1,1]",
    "=&v,v,v,v,v",
    like=2,
)


@cache
def packed_pick(which: str, *, of_constant: bool = False) -> Op:
    """v_pk_min_f16 or v_pk_max_f16 on operands that were not quieted first."""
    mnemonic = f"v_pk_{which}_f16"
    return asm(mnemonic, f"{mnemonic} $0, $1, $2", "=v,v,s" if of_constant else "=v,v,v")


@cache
def pick_f32(which: str) -> Op:
    return asm(f"v_{which}_f32", f"v_{which}_f32 $0, $1, $2", "=v,v,v")


blend_constants = asm(
    "v_bfi_b32", "v_bfi_b32 $0, $1, $2, $3", "=v,v,s,v", takes_vectors=False, obeys_mode=False
)
saturating_mad_i16 = asm(
    "v_pk_mad_i16", "v_pk_mad_i16 $0, $1, $2, $3 clamp", "=v,v,s,v", result=I16, obeys_mode=False
)
saturating_mul_u16 = asm(
    "v_pk_mad_u16", "v_pk_mad_u16 $0, $1, $2, 0 clamp", "=v,v,s", result=I16, obeys_mode=False
)

# Adding -0 changes no product, a zero of either sign included. The factor is a constant.
scale_word = asm(
    "v_fma_mixlo_f16",
    "v_fma_mixlo_f16 $0, $1, $2, neg(0) op_sel_hi:[1,0,0]",
    "=v,v,s",
    result=I32,
    takes_vectors=False,
)
scale_pair = asm(
    "v_fma_mixlo_f16",
    "v_fma_mixlo_f16 $0, $1, $2, neg(0) op_sel_hi:[1,0,0]\n"
    "v_fma_mixhi_f16 $0, $1, $2, neg(0) op_sel:[1,0,0] op_sel_hi:[1,0,0]",
    "=&v,v,s",
    result=HALF,
)

_MIXED_OPERANDS = {
    "x * y": ("$1, $2, neg(0)", "[{},{},0]"),
    "x + y": ("$1, 1.0, $2", "[{},0,{}]"),
    "x - y": ("$1, 1.0, -$2", "[{},0,{}]"),
    "y - x": ("-$1, 1.0, $2", "[{},0,{}]"),
}


@cache
def mixed(shape: str, lane: int, *, both_narrow: bool, scalar: bool) -> Op:
    """An f32 operation that reads `x`, and perhaps `y`, from one half of a register of f16."""
    operands, selects = _MIXED_OPERANDS[shape]
    halves, narrow = selects.format(lane, lane * both_narrow), selects.format(1, int(both_narrow))
    template = f"v_fma_mix_f32 $0, {operands} op_sel:{halves} op_sel_hi:{narrow}"
    return asm("v_fma_mix_f32", template, "=v,v,s" if scalar else "=v,v,v", result=FLOAT)
