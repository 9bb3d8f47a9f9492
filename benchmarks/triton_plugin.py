"""Triton's own instruction counts and compile times, beside Triton's with the plug-in."""

import argparse
import gc
import subprocess
import sys
import tempfile
from functools import partial

import triton

import samebits.triton
from benchmarks.kernels import TRITON_KERNELS
from benchmarks.kernels.triton_build import compile_kernel
from benchmarks.timing import seconds
from samebits.codegen.counting import count_cubin, count_module

ROUNDS = 7
NEW_PROCESS = """\
import tempfile, time, triton
from benchmarks.kernels.triton_build import compile_kernel
with tempfile.TemporaryDirectory() as triton.knobs.cache.dir:
    start = time.perf_counter()
    if {with_plugin}:
        import samebits.triton
        samebits.triton.enable()
    for name in {names}:
        compile_kernel(name, {target!r})
    print(time.perf_counter() - start)
"""


def assembly(kernel) -> str:
    return kernel.asm["ptx" if "ptx" in kernel.asm else "amdgcn"]


def instructions(kernel) -> int:
    if "cubin" in kernel.asm:
        return count_cubin(kernel.asm["cubin"])[kernel.name].instructions
    return count_module(assembly(kernel)).instructions


def both_ways(work):
    """What `work` gives without the plug-in, and with it."""
    samebits.triton.disable()
    theirs = work()
    samebits.triton.enable()
    return theirs, work()


def own_seconds(build) -> float:
    """Triton leaves a compile's context to the collector, whose time would fall to the next one."""
    gc.collect(1)
    return seconds(build, runs=1)


def check(theirs, ours) -> samebits.Report:
    """What Triton's code generator made of our IR, against the IR before our passes."""
    return samebits.check(theirs.asm["llir"], assembly(ours), fp_contract="fast", effort="quick")


def print_counts_and_times(target: str) -> None:
    print(f"| {target} | Triton | With samebits | Triton, ms | With samebits, ms |")
    print("| --- | ---: | ---: | ---: | ---: |")
    rows = []
    for name in TRITON_KERNELS:
        build = partial(compile_kernel, name, target)
        rounds = [both_ways(partial(own_seconds, build)) for _ in range(ROUNDS)]
        times = map(min, *rounds)
        rows.append((*map(instructions, both_ways(build)), *(time * 1000 for time in times)))
        print("| {} | {} | {} | {:.0f} | {:.0f} |".format(name, *rows[-1]), flush=True)
    theirs, ours, their_time, our_time = map(sum, zip(*rows, strict=True))
    print(f"| total | {theirs} | {ours} | {their_time:.0f} | {our_time:.0f} |")
    print(f"| **ratio** | | **{theirs / ours:.2f}** | | {our_time / their_time - 1:+.1%} |")
    for label, names in (("the first kernel", TRITON_KERNELS[:1]), ("all", TRITON_KERNELS)):
        rounds = [[in_new_process(target, names, ours) for ours in (0, 1)] for _ in range(ROUNDS)]
        theirs, ours = (time * 1000 for time in map(min, *rounds))
        figures = f"{theirs:.0f} | {ours:.0f}, {ours / theirs - 1:+.1%}"
        print(f"| {label}, in a new process | | | {figures} |")
    print()


def in_new_process(target: str, names: list[str], with_plugin: bool) -> float:
    """Seconds from after Triton's import, so with ours, and with all that is built on first use."""
    script = NEW_PROCESS.format(target=target, names=names, with_plugin=with_plugin)
    return float(subprocess.check_output([sys.executable, "-c", script]))


def print_verdicts(target: str) -> bool:
    """Whether any kernel was refuted."""
    print(f"| {target} | Triton | With samebits | Verdict |\n| --- | ---: | ---: | --- |")
    reports = []
    for name in TRITON_KERNELS:
        kernels = both_ways(partial(compile_kernel, name, target))
        reports.append(check(*kernels))
        verdict = str(reports[-1].verdict).splitlines()[0]
        print(
            "| {} | {} | {} | {} |".format(name, *map(instructions, kernels), verdict), flush=True
        )
    print()
    return any(report.exit_status == 1 for report in reports)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.triton_plugin", description=__doc__)
    parser.add_argument("-t", "--target", nargs="+", default=["sm_90", "gfx942"])
    parser.add_argument("--check", action="store_true", help="check each kernel; no times")
    arguments = parser.parse_args()
    triton.knobs.compilation.always_compile = True
    report = print_verdicts if arguments.check else print_counts_and_times
    with tempfile.TemporaryDirectory() as triton.knobs.cache.dir:
        return sum(bool(report(target)) for target in arguments.target)


if __name__ == "__main__":
    sys.exit(main())
