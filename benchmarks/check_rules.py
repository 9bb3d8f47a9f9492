"""Compile every instance of every rule for every target family, and check the assembly.

    python -m benchmarks.check_rules [RULE...] [--target T]... [--match-only]

Each instance is compiled twice: the code that it matches, and the code that it emits. Both must do
what the first allows, so this covers LLVM's selection and our lifters, which proofs do not.
"""

import argparse
import gc
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import samebits
from benchmarks.hunt import programs as hunted
from samebits.codegen.counting import function_statements
from samebits.errors import SamebitsError
from samebits.evaluate.sweep import cores
from samebits.ir.module import Module
from samebits.rewrite.rule import RuleInstance
from samebits.rules import rules_for
from samebits.targets import Isa, Target, find_target
from samebits.verify.verdicts import Unknown, Verdict

FAMILIES = tuple(name for name in hunted.FAMILIES if name != "gfx700")  # The model starts at gfx8.
_BATCH_SIZE = 64
_RULES_AT_ONCE = 8
_OWN_NAMES = re.compile(r"\b(match|emit)\d+|(?<=BB)\d+")
_passed: dict[tuple[str, ...], Verdict] = {}


def instances_by_rule(target: str, names: Sequence[str] = ()) -> Iterator[list[RuleInstance]]:
    processor = find_target(target)
    for rule in rules_for(processor.isa):
        if rule.is_available(processor) and (not names or rule.name in names):
            yield list(rule.instances(processor))


def _functions(instance: RuleInstance) -> dict[str, str]:
    """The text of each function that it declares or defines, by name."""
    module = Module(instance.pair())
    attributes = module.entities["#0"].text.strip("{}")
    texts = {name: module.text[each.start : each.end] for name, each in module.functions.items()}
    return {name: text.replace("#0", attributes) for name, text in texts.items()}


def verdicts(
    instances: Sequence[RuleInstance], *, emits: bool = True
) -> Iterator[tuple[str, Verdict]]:
    """The instances must be for one processor."""
    labels, references, programs = {}, {}, {}
    for number, instance in enumerate(instances):
        functions = _functions(instance)
        match, emit = functions.pop("@src"), functions.pop("@tgt")
        references |= functions
        programs |= functions
        for side, text in (("match", match), ("emit", emit))[: 1 + emits]:
            labels[name := f"{side}{number}"] = f"{instance} {side}"
            references[name] = re.sub(r"@src\b", f"@{name}", match)
            programs[name] = re.sub(r"@(src|tgt)\b", f"@{name}", text)
    target = instances[0].target
    try:
        assembly = samebits.compile("\n".join(programs.values()), target.name).text
        code = function_statements(assembly)
        keys = {name: _key(target, references[name], code[name]) for name in labels}
        new = {key: name for name, key in keys.items() if key not in _passed}
        kept = (text for name, text in references.items() if name in new.values() or "@" in name)
        found = {}
        if new:
            report = samebits.check("\n".join(kept), assembly, target=target.name, effort="quick")
            found = {key: report.results[name] for key, name in new.items()}
    except SamebitsError as error:
        if len(instances) > 1:
            yield from verdicts(instances[: len(instances) // 2], emits=emits)
            yield from verdicts(instances[len(instances) // 2 :], emits=emits)
        elif emits:
            # A rule may hold back on a processor that lacks what it emits; the match shows that.
            yield from verdicts(instances, emits=False)
        elif not _is_lacking(error, references["match0"]):
            yield str(instances[0]), Unknown(f"it does not compile: {error}")
    else:
        _passed.update((key, each) for key, each in found.items() if not each.exit_status)
        for name, label in labels.items():
            yield label, found.get(keys[name]) or _passed[keys[name]]


def _key(target: Target, reference: str, statements: Sequence[str]) -> tuple[str, ...]:
    """What a verdict depends on. PTX means the same on every processor; AMDGCN does not."""
    processor = "" if target.isa is Isa.PTX else target.name
    texts = (reference.replace(target.name, ""), *statements)
    return processor, *(_OWN_NAMES.sub("", text) for text in texts)


def _is_lacking(error: SamebitsError, match: str) -> bool:
    """Whether the processor lacks an intrinsic, instruction or library that the rule matches."""
    if "needs one denormal mode" in error.message:
        return True
    if "needs sm_" in error.message:
        return " asm " in match
    return "Cannot select" in error.message and bool(re.search(r"@llvm\.(nvvm|amdgcn)\.", match))


def failures(found: Iterable[tuple[str, Verdict]]) -> list[str]:
    return [f"{label}: {verdict}" for label, verdict in found if verdict.exit_status]


def _check_rules(names: Sequence[str], targets: Sequence[str], emits: bool) -> Counter[str]:
    """One process takes a rule on all processors, where it often comes to the same terms."""
    counts: Counter[str] = Counter()
    for target in targets:
        instances = [each for rule in instances_by_rule(target, names) for each in rule]
        for start in range(0, len(instances), _BATCH_SIZE):
            found = list(verdicts(instances[start : start + _BATCH_SIZE], emits=emits))
            counts.update(verdict.word for _, verdict in found)
            for failure in failures(found):
                print(failure, flush=True)
    _passed.clear()
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", metavar="RULE")
    parser.add_argument("--target", action="append")
    parser.add_argument("--match-only", action="store_true", help="compile only what rules match")
    arguments = parser.parse_args()
    targets = arguments.target or FAMILIES
    names = arguments.rules or list({rule.name: 0 for isa in Isa for rule in rules_for(isa)})
    groups = [names[at : at + _RULES_AT_ONCE] for at in range(0, len(names), _RULES_AT_ONCE)]
    with ProcessPoolExecutor(cores(), initializer=gc.set_threshold, initargs=(200_000,)) as pool:
        check = partial(_check_rules, targets=targets, emits=not arguments.match_only)
        counts = sum(pool.map(check, groups), Counter[str]())
    print(", ".join(f"{count} {word}" for word, count in counts.most_common()))
    return int(bool(counts.keys() - {"proved", "tested", "licensed"}))


if __name__ == "__main__":
    sys.exit(main())
