"""A source made ready for our passes: valid, aimed at one machine, linked, perhaps optimised."""

import re

from samebits import passes
from samebits.codegen import llvm, load
from samebits.codegen.emit import parse_ptx_version, ptx_versions_among
from samebits.codegen.machine import Machine
from samebits.codegen.options import CompileOptions, Contraction
from samebits.codegen.retarget import Declared, choose_machine, retarget, with_default_attributes
from samebits.codegen.source import Source
from samebits.codegen.vendors import BINARY, UNARY, may_need_library
from samebits.errors import InputError, SamebitsError
from samebits.ir.attributes import FAST_MATH, fast_math_flags
from samebits.patterns import regex
from samebits.records import Record
from samebits.targets import Isa, PtxVersion, Target

_FUSABLE = regex(r'^( +%(?:[-\w$.]+|"[^"]*") = f(?:mul|add|sub)) ', re.MULTILINE)
_FLAGS = regex(rf'(?: (?:fast|{"|".join(FAST_MATH)}))+(?= )|"[^"]*"')
_MAY_FUSE = regex(r" (?:contract|fast) ")
_OWN_CALL = regex(r"call [^@\n]*@(?!llvm\.)")
_UNOPTIMISED = regex(r"^define (?!.*unnamed_addr)", re.MULTILINE)  # the optimiser adds the word
_MAY_BE_KNOWN = regex(r"i1 (?:true|false), label|= load .*@|= icmp ")
_PICKS_FLOAT = regex(r"= (?:(?:select|phi) .*(?:half|float|double)|load .*@)")


class Prepared(Record):
    text: load.Text
    ir: str
    target: Target
    machine: Machine
    fp_contract: Contraction
    ptx: PtxVersion | None  # the version asked for
    least_ptx: PtxVersion | None  # what the target and the file's own features need
    unknown_intrinsics: tuple[str, ...]
    is_as_written: bool  # not linked, optimised, or moved to another processor
    warnings: tuple[str, ...] = ()


def prepare(source: Source, options: CompileOptions) -> Prepared:
    """The linker and the optimiser are imported only if needed: a cold command would feel them."""
    prepared = _load(source, options)
    foreseen = () if options.optimize else _passes_ahead(prepared, options)
    if options.link or may_need_library(prepared.ir):
        prepared = _link(prepared, options)
    if not options.optimize:
        return _simplified(prepared, options, foreseen)
    if options.reproducible:
        prepared = _without_freedoms(prepared, options)
    return prepared.replace(ir=_optimised(prepared, options), is_as_written=False)


def run_passes(
    ir: str, prepared: Prepared, options: CompileOptions, *, only_fusion: bool = False
) -> passes.Transformed:
    settings = passes.Options(
        fp_contract=prepared.fp_contract,
        aggressive_fma=options.aggressive_fma,
        reproducible=options.reproducible,
        ptx=prepared.ptx,
        remarks=options.remarks,
        only_fusion=only_fusion,
    )
    try:
        return passes.transform(ir, prepared.target, settings)
    except SamebitsError as error:
        error.line = error.line and prepared.text.places.of_lines(ir).get(error.line)
        raise


def with_contract_flags(ir: str, fp_contract: Contraction) -> str:
    """Say a fusion mode with the flags of each multiply and add."""
    if fp_contract == "off":
        return _FLAGS.sub(lambda flags: _keeping(flags, set(FAST_MATH) - {"contract"}), ir)
    return _FUSABLE.sub(r"\1 contract ", ir) if fp_contract == "fast" else ir


def _load(source: Source, options: CompileOptions) -> Prepared:
    text = load.read_text(source)
    declared = Declared.by(text.original)
    if not options.target and not declared.processors:
        load.normalise(text.respelled, text)  # a broken file is the likelier mistake
    try:
        target, machine = choose_machine(declared, options.target, options.llvm)
    except InputError as error:
        raise error.at(
            line=None if options.target else text.places.of_text('"target-cpu"')
        ) from None
    ptx = parse_ptx_version(options.ptx) if options.ptx else None
    least_ptx = None
    if target.min_ptx:
        least_ptx = max([target.min_ptx, *ptx_versions_among(declared.features)])
        if ptx and ptx < target.min_ptx:
            raise InputError(f"{target} needs PTX {target.min_ptx} or later, not {ptx}")
    ir = load.normalise(retarget(text.respelled, declared, target, machine), text)
    if options.emit != "llvm":
        llvm.rehearse(machine)
    if options.llvm.attributes:
        ir = load.normalise(with_default_attributes(ir, options.llvm.attributes), text)
    if foreign := load.foreign_intrinsics(ir, target):
        message = f"{foreign[0]} is another vendor's intrinsic, and {target} does not have it"
        raise InputError(message, line=text.places.of_call(foreign[0]))
    if "strictfp" in ir:
        from samebits.codegen.mending.strict_calls import without_strict_inlining

        ir = load.normalise(without_strict_inlining(ir), text)
    unknown = tuple(load.unknown_intrinsics(ir))
    is_as_written = declared.processors <= {target.name}
    return Prepared(
        text, ir, target, machine, options.fp_contract, ptx, least_ptx, unknown, is_as_written
    )


def _optimised(prepared: Prepared, options: CompileOptions, only: tuple[str, ...] = ()) -> str:
    from samebits.codegen.mending.flush_marks import has_marks, with_marks, without_marks
    from samebits.codegen.optimiser import optimise

    # The optimiser would fold these with the host's libm.
    functions = (*UNARY, *BINARY, "powi") if options.reproducible else ()
    hidden = tuple(f"llvm.{function}." for function in functions)
    ir = optimise(with_marks(prepared.ir), prepared.machine, also_hidden=hidden, only=only)
    return llvm.call("normalise", without_marks(ir))[0] if has_marks(ir) else ir


def _passes_ahead(prepared: Prepared, options: CompileOptions) -> tuple[str, ...]:
    """The back end inlines and follows constants, which can bare a fault that we have not seen."""
    ir, inlines = prepared.ir, prepared.target.isa is Isa.AMDGCN or options.reproducible
    if inlines and "alwaysinline" in ir and _OWN_CALL.search(ir):
        return "always_inliner", "sroa", "sccp"
    may_fold = _UNOPTIMISED.search(ir) and _MAY_BE_KNOWN.search(ir) and _PICKS_FLOAT.search(ir)
    return ("sccp",) if may_fold else ()


def _simplified(prepared: Prepared, options: CompileOptions, ahead: tuple[str, ...]) -> Prepared:
    """As the back end will have it, which also puts stack variables in registers."""
    if "optnone" in prepared.ir:
        return prepared
    if " = alloca " in prepared.ir:
        promoted, _ = llvm.call("optimise", prepared.ir, prepared.machine, ("sroa",))
        prepared = prepared.replace(ir=promoted)
    if not ahead or not _would_change(prepared, options, ahead):
        return prepared
    if options.reproducible:
        prepared = _without_freedoms(prepared, options)
    elif prepared.fp_contract == "fast" or _MAY_FUSE.search(prepared.ir):
        prepared = _fused(prepared, options)  # so that no product crosses a call or a branch
    return prepared.replace(ir=_optimised(prepared, options, ahead))


def _would_change(prepared: Prepared, options: CompileOptions, ahead: tuple[str, ...]) -> bool:
    """More than the flags, for which the user's own text is not given up."""
    if "always_inliner" in ahead:
        return True
    return _optimised(prepared, options, ahead).count("\n  ") < prepared.ir.count("\n  ")


def _link(prepared: Prepared, options: CompileOptions) -> Prepared:
    from samebits.codegen.linker import link

    ir, fp_contract = prepared.ir, prepared.fp_contract
    if fp_contract == "fast":
        # The licence covers the user's code only: a library's error terms need both roundings.
        ir, fp_contract = with_contract_flags(ir, "fast"), "on"
    linked, warnings = link(
        ir,
        options.link,
        prepared.target,
        prepared.machine,
        prepared.text.places,
        uses_vendors=not options.reproducible,
    )
    prepared = prepared.replace(warnings=tuple(warnings))
    if linked is None:
        return prepared
    return prepared.replace(ir=linked, fp_contract=fp_contract, is_as_written=False)


def _fused(prepared: Prepared, options: CompileOptions) -> Prepared:
    """With every fusion decided."""
    ir = run_passes(prepared.ir, prepared, options, only_fusion=True).text
    fp_contract: Contraction = "off" if prepared.fp_contract == "off" else "on"
    return prepared.replace(ir=load.normalise(ir, prepared.text), fp_contract=fp_contract)


def _without_freedoms(prepared: Prepared, options: CompileOptions) -> Prepared:
    """What the optimiser makes of a fast-math flag, or of a product's uses, varies by target."""
    fused = _fused(prepared, options)
    return fused.replace(ir=_FLAGS.sub(lambda flags: _keeping(flags, set()), fused.ir))


def _keeping(flags: re.Match[str], kept: set[str]) -> str:
    if flags[0].startswith('"'):
        return flags[0]
    return "".join(f" {flag}" for flag in sorted(fast_math_flags(flags[0].split()) & kept))
