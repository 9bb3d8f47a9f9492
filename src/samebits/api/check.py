"""`samebits.check`: assembly against its IR, or one target against another."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, Unpack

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
from samebits.machine import gpu as cards
from samebits.machine.arguments import Argument, KernelLaunch, Sizes
from samebits.targets import TARGETS, Isa, Target, find_target
from samebits.verify.check.checker import Checker
from samebits.verify.check.subjects import Assembly, Reference
from samebits.verify.search import Effort, Search, deadline_after
from samebits.verify.verdicts import Report, Verdict

EffortName = Literal["quick", "normal", "thorough"]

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
    arguments: Sequence[Argument] = (),
    on_verdict: Callable[[str, Verdict], None] | None = None,
    **options: Unpack[CompileKeywords],
) -> Report:
    """Give a verdict on each function of `assembly`, PTX or AMDGCN, against the IR `source`.

    Without `assembly`, check what `compile` makes of it, with the same `options`. With several
    targets, compare the code for each with that for the first. `effort` is "quick" (a few
    thousand inputs), "normal" or "thorough" (minutes, for a proof); `timeout` is for the whole
    call. `grid`, `block`, `shared` and `arguments` launch a kernel, as in `run`. With `gpu`, PTX
    also runs on the GPU.
    """
    names: Sequence[str | None] = [target] if isinstance(target, str) else target or [None]
    if assembly is not None and len(names) > 1:
        raise InputError("assembly is for one target; to compare two, leave it out")
    search = _search(effort, timeout)
    settings = CompileOptions(names[0], **options).replace(emit="asm")
    ir = read_source(source)
    if language_of(ir) is not Language.LLVM:
        raise InputError("this is assembly; the first file must be LLVM IR", file=ir.name)
    if assembly is None:
        compiled = [_compile(ir, settings.replace(target=name)) for name in names]
    else:
        compiled = [_read_assembly(read_source(assembly), names[0])]
    reference = _reference(ir, compiled[0], settings)
    reference.reproducible = settings.reproducible
    if gpu and not compiled[0].is_ptx:
        raise InputError("only PTX can run on a GPU here")
    launch = KernelLaunch(grid, block, shared, arguments)
    checker = Checker(reference, compiled, search, launch, cards.CudaCard() if gpu else None)

    results = {}
    for name in _functions(reference, compiled[0], function):
        results[name] = checker.verdict(name)
        if on_verdict:
            on_verdict(name, results[name])
    return Report(results)


def _search(effort: str, timeout: float | None) -> Search:
    if effort not in _EFFORTS:
        raise InputError(f"effort is one of {', '.join(_EFFORTS)}, not {effort!r}")
    return Search(_EFFORTS[effort], deadline_after(timeout))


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
        compiled.target = Declared.by(text).target
    if compiled.target is None:
        raise InputError("neither file names a known processor: give --target", file=compiled.file)
    try:
        module = Module(text)
        declared = (name for name, each in module.functions.items() if each.body is None)
        if any(not name.startswith(("@llvm.", "@__nvvm_reflect")) for name in declared):
            prepared = prepare(ir, settings.replace(target=compiled.target.name, optimize=False))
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
