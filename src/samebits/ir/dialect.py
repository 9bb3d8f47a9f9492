"""Respell what LLVM 23 and 24 print so that LLVM 22 reads it. Every line keeps its number.

Text that LLVM 22 already reads, which includes what LLVM 14 to 21 print, comes back unchanged.
"""

import re
from contextlib import suppress

from samebits.errors import InputError
from samebits.formats import BF16, F16, F64, Format
from samebits.ir import attributes, types
from samebits.ir.literals import GAP, STRING, float_bits, spell_scalar
from samebits.patterns import regex

_TYPES = {"half": types.HALF, "bfloat": types.BFLOAT, "float": types.FLOAT, "double": types.DOUBLE}
_BEFORE, _AFTER = r"(?<![-+\w$.%@!#])", r"(?![-\w$.:])"
_FLOAT_TYPE = regex(rf"{_BEFORE}({'|'.join(_TYPES)}|\w*fp128|x86_fp80){_AFTER}|{STRING}|;[^\n]*")
_SPELLING = regex(
    rf"""{_BEFORE}(?:
        (?P<literal>f0x[0-9a-fA-F]+|[-+](?:inf|qnan|s?nan\(0x[0-9a-fA-F]+\))
            |[-+]?0x[0-9a-fA-F]+\.[0-9a-fA-F]*[pP][-+]?\d{{1,5}}){_AFTER}
        |(?P<decimal>[-+]?\d{{1,400}}\.\d{{0,800}}(?:[eE][-+]?\d{{1,3}})?){_AFTER}
        |denormal_fpenv\s*\((?P<denormal>[^()]*)\)
        |(?P<assembly>module\s+asm(?:\s*\((?:[^()"]|{STRING})*+\))?(?:{GAP}{STRING})++)
        |(?P<memory>memory\s*\([^()]*\btarget_mem\s*:[^()]*\)))
    |"amdgpu(?P<version>[\d.]\w*\.?\w*)?(?P<system>-amd-\w+-?\w*)"
    |{STRING}|;[^\n]*""",
    re.VERBOSE,
)
_BYTE, _POINTER = r"(?:<\d+ x )?b\d+\b", r"(?:<\d+ x )?ptr\b"
_TO = r"(?:(?! to ).){1,400} to "
_BYTES = regex(
    rf"""{_BEFORE}(?:b(?P<width>[1-9]\d{{0,4}}){_AFTER}|bitcast(?P<cast>\s[\s(]*+"""
    rf"(?:(?P<from>{_POINTER}){_TO}{_BYTE}|{_BYTE}{_TO}{_POINTER})))"
    rf"|{STRING}|;[^\n]*"
)
_MAY_HAVE_BYTES = regex(r"b(?<![\w.%@]b)\d")
_ASSEMBLY_PART = regex(rf'^module\s+asm(?:\s*\((?:[^()"]|{STRING})*+\))?|({STRING})|;[^\n]*')
_TARGET_MEMORY = regex(r"\btarget_mem\s*:\s*(\w+)")
_AMDGPU_VERSION = regex(r"amdgpu(\d+)\.([0-9a-f]{2})")


def respell(text: str) -> str:
    # A literal's type is the last floating-point type named before it.
    searched, type_name = 0, ""

    def respelled(match: re.Match[str]) -> str:
        nonlocal searched, type_name
        kind, spelling = match.lastgroup, match[0]
        if kind == "literal" or (kind == "decimal" and not _fits_every_format(spelling)):
            named = filter(None, reversed(_FLOAT_TYPE.findall(text, searched, match.start())))
            searched, type_name = match.end(), next(named, type_name)
            return _respell_literal(spelling, type_name, is_decimal=kind == "decimal")
        if kind == "denormal":
            return _respell_denormal_mode(spelling, match["denormal"])
        if kind == "assembly":
            return _respell_module_assembly(spelling)
        if kind == "memory":
            return _TARGET_MEMORY.sub(r"target_mem0: \1, target_mem1: \1", spelling)
        return f'"amdgcn{match["system"]}"' if kind == "system" else spelling

    text = _SPELLING.sub(respelled, without_byte_types(text))
    if "fmaximumnum" in text or "fminimumnum" in text:
        from samebits.ir.newer_atomics import with_exchange_loops

        return with_exchange_loops(text)
    return text


def without_byte_types(text: str) -> str:
    """`b32` as `i32`, which is how LLVM's own code generators take it."""

    def respelled(match: re.Match[str]) -> str:
        if match["cast"]:
            cast = "ptrtoint" if match["from"] else "inttoptr"
            return cast + _BYTES.sub(respelled, match["cast"])
        return f"i{match['width']}" if match["width"] else match[0]

    return _BYTES.sub(respelled, text) if _MAY_HAVE_BYTES.search(text) else text


def processor_of_triple(triple: str) -> str | None:
    """LLVM 24 puts the AMD processor into the triple: `amdgpu9.42-amd-amdhsa` is gfx942."""
    version = _AMDGPU_VERSION.match(triple)
    return version and f"gfx{version[1]}{version[2]}"


def _respell_literal(literal: str, type_name: str, *, is_decimal: bool) -> str:
    """What is wrong in every dialect is left for LLVM to report."""
    type = _TYPES.get(type_name)
    if type is None or type.format is None or (is_decimal and _fits(literal, type.format)):
        return literal
    if literal.startswith("f0x") and len(literal) - len("f0x") != type.format.bits // 4:
        return literal
    with suppress(ValueError, OverflowError):
        return spell_scalar(type, float_bits(literal, type.format))
    return literal


def _respell_denormal_mode(spelling: str, modes: str) -> str:
    with suppress(InputError):
        words = attributes.spell_environment(attributes.environment({"denormal_fpenv": modes}))
        return (words or '"denormal-fp-math"="ieee,ieee"') + "\n" * spelling.count("\n")
    return spelling


def _respell_module_assembly(spelling: str) -> str:
    """A `module asm` for each string. Its properties concern only an assembler."""
    if re.fullmatch(rf"module\s+asm\s*{STRING}", spelling):
        return spelling
    return _ASSEMBLY_PART.sub(
        lambda part: f"module asm {part[1]}" if part[1] else "\n" * part[0].count("\n"), spelling
    )


def _fits_every_format(decimal: str) -> bool:
    return all(_fits(decimal, format) for format in (BF16, F16))


def _fits(decimal: str, format: Format) -> bool:
    """LLVM 22 reads a decimal as a double, and refuses it if the type cannot hold that."""
    return format is F64 or format.to_float(float_bits(decimal, format)) == float(decimal)
