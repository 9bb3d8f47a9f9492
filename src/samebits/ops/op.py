"""An operation, and the expression trees that rules build from operations."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from fractions import Fraction
from functools import lru_cache

from samebits.formats import Format
from samebits.ir.types import Type
from samebits.records import Struct


class Form(Enum):
    UNARY = auto()
    BINARY = auto()  # compares too
    CAST = auto()
    SELECT = auto()
    CALL = auto()
    ASM = auto()
    COMPOSITE = auto()  # a name for a few other operations, which rules can match as one
    STRUCTURE = auto()  # leaves, constants and lane moves


class Op(Struct):
    """A pure operation. Calling it builds an expression.

    In the `text` of a call or an asm, `{0}`, `{1}` and `{r}` stand for the mangled types of the
    operands and the result, and `{ptx}` for PTX's name of the result's type (`f16x2`).
    """

    name: str
    form: Form
    text: str = ""
    result: Type | None = None
    """The type of a lane of the result, where it is not that of the operand `like`."""
    like: int = 0
    takes_vectors: bool = False
    """Without it, two lanes are spelled as two scalar operations."""
    scalar_operands: tuple[int, ...] = ()
    """Operands that all lanes share."""
    mirror: "Op | None" = None
    """The operation that gives the same result with the first two operands exchanged."""
    constraints: str = ""
    suffix: str = ""
    """Constant arguments that follow the operands of a call."""
    definition: str = ""
    """The IR of the routine that a call goes to, for what needs a loop."""
    expansion: "Callable[..., Expr] | None" = None
    obeys_mode: bool = True
    """Its result may hang on the function's denormal mode."""
    transcendental: bool = False
    """On AMD, the instruction that gives its result may be a transcendental one."""
    foreign: bool = False
    """LLVM 22 does not know it, so it must never be left in the output."""

    def __post_init__(self) -> None:
        self.computes = self.form is not Form.STRUCTURE

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *operands: "Expr | float", to: Type | None = None) -> "Expr":
        """A number takes the type of its neighbours. A scalar `to` follows the operands' lanes."""
        model = operands[self.like]
        if not isinstance(model, Expr):
            model = [operand for operand in operands if isinstance(operand, Expr)][-1]
        args = [a if isinstance(a, Expr) else number(model.type, a) for a in operands]
        lane = to or self.result or model.type.scalar
        return Expr(self, lane if lane.is_vector else model.type.with_scalar(lane), tuple(args))

    def commutative(self) -> "Op":
        self.mirror = self
        return self


LEAF = Op("leaf", Form.STRUCTURE)
CONSTANT = Op("constant", Form.STRUCTURE)
UNDEFINED = Op("undefined", Form.STRUCTURE)
LANE = Op("lane", Form.STRUCTURE)
GATHER = Op("gather", Form.STRUCTURE)


class Expr:
    """`value` is a leaf's name, a constant's bits (the same in every lane), or a lane's index."""

    __slots__ = ("args", "op", "type", "value")

    def __init__(
        self, op: Op, type: Type, args: tuple["Expr", ...] = (), value: int | str = 0
    ) -> None:
        self.op = op
        self.type = type
        self.args = args
        self.value = value

    def __repr__(self) -> str:
        if self.op is LEAF:
            return str(self.value)
        if self.op is CONSTANT:
            format, bits = self.type.format, int(self.value)
            return repr(format.to_float(bits)) if format else hex(bits)
        if self.op is LANE:
            return f"{self.args[0]}[{self.value}]"
        return f"{self.op}({', '.join(map(repr, self.args))})"

    @property
    def format(self) -> Format:
        """The format of a floating-point expression."""
        assert self.type.format, f"{self} is no float"
        return self.type.format

    def __getitem__(self, index: int) -> "Expr":
        """One lane of a vector."""
        return Expr(LANE, self.type.scalar, (self,), index)

    def walk(self, seen: "set[Expr] | None" = None) -> Iterator["Expr"]:
        """Each distinct subexpression, operands first."""
        seen = set() if seen is None else seen
        if self not in seen:
            seen.add(self)
            for arg in self.args:
                yield from arg.walk(seen)
            yield self


def bits(type: Type, pattern: int) -> Expr:
    """The constant with these bits in every lane."""
    return Expr(CONSTANT, type, value=pattern % (1 << type.scalar.bits))


def number(type: Type, value: float | Fraction) -> Expr:
    """The constant with this value, which the type must hold exactly."""
    if type.format is None:
        return bits(type, int(value))
    return bits(type, _exact_bits(type.format, value) if value else type.format.encode(value))


@lru_cache(maxsize=1024)
def _exact_bits(format: Format, value: float | Fraction) -> int:
    """Not for a zero: to a cache, its two signs are equal."""
    pattern = format.encode(value)
    if format.to_float(pattern) != value:
        raise ValueError(f"{format.llvm} cannot hold {value}")
    return pattern
