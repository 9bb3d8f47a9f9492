"""Correctly rounded floating-point arithmetic, signs, minimum and maximum."""

from functools import reduce

from samebits.formats import F32, F64, Format
from samebits.semantics.ptx.forms import Form, meaning
from samebits.semantics.ptx.modifiers import (
    CANONICAL_NAN,
    canonical_nan,
    clamped,
    flushed,
    nans,
    rounded,
)
from samebits.terms import Nans, Term, bv, fp, freedom

ROUNDINGS = "rn|rz|rm|rp"


def _plain(opcodes: str) -> tuple[str, ...]:
    return (
        f"{opcodes} [{ROUNDINGS}] [ftz] [sat] f32",
        f"{opcodes} [{ROUNDINGS}] [ftz] f32x2 @100",
        f"{opcodes} [{ROUNDINGS}] f64",
        f"{opcodes} [rn] [ftz] [sat] f16|f16x2 @53",
        f"{opcodes} [rn] bf16|bf16x2 @90",
    )


def _inputs(form: Form, *operands: Term) -> list[Term]:
    return [flushed(form, form.format, each) for each in operands]


@meaning("9.7.3.3-4, 9.7.4.1-2", "T = T T", *_plain("add|sub"), assumes=CANONICAL_NAN)
def add(form: Form, a: Term, b: Term) -> Term:
    format = form.format
    operation = fp.add if form.opcode == "add" else fp.sub
    a, b = _inputs(form, a, b)
    # A sum below the normal range is exact, so the moment of flushing cannot matter.
    total = operation(format, a, b, rounding=form.rounding, nans=nans(form, format))
    return clamped(form, format, flushed(form, format, total))


@meaning("9.7.3.5, 9.7.4.3", "T = T T", *_plain("mul"), assumes=CANONICAL_NAN)
def multiply(form: Form, a: Term, b: Term) -> Term:
    format = form.format
    a, b = _inputs(form, a, b)
    product = rounded(
        form, format, lambda r: fp.mul(format, a, b, rounding=r, nans=nans(form, format))
    )
    return clamped(form, format, product)


@meaning(
    "9.7.3.6-7, 9.7.4.4",
    "T = T T T",
    f"fma|mad {ROUNDINGS} [ftz] [sat] f32",
    f"fma|mad {ROUNDINGS} f64",
    f"fma {ROUNDINGS} [ftz] f32x2 @100",
    "fma rn [ftz] [sat] f16|f16x2 @53",
    "fma rn [ftz] relu f16|f16x2 @80",
    "fma rn [relu] bf16|bf16x2 @80",
    assumes=CANONICAL_NAN,
)
def fused_multiply_add(form: Form, a: Term, b: Term, c: Term) -> Term:
    format = form.format
    a, b, c = _inputs(form, a, b, c)
    total = rounded(
        form, format, lambda r: fp.fma(format, a, b, c, rounding=r, nans=nans(form, format))
    )
    return clamped(form, format, total)


@meaning(
    "9.7.5.1-2", "T = S T", f"add|sub [{ROUNDINGS}] [sat] f32 f16|bf16 @100", assumes=CANONICAL_NAN
)
def mixed_add(form: Form, a: Term, c: Term) -> Term:
    return add(form, _widened(form, a), c)


@meaning("9.7.5.3", "T = S S T", f"fma {ROUNDINGS} [sat] f32 f16|bf16 @100", assumes=CANONICAL_NAN)
def mixed_fused_multiply_add(form: Form, a: Term, b: Term, c: Term) -> Term:
    return fused_multiply_add(form, _widened(form, a), _widened(form, b), c)


def _widened(form: Form, value: Term) -> Term:
    narrow = form.types[1].format
    assert narrow is not None
    return fp.convert(narrow, F32, value, nans=nans(form, F32))


def _exact(opcode: str) -> tuple[str, str]:
    return f"{opcode} {ROUNDINGS} [ftz] f32", f"{opcode} {ROUNDINGS} f64"


@meaning("9.7.3.8", "T = T T", *_exact("div"), assumes=CANONICAL_NAN)
def divide(form: Form, a: Term, b: Term) -> Term:
    format = form.format
    a, b = _inputs(form, a, b)
    return rounded(
        form, format, lambda r: fp.div(format, a, b, rounding=r, nans=nans(form, format))
    )


@meaning("9.7.3.13", "T = T", *_exact("rcp"), assumes=CANONICAL_NAN)
def reciprocal(form: Form, a: Term) -> Term:
    return divide(form, fp.const(form.format, 1), a)


@meaning("9.7.3.15", "T = T", *_exact("sqrt"), assumes=CANONICAL_NAN)
def square_root(form: Form, a: Term) -> Term:
    format = form.format
    return fp.sqrt(
        format, flushed(form, format, a), rounding=form.rounding, nans=nans(form, format)
    )


@meaning(
    "9.7.3.9-10, 9.7.4.5-6",
    "T = T",
    "abs|neg [ftz] f32",
    "abs|neg f64",
    "abs|neg [ftz] f16|f16x2 @53",
    "abs|neg bf16|bf16x2 @80",
    assumes=CANONICAL_NAN,
)
def change_sign(form: Form, a: Term) -> Term:
    """No bit operation: ptxas makes it an addition, which replaces a NaN."""
    format = form.format
    operation = fp.absolute if form.opcode == "abs" else fp.neg
    result = operation(format, flushed(form, format, a))
    if format != F64:
        return fp.renan(format, result, a, nans=nans(form, format))
    # The manual has abs.f64 pass a NaN through untouched, sign and all.
    some_nan = freedom.either(fp.quiet(format, a), a, result, fp.quiet(format, result))
    return bv.select(fp.is_nan(format, a), some_nan, result)


@meaning("9.7.3.2", "T = T T", "copysign f32|f64")
def copy_sign(form: Form, sign: Term, magnitude: Term) -> Term:
    return fp.copysign(form.format, magnitude, sign)


@meaning(
    "9.7.3.11-12, 9.7.4.7-8",
    "T = T T",
    "min|max [ftz] f32",
    "min|max f64",
    "min|max [ftz] NaN f32 @80",
    "min|max [ftz] [NaN] f16|f16x2 @80",
    "min|max [NaN] bf16|bf16x2 @80",
    "min|max [ftz] [NaN] xorsign.abs f32|f16|f16x2 @86",
    "min|max [NaN] xorsign.abs bf16|bf16x2 @86",
    assumes=CANONICAL_NAN,
)
@meaning("9.7.3.11-12", "T = T T T", "min|max [ftz] [NaN] [abs] f32 @100", assumes=CANONICAL_NAN)
def extremum(form: Form, *operands: Term) -> Term:
    format = form.format
    values = _inputs(form, *operands)
    if "abs" in form:
        values = [fp.absolute(format, each) for each in values]
    rule = nans(form, format)
    result = reduce(lambda a, b: pick(form.opcode, "NaN" in form, format, a, b, rule), values)
    if "xorsign" not in form:
        return result
    signed = fp.copysign(format, result, operands[0] ^ operands[1])
    return bv.select(fp.is_nan(format, result), canonical_nan(format), signed)


def pick(opcode: str, nan_wins: bool, format: Format, a: Term, b: Term, rule: Nans) -> Term:
    """The `min` or `max` of two values, with -0 below +0."""
    if nan_wins:
        operation = fp.minimum if opcode == "min" else fp.maximum
    else:
        operation = fp.minimum_number if opcode == "min" else fp.maximum_number
    return operation(format, a, b, nans=rule)


@meaning("9.7.3.1", "pred = T", "testp finite|infinite|number|notanumber|normal|subnormal f32|f64")
def classify(form: Form, a: Term) -> Term:
    format = form.format
    (kind,) = form.modifiers
    return {
        "finite": fp.is_finite(format, a),
        "infinite": fp.is_inf(format, a),
        "number": ~fp.is_nan(format, a),
        "notanumber": fp.is_nan(format, a),
        "normal": fp.is_normal(format, a) | fp.is_zero(format, a),
        "subnormal": fp.is_subnormal(format, a),
    }[kind]
