"""Calls that give their operand back, which the optimiser may move and share but not look into."""

import re
from collections import defaultdict
from collections.abc import Callable

from samebits.ir.body import Statement, renamed
from samebits.ir.module import Function, Module
from samebits.ir.types import Type, mangled

_PURE = "nounwind nosync speculatable willreturn memory(none)"
_TYPE = r"(?:<[^>]*>|\w+)"
_INFERRED = r"(?:noundef |(?:nofpclass|range)\([^)]*\) )*"


class Marks:
    """One family of them, whose names start alike."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        name = rf"{re.escape(prefix)}\w+"
        self._head = re.compile(rf"call ({_TYPE} {name}\({_TYPE}) ")
        self._call = re.compile(rf"{name}\({_TYPE} {_INFERRED}(.*)\)")
        self._declaration = re.compile(rf"(?m)^declare [^@\n]*{name}.*")

    def call(self, type: Type, operand: str) -> str:
        return f"call {type} {self.prefix}{mangled(type)}({type} {operand})"

    def declared(self, text: str) -> str:
        """The module with a declaration for each of the calls that it has been given."""
        heads = sorted(set(self._head.findall(text)))
        return text + "".join(f"declare {head}) {_PURE}\n" for head in heads)

    def removed(self, text: str, may_go: Callable[[Function, list[Statement]], bool]) -> str:
        """Without their declarations, and without each call of whose users `may_go` holds."""
        if self.prefix not in text:
            return text
        module = Module(text)
        marked = (each for each in module.definitions if self.prefix in (each.body or ""))
        text = module.with_bodies({each: self._unmarked(each, may_go) for each in marked})
        return self._declaration.sub("", text)

    def _unmarked(
        self, function: Function, may_go: Callable[[Function, list[Statement]], bool]
    ) -> str:
        statements, users = function.statements, defaultdict(list)
        for statement in statements:
            for name in () if statement.is_debug_record else statement.uses():
                users[name].append(statement)
        operands = {
            statement.name: mark[1]
            for statement in statements
            if statement.name
            and (mark := self._call.search(statement.text))
            and may_go(function, users[statement.name])
        }
        for name in operands:
            while operands[name] in operands:  # What stood between two of them may be gone.
                operands[name] = operands[operands[name]]
        return function.edited_body(
            {s: "" if s.name in operands else renamed(s.text, operands) for s in statements}
        )
