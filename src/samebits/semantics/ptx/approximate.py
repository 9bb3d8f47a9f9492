"""Approximate instructions: any value within the manual's bound, the same for the same input.

A bound in ulps is taken from the exact result and from the rounded one, whichever allows more.
"""

import math

from samebits.formats import BF16, F16, F32, F64, Format
from samebits.semantics.ptx.forms import Form, meaning
from samebits.semantics.ptx.modifiers import CANONICAL_NAN, flushed, nans
from samebits.terms import Bound, Term, bv, fp, freedom

_ONE_ULP = Bound(ulps=1, steps=1)
_TWO_ULPS = Bound(ulps=2, steps=2)
# No relative bound can hold among the subnormals; one ulp changes nothing above them.
_BOUNDS = {
    ("rcp", F32): _ONE_ULP,
    ("sqrt", F32): Bound(relative=2**-23),
    ("rsqrt", F32): Bound(relative=2**-22.9),
    ("rsqrt", F64): _TWO_ULPS,
    ("exp2", F32): _TWO_ULPS,
    ("exp2", F16): Bound(relative=2**-9.9, ulps=1),
    ("exp2", BF16): Bound(relative=2**-7, ulps=1),
    ("tanh", F32): Bound(relative=2**-11),
    ("tanh", F16): Bound(absolute=2**-10.987),
    ("tanh", BF16): Bound(absolute=2**-8),
}


def _within(form: Form, function: str, format: Format, a: Term, bound: Bound | None = None) -> Term:
    bound = bound or _BOUNDS[function, format]
    return freedom.approximate(function, format, a, bound=bound, nans=nans(form, format))


def _magnitude_at_most(a: Term, limit: float) -> Term:
    return fp.le(F32, fp.absolute(F32, a), fp.const(F32, limit))


@meaning("9.7.3.13-16", "T = T", "rcp|sqrt|rsqrt approx [ftz] f32", assumes=CANONICAL_NAN)
@meaning(
    "9.7.3.16",
    "T = T",
    "rsqrt approx f64",
    assumes="rsqrt.approx.f64, for which the manual gives no bound, is within 2 ulps",
)
def algebraic(form: Form, a: Term) -> Term:
    format = form.format
    result = _within(form, form.opcode, format, flushed(form, format, a))
    return flushed(form, format, result) if form.opcode == "rcp" else result


@meaning(
    "9.7.3.14, 9.7.3.17",
    "T = T",
    "rcp|rsqrt approx ftz f64",
    assumes="rcp and rsqrt.approx.ftz.f64, for which the manual gives no bound, are within 2^-18",
)
def of_high_word(form: Form, a: Term) -> Term:
    high_word = 0xFFFF_FFFF << 32
    result = _within(form, form.opcode, F64, fp.flush(F64, a & high_word), Bound(relative=2**-18))
    canonical = bv.const(F64.magnitude_mask, 64)
    return bv.select(fp.is_nan(F64, result), canonical, fp.flush(F64, result)) & high_word


@meaning("9.7.3.8", "T = T T", "div approx|full [ftz] f32", assumes=CANONICAL_NAN)
def divide(form: Form, a: Term, b: Term) -> Term:
    a, b = flushed(form, F32, a), flushed(form, F32, b)
    quotient = freedom.approximate("div", F32, a, b, bound=_TWO_ULPS, nans=nans(form, F32))
    if "approx" in form:
        # The reciprocal of so large a divisor is flushed to zero.
        underflowed = fp.mul(F32, a, fp.copysign(F32, fp.zero(F32), b), nans=nans(form, F32))
        large = fp.gt(F32, fp.absolute(F32, b), fp.const(F32, 2.0**126))
        quotient = bv.select(large, underflowed, quotient)
    return flushed(form, F32, quotient)


@meaning(
    "9.7.3.21, 9.7.4.10",
    "T = T",
    "ex2 approx [ftz] f32",
    "ex2 approx f16|f16x2 @75",
    "ex2 approx ftz bf16|bf16x2 @90",
    assumes=CANONICAL_NAN,
)
def power_of_two(form: Form, a: Term) -> Term:
    format = form.format
    a = flushed(form, format, a)
    power = flushed(form, format, _within(form, "exp2", format, a))
    return bv.select(fp.is_zero(format, a), fp.const(format, 1), power)


@meaning("9.7.3.20", "T = T", "lg2 approx [ftz] f32", assumes=CANONICAL_NAN)
def logarithm(form: Form, a: Term) -> Term:
    a = flushed(form, F32, a)
    near_one = fp.gt(F32, a, fp.const(F32, 0.5)) & fp.lt(F32, a, fp.const(F32, 2))
    near = flushed(form, F32, _within(form, "log2", F32, a, Bound(absolute=2**-22)))
    return bv.select(near_one, near, _within(form, "log2", F32, a, Bound(relative=2**-22)))


@meaning(
    "9.7.3.18-19",
    "T = T",
    "sin|cos approx [ftz] f32",
    assumes="beyond 100 pi, where the manual gives no bound, sin and cos.approx err by at most 2",
)
def circular(form: Form, a: Term) -> Term:
    a = flushed(form, F32, a)
    result = _within(form, form.opcode, F32, a, Bound(absolute=2))
    for limit, error in ((100 * math.pi, 2**-14.7), (2 * math.pi, 2**-20.5)):
        closer = _within(form, form.opcode, F32, a, Bound(absolute=error))
        result = bv.select(_magnitude_at_most(a, limit), closer, result)
    at_zero = a if form.opcode == "sin" else fp.const(F32, 1)
    return bv.select(fp.is_zero(F32, a), at_zero, flushed(form, F32, result))


@meaning(
    "9.7.3.22, 9.7.4.9",
    "T = T",
    "tanh approx f32|f16|f16x2 @75",
    "tanh approx bf16|bf16x2 @90",
    assumes=CANONICAL_NAN,
)
def hyperbolic_tangent(form: Form, a: Term) -> Term:
    format = form.format
    result = _within(form, "tanh", format, a)
    if format == F32:
        result = bv.select(fp.is_subnormal(F32, a), a, result)
    return bv.select(fp.is_inf(format, a), fp.copysign(format, fp.const(format, 1), a), result)
