"""Take from a module every licence that targets could use differently, and refuse what is left.

`contract` stays, for contraction to decide without looking at the target. What an operation
itself leaves open is for the rules of the RESOLVE phase.
"""

import re

from samebits.errors import InputError
from samebits.formats import Environment
from samebits.ir.attributes import FAST_MATH
from samebits.ir.body import Statement
from samebits.ir.flags import without_flags
from samebits.ir.literals import bare_name
from samebits.ir.module import Function, Module
from samebits.ir.values import Global, InlineAsm, Instruction
from samebits.ops.reading import find_op
from samebits.rewrite.driver import RuleIndex

_LICENCES = frozenset(FAST_MATH) - {"contract"}
_ATTRIBUTE = re.compile(
    r'("(?:no-nans|no-infs|no-signed-zeros|unsafe|approx-func)-fp-math"=)"true"'
)
_PROMISE = re.compile(r'("[^"]*")|,\s*!(?:fpmath|nofpclass) !\d+|(?<=\s)nofpclass\([^)]*\)')

_LIBRARY = re.compile(
    r"__nv_|__ocml_|llvm\.(exp|log|a?sin|a?cos|a?tan|pow|vector\.reduce\.f(max|min)\.)"
)
_TARGET_INTRINSIC = re.compile(r"llvm\.(nvvm|amdgcn)\.")
_MATRIX = re.compile(r"mma|mfma|smfmac")
_SAME_EVERYWHERE = re.compile(
    r"load|store|\.ld[gu]\.|shfl|lane|dpp|permute|swizzle|class"
    r"|nvvm\.(?!.*(approx|ftz))(.*\.r[nzmp]\b|ceil|floor|trunc|round|fabs|neg|fm(in|ax)|sqrt\.f|sat)"
)
_COMPUTING_ASM = re.compile(
    r"\.approx|\.full|mma|\bv_\w*f\d|\b(add|sub|mul|atom|red)(?![\w.]*\.r[nzmp]\.)[\w.]*\.b?f\d"
)


def settle(text: str, resolving: RuleIndex) -> str:
    """The module without its licences. `resolving` are the rules that make operations portable."""
    module = Module(text)
    text = module.with_bodies({f: _settled_body(f, resolving) for f in module.definitions})
    text = _PROMISE.sub(lambda match: match[1] or "", text)
    return _ATTRIBUTE.sub(r'\1"false"', text)


def _settled_body(function: Function, resolving: RuleIndex) -> str:
    _check_modes(function)
    statements = [statement for block in function.blocks for statement in block.statements]
    for statement in statements:
        if statement.opcode in ("call", "atomicrmw"):
            _check(function.module.parse(statement), statement, resolving)
    return function.edited_body({s: without_flags(s.text, _LICENCES) for s in statements})


def _check_modes(function: Function) -> None:
    name = bare_name(function.name)
    if function.environment != Environment():
        reason = f"{name} may flush subnormals, and targets differ in which they flush"
    elif "strictfp" in function.header.attributes:
        reason = f"{name} is strictfp, so it is left to LLVM"
    else:
        return
    raise InputError(f"not reproducible: {reason}", line=function.line)


def _check(parsed: Instruction, statement: Statement, resolving: RuleIndex) -> None:
    has_floats = any(value.type.format for value in (parsed, *parsed.operands))
    callee, what = parsed.callee, ""
    if parsed.opcode == "atomicrmw":
        what = f"atomicrmw {parsed.predicate}" if parsed.predicate.startswith("f") else ""
    elif isinstance(callee, InlineAsm):
        what = "this inline assembly" if _COMPUTING_ASM.search(callee.template) else ""
    elif isinstance(callee, Global):
        if (op := find_op(parsed)) and (op, parsed.type.scalar) in resolving:
            return
        name = bare_name(callee.name)
        computes = _MATRIX.search(name) or not _SAME_EVERYWHERE.search(name)
        is_vendors = _TARGET_INTRINSIC.match(name) and computes
        what = name if has_floats and (is_vendors or _LIBRARY.match(name)) else ""
    if what:
        message = f"not reproducible: the result of {what} depends on the target"
        raise InputError(message, line=statement.line)
