"""Read what the user gave us, and refuse at once what is not text or is too large.

Text leaves here without a byte-order mark and with `\\n` line ends, its lines numbered as before.
"""

import os
from typing import BinaryIO

from samebits.errors import InputError
from samebits.patterns import regex
from samebits.records import Record

MAX_BYTES = 64 << 20

SourceLike = str | bytes | os.PathLike[str]

_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_FILE_NAME = regex(r"[^\n;]*\.(ll|bc|ptx|s)")
_STRAY_BYTE = regex("[\udc80-\udcff]")


class Source(Record):
    content: str | bytes  # bytes only for bitcode
    name: str | None = None


class FileName(Record):
    """A path, for a command that is over too soon to be worth importing pathlib."""

    name: str

    def __fspath__(self) -> str:
        return self.name


def read_source(source: SourceLike | Source, name: str | None = None) -> Source:
    """A `str` is text, `bytes` are a file's content, and a path names a file."""
    if isinstance(source, Source):
        return source
    if isinstance(source, str):
        if _FILE_NAME.fullmatch(source):
            raise InputError(f"a str is the text itself; for a file, pass Path({source!r})")
        return read_source(source.encode(errors="surrogatepass"), name)
    if isinstance(source, bytes):
        try:
            return Source(_decode(source), name)
        except InputError as error:
            raise error.at(file=name) from None
    if not isinstance(source, os.PathLike):
        raise InputError(f"a source is a str, bytes or a Path, not {type(source).__name__}")
    path = os.fspath(source)
    try:
        with open(path, "rb") as stream:
            return read_stream(stream, name or path)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=path) from None


def read_stream(stream: BinaryIO, name: str) -> Source:
    return read_source(stream.read(MAX_BYTES + 1), name)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _decode(data: bytes) -> str | bytes:
    if len(data) > MAX_BYTES:
        raise InputError(f"the input is larger than the limit of {MAX_BYTES >> 20} MiB")
    if data.startswith(_BITCODE_MAGIC):
        return data
    text = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise InputError("the input is empty")
    if "\0" in text:
        message = "it holds a NUL byte, so it is neither UTF-8 text nor LLVM bitcode"
        raise InputError(message, line=line_at(text, text.index("\0")))
    # LLVM allows any byte in a comment or a string, and its escape means the same in both.
    return (
        text
        if text.isascii()
        else _STRAY_BYTE.sub(lambda byte: f"\\{ord(byte[0]) & 0xFF:02X}", text)
    )
