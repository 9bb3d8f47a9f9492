"""Reads instructions and their operands."""

from dataclasses import replace

from samebits.asm.ptx.constants import constant, integer
from samebits.asm.ptx.syntax import (
    Address,
    Arguments,
    Element,
    Instruction,
    Integer,
    Name,
    Operand,
    Pair,
    Scope,
    Vector,
)
from samebits.asm.ptx.tokens import Tokens, is_directive, is_word


def instruction(tokens: Tokens, scope: Scope) -> Instruction:
    position, line = tokens.position, tokens.line
    guard = _name(tokens) if tokens.accept("@") else None
    if not tokens.current[:1].isalpha():
        tokens.expected("an instruction")
    mnemonic = tokens.take()
    while is_directive(tokens.current):
        mnemonic += tokens.take()
    opcode, *modifiers = mnemonic.split(".")
    read = _call_operand if opcode == "call" else _operand_or_pair
    operands = tokens.separated(lambda: read(tokens), ";")
    text = tokens.text_since(position)
    return Instruction(
        opcode, tuple(modifiers), tuple(operands), guard, line, text, scope, position
    )


def offset(tokens: Tokens) -> int:
    """The `+ 8` or `- 8` after a name, if there is one."""
    return integer(tokens) if tokens.current in ("+", "-") else 0


def is_name(token: str) -> bool:
    return is_word(token) and token != "WARP_SZ"


def _call_operand(tokens: Tokens) -> Operand:
    if tokens.accept("("):
        return Arguments(tuple(tokens.separated(lambda: _operand(tokens), ")")))
    return _operand(tokens)


def _operand_or_pair(tokens: Tokens) -> Operand:
    first = _operand(tokens)
    return Pair(first, _operand(tokens)) if tokens.accept("|") else first


def _operand(tokens: Tokens) -> Operand:
    token = tokens.current
    if is_name(token) or (token in ("!", "-") and is_name(tokens.following)):
        name = _name(tokens)
        if not tokens.accept("["):
            return name
        index = _name(tokens) if is_name(tokens.current) else Integer(integer(tokens))
        tokens.expect("]")
        return Element(name.name, index)
    if tokens.accept("{"):
        with tokens.nested():
            return Vector(tuple(tokens.separated(lambda: _operand(tokens), "}")))
    if tokens.accept("["):
        with tokens.nested():
            return _address(tokens)
    if not (token[:1].isdigit() or token[:1] in (".", "W", "(", "+", "-", "!", "~")):
        tokens.expected("an operand")
    return constant(tokens)


def _name(tokens: Tokens) -> Name:
    prefix = tokens.take() if tokens.current in ("!", "-") else ""
    if not is_name(tokens.current):
        tokens.expected("a name")
    name, _, selector = tokens.take().partition(".")
    return Name(name, selector, offset(tokens), prefix)


def _address(tokens: Tokens) -> Address:
    if is_name(tokens.current):
        base = _name(tokens)
        address = Address(replace(base, offset=0), base.offset)
    else:
        address = Address(None, integer(tokens))
    if tokens.accept(","):
        coordinates = tuple(tokens.separated(lambda: _operand(tokens), "]"))
        return replace(address, coordinates=coordinates)
    tokens.expect("]")
    tokens.accept(".unified")
    return address
