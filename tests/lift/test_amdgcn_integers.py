"""The integer instructions that llc selects, on both units, against Python's integers."""

import operator

import numpy as np
import pytest

from samebits.ir.module import Module
from samebits.lift import amdgcn, llvm
from samebits.machine import call
from samebits.targets import find_target
from support import mpfr
from support.amdgcn import llc


def signed(value, bits):
    return value - (value >> bits - 1 << bits)


def saturated(value, bits):
    return min(max(value, -(1 << bits - 1)), (1 << bits - 1) - 1)


def plain(function):
    return lambda a, b, _: function(a, b)


# Each reads %a and %b; %n is %b as a shift count and %d is %b as a divisor.
OPERATIONS = {
    "add T %a, %b": plain(operator.add),
    "sub T %a, %b": plain(operator.sub),
    "mul T %a, %b": plain(operator.mul),
    "udiv T %a, %d": lambda a, b, _: a // (b | 1),
    "shl T %a, %n": lambda a, b, bits: a << b % bits,
    "ashr T %a, %n": lambda a, b, bits: signed(a, bits) >> b % bits,
    "call T @llvm.fshr.T(T %a, T %d, T %b)": lambda a, b, bits: (a << bits | b | 1) >> b % bits,
    "call T @llvm.smin.T(T %a, T %b)": lambda a, b, bits: min(signed(a, bits), signed(b, bits)),
    "call T @llvm.umax.T(T %a, T %b)": plain(max),
    "call T @llvm.usub.sat.T(T %a, T %b)": lambda a, b, _: max(a - b, 0),
    "call T @llvm.sadd.sat.T(T %a, T %b)": lambda a, b, bits: saturated(
        signed(a, bits) + signed(b, bits), bits
    ),
    "call T @llvm.ctlz.T(T %a, i1 false)": lambda a, _, bits: bits - a.bit_length(),
    "call T @llvm.cttz.T(T %a, i1 false)": lambda a, _, bits: (
        (a & -a or 1 << bits).bit_length() - 1
    ),
    "call T @llvm.ctpop.T(T %a)": lambda a, *_: a.bit_count(),
    "call T @llvm.bitreverse.T(T %a)": lambda a, _, bits: int(f"{a:0{bits}b}"[::-1], 2),
}


@pytest.mark.parametrize("bits", [16, 32, 64])
@pytest.mark.parametrize(
    ("target", "passing"),
    [("gfx803", ""), ("gfx950", "inreg"), ("gfx1100", ""), ("gfx1201", "inreg")],
)
def test_operations(tool, target, passing, bits):
    result = f"<{len(OPERATIONS)} x T>"
    lines = [f"define {result} @f(T {passing} %a, T {passing} %b) {{"]
    lines += [f"%n = and T %b, {bits - 1}", "%d = or T %b, 1"]
    for n, operation in enumerate(OPERATIONS):
        before = f"%v{n - 1}" if n else "poison"
        lines += [
            f"%r{n} = {operation}",
            f"%v{n} = insertelement {result} {before}, T %r{n}, i32 {n}",
        ]
    source = "\n".join([*lines, f"ret {result} %v{n}", "}"]).replace("T", f"i{bits}")

    processor = find_target(target)
    signatures = {"f": llvm.lift(source, processor).functions["f"].signature}
    assembly = llc(tool("llc-22"), source, target)
    program = amdgcn.lift(assembly, processor, None, signatures, reference=Module(source))
    a = np.array(mpfr.integers(bits) * 3, f"u{bits // 8}")
    b = np.random.default_rng(0).permutation(a)
    lanes = call(program, program.functions["f"], [a, b]).values
    for (name, oracle), actual in zip(OPERATIONS.items(), lanes, strict=True):
        expected = [
            oracle(x, y, bits) % (1 << bits) for x, y in zip(a.tolist(), b.tolist(), strict=True)
        ]
        assert actual.tolist() == expected, name
