"""Find the operation that an instruction spells. That never hangs on which rules were built."""

import re
from functools import lru_cache

from samebits.formats import BF16, F16, Rounding
from samebits.ir.types import FLOAT
from samebits.ir.values import Global, InlineAsm, Instruction, Verbatim
from samebits.ops import amdgcn, ir, nvvm, routines  # noqa: F401  (they declare what they define)
from samebits.ops.op import Op
from samebits.ops.registry import BY_TEXT, OVERLOADED
from samebits.patterns import regex

_TYPE_SUFFIXES = regex(r"(\.(v\d+)?(i\d+|b?f16|f32|f64|half|bfloat|float|double))+$")
ASM_ON_HALVES = regex(r' asm "[^"]*(?:\.b?f16|mov\.b32[^"]*\{)')
"""Inline PTX that computes with 16-bit floats, or packs a word."""
MIXED_FMA = r"fma\.(r[nzmp])(\.sat)?\.(h|bf)\.f"
_NVVM_OVERLOADED = r"((?:fabs|ex2\.approx)(?:\.ftz)?)\.(?:b?f16|f32|f64)"
_NVVM_16_BIT = r"((?:fma|fmin|fmax)[a-z.]*)\.b?f16(?:x2)?"
_PACKING = {"@llvm.nvvm.ff2f16x2.rn": "f2f16.rn", "@llvm.nvvm.ff2bf16x2.rn": "f2bf16.rn"}
_INLINE_PTX = r"(rcp\.approx\.ftz|(?:ex2|lg2|r?sqrt)\.approx(?:\.ftz)?)\.f32\s+\$0,\s*\$1;"
_NVVM_PLAIN = (
    r"(ceil|floor|trunc|round|fmin|fmax|fma|add|mul|div|rcp|r?sqrt|lg2|saturate)[a-z.]*\.[fd]"
    r"|div\.full"
    r"|(u?i|u?ll|f|d)2(u?i|u?ll|f|d|h|b?f16)\.r[nzmp](\.relu|\.ftz)?"
)


def find_op(parsed: Instruction) -> Op | None:
    if parsed.opcode != "call":
        return BY_TEXT.get(f"{parsed.opcode} {parsed.predicate}".rstrip())
    if isinstance(parsed.callee, InlineAsm):
        return _find_inline_ptx(parsed)
    if not isinstance(parsed.callee, Global):
        return None
    constants = (value for value in parsed.operands if isinstance(value, Verbatim))
    return _find_intrinsic(parsed.callee.name, "".join(f", {v.type} {v.text}" for v in constants))


def find_packing_op(parsed: Instruction) -> Op | None:
    """What a conversion of two scalars does to each. The first fills the high lane."""
    name = parsed.callee.name if isinstance(parsed.callee, Global) else ""
    return nvvm.named(_PACKING[name]) if name in _PACKING else None


def _find_inline_ptx(parsed: Instruction) -> Op | None:
    """One approximate instruction, as libdevice and fast kernels spell it."""
    asm = parsed.callee
    assert isinstance(asm, InlineAsm)
    found = re.fullmatch(_INLINE_PTX, asm.template.strip())
    types = [parsed.type, *(operand.type for operand in parsed.operands)]
    if not found or asm.side_effects or types != [FLOAT, FLOAT]:
        return None
    return _find_nvvm(found[1] + (".f32" if found[1].startswith("ex2") else ".f"))


@lru_cache(maxsize=1024)
def _find_intrinsic(callee: str, suffix: str) -> Op | None:
    if callee.startswith("@llvm.nvvm."):
        return _find_nvvm(callee.removeprefix("@llvm.nvvm."))
    return BY_TEXT.get(callee) or OVERLOADED.get(without_type_suffixes(callee) + suffix)


def without_type_suffixes(callee: str) -> str:
    return _TYPE_SUFFIXES.sub("", callee)


def _find_nvvm(name: str) -> Op | None:
    if mixed := re.fullmatch(MIXED_FMA, name):
        format = F16 if mixed[3] == "h" else BF16
        return nvvm.mixed_fma_intrinsic(format, Rounding(mixed[1]), saturates=bool(mixed[2]))
    if overloaded := re.fullmatch(_NVVM_OVERLOADED, name):
        return nvvm.named(overloaded[1] + ".{0}")
    if packed := re.fullmatch(_NVVM_16_BIT, name):
        return nvvm.named(packed[1] + ".{ptx}")
    return nvvm.named(name) if re.fullmatch(_NVVM_PLAIN, name) else None
