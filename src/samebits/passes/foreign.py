"""Drop the declarations of the intrinsics that we lower because LLVM 22 does not know them."""

from samebits.errors import InputError
from samebits.ir.body import splice
from samebits.ir.literals import bare_name
from samebits.ir.module import Module
from samebits.ops.reading import MIXED_FMA
from samebits.patterns import regex

_FOREIGN = regex(rf"@llvm\.nvvm\.{MIXED_FMA}")


def without_foreign_declarations(text: str) -> str:
    """A call that is still there is an error."""
    if not _FOREIGN.search(text):
        return text
    module = Module(text)
    for function in module.definitions:
        if use := _FOREIGN.search(function.body or ""):
            raise InputError(
                f"{bare_name(use[0])} cannot be lowered in {bare_name(function.name)}: "
                "it is in strictfp or unreachable code, or has the wrong operand types"
            )
    foreign = [f for f in module.functions.values() if _FOREIGN.fullmatch(f.name)]
    return splice(text, ((function.start, function.end, "") for function in foreign))
