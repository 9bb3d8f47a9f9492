"""`samebits compile`. Its code-generation options are shared with `samebits check`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from samebits.cli import main
from samebits.cli.main import report
from samebits.cli.output import Identity, identities, write_output
from samebits.errors import InputError, SamebitsError

if TYPE_CHECKING:
    from samebits.api.compile import CompileKeywords
    from samebits.codegen.driver import Compiled
    from samebits.codegen.options import CompileOptions
    from samebits.codegen.source import Source, SourceLike

_SUFFIXES = {"asm": (".ptx", ".s"), "llvm": (".ll", ".ll"), "binary": (".cubin", ".hsaco")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="LLVM IR, text or bitcode; - is standard input")
    add("--target", metavar="T", help="a processor such as sm_90 or gfx942 (default: the file's)")
    add("-o", dest="output", metavar="OUT", help="a file, or a folder for several inputs")
    add("--emit", choices=tuple(_SUFFIXES), default="asm", help="what to write (default: asm)")
    add("--diff", action="store_true", help="show LLVM's assembly beside ours, with the counts")
    add("--remarks", action="store_true", help="say which rules fired, and what stopped others")
    add("-j", "--jobs", type=_positive, metavar="N", help="cores for several files (default: all)")
    add_compile_options(parser)


def add_compile_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("code generation").add_argument
    add("--ptx", metavar="VERSION", help="such as 8.6 (default: the lowest that will do)")
    add(
        "--fp-contract",
        choices=("off", "on", "fast"),
        default="on",
        help="fuse no multiply and add, those that the IR allows (the default), or all",
    )
    add("--aggressive-fma", action="store_true", help="also fuse a product that has other uses")
    add("--reproducible", action="store_true", help="the same bits on every NVIDIA and AMD target")
    add("--optimize", action="store_true", help="run LLVM's O3 pipeline first")
    add(
        "--link",
        action="append",
        default=[],
        metavar="LIB.bc",
        help="take what is used from this library; may be repeated",
    )


def compile_keywords(arguments: argparse.Namespace) -> CompileKeywords:
    """What `add_compile_options` parsed, as the API's keywords."""
    return {
        "ptx": arguments.ptx,
        "fp_contract": arguments.fp_contract,
        "aggressive_fma": arguments.aggressive_fma,
        "reproducible": arguments.reproducible,
        "optimize": arguments.optimize,
        "link": arguments.link,
    }


def _writes_to_folder(arguments: argparse.Namespace, output: str) -> bool:
    """Also refuses the outputs that cannot be written."""
    files = arguments.files
    to_folder = output != "-" and (len(files) > 1 or output.endswith("/") or os.path.isdir(output))
    if to_folder and os.path.isfile(output):
        raise InputError("several files need -o with a folder, and this is a file", file=output)
    if to_folder:
        _refuse_equal_names(files)
    elif len(files) > 1 and not arguments.diff:
        raise InputError("several files need -o with a folder")
    elif arguments.emit == "binary" and output == "-" and sys.stdout.isatty():
        raise InputError("a binary is not written to a terminal: give -o")
    return to_folder


def execute(arguments: argparse.Namespace) -> int:
    files, output = arguments.files, arguments.output or "-"
    if arguments.diff and arguments.emit != "asm":
        raise InputError("--diff compares assembly, and takes no --emit")
    to_folder = _writes_to_folder(arguments, output)

    start_llvm()
    from samebits.codegen.options import CompileOptions

    keywords = compile_keywords(arguments)
    keywords.update({"emit": arguments.emit, "remarks": arguments.remarks})
    options = CompileOptions(arguments.target, **keywords)
    if to_folder:
        os.makedirs(output, exist_ok=True)
    status, sources = 0, {}
    for file in files:
        try:
            sources[file] = source_named(file)
        except SamebitsError as error:
            status = report(error)
    inputs = identities([*files, *arguments.link])
    outcomes = _outcomes(list(sources.values()), options, arguments)
    for file, outcome in zip(sources, outcomes, strict=True):
        try:
            if isinstance(outcome, SamebitsError):
                raise outcome
            suffix = ".diff" if arguments.diff else _suffix(outcome, arguments.emit)
            path = os.path.join(output, _stem(file) + suffix) if to_folder else output
            deliver(outcome, file, path, inputs)
        except SamebitsError as error:
            status = max(status, report(error))
    return status


def start_llvm() -> None:
    """LLVM loads in its process while our passes load in this one."""
    from samebits.codegen import llvm

    llvm.workers.warm_up(by_fork=main.is_own_process)
    from samebits.rules import load_shared_rules

    load_shared_rules()


def source_named(file: str) -> SourceLike | Source:
    from samebits.codegen.source import FileName, read_stream

    return read_stream(sys.stdin.buffer, "<stdin>") if file == "-" else FileName(file)


def deliver(compiled: Compiled, file: str, path: str, inputs: set[Identity]) -> None:
    for remark in compiled.remarks:
        print(remark, file=sys.stderr)
    for warning in compiled.warnings:
        print(f"samebits: warning: {file}: {warning}", file=sys.stderr)
    if not inputs.isdisjoint(identities([path])):
        raise InputError("the output would overwrite an input", file=path)
    write_output(path, compiled.binary or compiled.text.encode(errors="surrogateescape"))


def _outcomes(
    sources: list[SourceLike | Source], options: CompileOptions, arguments: argparse.Namespace
) -> Iterator[Compiled | SamebitsError]:
    if arguments.diff:
        from samebits.codegen.comparison import compare_source as build
    else:
        from samebits.codegen.driver import compile_source as build
    if len(sources) == 1:
        return iter([build(sources[0], options)])
    from samebits.codegen.batch import compile_all

    return compile_all(sources, options, arguments.jobs, build)


def _suffix(compiled: Compiled, emit: str) -> str:
    return _SUFFIXES[emit][not compiled.target.startswith("sm_")]


def _stem(file: str) -> str:
    return "stdin" if file == "-" else os.path.splitext(os.path.basename(file))[0]


def _refuse_equal_names(files: list[str]) -> None:
    seen: dict[str, str] = {}
    for file in files:
        if _stem(file) in seen:
            raise InputError(f"{seen[_stem(file)]} and {file} would have the same output file")
        seen[_stem(file)] = file


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)
