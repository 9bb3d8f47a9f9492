"""`python -m samebits.cli.hardware`: compare the PTX model and the rules with an NVIDIA card."""

import argparse
import multiprocessing
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import cache, partial

from tqdm import tqdm

from samebits.errors import InputError, SamebitsError
from samebits.machine.gpu import Card, CudaCard
from samebits.verify.hardware.plan import Shard, Task, shards, target_of, tasks
from samebits.verify.verdicts import Refuted, Tested, Verdict

_SECONDS = 460
_OUTCOMES = ("every input", "sampled", "out of time", "undecided", "different")


@cache
def _card(open_card: Callable[[], Card]) -> Card:
    return open_card()


def _sample(
    open_card: Callable[[], Card], deadline: float, task: Task
) -> tuple[Verdict | None, str | None]:
    return task.sample(_card(open_card), deadline)


def _sweep(open_card: Callable[[], Card], deadline: float, shard: Shard) -> list[Verdict | None]:
    return shard.run(_card(open_card), deadline)


def compare(
    open_card: Callable[[], Card], patterns: list[str], executor: Executor, seconds: float
) -> int:
    """Sample everything, then sweep while the time lasts. Prints a report; gives the status."""
    deadline = time.time() + seconds
    card = _card(open_card)
    target = target_of(card.capability)
    planned = list(tasks(target, patterns))
    if not planned:
        raise InputError(f"no instruction or rule of {target} is named {' or '.join(patterns)}")
    outcomes: dict[tuple[str, str], int] = {}

    def record(task: Task, verdict: Verdict | None) -> None:
        key, outcome = (task.kind, task.name), _OUTCOMES.index(_outcome(task, verdict))
        if verdict and not isinstance(verdict, Tested) and outcome > outcomes.get(key, 0):
            tqdm.write(f"{task.name}: {verdict}", sys.stdout)
        outcomes[key] = max(outcome, outcomes.get(key, 0))

    keyed = []
    sampled = executor.map(partial(_sample, open_card, deadline), planned)
    for task, (verdict, key) in zip(tqdm(planned, "samples", disable=None), sampled, strict=True):
        record(task, verdict)
        keyed += [(key, task)] if key else []
    parts = shards(keyed)
    swept = executor.map(partial(_sweep, open_card, deadline), parts)
    for shard, verdicts in zip(tqdm(parts, "sweeps", disable=None), swept, strict=True):
        for task, verdict in zip(shard.tasks, verdicts, strict=True):
            record(task, verdict)

    counts = Counter((kind, outcome) for (kind, _), outcome in outcomes.items())
    print(f"\n{card.name} ({target})\n\n| | {' | '.join(_OUTCOMES)} |\n|-{'|-:' * len(_OUTCOMES)}|")
    for kind in dict.fromkeys(kind for kind, _ in outcomes):
        print(f"| {kind}s | {' | '.join(str(counts[kind, n]) for n in range(len(_OUTCOMES)))} |")
    worst = _OUTCOMES[max(outcomes.values())]
    return {"different": 1, "undecided": 3, "out of time": 3}.get(worst, 0)


def _outcome(task: Task, verdict: Verdict | None) -> str:
    if isinstance(verdict, Tested):
        return "every input" if task.is_exhaustive else "sampled"
    if verdict is None:
        return "out of time"
    return "different" if isinstance(verdict, Refuted) else "undecided"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m samebits.cli.hardware", description=__doc__)
    parser.add_argument(
        "patterns",
        metavar="NAME",
        nargs="*",
        default=["*"],
        help="such as 'cvt.*.f16.f32' or a rule",
    )
    parser.add_argument("--seconds", type=float, default=_SECONDS, help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 16), help="processes")
    arguments = parser.parse_args(argv)
    if arguments.jobs < 1:
        parser.error("--jobs must be positive")
    # A forked process cannot use its parent's CUDA context.
    executor = ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn"))
    try:
        return compare(CudaCard, arguments.patterns, executor, arguments.seconds)
    except SamebitsError as error:
        print(f"samebits: error: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    finally:
        executor.shutdown(cancel_futures=True)


if __name__ == "__main__":
    sys.exit(main())
