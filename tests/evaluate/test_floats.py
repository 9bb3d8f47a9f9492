"""Every float operation, on every engine, against MPFR."""

import math
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from samebits.terms import bv, fp
from support import mpfr
from support.engines import ENGINES, FORMATS, ROUNDINGS

every_format = pytest.mark.parametrize("name", FORMATS)


def agree(cases, inputs):
    """`cases` maps a label to (term, result format or None, oracle)."""
    terms = [term for term, _, _ in cases.values()]
    oracles = {label: cache(oracle) for label, (_, _, oracle) in cases.items()}
    for engine, run in ENGINES.items():
        step = 1 + len(next(iter(inputs.values()))) // 150 if engine == "interpreter" else 1
        columns = {variable: column[::step] for variable, column in inputs.items()}
        for (label, case), actual in zip(cases.items(), run(terms, columns), strict=True):
            wrong = mpfr.mismatches(case[1], actual, oracles[label], *columns.values())
            assert not wrong, (engine, label, wrong)


def operands(name, arity, count=600):
    variables = [bv.var(letter, FORMATS[name].bits) for letter in "abc"[:arity]]
    return dict(zip(variables, mpfr.operands(name, arity, count), strict=True))


@every_format
@pytest.mark.parametrize(
    ("operation", "arity"),
    [("add", 2), ("sub", 2), ("mul", 2), ("div", 2), ("fma", 3), ("sqrt", 1)],
)
def test_arithmetic_is_correctly_rounded(name, operation, arity):
    inputs = operands(name, arity)
    cases = {
        mode: (
            getattr(fp, operation)(FORMATS[name], *inputs, rounding),
            name,
            lambda *row, mode=mode: mpfr.compute(operation, name, *row, rounding=mode),
        )
        for mode, rounding in ROUNDINGS.items()
    }
    agree(cases, inputs)


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_every_16_bit_input(name):
    fmt, a = FORMATS[name], bv.var("a", 16)
    cases = {"sqrt": (fp.sqrt(fmt, a), name, lambda x: mpfr.compute("sqrt", name, x))}
    agree(cases, {a: mpfr.every_value()})


@every_format
def test_conversions_between_formats(name):
    inputs = operands(name, 1)
    cases = {
        (to, mode): (
            fp.convert(FORMATS[name], FORMATS[to], *inputs, rounding),
            to,
            lambda x, to=to, mode=mode: mpfr.convert(name, to, x, mode),
        )
        for to in FORMATS
        for mode, rounding in ROUNDINGS.items()
    }
    agree(cases, inputs)


@every_format
def test_rounding_to_integral_values(name):
    fmt, inputs = FORMATS[name], operands(name, 1)
    terms = {"rint_round": fp.round_half_away(fmt, *inputs)}
    for function, mode in zip(
        ("rint", "rint_trunc", "rint_ceil", "rint_floor"), ROUNDINGS, strict=True
    ):
        terms[function] = fp.round_integral(fmt, *inputs, ROUNDINGS[mode])
    agree({f: (t, name, lambda x, f=f: mpfr.compute(f, name, x)) for f, t in terms.items()}, inputs)


@every_format
@pytest.mark.parametrize("width", [8, 32, 64, 128])
def test_conversions_to_integers_saturate(name, width):
    fmt, inputs = FORMATS[name], operands(name, 1, 200)
    cases = {}
    for signed, mode in ((True, "rz"), (False, "rz"), (True, "rn"), (False, "ru")):
        least = -(1 << width - 1) if signed else 0
        most = least + (1 << width) - 1

        def clamped(x, least=least, most=most, mode=mode):
            value = mpfr.to_float(name, x)
            whole = mpfr.to_integer(name, x, mode) if math.isfinite(value) else value
            return 0 if math.isnan(value) else min(max(whole, least), most) % (1 << width)

        def fits(x, least=least, most=most):
            return (whole := mpfr.to_integer(name, x)) is not None and least <= whole <= most

        result = fp.to_int(fmt, *inputs, width, signed, ROUNDINGS[mode])
        for index, part in enumerate(bv.split(result, min(width, 64))):
            cases[signed, mode, index] = (
                part,
                None,
                lambda x, f=clamped, i=index: f(x) >> 64 * i & 2**64 - 1,
            )
        cases[signed, "fits"] = (fp.fits_int(fmt, *inputs, width, signed), None, fits)
    agree(cases, inputs)


@every_format
@pytest.mark.parametrize("width", [1, 16, 32, 60, 64, 128])
def test_conversions_from_integers(name, width):
    low, high = bv.var("low", 64), bv.var("high", 64)
    values = mpfr.integers(width, 50)
    inputs = {
        low: np.array([value % 2**64 for value in values], np.uint64),
        high: np.array([value >> 64 for value in values], np.uint64),
    }

    def oracle(signed, mode):
        def convert(low, high):
            value = low | high << 64
            return mpfr.from_value(name, value - signed * (value >> width - 1 << width), mode)

        return convert

    source = bv.trunc(bv.concat(low, high), width)
    cases = {
        (signed, mode): (
            fp.from_int(FORMATS[name], source, signed, ROUNDINGS[mode]),
            name,
            oracle(signed, mode),
        )
        for signed in (False, True)
        for mode in (ROUNDINGS if width <= 64 else ("rn", "rd"))
    }
    agree(cases, inputs)


@every_format
def test_comparisons_extrema_and_remainder(name):
    fmt, inputs = FORMATS[name], operands(name, 2, 200)

    def on_values(function):
        return lambda x, y: function(mpfr.to_float(name, x), mpfr.to_float(name, y))

    def exact(function):
        return lambda x, y: mpfr.compute(function, name, x, y)

    def maximum(x, y):
        nan = mpfr.is_nan(name, x) or mpfr.is_nan(name, y)
        return mpfr.nan(name) if nan else exact("maxnum")(x, y)

    cases = {
        "ole": (fp.compare(fmt, "ole", *inputs), None, on_values(lambda x, y: x <= y)),
        "une": (fp.compare(fmt, "une", *inputs), None, on_values(lambda x, y: x != y)),
        "ugt": (fp.compare(fmt, "ugt", *inputs), None, on_values(lambda x, y: not x <= y)),
        "one": (fp.compare(fmt, "one", *inputs), None, on_values(lambda x, y: x < y or x > y)),
        "min": (fp.minimum_number(fmt, *inputs), name, exact("minnum")),
        "max": (fp.maximum_number(fmt, *inputs), name, exact("maxnum")),
        "maximum": (fp.maximum(fmt, *inputs), name, maximum),
        "rem": (fp.rem(fmt, *inputs), name, exact("fmod")),
    }
    agree(cases, inputs)


@every_format
def test_flush_and_frexp(name):
    fmt, inputs = FORMATS[name], operands(name, 1, 200)
    fraction, exponent = fp.frexp(fmt, *inputs)

    def split(x):
        return math.frexp(mpfr.to_float(name, x))

    cases = {
        "flush": (fp.flush(fmt, *inputs), None, lambda x: mpfr.flush(name, x)),
        "signalling": (fp.is_signalling(fmt, *inputs), None, lambda x: mpfr.is_signalling(name, x)),
        "fraction": (fraction, name, lambda x: mpfr.from_value(name, split(x)[0])),
        "exponent": (exponent, None, lambda x: split(x)[1] % 2**32),
    }
    agree(cases, inputs)


@every_format
def test_ldexp_rounds_once(name):
    fmt, inputs = FORMATS[name], operands(name, 1, 1000)
    (a,), n = inputs, bv.var("n", 32)
    reach = 2 * fmt.bias + fmt.precision + 4
    powers = np.random.default_rng(0).integers(-reach, reach, len(inputs[a]), np.int32)
    powers[::7], powers[1::50], powers[2::50] = -fmt.bias - 3, 2**31 - 1, -(2**31)

    def oracle(mode):
        def scaled(x, power):
            value = mpfr.to_float(name, x)
            if value == 0 or not math.isfinite(value):
                return x
            return mpfr.from_value(
                name, Fraction(value) * Fraction(2) ** max(-3000, min(power, 3000)), mode
            )

        return scaled

    cases = {m: (fp.ldexp(fmt, a, n, r), name, oracle(m)) for m, r in ROUNDINGS.items()}
    agree(cases, {a: inputs[a], n: powers})


def test_a_rounding_mode_does_not_leak_into_its_neighbours():
    fmt, inputs = FORMATS["f64"], operands("f64", 2)
    (a, b), nearest = inputs, fp.mul(fmt, *inputs)
    # The nearest product comes first and is used last, so a scheduler is free to move it.
    choice = bv.select(fp.lt(fmt, nearest, fp.mul(fmt, a, b, ROUNDINGS["rz"])), nearest, a)

    def oracle(x, y):
        near, short = (mpfr.compute("mul", "f64", x, y, rounding=mode) for mode in ("rn", "rz"))
        return near if mpfr.to_float("f64", near) < mpfr.to_float("f64", short) else x

    agree({"choice": (choice, "f64", oracle)}, inputs)
