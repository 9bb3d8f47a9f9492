"""PTX kernels: warps, barriers, atomics and copies, by hand and as nvcc writes them."""

import random
import subprocess

import numpy as np
import pytest

import samebits
from samebits.machine import Fault
from support.ptx import kernel

DATA = np.random.default_rng(0).integers(0, 6, 64).astype(np.uint32)
WARPS = DATA.reshape(2, 32)
LANE = np.arange(32)
SHARED = ".shared .align 16 .b32 s[64];\n"


def after(body, before="", data=DATA):
    return samebits.run(kernel(body, before), data, grid=1, block=len(data)).buffers[0]


def ballot(flags):
    return (flags.astype(np.uint64) << LANE.astype(np.uint64)).sum(-1, keepdims=True)


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("shfl.sync.bfly.b32 x, x, 5, 31, -1;", WARPS[:, LANE ^ 5]),
        ("shfl.sync.up.b32 x, x, 3, 0x1800, -1;", WARPS[:, np.where(LANE % 8 < 3, LANE, LANE - 3)]),
        (
            "shfl.sync.down.b32 t0|p, x, 4, 31, -1; selp.b32 x, t0, 9, p;",
            np.where(LANE < 28, np.roll(WARPS, -4, 1), 9),
        ),
        ("shfl.sync.idx.b32 x, x, 18, 0x101f, -1;", WARPS[:, LANE // 16 * 16 + 2]),
        ("setp.eq.u32 p, x, 1; vote.sync.ballot.b32 x, !p, -1;", ballot(WARPS != 1)),
        ("setp.lt.u32 p, i, 40; vote.sync.all.pred p, p, -1; selp.b32 x, 1, 0, p;", [[1], [0]]),
        ("setp.gt.u32 p, i, 40; vote.sync.any.pred p, p, -1; selp.b32 x, 1, 0, p;", [[0], [1]]),
        ("setp.gt.u32 p, i, 40; vote.sync.uni.pred p, p, -1; selp.b32 x, 1, 0, p;", [[1], [0]]),
        ("redux.sync.add.s32 x, x, -1;", WARPS.sum(1, keepdims=True)),
        (
            "add.s32 x, x, i; redux.sync.min.u32 x, x, -1;",
            (WARPS + np.arange(64).reshape(2, 32)).min(1, keepdims=True),
        ),
        ("match.any.sync.b32 x, x, -1;", ballot(WARPS[:, :, None] == WARPS[:, None, :])[..., 0]),
        (
            "max.u32 t0, i, 40; match.all.sync.b32 x|p, t0, -1;",
            [[2**32 - 1], [0]],
        ),
        ("elect.sync _|p, -1; selp.b32 x, 1, 0, p;", LANE == 0),
        ("mov.u32 x, %lanemask_le;", 2 ** (LANE + 1) - 1),
        (
            "setp.eq.u32 p, x, 2; @!p bra l; activemask.b32 x; l:",
            np.where(WARPS == 2, ballot(WARPS == 2), WARPS),
        ),
        (
            "mov.u32 t0, %laneid; setp.ge.u32 p, t0, 4; @p bra l; redux.sync.add.u32 x, x, 15; l:",
            np.where(LANE < 4, WARPS[:, :4].sum(1, keepdims=True), WARPS),
        ),
        ("setp.eq.u32 p, x, 3; bar.red.popc.u32 x, 0, p;", (DATA == 3).sum()),
        ("setp.lt.u32 p, i, 63; barrier.red.and.pred p, 0, p; selp.b32 x, 1, 0, p;", 0),
    ],
)
def test_threads_exchange_values(body, wanted):
    assert (after(body).reshape(2, 32) == wanted).all()


def test_a_barrier_orders_shared_memory():
    body = "st.shared.b32 s[i], x; bar.sync 0; sub.s32 t0, 63, i; ld.shared.b32 x, s[t0];"
    assert after(body, SHARED).tolist() == DATA[::-1].tolist()
    with pytest.raises(Fault, match="shared"):
        after(body.replace("63", "64"), SHARED)


@pytest.mark.parametrize(
    ("operation", "wanted"),
    [
        ("red.shared.add.u32 [s], x", 2 + DATA.sum()),
        ("atom.max.s32 _, [w0], i", 63),
        ("atom.relaxed.cta.shared.inc.u32 t0, [s], 9", (2 + 64) % 10),
        ("atom.shared.dec.u32 t0, [s], 9", (2 - 64) % 10),
        ("atom.shared.cas.b32 t0, [s], 2, 77", 77),
        ("atom.shared.cas.b32 t0, [s], 3, 77", 2),
        ("red.add.f32 [w0], 0f00000001", 66),
        ("red.shared.add.noftz.f16x2 [s], x", 2 + DATA.sum()),
    ],
)
def test_atomics(operation, wanted):
    body = f"""cvta.shared.u64 w0, s; st.shared.b32 [s], 2; bar.sync 0;
               {operation}; bar.sync 0; ld.b32 x, [w0];"""
    assert (after(body, SHARED) == wanted).all()


def test_an_atomic_f32_add_flushes_in_global_memory():
    assert not after("atom.add.f32 t0, [own], x; ld.b32 x, [own];").any()


def test_an_asynchronous_copy_fills_up_with_zeros():
    data = np.arange(1, 69, dtype=np.uint8)
    for size in (0, 7, 15, 16):
        body = f"""min.u32 t0, x, {size}; cp.async.cg.shared.global [s], [base], 16, t0;
                   cp.async.wait_all; bar.sync 0; and.b32 t0, i, 3; ld.shared.b32 x, s[t0];"""
        copied = after(body, SHARED, data.view(np.uint32)).view(np.uint8)[:16]
        assert copied.tolist() == [*range(1, size + 1)] + [0] * (16 - size)


CUDA = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
struct Scale { float factor[3]; };
__constant__ int primes[4] = {2, 3, 5, 7};
__device__ __noinline__ float scaled(Scale by, int which, float x) { return by.factor[which] * x; }
extern "C" __global__ void divide(unsigned __int128 *a, unsigned __int128 *b) {
  a[threadIdx.x] /= b[threadIdx.x];
}
extern "C" __global__ void mix(const float *x, float *out, double *wide, int *total) {
  extern __shared__ float staged[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  staged[threadIdx.x] = x[i];
  __syncthreads();
  float v = staged[blockDim.x - 1 - threadIdx.x];
  out[4 * i] = scaled({{1.f, 2.f, 4.f}}, i % 3, v);
  out[4 * i + 1] = __half2float(__hmul(__float2half(v), __float2half(v)));
  out[4 * i + 2] = sinf(v * 0x1p20f) + expf(v);
  out[4 * i + 3] = __bfloat162float(__habs(__float2bfloat16_rz(v)));
  wide[i] = log(fabs((double)v)) / 3;
  atomicAdd(total, __reduce_add_sync(~0u, primes[i & 3]) + __popc(i));
}
"""


@pytest.mark.parametrize("options", [["-O3", "-lineinfo"], ["-G"]], ids=["optimised", "debug"])
def test_what_nvcc_writes(tool, tmp_path, options):
    source, ptx = tmp_path / "mix.cu", tmp_path / "mix.ptx"
    source.write_text(CUDA)
    tool("gcc")  # nvcc preprocesses with it.
    subprocess.run([tool("nvcc"), "-arch=sm_90", "-ptx", *options, source, "-o", ptx], check=True)
    x = np.random.default_rng(1).normal(size=128).astype(np.float32)
    buffers = x, np.zeros((128, 4), np.float32), np.zeros(128), np.zeros(1, np.int32)
    run = samebits.run(ptx, *buffers, function="mix", grid=2, block=64, shared=256)
    _, out, wide, total = run.buffers.values()
    v, index = x.reshape(2, 64)[:, ::-1].ravel(), np.arange(128)
    assert (out[:, 0] == v * 2.0 ** (index % 3)).all()
    assert (out[:, 1] == v.astype(np.float16) ** 2).all()
    exact = np.sin(v.astype(float) * 2**20) + np.exp(v.astype(float))
    np.testing.assert_allclose(out[:, 2], exact, atol=1e-6, rtol=1e-6)
    assert (out[:, 3].view(np.uint32) == v.view(np.uint32) & 0x7FFF_0000).all()
    np.testing.assert_allclose(wide, np.log(abs(v.astype(float))) / 3, rtol=1e-15)
    assert total[0] == 128 * 8 * 17 + np.bitwise_count(index).sum()

    # This division mixes subc and addc, and so depends on what the carry flag really holds.
    rng = random.Random(0)
    a, b = (
        [rng.getrandbits(bits) | 1 for bits in sizes] for sizes in ([128] * 32, range(4, 132, 4))
    )
    arrays = (np.array([[n % 2**64, n >> 64] for n in each], np.uint64) for each in (a, b))
    quotients = samebits.run(ptx, *arrays, function="divide", grid=1, block=32).buffers[0].tolist()
    assert [high << 64 | low for low, high in quotients] == [
        n // d for n, d in zip(a, b, strict=True)
    ]
