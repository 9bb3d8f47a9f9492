"""A floating-point compiler for GPUs that keeps the bits the IR asks for.

Each verb is imported on first use, so that compiling loads neither NumPy nor a solver.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from samebits.errors import InputError, MissingTool, SamebitsError, Unsupported

if TYPE_CHECKING:
    from samebits.api.check import check
    from samebits.api.compile import compile, compile_many
    from samebits.api.prove import prove
    from samebits.api.run import run

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "MissingTool",
    "SamebitsError",
    "Unsupported",
    "check",
    "compile",
    "compile_many",
    "prove",
    "run",
]

_HOMES = {
    "check": "samebits.api.check",
    "compile": "samebits.api.compile",
    "compile_many": "samebits.api.compile",
    "prove": "samebits.api.prove",
    "run": "samebits.api.run",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "triton":
            return import_module("samebits.triton")
        if name not in _HOMES:
            raise AttributeError(f"module 'samebits' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
