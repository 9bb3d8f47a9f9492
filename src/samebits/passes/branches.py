"""Turn short branches into selects.

LLVM has done so already, but for libdevice code in which it could not answer `__nvvm_reflect`.
There each constant of a phi costs two moves. Every line keeps its number.
"""

from collections import defaultdict
from itertools import pairwise

from samebits.ir.body import Block, Statement, renamed, splice
from samebits.ir.literals import NAME, canonical_name
from samebits.ir.module import Function
from samebits.patterns import regex

_BRANCH = regex(rf"br i1 (%{NAME}), label (%{NAME}), label (%{NAME})")
_PHI = regex(
    rf"(%{NAME}) = phi (?:[a-z]+ )*?(\w+|<[\w ]+>) "
    rf"\[ ([^\[\],]+), (%{NAME}) \], \[ ([^\[\],]+), (%{NAME}) \]"
)
_FREE = frozenset({"select", "bitcast", "fneg", "phi", "br"})
_CHEAP = frozenset({"fadd", "fsub", "fmul", "fcmp", "add", "sub", "and", "or", "xor", "icmp"})
_CHEAP_CALL = regex(r"@llvm\.nvvm\.(fma|fabs|ex2\.approx\.ftz)\.")
_MOST_WORK = 4
"""Instructions in one arm. A branch and its joining take three."""


class _Run:
    """Neighbouring blocks that have become one."""

    def __init__(self, block: Block) -> None:
        self.label = block.label
        self.last = block
        self.work = sum(map(_work, block.statements))
        self.has_phis = block.statements[0].opcode == "phi"


def _work(statement: Statement) -> int:
    if statement.opcode in _FREE or statement.is_debug:
        return 0
    # With `noundef`, poison in an arm that is not taken would become undefined behaviour.
    is_cheap_call = _CHEAP_CALL.match(statement.callee) and "noundef" not in statement.text
    is_cheap = statement.opcode in _CHEAP or is_cheap_call
    return 1 if is_cheap and "double" not in statement.text else _MOST_WORK + 1


def without_short_branches(function: Function) -> str:
    """The new body. Only arms that stand between their branch and their join are taken."""
    return _Flattener(function).body()


class _Flattener:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.entries: dict[str, int] = defaultdict(int)
        self.following = dict(pairwise(function.blocks))
        self.edits: list[tuple[int, int, str]] = []
        self.owners: dict[str, str] = {}
        """For the last block of each run, the run's label."""

    def body(self) -> str:
        for block in self.function.blocks:
            for label in block.successors():
                self.entries[label] += 1
        runs: list[_Run] = []
        for block in self.function.blocks:
            count = next((n for n in (1, 2) if self._joins(runs[-n - 1 :], block)), 0)
            if count:
                self._merge(runs[-count - 1], runs[-count:], block)
                del runs[-count:]
            else:
                runs.append(_Run(block))
        return renamed(splice(self.function.body or "", self.edits), self.owners)

    def _joins(self, runs: list[_Run], join: Block) -> bool:
        """Whether the first run branches to the others, or past them, and they meet at `join`."""
        if len(runs) < 2 or self.entries[join.label] != 2:
            return False
        head, *arms = runs
        branch = _BRANCH.match(head.last.statements[-1].text)
        targets = {*(arm.label for arm in arms), *[join.label] * (len(arms) == 1)}
        return (
            branch is not None
            and set(head.last.successors()) == targets
            and all(self._is_arm(arm, join) for arm in arms)
            and all(_PHI.match(s.text) for s in join.statements if s.opcode == "phi")
        )

    def _is_arm(self, arm: _Run, join: Block) -> bool:
        is_short = arm.work <= _MOST_WORK and not arm.has_phis
        return is_short and self.entries[arm.label] == 1 and arm.last.successors() == [join.label]

    def _merge(self, head: _Run, arms: list[_Run], join: Block) -> None:
        branch = _BRANCH.match(head.last.statements[-1].text)
        assert branch
        ways = {arm.label: arm.last.label for arm in arms}
        if_true = ways.get(canonical_name(branch[2]), head.last.label)
        for statement in join.statements:
            if phi := _PHI.match(statement.text):
                name, type, *values = phi.group(1, 2, 3, 5)
                one, other = values if canonical_name(phi[4]) == if_true else values[::-1]
                select = f"{name} = select i1 {branch[1]}, {type} {one}, {type} {other}"
                self.edits.append((statement.start, statement.start + phi.end(), select))
        self._join_blocks([head, *arms])
        head.work += sum(arm.work for arm in arms) + sum(map(_work, join.statements))
        head.last = join
        self.owners[join.label] = head.label

    def _join_blocks(self, runs: list[_Run]) -> None:
        """Drop each run's last branch, and the label after it."""
        body = self.function.body or ""
        for run in runs:
            start = run.last.statements[-1].start
            end = self.following[run.last].statements[0].start
            self.edits.append((start, end, "\n" * body.count("\n", start, end) + "  "))
