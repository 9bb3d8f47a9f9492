"""Parse one instruction or constant. It checks the shape only; validity is LLVM's to judge."""

from collections.abc import Callable
from functools import lru_cache

from samebits.errors import InputError, Unsupported
from samebits.ir import types
from samebits.ir.literals import canonical_name, float_bits, string_bytes
from samebits.ir.tokens import Tokens
from samebits.ir.types import Kind, Type
from samebits.ir.values import (
    Aggregate,
    Constant,
    Expression,
    Global,
    InlineAsm,
    Instruction,
    Local,
    Undefined,
    Value,
    Verbatim,
    Zero,
)
from samebits.patterns import regex

BINARY = frozenset(
    {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
    | {"fadd", "fsub", "fmul", "fdiv", "frem"}
)
CASTS = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"bitcast", "ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast"}
)
CALL_PREFIXES = ("tail", "musttail", "notail")

_CONSTANT_OPCODES = BINARY | CASTS | {"getelementptr", "icmp", "fcmp", "select"}
_CONSTANT_WORDS = {"true", "false", "null", "none", "undef", "poison", "zeroinitializer", "splat"}
_VERBATIM_WORDS = {"blockaddress", "dso_local_equivalent", "no_cfi", "ptrauth"}
_VALUE_WORDS = _CONSTANT_OPCODES | _CONSTANT_WORDS | _VERBATIM_WORDS | {"asm"}
_VALUE_START = regex(r'[-+\d%@!<\[{]|c"|[fus]0x')


class Parser(Tokens):
    def at_value(self) -> bool:
        return self.peek() in _VALUE_WORDS or _VALUE_START.match(self.peek()) is not None

    def typed_value(self) -> Value:
        return self.value(self.type())

    def value(self, type: Type) -> Value:
        token = self.peek()
        if type is types.METADATA:
            return Verbatim(type, self._metadata())
        if token[:1] == "%":
            return Local(type, canonical_name(self.take()))
        if token[:1] == "@":
            return Global(type, canonical_name(self.take()))
        if not self.at_value():
            raise self.unexpected("a value")
        self.descend()
        constant = self._constant(type)
        self.depth -= 1
        return constant

    def _constant(self, type: Type) -> Value:
        token = self.take()
        if token in ("poison", "undef"):
            return Undefined(type, token == "poison")
        if token in ("zeroinitializer", "null"):
            if type.is_vector:
                return Aggregate(type, (Constant(type.scalar, 0),) * type.count)
            scalar = type.kind in (Kind.INTEGER, Kind.FLOAT, Kind.POINTER)
            return Constant(type, 0) if scalar else Zero(type)
        if token == "splat":
            self.expect("(")
            return Aggregate(type, self._values_until(")") * type.count)
        if token == "<" and self.peek() == "{" and not type.is_vector:
            packed = self._constant(type)
            self.expect(">")
            return packed
        if token in ("<", "[", "{"):
            return Aggregate(type, self._values_until({"<": ">", "[": "]", "{": "}"}[token]))
        if token.startswith('c"'):
            return Aggregate(type, tuple(Constant(types.I8, b) for b in string_bytes(token[1:])))
        if token in _CONSTANT_OPCODES:
            return Expression(type, self._expression(token, type))
        if token in _VERBATIM_WORDS:
            return Verbatim(type, token + (self.group() if self.peek() == "(" else self.take()))
        return _scalar(token, type)

    def _expression(self, opcode: str, type: Type) -> Instruction:
        words = []
        while self.peek() != "(":
            words.append(self.take() + (self.group() if self.peek(-1) == "inrange" else ""))
        self.expect("(")
        expression = Instruction(opcode, type, words=tuple(words))
        if opcode in ("icmp", "fcmp") and words:
            expression.predicate = words[-1]
        if opcode == "getelementptr":
            expression.element = self.type()
            self.expect(",")
        expression.operands = self._values()
        if self.accept("to"):
            self.type()
        self.expect(")")
        return expression

    def _metadata(self) -> str:
        start = self.position
        if self.at_type():
            self.typed_value()
        else:
            self.take()
            if self.peek() in ("(", "{"):
                self.group()
        return " ".join(self.items[start : self.position])

    def _values(self) -> tuple[Value, ...]:
        """Typed values, up to the first comma that something else follows."""
        values = [self.typed_value()]
        while self.accept(","):
            self.accept("inrange")  # up to LLVM 18, before an index of a constant address
            if not self.at_type():
                self.position -= 1
                break
            values.append(self.typed_value())
        return tuple(values)

    def _values_until(self, closer: str) -> tuple[Value, ...]:
        values = () if self.peek() == closer else self._values()
        self.expect(closer)
        return values

    def _label(self) -> str:
        self.expect("label")
        return canonical_name(self.take())

    def instruction(self) -> Instruction:
        if self.peek(1) == "=":
            self.position += 2
        prefix = (self.take(),) if self.peek() in CALL_PREFIXES else ()
        opcode = self.take()
        if opcode not in _OPERAND_READERS:
            raise Unsupported(f"the instruction {opcode[:40]!r} is not supported")
        bare = opcode in ("fence", "unreachable")
        words = prefix if bare else prefix + self.words_before_type()
        result = Instruction(opcode, types.VOID, words=words)
        _OPERAND_READERS[opcode](self, result)
        self._trailer(result)
        return result

    def _trailer(self, result: Instruction) -> None:
        while token := self.peek():
            if token == ",":
                self.take()
            elif token[0] == "!":
                self.take()
                result.metadata = {**result.metadata, token: self._metadata()}
            elif self.accept("align"):
                result.align = self.number()
            elif token == "addrspace":
                result.type = types.pointer(self.address_space())
            elif token.isdigit():
                result.indices += (self.number(),)
            elif result.opcode == "call":
                result.attributes += (self.group() if token == "[" else self.attribute(),)
            elif result.opcode in ("load", "store", "fence", "cmpxchg", "atomicrmw"):
                result.words += (self.attribute(),)
            else:
                raise self.unexpected("the end of the instruction")

    def _binary(self, result: Instruction) -> None:
        result.type = self.type()
        left = self.value(result.type)
        self.expect(",")
        result.operands = (left, self.value(result.type))

    def _compare(self, result: Instruction) -> None:
        self._binary(result)
        result.type = result.type.with_scalar(types.I1)
        _split_predicate(result)

    def _cast(self, result: Instruction) -> None:
        result.operands = (self.typed_value(),)
        self.expect("to")
        result.type = self.type()

    def _listed(self, result: Instruction) -> None:
        count, result_type = _LISTED[result.opcode]
        result.operands = self._values()
        if len(result.operands) != count:
            raise InputError(f"{result.opcode} takes {count} operands")
        result.type = result_type(*(operand.type for operand in result.operands))
        if result.opcode == "atomicrmw":
            _split_predicate(result)

    def _load(self, result: Instruction) -> None:
        result.type = self.type()
        self.expect(",")
        result.operands = (self.typed_value(),)

    def _alloca(self, result: Instruction) -> None:
        result.type, result.element = types.pointer(), self.type()
        if self.accept(",") and self.at_type():
            result.operands = (self.typed_value(),)

    def _getelementptr(self, result: Instruction) -> None:
        result.element = self.type()
        self.expect(",")
        result.operands = self._values()
        shape = max((operand.type for operand in result.operands), key=lambda t: t.is_vector)
        result.type = shape.with_scalar(result.operands[0].type.scalar)

    def _phi(self, result: Instruction) -> None:
        result.type = self.type()
        values, labels = [], []
        while self.accept("["):
            values.append(self.value(result.type))
            self.expect(",")
            labels.append(canonical_name(self.take()))
            self.expect("]")
            self.accept(",")
        result.operands, result.labels = tuple(values), tuple(labels)

    def _br(self, result: Instruction) -> None:
        targets = self._values()
        result.operands = tuple(value for value in targets if value.type is not types.LABEL)
        result.labels = tuple(
            value.name
            for value in targets
            if isinstance(value, Local) and value.type is types.LABEL
        )
        if len(result.labels) != len(result.operands) + 1 or len(result.labels) > 2:
            raise InputError("br takes one label, or a condition and two")

    def _switch(self, result: Instruction) -> None:
        values = [self.typed_value()]
        self.expect(",")
        labels = [self._label()]
        self.expect("[")
        while not self.accept("]"):
            values.append(self.typed_value())
            self.expect(",")
            labels.append(self._label())
        result.operands, result.labels = tuple(values), tuple(labels)

    def _ret(self, result: Instruction) -> None:
        type = self.type()
        result.operands = () if type is types.VOID else (self.value(type),)

    def _call(self, result: Instruction) -> None:
        result.type = self.type()
        result.callee = self._asm() if self.accept("asm") else self.value(types.pointer())
        self.expect("(")
        arguments: list[Value] = []
        attributes = []
        while not self.accept(")"):
            if arguments:
                self.expect(",")
            type, words = self.type(), []
            while type is not types.METADATA and not self.at_value():
                words.append(self.attribute())
            arguments.append(self.value(type))
            attributes.append(tuple(words))
        result.operands, result.argument_attributes = tuple(arguments), tuple(attributes)

    def _asm(self) -> InlineAsm:
        words = []
        while not self.peek().startswith('"'):
            words.append(self.take())
        template = string_bytes(self.take()).decode(errors="replace")
        self.expect(",")
        return InlineAsm(template, self.take()[1:-1], "sideeffect" in words)

    def _nothing(self, result: Instruction) -> None:
        """`fence` and `unreachable` have no operands."""


@lru_cache(maxsize=1024)
def _scalar(token: str, type: Type) -> Value:
    try:
        if type.kind is Kind.FLOAT and type.format:
            return Constant(type, float_bits(token, type.format))
        if type.kind is not Kind.INTEGER:
            return Verbatim(type, token)
        if token in ("true", "false"):
            return Constant(type, int(token == "true"))
        value = int(token[1:], 16) if token[0] in "us" else int(token)
    except (ValueError, OverflowError):
        raise InputError(f"{token[:40]!r} is not a constant of type {type}") from None
    return Constant(type, value % (1 << type.bits))


def _split_predicate(result: Instruction) -> None:
    if not result.words:
        raise InputError(f"{result.opcode} does not say which operation it is")
    result.words, result.predicate = result.words[:-1], result.words[-1]


# The result of `extractvalue` may hang on a named type, so Module.parse works it out.
_LISTED: dict[str, tuple[int, Callable[..., Type]]] = {
    "fneg": (1, lambda value: value),
    "freeze": (1, lambda value: value),
    "select": (3, lambda condition, chosen, other: chosen),
    "extractelement": (2, lambda vector, index: vector.scalar),
    "insertelement": (3, lambda vector, lane, index: vector),
    "shufflevector": (3, lambda left, right, mask: mask.with_scalar(left.scalar)),
    "extractvalue": (1, lambda aggregate: aggregate),
    "insertvalue": (2, lambda aggregate, part: aggregate),
    "store": (2, lambda value, address: types.VOID),
    "atomicrmw": (2, lambda address, value: value),
    "cmpxchg": (3, lambda address, old, new: types.struct((old, types.I1))),
}

_OPERAND_READERS: dict[str, Callable[[Parser, Instruction], None]] = {
    **dict.fromkeys(BINARY, Parser._binary),
    **dict.fromkeys(CASTS, Parser._cast),
    **dict.fromkeys(_LISTED, Parser._listed),
    "icmp": Parser._compare,
    "fcmp": Parser._compare,
    "load": Parser._load,
    "alloca": Parser._alloca,
    "getelementptr": Parser._getelementptr,
    "phi": Parser._phi,
    "br": Parser._br,
    "switch": Parser._switch,
    "ret": Parser._ret,
    "call": Parser._call,
    "fence": Parser._nothing,
    "unreachable": Parser._nothing,
}
