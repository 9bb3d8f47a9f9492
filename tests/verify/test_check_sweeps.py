"""Slices of the long sweeps: llc's right code passes, changed code does not, rules' code does."""

import re
from collections import Counter
from itertools import islice
from random import Random

import pytest

import samebits
from benchmarks import check_rules
from benchmarks.check_mutations import mutants
from benchmarks.check_rules import FAMILIES
from benchmarks.hunt.compilers import compile_all, module, through_llc
from benchmarks.hunt.expressions import random_expressions
from benchmarks.hunt.operations import single_operations
from support.llvm_ir import function

# What LLVM 22 cannot compile, or gets wrong for some type or target; docs/ lists the faults.
NOT_RIGHT = re.compile(
    r"frem|ldexp|powi|fptrunc\.round|\.l?lr|\.(exp|log|pow|a?sin|a?cos|a?tan)"
    r"|fma.* bf16|itofp.* bf16|fpto.* i1 "
)
CHANGES_NANS_ON_PTX = re.compile(r"fneg|fabs|copysign|modf")
INTEGER_OPERATIONS = (
    "add sub mul udiv sdiv urem srem shl lshr ashr"
    " llvm.smin llvm.umax llvm.sadd.sat llvm.usub.sat llvm.sshl.sat llvm.fshl llvm.ctpop"
    " llvm.bitreverse"
)


def failures(report):
    return [f"{name}: {each}" for name, each in report.results.items() if each.exit_status]


@pytest.mark.parametrize("target", FAMILIES)
def test_right_float_code_raises_no_alarm(tool, target):
    tool("llc-22")
    programs = [
        program
        for program in single_operations([target], ["ieee"], (1, 2))
        if not NOT_RIGHT.search(program.label)
        and not (target.startswith("sm_") and CHANGES_NANS_ON_PTX.search(program.label))
    ]
    chosen = islice(programs, FAMILIES.index(target), None, 2 * len(FAMILIES) + 1)
    batch = {f"f{number}": program for number, program in enumerate(chosen)}
    parts = [part for part in compile_all(batch, through_llc, assembles=False) if not part.refusal]
    assert sum(len(part.batch) for part in parts) > 15
    for part in parts:
        report = samebits.check(module(part.batch), part.assembly, target=target, effort="quick")
        assert failures(report) == []


@pytest.mark.parametrize(
    ("target", "type"),
    [("sm_90", "<2 x i16>"), ("sm_52", "i64"), ("gfx803", "i32"), ("gfx1201", "<2 x i8>")],
)
def test_right_integer_code_raises_no_alarm(tool, target, type):
    tool("llc-22")
    source = ""
    for number, name in enumerate(INTEGER_OPERATIONS.split()):
        arity = {"llvm.fshl": 3, "llvm.ctpop": 1, "llvm.bitreverse": 1}.get(name, 2)
        call = f"call {type} @{name}({', '.join(f'{type} %{x}' for x in 'abc'[:arity])})"
        body = f"%r = {call}" if "." in name else f"%r = {name} {type} %a, %b"
        source += function(type, [type] * arity, body).replace("@f(", f"@f{number}(")
    assert failures(samebits.check(source, through_llc(source, target), effort="quick")) == []


def test_mutants_are_refuted_unless_they_change_nothing():
    programs = random_expressions(range(1000, 1018), ("sm_90", "gfx942", "gfx1100"), ["ieee"], (2,))
    found = list(mutants(programs))
    refuted = Counter(each.kind for each in found if each.verdict.word == "refuted")
    assert len(refuted) == 6
    survivors = [each for each in found if each.verdict.word not in ("refuted", "proved")]
    assert [
        str(each) for each in survivors if each.kind in ("dropped modifier", "wrong half")
    ] == []
    # An unsupported one is no instruction at all, such as `v_sub_f64`.
    passed = [each for each in survivors if each.verdict.word != "unsupported"]
    assert len(passed) < len(found) / 16


@pytest.mark.parametrize("target", FAMILIES)
def test_the_assembly_of_rules_does_what_they_match(target):
    """Each rule is on some targets here; `benchmarks.check_rules` takes all instances on all."""
    random = Random(target)
    rules = [instances for instances in check_rules.instances_by_rule(target) if instances]
    chosen = [random.choice(instances) for instances in rules[FAMILIES.index(target) % 5 :: 5]]
    assert chosen
    assert check_rules.failures(check_rules.verdicts(chosen)) == []
