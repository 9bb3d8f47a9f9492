"""Small functions of LLVM IR. They are spelled here, so no code of the compiler shapes them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from samebits.formats import Format
from samebits.ir.literals import spell_scalar
from samebits.ir.types import floating
from samebits.rewrite.risks.kinds import lacks_16_bit_registers
from samebits.targets import find_target

MODES = {
    "ieee": "",
    "flush-f32": '"denormal-fp-math-f32"="preserve-sign,preserve-sign"',
    "flush": '"denormal-fp-math"="preserve-sign,preserve-sign"',
    "flush-not-f32": '"denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="ieee"',
    "flush-outputs": '"denormal-fp-math"="preserve-sign,ieee"',
    "flush-inputs": '"denormal-fp-math"="ieee,preserve-sign"',
    "positive-zero": '"denormal-fp-math"="positive-zero,positive-zero"',
    "dynamic": '"denormal-fp-math"="dynamic,dynamic"',
}
FAMILIES = (
    *("sm_52", "sm_75", "sm_80", "sm_90", "sm_100"),
    *("gfx700", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"),
)
"""One processor for each way in which LLVM lowers floating point."""

Lane = Format | int
"""A float format, or the width of an integer."""


class Value(NamedTuple):
    lane: Lane
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Program(NamedTuple):
    label: str
    target: str
    mode: str
    text: str
    """One definition, of `@f`."""

    def __str__(self) -> str:
        return f"{self.label} on {self.target}, {self.mode}"

    def uniform(self) -> "Program":
        """With its arguments in AMD's scalar registers, for which LLVM selects other code."""
        header, newline, body = self.text.partition("\n")
        return self._replace(text=re.sub(r"(?<!inreg) %", " inreg %", header) + newline + body)

    def named(self, name: str) -> str:
        return self.text.replace("@f(", f"@{name}(")


@dataclass
class Builder:
    """Writes a function in which every value has the same number of lanes."""

    lanes: int
    target: str
    parameters: list[Value] = field(default_factory=list)
    entry: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    prefix: str = "%v"

    def type(self, lane: Lane) -> str:
        return f"<{self.lanes} x {_scalar(lane)}>" if self.lanes > 1 else _scalar(lane)

    def parameter(self, lane: Lane, *, shared: bool = False) -> Value:
        type = _scalar(lane) if shared else self.type(lane)
        name = f"%{chr(ord('a') + len(self.parameters))}"
        if not self._passes_as_bits(lane):
            self.parameters.append(Value(lane, type, name))
            return self.parameters[-1]
        self.parameters.append(Value(16, type.replace(_scalar(lane), "i16"), name))
        self.entry.append(f"{name}.float = bitcast {self.parameters[-1]} to {type}")
        return Value(lane, type, f"{name}.float")

    def _passes_as_bits(self, lane: Lane) -> bool:
        """Before gfx8 a call passes a 16-bit float as an f32, which the model does not follow."""
        lacks_registers = lacks_16_bit_registers(find_target(self.target))
        return lacks_registers and isinstance(lane, Format) and lane.bits == 16

    def constant(self, lane: Lane, bits: int) -> Value:
        text = spell_scalar(floating(lane), bits) if isinstance(lane, Format) else str(bits)
        splat = f"splat ({_scalar(lane)} {text})"
        return Value(lane, self.type(lane), splat if self.lanes > 1 else text)

    def emit(self, lane: Lane, instruction: str, type: str = "") -> Value:
        value = Value(lane, type or self.type(lane), f"{self.prefix}{len(self.lines)}")
        self.lines.append(f"{value.name} = {instruction}")
        return value

    def apply(self, name: str, *operands: Value, to: Lane | None = None, flags: str = "") -> Value:
        """An instruction, or an intrinsic if the name starts with `llvm.`."""
        first, lane = operands[0], to or operands[name == "select"].lane
        listed = ", ".join(map(str, operands))
        opcode, _, detail = name.partition(" ")
        if opcode.startswith("llvm."):
            suffix = f", {detail}" if detail else ""
            return self.emit(lane, f"call {flags}{self.type(lane)} @{opcode}({listed}{suffix})")
        if name in ("select", "fneg"):
            return self.emit(lane, f"{name} {flags}{listed}")
        if len(operands) == 1:
            return self.emit(lane, f"{name} {flags}{first} to {self.type(lane)}")
        head = f"{opcode} {flags}{detail}".rstrip()
        return self.emit(lane, f"{head} {first}, {operands[1].name}")

    def field(self, name: str, operand: Value, second: Lane, index: int) -> Value:
        """One of the two results of `llvm.frexp` or its like."""
        type = f"{{ {operand.type}, {self.type(second)} }}"
        both = self.emit(second, f"call {type} @{name}({operand})", type)
        return self.emit((operand.lane, second)[index], f"extractvalue {both}, {index}")

    def finish(self, result: Value, label: str, mode: str) -> Program:
        if result.lane == 1:
            result = self.apply("zext", result, to=32)
        if self._passes_as_bits(result.lane):
            bits = result.type.replace(_scalar(result.lane), "i16")
            result = self.emit(16, f"bitcast {result} to {bits}", bits)
        body = "".join(f"  {line}\n" for line in (*self.entry, *self.lines, f"ret {result}"))
        header = f"{result.type} @f({', '.join(map(str, self.parameters))}) {MODES[mode]}".rstrip()
        return Program(label, self.target, mode, f"define {header} {{\n{body}}}\n")


def _scalar(lane: Lane) -> str:
    return lane.llvm if isinstance(lane, Format) else f"i{lane}"
