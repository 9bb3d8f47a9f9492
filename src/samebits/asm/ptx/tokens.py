"""PTX text as a stream of tokens that know their line. Scanning takes linear time."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from samebits.errors import InputError

MAX_NESTING = 64
END = ""

_T = TypeVar("_T")
_SUFFIX = r"\.\w+(?:::\w+)*"
_TOKEN = re.compile(
    rf"""
    (?P<skip> [ \t\r\f\v]+ | //[^\n]* | \#[ \t]*(?:line\b|\d)[^\n]* | @@DWARF[^\n]* )
  | (?P<lines> \n | /\*.*?\*/ )
  | (?P<token>
        (?:[A-Za-z_][\w$]* | [$%][\w$]+) (?:{_SUFFIX})*
      | (?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]) | \d+[eE][-+]\d+ | \d\w*
      | {_SUFFIX}
      | "(?:[^"\\\n]|\\.)*"
      | << | >> | <= | >= | == | != | && | \|\| | /(?!\*) | [-+*%&|^~!<>=?:;,@()\[\]{{}}]
    )
  | (?P<wrong> . )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_COMPLAINTS = {
    "/": "this comment is never closed",
    '"': "this string is never closed",
    "#": "a preprocessor directive: run the C preprocessor on the file first",
}


def is_word(token: str) -> bool:
    return token[:1].isalpha() or token[:1] in ("_", "$") or (token[:1] == "%" and token != "%")


def is_directive(token: str) -> bool:
    return token[:1] == "." and not token[1].isdigit()


class Tokens:
    """A cursor over the tokens of a text. Past the last one it yields `END`."""

    def __init__(self, text: str) -> None:
        self._source = text.removeprefix("\ufeff")
        self._tokens: list[str] = []
        self._lines: list[int] = []
        self._starts: list[int] = []
        self._depth = 0
        self.position = 0
        line = 1
        for match in _TOKEN.finditer(self._source):
            kind = match.lastgroup
            if kind == "token":
                self._tokens.append(match[0])
                self._lines.append(line)
                self._starts.append(match.start())
            elif kind == "lines":
                line += match[0].count("\n")
            elif kind == "wrong":
                message = _COMPLAINTS.get(match[0], f"unexpected character {match[0]!r}")
                raise InputError(message, line=line)
        self._tokens += [END, END]
        self._lines += [self._lines[-1] if self._lines else 1] * 2

    @property
    def current(self) -> str:
        return self._tokens[self.position]

    @property
    def following(self) -> str:
        return self._tokens[self.position + 1]

    @property
    def line(self) -> int:
        return self._lines[self.position]

    def take(self) -> str:
        token = self.current
        if token == END:
            self.fail("the text ends in the middle of a statement")
        self.position += 1
        return token

    def accept(self, token: str) -> bool:
        found = self._tokens[self.position] == token
        self.position += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.expected(f"`{token}`")

    def identifier(self) -> str:
        if not is_word(self.current) or "." in self.current:
            self.expected("a name")
        return self.take()

    def separated(self, item: Callable[[], _T], closer: str) -> list[_T]:
        """Items with commas between them, up to and including `closer`."""
        if self.accept(closer):
            return []
        items = [item()]
        while not self.accept(closer):
            if not self.accept(","):
                self.expected(f"`,` or `{closer}`")
            items.append(item())
        return items

    def skip_line(self) -> None:
        line = self.line
        while self.current != END and self.line == line:
            self.position += 1

    def skip_past(self, token: str) -> None:
        while self.take() != token:
            pass

    def text_since(self, position: int) -> str:
        """The source from the token at `position` up to the last one taken, on one line."""
        return " ".join(
            self._source[self._starts[position] : self._starts[self.position - 1]].split()
        )

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Bounds the parser's recursion."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            self.fail(f"nested more than {MAX_NESTING} deep")
        yield
        self._depth -= 1

    def expected(self, what: str) -> NoReturn:
        found = f"`{self.current[:40]}`" if self.current != END else "the end of the text"
        self.fail(f"expected {what}, found {found}")

    def fail(self, message: str) -> NoReturn:
        raise InputError(message, line=self.line)
