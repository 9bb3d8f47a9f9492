"""One claim about all 2^32 pairs of a 16-bit format, by our sweep, by NumPy and by the solver.

The claim: a / b equals (a / 2) / (b / 2) computed in f32 and narrowed. All times are processor
time, so the sweep's threads give it no advantage.
"""

import argparse
import resource
import time
from collections.abc import Callable

import ml_dtypes
import numpy as np

from samebits.evaluate import smt
from samebits.evaluate.sweep import sweep
from samebits.evaluate.sweep_plan import plan
from samebits.formats import BF16, F16, F32, Format
from samebits.terms import Term, bare, bv

DTYPES = {F16: np.float16, BF16: ml_dtypes.bfloat16}
# NumPy is timed on this many divisors, spread over all of them, and scaled up.
NUMPY_ROWS = 1021


def fails(fmt: Format, divisor_bits: int = 16) -> Term:
    a, b = bv.var("a", 16), bv.zext(bv.var("b", divisor_bits), 16)
    halves = (bare.mul(F32, bare.convert(fmt, F32, x), bare.number(F32, 0.5)) for x in (a, b))
    ours, theirs = bare.div(fmt, a, b), bare.convert(F32, fmt, bare.div(F32, *halves))
    return bv.ne(ours, theirs) & ~(bare.is_nan(fmt, ours) & bare.is_nan(fmt, theirs))


def by_sweep(fmt: Format, divisor_bits: int = 16) -> bool:
    goal = fails(fmt, divisor_bits)
    loops = plan(goal, {}, 32)
    assert loops and loops.input_bits == 16 + divisor_bits
    return sweep(goal, loops) is None


def by_numpy(fmt: Format) -> bool:
    values = np.arange(1 << 16, dtype=np.uint16).view(DTYPES[fmt])
    holds = True
    with np.errstate(all="ignore"):
        halves = values.astype(np.float32) / 2
        for row in np.linspace(0, 0xFFFF, NUMPY_ROWS).astype(int):
            ours, theirs = values / values[row], (halves / halves[row]).astype(DTYPES[fmt])
            differ = ours.view(np.uint16) != theirs.view(np.uint16)
            holds &= bool(np.isnan(ours[differ]).all() and np.isnan(theirs[differ]).all())
    return holds


def by_solver(fmt: Format, limit: float) -> bool:
    end = time.process_time() + limit
    return smt.solve(fails(fmt), lambda: time.process_time() > end) is None


def seconds(decide: Callable[[], bool]) -> float:
    start = time.process_time()
    if not decide():
        raise SystemExit("the claim was refuted")
    return time.process_time() - start


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solver-limit", type=float, default=30, metavar="SECONDS")
    limit = parser.parse_args().solver_limit
    by_sweep(F16, divisor_bits=10)
    small = peak_megabytes()
    ours = {fmt: seconds(lambda fmt=fmt: by_sweep(fmt)) for fmt in DTYPES}
    large = peak_megabytes()
    print("| Division, 2^32 pairs | Sweep | NumPy, scaled up | Bitwuzla |\n|---|---|---|---|")
    for fmt, own in ours.items():
        numpy = seconds(lambda fmt=fmt: by_numpy(fmt)) * 65536 / NUMPY_ROWS
        try:
            solver, over = seconds(lambda fmt=fmt: by_solver(fmt, limit)), ""
        except smt.Undecided:
            solver, over = limit, "over "
        peers = (
            f"{numpy:.0f} s ({numpy / own:.0f}x)",
            f"{over}{solver:.0f} s ({solver / own:.0f}x)",
        )
        print(f"| {fmt} | {own:.2f} s | {' | '.join(peers)} |", flush=True)
    print(f"\nPeak memory: {small:.0f} MB after 2^26 inputs, {large:.0f} MB after 2^32.")


if __name__ == "__main__":
    main()
