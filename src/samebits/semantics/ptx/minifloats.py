"""`cvt` to and from tf32 and the formats of 8 bits and fewer (5.2.3, 9.7.9.21)."""

from samebits.formats import BF16, F16, F32
from samebits.semantics.minifloats import E4M3, E5M2, Minifloat, round_off
from samebits.semantics.ptx.forms import Form, meaning
from samebits.semantics.ptx.modifiers import CANONICAL_NAN, canonical_nan, clamped
from samebits.terms import Nans, Term, bv, fp, freedom

_MINIFLOATS = {
    "e4m3x2": E4M3,
    "e5m2x2": E5M2,
    "e2m3x2": Minifloat(2, 3, 1, 7.5),
    "e3m2x2": Minifloat(3, 2, 3, 28),
    "e2m1x2": Minifloat(2, 1, 1, 6),
}
_EIGHT_BITS = "e4m3x2|e5m2x2"
_FEWER_BITS = "e2m3x2|e3m2x2|e2m1x2"
_TF32_DROPPED = 13


def _encode(form: Form, a: Term) -> Term:
    to = _MINIFLOATS[form.type.name]
    a = clamped(form, F32, a)
    magnitude = bv.umin(fp.absolute(F32, a), fp.const(F32, to.largest))
    code = bv.concat(bv.trunc(to.nearest_code(magnitude), to.bits - 1), bv.bit(a, 31))
    # All ones is NaN in the 8-bit formats and the largest number in the others.
    code = bv.select(fp.is_nan(F32, a), bv.const((1 << to.bits - 1) - 1, to.bits), code)
    return bv.zext(code, form.type.lane_bits)


@meaning(
    "9.7.9.21",
    "T = S S",
    f"cvt rn satfinite [relu] {_EIGHT_BITS} f32 @89",
    f"cvt rn satfinite [relu] {_FEWER_BITS} f32 @100a",
    lanewise=False,
    assumes=CANONICAL_NAN,
)
def from_two_floats(form: Form, high: Term, low: Term) -> Term:
    return bv.concat(_encode(form, low), _encode(form, high))


@meaning(
    "9.7.9.21",
    "T = S",
    f"cvt rn satfinite [relu] {_EIGHT_BITS} f16x2 @89",
    lanewise=False,
    assumes=CANONICAL_NAN,
)
def from_two_halves(form: Form, a: Term) -> Term:
    low, high = (fp.convert(F16, F32, half, nans=Nans.CANONICAL) for half in bv.split(a, 16))
    return from_two_floats(form, high, low)


@meaning(
    "9.7.9.21",
    "T = S",
    f"cvt rn [relu] f16x2 {_EIGHT_BITS} @89",
    f"cvt rn [relu] f16x2 {_FEWER_BITS} @100a",
    lanewise=False,
    assumes=CANONICAL_NAN,
)
def to_two_halves(form: Form, a: Term) -> Term:
    packed = form.types[1]
    source = _MINIFLOATS[packed.name]

    def decode(code: Term) -> Term:
        half = source.widened(F16, code)
        if packed.name == "e4m3x2":
            half = bv.select(bv.eq(code & 0x7F, 0x7F), canonical_nan(F16), half)
        return clamped(form, F16, half)

    return bv.concat(*map(decode, bv.split(a, packed.lane_bits)))


_UNSIGNED = "cvt to ue8m0 ignores the sign, as CUDA's own emulation of it does"


@meaning(
    "9.7.9.21",
    "T = S S",
    "cvt rz|rp [satfinite] ue8m0x2 f32 @100a",
    lanewise=False,
    assumes=_UNSIGNED,
)
def floats_to_scales(form: Form, high: Term, low: Term) -> Term:
    def encode(a: Term) -> Term:
        magnitude = fp.absolute(F32, a)
        code = magnitude >> F32.fraction_bits
        if "rp" in form:
            # Code 0 stands for 2^-127, which is subnormal in f32.
            above = bv.umin(magnitude, F32.infinity) + F32.fraction_mask >> F32.fraction_bits
            code = bv.select(bv.ule(magnitude, fp.const(F32, 2.0**-127)), code, above)
        if "satfinite" in form:
            code = bv.select(fp.is_nan(F32, a), code, bv.umin(code, 0xFE))
        return bv.trunc(code, 8)

    return bv.concat(encode(low), encode(high))


@meaning(
    "9.7.9.21",
    "T = S",
    "cvt rz|rp [satfinite] ue8m0x2 bf16x2 @100a",
    lanewise=False,
    assumes=_UNSIGNED,
)
def bfloats_to_scales(form: Form, a: Term) -> Term:
    low, high = (bv.zext(half, 32) << 16 for half in bv.split(a, 16))
    return floats_to_scales(form, high, low)


@meaning("9.7.9.21", "T = S", "cvt rn bf16x2 ue8m0x2 @100a", lanewise=False, assumes=CANONICAL_NAN)
def scales_to_bfloats(form: Form, a: Term) -> Term:
    def decode(code: Term) -> Term:
        power = bv.umax(bv.zext(code, 16) << BF16.fraction_bits, fp.const(BF16, 2.0**-127))
        return bv.select(bv.eq(code, 0xFF), canonical_nan(BF16), power)

    return bv.concat(*map(decode, bv.split(a, 8)))


@meaning(
    "9.7.9.21",
    "T = S",
    "cvt rna [satfinite] tf32 f32 @80",
    "cvt rn|rz [relu] tf32 f32 @90",
    "cvt rn|rz satfinite [relu] tf32 f32 @100",
    assumes="tf32, whose layout the manual leaves open, is f32 with its 13 low bits zero",
)
def to_tensor_float(form: Form, a: Term) -> Term:
    step = 1 << _TF32_DROPPED
    value = clamped(form, F32, a)
    if "rn" in form:
        result = round_off(value, _TF32_DROPPED) << _TF32_DROPPED
    else:
        result = (value + step // 2 if "rna" in form else value) & -step
    if "satfinite" in form:
        result = bv.select(fp.is_inf(F32, result), result - step, result)
    # ptxas expands .rna into integer code that can drop a NaN's whole payload.
    nan = fp.nan(F32, a, nans=Nans.ARBITRARY)
    if "rna" in form:
        nan = freedom.either(nan, (a & -step) - step * ("satfinite" in form))
    return bv.select(fp.is_nan(F32, a), nan, result)
