"""Keep ordinary functions from being inlined into a `strictfp` one.

The inliner would make constrained intrinsics of their arithmetic, on many of which the back ends
abort, and which no repair sees.
"""

import re

from samebits.ir.module import Function, Module

_ATTRIBUTES = re.compile(
    r"\)(?= #\d+(?: \[.*\])?(?:, ![\w.]+ !\d+)*\s*$)|\)(?=(?:, ![\w.]+ !\d+)*\s*$)"
)


def without_strict_inlining(printed: str) -> str:
    module = Module(printed)
    strict = [f for f in module.definitions if "strictfp" in f.header.attributes]
    names = {function.name for function in strict}
    return module.with_bodies({function: _body(function, names) for function in strict})


def _body(function: Function, strict: set[str]) -> str:
    texts = {}
    for call in function.statements:
        groups = function.module.attribute_table(re.findall(r" (#\d+)", call.text))
        is_open = groups.keys().isdisjoint(("alwaysinline", "noinline"))
        if call.callee and call.callee not in strict and is_open:
            texts[call] = _ATTRIBUTES.sub(") noinline", call.text, count=1)
    return function.edited_body(texts)
