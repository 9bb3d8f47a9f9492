"""`samebits prove`: the rules or a pair, with progress bars on a terminal."""

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path

from samebits.errors import InputError, MissingTool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "subjects",
        nargs="*",
        metavar="RULE|PAIR.ll",
        help="a rule's name, which may hold *, or a file with @src and @tgt (default: all rules)",
    )
    add("--target", metavar="T", help="a processor, such as sm_90 or gfx942")
    add("--json", action="store_true", help="print one JSON object")
    add("--timeout", type=float, metavar="SECONDS", help="give up with the verdict unknown")
    add("--verbose", "-v", action="store_true", help="show each instance and a rule's assumptions")
    add(
        "--sweep-bits",
        type=int,
        default=32,
        metavar="N",
        help="sweep up to 2^N inputs (default: 32)",
    )
    add("--list", action="store_true", help="list the rules as Markdown, and prove nothing")
    add("--dask", metavar="ADDRESS", help="run sweeps on the Dask scheduler at this address")


def _is_file(word: str) -> bool:
    return "." in word or os.sep in word or word.split() != [word]


@contextmanager
def _cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise MissingTool("--dask needs Dask: pip install 'samebits[dask]'") from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def _list(patterns: list[str], target: str | None) -> int:
    from samebits.targets import find_target
    from samebits.verify.catalogue import catalogue
    from samebits.verify.rule_proofs import select_rules

    print(catalogue(select_rules(patterns, find_target(target) if target else None)), end="")
    return 0


def execute(arguments: argparse.Namespace) -> int:
    if arguments.list:
        return _list(arguments.subjects, arguments.target)
    from samebits.api.prove import prove
    from samebits.cli.progress import TerminalObserver
    from samebits.codegen.source import Source, read_stream
    from samebits.evaluate.sweep import cores

    def subject(word: str) -> Source | Path | str:
        if word == "-":
            return read_stream(sys.stdin.buffer, "<stdin>")
        return Path(word) if _is_file(word) else word

    subjects = list(map(subject, arguments.subjects))
    has_pair = any(not isinstance(each, str) for each in subjects)
    observer = TerminalObserver(arguments.json, arguments.verbose, assumptions=has_pair)
    with _cluster(arguments.dask) as executor, observer:
        report = prove(
            *subjects,
            target=arguments.target,
            timeout=arguments.timeout,
            executor=executor,
            sweep_bits=arguments.sweep_bits,
            processes=1 if arguments.verbose else cores(),
            observer=observer,
        )
    if arguments.json:
        print(json.dumps(report.as_json(), indent=2))
    elif len(report.results) > 1:
        words = Counter(verdict.word for verdict in report.results.values())
        print(", ".join(f"{count} {word}" for word, count in words.most_common()))
    return report.exit_status
