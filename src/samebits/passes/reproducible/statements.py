"""A function's statements, parsed once for all the steps of the mode."""

from samebits.errors import InputError, Unsupported
from samebits.ir.body import Statement
from samebits.ir.literals import bare_name
from samebits.ir.module import Function
from samebits.ir.types import Type
from samebits.ir.values import Global, Instruction

Statements = dict[Statement, Instruction]


def parse_all(function: Function) -> Statements:
    try:
        return {s: function.module.parse(s) for s in function.statements if not s.is_debug_record}
    except Unsupported as error:
        raise InputError(f"not reproducible: {error.message}", line=error.line) from None


def callee_name(parsed: Instruction) -> str:
    """Empty unless it is a direct call."""
    return bare_name(parsed.callee.name) if isinstance(parsed.callee, Global) else ""


def holds_floats(type: Type) -> bool:
    return bool(type.format) or any(map(holds_floats, type.fields))
