"""Proving the compiler's rules, from the text that its own emitter writes for them.

A rule stands if every instance is proved and can match, and if each of its conditions is needed:
some instance is refuted without it.
"""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from samebits.errors import InputError
from samebits.formats import F16, F32, F64
from samebits.ir.module import Module
from samebits.rewrite.rule import IEEE, RuleInstance
from samebits.rules import all_instances, rules_for
from samebits.semantics.llvm import Rewrites
from samebits.targets import Isa, Target
from samebits.terms import rarely_collecting
from samebits.verify.pairs import FunctionPair
from samebits.verify.refinement import can_be_defined
from samebits.verify.search import Effort, OutOfTime, Search
from samebits.verify.verdicts import (
    OUT_OF_TIME,
    Proved,
    Refuted,
    Tested,
    Unknown,
    Unsupported,
    Verdict,
    combined,
)

# The formats whose instructions flush their results in a function that lets them.
_SURE_FLUSHES = {Isa.PTX: frozenset({F16, F32}), Isa.AMDGCN: frozenset({F16, F32, F64})}
# A rule that is only tested gets the long test once; its other instances get this one.
_LATER_SAMPLES = 1 << 25
_FLUSHES = "the target's instructions flush their results where the denormal mode lets them"


def select_rules(patterns: Sequence[str], target: Target | None) -> dict[str, list[RuleInstance]]:
    """The instances of each rule whose name fits a pattern; no pattern means all."""
    instances: Iterable[RuleInstance] = all_instances()
    if target:
        able = (rule for rule in rules_for(target.isa) if rule.is_available(target))
        instances = (each for rule in able for i in rule.instances(target) for each in i.to_prove())
    by_name = defaultdict(list)
    for instance in instances:
        by_name[instance.name].append(instance)
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in by_name):
            close = difflib.get_close_matches(pattern, by_name, 3)
            where = f" for {target.name}" if target else ""
            hint = f"; did you mean {' or '.join(close)}?" if close else ""
            raise InputError(f"there is no rule {pattern!r}{where}{hint}")
    wanted = (name for name in by_name if any(fnmatchcase(name, p) for p in patterns or ["*"]))
    return {name: by_name[name] for name in wanted}


def _attempt(instance: RuleInstance, search: Search) -> tuple[Verdict, FunctionPair]:
    if instance.rule.tested_only:
        search = replace(search, effort=replace(search.effort, solver_seconds=0))
    module = Module(instance.pair())
    pair = FunctionPair(module, instance.target, spares_poison=True)
    verdict = pair.prove(search)
    if isinstance(verdict, Refuted) and instance.mode != IEEE:
        flushes = _SURE_FLUSHES[instance.target.isa]
        pair = FunctionPair(module, instance.target, sure_flushes=flushes, spares_poison=True)
        verdict = pair.prove(search)
        if isinstance(verdict, Proved):
            verdict = replace(verdict, assumptions=(*verdict.assumptions, _FLUSHES))
    return verdict, pair


def prove_instance(instance: RuleInstance, search: Search | None = None) -> Verdict:
    """Only a rule that is marked so may end as `tested`."""
    verdict, pair = _attempt(instance, search or Search(Effort.PROOF))
    if isinstance(verdict, Tested) and not instance.rule.tested_only:
        return Unknown(f"no proof was found; it was {verdict}")
    if isinstance(verdict, Proved):
        both = pair.sides(Rewrites.NONE)
        if not can_be_defined(both.source, both.inputs):
            return Unknown("it can never match: no input meets its conditions")
    return verdict


def _needless_condition(instances: Sequence[RuleInstance], search: Search) -> Verdict | None:
    weakened = defaultdict(list)
    for instance in instances:
        for condition in instance.needs:
            weakened[str(condition)].append(instance.without(condition))
    searches = (replace(search, effort=Effort.QUICK), search)
    for wording, trials in weakened.items():
        verdicts = (_attempt(trial, each)[0] for each in searches for trial in trials)
        if not any(isinstance(verdict, Refuted) for verdict in verdicts):
            search.check_time()
            return Unknown(f"no instance is refuted without the condition that {wording}")
    return None


@rarely_collecting()
def prove_rule(
    instances: Sequence[RuleInstance],
    search: Search,
    on_instance: Callable[[str, Verdict], None] = lambda name, verdict: None,
) -> Verdict:
    """The verdict on the first instance that does not stand, or else on all of them."""
    verdicts = []
    try:
        for instance in instances:
            search.check_time()
            verdict = prove_instance(instance, search)
            on_instance(str(instance), verdict)
            if isinstance(verdict, Refuted | Unknown | Unsupported):
                return replace(verdict, reason=f"in {instance}, {verdict.reason}")
            verdicts.append(verdict)
            if isinstance(verdict, Tested):
                fewer = min(search.effort.last_samples, _LATER_SAMPLES)
                search = replace(search, effort=replace(search.effort, last_samples=fewer))
        return _needless_condition(instances, search) or combined(verdicts)
    except OutOfTime:
        return OUT_OF_TIME
