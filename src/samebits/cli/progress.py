"""Showing a run of `prove`: verdicts on standard output, and progress bars on a terminal."""

import sys
import time
from dataclasses import replace
from typing import Any, Self

from tqdm import tqdm

from samebits.api.prove import Observer
from samebits.verify.verdicts import Proved, Verdict

# Work that ends sooner shows no bar.
_DELAY = 0.5


class TerminalObserver(Observer):
    def __init__(self, quiet: bool, verbose: bool, assumptions: bool) -> None:
        self._quiet, self._verbose, self._assumptions = quiet, verbose, assumptions or verbose
        self._instances: Any = None
        self._sweep: Any = None
        self._started = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._end_sweep()
        if self._instances is not None:
            self._instances.close()

    @staticmethod
    def _bar(total: int, unit: str, **options: Any) -> Any:
        return tqdm(total=total, unit=unit, disable=None, leave=False, delay=_DELAY, **options)

    def _end_sweep(self) -> None:
        if self._sweep is not None:
            self._sweep.close()
            self._sweep = None

    def planned(self, instances: int) -> None:
        if instances > 1:
            self._instances = self._bar(instances, " proofs")

    def swept(self, done: int, total: int) -> None:
        if self._sweep is None or done < self._sweep.n or total != self._sweep.total:
            self._end_sweep()
            self._sweep = self._bar(total, " inputs", unit_scale=True)
        self._sweep.update(done - self._sweep.n)

    def instance_done(self, name: str, verdict: Verdict) -> None:
        self._end_sweep()
        if self._instances is not None:
            self._instances.update()
        before, self._started = self._started, time.monotonic()
        if self._verbose:
            summary = str(verdict).partition("\n")[0]
            tqdm.write(f"  {name}: {summary} ({self._started - before:.2f} s)", sys.stderr)

    def done(self, name: str, verdict: Verdict) -> None:
        if isinstance(verdict, Proved) and not self._assumptions:
            verdict = replace(verdict, assumptions=())
        if not self._quiet:
            tqdm.write(f"{name}: {verdict}", sys.stdout)
            sys.stdout.flush()
