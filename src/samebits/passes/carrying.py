"""Carry 16-bit floats as i16 on AMD's processors without 16-bit registers.

LLVM would hold them as f32 there, so a mere move could quiet a NaN or flush a subnormal. After
this pass a 16-bit float exists only next to the operation that reads or makes it. A call still
passes an f32, as LLVM's convention has it, but one that keeps every bit.
"""

import re
from collections.abc import Sequence
from itertools import count

from samebits.formats import BF16, F16, F32, Format, Rounding
from samebits.ir.attributes import FAST_MATH
from samebits.ir.body import Statement, renamed, splice
from samebits.ir.literals import NAME, STRING, float_bits, spell_scalar
from samebits.ir.module import Function, Module
from samebits.ir.types import FLOAT, I16, I32, Kind, Type, array, named, struct
from samebits.ir.values import InlineAsm, Instruction, Local
from samebits.ops import ir
from samebits.ops.op import LEAF, Expr, bits
from samebits.ops.routines import from_bits, is_nan
from samebits.ops.spelling import Operand, Speller
from samebits.rules.repairs.steps import narrowed

_FORMATS = {format.llvm: format for format in (F16, BF16)}
_F16_REBIAS = F32.bias - F16.bias << F32.fraction_bits
_TOKEN = re.compile(
    rf"(?P<memory>by(?:val|ref)|sret|elementtype)\([^)]*\)|nofpclass\([^)]*\)"
    rf"|{STRING}|;[^\n]*|[%@!#]{NAME}|[-+\w$.]+:?"
)
_LITERAL = re.compile(r"0x[HR]?[0-9A-F]+|f0x\w+|[-+]?\d+\.[-+\w]*|[-+](inf|qnan)")
_OTHER_TYPE = re.compile(r"float|double|i\d+")
_MUST = re.compile(rf"^(%{NAME}\s*=\s*)must")
_COMPUTES = re.compile(r"f(add|sub|mul|div|rem|neg|cmp|p\w+|max\w*|min\w*)|[su]itofp")


def carry_as_integers(text: str, prefix: str) -> str:
    """`prefix` starts no local name of the text."""
    if not any(name in text for name in _FORMATS):
        return text
    module, edits, position = Module(text), [], 0
    for function in module.functions.values():
        edits.append((position, function.start, _retyped(module, text[position : function.start])))
        position = function.end
        if not function.name.startswith("@llvm."):
            end = function.body_start or function.end
            lane = I16 if function.is_kernel else FLOAT
            header = _retyped(module, text[function.start : end], lane)
            body = _Carrier(function, prefix).body() + "}" if function.body_start else ""
            edits.append((function.start, function.end, header + body))
    return splice(text, [*edits, (position, len(text), _retyped(module, text[position:]))])


def _members(module: Module, type: Type) -> Sequence[Type]:
    plain = module.resolve(type)
    return [plain.element] if plain.element else plain.fields


def _is_carried(module: Module, type: Type) -> bool:
    inner = _members(module, type)
    return type.format in (F16, BF16) or any(_is_carried(module, member) for member in inner)


def _with_lanes(module: Module, type: Type, lane: Type | None) -> Type:
    """The type with `lane`, if any, for its 16-bit floats. Named types are defined with i16."""
    if not lane or not _is_carried(module, type) or (type.kind is Kind.NAMED and lane is I16):
        return type
    if type.format:
        return type.with_scalar(lane)
    plain = module.resolve(type)
    members = tuple(_with_lanes(module, member, lane) for member in _members(module, type))
    return array(plain.count, members[0]) if plain.element else struct(members, packed=plain.packed)


def _retyped(module: Module, text: str, lane: Type = I16) -> str:
    """Text with `lane` for every 16-bit float type, and its constants to match."""
    format: Format | None = None

    def replace(token: re.Match[str]) -> str:
        nonlocal format
        word = token[0]
        if token["memory"]:
            return f"{token['memory']}{_retyped(module, word[token.end(1) - token.start() :])}"
        if word in _FORMATS or _OTHER_TYPE.fullmatch(word):
            format = _FORMATS.get(word)
            return lane.text if format else word
        if format and _LITERAL.fullmatch(word):
            bits = float_bits(word, format)
            return spell_scalar(lane, bits if lane is I16 else F32.convert(bits, format))
        if word[0] == "%" and word in module.entities:
            return _with_lanes(module, named(word), lane).text
        is_for_floats = word.startswith("nofpclass(") or word in ("fast", *FAST_MATH)
        return "" if is_for_floats and has_integers else word

    has_integers = lane is I16 and any(name in text for name in _FORMATS)
    return _TOKEN.sub(replace, text)


def _as_float(word: Expr, format: Format, lane: Type | None) -> Expr:
    if lane is not FLOAT:
        return from_bits(word, format)
    if format == BF16:
        return from_bits(ir.shl(ir.zext(word, to=I32), 16), F32)
    wide = ir.zext(word, to=I32)
    size = ir.and_(wide, F16.magnitude_mask)
    is_finite = ir.icmp["ult"](size, F16.infinity)
    rebias = ir.select(is_finite, bits(wide.type, _F16_REBIAS), bits(wide.type, 2 * _F16_REBIAS))
    tiny = ir.bits_of(ir.fmul(ir.uitofp(size, to=FLOAT), F16.to_float(1)))
    unsigned = ir.select(
        ir.icmp["ult"](size, F16.min_normal), tiny, ir.add(ir.shl(size, 13), rebias)
    )
    return from_bits(ir.or_(unsigned, ir.shl(ir.xor(wide, size), 16)), F32)


def _as_bits(x: Expr, format: Format) -> Expr:
    if x.format != F32:
        return ir.bits_of(x)
    word = ir.bits_of(x)
    top = ir.trunc(ir.lshr(word, 16), to=I16)
    if format == BF16:
        return top
    fraction = ir.trunc(ir.lshr(word, 13), to=I16)
    nan = ir.or_(ir.and_(top, F16.sign_mask), ir.and_(fraction, F16.magnitude_mask))
    # A caller that LLVM compiled may not have rounded it.
    return ir.select(is_nan(x), nan, ir.bits_of(narrowed(x, F16, Rounding.NEAREST_EVEN)))


class _Carrier:
    """Writes one body. A value that stays a float keeps its name; its bits get a new one."""

    def __init__(self, function: Function, prefix: str) -> None:
        self.function, self.module = function, function.module
        self.speller = Speller(prefix)
        self.names = (f"{prefix}part.{number}" for number in count())
        self.bits: dict[str, str] = {}

    def body(self) -> str:
        function = self.function
        for type, name, _ in () if function.is_kernel else function.header.parameters:
            self._take(name, type, FLOAT)
        entry = self._lines()
        statements = function.statements
        borders = {s: border for s in statements if (border := self._border(s))}
        after = {}
        for statement, (parsed, lane) in borders.items():
            if statement.name:
                self._take(statement.name, parsed.type, lane)
            after[statement] = self._lines()
        texts = {}
        for statement in statements:
            if statement in borders:
                texts[statement] = self._given(statement, *borders[statement]) + after[statement]
            else:
                texts[statement] = _retyped(self.module, renamed(statement.text, self.bits))
        texts[statements[0]] = entry + texts[statements[0]]
        return function.edited_body(texts)

    def _border(self, statement: Statement) -> tuple[Instruction, Type | None] | None:
        """A statement that needs floats: its own, or f32 for the calling convention."""
        opcode = statement.opcode
        needs_floats = opcode in ("call", "ret", "atomicrmw") or _COMPUTES.fullmatch(opcode)
        if not needs_floats or statement.is_debug:
            return None
        parsed = self.module.parse(statement)
        if opcode == "atomicrmw" and not _COMPUTES.fullmatch(parsed.predicate):
            return None
        is_inline = statement.callee.startswith("@llvm.") or isinstance(parsed.callee, InlineAsm)
        is_call = opcode == "call" and not is_inline
        return parsed, FLOAT if is_call or opcode == "ret" else None

    def _take(self, name: str, type: Type, lane: Type | None) -> None:
        if _is_carried(self.module, type):
            self.bits[name] = self._converted(name, type, lane, I16)

    def _given(self, statement: Statement, parsed: Instruction, lane: Type | None) -> str:
        floats = {
            value.name: self._converted(
                self.bits.get(value.name, value.name), value.type, I16, lane
            )
            for value in parsed.operands
            if isinstance(value, Local) and _is_carried(self.module, value.type)
            if value.name != statement.name  # in unreachable code it may use itself
        }
        text = renamed(statement.text, floats)
        if "musttail" in parsed.words and _is_carried(self.module, parsed.type):
            text = _MUST.sub(r"\1", text)  # conversions now stand before the `ret`
        return self._lines() + (_retyped(self.module, text, lane) if lane else text)

    def _converted(self, name: str, type: Type, old: Type | None, new: Type | None) -> str:
        """A value of `type` as it is with the lanes `new`, from one with the lanes `old`."""
        module = self.module
        given, wanted = (_with_lanes(module, type, lane) for lane in (old, new))
        if given is wanted:
            return name
        if type.format:
            leaf = Expr(LEAF, given)
            root = _as_bits(leaf, type.format) if new is I16 else _as_float(leaf, type.format, new)
            return self.speller.name(self.speller.expression(root, {leaf: Operand(given, name)}))
        plain, whole = module.resolve(type), "poison"
        members = [plain.element] * plain.count if plain.element else plain.fields
        for index, member in enumerate(members):
            part = self._define(f"extractvalue {given} {name}, {index}")
            part = f"{_with_lanes(module, member, new)} {self._converted(part, member, old, new)}"
            whole = self._define(f"insertvalue {wanted} {whole}, {part}, {index}")
        return whole

    def _define(self, instruction: str) -> str:
        name = next(self.names)
        self.speller.lines.append(f"{name} = {instruction}")
        return name

    def _lines(self) -> str:
        text = "".join(f"{line}\n  " for line in self.speller.lines)
        self.speller.lines.clear()
        return text
