"""The intrinsics that stand for a function of the C library.

The LangRef gives them no error bound. We take OpenCL C's ("Relative Error as ULPs"), counted from
the correctly rounded result, so a verdict that rests on one is only as good as that reading.
"""

from samebits.semantics.llvm.table import Outcome, Site, meaning
from samebits.terms import Bound, Term, bv, fp, freedom

STEPS = (
    dict.fromkeys(("exp", "exp2", "exp10", "log", "log2", "log10"), 3)
    | dict.fromkeys(("sin", "cos", "asin", "acos", "sinh", "cosh"), 4)
    | dict.fromkeys(("tan", "atan", "tanh"), 5)
    | {"atan2": 6, "pow": 16}
)


def _approximate(site: Site, function: str, *operands: Term) -> Term:
    bound = Bound(steps=STEPS[function], ulps=site.ulps)
    return freedom.approximate(function, site.format, *operands, bound=bound, nans=site.nans)


@meaning(*(f"llvm.{name}" for name in STEPS), is_math=True, reads_zero_sign=True)
def library_function(site: Site, *operands: Term) -> Term:
    return _approximate(site, site.name.removeprefix("llvm."), *operands)


@meaning("llvm.sincos", is_math=True)
def sine_and_cosine(site: Site, a: Term) -> Outcome:
    return Outcome(_approximate(site, "sin", a), second=_approximate(site, "cos", a))


@meaning("llvm.powi", is_math=True, reads_zero_sign=True)
def integer_power(site: Site, a: Term, exponent: Term) -> Term:
    """Square and multiply. The LangRef allows any order; `rewrites` accounts for the others."""
    format, one = site.format, fp.const(site.format, 1)
    count = bv.absolute(exponent)
    result, started, power = one, bv.FALSE, a
    for index in range(count.width if count.value is None else count.value.bit_length()):
        product = bv.select(started, fp.mul(format, result, power), power)
        result = bv.select(bv.bit(count, index), product, result)
        started |= bv.bit(count, index)
        power = fp.mul(format, power, power)
    result = bv.select(bv.slt(exponent, 0), fp.div(format, one, result), result)
    return fp.renan(format, result, a, nans=site.nans)
