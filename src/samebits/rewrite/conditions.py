"""What a rule may ask of the values that it matched.

Each condition is data with two readings: the compiler asks whether it `holds`, and the prover is
given its `assumption`, or its flag.
"""

from collections.abc import Mapping
from functools import reduce
from itertools import chain

from samebits.formats import FloatClass, Format
from samebits.ir.types import I32, floating
from samebits.ops import ir
from samebits.ops.op import CONSTANT, LEAF, Expr, bits
from samebits.records import Record
from samebits.rewrite.analysis import facts
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Graph, Node

Bindings = Mapping[Expr, Node]

_CLASS_NAMES = {
    FloatClass.NAN: "NaN",
    FloatClass.SIGNALING_NAN: "a signaling NaN",
    FloatClass.INFINITY: "infinite",
    FloatClass.SUBNORMAL: "subnormal",
    FloatClass.ZERO: "zero",
    FloatClass.NEGATIVE_ZERO: "-0",
    FloatClass.NEGATIVE: "negative",
    FloatClass.NEGATIVE & ~FloatClass.ZERO: "below zero",
    FloatClass.POSITIVE: "positive",
}


def describe(x: Expr) -> str:
    return str(x.value) if x.op is LEAF else f"the {x.op.name.removeprefix('nvvm.')}"


class Condition(Record):
    subject: Expr

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        raise NotImplementedError

    def assumption(self) -> Expr | None:
        """An i1 expression that is true wherever the condition holds."""
        return None

    def seen(self, result: Expr) -> Expr:
        """What the users see of the rule's result. A proof compares only that."""
        return result

    def is_only_about(self, part: Expr) -> bool:
        """Whether neither it nor a condition inside it names another expression."""
        fields = (f if isinstance(f, tuple) else (f,) for f in vars(self).values())
        return all(
            value.is_only_about(part) if isinstance(value, Condition) else value is part
            for value in chain.from_iterable(fields)
            if isinstance(value, Condition | Expr)
        )

    def complaint(self) -> str:
        """Why the rule did not fire, when this is false."""
        return f"it is not known that {self}"


class Flagged(Condition):
    """The operation has a fast-math flag, its own or the function's."""

    flag: str

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return graph.has_flag(bound[self.subject], self.flag)

    def __str__(self) -> str:
        return f"{describe(self.subject)} has {self.flag}"

    def complaint(self) -> str:
        return f"{describe(self.subject)} lacks {self.flag}"


class Never(Condition):
    """The value is in none of these classes."""

    classes: int

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return not facts(graph, bound[self.subject]).classes & self.classes

    def assumption(self) -> Expr:
        return ir.is_fpclass(self.subject, bits(I32, FloatClass.ALL & ~self.classes))

    def __str__(self) -> str:
        names, rest = [], self.classes
        for mask in sorted(_CLASS_NAMES, key=int.bit_count, reverse=True):
            if self.classes & mask == mask and rest & mask:
                names.append(_CLASS_NAMES[mask])
                rest &= ~mask
        names += [f"in the classes {rest:#x}"] * bool(rest)
        return f"{describe(self.subject)} is never {' or '.join(names)}"

    def complaint(self) -> str:
        if self.classes == FloatClass.NAN and self.subject.op is not LEAF:
            return f"{describe(self.subject)} lacks nnan"
        return super().complaint()


class Between(Condition):
    """The value is NaN or within these bounds."""

    low: float
    high: float

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        known = facts(graph, bound[self.subject])
        return self.low <= known.low and known.high <= self.high

    def assumption(self) -> Expr:
        x = self.subject
        return ir.and_(ir.fcmp["uge"](x, self.low), ir.fcmp["ule"](x, self.high))

    def __str__(self) -> str:
        return f"{describe(self.subject)} is NaN or in [{self.low:g}, {self.high:g}]"


class Sized(Condition):
    """The value is zero, infinite, NaN, or of a magnitude within these bounds."""

    least: float
    most: float

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        known = facts(graph, bound[self.subject])
        return self.least <= known.least and known.most <= self.most

    def assumption(self) -> Expr:
        size = ir.fabs(self.subject)
        within = ir.and_(ir.fcmp["oge"](size, self.least), ir.fcmp["ole"](size, self.most))
        special = FloatClass.NAN | FloatClass.ZERO | FloatClass.INFINITY
        return ir.or_(within, ir.is_fpclass(self.subject, bits(I32, special)))

    def __str__(self) -> str:
        limits = f"[{self.least:g}, {self.most:g}]"
        return f"{describe(self.subject)}, if finite and not zero, has a magnitude in {limits}"


class Fits(Condition):
    """The value is NaN or a number of a narrower format."""

    format: Format

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return facts(graph, bound[self.subject]).fits(self.format)

    def assumption(self) -> Expr:
        x = self.subject
        return ir.fcmp["ueq"](
            x, ir.fpext(ir.fptrunc(x, to=floating(self.format)), to=x.type.scalar)
        )

    def __str__(self) -> str:
        return f"{describe(self.subject)} is exact in {self.format}"


class Integral(Condition):
    """The value has no fraction."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return facts(graph, bound[self.subject]).quantum >= 1

    def assumption(self) -> Expr:
        return ir.fcmp["ueq"](self.subject, ir.ftrunc(self.subject))

    def __str__(self) -> str:
        return f"{describe(self.subject)} has no fraction"


class ShortPayload(Condition):
    """If the value is NaN, its payload lies within the fraction of a narrower format."""

    format: Format

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        known = facts(graph, bound[self.subject])
        return not known.nan or known.payload <= self.format.fraction_bits

    def assumption(self) -> Expr:
        x = self.subject
        low_bits = ir.and_(ir.bits_of(x), x.format.fraction_mask >> self.format.fraction_bits)
        return ir.or_(ir.fcmp["ord"](x, x), ir.icmp["eq"](low_bits, 0))

    def __str__(self) -> str:
        return f"a NaN in {describe(self.subject)} has a payload that {self.format} holds"


class Evaluates(Condition):
    """An i1 expression of constant leaves is true."""

    meaning: str

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        values: dict[Expr, int] = {}
        for part in self.subject.walk():
            if part.op in (LEAF, CONSTANT):
                source = bound[part] if part.op is LEAF else part
                value = int(source.value) if source.op is CONSTANT else None
            else:
                operands = [(arg.type, values[arg]) for arg in part.args]
                value = fold(part.op, part.type, operands, graph.environment)
            if value is None:
                return False
            values[part] = value
        return values[self.subject] == 1

    def assumption(self) -> Expr:
        return self.subject

    def __str__(self) -> str:
        return self.meaning


class Excepted(Condition):
    """A constant whose bits under `mask` are none of a table's."""

    mask: int
    table: frozenset[int]

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        return node.op is CONSTANT and int(node.value) & self.mask not in self.table

    def assumption(self) -> Expr:
        masked = ir.and_(ir.bits_of(self.subject), self.mask)
        return reduce(ir.and_, (ir.icmp["ne"](masked, entry) for entry in sorted(self.table)))

    def __str__(self) -> str:
        return f"{describe(self.subject)} is a constant outside a table of {len(self.table)}"


class AnyOf:
    """Among a rule's needs: any one will do. Each gives an instance with its own proof."""

    def __init__(self, *choices: Condition) -> None:
        self.choices = choices


def never_nan(x: Expr) -> Condition:
    return Never(x, FloatClass.NAN)


def ignores_zero_sign(x: Expr) -> Condition:
    return Flagged(x, "nsz")
