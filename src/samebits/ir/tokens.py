"""A cursor over the tokens of one statement, which reads types and attributes."""

from samebits.errors import InputError
from samebits.ir import types
from samebits.ir.literals import NAME, STRING, canonical_name
from samebits.ir.types import Type
from samebits.patterns import regex

MAX_NESTING = 100
MAX_LANES = 1 << 16

_TOKEN = regex(
    rf";[^\n]*|([%@!#$]{NAME}|c?{STRING}|[-+]s?nan\(\w+\)|[-+\w$.]+|\S)",
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_NESTING = dict.fromkeys(_CLOSERS, 1) | dict.fromkeys(_CLOSERS.values(), -1)
_OTHER_TYPES = ("void", "label", "metadata", "token", "fp128", "x86_fp80", "ppc_fp128", "x86_amx")
_SIMPLE_TYPES = {
    type.text: type
    for type in (
        *(types.HALF, types.BFLOAT, types.FLOAT, types.DOUBLE),
        *(types.I1, types.I8, types.I16, types.I32, types.I64),
        *map(types.other, _OTHER_TYPES),
    )
}
_INTEGER_TYPE = regex(r"[ib][1-9]\d{0,6}")
_WORDS_WITH_NUMBER = ("align", "cc")


class Tokens:
    """Reading past the end gives the empty token, which nothing accepts."""

    def __init__(self, text: str) -> None:
        self.items: list[str] = [*filter(None, _TOKEN.findall(text)), "", ""]
        self.position = 0
        self.depth = 0

    def peek(self, ahead: int = 0) -> str:
        return self.items[self.position + ahead]

    def take(self) -> str:
        token = self.items[self.position]
        if not token:
            raise InputError("the statement ends too early")
        self.position += 1
        return token

    def accept(self, token: str) -> bool:
        if self.items[self.position] != token:
            return False
        self.position += 1
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(repr(token))

    def unexpected(self, wanted: str) -> InputError:
        found = repr(self.peek()[:40]) if self.peek() else "the end of the statement"
        return InputError(f"expected {wanted}, found {found}")

    def number(self) -> int:
        token = self.peek()
        if not (token.isascii() and token.isdigit() and len(token) <= 20):
            raise self.unexpected("a number")
        return int(self.take())

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise InputError(f"types and constants may nest {MAX_NESTING} deep at most")

    def group(self) -> str:
        """Take a bracketed group whole."""
        start, depth = self.position, 0
        while True:
            token = self.take()
            depth += _NESTING.get(token, 0)
            if depth <= 0:
                inner = " ".join(self.items[start + 1 : self.position - 1])
                return f"{self.items[start]}{inner}{token}"

    def attribute(self) -> str:
        """Take one keyword with its argument: `align 4`, `range(i32 0 , 8)`, `"a"="b"`."""
        word = self.take()
        following = self.items[self.position]
        if following == "(":
            return word + self.group()
        if word in _WORDS_WITH_NUMBER:
            return f"{word} {self.number()}"
        return word + self.take() + self.take() if following == "=" else word

    def at_type(self) -> bool:
        token = self.peek()
        return (
            token in _SIMPLE_TYPES
            or token in ("<", "[", "{", "ptr", "target")
            or token.startswith("%")
            or _INTEGER_TYPE.fullmatch(token) is not None
        )

    def words_before_type(self) -> tuple[str, ...]:
        words = []
        while not self.at_type():
            words.append(self.attribute())
        return tuple(words)

    def address_space(self) -> int:
        if not self.accept("addrspace"):
            return 0
        self.expect("(")
        space = self.number()
        self.expect(")")
        return space

    def type(self) -> Type:
        """Read a type. Typed pointers become `ptr`, and a function type becomes its result."""
        type = _SIMPLE_TYPES.get(self.items[self.position])
        if type is None:
            self.descend()
            type = self._compound_type()
            self.depth -= 1
        else:
            self.position += 1
        while (token := self.items[self.position]) in ("*", "addrspace", "("):
            if token == "(":
                self.group()
            else:
                type = types.pointer(self.address_space())
                self.expect("*")
        return type

    def _compound_type(self) -> Type:
        if not self.at_type():
            raise self.unexpected("a type")
        token = self.take()
        if token == "ptr":
            return types.pointer(self.address_space())
        if token == "target":
            return types.other(token + self.group())
        if token == "{":
            return types.struct(self._fields())
        if token == "<" and self.accept("{"):
            packed = types.struct(self._fields(), packed=True)
            self.expect(">")
            return packed
        if token in ("<", "["):
            count = self.number()
            self.expect("x")
            element = self.type()
            self.expect(_CLOSERS[token])
            if token == "[":
                return types.array(count, element)
            if not 0 < count <= MAX_LANES:
                raise InputError(f"a vector has 1 to {MAX_LANES} lanes, not {count}")
            return types.vector(count, element)
        if token[0] == "%":
            return types.named(canonical_name(token))
        return types.integer(int(token[1:])) if token[0] == "i" else types.other(token)

    def _fields(self) -> tuple[Type, ...]:
        fields: list[Type] = []
        while not self.accept("}"):
            if fields:
                self.expect(",")
            fields.append(self.type())
        return tuple(fields)
