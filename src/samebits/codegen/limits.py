"""Refuse IR that is past a limit, in one scan, before it can take LLVM's stack or our memory."""

import re
from itertools import accumulate

from samebits.codegen.source import line_at
from samebits.errors import InputError
from samebits.ir.literals import NAME, STRING
from samebits.ir.tokens import MAX_LANES, MAX_NESTING

MAX_INSTRUCTIONS = 100_000
MAX_LANE_OPERATIONS = 1_000_000
MAX_INTEGER_BITS = 1 << 16

# A text this short, whose vectors have under 100 lanes, is within the limits on functions.
_SHORT = 100_000
_SKIPPED = rf"{STRING}|;[^\n]*"
_NOT_BRACKETS = bytes(set(range(256)) - set(b"([{<>}])"))
_DEPTH_CHANGE = [1 if byte in b"([{<" else -1 for byte in range(256)]


def check_limits(text: str) -> None:
    code = re.sub(_SKIPPED, "", text)
    _check_nesting(text, code)
    if re.search(r"i\d{5}|<\s*\d{3}", code):
        _check_types(text)
    elif len(code) < _SHORT:
        return
    _check_functions(text)


def _check_nesting(text: str, code: str) -> None:
    brackets = code.encode().translate(None, _NOT_BRACKETS)
    if max(accumulate(map(_DEPTH_CHANGE.__getitem__, brackets)), default=0) <= MAX_NESTING:
        return
    depth = 0
    for piece in re.finditer(rf"([(\[{{<])|([>}}\])])|{_SKIPPED}", text):
        depth += bool(piece[1]) - bool(piece[2])
        if depth > MAX_NESTING:
            message = f"brackets nest deeper than the limit of {MAX_NESTING}"
            raise InputError(message, line=line_at(text, piece.start()))


def _check_types(text: str) -> None:
    wide = rf"<\s*(\d{{5,20}})\s+x\s|(?<![-\w$.%@!])i(\d{{5,20}})(?![-\w$.:])|{_SKIPPED}"
    for type in re.finditer(wide, text):
        if int(type[1] or 0) > MAX_LANES:
            message = f"a vector of {type[1]} lanes is past the limit of {MAX_LANES:,}"
        elif int(type[2] or 0) > MAX_INTEGER_BITS:
            message = f"an integer of {type[2]} bits is past the limit of {MAX_INTEGER_BITS:,}"
        else:
            continue
        raise InputError(message, line=line_at(text, type.start()))


def _check_functions(text: str) -> None:
    marks = re.compile(
        rf"""(?P<named>%{NAME})\s*=\s*(?!type\b)(?:\w*tail\s+)?
            (?:(?:extract|insert)element|\w+(?:[\w\s]*<\s*(?P<lanes>\d{{1,5}})\s)?)
        |(?<![-\w$.%@!])(?:(?P<unnamed>store|call|br|ret|switch|fence)|(?P<define>define))(?![-\w$.:])
        |{_SKIPPED}""",
        re.VERBOSE,
    )
    start = instructions = operations = 0
    for mark in marks.finditer(text):
        if mark["define"]:
            start, instructions, operations = mark.start(), 0, 0
        elif mark.lastgroup:
            instructions += 1
            operations += int(mark["lanes"] or 1)
        if instructions > MAX_INSTRUCTIONS:
            limit = f"{MAX_INSTRUCTIONS:,} instructions"
        elif operations > MAX_LANE_OPERATIONS:
            limit = f"{MAX_LANE_OPERATIONS:,} operations, each lane of a vector counted"
        else:
            continue
        name = re.compile(f"@{NAME}").search(text, start)
        message = f"{name[0] if name else 'the function'} is longer than the limit of {limit}"
        raise InputError(message, line=line_at(text, start))
