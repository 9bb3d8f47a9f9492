"""Compile every instance of every rule for every target family, and check the assembly.

    python -m benchmarks.check_rules [RULE...] [--target T]... [--match-only]

Each instance is compiled twice: the code that it matches, and the code that it emits. Both must do
what the first allows, so this covers LLVM's selection and our lifters, which proofs do not.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import samebits
from benchmarks.hunt import programs as hunted
from samebits.errors import SamebitsError
from samebits.ir.module import Module
from samebits.rewrite.rule import RuleInstance
from samebits.rules import rules_for
from samebits.targets import find_target
from samebits.verify.verdicts import Unknown, Verdict

FAMILIES = tuple(name for name in hunted.FAMILIES if name != "gfx700")  # The model starts at gfx8.
_BATCH_SIZE = 64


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
    target, reference = instances[0].target.name, "\n".join(references.values())
    try:
        assembly = samebits.compile("\n".join(programs.values()), target).text
        report = samebits.check(reference, assembly, target=target, effort="quick")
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
        yield from ((label, report.results[name]) for name, label in labels.items())


def _is_lacking(error: SamebitsError, match: str) -> bool:
    """Whether the processor lacks a vendor's intrinsic or instruction that the rule matches."""
    if "needs sm_" in error.message:
        return " asm " in match
    return "Cannot select" in error.message and bool(re.search(r"@llvm\.(nvvm|amdgcn)\.", match))


def failures(found: Iterable[tuple[str, Verdict]]) -> list[str]:
    return [f"{label}: {verdict}" for label, verdict in found if verdict.exit_status]


def _check_target(target: str, names: Sequence[str], emits: bool) -> Counter[str]:
    instances = [each for rule in instances_by_rule(target, names) for each in rule]
    counts: Counter[str] = Counter()
    for start in range(0, len(instances), _BATCH_SIZE):
        found = list(verdicts(instances[start : start + _BATCH_SIZE], emits=emits))
        counts.update(verdict.word for _, verdict in found)
        for failure in failures(found):
            print(failure, flush=True)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", metavar="RULE")
    parser.add_argument("--target", action="append")
    parser.add_argument("--match-only", action="store_true", help="compile only what rules match")
    arguments = parser.parse_args()
    targets = arguments.target or FAMILIES
    with ProcessPoolExecutor() as pool:
        check = partial(_check_target, names=arguments.rules, emits=not arguments.match_only)
        counts = sum(pool.map(check, targets), Counter[str]())
    print(", ".join(f"{count} {word}" for word, count in counts.most_common()))
    return int(bool(counts.keys() - {"proved", "tested", "licensed"}))


if __name__ == "__main__":
    sys.exit(main())
