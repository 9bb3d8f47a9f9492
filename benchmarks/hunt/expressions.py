"""Seeded random expressions of two to five operations.

Combines go wrong where operands repeat and constants are special, so both are drawn often.
"""

import math
from collections.abc import Iterator, Sequence
from random import Random

from benchmarks.hunt import operations
from benchmarks.hunt.programs import Builder, Lane, Program, Value
from samebits.formats import BF16, F16, F32, F64, FORMATS, Format

_NUMBERS = (0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.5, 2.0, 3.0, 4.0, 0.1, 1024.0, math.inf, math.nan)
_FLAGS = ("nnan ", "ninf ", "nsz ", "contract ", "nnan nsz ", "nnan ninf ", "nnan ninf nsz ")
_WEIGHTS = {
    "arithmetic": 22,
    "sign": 14,
    "extremum": 14,
    "choice": 16,
    "fma": 6,
    "unary": 6,
    "copysign": 4,
    "convert": 11,
    "through_integer": 3,
    "scale": 2,
    "bits": 2,
}


def random_expressions(
    seeds: range, targets: Sequence[str], modes: Sequence[str], widths: Sequence[int]
) -> Iterator[Program]:
    """A seed gives the same function whatever else is drawn."""
    # Most code keeps subnormals, or flushes those of f32.
    weights = [{"ieee": 14, "flush-f32": 5, "flush": 2}.get(mode, 0.6) for mode in modes]
    for seed in seeds:
        random = Random(seed)
        target, (mode,) = random.choice(targets), random.choices(modes, weights)
        (lanes,) = random.choices(widths, [1 / width**2 for width in widths])
        expression = Expression(Random(~seed), Builder(lanes, target))
        yield expression.builder.finish(expression.grow(), f"seed {seed}", mode)


class Expression:
    def __init__(self, random: Random, builder: Builder, most_parameters: int = 3) -> None:
        self.most_parameters = most_parameters
        self.random = random
        self.builder = builder
        self.values: list[Value] = []
        self.flag_rate = random.choice((0, 0, 0.3, 0.9))

    def grow(self) -> Value:
        value = self.parameter(self.random.choice((F16, F16, BF16, F32, F32, F64)))
        length = self.random.randint(2, 5)
        while len(self.builder.lines) < length:
            (step,) = self.random.choices(tuple(_WEIGHTS), tuple(_WEIGHTS.values()))
            value = getattr(self, step)(value)
            self.values.append(value)
        return self.condition(value) if self.random.random() < 0.06 else value

    def parameter(self, lane: Lane) -> Value:
        self.values.append(self.builder.parameter(lane))
        return self.values[-1]

    def constant(self, format: Format) -> Value:
        edges = (1, format.min_normal, format.max_finite, format.one - 1)
        bits = self.random.choice([*map(format.encode, _NUMBERS), *edges])
        sign = format.sign_mask * (self.random.random() < 0.35)
        self.values.append(self.builder.constant(format, bits | sign))
        return self.values[-1]

    def other(self, like: Value) -> Value:
        assert isinstance(like.lane, Format)
        draw = self.random.random()
        if draw < 0.35:
            return self.constant(like.lane)
        if draw < 0.65 and len(self.builder.parameters) < self.most_parameters:
            return self.parameter(like.lane)
        return self.random.choice([value for value in self.values if value.lane == like.lane])

    def apply(self, names: Sequence[str], x: Value, arity: int, to: Lane | None = None) -> Value:
        operands = [x, *(self.other(x) for _ in range(arity - 1))]
        self.random.shuffle(operands)
        return self.builder.apply(self.random.choice(names), *operands, to=to, flags=self.flags())

    def flags(self) -> str:
        return self.random.choice(_FLAGS) if self.random.random() < self.flag_rate else ""

    def arithmetic(self, x: Value) -> Value:
        return self.apply((*operations.ARITHMETIC, "fadd", "fsub", "fmul", "fmul"), x, 2)

    def sign(self, x: Value) -> Value:
        return self.apply((*operations.SIGNS, "fneg"), x, 1)

    def extremum(self, x: Value) -> Value:
        return self.apply(operations.EXTREMA, x, 2)

    def fma(self, x: Value) -> Value:
        return self.apply(operations.TERNARY, x, 3)

    def unary(self, x: Value) -> Value:
        return self.apply((*operations.UNARY, "llvm.canonicalize", "llvm.floor"), x, 1)

    def copysign(self, x: Value) -> Value:
        return self.apply(("llvm.copysign",), x, 2)

    def convert(self, x: Value) -> Value:
        assert isinstance(x.lane, Format)
        to = self.random.choice([format for format in FORMATS if format.bits != x.lane.bits])
        return self.apply(("fpext" if to.bits > x.lane.bits else "fptrunc",), x, 1, to)

    def there_and_back(self, x: Value) -> Value:
        converted = self.convert(x)
        assert isinstance(x.lane, Format) and isinstance(converted.lane, Format)
        name = "fpext" if x.lane.bits > converted.lane.bits else "fptrunc"
        return self.apply((name,), converted, 1, x.lane)

    def condition(self, x: Value) -> Value:
        if self.random.random() < 0.1:
            mask = self.random.choice(operations.CLASSES)
            return self.builder.apply(f"llvm.is.fpclass i32 {mask}", x, to=1)
        return self.apply([f"fcmp {predicate}" for predicate in operations.PREDICATES], x, 2, 1)

    def choice(self, x: Value) -> Value:
        before = len(self.values)
        condition = self.condition(x)
        if self.random.random() < 0.1:
            logic = self.random.choice(("and", "or"))
            condition = self.builder.apply(logic, condition, self.condition(x))
        compared = [x, *self.values[before:]]
        arms = [
            arm if self.random.random() < 0.65 else self.other(x)
            for arm in (x, self.random.choice(compared[1:] or [self.other(x)]))
        ]
        if self.random.random() < 0.15:
            arms[0] = self.builder.apply("fneg", arms[0])
        self.random.shuffle(arms)
        return self.builder.apply("select", condition, *arms, flags=self.flags())

    def through_integer(self, x: Value) -> Value:
        name = self.random.choice(operations.TO_INTEGER)
        whole = self.builder.apply(name, x, to=self.random.choice(operations.INTEGER_WIDTHS))
        to = self.random.choice((x.lane, x.lane, *FORMATS))
        return self.builder.apply(self.random.choice(("sitofp", "uitofp")), whole, to=to)

    def scale(self, x: Value) -> Value:
        exponent = self.builder.constant(32, self.random.choice((0, 1, -1, 20, -30, 200, -200)))
        if self.random.random() < 0.5:
            exponent = self.builder.parameter(32)
        return self.builder.apply("llvm.ldexp", x, exponent, flags=self.flags())

    def bits(self, x: Value) -> Value:
        """A change of sign, spelled on integers."""
        assert isinstance(x.lane, Format)
        name = self.random.choice(("and", "or", "xor"))
        mask = self.builder.constant(x.lane.bits, x.lane.sign_mask - (name == "and"))
        word = self.builder.apply("bitcast", x, to=x.lane.bits)
        return self.builder.apply("bitcast", self.builder.apply(name, word, mask), to=x.lane)
