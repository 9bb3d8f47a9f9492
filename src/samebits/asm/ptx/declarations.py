"""Reads variable declarations, parameters and initialisers (PTX ISA 5.4)."""

from dataclasses import replace
from math import prod

from samebits.asm.ptx.constants import constant, integer, literal
from samebits.asm.ptx.operands import is_name, offset
from samebits.asm.ptx.syntax import DECLARED_BITS, Initial, Integer, Pointer, Variable
from samebits.asm.ptx.tokens import Tokens, is_directive

SPACES = (".reg", ".param", ".global", ".shared", ".local", ".const", ".tex")
MAX_VARIABLE_BYTES = 1 << 30
MAX_MEMBERS = 256
_LANES = {".v2": 2, ".v4": 4, ".v8": 8}
_HANDLES = ("texref", "samplerref", "surfref")
_BYTE_MASKS = {0xFF << 8 * byte: byte for byte in range(8)}


def declaration(tokens: Tokens, *, external: bool = False) -> list[Variable]:
    """`.space .type a, b[4] = {...}, c<8>;`"""
    common = replace(_qualifiers(tokens), external=external)
    variables = tokens.separated(lambda: _declarator(tokens, common), ";")
    if not variables:
        tokens.fail("this declaration names no variable")
    return [member for variable in variables for member in _members(tokens, variable)]


def _members(tokens: Tokens, variable: Variable) -> list[Variable]:
    """In memory, each of `name<N>` needs a place of its own."""
    if variable.count is None or variable.space == "reg":
        return [variable]
    if variable.count > MAX_MEMBERS:
        tokens.fail(f"only registers can be declared more than {MAX_MEMBERS} at a time")
    return [
        replace(variable, name=f"{variable.name}{n}", count=None) for n in range(variable.count)
    ]


def parameter(tokens: Tokens) -> Variable:
    if tokens.current not in (".reg", ".param"):
        tokens.expected("`.param` or `.reg`")
    return _declarator(tokens, _qualifiers(tokens))


def skip_attribute(tokens: Tokens) -> None:
    """The parentheses of `.attribute(.managed)` or `.attribute(.unified(1, 2))`."""
    tokens.expect("(")
    depth = 1
    while depth:
        depth += {"(": 1, ")": -1}.get(tokens.take(), 0)


def _qualifiers(tokens: Tokens) -> Variable:
    variable = Variable("", "", "", tokens.line)
    while is_directive(tokens.current):
        word = tokens.take().partition("::")[0]
        if word == ".align":
            align = _natural(tokens)
            if align.bit_count() != 1:
                tokens.fail(f"an alignment must be a power of two, not {align}")
            if variable.points_to is None:
                variable.align = align
        elif word == ".ptr":
            variable.points_to = "generic"
        elif word in SPACES and variable.points_to is not None:
            variable.points_to = word[1:]
        elif word in SPACES and not variable.space:
            variable.space = word[1:]
        elif word in _LANES:
            variable.lanes = _LANES[word]
        elif word[1:] in DECLARED_BITS and not variable.type:
            variable.type = word[1:]
        elif word == ".attribute":
            skip_attribute(tokens)
        else:
            tokens.fail(f"unexpected `{word}` in a declaration")
    if not variable.space or not variable.type:
        tokens.expected("a type" if variable.space else "a state space")
    return variable


def _declarator(tokens: Tokens, common: Variable) -> Variable:
    variable = replace(common, line=tokens.line, position=tokens.position, initial={})
    variable.name = tokens.identifier()
    if tokens.accept("<"):
        variable.count = _natural(tokens)
        tokens.expect(">")
    while tokens.accept("["):
        length = 0 if tokens.current == "]" else integer(tokens)
        if length < 0 or len(variable.shape) == 8:
            tokens.fail("an array has up to 8 dimensions, none negative")
        variable.shape += (length,)
        tokens.expect("]")
    if tokens.accept("="):
        if variable.space not in ("global", "const"):
            tokens.fail(f"a .{variable.space} variable cannot have an initialiser")
        _initialise(tokens, variable)
    if variable.size > MAX_VARIABLE_BYTES:
        tokens.fail(f"`{variable.name}` is larger than {MAX_VARIABLE_BYTES} bytes")
    return variable


def _natural(tokens: Tokens) -> int:
    value = literal(tokens)
    if not isinstance(value, Integer):
        tokens.fail("expected an integer")
    return value.value


def _initialise(tokens: Tokens, variable: Variable) -> None:
    if variable.type in _HANDLES:
        tokens.skip_past("}")
        return
    shape = variable.shape + ((variable.lanes,) if variable.lanes > 1 else ())
    length = _fill(tokens, variable.initial, shape, 0)
    if variable.shape[:1] == (0,):
        variable.shape = (length, *variable.shape[1:])


def _fill(tokens: Tokens, values: dict[int, Initial], shape: tuple[int, ...], start: int) -> int:
    """Read one level of braces into `values`, and count its items."""
    if not shape:
        values[start] = _initial(tokens)
        return 1
    tokens.expect("{")
    stride, length = prod(shape[1:]), 0
    while not tokens.accept("}"):
        if length:
            tokens.expect(",")
        if length == shape[0] != 0:
            tokens.fail(f"more than {length} initial values")
        _fill(tokens, values, shape[1:], start + length * stride)
        length += 1
    return length


def _initial(tokens: Tokens) -> Initial:
    if not (tokens.current[:1].isdigit() and tokens.following == "("):
        return _address_or_constant(tokens)
    byte = _BYTE_MASKS.get(_natural(tokens))
    tokens.expect("(")
    value = _address_or_constant(tokens)
    tokens.expect(")")
    if byte is not None and isinstance(value, Pointer):
        return replace(value, byte=byte)
    if byte is None or not isinstance(value, Integer):
        tokens.fail("a mask picks one whole byte of an integer or an address")
    return Integer(value.value >> 8 * byte & 0xFF)


def _address_or_constant(tokens: Tokens) -> Initial:
    if not is_name(tokens.current):
        return constant(tokens)
    symbol = tokens.identifier()
    generic = symbol == "generic" and tokens.accept("(")
    if generic:
        symbol = tokens.identifier()
        tokens.expect(")")
    return Pointer(symbol, offset(tokens), generic)
