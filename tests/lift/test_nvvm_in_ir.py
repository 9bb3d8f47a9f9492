"""NVVM intrinsics against the PTX that llc selects for them, and inline PTX."""

import itertools
import subprocess

import numpy as np
import pytest

import samebits
from samebits.errors import InputError, Unsupported
from samebits.verify.verdicts import Proved, Refuted
from support import mpfr
from support.ptx import HEADER

TRIPLE = 'target triple = "nvptx64-nvidia-cuda"\n'
H2, B2 = "<2 x half>", "<2 x bfloat>"
# One or two of each family, by result and parameter types.
PURE = {
    "float float": "round.f floor.ftz.f saturate.f sqrt.f sqrt.rp.f rcp.approx.ftz.f fabs.f32"
    " ex2.approx.ftz.f32 lg2.approx.f sin.approx.f rsqrt.approx.f",
    "float float float": "add.rz.ftz.sat.f mul.rm.f div.full div.approx.ftz.f fmin.ftz.f"
    " fmax.nan.xorsign.abs.f",
    "double double double double": "fma.rp.d",
    "double double": "trunc.d rcp.approx.ftz.d",
    "half half half half": "fma.rn.ftz.relu.f16",
    "B2 B2 B2": "fmin.nan.bf16x2",
    "B2 B2": "neg.bf16x2 ex2.approx.ftz.v2bf16",
    "H2 float float": "ff2f16x2.rz.relu.satfinite",
    "H2 i16": "e5m2x2.to.f16x2.rn e2m1x2.to.f16x2.rn.relu",
    "i16 float float": "ff.to.e4m3x2.rn ff.to.e2m1x2.rn.satfinite ff.to.ue8m0x2.rp",
    "i16 float": "f2h.rn",
    "i32 float": "f2ui.rp.ftz f2tf32.rn",
    "i32 double": "d2i.hi d2i.rn",
    "float i64": "ull2f.rz",
    "double i32 i32": "lohi.i2d",
    "i32 i32 i32": "mulhi.i mul24.ui prmt.ecl bmsk.wrap sext.clamp",
    "i32 i32 i32 i32": "prmt sad.ui fshl.clamp.i32 idp4a.s.u fns",
}
COLLECTIVE = [
    "%r = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %x, i32 3, i32 4111)",
    "%s = call {i32, i1} @llvm.nvvm.shfl.sync.up.i32p(i32 -1, i32 %x, i32 2, i32 0)\n"
    "%k = extractvalue {i32, i1} %s, 1\n%r = zext i1 %k to i32",
    "%r = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %p)",
    "%r = call i32 @llvm.nvvm.match.any.sync.i32(i32 -1, i32 %x)",
    "%r = call i32 @llvm.nvvm.redux.sync.umax(i32 %x, i32 -1)",
    "%r = call i32 @llvm.nvvm.redux.sync.min(i32 %x, i32 -1)",
    "%r = call i32 @llvm.nvvm.barrier.cta.red.popc.aligned.all(i32 1, i1 %p)",
    "%r = call i32 @llvm.nvvm.read.ptx.sreg.lanemask.gt()",
    "%o = call i32 @llvm.nvvm.atomic.max.gen.i.cta.i32.p0(ptr %at, i32 1)\n%r = load i32, ptr %at",
]


def llc(tool, text):
    command = [tool("llc-22"), "-mcpu=sm_100a", "-mattr=+ptx88"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def caller(name, types, function="f"):
    result, *parameters = (each.replace("H2", H2).replace("B2", B2) for each in types.split())
    arguments = ", ".join(f"{type} %a{n}" for n, type in enumerate(parameters))
    return (
        f"declare {result} @llvm.nvvm.{name}({', '.join(parameters)})\n"
        f"define {result} @{function}({arguments}) {{\n"
        f"  %r = call {result} @llvm.nvvm.{name}({arguments})\n  ret {result} %r\n}}\n"
    )


def test_intrinsics_mean_what_llc_selects(tool):
    pairs = [(name, types) for types, names in PURE.items() for name in names.split()]
    text = TRIPLE + "".join(caller(name, types, name.replace(".", "_")) for name, types in pairs)
    assembly = llc(tool, text)
    assert isinstance(samebits.check(text, assembly).verdict, Proved)
    swapped = assembly.replace("mul.rm.f32", "mul.rp.f32")
    assert isinstance(samebits.check(text, swapped, function="mul_rm_f").verdict, Refuted)


def test_collective_intrinsics_mean_what_llc_selects(tool):
    text = TRIPLE + "".join(
        f"""define ptx_kernel void @k{number}(ptr %data) {{
          %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          %at = getelementptr i32, ptr %data, i32 %i
          %x = load i32, ptr %at
          %p = icmp sgt i32 %x, 0
          {body}
          store i32 %r, ptr %at
          ret void\n}}\n"""
        for number, body in enumerate(COLLECTIVE)
    )
    assembly, data = llc(tool, text), np.random.default_rng(0).integers(-3, 4, 64, np.int32)
    for number, body in enumerate(COLLECTIVE):
        ir, ptx = (
            samebits.run(each, data, function=f"k{number}", grid=1, block=64).buffers[0].tolist()
            for each in (text, assembly)
        )
        assert ir == ptx != data.tolist(), body


@pytest.mark.parametrize(
    ("rounding", "sat", "narrow"),
    list(itertools.product(("rn", "rz", "rm", "rp"), ("", ".sat"), ("f16", "bf16"))),
)
def test_mixed_precision_fma_which_llvm_22_lacks(rounding, sat, narrow):
    name = f"fma.{rounding}{sat}.{'h' if narrow == 'f16' else 'bf'}.f"
    type = mpfr.LLVM_TYPES[narrow]
    a, b, _ = mpfr.operands(narrow, 3, 100)
    c = mpfr.operands("f32", 3, 100)[2]

    def oracle(a, b, c):
        wide = (mpfr.convert(narrow, "f32", each) for each in (a, b))
        direction = {"rm": "rd", "rp": "ru"}.get(rounding, rounding)
        total = mpfr.compute("fma", "f32", *wide, c, rounding=direction)
        value = mpfr.to_float("f32", total)
        return mpfr.from_value("f32", min(value, 1.0) if value > 0 else 0.0) if sat else total

    run = samebits.run(TRIPLE + caller(name, f"float {type} {type} float"), a, b, c)
    assert not mpfr.mismatches("f32", run.bits, oracle, a, b, c)


def with_asm(template, constraints, arguments="i32 %a, i32 %b"):
    return f"""{TRIPLE}define i32 @f(i32 %a, i32 %b) {{
      %r = call i32 asm "{template}", "{constraints}"({arguments})
      ret i32 %r\n}}"""


@pytest.mark.parametrize(
    ("template", "constraints", "arguments", "wanted"),
    [
        ("sub.s32 $0, $1, ${2};", "=r,r,r,~{memory}", "i32 %a, i32 %b", 7),
        ("mad.lo.s32 $0, $0, $2, $3;", "=r,0,n,r", "i32 %a, i32 -2, i32 %b", 2**32 - 17),
        ("", "=r,0", "i32 %b", 3),
        ("$( .reg .pred p; setp.gt.s32 p, $1, $2; selp.b32 $0, 1, 2, p; $)", "=r,r,r", None, 1),
        ("mov.b32 $0, 5; @$1 mov.b32 $0, {$2, $2};", "=r,b,h", "i1 true, half 1.0", 0x3C00_3C00),
        (
            "{ .reg .pred p; mov.b32 $0, $1; $$L${:uid}: sub.s32 $0, $0, $2;"
            " setp.ge.s32 p, $0, $2; @p bra $$L${:uid}; }",
            "=&r,r,r",
            None,
            1,
        ),
    ],
)
def test_inline_ptx(template, constraints, arguments, wanted):
    text = with_asm(template, constraints, arguments or "i32 %a, i32 %b")
    assert samebits.run(text, 10, 3).bits == wanted


def test_the_carry_lasts_from_one_asm_to_the_next():
    text = f"""{TRIPLE}define i32 @f(i32 %a, i32 %b) {{
      %low = call i32 asm sideeffect "add.cc.u32 $0, $1, $2;", "=r,r,r"(i32 %a, i32 %b)
      %mid = call i32 asm sideeffect "addc.cc.u32 $0, $1, 0;", "=r,r"(i32 %a)
      %top = call i32 asm sideeffect "addc.u32 $0, $1, 7;", "=r,r"(i32 %mid)
      ret i32 %top\n}}"""
    assert [samebits.run(text, -1, b).bits for b in (0, 1)] == [6, 8]


@pytest.mark.parametrize(
    ("template", "error", "message"),
    [
        ("mov.u32 $0, %smid;", Unsupported, "%smid"),
        ("movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", Unsupported, "movmatrix"),
        ("ret;", Unsupported, "ret in inline asm"),
        ("add.s32 $0, $1, $7;", InputError, r"no operand \$7"),
        ("add.s32 $0, $1 $2;", InputError, "in inline asm: expected"),
    ],
)
def test_inline_ptx_faults_name_the_line_of_the_call(template, error, message):
    with pytest.raises(error, match=message) as raised:
        samebits.run(with_asm(template, "=r,r,r"), 1, 2)
    assert raised.value.line == 3


@pytest.mark.parametrize(
    ("flags", "instructions", "verdict"),
    [
        ("", "mul.rn.f32 m, a, b; sub.f32 d, c, m;", Proved),
        ("", "mul.f32 m, a, b; sub.f32 d, c, m;", Refuted),
        ("contract", "mul.f32 m, a, b; sub.f32 d, c, m;", Proved),
        ("contract", "mul.f32 m, a, b; neg.f32 m, m; add.f32 d, m, c;", Proved),
        ("contract", "mul.f32 m, a, b; sub.f32 d, m, c;", Refuted),
    ],
)
def test_what_ptxas_may_fuse_must_be_allowed(flags, instructions, verdict):
    ir = f"""define float @f(float %a, float %b, float %c) {{
      %m = fmul {flags} float %a, %b
      %r = fsub {flags} float %c, %m
      ret float %r\n}}"""
    head = ".func (.reg .f32 d) f(.reg .f32 a, .reg .f32 b, .reg .f32 c)"
    found = samebits.check(ir, f"{HEADER}{head} {{ .reg .f32 m; {instructions} }}").verdict
    assert isinstance(found, verdict)
    assert flags or ("ptxas may fuse" in str(found)) == (verdict is Refuted)
