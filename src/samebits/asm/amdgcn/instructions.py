"""Read one line of AMDGCN: a mnemonic, its operands and its modifiers.

Any well-formed mnemonic is accepted; whether it means something is for the model to say.
"""

import re
from functools import lru_cache
from types import MappingProxyType

from samebits.asm.amdgcn import syntax
from samebits.asm.amdgcn.syntax import Instruction, Modifier, Operand, Register, Symbol
from samebits.errors import InputError
from samebits.patterns import regex

MAX_LINE_LENGTH = 4096

_MNEMONIC = regex(r"([a-z][a-z0-9_]*?)(?:_(e32|e64_dpp|e64|sdwa|dpp))?")
_REGISTER = regex(
    r"(v|s|a|acc|ttmp)(?:(\d{1,6})|\[(\d{1,6})(?::(\d{1,6}))?\])(?:\.([lh]))?", re.ASCII
)
_INTEGER = regex(r"[-+]?(?:0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,128}|\d{1,40})", re.ASCII)
_REAL = regex(r"[-+]?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?", re.ASCII)
_WRAPPED = regex(r"(neg|abs|sext|lit|lit64)\((.*)\)")
_KEYED = regex(r"([a-z_][a-z0-9_]*):(.+)")
_SPACED_OPERATOR = regex(r"\s*([+*&:]|<<|>>)\s*|\s+([-|])\s+")
_PLAIN_WORD = r"-?\|?\w[\w.]*+(?::\w+|:?\[[\d:,]+\])?\|?"
_PLAIN_WORDS = regex(rf"{_PLAIN_WORD}(?:, {_PLAIN_WORD})*+(?: {_PLAIN_WORD})*+")
"""Operands and then modifiers, spaced as LLVM prints them."""
_PIECE = regex(r"[\[(]|[\])]|,|\s+|[^\[\](),\s]+")

_REGISTER_COUNTS = {"v": 1024, "a": 256, "acc": 256, "s": 106, "ttmp": 16}
_PAIRS = {
    "vcc": syntax.VCC,
    "exec": syntax.EXEC,
    "flat_scratch": syntax.FLAT_SCRATCH,
    "xnack_mask": syntax.XNACK_MASK,
}
_NAMED_REGISTERS = {
    "m0": Register("s", syntax.M0),
    "null": Register("s", syntax.NULL),
    **{name: Register("s", first, 2) for name, first in _PAIRS.items()},
    **{f"{name}_lo": Register("s", first) for name, first in _PAIRS.items()},
    **{f"{name}_hi": Register("s", first + 1) for name, first in _PAIRS.items()},
}


def parse_instruction(text: str, line: int = 0, *, inline: bool = False) -> Instruction:
    if len(text) > MAX_LINE_LENGTH:
        raise InputError(f"an instruction is longer than {MAX_LINE_LENGTH} characters", line=line)
    first, paired, second = text.partition("::")
    try:
        dual = Instruction(*_parts(second.strip()), line, text, None, inline) if paired else None
        return Instruction(*_parts(first.strip()), line, text, dual, inline)
    except InputError as error:
        raise error.at(line=line) from None


def parse_integer(text: str) -> int | None:
    """An integer in any base that the assembler reads, or None."""
    if not _INTEGER.fullmatch(text):
        return None
    digits = text.lstrip("+-")
    if digits[0] == "0" and digits.isdigit():
        return int(text, 8) if max(digits) < "8" else None
    return int(text, 0)


@lru_cache(maxsize=1 << 14)
def _parts(text: str) -> tuple[str, str, tuple[Operand, ...], MappingProxyType[str, Modifier]]:
    name, *rest = text.split(None, 1) or [""]
    mnemonic = _MNEMONIC.fullmatch(name.lower())
    if not mnemonic:
        raise InputError(f"'{name}' is not an instruction")
    operands: list[Operand] = []
    modifiers: dict[str, Modifier] = {}
    for word, after_comma in _words(rest[0]) if rest else ():
        if keyed := _KEYED.fullmatch(word):
            modifiers[keyed[1]] = _modifier_value(keyed[2])
        elif after_comma:
            operands.append(_operand(word))
        else:
            modifiers[word] = 1
    return mnemonic[1], mnemonic[2] or "", tuple(operands), MappingProxyType(modifiers)


def _words(text: str) -> list[tuple[str, bool]]:
    """Split outside brackets. A word that starts the list or follows a comma may be an operand."""
    if _PLAIN_WORDS.fullmatch(text):
        listed, *modifiers = text.replace(", ", ",\t").split(" ")
        return [(word, True) for word in listed.split(",\t")] + [(m, False) for m in modifiers]
    words: list[tuple[str, bool]] = []
    word, depth, after_comma = "", 0, True
    for piece in _PIECE.findall(_SPACED_OPERATOR.sub(r"\1\2", text) + " "):
        if depth == 0 and (piece == "," or piece.isspace()):
            if word:
                words.append((word, after_comma))
                word, after_comma = "", False
            if piece == ",":
                if after_comma:
                    raise InputError("an operand is missing before a comma")
                after_comma = True
        elif not piece.isspace():
            depth += (piece in "[(") - (piece in "])")
            if depth < 0:
                break
            word += piece
    if depth:
        raise InputError("brackets do not match")
    return words


def _modifier_value(text: str) -> Modifier:
    if text[0] == "[" and text[-1] == "]":
        items = [parse_integer(item) for item in text[1:-1].split(",")]
        numbers = tuple(item for item in items if item is not None)
        return numbers if len(numbers) == len(items) else text
    number = parse_integer(text)
    return text if number is None else number


@lru_cache(maxsize=1 << 12)
def _operand(text: str) -> Operand:
    marks: set[str] = set()
    while (number := _number(text)) is None:
        if wrapped := _WRAPPED.fullmatch(text):
            mark, text = wrapped[1], wrapped[2]
        elif text.startswith("-"):
            mark, text = "neg", text[1:]
        elif len(text) > 1 and text[0] == text[-1] == "|":
            mark, text = "abs", text[1:-1]
        else:
            break
        if mark in marks or (mark == "neg" and "abs" in marks) or not text:
            raise InputError("an operand's modifiers are malformed")
        marks.add(mark)
    value = number if number is not None else _register(text) or Symbol(text)
    return Operand(value, "neg" in marks, "abs" in marks, "sext" in marks)


def _number(text: str) -> int | float | None:
    return float(text) if _REAL.fullmatch(text) else parse_integer(text)


def _register(text: str) -> Register | None:
    found = _REGISTER.fullmatch(text)
    if not found:
        return _NAMED_REGISTERS.get(text)
    first = int(found[2] or found[3])
    last = int(found[4] or first)
    if not first <= last < _REGISTER_COUNTS[found[1]]:
        raise InputError(f"there is no register {text}")
    size = last - first + 1
    if found[5]:
        if found[1] != "v" or size != 1:
            raise InputError(f"only a single vector register has halves: {text}")
        return Register("v", first, 1, "h" if found[5] == "h" else "l")
    if found[1] in ("s", "ttmp"):
        return Register("s", first + (syntax.TTMP if found[1] == "ttmp" else 0), size)
    return Register("v" if found[1] == "v" else "a", first, size)
