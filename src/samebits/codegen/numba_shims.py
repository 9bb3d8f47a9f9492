"""Define the f16 and bf16 functions that a numba-cuda kernel leaves to CUDA's C++ headers.

Numba compiles those apart, so its IR only declares them. Each name holds the mangled name of the
C++ function. The result and the operands go by pointer, and the value returned is a status.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

_SHIM = re.compile(r"_ZN5numba4cuda9_internal9cuda_(fp16|bf16)\d+(_\w+?)12_3clocals_3e\w*")
_TYPES = {"fp16": "half", "bf16": "bfloat"}
_OWN = r"(?:6__half|13__nv_bfloat16)"
_OPERATOR = re.compile(rf"_lower__Z(\w\w)RK?{_OWN}(?:S1_|RKS_)?_nbst")
_FUNCTION = re.compile(rf"_lower__ZL\d+(?:__)?h(\w+?){_OWN}(?:S_)*_nbst")
_FROM = re.compile(r"_lower__ZL\d+__[a-z]+2(?:half|bfloat16)(?:_rn)?([a-z])_nbst")
_CONSTRUCTOR = re.compile(rf"_lower__ZN{_OWN}C1E([a-z])")
_TO = re.compile(r"_from___(?:half|nv_bfloat16)_to_(float32|u?int(?:8|16|32|64))_lower")
_SOURCES = {"f": "fptrunc float", "d": "fptrunc double", "s": "sitofp i16", "t": "uitofp i16"}
_SOURCES |= {"i": "sitofp i32", "j": "uitofp i32"}
_SOURCES |= dict.fromkeys("lx", "sitofp i64") | dict.fromkeys("my", "uitofp i64")


class _Meaning(NamedTuple):
    """Instructions that make `%r` of `%a`, `%b` and `%c`. `T` is the 16-bit type."""

    code: str
    result: str = "T"
    operand: str = "T"
    is_in_place: bool = False
    """The result is also stored through the pointer after the result's."""


def _call(name: str, operands: str) -> _Meaning:
    return _Meaning(f"%r = call T @llvm.{name}({', '.join(f'T %{x}' for x in operands)})")


def _compare(predicate: str, other: str = "%b") -> _Meaning:
    return _Meaning(f"%t = fcmp {predicate} T %a, {other} %r = zext i1 %t to i8", "i8")


def _in_libdevice(name: str) -> _Meaning:
    steps = f"%w = fpext T %a to float %s = call float @__nv_{name}f(float %w)"
    return _Meaning(f"{steps} %r = fptrunc float %s to T")


_ARITHMETIC = {"pl": "add", "mi": "sub", "ml": "mul", "dv": "div"}
_ORDERS = ("eq", "ne", "lt", "le", "gt", "ge")
_LIBRARY = ("rsqrt", "exp", "exp2", "exp10", "log", "log2", "log10", "sin", "cos", "tanh")
_FUNCTIONS = {
    **{
        name + exactly: _Meaning(f"%r = f{name} T %a, %b")
        for name in _ARITHMETIC.values()
        for exactly in ("", "_rn")
    },
    **{order: _compare(f"o{order}") for order in _ORDERS},
    **{f"{order}u": _compare(f"u{order}") for order in _ORDERS},
    **{name: _call(name, "a") for name in ("sqrt", "floor", "ceil", "trunc", "rint")},
    **{name: _call(f"{name}imumnum", "ab") for name in ("min", "max")},
    **{f"{name}_nan": _call(f"{name}imum", "ab") for name in ("min", "max")},
    **{name: _in_libdevice(name) for name in _LIBRARY},
    "isnan": _compare("uno", "%a"),
    "neg": _Meaning("%r = fneg T %a"),
    "abs": _call("fabs", "a"),
    "rcp": _Meaning("%r = fdiv T 1.0, %a"),
    "fma": _call("fma", "abc"),
    "fma_relu": _Meaning(
        "%s = call T @llvm.fma(T %a, T %b, T %c) %r = call T @llvm.maximum(T %s, T 0.0)"
    ),
}
_OPERATORS = {
    **{code: _FUNCTIONS[name] for code, name in _ARITHMETIC.items()},
    **{
        code[0] + code[1].upper(): _FUNCTIONS[name]._replace(is_in_place=True)
        for code, name in _ARITHMETIC.items()
    },
    **{order: _FUNCTIONS[order + "u" * (order == "ne")] for order in _ORDERS},
    "ng": _FUNCTIONS["neg"],
    "ps": _Meaning("%r = bitcast T %a to T"),
}


def shims_among(names: Iterable[str]) -> str:
    """A library with those that we know; empty if there is none."""
    found = ((name, shim) for name in sorted(names) if (shim := _SHIM.fullmatch(name)))
    known = [(name, _TYPES[shim[1]], each) for name, shim in found if (each := _meaning(shim[2]))]
    text = "".join(_definition(*each) for each in known)
    needed = sorted(set(re.findall(r"@__nv_\w+", text)))
    return text + "".join(f"declare float {name}(float)\n" for name in needed)


def _meaning(scope: str) -> _Meaning | None:
    if found := _OPERATOR.fullmatch(scope):
        return _OPERATORS.get(found[1])
    if found := _FUNCTION.fullmatch(scope):
        return _FUNCTIONS.get(found[1])
    if (found := _FROM.fullmatch(scope) or _CONSTRUCTOR.fullmatch(scope)) and found[1] in _SOURCES:
        cast, source = _SOURCES[found[1]].split()
        if found.re is _FROM:
            return _Meaning(f"%r = {cast} {source} %a to T", operand=source)
        return _Meaning(f"%r = {cast} {source} %b to T", operand=source, is_in_place=True)
    if found := _TO.fullmatch(scope):
        if found[1] == "float32":
            return _Meaning("%r = fpext T %a to float", "float")
        sign, width = found[1].split("int")
        saturating = f"@llvm.fpto{sign or 's'}i.sat"
        # A NaN becomes the least 64-bit integer, which no intrinsic says.
        return (
            None
            if width == "64"
            else _Meaning(f"%r = call i{width} {saturating}(T %a)", f"i{width}")
        )
    return None


def _definition(name: str, type: str, meaning: _Meaning) -> str:
    used = [x for x in "abc" if re.search(rf"%{x}\b", meaning.code)]
    pointers = ["result", *"abc"[: "abc".index(used[-1]) + 1]]
    destinations = ["a"] * meaning.is_in_place + ["result"] * ("a" in used)
    lines = (
        *(f"%{x} = load {meaning.operand}, ptr %{x}.place" for x in used),
        meaning.code,
        *(f"store {meaning.result} %r, ptr %{x}.place" for x in destinations),
        "ret i32 0",
    )
    parameters = ", ".join(f"ptr %{x}.place" for x in pointers)
    body = re.sub(r"\bT\b", type, "\n".join(lines))
    return f"define i32 @{name}({parameters}) alwaysinline {{\n{body}\n}}\n"
