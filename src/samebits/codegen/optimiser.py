"""LLVM's O3 pipeline, kept away from what it folds wrongly and from what we decide.

For the length of the run, such an intrinsic is renamed to a plain function with the same
attributes: the optimiser may move, share or delete its calls, but not look into them.
"""

import re
from collections.abc import Sequence

from samebits.codegen import llvm
from samebits.codegen.machine import Machine
from samebits.codegen.mending.barriers import SETS_SIGN, with_barriers, without_barriers
from samebits.ir.attributes import FAST_MATH
from samebits.ops import ir

_HIDDEN = "samebits.hidden."
_FLOAT = re.compile(r"\b(?:half|bfloat|float|double)\b")
_KEEPS_PAYLOAD = re.compile(r"= fpext .*(bfloat|double)")
# LLVM gives their NaN the sign that both operands have.
_EXTREMA = tuple(f"llvm.{op.name}." for op in (*ir.MINIMA, *ir.MAXIMA))
# LLVM does these before a widening, after which NVIDIA's NaN is no longer all ones.
_NARROWED = (*(f"llvm.{op.name}." for op in ir.TO_INTEGRAL), *_EXTREMA)
_LOOSE_ROOT = re.compile(r"(?m)^( +%[^@\n]* call(?: [a-z]+)*?) (nsz|fast)(?= [^@\n]*@llvm\.sqrt\.)")
_WITHOUT_NSZ = {"nsz": "", "fast": "".join(f" {flag}" for flag in FAST_MATH if flag != "nsz")}
_DECLARATION = re.compile(
    r"^(?:; Function Attrs: (?P<attributes>.*)\n)?declare [^@\n]*@(?P<name>llvm\.[\w.]+)\(.*",
    re.MULTILINE,
)
_CALLEE = re.compile(r'@(llvm\.[\w.]+)(?=\()|"[^"]*"')
_HIDDEN_CALLEE = re.compile(rf"@{re.escape(_HIDDEN)}(?=llvm\.)")
_DECLARATION_LINE = re.compile(r"^declare [^@\n]*(@llvm\.[\w.]+)\(.*\n", re.MULTILINE)


def optimise(
    printed: str, machine: Machine, *, also_hidden: tuple[str, ...] = (), only: Sequence[str] = ()
) -> str:
    """`also_hidden` begins more names to hide, such as `llvm.exp.`. `only` names single passes."""
    if machine.triple.startswith("nvptx") and _KEEPS_PAYLOAD.search(printed):
        also_hidden += _NARROWED
    if SETS_SIGN.search(printed):
        also_hidden += _EXTREMA
    names = {
        declaration["name"]
        for declaration in _DECLARATION.finditer(printed)
        if declaration["name"].startswith(("llvm.fmuladd.", *also_hidden))
        or _is_target_arithmetic(declaration)
    }
    hidden = _CALLEE.sub(lambda m: f"@{_HIDDEN}{m[1]}" if m[1] in names else m[0], printed)
    guarded = hidden if only else with_barriers(hidden)
    optimised, _ = llvm.call("optimise", _without_loose_roots(guarded), machine, only)
    if guarded == printed:
        return optimised
    # The optimiser may have declared a hidden intrinsic anew.
    redeclared = set(_DECLARATION_LINE.findall(optimised))
    for name in names:
        if f"@{name}" in redeclared:
            optimised = re.sub(
                rf"(?m)^declare [^@\n]*@{re.escape(_HIDDEN + name)}\(.*", "", optimised
            )
    shown = without_barriers(_HIDDEN_CALLEE.sub("@", optimised))
    return llvm.call("normalise", shown)[0]


def _without_loose_roots(printed: str) -> str:
    """The optimiser takes a root with nsz never to be -0, which the back end leaves it."""
    return _LOOSE_ROOT.sub(lambda root: root[1] + _WITHOUT_NSZ[root[2]], printed)


def _is_target_arithmetic(declaration: re.Match[str]) -> bool:
    """LLVM's folds of these disagree with the hardware on NaNs, zeros and subnormals."""
    attributes = declaration["attributes"] or ""
    return (
        declaration["name"].startswith(("llvm.nvvm.", "llvm.amdgcn."))
        and _FLOAT.search(declaration[0]) is not None
        and "memory(none)" in attributes
        and "convergent" not in attributes
        and not re.search(r"\b(immarg|metadata)\b", declaration[0])
    )
