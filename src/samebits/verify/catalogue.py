"""The list of rules as Markdown, read from the rules themselves."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from samebits.ops.op import LEAF
from samebits.rewrite.conditions import AnyOf
from samebits.rewrite.rule import RuleInstance
from samebits.targets import Isa
from samebits.verify.search import Effort

_VENDORS = {Isa.PTX: "NVIDIA", Isa.AMDGCN: "AMD"}
_INTRODUCTION = """\
# The rules

`samebits prove --list > docs/rules.md` writes this page from the rules. `samebits prove RULE -v`
proves one, and shows each instance with the method that settled it. See [proving](proving.md).

A rule has an instance for each type, variant, denormal mode and vendor. The conditions are all that
its proof assumes; where its instances have different ones, all are listed.

| Proof | Meaning |
|---|---|
| exhaustive | At most 2^32 inputs a lane: swept, unless simplifying or solving is quicker. |
| symbolic | More: simplified or solved, with a sweep of any small part that is left. |
| tested | Too wide for either. It is tried on aimed inputs, which is no proof. |
"""


def _lane_bits(instance: RuleInstance) -> int:
    leaves = {part for part in instance.rewrite.match.walk() if part.op is LEAF}
    return sum(leaf.type.scalar.bits for leaf in leaves)


def _proof(instances: Sequence[RuleInstance]) -> str:
    if instances[0].rule.tested_only:
        return "tested"
    narrow = {_lane_bits(instance) <= Effort.PROOF.sweep_bits for instance in instances}
    return ", ".join("exhaustive" if each else "symbolic" for each in sorted(narrow, reverse=True))


def _listed(items: Iterable[str], separator: str) -> str:
    return separator.join(dict.fromkeys(items))


def _conditions(instances: Sequence[RuleInstance]) -> str:
    needs = (need for instance in instances for need in instance.rewrite.needs)
    alternatives = (need.choices if isinstance(need, AnyOf) else (need,) for need in needs)
    return _listed((_listed(map(str, choices), ", or ") for choices in alternatives), "; ")


def _row(instances: Sequence[RuleInstance]) -> str:
    cells = (
        f"`{instances[0].name}`",
        _listed((instance.rule.summary for instance in instances), " "),
        _listed((_VENDORS[instance.target.isa] for instance in instances), ", "),
        _conditions(instances) or "none",
        _proof(instances),
    )
    return "| " + " | ".join(cell.replace("|", "\\|").replace("*", "\\*") for cell in cells) + " |"


def catalogue(rules: Mapping[str, Sequence[RuleInstance]]) -> str:
    """One table for each phase of the compiler."""
    lines = [_INTRODUCTION.rstrip()]
    in_order = sorted(rules.values(), key=lambda each: (each[0].rule.phase.value, each[0].name))
    for phase, group in groupby(in_order, lambda each: each[0].rule.phase):
        lines += ["", f"## {phase.name.capitalize()}", ""]
        lines += ["| Rule | What it does | For | Conditions | Proof |", "|---|---|---|---|---|"]
        lines += map(_row, group)
    return "\n".join(lines) + "\n"
