"""Keep the optimiser from losing the flushing of an operand, as it does with `x + -0.0`.

For the length of the run such an operand passes through a call that LLVM cannot look into. Then the
call goes if operations that flush are still its only users, and is a `canonicalize` otherwise.
"""

import re
from contextlib import suppress

from samebits.codegen.mending.marks import Marks
from samebits.errors import Unsupported
from samebits.formats import F32, FloatClass, Flush, Format, classify
from samebits.ir.body import Statement, renamed
from samebits.ir.literals import float_bits, spell_scalar
from samebits.ir.module import Function, Module
from samebits.ir.types import floating
from samebits.ir.values import Instruction, Local
from samebits.ops.reading import find_op
from samebits.rewrite.risks.kinds import MUST_FLUSH

_MARKS = Marks("@samebits.flushed.")
_TINY_LITERAL = re.compile(r"(?<= )(0x[HR]?[0-9A-F]+|-?\d\.\d+e-\d+)\b")
_FLUSH_THEIR_RESULTS = ("fadd", "fsub", "fmul", "fdiv")


def with_marks(printed: str) -> str:
    module = Module(printed)
    flushing = (f for f in module.definitions if any(m.input in MUST_FLUSH for m in f.environment))
    return _MARKS.declared(module.with_bodies({each: _marked(each) for each in flushing}))


def _as_flushing(function: Function, statement: Statement) -> tuple[Instruction, Format] | None:
    """If it is an operation that must flush its operands: it, and their format."""
    with suppress(Unsupported):
        parsed = function.module.parse(statement)
        op = find_op(parsed)
        if op and op.obeys_mode and not op.name.startswith(("nvvm.", "amdgcn.")):
            format = parsed.operands[0].type.format
            if format and function.environment.mode(format).input in MUST_FLUSH:
                return parsed, format
    return None


def _marked(function: Function) -> str:
    statements = function.statements
    # Every processor flushes these itself, so sums and products stay open to the optimiser.
    flushes = set(function.environment.f32) == {Flush.PRESERVE_SIGN}
    results = {s.name for s in statements if flushes and s.opcode in _FLUSH_THEIR_RESULTS}
    texts = {}
    for statement in statements:
        if not (statement.name and (found := _as_flushing(function, statement))):
            continue
        (parsed, format), marks, calls = found, dict[str, str](), ""
        for value in parsed.operands:
            if not (isinstance(value, Local) and value.type.format) or value.name in marks:
                continue
            if format != F32 or value.name not in results:
                name = marks[value.name] = f"%samebits.{statement.start}.{len(marks)}"
                calls += f"{name} = {_MARKS.call(value.type, value.name)}\n"
        flush = function.environment.mode(format).input
        texts[statement] = calls + _with_zeros(renamed(statement.text, marks), format, flush)
    return function.edited_body(texts)


def _with_zeros(text: str, format: Format, flush: Flush) -> str:
    """Subnormal constants as the operation reads them."""

    def flushed(literal: re.Match[str]) -> str:
        bits = float_bits(literal[0], format)
        zero = bits & format.sign_mask if flush is Flush.PRESERVE_SIGN else 0
        is_subnormal = classify(format, bits) & FloatClass.SUBNORMAL
        return spell_scalar(floating(format), zero) if is_subnormal else literal[0]

    return _TINY_LITERAL.sub(flushed, text)


def has_marks(text: str) -> bool:
    return _MARKS.prefix in text


def without_marks(optimised: str) -> str:
    def all_flush(function: Function, users: list[Statement]) -> bool:
        return all(_as_flushing(function, user) for user in users)

    return _MARKS.removed(optimised, all_flush).replace(_MARKS.prefix, "@llvm.canonicalize.")
