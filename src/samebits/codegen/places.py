"""Find lines in the user's own text, from what LLVM printed. Where unsure, give the function's."""

import re
from contextlib import suppress

from samebits.errors import SamebitsError
from samebits.ir.body import Statement
from samebits.ir.module import Function, Module
from samebits.records import cached_property


class Places:
    def __init__(self, original: str) -> None:
        self._text = original

    @cached_property
    def _module(self) -> Module:
        with suppress(SamebitsError):
            return Module(self._text)
        return Module("")

    def of_function(self, name: str) -> int | None:
        function = self._module.find_function(name)
        return function.line if function else None

    def of_call(self, name: str) -> int | None:
        """The first statement that mentions the global `@name`."""
        statement = self._mention_of(name)
        return statement.line if statement else None

    def declaration_for(self, name: str) -> str | None:
        """A declaration of `@name` that suits its first call."""
        with suppress(SamebitsError):
            if (statement := self._mention_of(name)) and statement.opcode == "call":
                call = self._module.parse(statement)
                parameters = ", ".join(str(operand.type) for operand in call.operands)
                return f"declare {call.type} @{name}({parameters})"
        return None

    def of_inline_assembly(self, function: str, piece: str) -> int | None:
        """The function's first inline assembly that holds `piece` in its text or constraints."""
        found = self._module.find_function(function)
        statements = _statements(found) if found else []
        holds_piece = re.compile(rf'\basm\b[^"]*(?:"[^"]*"\s*,\s*)?"[^"]*{re.escape(piece)}').search
        return next((s.line for s in statements if holds_piece(s.text)), None)

    def of_text(self, piece: str) -> int | None:
        offset = self._text.find(piece)
        return self._text.count("\n", 0, offset) + 1 if offset >= 0 else None

    def of_lines(self, derived: str) -> dict[int, int]:
        """For each line of the functions of `derived`, the line that it came from."""
        lines: dict[int, int] = {}
        for function in Module(derived).definitions:
            if original := self._module.functions.get(function.name):
                lines[function.line] = original.line
                lines |= _statement_lines(function, original)
        return lines

    def _mention_of(self, name: str) -> Statement | None:
        mention = re.compile(rf'@"?{re.escape(name)}(?![-\w$.])')
        return next((s for s in self._statements() if mention.search(s.text)), None)

    def _statements(self) -> list[Statement]:
        return [s for function in self._module.definitions for s in _statements(function)]


def _statement_lines(function: Function, original: Function) -> dict[int, int]:
    now, before = _statements(function), _statements(original)
    if [s.opcode for s in now] == [s.opcode for s in before]:
        return {new.line: old.line for new, old in zip(now, before, strict=True)}
    # Numbers are handed out afresh, but a name still means the same value.
    named = {s.name: s.line for s in before if s.name and not s.name[1:].isdecimal()}
    return {s.line: named.get(s.name or "", original.line) for s in now}


def _statements(function: Function) -> list[Statement]:
    with suppress(SamebitsError):
        return [s for s in function.statements if not s.is_debug_record]
    return []
