"""Kernel times on an NVIDIA card, ours beside llc-22's, with the results compared bit for bit.

A chain repeats one operation in registers, so arithmetic bounds it; memory bounds an elementwise
kernel. Operands lie in [0.5, 1), where LLVM's division and square root take their fast paths.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import samebits
from benchmarks.counts.measure import baseline_assembly
from benchmarks.counts.suite import ELEMENTS, NAMES, OPERATIONS
from benchmarks.timing import seconds
from samebits.errors import SamebitsError
from samebits.formats import BF16, F16
from samebits.machine import Launch
from samebits.machine.gpu import Card, CudaCard, Runner

BLOCK = 256
LANES = 8
# exp2 is approximate, so two right compilers may give different bits.
EXACT = [name for name in NAMES if not name.endswith("exp2")]


@dataclass(frozen=True)
class Work:
    kind: str
    blocks: int
    rounds: int


WORKS = (Work("chain", 4096, 512), Work("elementwise", 32768, 1))


@dataclass(frozen=True)
class Row:
    name: str
    kind: str
    llc_seconds: float
    our_seconds: float
    differing: int


def kernel_ir(name: str, rounds: int) -> str:
    """Each round feeds `result / 4 + b` back as `a`, which keeps every operation finite."""
    element, operation = name.split("_")
    scalar = ELEMENTS[element]
    vector = f"<{LANES} x {scalar}>"
    steps = OPERATIONS[operation]
    work = [
        f"%{result} = " + step.format(V=vector, E=scalar, S=f"v{LANES}{element}")
        for result, step in zip("tr"[-len(steps) :], steps, strict=True)
    ]
    lines = [
        "entry:",
        "%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
        "%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()",
        f"%first = mul i32 %block, {BLOCK}",
        "%i = add i32 %first, %thread",
        *(f"%q{x} = getelementptr {vector}, ptr addrspace(1) %p{x}, i32 %i" for x in "abcr"),
        *(
            f"%{value} = load {vector}, ptr addrspace(1) %q{x}, align 16"
            for value, x in (("start" if rounds > 1 else "a", "a"), ("b", "b"), ("c", "c"))
        ),
    ]
    if rounds > 1:
        fma, quarter = f"@llvm.fma.v{LANES}{element}", f"{vector} splat ({scalar} 0.25)"
        work = [
            "br label %again",
            "again:",
            f"%a = phi {vector} [%start, %entry], [%fed, %again]",
            "%round = phi i32 [1, %entry], [%next, %again]",
            *work,
            f"%fed = call {vector} {fma}({vector} %r, {quarter}, {vector} %b)",
            "%next = add i32 %round, 1",
            f"%last = icmp eq i32 %round, {rounds}",
            "br i1 %last, label %done, label %again",
            "done:",
        ]
    lines += [*work, f"store {vector} %r, ptr addrspace(1) %qr, align 16", "ret void"]
    parameters = ", ".join(f"ptr addrspace(1) noalias %p{x}" for x in "abcr")
    return f"define ptx_kernel void @k({parameters}) {{\n" + "\n".join(lines) + "\n}\n"


def measure(card: Card, names: list[str], work: Work, runs: int = 10) -> Iterator[Row]:
    target, launch = f"sm_{card.capability}", Launch((work.blocks, 1, 1), (BLOCK, 1, 1))
    count, random = work.blocks * BLOCK * LANES, np.random.default_rng(0)
    for format in (F16, BF16):
        operands = list(random.integers(format.encode(0.5), format.one, (3, count), np.uint16))
        for name in (name for name in names if name.startswith(format.name)):
            ir = kernel_ir(name, work.rounds)
            (llc, wanted), (ours, got) = (
                _timed(Runner(card, ptx, "k", None), launch, operands, runs)
                for ptx in (baseline_assembly(ir, target), samebits.compile(ir, target).text)
            )
            yield Row(name, work.kind, llc, ours, int(np.count_nonzero(wanted != got)))


def _timed(
    runner: Runner, launch: Launch, operands: list[np.ndarray], runs: int
) -> tuple[float, np.ndarray]:
    """The best of the launches, each until it has ended; the first also loads the module."""
    result = np.zeros_like(operands[0])
    with runner.on_card(operands, fetch=False) as read, runner.on_card([result]) as written:
        arguments = [address.to_bytes(8, "little") for address in (*read, *written)]
        best = seconds(lambda: runner.card.launch(runner.ptx, "k", launch, arguments), runs)
    return best, result


def report(card: Card, rows: list[Row]) -> str:
    lines = [
        f"{card.name}\n",
        "| Kernel | Kind | llc-22, µs | ours, µs | Ratio | Bits |",
        "|-|-|-:|-:|-:|-|",
    ]
    for kind in dict.fromkeys(row.kind for row in rows):
        ratios = []
        for row in (row for row in rows if row.kind == kind):
            ratios.append(row.llc_seconds / row.our_seconds)
            times = f"{row.llc_seconds * 1e6:.0f} | {row.our_seconds * 1e6:.0f}"
            bits = f"{row.differing} differ" if row.differing else "same"
            lines.append(f"| {row.name} | {kind} | {times} | {ratios[-1]:.2f} | {bits} |")
        lines.append(f"| geometric mean | {kind} | | | {statistics.geometric_mean(ratios):.2f} | |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("-o", "--operations", nargs="+", choices=EXACT, default=EXACT, metavar="OP")
    names = parser.parse_args().operations
    try:
        card = CudaCard()
        rows = [row for work in WORKS for row in measure(card, names, work)]
    except SamebitsError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    print(report(card, rows))
    return int(any(row.differing for row in rows))


if __name__ == "__main__":
    sys.exit(main())
