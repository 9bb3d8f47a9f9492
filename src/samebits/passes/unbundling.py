"""Take apart the intrinsics that the graph cannot hold, where a repair or a fusion needs that.

`modf` and `frexp` have two results, and a reduction is many operations. Each becomes lane-wise
calls on the line where it stood, so every line keeps its number.
"""

import re
from collections.abc import Iterator

from samebits.errors import SamebitsError
from samebits.formats import Environment
from samebits.ir.attributes import FAST_MATH, fast_math_flags
from samebits.ir.body import Statement, reverse_postorder
from samebits.ir.module import Function, Module
from samebits.ir.types import I32, Type, mangled, vector
from samebits.ir.values import Instruction
from samebits.ops import ir, routines
from samebits.ops.op import Op
from samebits.passes.costs import packed_operations
from samebits.patterns import regex
from samebits.targets import Isa, Target

_FIELDS = {
    "frexp": (routines.frexp_fraction, routines.frexp_exponent),
    "modf": (routines.modf_fraction, routines.modf_whole),
}
_REDUCTIONS = {
    f"vector.reduce.{name}": op
    for name, op in {
        "fadd": ir.fadd,
        "fmul": ir.fmul,
        "fmin": ir.minnum,
        "fmax": ir.maxnum,
        "fminimum": ir.minimum,
        "fmaximum": ir.maximum,
    }.items()
}
_CALL = regex(rf"@llvm\.({'|'.join((*_FIELDS, *_REDUCTIONS))})(?:\.[\w.]+)?\s*\(")
_PIECE = regex(r'"[^"]*"|[(<\[{]|[)>\]}]|,')


def unbundle(text: str, target: Target, prefix: str, *, always: bool = False) -> str:
    """`prefix` starts no local name of the text. `always` shows the rules every such call."""
    if not _CALL.search(text):
        return text
    module = Module(text)
    return module.with_bodies(
        {
            function: _unbundled_body(function, target, prefix, always)
            for function in module.definitions
            if _CALL.search(function.body or "") and "strictfp" not in function.header.attributes
        }
    )


def _unbundled_body(function: Function, target: Target, prefix: str, always: bool) -> str:
    texts = {}
    products = {s.name for s in function.statements if s.opcode == "fmul"}
    sums = (s for s in function.statements if s.opcode == "fadd")
    products |= {s.name for s in sums if not products.isdisjoint(s.uses())}
    for statement in (s for block in reverse_postorder(function.blocks) for s in block.statements):
        is_dot = "reduce.fadd" in statement.text and not products.isdisjoint(statement.uses())
        own = f"{prefix}{statement.start}."
        if new := _replacement(function, statement, target, own, always or is_dot):
            texts[statement] = statement.in_its_lines(new)
    return function.edited_body(texts)


def _replacement(
    function: Function, statement: Statement, target: Target, prefix: str, always: bool
) -> str:
    call = _CALL.search(statement.text)
    if not (call and statement.name and statement.callee.startswith("@llvm.")):
        return ""
    try:
        parsed = function.module.parse(statement)
    except SamebitsError:
        return ""
    name, operand = call[1], parsed.operands[-1].type
    # NVPTX aborts on the exponents of two 16-bit lanes.
    aborts = name == "modf" or (name == "frexp" and target.isa is Isa.PTX and operand.is_vector)
    if not operand.format or (function.environment == Environment() and not (aborts or always)):
        return ""
    writer = _Writer(parsed, prefix)
    arguments = list(_arguments(re.sub(";.*", "", statement.text[call.end() :])))
    if name in _FIELDS:
        result = writer.fields(_FIELDS[name], arguments[0])
    else:
        op = _REDUCTIONS[name]
        result = writer.reduction(op, arguments, (op, parsed.type) in packed_operations(target))
    writer.lines.append(f"{statement.name} = {result}{writer.attachment}")
    return " ".join(writer.lines)


def _arguments(rest: str) -> Iterator[str]:
    """Each as its type and value, from the text after the opening bracket."""
    depth = start = 0
    for piece in _PIECE.finditer(rest):
        depth += (piece[0] in "(<[{") - (piece[0] in ")>]}")
        if depth < 0 or (not depth and piece[0] == ","):
            argument = re.sub(r"\bnoundef\b|\bnofpclass\([^)]*\)", "", rest[start : piece.start()])
            yield " ".join(argument.split())
            start = piece.end()
        if depth < 0:
            return


class _Writer:
    """Its methods give the last instruction, which is to bear the original's name."""

    def __init__(self, parsed: Instruction, prefix: str) -> None:
        self.parsed = parsed
        self.prefix = prefix
        self.flags = fast_math_flags(parsed.words)
        self.lines: list[str] = []
        location = parsed.metadata.get("!dbg")
        self.attachment = f", !dbg {location}" if location else ""

    def define(self, type: Type, instruction: str) -> str:
        name = f"{self.prefix}{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}{self.attachment}")
        return f"{type} {name}"

    def fields(self, ops: tuple[Op, Op], operand: str) -> str:
        both, given = self.parsed.type, self.parsed.operands[0].type
        values = []
        for op, wanted in zip(ops, both.fields, strict=True):
            type = given.with_scalar(op.result or given.scalar)
            value = self.define(type, f"call {type} @{op.text.format(mangled(given))}({operand})")
            if type is not wanted:
                resize = "sext" if wanted.scalar.bits > I32.bits else "trunc"
                value = self.define(wanted, f"{resize} {value} to {wanted}")
            values.append(value)
        first = self.define(both, f"insertvalue {both} poison, {values[0]}, 0")
        return f"insertvalue {first}, {values[1]}, 1"

    def reduction(self, op: Op, arguments: list[str], is_packed: bool) -> str:
        type, (*start, whole) = self.parsed.type, arguments
        given = self.parsed.operands[-1].type
        if is_packed and "reassoc" in self.flags and given.count > 2 and given.count % 2 == 0:
            masks = (f"<2 x i32> <i32 {n}, i32 {n + 1}>" for n in range(0, given.count, 2))
            shuffles = (f"shufflevector {whole}, {given} poison, {mask}" for mask in masks)
            two = vector(2, type)
            given, whole = two, self._fold(op, two, [self.define(two, each) for each in shuffles])
        lanes = (self.define(type, f"extractelement {whole}, i32 {n}") for n in range(given.count))
        return f"bitcast {self._fold(op, type, [*start, *lanes])} to {type}"

    def _fold(self, op: Op, type: Type, values: list[str]) -> str:
        flags = "".join(f" {flag}" for flag in FAST_MATH if flag in self.flags)
        total, *rest = values
        for value in rest:
            if op in (ir.fadd, ir.fmul):
                step = f"{op.text}{flags} {total}, {value.removeprefix(type.text)}"
            else:
                step = f"call{flags} {type} @{op.text.format(mangled(type))}({total}, {value})"
            total = self.define(type, step)
        return total
