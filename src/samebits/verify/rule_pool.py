"""Proving rules side by side, in processes. Lifting and solving are Python, and hold the GIL."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing.synchronize import Event

from samebits.rewrite.rule import RuleInstance
from samebits.targets import Target, find_target
from samebits.verify.rule_proofs import prove_rule, select_rules
from samebits.verify.search import Search
from samebits.verify.verdicts import Verdict

# The verdict on a rule, and on each of its instances by name.
Proof = tuple[Verdict, list[tuple[str, Verdict]]]

_rules: dict[str, list[RuleInstance]] = {}
_searches: list[Search] = []


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start_worker(target: str | None, search: Search, cancelled: Event) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _rules.update(select_rules([], find_target(target) if target else None))
    _searches.append(replace(search, is_cancelled=cancelled.is_set))


def _prove(name: str) -> Proof:
    parts: list[tuple[str, Verdict]] = []
    return prove_rule(_rules[name], _searches[0], lambda *part: parts.append(part)), parts


def prove_in_processes(
    names: Sequence[str], target: Target | None, search: Search, processes: int
) -> Generator[Proof, None, None]:
    """The proofs, in the order of the names. Closing the iterator stops the workers."""
    context = multiprocessing.get_context("spawn")
    cancelled = context.Event()
    setup = (target.name if target else None, Search(search.effort, search.deadline), cancelled)
    with ProcessPoolExecutor(processes, context, _start_worker, setup) as pool:
        try:
            yield from pool.map(_prove, names)
        finally:
            cancelled.set()
