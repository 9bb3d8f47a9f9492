"""The IR function that a function of the assembly was compiled from."""

from collections.abc import Mapping
from functools import lru_cache

from samebits.ir.literals import bare_name
from samebits.ir.module import Function, Module


@lru_cache(maxsize=1)  # Assembly is lifted a function at a time, against one module.
def sources_in(reference: Module | None) -> Mapping[str, Function]:
    """By their names in assembly."""
    functions = reference.functions if reference else {}
    return {bare_name(name): function for name, function in functions.items()}
