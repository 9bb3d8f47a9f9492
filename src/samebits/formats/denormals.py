"""How a function treats subnormal numbers."""

from enum import Enum
from typing import NamedTuple

from samebits.formats.binary import F32, Format


class Flush(Enum):
    """What becomes of a subnormal; the values are the words of `denormal-fp-math`."""

    IEEE = "ieee"
    PRESERVE_SIGN = "preserve-sign"
    POSITIVE_ZERO = "positive-zero"
    DYNAMIC = "dynamic"

    __hash__ = object.__hash__  # Enum's own is slow, and modes are in the keys of hot caches


class DenormalMode(NamedTuple):
    """Results may be flushed as `output` says; operands must be flushed as `input` says."""

    output: Flush = Flush.IEEE
    input: Flush = Flush.IEEE

    @property
    def flushes_only_results(self) -> bool:
        return self.input is Flush.IEEE and self.output is not Flush.IEEE

    def __str__(self) -> str:
        return f"{self.output.value},{self.input.value}"


class Environment(NamedTuple):
    """A function's denormal modes: one for f32, one for every other format."""

    general: DenormalMode = DenormalMode()
    f32: DenormalMode = DenormalMode()

    def mode(self, format: Format) -> DenormalMode:
        return self.f32 if format == F32 else self.general
