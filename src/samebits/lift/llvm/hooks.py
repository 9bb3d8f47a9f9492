"""What a vendor's lifter gets when IR calls one of its intrinsics, or inline asm.

Its `hooks` module has `lift_intrinsic` and `lift_inline_asm`. Each takes a TargetCall and gives
the lanes of the result. Neither sees poison or fast-math flags, which are wrapped around it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

from samebits.errors import InputError
from samebits.formats import Environment, Flush, Format
from samebits.ir.types import Type
from samebits.lift.llvm.builder import Builder
from samebits.targets import Isa, Target
from samebits.terms import Term, bv

_MODULES = {Isa.PTX: "samebits.lift.ptx.hooks", Isa.AMDGCN: "samebits.lift.amdgcn.hooks"}


class Denormals(NamedTuple):
    flush_inputs: bool
    flush_outputs: bool


@dataclass(frozen=True, slots=True)
class TargetCall:
    name: str  # With its type suffixes; empty for inline asm.
    template: str
    constraints: str
    arguments: tuple[tuple[Term, ...], ...]
    argument_types: tuple[Type, ...]
    result_type: Type
    result_widths: tuple[int, ...]
    builder: Builder
    target: Target | None
    attributes: Mapping[str, str]  # The calling function's.
    environment: Environment
    warp_size: int
    assume: Callable[[str], None]  # Adds to the program's assumptions.
    address_of: Callable[[str], Term]  # Of a module variable, in its own space; no `@`.
    # The address of 32-bit words, by name, that each launch fills in. They read only specials.
    preset: Callable[[str, Sequence[Term]], Term]
    is_reference: bool = False  # It says what other code may do, so all its freedoms count.
    # For each argument, the inline asm without side effects that made it, if one did.
    makers: "tuple[TargetCall | None, ...]" = ()

    @property
    def line(self) -> int:
        return self.builder.line

    def packed(self, index: int) -> Term:
        return bv.concat(*self.arguments[index])

    def constant(self, index: int) -> int:
        value = self.packed(index).value
        if value is None:
            raise InputError(f"argument {index + 1} of {self.name} must be a constant")
        return value

    def unpack(self, packed: Term) -> list[Term]:
        """Cut a term into the lanes of the result."""
        lanes, low = [], 0
        for width in self.result_widths:
            lanes.append(bv.extract(packed, low, width))
            low += width
        return lanes

    def denormals(self, format: Format) -> Denormals:
        mode = self.environment.mode(format)
        flushing = (Flush.PRESERVE_SIGN, Flush.POSITIVE_ZERO)
        return Denormals(mode.input in flushing, mode.output in flushing)


def lift_target_call(isa: Isa, call: TargetCall) -> Sequence[Term]:
    # Loaded on first use: the hooks import this module, and most IR needs neither vendor's tables.
    hooks = import_module(_MODULES[isa])
    lanes: Sequence[Term] = (hooks.lift_intrinsic if call.name else hooks.lift_inline_asm)(call)
    if tuple(lane.width for lane in lanes) != call.result_widths:
        raise InputError(f"{call.name or 'this inline asm'} does not give {call.result_type}")
    return lanes
