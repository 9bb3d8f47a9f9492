"""Keep the optimiser from losing the flushing of an operand, as it does with `x + -0.0`.

For the length of the run such an operand passes through a call that LLVM cannot look into. Then the
call goes if operations that flush are still its only users, and is a `canonicalize` otherwise.
"""

import re
from collections import defaultdict
from contextlib import suppress

from samebits.errors import Unsupported
from samebits.formats import F32, FloatClass, Flush, Format, classify
from samebits.ir.attributes import INFERRED, PURE
from samebits.ir.body import Statement, renamed
from samebits.ir.literals import FLOAT_TYPE, float_bits, spell_scalar
from samebits.ir.module import Function, Module
from samebits.ir.types import Type, floating, mangled
from samebits.ir.values import Instruction, Local
from samebits.ops.reading import find_op
from samebits.rewrite.risks.kinds import MUST_FLUSH

_MARK = "@samebits.flushed."
_MARKED = re.compile(rf"{_MARK}\w+\({FLOAT_TYPE} {INFERRED}(.*)\)")
_DECLARATION = re.compile(rf"(?m)^declare [^@\n]*{re.escape(_MARK)}.*")
_TINY_LITERAL = re.compile(r"(?<= )(0x[HR]?[0-9A-F]+|-?\d\.\d+e-\d+)\b")
_FLUSH_THEIR_RESULTS = ("fadd", "fsub", "fmul", "fdiv")


def with_marks(printed: str) -> str:
    module, types = Module(printed), set[Type]()
    flushing = (f for f in module.definitions if any(m.input in MUST_FLUSH for m in f.environment))
    text = module.with_bodies({function: _marked(function, types) for function in flushing})
    declared = (f"declare {t} {_MARK}{mangled(t)}({t}) {PURE}\n" for t in sorted(types, key=str))
    return text + "".join(declared)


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


def _marked(function: Function, types: set[Type]) -> str:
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
                type, name = value.type, f"%samebits.{statement.start}.{len(marks)}"
                calls += f"{name} = call {type} {_MARK}{mangled(type)}({type} {value.name})\n"
                marks[value.name] = name
                types.add(type)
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
    return _MARK in text


def without_marks(optimised: str) -> str:
    module = Module(optimised)
    marked = (function for function in module.definitions if _MARK in (function.body or ""))
    text = module.with_bodies({function: _unmarked(function) for function in marked})
    return _DECLARATION.sub("", text)


def _unmarked(function: Function) -> str:
    statements = function.statements
    users = defaultdict(list)
    for statement in statements:
        for name in () if statement.is_debug_record else statement.uses():
            users[name].append(statement)
    operands = {
        statement.name: mark[1]
        for statement in statements
        if statement.name
        and (mark := _MARKED.search(statement.text))
        and all(_as_flushing(function, user) for user in users[statement.name])
    }
    return function.edited_body(
        {
            each: ""
            if each.name in operands
            else renamed(each.text, operands).replace(_MARK, "@llvm.canonicalize.")
            for each in statements
        }
    )
