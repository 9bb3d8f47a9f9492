"""AMDGCN's float instructions against MPFR."""

import math
from fractions import Fraction

import gmpy2
import numpy as np
import pytest

from support import mpfr
from support.amdgcn import execute

FORMATS = ["f16", "f32", "f64"]
ROUND_MODES = {"rn": 0x0, "ru": 0x5, "rd": 0xA, "rz": 0xF}


def registers(fmt, count):
    """The destination, then `count` sources as the arguments fill them."""
    names = [f"v[{2 * n}:{2 * n + 1}]" if fmt == "f64" else f"v{n}" for n in range(count)]
    return ", ".join([names[0], *names])


def compute(name, fmt, *columns, before="s_nop 0", target="gfx1030"):
    lines = f"{before}; v_{name}_{fmt} {registers(fmt, len(columns))}"
    return execute(lines, *columns, target=target, result=mpfr.width(fmt))


def unary_inputs(fmt):
    return mpfr.every_value() if fmt == "f16" else mpfr.operands(fmt, 1, 1500)[0]


@pytest.mark.parametrize("rounding", ROUND_MODES)
@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize(("name", "arity"), [("add", 2), ("mul", 2), ("fma", 3)])
def test_arithmetic_rounds_as_mode_says(name, arity, fmt, rounding):
    columns = mpfr.operands(fmt, arity, 500)
    actual = compute(name, fmt, *columns, before=f"s_round_mode {ROUND_MODES[rounding]}")
    expected = lambda *row: mpfr.compute(name, fmt, *row, rounding=rounding)  # noqa: E731
    assert not mpfr.mismatches(fmt, actual, expected, *columns)


@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize("kept", range(4))
def test_each_denormal_bit_flushes_its_own_side(fmt, kept):
    def expected(a, b):
        a, b = (x if kept & 1 else mpfr.flush(fmt, x) for x in (a, b))
        product = mpfr.compute("mul", fmt, a, b)
        return product if kept & 2 else mpfr.flush(fmt, product)

    columns = mpfr.operands(fmt, 2, 300)
    field = kept | 0xC if fmt == "f32" else kept << 2 | 3
    actual = compute("mul", fmt, *columns, before=f"s_denorm_mode {field}")
    assert not mpfr.mismatches(fmt, actual, expected, *columns)


@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize(
    ("name", "oracle"),
    [("floor", "rint_floor"), ("ceil", "rint_ceil"), ("trunc", "rint_trunc"), ("rndne", "rint")],
)
def test_rounding_to_integers(name, oracle, fmt):
    values = unary_inputs(fmt)
    actual = compute(name, fmt, values)
    assert not mpfr.mismatches(fmt, actual, lambda a: mpfr.compute(oracle, fmt, a), values)


@pytest.mark.parametrize("fmt", ["f16", "f32"])
@pytest.mark.parametrize("name", ["rcp", "sqrt", "rsq", "exp", "log"])
def test_transcendentals_run_correctly_rounded_and_flush_only_f32(name, fmt):
    flush = (lambda bits: mpfr.flush(fmt, bits)) if fmt == "f32" else int

    def expected(a):
        if name == "rcp":
            return flush(mpfr.compute("div", fmt, mpfr.from_value(fmt, 1), flush(a)))
        if name == "rsq" and flush(a) == mpfr.sign_bit(fmt):
            return mpfr.sign_bit(fmt) | mpfr.infinity(fmt)
        oracle = {"sqrt": "sqrt", "rsq": "rec_sqrt", "exp": "exp2", "log": "log2"}[name]
        return flush(mpfr.compute(oracle, fmt, flush(a)))

    values = unary_inputs(fmt)
    assert not mpfr.mismatches(fmt, compute(name, fmt, values), expected, values)


@pytest.mark.parametrize("fmt", FORMATS)
def test_fract_stays_below_one(fmt):
    def expected(a):
        fraction = mpfr.compute("sub", fmt, a, mpfr.compute("rint_floor", fmt, a))
        return fraction - (fraction == mpfr.from_value(fmt, 1))

    values = unary_inputs(fmt)
    assert not mpfr.mismatches(fmt, compute("fract", fmt, values), expected, values)


@pytest.mark.parametrize("fmt", ["f16", "f32"])
def test_mad_rounds_twice_and_always_flushes(fmt):
    def expected(*row):
        a, b, c = (mpfr.flush(fmt, x) for x in row)
        product = mpfr.flush(fmt, mpfr.compute("mul", fmt, a, b))
        return mpfr.flush(fmt, mpfr.compute("add", fmt, product, c))

    columns = mpfr.operands(fmt, 3, 500)
    actual = compute("mad", fmt, *columns, target="gfx900")
    assert not mpfr.mismatches(fmt, actual, expected, *columns)


@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize(
    ("name", "target", "nan_wins"),
    [
        ("max", "gfx942", mpfr.is_signalling),
        ("min", "gfx1100", mpfr.is_signalling),
        ("max_num", "gfx1201", lambda *_: False),
        ("minimum", "gfx1201", mpfr.is_nan),
    ],
)
def test_min_and_max_by_generation(name, target, nan_wins, fmt):
    def expected(*row):
        numbers = [x for x in row if not mpfr.is_nan(fmt, x)]
        if not numbers or any(nan_wins(fmt, x) for x in row):
            return mpfr.nan(fmt)
        return (max if "max" in name else min)(numbers, key=lambda x: (mpfr.to_float(fmt, x), -x))

    columns = mpfr.operands(fmt, 2, 100)
    assert not mpfr.mismatches(fmt, compute(name, fmt, *columns, target=target), expected, *columns)


@pytest.mark.parametrize(
    ("source", "to"), [("f16", "f32"), ("f32", "f16"), ("f32", "f64"), ("f64", "f32")]
)
def test_conversions(source, to):
    values = unary_inputs(source)
    operands = ", ".join("v[0:1]" if fmt == "f64" else "v0" for fmt in (to, source))
    actual = execute(f"v_cvt_{to}_{source} {operands}", values, result=mpfr.width(to))
    assert not mpfr.mismatches(to, actual, lambda a: mpfr.convert(source, to, a), values)


@pytest.mark.parametrize(
    ("name", "to", "rounding"),
    [("pkrtz_f16", "f16", "rz"), ("pk_f16", "f16", "rn"), ("pk_bf16", "bf16", "rn")],
)
def test_packed_conversions_put_the_first_operand_low(name, to, rounding):
    columns = mpfr.operands("f32", 2, 1000)
    actual = execute(f"v_cvt_{name}_f32 v0, v0, v1", *columns, target="gfx950")
    expected = lambda a: mpfr.convert("f32", to, a, rounding)  # noqa: E731
    assert not mpfr.mismatches(to, actual & 0xFFFF, expected, columns[0])
    assert not mpfr.mismatches(to, actual >> 16, expected, columns[1])


@pytest.mark.parametrize("letter", "iu")
@pytest.mark.parametrize(("fmt", "width"), [("f16", 16), ("f32", 32), ("f64", 32)])
def test_conversions_to_integers_truncate_and_saturate(fmt, width, letter):
    least = -(1 << width - 1) if letter == "i" else 0

    def expected(a):
        value = 0 if mpfr.is_nan(fmt, a) else mpfr.to_float(fmt, a)
        return math.trunc(min(max(value, least), least + (1 << width) - 1)) % (1 << width)

    values, source = unary_inputs(fmt), "v[0:1]" if fmt == "f64" else "v0"
    actual = execute(f"v_cvt_{letter}{width}_{fmt} v0, {source}", values, result=width)
    assert not mpfr.mismatches(None, actual, expected, values)


def test_mix_widens_halves_and_rounds_to_f32_first():
    a, b, c = mpfr.operands("f16", 3, 500)

    def expected(*row):
        return mpfr.convert("f32", "f16", mpfr.compute("fma", "f16", *row, result="f32"))

    line = "v_fma_mixlo_f16 v0, v0, v1, v2 op_sel:[0,1,0] op_sel_hi:[1,1,1]"
    actual = execute(line, a, b.astype(np.uint32) << 16, c, result=16)
    assert not mpfr.mismatches("f16", actual, expected, a, b, c)
    assert execute(line, 0x4782, 0xDA00 << 16, 0x03E1, result=16) == 0xE5A2


DIVISIONS = {
    "f32": """v_div_scale_f32 v2, s[0:1], v1, v1, v0; v_div_scale_f32 v4, vcc, v0, v1, v0
        v_rcp_f32 v3, v2; v_fma_f32 v5, -v2, v3, 1.0; v_fmac_f32 v3, v5, v3; v_mul_f32 v5, v4, v3
        v_fma_f32 v6, -v2, v5, v4; v_fmac_f32 v5, v6, v3; v_fma_f32 v2, -v2, v5, v4
        v_div_fmas_f32 v2, v2, v3, v5; {}; v_div_fixup_f32 v0, v2, v1, v0""",
    "f64": """v_div_scale_f64 v[4:5], s[0:1], v[2:3], v[2:3], v[0:1]; v_rcp_f64 v[6:7], v[4:5]
        v_div_scale_f64 v[8:9], vcc, v[0:1], v[2:3], v[0:1]
        v_fma_f64 v[10:11], -v[4:5], v[6:7], 1.0; v_fmac_f64 v[6:7], v[6:7], v[10:11]
        v_fma_f64 v[10:11], -v[4:5], v[6:7], 1.0; v_fmac_f64 v[6:7], v[6:7], v[10:11]
        v_mul_f64 v[10:11], v[8:9], v[6:7]; v_fma_f64 v[4:5], -v[4:5], v[10:11], v[8:9]
        v_div_fmas_f64 v[4:5], v[4:5], v[6:7], v[10:11]; {}
        v_div_fixup_f64 v[0:1], v[4:5], v[2:3], v[0:1]""",
}


@pytest.mark.parametrize("fmt", DIVISIONS)
@pytest.mark.parametrize("whole", [True, False])
def test_the_division_macro_divides_whole_and_step_by_step(fmt, whole):
    # An OR with zero hides the macro, so that each of its instructions is lifted alone.
    hiding = "s_nop 0" if whole else "v_or_b32 v2, 0, v2; v_or_b32 v4, 0, v4"
    columns = mpfr.operands(fmt, 2, 6000)
    actual = execute(DIVISIONS[fmt].format(hiding), *columns, result=mpfr.width(fmt))
    assert not mpfr.mismatches(fmt, actual, lambda *r: mpfr.compute("div", fmt, *r), *columns)


def test_trig_preop_gives_the_bits_of_two_over_pi():
    with gmpy2.context(precision=1400):
        two_over_pi = Fraction(*map(int, (2 / gmpy2.const_pi()).as_integer_ratio()))

    def expected(a, segment):
        exponent = a >> 52
        end = 53 * segment + max(exponent - 1077, 0) + 53
        piece = Fraction(math.floor(two_over_pi * 2**end) % 2**53, 2**end)
        return mpfr.from_value("f64", piece * 2 ** (128 * (exponent >= 1968)), "rz")

    values = np.repeat(np.arange(1000, 2047, 7, dtype=np.uint64) << np.uint64(52), 3)
    segments = np.arange(len(values), dtype=np.uint32) % 3
    actual = execute("v_trig_preop_f64 v[0:1], v[0:1], v2", values, segments, result=64)
    assert not mpfr.mismatches("f64", actual, expected, values, segments)
