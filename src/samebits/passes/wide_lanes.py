"""Refuse the vectors of which AMD's calling convention would pass only 32 bits of each lane."""

from collections.abc import Iterator

from samebits.errors import InputError
from samebits.ir.literals import bare_name
from samebits.ir.module import Module
from samebits.ir.types import I32, Type


def refuse_cut_lanes(text: str) -> None:
    module = Module(text)
    for function in module.functions.values():
        if function.is_kernel or function.name.startswith("@llvm."):
            continue
        passed = (function.header.result, *(each.type for each in function.header.parameters))
        for type in (vector for whole in passed for vector in _vectors(module, whole)):
            if type.scalar.bits > I32.bits and type.scalar.bits % I32.bits:
                name = bare_name(function.name)
                raise InputError(f"LLVM would pass only 32 bits of each lane of {type} in {name}")


def _vectors(module: Module, type: Type) -> Iterator[Type]:
    plain = module.resolve(type)
    if plain.is_vector:
        yield plain
    for member in [plain.element] if plain.element else plain.fields:
        yield from _vectors(module, member)
