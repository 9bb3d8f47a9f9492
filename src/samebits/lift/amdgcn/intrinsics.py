"""The llvm.amdgcn intrinsics that compute within one lane, on the instructions' own meanings."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from samebits.errors import InputError, Unsupported
from samebits.formats import BF16, F16, F32, F64, Format
from samebits.lift.amdgcn import thread_intrinsics
from samebits.lift.amdgcn.division import divide_by_intrinsics
from samebits.lift.llvm.hooks import TargetCall
from samebits.semantics.amdgcn import MEANINGS, Mode, dots, float8
from samebits.semantics.amdgcn.float8 import KINDS
from samebits.semantics.amdgcn.integers import dot, truth_table
from samebits.terms import Term, bv, fp

_TYPE_SUFFIXES = re.compile(r"(\.(v\d+)?(i\d+|b?f\d+|p\d+))+$")
# `{}` stands for the format of the first argument.
_INSTRUCTIONS = {
    **{name: f"v_{name}_{{}}" for name in ("rcp", "rsq", "sqrt", "log", "sin", "cos", "fract")},
    "exp2": "v_exp_{}",
    "fmed3": "v_med3_{}",
    "class": "v_cmp_class_{}",
    "ldexp": "v_ldexp_{}",
    "frexp.mant": "v_frexp_mant_{}",
    "trig.preop": "v_trig_preop_{}",
    "div.fmas": "v_div_fmas_{}",
    "fmad.ftz": "v_mad_{}",
    "fmul.legacy": "v_mul_legacy_f32",
    "fma.legacy": "v_fma_legacy_f32",
    "cvt.pkrtz": "v_cvt_pkrtz_f16_f32",
    "cvt.off.f32.i4": "v_cvt_off_f32_i4",
    "cvt.pknorm.i16": "v_cvt_pknorm_i16_f32",
    "cvt.pknorm.u16": "v_cvt_pknorm_u16_f32",
    "cvt.pk.i16": "v_cvt_pk_i16_i32",
    "cvt.pk.u16": "v_cvt_pk_u16_u32",
    "perm": "v_perm_b32",
    "alignbit": "v_alignbit_b32",
    "alignbyte": "v_alignbyte_b32",
    "ubfe": "v_bfe_u32",
    "sbfe": "v_bfe_i32",
    "sffbh": "v_ffbh_i32",
    "mul.i24": "v_mul_i32_i24",
    "mul.u24": "v_mul_u32_u24",
    "mulhi.i24": "v_mul_hi_i32_i24",
    "mulhi.u24": "v_mul_hi_u32_u24",
    "cvt.pk.u8": "v_cvt_pk_u8_f32",
    "lerp": "v_lerp_u8",
    "msad.u8": "v_msad_u8",
    "sad.hi.u8": "v_sad_hi_u8",
    "s.bitreplicate": "s_bitreplicate_b64_b32",
    "sad.u8": "v_sad_u8",
    "sad.u16": "v_sad_u16",
    "ashr.pk.i8.i32": "v_ashr_pk_i8_i32",
    "ashr.pk.u8.i32": "v_ashr_pk_u8_i32",
}


def lift(call: TargetCall, mode: Mode) -> Sequence[Term]:
    whole = call.name.removeprefix("llvm.amdgcn.")
    name = whole if whole in _INSTRUCTIONS or whole in _OTHERS else _TYPE_SUFFIXES.sub("", whole)
    arguments = [call.packed(n) for n, lanes in enumerate(call.arguments) if lanes]
    try:
        if name in _INSTRUCTIONS:
            return call.unpack(_instruction(_INSTRUCTIONS[name], call, mode, *arguments))
        if name in _OTHERS:
            return call.unpack(_OTHERS[name](call, mode, *arguments))
        result = thread_intrinsics.lift(name, call, mode, arguments)
    except (TypeError, ValueError, IndexError):
        raise InputError(f"{call.name} is called with the wrong types") from None
    return () if result is None else call.unpack(result)


def _instruction(pattern: str, call: TargetCall, mode: Mode, *arguments: Term) -> Term:
    meaning = MEANINGS.get(pattern.format(call.argument_types[0].format))
    if meaning is None or meaning.operands[0].width != arguments[0].width:
        raise Unsupported(f"{call.name} is not modelled")
    # The IR gives a class mask or an exponent 32 bits where an f16 instruction reads 16.
    operands = (
        bv.saturate(value, type.width, signed=True) if "ldexp" in pattern and not type.format
        else bv.trunc(value, type.width)
        for value, type in zip(arguments, meaning.operands, strict=True)
    )  # fmt: skip
    result = bv.concat(*meaning(mode, *operands))
    if result.width != sum(call.result_widths):
        raise Unsupported(f"{call.name} is not modelled")
    return result


def _exponent(call: TargetCall, mode: Mode, a: Term) -> Term:
    return _instruction(f"v_frexp_exp_i{min(a.width, 32)}_{{}}", call, mode, a)


def _scale(call: TargetCall, mode: Mode, top: Term, bottom: Term, scales_top: Term) -> Term:
    chosen = bv.select(scales_top, top, bottom)
    return _instruction("v_div_scale_{}", call, mode, chosen, bottom, top)


def _fixup(call: TargetCall, mode: Mode, *arguments: Term) -> Term:
    quotient, *operands = arguments
    whole = divide_by_intrinsics(mode, call.builder.spelled_out(quotient, operands), *operands)
    return _instruction("v_div_fixup_{}", call, mode, *arguments) if whole is None else whole


def _clamped_rsq(call: TargetCall, mode: Mode, a: Term) -> Term:
    format = F32 if a.width == 32 else F64
    result, most = _instruction("v_rsq_{}", call, mode, a), bv.const(format.max_finite, a.width)
    return fp.maximum_number(format, fp.minimum_number(format, result, most), fp.neg(format, most))


def _dot(
    lane: int, signed: bool, call: TargetCall, _: Mode, a: Term, b: Term, c: Term, __: Term
) -> Term:
    return dot(lane, signed, signed, bool(call.constant(3)), a, b, c)


def _mixed_dot(lane: int, call: TargetCall, _: Mode, *arguments: Term) -> Term:
    signed_a, signed_b, clamp = (bool(call.constant(n)) for n in (0, 2, 5))
    return dot(lane, signed_a, signed_b, clamp, arguments[1], arguments[3], arguments[4])


def _float_dot(
    factor: Format, to: Format, call: TargetCall, mode: Mode, a: Term, b: Term, c: Term, *flag: Term
) -> Term:
    return dots.dot2(factor, to, mode, a, b, c, clamp=bool(flag and call.constant(3)))


def _dot_of_bytes(kinds: tuple[str, ...], _: TargetCall, mode: Mode, *arguments: Term) -> Term:
    return dots.dot4(kinds, mode, *arguments)


def _from_bytes(kind: str, count: int, call: TargetCall, mode: Mode, word: Term, _: Term) -> Term:
    chosen = bv.split(word, 8 * count)[call.constant(1)]
    return bv.concat(*(float8.widen(kind, mode, byte) for byte in bv.split(chosen, 8)))


def _to_bytes(
    kind: str, call: TargetCall, mode: Mode, a: Term, b: Term, old: Term, _: Term
) -> Term:
    pair = bv.concat(*(float8.narrow(kind, mode, each) for each in (a, b)))
    return bv.insert(old, 16 * call.constant(3), pair)


def _from_scaled_bytes(
    to: Format, kind: str, call: TargetCall, mode: Mode, word: Term, scale: Term, _: Term
) -> Term:
    pair = bv.split(bv.split(word, 16)[call.constant(2)], 8)
    return bv.concat(*(float8.widen_to(to, kind, mode, byte, scale) for byte in pair))


def _to_scaled_bytes(kind: str, call: TargetCall, mode: Mode, *arguments: Term) -> Term:
    old, a, b, scale, _ = arguments
    float8.need_unit(scale)
    pair = bv.concat(*(float8.narrow(kind, mode, each) for each in (a, b)))
    return bv.insert(old, 16 * call.constant(4), pair)


def _to_byte_stochastically(
    kind: str, call: TargetCall, mode: Mode, a: Term, random: Term, old: Term, _: Term
) -> Term:
    return bv.insert(old, 8 * (call.constant(3) & 3), float8.narrow(kind, mode, a, random))


_OTHERS: dict[str, Callable[..., Term]] = {
    "frexp.exp": _exponent,
    "div.scale": _scale,
    "div.fixup": _fixup,
    "rsq.clamp": _clamped_rsq,
    "fdot2": partial(_float_dot, F16, F32),
    "fdot2.f32.bf16": partial(_float_dot, BF16, F32),
    "fdot2c.f32.bf16": partial(_float_dot, BF16, F32),
    "fdot2.f16.f16": partial(_float_dot, F16, F16),
    "fdot2.bf16.bf16": partial(_float_dot, BF16, BF16),
    **{f"dot4.f32.{a}.{b}": partial(_dot_of_bytes, (a, b)) for a, b in product(KINDS, repeat=2)},
    **{f"cvt.f32.{kind}": partial(_from_bytes, kind, 1) for kind in KINDS},
    **{f"cvt.pk.f32.{kind}": partial(_from_bytes, kind, 2) for kind in KINDS},
    **{f"cvt.pk.{kind}.f32": partial(_to_bytes, kind) for kind in KINDS},
    **{f"cvt.scalef32.pk.{kind}.f32": partial(_to_scaled_bytes, kind) for kind in KINDS},
    **{
        f"cvt.scalef32.pk.{to}.{kind}": partial(_from_scaled_bytes, to, kind)
        for to, kind in product((F32, F16, BF16), KINDS)
    },
    **{f"cvt.sr.{kind}.f32": partial(_to_byte_stochastically, kind) for kind in KINDS},
    "bitop3": lambda call, _, a, b, c, __: truth_table(call.constant(3), a, b, c),
    **{f"sdot{32 // lane}": partial(_dot, lane, True) for lane in (4, 8, 16)},
    **{f"udot{32 // lane}": partial(_dot, lane, False) for lane in (4, 8, 16)},
    **{f"sudot{32 // lane}": partial(_mixed_dot, lane) for lane in (4, 8)},
}
