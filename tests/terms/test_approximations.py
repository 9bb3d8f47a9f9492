"""An approximation's nearest value and its interval, against MPFR."""

import gmpy2
import numpy as np
import pytest

from samebits.evaluate import evaluate
from samebits.formats import F32
from samebits.terms import Bound, approximations, bv, freedom, interpret
from support import mpfr
from support.engines import FORMATS

MPFR_NAMES = {"rsqrt": "rec_sqrt"}


def sample(name, arity=1):
    columns = mpfr.operands(name, arity, 300)
    return {bv.var(f"x{index}", FORMATS[name].bits): column for index, column in enumerate(columns)}


@pytest.mark.parametrize("name", ["f16", "f32"])
@pytest.mark.parametrize(
    "function", ["sqrt", "div", "exp2", "exp", "log", "log2", "sin", "tanh", "pow"]
)
def test_the_usual_value_is_the_correctly_rounded_one(name, function):
    inputs = sample(name, approximations.FUNCTIONS[function])
    term = freedom.approximate(function, FORMATS[name], *inputs, bound=Bound(ulps=2))
    (actual,) = evaluate([term], inputs)
    assert not mpfr.mismatches(
        name, actual, lambda *row: mpfr.compute(function, name, *row), *inputs.values()
    )


@pytest.mark.parametrize(
    ("function", "bound"),
    [
        ("sqrt", Bound(relative=2**-23)),
        ("rsqrt", Bound(ulps=1)),
        ("exp2", Bound(ulps=2)),
        ("tanh", Bound(relative=2**-11)),
        ("log2", Bound(absolute=2**-22)),
    ],
)
def test_the_interval_holds_the_floats_within_the_bound_and_no_more(function, bound):
    (x,) = inputs = sample("f32")
    inputs[x] = np.random.default_rng(0).uniform(0.6, 7, 300).astype(np.float32).view(np.uint32)
    node = approximations.node(function, F32, [x], bound)
    low, high = approximations.interval(node)
    ends = [approximations.unrank(F32, place) for place in (low - 1, low, high, high + 1)]
    reach = bound.reach(F32)
    for bits, *found in zip(
        inputs[x].tolist(), *(c.tolist() for c in evaluate(ends, inputs)), strict=True
    ):
        with gmpy2.context(precision=200):
            exact = mpfr.exact(MPFR_NAMES.get(function, function), "f32", bits)
            ulp = gmpy2.exp2(gmpy2.floor(gmpy2.log2(abs(exact))) - 23)
            allowed = max(bound.ulps * ulp, bound.relative * abs(exact), bound.absolute)
            within = [abs(mpfr.to_float("f32", end) - exact) <= allowed for end in found]
        assert within == [False, True, True, False]
        nearest = mpfr.from_value("f32", exact)
        assert reach is None or all(
            mpfr.ulps_apart("f32", nearest, end) <= reach for end in found[1:3]
        )


@pytest.mark.parametrize(
    ("value", "exact"), [(0.0, True), (float("inf"), True), (float("nan"), True), (3.0, False)]
)
def test_only_ordinary_results_are_approximated(value, exact):
    x = bv.var("x", 32)
    node = approximations.node("rcp", F32, [x], Bound(ulps=1))
    assert interpret([approximations.is_exact(node)], {x: F32.encode(value)}) == [exact]


@pytest.mark.parametrize("name", ["f16", "bf16"])
@pytest.mark.parametrize("function", ["exp2", "rcp"])
def test_no_interval_is_longer_than_its_reach(name, function):
    fmt, x = FORMATS[name], bv.var("x", 16)
    for bound in (
        Bound(ulps=0.51),
        Bound(ulps=1),
        Bound(ulps=2),
        Bound(ulps=2.5),
        Bound(relative=2**-6.5),
    ):
        node = approximations.node(function, fmt, [x], bound)
        centre, (low, high) = (
            approximations.rank(approximations.nearest(node)),
            approximations.interval(node),
        )
        longest = bv.select(
            approximations.is_exact(node), bv.const(0, 32), bv.smax(centre - low, high - centre)
        )
        assert 0 < evaluate([longest], {x: mpfr.every_value()})[0].max() <= bound.reach(fmt)
