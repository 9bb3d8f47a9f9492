"""Every rule. Within a phase, the first that applies wins: in the order of the modules, then
in the order of the source.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import import_module

from samebits.formats import FORMATS, Environment, Format
from samebits.rewrite.candidates import Candidates, RuleIndex
from samebits.rewrite.graph import Contents, Kind, kind_of
from samebits.rewrite.rule import IEEE, Phase, Rule, RuleInstance
from samebits.targets import TARGETS, Isa, Target

_VENDORS = {Isa.PTX: "nvptx", Isa.AMDGCN: "amdgpu"}
_PROVED_ON = ("sm_90", "sm_80", "sm_100", "gfx942", "gfx90a", "gfx950", "gfx1100", "gfx1201")
"""The processors that a proof prefers to name; any with the rule's features would do."""


def rules_for(isa: Isa) -> tuple[Rule, ...]:
    return tuple(dict.fromkeys((*_usual_rules(isa), *_rules_in("reproducible"))))


def load_shared_rules() -> None:
    """Import the rules of both vendors ahead of their use, while there is time to spare."""
    _rules_in("generic", "repairs")


def _usual_rules(isa: Isa) -> tuple[Rule, ...]:
    return _rules_in(_VENDORS[isa], "generic", "repairs")


@cache
def _rules_in(*names: str) -> tuple[Rule, ...]:
    folders = [import_module(f"{__name__}.{name}") for name in names]
    modules = (import_module(f"{f.__name__}.{name}") for f in folders for name in f.MODULES)
    found = (value for module in modules for value in vars(module).values())
    return tuple(dict.fromkeys(value for value in found if isinstance(value, Rule)))


def _first_target(rule: Rule, isa: Isa) -> Target | None:
    targets = (TARGETS[name] for name in (*_PROVED_ON, *TARGETS))
    return next((t for t in targets if t.isa is isa and rule.is_available(t)), None)


def all_instances() -> Iterator[RuleInstance]:
    """Each instance once for each vendor that can use it: their NaNs differ."""
    for isa in Isa:
        for rule in rules_for(isa):
            if target := _first_target(rule, isa):
                for instance in rule.instances(target):
                    yield from instance.to_prove()


def rule_index(
    target: Target,
    environment: Environment,
    phase: Phase,
    contents: Contents | None = None,
    *,
    with_unavailable: bool = False,
) -> RuleIndex:
    """Only what may match `contents` is built, since building all takes longer than a compile.

    `with_unavailable` adds the rules that need a newer processor, so that remarks can say so.
    """
    deciding = _deciding_contents(target.isa, phase)
    present = deciding if contents is None else deciding & contents
    return _index(target, environment, phase, present, with_unavailable)


@cache
def _rules_of_phase(isa: Isa, phase: Phase) -> list[Rule]:
    rules = rules_for(isa) if phase is Phase.RESOLVE else _usual_rules(isa)
    return [rule for rule in rules if rule.phase is phase]


@cache
def _deciding_contents(isa: Isa, phase: Phase) -> Contents:
    rules = _rules_of_phase(isa, phase)
    return frozenset(
        [*FORMATS, *(op for rule in rules for op in (*rule.only_with, *rule.only_near))]
    )


@lru_cache(maxsize=1024)
def _index(
    target: Target,
    environment: Environment,
    phase: Phase,
    contents: Contents,
    with_unavailable: bool,
) -> RuleIndex:
    index: dict[Kind, list[RuleInstance]] = defaultdict(list)
    for rule in _rules_of_phase(target.isa, phase):
        if not (rule.concerns(environment) and rule.may_apply(contents)):
            continue
        if rule.is_available(target) or (with_unavailable and _is_too_new(rule, target)):
            for format in rule.formats:
                if rule.may_match(format, contents):
                    for kind, instances in _by_kind(rule, target, environment, format).items():
                        index[kind] += instances
    return {kind: _candidates(kind.op, tuple(instances)) for kind, instances in index.items()}


_candidates = lru_cache(maxsize=4096)(Candidates)
"""Indexes differ in few kinds, and share what has been worked out for the rest."""


@lru_cache(maxsize=8192)
def _by_kind(
    rule: Rule, target: Target, environment: Environment, format: Format
) -> dict[Kind, list[RuleInstance]]:
    """The usable instances, under each kind of node at which they may match."""
    width = max(rule.lanes) if rule.phase is Phase.PACK else 1
    modes = [IEEE] if environment == IEEE and IEEE in rule.modes else rule.modes
    found: dict[Kind, list[RuleInstance]] = defaultdict(list)
    for instance in rule.instances_for(target, format, width, modes) if width in rule.lanes else ():
        if instance.holds_in(environment):
            root = instance.rewrite.match
            for op in {root.op, root.op.mirror or root.op}:
                found[kind_of(op, root.type)].append(instance)
    return found


def _is_too_new(rule: Rule, target: Target) -> bool:
    able = _first_target(rule, target.isa)
    is_later = able is not None and able.generation >= target.generation
    return is_later and rule.phase is not Phase.REPAIR and target.features.isdisjoint(rule.without)
