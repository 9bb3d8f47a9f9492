"""Recognise the divisions that LLVM builds on an approximate reciprocal.

They are right for the reciprocal that the hardware gives, though not for every value within the
documented bound. The float macro is found by numbering a block's values, and lifted as a whole;
anything that departs from it is lifted instruction by instruction.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, TypeVar

from samebits.asm.amdgcn.syntax import Instruction, Operand
from samebits.formats import F32, Format
from samebits.terms import Term, bv, fp

# Just under 2^32 and 2^64: they turn a reciprocal into an integer.
_INTEGER_SCALES = (Operand(0x4F7FFFFE), Operand(0x5F7FFFFC))
_MOVED_SCALES = [(scale,) for scale in _INTEGER_SCALES]
_LOOKAHEAD = 200
_V = TypeVar("_V")


def with_integer_reciprocals(instructions: list[Instruction]) -> list[Instruction]:
    """Respell as v_rcp_iflag_f32 each reciprocal that starts an integer division."""
    respelled, scales = list(instructions), set(_INTEGER_SCALES)
    for instruction in instructions:
        if instruction.opcode == "s_mov_b32" and instruction.operands[1:] in _MOVED_SCALES:
            scales.add(instruction.operands[0])
    for position, instruction in enumerate(instructions):
        if instruction.opcode not in ("v_rcp_f32", "v_s_rcp_f32") or not instruction.operands:
            continue
        later = instructions[position + 1 : position + _LOOKAHEAD]
        halves = (half for each in later for half in (each, each.dual) if half)
        user = next((half for half in halves if instruction.operands[0] in half.operands[1:]), None)
        if user and user.opcode.endswith("_mul_f32") and not scales.isdisjoint(user.operands):
            respelled[position] = replace(instruction, opcode="v_rcp_iflag_f32")
    return respelled


class Value(NamedTuple):
    words: tuple[Hashable, ...]
    negated: bool = False
    absolute: bool = False

    def __neg__(self) -> "Value":
        return self._replace(negated=not self.negated)


class _Flipped(NamedTuple):
    """A word with its top bit inverted."""

    word: Hashable


class _Scale(NamedTuple):
    value: Value
    mask: Value
    held: Sequence[Term]


class Origins:
    def __init__(self) -> None:
        self._of_register: dict[Term, Hashable] = {}
        self._numbers: dict[Hashable, int] = {}
        self._operands: dict[Hashable, Sequence[Value]] = {}
        self._scales: dict[Hashable, _Scale] = {}

    def forget(self, register: Term, *, everything: bool) -> None:
        if everything:
            self._of_register.clear()
        self._of_register.pop(register, None)

    def value(self, words: Sequence[Term]) -> Value:
        """What some registers or constants hold."""
        *low, top = (
            word if word.value is not None else self._of_register.setdefault(word, object())
            for word in words
        )
        return -Value((*low, top.word)) if isinstance(top, _Flipped) else Value((*low, top))

    def knows(self, register: Term) -> bool:
        return register in self._of_register

    def record(self, registers: Sequence[Term], value: Value) -> None:
        *low, top = value.words
        words = *low, _Flipped(top) if value.negated else top
        self._of_register.update(zip(registers, words, strict=False))

    def result(self, opcode: str, operands: Sequence[Value], words: int) -> Value:
        key: Hashable = tuple(operands)
        if opcode.startswith(("v_mul_", "v_fma_", "v_div_fmas_")):
            a, b, *rest = operands
            factors = frozenset(factor._replace(negated=False) for factor in (a, b))
            key = factors, a.negated != b.negated, *rest
        number = self._numbers.setdefault((opcode, key), len(self._numbers))
        value = Value(tuple((number, word) for word in range(words)))
        self._operands[value.words] = operands
        return value

    def scale(self, held: Sequence[Term], words: int, mask_words: int) -> tuple[Value, Value]:
        """The results of a v_div_scale whose operands are kept in the registers `held`."""
        value, mask = (Value(tuple(object() for _ in range(size))) for size in (words, mask_words))
        self._scales[value.words] = _Scale(value, mask, held)
        return value, mask

    def ends_division(
        self, format: Format, quotient: Value, denominator: Term, numerator: Term
    ) -> Term:
        """When a quotient is the macro's, of these very operands of v_div_fixup."""
        inputs = self._operands.get(quotient.words, ())
        near = {value.words for each in inputs for value in self._operands.get(each.words, ())}
        scales = [self._scales[words] for words in near if words in self._scales]
        for bottom, top in product(scales, repeat=2):
            if quotient == self._refined(format, bottom.value, top.value, top.mask):
                expected = denominator, denominator, numerator, numerator, denominator, numerator
                return bv.all_of(map(bv.eq, (*bottom.held, *top.held), expected))
        return bv.FALSE

    def _refined(self, format: Format, bottom: Value, top: Value, rescale: Value) -> Value:
        def step(name: str, *operands: Value) -> Value:
            return self.result(f"v_{name}_{format}", operands, format.bits // 32)

        one = self.value(bv.split(fp.const(format, 1), 32))
        return refined(format, step, one, bottom, -bottom, top, rescale)


def refined(
    format: Format, step: Callable[..., _V], one: _V, bottom: _V, negated: _V, top: _V, rescale: _V
) -> _V:
    """The macro's steps between v_div_scale and v_div_fixup. `negated` is -`bottom`."""
    inverse = step("rcp", bottom)
    for _ in range(1 if format == F32 else 2):
        inverse = step("fma", step("fma", negated, inverse, one), inverse, inverse)
    estimate = step("mul", top, inverse)
    if format == F32:
        estimate = step("fma", step("fma", negated, estimate, top), inverse, estimate)
    return step("div_fmas", step("fma", negated, estimate, top), inverse, estimate, rescale)
