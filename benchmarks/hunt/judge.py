"""What became of each program in the hands of each compiler."""

import gc
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import samebits
from benchmarks.hunt.compilers import (
    Batch,
    Compiled,
    Compiler,
    compile_all,
    module,
    through_llc,
    through_us,
)
from benchmarks.hunt.loops import has_loop, runs_alike
from benchmarks.hunt.programs import MODES, Program
from samebits.codegen.counting import function_statements
from samebits.ir.attributes import attribute_table, environment
from samebits.targets import Feature, Isa, find_target

COMPILERS: dict[str, Compiler] = {
    "llc": through_llc,
    "ours": through_us,
    "optimized": partial(through_us, optimize=True),
}
USUAL = ("llc", "ours")
REFUSED, REFUTED = "refused", "refuted"
_BATCH_SIZE = 128
_F32 = re.compile(r"\bfloat|f32|mix|bf16")
_NOT_F32 = re.compile(r"half|bfloat|double|f16|f64|mix")
_OWN_NAMES = re.compile(r"f\d+(?=_param)|BB\d+")


class Outcome(NamedTuple):
    word: str
    """A verdict, or "refused" by the compiler or the assembler."""
    detail: str = ""
    instructions: int | None = None
    key: str = ""
    """A hash of the program and its code."""

    @property
    def is_fault(self) -> bool:
        return self.word in (REFUSED, REFUTED)


class Finding(NamedTuple):
    program: Program
    outcomes: dict[str, Outcome]
    """By the names in `COMPILERS`."""

    @property
    def is_dearer(self) -> bool:
        """We have more instructions than LLVM, and no fault to pay for."""
        theirs, ours = self.outcomes.get("llc"), self.outcomes.get("ours")
        if not (theirs and ours and theirs.word in ("proved", "tested")):
            return False
        return (ours.instructions or 0) > (theirs.instructions or 0)


_checked: dict[str, Outcome] = {}
"""Both compilers, and several processors, often give the same code."""


def recall(memory: Path | None) -> None:
    """Take over the successes that `remembered` wrote in an earlier hunt."""
    # Term graphs are many and acyclic, so collecting often only costs time.
    gc.set_threshold(200_000)
    if memory and memory.exists():
        lines = map(str.split, memory.read_text().splitlines())
        _checked.update((key, Outcome(word, key=key)) for key, word in lines)


def remembered(finding: Finding) -> str:
    passed = (outcome for outcome in finding.outcomes.values() if not outcome.detail)
    return "".join(f"{outcome.key} {outcome.word}\n" for outcome in passed)


def batches(programs: Iterable[Program]) -> Iterator[list[Program]]:
    waiting: dict[str, list[Program]] = defaultdict(list)
    for program in programs:
        if has_loop(program):
            yield [program]
            continue
        waiting[program.target].append(program)
        if len(waiting[program.target]) == _BATCH_SIZE:
            yield waiting.pop(program.target)
    yield from waiting.values()


def judge(
    programs: Sequence[Program], compilers: Iterable[str] = USUAL, *, assembles: bool = True
) -> list[Finding]:
    """The programs must be for one processor."""
    batch = {f"f{number}": program for number, program in enumerate(programs)}
    findings = {name: Finding(program, {}) for name, program in batch.items()}
    for compiler in compilers:
        for compiled in compile_all(batch, COMPILERS[compiler], assembles=assembles):
            for name, outcome in _outcomes(compiled):
                findings[name].outcomes[compiler] = outcome
    return list(findings.values())


def _outcomes(compiled: Compiled) -> Iterator[tuple[str, Outcome]]:
    batch = compiled.batch
    if compiled.refusal:
        yield next(iter(batch)), Outcome(REFUSED, compiled.refusal)
        return
    code = function_statements(compiled.assembly)
    routines = [line for name in sorted(code.keys() - batch.keys()) for line in code[name]]
    keys = {name: _key(program, code[name] + routines) for name, program in batch.items()}
    for name, program in batch.items():
        is_new = keys[name] not in _checked
        if is_new and has_loop(program) and runs_alike(program, compiled.assembly):
            _checked[keys[name]] = Outcome("tested", key=keys[name])
    if new := {name: batch[name] for name, key in keys.items() if key not in _checked}:
        for name, outcome in _verdicts(new, compiled.assembly):
            _checked[keys[name]] = outcome._replace(key=keys[name])
    for name, key in keys.items():
        count = compiled.counts.get(name)
        yield name, _checked[key]._replace(instructions=count.instructions if count else None)


def _verdicts(batch: Batch, assembly: str) -> Iterator[tuple[str, Outcome]]:
    """Code that the checker finds invalid counts as refused."""
    target = next(iter(batch.values())).target
    try:
        report = samebits.check(module(batch), assembly, target=target, effort="quick")
    except samebits.InputError as error:
        for name, program in batch.items():
            refusal = [(name, Outcome(REFUSED, error.message))]
            yield from _verdicts({name: program}, assembly) if len(batch) > 1 else refusal
        return
    for name in batch:
        verdict = report.results[name]
        is_plain = verdict.word in ("proved", "tested")
        yield name, Outcome(verdict.word, "" if is_plain else str(verdict))


def _key(program: Program, statements: Sequence[str]) -> str:
    """All that a verdict hangs on: the IR, the code, and the modes of the formats in them.

    PTX means the same on every processor and in every mode. AMDGCN has its generation, its need
    for wait states, and a mode register.
    """
    target, attributes = find_target(program.target), MODES[program.mode]
    ir, code = program.text.replace(f" {attributes} {{", " {"), "\n".join(statements)
    processor, obeying = "", ir
    if target.isa is Isa.AMDGCN:
        processor = f"{target.generation} {target.has(Feature.FORWARDING_HAZARDS)}"
        obeying += code
    modes = environment(attribute_table(attributes.split()))
    general = _NOT_F32.search(obeying) and modes.general
    f32 = _F32.search(obeying) and modes.f32
    text = f"{processor} {general} {f32} {ir} {_OWN_NAMES.sub('', code)}"
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
