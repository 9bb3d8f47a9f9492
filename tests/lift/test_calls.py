"""Calls that recur or go through a pointer, and values that are passed in memory."""

import subprocess

import numpy as np
import pytest

import samebits
from samebits.verify.verdicts import Refuted

TRIANGLE = """define i32 @triangle(i32 %n) noinline {
  %last = icmp eq i32 %n, 0
  br i1 %last, label %done, label %more
more:
  %less = sub i32 %n, 1
  %rest = call i32 @triangle(i32 %less)
  %mixed = xor i32 %rest, 5
  %sum = add i32 %mixed, %n
  ret i32 %sum
done:
  ret i32 0
}
"""
SHALLOW = TRIANGLE.replace("sub i32 %n, 1", "lshr i32 %n, 12")
TABLE = """@table = internal addrspace(4) constant [2 x ptr] [ptr @twice, ptr @inverted]
define internal i32 @twice(i32 %x) {
  %r = shl i32 %x, 1
  ret i32 %r
}
define internal i32 @inverted(i32 %x) {
  %r = xor i32 %x, -1
  ret i32 %r
}
define i32 @pick(i32 %n) noinline {
  %odd = and i32 %n, 1
  %entry = getelementptr ptr, ptr addrspace(4) @table, i32 %odd
  %callee = load ptr, ptr addrspace(4) %entry
  %r = tail call i32 %callee(i32 %n)
  ret i32 %r
}
"""
KERNEL = """define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %a = call i32 @triangle(i32 %id)
  %b = call i32 @pick(i32 %a)
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %b, ptr addrspace(1) %at
  ret void
}
"""
IN_MEMORY = """%Inner = type {i16, i8}
%Outer = type {i64, %Inner, i8}
define i8 @by_value(<32 x i32> %many, ptr addrspace(5) byval(%Outer) align 16 %p) {
  %field = getelementptr %Outer, ptr addrspace(5) %p, i32 0, i32 2
  %x = load i8, ptr addrspace(5) %field
  %last = extractelement <32 x i32> %many, i32 31
  %y = trunc i32 %last to i8
  %r = sub i8 %x, %y
  ret i8 %r
}
define {i8, [33 x i32]} @large(i32 %x) {
  %r = insertvalue {i8, [33 x i32]} zeroinitializer, i32 %x, 1, 30
  ret {i8, [33 x i32]} %r
}
define i32 @in_scalars(<20 x i32> inreg %a) {
  %x = extractelement <20 x i32> %a, i32 5
  %y = extractelement <20 x i32> %a, i32 19
  %r = sub i32 %x, %y
  ret i32 %r
}
"""


def compiled(tool, source, target, level="-O2"):
    triple = "nvptx64" if target.startswith("sm") else "amdgcn-amd-amdhsa"
    command = [tool("llc-22"), f"-mtriple={triple}", f"-mcpu={target}", level]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


def triangle(n):
    return (triangle(n - 1) ^ 5) + n if n else 0


@pytest.mark.parametrize(("target", "level"), [("gfx900", "-O0"), ("gfx1201", "-O2")])
def test_the_lanes_of_a_wave_recur_and_call_as_each_needs(tool, target, level):
    source = TRIANGLE + TABLE + KERNEL
    expected = [~t if t & 1 else 2 * t for t in map(triangle, range(12))]
    for text in (source, compiled(tool, source, target, level)):
        ran = samebits.run(text, np.zeros(12, np.int32), grid=1, block=12, target=target)
        assert ran.buffers[0].tolist() == expected


@pytest.mark.parametrize(
    ("source", "name", "target", "right", "wrong"),
    [
        (SHALLOW, "triangle", "gfx942", ", 5", ", 4"),
        (TABLE, "pick", "gfx1100", ".quad\ttwice", ".quad\tinverted"),
        (TABLE, "pick", "sm_90", "{twice,", "{inverted,"),
        (IN_MEMORY, "by_value", "gfx900", "offset:28", "offset:27"),
        (IN_MEMORY, "large", "gfx900", "offset:124", "offset:140"),
        (IN_MEMORY, "in_scalars", "gfx942", "s17", "s16"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_check_passes_the_call_and_refutes_a_slip(tool, source, name, target, right, wrong):
    assembly = compiled(tool, source, target)

    def verdict(text):
        return samebits.check(source, text, function=name, effort="quick").verdict

    assert verdict(assembly).exit_status == 0
    assert isinstance(verdict(assembly.replace(right, wrong)), Refuted)


def test_a_struct_keeps_the_padding_of_its_inner_struct_in_ptx(tool):
    source = """define i8 @f({i64, {i16, i8}, i8} %s) {
      %r = extractvalue {i64, {i16, i8}, i8} %s, 2
      ret i8 %r
    }"""
    assert samebits.check(source, compiled(tool, source, "sm_90")).verdict.exit_status == 0
