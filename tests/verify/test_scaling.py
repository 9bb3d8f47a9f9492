"""The lemmas on scaled operands hold, and prove no near miss."""

import numpy as np
import pytest

import samebits
from samebits.evaluate import evaluate, smt
from samebits.formats import BF16, F16, F32, F64, FORMATS
from samebits.terms import bare, bv
from samebits.verify.scaling import is_twice, same_quotient, traded_halves
from support import mpfr
from support.llvm_ir import function


def test_scaled_operands_have_one_exact_quotient():
    chance = np.random.default_rng(0)
    a, b = (chance.choice(mpfr.operands("f32", 1, 60)[0], 4000).view(np.float32) for _ in "ab")
    scales = np.float32([2.0**-64, 0.25, -1, 3, 2.0**64])
    variables = [bv.var(name, 32) for name in "abcd"]
    with np.errstate(all="ignore"):
        c, d = a * chance.choice(scales, 4000), b * chance.choice(scales, 4000)
        truth = np.float64(a) / np.float64(b) == np.float64(c) / np.float64(d)
    columns = dict(zip(variables, (x.view(np.uint32) for x in (a, b, c, d)), strict=True))
    (claimed,) = evaluate([same_quotient(F32, variables[:2], variables[2:])], columns)
    assert claimed.sum() > 50
    assert truth[claimed.astype(bool)].all()


def _fields(fmt, bits):
    """The sign, the biased exponent with room for differences, and the fraction."""
    exponent = bv.extract(bits, fmt.fraction_bits, fmt.bits - 1 - fmt.fraction_bits)
    return bv.top_bit(bits), bv.zext(exponent, 16), bv.trunc(bits, fmt.fraction_bits)


@pytest.mark.parametrize("fmt", [F16, BF16, F32], ids=str)
def test_the_condition_on_quotients_is_proved_to_mean_one_scale(fmt):
    operands = [bv.var(name, fmt.bits) for name in "abcd"]
    signs, exponents, fractions = zip(
        *(_fields(F64, bare.convert(fmt, F64, x)) for x in operands), strict=True
    )
    one_scale = bv.all_of(
        [
            *(bv.ne(each, 0) & bv.ne(each, 0x7FF) for each in exponents),
            bv.eq(fractions[0], fractions[2]) & bv.eq(fractions[1], fractions[3]),
            bv.eq(exponents[0] - exponents[2], exponents[1] - exponents[3]),
            bv.eq(signs[0] ^ signs[2], signs[1] ^ signs[3]),
        ]
    )
    claimed = same_quotient(fmt, operands[:2], operands[2:])
    assert smt.solve(claimed & ~one_scale) is None
    assert smt.solve(claimed & bv.ne(operands[0], operands[2])) is not None


@pytest.mark.parametrize("fmt", FORMATS, ids=str)
def test_the_condition_on_halves_is_proved_to_mean_an_exact_double(fmt):
    whole, half = bv.var("whole", fmt.bits), bv.var("half", fmt.bits)
    big, small = (bits & fmt.magnitude_mask for bits in (whole, half))
    doubled = bv.select(bv.ult(small, fmt.min_normal), small + small, small + fmt.min_normal)
    is_exact = bv.eq(big, doubled) & bv.ult(big, fmt.infinity)
    are_infinite = bv.eq(big, fmt.infinity) & bv.eq(small, fmt.infinity)
    are_nan = bv.ugt(big, fmt.infinity) & bv.ugt(small, fmt.infinity)
    truth = are_nan | bv.eq(bv.top_bit(whole), bv.top_bit(half)) & (is_exact | are_infinite)
    assert smt.solve(bv.ne(is_twice(fmt, whole, half), truth)) is None


def test_a_traded_half_keeps_the_product():
    a, b, half = bv.var("a", 16), bv.var("b", 16), bare.number(F16, 0.5)
    one = bare.mul(F16, bare.mul(F16, a, half), b)
    other = bare.mul(F16, a, bare.mul(F16, b, half))
    lemma, products = traded_halves(bv.ne(one, other))
    columns = dict(zip((a, b), mpfr.operands("f16", 2, 4000), strict=True))
    holds, differ = evaluate([lemma, bv.ne(one, other)], columns)
    assert len(products) == 2
    assert holds.all()
    assert differ.any()


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (
            "%h = fmul float %a, 0.5; %r = fmul float %h, %b",
            "%h = fmul float %b, 0.5; %r = fmul float %h, %a",
        ),
        (
            "%r = call float @llvm.nvvm.div.full(float %a, float %b)",
            "%x = fmul float %a, 0.25; %y = fmul float %b, 0.25;"
            "%r = call float @llvm.nvvm.div.full(float %x, float %y)",
        ),
    ],
)
def test_a_scale_that_may_round_is_refuted(source, target):
    sides = (
        function("float", ["float", "float"], body).replace("@f(", f"@{name}(")
        for name, body in (("src", source), ("tgt", target))
    )
    assert samebits.prove("".join(sides), target="sm_90").exit_status == 1
