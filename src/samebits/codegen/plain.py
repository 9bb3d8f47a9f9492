"""Spell out what LLVM lets a writer leave implicit, so that our own reader need not guess.

The text must be valid. Every line keeps its number.
"""

import re

from samebits.ir.literals import NAME, STRING, string_bytes
from samebits.ir.module import Function, Module
from samebits.ir.parser import BINARY, CASTS

_WITH_RESULT = "|".join(
    [
        *sorted(BINARY | CASTS),
        "fneg|[if]cmp|select|freeze|phi|alloca|load|cmpxchg|getelementptr|va_arg|shufflevector",
        "(?:extract|insert)(?:element|value)",
        r"atomicrmw\s+(?:(?:volatile|elementwise)\s+)*\w+",
        r'(?:\w*tail\s+)?call(?![^@%"<{\[]*?\bvoid\b)',
    ]
)
_END = r"(?![-\w$.])"
_MARK = re.compile(
    rf"""(?P<name>%{NAME})\s*=\s*(?:{_WITH_RESULT}){_END}
    |(?P<label>{NAME}):
    |(?P<terminator>ret|br|switch|indirectbr|unreachable){_END}
    |(?P<unnamed>{_WITH_RESULT}){_END}(?!(?:\s+(?:inbounds|nusw|nuw|nsw|exact|[a-z]{{2,3}}))*\s*\()
    |(?P<other>store|fence|call){_END}
    |(?P<open>\()|(?P<close>\))|[%@!]?{NAME}|;[^\n]*""",
    re.VERBOSE,
)
_ESCAPED_NAME = re.compile(rf'([%@]"[^"\\]*\\[^"]*"|"[^"\\]*\\[^"]*"(?=:))|{STRING}')


def in_plain_form(text: str) -> str:
    """Without comments, with one spelling of each name, and with a name for each result."""
    text = re.sub(rf"({STRING})|;[^\n]*", r"\1", text)
    if "\\" in text:
        text = _ESCAPED_NAME.sub(lambda match: _unescaped(match[1]) if match[1] else match[0], text)
    return with_named_results(text)


def with_named_results(text: str) -> str:
    """`fadd float %a, %b` with no `%0 =` before it takes the next number."""
    module = Module(text)
    return module.with_bodies({function: _named_body(function) for function in module.definitions})


def _named_body(function: Function) -> str:
    parameters = (parameter.name[1:] for parameter in function.header.parameters)
    following = max((int(name) + 1 for name in parameters if name.isdecimal()), default=0)
    depth, is_block_open = 0, False

    def named(mark: re.Match[str]) -> str:
        nonlocal following, depth, is_block_open
        kind = mark.lastgroup
        depth += (kind == "open") - (kind == "close")
        if depth or kind in (None, "close"):
            return mark[0]
        following += not is_block_open and kind != "label"
        is_block_open = kind != "terminator"
        if kind == "unnamed":
            following += 1
            return f"%{following - 1} = {mark[0]}"
        if (name := mark["label"] or (mark["name"] or "")[1:]).isdecimal():
            following = int(name) + 1
        return mark[0]

    return _MARK.sub(named, function.body or "")


def _unescaped(name: str) -> str:
    sigil, quote, rest = name.partition('"')
    letters = string_bytes(quote + rest).decode(errors="surrogateescape")
    return (
        name if re.search(r'["\\]', letters) or not letters.isprintable() else f'{sigil}"{letters}"'
    )
