"""The operands of an instruction, and the parsed instruction itself."""

from dataclasses import dataclass, field

from samebits.ir.types import Type


@dataclass(frozen=True, slots=True)
class Local:
    """An argument, a result or a block. `name` has its `%`, and quotes only if it needs them."""

    type: Type
    name: str


@dataclass(frozen=True, slots=True)
class Global:
    type: Type
    name: str


@dataclass(frozen=True, slots=True)
class Constant:
    """An integer, a float or a null pointer, as unsigned bits."""

    type: Type
    bits: int


@dataclass(frozen=True, slots=True)
class Undefined:
    """`poison` or `undef`, of any type."""

    type: Type
    poison: bool


@dataclass(frozen=True, slots=True)
class Zero:
    """The `zeroinitializer` of an array or a struct. That of a vector is an Aggregate."""

    type: Type


@dataclass(frozen=True, slots=True)
class Aggregate:
    """A constant vector, array, string or struct."""

    type: Type
    elements: "tuple[Value, ...]"


@dataclass(frozen=True, slots=True)
class Expression:
    """A constant expression."""

    type: Type
    instruction: "Instruction"


@dataclass(frozen=True, slots=True)
class Verbatim:
    """Metadata, or a constant with no form above."""

    type: Type
    text: str


Value = Local | Global | Constant | Undefined | Zero | Aggregate | Expression | Verbatim


@dataclass(frozen=True, slots=True)
class InlineAsm:
    template: str
    constraints: str
    side_effects: bool


@dataclass(slots=True, eq=False)
class Instruction:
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
    metadata: dict[str, str] = field(default_factory=dict)
    """Attachments, as in `{"!dbg": "!7"}`."""
