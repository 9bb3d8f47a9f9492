"""LLVM's floating-point operations against MPFR."""

import math
import operator
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from samebits.semantics.llvm.library import STEPS
from support import mpfr
from support.llvm_ir import function, run
from support.mpfr import FORMATS, LLVM_TYPES

every_format = pytest.mark.parametrize("fmt", FORMATS)


def inputs(fmt, arity):
    if arity == 1 and mpfr.width(fmt) == 16:
        return [mpfr.every_value()]
    return mpfr.operands(fmt, arity, 600)


def call(name, result, *types, extra=""):
    arguments = ", ".join(f"{type} %{x}" for type, x in zip(types, "abc", strict=False))
    return function(result, types, f"%r = call {result} @llvm.{name}({arguments}{extra})")


def assert_agrees(text, fmt, oracle, columns):
    result = run(text, *columns)
    assert not mpfr.mismatches(fmt, result.bits[0], oracle, *columns)
    assert not result.poison[0].any()


@every_format
@pytest.mark.parametrize(
    ("opcode", "name"),
    [("fadd", "add"), ("fsub", "sub"), ("fmul", "mul"), ("fdiv", "div"), ("frem", "fmod")],
)
def test_arithmetic_rounds_correctly(fmt, opcode, name):
    type = LLVM_TYPES[fmt]
    text = function(type, [type] * 2, f"%r = {opcode} {type} %a, %b")
    assert_agrees(text, fmt, partial(mpfr.compute, name, fmt), inputs(fmt, 2))


@every_format
@pytest.mark.parametrize(
    ("intrinsics", "name", "arity"),
    [
        (["sqrt"], "sqrt", 1),
        (["floor"], "rint_floor", 1),
        (["ceil"], "rint_ceil", 1),
        (["trunc"], "rint_trunc", 1),
        (["round"], "rint_round", 1),
        (["rint", "nearbyint", "roundeven"], "rint", 1),
        (["fma", "fmuladd"], "fma", 3),
    ],
)
def test_exact_intrinsics(fmt, intrinsics, name, arity):
    type, columns = LLVM_TYPES[fmt], inputs(fmt, arity)
    first, *same = (call(f"{each}.{fmt}", type, *[type] * arity) for each in intrinsics)
    assert_agrees(first, fmt, partial(mpfr.compute, name, fmt), columns)
    for text in same:
        assert (run(text, *columns).bits[0] == run(first, *columns).bits[0]).all()


@every_format
@pytest.mark.parametrize("pick", [min, max])
@pytest.mark.parametrize(
    ("suffix", "nan_wins"), [("num", False), ("imum", True), ("imumnum", False)]
)
def test_minimum_and_maximum(fmt, pick, suffix, nan_wins):
    def oracle(a, b):
        numbers = [x for x in (a, b) if not mpfr.is_nan(fmt, x)]
        if not numbers or (nan_wins and len(numbers) < 2):
            return mpfr.nan(fmt)
        return pick(numbers, key=lambda x: (mpfr.to_float(fmt, x), x < mpfr.sign_bit(fmt)))

    type = LLVM_TYPES[fmt]
    text = call(f"{pick.__name__}{suffix}.{fmt}", type, type, type)
    assert_agrees(text, fmt, oracle, inputs(fmt, 2))


@every_format
def test_sign_operations_keep_every_other_bit(fmt):
    type, sign = LLVM_TYPES[fmt], mpfr.sign_bit(fmt)
    a, b = inputs(fmt, 2)
    assert (run(function(type, [type], f"%r = fneg {type} %a"), a).bits[0] == a ^ sign).all()
    assert (run(call("fabs", type, type), a).bits[0] == a & (sign - 1)).all()
    copied = run(call("copysign", type, type, type), a, b).bits[0]
    assert (copied == a & (sign - 1) | b & sign).all()


@every_format
def test_every_compare(fmt):
    type, columns = LLVM_TYPES[fmt], inputs(fmt, 2)
    a, b = (np.array([mpfr.to_float(fmt, x) for x in column]) for column in columns)
    unordered = np.isnan(a) | np.isnan(b)
    wanted = {"ord": ~unordered, "uno": unordered, "true": True, "false": False}
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        holds = getattr(operator, name)(a, b)
        wanted |= {f"o{name}": holds & ~unordered, f"u{name}": holds | unordered}
    body, last = [], "poison"
    for index, predicate in enumerate(wanted):
        body += [f"%c{index} = fcmp {predicate} {type} %a, %b"]
        body += [f"%v{index} = insertelement <16 x i1> {last}, i1 %c{index}, i32 {index}"]
        last = f"%v{index}"
    text = function("<16 x i1>", [type] * 2, ";".join([*body, f"%r = freeze <16 x i1> {last}"]))
    for predicate, got in zip(wanted, run(text, *columns).bits, strict=True):
        assert (got == wanted[predicate]).all(), predicate


@every_format
@pytest.mark.parametrize("mask", [0x155, 0x2AA, 0x333, 0x0F0, 0x30F, 0x1C3])
def test_is_fpclass(fmt, mask):
    def oracle(a):
        value = mpfr.to_float(fmt, a)
        if math.isnan(value):
            return mask >> (not mpfr.is_signalling(fmt, a)) & 1
        size = 3 if math.isinf(value) else 1 if mpfr.is_subnormal(fmt, a) else 2 * bool(value)
        return mask >> (5 - size if a & mpfr.sign_bit(fmt) else 6 + size) & 1

    text = call("is.fpclass", "i1", LLVM_TYPES[fmt], extra=f", i32 {mask}")
    assert_agrees(text, None, oracle, mpfr.operands(fmt, 1, 100))


WIDER = [(a, b) for a in FORMATS for b in FORMATS if mpfr.width(a) > mpfr.width(b)]


@pytest.mark.parametrize(("wide", "narrow"), WIDER)
def test_conversions_round_once(wide, narrow):
    big, small = LLVM_TYPES[wide], LLVM_TYPES[narrow]
    text = function(big, [small], f"%r = fpext {small} %a to {big}")
    assert_agrees(text, wide, partial(mpfr.convert, narrow, wide), inputs(narrow, 1))
    text = function(small, [big], f"%r = fptrunc {big} %a to {small}")
    assert_agrees(text, narrow, partial(mpfr.convert, wide, narrow), inputs(wide, 1))
    modes = {"rn": "tonearest", "rz": "towardzero", "ru": "upward", "rd": "downward"}
    for rounding, word in modes.items():
        text = call("fptrunc.round", small, big, extra=f', metadata !"round.{word}"')
        oracle = partial(mpfr.convert, wide, narrow, rounding=rounding)
        assert_agrees(text, narrow, oracle, inputs(wide, 1))


@every_format
@pytest.mark.parametrize("width", [1, 16, 32, 64])
@pytest.mark.parametrize("sign", "su")
def test_integers_both_ways(fmt, width, sign):
    type, modulus = LLVM_TYPES[fmt], 1 << width
    low = -modulus // 2 if sign == "s" else 0
    high = low + modulus - 1
    text = function(type, [f"i{width}"], f"%r = {sign}itofp i{width} %a to {type}")
    values = np.array(mpfr.integers(width), np.uint64)
    assert_agrees(text, fmt, lambda a: mpfr.from_value(fmt, (a - low) % modulus + low), [values])

    def clamped(a):
        value = mpfr.to_float(fmt, a)
        return 0 if math.isnan(value) else math.trunc(min(max(value, low), high)) % modulus

    (column,) = mpfr.operands(fmt, 1, 400)
    assert_agrees(call(f"fpto{sign}i.sat", f"i{width}", type), None, clamped, [column])
    plain = run(function(f"i{width}", [type], f"%r = fpto{sign}i {type} %a to i{width}"), column)
    for a, bits, poison in zip(column, plain.bits[0], plain.poison[0], strict=True):
        whole = mpfr.to_integer(fmt, a)
        assert poison == (whole is None or not low <= whole <= high)
        assert poison or bits == whole % modulus


@every_format
@pytest.mark.parametrize(
    ("name", "rounding", "width"), [("lround", "ra", 32), ("llrint", "rn", 64)]
)
def test_rounding_to_an_integer(fmt, name, rounding, width):
    def oracle(a):
        whole = mpfr.to_integer(fmt, a, rounding)
        fits = whole is not None and -(1 << width - 1) <= whole < 1 << width - 1
        return whole % (1 << width) if fits else None

    text = call(name, f"i{width}", LLVM_TYPES[fmt])
    assert_agrees(text, None, oracle, mpfr.operands(fmt, 1))


@every_format
def test_ldexp_rounds_once(fmt):
    def oracle(a, exponent):
        value, exponent = mpfr.to_float(fmt, a), exponent - (exponent >> 31 << 32)
        if value == 0 or not math.isfinite(value):
            return a
        return mpfr.from_value(
            fmt, Fraction(value) * Fraction(2) ** max(min(exponent, 3000), -3000)
        )

    type, (column,) = LLVM_TYPES[fmt], mpfr.operands(fmt, 1, 1500)
    rng, reach = np.random.default_rng(0), 2 * mpfr.bias(fmt) + 60
    exponents = rng.integers(-reach, reach, len(column)) >> rng.integers(0, 6, len(column))
    exponents[::50], exponents[1::50] = -(2**31), 2**31 - 1
    assert_agrees(call("ldexp", type, type, "i32"), fmt, oracle, [column, exponents.astype("u4")])


@every_format
def test_frexp_and_modf(fmt):
    type, (column,) = LLVM_TYPES[fmt], mpfr.operands(fmt, 1)

    def part(split, index, a):
        return mpfr.from_value(fmt, split(mpfr.to_float(fmt, a))[index])

    def power(a):
        value = mpfr.to_float(fmt, a)
        return math.frexp(value)[1] % 2**32 if math.isfinite(value) else None

    fraction, exponent = run(call("frexp", f"{{ {type}, i32 }}", type), column).bits
    assert not mpfr.mismatches(fmt, fraction, partial(part, math.frexp, 0), column)
    assert not mpfr.mismatches(None, exponent, power, column)
    for index, got in enumerate(run(call("modf", f"{{ {type}, {type} }}", type), column).bits):
        assert not mpfr.mismatches(fmt, got, partial(part, math.modf, index), column)


@pytest.mark.parametrize("fmt", ["f16", "f32"])
@pytest.mark.parametrize("name", STEPS)
def test_library_functions_are_usually_the_nearest(fmt, name):
    type, arity = LLVM_TYPES[fmt], 1 + (name in ("pow", "atan2"))
    columns = mpfr.operands(fmt, arity, 200)
    got = run(call(name, type, *[type] * arity), *columns).bits[0]
    for bits, *row in zip(got, *columns, strict=True):
        wanted = mpfr.compute(name, fmt, *row)
        takes_snan = any(mpfr.is_signalling(fmt, x) for x in row)
        assert mpfr.same(fmt, bits, wanted) or takes_snan or mpfr.ulps_apart(fmt, bits, wanted) == 1


@pytest.mark.parametrize("exponent", [0, 1, 5, -3, 12])
def test_powi_of_exact_powers(exponent):
    bases = [1.5, -2.0, 0.25, 3.0]
    column = [mpfr.from_value("f64", base) for base in bases]
    wanted = [mpfr.from_value("f64", Fraction(base) ** exponent) for base in bases]
    constant = call("powi", "double", "double", extra=f", i32 {exponent}")
    assert run(constant, column).bits[0].tolist() == wanted
    variable = call("powi", "double", "double", "i32")
    assert run(variable, column, [exponent % 2**32] * 4).bits[0].tolist() == wanted
