"""Writing LLVM vector instructions as text."""

import itertools
import struct
from typing import NamedTuple

from samebits.evaluate.jit import Cpu

MOST_LANES = 32
_FLOAT_TYPES = {16: "half", 32: "float", 64: "double"}
_ATTRIBUTES = 'nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512"'


class Vector(NamedTuple):
    """An SSA value or constant, and the type of its elements."""

    text: str
    element: str

    @property
    def bits(self) -> int:
        return {"half": 16, "float": 32, "double": 64}.get(self.element) or int(self.element[1:])


class Builder:
    """Collects the functions of one module."""

    def __init__(self, cpu: Cpu, interleave: bool = False) -> None:
        self.cpu = cpu
        # Two registers for each value hide the latency of a chain, at twice the code.
        self.lanes = cpu.lanes * (2 if interleave else 1)
        self._lines: list[str] = []
        self._support: dict[str, str] = {}
        self._numbers = itertools.count()

    def text(self) -> str:
        return "\n".join(
            [*self._lines, *self._support.values(), f"attributes #0 = {{{_ATTRIBUTES}}}"]
        )

    def line(self, text: str) -> None:
        self._lines.append(text)

    def fresh(self, prefix: str = "%v") -> str:
        return f"{prefix}{next(self._numbers)}"

    def start_block(self, label: str | None = None) -> None:
        label = label or self.fresh("block")
        self._lines.append(f"br label %{label}\n{label}:")

    def scalar(self, instruction: str) -> str:
        """Append an instruction and name its result."""
        name = self.fresh()
        self._lines.append(f"{name} = {instruction}")
        return name

    def word(self, index: int, type: str = "i64") -> str:
        """One word of the function's argument."""
        address = self.scalar(f"getelementptr i64, ptr %words, i64 {index}")
        return self.scalar(f"load {type}, ptr {address}")

    def type(self, element: str) -> str:
        return f"<{self.lanes} x {element}>"

    def typed(self, a: Vector) -> str:
        return f"<{self.lanes} x {a.element}> {a.text}"

    def constant(self, value: float, element: str) -> Vector:
        if element[0] == "i":
            return Vector(f"splat ({element} {value})", element)
        return Vector(f"splat ({element} 0x{struct.pack('>d', value).hex()})", element)

    def splat(self, scalar: str, element: str) -> Vector:
        type = self.type(element)
        first = self.scalar(f"insertelement {type} poison, {element} {scalar}, i32 0")
        mask = f"{self.type('i32')} zeroinitializer"
        return Vector(self.scalar(f"shufflevector {type} {first}, {type} poison, {mask}"), element)

    def _like(self, a: Vector, b: Vector | float) -> Vector:
        return b if isinstance(b, Vector) else self.constant(b, a.element)

    def binary(self, opcode: str, a: Vector, b: Vector | float) -> Vector:
        return Vector(self.scalar(f"{opcode} {self.typed(a)}, {self._like(a, b).text}"), a.element)

    def compare(self, predicate: str, a: Vector, b: Vector | float) -> Vector:
        opcode = "icmp" if a.element[0] == "i" else "fcmp"
        return Vector(self.binary(f"{opcode} {predicate}", a, b).text, "i1")

    def select(self, condition: Vector, a: Vector | float, b: Vector) -> Vector:
        operands = ", ".join(map(self.typed, (condition, self._like(b, a), b)))
        return Vector(self.scalar(f"select {operands}"), b.element)

    def cast(self, opcode: str, a: Vector, element: str) -> Vector:
        if a.element == element:
            return a
        return Vector(self.scalar(f"{opcode} {self.typed(a)} to {self.type(element)}"), element)

    def resize(self, a: Vector, bits: int, extend: str = "zext") -> Vector:
        return self.cast("trunc" if bits < a.bits else extend, a, f"i{bits}")

    def as_float(self, a: Vector) -> Vector:
        return self.cast("bitcast", a, _FLOAT_TYPES[a.bits])

    def as_bits(self, a: Vector) -> Vector:
        return self.cast("bitcast", a, f"i{a.bits}")

    def _intrinsic_name(self, name: str, element: str, parameters: list[str]) -> str:
        bits = Vector("", element).bits
        full = f"@llvm.{name}.v{self.lanes}{'i' if element[0] == 'i' else 'f'}{bits}"
        self._support[full] = f"declare {self.type(element)} {full}({', '.join(parameters)})"
        return full

    def intrinsic(self, name: str, *operands: Vector, flag: bool = False) -> Vector:
        """Call an intrinsic whose operands and result have one type, but for a last `i1 false`."""
        element = operands[0].element
        parameters = [self.type(element)] * len(operands) + ["i1"] * flag
        arguments = ", ".join([*map(self.typed, operands), *["i1 false"] * flag])
        callee = self._intrinsic_name(name, element, parameters)
        return Vector(self.scalar(f"call {self.type(element)} {callee}({arguments})"), element)

    def per_element(self, function: str, *operands: Vector) -> Vector:
        """Call a function of the C library on each element of f64 vectors."""
        parameters = ", ".join(["double"] * len(operands))
        self._support[function] = f"declare double @{function}({parameters})"
        type, result = self.type("double"), "poison"
        for lane in range(self.lanes):
            picks = [self.scalar(f"extractelement {self.typed(a)}, i32 {lane}") for a in operands]
            arguments = ", ".join(f"double {pick}" for pick in picks)
            value = self.scalar(f"call double @{function}({arguments})")
            result = self.scalar(f"insertelement {type} {result}, double {value}, i32 {lane}")
        return Vector(result, "double")

    def in_rounding_mode(self, mode: int, opcode: str, *operands: Vector) -> Vector:
        """One instruction under a mode of `llvm.set.rounding`.

        LLVM moves float instructions across changes of mode. So the instruction has a function to
        itself, and the changes are in another, which computes nothing.
        """
        element = operands[0].element
        type, inner = self.type(element), f"@{opcode}.{element}"
        outer = f"{inner}.mode{mode}"
        parameters = ", ".join(f"{type} %a{index}" for index in range(len(operands)))
        body = f"{opcode} {type} %a0, %a1"
        if opcode in ("fma", "sqrt"):
            name = self._intrinsic_name(opcode, element, [type] * len(operands))
            body = f"call {type} {name}({parameters})"
        self._support["rounding"] = "declare void @llvm.set.rounding(i32)"
        self._support[inner] = f"""define internal {type} {inner}({parameters}) noinline #0 {{
            %r = {body}
            ret {type} %r }}"""
        self._support[outer] = f"""define internal {type} {outer}({parameters}) noinline #0 {{
            call void @llvm.set.rounding(i32 {mode})
            %r = call {type} {inner}({parameters})
            call void @llvm.set.rounding(i32 1)
            ret {type} %r }}"""
        arguments = ", ".join(map(self.typed, operands))
        return Vector(self.scalar(f"call {type} {outer}({arguments})"), element)
