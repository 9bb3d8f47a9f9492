"""On gfx8, a device function can make a flat pointer to its stack."""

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


def _result(compiler):
    assembly = compiler(SOURCE, "gfx803")
    return samebits.run(assembly, np.zeros(1, np.float32), function="k", grid=1, block=1).buffers[0]


def test_plain_llvm_reads_a_wild_address_and_we_do_not(tool):
    assert _result(through_us).tolist() == [2.5]
    tool("llc-22")
    with pytest.raises(samebits.SamebitsError, match="in no buffer"):
        _result(through_llc)
