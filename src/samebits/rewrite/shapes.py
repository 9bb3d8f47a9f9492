"""What the reader needs of a statement, apart from its names.

Unrolled code repeats a few shapes, such as `% = fmul float %, %`, so each is parsed only once.
"""

from enum import IntEnum, auto
from functools import lru_cache

from samebits.errors import SamebitsError
from samebits.ir.attributes import INTEGER_FLAGS, fast_math_flags
from samebits.ir.body import HOLE
from samebits.ir.parser import BINARY, CASTS, Parser
from samebits.ir.types import Type
from samebits.ir.values import Aggregate, Constant, Instruction, Local, Undefined, Value, Verbatim
from samebits.ops import ir
from samebits.ops.op import UNDEFINED, Op
from samebits.ops.reading import find_op, find_packing_op
from samebits.ops.spelling import Flags
from samebits.records import Struct


class Role(IntEnum):
    COMPUTE = auto()
    PACK = auto()  # a conversion of two scalars to one pair
    EXTRACT = auto()
    INSERT = auto()
    SHUFFLE = auto()


_MOVES = {
    "extractelement": Role.EXTRACT,
    "insertelement": Role.INSERT,
    "shufflevector": Role.SHUFFLE,
}
OPCODES = BINARY | CASTS | {"fneg", "freeze", "icmp", "fcmp", "select", "call", *_MOVES}


class Input(Struct):
    """An operand: the statement's name at `position`, or else constant `lanes`."""

    type: Type
    position: int = 0
    lanes: tuple[int | str, ...] = ()
    """The bits of each, or `poison` or `undef`."""


_constant_input = lru_cache(maxsize=1024)(Input)
"""Equal constants are one input, so a function makes their nodes once."""


class Shape(Struct):
    role: Role
    type: Type
    inputs: tuple[Input, ...]
    op: Op = UNDEFINED
    flags: Flags = frozenset()
    attributes: tuple[str, ...] = ()
    has_shared_operand: bool = False
    """All lanes read one scalar."""
    picks: tuple[int | None, ...] = ()
    """The lanes that a move names; None for poison."""


@lru_cache(maxsize=4096)
def shape_of(template: str) -> Shape | None:
    """That of a named statement with one of OPCODES, if the graph can hold its operation."""
    if "(ptr " in template or " asm sideeffect " in template:
        return None  # an access of memory, which is long to parse
    *between, rest = template.split(HOLE)
    named = (f"{text}%{position} " for position, text in enumerate(between))
    try:
        parsed = Parser("".join(named) + rest).instruction()
    except SamebitsError:
        return None
    operands = [_input(value) for value in parsed.operands if not isinstance(value, Verbatim)]
    inputs = tuple(filter(None, operands))
    if not (parsed.type.bits and inputs and len(inputs) == len(operands)):
        return None
    role = _MOVES.get(parsed.opcode, Role.COMPUTE)
    shape = Shape(role, parsed.type, inputs)
    return _as_operation(shape, parsed) if role is Role.COMPUTE else _as_move(shape)


def _input(value: Value) -> Input | None:
    type = value.type
    if not type.bits:
        return None
    if isinstance(value, Local):
        return Input(type, int(value.name[1:]))
    if isinstance(value, Undefined):
        return _constant_input(type, 0, (_lane(value),) * type.lanes)
    elements = value.elements if isinstance(value, Aggregate) else (value,)
    lanes = tuple(_lane(lane) for lane in elements if isinstance(lane, Constant | Undefined))
    return _constant_input(type, 0, lanes) if len(lanes) == len(elements) == type.lanes else None


def _lane(value: Constant | Undefined) -> int | str:
    if isinstance(value, Constant):
        return value.bits
    return "poison" if value.poison else "undef"


def _as_move(shape: Shape) -> Shape | None:
    """An index that is a name stays an input: the reader may know it to be a constant."""
    *sources, index = shape.inputs
    if index.lanes:
        shape.inputs = tuple(sources)
        shape.picks = tuple(n if isinstance(n, int) else None for n in index.lanes)
    return shape if shape.picks or shape.role is not Role.SHUFFLE else None


def _as_operation(shape: Shape, parsed: Instruction) -> Shape | None:
    if any(word.startswith("[") for word in parsed.attributes):  # an operand bundle
        return None
    shape.attributes = parsed.attributes
    if packing := find_packing_op(parsed):
        shape.role, shape.op = Role.PACK, packing
        return shape
    if (op := find_op(parsed)) is None:
        return None
    shared = (0,) if op is ir.select else op.scalar_operands
    lanes = {input.type.lanes for i, input in enumerate(shape.inputs) if i not in shared}
    shape.op, shape.flags = op, _flags(parsed)
    shape.has_shared_operand = any(i.type.lanes < shape.type.lanes for i in shape.inputs)
    return shape if lanes <= {shape.type.lanes} else None


def _flags(parsed: Instruction) -> Flags:
    flags = fast_math_flags(parsed.words).union(w for w in parsed.words if w in INTEGER_FLAGS)
    accuracy = parsed.metadata.get("!fpmath")
    return flags | {f"!fpmath {accuracy}"} if accuracy else flags
