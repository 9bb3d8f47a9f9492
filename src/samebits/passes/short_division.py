"""Keep AMD's back end from dividing integers of 23 or 24 bits in f32, which can give one too many.

It does so where it knows that both operands are that short, so the dividend is hidden from it.
"""

import re
from contextlib import suppress
from itertools import takewhile

from samebits.errors import Unsupported
from samebits.formats import F32
from samebits.ir.body import Statement, reverse_postorder
from samebits.ir.literals import OPERAND
from samebits.ir.module import Function, Module
from samebits.ir.types import I32, Type
from samebits.ir.values import Aggregate, Constant, Instruction, Local, Value

_SAFE_BITS, _SHORTCUT_BITS, _THREAD_BITS = 22, 24, 10
_DEEPEST = 6  # as far as LLVM looks
_DIVISION = re.compile(
    r"= (?P<op>[su](?:div|rem))(?: exact)? (?:<\d+ x \w+>|\w+) "
    rf"(?P<a>{OPERAND}), (?P<b>{OPERAND})"
)
_KEEP_LENGTH = ("add", "sub", "mul", "or", "xor", "zext", "sext", "trunc", "select", "freeze")
_CANCELLING = ("add", "sub", "xor")
_INTEGER_WRITE = re.compile(r"^store (?:atomic |volatile )*(?:<\d+ x )?i\d|@llvm\.mem")
_THREADS = {f"@llvm.amdgcn.workitem.id.{axis}" for axis in "xyz"}
_FENCE = "@llvm.arithmetic.fence.f32"


def without_short_divisions(text: str, prefix: str) -> str:
    """`prefix` starts no local name of the text. Every line keeps its number."""
    module = Module(text)
    dividing = (f for f in module.definitions if _DIVISION.search(f.body or ""))
    bodies = {f: f.edited_body(edits) for f in dividing if (edits := _Lengths(f).guards(prefix))}
    is_new = bodies and _FENCE not in module.functions
    return module.with_bodies(bodies) + f"\ndeclare float {_FENCE}(float)\n" * bool(is_new)


class _Lengths:
    """What LLVM may know of the number of bits in a function's integers."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.definitions = {statement.name: statement for statement in function.statements}
        in_order = (s for block in reverse_postorder(function.blocks) for s in block.statements)
        self.before_stores = set(takewhile(lambda s: not _INTEGER_WRITE.search(s.text), in_order))
        """A later load may turn out to be what was stored."""
        self.assumes = "@llvm.assume" in (function.body or "")

    def guards(self, prefix: str) -> dict[Statement, str]:
        edits = {}
        for statement in self.definitions.values():
            if statement.opcode[1:] in ("div", "rem") and (
                parts := _DIVISION.search(statement.text)
            ):
                dividend, divisor = self.function.module.parse(statement).operands
                if _needs_no_division(divisor):
                    continue
                is_long = not self.assumes and any(map(self._is_long, (dividend, divisor)))
                if not is_long and self._most(dividend) > _SAFE_BITS:
                    name = f"{prefix}short.{statement.start}"
                    edits[statement] = _guarded(statement, parts, dividend.type, name)
        return edits

    def _definition(self, value: Value) -> Instruction | None:
        if isinstance(value, Local) and value.name in self.definitions:
            with suppress(Unsupported):
                return self.function.module.parse(self.definitions[value.name])
        return None

    def _is_long(self, value: Value, depth: int = _DEEPEST) -> bool:
        """Nothing is known of its high bits."""
        if not isinstance(value, Local) or value.type.scalar.bits <= _SHORTCUT_BITS:
            return False
        made = self._definition(value)
        if made is None:
            parameters = self.function.header.parameters
            attributes = next(
                (p.attributes for p in parameters if p.name == value.name), ("range",)
            )
            return not any(word.startswith("range") for word in attributes)
        if made.opcode in ("load", "call"):
            statement = self.definitions[value.name]
            is_fresh = made.opcode == "load" and statement in self.before_stores
            is_free = is_fresh or self._is_any_group(statement.callee)
            return is_free and "range" not in statement.text
        if made.opcode not in _KEEP_LENGTH or made.opcode == "select" or not depth:
            return False  # LLVM learns the range of a select's arm from its condition.
        if made.opcode in _CANCELLING and set.intersection(*map(self._parts, made.operands)):
            return False
        # Of a wider value, only the bits that are cut off may be the unknown ones.
        depth = 0 if made.opcode == "trunc" else depth - 1
        others = [operand for operand in made.operands if not self._is_long(operand, depth)]
        return len(others) < len(made.operands) and not any(
            self._may_fix_high_bits(made.opcode, other) for other in others
        )

    def _parts(self, value: Value, depth: int = _DEEPEST) -> set[str]:
        """The names that it is computed from, and its own."""
        if not isinstance(value, Local):
            return set()
        made = self._definition(value) if depth else None
        operands = made.operands if made and made.opcode != "load" else ()
        return {value.name}.union(*(self._parts(operand, depth - 1) for operand in operands))

    def _may_fix_high_bits(self, opcode: str, operand: Value) -> bool:
        if opcode == "or":
            return self._most(operand) > _SHORTCUT_BITS
        return opcode == "mul" and self._most(operand) == 0

    def _is_any_group(self, callee: str) -> bool:
        limits = self.function.header.attributes.get("amdgpu-max-num-workgroups")
        return callee.startswith("@llvm.amdgcn.workgroup.id.") and not limits

    def _most(self, value: Value, depth: int = _DEEPEST) -> int:
        """The most bits that it has. One that may be negative has all of its type's."""
        width = value.type.scalar.bits
        if isinstance(value, Constant):
            return value.bits.bit_length()
        if isinstance(value, Aggregate):
            return max(map(self._most, value.elements))
        if not isinstance(value, Local) or not depth or not (made := self._definition(value)):
            return width
        if made.opcode == "call":
            return _THREAD_BITS if self.definitions[value.name].callee in _THREADS else width
        if made.opcode not in (*_KEEP_LENGTH, "and", "lshr", "shl", "udiv", "urem"):
            return width
        sizes, last = [self._most(x, depth - 1) for x in made.operands], made.operands[-1]
        places = last.bits if isinstance(last, Constant) else None
        bounds = {
            **dict.fromkeys(("and", "urem"), min(sizes)),
            **dict.fromkeys(("or", "xor", "zext", "trunc", "select"), max(sizes)),
            "add": max(sizes) + 1,
            "mul": sum(sizes),
            "udiv": sizes[0],
            "lshr": max(sizes[0] - (places or 0), 0),
            "shl": width if places is None else sizes[0] + places,
        }
        return min(bounds.get(made.opcode, width), width)


def _needs_no_division(divisor: Value) -> bool:
    """LLVM multiplies for a constant of up to 32 bits, and shifts for any power of two."""
    lanes = divisor.elements if isinstance(divisor, Aggregate) else (divisor,)
    if divisor.type.scalar.bits <= I32.bits:
        return not isinstance(divisor, Local)
    return all(isinstance(lane, Constant) and lane.bits.bit_count() == 1 for lane in lanes)


def _guarded(statement: Statement, parts: re.Match[str], type: Type, name: str) -> str:
    """The division of `dividend ^ 0`, with a zero that LLVM cannot see, in 32 bits or more."""
    wide = type if type.scalar.bits >= I32.bits else type.with_scalar(I32)
    extension = "sext" if parts["op"][0] == "s" else "zext"
    extend = "bitcast" if wide is type else extension
    spread = "bitcast" if wide.scalar is I32 else extension
    lines = [
        f"{name}.fence = call float {_FENCE}(float 1.0)",  # of a zero, LLVM would know every bit
        f"{name}.one = bitcast float {name}.fence to i32",
        f"{name}.word = xor i32 {name}.one, {F32.one}",
        f"{name}.lane = {spread} i32 {name}.word to {wide.scalar}",
        f"{name}.a = {extend} {type} {parts['a']} to {wide}",
        f"{name}.b = {extend} {type} {parts['b']} to {wide}",
    ]
    zero = f"{name}.lane"
    if wide.is_vector:
        mask = f"{wide.with_scalar(I32)} zeroinitializer"
        lines.append(f"{name}.first = insertelement {wide} poison, {wide.scalar} {zero}, i32 0")
        lines.append(f"{name}.all = shufflevector {wide} {name}.first, {wide} poison, {mask}")
        zero = f"{name}.all"
    lines.append(f"{name}.hidden = xor {wide} {name}.a, {zero}")
    lines.append(f"{name} = {parts['op']} {wide} {name}.hidden, {name}.b")
    result = f"= {'bitcast' if wide is type else 'trunc'} {wide} {name} to {type}"
    text = statement.text
    return " ".join((*lines, text[: parts.start()] + result + text[parts.end() :]))
