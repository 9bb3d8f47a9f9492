"""Guess a device function's signature from its code, for when nobody gives one.

The arguments are the vector registers that it reads before writing them, and the result is what
it last wrote to v0, and to the next registers if nothing reads that. Only widths and the way
values are printed depend on the guess.
"""

from contextlib import suppress

from samebits.asm.amdgcn.access import access, registers
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.syntax import Function, Instruction, Operand, Register
from samebits.errors import Unsupported
from samebits.formats import F16, F32
from samebits.lift.amdgcn.convention import ARGUMENT_REGISTERS
from samebits.lift.amdgcn.decode import decode
from samebits.lift.amdgcn.wave import flags
from samebits.lift.program import Parameter, Scalar, Signature
from samebits.semantics.amdgcn.meaning import Type

_FRAME_POINTER = Operand(Register("s", 33))
_WORD = Scalar(32, may_be_narrower=True)
_V0 = registers((Operand(Register("v", 0)),))


def infer_signature(function: Function, processor: Processor, mask_words: int) -> Signature:
    arguments: dict[int, Scalar] = {}
    result, written, unread = _WORD, 0, 0
    for instruction in function.instructions:
        used = access(instruction, processor)
        sources, outcome = _types(instruction, processor, mask_words)
        for number in range(0 if _is_spill(instruction) else ARGUMENT_REGISTERS):
            if used.reads & ~written & _V0 << 2 * number:
                arguments.setdefault(number, sources.get(number, _WORD))
        if used.writes & _V0:
            result = outcome
        written |= used.writes
        unread = unread & ~used.reads | used.writes
    parameters, number = [], 0
    while number <= max(arguments, default=-1):
        lane = arguments.get(number, _WORD)
        parameters.append(Parameter(f"v{number}", (lane,)))
        number += (lane.width + 31) // 32
    words = 1
    while words < ARGUMENT_REGISTERS and unread & _V0 << 2 * words:
        words += 1
    if 32 * words > max(result.width, 32):
        lane = result if result.width >= 32 and 32 * words % result.width == 0 else _WORD
        return Signature(tuple(parameters), (lane,) * (32 * words // lane.width))
    return Signature(tuple(parameters), (result,))


def _is_spill(instruction: Instruction) -> bool:
    """A function that calls saves registers whose contents it never uses."""
    saves = "_store_" in instruction.opcode and _FRAME_POINTER in instruction.operands
    return saves or instruction.opcode == "v_writelane_b32"


def _pointer(transfer: Instruction) -> dict[int, Scalar]:
    """The register pair that holds the address of a load or a store."""
    place = slice(1, 2) if "_load_" in transfer.opcode else slice("_store_" in transfer.opcode)
    addresses = (operand.value for operand in transfer.operands[place])
    pairs = (each for each in addresses if isinstance(each, Register) and each.size == 2)
    return {pair.first: Scalar(64) for pair in pairs}


def _types(
    instruction: Instruction, processor: Processor, mask_words: int
) -> tuple[dict[int, Scalar], Scalar]:
    """The types of the registers that an instruction reads whole, and of its result."""
    if instruction.opcode.startswith(("flat_", "global_")):
        return _pointer(instruction), _WORD
    if "_mix" in instruction.opcode:
        results = {"lo_f16": Scalar(16, F16), "ix_f32": Scalar(32, F32)}
        return {}, results.get(instruction.opcode[-6:], _WORD)
    with suppress(Unsupported):
        decoded = decode(instruction, processor.major, mask_words)
        parts = (
            decoded.packed or instruction.encoding == "sdwa" or any(flags(instruction, "op_sel"))
        )
        if instruction.opcode.startswith("v_") and not parts and not instruction.dual:
            sources = {
                operand.value.first: _WORD if type == Type(32) else Scalar(type.width, type.format)
                for operand, type in zip(decoded.sources, decoded.meaning.operands, strict=True)
                # A register read as 16 bits may hold a second value above them.
                if isinstance(operand.value, Register)
                and operand.value.file == "v"
                and type.width > 16
            }
            high = decoded.destination and decoded.destination.half == "h"
            result = decoded.meaning.results[0]
            return sources, _WORD if high else Scalar(result.width, result.format)
    return {}, _WORD
