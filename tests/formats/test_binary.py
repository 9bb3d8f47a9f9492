import math
import random
from fractions import Fraction

import pytest

from support import mpfr
from support.engines import FORMATS, ROUNDINGS


@pytest.mark.parametrize("name", FORMATS)
def test_values_are_those_of_mpfr(name):
    format = FORMATS[name]
    for bits in map(int, mpfr.operands(name, 1, 300)[0]):
        if format.is_nan(bits):
            assert math.isnan(format.to_float(bits))
        else:
            assert format.to_float(bits) == mpfr.to_float(name, bits)
            assert format.encode(format.to_float(bits)) == bits


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounding_is_that_of_mpfr(name, rounding):
    format, chance = FORMATS[name], random.Random(1)
    lowest = format.min_exponent - 2 * format.precision - 2
    for _ in range(400):
        digits = chance.getrandbits(format.precision + chance.choice((1, 2, 9))) + 1
        exponent = chance.choice((lowest, format.bias - format.precision, 0)) + chance.randint(
            -3, 30
        )
        value = (
            chance.choice((1, -1))
            * Fraction(digits, chance.choice((1, 3)))
            * Fraction(2) ** exponent
        )
        assert format.encode(value, ROUNDINGS[rounding]) == mpfr.from_value(name, value, rounding)
