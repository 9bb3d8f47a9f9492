"""A floating-point compiler for GPUs that keeps the bits the IR asks for.

Each name is imported on first use, so that compiling loads neither NumPy nor a solver.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from samebits.errors import InputError, MissingTool, SamebitsError, Unsupported

if TYPE_CHECKING:
    from samebits.api.check import check
    from samebits.api.compile import compile, compile_many
    from samebits.api.prove import prove
    from samebits.api.results import Run
    from samebits.api.run import run
    from samebits.codegen.driver import Compiled, Remark
    from samebits.machine import Fault
    from samebits.verify import verdicts
    from samebits.verify.verdicts import Report

__version__ = "0.1.0"
__all__ = [
    "Compiled", "Fault", "InputError", "MissingTool", "Remark", "Report", "Run", "SamebitsError",
    "Unsupported", "check", "compile", "compile_many", "prove", "run", "verdicts",
]  # fmt: skip

_MODULES = {"triton": "samebits.triton", "verdicts": "samebits.verify.verdicts"}
_HOMES = {
    "Compiled": "samebits.codegen.driver",
    "Fault": "samebits.machine",
    "Remark": "samebits.codegen.driver",
    "Report": "samebits.verify.verdicts",
    "Run": "samebits.api.results",
    "check": "samebits.api.check",
    "compile": "samebits.api.compile",
    "compile_many": "samebits.api.compile",
    "prove": "samebits.api.prove",
    "run": "samebits.api.run",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in _MODULES:
            return import_module(_MODULES[name])
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        raise AttributeError(f"module 'samebits' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
