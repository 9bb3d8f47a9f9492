"""The work around Triton's loads and thread indices that no thread needs."""

import pytest

import samebits
from support.rewriting import rewritten

FILLED = r'"mov.u32 $0, 0x0;\0A\09@$2 ld.global.b32 { $0 }, [ $1 + 0 ];", "=r,l,b"('
TIED = r'"@$3 ld.global.b32 { $0 }, [ $2 + 0 ];", "=r,0,l,b"(i32 7, '
STORE = (
    'call void asm sideeffect "@$2 st.global.b32 [ $1 + 0 ], {{ $0 }};", "r,l,b"'
    "(i32 {}, ptr addrspace(1) %p, i1 {})"
)


def kernel(rest, load=FILLED, between="", attributes='"nvvm.reqntid"="32"'):
    lines = f"""%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %i = and i32 %t, 31
        %ok = icmp slt i32 %i, %n
        %other = icmp ne i32 %i, 3
        %p = getelementptr i32, ptr addrspace(1) %x, i32 %i
        %a = call i32 asm sideeffect {load}ptr addrspace(1) %p, i1 %ok)
        {between}
        %q = getelementptr i32, ptr addrspace(1) %y, i32 %i
        %b = call i32 asm sideeffect {load}ptr addrspace(1) %q, i1 %ok)
        %u = bitcast i32 %a to <2 x half>
        %v = bitcast i32 %b to <2 x half>
        %s = fadd <2 x half> %u, %v
        %r = bitcast <2 x half> %s to i32
        {rest}"""
    header = f"@k(ptr addrspace(1) %x, ptr addrspace(1) %y, i32 %n) {attributes}"
    return f"define ptx_kernel void {header} {{\n{lines}\n ret void\n}}\n"


def fills(text):
    result = rewritten(text, "sm_90").text
    return result.count("mov.u32") + result.count('"=r,0,')


@pytest.mark.parametrize("load", [FILLED, TIED])
@pytest.mark.parametrize(
    ("rest", "left"),
    [
        (STORE.format("%r", "%ok"), 0),
        ("%c = select i1 %ok, i32 %r, i32 1\n" + STORE.format("%c", "%other"), 0),
        ("%c = select i1 %other, i32 %r, i32 1\n" + STORE.format("%c", "%ok"), 0),
        ("%c = select i1 %ok, i32 1, i32 %r\n" + STORE.format("%c", "%other"), 2),
        (STORE.format("%r", "%other"), 2),
        (STORE.format("%r", "%ok") + "\n store i32 %r, ptr addrspace(1) %q", 2),
        (STORE.format("%r", "%ok") + "\n" + STORE.format("%a", "%other"), 2),
        (
            "%c = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %r, i32 16, i32 31)\n"
            + STORE.format("%c", "%ok"),
            2,
        ),
    ],
)
def test_a_fill_goes_only_if_no_thread_sees_it(load, rest, left):
    text = kernel(rest, load)
    assert fills(text) == left
    if not left:
        assert samebits.check(text, target="sm_90", effort="quick").exit_status == 0


def test_loads_of_one_address_keep_their_fill():
    text = kernel(STORE.format("%r", "%ok")).replace("%q = getelementptr", ";").replace("%q", "%p")
    assert fills(text) == 2


def test_a_fill_that_is_the_address_stays():
    assert fills(kernel(STORE.format("%r", "%ok"), TIED.replace("[ $2", "[ $0"))) == 2


def test_a_load_after_a_barrier_keeps_its_fill():
    barrier = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"
    assert fills(kernel(STORE.format("%r", "%ok"), between=barrier)) == 2


@pytest.mark.parametrize(
    ("attributes", "masked"),
    [('"nvvm.reqntid"="32"', False), ('"nvvm.reqntid"="64,2"', True), ("", True)],
)
def test_a_thread_index_is_not_masked_to_the_size_of_its_block(attributes, masked):
    text = kernel(STORE.format("%r", "%ok"), attributes=attributes)
    assert ("and.b" in samebits.compile(text, "sm_90").text) == masked


@pytest.mark.parametrize(("division", "left"), [("div.full", 2), ("div.approx.ftz.f", 0)])
def test_an_f32_that_ptxas_scales_in_place_keeps_its_fill(division, left):
    steps = f"""%f = bitcast i32 %a to float
        %g = bitcast i32 %b to float
        %d = call float @llvm.nvvm.{division}(float %f, float %g)
        %c = bitcast float %d to i32\n"""
    assert fills(kernel(steps + STORE.format("%c", "%ok"))) == left
