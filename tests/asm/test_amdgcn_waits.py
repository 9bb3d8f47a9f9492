"""The audit's oracle is llc: it must accept llc's code, and miss the waits that llc wrote."""

import re

import pytest

from samebits.asm.amdgcn.waits import audit, insert_waits, insert_waits_for_inline_asm
from support.amdgcn import llc

SDWA = "v_floor_f16_sdwa v0, v1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1"


def missing(target, *lines):
    return [(wait.line, wait.missing) for wait in audit("\n".join(lines), target)]


@pytest.mark.parametrize(
    ("first", "second", "on_gfx90a", "on_gfx942"),
    [
        ("v_rcp_f32 v0, v1", "v_add_f32 v2, v0, v0", 0, 1),
        ("v_rcp_f32 v0, v1", "v_sqrt_f32 v2, v0", 0, 0),
        ("v_rcp_f32 v0, v1", "v_add_f32 v2, v1, v1", 0, 0),
        ("v_rcp_f32 v0, v1", "v_fmac_f32 v0, v1, v1", 0, 1),
        (SDWA, "v_mov_b32 v2, v0", 0, 1),
        (SDWA, "global_store_dword v[2:3], v0, off", 0, 0),
        ("v_fma_f16 v0, v1, v2, v3 op_sel:[0,0,0,1]", "v_mov_b32 v2, v0", 0, 1),
        ("v_fma_f16 v0, v1, v2, v3 op_sel:[0,0,1,0]", "v_mov_b32 v2, v0", 0, 0),
        ("v_cmp_o_f32 vcc, v0, v0", "v_cndmask_b32 v0, v1, v2, vcc", 0, 2),
        ("v_cmp_o_f32 vcc, v0, v0", "v_div_fmas_f32 v0, v1, v2, v3", 4, 4),
        ("v_readfirstlane_b32 s0, v0", "global_load_dword v0, v1, s[0:1]", 5, 5),
        ("v_mov_b32 v0, 0", "v_mov_b32_dpp v1, v0 row_shr:1", 2, 2),
        ("global_store_dwordx4 v[0:1], v[4:7], off", "v_mov_b32 v5, 0", 1, 2),
        ("global_store_dwordx2 v[0:1], v[4:5], off", "v_mov_b32 v5, 0", 0, 0),
    ],
)
def test_pairs_from_the_manuals(first, second, on_gfx90a, on_gfx942):
    for target, count in (("gfx90a", on_gfx90a), ("gfx942", on_gfx942)):
        assert missing(target, first, second) == ([(2, count)] if count else [])
        if count:
            assert not missing(target, first, f"s_nop {count - 1}", second)


def test_hazards_are_followed_around_a_loop():
    loop = ["top: v_div_fmas_f32 v0, v1, v2, v3", "v_cmp_o_f32 vcc, v0, v0", "s_cbranch_scc1 top"]
    assert missing("gfx900", *loop) == [(1, 3)]
    assert insert_waits("\n".join(loop), "gfx900").startswith("top: s_nop 2\n\tv_div_fmas")
    assert not missing("gfx900", loop[1], "s_endpgm", loop[0])


def test_one_wait_serves_the_instructions_after_it():
    select = "v_cndmask_b32 v0, v1, v2, vcc"
    assert missing("gfx942", "v_cmp_o_f32 vcc, v0, v0", select, select) == [(2, 2)]


def test_gfx11_drains_after_a_transcendental():
    text = "v_rcp_f32 v0, v1\nv_add_f32 v2, v0, v0\nv_add_f32 v3, v0, v0"
    assert insert_waits(text, "gfx1100").count("s_waitcnt_depctr") == 1
    assert not audit(insert_waits(text, "gfx1100"), "gfx1100")
    assert not audit(text, "gfx1201")


MATRIX = [
    ("f32.4x4x4f16", "<4 x half>", "<4 x float>"),
    ("f32.16x16x16f16", "<4 x half>", "<4 x float>"),
    ("f32.16x16x4f16", "<4 x half>", "<16 x float>"),
    ("f32.32x32x8f16", "<4 x half>", "<16 x float>"),
    ("f32.32x32x4f16", "<4 x half>", "<32 x float>"),
    ("f32.32x32x8bf16.1k", "<4 x i16>", "<16 x float>"),
    ("f32.16x16x4f32", "float", "<4 x float>"),
    ("f32.32x32x2f32", "float", "<16 x float>"),
    ("f64.16x16x4f64", "double", "<4 x double>"),
]


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950"])
def test_waits_after_matrix_instructions_equal_llcs(tool, target):
    source = "".join(
        f"define {c} @f{n}({a} %a, {a} %b, {c} %c) {{\n"
        f"  %m = call {c} @llvm.amdgcn.mfma.{name}({a} %a, {a} %b, {c} %c, i32 0, i32 0, i32 0)\n"
        f"  %r = fadd {c} %m, %m\n  ret {c} %r\n}}\n"
        for n, (name, a, c) in enumerate(MATRIX)
    )
    assembly = llc(tool("llc-22"), source, target)
    assert not audit(assembly)

    def waits(text):
        after = re.findall(r"v_mfma.*\n((?:\s*s_nop \d+\n)*)", text)
        return [sum(int(count) + 1 for count in re.findall(r"\d+", nops)) for nops in after]

    stripped = re.sub(r"\ts_nop \d+\n", "", assembly)
    assert waits(insert_waits(stripped)) == waits(assembly) != waits(stripped)


def test_the_wait_that_llvm_misses_before_inline_asm_is_found(tool):
    source = """define float @f(float %x) {
      %r = call float @llvm.amdgcn.rcp.f32(float %x)
      %s = call float asm "v_add_f32 $0, $1, $1", "=v,v"(float %r)
      ret float %s
    }"""
    (wait,) = audit(llc(tool("llc-22"), source, "gfx942"))
    assert wait.instruction.inline
    assert "transcendental" in str(wait)


FAR = "\tv_mov_b32 v9, v8\n" * 30
RCP, USE = "\tv_rcp_f32 v0, v1\n", "\tv_add_f32 v2, v0, v0\n"


def inline(code):
    return f"\t;;#ASMSTART\n{code}\t;;#ASMEND\n"


@pytest.mark.parametrize(
    ("target", "code", "wait"),
    [
        ("gfx942", RCP + "\t.loc 1 2 3\n.Ltmp0:\n" + inline(USE), "s_nop 0"),
        ("gfx942", inline(RCP) + USE, "s_nop 0"),
        ("gfx942", RCP + inline("") + USE, "s_nop 0"),
        (
            "gfx900",
            f".LBB0_1:\n\tv_div_fmas_f32 v0, v1, v2, v3\n{FAR}"
            + inline("\tv_cmp_eq_f32 vcc, v1, v2\n")
            + "\ts_cbranch_scc1 .LBB0_1\n",
            "s_nop 2",
        ),
        ("gfx1100", RCP + "\ts_mov_b32 s0, 0\n" * 30 + inline(USE), "s_waitcnt_depctr 0xfff"),
        ("gfx942", inline(RCP) + FAR + inline(USE), None),
        ("gfx1201", RCP + inline(USE), None),
    ],
)
def test_an_excerpt_around_inline_asm_shows_its_hazards(target, code, wait):
    text = f"f:\n{FAR}{code}{FAR}\ts_endpgm\n"
    mended = insert_waits_for_inline_asm(text, target)
    assert re.findall(r"s_(?:nop|waitcnt_depctr) \w+", mended) == [wait] * bool(wait)
    assert mended == insert_waits(text, target)
