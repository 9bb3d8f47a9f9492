"""A short cut for the programs whose code loops, which `check` takes up to a minute to unroll.

Both sides run on aimed inputs. Any doubt is left to `check`, so nothing is refuted here.
"""

import re

import numpy as np

from benchmarks.hunt.programs import Program
from samebits import machine
from samebits.formats import FORMATS, Flush
from samebits.ir.module import Module
from samebits.targets import Isa, find_target
from samebits.verify.check.subjects import Assembly, Reference
from samebits.verify.samples import columns

_INPUTS = 2048
_LOOPING = re.compile(r"= (?:frem|call(?=.*@llvm\.powi)) (?:<\d+ x )?(half|bfloat|float|double)")


def has_loop(program: Program) -> bool:
    return bool(_LOOPING.search(program.text))


def runs_alike(program: Program, assembly: str) -> bool:
    """`assembly` is that of the program alone, whose function is `f0` there."""
    target, module = find_target(program.target), Module(program.named("f0"))
    reference = Reference(module, target, None, "on")
    source = reference.lifted("f0")
    compiled = Assembly(assembly, target, None, target.isa is Isa.PTX).lifted("f0", reference)
    format = next(each for each in FORMATS if each.llvm in _LOOPING.findall(program.text))
    lanes = (lane for parameter in source[1].signature.parameters for lane in parameter.lanes)
    inputs = columns([format if lane.format or lane.width == 16 else 32 for lane in lanes], _INPUTS)
    right, found = (np.array(machine.call(*side, inputs).values) for side in (source, compiled))
    sizes = np.array([right, found]) & format.magnitude_mask
    smaller, larger = sizes.min(axis=0), sizes.max(axis=0)
    agrees = (right == found) | (smaller > format.infinity)
    flush = module.definitions[0].environment.mode(format).output
    if flush in (Flush.PRESERVE_SIGN, Flush.POSITIVE_ZERO):
        has_its_sign = ((right ^ found) < format.sign_mask) | (flush is Flush.POSITIVE_ZERO)
        agrees |= (smaller == 0) & (larger < format.min_normal) & has_its_sign
    if flush is not Flush.IEEE and "powi" in program.text:
        # The reciprocal of a power that only one side flushed.
        agrees |= (larger == format.infinity) & (smaller > format.encode(2.0**-format.min_exponent))
    return bool(agrees.all())
