"""AMD's back end joins neighbouring stores into a vector, and then packs a constant -0 as +0."""

import numpy as np
import pytest

import samebits
from benchmarks.hunt.compilers import through_llc, through_us

KERNEL = """\
define amdgpu_kernel void @k(ptr addrspace(1) %p) {{
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %p, i32 %thread
  %pair = load <2 x {T}>, ptr addrspace(1) %own
  %low = extractelement <2 x {T}> %pair, i32 0
  %high = extractelement <2 x {T}> %pair, i32 1
  %always = icmp ult i32 %thread, 5000
  %chosen = select i1 %always, {T} {zero}, {T} %low
  %at2 = getelementptr {T}, ptr addrspace(1) %own, i32 2
  %at3 = getelementptr {T}, ptr addrspace(1) %own, i32 3
  %at7 = getelementptr {T}, ptr addrspace(1) %own, i32 7
  store {T} {first}, ptr addrspace(1) %at2, align {align}
  store {T} %high, ptr addrspace(1) %at3, align 2
  store {T} %low, ptr addrspace(1) %at7, align 2
  ret void
}}
"""


def _stored(compiler, source):
    buffer = np.arange(1, 9, dtype=np.uint16)
    after = samebits.run(compiler(source, "gfx942"), buffer, grid=1, block=1).buffers[0]
    return after[2:4].tolist()


@pytest.mark.parametrize("type", ["half", "bfloat"])
@pytest.mark.parametrize(("first", "align"), [("-0.0", 4), ("%chosen", 4), ("%chosen", 2)])
def test_plain_llvm_loses_the_sign_and_we_do_not(type, first, align, tool):
    tool("llc-22")
    source = KERNEL.format(T=type, zero="-0.0", first=first, align=align)
    assert _stored(through_llc, source) == [0, 2]
    assert _stored(through_us, source) == [0x8000, 2]


def test_other_stores_keep_their_type():
    source = KERNEL.format(T="half", zero="0.0", first="0.0", align=2)
    assert "store i16" not in samebits.compile(source, "gfx942", emit="llvm").text
