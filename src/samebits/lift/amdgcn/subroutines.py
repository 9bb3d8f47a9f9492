"""Calls that cannot be inlined: those that recur, and those through a pointer.

The callee is lifted as a function of its own, which takes and returns every register in use. All
that it owes to a calling convention is to leave MODE, EXEC and the stack as it found them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from samebits.asm.amdgcn.access import access, registers
from samebits.asm.amdgcn.syntax import EXEC, RETURN_LINK, Function, Operand, Register
from samebits.lift import program
from samebits.lift.amdgcn import preserved
from samebits.lift.amdgcn.symbols import Symbols
from samebits.lift.amdgcn.wave import (
    LANE,
    MODE,
    SCRATCH_RESOURCE,
    Setting,
    Wave,
    variable,
    variables,
)
from samebits.lift.program import Block, Call, Parameter, Return, Scalar, Signature, Slot
from samebits.records import cached_property
from samebits.terms import Term, bv

RETURN_LABEL = "return"

_FILES = (Register("s", 0, 128), Register("v", 0, 256), Register("a", 0, 256))
_STACK_POINTERS = Register("s", 32, 2)
# A relative move reaches arguments that no instruction names.
_ALWAYS_PASSED = (Register("v", 0, 32), Register("s", EXEC, 2), RETURN_LINK, _STACK_POINTERS)
_RESOURCE = variables(Register("s", 0, len(SCRATCH_RESOURCE)))


@dataclass
class Subroutines:
    """Those of one kernel or device function, the `root`."""

    symbols: Symbols
    setting: Setting
    root: Function
    lift_body: Callable[[Wave, Function], list[Block]]

    def call(self, wave: Wave, callee: Function, only_if: Term) -> None:
        # A scratch access is told from other buffers' by its resource, which must stay known.
        has_scratch = tuple(map(wave.get, _RESOURCE)) == SCRATCH_RESOURCE
        known = {MODE: bv.const(wave.mode.bits, 32)}
        known |= zip(_RESOURCE, SCRATCH_RESOURCE, strict=True) if has_scratch else ()
        passed = [word for word in self._used if word not in known]
        kept = [*variables(_STACK_POINTERS), *variables(wave.mask_register(EXEC))]
        returned = [word for word in passed if word not in kept]
        name = f"${self.root.name}/{callee.name}/{wave.mode.bits:x}/{has_scratch:d}"
        if name not in self.symbols.subroutines:
            self._lift(name, callee, known, [*passed, LANE], returned, kept)
        lane = LANE if self.setting.whole_wave else bv.const(0, 32)
        arguments = tuple(map(Slot, (*map(wave.get, passed), lane)))
        effect = Call(name, arguments, tuple(map(Slot, returned)))
        wave.emit(effect=effect, guard=only_if, overwritten=returned)
        wave.facts.masks &= {EXEC}

    def _lift(
        self,
        name: str,
        callee: Function,
        known: dict[Term, Term],
        passed: list[Term],
        returned: list[Term],
        kept: list[Term],
    ) -> None:
        words = Parameter("registers", (Scalar(32),) * len(passed))
        signature = Signature((words,), (Scalar(32),) * len(returned))
        header = program.Function(name, signature, tuple(map(Slot, passed)), (), callee.line)
        self.symbols.subroutines[name] = header  # For the callee's own calls to find.
        entry = Wave.entering(self.setting, callee.line)
        entry.emit(known.items())
        checks = preserved.checks(preserved.copy(entry, [MODE, *kept]), callee.line)
        ending = Block(RETURN_LABEL, checks, Return(tuple(map(Slot, returned))), callee.line)
        self.symbols.subroutines[name] = replace(
            header,
            blocks=(*self.lift_body(entry, callee), ending),
            frame_bytes=self.symbols.stack_bytes(callee),
        )

    @cached_property
    def _used(self) -> list[Term]:
        used = registers(tuple(map(Operand, _ALWAYS_PASSED)))
        for instruction in self.symbols.instructions_from(self.root):
            accessed = access(instruction, self.setting.mode.processor)
            used |= accessed.reads | accessed.writes
        every = (Register(each.file, number) for each in _FILES for number in range(each.size))
        return [variable(r.file, r.first) for r in every if used & registers((Operand(r),))]
