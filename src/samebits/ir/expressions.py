"""Turn constant expressions into instructions.

They go to the start of their function, on that line, so every line keeps its number.
"""

import re
from collections.abc import Callable

from samebits.errors import InputError
from samebits.ir.body import Statement
from samebits.ir.literals import STRING
from samebits.ir.module import Function
from samebits.ir.parser import BINARY, CASTS
from samebits.ir.tokens import Tokens

_ONE_TYPE = BINARY | {"icmp", "fcmp"}
_OTHERS = {"getelementptr", "select", "fneg", "extractelement", "insertelement", "shufflevector"}
_FLAGS = r"(?:\s+(?:inbounds|nusw|exact|true|false|[a-z]{2,3}))*"  # or a predicate
_OPCODE = "|".join(sorted(_ONE_TYPE | CASTS | _OTHERS))
_BRACKET = re.compile(
    rf"(?<![-\w$.%@!])(?P<opcode>{_OPCODE}){_FLAGS}\s*\("
    rf"|(?P<opener>[(<\[{{])|(?P<closer>[)>\]}}])|{STRING}|;.*"
)


def with_hoisted(function: Function, is_wanted: Callable[[str], object], prefix: str) -> str:
    """The body without the expressions whose text `is_wanted`, nor those around them.

    `prefix` starts no local name of the function.
    """
    hoisted: list[str] = []
    texts = {
        statement: _without_expressions(statement, is_wanted, prefix, hoisted)
        for statement in function.statements
        if not statement.is_debug
    }
    first = function.statements[0]
    texts[first] = " ".join([*hoisted, texts.get(first, first.text)])
    return function.edited_body(texts)


def _without_expressions(
    statement: Statement, is_wanted: Callable[[str], object], prefix: str, hoisted: list[str]
) -> str:
    """Inner ones close first."""
    text, position = statement.text, 0
    opened: list[re.Match[str]] = []
    while mark := _BRACKET.search(text, position):
        position = mark.end()
        if mark["opcode"] or mark["opener"]:
            opened.append(mark)
        if not (mark["closer"] and opened):
            continue
        opener = opened.pop()
        whole = text[opener.start() : mark.end()]
        if opener["opcode"] and (prefix in whole or is_wanted(whole)):
            name = f"{prefix}{len(hoisted)}"
            hoisted.append(f"{name} = {_instruction(opener, text[opener.end() : mark.start()])}")
            text = text[: opener.start()] + name + "\n" * whole.count("\n") + text[mark.end() :]
            position = opener.start()
        elif prefix in whole and opener[0] != "(" and statement.opcode != "phi":
            message = "a constant vector or aggregate holds what this target can only compute"
            raise InputError(message, line=statement.line)
    return text


def _instruction(opener: re.Match[str], operands: str) -> str:
    if opener["opcode"] in _ONE_TYPE:  # as an instruction it gives its operands' type only once
        tokens = Tokens(operands)
        tokens.type()
        type_length = tokens.position
        while tokens.peek() != ",":
            tokens.group()
        words, second = tokens.items[:-2], tokens.position + 1
        operands = " ".join(words[:second] + words[second + type_length :])
    text = f"{opener[0][:-1].rstrip()} {operands}"
    return re.sub(rf"({STRING})|;.*", r"\1", text).replace("\n", " ")
