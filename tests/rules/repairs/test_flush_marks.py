"""With --optimize, an operation that LLVM folds away still flushes its operand."""

import pytest

import samebits
from benchmarks.hunt.faults import Fault


def _optimised(body, **options):
    source = Fault("", "gfx942", "float(float, float)", body, "flush-f32").program.text
    return samebits.compile(source, "gfx942", optimize=True, **options).text


@pytest.mark.parametrize(
    "body", ["%r = fadd float %a, -0.0", "%r = call float @llvm.minnum(float %a, float %a)"]
)
def test_an_idle_operation_still_flushes(body):
    source = Fault("", "gfx942", "float(float, float)", body, "flush-f32").program.text
    assert samebits.check(source, _optimised(body), effort="quick").verdict.word != "refuted"
    assert "canonicalize" in _optimised(body, emit="llvm")


def test_other_code_is_left_with_no_trace():
    ir = _optimised(
        "%p = fmul float %a, %b; %q = fmul float %p, 1.0; %r = fadd float %q, %a", emit="llvm"
    )
    assert (ir.count("fmul"), ir.count("call")) == (1, 0)
