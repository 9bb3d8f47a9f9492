"""How long compiling takes beside llc-22 and llvmlite, and how it grows with the input."""

import argparse
import compileall
import os
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import psutil

import samebits
from benchmarks import kernels
from benchmarks.counts import suite
from benchmarks.counts.measure import llc_job
from benchmarks.timing import run_quietly, seconds
from samebits import passes
from samebits.codegen.driver import generate
from samebits.codegen.options import CompileOptions
from samebits.codegen.prepare import prepare
from samebits.codegen.source import read_source

TARGETS = ("sm_90", "gfx942")
BATCH = 80
COMMAND = (sys.executable, "-m", "samebits", "compile")
BARE_SCRIPT = """\
import sys
import llvmlite.binding as llvm
llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
module = llvm.parse_assembly(open(sys.argv[1]).read())
module.verify()
target = llvm.Target.from_triple(module.triple)
print(target.create_target_machine(sys.argv[2], opt=3, codemodel="default").emit_assembly(module))
"""
Comparison = tuple[str, float, str, float]


def small_kernels(target: str) -> list[str]:
    clang = [kernels.clang_kernel(name, target).ir for name in kernels.CLANG_KERNELS]
    return clang + [suite.operation_ir(name, target) for name in suite.NAMES]


def chain(instructions: int, element: str = "half", name: str = "f") -> str:
    """One dependency chain through the operations that the rules care about."""
    steps = [
        "fmul contract T %PREVIOUS, %a",
        "fadd contract T %PREVIOUS, %b",
        "call T @llvm.maxnum(T %PREVIOUS, T zeroinitializer)",
        "fsub T %b, %PREVIOUS",
    ]
    if element.startswith("i"):
        steps = ["mul T %PREVIOUS, %a", "xor T %PREVIOUS, %b"]
    lines = [
        f"  %v{n + 1} = {step.replace('PREVIOUS', f'v{n}')}"
        for n, step in enumerate(islice(cycle(steps), instructions))
    ]
    header = f"define T @{name}(T %v0, T %a, T %b) {{"
    text = "\n".join([header, *lines, f"  ret T %v{instructions}", "}", ""])
    return text.replace("T ", f"<2 x {element}> ")


def blocks(count: int) -> str:
    """A sequence of diamonds, each of which may multiply."""
    lines = ["define half @f(half %v0, half %a, i1 %c) {", "j0:"]
    for n in range(count // 2):
        lines += [
            f"  br i1 %c, label %t{n}, label %j{n + 1}",
            f"t{n}:",
            f"  %m{n} = fmul half %v{n}, %a",
            f"  br label %j{n + 1}",
            f"j{n + 1}:",
            f"  %v{n + 1} = phi half [ %m{n}, %t{n} ], [ %v{n}, %j{n} ]",
        ]
    return "\n".join([*lines, f"  ret half %v{count // 2}", "}", ""])


def passes_beside_emission(sources: list[str], target: str) -> tuple[float, float]:
    prepared = [prepare(read_source(source), CompileOptions(target)) for source in sources]
    return (
        seconds(lambda: [passes.transform(item.ir, item.target) for item in prepared]),
        seconds(lambda: [generate(item.ir, item) for item in prepared]),
    )


def comparisons(target: str, folder: Path) -> Iterator[Comparison]:
    sources = small_kernels(target)
    jobs = [llc_job(source, target) for source in islice(cycle(sources), BATCH)]
    paths = [folder / f"k{number}.ll" for number in range(BATCH)]
    for path, (_, text) in zip(paths, jobs, strict=True):
        path.write_text(text)

    def llc_on_each() -> None:
        for path, (command, _) in zip(paths, jobs, strict=True):
            run_quietly([*command, path, "-o", folder / "llc.s"])

    llc = seconds(llc_on_each, runs=2)
    ours = seconds(
        lambda: run_quietly([*COMMAND, *paths, "--target", target, "-o", folder / "out"])
    )
    yield f"{BATCH} kernels in one command, {os.cpu_count()} cores", ours, "llc-22 on each", llc

    warm = seconds(lambda: [samebits.compile(path, target) for path in paths], runs=2)
    yield "a warm API call", warm / BATCH, "an llc-22 process", llc / BATCH

    small = paths[kernels.CLANG_KERNELS.index("fmarelu_f16")]
    cold = seconds(lambda: run_quietly([*COMMAND, small]), runs=9)
    bare = seconds(lambda: run_quietly([sys.executable, "-c", BARE_SCRIPT, small, target]), runs=9)
    yield "a cold command", cold, "a bare llvmlite script", bare

    for work, texts in (("these kernels", sources), ("integer code", [chain(2000, "i32")])):
        ours, emission = passes_beside_emission(texts, target)
        yield f"our passes on {work}", ours, "LLVM's emission", emission


def growth(target: str) -> Iterator[tuple[str, float, float]]:
    modules = {f"{size:,} instructions": chain(size) for size in (2000, 20_000)}
    for count in (100, 1000):
        modules[f"{count:,} functions"] = "".join(chain(12, name=f"f{n}") for n in range(count))
    modules |= {f"{count:,} blocks": blocks(count) for count in (1000, 10_000)}
    modules |= {f"{n:,} lanes": chain(4).replace("<2 x", f"<{n} x") for n in (100, 1000)}
    for size, source in modules.items():
        prepared = prepare(read_source(source), CompileOptions(target))
        work = partial(passes.transform, prepared.ir, prepared.target)
        elapsed = seconds(work, runs=2)
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield size, elapsed, peak / 2**20


def soak(compiles: int) -> None:
    """No two inputs are alike, so that a cache without a bound shows."""
    print("| Compiles | This process, MiB | Its worker, MiB |\n| ---: | ---: | ---: |")
    process = psutil.Process()
    for number in range(1, compiles + 1):
        source = chain(4, name=f"f{number}").replace(
            "zeroinitializer", f"splat (half 0xH{number % 0x7C00:04X})"
        )
        samebits.compile(source, TARGETS[number % 2], optimize=number % 10 == 0)
        if number % (compiles // 5) == compiles // 5 - 1:
            sizes = ([process], process.children())
            mebibytes = (sum(p.memory_info().rss for p in group) >> 20 for group in sizes)
            print(f"| {number:,} | {' | '.join(map(str, mebibytes))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compile_time", description=__doc__)
    parser.add_argument(
        "--soak", type=int, metavar="N", help="watch memory over N compiles instead"
    )
    if compiles := parser.parse_args().soak:
        return soak(compiles)
    compileall.compile_dir(Path(samebits.__file__).parent, quiet=1)  # as an installer does
    print("| Work | Target | samebits, ms | Peer | Peer, ms | Ratio |")
    print("| --- | --- | ---: | --- | ---: | ---: |")
    for target in TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            for work, ours, peer, theirs in comparisons(target, Path(folder)):
                figures = f"{ours * 1000:.1f} | {peer} | {theirs * 1000:.1f} | {ours / theirs:.2f}"
                print(f"| {work} | {target} | {figures} |", flush=True)
    print("\n| Our passes on | Target | ms | Peak MiB |\n| --- | --- | ---: | ---: |")
    for target in TARGETS:
        for size, elapsed, peak in growth(target):
            print(f"| {size} | {target} | {elapsed * 1000:.0f} | {peak:.1f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
