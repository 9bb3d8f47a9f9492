"""Turn short branches into selects.

LLVM leaves them in libdevice code where it could not answer `__nvvm_reflect`, around inline asm,
and for a choice of three. Each constant of a phi then costs two moves, and no two lanes can be
paired. Every line keeps its number.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from samebits.ir.body import Block, Statement, renamed, splice
from samebits.ir.literals import NAME, canonical_name
from samebits.ir.module import Function, Module
from samebits.patterns import regex
from samebits.targets import Feature, Target

_BRANCH = regex(rf"br i1 (%{NAME}), label (%{NAME}), label (%{NAME})")
_ENTRY = regex(rf"\[ ([^\[\],]+), (%{NAME}) \]")
_PHI = regex(
    rf"%{NAME} = phi (?:[a-z]+ )*?(?P<type>\w+|<[\w ]+>) "
    rf"(?P<entries>\[ [^\[\],]+, %{NAME} \](?:, \[ [^\[\],]+, %{NAME} \])+)(?!\s*,\s*\[)"
)
_FREE = frozenset({"select", "bitcast", "fneg", "phi", "br", "extractelement", "insertelement"})
_CHEAP = frozenset({"fadd", "fsub", "fmul", "fcmp", "add", "sub", "and", "or", "xor", "icmp"})
_CHEAP |= {"fpext", "fptrunc", "lshr"}
_CHEAP_CALL = regex(r"@llvm\.(nvvm\.(fma|fabs|ex2\.approx\.ftz)|fma|fabs)\.")
_MOST_WORK = 4
"""Instructions in one arm. A branch and its joining take three."""
_MOST_ARMS = 4
_HIP_ROUNDING = regex(r"= or i32 %\S+, 65536\b"), regex(r"= bitcast (?:<\d+ x )?float")
HALF_PHI = regex(r"= phi [a-z ]*(?:half|bfloat|i16) ")


class _Run:
    """Neighbouring blocks that have become one."""

    def __init__(self, block: Block) -> None:
        self.label = block.label
        self.last = block
        self.work = sum(map(_work, block.statements))
        self.has_phis = block.statements[0].opcode == "phi"

    @property
    def branch(self) -> re.Match[str] | None:
        return _BRANCH.match(self.last.statements[-1].text)


def _work(statement: Statement) -> int:
    if statement.opcode in _FREE or statement.is_debug:
        return 0
    # With `noundef`, poison in an arm that is not taken would become undefined behaviour.
    is_cheap_call = _CHEAP_CALL.match(statement.callee) and "noundef" not in statement.text
    is_cheap = statement.opcode in _CHEAP or is_cheap_call
    return 1 if is_cheap and "double" not in statement.text else _MOST_WORK + 1


def without_short_branches(function: Function, prefix: str, wanted: str = "") -> str:
    """The new body. Only arms that stand between their branch and their join are taken.

    `prefix` starts no local name of the text. The pattern `wanted` must be found in a join's phis.
    """
    return _Flattener(function, prefix, wanted).body()


def without_choices_of_halves(text: str, target: Target, prefix: str) -> str:
    """The same in a whole module, where 16-bit selects may come to be done two at a time."""
    compared = "half|bfloat" if target.has(Feature.BF16_MATH) else "half"
    module, wanted = Module(text), HALF_PHI.pattern
    bodies = {
        function: without_short_branches(function, prefix, wanted)
        for function in module.definitions
        if len(HALF_PHI.findall(function.body or "")) > 1
        and re.search(rf"= fcmp [a-z ]*(?:{compared}) ", function.body or "")
    }
    return module.with_bodies(bodies)


def without_guards_of_roundings(text: str, prefix: str) -> str:
    """The same for the branch on NaN in HIP's conversion to bf16, so that rules can see it."""
    module = Module(text)
    guarded = (f for f in module.definitions if all(p.search(f.body or "") for p in _HIP_ROUNDING))
    return module.with_bodies({f: without_short_branches(f, prefix, "phi i32 ") for f in guarded})


class _Flattener:
    def __init__(self, function: Function, prefix: str, wanted: str) -> None:
        self.function = function
        self.prefix = prefix
        self.wanted = wanted
        self.entries = Counter(label for block in function.blocks for label in block.successors())
        self.following = dict(pairwise(function.blocks))
        self.edits: list[tuple[int, int, str]] = []
        self.owners: dict[str, str] = {}
        """For the last block of each run, the run's label."""

    def body(self) -> str:
        runs: list[_Run] = []
        for block in self.function.blocks:
            counts = range(1, min(_MOST_ARMS + 1, len(runs))) if self._may_join(block) else ()
            if count := next((n for n in counts if self._joins(runs[-n - 1 :], block)), 0):
                self._merge(runs[-count - 1], runs[-count:], block)
                del runs[-count:]
            else:
                runs.append(_Run(block))
        return renamed(splice(self.function.body or "", self.edits), self.owners)

    def _may_join(self, block: Block) -> bool:
        phis = [statement.text for statement in _phis(block)]
        is_readable = self.entries[block.label] > 1 and all(map(_PHI.match, phis))
        return is_readable and bool(re.search(self.wanted, "".join(phis)))

    def _joins(self, runs: list[_Run], join: Block) -> bool:
        """Whether the runs are a tree of branches from the first, whose every end is `join`."""
        head, *arms = runs
        if not head.branch or not all(map(self._is_arm, arms)):
            return False
        reached = Counter(head.last.successors())
        for arm in arms:
            if not reached.pop(arm.label, 0):
                return False
            reached.update(arm.last.successors())
        return reached == {join.label: self.entries[join.label]}

    def _is_arm(self, arm: _Run) -> bool:
        is_short = arm.work <= _MOST_WORK and not arm.has_phis
        is_plain = arm.branch or len(arm.last.successors()) == 1
        return is_short and self.entries[arm.label] == 1 and bool(is_plain)

    def _merge(self, head: _Run, arms: list[_Run], join: Block) -> None:
        for statement in _phis(join):
            self._replace_phi(statement, head, arms, join)
        self._join_blocks([head, *arms])
        head.work += sum(arm.work for arm in arms) + sum(map(_work, join.statements))
        head.last = join
        self.owners[join.label] = head.label

    def _replace_phi(self, statement: Statement, head: _Run, arms: list[_Run], join: Block) -> None:
        phi = _PHI.match(statement.text)
        assert phi and statement.name
        given = {canonical_name(label): value for value, label in _ENTRY.findall(phi["entries"])}
        values: dict[str, str] = {}
        """What the phi comes to, once an arm is entered."""
        selects: list[str] = []
        for run in (*reversed(arms), head):
            labels = run.last.successors()
            ways = [given[run.last.label] if to == join.label else values[to] for to in labels]
            if branch := run.branch:
                own = f"{self.prefix}{statement.start}.{len(selects)}"
                name = statement.name if run is head else own
                choices = ", ".join(f"{phi['type']} {value}" for value in ways)
                selects.append(f"{name} = select i1 {branch[1]}, {choices}")
                ways = [name]
            values[run.label] = ways[0]
        self.edits.append((statement.start, statement.start + phi.end(), " ".join(selects)))

    def _join_blocks(self, runs: list[_Run]) -> None:
        """Drop each run's last branch, and the label after it."""
        body = self.function.body or ""
        for run in runs:
            start = run.last.statements[-1].start
            end = self.following[run.last].statements[0].start
            self.edits.append((start, end, "\n" * body.count("\n", start, end) + "  "))


def _phis(block: Block) -> Iterator[Statement]:
    return (statement for statement in block.statements if statement.opcode == "phi")
