"""Print instruction counts, llc-22's → ours. `(!)` marks more instructions, memory or spills."""

import argparse
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import samebits
from benchmarks import kernels
from benchmarks.cache import version_of
from benchmarks.counts import report, suite
from benchmarks.counts.measure import Row, baseline_assembly, measure
from benchmarks.kernels import Kernel

SUITE_TARGETS = ("sm_80", "sm_90", "sm_100", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201")
KERNEL_TARGETS = ("sm_90", "gfx942")
DOCS = Path(__file__).parents[2] / "docs"
PAGE = """\
# Instruction counts

Written by `python -m benchmarks.counts --write-docs`. Each cell is `llc-22 -O3` → samebits, on the
same IR under the same fusion mode. These are counts and not times: a lone elementwise kernel is
bound by memory.

- NVIDIA: SASS up to the last `EXIT`, without `NOP` ({ptxas}). AMD: `v_*` and `s_nop`.
- The operation suite is an 8-lane load, operation and store, less its loads, stores and
  addressing. `rcp` is 1/x, `div3` x/3, `rsqrt` 1/sqrt(x), and `fmarelu` maximum(fma(a, b, c), 0).
- The kernels are built from `benchmarks/kernels/`, and counted whole.
- `(!)` marks a count above llc's; each is listed at the end. We spend more where llc's code gives
  [wrong bits](llvm-faults.md), or fuses a product into only some of its uses.

![Instructions for each operation, llc-22 beside samebits](counts.svg)

"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.counts", description=__doc__)
    names = {"nargs": "+", "action": "extend"}
    add = parser.add_argument
    add("-t", "--target", **names, help=f"default: {', '.join(SUITE_TARGETS)}; kernels on two")
    add("-o", "--operation", **names, help="only these of the suite: sqrt, bf16_div, 'f16_*', '*'")
    add("-k", "--kernel", **names, help="only these kernels: clang, rope, triton_adam_f32, '*'")
    add("--corpus", type=Path, help="take the kernels from this folder's nvptx/ and amdgcn/")
    add("--profile", action="store_true", help="also count by opcode, with memory and spills")
    add("--times", action="store_true", help="also time each compilation beside llc's")
    add("--show", choices=("ir", "llvm", "ours", "llc"), help="print this text instead of counts")
    add("--write-docs", action="store_true", help="write docs/counts.md and docs/counts.svg")
    return parser.parse_args()


def is_chosen(name: str, patterns: list[str] | None) -> bool:
    """A pattern matches whole words of the name."""
    return patterns is None or any(fnmatch(f"_{name}_", f"*_{pattern}_*") for pattern in patterns)


def chosen_kernels(arguments: argparse.Namespace) -> Iterator[tuple[str, Kernel]]:
    if arguments.operation or not (arguments.kernel or arguments.corpus):
        for target in arguments.target or SUITE_TARGETS:
            for name in suite.NAMES:
                if is_chosen(name, arguments.operation):
                    yield target, suite.operation_kernel(name, target)
    if arguments.operation and not (arguments.kernel or arguments.corpus):
        return
    for target in arguments.target or KERNEL_TARGETS:
        if arguments.corpus:
            for kernel in kernels.folder_kernels(arguments.corpus, target):
                if is_chosen(f"{kernel.group}_{kernel.name}", arguments.kernel):
                    yield target, kernel
            continue
        for group, (names, build) in kernels.PRODUCERS.items():
            for name in names:
                if is_chosen(f"{group}_{name}", arguments.kernel):
                    yield target, build(name, target)


def shown(kernel: Kernel, what: str) -> str:
    if what == "ir":
        return kernel.ir
    if what == "llc":
        return baseline_assembly(kernel.ir, kernel.target, kernel.fp_contract)
    emit = "llvm" if what == "llvm" else "asm"
    return samebits.compile(
        kernel.ir, kernel.target, emit=emit, fp_contract=kernel.fp_contract
    ).text


def measured(kernel: Kernel) -> Row | str:
    try:
        return measure(kernel)
    except samebits.SamebitsError as error:
        return f"- not compiled: {kernel.group} {kernel.name} on {kernel.target}: {error}"


def main() -> int:
    arguments = parse_arguments()
    chosen = list(chosen_kernels(arguments))
    if not chosen:
        sys.exit("nothing has such a name")
    if arguments.show:
        print(*(shown(kernel, arguments.show) for _, kernel in chosen), sep="\n")
        return 0
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        rows = list(threads.map(measured, (kernel for _, kernel in chosen)))
    failures = [row for row in rows if isinstance(row, str)]
    results = report.collect(
        (target, row) for (target, _), row in zip(chosen, rows, strict=True) if isinstance(row, Row)
    )
    lines = [*report.tables(results), *(report.profile(results) if arguments.profile else ())]
    lines += report.times(results) if arguments.times else ()
    text = "\n".join([*lines, *report.regressions(results), *failures]).rstrip() + "\n"
    print(text, end="")
    if arguments.write_docs:
        release = version_of("ptxas").partition("release ")[2].partition(",")[0]
        (DOCS / "counts.md").write_text(PAGE.format(ptxas=f"ptxas {release}") + text, "utf-8")
        report.draw_chart(results, DOCS / "counts.svg", KERNEL_TARGETS)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
