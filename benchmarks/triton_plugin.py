"""Triton's own instruction counts and compile times, beside Triton's with the plug-in."""

import argparse
import tempfile
from functools import partial

import triton

import samebits.triton
from benchmarks.kernels import TRITON_KERNELS
from benchmarks.kernels.triton_build import compile_kernel
from benchmarks.timing import seconds
from samebits.codegen.counting import count_cubin, count_module


def instructions(kernel) -> int:
    if "cubin" in kernel.asm:
        return count_cubin(kernel.asm["cubin"])[kernel.name].instructions
    return count_module(kernel.asm["amdgcn"]).instructions


def measure(name: str, target: str) -> tuple[int, float]:
    build = partial(compile_kernel, name, target)
    return instructions(build()), seconds(build, runs=2) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.triton_plugin", description=__doc__)
    parser.add_argument("-t", "--target", nargs="+", default=["sm_90", "gfx942"])
    targets = parser.parse_args().target
    triton.knobs.compilation.always_compile = True
    with tempfile.TemporaryDirectory() as triton.knobs.cache.dir:
        for target in targets:
            print(f"| {target} | Triton | With samebits | Triton, ms | With samebits, ms |")
            print("| --- | ---: | ---: | ---: | ---: |")
            rows = []
            for name in TRITON_KERNELS:
                samebits.triton.disable()
                theirs, their_time = measure(name, target)
                samebits.triton.enable()
                ours, our_time = measure(name, target)
                rows.append((theirs, ours, their_time, our_time))
                print("| {} | {} | {} | {:.0f} | {:.0f} |".format(name, *rows[-1]), flush=True)
            theirs, ours, their_time, our_time = map(sum, zip(*rows, strict=True))
            print(f"| total | {theirs} | {ours} | {their_time:.0f} | {our_time:.0f} |")
            print(
                f"| **ratio** | | **{theirs / ours:.2f}** | | {our_time / their_time - 1:+.1%} |\n"
            )


if __name__ == "__main__":
    main()
