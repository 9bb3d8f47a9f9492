"""`python -m benchmarks.hunt`: exit status 1 if any of our outputs is refuted or refused."""

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain, islice
from multiprocessing import get_context
from pathlib import Path

from tqdm import tqdm

from benchmarks.hunt.detours import detoured
from benchmarks.hunt.disguises import disguised_faults
from benchmarks.hunt.expressions import random_expressions
from benchmarks.hunt.judge import COMPILERS, USUAL, Finding, batches, judge, recall, remembered
from benchmarks.hunt.operations import single_operations
from benchmarks.hunt.programs import FAMILIES, MODES, Program
from benchmarks.hunt.variants import varied_faults

_WORDS = ("proved", "tested", "licensed", "unknown", "unsupported", "refused", "refuted")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hunt", description=__doc__)
    add = parser.add_argument
    add("-t", "--targets", nargs="+", default=FAMILIES)
    add("-m", "--modes", nargs="+", default=tuple(MODES), choices=MODES)
    add("-w", "--widths", nargs="+", type=int, default=(1, 2, 3, 4))
    add("-o", "--operations", nargs="*", default=["*"], help="patterns such as 'frem f32*'")
    add("--library", action="store_true", help="exp, sin and the like as the single operations")
    add("--every", type=int, default=1, metavar="N", help="take each Nth single operation")
    add("-n", "--expressions", type=int, default=50_000, metavar="N")
    add("-d", "--disguises", type=int, default=5000, metavar="N", help="known faults behind folds")
    add("--detours", type=int, metavar="N", help="through memory and branches; as many as -d")
    add("--variants", type=int, metavar="N", help="known faults with more steps; as many as -d")
    add("--seed", type=int, default=0, help="that of the first program of each kind")
    add("-c", "--compilers", nargs="+", default=USUAL, choices=COMPILERS)
    add("--uniform", action="store_true", help="arguments in scalar registers; give AMD's with -t")
    add("--no-assembler", action="store_true", help="neither assemble nor count")
    add("-j", "--jobs", type=int, default=1)
    add("--log", type=Path, help="write each program that is no plain success as a line of JSON")
    add("--memory", type=Path, help="a file of the code that passed, which is not checked again")
    return parser.parse_args()


def _programs(arguments: argparse.Namespace) -> Iterator[Program]:
    space = arguments.targets, arguments.modes, arguments.widths
    every_one = single_operations(*space, library=arguments.library)
    singles = (
        program
        for program in (every_one if arguments.operations else ())
        if any(fnmatchcase(program.label, pattern) for pattern in arguments.operations)
    )
    seed = arguments.seed
    detours, variants = (
        arguments.disguises if count is None else count
        for count in (arguments.detours, arguments.variants)
    )
    return chain(
        islice(singles, 0, None, arguments.every),
        random_expressions(range(seed, seed + arguments.expressions), *space),
        disguised_faults(range(seed, seed + arguments.disguises), arguments.targets),
        detoured(range(seed, seed + detours), *space),
        varied_faults(range(seed, seed + variants), arguments.targets),
    )


def _record(finding: Finding) -> str:
    outcomes = {name: outcome._asdict() for name, outcome in finding.outcomes.items()}
    return json.dumps(finding.program._asdict() | outcomes | {"dearer": finding.is_dearer})


def main() -> int:
    arguments = _arguments()
    programs = _programs(arguments)
    work = list(batches(map(Program.uniform, programs) if arguments.uniform else programs))
    judged = partial(judge, compilers=arguments.compilers, assembles=not arguments.no_assembler)
    tallies: dict[str, Counter[str]] = {name: Counter() for name in arguments.compilers}
    dearer = faults = 0
    with (
        ProcessPoolExecutor(
            arguments.jobs, get_context("spawn"), recall, (arguments.memory,)
        ) as pool,
        open(arguments.memory or os.devnull, "a", buffering=1) as memory,
        open(arguments.log or os.devnull, "w", buffering=1) as log,
    ):
        findings = chain.from_iterable(pool.map(judged, work))
        for finding in tqdm(findings, total=sum(map(len, work)), disable=None):
            for name, outcome in finding.outcomes.items():
                tallies[name][outcome.word] += 1
            dearer += finding.is_dearer
            memory.write(remembered(finding))
            if finding.is_dearer or any(outcome.detail for outcome in finding.outcomes.values()):
                print(_record(finding), file=log)
            for name, outcome in finding.outcomes.items():
                if name != "llc" and outcome.is_fault:
                    faults += 1
                    program = finding.program
                    tqdm.write(f"{name}: {program}\n{program.text}{outcome.detail}\n", sys.stderr)
    print("| compiler | programs |", " | ".join(_WORDS), "|")
    print("|---" + "|--:" * (len(_WORDS) + 1) + "|")
    for name, tally in tallies.items():
        print(f"| {name} | {tally.total()} |", " | ".join(str(tally[w]) for w in _WORDS), "|")
    if tallies.keys() >= set(USUAL) and not arguments.no_assembler:
        print(f"\nMore instructions than llc with no fault to pay for: {dearer}")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
