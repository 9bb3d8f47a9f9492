"""Send the math intrinsics that a back end lacks, or gets wrong, to the vendor's library.

Each becomes a call of a wrapper that works lane by lane, and computes 16-bit types in f32.
A library's steps take the caller's denormal mode, so where that would show they are done in f64,
or for f64 itself in a function apart.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from samebits.codegen.libraries import LIBRARIES, MathLibrary
from samebits.codegen.vendors import BINARY, UNARY, back_end_suffices
from samebits.formats import BF16, F16, F64, FORMATS, DenormalMode, Environment, Flush, Format
from samebits.ir.body import splice
from samebits.ir.module import Module
from samebits.rewrite.risks.kinds import MUST_FLUSH
from samebits.targets import Isa, Target

_FORMATS = {format.name: format for format in FORMATS}
_NAME = (
    rf"llvm\.(?P<function>{'|'.join((*UNARY, *BINARY))}|sincos)"
    rf"\.(?:v(?P<lanes>\d+))?(?P<element>{'|'.join(_FORMATS)})"
)
_APART = ".apart"
_F64_DENORMALS = 1 | 6 << 6 | 1 << 11
"""Two bits from bit 6 of hardware register 1, MODE. With both set, subnormals are kept."""
_DECLARED = re.compile(rf"@{_NAME}\(")
_CALL = re.compile(
    rf'^(?P<before> +[^@"\n]*(?:"[^"]*"[^@"\n]*)?@)(?P<name>{_NAME})\(', re.MULTILINE
)


class MathCall(NamedTuple):
    intrinsic: str
    function: str
    lanes: int  # 0 for a scalar
    element: str
    wide_type: str
    flushes_operands: bool
    is_apart: bool  # only operands, or only results, of f64 are flushed

    @property
    def parts(self) -> tuple[str, ...]:
        return ("sin", "cos") if self.function == "sincos" else (self.function,)

    @property
    def wrapper(self) -> str:
        name = self.intrinsic.removeprefix("llvm.")
        traits = ".flushing" * self.flushes_operands + _APART * self.is_apart
        return f"samebits.{name}.{self.wide_type}{traits}"


def calls_needing_library(printed: str, target: Target) -> list[MathCall]:
    return list(dict.fromkeys(call for _, call in _needy_calls(printed, target)))


def redirect(printed: str, target: Target, calls: list[MathCall]) -> str:
    """The module with `calls` redirected. Its new functions are still to be inlined."""
    served = (each for each in _needy_calls(printed, target) if each[1] in calls)
    redirected = splice(printed, ((*match.span("name"), call.wrapper) for match, call in served))
    library = LIBRARIES[target.isa]
    declarations = {}
    for call in calls:
        for function in call.parts:
            symbol, type = library.symbol(function, call.wide_type), call.wide_type
            if f"@{symbol}(" not in printed:
                parameters = ", ".join(type for _ in _operands(function))
                declarations[symbol] = f"declare {type} @{symbol}({parameters})"
            if call.is_apart:
                declarations[symbol + _APART] = _keeping_subnormals(symbol, function, target)
    wrappers = (line for call in calls for line in _wrapper(call, library))
    return "\n".join([redirected, *wrappers, *declarations.values(), ""])


def _needy_calls(printed: str, target: Target) -> Iterator[tuple[re.Match[str], MathCall]]:
    for caller in Module(printed).definitions if _DECLARED.search(printed) else ():
        for match in _CALL.finditer(printed, caller.start, caller.end):
            function, element = match["function"], match["element"]
            approximate = not {"afn", "fast"}.isdisjoint(match["before"].split())
            if not back_end_suffices(function, element, target, approximate=approximate):
                format, lanes = _FORMATS[element], int(match["lanes"] or 0)
                flushes = caller.environment.mode(format).input in MUST_FLUSH
                wide = _wide_type(format, caller.environment)
                is_apart = format == F64 and _is_lopsided(caller.environment.general)
                call = MathCall(match["name"], function, lanes, element, wide, flushes, is_apart)
                yield match, call


def _is_lopsided(mode: DenormalMode) -> bool:
    return Flush.PRESERVE_SIGN in mode and mode.input is not mode.output


def _wide_type(format: Format, modes: Environment) -> str:
    """The narrowest type whose steps flush no more than `format` may, or else f64."""
    own = modes.mode(format)
    loses_bf16 = format == BF16 and modes.f32 not in (DenormalMode(), own)
    is_wide = format == F64 or loses_bf16 or (_is_lopsided(own) and format != F16)
    return "double" if is_wide else "float"


def _keeping_subnormals(symbol: str, function: str, target: Target) -> str:
    """The f64 function, out of reach of its caller's mode. On AMD that is a register's field."""
    operands = ", ".join(f"double {operand}" for operand in _operands(function))
    lines = [f"%result = call double @{symbol}({operands}) noinline"]
    if target.isa is Isa.AMDGCN:
        lines = [
            f"%mode = call i32 @llvm.amdgcn.s.getreg(i32 {_F64_DENORMALS})",
            f"call void @llvm.amdgcn.s.setreg(i32 {_F64_DENORMALS}, i32 3)",
            *lines,
            f"call void @llvm.amdgcn.s.setreg(i32 {_F64_DENORMALS}, i32 %mode)",
        ]
    header = f"define internal double @{symbol}{_APART}({operands}) noinline {{"
    return "\n".join([header, *lines, "ret double %result", "}"])


def _operands(function: str) -> tuple[str, ...]:
    return ("%x", "%y") if function in BINARY else ("%x",)


def _wrapper(call: MathCall, library: MathLibrary) -> Iterator[str]:
    scalar = _FORMATS[call.element].llvm
    type = f"<{call.lanes} x {scalar}>" if call.lanes else scalar
    result = f"{{ {type}, {type} }}" if len(call.parts) == 2 else type
    given = ".given" * call.flushes_operands
    parameters = ", ".join(f"{type} {operand}{given}" for operand in _operands(call.function))
    yield f"define internal {result} @{call.wrapper}({parameters}) alwaysinline {{"
    for operand in _operands(call.function) if given else ():
        yield f"  {operand} = call {type} @llvm.canonicalize({type} {operand}{given})"
    values = []
    for function in call.parts:
        symbol = library.symbol(function, call.wide_type) + _APART * call.is_apart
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
