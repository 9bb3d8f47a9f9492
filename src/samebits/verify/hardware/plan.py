"""What the comparison with a card consists of, as tasks that separate processes can take."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from samebits.codegen.driver import compile_source
from samebits.codegen.options import CompileOptions
from samebits.errors import SamebitsError
from samebits.lift import llvm, ptx
from samebits.lift.program import Signature
from samebits.machine.gpu import Card, Runner
from samebits.semantics.ptx import Form, all_forms
from samebits.targets import TARGETS, PtxVersion, Target, find_target
from samebits.verify.hardware.judge import Judge
from samebits.verify.hardware.kernels import compare_kernel, kernel_probes
from samebits.verify.hardware.probes import probe_signature, probe_text
from samebits.verify.hardware.sweep import CHUNK, MOST_BITS, every_input, sweep
from samebits.verify.rule_proofs import select_rules
from samebits.verify.verdicts import Unknown, Verdict

_FETCHED_BITS = 20  # Up to here, every result is fetched and judged.
_APPROXIMATE_SHARDS = 16
_NEWEST_FORM = PtxVersion(8, 2)  # On sm_100 and later, 8.8.


def target_of(capability: int) -> Target:
    """The processor of a card, with all the features that are its alone."""
    return TARGETS.get(f"sm_{capability}a") or find_target(f"sm_{capability}")


def header_for(target: Target) -> str:
    newest = PtxVersion(8, 8) if target.generation >= 100 else _NEWEST_FORM
    version = max(target.min_ptx or newest, newest)
    return f".version {version}\n.target {target}\n.address_size 64\n"


def forms_of(target: Target) -> list[Form]:
    return [form for form in all_forms() if int(form.since.rstrip("a")) <= target.generation]


@dataclass(frozen=True)
class Task:
    """`text` is a PTX function `f`, the IR of a rule's `@src` and `@tgt`, or a kernel probe."""

    kind: str
    name: str
    text: str
    target: Target
    signature: Signature | None = None
    chunks: range | None = None  # Of the sweep; without them, the task takes samples.

    def run(self, card: Card, deadline: float) -> Verdict | None:
        """None if the time ran out."""
        if time.time() > deadline:
            return None
        try:
            if self.kind == "kernel":
                return compare_kernel(card, header_for(self.target), self.text)
            runner, judge = self._prepare(card)
            if self.chunks is not None and self.signature is not None:
                return sweep(runner, self.signature, judge, self.chunks, deadline)
            few = self.input_bits <= _FETCHED_BITS
            return judge.try_on(runner, every_input(runner) if few else judge.aimed_inputs())
        except SamebitsError as error:
            return Unknown(str(error))

    @cached_property
    def input_bits(self) -> int:
        parameters = self.signature.parameters if self.signature else ()
        return sum(lane.width for parameter in parameters for lane in parameter.lanes)

    @property
    def is_swept(self) -> bool:
        return self.signature is not None and self.input_bits <= MOST_BITS

    def shards(self) -> list["Task"]:
        """The tasks that try every input, where this one only takes samples."""
        if not _FETCHED_BITS < self.input_bits <= MOST_BITS:
            return []
        total = (1 << self.input_bits) // CHUNK
        size = total // (_APPROXIMATE_SHARDS if ".approx" in self.text else 1)
        return [replace(self, chunks=range(first, first + size)) for first in range(0, total, size)]

    def _prepare(self, card: Card) -> tuple[Runner, Judge]:
        assert self.signature is not None
        if self.kind == "instruction":
            program = ptx.lift(self.text, signatures={"f": self.signature})
            return Runner(card, self.text, "f", self.signature), Judge(
                program, program.functions["f"]
            )
        program = llvm.lift(self.text, self.target)
        compiled = compile_source(self.text, CompileOptions(self.target.name))
        return Runner(card, compiled.text, "tgt", self.signature), Judge(
            program, program.functions["src"]
        )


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
