"""Faults of AMDGCN code that one lane's result does not show."""

import pytest

import samebits
from samebits.asm.amdgcn.waits import audit
from samebits.verify.verdicts import Proved, Refuted, Unsupported
from support.amdgcn import function

ADD = "define float @f(float %a, float %b) {\n  %r = fadd float %a, %b\n  ret float %r\n}"
LARGER = """define float @f(float %a, float %b) {
  %less = fcmp olt float %a, %b
  %r = select i1 %less, float %b, float %a
  ret float %r
}"""
SUM = "v_add_f32 v0, v0, v1"
LESS = "v_cmp_lt_f32 vcc, v0, v1"


def verdict(source, lines):
    return samebits.check(source, function(*lines.split(";")), target="gfx90a").verdict


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("v_mov_b32 v39, 0", Proved),
        ("v_mov_b32 v40, 0", Refuted),
        ("v_mov_b32 v2, v40;v_mov_b32 v40, 0;v_mov_b32 v40, v2", Proved),
        ("s_mov_b32 s34, 0", Refuted),
        ("s_mov_b32 s30, 0", Refuted),
        ("s_mov_b32 s4, s30;s_mov_b32 s30, 0;s_mov_b32 s30, s4", Proved),
        ("s_add_u32 s32, s32, 16", Refuted),
        ("s_mov_b64 exec, 0", Refuted),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3", Refuted),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0", Proved),
    ],
)
def test_a_function_hands_back_its_callers_state(after, expected):
    assert isinstance(verdict(ADD, f"{SUM};{after}"), expected)


@pytest.mark.parametrize(
    ("source", "lines", "expected"),
    [
        (ADD, f"s_mov_b64 exec, 1;{SUM};s_mov_b64 exec, -1", Unsupported),
        (ADD, "v_readfirstlane_b32 s4, v1;v_add_f32 v0, s4, v0", Unsupported),
        (ADD, f"v_mov_b32 v2, 1;v_readfirstlane_b32 s4, v2;{SUM}", Proved),
        (LARGER, f"{LESS};v_cndmask_b32 v0, v0, v1, vcc", Proved),
        (LARGER, f"{LESS};s_mov_b32 vcc_hi, 0;v_cndmask_b32 v0, v0, v1, vcc", Unsupported),
        (LARGER, f"{LESS};s_cbranch_vccz .L1;v_mov_b32 v0, v1;.L1:", Unsupported),
    ],
)
def test_code_that_is_right_for_one_lane_only_is_not_proved(source, lines, expected):
    assert isinstance(verdict(source, lines), expected)


@pytest.mark.parametrize(("reloaded", "expected"), [("v2", Proved), ("v3", Unsupported)])
def test_spilled_lanes_that_move_raise_no_false_alarm(reloaded, expected):
    spill = "v_writelane_b32 v2, exec_lo, 0;v_mov_b32 v3, v2"
    lines = f"{spill};v_readlane_b32 s4, {reloaded}, 0;s_mov_b32 exec_lo, s4;{SUM}"
    assert isinstance(verdict(ADD, lines), expected)


LOADS = "global_load_dword v2, v[0:1], off;global_load_dword v3, v[0:1], off"
STORE = "global_load_dword v2, v[0:1], off;global_store_dword v[0:1], v4, off"
SCALAR = "s_load_dword s4, s[0:1], 0;s_load_dword s5, s[0:1], 4"


@pytest.mark.parametrize(
    ("target", "lines", "remedy"),
    [
        ("gfx90a", f"{LOADS};s_waitcnt vmcnt(1);v_mov_b32 v0, v2", None),
        ("gfx90a", f"{LOADS};s_waitcnt vmcnt(1);v_mov_b32 v0, v3", "s_waitcnt vmcnt(0)"),
        ("gfx90a", f"{LOADS};s_waitcnt lgkmcnt(0);v_mov_b32 v0, v2", "s_waitcnt vmcnt(1)"),
        (
            "gfx90a",
            f"{LOADS};s_cbranch_scc1 .L1;s_waitcnt vmcnt(0);.L1:;v_mov_b32 v0, v3",
            "s_waitcnt vmcnt(0)",
        ),
        ("gfx90a", f"{STORE};s_waitcnt vmcnt(1);v_mov_b32 v0, v2", None),
        ("gfx1030", f"{STORE};s_waitcnt vmcnt(1);v_mov_b32 v0, v2", "s_waitcnt vmcnt(0)"),
        ("gfx90a", f"{SCALAR};s_waitcnt lgkmcnt(1);v_mov_b32 v0, s4", "s_waitcnt lgkmcnt(0)"),
        ("gfx1201", "ds_load_b32 v2, v0;s_wait_loadcnt_dscnt 0x100;v_mov_b32 v0, v2", None),
        (
            "gfx1201",
            "ds_load_b32 v2, v0;s_wait_loadcnt_dscnt 0x1;v_mov_b32 v0, v2",
            "s_wait_dscnt 0",
        ),
    ],
)
def test_a_load_must_arrive_before_it_is_read(target, lines, remedy):
    found = audit(function(*lines.split(";"), "s_waitcnt 0"), target)
    assert [wait.remedy for wait in found] == ([(remedy,)] if remedy else [])


@pytest.mark.parametrize(("last", "bits"), [("s_nop 0", 0x4_00000003), ("v_or_b32 v0, v0, v1", 7)])
def test_a_guessed_result_takes_in_the_registers_that_nothing_reads(last, bits):
    code = function("v_add_u32 v0, 2, v0", "v_add_u32 v1, 2, v1", last)
    assert samebits.run(code, 1, 2, target="gfx90a").bits == bits


def test_a_run_lists_only_what_its_own_function_assumes():
    code = function(SUM) + "\n" + function("v_rcp_f16 v0, v0").replace("f:", "g:")
    assert not samebits.run(code, 1, 2, target="gfx90a", function="f").assumptions
    assert samebits.run(code, 1, target="gfx90a", function="g").assumptions


def test_a_decimal_is_refused_where_the_code_does_not_show_its_type():
    negate = function("v_xor_b32 v0, 0x8000, v0")
    with pytest.raises(samebits.InputError, match="0x bits or a signature"):
        samebits.run(negate, "1.5", target="gfx90a")
    assert samebits.run(negate, "1.5", target="gfx90a", signature="half(half)").bits == 0xBE00
