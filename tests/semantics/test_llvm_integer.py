"""LLVM's integer operations against Python's unbounded integers."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from support.llvm_ir import POISON, UNDEFINED, function, outcome, run


def signed(x, w):
    return x - (x >> (w - 1) << w)


def quotient(a, b):
    return math.trunc(Fraction(a, b))


def fitting(value, w, is_signed):
    low = -(1 << (w - 1)) if is_signed else 0
    return value if low <= value < low + (1 << w) else POISON


def clamped(value, w, is_signed):
    low = -(1 << (w - 1)) if is_signed else 0
    return min(max(value, low), low + (1 << w) - 1)


def shift(compute):
    return lambda a, b, w: POISON if b >= w else compute(a, b, w)


def division(compute, is_signed):
    def divide(a, b, w):
        a, b = (signed(a, w), signed(b, w)) if is_signed else (a, b)
        bad = b == 0 or fitting(quotient(a, b), w, is_signed) == POISON
        return UNDEFINED if bad else compute(a, b)

    return divide


PAIR = "{ i16, i1 }"
BINARY = {
    "and": lambda a, b, w: a & b,
    "or": lambda a, b, w: a | b,
    "or disjoint": lambda a, b, w: POISON if a & b else a | b,
    "xor": lambda a, b, w: a ^ b,
    "shl": shift(lambda a, b, w: a << b),
    "shl nuw": shift(lambda a, b, w: fitting(a << b, w, False)),
    "shl nsw": shift(lambda a, b, w: fitting(signed(a, w) << b, w, True)),
    "lshr": shift(lambda a, b, w: a >> b),
    "ashr": shift(lambda a, b, w: signed(a, w) >> b),
    "ashr exact": shift(lambda a, b, w: POISON if a % (1 << b) else signed(a, w) >> b),
    "udiv": division(quotient, False),
    "sdiv": division(quotient, True),
    "sdiv exact": division(lambda a, b: POISON if a % b else a // b, True),
    "urem": division(operator.mod, False),
    "srem": division(lambda a, b: a - b * quotient(a, b), True),
    "@llvm.umin": lambda a, b, w: min(a, b),
    "@llvm.umax": lambda a, b, w: max(a, b),
    "@llvm.smin": lambda a, b, w: min(signed(a, w), signed(b, w)),
    "@llvm.smax": lambda a, b, w: max(signed(a, w), signed(b, w)),
    "@llvm.ucmp": lambda a, b, w: (a > b) - (a < b),
    "@llvm.scmp": lambda a, b, w: (signed(a, w) > signed(b, w)) - (signed(a, w) < signed(b, w)),
    "@llvm.ushl.sat": shift(lambda a, b, w: clamped(a << b, w, False)),
    "@llvm.sshl.sat": shift(lambda a, b, w: clamped(signed(a, w) << b, w, True)),
}
for name in ("add", "sub", "mul"):
    f = getattr(operator, name)
    BINARY[name] = lambda a, b, w, f=f: f(a, b)
    BINARY[f"{name} nuw"] = lambda a, b, w, f=f: fitting(f(a, b), w, False)
    BINARY[f"{name} nsw"] = lambda a, b, w, f=f: fitting(f(signed(a, w), signed(b, w)), w, True)
    if name != "mul":
        BINARY[f"@llvm.u{name}.sat"] = lambda a, b, w, f=f: clamped(f(a, b), w, False)
        BINARY[f"@llvm.s{name}.sat"] = lambda a, b, w, f=f: clamped(
            f(signed(a, w), signed(b, w)), w, True
        )


@pytest.mark.parametrize("w", [5, 64])
@pytest.mark.parametrize("name", BINARY)
def test_binary_operations(name, w):
    limits = [0, 1, 2, 3, 31, 63, 64, 2**32, 3 * 2**31 + 5, 2**62, 2**63 - 1, 2**63]
    values = range(32) if w == 5 else sorted({s * v % 2**64 for v in limits for s in (1, -1)})
    rows = list(itertools.product(values, repeat=2))
    type = f"i{w}"
    body = (
        f"call {type} {name}({type} %a, {type} %b)" if name[0] == "@" else f"{name} {type} %a, %b"
    )
    got = run(function(type, [type] * 2, f"%r = {body}"), *np.array(rows, np.uint64).T)
    for row, bits, poison, undefined in zip(
        rows, *got.bits, *got.poison, got.undefined, strict=True
    ):
        wanted = BINARY[name](*row, w)
        wanted = wanted if isinstance(wanted, str) else wanted % 2**w
        assert (UNDEFINED if undefined else POISON if poison else bits) == wanted, row


@pytest.mark.parametrize(
    ("result", "body", "a", "wanted"),
    [
        ("i8", "trunc nuw i16 %a to i8", 0xFF, 0xFF),
        ("i8", "trunc nuw i16 %a to i8", 0x100, POISON),
        ("i8", "trunc nsw i16 %a to i8", 0xFF80, 0x80),
        ("i8", "trunc nsw i16 %a to i8", 0x80, POISON),
        ("i32", "sext i16 %a to i32", 0x8000, 0xFFFF8000),
        ("i32", "zext nneg i16 %a to i32", 0x7FFF, 0x7FFF),
        ("i32", "zext nneg i16 %a to i32", 0x8000, POISON),
        ("half", "uitofp nneg i16 %a to half", 0x8000, POISON),
        ("i1", "icmp slt i16 %a, 1", 0x8000, 1),
        ("i1", "icmp ult i16 %a, 1", 0x8000, 0),
        ("i1", "icmp samesign ult i16 %a, 1", 0x8000, POISON),
        ("i16", "call i16 @llvm.abs.i16(i16 %a, i1 false)", 0x8000, 0x8000),
        ("i16", "call i16 @llvm.abs.i16(i16 %a, i1 true)", 0x8000, POISON),
        ("i16", "call i16 @llvm.abs.i16(i16 %a, i1 true)", 0xFFFE, 2),
        ("i16", "call i16 @llvm.ctlz.i16(i16 %a, i1 false)", 0, 16),
        ("i16", "call i16 @llvm.ctlz.i16(i16 %a, i1 true)", 0x0120, 7),
        ("i16", "call i16 @llvm.cttz.i16(i16 %a, i1 true)", 0x0120, 5),
        ("i16", "call i16 @llvm.cttz.i16(i16 %a, i1 true)", 0, POISON),
        ("i16", "call i16 @llvm.ctpop.i16(i16 %a)", 0xF101, 6),
        ("i16", "call i16 @llvm.bswap.i16(i16 %a)", 0x1234, 0x3412),
        ("i16", "call i16 @llvm.bitreverse.i16(i16 %a)", 0x1234, 0x2C48),
        ("i16", "call i16 @llvm.fshl.i16(i16 4660, i16 22136, i16 %a)", 20, 0x2345),
        ("i16", "call i16 @llvm.fshr.i16(i16 4660, i16 22136, i16 %a)", 20, 0x4567),
        (PAIR, f"call {PAIR} @llvm.sadd.with.overflow.i16(i16 %a, i16 1)", 0x7FFF, (0x8000, 1)),
        (PAIR, f"call {PAIR} @llvm.uadd.with.overflow.i16(i16 %a, i16 1)", 0x7FFF, (0x8000, 0)),
        (PAIR, f"call {PAIR} @llvm.umul.with.overflow.i16(i16 %a, i16 3)", 0x8001, (0x8003, 1)),
        ("i16", "udiv i16 %a, poison", 1, UNDEFINED),
        ("i16", "udiv i16 poison, %a", 1, POISON),
        ("i128", "sext i16 %a to i128", 0xFFFE, (2**64 - 2, 2**64 - 1)),
    ],
)  # fmt: skip
def test_single_values(result, body, a, wanted):
    assert outcome(function(result, ["i16"], f"%r = {body}"), a) == wanted


@pytest.mark.parametrize(
    ("name", "wanted"),
    [("add", 3), ("mul", 0xE2), ("and", 2 & 3 & 5), ("or", 0xFF), ("smin", 0xFB), ("umax", 0xFB)],
)
def test_reductions(name, wanted):
    text = function(
        "i8", ["<3 x i8>"], f"%r = call i8 @llvm.vector.reduce.{name}.v3i8(<3 x i8> %a)"
    )
    lanes = {"add": (2, 6, 0xFB), "mul": (2, 3, 0xFB), "and": (2, 3, 5)}.get(name, (4, 3, 0xFB))
    assert outcome(text, *lanes) == wanted
