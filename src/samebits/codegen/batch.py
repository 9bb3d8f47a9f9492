"""Many compilations on all cores. Our passes are Python, so each core gets a process."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from threading import Thread

from samebits.codegen.driver import Compiled, compile_source
from samebits.codegen.options import CompileOptions
from samebits.codegen.source import Source, SourceLike
from samebits.codegen.worker import WorkerDied, WorkerPool
from samebits.errors import SamebitsError

# A process takes about as long to start as this many small kernels take to compile.
SOURCES_PER_PROCESS = 8

Outcome = Compiled | SamebitsError
Build = Callable[[SourceLike | Source, CompileOptions], Compiled]
_helpers = WorkerPool(__name__)


def compile_all(
    sources: Sequence[SourceLike | Source],
    options: CompileOptions,
    jobs: int | None = None,
    build: Build = compile_source,
) -> Iterator[Outcome]:
    """The outcome for each source, in order, as soon as it is there."""
    outcomes: deque[Future[Outcome]] = deque(Future() for _ in sources)
    waiting = deque(zip(sources, outcomes, strict=True))

    def work(run: Callable[[Build, SourceLike | Source, CompileOptions], Outcome]) -> None:
        while True:
            try:
                source, outcome = waiting.popleft()
            except IndexError:
                return
            try:
                outcome.set_result(run(build, source, options))
            except Exception as error:
                outcome.set_exception(error)

    processes = min(max(jobs or _cores(), 1), -(-len(sources) // SOURCES_PER_PROCESS))
    for index in range(processes):
        Thread(target=work, args=(_elsewhere if index else _here,), daemon=True).start()
    try:
        while outcomes:
            yield outcomes.popleft().result()
    finally:
        waiting.clear()


def _here(build: Build, source: SourceLike | Source, options: CompileOptions) -> Outcome:
    try:
        return build(source, options)
    except Exception as error:
        name = source.name if isinstance(source, Source) else None
        return SamebitsError.of(error).at(
            file=os.fspath(source) if isinstance(source, os.PathLike) else name
        )


def _elsewhere(build: Build, source: SourceLike | Source, options: CompileOptions) -> Outcome:
    try:
        surroundings = (os.getcwd(), dict(os.environ))
        outcome: Outcome = _helpers.call("_as_if_in", surroundings, build, source, options)[0]
    except (WorkerDied, OSError):
        return _here(build, source, options)
    return outcome


def _as_if_in(
    surroundings: tuple[str, dict[str, str]],
    build: Build,
    source: SourceLike | Source,
    options: CompileOptions,
) -> Outcome:
    """A helper may be older than its parent's last change of folder or of PATH."""
    os.chdir(surroundings[0])
    os.environ.update(surroundings[1])
    return _here(build, source, options)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
