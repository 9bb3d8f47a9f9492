"""Have LLVM read a source: what comes back is valid, and printed as LLVM 22 prints it."""

import re
from collections.abc import Iterable

from samebits.codegen import llvm
from samebits.codegen.limits import check_limits
from samebits.codegen.places import Places
from samebits.codegen.source import Source
from samebits.errors import InputError, SamebitsError
from samebits.ir.dialect import respell, without_byte_types
from samebits.ir.literals import NAME, STRING, bare_name
from samebits.patterns import regex
from samebits.records import Record
from samebits.targets import Isa, Target

_OTHER_VENDOR = {Isa.PTX: "amdgcn", Isa.AMDGCN: "nvvm"}
_MOST_MENDINGS = 16
_ANY_IR = regex(r"\b(define|declare)\s|\btarget\s+(triple|datalayout)\b|^[@%!]\S+\s*=", re.M)
_DEFINE = regex(rf"^define [^@\n]*(@{NAME})", re.MULTILINE)
_UNKNOWN_INTRINSIC = regex(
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
        text = _without_block_comments(source.content)
        check_limits(text)
    except SamebitsError as error:
        raise error.at(file=source.name) from None
    return Text(text, respell(text), Places(text), has_lines=True)


def _without_block_comments(text: str) -> str:
    """All that reads IR here knows only the comments that end with their line."""

    def blanked(piece: re.Match[str]) -> str:
        return " " + "\n" * piece[0].count("\n") if piece[1] else piece[0]

    # One that is never closed stays, for LLVM to report.
    pieces = rf"(?s)(/\*.*?\*/)|/\*.*|{STRING}|;[^\n]*"
    return re.sub(pieces, blanked, text) if "/*" in text else text


def validated_text(source: Source) -> str:
    """The source's text with its own lines, once LLVM has found it valid. Bitcode is printed."""
    from samebits.codegen.plain import in_plain_form

    text = read_text(source)
    try:
        normalise(text.respelled, text)
        return in_plain_form(without_byte_types(text.original))
    except SamebitsError as error:
        raise error.at(file=source.name) from None


def normalise(spelled: str, text: Text) -> str:
    """Parse, verify and print `spelled`, which has the lines of `text`."""
    for _ in range(_MOST_MENDINGS):
        try:
            return llvm.call("normalise", spelled)[0]
        except llvm.Refused as error:
            refusal = error
        from samebits.codegen.mending import mended

        refused, spelled = spelled, mended(spelled, refusal, text.places)
        if spelled == refused:
            break
    if not text.has_lines:
        raise InputError(refusal.message)
    if refusal.message.startswith("expected") and not _ANY_IR.search(text.original):
        raise InputError(f"this is not LLVM IR: {refusal.message}", line=refusal.line)
    from samebits.codegen.culprit import line_of_fault

    raise InputError(
        refusal.message, line=refusal.line or line_of_fault(refusal, spelled, text.places)
    )


def defined_functions(printed: str) -> list[str]:
    return [bare_name(name) for name in _DEFINE.findall(printed)]


def unknown_intrinsics(printed: str) -> list[str]:
    """The `llvm.*` names that LLVM 22 would silently compile to calls."""
    return [bare_name(name) for name in _UNKNOWN_INTRINSIC.findall(printed)]


def refuse_calls(unknown: Iterable[str], printed: str, places: Places) -> None:
    """Refuse the first of these unknown intrinsics that is called."""
    for name in unknown:
        if is_called(name, printed):
            message = f"{name} is not an intrinsic that LLVM 22 knows"
            raise InputError(message, line=places.of_call(name))


def foreign_intrinsics(printed: str, target: Target) -> list[str]:
    """The other vendor's intrinsics that the module calls."""
    names = re.findall(rf"@(llvm\.{_OTHER_VENDOR[target.isa]}\.[\w.]+)\(", printed)
    return [name for name in dict.fromkeys(names) if is_called(name, printed)]


def is_called(name: str, printed: str) -> bool:
    """Whether some statement of LLVM's printed text calls `@name`."""
    return bool(re.search(rf'^ +.*@"?{re.escape(name)}"?\(', printed, re.MULTILINE))
