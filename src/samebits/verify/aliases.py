"""Which pointer arguments of a function its caller may make equal."""

import re
from collections.abc import Sequence

from samebits.ir.attributes import attribute_table
from samebits.ir.module import Function

# These promise more about memory than the model holds the IR to.
_PROMISES = re.compile(r"!(invariant\.load|alias\.scope|noalias)\b|llvm\.nvvm\.ld[gu]\.|\.nc\b")


def may_alias(reached: Sequence[Function]) -> frozenset[int]:
    """The places of those arguments. `reached` is the function, then all that it may call."""
    function, *callees = reached
    inner = (attribute_table(p.attributes) for each in callees for p in each.header.parameters)
    if any(_PROMISES.search(each.body or "") for each in reached) or any(
        "noalias" in t for t in inner
    ):
        return frozenset()
    return frozenset(
        place
        for place, parameter in enumerate(function.header.parameters)
        if "noalias" not in attribute_table(parameter.attributes)
    )
