"""Finds an instruction's form, and sorts out the modifiers of those that have none."""

from collections.abc import Collection
from functools import lru_cache

from samebits.asm.ptx.syntax import Instruction, Name, Operand, Variable
from samebits.errors import InputError, Unsupported
from samebits.semantics.ptx import TYPES, Form, Type, find_form
from samebits.semantics.ptx.types import CARRY

RegisterKey = tuple[Variable | None, str]

_VECTORS = {"v2": 2, "v4": 4, "v8": 8}


def form_of(instruction: Instruction) -> Form | None:
    """The pure instruction's form; None if it is not one, or has too many or too few operands."""
    return _form(instruction.opcode, instruction.modifiers, len(instruction.operands))


@lru_cache(maxsize=4096)
def _form(opcode: str, modifiers: tuple[str, ...], count: int) -> Form | None:
    for form in find_form(opcode, modifiers):
        if count == 1 + len(form.operands) - form.operands.count(CARRY):
            return form
    return None


def register_key(instruction: Instruction, operand: Operand) -> RegisterKey | None:
    """What tells a plain register operand from all others of its function."""
    if not isinstance(operand, Name) or operand != Name(operand.name):
        return None
    return instruction.variable(operand.name), operand.name


class Modifiers:
    """The modifiers of one instruction. Each must be asked for, or the instruction is refused."""

    def __init__(self, instruction: Instruction) -> None:
        self._instruction = instruction
        self._left = list(instruction.modifiers)

    def take(self, words: Collection[str]) -> str:
        """The first modifier that is one of `words`, or ""."""
        found = next((word for word in self._left if word in words), "")
        if found:
            self._left.remove(found)
        return found

    def need(self, words: Collection[str]) -> str:
        found = self.take(words)
        if not found:
            raise Unsupported(self._instruction.mnemonic)
        return found

    def type(self) -> Type:
        return TYPES[self.need(TYPES)]

    def lanes(self) -> int:
        return _VECTORS.get(self.take(_VECTORS), 1)

    def finish(self, *counts: int, ignoring: Collection[str] = ()) -> tuple[Operand, ...]:
        """The operands, of which there must be one of `counts`."""
        instruction = self._instruction
        if any(word not in ignoring for word in self._left):
            raise Unsupported(instruction.mnemonic)
        if len(instruction.operands) not in counts:
            raise wrong_operand_count(instruction)
        return instruction.operands


def wrong_operand_count(instruction: Instruction) -> InputError:
    count = len(instruction.operands)
    return InputError(f"`{instruction.mnemonic}` does not take {count} operand{'s' * (count != 1)}")
