"""What the comparison with a card consists of, as tasks that separate processes can take."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from samebits.codegen.driver import compile_source
from samebits.codegen.options import CompileOptions
from samebits.errors import SamebitsError
from samebits.lift import llvm, ptx
from samebits.lift.program import Signature
from samebits.lift.ptx.availability import has
from samebits.machine.gpu import Card, Runner
from samebits.semantics.llvm import Rewrites
from samebits.semantics.ptx import Form, all_forms
from samebits.targets import TARGETS, PtxVersion, Target, find_target
from samebits.verify.hardware.judge import Judge
from samebits.verify.hardware.kernels import compare_kernel, kernel_probes
from samebits.verify.hardware.probes import probe_signature, probe_text
from samebits.verify.hardware.sweep import CHUNK, MOST_BITS, Sweep, every_input
from samebits.verify.rule_proofs import select_rules
from samebits.verify.verdicts import Tested, Unknown, Verdict, worst

_FETCHED_BITS = 20  # Up to here, every result is fetched and judged.
_APPROXIMATE_SHARDS = 16
_NO_SIGNATURE = Signature(())
_NEWEST_FORM = PtxVersion(8, 2)  # On sm_100 and later, 8.8.


def target_of(capability: int) -> Target:
    """The processor of a card, with all the features that are its alone."""
    return TARGETS.get(f"sm_{capability}a") or find_target(f"sm_{capability}")


def header_for(target: Target) -> str:
    newest = PtxVersion(8, 8) if target.generation >= 100 else _NEWEST_FORM
    version = max(target.min_ptx or newest, newest)
    return f".version {version}\n.target {target}\n.address_size 64\n"


def forms_of(target: Target) -> list[Form]:
    return [form for form in all_forms() if has(target.name, form.since)]


@dataclass(frozen=True)
class Task:
    """`text` is a PTX function `f`, the IR of a rule's `@src` and `@tgt`, or a kernel probe."""

    kind: str
    name: str
    text: str
    target: Target
    signature: Signature = _NO_SIGNATURE

    @property
    def input_bits(self) -> int:
        return sum(lane.width for each in self.signature.parameters for lane in each.lanes)

    @property
    def is_exhaustive(self) -> bool:
        return self.kind != "kernel" and self.input_bits <= MOST_BITS

    def sample(self, card: Card, deadline: float) -> tuple[Verdict | None, str | None]:
        """The verdict, None if the time ran out; and the key of the sweep that is still to do."""
        if time.time() > deadline:
            return None, None
        try:
            if self.kind == "kernel":
                return compare_kernel(card, header_for(self.target), self.text), None
            runner, judges = self.prepare(card)
            few = self.input_bits <= _FETCHED_BITS
            columns = every_input(runner) if few else judges[0].aimed_inputs()
            verdict = worst([judge.try_on(runner, columns) for judge in judges])
            more = self.is_exhaustive and not few and isinstance(verdict, Tested)
            return verdict, Sweep(runner, self.signature).key if more else None
        except SamebitsError as error:
            return Unknown(str(error)), None

    def prepare(self, card: Card) -> tuple[Runner, list[Judge]]:
        """A rule's output is held to its source, and then to the model of its PTX."""
        text, name, judges = self.text, "f", []
        if self.kind == "rule":
            program = llvm.lift(self.text, self.target, rewrites=Rewrites.ANY)
            judges.append(Judge(program, program.functions["src"]))
            text, name = compile_source(self.text, CompileOptions(self.target.name)).text, "tgt"
        model = ptx.lift(text, signatures={name: self.signature})
        judges.append(Judge(model, model.functions[name]))
        return Runner(card, text, name, self.signature), judges


@dataclass(frozen=True)
class Shard:
    """Part of the inputs of tasks whose sweeps have one key, and so share the model's work."""

    tasks: Sequence[Task]
    chunks: range

    def run(self, card: Card, deadline: float) -> list[Verdict | None]:
        verdicts: list[Verdict | None] = []
        sums = None
        for task in self.tasks:
            if time.time() > deadline:
                verdicts.append(None)
                continue
            try:
                runner, judges = task.prepare(card)
                sweep = Sweep(runner, task.signature)
                if sums is None and not _is_approximate(task):
                    sums = sweep.model_sums(self.chunks, deadline)
                verdicts.append(sweep.compare(judges[0], self.chunks, sums, deadline))
            except SamebitsError as error:
                verdicts.append(Unknown(str(error)))
        return verdicts


def _is_approximate(task: Task) -> bool:
    return task.kind == "instruction" and ".approx" in task.name


def shards(keyed: Iterable[tuple[str, Task]]) -> list[Shard]:
    """Approximations come first and in pieces: they are the slowest, and the least certain."""
    groups = defaultdict(list)
    for key, task in keyed:
        groups[key, task.input_bits].append(task)
    found = []
    for (_, bits), group in groups.items():
        total = (1 << bits) // CHUNK
        size = total // (_APPROXIMATE_SHARDS if _is_approximate(group[0]) else 1)
        found += [Shard(group, range(first, first + size)) for first in range(0, total, size)]
    return sorted(found, key=lambda shard: not _is_approximate(shard.tasks[0]))


def tasks(target: Target, patterns: list[str]) -> Iterator[Task]:
    """Those whose name fits a pattern."""

    def wanted(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    for form in forms_of(target):
        if wanted(form.mnemonic):
            three = form.opcode in ("min", "max") and len(form.operands) == 3
            name = form.mnemonic + " of three" * three
            text = header_for(target) + probe_text(form, "f")
            yield Task("instruction", name, text, target, probe_signature(form))
    for probe in kernel_probes(target.generation):
        if any(wanted(word) for word in probe.split()):
            yield Task("kernel", probe, probe, target)
    for name, instances in select_rules([], target).items():
        for instance in instances if wanted(name) else ():
            text = instance.pair()
            signature = llvm.lift(text, target).functions["src"].signature
            yield Task("rule", str(instance), text, target, signature)
