"""Follow a statement, on its own line, with compares and selects that settle its result."""

import re
from collections.abc import Mapping

from samebits.formats import F16, F32, Rounding
from samebits.ir.attributes import fast_math_flags
from samebits.ir.body import Statement
from samebits.ir.literals import GAP, NAME, STRING, spell_scalar
from samebits.ir.types import FLOAT, I1, Type, mangled
from samebits.ir.values import Aggregate, Constant, Expression, Instruction, Local, Value
from samebits.ops.spelling import constant
from samebits.passes.reproducible.statements import callee_name

_ROUNDING_TO_INTEGER = re.compile(r"llvm\.ll?(round|rint)\.")
_NAME_OR_COMMENT = re.compile(rf"\A%{NAME}{GAP}=|({STRING})|;[^\n]*")


def is_conversion(parsed: Instruction) -> bool:
    """Whether it makes an integer of a float, and gives no set result for one out of range."""
    if parsed.opcode in ("fptosi", "fptoui") or _ROUNDING_TO_INTEGER.match(callee_name(parsed)):
        return bool(parsed.operands[0].type.format) and not isinstance(
            parsed.operands[0], Expression
        )
    return False


def reciprocal_root_operand(
    parsed: Instruction, definitions: Mapping[str | None, Instruction]
) -> Value | None:
    """The x of a 16-bit `1 / sqrt(x)` whose two operations both allow an approximation."""
    format = parsed.type.format
    if parsed.opcode != "fdiv" or not format or format.bits != 16:
        return None
    one, divisor = parsed.operands
    root = definitions.get(divisor.name) if isinstance(divisor, Local) else None
    if not root or not callee_name(root).startswith("llvm.sqrt."):
        return None
    lanes = one.elements if isinstance(one, Aggregate) else (one,)
    is_one = all(isinstance(lane, Constant) and lane.bits == format.one for lane in lanes)
    may_approximate = all("afn" in fast_math_flags(each.words) for each in (parsed, root))
    is_spelled = not isinstance(root.operands[0], Expression)
    return root.operands[0] if is_one and may_approximate and is_spelled else None


class Guard:
    """The statement's result gets a new name, and its own name goes to the guarded value."""

    def __init__(self, statement: Statement, parsed: Instruction, prefix: str) -> None:
        self._statement = statement
        self._parsed = parsed
        self._prefix = f"{prefix}.{statement.start}."
        self._steps: list[str] = []

    def as_reciprocal_root(self, operand: Value, *, with_plain_nans: bool) -> str:
        """Of a 16-bit operand. f32 is close enough to round correctly on every input."""
        type = self._parsed.type
        wide = type.with_scalar(FLOAT)
        widened = self._add(f"fpext {type} {_spelled(operand)} to {wide}")
        root = self._add(f"call {wide} @llvm.sqrt.{mangled(wide)}({wide} {widened})")
        quotient = self._add(f"fdiv {wide} {constant(wide, F32.one).text}, {root}")
        result = self._add(f"fptrunc {wide} {quotient} to {type}")
        if with_plain_nans:
            self._plain_nan(type, result)
        return self._finished()

    def with_plain_nans(self, text: str) -> str:
        """Every NaN becomes the positive quiet one, which any computation may give."""
        type, value = self._parsed.type, self._renamed(text)
        if type.format:
            self._plain_nan(type, value)
        for index, field in enumerate(type.fields):
            if field.format:
                part = self._plain_nan(field, self._add(f"extractvalue {type} {value}, {index}"))
                value = self._add(f"insertvalue {type} {value}, {field} {part}, {index}")
        return self._finished()

    def saturating(self, text: str) -> str:
        """A conversion gives its nearest limit for a number out of range, and 0 for NaN."""
        type, (operand,) = self._parsed.type, self._parsed.operands
        format, width = operand.type.format, type.scalar.bits
        assert format
        least = 0 if self._parsed.opcode == "fptoui" else -(1 << width - 1)
        most = least + (1 << width) - 1
        given = f"{operand.type} {_spelled(operand)}"
        if self._parsed.callee:
            value = self._add(f"fptosi {self._rounded_operand()} to {type}")
        else:
            value = self._renamed(text)
        for predicate, limit, result in (
            ("oge", format.encode(most, Rounding.UP), most),
            ("ole", format.encode(least, Rounding.DOWN), least),
            ("uno", 0, 0),
        ):
            test = f"fcmp {predicate} {given}, {constant(operand.type, limit).text}"
            value = self._select(test, type, result % (1 << width), value)
        return self._finished()

    def as_saturating_call(self) -> str:
        """The same for a type whose saturating intrinsic every back end has."""
        type, (operand,) = self._parsed.type, self._parsed.operands
        name = "fptoui" if self._parsed.opcode == "fptoui" else "fptosi"
        callee = f"@llvm.{name}.sat.{mangled(type)}.{mangled(operand.type)}"
        self._add(f"call {type} {callee}({self._rounded_operand()})")
        return self._finished()

    def _rounded_operand(self) -> str:
        """With its type. `lround` and `lrint` round it first."""
        (operand,) = self._parsed.operands
        type, given = operand.type, f"{operand.type} {_spelled(operand)}"
        if rounding := _ROUNDING_TO_INTEGER.match(callee_name(self._parsed)):
            return f"{type} " + self._add(
                f"call {type} @llvm.{rounding[1]}.{mangled(type)}({given})"
            )
        return given

    def with_plain_half(self, text: str) -> str:
        """`llvm.convert.to.fp16` gives its half, a NaN too, as an integer."""
        (operand,) = self._parsed.operands
        test = f"fcmp uno {operand.type} {_spelled(operand)}, 0.0"
        self._select(test, self._parsed.type, F16.quiet_nan, self._renamed(text))
        return self._finished()

    def _plain_nan(self, type: Type, value: str) -> str:
        assert type.format
        return self._select(f"fcmp uno {type} {value}, {value}", type, type.format.quiet_nan, value)

    def _select(self, test: str, type: Type, bits: int, otherwise: str) -> str:
        condition = f"{type.with_scalar(I1)} {self._add(test)}"
        return self._add(
            f"select {condition}, {type} {constant(type, bits).text}, {type} {otherwise}"
        )

    def _renamed(self, text: str) -> str:
        self._steps.append(_NAME_OR_COMMENT.sub(r"\1", text).replace("\n", " ").strip())
        return f"{self._prefix}{len(self._steps)}"

    def _add(self, instruction: str) -> str:
        location = self._parsed.metadata.get("!dbg")
        self._steps.append(f"{instruction}, !dbg {location}" if location else instruction)
        return f"{self._prefix}{len(self._steps)}"

    def _finished(self) -> str:
        *steps, last = self._steps
        named = (f"{self._prefix}{number} = {step} " for number, step in enumerate(steps, 1))
        return self._statement.in_its_lines(f"{''.join(named)}{self._statement.name} = {last}")


def _spelled(value: Value) -> str:
    if isinstance(value, Local):
        return value.name
    if isinstance(value, Aggregate):
        return "<" + ", ".join(f"{lane.type} {_spelled(lane)}" for lane in value.elements) + ">"
    return spell_scalar(value.type, value.bits) if isinstance(value, Constant) else "undef"
