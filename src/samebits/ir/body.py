"""Split a function's body into blocks and statements, whatever its layout, without parsing them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise

from samebits.errors import InputError
from samebits.ir.literals import GAP, NAME, NAME_LETTERS, STRING, canonical_name
from samebits.patterns import regex

_TERMINATORS = frozenset(
    ("ret", "br", "switch", "indirectbr", "unreachable", "resume", "invoke", "callbr")
)
_UNNAMED = "|".join(
    (*sorted(_TERMINATORS), "store", "fence", "call", rf"(?:must|no)?tail\b{GAP}call")
)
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
_PLAIN_NAME = regex(rf"(%[{NAME_LETTERS}]++)")
_PRINTED_START = regex(rf"\n  (?=%[{NAME_LETTERS}]++ = |store |br |tail call void )")
_PRINTED_LABEL = regex(rf"\n\n([{NAME_LETTERS}]++):(?: ++;[^\n]*+)?\Z")
_LOCATION = regex(r',\s*!dbg\s+(!\d+)(?=[^"]*$)')
_LINE_END = "\n  "
HOLE = "\0"


class Statement:
    """An instruction or a debug record. `text` runs to the next one, comments and all."""

    __slots__ = ("line", "location", "name", "names", "opcode", "start", "template", "text")

    def __init__(
        self,
        name: str | None,
        opcode: str,
        line: int,
        start: int,
        text: str,
        names: list[str],
        template: str,
        location: str,
    ) -> None:
        self.name = name
        self.opcode = opcode
        self.line = line
        self.start = start
        self.text = text
        self.names = names
        """Every local name that it mentions: its own, and labels and type names too."""
        self.template = template
        """Its code with a HOLE for each name, and no location. Unrolled code has only a few."""
        self.location = location
        """Its `!dbg`, as in `!7`, or empty."""

    @property
    def is_debug_record(self) -> bool:
        return self.opcode.startswith("#")

    @property
    def is_debug(self) -> bool:
        """A debug record, or the call that stood for one up to LLVM 18."""
        if "dbg" not in self.template:
            return False
        return self.is_debug_record or (not self.name and self.callee.startswith("@llvm.dbg."))

    @property
    def callee(self) -> str:
        """With its `@`. Empty unless it is a direct `call`."""
        found = self.opcode == "call" and _CALLEE.match(self.text)
        return canonical_name(found[1]) if found else ""

    def in_its_lines(self, code: str) -> str:
        """`code`, which has no line end, as a replacement that keeps every line's number."""
        return code + "\n" * self.text.count("\n") + "  "

    def uses(self) -> list[str]:
        """Its names but for its own."""
        return self.names[1:] if self.name else self.names


class Block:
    def __init__(self, label: str) -> None:
        self.label = label
        """With its `%`, as a branch names it."""
        self.statements: list[Statement] = []

    def successors(self) -> list[str]:
        if not self.statements:
            return []
        last = self.statements[-1]
        named = zip(last.template.split(HOLE), last.names, strict=False)
        return [name for before, name in named if before.rstrip().endswith("label")]


def split_body(body: str, line: int, next_number: int) -> list[Block]:
    """`body` stands between the braces and begins on `line`; unnamed blocks get their numbers."""
    splitter = _Splitter(next_number)
    start = 0
    for printed in _printed_lines(body):
        text = printed + _LINE_END
        # Most lines that LLVM prints are one statement, which their template shows without a scan.
        label = "\n" in printed and _PRINTED_LABEL.search(printed)
        code, _, location = (printed[: label.start()] if label else printed).partition(", !dbg ")
        pieces = _PLAIN_NAME.split(code)
        is_plain = "\n" not in code and (not location or location[1:].isdecimal())
        opcode, template = _sole_statement(HOLE.join(pieces[::2])) if is_plain else ("", "")
        if opcode and splitter.open and (label or opcode not in _TERMINATORS):
            name, own = None if pieces[0] else pieces[1], text[: label.start(1)] if label else text
            splitter.open.statements.append(
                Statement(name, opcode, line, start, own, pieces[1::2], template, location)
            )
            line += 1
            if label:
                splitter.start_block(f"%{label[1]}")
                line += 2
        else:
            splitter.scan(body[start : start + len(text)], line, start)
            line += text.count("\n")
        start += len(text)
    return splitter.blocks


def _printed_lines(body: str) -> list[str]:
    """The body, cut at the line ends that a statement surely follows."""
    may_cut_a_string = "\n" in "".join(body.split('"')[1::2])
    lines = [body] if may_cut_a_string else _PRINTED_START.split(body)
    lines[-1] += "\n"  # No line end follows it, so it must be scanned.
    return lines


@lru_cache(maxsize=4096)
def _sole_statement(template: str) -> tuple[str, str]:
    """Its opcode, if the line is one statement with no comment or quoted name; and the one copy
    of its template."""
    code = "".join(template.split('"')[::2])
    has_odd_string = template.count('"') % 2 or code.count(HOLE) < template.count(HOLE)
    if has_odd_string or ";" in code or "%" in code or "!dbg" in code:
        return "", template
    marks = _marks(template.replace(HOLE, "%x"))
    is_sole = len(marks) == 1 and not marks[0].start(1) and not marks[0]["label"]
    return _opcode(marks[0]) if is_sole else "", template


def _marks(text: str) -> list[re.Match[str]]:
    """The starts of its statements, and its labels."""
    marks, depth = [], 0
    for mark in _MARK.finditer(text):
        sign, name, _, label, unnamed = mark.groups()
        if not depth and (name or label or unnamed):
            marks.append(mark)
        depth += (sign == "(") - (sign == ")")
    return marks


def _opcode(mark: re.Match[str]) -> str:
    return mark["opcode"] if mark["name"] else mark["unnamed"].split()[-1]


class _Splitter:
    def __init__(self, next_number: int) -> None:
        self.blocks: list[Block] = []
        self.open: Block | None = None
        """The last block, until it has its terminator."""
        self._first_number = next_number

    def scan(self, text: str, line: int, offset: int) -> None:
        """Add the blocks and statements of a part of the body, in any layout."""
        marks = _marks(text)
        starts = [mark.start(1) for mark in marks]
        line += text.count("\n", 0, starts[0] if marks else 0)
        if marks and not self.blocks and re.sub(r";[^\n]*", "", text[: starts[0]]).strip():
            raise InputError("expected an instruction or a label", line=line)
        for mark, (start, end) in zip(marks, pairwise([*starts, len(text)]), strict=True):
            if mark["label"]:
                self.start_block(canonical_name(f"%{mark['label']}"))
            else:
                name = mark["name"] and canonical_name(mark["name"])
                own = text[start:end]
                self._add(Statement(name, _opcode(mark), line, offset + start, own, *_parts(own)))
            line += text.count("\n", start, end)

    def _add(self, statement: Statement) -> None:
        block = self.open or self.start_block(f"%{self._next_number()}")
        block.statements.append(statement)
        if statement.opcode in _TERMINATORS:
            self.open = None

    def start_block(self, label: str) -> Block:
        self.open = Block(label)
        self.blocks.append(self.open)
        return self.open

    def _next_number(self) -> int:
        for block in reversed(self.blocks):
            for name in (*(each.name for each in reversed(block.statements)), block.label):
                if name and name[1:].isdecimal() and len(name) < 20:
                    return int(name[1:]) + 1
        return self._first_number


def _parts(text: str) -> tuple[list[str], str, str]:
    """A statement's names, template and location."""
    names = []
    pieces = _LOCAL.split(text)
    for index in range(1, len(pieces), 2):
        if pieces[index][0] == "%":
            names.append(canonical_name(pieces[index]))
            pieces[index] = HOLE
        elif pieces[index][0] == ";":
            pieces[index] = ""
    template = "".join(pieces).rstrip()
    if location := _LOCATION.search(template):
        return names, template.replace(location[0], ""), location[1]
    return names, template, ""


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
    pieces = _LOCAL.split(text) if new_names else [text]
    found = pieces[1::2]
    pieces[1::2] = map(new_names.get, map(canonical_name, found) if '%"' in text else found, found)
    return "".join(pieces)


def splice(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace spans that do not overlap, each given by its start, its end and its new text."""
    pieces: list[str] = []
    position = 0
    for start, end, new in sorted(edits):
        if start != position:
            pieces.append(text[position:start])
        pieces.append(new)
        position = end
    return "".join(pieces) + text[position:]
