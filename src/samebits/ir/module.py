"""Find the entities of a module. Each is parsed only when asked for, and the text is kept."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from samebits.errors import InputError, SamebitsError
from samebits.formats import Environment
from samebits.ir import attributes
from samebits.ir.body import Block, Statement, splice, split_body
from samebits.ir.literals import (
    GAP,
    NAME,
    NAME_LETTERS,
    STRING,
    bare_name,
    canonical_name,
    string_bytes,
)
from samebits.ir.parser import Parser
from samebits.ir.types import Kind, Type
from samebits.ir.values import Instruction, Value
from samebits.patterns import regex
from samebits.records import Struct, cached_property

_SKIPPED = rf"{STRING}|;[^\n]*"
_KEYWORD = (
    r"(?P<function>define|declare)(?![-\w$.:])"
    rf"|attributes{GAP}(?P<group>\#\d+){GAP}="
    rf"|(?:target{GAP})?(?P<setting>triple|datalayout|source_filename){GAP}="
    rf"|(?P<other>module{GAP}asm|uselistorder)"
)
# One match steps over all that begins no entity, which is quicker than a search at each letter.
_ENTITY = regex(
    rf"""(?:[^{NAME_LETTERS}%@!^";({{]++
        |\((?:[^()";]++|{STRING})*+\)|\{{(?:[^{{}}";]++|{STRING})*+\}}|[({{]
        |(?!de[cf]|attr|target|triple|datal|source_|module|usel|\$)[{NAME_LETTERS}]++
        |[%@!^]{NAME}(?!{GAP}=)|{_SKIPPED}|!(?=\{{))*+
    (?P<start>)(?:(?P<key>[%@!$^]{NAME}){GAP}=|{_KEYWORD}|[{NAME_LETTERS}]++|.|\Z)""",
    re.VERBOSE,
)
_FUNCTION_NAME = regex(rf"@{NAME}|{_SKIPPED}")
_BRACE = regex(rf'(?:[^(){{";]++|\([^()";]*+\)|{_SKIPPED})*+(.?)')
_CURLY = regex(rf'(?:[^{{}}";]++|\{{[^{{}}";]*+\}}|{_SKIPPED})*+(.?)')
_FIELD = regex(rf"(\w+): ({STRING}|[^,)]+)")


class Entity(NamedTuple):
    """What stands after an entity's `=`, and where."""

    text: str
    line: int


class Parameter(NamedTuple):
    type: Type
    name: str
    attributes: tuple[str, ...]


class Header(NamedTuple):
    words: tuple[str, ...]
    """Linkage, calling convention and the result's attributes."""
    result: Type
    parameters: tuple[Parameter, ...]
    attributes: dict[str, str]
    """The function's own, with its groups filled in."""


class Variable(NamedTuple):
    name: str
    type: Type
    initializer: Value | None
    address_space: int
    align: int
    words: tuple[str, ...]


@contextmanager
def _at_line(line: int) -> Iterator[None]:
    try:
        yield
    except SamebitsError as error:
        raise error.at(line=line) from None


class Function(Struct):
    """A definition, or a declaration, whose `body` is None. Offsets are into the module's text."""

    module: "Module"
    name: str
    line: int
    start: int
    end: int
    body_start: int | None = None

    @cached_property
    def body(self) -> str | None:
        """The text between the braces."""
        return None if self.body_start is None else self.module.text[self.body_start : self.end - 1]

    @cached_property
    def header(self) -> Header:
        end = self.end if self.body_start is None else self.body_start - 1
        parser = Parser(self.module.text[self.start : end])
        with _at_line(self.line):
            parser.take()
            words, result = parser.words_before_type(), parser.type()
            parser.take()
            parameters = tuple(_parameters(parser))
            return Header(words, result, parameters, self.module.attribute_table(_words(parser)))

    @cached_property
    def blocks(self) -> list[Block]:
        if self.body is None:
            return []
        line = self.line + self.module.text.count("\n", self.start, self.body_start)
        numbered = sum(parameter.name[1:].isdecimal() for parameter in self.header.parameters)
        return split_body(self.body, line, numbered)

    @property
    def statements(self) -> list[Statement]:
        return [statement for block in self.blocks for statement in block.statements]

    def edited_body(self, texts: Mapping[Statement, str]) -> str:
        """The body, with the text of these statements replaced."""
        edits = [(s.start, s.start + len(s.text), text) for s, text in texts.items()]
        return splice(self.body or "", edits)

    @cached_property
    def environment(self) -> Environment:
        with _at_line(self.line):
            return attributes.environment(self.header.attributes)

    @property
    def is_kernel(self) -> bool:
        conventions = ("ptx_kernel", "amdgpu_kernel")
        by_convention = any(word in conventions for word in self.header.words)
        return by_convention or self.name in self.module.annotated_kernels


class Module:
    """`functions` and `entities` are keyed by names with their sigils: `@f`, `%T`, `!3`, `#0`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.functions: dict[str, Function] = {}
        self.entities: dict[str, Entity] = {}
        position, line = 0, 1
        mark = self._next_entity(0)
        while mark:
            line += text.count("\n", position, mark.start("start"))
            position = mark.start("start")
            if mark["function"]:
                mark = self._add_function(mark, line)
                continue
            following = self._next_entity(mark.end())
            rest = text[mark.end() : following.start("start") if following else None]
            self.entities[canonical_name(mark[mark.lastgroup or 0])] = Entity(rest.strip(), line)
            mark = following

    def _next_entity(self, position: int) -> re.Match[str] | None:
        while position < len(self.text):
            mark = _ENTITY.match(self.text, position)
            assert mark
            if mark.lastgroup != "start":
                return mark
            position = mark.end()
        return None

    def _add_function(self, mark: re.Match[str], line: int) -> re.Match[str] | None:
        """Record the function that begins at `mark`, and give the entity after it."""
        text = self.text
        name = next((m for m in _FUNCTION_NAME.finditer(text, mark.end()) if m[0][0] == "@"), None)
        if name is None:
            raise InputError("the function has no name", line=line)
        function = Function(self, canonical_name(name[0]), line, mark.start("start"), name.end())
        self.functions[function.name] = function
        if mark["function"] == "define":
            with _at_line(line):
                function.body_start, function.end = _find_body(text, name.end())
        following = self._next_entity(function.end)
        if function.body_start is None:
            function.end = following.start("start") if following else len(text)
        return following

    @property
    def definitions(self) -> list[Function]:
        return [function for function in self.functions.values() if function.body_start]

    def with_bodies(self, bodies: "Mapping[Function, str]") -> str:
        """The module's text, with these functions' bodies replaced."""
        for function in bodies:
            vars(function).pop("blocks", None)  # or they would wait for the cycle collector
        edits = ((f.body_start or 0, f.end - 1, body) for f, body in bodies.items())
        return splice(self.text, edits)

    def setting(self, name: str) -> str:
        """The `triple`, `datalayout` or `source_filename`; empty if there is none."""
        return Parser(self.entities[name].text).peek()[1:-1] if name in self.entities else ""

    def attribute_table(self, words: list[str] | tuple[str, ...]) -> dict[str, str]:
        """Attributes by key, with groups such as `#0` filled in."""
        table: dict[str, str] = {}
        for word in words:
            if word.startswith("#") and word in self.entities:
                table |= _group(self.entities[word].text)
            else:
                table |= attributes.attribute_table([word])
        return table

    def resolve(self, type: Type) -> Type:
        """The definition of a named type; any other type as it is."""
        if type.kind is not Kind.NAMED:
            return type
        if type.text not in self.entities:
            raise InputError(f"the type {type} is not defined")
        parser = Parser(self.entities[type.text].text)
        with _at_line(self.entities[type.text].line):
            parser.expect("type")
            return parser.type()

    def parse(self, statement: Statement) -> Instruction:
        """Raises Unsupported for a valid instruction that GPU code has no use for."""
        try:
            instruction = Parser(statement.text).instruction()
            if instruction.opcode == "extractvalue":
                for index in instruction.indices:
                    instruction.type = _member(self.resolve(instruction.type), index)
        except SamebitsError as error:
            raise error.at(line=statement.line) from None
        return instruction

    def variable(self, name: str) -> Variable:
        """Parse the global variable `name`."""
        parser, words, space, align = Parser(self.entities[name].text), [""], 0, 0
        with _at_line(self.entities[name].line):
            while words[-1] not in ("global", "constant"):
                space = parser.address_space() or space
                words.append(parser.attribute())
            type = parser.type()
            initializer = parser.value(type) if parser.at_value() else None
            while parser.peek():
                align = parser.number() if parser.take() == "align" else align
        return Variable(name, type, initializer, space, align, tuple(words[1:]))

    @cached_property
    def annotated_kernels(self) -> frozenset[str]:
        """The functions that old-style `!nvvm.annotations` call kernels."""
        listing = self.entities.get("!nvvm.annotations", Entity("", 0)).text
        nodes = [self.entities[n].text for n in re.findall(r"!\d+", listing) if n in self.entities]
        names = (re.search(f"@{NAME}", node) for node in nodes if '!"kernel"' in node)
        return frozenset(canonical_name(name[0]) for name in names if name)

    def source_position(self, location: str) -> tuple[str, int] | None:
        """The file and line of the `!dbg` attachment `location`, past any inlined library code."""
        frames: dict[str, tuple[str, int] | None] = {}
        while location and location not in frames:
            fields = self._metadata_fields(location)
            frames[location] = self._frame(fields)
            location = fields.get("inlinedAt", "")
        known = list(filter(None, frames.values()))
        return next((frame for frame in known if frame[0] == known[-1][0]), None)

    def _frame(self, fields: dict[str, str]) -> tuple[str, int] | None:
        file = self._metadata_fields(self._metadata_fields(fields.get("scope", "")).get("file", ""))
        line = fields.get("line", "0")
        if "filename" not in file or not line.isdecimal() or not int(line):
            return None
        return string_bytes(file["filename"]).decode(errors="replace"), int(line)

    def _metadata_fields(self, name: str) -> dict[str, str]:
        return dict(_FIELD.findall(self.entities[name].text)) if name in self.entities else {}

    def find_function(self, name: str) -> Function | None:
        """Look a definition up by the name that people use for it."""
        return next((f for f in self.definitions if bare_name(f.name) == name), None)


def _find_body(text: str, position: int) -> tuple[int, int]:
    """The offsets just past the two braces of the function whose parameters begin at `position`."""
    depth = 0
    for opener in _BRACE.finditer(text, position):
        depth += (opener[1] == "(") - (opener[1] == ")")
        if opener[1] == "{" and not depth:
            for brace in _CURLY.finditer(text, opener.end()):
                depth += (brace[1] == "{") - (brace[1] == "}")
                if depth < 0:
                    return opener.end(), brace.end()
            break
    raise InputError("the function's body is missing or has no end")


@lru_cache(maxsize=256)
def _group(text: str) -> Mapping[str, str]:
    return attributes.attribute_table(_words(Parser(text)))


def _words(parser: Parser) -> list[str]:
    words = []
    while parser.peek():
        words.append(parser.attribute())
    return [word for word in words if word not in ("{", "}")]


def _parameters(parser: Parser) -> Iterator[Parameter]:
    parser.expect("(")
    number = 0
    while not parser.accept(")"):
        if parser.accept(",") or parser.accept("..."):
            continue
        type, words = parser.type(), []
        while (first := parser.peek()[:1]) not in (",", ")", "%"):
            words.append(parser.attribute())
        name = canonical_name(parser.take()) if first == "%" else f"%{number}"
        number += name[1:].isdecimal()
        yield Parameter(type, name, tuple(words))


def _member(type: Type, index: int) -> Type:
    if type.kind is Kind.ARRAY and type.element:
        return type.element
    if index >= len(type.fields):
        raise InputError(f"{type} has no member {index}")
    return type.fields[index]
