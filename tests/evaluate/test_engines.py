"""The native code and the solver, on random expressions whose values are known."""

import random

import numpy as np
import pytest

from samebits.evaluate import Evaluator, evaluate, smt
from samebits.formats import F16, F32
from samebits.terms import bv, fp, freedom, usual
from support import mpfr
from support.engines import FORMATS, ROUNDINGS, on_old_cpu, optimised
from support.expressions import random_floats, random_integers


def as_columns(inputs, rows):
    return {
        term: np.array([row[index] for row in rows], np.uint64) for index, term in enumerate(inputs)
    }


def can_differ(inputs, row, differences):
    """Whether the solver finds a difference with the inputs pinned, but not folded away."""
    pinned = bv.all_of(bv.eq(term, value) for term, value in zip(inputs, row, strict=False))
    return smt.solve(usual([pinned & bv.any_of(differences)])[0]) is not None


@pytest.mark.parametrize("seed", range(10))
def test_integer_expressions(seed):
    inputs, terms, rows = random_integers(random.Random(seed))
    for run in (evaluate, optimised, on_old_cpu):
        assert np.array(run(terms, as_columns(inputs, rows)), np.uint64).T.tolist() == rows
    for row in rows[:3]:
        assert not can_differ(inputs, row, map(bv.ne, terms, row))
    assert can_differ(inputs, rows[0], [bv.ne(terms[-1], rows[0][-1] + 1)])


def differs(name, term, bits):
    return ~fp.is_nan(FORMATS[name], term) if mpfr.is_nan(name, bits) else bv.ne(term, bits)


@pytest.mark.parametrize("seed", range(10))
def test_float_expressions(seed):
    inputs, terms, names, rows = random_floats(random.Random(seed))
    for run in (evaluate, optimised, on_old_cpu):
        for row, actual in zip(
            rows, zip(*run(terms, as_columns(inputs, rows)), strict=True), strict=True
        ):
            assert all(map(mpfr.same, names, actual, row))
    for row in rows[:3]:
        assert not can_differ(inputs, row, map(differs, names, terms, row))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("mode", ROUNDINGS)
def test_the_solver_converts_as_mpfr_does(name, mode):
    fmt, rounding, rng = FORMATS[name], ROUNDINGS[mode], random.Random(0)
    x, n = bv.var("x", fmt.bits), bv.var("n", 32)
    for bits, whole in zip(
        rng.sample(mpfr.edges(name), 12), rng.sample(mpfr.integers(32), 12), strict=True
    ):
        wrong = [
            differs(
                to, fp.convert(fmt, FORMATS[to], x, rounding), mpfr.convert(name, to, bits, mode)
            )
            for to in FORMATS
        ]
        wrong.append(
            differs(name, fp.from_int(fmt, n, False, rounding), mpfr.from_value(name, whole, mode))
        )
        if (rounded := mpfr.to_integer(name, bits, mode)) is not None:
            wrong.append(
                bv.ne(fp.to_int(fmt, x, 16, True, rounding), min(max(rounded, -32768), 32767))
            )
            wrong.append(
                bv.ne(fp.to_int(fmt, x, 32, False, rounding), min(max(rounded, 0), 2**32 - 1))
            )
        assert not can_differ([x, n], [bits, whole], wrong)


def test_the_solver_rounds_a_bf16_fma_once():
    inputs = [bv.var(name, 16) for name in "abc"]
    total = fp.fma(FORMATS["bf16"], *inputs)
    assert not can_differ(inputs, [0xBF81, 0x3FC0, 0x0001], [bv.ne(total, 0xBFC1)])
    assert can_differ(inputs, [0xBF81, 0x3FC0, 0x0001], [bv.ne(total, 0xBFC2)])


def test_the_solver_can_be_stopped():
    a, b = bv.var("a", 32), bv.var("b", 32)
    with pytest.raises(smt.Undecided):
        smt.solve(bv.eq(bv.zext(a, 64) * bv.zext(b, 64), 2**61 - 1), stop=lambda: True)


@pytest.mark.parametrize("count", [0, 1, 15, 33, 40_001])
def test_arrays_of_any_length_broadcast(count):
    a, b = bv.var("a", 16), bv.var("b", 16)
    values = np.linspace(-9, 9, count).astype(np.float16)
    (product,) = Evaluator([fp.mul(F16, a, b)], [a, b])(values, 0x4200)
    assert np.array_equal(product, (values * np.float16(3)).view(np.uint16))


def test_a_choice_can_be_an_input():
    x, choice = bv.var("x", 32), freedom.any_bits(1)
    term = bv.select(choice, fp.neg(F32, x), x)
    assert evaluate([term], {x: 1})[0] == 1
    assert evaluate([term], {x: 1, choice: np.array([False, True])})[0].tolist() == [1, 0x80000001]
