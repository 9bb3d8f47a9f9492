"""Split a function's body into blocks and statements, whatever its layout, without parsing them."""

import re
from collections.abc import Iterable

from samebits.errors import InputError
from samebits.ir.literals import NAME, STRING, canonical_name

_TERMINATORS = ("ret", "br", "switch", "indirectbr", "unreachable", "resume", "invoke", "callbr")
_UNNAMED = "|".join((*_TERMINATORS, "store", "fence", "call", r"(?:must|no)?tail\s+call"))
_MARK = re.compile(
    rf"""(?P<name>%{NAME})\s*=\s*(?:(?:must|no)?tail\s+)?(?P<opcode>\w*)
    |(?<![-\w$.%@!])(?:(?P<label>{NAME}):|(?P<unnamed>{_UNNAMED}|\#dbg_\w+)(?![-\w$.]))
    |(?P<open>\()|(?P<close>\))|{STRING}|;[^\n]*""",
    re.VERBOSE,
)
LOCAL = re.compile(rf"(%{NAME})|{STRING}|;[^\n]*")
"""Finds local names in its first group, and steps over strings and comments."""
_SUCCESSOR = re.compile(rf"label\s+(%{NAME})")


class Statement:
    """An instruction or a debug record. `text` runs to the next one, comments and all."""

    __slots__ = ("line", "name", "opcode", "start", "text")

    def __init__(
        self, name: str | None, opcode: str, line: int, start: int, text: str = ""
    ) -> None:
        self.name = name
        self.opcode = opcode
        self.line = line
        self.start = start
        self.text = text

    @property
    def is_debug_record(self) -> bool:
        return self.opcode.startswith("#")

    def uses(self) -> list[str]:
        """Every local name that it mentions, labels and type names among them."""
        names = [canonical_name(name) for name in LOCAL.findall(self.text) if name]
        return names[1:] if self.name else names


class Block:
    def __init__(self, label: str) -> None:
        self.label = label
        """With its `%`, as a branch names it."""
        self.statements: list[Statement] = []

    def successors(self) -> list[str]:
        last = self.statements[-1].text if self.statements else ""
        return [canonical_name(label) for label in _SUCCESSOR.findall(last)]


def split_body(body: str, line: int, next_number: int) -> list[Block]:
    """`body` stands between the braces and begins on `line`; unnamed blocks get their numbers."""
    blocks: list[Block] = []
    last: Statement | None = None
    depth = counted = 0
    ended = True
    for mark in _MARK.finditer(body):
        kind = mark.lastgroup
        depth += (kind == "open") - (kind == "close")
        if depth or kind in (None, "open", "close"):
            continue
        start = mark.start()
        line += body.count("\n", counted, start)
        counted = start
        if last:
            last.text = body[last.start : start]
        elif not blocks and LOCAL.sub(lambda match: match[1] or "", body[:start]).strip():
            raise InputError("expected an instruction or a label", line=line)
        name = f"%{mark['label']}" if kind == "label" else mark["name"]
        name = name and canonical_name(name)
        if kind == "label":
            blocks.append(Block(name))
            last, ended = None, False
        else:
            if ended:
                blocks.append(Block(f"%{next_number}"))
                next_number += 1
            opcode = mark["opcode"] if name else mark["unnamed"].split()[-1]
            last, ended = Statement(name, opcode, line, start), opcode in _TERMINATORS
            blocks[-1].statements.append(last)
        if name and name[1:].isdecimal() and len(name) < 20:
            next_number = int(name[1:]) + 1
    if last:
        last.text = body[last.start :]
    return blocks


def reverse_postorder(blocks: list[Block]) -> list[Block]:
    """The reachable blocks, each after all that dominate it."""
    by_label = {block.label: block for block in blocks}
    order: list[Block] = []
    seen = {block.label for block in blocks[:1]}
    stack = [(block, block.successors()) for block in blocks[:1]]
    while stack:
        block, successors = stack[-1]
        if not successors:
            order.append(block)
            stack.pop()
        elif (label := successors.pop()) not in seen and label in by_label:
            seen.add(label)
            stack.append((by_label[label], by_label[label].successors()))
    return order[::-1]


def splice(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace spans that do not overlap, each given by its start, its end and its new text."""
    pieces: list[str] = []
    position = 0
    for start, end, new in sorted(edits):
        pieces += (text[position:start], new)
        position = end
    return "".join(pieces) + text[position:]
