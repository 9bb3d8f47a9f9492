import pytest

import samebits
from samebits.passes import transform
from samebits.targets import find_target

FLUSH = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'


def _function(call, attributes=""):
    result = call.partition(" @")[0]
    return (
        f"define {result} @f(<2 x half> %x, half %y) {attributes} {{\n"
        f"  %r = tail call {call} ; a, (comment\n  ret {result} %r\n}}\n"
    )


@pytest.mark.parametrize(
    "call",
    [
        "{ half, i64 } @llvm.frexp.f16.i64(half %y)",
        "{ <2 x half>, <2 x half> } @llvm.modf.v2f16(<2 x half> noundef %x)",
        "half @llvm.vector.reduce.fadd.v2f16(half %y, <2 x half> %x)",
        "half @llvm.vector.reduce.fmul.v2f16(half %y, <2 x half> <half 0xH0001, half 0xH4000>)",
        "half @llvm.vector.reduce.fmax.v2f16(<2 x half> %x)",
    ],
)
def test_parts_keep_their_f16_subnormals(call):
    verdict = samebits.check(_function(call, FLUSH), target="sm_80", effort="quick").verdict
    assert verdict.word in ("proved", "tested")


@pytest.mark.parametrize(
    "call",
    [
        "{ half, i32 } @llvm.frexp.f16.i32(half %y)",
        "half @llvm.vector.reduce.fadd.v2f16(half %y, <2 x half> %x)",
    ],
)
def test_what_has_no_fault_keeps_its_text(call):
    assert transform(_function(call), find_target("sm_80")).text == _function(call)
