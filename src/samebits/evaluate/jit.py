"""Turning LLVM text into a function that this process can call."""

import ctypes
import os
import threading
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

# A fork waits for code that is being built. Any other call into LLVM may leave its lock held.
_BUILDING = threading.Lock()
os.register_at_fork(
    before=_BUILDING.acquire, after_in_parent=_BUILDING.release, after_in_child=_BUILDING.release
)
os.register_at_fork(after_in_child=llvm.ffi.lib._lock._lock._at_fork_reinit)


class Cpu(NamedTuple):
    """A processor to generate code for."""

    name: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def lanes(self) -> int:
        """How many inputs one pass through a loop handles."""
        return 16 if self.has("avx512f") else 8

    @property
    def converts_f16(self) -> bool:
        return self.has("f16c") or self.has("fp-armv8")


@cache
def host() -> Cpu:
    return Cpu(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


@cache
def _target() -> llvm.Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple())


class NativeCode:
    """A module whose entry points each take one pointer to 64-bit words.

    It must hold no `bfloat` and no `half` arithmetic, which the x86 back end gets wrong.
    """

    def __init__(self, text: str, cpu: Cpu, optimise: bool) -> None:
        with _BUILDING:
            machine = _target().create_target_machine(
                cpu.name, cpu.features, opt=2 if optimise else 0, jit=True
            )
            # A context of its own frees the module's constants and types along with the code.
            self._context = llvm.create_context()
            module = llvm.parse_assembly(text, self._context)
            module.verify()
            self._engine = llvm.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()

    def entry(self, name: str) -> "ctypes._CFunctionType":
        """The function, valid while this object lives. Calling it releases the GIL."""
        return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._engine.get_function_address(name))

    def __del__(self) -> None:
        if hasattr(self, "_engine"):
            self._engine.close()
