"""The table of meanings, and what a meaning takes and gives.

A meaning covers one lane and sees only bits. Operands' poison, fast-math flags and denormal modes
are wrapped around it, once for all, in `apply`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from samebits.errors import InputError
from samebits.formats import Environment, Format, Rounding
from samebits.ir.types import Type
from samebits.terms import Nans, Term, bv


class Rewrites(Enum):
    """How much of `contract`, `arcp`, `afn` and `reassoc` the terms hold."""

    NONE = auto()
    CHOICES = auto()  # Fusing a product and multiplying by a reciprocal are choices.
    ANY = auto()  # As CHOICES, and a result that may be rewritten without a bound is poison.


@dataclass(frozen=True, slots=True)
class Site:
    """All that one instruction says, but for its operands' values. Types are those of a lane."""

    name: str  # An opcode, or an intrinsic without its type suffixes.
    operands: tuple[Type, ...]
    result: Type
    flags: frozenset[str] = frozenset()
    predicate: str = ""  # A compare's condition.
    environment: Environment = field(default_factory=Environment)
    nans: Nans = Nans.LLVM
    rounding: Rounding = Rounding.NEAREST_EVEN
    ulps: float = 0  # From `!fpmath`.
    rewrites: Rewrites = Rewrites.CHOICES
    sure_flushes: frozenset[Format] = frozenset()  # Where a result that may be flushed is.

    @property
    def format(self) -> Format:
        """The format of the first operand, or else of the result."""
        format = self.operands[0].format or self.result.format
        if format is None:
            raise InputError(f"{self.name} needs a floating-point type")
        return format


class Product(NamedTuple):
    """The factors of a product that an add may take unrounded."""

    left: Term
    right: Term


class Operand(NamedTuple):
    """One lane of a value, with what the rewrite flags need to know about where it came from."""

    bits: Term
    poison: Term = bv.FALSE
    origin: Site | None = None
    product: Product | None = None


class Outcome(NamedTuple):
    """What a meaning gives when a plain term is not enough."""

    bits: Term
    poison: Term = bv.FALSE
    undefined: Term = bv.FALSE
    second: Term | None = None  # The other field of a result that is a pair.


class Applied(NamedTuple):
    fields: tuple[Operand, ...]
    undefined: Term = bv.FALSE


class Meaning(NamedTuple):
    compute: Callable[..., Term | Outcome]
    is_math: bool  # The LangRef's "floating-point math operation": denormal modes apply.
    reads_zero_sign: bool  # The sign of a zero operand can reach a result that is not zero.


MEANINGS: dict[str, Meaning] = {}

Compute = TypeVar("Compute", bound=Callable[..., Term | Outcome])


def meaning(
    *names: str, is_math: bool = False, reads_zero_sign: bool = False
) -> Callable[[Compute], Compute]:
    """Enter a function of a Site and one term per operand under each of `names`."""

    def enter(compute: Compute) -> Compute:
        MEANINGS.update(dict.fromkeys(names, Meaning(compute, is_math, reads_zero_sign)))
        return compute

    return enter
