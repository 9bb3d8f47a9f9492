"""The operands of an instruction, and the parsed instruction itself."""

from collections.abc import Mapping
from types import MappingProxyType

from samebits.ir.types import Type
from samebits.records import Record, Struct


class Local(Record):
    """An argument, a result or a block. `name` has its `%`, and quotes only if it needs them."""

    type: Type
    name: str


class Global(Record):
    type: Type
    name: str


class Constant(Record):
    """An integer, a float or a null pointer, as unsigned bits."""

    type: Type
    bits: int


class Undefined(Record):
    """`poison` or `undef`, of any type."""

    type: Type
    poison: bool


class Zero(Record):
    """The `zeroinitializer` of an array or a struct. That of a vector is an Aggregate."""

    type: Type


class Aggregate(Record):
    """A constant vector, array, string or struct."""

    type: Type
    elements: "tuple[Value, ...]"


class Expression(Record):
    """A constant expression."""

    type: Type
    instruction: "Instruction"


class Verbatim(Record):
    """Metadata, or a constant with no form above."""

    type: Type
    text: str


Value = Local | Global | Constant | Undefined | Zero | Aggregate | Expression | Verbatim


class InlineAsm(Record):
    template: str
    constraints: str
    side_effects: bool


class Instruction(Struct):
    """One instruction. Operands are in the order of the text; blocks are in `labels`.

    `phi` pairs its operands with its labels. `switch` has the selector and then the case values,
    with the default block first. `words` holds every bare keyword: fast-math and wrap flags,
    `volatile`, orderings, a call's `tail` and convention.
    """

    opcode: str
    type: Type
    operands: tuple[Value, ...] = ()
    words: tuple[str, ...] = ()
    predicate: str = ""
    """The condition of a compare, or the operation of an `atomicrmw`."""
    callee: Value | InlineAsm | None = None
    element: Type | None = None
    """What `alloca` makes room for, or what `getelementptr` steps over."""
    labels: tuple[str, ...] = ()
    indices: tuple[int, ...] = ()
    """The path of `extractvalue` and `insertvalue`."""
    align: int = 0
    attributes: tuple[str, ...] = ()
    """What stands after a call's arguments: `#0`, `strictfp`, an operand bundle."""
    argument_attributes: tuple[tuple[str, ...], ...] = ()
    metadata: Mapping[str, str] = MappingProxyType({})
    """Attachments, as in `{"!dbg": "!7"}`."""
