"""Every floating-point instruction and intrinsic, alone in a function."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from benchmarks.hunt.programs import Builder, Lane, Program, Value
from samebits.codegen import vendors
from samebits.formats import F64, FORMATS, FloatClass, Format


def intrinsics(names: str) -> tuple[str, ...]:
    return tuple(f"llvm.{name}" for name in names.split())


SIGNS = ("fneg", "llvm.fabs")
UNARY = intrinsics("sqrt canonicalize floor ceil trunc round roundeven rint nearbyint")
ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv")
EXTREMA = intrinsics("minnum maxnum minimum maximum minimumnum maximumnum")
TERNARY = intrinsics("fma fmuladd")
PREDICATES = ("ord", "uno", *map("".join, product("ou", ("eq", "ne", "gt", "ge", "lt", "le"))))
TO_INTEGER = ("fptosi", "fptoui", *intrinsics("fptosi.sat fptoui.sat"))
TO_NEAREST_INTEGER = intrinsics("lround llround lrint llrint")
INTEGER_WIDTHS = (1, 8, 16, 32, 64)
_RARE_WIDTHS = (48, 128)
CLASSES = (
    *(FloatClass.NAN, FloatClass.SIGNALING_NAN, FloatClass.INFINITY, FloatClass.NORMAL),
    *(FloatClass.SUBNORMAL, FloatClass.ZERO, FloatClass.ZERO | FloatClass.SUBNORMAL),
    *(FloatClass.NEGATIVE, FloatClass.ZERO | FloatClass.NAN, FloatClass.ALL & ~FloatClass.ZERO),
)
_DIRECTIONS = ("tonearest", "towardzero", "downward", "upward")
_REDUCTIONS = ("fadd", "fmul", "fmin", "fmax", "fminimum", "fmaximum")

_Write = Callable[[Builder], Value]


def single_operations(
    targets: Sequence[str], modes: Sequence[str], widths: Sequence[int], *, library: bool = False
) -> Iterator[Program]:
    """With `library`, those that need libdevice or ocml in place of all the others."""
    for target, mode, lanes, format in product(targets, modes, widths, FORMATS):
        for name, write in _library_functions(format) if library else _operations(format, lanes):
            builder = Builder(lanes, target)
            label = f"{name} {format}" + f"x{lanes}" * (lanes > 1)
            yield builder.finish(write(builder), label, mode)


def _by_arity(format: Format, *groups: Sequence[str]) -> Iterator[tuple[str, _Write]]:
    for arity, names in enumerate(groups, 1):
        for name in names:
            yield name, partial(_apply, name, [format] * arity, format)


def _library_functions(format: Format) -> Iterator[tuple[str, _Write]]:
    groups = (intrinsics(" ".join(names)) for names in (vendors.UNARY, vendors.BINARY))
    return _by_arity(format, *groups)


def _operations(format: Format, lanes: int) -> Iterator[tuple[str, _Write]]:
    binary = (*ARITHMETIC, *EXTREMA, "frem", "llvm.copysign")
    yield from _by_arity(format, (*SIGNS, *UNARY), binary, TERNARY)
    if format != F64:
        yield from _by_arity(format, ("llvm.exp2",))
    for predicate in PREDICATES:
        yield f"fcmp {predicate}", partial(_apply, f"fcmp {predicate}", [format] * 2, 1)
    for mask in CLASSES:
        name = f"llvm.is.fpclass i32 {mask}"
        yield name, partial(_apply, name, [format], 1)
    yield "llvm.arithmetic.fence", partial(_apply, "llvm.arithmetic.fence", [format], format)
    yield "select", partial(_select, format)
    yield "llvm.powi", partial(_powi, format)
    for width in (16, 32, 64):
        yield f"llvm.ldexp i{width}", partial(_apply, "llvm.ldexp", [format, width], format)
    seconds: dict[str, Lane] = {"llvm.frexp": 32, "llvm.modf": format}
    for (name, second), index in product(seconds.items(), (0, 1)):
        yield f"{name} {index}", partial(_field, name, format, second, index)
    for name in _REDUCTIONS if lanes > 1 else ():
        yield f"llvm.vector.reduce.{name}", partial(_reduce, name, format)
    yield from _conversions(format, lanes)


def _conversions(format: Format, lanes: int) -> Iterator[tuple[str, _Write]]:
    widths = INTEGER_WIDTHS + _RARE_WIDTHS * (lanes == 1)
    for wide in (other for other in FORMATS if other.bits > format.bits):
        yield f"fpext {wide}", partial(_apply, "fpext", [format], wide)
        yield f"fptrunc {wide}", partial(_apply, "fptrunc", [wide], format)
        for direction in _DIRECTIONS:
            name = f'llvm.fptrunc.round metadata !"round.{direction}"'
            yield f"llvm.fptrunc.round {direction} {wide}", partial(_apply, name, [wide], format)
    for name, width in product(TO_INTEGER, widths):
        yield f"{name} i{width}", partial(_apply, name, [format], width)
    for name, width in product(("sitofp", "uitofp"), widths):
        yield f"{name} i{width}", partial(_from_integer, name, width, format)
    for name, width in product(TO_NEAREST_INTEGER, (32, 64)):
        if lanes == 1 or name != "llvm.llround":
            yield f"{name} i{width}", partial(_apply, name, [format], width)


def _apply(name: str, operands: Sequence[Lane], to: Lane, builder: Builder) -> Value:
    return builder.apply(name, *map(builder.parameter, operands), to=to)


def _integer(width: int, builder: Builder) -> Value:
    """Narrow integers arrive as i32, which keeps calling conventions out of the hunt."""
    word = builder.parameter(max(1 << (width - 1).bit_length(), 32))
    return word if word.lane == width else builder.apply("trunc", word, to=width)


def _from_integer(name: str, width: int, format: Format, builder: Builder) -> Value:
    return builder.apply(name, _integer(width, builder), to=format)


def _select(format: Format, builder: Builder) -> Value:
    return builder.apply("select", _integer(1, builder), *map(builder.parameter, [format] * 2))


def _powi(format: Format, builder: Builder) -> Value:
    return builder.apply("llvm.powi", builder.parameter(format), builder.parameter(32, shared=True))


def _field(name: str, format: Format, second: Lane, index: int, builder: Builder) -> Value:
    return builder.field(name, builder.parameter(format), second, index)


def _reduce(name: str, format: Format, builder: Builder) -> Value:
    start = [builder.parameter(format, shared=True)] if name in ("fadd", "fmul") else []
    listed = ", ".join(map(str, (*start, builder.parameter(format))))
    call = f"call {format.llvm} @llvm.vector.reduce.{name}({listed})"
    return builder.emit(format, call, format.llvm)
