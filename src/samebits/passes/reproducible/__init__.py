"""Take from a module every licence that targets could use differently, and refuse what is left.

`contract` stays, for contraction to decide without looking at the target. What an operation
itself leaves open is for the rules of the RESOLVE phase, or else for a guard. Every line keeps
its number.
"""

import re

from samebits.ir.attributes import FAST_MATH
from samebits.ir.body import Statement
from samebits.ir.flags import without_flags
from samebits.ir.module import Module
from samebits.ir.values import Instruction
from samebits.ops.reading import find_op
from samebits.passes.reproducible.guards import Guard, is_conversion
from samebits.passes.reproducible.nans import seen_computations
from samebits.passes.reproducible.refusals import refuse_modes, refuse_vendor_result
from samebits.passes.reproducible.statements import callee_name, parse_all
from samebits.rewrite.candidates import RuleIndex

_LICENCES = frozenset(FAST_MATH) - {"contract"}
_FUSABLE = ("fmul", "fadd", "fsub")
_ATTRIBUTE = re.compile(
    r'("(?:no-nans|no-infs|no-signed-zeros|unsafe|approx-func)-fp-math"=)"true"'
)
_PROMISE = re.compile(r'("[^"]*")|,\s*!(?:fpmath|nofpclass) !\d+|(?<=\s)nofpclass\([^)]*\)')


def settle(text: str, resolving: RuleIndex) -> str:
    """The module without its licences. `resolving` are the rules that make operations portable."""

    def has_rule(parsed: Instruction) -> bool:
        op = find_op(parsed)
        return op is not None and (op, parsed.type.scalar) in resolving

    module = Module(text)
    code = {function: parse_all(function) for function in module.definitions}
    for function, statements in code.items():
        refuse_modes(function)
        for statement, parsed in statements.items():
            if not has_rule(parsed):
                refuse_vendor_result(parsed, statement.line)

    seen = seen_computations(code)
    prefix = "%settled" + "_" * max(map(len, re.findall(r"settled(_*\.)", text)), default=0)

    def settled(statement: Statement, parsed: Instruction) -> str:
        text = without_flags(statement.text, _LICENCES if parsed.opcode in _FUSABLE else FAST_MATH)
        if statement in seen:
            return Guard(statement, parsed, prefix).with_plain_nans(text)
        if statement.name and is_conversion(parsed) and not has_rule(parsed):
            return Guard(statement, parsed, prefix).saturating(text)
        if statement.name and callee_name(parsed).startswith("llvm.convert.to.fp16"):
            return Guard(statement, parsed, prefix).with_plain_half(text)
        return text

    bodies = {
        function: function.edited_body({s: settled(s, parsed) for s, parsed in statements.items()})
        for function, statements in code.items()
    }
    text = _PROMISE.sub(lambda match: match[1] or "", module.with_bodies(bodies))
    return _ATTRIBUTE.sub(r'\1"false"', text)
