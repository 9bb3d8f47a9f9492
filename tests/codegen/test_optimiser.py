"""`optimize` runs LLVM's O3, which must not fold what it gets wrong, nor decide a fusion."""

import subprocess
from pathlib import Path

import pytest

import samebits
from samebits.codegen.options import CompileOptions
from samebits.codegen.prepare import prepare
from samebits.codegen.source import read_source
from support.compiling import CORPUS, MULTIPLY_ADD, case

# 1 + 2^-12 squared, less 1: the last term is lost if the product is rounded.
CONSTANT_FMULADD = """
define float @f() {
  %r = call float @llvm.fmuladd.f32(float 0x3FF0010000000000, float 0x3FF0010000000000, float -1.0)
  ret float %r
}
"""


def optimised(source, target, **options):
    return prepare(read_source(source), CompileOptions(target, optimize=True, **options)).ir


def test_it_optimises():
    path = CORPUS / "nvptx" / "numba_silu_f32.ll"
    plain, optimised = (
        samebits.compile(path, "sm_90", emit="llvm", optimize=each).text for each in (False, True)
    )
    assert optimised.count(" br ") < plain.count(" br ")


@pytest.mark.parametrize(
    ("name", "intrinsic"),
    [("fold-amd-med3-inf", "fmed3"), ("fold-amd-mul-legacy", "fmul.legacy")],
)
def test_a_wrong_fold_does_not_get_through(name, intrinsic, tool):
    path, facts = case(name)
    command = [tool("opt-22"), "-O3", "-S", "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx90a", path]
    call = f"call float @llvm.amdgcn.{intrinsic}"
    assert call not in subprocess.check_output(command, text=True)
    assert call in optimised(path, facts["target"])


def test_a_hidden_call_is_still_shared_and_deleted():
    source = """define float @f(float %a) {
      %x = call float @llvm.nvvm.round.f(float %a)
      %y = call float @llvm.nvvm.round.f(float %a)
      %unused = call float @llvm.nvvm.round.f(float %y)
      %r = fmul float %x, %y
      ret float %r
    }"""
    assert optimised(source, "sm_80").count("call float @llvm.nvvm.round.f(") == 1


@pytest.mark.parametrize(("mode", "bits"), [("off", "0x3A000000"), ("on", "0x3A000400")])
def test_the_optimiser_does_not_decide_a_fusion(mode, bits):
    text = samebits.compile(CONSTANT_FMULADD, "gfx942", optimize=True, fp_contract=mode).text
    assert bits.lower() in text


def test_reproducible_code_leaves_the_optimiser_no_freedom():
    source = "define float @f(float %a) {\n %r = fadd fast float %a, 0.0\n ret float %r\n}"
    assert "fadd" not in optimised(source, "sm_80")
    assert "fadd float" in optimised(source, "sm_80", reproducible=True)


def test_reproducible_code_is_fused_before_the_optimiser_inlines():
    source = """
    define internal float @product(float %a) {
      %r = fmul contract float %a, %a
      ret float %r
    }
    define float @f(float %a) {
      %p = call float @product(float %a)
      %r = fadd contract float %p, 1.0
      ret float %r
    }"""

    def is_fused(text, **options):
        return "fma.rn" in samebits.compile(text, "sm_80", optimize=True, **options).text

    assert is_fused(source)
    assert not is_fused(source, reproducible=True)
    assert is_fused(MULTIPLY_ADD, reproducible=True)


@pytest.mark.parametrize("name", ["fold-amd-med3-inf", "fold-amd-mul-legacy", "fold-nvvm-round"])
def test_optimised_code_gives_the_expected_bits(name):
    path, facts = case(name)
    assembly = samebits.compile(path, facts["target"], optimize=True).text
    assert samebits.run(assembly, *facts["args"]).bits == int(facts["expected"], 16)


@pytest.mark.parametrize(
    "step", ["fpext float %a to double", "call nnan nsz double @llvm.sqrt.f64(double %b)"]
)
def test_a_size_stays_positive(step):
    source = f"""define double @f(float %a, double %b) {{
      %x = {step}
      %r = call double @llvm.fabs.f64(double %x)
      ret double %r
    }}"""
    assert samebits.check(source, target="gfx942", optimize=True, effort="quick").exit_status == 0


@pytest.mark.parametrize("flags", ["nnan nsz", "fast"])
def test_the_size_of_a_loose_root_of_minus_zero_is_plus_zero(flags):
    source = f"""define half @f(half %a) {{
      %x = call {flags} half @llvm.sqrt.f16(half %a)
      %r = call half @llvm.fabs.f16(half %x)
      ret half %r
    }}"""
    assert samebits.run(samebits.compile(source, "gfx942", optimize=True).text, "0x8000").bits == 0


@pytest.mark.parametrize("target", ["sm_90", "gfx1201"])
@pytest.mark.parametrize("optimize", [False, True])
def test_the_nan_of_an_extremum_of_sizes_gets_the_sign_that_is_set(target, optimize):
    source = """define float @f(float %a) {
      %s = call float @llvm.fabs.f32(float %a)
      %m = call float @llvm.maximum.f32(float %s, float 2.0)
      %r = call float @llvm.copysign.f32(float %m, float -1.0)
      ret float %r
    }"""
    assert samebits.check(source, target=target, optimize=optimize, effort="quick").exit_status == 0


@pytest.mark.parametrize(
    ("first", "second", "opcode", "result"),
    [
        ("bfloat", "bfloat", "fmul", "half"),
        ("<2 x bfloat>", "<2 x half>", "fdiv nnan", "<2 x half>"),
        ("half", "half", "frem", "bfloat"),
    ],
)
def test_the_two_short_formats_stay_apart(first, second, opcode, result):
    wide = "<2 x float>" if "<" in first else "float"
    source = f"""define {result} @f({first} noundef %a, {second} %b) {{
      %x = fpext {first} %a to {wide}
      %y = fpext ninf {second} %b to {wide}
      %z = {opcode} {wide} %x, %y
      %r = fptrunc nnan {wide} %z to {result}
      ret {result} %r
    }}"""
    text = optimised(source, "sm_90")
    assert f"{opcode} {wide}" in text
    assert "samebits." not in text


def test_a_bf16_remainder_by_a_constant_keeps_its_range():
    source = """define float @f(bfloat %a) {
      %x = fpext bfloat %a to double
      %z = frem double %x, 3.0
      %r = fptrunc double %z to float
      ret float %r
    }"""
    assembly = samebits.compile(source, "sm_90", optimize=True).text
    assert samebits.run(assembly, "0x4980").bits == 0x3F800000  # 2^20 leaves 1


HUNTED = sorted((Path(__file__).parents[1] / "data" / "hunted_in_optimiser").glob("*.ll"))


@pytest.mark.parametrize("path", HUNTED, ids=lambda path: path.stem)
def test_a_fold_across_two_instructions_changes_no_bit(path):
    target = path.suffixes[0][1:]
    assert samebits.check(path, target=target, optimize=True, effort="quick").exit_status == 0


def test_no_barrier_is_left_where_two_come_to_meet():
    source = """define float @f(float %a, float %b) {
      %p = fmul float %a, %b
      %q = fmul float %p, 1.0
      %r = fadd contract float %q, %a
      ret float %r
    }"""
    text = optimised(source, "sm_90")
    assert text.count("fmul") == 1
    assert "call" not in text
