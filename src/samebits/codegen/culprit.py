"""Find the line of a fault that LLVM's verifier reports. It prints values, and gives no place."""

import re
from bisect import bisect_left
from contextlib import suppress

from samebits.codegen import llvm
from samebits.codegen.places import Places
from samebits.errors import SamebitsError
from samebits.ir.literals import NAME, canonical_name
from samebits.ir.module import Function, Module


def line_of_fault(error: llvm.Refused, spelled: str, places: Places) -> int | None:
    """`spelled` is the refused text, which has the user's lines."""
    with suppress(SamebitsError):
        module = Module(spelled)
        names = [
            canonical_name(name) for name in re.findall(rf"[@!]{NAME}", " ".join(error.culprits))
        ]
        if function := _first_invalid_body(module, error):
            calls = (s.line for s in function.statements if names and names[0] in s.text)
            return _statement_line(function, error, places) or next(calls, function.line)
        for name in names:
            if named := module.functions.get(name) or module.entities.get(name):
                return named.line
    return None


def _first_invalid_body(module: Module, error: llvm.Refused) -> Function | None:
    functions = module.definitions

    def is_refused_with_bodies(count: int) -> bool:
        try:
            llvm.call(
                "normalise", module.with_bodies(dict.fromkeys(functions[count:], " unreachable "))
            )
        except llvm.Refused as refusal:
            return refusal.message == error.message
        return False

    count = bisect_left(range(len(functions)), True, key=is_refused_with_bodies)
    return functions[count - 1] if count else None


def _statement_line(function: Function, error: llvm.Refused, places: Places) -> int | None:
    """The verifier names values as LLVM prints them, and the offender last."""
    printed, _ = llvm.call("print_unverified", function.module.text)
    twin = Module(printed).functions.get(function.name)
    statements = [s for block in (twin.blocks if twin else ()) for s in block.statements]
    lines = {_gist(statement.text): statement.line for statement in reversed(statements)}
    found = [lines[gist] for gist in map(_gist, error.culprits) if gist in lines]
    return places.of_lines(printed).get(found[-1]) if found else None


def _gist(statement: str) -> str:
    """Attribute groups and metadata are numbered otherwise in a message than in the module."""
    return re.split(r"\n| #\d|, !", statement)[0].strip()
