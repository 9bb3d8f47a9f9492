"""The math functions that the vendors' libraries have, and who needs them."""

from samebits.patterns import regex
from samebits.targets import Feature, Isa, Target

UNARY = (
    "exp", "exp2", "exp10", "log", "log2", "log10",
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh",
)  # fmt: skip
BINARY = ("pow", "atan2")
_LIBRARY_NAME = regex(
    rf"@(?:__[\w.]+\(|_ZN5numba4cuda9_internal|llvm\.(?:{'|'.join((*UNARY, *BINARY))}))"
)


def may_need_library(ir: str) -> bool:
    """A first test, which spares most modules the linker. The vendors' names begin with `__`."""
    return bool(_LIBRARY_NAME.search(ir))


def back_end_suffices(function: str, element: str, target: Target, *, approximate: bool) -> bool:
    """Whether LLVM's own lowering of `llvm.<function>` exists and is accurate enough.

    `approximate` is the call's `afn` flag. AMD's own sin and cos lose all accuracy as the
    argument grows, and its pow is NaN for every negative base.
    """
    if element == "f64":
        return False
    if function in ("sin", "cos"):
        return approximate
    if target.isa is Isa.AMDGCN:
        return function.startswith(("exp", "log"))
    return function == "exp2" or (
        function == "tanh" and approximate and target.has(Feature.F16_EX2)
    )
