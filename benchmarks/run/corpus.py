"""Run and check a folder of Triton and clang kernels: `python -m benchmarks.run.corpus FOLDER`.

Each must agree with its NumPy version from its IR, from llc's assembly and from ours, must pass
`check` on our assembly, and must be refuted once a fault is planted in it.
"""

import argparse
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import samebits
from benchmarks.run.references import BLOCKS, Case, case_for
from samebits.codegen.options import CompileOptions
from samebits.codegen.prepare import prepare
from samebits.codegen.source import read_source
from samebits.codegen.tools import find_tool
from samebits.errors import SamebitsError

TARGETS = {"nvptx": ("sm_90a", 32), "amdgcn": ("gfx942", 64)}
COLUMNS = ("IR", "llc", "ours", "check", "fault")
PASSED = ("agrees", "agrees", "agrees", "tested", "refuted")
SHARED_BYTES = 4096

# Each replaces one operation by another that takes the same operands.
FAULTS = (
    (r"\bmul(\.rn)?(\.ftz)?\.(b?f\d)", r"add.rn\2.\3"),
    (r"\badd(\.rn)?(\.ftz)?\.(b?f\d)", r"sub.rn\2.\3"),
    (r"\bmax(\.NaN)?\.(b?f\d)", r"min\1.\2"),
    (r"\bcvt\.rn\.(b?f16(x2)?\.f32)", r"cvt.rz.\1"),
    (r"\b(fma\.rn\S*\s+%\w+,) (%\w+), (%\w+), (%\w+);", r"\1 \2, \4, \3;"),
    (r"\b(div[.\w]+\.f32\s+%\w+,) (%\w+), (%\w+);", r"\1 \3, \2;"),
    (r"\bv_(pk_)?mul_f(16|32)", r"v_\1add_f\2"),
    (r"\bv_(pk_)?add_f(16|32)", r"v_\1mul_f\2"),
    (r"\bv_(pk_)?max_f(16|32)(?!\w* \S+ (\S+), \3\b)", r"v_\1min_f\2"),
    (r"\b(v_(?:pk_)?fma\w+ v\S+) (v\S+), (\S+), (v[^\s,]+)", r"\1 \4, \3, \2"),
    (r"\b(s_movk_i32 s\d+,) 0x7fff\b", r"\1 0x3fff"),
)


def planted(assembly: str, seed: int = 0) -> Iterator[tuple[int, str]]:
    """For each kind of fault that fits, the line that it went into and the faulty assembly."""
    chooser = random.Random(seed)
    for pattern, replacement in FAULTS:
        if matches := list(re.finditer(pattern, assembly)):
            match = chooser.choice(matches)
            before = assembly[: match.start()]
            yield (
                before.count("\n") + 1,
                before + match.expand(replacement) + assembly[match.end() :],
            )


def llc_assembly(path: Path, target: str) -> str:
    """What llc-22 makes of the file, once it is spelled as LLVM 22 reads it."""
    ir = prepare(read_source(path), CompileOptions(target)).ir
    features = ["-mattr=+ptx80"] if target.startswith("sm_") else []
    command = [find_tool("llc-22"), "-O3", f"-mcpu={target}", *features]
    return subprocess.run(command, input=ir, capture_output=True, text=True, check=True).stdout


def examine(path: Path, faults: int = 1) -> tuple[str, ...] | None:
    """The outcome under each of COLUMNS; None for a kernel without a NumPy version."""
    target, warp_size = TARGETS[path.parent.name]
    block = 4 * warp_size if path.stem.startswith("triton") else 256
    case = case_for(path.stem, 8 * block)
    if case is None:
        return None
    ours = samebits.compile(path, target).text
    runs = [_run(code, target, block, case) for code in (path, llc_assembly(path, target), ours)]
    verdict = samebits.check(path, ours, target=target).verdict
    # A fault in an estimate that later steps correct changes nothing; NumPy tells which ones count.
    mutants = (faulty for seed in range(3) for _, faulty in planted(ours, seed))
    real = (faulty for faulty in mutants if _run(faulty, target, block, case) != "agrees")
    found = {
        samebits.check(path, each, target=target).verdict.word for each in islice(real, faults)
    }
    return (*runs, verdict.word, "/".join(sorted(found)) or "none planted")


def _run(code: Path | str, target: str, block: int, case: Case) -> str:
    try:
        outcome = samebits.run(
            code, *case.arguments, target=target, grid=BLOCKS, block=block, shared=SHARED_BYTES
        )
    except SamebitsError as error:
        return str(error)
    return "agrees" if case.agrees(dict(outcome.buffers)) else "DIFFERS"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it holds nvptx/ and amdgcn/")
    parser.add_argument("-k", default="", metavar="REGEX", help="only the paths that match")
    parser.add_argument("--faults", type=int, default=1, metavar="N", help="plant N in each kernel")
    options = parser.parse_args()
    print(f"| Kernel | {' | '.join(COLUMNS)} | CPU s |\n{'|---' * (len(COLUMNS) + 2)}|")
    outcomes = []
    for path in sorted(options.folder.glob("*/*.ll")):
        start = time.process_time()
        if re.search(options.k, str(path)) and (outcome := examine(path, options.faults)):
            outcomes.append(outcome)
            cells = (
                f"{path.parent.name}/{path.stem}",
                *outcome,
                f"{time.process_time() - start:.1f}",
            )
            print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n{outcomes.count(PASSED)} of {len(outcomes)} kernels pass")
    return int(not outcomes or outcomes.count(PASSED) < len(outcomes))


if __name__ == "__main__":
    sys.exit(main())
