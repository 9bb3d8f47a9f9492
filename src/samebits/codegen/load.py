"""Have LLVM read a source: what comes back is valid, and printed as LLVM 22 prints it."""

import re

from samebits.codegen import llvm
from samebits.codegen.places import Places
from samebits.codegen.source import MAX_FUNCTION_LINES, Source, check_shape
from samebits.errors import InputError, SamebitsError
from samebits.ir.dialect import respell
from samebits.ir.literals import NAME, bare_name
from samebits.records import Record
from samebits.targets import Isa, Target

_OTHER_VENDOR = {Isa.PTX: "amdgcn", Isa.AMDGCN: "nvvm"}
_FILE_NAME = re.compile(r"[^\n;]*\.(ll|bc)")
_UNDECLARED = re.compile(r"unknown intrinsic '([\w.]+)'")
_MOST_UNDECLARED = 16
_DEFINE = re.compile(rf"^define [^@\n]*(@{NAME})", re.MULTILINE)
_UNKNOWN_INTRINSIC = re.compile(
    rf"^; Unknown intrinsic\n(?:;.*\n)?declare [^@\n]*(@{NAME})", re.MULTILINE
)


class Text(Record):
    """A source as text. Bitcode has no lines of its own, so its `places` find nothing."""

    original: str
    respelled: str
    places: Places
    has_lines: bool


def read_text(source: Source) -> Text:
    try:
        if isinstance(source.content, bytes):
            text, _ = llvm.call("disassemble", source.content)
            return Text(text, text, Places(""), has_lines=False)
        if source.name is None and _FILE_NAME.fullmatch(source.content):
            raise InputError(f"a str is IR text; for a file, pass Path({source.content!r})")
        check_shape(source.content)
    except SamebitsError as error:
        raise error.at(file=source.name) from None
    return Text(source.content, respell(source.content), Places(source.content), has_lines=True)


def validated_text(source: Source) -> str:
    """The source's own text, once LLVM has found it valid; bitcode is printed as text."""
    text = read_text(source)
    try:
        normalise(text.respelled, text)
    except SamebitsError as error:
        raise error.at(file=source.name) from None
    return text.original


def normalise(spelled: str, text: Text) -> str:
    """Parse, verify and print `spelled`, which has the lines of `text`."""
    try:
        printed = _declaring_unknown_intrinsics(spelled, text.places)
    except llvm.Refused as error:
        lines = filter(None, map(text.places.of_printed, error.culprits))
        line = (error.line or next(lines, None)) if text.has_lines else None
        raise InputError(error.message, line=line) from None
    for define in _DEFINE.finditer(printed):
        end = printed.find("\n}\n", define.end())
        if printed.count("\n", define.end(), end) > MAX_FUNCTION_LINES:
            name = bare_name(define[1])
            raise InputError(
                f"@{name} is longer than the limit of {MAX_FUNCTION_LINES:,} instructions",
                line=text.places.of_function(name),
            )
    return printed


def _declaring_unknown_intrinsics(spelled: str, places: Places) -> str:
    """An intrinsic needs no declaration, but LLVM takes one that only we know only with it."""
    for _ in range(_MOST_UNDECLARED):
        try:
            return llvm.call("normalise", spelled)[0]
        except llvm.Refused as error:
            unknown = _UNDECLARED.match(error.message)
            if not (declaration := unknown and places.declaration_for(unknown[1])):
                raise
            spelled += f"\n{declaration}"
    return llvm.call("normalise", spelled)[0]


def defined_functions(printed: str) -> list[str]:
    return [bare_name(name) for name in _DEFINE.findall(printed)]


def unknown_intrinsics(printed: str) -> list[str]:
    """The `llvm.*` names that LLVM 22 would silently compile to calls."""
    return [bare_name(name) for name in _UNKNOWN_INTRINSIC.findall(printed)]


def foreign_intrinsics(printed: str, target: Target) -> list[str]:
    """The other vendor's intrinsics that the module calls."""
    names = re.findall(rf"@(llvm\.{_OTHER_VENDOR[target.isa]}\.[\w.]+)\(", printed)
    return [name for name in dict.fromkeys(names) if is_called(name, printed)]


def is_called(name: str, printed: str) -> bool:
    """Whether some statement of LLVM's printed text calls `@name`."""
    return bool(re.search(rf'^ +.*@"?{re.escape(name)}"?\(', printed, re.MULTILINE))
