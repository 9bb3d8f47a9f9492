"""Refuse, with its line, what gives each target its own result and has no portable form."""

import re

from samebits.errors import InputError
from samebits.formats import Environment
from samebits.ir.literals import bare_name
from samebits.ir.module import Function, Module
from samebits.ir.values import InlineAsm, Instruction
from samebits.passes.reproducible.statements import callee_name, holds_floats

_LIBRARY = re.compile(
    r"__nv_|__ocml_"
    r"|llvm\.(exp(2|10)?\.|log|a?sin|a?cos|a?tan|pow\.|matrix\.mul|vp\.|experimental\.constrained)"
)
# As C and OpenCL name them. A later link would take them from the vendor.
_C_LIBRARY = re.compile(
    r"(?:_Z\d+(?:native_|half_)?)?"
    r"(?:exp(?:2|10|m1)?|log(?:2|10|1p)?|a?(?:sin|cos|tan)h?|sincos|atan2|pow|rsqrt|cbrt|hypot"
    r"|erfc?|[lt]gamma)(?:f|f16|d|Dh|Dv\w+|[fd]{2})?"
)
_TARGET_INTRINSIC = re.compile(r"llvm\.(nvvm|amdgcn)\.")
_SAME_EVERYWHERE = re.compile(
    r"load|store|\.ld[gu]\.|shfl|lane|dpp|permute|swizzle|class"
    r"|nvvm\.(?!.*(approx|ftz))(.*\.r[nzmp]\b|ceil|floor|trunc|round|fabs|neg|fm(in|ax)|sqrt\.f|sat"
    r"|d2i\.(hi|lo)|lohi)"
)
# These bear on floats though they may show none: a matrix may be packed into integers.
_OPAQUELY_COMPUTING = re.compile(
    r"llvm\.(set\.(rounding|fpenv|fpmode)|amdgcn\.s\.setreg)|"
    r"llvm\.(nvvm|amdgcn)\..*(mma(?!\.(fence|commit|wait))|mfma|wavefrontsize)(?!.*\.[isub][148]\b)"
)
_COMPUTING_ASM = re.compile(
    r"\.approx|\.full|mma|\bv_\w*f\d|\b\w+_atomic_\w*f\d|\bds_\w*_b?f\d"
    r"|\b(tex|tld4)\.|\bs_(setreg|round_mode|denorm_mode)"
    r"|\b(add|sub|mul|atom|red)\.(?![\w.]*\br[nzmp]\.)[\w.:]*\bb?f\d"
)


def refuse_modes(function: Function) -> None:
    name = bare_name(function.name)
    if function.environment != Environment():
        reason = f"{name} may flush subnormals, and targets differ in which they flush"
    elif "strictfp" in function.header.attributes:
        reason = f"{name} is strictfp, so it is left to LLVM"
    else:
        return
    raise InputError(f"not reproducible: {reason}", line=function.line)


def refuse_vendor_result(module: Module, parsed: Instruction, line: int) -> None:
    if what := _what_varies(module, parsed):
        raise InputError(f"not reproducible: the result of {what} depends on the target", line=line)


def _what_varies(module: Module, parsed: Instruction) -> str:
    if parsed.opcode == "atomicrmw":
        return f"atomicrmw {parsed.predicate}" if parsed.predicate.startswith("f") else ""
    if isinstance(parsed.callee, InlineAsm):
        return "this inline assembly" if _COMPUTING_ASM.search(parsed.callee.template) else ""
    name = callee_name(parsed)
    if _OPAQUELY_COMPUTING.match(name) and not re.search("load|store", name):
        return name
    is_vendors = _TARGET_INTRINSIC.match(name) and not _SAME_EVERYWHERE.search(name)
    callee = module.functions.get(f"@{name}")
    is_from_c = _C_LIBRARY.fullmatch(name) and not (callee and callee.body_start)
    has_floats = any(holds_floats(value.type) for value in (parsed, *parsed.operands))
    return name if has_floats and (is_vendors or is_from_c or _LIBRARY.match(name)) else ""
