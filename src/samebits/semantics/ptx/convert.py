"""`cvt` among the integers and the four main floating-point formats (9.7.9.21-22)."""

from samebits.formats import BF16, F32, F64, Format, Rounding
from samebits.semantics.ptx.floats import ROUNDINGS
from samebits.semantics.ptx.forms import Form, meaning
from samebits.semantics.ptx.modifiers import CANONICAL_NAN, clamped, flushed, nans, rounded
from samebits.semantics.ptx.types import INTEGERS
from samebits.terms import Nans, Term, bv, fp

_ANY_INTEGER = f"u8|s8|{INTEGERS}"
_TO_INTEGRAL = "rni|rzi|rmi|rpi"
# Processors differ in whether these conversions keep a payload; bf16 to f32 is a plain shift.
_KEPT_OR_CANONICAL = Nans(unchanged=False, all_ones=True)
_SHIFTED_OR_CANONICAL = Nans(all_ones=True)


def _source(form: Form) -> Format:
    format = form.types[1].format
    assert format is not None
    return format


def _input(form: Form, a: Term) -> Term:
    """`.ftz` covers only the f32 side of a conversion."""
    return flushed(form, F32, a) if _source(form) == F32 else a


def _can_saturate(form: Form) -> bool:
    to, source = form.types
    if to.signed == source.signed:
        return "sat" not in form or to.bits < source.bits
    return "sat" not in form or source.signed or to.bits <= source.bits


@meaning("9.7.9.21", "T = S", f"cvt [sat] {_ANY_INTEGER} {_ANY_INTEGER}", legal=_can_saturate)
def integer_to_integer(form: Form, a: Term) -> Term:
    to, source = form.types
    if "sat" in form:
        return bv.saturate(a, to.bits, signed=source.signed, to_signed=to.signed)
    return bv.resize(a, to.bits, signed=source.signed)


@meaning(
    "9.7.9.21",
    "T = S",
    f"cvt {ROUNDINGS} [ftz] [sat] f32 {_ANY_INTEGER}",
    f"cvt {ROUNDINGS} [sat] f16|f64 {_ANY_INTEGER}",
    f"cvt {ROUNDINGS} bf16 {_ANY_INTEGER} @90",
)
def integer_to_float(form: Form, a: Term) -> Term:
    value = fp.from_int(form.format, a, signed=form.types[1].signed, rounding=form.rounding)
    return clamped(form, form.format, value)


@meaning(
    "9.7.9.21",
    "T = S",
    f"cvt {_TO_INTEGRAL} [ftz] [sat] {_ANY_INTEGER} f32",
    f"cvt {_TO_INTEGRAL} [sat] {_ANY_INTEGER} f16|f64",
    f"cvt {_TO_INTEGRAL} {_ANY_INTEGER} bf16 @90",
)
def float_to_integer(form: Form, a: Term) -> Term:
    to, source = form.type, _source(form)
    value = fp.to_int(source, _input(form, a), to.bits, signed=to.signed, rounding=form.rounding)
    if source != F64 and to.bits != 64:
        return value
    return bv.select(fp.is_nan(source, a), bv.const(1 << to.bits - 1, to.bits), value)


@meaning(
    "9.7.9.21",
    "T = S",
    f"cvt [{_TO_INTEGRAL}] [ftz] [sat] f32 f32",
    f"cvt [{_TO_INTEGRAL}] [sat] f16.f16|f64.f64",
    f"cvt [{_TO_INTEGRAL}] bf16 bf16 @90",
    assumes=CANONICAL_NAN,
)
def within_format(form: Form, a: Term) -> Term:
    format, a = form.format, _input(form, a)
    if form.stated_rounding is None:
        result = fp.renan(format, a, a, nans=_SHIFTED_OR_CANONICAL)
    else:
        result = fp.round_integral(format, a, form.rounding, nans=nans(form, format))
    return clamped(form, format, result)


@meaning(
    "9.7.9.21",
    "T = S",
    "cvt [ftz] [sat] f32.f16|f64.f32",
    "cvt [sat] f64 f16",
    f"cvt [{ROUNDINGS}] f32 bf16 @80",
    f"cvt [{ROUNDINGS}] ftz f32 bf16 @90",
    f"cvt [{ROUNDINGS}] f64 bf16 @90",
    f"cvt [{ROUNDINGS}] f16.bf16|bf16.f16 @90",
    f"cvt {ROUNDINGS} [ftz] [sat] f16.f32|f32.f64",
    f"cvt {ROUNDINGS} [sat] f16 f64",
    f"cvt {ROUNDINGS} [ftz] bf16 f32 @80",
    f"cvt {ROUNDINGS} bf16 f64 @90",
    "cvt rn|rz relu [satfinite] f16|bf16 f32 @80",
    "cvt rn|rz satfinite f16 f32 @75",
    "cvt rn|rz satfinite bf16 f32 @80",
    assumes=CANONICAL_NAN,
)
def between_formats(form: Form, a: Term) -> Term:
    to, source = form.format, _source(form)
    if form.follows_langref or (source == F32 and to.bits == 16):
        policy = nans(form, to)
    elif source == BF16:
        policy = _SHIFTED_OR_CANONICAL
    else:
        policy = _KEPT_OR_CANONICAL

    def converted(rounding: Rounding) -> Term:
        return fp.convert(source, to, _input(form, a), rounding=rounding, nans=policy)

    result = rounded(form, to, converted) if to == F32 else converted(form.rounding)
    if "satfinite" in form:
        largest = fp.copysign(to, bv.const(to.max_finite, to.bits), result)
        result = bv.select(fp.is_inf(to, result), largest, result)
    return clamped(form, to, result)


@meaning(
    "9.7.9.21",
    "T = S S",
    "cvt rn|rz [relu] [satfinite] f16x2|bf16x2 f32 @80",
    lanewise=False,
    assumes=CANONICAL_NAN,
)
def narrow_pair(form: Form, high: Term, low: Term) -> Term:
    return bv.concat(between_formats(form, low), between_formats(form, high))


@meaning("9.7.9.22", "u32 = S S", "cvt pack sat u16|s16 s32 @72")
@meaning("9.7.9.22", "u32 = S S b32", "cvt pack sat u8|s8|u4|s4|u2|s2 s32 b32 @75")
def saturate_pair(form: Form, high: Term, low: Term, *rest: Term) -> Term:
    to = form.type
    pair = [bv.saturate(each, to.bits, signed=True, to_signed=to.signed) for each in (low, high)]
    return bv.trunc(bv.concat(*pair, *rest), 32)
