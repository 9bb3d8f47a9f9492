"""Each fault is still in plain LLVM, and its rules mend it. When the first fails, they can go."""

import pytest

import samebits
from benchmarks.hunt.compilers import compile_all, through_llc
from benchmarks.hunt.faults import FAULTS, verdict_on
from benchmarks.hunt.judge import judge
from samebits.rules import rules_for
from samebits.targets import Isa

each_fault = pytest.mark.parametrize("fault", FAULTS, ids=lambda f: f"{f.rules}-{f.mode}")


@each_fault
def test_plain_llvm_has_the_fault(fault, tool):
    tool("llc-22")
    aborts = fault.flaw == "refused"
    if aborts:
        tool("ptxas")
    (plain,) = compile_all({"f": fault.program}, through_llc, assembles=aborts)
    assert bool(plain.refusal) == aborts
    assert aborts or verdict_on(fault, plain.assembly).word == fault.flaw


@each_fault
def test_its_rules_mend_it(fault):
    remarks = samebits.compile(fault.program.text, fault.target, remarks=True).remarks
    assert set(fault.rules.split()) <= {remark.rule for remark in remarks if remark.fired}
    (finding,) = judge([fault.program], ["ours"], assembles=False)
    assert finding.outcomes["ours"].word in ("proved", "tested"), finding.outcomes["ours"].detail


def test_every_repair_has_a_fault():
    rules = (rule for isa in Isa for rule in rules_for(isa))
    repairs = {rule.name for rule in rules if ".repairs." in rule.build.__module__}
    assert repairs == {name for fault in FAULTS for name in fault.rules.split()}
