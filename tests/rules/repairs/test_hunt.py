"""A quick slice of `python -m benchmarks.hunt`."""

from collections import Counter
from itertools import cycle, islice

import pytest

from benchmarks.hunt.detours import detoured
from benchmarks.hunt.disguises import disguised_faults
from benchmarks.hunt.expressions import random_expressions
from benchmarks.hunt.faults import Fault
from benchmarks.hunt.judge import batches, judge
from benchmarks.hunt.operations import single_operations
from benchmarks.hunt.programs import FAMILIES, MODES
from benchmarks.hunt.variants import varied_faults
from support.compiling import DATA
from support.rewriting import assert_right

SPACE = FAMILIES, tuple(MODES), (1, 2, 3, 4)
SLICES = {
    "operations": lambda: (
        program
        for start, (target, mode) in enumerate(zip(FAMILIES, cycle(MODES)))
        for program in islice(single_operations([target], [mode], [2]), start, None, 47)
    ),
    "expressions": lambda: random_expressions(range(150), FAMILIES[2::3], tuple(MODES)[:3], (1, 2)),
    "detours": lambda: detoured(range(110), ("sm_80", "gfx942"), tuple(MODES)[:3], (1, 2)),
    "variants": lambda: varied_faults(range(110), ("sm_80", "gfx942")),
    "disguises": lambda: disguised_faults(range(110), ("sm_80", "gfx942")),
}


@pytest.mark.parametrize("name", SLICES)
def test_nothing_of_ours_is_refuted_or_refused(name):
    findings = [
        f for batch in batches(SLICES[name]()) for f in judge(batch, ["ours"], assembles=False)
    ]
    assert not [str(f.program) for f in findings if f.outcomes["ours"].is_fault]
    words = Counter(finding.outcomes["ours"].word for finding in findings)
    assert words["proved"] + words["tested"] > 0.9 * len(findings) > 80


def test_a_batch_tells_its_programs_apart(tool):
    tool("llc-22"), tool("llvm-mc-22")
    bodies = (
        "%r = fadd float %a, %b",
        "%n = fsub float 0.0, %a; %r = fmul float %n, %b",
        '%n = call bfloat @llvm.fptrunc.round(float %a, metadata !"round.upward"); '
        "%r = fpext bfloat %n to float",
    )
    findings = judge([Fault("", "gfx942", "float(float, float)", b).program for b in bodies])
    assert [f.outcomes["llc"].word for f in findings] == ["proved", "refuted", "refused"]
    assert not any(f.outcomes["ours"].is_fault or f.is_dearer for f in findings)
    assert findings[0].outcomes["ours"].instructions == 1


def test_a_seed_names_one_function():
    together = [program.text for program in random_expressions(range(20), *SPACE)]
    assert together[7:] == [program.text for program in random_expressions(range(7, 20), *SPACE)]
    assert len(set(together)) == 20


@pytest.mark.parametrize("path", sorted((DATA / "hunted").iterdir()), ids=lambda path: path.stem)
def test_a_fault_behind_another_fold_is_mended(path):
    assert_right(path.read_text(), path.suffixes[0][1:])
