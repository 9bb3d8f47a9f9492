"""Literals and constant expressions, evaluated as PTX ISA 4.5 says: in 64 bits, C's precedence."""

import operator
import re
import struct
from collections.abc import Callable
from typing import Any

from samebits.asm.ptx.syntax import Float, Integer
from samebits.asm.ptx.tokens import Tokens

Constant = Integer | Float

_MASK = (1 << 64) - 1
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, row in enumerate(_LEVELS) for symbol in row.split()}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9]\d{0,19})(U?)")
_HEX_FLOAT = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_DECIMAL_FLOAT = re.compile(r"(\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+")


def constant(tokens: Tokens) -> Constant:
    """Read one constant expression."""
    value = _binary(tokens, 0)
    if not tokens.accept("?"):
        return value
    with tokens.nested():
        first = constant(tokens)
        tokens.expect(":")
        second = constant(tokens)
    chosen = first if _as_integer(tokens, value).value else second
    if isinstance(chosen, Float):
        return chosen
    unsigned = _as_integer(tokens, first).unsigned or _as_integer(tokens, second).unsigned
    return _wrap(chosen.value, unsigned)


def integer(tokens: Tokens) -> int:
    """Read a constant expression that must be an integer."""
    return _as_integer(tokens, constant(tokens)).value


def literal(tokens: Tokens) -> Constant:
    """Read one number, with no operator."""
    token = tokens.current
    value: Constant
    if token == "WARP_SZ":
        value = Integer(32)
    elif _HEX_FLOAT.fullmatch(token):
        value = Float(int(token[2:], 16), 4 * len(token[2:]))
    elif match := _INTEGER.fullmatch(token):
        digits = match[1]
        number = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
        if number > _MASK:
            tokens.fail("this constant does not fit in 64 bits")
        value = Integer(number, bool(match[2]) or number >> 63 != 0)
    elif _DECIMAL_FLOAT.fullmatch(token):
        value = _from_double(float(token))
    else:
        tokens.expected("a number")
    tokens.take()
    return value


def _binary(tokens: Tokens, level: int) -> Constant:
    left = _unary(tokens)
    while _PRECEDENCE.get(tokens.current, -1) >= level:
        symbol = tokens.take()
        with tokens.nested():
            right = _binary(tokens, _PRECEDENCE[symbol] + 1)
        if isinstance(left, Integer) and isinstance(right, Integer):
            left = _integer_operation(tokens, symbol, left, right)
        else:
            left = _float_operation(tokens, symbol, left, right)
    return left


def _unary(tokens: Tokens) -> Constant:
    if tokens.current not in ("(", "+", "-", "!", "~"):
        return literal(tokens)
    symbol = tokens.take()
    with tokens.nested():
        if symbol == "(" and tokens.current in (".s64", ".u64"):
            symbol = tokens.take()
            tokens.expect(")")
        value = constant(tokens) if symbol == "(" else _unary(tokens)
    if symbol == "(":
        tokens.expect(")")
    if symbol in ("(", "+"):
        return value
    if symbol == "-" and isinstance(value, Float):
        return Float(value.bits ^ 1 << value.width - 1, value.width)
    number = _as_integer(tokens, value)
    if symbol == "-":
        return _wrap(-number.value, number.unsigned)
    if symbol == "!":
        return Integer(int(number.value == 0))
    return _wrap(~number.value if symbol == "~" else number.value, symbol != ".s64")


def _integer_operation(tokens: Tokens, symbol: str, left: Integer, right: Integer) -> Integer:
    if symbol in ("<<", ">>"):
        count = min(right.value & _MASK, 64)
        return _wrap(left.value << count if symbol == "<<" else left.value >> count, left.unsigned)
    unsigned = left.unsigned or right.unsigned or symbol == "%"
    a, b = _wrap(left.value, unsigned).value, _wrap(right.value, unsigned).value
    if symbol in _COMPARISONS:
        return Integer(int(_COMPARISONS[symbol](a, b)))
    if symbol in ("&&", "||"):
        return Integer(int(bool(a and b if symbol == "&&" else a or b)))
    if symbol in ("/", "%"):
        if b == 0:
            tokens.fail("a constant is divided by zero")
        quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
        return _wrap(quotient if symbol == "/" else a % b, unsigned)
    return _wrap((_BITWISE.get(symbol) or _ARITHMETIC[symbol])(a, b), unsigned)


def _float_operation(tokens: Tokens, symbol: str, left: Constant, right: Constant) -> Constant:
    a, b = _to_double(tokens, left), _to_double(tokens, right)
    if symbol in _COMPARISONS:
        return Integer(int(_COMPARISONS[symbol](a, b)))
    if symbol not in _ARITHMETIC:
        tokens.fail(f"`{symbol}` needs integers")
    if symbol == "/" and b == 0:
        tokens.fail("a constant is divided by zero")
    return _from_double(_ARITHMETIC[symbol](a, b))


def _to_double(tokens: Tokens, value: Constant) -> float:
    if not isinstance(value, Float) or value.width != 64:
        tokens.fail("a constant expression must be all integers or all doubles")
    return float(struct.unpack("<d", value.bits.to_bytes(8, "little"))[0])


def _from_double(value: float) -> Float:
    return Float(int.from_bytes(struct.pack("<d", value), "little"))


def _as_integer(tokens: Tokens, value: Constant) -> Integer:
    if not isinstance(value, Integer):
        tokens.fail("expected an integer, found a floating-point constant")
    return value


def _wrap(value: int, unsigned: bool) -> Integer:
    value &= _MASK
    return Integer(value if unsigned or value >> 63 == 0 else value - (1 << 64), unsigned)
