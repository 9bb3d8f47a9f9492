"""Make flat addresses in the device functions of gfx7 and gfx8, where LLVM reads address 0xc0.

The high half of a private or shared address is among the implicit arguments, but LLVM looks for
them as if the function were a kernel. Every line keeps its number.
"""

import re
from collections.abc import Callable

from samebits.ir.expressions import with_hoisted
from samebits.ir.module import Function, Module

_IMPLICIT = "@llvm.amdgcn.implicitarg.ptr"
_OFFSETS = {"5": 192, "private": 192, "3": 196, "shared": 196}
"""Of each address space's aperture, from code object version 5 on."""
_SOURCE = r"(?P<type>(?:<(?P<lanes>\d+) x )?ptr addrspace\((?P<space>[35])\)>?)"
_END = r"(?P<rest>\s*(?:#\d+\s*)?(?:(?:,\s*!|;).*)?)"
_CALL = r"=\s*(?:tail )?call [^@]*@llvm\.amdgcn\."
_CASTS = (
    re.compile(rf"=\s*addrspacecast {_SOURCE} (?P<value>.*) to (?:ptr|<\d+ x ptr>){_END}\Z", re.S),
    re.compile(
        rf"{_CALL}addrspacecast\.nonnull\.p0\.p[35]\({_SOURCE}(?: \w+)* (?P<value>.*)\){_END}\Z",
        re.S,
    ),
)
_TEST = re.compile(
    rf"{_CALL}is\.(?P<space>shared|private)\(ptr(?: \w+)* (?P<value>.*)\){_END}\Z", re.S
)
_CONSTANT_CAST = re.compile(r"addrspacecast \(ptr addrspace\([35]\) ")
_OLD_CODE_OBJECT = re.compile(r'!"amdhsa_code_object_version", i32 [1-4]00')


def with_own_flat_casts(text: str, prefix: str) -> str:
    """`prefix` starts no local name of the text."""
    if _OLD_CODE_OBJECT.search(text):
        return text
    if _CONSTANT_CAST.search(text):
        text = _edited(text, lambda f: with_hoisted(f, _CONSTANT_CAST.match, f"{prefix}constant."))
    edited = _edited(text, lambda function: _body(function, f"{prefix}flat."))
    is_new = edited != text and _IMPLICIT not in Module(text).functions
    return edited + f"\ndeclare ptr addrspace(4) {_IMPLICIT}()\n" * is_new


def _edited(text: str, body: Callable[[Function], str]) -> str:
    module = Module(text)
    return module.with_bodies({f: body(f) for f in module.definitions if not f.is_kernel})


def _body(function: Function, prefix: str) -> str:
    texts = {each: _repaired(each.text, f"{prefix}{each.start}") for each in function.statements}
    return function.edited_body(texts)


def _repaired(text: str, name: str) -> str:
    if "addrspacecast" not in text and "@llvm.amdgcn.is." not in text:
        return text
    if found := _CASTS[0].search(text) or _CASTS[1].search(text):
        steps, result = _flat(found, name)
    elif found := _TEST.search(text):
        steps = [f"{name}.word = ptrtoint ptr {found['value']} to i64"]
        steps += [f"{name}.top = lshr i64 {name}.word, 32"]
        result = f"icmp eq i64 {name}.top, {name}.high"
    else:
        return text
    offset = _OFFSETS[found["space"]]
    aperture = (
        f"{name}.all = call ptr addrspace(4) {_IMPLICIT}()",
        f"{name}.place = getelementptr i8, ptr addrspace(4) {name}.all, i64 {offset}",
        f"{name}.half = load i32, ptr addrspace(4) {name}.place",
        f"{name}.high = zext i32 {name}.half to i64",
    )
    rest = re.sub(r"\A\s*#\d+", "", found["rest"])
    return f"{' '.join((*aperture, *steps))} {text[: found.start()]}= {result}{rest}"


def _flat(cast: re.Match[str], name: str) -> tuple[list[str], str]:
    lanes = cast["lanes"]
    bit, word, wide, flat = (
        f"<{lanes} x {t}>" if lanes else t for t in ("i1", "i32", "i64", "ptr")
    )
    steps, base = [f"{name}.base = shl i64 {name}.high, 32"], f"{name}.base"
    if lanes:
        steps += (
            f"{name}.one = insertelement {wide} poison, i64 {base}, i32 0",
            f"{name}.each = shufflevector {wide} {name}.one, {wide} poison, {word} zeroinitializer",
        )
        base = f"{name}.each"
    steps += (
        f"{name}.low = ptrtoint {cast['type']} {cast['value']} to {word}",
        f"{name}.offset = zext {word} {name}.low to {wide}",
        f"{name}.word = or {wide} {base}, {name}.offset",
        f"{name}.null = icmp eq {word} {name}.low, {'splat (i32 -1)' if lanes else -1}",
        f"{name} = select {bit} {name}.null, {wide} zeroinitializer, {wide} {name}.word",
    )
    return steps, f"inttoptr {wide} {name} to {flat}"
