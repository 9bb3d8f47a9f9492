"""Finished IR to assembly, at the lowest PTX version that will do. An abort names its function."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable

from samebits.codegen import llvm
from samebits.codegen.load import defined_functions
from samebits.codegen.machine import Machine
from samebits.codegen.places import Places
from samebits.errors import InputError
from samebits.patterns import regex
from samebits.targets import PtxVersion

PTX_VERSIONS = [
    PtxVersion(major, minor)
    for major, minors in {
        3: [2],
        4: range(4),
        5: [0],
        6: range(6),
        7: range(9),
        8: range(9),
        9: [0],
    }.items()
    for minor in minors
]

_DEBUG_TARGET = regex(r"^(\.target .*), debug$", re.MULTILINE)
_ASSEMBLY = regex(r"(?:asm|constraint)[^']*'([^'\n]+)")
_INTRINSIC = regex(r"llvm\.[\w.]+")
_UNAWAITED_WRITE_BACK = regex(r"\tbuffer_wbl2.*\n(?!\ts_waitcnt vmcnt\(0\))")


def parse_ptx_version(text: str) -> PtxVersion:
    for version in PTX_VERSIONS:
        if str(version) == text:
            return version
    known = f"{PTX_VERSIONS[0]} to {PTX_VERSIONS[-1]}"
    raise InputError(f"{text!r} is not a PTX version that LLVM 22 knows ({known})")


def ptx_versions_among(features: Iterable[str]) -> list[PtxVersion]:
    named = set(features)
    return [version for version in PTX_VERSIONS if _feature(version) in named]


def emit_amdgcn(ir: str, machine: Machine, places: Places) -> tuple[str, list[str]]:
    try:
        return llvm.call("emit", ir, machine)
    except llvm.LlvmAborted as abort:
        raise _explained(abort, ir, machine, places) from None


def emit_ptx(
    ir: str, machine: Machine, places: Places, version: PtxVersion, *, may_raise: bool
) -> tuple[str, list[str]]:
    try:
        assembly, warnings = llvm.call("emit", ir, _at(machine, version))
    except llvm.LlvmAborted as abort:
        needed = _lowest_version_that_compiles(ir, machine, above=version)
        if needed and may_raise:
            return emit_ptx(ir, machine, places, needed, may_raise=False)
        if needed:
            abort.message += f"; it needs PTX {needed}, not {version}"
        raise _explained(abort, ir, _at(machine, version), places) from None
    has_full_debug_info = "emissionKind: FullDebug" in ir
    return assembly if has_full_debug_info else without_debug_target(assembly), warnings


def without_debug_target(assembly: str) -> str:
    """With `.target ..., debug` ptxas stops optimising, which line tables should not cause."""
    return _DEBUG_TARGET.sub(r"\1", assembly, count=1)


def with_wait_states(assembly: str, processor: str) -> str:
    """On AMD, LLVM does not see all hazards between inline assembly and its own instructions.

    Nor does it always wait for the write-back that a release begins with.
    """
    assembly = _UNAWAITED_WRITE_BACK.sub(r"\g<0>\ts_waitcnt vmcnt(0)\n", assembly)
    if ";;#ASMSTART" not in assembly:
        return assembly
    from samebits.asm.amdgcn.waits import insert_waits_for_inline_asm

    return insert_waits_for_inline_asm(assembly, processor)


def _lowest_version_that_compiles(
    ir: str, machine: Machine, above: PtxVersion
) -> PtxVersion | None:
    newer = [version for version in PTX_VERSIONS if version > above]
    if not newer or _aborts(ir, _at(machine, newer[-1])):
        return None
    return newer[bisect_left(newer[:-1], True, key=lambda v: not _aborts(ir, _at(machine, v)))]


def _explained(abort: llvm.LlvmAborted, ir: str, machine: Machine, places: Places) -> InputError:
    function = abort.function or _first_function_that_aborts(ir, machine)
    intrinsic = _INTRINSIC.search(abort.message)
    assembly = _ASSEMBLY.search(abort.message)
    line = (
        (intrinsic and places.of_call(intrinsic[0]))
        or (assembly and places.of_inline_assembly(function or "", assembly[1]))
        or places.of_function(function or "")
    )
    subject = f"@{function}" if function else "the module"
    return InputError(
        f"LLVM cannot compile {subject} for {machine.processor}: {abort.message}", line=line
    )


def _first_function_that_aborts(ir: str, machine: Machine) -> str | None:
    names = defined_functions(ir)
    count = bisect_left(range(len(names)), True, key=lambda n: _aborts(ir, machine, names[:n]))
    return names[count - 1] if count else None


def _aborts(ir: str, machine: Machine, only: Collection[str] | None = None) -> bool:
    try:
        llvm.call("emit", ir, machine, only)
    except llvm.LlvmAborted:
        return True
    return False


def _at(machine: Machine, version: PtxVersion) -> Machine:
    return machine._replace(features=",".join(filter(None, [machine.features, _feature(version)])))


def _feature(version: PtxVersion) -> str:
    return f"+ptx{version.major}{version.minor}"
