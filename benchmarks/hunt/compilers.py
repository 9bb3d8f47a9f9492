"""Compile many programs as one module, and find those that a compiler or an assembler refuses."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import samebits
from benchmarks.hunt.programs import Program
from samebits.codegen.binary import assemble_object
from samebits.codegen.counting import Count, count_functions
from samebits.codegen.tools import find_tool
from samebits.errors import InputError, SamebitsError
from samebits.targets import Isa, find_target

Batch = Mapping[str, Program]
"""Programs for one processor, by the names of their functions."""
Compiler = Callable[[str, str], str]

_OLDEST_FOR_PTXAS = 75


class Compiled(NamedTuple):
    batch: Batch
    assembly: str = ""
    counts: Mapping[str, Count] = {}
    refusal: str = ""
    """If there is one, the batch is a single program."""


def module(batch: Batch) -> str:
    return "\n".join(program.named(name) for name, program in batch.items())


def through_llc(ir: str, target: str) -> str:
    triple = find_target(target).triple
    done = subprocess.run(
        [find_tool("llc-22"), "-O3", f"-mtriple={triple}", f"-mcpu={target}"],
        input=ir,
        capture_output=True,
        text=True,
        env=os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1", "LLVM_DISABLE_CRASH_REPORT": "1"},
    )
    if done.returncode:
        cause = re.sub(r"0x\w+:? ?", "", done.stderr.partition("\n")[0])
        raise InputError(cause or f"llc ended with status {done.returncode}")
    return done.stdout


def through_us(ir: str, target: str, *, optimize: bool = False) -> str:
    return samebits.compile(ir, target, optimize=optimize).text


def _assemble_and_count(assembly: str, name: str) -> Mapping[str, Count]:
    target = find_target(name)
    if target.isa is Isa.AMDGCN:
        assemble_object(assembly)
    elif target.generation < _OLDEST_FOR_PTXAS:
        return {}
    return count_functions(assembly)


def compile_all(batch: Batch, compiler: Compiler, *, assembles: bool) -> Iterator[Compiled]:
    """Each program is in one of the results."""
    names = list(batch)
    target = batch[names[0]].target
    try:
        assembly = compiler(module(batch), target)
        counts = _assemble_and_count(assembly, target) if assembles else {}
    except SamebitsError as error:
        if len(names) == 1:
            yield Compiled(batch, refusal=" ".join(error.message.split()))
            return
        size = max(len(names) // 4, 1)
        for start in range(0, len(names), size):
            part = {name: batch[name] for name in names[start : start + size]}
            yield from compile_all(part, compiler, assembles=assembles)
    else:
        yield Compiled(batch, assembly, counts)
