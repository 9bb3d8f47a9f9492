"""Next to each fault is code that cannot have it, which no repair may touch."""

import pytest

import samebits
from benchmarks.hunt.faults import FAULTS, Fault

REPAIRS = {name for fault in FAULTS for name in fault.rules.split()}
F, FF, BB = "float(float)", "float(float, float)", "bfloat(bfloat, bfloat)"
TO_HALF = "%r = fptrunc float %m to half"

NEAR_MISSES = [
    ("sm_80", FF, "%n = fneg float %a; %r = fmul float %n, %b"),
    ("sm_80", FF, "%s = fadd float %a, %b; %r = fneg float %s"),
    ("sm_80", F, "%r = fneg nnan float %a"),
    ("sm_80", FF, "%r = call float @llvm.copysign(float %a, float %b)"),
    ("sm_80", F, "%c = fcmp ogt float %a, 0.0; %r = select i1 %c, float %a, float 0.0"),
    ("sm_80", F, "%c = fcmp olt float %a, 0.0; %r = select nsz i1 %c, float %a, float 0.0"),
    ("sm_80", FF, "%c = fcmp olt float %a, %b; %r = select i1 %c, float %a, float %b"),
    ("sm_80", "bfloat(i32)", "%n = and i32 %a, 65535; %r = sitofp i32 %n to bfloat"),
    ("sm_90", "bfloat(i32)", "%r = sitofp i32 %a to bfloat"),
    ("sm_80", F, "%r = call float @llvm.powi(float %a, i32 3)"),
    ("sm_80", "half(half, half)", "%r = fadd half %a, %b", "flush"),
    ("sm_90", BB, "%r = fadd bfloat %a, %b", "flush-f32"),
    ("sm_90", F, "%n = call float @llvm.fabs(float %a); %r = fadd float %n, 1.0", "flush-f32"),
    (
        "sm_90",
        F,
        "%l = call float @llvm.maxnum(float %a, float 0.0); "
        "%r = call float @llvm.minnum(float %l, float 1.0)",
        "flush-f32",
    ),
    ("sm_90", F, "%r = fadd float %a, 0.0", "flush-f32"),
    (
        "sm_90",
        "bfloat(float)",
        "%m = call float @llvm.maxnum(float %a, float 0.0); %r = fptrunc float %m to bfloat",
        "flush-f32",
    ),
    ("gfx942", FF, "%r = fmul float %a, %b", "flush"),
    ("gfx90a", FF, "%s = fadd float %a, 1.0; %r = fmul float %s, %b", "flush"),
    ("gfx90a", FF, "%s = fadd ninf float %a, 1.0; %r = fmul float %s, %b"),
    ("gfx942", FF, "%n = fneg float %a; %f = call float @llvm.floor(float %n); %r = fneg float %f"),
    ("sm_80", FF, "%s = call nsz float @llvm.sqrt(float %a); %r = fdiv float %b, %s"),
    (
        "gfx942",
        "float(<2 x float>)",
        "%x = extractelement <2 x float> %a, i32 0; %y = extractelement <2 x float> %a, i32 1; "
        "%r = call float @llvm.maxnum(float %x, float %y)",
        "flush-f32",
    ),
    (
        "gfx950",
        "float(bfloat, float, float)",
        "%w = fpext bfloat %a to float; %m = call float @llvm.maxnum(float %w, float %b); "
        "%r = call float @llvm.minnum(float %m, float %c)",
    ),
    ("gfx942", FF, "%r = frem float %a, %b"),
    ("gfx942", FF, "%n = fsub nsz float 0.0, %a; %r = fmul float %n, %b"),
    ("gfx942", FF, "%c = fcmp une float %a, 3.0; %r = select i1 %c, float %b, float 3.0"),
    ("gfx942", "half(float)", f"%m = fmul float %a, %a; {TO_HALF}"),
    ("gfx942", "half(float)", f"%m = fdiv float %a, 3.0; {TO_HALF}"),
    ("gfx900", "half(float, float)", f"%m = fmul float %a, %b; {TO_HALF}"),
    ("gfx942", "half(half, i16)", "%r = call half @llvm.ldexp(half %a, i16 %b)"),
]


@pytest.mark.parametrize("code", NEAR_MISSES, ids=lambda code: f"{code[0]} {code[2]}")
def test_no_repair_fires(code):
    program = Fault("", *code).program
    remarks = samebits.compile(program.text, program.target, remarks=True).remarks
    assert not REPAIRS & {remark.rule for remark in remarks if remark.fired}
