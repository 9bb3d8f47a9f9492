"""Device functions and inline asm: llc's right code passes, and wrong code is refuted."""

import tomllib
from pathlib import Path

import pytest

import samebits
from samebits.lift import amdgcn
from samebits.terms import Op, walk
from support import mpfr
from support.amdgcn import function, llc

CASES = Path(__file__).parents[1] / "data" / "cases"
TARGETS = ["gfx803", "gfx900", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]


def verdict(source, assembly, **options):
    return samebits.check(source, assembly, effort="quick", **options).verdict


@pytest.mark.parametrize("folder", sorted(CASES.glob("amd-*")), ids=lambda path: path.name)
def test_the_faulty_cases_give_their_observed_bits_and_are_refuted(folder):
    case = tomllib.loads((folder / "case.toml").read_text())
    bits, observed = samebits.run(folder / "wrong.s", *case["args"]).bits, int(case["observed"], 16)
    assert bits == observed or mpfr.same("f32", bits, observed)
    assert verdict(folder / "input.ll", folder / "wrong.s").word == "refuted"


WIDE = ", ".join(f"float %x{n}" for n in range(34))
RIGHT = f"""
define float @divide(float %a, float %b) {{
  %n = call float @llvm.fabs.f32(float %a)
  %r = fdiv float %n, %b
  ret float %r
}}
define float @flushing(float %a, float %b) "denormal-fp-math"="preserve-sign" {{
  %r = fdiv float %a, %b
  ret float %r
}}
define <3 x half> @roots(<3 x half> %a, <3 x half> %b) {{
  %q = fdiv <3 x half> %a, %b
  %r = call <3 x half> @llvm.sqrt.v3f16(<3 x half> %q)
  ret <3 x half> %r
}}
define i64 @quotient(i64 %a, i64 %b) {{
  %r = sdiv i64 %a, %b
  ret i64 %r
}}
define {{half, half, i8}} @conventions(
    {{half, half}} %s, <2 x i8> %v, i16 signext %n, i32 inreg %u) {{
  %low = extractvalue {{half, half}} %s, 1
  %byte = extractelement <2 x i8> %v, i32 1
  %wide = sext i16 %n to i32
  %sum = add i32 %wide, %u
  %top = lshr i32 %sum, 16
  %bits = trunc i32 %top to i16
  %high = bitcast i16 %bits to half
  %r0 = insertvalue {{half, half, i8}} poison, half %low, 0
  %r1 = insertvalue {{half, half, i8}} %r0, half %high, 1
  %r2 = insertvalue {{half, half, i8}} %r1, i8 %byte, 2
  ret {{half, half, i8}} %r2
}}
define float @stacked({WIDE}) noinline {{
  %d = fsub float %x33, %x30
  %r = fmul float %d, %x31
  ret float %r
}}
define float @calls(float %a, float %b) {{
  %r = call float @stacked({"float 0.0, " * 30}float %a, float 3.0, float 0.0, float %b)
  %s = fadd float %r, %a
  ret float %s
}}
define float @loops(float %a, i32 %n) {{
entry:
  %count = and i32 %n, 3
  br label %again
again:
  %i = phi i32 [0, %entry], [%next, %again]
  %x = phi float [%a, %entry], [%y, %again]
  %y = fmul float %x, %a
  %next = add i32 %i, 1
  %more = icmp ule i32 %next, %count
  br i1 %more, label %again, label %done
done:
  ret float %y
}}
"""


@pytest.mark.parametrize("target", TARGETS)
def test_llcs_right_code_raises_no_alarm(tool, target):
    found = verdict(RIGHT, llc(tool("llc-22"), RIGHT, target))
    assert found.word in ("proved", "tested"), found


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("v_fma_f32 v5, -", "v_fma_f32 v5, "),
        ("v_div_fixup_f32 v0, v2, v1, |v0|", "v_div_fixup_f32 v0, v2, |v0|, v1"),
        ("v_div_fmas_f32", "v_fma_f32"),
        ("v_and_b32_e32 v2, 0x7fffffff", "v_and_b32_e32 v2, 0x7ffffffe"),
    ],
)
def test_a_damaged_division_macro_is_not_taken_for_a_division(tool, right, wrong):
    assembly = llc(tool("llc-22"), RIGHT, "gfx90a")
    found = verdict(RIGHT, assembly, function="divide")
    assert found.word == "proved"
    assert any("division macro" in assumption for assumption in found.assumptions)
    assert right in assembly
    assert verdict(RIGHT, assembly.replace(right, wrong), function="divide").word == "refuted"


def test_code_that_trusts_the_bits_above_a_narrow_argument_is_refuted():
    source = "define i32 @f(i16 {} %a) {{\n %r = zext i16 %a to i32\n ret i32 %r\n}}"
    assert verdict(source.format("zeroext"), function(), target="gfx900").word == "proved"
    assert verdict(source.format(""), function(), target="gfx900").word == "refuted"


@pytest.mark.parametrize("every_reading", [False, True])
def test_disputed_behaviour_is_an_assumption_or_a_choice(every_reading):
    text = '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n' + function(
        "v_fma_mixlo_f16 v0, v0, v1, v2"
    )
    program = amdgcn.lift(text, every_reading=every_reading)
    steps = [step for block in program.functions["f"].blocks for step in block.steps if step.text]
    terms = walk(value for step in steps for _, value in step.assignments)
    assert any(term.op is Op.CHOICE for term in terms) == every_reading
    assert bool(program.assumptions) != every_reading


def pair(source, template, constraints):
    header = "(<2 x half> %a, <2 x half> %b)"
    return f"""
    define <2 x half> @src{header} {{\n{source}\n ret <2 x half> %r\n}}
    define <2 x half> @tgt{header} {{
      %r = call <2 x half> asm "{template}", "{constraints}"{header}
      ret <2 x half> %r
    }}"""


HIGH_FLOOR = """%f = call <2 x half> @llvm.floor.v2f16(<2 x half> %a)
    %r = shufflevector <2 x half> %b, <2 x half> %f, <2 x i32> <i32 0, i32 3>"""
HIGH_FMA = """%x = fpext <2 x half> %a to <2 x float>
    %y = fpext <2 x half> %b to <2 x float>
    %z = shufflevector <2 x float> %x, <2 x float> %x, <2 x i32> zeroinitializer
    %w = call <2 x float> @llvm.fma.v2f32(<2 x float> %x, <2 x float> %y, <2 x float> %z)
    %f = fptrunc <2 x float> %w to <2 x half>
    %r = shufflevector <2 x half> %b, <2 x half> %f, <2 x i32> <i32 0, i32 3>"""
SUM = "%r = fadd <2 x half> %a, %b"
SDWA = "v_floor_f16_sdwa $0, $1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1"
TWO_STEPS = r"v_mov_b32 $0, $1\0Av_pk_add_f16 $0, $0, $2"


@pytest.mark.parametrize(
    ("source", "template", "constraints", "word"),
    [
        (HIGH_FLOOR, SDWA, "=v,v,0", "proved"),
        (HIGH_FLOOR, SDWA, "=v,v,v", "refuted"),
        (HIGH_FLOOR, SDWA.replace("PRESERVE", "PAD"), "=v,v,0", "refuted"),
        (
            HIGH_FMA,
            "v_fma_mixhi_f16 $0, $1, $2, $1 op_sel:[1,1,0] op_sel_hi:[1,1,1]",
            "=v,v,0",
            "refuted",
        ),
        (SUM, TWO_STEPS, "=&v,v,v", "proved"),
        (SUM, TWO_STEPS, "=v,v,v", "unsupported"),
        (SUM, r"v_cmp_o_f32 vcc, $1, $1\0Av_pk_add_f16 $0, $1, $2", "=v,v,v,~{vcc}", "proved"),
        (SUM, r"v_cmp_o_f32 vcc, $1, $1\0Av_pk_add_f16 $0, $1, $2", "=v,v,v", "unsupported"),
    ],
)
def test_inline_asm(source, template, constraints, word):
    assert samebits.prove(pair(source, template, constraints), target="gfx942").verdict.word == word


@pytest.mark.parametrize("target", ["gfx900", "gfx942", "gfx1100", "gfx1201"])
@pytest.mark.parametrize(
    "index", ["workitem.id.x", "workitem.id.z", "workgroup.id.x", "workgroup.id.z"]
)
def test_a_function_reads_its_indices_from_the_registers_of_the_convention(tool, target, index):
    source = "define i32 @f() {{\n %r = call i32 @llvm.amdgcn.{}()\n ret i32 %r\n}}"
    assembly = llc(tool("llc-22"), source.format(index), target)
    assert verdict(source.format(index), assembly).word in ("proved", "tested")
    assert verdict(source.format(index[:-1] + "y"), assembly).word == "refuted"
