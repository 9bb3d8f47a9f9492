"""Link what a module uses, and nothing else, from the user's libraries and the vendor's.

The part taken has its `__nvvm_reflect` calls and ocml's control constants resolved, and is
optimised on its own. The user's code is not optimised.
"""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from samebits.codegen import llvm
from samebits.codegen.libraries import LIBRARIES
from samebits.codegen.load import defined_functions, foreign_intrinsics, normalise, read_text
from samebits.codegen.machine import WAVE64, Machine
from samebits.codegen.numba_shims import shims_among
from samebits.codegen.optimiser import optimise
from samebits.codegen.places import Places
from samebits.codegen.redirect import MathCall, calls_needing_library, redirect
from samebits.codegen.source import read_source
from samebits.errors import InputError, MissingTool
from samebits.ir.literals import NAME, bare_name
from samebits.records import Record
from samebits.targets import Feature, Isa, Target

_UNDEFINED = re.compile(
    rf"^(?:declare [^@\n]*(@(?!llvm\.){NAME})|(@{NAME}) = external )", re.MULTILINE
)
_CONTROL_CONSTANT = re.compile(r"^@__oclc_(\w+) = external (.*constant i\d+)", re.MULTILINE)
_REFLECTS_FLUSHING = '!"nvvm-reflect-ftz", i32 1}'
_QUESTION = re.compile(rf'^(@{NAME}) = .* c"(__CUDA_\w+)\\00"', re.MULTILINE)
_REFLECTION = re.compile(
    rf"(?:tail )?call i32 @(?:__nvvm_reflect|llvm\.nvvm\.reflect)\([^@\n]*(@{NAME}).*"
)


class _File(Record):
    """A library as it is now: the key under which its parts are remembered."""

    path: str
    changed: tuple[int, int]

    @staticmethod
    def at(path: str | os.PathLike[str]) -> "_File":
        try:
            status = os.stat(path)
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}", file=os.fspath(path)) from None
        return _File(os.path.abspath(path), (status.st_mtime_ns, status.st_size))


def link(
    printed: str,
    paths: Sequence[str | os.PathLike[str]],
    target: Target,
    machine: Machine,
    places: Places,
    *,
    uses_vendors: bool,
) -> tuple[str | None, list[str]]:
    """The linked module, or None if it takes nothing from any library; and warnings.

    Unless it `uses_vendors`, the vendor's math library is not looked for.
    """
    library = LIBRARIES[target.isa]
    calls = calls_needing_library(printed, target) if uses_vendors else []
    shims = shims_among(_undefined(printed)) if target.isa is Isa.PTX else ""
    if not (paths or calls or shims or f"@{library.prefix}" in printed):
        return None, []

    files: tuple[_File | str, ...] = tuple(map(_File.at, paths))
    flushes = _REFLECTS_FLUSHING in printed and not calls
    wanted = _undefined(printed) | {symbol for call in calls for symbol in _symbols(call, target)}
    part = _part(files, wanted, target, machine, flushes)
    if shims := shims and shims_among(wanted - _defined(part)):
        files += (shims,)
        part = _part(files, wanted, target, machine, flushes)
    if uses_vendors and _missing(wanted, part, library.prefix) and (found := library.find()):
        part = _part((*files, _File.at(found)), wanted, target, machine, flushes)
    missing = _missing(wanted, part, library.prefix)

    warnings = [
        f"@{name} stays undefined; it belongs to {library.title}: {library.remedy}"
        for name in sorted(missing & (_undefined(printed) | _undefined(part)))
    ]
    unserved = [call for call in calls if missing.intersection(_symbols(call, target))]
    for call in unserved:
        need = f"{library.title}, which was not found: {library.remedy}"
        if not _compiles_inaccurately(call, target):
            message = f"{call.intrinsic} on {target} needs {need}"
            raise MissingTool(message, line=places.of_call(call.intrinsic))
        warnings.append(f"{call.intrinsic} is accurate only near zero without {need}")
    if wanted.isdisjoint(_defined(part)):
        return None, warnings
    served = [call for call in calls if call not in unserved]
    inlined = [name for name in wanted if name.startswith(library.prefix)]
    linked, _ = llvm.call("link", redirect(printed, target, served), part, inlined, machine)
    return linked, warnings


def _compiles_inaccurately(call: MathCall, target: Target) -> bool:
    return target.isa is Isa.AMDGCN and call.function in ("sin", "cos") and call.element != "f64"


def _symbols(call: MathCall, target: Target) -> list[str]:
    return [LIBRARIES[target.isa].symbol(function, call.wide_type) for function in call.parts]


def _undefined(printed: str) -> frozenset[str]:
    return frozenset(bare_name(function or data) for function, data in _UNDEFINED.findall(printed))


def _defined(printed: str) -> frozenset[str]:
    variables = re.findall(rf"(?m)^(@{NAME}) = (?!external )", printed)
    return frozenset([*defined_functions(printed), *map(bare_name, variables)])


def _missing(wanted: frozenset[str], part: str, prefix: str) -> frozenset[str]:
    undefined = (wanted - _defined(part)) | _undefined(part)
    return frozenset(name for name in undefined if name.startswith(prefix))


@lru_cache(maxsize=32)
def _part(
    files: tuple[_File | str, ...],
    names: frozenset[str],
    target: Target,
    machine: Machine,
    flushes: bool,
) -> str:
    """What the files, or texts of our own, define of `names`, ready for the target."""
    if not files:
        return ""
    try:
        part, _ = llvm.call("extract", [_content(file) for file in files], names, machine)
    except InputError as error:
        raise error.at(
            file=" and ".join(file.path for file in files if isinstance(file, _File))
        ) from None
    if foreign := foreign_intrinsics(part, target):
        raise InputError(f"a library calls {foreign[0]}, which is for another vendor than {target}")
    part = _CONTROL_CONSTANT.sub(lambda match: _control_constant(match, target, machine), part)
    part = re.sub(r'"target-(?:cpu|features)"="[^"]*"', f'"target-cpu"="{target}"', part)
    # The flags of the module that it joins are the ones that count.
    part = re.sub(r"(?m)^!llvm\.module\.flags = .*", "", part)
    return optimise(_reflected(part, target, flushes), machine)


def _reflected(part: str, target: Target, flushes: bool) -> str:
    """Answer libdevice's questions. LLVM's own answers would make its square root approximate."""
    answers = {
        "__CUDA_ARCH": target.generation * 10,
        "__CUDA_FTZ": int(flushes),
        "__CUDA_PREC_DIV": 1,
        "__CUDA_PREC_SQRT": 1,
    }
    known = {name: answers[text] for name, text in _QUESTION.findall(part) if text in answers}
    return _REFLECTION.sub(lambda m: f"add i32 0, {known[m[1]]}" if m[1] in known else m[0], part)


def _content(file: _File | str) -> str | bytes:
    if isinstance(file, str):
        return file
    source = read_source(Path(file.path))
    if isinstance(source.content, bytes):
        return source.content
    text = read_text(source)
    try:
        return normalise(text.respelled, text)
    except InputError as error:
        raise error.at(file=file.path) from None


def _control_constant(match: re.Match[str], target: Target, machine: Machine) -> str:
    """ocml asks these of its user. All else is off: no unsafe math, and subnormals are kept."""
    digits = re.fullmatch(r"gfx(\d+)([0-9])([0-9a-f])", target.name)
    stepping = int(digits[2]) * 100 + int(digits[3], 16) if digits else 0
    value = {
        "ISA_version": target.generation * 1000 + stepping,
        "ABI_version": 600,
        "correctly_rounded_sqrt32": 1,
        "wavefrontsize64": not target.has(Feature.WAVE32) or WAVE64 in machine.features,
    }.get(match[1], 0)
    return f"@__oclc_{match[1]} = internal {match[2]} {int(value)}"
