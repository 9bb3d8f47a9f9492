"""AMD's 8-bit conversions against ml_dtypes, and its float dot products against exact sums."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import samebits
from samebits.verify.verdicts import Refuted
from support.amdgcn import execute, llc

KINDS = [
    ("gfx942", "fp8", ml_dtypes.float8_e4m3fnuz),
    ("gfx942", "bf8", ml_dtypes.float8_e5m2fnuz),
    ("gfx950", "fp8", ml_dtypes.float8_e4m3fn),
    ("gfx1201", "bf8", ml_dtypes.float8_e5m2),
]
# Every f32 with 9 leading fraction bits, and its two neighbours.
FLOATS = ((np.arange(1 << 18, dtype=np.uint32) << 14)[:, None] + np.uint32([0, 1, 0x3FFF])).ravel()


def same(ours, theirs):
    ours, theirs = ours.astype(np.float32), theirs.astype(np.float32)
    return ((ours.view("u4") == theirs.view("u4")) | np.isnan(ours) & np.isnan(theirs)).all()


@pytest.mark.parametrize(("target", "kind", "dtype"), KINDS)
def test_eight_bit_conversions(target, kind, dtype):
    codes = np.arange(256, dtype=np.uint8)
    wide = execute(f"v_cvt_f32_{kind} v0, v0", codes, target=target)
    assert same(wide.view(np.float32), codes.view(dtype))
    narrow = execute(f"v_cvt_pk_{kind}_f32 v0, v0, v0", FLOATS, target=target, result=8)
    with np.errstate(invalid="ignore", over="ignore"):
        assert same(narrow.view(dtype), FLOATS.view(np.float32).astype(dtype))


@pytest.mark.parametrize(("value", "below"), [(1.0 + 3 / 32, 0x38), (2.0**-9 * 2.75, 2)])
def test_stochastic_rounding_goes_up_in_proportion(value, below):
    random = np.arange(256, dtype=np.uint32) << 24
    a = np.full(256, value, np.float32).view(np.uint32)
    codes = execute("v_cvt_sr_fp8_f32 v0, v0, v1", a, random, target="gfx1201", result=8)
    assert codes.tolist() == [below] * 64 + [below + 1] * 192


@pytest.mark.parametrize("target", ["gfx906", "gfx942", "gfx1100", "gfx1201"])
def test_a_dot_product_is_near_the_exact_sum(target):
    random = np.random.default_rng(0)
    a, b = (random.uniform(1, 9, (2, 200, 2)) * random.choice([1, -1], (2, 200, 2))).astype("f2")
    c = random.normal(0, 30, 200).astype(np.float32)
    words = (each.view(np.uint32).ravel() for each in (a, b, c))
    got = execute("v_dot2_f32_f16 v0, v0, v1, v2", *words, target=target).view(np.float32)
    terms = np.column_stack([a.astype(float) * b, c]).tolist()
    for result, row in zip(got.tolist(), terms, strict=True):
        assert abs(Fraction(result) - sum(map(Fraction, row))) <= sum(map(abs, row)) * 2**-22


@pytest.mark.parametrize(("target", "expected"), [("gfx1100", 0x34000000), ("gfx1201", 0)])
def test_one_and_one_less_two_is_what_amd_measured(target, expected):
    ones = 0x3C003C00
    assert (
        execute("v_dot2_f32_f16 v0, v0, v1, v2", ones, ones, 0xC0000000, target=target) == expected
    )


def calling(result, name, parameters, *constants):
    named = [f"{type} %a{n}" for n, type in enumerate(parameters)]
    call = f"call {result} @llvm.amdgcn.{name}({', '.join([*named, *constants])})"
    return f"define {result} @f({', '.join(named)}) {{\n  %r = {call}\n  ret {result} %r\n}}\n"


HALVES, BFLOATS = ["<2 x half>"] * 2, ["<2 x bfloat>"] * 2
INTRINSICS = [
    ("gfx906", "float", "fdot2", [*HALVES, "float"], "i1 true"),
    ("gfx1030", "float", "fdot2", [*HALVES, "float"], "i1 false"),
    ("gfx1100", "half", "fdot2.f16.f16", [*HALVES, "half"]),
    ("gfx1201", "bfloat", "fdot2.bf16.bf16", [*BFLOATS, "bfloat"]),
    ("gfx1201", "float", "dot4.f32.fp8.bf8", ["i32", "i32", "float"]),
    ("gfx942", "float", "cvt.f32.fp8", ["i32"], "i32 1"),
    ("gfx1201", "float", "cvt.f32.bf8", ["i32"], "i32 2"),
    ("gfx1201", "<2 x float>", "cvt.pk.f32.bf8", ["i32"], "i1 true"),
    ("gfx950", "i32", "cvt.pk.fp8.f32", ["float", "float", "i32"], "i1 true"),
    ("gfx942", "i32", "cvt.sr.bf8.f32", ["float", "i32", "i32"], "i32 2"),
    ("gfx900", "i32", "cvt.pk.u8.f32", ["float", "i32", "i32"]),
    ("gfx950", "<2 x half>", "cvt.scalef32.pk.f16.bf8", ["i32"], "float 1.0", "i1 true"),
]


@pytest.mark.parametrize("row", INTRINSICS, ids=lambda row: f"{row[0]}-{row[2]}")
def test_an_intrinsic_means_the_instruction_that_llc_selects(tool, row):
    target, *shape = row
    source = calling(*shape)
    assembly = llc(tool("llc-22"), source, target)
    assert samebits.check(source, assembly, effort="quick").verdict.exit_status == 0


def test_a_dot_product_is_no_pair_of_fmas(tool):
    source = """define float @f(<2 x half> %a, <2 x half> %b, float %c) {
      %a0 = extractelement <2 x half> %a, i32 0
      %a1 = extractelement <2 x half> %a, i32 1
      %b0 = extractelement <2 x half> %b, i32 0
      %b1 = extractelement <2 x half> %b, i32 1
      %x0 = fpext half %a0 to float
      %x1 = fpext half %a1 to float
      %y0 = fpext half %b0 to float
      %y1 = fpext half %b1 to float
      %s = call contract float @llvm.fma.f32(float %x0, float %y0, float %c)
      %r = call contract float @llvm.fma.f32(float %x1, float %y1, float %s)
      ret float %r
    }"""
    assembly = llc(tool("llc-22"), source, "gfx1100")
    assert "v_dot2" in assembly
    assert isinstance(samebits.check(source, assembly, effort="quick").verdict, Refuted)


@pytest.mark.parametrize(
    ("line", "a", "width", "overflowed", "saturated"),
    [
        ("v_mul_f16 v0, v0, v0", 0x7000, 16, 0x7C00, 0x7BFF),
        ("v_mul_f16 v0, v0, v0", 0x7C00, 16, 0x7C00, 0x7C00),
        ("v_rcp_f16 v0, v0", 0x8001, 16, 0xFC00, 0xFBFF),
        ("v_rcp_f16 v0, v0", 0x0000, 16, 0x7C00, 0x7C00),
        ("v_fma_mixlo_f16 v0, v0, v0, v0", 0x44000000, 16, 0x7C00, 0x7BFF),
        ("v_cvt_pk_fp8_f32 v0, v0, v0", 0xC4000000, 8, 0xFF, 0xFE),
        ("v_cvt_scalef32_pk_bf8_f32 v0, v0, v0, 1.0", 0x48000000, 8, 0x7C, 0x7B),
    ],
)
def test_fp16_ovfl_saturates_an_overflow_and_keeps_an_infinity(
    line, a, width, overflowed, saturated
):
    for bit, expected in enumerate((overflowed, saturated)):
        setting = f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), {bit}"
        assert execute(f"{setting};{line}", a, target="gfx950", result=width) == expected


@pytest.mark.parametrize(("bit", "expected"), [(0, 0x7F), (1, 0x7E)])
def test_the_ir_can_set_fp16_ovfl(bit, expected):
    source = calling("i32", "cvt.pk.fp8.f32", ["float", "float", "i32"], "i1 false")
    source = source.replace("%r =", f"call void @llvm.amdgcn.s.setreg(i32 1473, i32 {bit})\n%r =")
    assert samebits.run(source, 1000, 0, 0, target="gfx1201").bits == expected
