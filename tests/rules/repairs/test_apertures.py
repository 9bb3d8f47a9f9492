"""On gfx8, a device function can make a flat pointer to its stack or to shared memory."""

import re

import numpy as np
import pytest

import samebits
from benchmarks.hunt.compilers import through_llc, through_us

SOURCE = """
define internal void @put(ptr %place) noinline {
  store float 2.5, ptr %place
  ret void
}
define internal float @get() noinline {
  %slot = alloca float, addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %slot to ptr
  call void @put(ptr %flat)
  %x = load float, ptr addrspace(5) %slot
  ret float %x
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %x = call float @get()
  store float %x, ptr addrspace(1) %out
  ret void
}
"""


FLAT = "addrspacecast (ptr addrspace(3) @shared to ptr)"
SECOND = f"getelementptr inbounds (float, ptr {FLAT}, i64 1)"
CONSTANTS = "@shared = addrspace(3) global [2 x float] poison\n" + SOURCE.replace(
    "%slot = alloca float, addrspace(5)\n  %flat = addrspacecast ptr addrspace(5) %slot to ptr",
    f"br label %next\nnext:\n  %flat = phi ptr [ {SECOND}, %0 ]",
).replace("(5) %slot", "(3) getelementptr (float, ptr addrspace(3) @shared, i32 1)")


def _result(compiler, source):
    assembly = compiler(source, "gfx803")
    return samebits.run(assembly, np.zeros(1, np.float32), function="k", grid=1, block=1).buffers[0]


@pytest.mark.parametrize("source", [SOURCE, CONSTANTS], ids=["instruction", "constant"])
def test_plain_llvm_reads_a_wild_address_and_we_do_not(source, tool):
    assert _result(through_us, source).tolist() == [2.5]
    tool("llc-22")
    with pytest.raises(samebits.SamebitsError, match="in no buffer"):
        _result(through_llc, source)


@pytest.mark.parametrize(
    ("type", "code"),
    [
        ("<2 x ptr>", "addrspacecast <2 x ptr addrspace(3)> %v to <2 x ptr>"),
        ("ptr", "call ptr @llvm.amdgcn.addrspacecast.nonnull.p0.p3(ptr addrspace(3) @shared)"),
        ("i1", "call i1 @llvm.amdgcn.is.shared(ptr %p)"),
        ("i64", f"xor i64 add (i64 ptrtoint (ptr {FLAT} to i64), i64 4), 1"),
    ],
)
def test_no_other_spelling_reads_the_wild_address(type, code, tool):
    tool("llc-22")
    source = (
        "@shared = addrspace(3) global [2 x float] poison\n"
        f"define {type} @get(ptr %p, <2 x ptr addrspace(3)> %v) {{\n"
        f"%r = {code}\nret {type} %r\n}}\n"
        "define amdgpu_kernel void @k() {\n"
        f"call {type} @get(ptr null, <2 x ptr addrspace(3)> poison)\nret void\n}}"
    )
    wild = re.compile(r"s_mov_b64 s\[\d+:\d+\], 0xc4")
    assert wild.search(through_llc(source, "gfx803"))
    assert not wild.search(through_us(source, "gfx803"))
