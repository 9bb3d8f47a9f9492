"""How long `check` takes on typical functions, and how it and `run` grow with their input.

python -m benchmarks.check_time [typical] [growth]
"""

import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import samebits
from benchmarks.compile_time import chain
from benchmarks.hunt.compilers import through_llc
from benchmarks.hunt.expressions import random_expressions
from benchmarks.timing import run_quietly, seconds

PROGRAMS = 40
TARGETS = ("sm_90", "gfx942")
VERBS = ("check", "run")
EXAMPLE = Path(__file__).parents[1] / "examples" / "softmax_step.ll"


def _row(label: str, times: list[float], proved: str = "") -> str:
    spread = statistics.median(times), sorted(times)[len(times) * 9 // 10], max(times)
    return f"| {label} | {' | '.join(f'{1000 * each:.0f}' for each in spread)} | {proved} |"


def typical() -> None:
    print(f"| {PROGRAMS} random functions | Median, ms | 90th percentile | Slowest | Proved |")
    print("|---|--:|--:|--:|--:|")
    for target in TARGETS:
        texts = [p.text for p in random_expressions(range(PROGRAMS), [target], ["ieee"], (1, 2))]
        outputs = [samebits.compile(text, target).text for text in texts]
        samebits.check(EXAMPLE, target=target)  # The first check loads the model.
        for effort in ("quick", "normal"):
            times, words = [], []
            for text, output in zip(texts, outputs, strict=True):
                start = time.perf_counter()
                words.append(samebits.check(text, output, effort=effort).verdict.word)
                times.append(time.perf_counter() - start)
            print(_row(f"`check`, {effort}, {target}", times, str(words.count("proved"))))
        times = [seconds(partial(through_llc, text, target), runs=1) for text in texts]
        print(_row(f"llc-22 compiling them, {target}", times))
        with tempfile.TemporaryDirectory() as folder:
            source, output = Path(folder, "f.ll"), Path(folder, "f.s")
            times = []
            for text, assembly in zip(texts[:5], outputs, strict=False):
                source.write_text(text)
                output.write_text(assembly)
                command = (sys.executable, "-m", "samebits", "check", source, output)
                times.append(seconds(partial(run_quietly, command), runs=1))
        print(_row(f"The whole command, five of them, {target}", times))


def _modules() -> Iterator[tuple[str, str]]:
    for size in (2000, 20_000):
        yield f"{size:,} instructions", chain(size)
    for count in (100, 1000):
        yield f"{count:,} functions", "".join(chain(12, name=f"f{n}") for n in range(count))


def _cost(verb: str, source: str, assembly: str, target: str) -> tuple[float, float]:
    """Processor seconds and megabytes, beyond those of a process that has done it once."""

    def work(ir: str, code: str, name: str) -> None:
        if verb == "check":
            assert samebits.check(ir, code, target=target).exit_status == 0
        else:
            samebits.run(code, *["0x3c003c00"] * 3, target=target, function=name)

    work(chain(4), samebits.compile(chain(4), target).text, "f")
    before = resource.getrusage(resource.RUSAGE_SELF)
    work(source, assembly, "f0" if "@f0(" in source else "f")
    after = resource.getrusage(resource.RUSAGE_SELF)
    return after.ru_utime - before.ru_utime, (after.ru_maxrss - before.ru_maxrss) / 1024


def growth() -> None:
    print("| Input | `check`, s | MB | `run`, s | MB |\n|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for target, (label, source) in product(TARGETS, _modules()):
            assembly = samebits.compile(source, target).text
            costs = (fresh.submit(_cost, verb, source, assembly, target) for verb in VERBS)
            cells = (f"{time:.2f} | {size:.0f}" for time, size in map(Future.result, costs))
            print(f"| {label}, {target} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    for part in (typical, growth):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
