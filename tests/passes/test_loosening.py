"""Under fast-math we drop the roundings and share the reciprocals that llc would."""

import pytest

import samebits
from support.rewriting import assert_right, lanewise

ROUND_TRIP = """%p = fmul fast $F %a, %b
%narrow = fptrunc FLAGS $F %p to $T
%wide = fpext FLAGS $T %narrow to $F
%r = fadd fast $F %wide, %c"""
SHARED = """%p = fdiv FLAGS $T %a, %c
%q = fdiv FLAGS $T %b, %c
%r = fsub fast $T %p, %q"""
ROOT = """%narrow = fptrunc FLAGS $F %a to $T
%root = call FLAGS $T @llvm.sqrt.$S($T %narrow)
%r = fpext FLAGS $T %root to $F"""
MODES = [("fast", "on", True), ("fast", "off", False), ("nnan ninf contract afn", "on", False)]


def compiled(text, flags, mode):
    text = text.replace("FLAGS", flags)
    assert_right(text, "sm_90", fp_contract=mode)
    return samebits.compile(text, "sm_90", fp_contract=mode).text


@pytest.mark.parametrize(("flags", "mode", "is_loose"), MODES)
def test_a_product_fuses_through_a_dropped_rounding(flags, mode, is_loose):
    text = lanewise(ROUND_TRIP, "bfloat", result="F", inputs="FFF")
    assert ("fma.rn.f32" in compiled(text, flags, mode)) == is_loose


@pytest.mark.parametrize(("flags", "mode", "is_loose"), MODES)
def test_a_quotient_by_a_shared_divisor_fuses(flags, mode, is_loose):
    assert ("fma.rn.bf16" in compiled(lanewise(SHARED, "bfloat"), flags, mode)) == is_loose


@pytest.mark.parametrize(("flags", "converts"), [("fast", False), ("afn", True)])
def test_a_root_between_casts_stays_wide(flags, converts):
    text = lanewise(ROOT, "bfloat", result="F", inputs="F")
    assert ("bf16" in compiled(text, flags, "on")) == converts
