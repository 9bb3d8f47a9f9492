"""The table of meanings: each mnemonic with its operand types, its function and its source."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, cast

from samebits.formats import F16, F32, F64, Format
from samebits.semantics.amdgcn.mode import Mode
from samebits.terms import Term, fp

MANUAL = "AMD ISA manuals (Vega, CDNA 2 to 4, RDNA 3 and 4), under the instruction's name"
EMULATOR = "AMD's rocjitsu emulator, which was checked on gfx1100 and gfx1201"

FORMATS = (F16, F32, F64)


class Type(NamedTuple):
    """An operand's width, and its format if it is a float. A mask is one bit in each lane."""

    width: int
    format: Format | None = None
    signed: bool = False  # It matters only to how a literal fills 64 bits.


MASK = Type(1)
TYPES = {
    "mask": MASK,
    "i64": Type(64, signed=True),
    **{f"b{width}": Type(width) for width in (16, 32, 64)},
    **{format.name: Type(format.bits, format) for format in FORMATS},
}


class Flushing(Enum):
    """What happens to subnormal float operands and results around the function."""

    BY_MODE = auto()
    ALWAYS = auto()
    NEVER = auto()


Compute = Callable[..., Term | tuple[Term, ...]]


@dataclass(frozen=True, slots=True)
class Meaning:
    results: tuple[Type, ...]
    operands: tuple[Type, ...]
    compute: Compute
    """Takes the mode, then the operands."""
    source: str
    flushing: Flushing
    saturating: Compute | None
    """What an integer instruction computes under `clamp`."""

    def __call__(self, mode: Mode, *operands: Term, saturate: bool = False) -> tuple[Term, ...]:
        compute = self.saturating if saturate and self.saturating else self.compute
        inputs = [
            self._flushed(mode.input, type, operand)
            for type, operand in zip(self.operands, operands, strict=True)
        ]
        results = compute(mode, *inputs)
        if self.results[0].format == F16:
            results = mode.limited(
                cast(Term, results), lambda each: cast(Term, compute(each, *inputs))
            )
        results = results if isinstance(results, tuple) else (results,)
        return tuple(
            self._flushed(mode.output, type, result)
            for type, result in zip(self.results, results, strict=True)
        )

    def _flushed(self, by_mode: Callable[[Format, Term], Term], type: Type, value: Term) -> Term:
        if type.format is None or self.flushing is Flushing.NEVER:
            return value
        return (fp.flush if self.flushing is Flushing.ALWAYS else by_mode)(type.format, value)


MEANINGS: dict[str, Meaning] = {}


def define(
    mnemonics: str,
    signature: str,
    compute: Compute,
    *,
    source: str = MANUAL,
    flushing: Flushing = Flushing.BY_MODE,
    saturating: Compute | None = None,
) -> None:
    """`mnemonics` are one instruction's names across generations; `signature` is "f32 <- f16"."""
    results, operands = (tuple(TYPES[n] for n in side.split()) for side in signature.split("<-"))
    meaning = Meaning(results, operands, compute, source, flushing, saturating)
    MEANINGS.update(dict.fromkeys(mnemonics.split(), meaning))


def modeless(function: Compute) -> Compute:
    """A function of the operands alone, as a meaning's."""
    return lambda _, *operands: function(*operands)


def variant(shape: Meaning, compute: Compute, saturating: Compute | None = None) -> Meaning:
    """An instruction with the operands of `shape`, whose modifiers choose its function."""
    return replace(shape, compute=compute, saturating=saturating)
