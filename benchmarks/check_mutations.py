"""Change one instruction of right assembly, and see that `check` refutes it or proves it equal.

python -m benchmarks.check_mutations [--programs N] [--seed N]
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import permutations
from random import Random
from typing import NamedTuple

import samebits
from benchmarks.check_rules import FAMILIES
from benchmarks.hunt.expressions import random_expressions
from benchmarks.hunt.programs import Program
from samebits.errors import InputError
from samebits.verify.verdicts import Refuted, Tested, Verdict

_REGISTER = r"(-?\|?%?[a-z]+\[?\d[\d:\]]*(?:\.[hl])?\|?)"
_OPPOSITES = (
    "add/sub min/max and/or lt/le gt/ge eq/ne s32/u32 i32/u32"
    " s16/u16 s8/u8 rni/rzi rmi/rpi floor/ceil execz/execnz scc0/scc1 vccz/vccnz"
)
_CHANGES = {
    "swapped operands": [(rf", {_REGISTER}, {_REGISTER}", r", \2, \1")],
    "dropped modifier": [
        (r"\.(ftz|relu|sat|NaN)\b", ""),
        (r"\.rn(?=\S*\.f(32|64) )", ".rz"),
        (r"div\.rn(?=\S*\.f32 )", "div.full"),
        (r"sqrt\.rn(?=\S*\.f32 )", "sqrt.approx"),
        (r"(?<= )-(?=[v|])", ""),
        (r"\|(v[^|]*)\|", r"\1"),
        (r" (clamp|neg_lo:\S+|neg_hi:\S+)", ""),
    ],
    "wrong half": [
        ("WORD_1", "WORD_0"),
        (r" op_sel:\S+", ""),
        (r"\.h\b", ".l"),
        ("mixhi", "mixlo"),
        (r"\{(%\w+), (%\w+)\}", r"{\2, \1}"),
    ],
    "dropped instruction": [(r".+", "")],
    "other constant": [
        (r"(?<= )(\d+)(?=[,;]|$)", lambda found: str(int(found[1]) ^ 1)),
        (r"(?<=0[fx])[0-9A-Fa-f]+", lambda hex: f"{int(hex[0], 16) ^ 1:0{len(hex[0])}x}"),
        (r"(?<=\+)\d+(?=\])|(?<=offset:)\d+", lambda found: str(int(found[0]) + 4)),
    ],
    "other operation": [
        (rf"(?<=[\t._]){old}(?=[._ ])", new)
        for pair in _OPPOSITES.split()
        for old, new in permutations(pair.split("/"))
    ],
}
_COMPUTES = re.compile(r"\t(?!s_(wait|nop|delay|setpc|clause)|ld\.param|ret)[a-z@]")


class Mutant(NamedTuple):
    program: Program
    kind: str
    before: str
    after: str
    verdict: Verdict

    def __str__(self) -> str:
        change = f"{' '.join(self.before.split())} -> {' '.join(self.after.split())}"
        return f"{self.program}: {change}: {self.verdict}"


def mutants(programs: Iterable[Program], seed: int = 0) -> Iterator[Mutant]:
    """One mutant of each kind for each program whose own code passes."""
    random = Random(seed)
    for program in programs:
        right = samebits.compile(program.text, program.target).text
        if _check(program, right, "quick").exit_status:
            continue
        lines = right.split("\n")
        for kind, changes in _CHANGES.items():
            options = [
                (number, changed)
                for number, line in enumerate(lines)
                for pattern, replacement in changes * bool(_COMPUTES.match(line))
                if (changed := re.sub(pattern, replacement, line, count=1)) != line
            ]
            if not options:
                continue
            number, changed = random.choice(options)
            assembly = "\n".join([*lines[:number], changed, *lines[number + 1 :]])
            try:
                verdict = _check(program, assembly, "quick")
                if isinstance(verdict, Tested):
                    verdict = _check(program, assembly, "normal")
            except InputError:  # The change made it no instruction at all.
                continue
            yield Mutant(program, kind, lines[number], changed, verdict)


def _check(program: Program, assembly: str, effort: str) -> Verdict:
    return samebits.check(program.text, assembly, target=program.target, effort=effort).verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.programs)
    counts: dict[str, Counter[str]] = {kind: Counter() for kind in _CHANGES}
    for mutant in mutants(random_expressions(seeds, FAMILIES, ("ieee", "flush-f32"), (1, 2))):
        counts[mutant.kind][mutant.verdict.word] += 1
        if mutant.verdict.word != "proved" and not isinstance(mutant.verdict, Refuted):
            print(mutant, file=sys.stderr)
    words = ("refuted", "proved", "tested", "licensed", "unknown", "unsupported")
    print(f"| Mutation | {' | '.join(words)} |\n|---|{'--:|' * len(words)}")
    for kind, found in counts.items():
        print(f"| {kind} | {' | '.join(str(found[word]) for word in words)} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
