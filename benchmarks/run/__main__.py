"""The speed of `samebits.run` beside its peers: `python -m benchmarks.run`.

It needs the `peers` extra. A first run includes reading the code and compiling it for the CPU.
"""

import subprocess
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import samebits
from benchmarks.kernels.triton_build import compile_kernel
from benchmarks.run.peers import COLUMNS, ROWS, SIMULATED_THREADS, rows_of_halves
from benchmarks.timing import seconds

THREADS = 1 << 24
ELEMENTS = 1 << 23
TARGETS = {"sm_90a": 128, "gfx942": 256}  # With the threads of four warps.

SAXPY = """
define ptx_kernel void @saxpy(ptr %x, ptr %y, float %a) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %start = mul i32 %block, 256
  %i = add i32 %start, %thread
  %from = getelementptr float, ptr %x, i32 %i
  %to = getelementptr float, ptr %y, i32 %i
  %xi = load float, ptr %from
  %yi = load float, ptr %to
  %product = fmul float %a, %xi
  %sum = fadd float %product, %yi
  store float %sum, ptr %to
  ret void
}
"""
TEN_OPERATIONS = """
define half @f(half %a, half %b, half %c) {
  %v1 = fmul half %a, %b
  %v2 = fadd half %v1, %c
  %v3 = fmul half %v2, %a
  %v4 = fsub half %v3, %b
  %v5 = fdiv half %v4, %c
  %v6 = fadd half %v5, %a
  %v7 = fmul half %v6, %b
  %v8 = fsub half %v7, %c
  %v9 = fmul half %v8, %c
  %v10 = fadd half %v9, %b
  ret half %v10
}
"""


def peer_seconds(name: str) -> float:
    command = [sys.executable, "-m", "benchmarks.run.peers", name]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def row(work: str, peer: str, theirs: float, ours: Callable[[], object]) -> str:
    first, later = seconds(ours, runs=1), seconds(ours, runs=2)
    ratios = (f"{taken:.2f} s ({theirs / taken:,.1f} times)" for taken in (first, later))
    return f"| {work} | {peer} | {theirs:,.2f} s | {' | '.join(ratios)} |"


def expression() -> str:
    a, b, c = np.random.default_rng(0).uniform(0.5, 2, (3, ELEMENTS)).astype(np.float16)

    def in_numpy() -> np.ndarray:
        return ((((a * b + c) * a - b) / c + a) * b - c) * c + b

    def ours() -> np.ndarray:
        return samebits.run(TEN_OPERATIONS, a, b, c).value

    line = row(f"ten f16 operations, {ELEMENTS:,} elements", "NumPy", seconds(in_numpy), ours)
    assert np.array_equal(ours(), in_numpy())
    return line


def saxpy(threads: int) -> Callable[[], object]:
    ptx = samebits.compile(SAXPY, "sm_90").text
    x, y = np.ones(threads, np.float32), np.ones(threads, np.float32)
    return lambda: samebits.run(ptx, x, y, 2, grid=threads // 256, block=256, in_place=True)


def row_kernels(name: str) -> Iterator[str]:
    x = rows_of_halves()
    last = x[-1].astype(float)
    if name == "softmax":
        buffers, expected = [x, np.empty_like(x)], np.exp(last / 2) / np.exp(last / 2).sum()
    else:
        buffers, expected = (
            [x, x[0], np.empty_like(x)],
            last / np.sqrt(np.mean(last**2) + 0.5) * x[0],
        )
    theirs = peer_seconds(name)
    for target, block in TARGETS.items():
        ir = compile_kernel(f"{name}_f16", target, elements=COLUMNS // block).asm["llir"]
        launch = {"target": target, "grid": ROWS, "block": block, "shared": 1024}
        for form, code in (("IR", ir), ("assembly", samebits.compile(ir, target).text)):
            ours = partial(samebits.run, code, *buffers, COLUMNS, 0.5, **launch)
            work = f"{name}, {ROWS} x {COLUMNS} f16, {target} {form}"
            yield row(work, "Triton's interpreter", theirs, ours)
            assert np.allclose(ours().buffers[len(buffers) - 1][-1], expected, 2e-3, 1e-7)


def growth() -> Iterator[str]:
    yield "\n| saxpy threads | Threads per second | Memory beyond the buffers |\n|---|---|---|"
    for threads in (THREADS >> 4, THREADS >> 2, THREADS):
        work = saxpy(threads)
        rate = threads / seconds(work)
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield f"| {threads:,} | {rate / 1e6:,.0f} million | {peak / 2**20:.1f} MiB |"


def main() -> None:
    samebits.run("define i32 @f() {\n  ret i32 0\n}")  # Imports and LLVM's start are not timed.
    print("| Work | Peer | Its time | First run | Later runs |\n|---|---|---|---|---|")
    print(expression())
    simulator = peer_seconds("saxpy") * THREADS / SIMULATED_THREADS
    peer = f"Numba's simulator, scaled from {SIMULATED_THREADS:,}"
    print(row(f"saxpy in PTX, {THREADS:,} threads", peer, simulator, saxpy(THREADS)))
    for line in (*row_kernels("softmax"), *row_kernels("rmsnorm"), *growth()):
        print(line)


if __name__ == "__main__":
    main()
