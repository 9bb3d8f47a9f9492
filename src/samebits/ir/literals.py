"""Names, strings and numbers as LLVM 14 to 24 spell them, and our spelling, which all accept."""

import re
from fractions import Fraction
from functools import lru_cache

from samebits.formats import F64, Format
from samebits.ir.types import Type
from samebits.patterns import regex

STRING = r'"[^"]*"'
GAP = r"\s*+(?:;[^\n]*+\s*+)*"
"""What may stand between two tokens."""
NAME_LETTERS = r"-0-9A-Za-z_$."
NAME = rf"(?:[{NAME_LETTERS}]++|{STRING})"
OPERAND = rf"(?:%{NAME}|<[^<>]*>|splat \([^()]*\)|[-+\w.]++(?! ?\())"
"""A local name, or a constant scalar or vector that is no expression."""

_PLAIN_NAME = regex(r"[-a-zA-Z$._][-\w$.]*", re.ASCII)
_ESCAPE = regex(rb"\\(\\|[0-9a-fA-F]{2})")
_NAN = regex(r"([-+])(qnan|s?nan)(?:\((0x[0-9a-fA-F]+)\))?")
_HEX_16 = {"f16": "0xH", "bf16": "0xR"}


def canonical_name(token: str) -> str:
    """`%"x"` and `%x` are one name; give it without needless quotes."""
    if token[-1] == '"' and _PLAIN_NAME.fullmatch(token, 2, len(token) - 1):
        return token[0] + token[2:-1]
    return token


def string_bytes(quoted: str) -> bytes:
    def unescape(match: re.Match[bytes]) -> bytes:
        return b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)])

    return _ESCAPE.sub(unescape, quoted[1:-1].encode(errors="surrogateescape"))


def bare_name(name: str) -> str:
    """A name as people write it: no sigil, quotes or escapes."""
    return string_bytes(name[1:]).decode(errors="replace") if name[-1] == '"' else name[1:]


@lru_cache(maxsize=4096)
def float_bits(literal: str, format: Format) -> int:
    """The bits of a floating-point literal. Raises ValueError if it is none."""
    if literal.startswith(("f0x", "0xH", "0xR")):
        return int(literal[3:], 16) & (2 * format.sign_mask - 1)
    if literal.startswith("0x") and "." not in literal:
        return format.convert(int(literal, 16), F64)
    if nan := _NAN.fullmatch(literal):
        sign = format.sign_mask if nan[1] == "-" else 0
        quiet = 0 if nan[2] == "snan" else format.quiet_bit
        return sign | format.infinity | quiet | int(nan[3] or "0", 16) & format.fraction_mask
    value = float.fromhex(literal) if "x" in literal else float(literal)
    if value and abs(value) != float("inf") and "x" not in literal:
        # Going through a double would round twice.
        return format.encode(Fraction(literal))
    return format.encode(value)


@lru_cache(maxsize=4096)
def spell_scalar(type: Type, bits: int) -> str:
    """An integer or floating-point constant, without its type."""
    if type.format is None:
        if type.bits == 1:
            return "true" if bits else "false"
        return str(bits - (bits >> (type.bits - 1) << type.bits))
    if prefix := _HEX_16.get(type.format.name):
        return f"{prefix}{bits:04X}"
    return f"0x{F64.convert(bits, type.format):016X}"
