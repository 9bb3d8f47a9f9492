"""Send the math intrinsics that a back end lacks, or gets wrong, to the vendor's library.

Each becomes a call of a wrapper that works lane by lane, and computes 16-bit types in f32.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from samebits.codegen.libraries import LIBRARIES, MathLibrary
from samebits.codegen.vendors import BINARY, UNARY, back_end_suffices
from samebits.targets import Isa, Target

_TYPES = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
_NAME = (
    rf"llvm\.(?P<function>{'|'.join((*UNARY, *BINARY))}|sincos)"
    rf"\.(?:v(?P<lanes>\d+))?(?P<element>{'|'.join(_TYPES)})"
)
_DECLARED = re.compile(rf"@{_NAME}\(")
_CALL = re.compile(
    rf'^(?P<before> +[^@"\n]*(?:"[^"]*"[^@"\n]*)?@)(?P<name>{_NAME})\(', re.MULTILINE
)


class MathCall(NamedTuple):
    intrinsic: str
    function: str
    lanes: int  # 0 for a scalar
    element: str
    flushes_f32: bool = False  # somewhere in the module

    @property
    def parts(self) -> tuple[str, ...]:
        return ("sin", "cos") if self.function == "sincos" else (self.function,)

    @property
    def wrapper(self) -> str:
        return "samebits" + self.intrinsic.removeprefix("llvm")

    @property
    def wide_type(self) -> str:
        # An f32 that is flushed would lose the subnormals of bf16.
        needs_f64 = self.element == "f64" or (self.element == "bf16" and self.flushes_f32)
        return "double" if needs_f64 else "float"


def calls_needing_library(printed: str, target: Target) -> list[MathCall]:
    if not _DECLARED.search(printed):
        return []
    flushes = _flushes_f32(printed, target)
    calls = (_needy_call(match, target, flushes) for match in _CALL.finditer(printed))
    return list(dict.fromkeys(filter(None, calls)))


def redirect(printed: str, target: Target, calls: list[MathCall]) -> str:
    """The module with `calls` redirected. Its new functions are still to be inlined."""
    flushes = _flushes_f32(printed, target)

    def redirected(match: re.Match[str]) -> str:
        call = _needy_call(match, target, flushes)
        return f"{match['before']}{call.wrapper}(" if call and call in calls else match[0]

    library = LIBRARIES[target.isa]
    declarations = {}
    for call in calls:
        for function in call.parts:
            symbol, type = library.symbol(function, call.wide_type), call.wide_type
            if f"@{symbol}(" not in printed:
                parameters = ", ".join(type for _ in _operands(function))
                declarations[symbol] = f"declare {type} @{symbol}({parameters})"
    wrappers = (line for call in calls for line in _wrapper(call, library))
    return "\n".join([_CALL.sub(redirected, printed), *wrappers, *declarations.values(), ""])


def _flushes_f32(printed: str, target: Target) -> bool:
    return target.isa is Isa.PTX and '"denormal-fp-math-f32"="preserve-sign' in printed


def _needy_call(match: re.Match[str], target: Target, flushes: bool) -> MathCall | None:
    lanes = int(match["lanes"] or 0)
    call = MathCall(match["name"], match["function"], lanes, match["element"], flushes)
    approximate = not {"afn", "fast"}.isdisjoint(match["before"].split())
    enough = back_end_suffices(call.function, call.element, target, approximate=approximate)
    return None if enough else call


def _operands(function: str) -> tuple[str, ...]:
    return ("%x", "%y") if function in BINARY else ("%x",)


def _wrapper(call: MathCall, library: MathLibrary) -> Iterator[str]:
    scalar = _TYPES[call.element]
    type = f"<{call.lanes} x {scalar}>" if call.lanes else scalar
    result = f"{{ {type}, {type} }}" if len(call.parts) == 2 else type
    parameters = ", ".join(f"{type} {operand}" for operand in _operands(call.function))
    yield f"define internal {result} @{call.wrapper}({parameters}) alwaysinline {{"
    values = []
    for function in call.parts:
        symbol = library.symbol(function, call.wide_type)
        value = "poison"
        for lane in range(call.lanes):
            name = f"%{function}.{lane}"
            operands = [f"{name}.{operand[1:]}" for operand in _operands(function)]
            for part, whole in zip(operands, _operands(function), strict=True):
                yield f"  {part} = extractelement {type} {whole}, i32 {lane}"
            yield from _one_lane(name, symbol, operands, scalar, call.wide_type)
            yield f"  {name}.all = insertelement {type} {value}, {scalar} {name}, i32 {lane}"
            value = f"{name}.all"
        if not call.lanes:
            value = f"%{function}"
            yield from _one_lane(value, symbol, list(_operands(function)), scalar, call.wide_type)
        values.append(value)
    if len(values) == 2:
        yield f"  %first = insertvalue {result} poison, {type} {values[0]}, 0"
        yield f"  %both = insertvalue {result} %first, {type} {values[1]}, 1"
        values = ["%both"]
    yield f"  ret {result} {values[0]}"
    yield "}"


def _one_lane(name: str, symbol: str, operands: list[str], type: str, wide: str) -> Iterator[str]:
    if type != wide:
        for index, operand in enumerate(operands):
            yield f"  {name}.wide{index} = fpext {type} {operand} to {wide}"
        widened = [f"{name}.wide{index}" for index in range(len(operands))]
        yield from _one_lane(f"{name}.wide", symbol, widened, wide, wide)
        yield f"  {name} = fptrunc {wide} {name}.wide to {type}"
    else:
        arguments = ", ".join(f"{type} {operand}" for operand in operands)
        yield f"  {name} = call {type} @{symbol}({arguments})"
