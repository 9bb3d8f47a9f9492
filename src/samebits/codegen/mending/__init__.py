"""Mend what is valid IR, but not for LLVM 22 or for this target. Every line keeps its number.

It is done only once LLVM has refused the text, so other input pays nothing for it. `barriers`,
`flush_marks` and `strict_calls` instead guard against faults of LLVM's optimiser.
"""

import re
from contextlib import suppress

from samebits.codegen.llvm import Refused
from samebits.codegen.mending.hints import without_debug_field, without_newer_hints
from samebits.codegen.mending.stack import with_private_stack
from samebits.codegen.places import Places
from samebits.codegen.plain import with_named_results
from samebits.errors import SamebitsError
from samebits.ir.expressions import with_hoisted
from samebits.ir.module import Module

_DROPPED_EXPRESSION = re.compile(
    r"(?!(?:add|sub|xor|trunc|bitcast|ptrtoint|inttoptr|addrspacecast|getelementptr)\b)"
)
"""All but those that LLVM 22 still has."""


def mended(text: str, refusal: Refused, places: Places) -> str:
    """`text` itself, if the fault is the user's."""
    # An intrinsic needs no declaration, but LLVM takes one that only we know only with it.
    if unknown := re.match(r"unknown intrinsic '([\w.]+)'", refusal.message):
        declaration = places.declaration_for(unknown[1])
        return f"{text}\n{declaration}" if declaration else text
    if field := re.match(r"invalid field '(\w+)'", refusal.message):
        node = re.search(r"!DI\w+", refusal.culprits[0])
        return without_debug_field(text, node[0], field[1]) if node else text
    with suppress(SamebitsError):
        if "constexprs are no longer supported" in refusal.message:
            return _without_dropped_expressions(with_named_results(text))
        if "alloca on amdgpu" in refusal.message:
            return with_private_stack(with_named_results(text))
    return without_newer_hints(text) if refusal.line else text


def _without_dropped_expressions(text: str) -> str:
    module, prefix = Module(text), "%samebits.constant."
    return module.with_bodies(
        {f: with_hoisted(f, _DROPPED_EXPRESSION.match, prefix) for f in module.definitions}
    )
