"""Random expressions, simplified as they are built, still give what plain arithmetic gives."""

import gc
import math
import random
import weakref
from fractions import Fraction

import pytest

from samebits.formats import BF16, F16, F32, F64
from samebits.terms import (
    Interpreter,
    bv,
    fingerprint,
    fp,
    freedom,
    instantiate,
    interpret,
    substitute,
    walk,
)
from samebits.terms.extents import extent
from support import mpfr
from support.engines import FORMATS
from support.expressions import random_floats, random_integers


@pytest.mark.parametrize("seed", range(8))
def test_integer_expressions_keep_their_values(seed):
    rng = random.Random(seed)
    for _ in range(25):
        inputs, terms, rows = random_integers(rng)
        run = Interpreter(terms)
        for row in rows:
            assert run(dict(zip(inputs, row, strict=False))) == row


@pytest.mark.parametrize("seed", range(8))
def test_float_expressions_keep_their_values(seed):
    rng = random.Random(seed)
    for _ in range(25):
        inputs, terms, names, rows = random_floats(rng)
        run = Interpreter(terms)
        for row in rows:
            actual = run(dict(zip(inputs, row, strict=False)))
            for term, name, got, wanted in zip(terms, names, actual, row, strict=True):
                assert mpfr.same(name, got, wanted), (term, [hex(bits) for bits in row])


a, b, c = (bv.var(name, 16) for name in "abc")


def widen(x):
    return fp.convert(F16, F32, x)


def test_a_value_survives_the_trip_through_a_register():
    register = bv.zext(a, 32) | bv.zext(b, 32) << 16
    assert bv.trunc(register >> 16, 16) is b
    assert bv.trunc((register ^ 0x80008000) & 0xFFFF, 16) is fp.neg(F16, a)
    assert bv.concat(*bv.split(register + 1, 16)) is register + 1


def test_only_harmless_double_rounding_is_dropped():
    def narrowed(operation, *operands):
        return fp.convert(F32, F16, operation(F32, *map(widen, operands))).args[0]

    assert narrowed(fp.div, a, b) is fp.div(F16, a, b).args[0]
    assert narrowed(fp.fma, a, b, c) is not fp.fma(F16, a, b, c).args[0]


@pytest.mark.parametrize(
    ("narrow", "wide", "exact"), [(F16, F32, True), (BF16, F32, False), (BF16, F64, True)]
)
def test_an_fma_is_an_addition_only_if_its_product_is_exact(narrow, wide, exact):
    x, y, z = fp.convert(narrow, wide, a), fp.convert(narrow, wide, b), bv.var("z", wide.bits)
    apart = fp.add(wide, fp.mul(wide, x, y), z)
    assert (fp.fma(wide, x, y, z).args[0] is apart.args[0]) == exact


def test_a_term_has_no_truth_value_and_widths_must_agree():
    with pytest.raises(TypeError, match="truth value"):
        bool(bv.eq(a, b))
    with pytest.raises(TypeError, match="16 and 32 bits"):
        a + bv.var("wide", 32)


def test_executing_twice_gives_two_freedoms_and_substituting_keeps_one():
    step = freedom.either(a, b)
    assert substitute([step], {a: c}) == substitute([step], {a: c})
    assert instantiate([step], {a: c}) != instantiate([step], {a: c})
    first, second = instantiate([step, step], {})
    assert first is second
    assert instantiate([a], {a: step}) == [step]


def test_fingerprints_ignore_names_but_not_sharing():
    assert fingerprint([fp.div(F16, a, b)]) == fingerprint([fp.div(F16, b, c)])
    assert fingerprint([fp.div(F16, a, b)]) != fingerprint([fp.div(F16, a, a)])


def test_a_long_chain_needs_no_recursion_and_is_freed():
    total = a
    for step in range(3000):
        total = bv.select(bv.ult(b, step), total ^ c, total)
    result = fp.add(F16, total, bv.zext(bv.trunc(total, 8), 16))
    assert len(walk([result])) > 3000
    assert math.isfinite(F16.to_float(*interpret([result], {a: 1, b: 2, c: 3})))
    watched = weakref.ref(total)
    del total, result
    gc.collect()
    assert watched() is None


@pytest.mark.parametrize("seed", range(4))
def test_every_value_lies_in_its_extent(seed):
    rng = random.Random(seed)
    for _ in range(40):
        _, terms, names, rows = random_floats(rng)
        for term, name, values in zip(terms, names, zip(*rows, strict=True), strict=True):
            precision, quantum, top = extent(FORMATS[name], term)
            for value in (abs(mpfr.to_float(name, bits)) for bits in values):
                if 0 < value < math.inf:
                    steps = Fraction(value) / Fraction(2) ** quantum
                    assert steps.denominator == 1 and Fraction(value) < Fraction(2) ** top
                    assert len(bin(steps.numerator)[2:].rstrip("0")) <= precision
