"""AMDGCN as LLVM's other tools and options print it."""

import subprocess

import pytest

import samebits
from samebits.errors import Unsupported
from support.amdgcn import llc

LOOP = """define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi i32 [0, %entry], [%more, %loop]
  %square = mul i32 %i, %i
  %part = udiv i32 %square, %n
  %more = add i32 %sum, %part
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %more
}
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  ret void
}
"""
EXPECTED = sum(i * i // 9 for i in range(9))


@pytest.mark.parametrize("options", [[], ["--symbolize-operands"]])
def test_a_disassembly_runs_but_for_its_kernels(tool, tmp_path, options):
    code = tmp_path / "f.o"
    llc(tool("llc-22"), LOOP, "gfx1100", "-filetype=obj", f"-o={code}")
    command = [tool("llvm-objdump-22"), "-d", *options, code]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert samebits.run(text, 9, function="f", target="gfx1100").bits == EXPECTED
    with pytest.raises(Unsupported, match="descriptor"):
        samebits.run(text, None, function="k", target="gfx1100", grid=1, block=1)


def test_a_far_branch(tool):
    text = llc(tool("llc-22"), LOOP, "gfx900", "-amdgpu-s-branch-bits=5")
    assert "post_getpc" in text
    assert samebits.run(text, 9, function="f").bits == EXPECTED
