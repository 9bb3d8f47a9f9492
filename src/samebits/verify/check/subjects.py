"""The two things that `check` compares, each lifted a function at a time and at most once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from samebits.asm import ptx as ptx_syntax
from samebits.asm.amdgcn import reader
from samebits.asm.amdgcn import syntax as amdgcn_syntax
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.waits import MissingWait, audit
from samebits.errors import SamebitsError, Unsupported
from samebits.ir import module as ir
from samebits.ir.literals import bare_name
from samebits.lift import llvm
from samebits.lift.llvm.scope import mentions
from samebits.lift.program import Function, NotModelled, Program, Scalar, Signature
from samebits.records import cached_property
from samebits.semantics.llvm import Rewrites
from samebits.targets import Target
from samebits.verify.aliases import may_alias
from samebits.verify.licences import licences_in
from samebits.verify.ordering.audit import Audit
from samebits.verify.ordering.recipes import AmdRecipes, PtxRecipes

Lifted = tuple[Program, Function]

_VARIADIC = re.compile(r"\.\.\.\s*\)")
_MAY_ORDER = re.compile(r"atom|volatile|cmpxchg|fence|membar|cp\.async|griddep|\basm\b")
_LOCAL_LINKAGES = {"internal", "private"}
_OPTIONAL_LINKAGES = {"available_externally", "linkonce", "linkonce_odr"}


@dataclass(eq=False)
class Reference:
    """The IR, which says what the assembly may do."""

    module: ir.Module
    target: Target | None
    file: str | None
    fp_contract: str = "on"
    reproducible: bool = False
    _programs: dict[Rewrites, Program] = field(default_factory=dict)

    @cached_property
    def definitions(self) -> dict[str, ir.Function]:
        return {bare_name(function.name): function for function in self.module.definitions}

    def lifted(self, name: str, rewrites: Rewrites = Rewrites.CHOICES) -> Lifted:
        if rewrites not in self._programs:
            self._programs[rewrites] = llvm.lift(
                self.module,
                self.target,
                self.file,
                fp_contract=self.fp_contract,
                rewrites=rewrites,
                is_reference=True,
                reproducible=self.reproducible,
            )
        return self._programs[rewrites], self._programs[rewrites].functions[name]

    def entry_points(self, compiled: "Assembly") -> Iterator[str]:
        """A local function has no fixed convention, so it is checked in its callers, if any."""
        words = {name: set(each.header.words) for name, each in self.definitions.items()}
        visible = [name for name in words if not words[name] & _LOCAL_LINKAGES]
        called = {bare_name(each.name) for name in visible for each in self.reached_from(name)[1:]}
        for name in [
            *visible,
            *(n for n in words if words[n] & _LOCAL_LINKAGES and n not in called),
        ]:
            if name in compiled.names or not words[name] & (_OPTIONAL_LINKAGES | _LOCAL_LINKAGES):
                yield name

    def reached_from(self, name: str) -> list[ir.Function]:
        """A function, and those that it may call."""
        first = self.definitions[name]
        reached, seen = [first], {first.name}
        for function in reached:
            fresh = sorted(mentions(function.body or "") - seen)
            seen.update(fresh)
            reached += filter(None, map(self.module.functions.get, fresh))
        return reached

    def licences(self, name: str) -> tuple[str, ...]:
        """The flags that let a compiler change the function's values."""
        return licences_in(self.code(name))

    def code(self, name: str) -> str:
        return "\n".join(each.body or "" for each in self.reached_from(name))

    def may_contract(self, name: str) -> bool:
        """Whether anything in the function allows a fusion."""
        bodies = "\n".join(each.body or "" for each in self.reached_from(name))
        is_flagged = bool(re.search(r"\b(contract|fast|fmuladd)\b", bodies))
        return self.fp_contract == "fast" or (self.fp_contract == "on" and is_flagged)

    def extension(self, name: str) -> str | None:
        """`signext` or `zeroext`, if the result has it."""
        words = self.definitions[name].header.words
        return next((word for word in words if word in ("signext", "zeroext")), None)

    def signature(self, name: str) -> Signature:
        """As the assembly must keep it: a result that is extended fills its register."""
        function, defined = self.lifted(name)[1], self.definitions[name]
        if _VARIADIC.search(self.module.text, defined.start, defined.body_start or defined.end):
            message = "a variable number of arguments is not modelled"
            raise Unsupported(message, file=self.file, line=defined.line)
        for step in function.blocks[0].steps:  # The first block only takes the arguments.
            if isinstance(step.effect, NotModelled):
                raise Unsupported(step.effect.what, file=self.file, line=step.line)
        signature = function.signature
        if self.extension(name) and [lane.width < 32 for lane in signature.result] == [True]:
            return replace(signature, result=(Scalar(32),))
        return signature


@dataclass(eq=False)
class Assembly:
    """PTX or AMDGCN. Each vendor's lifter is loaded only if it is needed."""

    text: str
    target: Target | None
    file: str | None
    is_ptx: bool

    @cached_property
    def ptx(self) -> ptx_syntax.syntax.Module:
        return ptx_syntax.parse_module(self.text)

    @cached_property
    def names(self) -> frozenset[str]:
        try:
            if self.is_ptx:
                return frozenset(n for n, f in self.ptx.functions.items() if f.body is not None)
            return frozenset(self._amdgcn.functions)
        except SamebitsError as error:
            raise error.at(file=self.file) from None

    def lifted(self, name: str, reference: Reference) -> Lifted:
        signatures = {name: reference.signature(name)}
        variables = reference.lifted(name)[0].variables
        try:
            if self.is_ptx:
                from samebits.lift.ptx import lift_module
                from samebits.lift.ptx.calls import reached_from

                program = lift_module(
                    reached_from(self.ptx, [name]),
                    self.file,
                    signatures,
                    target=self.target,
                    reference=reference.module,
                    variables=variables,
                    fuses_divisions=not reference.may_contract(name),
                )
            else:
                from samebits.lift.amdgcn import lift

                program = lift(
                    self.text,
                    self.target,
                    self.file,
                    signatures,
                    reference=reference.module,
                    variables=variables,
                    only=[name],
                )
        except SamebitsError as error:
            raise error.at(file=self.file) from None
        return program, program.functions[name]

    def audit(self, name: str, reference: Reference) -> Audit | None:
        """None if the function has no ordering to keep."""
        if not _MAY_ORDER.search(reference.code(name)):
            return None
        reached = reference.reached_from(name)
        may_move = len(may_alias(reached)) < len(reached[0].header.parameters)
        if self.is_ptx:
            return Audit(PtxRecipes(), may_move)
        processor = Processor.named(self.target.name) if self.target else self._amdgcn.processor
        assert processor is not None  # It has been lifted.
        is_in_one_unit = (
            processor.major < 10
            or "+cumode" in reference.module.text
            or any(
                d.get("workgroup_processor_mode") == 0 for d in self._amdgcn.descriptors.values()
            )
        )
        return Audit(AmdRecipes(processor, is_in_one_unit, reached[0].is_kernel), may_move)

    def fusions(self, name: str) -> dict[int, str]:
        """What ptxas may fuse, by the line of the addition."""
        if not self.is_ptx:
            return {}
        from samebits.lift.ptx import possible_fusions

        return {each.add.line: str(each) for each in possible_fusions(self.ptx.functions[name])}

    @cached_property
    def missing_waits(self) -> list[MissingWait]:
        return [] if self.is_ptx else audit(self._amdgcn, self.target.name if self.target else None)

    @cached_property
    def _amdgcn(self) -> amdgcn_syntax.Module:
        return reader.parse(self.text)
