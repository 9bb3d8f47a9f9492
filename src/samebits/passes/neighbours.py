"""Join two scalar loads, or two stores, of one aligned pair of lanes.

LLVM merges them too, but only after us, when it is too late to work on both lanes at once. No
access moves past anything that could touch its memory, and every line keeps its number.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from samebits.ir.body import Block, Statement
from samebits.ir.literals import NAME
from samebits.ir.module import Function, Module
from samebits.passes.effects import is_pure
from samebits.patterns import regex

_BYTES = {"half": 2, "bfloat": 2, "i16": 2, "float": 4}
_TYPE = "|".join(_BYTES)
_POINTER = r"ptr(?: addrspace\([0-4]\))?"  # LLVM keeps AMD's private memory in registers
_ACCESS = regex(
    rf"(?:%{NAME} = load|store) (?P<type>{_TYPE})(?: (?P<value>%{NAME}))?, "
    rf"(?P<space>{_POINTER}) (?P<pointer>%{NAME}), align (?P<align>\d+)"
    r"(?P<metadata>(?:, ![\w.]+ !\d+)*)\s*"
)
_STEP = regex(
    rf"%{NAME} = getelementptr (?:inbounds |nuw |nusw )*(?P<type>i8|{_TYPE}), "
    rf"{_POINTER} (?P<base>%{NAME}), i(?:32|64) (?P<count>-?\d{{1,9}})(?:, !dbg !\d+)?\s*"
)
_ALIGNED = r"(?:(?:half|bfloat|i16)[ ,][^\n]*, align (?:4|8|16)|float[ ,][^\n]*, align (?:8|16))\b"
_PAIR_STARTS = regex(f"load {_ALIGNED}"), regex(f"store {_ALIGNED}")


class _Access(NamedTuple):
    statement: Statement
    parts: re.Match[str]

    @property
    def size(self) -> int:
        return _BYTES[self.parts["type"]]

    @property
    def metadata(self) -> list[str]:
        return self.parts["metadata"].split(", ")[1:]

    @property
    def location(self) -> str:
        return "".join(f", {entry}" for entry in self.metadata if entry.startswith("!dbg "))


def join_neighbours(text: str, prefix: str) -> str:
    """`prefix` starts no local name of the text."""
    if not _may_start_a_pair(text):
        return text
    module = Module(text)
    functions = (f for f in module.definitions if _may_start_a_pair(f.body or ""))
    return module.with_bodies({function: _joined_body(function, prefix) for function in functions})


def _may_start_a_pair(text: str) -> bool:
    return any(start.search(text) for start in _PAIR_STARTS)


def _joined_body(function: Function, prefix: str) -> str:
    steps = {
        statement.name: step
        for statement in function.statements
        if statement.opcode == "getelementptr" and (step := _STEP.fullmatch(statement.text))
    }
    texts = {}
    for block in function.blocks:
        for low, high in _pairs(block, steps):
            spell = _loads if low.statement.name else _stores
            new_texts = spell(low, high, f"{prefix}{low.statement.start}")
            for (statement, _), new in zip((low, high), new_texts, strict=True):
                texts[statement] = statement.in_its_lines(new)
    return function.edited_body(texts)


def _pairs(
    block: Block, steps: dict[str | None, re.Match[str]]
) -> Iterator[tuple[_Access, _Access]]:
    """A load may move up past other loads. A store moves down past no access at all."""
    waiting: dict[tuple[str, str, str, int], _Access] = {}
    last_opcode = ""
    for statement in block.statements:
        if is_pure(statement):
            continue
        parts = _ACCESS.fullmatch(statement.text)
        if not parts or statement.opcode != last_opcode:
            waiting.clear()
        last_opcode = statement.opcode
        if not parts:
            continue
        access, base, offset = _Access(statement, parts), parts["pointer"], 0
        if step := steps.get(base):
            base, offset = step["base"], int(step["count"]) * _BYTES.get(step["type"], 1)
        low = waiting.pop((parts["type"], parts["space"], base, offset), None)
        if statement.opcode == "store":
            waiting.clear()
        if low:
            yield low, access
        elif int(parts["align"]) > access.size:
            waiting[parts["type"], parts["space"], base, offset + access.size] = access


def _place(low: _Access, high: _Access) -> str:
    """The pair's address, and the metadata that holds for both lanes."""
    shared = (e for e in low.metadata if e in high.metadata or e.startswith("!dbg "))
    return ", ".join(("{space} {pointer}, align {align}".format_map(low.parts), *shared))


def _loads(low: _Access, high: _Access, name: str) -> tuple[str, str]:
    both = f"<2 x {low.parts['type']}>"
    first, second = (
        f"{access.statement.name} = extractelement {both} {name}, i32 {lane}{access.location}"
        for lane, access in enumerate((low, high))
    )
    return f"{name} = load {both}, {_place(low, high)} {first}", second


def _stores(low: _Access, high: _Access, name: str) -> tuple[str, str]:
    type = low.parts["type"]
    both = f"<2 x {type}>"
    first = f"{name} = insertelement {both} poison, {type} {low.parts['value']}, i32 0"
    second = f"{name}.1 = insertelement {both} {name}, {type} {high.parts['value']}, i32 1"
    return (
        first + low.location,
        f"{second}{high.location} store {both} {name}.1, {_place(low, high)}",
    )
