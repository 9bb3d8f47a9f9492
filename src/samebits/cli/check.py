"""`samebits check`: a verdict for each function, printed as it comes."""

import argparse
import json

from samebits.cli.compile import add_compile_options, compile_keywords, source_named, start_llvm
from samebits.cli.run import add_launch_arguments, read_arguments
from samebits.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="LLVM IR, text or bitcode; - is standard input")
    add("assembly", metavar="ASSEMBLY", nargs="?", help="PTX or AMDGCN (default: our own output)")
    add(
        "--target",
        action="append",
        default=[],
        metavar="T",
        help="a processor (default: the files' own); give two to compare their code",
    )
    add("--function", metavar="NAME", help="check only this one")
    add(
        "--effort",
        choices=("quick", "normal", "thorough"),
        default="normal",
        help="quick only tests; thorough may take minutes to find a proof (default: normal)",
    )
    add("--timeout", type=float, metavar="SECONDS", help="give up with the verdict unknown")
    add("--gpu", action="store_true", help="also run the PTX on this machine's NVIDIA GPU")
    add("--json", action="store_true", help="print one JSON object")
    add_launch_arguments(parser)
    add("--args", nargs="+", default=[], metavar="ARG", help="a kernel's arguments, as for run")
    add_compile_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.file == arguments.assembly == "-":
        raise InputError("only one of the two files can be standard input")
    start_llvm()
    from samebits.api.check import check

    report = check(
        source_named(arguments.file),
        None if arguments.assembly is None else source_named(arguments.assembly),
        target=arguments.target,
        function=arguments.function,
        effort=arguments.effort,
        timeout=arguments.timeout,
        gpu=arguments.gpu,
        grid=arguments.grid,
        block=arguments.block,
        shared=arguments.shared,
        arguments=read_arguments(arguments.args),
        on_verdict=None if arguments.json else _show,
        **compile_keywords(arguments),
    )
    if arguments.json:
        print(json.dumps(report.as_json(), indent=2))
    return report.exit_status


def _show(name: str, verdict: object) -> None:
    print(f"{name}: {verdict}", flush=True)
