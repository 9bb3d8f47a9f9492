"""Recognise AMD's division macro in a block, by numbering the values that instructions make.

The macro refines an approximate reciprocal. It is correctly rounded for the reciprocal that the
hardware gives, though not for every value within the documented bound, so it is lifted as a whole.
Anything that departs from it is lifted instruction by instruction.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from samebits.formats import F32, Format
from samebits.terms import Term, bv, fp


class Value(NamedTuple):
    words: tuple[Hashable, ...]
    negated: bool = False
    absolute: bool = False

    def __neg__(self) -> "Value":
        return self._replace(negated=not self.negated)


class Origins:
    def __init__(self) -> None:
        self._of_register: dict[Term, Hashable] = {}
        self._numbers: dict[Hashable, int] = {}

    def forget(self, register: Term, *, everything: bool) -> None:
        if everything:
            self._of_register.clear()
        self._of_register.pop(register, None)

    def value(self, words: Sequence[Term]) -> Value:
        """What some registers or constants hold."""
        return Value(
            tuple(
                word if word.value is not None else self._of_register.setdefault(word, object())
                for word in words
            )
        )

    def record(self, registers: Sequence[Term], value: Value) -> None:
        self._of_register.update(zip(registers, value.words, strict=False))

    def result(
        self, operation: str, operands: Sequence[Value], words: int, which: int = 0
    ) -> Value:
        key: Hashable = tuple(operands)
        if operation.startswith(("v_mul_", "v_fma_", "v_div_fmas_")):
            a, b, *rest = operands
            factors = frozenset(factor._replace(negated=False) for factor in (a, b))
            key = factors, a.negated != b.negated, *rest
        number = self._numbers.setdefault((operation, key), len(self._numbers))
        return Value(tuple((number, which, word) for word in range(words)))

    def is_division(
        self, format: Format, mask_words: int, quotient: Value, denominator: Value, numerator: Value
    ) -> bool:
        """Whether these operands of v_div_fixup end the macro."""

        def step(name: str, *operands: Value) -> Value:
            return self.result(f"v_{name}_{format}", operands, format.bits // 32)

        one = self.value(bv.split(fp.const(format, 1), 32))
        to_scale = numerator, denominator, numerator
        bottom, top = (
            step("div_scale", denominator, denominator, numerator),
            step("div_scale", *to_scale),
        )
        rescale = self.result(f"v_div_scale_{format}", to_scale, mask_words, which=1)
        inverse = step("rcp", bottom)
        for _ in range(1 if format == F32 else 2):
            inverse = step("fma", step("fma", -bottom, inverse, one), inverse, inverse)
        estimate = step("mul", top, inverse)
        if format == F32:
            estimate = step("fma", step("fma", -bottom, estimate, top), inverse, estimate)
        residual = step("fma", -bottom, estimate, top)
        return quotient == step("div_fmas", residual, inverse, estimate, rescale)
