"""The inline PTX that a `contract` instruction amounts to, for ptxas may fuse it with other asm.

LLVM prints such an instruction without a rounding, and a negation or a bit cast as a move.
"""

from samebits.formats import BF16, F32, F64, DenormalMode
from samebits.ir.values import InlineAsm, Instruction
from samebits.lift.llvm.scope import Scope

_OPCODES = {"fmul": "mul", "fadd": "add", "fsub": "sub", "fneg": "neg"}
_REGISTERS = {16: "h", 32: "r", 64: "l"}


def as_inline_ptx(scope: Scope, instruction: Instruction) -> Instruction | None:
    mnemonic, register = _mnemonic(scope, instruction), _REGISTERS.get(instruction.type.bits)
    if not (mnemonic and register):
        return None
    count = len(instruction.operands)
    template = f"{mnemonic} {', '.join(f'${n}' for n in range(1 + count))};"
    asm = InlineAsm(template, f"={register}" + f",{register}" * count, side_effects=False)
    return instruction.replace(callee=asm, argument_attributes=((),) * count)


def _mnemonic(scope: Scope, instruction: Instruction) -> str | None:
    opcode, type, format = instruction.opcode, instruction.type, instruction.type.format
    if opcode == "bitcast":
        return f"mov.b{type.bits}"
    if opcode not in _OPCODES or not format or type.bits > max(format.bits, F32.bits):
        return None
    if opcode != "fneg" and "contract" not in scope.site(opcode, instruction).flags:
        return None
    flushes = (
        format not in (BF16, F64) and scope.function.environment.mode(format) != DenormalMode()
    )
    suffix = f"{'bf' if format == BF16 else 'f'}{format.bits}" + "x2" * (type.lanes == 2)
    return f"{_OPCODES[opcode]}{'.ftz' * flushes}.{suffix}"
