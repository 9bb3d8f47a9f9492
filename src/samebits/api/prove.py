"""`samebits.prove`: the compiler's rules, or a rewrite of the caller's."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace

from samebits.codegen.load import validated_text
from samebits.codegen.retarget import Declared
from samebits.codegen.source import Source, SourceLike, read_source
from samebits.errors import InputError, SamebitsError
from samebits.ir.module import Module
from samebits.targets import Target, find_target
from samebits.verify.pairs import FunctionPair, pair_names
from samebits.verify.rule_pool import prove_in_processes
from samebits.verify.rule_proofs import prove_rule, select_rules
from samebits.verify.search import Effort, Search, deadline_after
from samebits.verify.verdicts import Report, Verdict

MOST_SWEEP_BITS = 56
# No more rules than this are done before worker processes have started.
_FEW_RULES = 8


class Observer:
    """Hears how a run of `prove` is going. Override what you want to hear."""

    def planned(self, instances: int) -> None:
        """How many pairs and rule instances there are."""

    def swept(self, done: int, total: int) -> None:
        """How far the current sweep is, in inputs."""

    def instance_done(self, name: str, verdict: Verdict) -> None:
        """One pair, or one instance of a rule."""

    def done(self, name: str, verdict: Verdict) -> None:
        """One entry of the report."""


def prove(
    *subjects: SourceLike | Source,
    target: str | None = None,
    timeout: float | None = None,
    executor: Executor | None = None,
    sweep_bits: int = 32,
    processes: int = 1,
    observer: Observer | None = None,
) -> Report:
    """Prove rules, or that `@tgt` refines `@src` in LLVM IR. Without a subject, prove all rules.

    A `str` without white space names rules, and may hold `*`; anything else is a source.
    `timeout` is for the whole call, in seconds. Sweeps of up to `sweep_bits` input bits are split
    over `executor`, by default a thread for each core. More `processes` prove many rules side by
    side; they are spawned, so the main script needs its `__main__` guard.
    """
    observer = observer or Observer()
    deadline = deadline_after(timeout)
    search = Search(_effort(sweep_bits, timeout), deadline, executor, observer.swept)
    processor = find_target(target) if target else None
    patterns = [each for each in subjects if isinstance(each, str) and each.split() == [each]]
    sources = [read_source(each) for each in subjects if each not in patterns]
    pairs = dict(_pairs(sources, processor))
    rules = select_rules(patterns, processor) if patterns or not sources else {}
    observer.planned(len(pairs) + sum(map(len, rules.values())))

    results = {}

    def record(name: str, verdict: Verdict, parts: Iterable[tuple[str, Verdict]] = ()) -> None:
        for part in parts:
            observer.instance_done(*part)
        results[name] = verdict
        observer.done(name, verdict)

    for name, pair in pairs.items():
        verdict = pair.prove(search)
        record(name, verdict, [(name, verdict)])
    if processes > 1 and len(rules) > _FEW_RULES and executor is None:
        with closing(prove_in_processes(list(rules), processor, search, processes)) as proofs:
            for name, proof in zip(rules, proofs, strict=True):
                record(name, *proof)
    else:
        for name, instances in rules.items():
            record(name, prove_rule(instances, search, observer.instance_done))
    return Report(results)


def _effort(sweep_bits: int, timeout: float | None) -> Effort:
    if not 0 <= sweep_bits <= MOST_SWEEP_BITS:
        raise InputError(f"a sweep covers from 0 to {MOST_SWEEP_BITS} input bits")
    usual = Effort.PROOF
    return replace(
        usual,
        sweep_bits=sweep_bits,
        sweep_work=usual.sweep_work << max(0, sweep_bits - usual.sweep_bits),
        # A longer time limit is an offer of patience.
        solver_seconds=max(usual.solver_seconds, 0.75 * (timeout or 0)),
    )


def _pairs(sources: Sequence[Source], target: Target | None) -> Iterator[tuple[str, FunctionPair]]:
    for number, source in enumerate(sources, start=1):
        try:
            text = validated_text(source)
            module = Module(text)
            found = list(pair_names(module))
            if not found:
                raise InputError("it must define both @src and @tgt")
        except SamebitsError as error:
            raise error.at(file=source.name) from None
        own = Declared.by(text).target
        for names in found:
            label = (source.name or f"pair {number}") + f" @{names[0]}" * (len(found) > 1)
            yield label, FunctionPair(module, target or own, names, source.name)
