"""What NVPTX's code generator answers when libdevice asks about its settings."""

from samebits.ir.module import Module
from samebits.ir.values import Aggregate, Constant, Expression, Global, Value
from samebits.patterns import regex
from samebits.targets import Target

REFLECT = ("@__nvvm_reflect", "@llvm.nvvm.reflect")
_FLUSHES = regex(r'!"nvvm-reflect-ftz",\s*i32\s+(\d+)')


def answer(module: Module, question: bytes, target: Target | None) -> int:
    """`question` ends with its NUL."""
    if question == b"__CUDA_FTZ\0":
        flags = (_FLUSHES.search(text) for text, _ in module.entities.values() if "ftz" in text)
        return next((int(flag[1]) for flag in flags if flag), 0)
    return target.generation * 10 if question == b"__CUDA_ARCH\0" and target else 0


def reflect(module: Module, argument: Value, target: Target) -> int | None:
    """The answer to a call with this argument, if that is plainly a constant string."""
    while isinstance(argument, Expression) and argument.instruction.opcode == "addrspacecast":
        argument = argument.instruction.operands[0]
    if not isinstance(argument, Global) or argument.name not in module.entities:
        return None
    string = module.variable(argument.name).initializer
    if not isinstance(string, Aggregate):
        return None
    letters = (letter.bits % 256 for letter in string.elements if isinstance(letter, Constant))
    return answer(module, bytes(letters), target)
