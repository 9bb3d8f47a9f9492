"""Rules that each save an instruction or two, beside the case where each must not fire."""

import re

import pytest

from support.llvm_ir import function
from support.rewriting import FLUSH_F32, assert_right, fired, lanewise, rewritten

ROUNDF = """%h = call float @llvm.copysign.f32(float 0.5, float %a)
%s = call float @llvm.nvvm.add.rz.f(float %a, float %h)
%r = call float @llvm.trunc.f32(float %s)"""
FLAG = "%t = fcmp ult $T %a, %b\n%r = select $B %t, $T splat (half 1.0), $T zeroinitializer"
SIGN = "%w = fpext half %a to float\n%r = call float @llvm.copysign.f32(float 3.0, float %w)"
NEGATED = "%n = fneg $T %a\n%w = fpext $T %n to $F\n"
WIDE_SIZE = "%w = fpext $T %a to $F\n%n = call $F @llvm.fabs.$W($F %w)\n"
SILU = """%w = fpext $T %a to $F
%m = fmul $F %w, 0xBFF7154760000000
%e = call $F @llvm.nvvm.ex2.approx.f32($F %m)
%d = fadd $F %e, 1.0
%q = fdiv $F %w, %d
%r = fptrunc $F %q to $T"""
SIGMOID = (
    "%w = fpext $T %a to $F; %d = fadd $F %w, 1.0; %q = fdiv $F 1.0, %d; %r = fptrunc $F %q to $T"
)
SOFTSIGN = """%s = call $T @llvm.fabs.$S($T %b)
%e = fpext $T %s to $F
%w = fpext $T %a to $F
%d = fadd $F %e, 1.0
%q = fdiv $F %w, %d
%r = fptrunc $F %q to $T"""
CAST_TIMES = """%i = bitcast $T %a to i16
%j = add i16 %i, 1
%x = bitcast i16 %j to $T
%n = fmul $T %x, {}
%r = fmul $T %n, %b"""
BY_BYTES = "%t = icmp eq $I %c, zeroinitializer; %r = select $B %t, $T %x, $T %b"
WIDEN_X = "%r = fpext bfloat %x to float"
COPYSIGN = "%r = call $T @llvm.copysign.$S($T %a, $T %b)"
UNIT = """%l = call $T @llvm.maxnum.$S($T %a, $T zeroinitializer)
%r = call $T @llvm.minnum.$S($T %l, $T splat (half 1.0))"""
SWAPPED = "%x = shufflevector $T %a, $T poison, <2 x i32> <i32 {}, i32 {}>;"


def quantiser(element, rounding, top="127.0"):
    body = f"""%w = call $T @llvm.{rounding}.$S($T %a)
    %l = call $T @llvm.maxnum.$S($T %w, $T splat ({element} -128.0))
    %h = call $T @llvm.minnum.$S($T %l, $T splat ({element} {top}))
    %r = fptosi $T %h to $I"""
    return lanewise(body, element, 2, result="I")


def widened_over(element, divisor):
    return lanewise(f"%w = fpext $T %a to $F; %r = fdiv $F %w, {divisor}", element, result="F")


def pixel_over(divisor):
    return function("float", ["i8"], f"%w = uitofp i8 %a to float; %r = fdiv float %w, {divisor}")


CASES = {
    "compare_terms": (
        lanewise("%s = fadd $T %a, %b; %r = fcmp olt $T %s, 0.0", "float", result="B"),
        lanewise("%s = fadd $T %a, %b; %r = fcmp ole $T %s, 0.0", "float", result="B"),
    ),
    "convert_from_word": (
        function("half", ["i64"], "%w = trunc nsw i64 %a to i32; %r = sitofp i32 %w to half"),
        function("half", ["i64"], "%w = trunc i64 %a to i32; %r = sitofp i32 %w to half"),
    ),
    "negate_cast": (
        lanewise(CAST_TIMES.format(-1.0), "half"),
        lanewise(CAST_TIMES.format(-2.0), "half"),
    ),
    "sign_of_cast_bf16": (
        lanewise(CAST_TIMES.format(-1.0), "bfloat"),
        lanewise(CAST_TIMES.format(-1.0).replace("fmul $T %n, %b", "freeze $T %n"), "bfloat"),
    ),
    "divide_widened_by_constant": (widened_over("bfloat", "-12.0"), widened_over("half", "4.0")),
    "divide_byte_by_constant": (pixel_over("127.5"), pixel_over("4097.0")),
    "divide_f32_by_six": (
        lanewise("%r = fdiv $T %a, 6.0", "float"),
        lanewise("%r = fdiv afn $T %a, 6.0", "float"),
    ),
    "divide_by_one_plus": (
        lanewise(SOFTSIGN, "bfloat"),
        lanewise(SOFTSIGN.replace("fpext $T %s", "fpext $T %b"), "bfloat"),
    ),
    "saturating_byte_of_widened": (quantiser("half", "trunc"), quantiser("half", "trunc", "126.0")),
    "libdevice_round": (
        lanewise(ROUNDF, "float"),
        lanewise(ROUNDF, "float", attributes=FLUSH_F32),
    ),
    "flag_f16": (lanewise(FLAG, "half", 2), lanewise(FLAG.replace("1.0", "2.0"), "half", 2)),
    "flag_bf16": (
        lanewise("%t = fcmp oge $T %a, %b\n%r = uitofp $B %t to $T", "bfloat"),
        lanewise("%t = fcmp oge $T %a, %b\n%r = sitofp $B %t to $T", "bfloat"),
    ),
    "sign_after_widening": (
        lanewise(NEGATED + "%r = fmul $F %w, %w", "bfloat", 2, result="F"),
        lanewise(NEGATED + "%r = freeze $F %w", "bfloat", 2, result="F"),
    ),
    "sign_of_widened_bf16": (
        lanewise(WIDE_SIZE + "%r = fmul $F %n, %w", "bfloat", 2, result="F"),
        lanewise(WIDE_SIZE + "%r = freeze $F %n", "bfloat", 2, result="F"),
    ),
    "exact_silu_to_bf16": (
        lanewise(SILU, "bfloat"),
        lanewise(SILU.replace("%e, 1.0", "%e, 2.0"), "bfloat"),
    ),
    "narrow_sigmoid": (
        lanewise(SIGMOID, "bfloat"),
        lanewise(SIGMOID.replace("%w, 1.0", "%w, 3.0"), "bfloat"),
    ),
    "select_whole_words": (
        lanewise(SWAPPED.format(0, 1) + BY_BYTES, "half", 2, inputs="TTI"),
        lanewise(SWAPPED.format(1, 0) + BY_BYTES, "half", 2, inputs="TTI"),
    ),
    "nearest_toward_integer": (quantiser("float", "nearbyint"), quantiser("float", "floor")),
    "clamp_before_rounding": (
        quantiser("float", "ceil"),
        quantiser("float", "ceil").replace("fptosi", "fptrunc").replace("x i8", "x half"),
    ),
    "nearest_byte_by_adding": (quantiser("half", "rint"), quantiser("half", "rint", "7.5")),
    "low_bytes": (quantiser("half", "rint"), quantiser("half", "floor")),
    "round_in_conversion": (quantiser("half", "floor"), quantiser("half", "floor", "7.5")),
    "round_in_conversion_bf16": (quantiser("bfloat", "ceil"), quantiser("bfloat", "ceil", "7.5")),
    "widen_lone_bf16": (
        function(
            "float", ["<2 x bfloat>"], "%x = extractelement <2 x bfloat> %a, i32 1;" + WIDEN_X
        ),
        function("float", ["bfloat"], WIDEN_X.replace("%x", "%a")),
    ),
    "sign_onto_constant": (
        lanewise("%r = call $T @llvm.copysign.$S($T -3.0, $T %a)", "half"),
        lanewise("%r = call $T @llvm.copysign.$S($T %b, $T %a)", "half"),
    ),
    "copysign_before_repair": (
        lanewise(COPYSIGN, "float", attributes=FLUSH_F32),
        lanewise(COPYSIGN, "float"),
    ),
    "clamp_f16_to_unit": (
        lanewise(UNIT, "half", 2),
        lanewise(UNIT.replace("1.0", "6.0"), "half", 2),
    ),
    "copysign_of_widened": (
        lanewise(SIGN, "half", result="F"),
        lanewise(SIGN.replace("float 3.0, float %w", "float %w, float 3.0"), "half", result="F"),
    ),
}


@pytest.mark.parametrize("rule", CASES)
def test_it_fires_and_spares_its_near_miss(rule):
    hit, miss = CASES[rule]
    assert rule in fired(hit, "sm_90")
    assert rule not in fired(miss, "sm_90")
    assert_right(hit, "sm_90")


@pytest.mark.parametrize(
    ("rule", "body", "result", "old", "new"),
    [
        ("compare_bf16_in_f32", "%r = fcmp ule $T %a, %b", "B", "sm_80", "sm_90"),
        ("exp2_bf16_in_f32", "%r = call $T @llvm.exp2.$S($T %a)", "T", "sm_75", "sm_80"),
    ],
)
def test_bf16_goes_through_f32_only_without_its_instruction(rule, body, result, old, new):
    text = lanewise(body, "bfloat", result=result)
    assert rule in fired(text, old)
    assert rule not in fired(text, new)
    assert_right(text, old)


@pytest.mark.parametrize(
    ("use", "attributes", "flushes"),
    [
        ("fmul float %e, %b", FLUSH_F32, True),
        ("fmul float %e, %b", "", False),
        ("fneg float %e", FLUSH_F32, False),
    ],
)
def test_a_power_may_flush_where_the_function_flushes_its_use(use, attributes, flushes):
    body = f"%e = call float @llvm.nvvm.ex2.approx.f32(float %a); %r = {use}"
    text = lanewise(body, "float", attributes=attributes)
    assert ("exp2_unseen" in fired(text, "sm_90")) == flushes
    assert_right(text, "sm_90")


@pytest.mark.parametrize(("use", "fires"), [("fmul", True), ("fdiv", False)])
def test_a_sign_change_drops_its_flush_before_packed_arithmetic(use, fires):
    text = lanewise(f"%n = fneg $T %a; %r = {use} $T %n, %b", "float", 2, attributes=FLUSH_F32)
    assert ("sign_without_flushing" in fired(text, "sm_100")) == fires
    assert_right(text, "sm_100")


@pytest.mark.parametrize(("flags", "packed"), [("afn", True), ("", False)])
def test_no_pair_is_made_across_the_call_of_an_exact_root(flags, packed):
    lanes = (
        f"%x{n} = extractelement <2 x float> %a, i32 {n}; %p{n} = fmul float %x{n}, %b;"
        f"%s{n} = call {flags} float @llvm.sqrt.f32(float %p{n});"
        for n in range(2)
    )
    text = function("float", ["<2 x float>", "float"], "".join(lanes) + "%r = fadd float %s0, %s1")
    assert (
        re.search("fmul[a-z ]* <2 x float>", rewritten(text, "sm_100").text) is not None
    ) == packed


EXPF_SILU = """%w = fpext $T %a to float
%x = fneg float %w
%f = call float @llvm.fma.f32(float %x, float 0x3F777313A0000000, float 0.5)
%s = call float @llvm.nvvm.saturate.f(float %f)
%k = call float @llvm.nvvm.fma.rm.f(float %s, float 252.0, float 0x4168000020000000)
%j = fadd float %k, 0xC168000FE0000000
%n = fneg float %j
%h = call float @llvm.fma.f32(float %x, float 0x3FF7154760000000, float %n)
%t = call float @llvm.fma.f32(float %x, float 0x3E54AE0C00000000, float %h)
%i = bitcast float %k to i32
%l = shl i32 %i, 23
%p = bitcast i32 %l to float
%e = call float @llvm.nvvm.ex2.approx.ftz.f32(float %t)
%m = fmul float %e, %p
%d = fadd float %m, 1.0
%q = fdiv float %w, %d
%r = fptrunc float %q to $T"""


@pytest.mark.parametrize(
    ("element", "rule"), [("half", "exact_silu"), ("bfloat", "exact_silu_to_bf16")]
)
def test_a_silu_through_libdevice_needs_no_branch(element, rule):
    assert rule in fired(lanewise(EXPF_SILU, element), "sm_90")
    assert rule not in fired(lanewise(EXPF_SILU.replace("%i, 23", "%i, 22"), element), "sm_90")
    assert_right(lanewise(EXPF_SILU, element), "sm_90")
