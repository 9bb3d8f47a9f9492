"""Everything that touches llvmlite. This module is imported only inside a worker process.

Each call parses into a context of its own and verifies before it does more than print: LLVM may
crash on IR that is not valid. What LLVM refuses is raised as a RuntimeError with LLVM's words.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import llvmlite.binding as llvm

from samebits.codegen.machine import Machine

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
# Without this, invalid IR with a "Debug Info Version" flag aborts in the parser.
llvm.set_option("samebits", "--disable-auto-upgrade-debug-info")
_RAW_BYTE_COMMENT = re.compile(rb"(\t\.byte\t\d+) +; [^\n -~]")
"""In AMD's debug info, LLVM follows each byte of a constant with that byte itself."""
_REHEARSAL = """
define void @f(ptr addrspace(1) %p, float %x) {
  %a = load float, ptr addrspace(1) %p
  %b = fmul float %a, %x
  store float %b, ptr addrspace(1) %p
  ret void
}
"""


def disassemble(bitcode: bytes) -> str:
    with llvm.create_context() as context, llvm.parse_bitcode(bitcode, context) as module:
        return str(module)


def normalise(text: str) -> str:
    with _parsed(text) as module:
        return str(module)


def print_unverified(text: str) -> str:
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        return str(module)


def optimise(text: str, machine: Machine, only: Sequence[str] = ()) -> str:
    """Run the O3 pipeline, or `only` these passes."""
    with _parsed(text) as module:
        if only:
            _run(module, machine, *only)
        else:
            with _pass_builder(machine) as builder, builder.getModulePassManager() as passes:
                passes.run(module, builder)
        return str(module)


def emit(text: str, machine: Machine, only: Collection[str] | None = None) -> str:
    """Assembly for the module, or for `only` these of its functions."""
    with _parsed(text) as module:
        if only is not None:
            for function in module.functions:
                if not function.is_declaration and function.name not in only:
                    function.linkage = "available_externally"
        # `emit_assembly` would decode it first.
        emitted: bytes = _target_machine(machine)._emit_to_memory(module, use_object=False)
    assembly = _RAW_BYTE_COMMENT.sub(rb"\1", emitted).decode()
    if "callseq" in assembly:  # NVPTX would go on counting calls in the next module
        _target_machine.cache_clear()
    return assembly


def rehearse(machine: Machine) -> None:
    """Have the code generator set itself up."""
    emit(_REHEARSAL, machine)


def extract(libraries: Sequence[str | bytes], names: Collection[str], machine: Machine) -> str:
    """What the libraries define of these names, with all that it needs and nothing else."""
    header = f'target datalayout = "{machine.layout}"\ntarget triple = "{machine.triple}"\n'
    with _parsed(header) as module:
        for library in libraries:
            parse = llvm.parse_bitcode if isinstance(library, bytes) else llvm.parse_assembly
            part = parse(library, module._context)
            part.triple, part.data_layout = machine.triple, machine.layout
            part.verify()
            for symbol in _definitions(part):
                if symbol.linkage in (llvm.Linkage.linkonce_any, llvm.Linkage.linkonce_odr):
                    symbol.linkage = "weak_odr"  # the linker would drop it as unused
            module.link_in(part)
        for symbol in _definitions(module):
            if symbol.linkage != llvm.Linkage.appending:
                symbol.linkage = "external" if symbol.name in names else "internal"
        _run(module, machine, "global_dead_code_eliminate")
        return str(module)


def link(text: str, library: str, inlined: Collection[str], machine: Machine) -> str:
    """The module with the library's definitions made its own, and some of them inlined."""
    with _parsed(text) as module:
        part = llvm.parse_assembly(library, module._context)
        added = {symbol.name for symbol in _definitions(part) if _is_external(symbol)}
        for function in part.functions:
            if function.name in inlined and b"noinline" not in b" ".join(function.attributes):
                function.add_function_attribute("alwaysinline")
        module.link_in(part)
        for symbol in _definitions(module):
            if symbol.name in added:
                symbol.linkage = "internal"
        _run(module, machine, "always_inliner", "global_dead_code_eliminate")
        return str(module)


@contextmanager
def _parsed(text: str) -> Iterator[Any]:
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        yield module


def _definitions(module: Any) -> list[Any]:
    symbols = (*module.functions, *module.global_variables)
    return [symbol for symbol in symbols if not symbol.is_declaration]


def _is_external(symbol: Any) -> bool:
    return bool(symbol.linkage == llvm.Linkage.external)


def _run(module: Any, machine: Machine, *pass_names: str) -> None:
    with _pass_builder(machine) as builder, llvm.create_new_module_pass_manager() as passes:
        for name in pass_names:
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, builder)


def _pass_builder(machine: Machine) -> Any:
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.slp_vectorization = True
    return llvm.create_pass_builder(_target_machine(machine), tuning)


@lru_cache(maxsize=16)
def _target_machine(machine: Machine) -> Any:
    llvm.set_option("samebits", f"--nvptx-short-ptr={int(machine.has_short_pointers)}")
    for flag in machine.flags:
        llvm.set_option("samebits", flag)
    target_machine = llvm.Target.from_triple(machine.triple).create_target_machine(
        machine.processor, machine.features, machine.level, codemodel="default"
    )
    target_machine.set_asm_verbosity(True)
    return target_machine
