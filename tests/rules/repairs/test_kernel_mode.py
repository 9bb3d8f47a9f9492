"""An AMD kernel that flushes f32 keeps its bf16 subnormals by a mode of its own, where it can."""

import ml_dtypes
import numpy as np
import pytest

import samebits

KERNEL = """
define amdgpu_kernel void @k(ptr addrspace(1) %narrow, ptr addrspace(1) %wide) #0 {{
  %a = load bfloat, ptr addrspace(1) %narrow
  %sum = fadd bfloat %a, %a
  store bfloat %sum, ptr addrspace(1) %narrow
  %x = load float, ptr addrspace(1) %wide
  %y = {f32}
  store float %y, ptr addrspace(1) %wide
  ret void
}}
define internal float @scale(float %x) noinline #0 {{
  %y = fmul float %x, 4096.0
  ret float %y
}}
attributes #0 = {{ nounwind "denormal-fp-math-f32"="preserve-sign,preserve-sign" }}
"""


@pytest.mark.parametrize(
    ("f32", "takes_f64"), [("fmul float %x, 4096.0", False), ("call float @scale(float %x)", True)]
)
def test_bf16_is_kept_and_f32_is_flushed(f32, takes_f64):
    assembly = samebits.compile(KERNEL.format(f32=f32), "gfx803").text
    assert ("_f64" in assembly) == takes_f64
    narrow, wide = np.array([2.0**-130], ml_dtypes.bfloat16), np.array([-(2.0**-130)], np.float32)
    after = samebits.run(assembly, narrow, wide, function="k", grid=1, block=1).buffers
    assert float(after[0][0]) == 2.0**-129
    assert after[1].view(np.uint32)[0] == 0x80000000
