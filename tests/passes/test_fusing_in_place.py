"""Where fusion is the only change, the vectors of the input stay whole."""

import pytest

from support.rewriting import assert_right, lanewise, rewritten

PRODUCT = "%p = fmul contract $T %a, %b;"
ROOT = "; %r = call $T @llvm.sqrt.$S($T %s)"


@pytest.mark.parametrize(
    "total",
    [
        PRODUCT + "%s = fadd contract $T %c, %p",
        PRODUCT + "%s = fsub contract $T %c, %p",
        PRODUCT + "%s = fsub contract $T %p, <float 1.0, float 2.0, float 3.0, float poison>",
        PRODUCT + "%t = fadd contract $T %p, %c; %s = fsub contract $T %t, %p",
        "%s = call $T @llvm.fmuladd.$S($T %a, $T %b, $T %c)",
    ],
)
def test_whole_statements_fuse_where_they_stand(total):
    text = lanewise(total + ROOT, "float", 4)
    written = rewritten(text, "sm_90").text
    assert "%s = call <4 x float> @llvm.fma.v4f32" in written
    assert "fmul " not in written
    assert "<2 x float>" not in written
    assert_right(text, "sm_90")


@pytest.mark.parametrize(
    "total",
    [
        "%q = shufflevector $T %p, $T poison, <4 x i32> <i32 1, i32 0, i32 3, i32 2>;"
        "%s = fadd contract $T %q, %c",
        "%q = fneg $T %p; %s = fadd contract $T %q, %c",
        "%t = fadd contract $T %p, %c; %s = call $T @llvm.round.$S($T %t)",
    ],
)
def test_any_other_change_is_written_from_the_graph(total):
    text = lanewise(PRODUCT + total + ROOT, "float", 4)
    assert "@llvm.fma.v2f32" in rewritten(text, "sm_90").text
    assert_right(text, "sm_90")
