"""`samebits.compile` and `samebits.compile_many`."""

import os
from collections.abc import Iterable, Sequence
from typing import TypedDict, Unpack

from samebits.codegen.driver import Compiled, compile_source
from samebits.codegen.options import CompileOptions, Contraction, Emit
from samebits.codegen.source import SourceLike
from samebits.errors import InputError, SamebitsError


class CompileKeywords(TypedDict, total=False):
    emit: Emit
    ptx: str | None
    fp_contract: Contraction
    aggressive_fma: bool
    reproducible: bool
    optimize: bool
    link: Sequence[str | os.PathLike[str]]
    remarks: bool


def compile(
    source: SourceLike, target: str | None = None, **options: Unpack[CompileKeywords]
) -> Compiled:
    """Compile LLVM IR: a `str` of text, `bytes` of text or bitcode, or a `Path`.

    `target` is a processor such as "sm_90" or "gfx942"; by default, the one that the IR names.
    The keywords are the command's options: `emit` ("asm", "llvm", "binary"), `ptx` ("8.6"),
    `fp_contract` ("off", "on", "fast"), `aggressive_fma`, `reproducible`, `optimize`, `link`
    (paths) and `remarks`. Raises a SamebitsError that names the line and the cause.
    """
    return compile_source(source, CompileOptions(target, **options))


def compile_many(
    sources: Iterable[SourceLike],
    target: str | None = None,
    *,
    jobs: int | None = None,
    **options: Unpack[CompileKeywords],
) -> list[Compiled | SamebitsError]:
    """Compile on `jobs` cores, by default all. A bad source gives its error in its place."""
    from samebits.codegen.batch import compile_all

    if isinstance(sources, str | bytes | os.PathLike):
        raise InputError("compile_many takes a list of sources")
    return list(compile_all(list(sources), CompileOptions(target, **options), jobs))
