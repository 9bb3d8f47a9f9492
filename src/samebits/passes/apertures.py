"""Make flat addresses in the device functions of gfx7 and gfx8, where LLVM reads address 0xc0.

The high half of a private or shared address is among the implicit arguments, but LLVM looks for
them as if the function were a kernel. Every line keeps its number.
"""

import re

from samebits.ir.literals import NAME
from samebits.ir.module import Module

_IMPLICIT = "@llvm.amdgcn.implicitarg.ptr"
_OFFSETS = {"5": 192, "3": 196}
"""Of each address space's aperture, from code object version 5 on."""
_CAST = re.compile(rf"= addrspacecast (ptr addrspace\(([35])\) [%@]{NAME}) to ptr(?! addrspace)")
_OLD_CODE_OBJECT = re.compile(r'!"amdhsa_code_object_version", i32 [1-4]00')


def with_own_flat_casts(text: str, prefix: str) -> str:
    """`prefix` starts no local name of the text."""
    if not _CAST.search(text) or _OLD_CODE_OBJECT.search(text):
        return text
    module, bodies = Module(text), {}
    for function in module.definitions:
        edits = {
            statement: _flat(statement.text, cast, f"{prefix}flat.{statement.start}")
            for block in (() if function.is_kernel else function.blocks)
            for statement in block.statements
            if statement.opcode == "addrspacecast" and (cast := _CAST.search(statement.text))
        }
        if edits:
            bodies[function] = function.edited_body(edits)
    is_new = bool(bodies) and _IMPLICIT not in module.functions
    return module.with_bodies(bodies) + f"\ndeclare ptr addrspace(4) {_IMPLICIT}()\n" * is_new


def _flat(text: str, cast: re.Match[str], name: str) -> str:
    steps = (
        f"{name}.all = call ptr addrspace(4) {_IMPLICIT}()",
        f"{name}.place = getelementptr i8, ptr addrspace(4) {name}.all, i64 {_OFFSETS[cast[2]]}",
        f"{name}.high = load i32, ptr addrspace(4) {name}.place",
        f"{name}.low = ptrtoint {cast[1]} to i32",
        f"{name}.half = insertelement <2 x i32> poison, i32 {name}.low, i32 0",
        f"{name}.both = insertelement <2 x i32> {name}.half, i32 {name}.high, i32 1",
        f"{name}.word = bitcast <2 x i32> {name}.both to i64",
        f"{name}.null = icmp eq i32 {name}.low, -1",
        f"{name} = select i1 {name}.null, i64 0, i64 {name}.word",
    )
    return (
        f"{' '.join(steps)} {text[: cast.start()]}= inttoptr i64 {name} to ptr{text[cast.end() :]}"
    )
