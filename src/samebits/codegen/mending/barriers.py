"""Keep the optimiser from folds that span two instructions and change bits.

For the length of the run, the result of the first passes through a call that LLVM cannot look into.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from samebits.codegen.mending.marks import Marks
from samebits.errors import Unsupported
from samebits.ir.attributes import fast_math_flags
from samebits.ir.body import Statement, renamed
from samebits.ir.module import Function, Module

_BARRIERS = Marks("@samebits.barrier.")
SETS_SIGN = re.compile(
    r"@llvm\.(?:fabs|copysign)\.|= and .*\b(?:32767|2147483647|9223372036854775807)\b"
)
_READ_AS_F16 = re.compile(r"\b(?:half|frem)\b")
_CONTRACTING_SUM = re.compile(r"= f(?:add|sub) (?:[a-z]+ )*?(?:contract|fast) ")
_SELECT_WITHOUT_NAN = re.compile(r"= select (?:[a-z]+ )*?(?:nnan|fast) ")


def with_barriers(printed: str) -> str:
    # LLVM narrows by precision alone, so a bf16 would overflow as an f16. It also takes a fabs
    # before a widening, which may give its NaN a sign again.
    mixes_formats = "bfloat" in printed and _READ_AS_F16.search(printed)
    guards_widenings = bool(mixes_formats or SETS_SIGN.search(printed))
    module = Module(printed)
    bodies = {each: _guarded(each, guards_widenings) for each in module.definitions}
    return _BARRIERS.declared(module.with_bodies(bodies))


def _guarded(function: Function, guards_widenings: bool) -> str:
    """The instruction keeps its name, by which a remark finds its line."""
    names, calls = {}, {}
    for statement in _at_risk(function, guards_widenings):
        with suppress(Unsupported):
            own, type = statement.name or "", function.module.parse(statement).type
            names[own] = f"%samebits.barrier.{statement.start}"
            calls[statement] = f"\n{names[own]} = {_BARRIERS.call(type, own)}\n"
    texts = {}
    for statement in function.statements if calls else ():
        result = statement.name or ""
        operands = renamed(statement.text.removeprefix(result), names)
        texts[statement] = result + operands + calls.get(statement, "")
    return function.edited_body(texts)


def _at_risk(function: Function, guards_widenings: bool) -> Iterator[Statement]:
    body = function.body or ""
    flushes_only_results = any(mode.flushes_only_results for mode in function.environment)
    # A product would take on the flags of a sum, and a min or max those of a select.
    has_fusions, has_loose_select = _CONTRACTING_SUM.search(body), _SELECT_WITHOUT_NAN.search(body)
    for statement in function.statements:
        match statement.opcode:
            case "fpext" if guards_widenings:
                yield statement
            case "fmul" if has_fusions and _lacks(statement, "contract"):
                yield statement
            case "fcmp" if flushes_only_results or (has_loose_select and _lacks(statement, "nnan")):
                yield statement


def _lacks(statement: Statement, flag: str) -> bool:
    return flag not in fast_math_flags(statement.template.split())


def without_barriers(optimised: str) -> str:
    return _BARRIERS.removed(optimised, lambda function, users: True)
