"""Declare a variable that is one 16-bit float as an integer: NVPTX aborts on its first value."""

import re

from samebits.formats import BF16, F16
from samebits.ir.literals import NAME, float_bits

_FORMATS = {format.llvm: format for format in (F16, BF16)}
_VARIABLE = re.compile(
    rf"^(@{NAME} = [\w ()]*\b(?:global|constant)) (half|bfloat) ([-+]?\d[-+\w.]*|f0x\w+)", re.M
)


def with_integer_variables(text: str) -> str:
    return _VARIABLE.sub(lambda v: f"{v[1]} i16 {float_bits(v[3], _FORMATS[v[2]])}", text)
