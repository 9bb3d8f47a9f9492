"""Scalar accesses of one aligned pair are joined, unless something between them could tell."""

import pytest

import samebits
from samebits.passes.neighbours import join_neighbours
from support.amd_rules import ours, plain


def doubling(*, between_loads="", between_stores="", align=4, offset=2, kind=""):
    return f"""define amdgpu_kernel void @k(ptr addrspace(1) %x, ptr addrspace(1) %y) {{
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr i64, ptr addrspace(1) %x, i32 %i
  %q = getelementptr i64, ptr addrspace(1) %y, i32 %i
  %p1 = getelementptr inbounds nuw i8, ptr addrspace(1) %p, i64 {offset}
  %q1 = getelementptr half, ptr addrspace(1) %q, i64 1
  %a = load {kind}half, ptr addrspace(1) %p, align {align}
  {between_loads}
  %b = load {kind}half, ptr addrspace(1) %p1, align 2
  %c = fadd half %a, %a
  store {kind}half %c, ptr addrspace(1) %q, align {align}
  %d = fadd half %b, %b
  {between_stores}
  store {kind}half %d, ptr addrspace(1) %q1, align 2
  ret void
}}
"""


STORE = "store i8 0, ptr addrspace(1) %y, align 1"


@pytest.mark.parametrize(
    ("shape", "loads", "stores"),
    [
        ({}, True, True),
        ({"between_loads": "%m = call half @llvm.fabs.f16(half %a)"}, True, True),
        ({"between_loads": STORE}, False, True),
        ({"between_loads": "store half %a, ptr addrspace(1) %p1, align 2"}, False, True),
        ({"between_loads": "call void @llvm.amdgcn.s.barrier()"}, False, True),
        ({"between_stores": "%e = load half, ptr addrspace(1) %p, align 2"}, True, False),
        ({"between_stores": "store half %a, ptr addrspace(1) %p, align 2"}, True, False),
        ({"between_stores": "fence seq_cst"}, True, False),
        ({"offset": 4}, False, True),
        ({"align": 2}, False, False),
        ({"kind": "volatile "}, False, False),
    ],
)
def test_only_undisturbed_neighbours_are_joined(shape, loads, stores):
    text = doubling(**shape)
    joined = join_neighbours(text, "%new.")
    assert ("load <2 x half>" in joined, "store <2 x half>" in joined) == (loads, stores)
    assert joined.count("\n") == text.count("\n")


def test_joined_lanes_are_computed_together():
    text = doubling()
    assert ours(text, "gfx942").instructions < plain(text, "gfx942").instructions
    assert samebits.check(text, target="gfx942", effort="quick").exit_status == 0
