"""The MODE register, and which reading of the sources an instruction is given.

Where AMD's manuals, AMD's emulator and LLVM disagree, `every_reading` leaves the choice open, so
that a proof holds under all of them. Otherwise LLVM's reading is taken, and noted as an assumption.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from samebits.asm.amdgcn.processor import Processor
from samebits.formats import F16, F32, Format, Rounding
from samebits.terms import Nans, Term, bv, fp, freedom

# The manuals' "Mode register" table: where each field starts.
ROUNDING, DENORMALS, DX10_CLAMP, IEEE, FP16_OVERFLOW = 0, 4, 8, 9, 23
DEFAULT_BITS = 0xF << DENORMALS | 1 << DX10_CLAMP | 1 << IEEE

_ROUNDINGS = (Rounding.NEAREST_EVEN, Rounding.UP, Rounding.DOWN, Rounding.TOWARD_ZERO)
# Which operand's NaN wins, and its sign, are not documented.
_QUIETING = Nans(unchanged=False, usually_negative=True)
_PASSING = Nans(usually_negative=True)


@dataclass(frozen=True, slots=True)
class Mode:
    processor: Processor
    bits: int = DEFAULT_BITS
    every_reading: bool = False
    assumptions: set[str] = field(default_factory=set, compare=False)

    def with_field(self, start: int, width: int, value: int) -> "Mode":
        mask = ((1 << width) - 1) << start
        return replace(self, bits=self.bits & ~mask | value << start & mask)

    def with_denormals(self, format: Format, *, flush_inputs: bool, flush_outputs: bool) -> "Mode":
        kept = (not flush_inputs) | (not flush_outputs) << 1
        return self.with_field(DENORMALS + _offset(format), 2, kept)

    def rounding(self, format: Format) -> Rounding:
        return _ROUNDINGS[self.bits >> ROUNDING + _offset(format) & 3]

    def keeps_inputs(self, format: Format) -> bool:
        return bool(self.bits >> DENORMALS + _offset(format) & 1)

    def keeps_outputs(self, format: Format) -> bool:
        return bool(self.bits >> DENORMALS + _offset(format) & 2)

    def input(self, format: Format, value: Term) -> Term:
        return value if self.keeps_inputs(format) else fp.flush(format, value)

    def output(self, format: Format, value: Term) -> Term:
        return value if self.keeps_outputs(format) else fp.flush(format, value)

    @property
    def ieee(self) -> bool:
        """Signaling NaNs are quieted. gfx12 has no such bit, and always does."""
        return self.processor.major >= 12 or bool(self.bits >> IEEE & 1)

    @property
    def clamps_nan(self) -> bool:
        return self.processor.major >= 12 or bool(self.bits >> DX10_CLAMP & 1)

    @property
    def saturates(self) -> bool:
        """FP16_OVFL: a result of 16 or 8 bits that overflows is the largest number."""
        return bool(self.bits >> FP16_OVERFLOW & 1)

    def limited(self, result: Term, compute: Callable[["Mode"], Term]) -> Term:
        """An f16 `result` under FP16_OVFL. Rounding toward zero keeps only true infinities."""
        if not self.saturates:
            return result
        toward_zero = _ROUNDINGS.index(Rounding.TOWARD_ZERO)
        truncating = self.with_field(ROUNDING + _offset(F16), 2, toward_zero)
        return bv.select(fp.is_inf(F16, result), compute(truncating), result)

    @property
    def nans(self) -> Nans:
        return _QUIETING if self.ieee else _PASSING

    def disputed(self, assumption: str, usual: Term, other: Term) -> Term:
        if usual is other:
            return usual
        if self.every_reading:
            return freedom.either(usual, other)
        self.assumptions.add(assumption)
        return usual


def _offset(format: Format) -> int:
    """f32 has the low pair of bits in each field; f16 and f64 share the high pair."""
    return 0 if format == F32 else 2
