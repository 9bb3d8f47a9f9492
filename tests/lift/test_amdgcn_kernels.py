"""Kernels give NumPy's results, from their IR and from llc's assembly for each generation."""

import numpy as np
import pytest

import samebits
from samebits.errors import SamebitsError
from support.amdgcn import llc

TARGETS = ["gfx803", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1201"]
WAVE64 = ("-mattr=+wavefrontsize64",)


@pytest.fixture(params=["ir", *TARGETS, "gfx1100 wave64"])
def launch(request, tool):
    target, *wide = request.param.replace("ir", "gfx942").split()

    def run(source, *arguments, **options):
        if request.param != "ir":
            source = llc(tool("llc-22"), source, target, *WAVE64 * len(wide))
        return samebits.run(source, *arguments, target=target, **options).buffers

    run.wave = 64 if wide or len(target) == 6 else 32
    run.target = target
    return run


def kernel(body, parameters="", before=""):
    return f"""{before}
    define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in{parameters}) {{
    entry:
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %from = getelementptr i32, ptr addrspace(1) %in, i32 %t
      %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
      %x = load i32, ptr addrspace(1) %from
      {body}
      ret void
    }}"""


def numbers(count):
    return np.random.default_rng(0).integers(1, 1000, count, dtype=np.uint32)


def test_a_divergent_loop_in_a_partial_wave(launch):
    source = kernel("""br label %test
    test:
      %n = phi i32 [%x, %entry], [%half, %even], [%more, %odd]
      %count = phi i32 [0, %entry], [%next, %even], [%next, %odd]
      %next = add i32 %count, 1
      %last = icmp eq i32 %n, 1
      br i1 %last, label %done, label %step
    step:
      %bit = trunc i32 %n to i1
      br i1 %bit, label %odd, label %even
    even:
      %half = lshr i32 %n, 1
      br label %test
    odd:
      %triple = mul i32 %n, 3
      %more = add i32 %triple, 1
      store volatile i32 %more, ptr addrspace(1) %to
      br label %test
    done:
      store i32 %count, ptr addrspace(1) %to""")

    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    x = numbers(70)
    assert launch(source, x * 0, x, grid=1, block=70)[0].tolist() == list(map(steps, x.tolist()))


def test_three_dimensions_and_the_hidden_arguments(launch):
    source = kernel(
        """%y = call i32 @llvm.amdgcn.workitem.id.y()
      %z = call i32 @llvm.amdgcn.workitem.id.z()
      %by = call i32 @llvm.amdgcn.workgroup.id.y()
      %bz = call i32 @llvm.amdgcn.workgroup.id.z()
      %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
      %field = getelementptr i8, ptr addrspace(4) %hidden, i64 14
      %height = load i16, ptr addrspace(4) %field
      %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
      %place = getelementptr i8, ptr addrspace(4) %packet, i64 20
      %depth = load i32, ptr addrspace(4) %place
      %sum = add i16 %height, %extra
      %wide = zext i16 %sum to i32
      %value = mul i32 %wide, %depth
      %p = getelementptr [2 x [2 x [3 x [4 x i32]]]], ptr addrspace(1) %out,
          i32 %bz, i32 %by, i32 %z, i32 %y, i32 %t
      %r = add i32 %value, %x
      store i32 %r, ptr addrspace(1) %p""",
        ", i8 %unused, i16 %extra",
    )
    x, out = numbers(4), np.zeros((5, 2, 2, 3, 4), np.uint32)
    result = launch(source, out, x, 9, 7, grid=(1, 2, 5), block=(4, 3, 2))[0]
    assert (result == (3 + 7) * 10 + x).all()


def test_shared_memory_barriers_and_atomics(launch):
    source = kernel(
        """%slot = getelementptr i32, ptr addrspace(3) @tile, i32 %t
      store i32 %x, ptr addrspace(3) %slot
      fence syncscope("workgroup") release
      call void @llvm.amdgcn.s.barrier()
      fence syncscope("workgroup") acquire
      %mirror = sub i32 99, %t
      %other = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
      %generic = addrspacecast ptr addrspace(3) %other to ptr
      %y = load volatile i32, ptr %generic
      store i32 %y, ptr addrspace(1) %to
      %total = getelementptr i32, ptr addrspace(1) %out, i32 100
      %a = atomicrmw add ptr addrspace(1) %total, i32 %x monotonic
      %most = getelementptr i32, ptr addrspace(1) %out, i32 101
      %b = atomicrmw umax ptr addrspace(1) %most, i32 %x monotonic
      %real = getelementptr i32, ptr addrspace(1) %out, i32 102
      %f = uitofp i32 %x to float
      %c = atomicrmw fadd ptr addrspace(1) %real, float %f monotonic""",
        before="@tile = addrspace(3) global [100 x i32] poison",
    )
    x = numbers(100)
    result = launch(source, np.zeros(103, np.uint32), x, grid=1, block=100)[0]
    assert result[:102].tolist() == [*x[::-1], x.sum(), x.max()]
    assert result[102:].view(np.float32) == x.sum()


def test_calls_scratch_tables_and_indexed_registers(launch):
    source = kernel(
        """%r = call i32 @outer(i32 %x)
      %lane = and i32 %pick, 15
      %p = getelementptr i32, ptr addrspace(1) %to, i32 0
      %many = load <16 x i32>, ptr addrspace(1) %from, align 4
      %changed = insertelement <16 x i32> %many, i32 %r, i32 %lane
      %next = xor i32 %lane, 1
      %kept = extractelement <16 x i32> %changed, i32 %next
      %sum = add i32 %r, %kept
      store i32 %sum, ptr addrspace(1) %p""",
        ", i32 %pick",
        """@table = internal addrspace(4) constant [4 x i32] [i32 5, i32 6, i32 7, i32 -8]
    define i32 @inner(i32 %x) noinline {
      %frame = alloca [4 x i32], addrspace(5)
      %i = and i32 %x, 3
      %slot = getelementptr i32, ptr addrspace(5) %frame, i32 %i
      store volatile i32 %x, ptr addrspace(5) %slot
      %entry = getelementptr i32, ptr addrspace(4) @table, i32 %i
      %a = load i32, ptr addrspace(4) %entry
      %b = load volatile i32, ptr addrspace(5) %slot
      %r = add i32 %a, %b
      ret i32 %r
    }
    define i32 @outer(i32 %x) noinline {
      %once = call i32 @inner(i32 %x)
      %twice = call i32 @inner(i32 %once)
      %r = xor i32 %twice, %x
      ret i32 %r
    }""",
    )

    def inner(values):
        return values + np.array([5, 6, 7, -8]).astype(np.uint32)[values & 3]

    x = numbers(56)
    result = launch(source, x[:40] * 0, x, 6, grid=1, block=40)[0]
    assert (result == (inner(inner(x[:40])) ^ x[:40]) + x[7:47]).all()


def test_lane_exchanges(launch):
    source = kernel(
        """
      %a = call i32 @llvm.amdgcn.update.dpp.i32(i32 7, i32 %x, i32 274, i32 15, i32 15, i1 false)
      %b = call i32 @llvm.amdgcn.update.dpp.i32(i32 9, i32 %x, i32 27, i32 15, i32 5, i1 true)
      %c = call i32 @llvm.amdgcn.ds.swizzle(i32 %x, i32 4127)
      %partner = xor i32 %t, 21
      %address = shl i32 %partner, 2
      %d = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %x)
      %e = call i32 @llvm.amdgcn.readlane.i32(i32 %x, i32 3)
      %odd = trunc i32 %x to i1
      %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %odd)
      %low = trunc i64 %votes to i32
      %f = call i32 @llvm.amdgcn.mbcnt.lo(i32 %low, i32 0)
      %row = getelementptr [6 x i32], ptr addrspace(1) %out, i32 %t
      """
        + "".join(
            f"%p{name} = getelementptr i32, ptr addrspace(1) %row, i32 {n}\n"
            f"store i32 %{name}, ptr addrspace(1) %p{name}\n"
            for n, name in enumerate("abcdef")
        )
    )
    x, t = numbers(64), np.arange(64)
    first = t & -launch.wave
    expected = [
        np.where(t % 16 >= 2, x[t - 2], 7),
        np.where(t & 4, 9, x[t ^ 3]),
        x[t ^ 4],
        x[t ^ 21],
        x[first + 3],
        [(x[start : min(n, start + 32)] & 1).sum() for n, start in zip(t, first, strict=True)],
    ]
    result = launch(source, np.zeros((64, 6), np.uint32), x, grid=1, block=64)[0]
    assert result.T.tolist() == np.array(expected).tolist()


def test_buffers_check_each_word_against_their_size(launch):
    flags = 0x27000 if launch.target in TARGETS[:3] else 0x31027000
    source = kernel(f"""
      %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
          ptr addrspace(1) %in, i16 0, i64 20, i32 {flags})
      %offset = shl i32 %t, 3
      %pair = call <2 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v2i32(
          ptr addrspace(8) %buffer, i32 %offset, i32 0, i32 0)
      %p = getelementptr <2 x i32>, ptr addrspace(1) %out, i32 %t
      store <2 x i32> %pair, ptr addrspace(1) %p""")
    x = numbers(8)
    assert launch(source, x + 1, x, grid=1, block=4)[0].tolist() == [*x[:5], 0, 0, 0]


def test_a_store_past_a_buffer_names_its_thread(launch):
    source = kernel("store i32 %x, ptr addrspace(1) %to")
    launch(source, numbers(5), numbers(6), grid=1, block=5)
    with pytest.raises(SamebitsError, match=r"thread \(5, 0, 0\).*out of bounds"):
        launch(source, numbers(5), numbers(6), grid=1, block=6)


def test_narrow_accesses_and_exchanges_in_each_memory(launch):
    body = "%frame = alloca [2 x i32], addrspace(5)\n"
    body += "%mine = getelementptr i32, ptr addrspace(3) @tile, i32 %t\n"
    for n, place in enumerate(["(3) %mine", "(5) %frame", "(1) %from"]):
        space = place[:3]
        body += f"""store volatile i32 %x, ptr addrspace{place}
          %b{n} = load volatile i8, ptr addrspace{place}
          %s{n} = sext i8 %b{n} to i16
          %h{n} = getelementptr i16, ptr addrspace{place}, i32 1
          store volatile i16 %s{n}, ptr addrspace{space} %h{n}
          %miss{n} = cmpxchg ptr addrspace{place}, i32 0, i32 5 monotonic monotonic
          %was{n} = extractvalue {{i32, i1}} %miss{n}, 0
          %flip{n} = xor i32 %was{n}, 1
          %hit{n} = cmpxchg ptr addrspace{place}, i32 %was{n}, i32 %flip{n} monotonic monotonic
          %low{n} = atomicrmw min ptr addrspace{place}, i32 70000 monotonic
          %r{n} = load volatile i32, ptr addrspace{place}
          %p{n} = getelementptr [3 x i32], ptr addrspace(1) %out, i32 %t, i32 {n}
          store i32 %r{n}, ptr addrspace(1) %p{n}\n"""
    source = kernel(body, before="@tile = addrspace(3) global [40 x i32] poison")
    x = numbers(40)
    expected = np.minimum((x.astype(np.int8).astype(np.int32) << 16 | x.view(np.int32)) ^ 1, 70000)
    result = launch(source, np.zeros((40, 3), np.int32), x, grid=1, block=40)[0]
    assert (expected == result.T).all()


def dpp(control):
    return f"update.dpp.i32(i32 7, i32 %x, i32 {control}, i32 15, i32 15, i1 false)"


@pytest.mark.parametrize(
    ("target", "call", "source_lane"),
    [
        ("gfx900", dpp(0x103), lambda t: t + 3 if t % 16 < 13 else None),
        ("gfx900", dpp(0x125), lambda t: t // 16 * 16 + (t - 5) % 16),
        ("gfx900", dpp(0x138), lambda t: t - 1 if t else None),
        ("gfx900", dpp(0x134), lambda t: (t + 1) % 64),
        ("gfx900", dpp(0x141), lambda t: t // 8 * 8 + 7 - t % 8),
        ("gfx900", dpp(0x142), lambda t: t // 16 * 16 - 1 if t >= 16 else None),
        ("gfx900", dpp(0x143), lambda t: 31 if t >= 32 else None),
        ("gfx1100", dpp(0x153), lambda t: t // 16 * 16 + 3),
        ("gfx1100", dpp(0x165), lambda t: t ^ 5),
        ("gfx1100", "mov.dpp8.i32(i32 %x, i32 342391)", lambda t: t ^ 7),
        (
            "gfx1100",
            "permlanex16.i32(i32 7, i32 %x, i32 0, i32 -1, i1 0, i1 0)",
            lambda t: (t ^ 16) // 16 * 16 + 15 * (t % 16 >= 8),
        ),
        ("gfx900", "ds.permute(i32 %next, i32 %x)", lambda t: (t - 1) % 64),
        ("gfx900", "ds.swizzle(i32 %x, i32 32795)", lambda t: t ^ 3),
        ("gfx900", "ds.swizzle(i32 %x, i32 120)", lambda t: t // 8 * 8 + 3),
        ("gfx900", "ds.swizzle(i32 %x, i32 1086)", lambda t: t // 2 * 2),
    ],
)
def test_each_permutation_reads_the_lane_that_the_manual_names(tool, target, call, source_lane):
    source = kernel(f"""%bytes = shl i32 %t, 2
      %next = add i32 %bytes, 4
      %r = call i32 @llvm.amdgcn.{call}
      store i32 %r, ptr addrspace(1) %to""")
    x = numbers(64)
    expected = [7 if source_lane(t) is None else x[source_lane(t)] for t in range(64)]
    for text in (source, llc(tool("llc-22"), source, target)):
        result = samebits.run(text, x * 0, x, target=target, grid=1, block=64)
        assert result.buffers[0].tolist() == expected


def test_a_reduction_over_the_wave_leaves_out_idle_lanes():
    source = """define amdgpu_kernel void @k(ptr addrspace(1) %p) {
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %sum = call i32 @llvm.amdgcn.wave.reduce.add.i32(i32 %id, i32 0)
      store i32 %sum, ptr addrspace(1) %p
      ret void
    }"""
    ran = samebits.run(source, np.zeros(1, np.int32), grid=1, block=11, target="gfx1100")
    assert ran.buffers[0].tolist() == [sum(range(11))]
