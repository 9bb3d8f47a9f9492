"""The loops, which no proof covers, as compiled code against MPFR."""

import ml_dtypes
import numpy as np
import pytest

import samebits
from benchmarks.hunt.remainders import wrong_remainders
from samebits.formats import F32, F64
from support import mpfr

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


def _run(type, second, instruction, target, *arguments):
    source = f"define {type} @f({type} %a, {second} %b) {{\n%r = {instruction}\nret {type} %r\n}}"
    assembly = samebits.compile(source, target).text
    signature = f"{type}({type}, {second})"
    return samebits.run(assembly, *arguments, function="f", signature=signature).bits


@pytest.mark.parametrize(
    ("format", "target"),
    [("f16", "sm_80"), ("bf16", "sm_80"), ("f32", "sm_80"), ("f64", "sm_80"), ("bf16", "gfx942")],
)
def test_frem_is_exact(format, target):
    type = mpfr.LLVM_TYPES[format]
    a, b = mpfr.operands(format, 2, 6000, seed=5)
    floats = (x.view(FLOATS[format]) for x in (a, b))
    result = _run(type, type, f"frem {type} %a, %b", target, *floats)
    assert not mpfr.mismatches(
        format, result, lambda x, y: mpfr.compute("fmod", format, x, y), a, b
    )


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_powi_of_a_negative_base(target):
    exponents = np.array([0, 1, 2, 3, -3, 127, -149, -(2**31), 2**31 - 1], np.int32)
    call = "call float @llvm.powi.f32.i32(float %a, i32 %b)"
    result = _run("float", "i32", call, target, np.full(9, -2, np.float32), exponents)
    # The reciprocal is taken last, of a power that may have overflowed.
    expected = np.array([1, -2, 4, -8, -0.125, -(2.0**127), -0.0, 0, -np.inf], np.float32)
    assert result.tolist() == expected.view(np.uint32).tolist()


@pytest.mark.parametrize("format", [F32, F64], ids=str)
def test_the_remainder_routine_is_fmod(format):
    assert wrong_remainders(format, 1 << 16) == []


def test_a_routine_declares_its_intrinsics():
    source = "define float @f(float %a, float %b) {\n%r = frem float %a, %b\nret float %r\n}"
    ir = samebits.compile(source, "sm_80", emit="llvm").text
    assert "declare float @llvm.fma.f32(float, float, float)" in ir
    assert "declare float @llvm.rint.f32(float)" in ir


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_a_constant_power_in_a_function_that_is_optimised_for_size(target):
    call = "call float @llvm.powi.f32.i32(float %a, i32 127)"
    source = f"define float @f(float %a) optsize {{\n%r = {call}\nret float %r\n}}"
    assembly = samebits.compile(source, target).text
    assert samebits.run(assembly, -2.0, function="f", signature="float(float)").value == -(2.0**127)
