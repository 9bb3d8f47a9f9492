"""`samebits run`: arguments from the command line and .npy files, results to both."""

from __future__ import annotations

import argparse
import io
import os
import re
import sys
from typing import TYPE_CHECKING

from samebits.cli.compile import source_named
from samebits.cli.output import write_output
from samebits.errors import InputError

if TYPE_CHECKING:
    from samebits.api.results import Run
    from samebits.machine.launch import Array

_RESULT_FILE = "result.npy"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="LLVM IR, PTX or AMDGCN; - is standard input")
    parser.add_argument(
        "arguments",
        metavar="ARG",
        nargs="*",
        default=[],
        help="a decimal value, 0x bits (a vector's lane 0 lowest), lanes as 1,2, or a .npy file",
    )
    parser.add_argument("--target", metavar="T", help="a processor (default: the file's own)")
    parser.add_argument("--function", metavar="NAME", help="needed where the file has several")
    parser.add_argument(
        "--signature", metavar="TYPE", help="an assembly function's types: 'half(half, float)'"
    )
    add_launch_arguments(parser)
    parser.add_argument("--save", metavar="DIR", help="write each buffer there after the run")
    parser.add_argument("--gpu", action="store_true", help="run on an NVIDIA card instead")
    parser.add_argument("--trace", action="store_true", help="show each instruction's result")
    parser.add_argument(
        "--trace-thread", metavar="N", type=int, help="trace the grid's Nth thread (default: 0)"
    )
    parser.add_argument(
        "--step-limit",
        metavar="N",
        type=int,
        help="the most instructions that a thread may run (default: 1000000)",
    )


def add_launch_arguments(parser: argparse.ArgumentParser) -> None:
    # argparse would take -inf and -1e-3 for options.
    parser._negative_number_matcher = re.compile(r"-([.\d]|inf|nan)", re.IGNORECASE)
    parser.add_argument("--grid", metavar="X[,Y,Z]", type=_sizes, help="a kernel's blocks")
    parser.add_argument("--block", metavar="X[,Y,Z]", type=_sizes, help="the threads of a block")
    parser.add_argument(
        "--shared", metavar="BYTES", type=int, default=0, help="a block's dynamic shared memory"
    )


def read_arguments(words: list[str]) -> list[str | Array]:
    """Each .npy file becomes its array; a file named twice is one array."""
    arrays = {os.path.realpath(word): _read_array(word) for word in words if word.endswith(".npy")}
    return [arrays[os.path.realpath(word)] if word.endswith(".npy") else word for word in words]


def execute(arguments: argparse.Namespace) -> int:
    from samebits.api.results import spell_trace
    from samebits.api.run import run
    from samebits.machine.launch import STEP_LIMIT

    words: list[str] = arguments.arguments
    files = {number: word for number, word in enumerate(words) if word.endswith(".npy")}
    values = read_arguments(words)
    if arguments.save is not None:
        _check_saving(arguments.save, list(files.values()))
    outcome = run(
        source_named(arguments.file),
        *values,
        target=arguments.target,
        function=arguments.function,
        signature=arguments.signature,
        grid=arguments.grid,
        block=arguments.block,
        shared=arguments.shared,
        trace=arguments.trace or arguments.trace_thread is not None,
        gpu=arguments.gpu,
        trace_thread=arguments.trace_thread or 0,
        step_limit=STEP_LIMIT if arguments.step_limit is None else arguments.step_limit,
    )
    if outcome.trace:
        print(spell_trace(outcome.trace))
    saves_result = arguments.save is not None and outcome.lanes and outcome.lanes[0].ndim
    if outcome.lanes and not saves_result:
        print(outcome)
    if arguments.save is not None:
        saved = {os.path.basename(files[number]): a for number, a in outcome.buffers.items()}
        _save(arguments.save, saved | ({_RESULT_FILE: outcome.value} if saves_result else {}))
    for note in _notes(outcome):
        print(f"samebits: note: {note}", file=sys.stderr)
    return 0


def _sizes(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d{1,12}([,x]\d{1,12}){0,2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not one to three sizes, like 64 or 16,16")
    return tuple(int(size) for size in re.split("[,x]", text))


def _read_array(path: str) -> Array:
    from tokenize import TokenError

    import numpy as np

    try:
        # Mapping the file unpickles nothing, and refuses a header that overstates the size.
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"this is no .npy file of plain numbers: {error}", file=path) from None


def _check_saving(folder: str, inputs: list[str]) -> None:
    """Refuse, before the run, what would lose an input or a result."""
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise InputError("--save takes a folder, and this is a file", file=folder)
    sources: dict[str, str] = {}
    for path in inputs:
        first = sources.setdefault(os.path.basename(path), path)
        if not os.path.samefile(first, path):
            raise InputError(f"{first} and {path} would be saved under one name")
    for name in (*sources, _RESULT_FILE):
        saved = os.path.join(folder, name)
        if os.path.exists(saved) and any(os.path.samefile(saved, path) for path in inputs):
            raise InputError("--save would overwrite this input: name another folder", file=saved)


def _save(folder: str, arrays: dict[str, Array]) -> None:
    import numpy as np

    os.makedirs(folder, exist_ok=True)
    for name, array in arrays.items():
        content = io.BytesIO()
        np.save(content, array, allow_pickle=False)
        write_output(os.path.join(folder, name), content.getvalue())


def _notes(outcome: Run) -> list[str]:
    notes = [f"assuming {assumption}" for assumption in outcome.assumptions]
    firsts = {(each.function, each.bound): each for each in reversed(outcome.approximations)}
    notes += [
        f"line {line}: the result rests on an approximate {function}, rounded correctly here; "
        f"a GPU may be off by {bound}"
        for line, function, bound in sorted(firsts.values())
    ]
    return notes
