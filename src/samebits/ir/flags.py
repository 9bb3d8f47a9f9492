"""Edit the fast-math flags in a statement's text."""

import re
from collections.abc import Container

from samebits.ir.attributes import FAST_MATH, fast_math_flags
from samebits.ir.literals import GAP, NAME
from samebits.patterns import regex

_FLAG = "|".join((*FAST_MATH, "fast"))
_FLAGGED = regex(rf"((?:%{NAME}{GAP}={GAP})?(?:\w*tail\b{GAP})?\w++)((?:{GAP}(?:{_FLAG})\b)+)")


def without_flags(statement: str, unwanted: Container[str]) -> str:
    match = _FLAGGED.match(statement)
    if not match:
        return statement
    present = fast_math_flags(re.sub(r";[^\n]*", "", match[2]).split())
    kept = [flag for flag in FAST_MATH if flag in present and flag not in unwanted]
    if len(kept) == len(present):
        return statement
    return " ".join((match[1], *kept)) + "\n" * match[2].count("\n") + statement[match.end() :]
