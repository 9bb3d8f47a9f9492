"""Lift a module. Whether it is valid is LLVM's to judge; this refuses only what it cannot read."""

from collections.abc import Collection
from dataclasses import replace

from samebits.errors import SamebitsError
from samebits.formats import Format, Rounding
from samebits.ir.literals import bare_name
from samebits.ir.module import Module
from samebits.lift.llvm.builder import special_register
from samebits.lift.llvm.function import FunctionLifter
from samebits.lift.llvm.scope import ModuleScope, Scope, mentions
from samebits.lift.program import Call, Function, Program, Special
from samebits.semantics.llvm import Rewrites
from samebits.targets import Feature, Isa, Target
from samebits.terms import variables

_VENDOR_MARKS = {
    Isa.AMDGCN: ("amdgcn", "amdgpu"),
    Isa.PTX: ("nvptx", "ptx_kernel", "ptx_device", "nvvm"),
}


def lift(
    source: str | Module,
    target: Target | None = None,
    file: str | None = None,
    *,
    fp_contract: str = "on",
    rewrites: Rewrites = Rewrites.CHOICES,
    poison_inputs: bool = False,
    rounding: Rounding | None = None,
    sure_flushes: frozenset[Format] = frozenset(),
    reproducible: bool = False,
    only: Collection[str] | None = None,
    is_reference: bool = False,
) -> Program:
    """`fp_contract` is as in `compile`: `off` allows no fusion, and `fast` allows it anywhere.

    Without `poison_inputs`, only the functions that the module calls can be given poison.
    Results of the formats in `sure_flushes` are flushed wherever the denormal mode allows it.
    `rounding` is the mode that constrained intrinsics run in, if it may be other than the default.
    With `reproducible`, what that mode settles makes no poison.
    With `only`, just those functions are lifted, and what they call.
    A reference's inline PTX has every freedom of the manual: open NaNs, and fusion between two asm.
    """
    try:
        module = Module(source) if isinstance(source, str) else source
        isa = target.isa if target else _vendor(module)
        outer = ModuleScope(
            module,
            target,
            isa,
            _warp_size(module, target, isa),
            fp_contract,
            rewrites,
            sure_flushes,
            rounding,
            is_reference,
            reproducible,
        )
        return _lift(outer, file, poison_inputs, only)
    except SamebitsError as error:
        raise error.at(file=file) from None


def _lift(
    outer: ModuleScope, file: str | None, poison_inputs: bool, only: Collection[str] | None
) -> Program:
    definitions = outer.module.definitions
    mentioned = {name for function in definitions for name in mentions(function.body or "")}
    functions = []
    left = {bare_name(each.name): each for each in definitions}
    wanted = [left.pop(name) for name in list(left) if only is None or name in only]
    for definition in wanted:
        scope = Scope(outer, definition)
        takes_poison = poison_inputs or definition.name in mentioned
        functions.append(FunctionLifter(scope, takes_poison=takes_poison).lift())
        outer.fill_variables(scope)
        effects = (step.effect for block in functions[-1].blocks for step in block.steps if left)
        wanted += [left.pop(e.callee) for e in effects if isinstance(e, Call) and e.callee in left]
    return Program(
        {function.name: _with_launch_facts(function, outer) for function in functions},
        tuple(outer.memory.variables),
        outer.warp_size,
        file=file,
        assumptions=tuple(outer.assumptions),
    )


def _with_launch_facts(function: Function, outer: ModuleScope) -> Function:
    """Add what only the whole module tells: any function that a kernel calls may need it."""
    read = set(variables(word for _, word in outer.presets))
    specials = {special: special_register(special) for special in Special}
    return replace(
        function,
        specials={s: r for s, r in specials.items() if r in read or s in function.specials},
        shared_bytes=outer.shared[1],
        has_dynamic_shared=outer.has_dynamic_shared,
        presets=(*function.presets, *outer.presets),
    )


def _vendor(module: Module) -> Isa | None:
    text = module.setting("triple") or module.text
    return next(
        (isa for isa, marks in _VENDOR_MARKS.items() if any(m in text for m in marks)), None
    )


def _warp_size(module: Module, target: Target | None, isa: Isa | None) -> int:
    if isa is not Isa.AMDGCN:
        return 32
    is_narrow = target.has(Feature.WAVE32) if target else "+wavefrontsize32" in module.text
    return 32 if is_narrow and "+wavefrontsize64" not in module.text else 64
