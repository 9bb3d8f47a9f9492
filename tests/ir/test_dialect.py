"""The newer spellings are those that Triton's LLVM 24 prints for the expected bits."""

import numpy as np
import pytest

import samebits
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
        ("float 0x1.8p1", "float 0x4008000000000000"),
        ("load <2 x b32>, ptr %b8", "load <2 x i32>, ptr %b8"),
        ("bitcast b64 %x to ptr", "inttoptr i64 %x to ptr"),
        ("bitcast (ptr @g to b64)", "ptrtoint (ptr @g to i64)"),
        ("bitcast b32 %x to float", "bitcast i32 %x to float"),
        ('module asm(target_cpu: "x")\n "a"\n "b"', '\n module asm "a"\n module asm "b"'),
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
        'b8: call void asm "mov.b32 b8", ""() ; b16',
        'module asm "a"',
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


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_bytes_compile_and_check(target):
    source = """define b32 @f(b32 %x, float %y) {
      %a = bitcast b32 %x to float
      %b = fmul contract float %a, 0x1.8p1
      %c = fadd contract float %b, %y
      %r = bitcast float %c to b32
      ret b32 %r
    }"""
    assert samebits.check(source, target=target).exit_status == 0
    assert " to b32" in samebits.compile(source, target, emit="llvm").text


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_an_atomic_maximumnum_drops_nans_and_orders_zeros(target):
    convention = "ptx_kernel" if target == "sm_90" else "amdgpu_kernel"
    source = f"""define {convention} void @f(ptr addrspace(1) %p, ptr addrspace(1) %q) {{
      %second = getelementptr float, ptr addrspace(1) %p, i32 1
      %1 = atomicrmw fmaximumnum ptr addrspace(1) %p, float 2.0 acq_rel, align 4
      %2 = atomicrmw fminimumnum ptr addrspace(1) %second, float -0.0 monotonic
      br label %3
    3:
      %old = phi float [ %1, %0 ]
      store float %old, ptr addrspace(1) %q
      ret void
    }}"""
    signaling = 0x7F800001
    for program in (source, samebits.compile(source, target).text):
        values, old = np.array([signaling, 0], np.uint32), np.zeros(1, np.uint32)
        after = samebits.run(program, values, old, target=target, grid=1, block=1).buffers
        assert [each.tolist() for each in after.values()] == [[0x40000000, 1 << 31], [signaling]]
