"""LLVM as this process sees it: calls into a worker, whose every failure is an InputError."""

import re
import signal
from itertools import takewhile
from typing import Any

from samebits.codegen.machine import Machine
from samebits.codegen.worker import WorkerDied, WorkerPool
from samebits.errors import InputError
from samebits.patterns import regex

TIME_LIMIT_SECONDS = 600.0

workers = WorkerPool("samebits.codegen.backend")

_SYNTAX_ERROR = regex(r"<string>:(\d+):(\d+): error: (.*)\n?(.*)")
_FATAL_ERROR = regex(r"^(?:LLVM ERROR|(?:<.*>:\d+:\d+: )?error): (.*)", re.MULTILINE)
# Addresses and node numbers, which differ from run to run.
_NOISE = regex(r"(?:, | )(?:0x[0-9a-f]{9,}|t\d+)\b:?\d?| # D:\d|<unknown>:0:0: ")
_FUNCTION = regex(r"In function: (.+)|in function '?([^\s']+)")


class Refused(InputError):
    """LLVM's parser or verifier refused the module. `culprits` are the lines that it printed."""

    culprits: tuple[str, ...] = ()


class LlvmAborted(InputError):
    """LLVM ended its process."""

    function: str | None = None


def call(function: str, *arguments: Any) -> tuple[str, list[str]]:
    """The text that a function of `backend` returns, and LLVM's warnings."""
    reusable = not any(isinstance(item, Machine) and item.flags for item in arguments)
    try:
        text, log = workers.call(
            function, *arguments, seconds=TIME_LIMIT_SECONDS, reusable=reusable
        )
    except UnicodeError:
        raise InputError("a name or a piece of inline assembly is not UTF-8") from None
    except RuntimeError as error:
        raise _refusal(str(error)) from None
    except WorkerDied as death:
        raise _abort(death) from None
    warnings = (line.removeprefix("warning: ") for line in log.splitlines())
    return text, list(dict.fromkeys(filter(None, warnings)))


def rehearse(machine: Machine) -> None:
    """A worker's first emission is slow, so it may get that done while our rules load."""
    if not machine.flags:
        workers.occupy_new_worker("rehearse", machine)


def _refusal(message: str) -> InputError:
    if syntax := _SYNTAX_ERROR.search(message):
        found = (
            syntax[4]
            .encode()[int(syntax[2]) - 1 :]
            .decode(errors="replace")
            .strip(" \t")
            .split(" ")
        )
        at = f", at {found[0][:40]!r}" if found[0].rstrip(",") not in syntax[3] else ""
        error = Refused(syntax[3][:300] + at, line=int(syntax[1]))
        error.culprits = (syntax[4].strip()[:300],)
        return error
    first, *rest = message.strip().splitlines() or ["LLVM gave no reason"]
    if "bitcode" in first:
        return InputError(f"cannot read the bitcode: {' '.join(rest)[:300]}")
    if "variable arguments" in first:
        first = "the intrinsic has the wrong number of operands"
    function = re.fullmatch(r"ptr (@.*)", rest[0]) if rest else None
    error = Refused(
        f"invalid IR: {first.rstrip('!')[:300]}" + (f": {function[1]}" if function else "")
    )
    # The next complaint, if any, begins with a capital.
    error.culprits = tuple(
        line.strip() for line in takewhile(lambda line: not line[:1].isupper(), rest[:4])
    )
    return error


def _abort(death: WorkerDied) -> InputError:
    if death.status is None:
        return InputError(f"LLVM did not finish within {TIME_LIMIT_SECONDS:.0f} seconds")
    if fatal := _FATAL_ERROR.search(death.log):
        cause = _NOISE.sub("", fatal[1])
    elif "bad_alloc" in death.log:
        cause = "out of memory"
    elif death.status < 0:
        cause = f"LLVM crashed with {signal.Signals(-death.status).name}"
    else:
        cause = death.log.strip().rpartition("\n")[2] or f"LLVM exited with status {death.status}"
    error = LlvmAborted(cause[:300])
    if function := _FUNCTION.search(death.log):
        error.function = function[1] or function[2]
    return error
