"""Conversions between formats and integers, single and packed."""

from collections.abc import Callable
from functools import partial

from samebits.formats import BF16, F16, F32, F64, Format, Rounding
from samebits.semantics.amdgcn.floats import add, multiply
from samebits.semantics.amdgcn.meaning import EMULATOR, Flushing, define, modeless
from samebits.semantics.amdgcn.mode import Mode
from samebits.terms import Term, bv, fp


def convert(source: Format, to: Format, mode: Mode, a: Term) -> Term:
    return fp.convert(source, to, a, rounding=mode.rounding(to), nans=mode.nans)


def _from_integer(to: Format, signed: bool, mode: Mode, a: Term) -> Term:
    return fp.from_int(to, a, signed=signed, rounding=mode.rounding(to))


def _to_integer(source: Format, width: int, signed: bool, _: Mode, a: Term) -> Term:
    return fp.to_int(source, a, width, signed=signed)


def _floor_to_integer(_: Mode, a: Term) -> Term:
    return fp.to_int(F32, a, 32, signed=True, rounding=Rounding.DOWN)


def _nearest_to_integer(mode: Mode, a: Term) -> Term:
    half = fp.const(F32, 0.5)
    return mode.disputed(
        "v_cvt_rpi_i32_f32 rounds its sum with 0.5 to f32 first",
        _floor_to_integer(mode, add(F32, mode, a, half)),
        _floor_to_integer(mode, fp.add(F32, a, half, rounding=Rounding.DOWN)),
    )


def _byte_to_float(index: int, a: Term) -> Term:
    return fp.from_int(F32, bv.extract(a, 8 * index, 8), signed=False)


def _sixteenths(mode: Mode, a: Term) -> Term:
    whole = fp.from_int(F32, bv.sext(bv.trunc(a, 4), 8), signed=True)
    return multiply(F32, mode, whole, fp.const(F32, 1 / 16))


def _narrow(to: Format, rounding: Rounding, mode: Mode, a: Term) -> Term:
    result = fp.convert(F32, to, a, rounding=rounding, nans=mode.nans)
    truncated = fp.convert(F32, to, a, rounding=Rounding.TOWARD_ZERO, nans=mode.nans)
    limited = bv.select(bv.boolean(mode.saturates) & fp.is_inf(to, result), truncated, result)
    if to == F16:
        return mode.output(F16, limited)
    return mode.disputed("FP16_OVFL leaves a conversion to bf16 alone", result, limited)


def _normalised(source: Format, signed: bool, _: Mode, a: Term) -> Term:
    limit = fp.const(F64, 32767 if signed else 65535)
    scaled = fp.mul(F64, fp.convert(source, F64, a), limit)
    whole = fp.to_int(F64, scaled, 16, signed=signed, rounding=Rounding.NEAREST_EVEN)
    return bv.smax(whole, bv.const(-32767, 16)) if signed else whole


def _insert_byte(mode: Mode, a: Term, place: Term, word: Term) -> Term:
    byte = bv.zext(fp.to_int(F32, a, 8, signed=False, rounding=mode.rounding(F32)), 32)
    start = (place & 3) << 3
    return word & ~bv.shl(bv.const(0xFF, 32), start) | bv.shl(byte, start)


def _both(half: Callable[[Mode, Term], Term]) -> Callable[[Mode, Term, Term], Term]:
    """The first operand fills the low half."""
    return lambda mode, low, high: bv.concat(half(mode, low), half(mode, high))


def _define_integer_conversions(letter: str, signed: bool) -> None:
    for f, width in ((F16, 16), (F32, 32), (F64, 32)):
        integer, bits = f"{letter}{width}", f"b{width}"
        to_float, to_integer = f"cvt_{f}_{integer}", f"cvt_{integer}_{f}"
        define(f"v_{to_float} s_{to_float}", f"{f} <- {bits}", partial(_from_integer, f, signed))
        truncate = partial(_to_integer, f, width, signed)
        define(f"v_{to_integer} s_{to_integer}", f"{bits} <- {f}", truncate)
    half = f"{letter}16"
    define(f"v_cvt_pk_{half}_f32", "b32 <- f32 f32", _both(partial(_to_integer, F32, 16, signed)))
    define(
        f"v_cvt_pk_{half}_{letter}32",
        "b32 <- b32 b32",
        _both(lambda _, a: bv.saturate(a, 16, signed=signed, to_signed=signed)),
    )
    define(f"v_cvt_norm_{half}_f16", "b16 <- f16", partial(_normalised, F16, signed))
    for f in (F16, F32):
        names = f"v_cvt_pknorm_{half}_{f} v_cvt_pk_norm_{half}_{f}"
        define(names, f"b32 <- {f} {f}", _both(partial(_normalised, f, signed)))
    extend = partial(bv.resize, width=32, signed=signed)
    define(f"v_cvt_{letter}32_{half}", "b32 <- b16", modeless(extend))


_define_integer_conversions("i", True)
_define_integer_conversions("u", False)
for _source, _to in ((F16, F32), (F32, F16), (F32, F64), (F64, F32)):
    _name = f"cvt_{_to}_{_source}"
    define(f"v_{_name} s_{_name}", f"{_to} <- {_source}", partial(convert, _source, _to))
for _index in range(4):
    define(f"v_cvt_f32_ubyte{_index}", "f32 <- b32", modeless(partial(_byte_to_float, _index)))

define(
    "s_cvt_hi_f32_f16",
    "f32 <- b32",
    lambda mode, a: convert(F16, F32, mode, mode.input(F16, bv.extract(a, 16, 16))),
)
define(
    "v_cvt_f32_bf16",
    "f32 <- b16",
    modeless(lambda a: bv.concat(bv.const(0, 16), a)),
    flushing=Flushing.NEVER,
)
define("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32", "b32 <- f32", _floor_to_integer)
define("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32", "b32 <- f32", _nearest_to_integer)
define("v_cvt_pk_u8_f32", "b32 <- f32 b32 b32", _insert_byte, source=EMULATOR)
define("v_cvt_off_f32_i4", "f32 <- b32", _sixteenths)
define(
    "v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32 s_cvt_pk_rtz_f16_f32",
    "b32 <- f32 f32",
    _both(partial(_narrow, F16, Rounding.TOWARD_ZERO)),
)
for _to in (F16, BF16):
    _to_even = partial(_narrow, _to, Rounding.NEAREST_EVEN)
    define(f"v_cvt_pk_{_to}_f32", "b32 <- f32 f32", _both(_to_even))
