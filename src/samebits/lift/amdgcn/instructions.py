"""Send each instruction that is not a branch to its lifter."""

from samebits.asm.amdgcn.syntax import Instruction
from samebits.errors import Unsupported
from samebits.lift.amdgcn import crosslane, memory, scalar, vector
from samebits.lift.amdgcn.wave import UnknownInstruction, Wave
from samebits.lift.program import Fence


def lift_instruction(wave: Wave, instruction: Instruction) -> None:
    opcode = instruction.opcode
    wave.begin(instruction)
    if opcode.startswith(scalar.NO_EFFECT):
        return
    if wave.indexed and opcode.startswith("v_"):
        if (
            opcode != "v_mov_b32"
            or instruction.modifiers
            or not set(wave.indexed) <= {"SRC0", "DST"}
        ):
            raise Unsupported("this instruction under s_set_gpr_idx_on")
        source, destination = "SRC0" in wave.indexed, "DST" in wave.indexed
        crosslane.move_relative(wave, instruction, source=source, destination=destination)
    elif opcode.startswith(scalar.FENCES):
        wave.emit(effect=Fence())
    elif opcode in crosslane.LIFTERS:
        crosslane.LIFTERS[opcode](wave, instruction)
    elif opcode.startswith("v_"):
        vector.lift_vector(wave, instruction)
    elif opcode.startswith(memory.PREFIXES):
        memory.lift_memory(wave, instruction)
    else:
        scalar.lift_scalar(wave, instruction)


def describe(instruction: Instruction, error: Unsupported) -> str:
    """The user's message for an instruction that was refused; the error names the cause."""
    name = instruction.opcode + (f" :: {instruction.dual.opcode}" if instruction.dual else "")
    cause = "" if isinstance(error, UnknownInstruction) else f" ({error.message})"
    return f"{name}{cause} is not modelled"
