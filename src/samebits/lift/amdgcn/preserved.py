"""What a device function must hand back to its caller as it found it.

These are the registers that every LLVM from 14 to 22 leaves to the callee to save.
"""

from collections.abc import Iterable

from samebits.asm.amdgcn.access import access, registers
from samebits.asm.amdgcn.syntax import EXEC, Instruction, Operand, Register
from samebits.lift.amdgcn.wave import MODE, Wave, variable, variables
from samebits.lift.program import Step, Undefined
from samebits.terms import Term, bv

_SAVED = (
    *(Register("s", n) for n in range(32, 102) if n < 40 or (n >= 48 and n % 16 < 8)),
    *(Register("v", n) for n in range(40, 256) if n % 16 >= 8),
)


def remember(wave: Wave, instructions: Iterable[Instruction]) -> dict[Term, Term]:
    """Copy each such register that the code may write. The result maps it to its copy."""
    written = 0
    for instruction in instructions:
        written |= access(instruction, wave.setting.mode.processor).writes
    watched = [variable(r.file, r.first) for r in _SAVED if written & registers((Operand(r),))]
    return copy(wave, [*watched, MODE, *variables(wave.mask_register(EXEC))])


def copy(wave: Wave, watched: Iterable[Term]) -> dict[Term, Term]:
    copies = {register: bv.var(f"$entry.{register.name}", 32) for register in watched}
    wave.emit((held, wave.get(register)) for register, held in copies.items())
    return copies


def checks(copies: dict[Term, Term], line: int) -> tuple[Step, ...]:
    return tuple(
        Step(
            line,
            "return",
            effect=Undefined(f"it returns with the caller's {register.name.lstrip('$')} changed"),
            guard=bv.ne(register, held),
        )
        for register, held in copies.items()
    )
