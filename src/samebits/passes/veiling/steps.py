"""The statements that the graph holds as opaque nodes, parsed."""

from functools import lru_cache
from typing import NamedTuple

from samebits.errors import SamebitsError
from samebits.ir.body import HOLE, Statement
from samebits.ir.module import Module
from samebits.ir.parser import Parser
from samebits.ir.types import VOID
from samebits.ir.values import Global, Instruction, Local, Value

_UNREAD = Instruction("", VOID)


class Step(NamedTuple):
    parsed: Instruction
    """Shared by all statements with one template, so its own names mean nothing."""
    operands: list[Value]
    labels: list[str]

    @property
    def callee(self) -> str:
        return self.parsed.callee.name if isinstance(self.parsed.callee, Global) else ""


def step_of(module: Module, statement: Statement) -> Step:
    """One that cannot be parsed has no opcode."""
    names = statement.names
    types = tuple(name if name in module.entities else "" for name in names)
    parsed = _parsed(statement.template, types)
    operands = [
        Local(value.type, names[int(value.name[1:])]) if isinstance(value, Local) else value
        for value in parsed.operands
    ]
    return Step(parsed, operands, [names[int(label[1:])] for label in parsed.labels])


@lru_cache(maxsize=4096)
def _parsed(template: str, types: tuple[str, ...]) -> Instruction:
    *between, rest = template.split(HOLE)
    named = (f"{text}{types[place] or f'%{place}'} " for place, text in enumerate(between))
    try:
        return Parser("".join(named) + rest).instruction()
    except SamebitsError:
        return _UNREAD
