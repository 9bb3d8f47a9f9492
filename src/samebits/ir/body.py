"""Split a function's body into blocks and statements, whatever its layout, without parsing them."""

import re
from collections.abc import Iterable, Mapping

from samebits.errors import InputError
from samebits.ir.literals import GAP, NAME, NAME_LETTERS, STRING, canonical_name
from samebits.patterns import regex

_TERMINATORS = ("ret", "br", "switch", "indirectbr", "unreachable", "resume", "invoke", "callbr")
_UNNAMED = "|".join((*_TERMINATORS, "store", "fence", "call", rf"(?:must|no)?tail\b{GAP}call"))
_ENDS = rf"(?![{NAME_LETTERS}])"
_STARTER = rf"(?:{_UNNAMED}|\#dbg_\w+){_ENDS}"
_SIGNS = rf'[^{NAME_LETTERS}%@!\#"();]*+'
# One match steps over all that begins nothing, which is quicker than a search at each letter.
_MARK = regex(
    rf"""{_SIGNS}(?:(?:%{NAME}(?!{GAP}=)|(?!{_STARTER})[{NAME_LETTERS}\#]++(?!:)|[@!]{NAME}?
        |\([^()";]*+\)|{STRING}(?!:)|;[^\n]*+){_SIGNS})*
    (?P<mark>(?P<name>%{NAME}){GAP}={GAP}(?:(?:must|no)?tail\b{GAP})?(?P<opcode>\w*)
        |(?P<label>{NAME}):|(?P<unnamed>{_STARTER})|.|\Z)""",
    re.VERBOSE,
)
_LOCAL = regex(rf"(%{NAME}|{STRING}|;[^\n]*)")
"""Strings and comments match too, so that no name is found inside them."""
_CALLEE = regex(rf'(?:[^@";]++|{STRING}|;[^\n]*+)*+(@{NAME}){GAP}\(')


class Statement:
    """An instruction or a debug record. `text` runs to the next one, comments and all."""

    __slots__ = ("_pieces", "line", "name", "opcode", "start", "text")

    def __init__(
        self, name: str | None, opcode: str, line: int, start: int, text: str = ""
    ) -> None:
        self.name = name
        self.opcode = opcode
        self.line = line
        self.start = start
        self.text = text
        self._pieces: list[str] | None = None

    @property
    def is_debug_record(self) -> bool:
        return self.opcode.startswith("#")

    @property
    def is_debug(self) -> bool:
        """A debug record, or the call that stood for one up to LLVM 18."""
        return self.is_debug_record or (not self.name and self.callee.startswith("@llvm.dbg."))

    @property
    def callee(self) -> str:
        """With its `@`. Empty unless it is a direct `call`."""
        found = self.opcode == "call" and _CALLEE.match(self.text)
        return canonical_name(found[1]) if found else ""

    def in_its_lines(self, code: str) -> str:
        """`code`, which has no line end, as a replacement that keeps every line's number."""
        return code + "\n" * self.text.count("\n") + "  "

    def names(self) -> list[str]:
        """Every local name that it mentions: its own, and labels and type names too."""
        return (self._pieces or self._split())[1::2]

    def between_names(self) -> list[str]:
        """The text around its names, without comments."""
        return (self._pieces or self._split())[::2]

    def uses(self) -> list[str]:
        """Its names but for its own."""
        return (self._pieces or self._split())[3 if self.name else 1 :: 2]

    def _split(self) -> list[str]:
        pieces = self._pieces = _LOCAL.split(self.text)
        if '"' in self.text or ";" in self.text:
            merged = self._pieces = pieces[:1]
            for found, after in zip(pieces[1::2], pieces[2::2], strict=True):
                if found[0] == "%":
                    merged += canonical_name(found), after
                else:
                    merged[-1] += after if found[0] == ";" else found + after
        return self._pieces


class Block:
    def __init__(self, label: str) -> None:
        self.label = label
        """With its `%`, as a branch names it."""
        self.statements: list[Statement] = []

    def successors(self) -> list[str]:
        if not self.statements:
            return []
        last = self.statements[-1]
        named = zip(last.between_names(), last.names(), strict=False)
        return [name for before, name in named if before.rstrip().endswith("label")]


def split_body(body: str, line: int, next_number: int) -> list[Block]:
    """`body` stands between the braces and begins on `line`; unnamed blocks get their numbers."""
    blocks: list[Block] = []
    last: Statement | None = None
    depth = counted = 0
    ended = True
    for mark in _MARK.finditer(body):
        sign, name, opcode, label, unnamed = mark.groups()
        if depth or not (name or label or unnamed):
            depth += (sign == "(") - (sign == ")")
            continue
        start = mark.start(1)
        line += body.count("\n", counted, start)
        counted = start
        if last:
            last.text = body[last.start : start]
        elif not blocks and re.sub(r";[^\n]*", "", body[:start]).strip():
            raise InputError("expected an instruction or a label", line=line)
        if label:
            name = canonical_name(f"%{label}")
            blocks.append(Block(name))
            last, ended = None, False
        else:
            if ended:
                blocks.append(Block(f"%{next_number}"))
                next_number += 1
            name, opcode = (canonical_name(name), opcode) if name else (None, unnamed.split()[-1])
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


def renamed(text: str, new_names: Mapping[str, str]) -> str:
    """The text with these local names replaced."""
    pieces = _LOCAL.split(text)
    pieces[1::2] = [new_names.get(canonical_name(found), found) for found in pieces[1::2]]
    return "".join(pieces)


def splice(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace spans that do not overlap, each given by its start, its end and its new text."""
    pieces: list[str] = []
    position = 0
    for start, end, new in sorted(edits):
        pieces += (text[position:start], new)
        position = end
    return "".join(pieces) + text[position:]
