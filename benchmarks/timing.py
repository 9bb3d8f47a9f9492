"""Wall-clock time of a piece of work, as the best of a few runs."""

import subprocess
import time
from collections.abc import Callable, Sequence


def seconds(work: Callable[[], object], runs: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def run_quietly(command: Sequence[object], text: str | None = None) -> None:
    words = [str(word) for word in command]
    subprocess.run(words, input=text, text=True, stdout=subprocess.DEVNULL, check=True)
