"""Selects, modifiers and constants, on examples worked out by hand from the manuals."""

import pytest

import samebits
from samebits.errors import Unsupported
from samebits.semantics.amdgcn import MEANINGS
from support.amdgcn import execute, function

ONE, TWO, THREE, FOUR = 0x3C00, 0x4000, 0x4200, 0x4400


def halves(low, high):
    return high << 16 | low


@pytest.mark.parametrize(
    ("target", "line", "expected"),
    [
        ("gfx803", "v_add_f16 v0, v1, v1", TWO),
        ("gfx900", "v_add_f16 v0, v1, v1", TWO),
        ("gfx1030", "v_add_f16 v0, v1, v1", halves(TWO, 0xABCD)),
        ("gfx803", "v_fma_f16 v0, v1, v1, v1", TWO),
        ("gfx900", "v_fma_legacy_f16 v0, v1, v1, v1", TWO),
        ("gfx900", "v_fma_f16 v0, v1, v1, v1", halves(TWO, 0xABCD)),
        ("gfx900", "v_fma_f16 v0, v1, v1, v1 op_sel:[1,0,0,1]", halves(0x1234, THREE)),
        ("gfx1100", "v_add_f16 v0.h, v1.h, v1.l", halves(0x1234, THREE)),
        ("gfx1100", "v_add_f16_e64 v0.l, -v1.h, v1.l op_sel:[1,0,0]", halves(0xBC00, 0xABCD)),
        ("gfx1100", "v_swap_b16 v0.l, v0.h", halves(0xABCD, 0x1234)),
        ("gfx900", "v_add_f16_sdwa v0, v1, v1 dst_sel:WORD_1 src0_sel:WORD_1", 0x42001234),
        ("gfx900", "v_add_f16_sdwa v0, v1, v1 dst_sel:WORD_1 dst_unused:UNUSED_PAD", TWO << 16),
        (
            "gfx900",
            "v_mov_b32_sdwa v0, v0 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_3",
            0xFFFFAB00,
        ),
        ("gfx900", "v_mov_b32_sdwa v0, sext(v0) src0_sel:WORD_1", 0xFFFFABCD),
        ("gfx900", "v_pk_add_f16 v0, v1, v1", halves(TWO, FOUR)),
        ("gfx900", "v_pk_add_f16 v0, v1, v1 op_sel:[1,0] neg_hi:[0,1]", halves(THREE, 0)),
        ("gfx900", "v_pk_add_f16 v0, v1, 1.0", halves(TWO, TWO)),
        ("gfx900", "v_pk_add_f16 v0, v1, 1.0 op_sel_hi:[1,0]", halves(TWO, THREE)),
        ("gfx900", "v_pk_add_f16 v0, v1, v1 clamp", halves(ONE, ONE)),
        ("gfx900", "v_pk_mad_u16 v0, v0, 2, v0 op_sel_hi:[1,0,1] clamp", halves(0x369C, 0xFFFF)),
        ("gfx900", "v_pk_sub_i16 v0, v0, v1 clamp", halves(0xD634, 0x8000)),
        ("gfx942", "v_fma_mixhi_f16 v0, v1, 2.0, -v1 op_sel:[1,0,0] op_sel_hi:[1,0,1]", 0x42001234),
        ("gfx1030", "v_perm_b32 v0, v0, v1, 0x0b0c0701", 0xFF00AB3C),
        ("gfx950", "v_bitop3_b32 v0, v0, v1, -1 bitop3:0x28", 0xEBCD2E34),
        (
            "gfx1100",
            "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0; v_sub_nc_u32 v0, v1, v0",
            0x6BCCD634,
        ),
    ],
)
def test_halves_and_parts(target, line, expected):
    assert execute(line, 0xABCD1234, halves(ONE, TWO), target=target) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("v_mov_b32 v0, 0.15915494", 0x3E22F983),
        ("v_add_f64 v[0:1], 0x40080000, 0", 0x4008000000000000),
        ("v_add_f64 v[0:1], 3, 0", 3),
        ("v_mov_b64 v[0:1], -2", 0xFFFFFFFFFFFFFFFE),
        ("s_movk_i32 s0, 0x8000; v_mov_b32 v0, s0", 0xFFFF8000),
    ],
)
def test_constants(line, expected):
    assert execute(line, 0, 0, result=64) == expected


@pytest.mark.parametrize(
    ("mode", "expected"),
    [(0x3F0, 0x40000000), (0x3C0, 0x40000000), (0x1F0, 0x40000000), (0x1C0, 0x40800000)],
)
def test_omod_needs_flushing_and_no_ieee_mode(mode, expected):
    line = f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 10), {mode}; v_add_f32_e64 v0, v0, v0 mul:2"
    assert execute(line, 0x3F800000) == expected


@pytest.mark.parametrize(("dx10_clamp", "expected"), [(1, 0), (0, 0x7FC00000)])
def test_clamp_of_nan(dx10_clamp, expected):
    line = f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 8, 1), {dx10_clamp}; v_max_f32 v0, v0, v0 clamp"
    assert execute(line, 0x7FC00000) == expected


@pytest.mark.parametrize(
    "line",
    [
        "v_mfma_f32_4x4x4_16b_f16 v[0:3], v[0:1], v[0:1], 0",
        "v_cubeid_f32 v0, v0, v0, v0",
        "v_add_f32 v0, v0, v0 sideways",
        "v_and_b32 v0, v0, v0 clamp",
        "v_add_f64 v[0:1], v0, v0",
        "v_add_f32 v0, v0",
        "v_mov_b32_dpp v0, v0 row_shr:1",
        "s_setreg_b32 hwreg(HW_REG_MODE), s0; v_add_f32 v0, v0, v0",
        "s_swappc_b64 s[30:31], s[4:5]",
        ".long 0x7e000280",
    ],
)
def test_what_is_not_modelled_is_refused_with_its_line(line):
    lines = line.split(";")
    with pytest.raises(Unsupported, match=r"is not modelled$") as caught:
        samebits.run(function(*lines), "0x1", target="gfx942", signature="i32(i32)")
    assert caught.value.line == len(lines) + 1


def test_every_meaning_cites_a_source():
    assert all("AMD" in meaning.source for meaning in MEANINGS.values())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("v_lshrrev_b64 v[0:1], 0, -256", 0xFFFFFF00),
        ("v_ashrrev_i64 v[0:1], 0, 0xffffff00", 2**64 - 256),
        ("v_add_f64 v[0:1], 0, 0.1", 0x3FB99999 << 32),
    ],
)
def test_a_literal_fills_64_bits_as_its_operands_type_says(line, expected):
    assert execute(line, target="gfx1100", result=64) == expected
