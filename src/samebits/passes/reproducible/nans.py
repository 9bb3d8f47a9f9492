"""Find the computations whose NaN could show its sign or payload in something that is no NaN.

Vendors give a computed NaN different bits. Those travel through moves, calls and memory, until
arithmetic drops them or something looks at them: a bit cast, `copysign`, a load of another type.
Where it is unclear, they count as looked at.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from samebits.formats import FloatClass
from samebits.ir.body import Statement
from samebits.ir.module import Function
from samebits.ir.types import VOID, Kind, Type
from samebits.ir.values import Constant, Instruction, Local, Value
from samebits.passes.reproducible.places import ANYWHERE, Place, Places
from samebits.passes.reproducible.statements import Statements, callee_name, holds_floats

_ARITHMETIC = re.compile(
    r"f(add|sub|mul|div|rem|pext|ptrunc)$"
    r"|llvm\.(sqrt|fma|fmuladd|m(in|ax)(imum)?(num)?|floor|ceil|trunc|round(even)?|rint|nearbyint"
    r"|canonicalize|ldexp|frexp|modf|powi|fptrunc|convert\.from|vector\.reduce\.f\w+)\."
    r"|llvm\.nvvm\.(?!.*xorsign)(add|mul|fma|div|rcp|sqrt|fm(in|ax)|floor|ceil|trunc|round|d2f)\."
)
# These give one result for every NaN. The portable functions give the plain NaN.
_BLIND = re.compile(
    r"fcmp$|fpto[su]i$"
    r"|llvm\.(convert\.to|fpto[su]i|ll?r(ound|int)|exp2?|log2?|tanh|dbg|lifetime|invariant)\."
    r"|llvm\.(nvvm\.(ex2|lg2|rsqrt|[fd]2u?(i|ll)\.r[nzmp])|amdgcn\.(exp2|log|rsq))\b"
)
_MOVES = re.compile(
    r"(fneg|select|phi|freeze|(extract|insert)(element|value)|shufflevector)$"
    r"|llvm\.(fabs|arithmetic\.fence|nvvm\.shfl|amdgcn\.(\w*lane\w*|\w+\.dpp))\."
)


def seen_computations(code: Mapping[Function, Statements]) -> set[Statement]:
    flow = _Flow()
    for function, statements in code.items():
        places = Places(function, statements)
        for statement, parsed in statements.items():
            flow.add(function, statement, parsed, places)
    return flow.seen_computations()


class _Flow:
    """Its nodes are values, as (function, name), and what a function returns, as the function."""

    def __init__(self) -> None:
        self._sources: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._seen: list[Hashable] = []
        self._computations: dict[Hashable, Statement] = {}
        self._stored: dict[Place, set[Type]] = defaultdict(set)
        self._loaded: set[tuple[Place, Type]] = set()

    def add(
        self, function: Function, statement: Statement, parsed: Instruction, places: Places
    ) -> None:
        result, operands = (function, statement.name), parsed.operands
        name = callee_name(parsed)
        name = name if name.startswith("llvm.") else parsed.opcode

        def nodes(values: Iterable[Value]) -> list[Hashable]:
            return [(function, value.name) for value in values if isinstance(value, Local)]

        if _ARITHMETIC.match(name):
            if statement.name and holds_floats(parsed.type):
                self._computations[result] = statement
        elif _BLIND.match(name) or _tests_any_nan(name, parsed):
            return
        elif _MOVES.match(name) or (
            name == "bitcast" and parsed.type.scalar is operands[0].type.scalar
        ):
            self._sources[result] += nodes(operands)
        elif name.startswith("llvm.copysign."):
            self._sources[result] += nodes(operands[:1])
            self._seen += nodes(operands[1:])
        elif name == "ret":
            self._sources[function] += nodes(operands)
            self._sources["any function"].append(function)
        elif name == "store":
            place, type = places.of(operands[1]), operands[0].type.scalar
            self._stored[place].add(type)
            self._sources["stored", place, type] += nodes(operands[:1])
        elif name == "load":
            place, type = places.of(operands[0]), parsed.type.scalar
            self._loaded.add((place, VOID if 0 < parsed.align * 8 < type.bits else type))
            self._sources[result].append(("loaded", place, type))
        elif callee := _definition(function, parsed):
            self._sources[result].append(callee)
            for parameter, value in zip(callee.header.parameters, operands, strict=False):
                self._sources[callee, parameter.name] += nodes([value])
            self._seen += nodes(operands[len(callee.header.parameters) :])
        elif name in ("bitcast", "atomicrmw", "cmpxchg") or parsed.callee:
            self._seen += nodes(operands)
            pointers = (value for value in operands if value.type.scalar.kind is Kind.POINTER)
            self._loaded.update((places.of(pointer), VOID) for pointer in pointers)
            if isinstance(parsed.callee, Local):
                self._sources[result].append("any function")

    def seen_computations(self) -> set[Statement]:
        self._connect_memory()
        pending, reached = list(self._seen), set()
        while pending:
            if (node := pending.pop()) not in reached:
                reached.add(node)
                pending += self._sources.get(node, ())
        return {statement for node, statement in self._computations.items() if node in reached}

    def _connect_memory(self) -> None:
        """A load of the type that was stored is a move. Any other looks at the bits."""
        for place, type in self._loaded:
            for other in list(self._stored) if place == ANYWHERE else (place, ANYWHERE):
                for stored in self._stored.get(other, ()):
                    readers = self._sources["loaded", place, type] if stored is type else self._seen
                    readers.append(("stored", other, stored))


def _definition(caller: Function, parsed: Instruction) -> Function | None:
    callee = caller.module.functions.get(getattr(parsed.callee, "name", ""))
    return callee if callee and callee.body_start else None


def _tests_any_nan(name: str, parsed: Instruction) -> bool:
    if not name.startswith(("llvm.is.fpclass.", "llvm.amdgcn.class.")):
        return False
    mask = parsed.operands[1]
    return isinstance(mask, Constant) and mask.bits & FloatClass.NAN in (0, FloatClass.NAN)
