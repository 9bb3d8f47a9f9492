"""Lift a user's file, whichever of the three languages it is in."""

import re
from collections.abc import Collection, Mapping
from enum import Enum
from pathlib import PurePath

from samebits.asm.amdgcn.reader import is_amdgcn
from samebits.codegen.load import (
    normalise,
    read_text,
    refuse_calls,
    unknown_intrinsics,
    validated_text,
)
from samebits.codegen.retarget import Declared
from samebits.codegen.source import Source
from samebits.errors import InputError, SamebitsError, Unsupported
from samebits.formats import FORMATS
from samebits.lift.program import Function, Parameter, Program, Scalar, Signature, Space
from samebits.targets import Target


class Language(Enum):
    LLVM = ".ll"
    PTX = ".ptx"
    AMDGCN = ".s"


_LLVM = re.compile(r"^[ \t]*(define|declare|target triple)\b", re.M)
_PTX = re.compile(r"^[ \t]*\.(version[ \t]+\d|target[ \t]+sm_)", re.M)
_BLOCK_COMMENT = re.compile(r"^[ \t]*/\*(?s:.*?)(?:\*/|\Z)", re.M)
_OUR_ROUTINES = "samebits_"
_SIGNATURE = re.compile(r"([^()]*)\(([^()]*)\)\s*")
_VECTOR = re.compile(r"<\s*([1-9]\d{0,2})\s*x\s*(\w+)\s*>")
_STRUCT = re.compile(r"\{([^{}]*)\}")
_OUTER_COMMA = re.compile(r",(?![^{}]*\})")
_SCALARS: dict[str, tuple[Scalar, ...]] = {
    **{name: (Scalar(fmt.bits, fmt),) for fmt in FORMATS for name in (fmt.name, fmt.llvm)},
    **{f"i{width}": (Scalar(width),) for width in range(1, 65)},
    **{f"i{64 + high}": (Scalar(64), Scalar(high, extends=True)) for high in range(1, 65)},
    "ptr": (Scalar(64, pointer=Space.GENERIC),),
}


def language_of(source: Source) -> Language:
    """The content decides, since llc names PTX files `.s` too; failing that, the suffix."""
    text = source.content
    if isinstance(text, bytes):
        return Language.LLVM
    if "/*" in text:
        text = _BLOCK_COMMENT.sub("", text)
    if _LLVM.search(text):
        return Language.LLVM
    if _PTX.search(text):
        return Language.PTX
    if is_amdgcn(text):
        return Language.AMDGCN
    suffix = PurePath(source.name or "").suffix
    return next((each for each in Language if each.value == suffix), Language.LLVM)


def load_program(
    source: Source,
    target: Target | None = None,
    signatures: Mapping[str, Signature] | None = None,
    only: Collection[str] | None = None,
) -> Program:
    """`signatures` give assembly the types that it lacks. It keeps `only` those functions."""
    language = language_of(source)
    try:
        if language is Language.LLVM:
            from samebits.lift import llvm

            text = validated_text(source)
            return llvm.lift(text, target or Declared.by(text).target, source.name, only=only)
        assert isinstance(source.content, str)
        if language is Language.PTX:
            from samebits.lift import ptx

            return ptx.lift(source.content, target, source.name, signatures or {}, only)
        from samebits.lift import amdgcn

        return amdgcn.lift(source.content, target, source.name, signatures or {}, only=only)
    except SamebitsError as error:
        raise error.at(file=source.name) from None


def refuse_unknown_intrinsic(source: Source, error: Unsupported) -> None:
    """What the model lacks is bad input, if it is an intrinsic that LLVM lacks too."""
    if language_of(source) is Language.LLVM:
        text = read_text(source)
        printed = normalise(text.respelled, text)
        subject = error.message.partition(" ")[0]
        unknown = (name for name in unknown_intrinsics(printed) if name.startswith(subject))
        try:
            refuse_calls(unknown, printed, text.places)
        except InputError as refusal:
            raise refusal.at(file=source.name) from None


def choose_function(program: Program, name: str | None) -> Function:
    """The function of that name, else the only kernel, else the only one that we did not add."""
    functions = {key: each for key, each in program.functions.items() if not key.startswith("$")}
    kernels = [function for function in functions.values() if function.is_kernel]
    if name is not None and name.removeprefix("@") in program.functions:
        return program.functions[name.removeprefix("@")]
    written = [each for key, each in functions.items() if not key.startswith(_OUR_ROUTINES)]
    if name is None and len(candidates := kernels or written or [*functions.values()]) == 1:
        return candidates[0]
    listed = ", ".join(list(functions)[:12]) + ", ..." * (len(functions) > 12)
    if not functions:
        message = "it defines no function"
    elif name is None:
        message = f"it defines several functions; choose one with --function: {listed}"
    else:
        message = f"it defines no function named {name}, only {listed}"
    raise InputError(message, file=program.file)


def parse_signature(text: str) -> Signature:
    """A function type as LLVM writes it: `{half, i32} (half, <2 x float>)`."""
    match = _SIGNATURE.fullmatch(text)
    if match is None:
        raise InputError(f"a signature looks like 'half(half, <2 x float>)', not {text!r}")
    written = _OUTER_COMMA.split(match[2]) if match[2].strip() else []
    parameters = (Parameter(f"arg{number}", _lanes(each)) for number, each in enumerate(written))
    return Signature(tuple(parameters), () if match[1].strip() == "void" else _lanes(match[1]))


def _lanes(written: str) -> tuple[Scalar, ...]:
    written = written.strip()
    if struct := _STRUCT.fullmatch(written):
        return tuple(lane for field in struct[1].split(",") for lane in _lanes(field))
    vector = _VECTOR.fullmatch(written)
    count, name = (int(vector[1]), vector[2]) if vector else (1, written)
    if name not in _SCALARS:
        raise InputError(f"a signature cannot hold the type {written!r}")
    return _SCALARS[name] * count
