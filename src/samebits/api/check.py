"""`samebits.check`: assembly against its IR, or one target against another."""

import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

from samebits import errors
from samebits.api.compile import CompileKeywords
from samebits.api.programs import Language, language_of
from samebits.codegen.driver import compile_source
from samebits.codegen.load import validated_text
from samebits.codegen.options import CompileOptions
from samebits.codegen.prepare import prepare
from samebits.codegen.retarget import Declared
from samebits.codegen.source import Source, SourceLike, read_source
from samebits.errors import InputError, SamebitsError
from samebits.ir.module import Module
from samebits.targets import TARGETS, Isa, Target, find_target
from samebits.verify.check.function import FunctionCheck
from samebits.verify.check.subjects import Assembly, Reference
from samebits.verify.check.targets import compare_targets
from samebits.verify.search import Effort, OutOfTime, Search
from samebits.verify.verdicts import (
    OUT_OF_TIME,
    Refuted,
    Report,
    Unknown,
    Unsupported,
    Verdict,
    worst,
)

EffortName = Literal["quick", "normal", "thorough"]
Sizes = int | Sequence[int] | None

_EFFORTS = {"quick": Effort.QUICK, "normal": Effort.NORMAL, "thorough": Effort.PROOF}
_STATED_PROCESSOR = re.compile(
    r'^\s*\.(?:target\s+|amdgcn_target\s+"\S*?-)(sm_\w+|gfx[-\w]+)', re.M
)


def check(
    source: SourceLike | Source,
    assembly: SourceLike | Source | None = None,
    *,
    target: str | Sequence[str] | None = None,
    function: str | None = None,
    effort: EffortName = "normal",
    timeout: float | None = None,
    gpu: bool = False,
    grid: Sizes = None,
    block: Sizes = None,
    shared: int = 0,
    arguments: Sequence[Any] = (),
    on_verdict: Callable[[str, Verdict], None] | None = None,
    **options: Unpack[CompileKeywords],
) -> Report:
    """Give a verdict on each function of `assembly`, PTX or AMDGCN, against the IR `source`.

    Without `assembly`, check what `compile` makes of it, with the same `options`. With several
    targets, also compare the code for each with that for the first. `effort` is "quick" (a few
    thousand inputs), "normal" or "thorough" (minutes, for a proof); `timeout` is for the whole
    call. `grid`, `block`, `shared` and `arguments` launch a kernel, as in `run`. With `gpu`, PTX
    also runs on the GPU.
    """
    names = [target] if target is None or isinstance(target, str) else list(target) or [None]
    if assembly is not None and len(names) > 1:
        raise InputError("assembly is for one target; to compare two, leave it out")
    search = _search(effort, timeout)
    settings = replace(CompileOptions(names[0], **options), emit="asm")
    ir = read_source(source)
    if language_of(ir) is not Language.LLVM:
        raise InputError("this is assembly; the first file must be LLVM IR", file=ir.name)
    if assembly is None:
        compiled = [_compile(ir, replace(settings, target=name)) for name in names]
    else:
        compiled = [_read_assembly(read_source(assembly), names[0])]
    references = [_reference(ir, each, settings) for each in compiled]
    launch = {"grid": grid, "block": block, "shared": shared, "arguments": arguments}
    if gpu and not all(each.is_ptx for each in compiled):
        raise InputError("only PTX can run on a GPU here")

    results = {}
    for name in _functions(references[0], compiled[0], function):
        try:
            search.check_time()
            verdict = _verdict(references, compiled, name, search, launch, gpu)
        except errors.Unsupported as error:
            verdict = Unsupported(error.message, error.file, error.line)
        except OutOfTime:
            verdict = OUT_OF_TIME
        results[name] = verdict
        if on_verdict:
            on_verdict(name, verdict)
    return Report(results)


def _search(effort: str, timeout: float | None) -> Search:
    if effort not in _EFFORTS:
        raise InputError(f"effort is one of {', '.join(_EFFORTS)}, not {effort!r}")
    if timeout is not None and not 0 < timeout < math.inf:
        raise InputError("the timeout must be a positive number of seconds")
    return Search(_EFFORTS[effort], None if timeout is None else time.monotonic() + timeout)


def _compile(ir: Source, settings: CompileOptions) -> Assembly:
    output = compile_source(ir, settings)
    target = find_target(output.target)
    return Assembly(output.text, target, f"<{target}>", target.isa is Isa.PTX)


def _read_assembly(source: Source, name: str | None) -> Assembly:
    language = language_of(source)
    if language is Language.LLVM or isinstance(source.content, bytes):
        raise InputError("this is neither PTX nor AMDGCN assembly", file=source.name)
    target: Target | None = find_target(name.partition(":")[0]) if name else None
    if target is None and (stated := _STATED_PROCESSOR.search(source.content)):
        target = TARGETS.get(stated[1])
    is_ptx = language is Language.PTX
    if target and is_ptx != (target.isa is Isa.PTX):
        raise InputError(f"this is {language.name}, which {target} does not run", file=source.name)
    return Assembly(source.content, target, source.name, is_ptx)


def _reference(ir: Source, compiled: Assembly, settings: CompileOptions) -> Reference:
    """The user's own text, with its line numbers, unless it calls into a library."""
    text = validated_text(ir)
    if compiled.target is None:
        named = Declared.by(text).processors
        compiled.target = TARGETS.get(next(iter(named))) if len(named) == 1 else None
    if compiled.target is None:
        raise InputError("neither file names a known processor: give --target", file=compiled.file)
    try:
        module = Module(text)
        declared = (name for name, each in module.functions.items() if each.body is None)
        if any(not name.startswith(("@llvm.", "@__nvvm_reflect")) for name in declared):
            prepared = prepare(ir, replace(settings, target=compiled.target.name, optimize=False))
            if not prepared.is_as_written:
                file = f"<{ir.name or 'the IR'}, linked>"
                return Reference(Module(prepared.ir), compiled.target, file, prepared.fp_contract)
    except SamebitsError as error:
        raise error.at(file=ir.name) from None
    return Reference(module, compiled.target, ir.name, settings.fp_contract)


def _functions(reference: Reference, compiled: Assembly, wanted: str | None) -> list[str]:
    if wanted is not None:
        if wanted.removeprefix("@") not in reference.definitions:
            raise InputError(f"it defines no function named {wanted}", file=reference.file)
        return [wanted.removeprefix("@")]
    if not reference.definitions:
        raise InputError("it defines no function", file=reference.file)
    if compiled.names.isdisjoint(reference.definitions):
        raise InputError("it has none of the functions of the IR", file=compiled.file)
    return list(reference.entry_points(compiled))


def _verdict(
    references: Sequence[Reference],
    compiled: Sequence[Assembly],
    name: str,
    search: Search,
    launch: dict[str, Any],
    gpu: bool,
) -> Verdict:
    if missing := next((each for each in compiled if name not in each.names), None):
        return Unknown(f"it is not in {missing.file or 'the assembly'}")
    reference, first = references[0], compiled[0]
    is_kernel = reference.definitions[name].is_kernel
    verdicts = []
    if is_kernel:
        from samebits.verify.kernel import check_kernel

        ours = first.lifted(name, reference)[0] if compiled[1:] else reference.lifted(name)[0]
        for other in compiled[1:] or [first]:
            verdicts.append(check_kernel(ours, other.lifted(name, reference)[0], name, **launch))
    elif compiled[1:]:
        verdicts += [compare_targets(reference, first, each, name, search) for each in compiled[1:]]
    else:
        verdicts.append(FunctionCheck(reference, first, name, search).verdict())
    waits = (wait for each in compiled for wait in each.missing_waits if wait.function == name)
    verdicts += [Refuted(None, str(wait)) for wait in waits]
    return worst(verdicts)
