"""The `samebits` command: pick the verb, and turn our errors into messages and exit statuses.

Only the chosen verb's module is imported, and it loads nothing heavy before it executes.
"""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from samebits import __version__
from samebits.errors import InputError, SamebitsError

VERBS = {
    "compile": "compile LLVM IR to PTX, AMDGCN, a binary or LLVM IR",
    "prove": "prove the compiler's rules, or that @tgt refines @src in a file",
    "run": "run LLVM IR, PTX or AMDGCN on the CPU, bit for bit",
    "check": "check that assembly gives the bits that its LLVM IR asks for",
}
EXIT_STATUSES = """\
exit status:
  0  done, proved or tested
  1  refuted
  2  bad input or usage
  3  unknown or unsupported"""

is_own_process = False
"""The process was started for the command, and is no program that calls `main`."""


def script() -> NoReturn:
    """The installed command. It skips taking the interpreter apart, which a cold compile feels."""
    statuses: list[int] = []

    def leave() -> None:
        if statuses:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                with suppress(OSError):  # the command has reported that
                    stream.flush()
            os._exit(statuses[0])

    atexit.register(leave)  # the first to be registered, so every other handler runs before it
    statuses.append(main())
    sys.exit(statuses[0])


def main(argv: Sequence[str] | None = None) -> int:
    words = command_words(argv)
    if not words or words[0] not in VERBS:
        _answer_without_verb(words)

    # A parser of its own, because a subparser cannot take options between its operands.
    name = words[0]
    verb = import_module(f"samebits.cli.{name}")
    verb_parser = argparse.ArgumentParser(prog=f"samebits {name}", description=VERBS[name])
    verb.add_arguments(verb_parser)
    arguments = verb_parser.parse_intermixed_args(words[1:])
    return exit_status_of(lambda: verb.execute(arguments))


def _answer_without_verb(words: list[str]) -> NoReturn:
    """Print the help, the version or what is wrong, and exit."""
    parser = argparse.ArgumentParser(
        prog="samebits",
        description="A floating-point compiler for GPUs that keeps the bits the IR asks for.",
        epilog=EXIT_STATUSES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"samebits {__version__}")
    listing = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in VERBS.items():
        listing.add_parser(name, help=summary)
    parser.parse_args(words)
    parser.error("the command must come first")


def command_words(argv: Sequence[str] | None) -> list[str]:
    """Without `argv` the process is the command's own, and is tuned for a short life."""
    global is_own_process
    if argv is not None:
        return list(argv)
    is_own_process = True
    gc.set_threshold(200_000)  # importing makes many objects and no garbage
    atexit.register(gc.freeze)  # spares the last collection
    return sys.argv[1:]


def exit_status_of(command: Callable[[], int]) -> int:
    """Run a command; what goes wrong for a reason outside samebits leaves no traceback."""
    try:
        status = command()
        if sys.stdout:  # it may have been closed
            sys.stdout.flush()
    except SamebitsError as error:
        return report(error)
    except BrokenPipeError:
        # The reader has left; Python would complain again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        return report(InputError(error.strerror or str(error), file=error.filename))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception as error:  # Python's own status for it, 1, would say "refuted"
        if not isinstance(error, MemoryError):
            sys.excepthook(type(error), error, error.__traceback__)
        return report(SamebitsError.of(error))
    return status


def report(error: SamebitsError) -> int:
    print(f"samebits: error: {error}", file=sys.stderr)
    return error.exit_status
