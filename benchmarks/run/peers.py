"""The other ways to run a kernel on a CPU. Each needs a process of its own, for its settings.

`python -m benchmarks.run.peers NAME` prints the seconds that one takes.
"""

import os
import sys

import numpy as np

from benchmarks.timing import seconds

ROWS = COLUMNS = 4096
SIMULATED_THREADS = 1 << 14


def rows_of_halves() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((ROWS, COLUMNS), np.float32).astype(np.float16)


def numba_simulator() -> float:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    global cuda  # The simulator swaps this name among the kernel's globals.
    from numba import cuda

    @cuda.jit
    def saxpy(x, y, a):
        i = cuda.grid(1)
        y[i] = a * x[i] + y[i]

    x, y = np.ones((2, SIMULATED_THREADS), np.float32)
    return seconds(lambda: saxpy[SIMULATED_THREADS // 256, 256](x, y, np.float32(2)), runs=2)


def triton_interpreter(kernel: str) -> float:
    os.environ["TRITON_INTERPRET"] = "1"
    import triton.language as tl
    from triton.runtime.interpreter import TensorHandle

    from benchmarks.kernels import triton_kernels

    def pointer(array: np.ndarray) -> tl.tensor:
        # What the interpreter makes of a torch tensor, which spares it two copies.
        kind = tl.pointer_type(tl.float16)
        return tl.tensor(TensorHandle(np.array([array.ctypes.data], np.uint64), kind), kind)

    x = rows_of_halves()
    y = np.empty_like(x)
    buffers = [pointer(each) for each in ((x, y) if kernel == "softmax" else (x, x[0], y))]
    launch = getattr(triton_kernels, kernel)[(ROWS,)]
    return seconds(lambda: launch(*buffers, COLUMNS, 0.5, B=COLUMNS), runs=2)


if __name__ == "__main__":
    name = sys.argv[1]
    print(numba_simulator() if name == "saxpy" else triton_interpreter(name))
