"""The meaning of LLVM IR's pure operations. The source of each is its LangRef 22 section."""

from samebits.semantics.llvm import floating, integer, library
from samebits.semantics.llvm.apply import apply, as_product, freeze, reduce, select, with_flags
from samebits.semantics.llvm.table import MEANINGS, Applied, Operand, Rewrites, Site

__all__ = [
    "MEANINGS",
    "Applied",
    "Operand",
    "Rewrites",
    "Site",
    "apply",
    "as_product",
    "floating",
    "freeze",
    "integer",
    "library",
    "reduce",
    "select",
    "with_flags",
]
