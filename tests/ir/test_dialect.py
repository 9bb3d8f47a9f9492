"""The newer spellings are those that Triton's LLVM 24 prints for the expected bits."""

import pytest

from samebits.ir.dialect import processor_of_triple, respell
from support.compiling import CORPUS


@pytest.mark.parametrize(
    ("newer", "older"),
    [
        ("half +qnan", "half 0xH7E00"),
        ("half -nan(0x1)", "half 0xHFE01"),
        ("half +snan(0x1)", "half 0xH7C01"),
        ("half -inf", "half 0xHFC00"),
        ("half 3.332520e-01", "half 0xH3555"),
        ("half 5.960460e-08", "half 0xH0001"),
        ("bfloat +nan(0x3F)", "bfloat 0xR7FFF"),
        ("bfloat 3.339840e-01", "bfloat 0xR3EAB"),
        ("bfloat 9.183550e-41", "bfloat 0xR0001"),
        ("float 1.000000e-01", "float 0x3FB99999A0000000"),
        ("float 1.401300e-45", "float 0x36A0000000000000"),
        ("float f0x3FB8AA3B", "float 0x3FF7154760000000"),
        ("float +0x1.8p1", "float 0x4008000000000000"),
        ("double +snan(0x1)", "double 0x7FF0000000000001"),
        ("fmul float %half, +inf", "fmul float %half, 0x7FF0000000000000"),
        (
            "phi half [ -inf, %double ], [ +inf, %b ]",
            "phi half [ 0xHFC00, %double ], [ 0xH7C00, %b ]",
        ),
        ("fadd half %a, ; a float\n +inf", "fadd half %a, ; a float\n 0xH7C00"),
        ('target triple = "amdgpu9.42-amd-amdhsa"', 'target triple = "amdgcn-amd-amdhsa"'),
        (
            "{ denormal_fpenv(float: preservesign|ieee) }",
            '{ "denormal-fp-math-f32"="preserve-sign,ieee" }',
        ),
        (
            "{ denormal_fpenv(preservesign) }",
            '{ "denormal-fp-math"="preserve-sign,preserve-sign" }',
        ),
        ("memory(read, target_mem: none)", "memory(read, target_mem0: none, target_mem1: none)"),
    ],
)
def test_newer_spellings_become_those_of_llvm_22(newer, older):
    assert respell(newer) == older


@pytest.mark.parametrize(
    "text",
    [
        "double 1.000000e-01",
        "float 2.550000e+02",
        "fadd float %x-inf, %f0x3F800000",
        'call float asm "mov.f32 $0, -inf; 0.1", "=f"()',
        "ret float %a ; 0.1 or +inf",
        "float nofpclass(nan inf) %x.0.1",
        "half f0x3F800000",
    ],
)
def test_all_else_is_left_alone(text):
    assert respell(text) == text


def test_only_tritons_files_change_and_no_line_moves():
    for path in CORPUS.glob("*/*.ll"):
        text = path.read_text()
        assert respell(text).count("\n") == text.count("\n")
        assert respell(text) == text or path.name.startswith("triton")


@pytest.mark.parametrize(
    ("triple", "processor"),
    [
        ("amdgpu9.42-amd-amdhsa", "gfx942"),
        ("amdgpu9.0a-amd-amdhsa", "gfx90a"),
        ("amdgpu12.01-amd-amdhsa", "gfx1201"),
        ("amdgcn-amd-amdhsa", None),
    ],
)
def test_the_triple_names_the_processor(triple, processor):
    assert processor_of_triple(triple) == processor
