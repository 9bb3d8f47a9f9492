"""Take from a module every licence that targets could use differently, and refuse what is left.

`contract` stays, for contraction to decide without looking at the target. What an operation
itself leaves open is for the rules of the RESOLVE phase, or else for a guard. Every line keeps
its number.
"""

import re
from collections.abc import Mapping

from samebits.ir.attributes import FAST_MATH
from samebits.ir.body import Statement
from samebits.ir.flags import without_flags
from samebits.ir.module import Function, Module
from samebits.ir.values import Instruction
from samebits.ops.reading import find_op
from samebits.passes.reproducible.guards import Guard, is_conversion, reciprocal_root_operand
from samebits.passes.reproducible.nans import seen_computations
from samebits.passes.reproducible.refusals import refuse_modes, refuse_vendor_result
from samebits.passes.reproducible.statements import callee_name, parse_all
from samebits.rewrite.candidates import RuleIndex
from samebits.rewrite.graph import kind_of

_LICENCES = frozenset(FAST_MATH) - {"contract"}
_FUSABLE = ("fmul", "fadd", "fsub")
_ATTRIBUTE = re.compile(
    r'("(?:no-nans|no-infs|no-signed-zeros|unsafe|approx-func)-fp-math"=)"true"'
)
_PROMISE = re.compile(r'("[^"]*")|,\s*!(?:fpmath|nofpclass) !\d+|(?<=\s)nofpclass\([^)]*\)')


def settle(text: str, resolving: RuleIndex, *, for_optimiser: bool) -> str:
    """The module without its licences. `resolving` are the rules that make operations portable.

    The optimiser runs before those rules, and would make poison of a conversion out of range.
    """

    def has_rule(parsed: Instruction) -> bool:
        op = find_op(parsed)
        return op is not None and kind_of(op, parsed.type.scalar) in resolving

    module = Module(text)
    code = {function: parse_all(function) for function in module.definitions}
    for function, statements in code.items():
        refuse_modes(function)
        for statement, parsed in statements.items():
            if not has_rule(parsed):
                refuse_vendor_result(module, parsed, statement.line)

    seen = seen_computations(code)
    prefix = "%settled" + "_" * max(map(len, re.findall(r"settled(_*\.)", text)), default=0)

    def settled_body(function: Function) -> str:
        statements = code[function].items()
        definitions = {statement.name: parsed for statement, parsed in statements}
        return function.edited_body(
            {s: settled(s, parsed, definitions) for s, parsed in statements}
        )

    def settled(
        statement: Statement, parsed: Instruction, definitions: Mapping[str | None, Instruction]
    ) -> str:
        if statement.name and (operand := reciprocal_root_operand(parsed, definitions)):
            guard = Guard(statement, parsed, prefix)
            return guard.as_reciprocal_root(operand, with_plain_nans=statement in seen)
        text = without_flags(statement.text, _LICENCES if parsed.opcode in _FUSABLE else FAST_MATH)
        if statement in seen:
            return Guard(statement, parsed, prefix).with_plain_nans(text)
        if statement.name and is_conversion(parsed) and not has_rule(parsed):
            return Guard(statement, parsed, prefix).saturating(text)
        if statement.name and is_conversion(parsed) and for_optimiser:
            return Guard(statement, parsed, prefix).as_saturating_call()
        if statement.name and callee_name(parsed).startswith("llvm.convert.to.fp16"):
            return Guard(statement, parsed, prefix).with_plain_half(text)
        return text

    bodies = {function: settled_body(function) for function in code}
    text = _PROMISE.sub(lambda match: match[1] or "", module.with_bodies(bodies))
    return _ATTRIBUTE.sub(r'\1"false"', text)
