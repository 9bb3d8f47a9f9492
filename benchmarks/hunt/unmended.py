"""The programs in which LLVM has a fault that we do not mend. A hunt counts and skips them."""

import re

from benchmarks.hunt.programs import Program
from samebits.targets import Feature, Isa, find_target

_F64_FLUSHES = ("flush", "flush-not-f32", "flush-inputs", "flush-outputs")


def unmended_fault(program: Program) -> str | None:
    target, text = find_target(program.target), program.text
    if target.isa is Isa.PTX:
        return None
    if not target.has(Feature.F16_MATH) and re.search("half|bfloat", text):
        return "16-bit floats on gfx6 and gfx7"
    if program.mode in _F64_FLUSHES and re.search(r"(fdiv|frem) [^%,]*double", text):
        return "f64 division on AMD while f64 is flushed"
    if program.mode == "flush-inputs" and re.search(r"half>|llvm\.exp", text):
        return "f16 vectors and exponentials on AMD while only operands are flushed"
    return None
