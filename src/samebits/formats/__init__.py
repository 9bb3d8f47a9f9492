"""Binary floating-point formats, rounding modes and denormal modes."""

from samebits.formats.binary import BF16, F16, F32, F64, FORMATS, Format, Rounding
from samebits.formats.classes import FloatClass, classify
from samebits.formats.denormals import DenormalMode, Environment, Flush

__all__ = [
    "BF16",
    "F16",
    "F32",
    "F64",
    "FORMATS",
    "DenormalMode",
    "Environment",
    "FloatClass",
    "Flush",
    "Format",
    "Rounding",
    "classify",
]
