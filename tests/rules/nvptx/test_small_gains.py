"""Rules that each save an instruction or two, beside the case where each must not fire."""

import pytest

from support.rewriting import FLUSH_F32, assert_right, fired, lanewise

ROUNDF = """%h = call float @llvm.copysign.f32(float 0.5, float %a)
%s = call float @llvm.nvvm.add.rz.f(float %a, float %h)
%r = call float @llvm.trunc.f32(float %s)"""
FLAG = "%t = fcmp ult $T %a, %b\n%r = select $B %t, $T splat (half 1.0), $T zeroinitializer"
SIGN = "%w = fpext half %a to float\n%r = call float @llvm.copysign.f32(float 3.0, float %w)"
NEGATED = "%n = fneg $T %a\n%w = fpext $T %n to $F\n"
WIDE_SIZE = "%w = fpext $T %a to $F\n%n = call $F @llvm.fabs.$W($F %w)\n"

CASES = {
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
