"""How long `check` takes on typical functions, beside llc-22 compiling them."""

import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import samebits
from benchmarks.hunt.compilers import through_llc
from benchmarks.hunt.expressions import random_expressions
from benchmarks.timing import run_quietly, seconds

PROGRAMS = 40
TARGETS = ("sm_90", "gfx942")
EXAMPLE = Path(__file__).parents[1] / "examples" / "softmax_step.ll"


def _row(label: str, times: list[float], proved: str = "") -> str:
    spread = statistics.median(times), sorted(times)[len(times) * 9 // 10], max(times)
    return f"| {label} | {' | '.join(f'{1000 * each:.0f}' for each in spread)} | {proved} |"


def main() -> None:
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


if __name__ == "__main__":
    main()
