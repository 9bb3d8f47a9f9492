"""On gfx6 and gfx7, a 16-bit float that is only moved keeps its bits."""

import ml_dtypes
import numpy as np
import pytest

import samebits

ALL_BITS = np.arange(1 << 16, dtype=np.uint16)
FLUSH = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'

MOVES = """
%pair = type {{ {T}, [1 x <2 x {T}>] }}
@unused = addrspace(4) constant %pair {{ {T} 1.0, [1 x <2 x {T}>] [<2 x {T}> splat ({T} 2.0)] }}

define internal %pair @wrap({T} nofpclass(inf) %0, {T} %1) noinline #0 {{
  %3 = insertvalue %pair zeroinitializer, {T} %1, 0
  ret %pair %3
}}

define amdgpu_kernel void @k(ptr addrspace(1) %buffer, i32 %turns) #0 {{
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = shl i32 %group, 8
  %index = add i32 %first, %lane
  %place = getelementptr {T}, ptr addrspace(1) %buffer, i32 %index
  %x = load {T}, ptr addrspace(1) %place
  br label %half
half:
  %0 = phi {T} [ 1.0, %entry ], [ %1, %half ]
  %1 = phi {T} [ %x, %entry ], [ %0, %half ]
  %count = phi i32 [ 0, %entry ], [ %next, %half ]
  %next = add i32 %count, 1
  %more = icmp ult i32 %next, %turns
  br i1 %more, label %half, label %done
done:
  %both = call %pair @wrap({T} 0.5, {T} %0)
  %same = extractvalue %pair %both, 0
  %negated = fneg {T} %same
  store {T} %negated, ptr addrspace(1) %place
  ret void
}}
attributes #0 = {{ {FLUSH} }}
"""


@pytest.mark.parametrize("type", ["half", "bfloat"])
def test_loads_loops_and_calls_keep_every_bit(type):
    assembly = samebits.compile(MOVES.format(T=type, FLUSH=FLUSH), "gfx700").text
    after = samebits.run(assembly, ALL_BITS, 2, function="k", grid=256, block=256).buffers[0]
    assert (after == ALL_BITS ^ 0x8000).all()


@pytest.mark.parametrize(("type", "dtype"), [("half", np.float16), ("bfloat", ml_dtypes.bfloat16)])
def test_a_call_still_passes_an_f32(type, dtype):
    source = f"define {type} @f({type} %a) {{\n%r = fadd {type} %a, 1.0\nret {type} %r\n}}"
    x = np.array([0.5, 3, 2048, -1], dtype)
    assembly = samebits.compile(source, "gfx700").text
    result = samebits.run(assembly, x.astype(np.float32), signature="float(float)").value
    assert result.tolist() == (x + dtype(1)).astype(np.float32).tolist()
