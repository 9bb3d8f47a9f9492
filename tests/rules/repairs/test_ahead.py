"""The back end inlines and follows constants before it errs, so the repairs come after that."""

import pytest

import samebits
from benchmarks.hunt.compilers import through_llc, through_us
from support.rewriting import assert_right

# LLVM takes 0 - x for -x on AMD. Each case makes %zero in its own way.
NEGATION = """\
{outside}
define float @f(float %a, float %b, i32 %n) {{
e:
  {inside}
  %m = fmul float %a, %b
  %d = fsub float %zero, %m
  %r = fmul float %d, %a
  ret float %r
}}
"""
PICK = "%zero = select i1 %c, float 0.0, float %b"


@pytest.mark.parametrize(
    ("outside", "inside"),
    [
        (
            "define internal float @g(float %x) alwaysinline {\nret float %x\n}",
            "%zero = call float @g(float 0.0)",
        ),
        ("@k = addrspace(4) constant float 0.0", "%zero = load float, ptr addrspace(4) @k"),
        ("", f"%low = and i32 %n, 255\n%c = icmp ult i32 %low, 300\n{PICK}"),
        ("", f"%c = icmp uge i32 %n, 0\n{PICK}"),
        (
            "",
            "br i1 true, label %j, label %o\no:\nbr label %j\n"
            "j:\n%zero = phi float [ 0.0, %e ], [ %b, %o ]",
        ),
    ],
)
def test_plain_llvm_errs_and_we_do_not(outside, inside, tool):
    tool("llc-22")
    source = NEGATION.format(outside=outside, inside=inside)
    ours, theirs = (
        samebits.run(compiler(source, "gfx942"), 1.0, 0.0, 7, signature="float(float, float, i32)")
        for compiler in (through_us, through_llc)
    )
    assert (ours.bits, theirs.bits) == (0, 0x80000000)


def test_inlining_makes_no_fusion_and_loses_no_flush():
    flush = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'
    source = f"""\
define internal float @times(float %a, float %b) alwaysinline {flush} {{
  %p = fmul contract float %a, %b
  ret float %p
}}
define float @sum(float %a, float %b) {flush} {{
  %p = call float @times(float %a, float %b)
  %r = fadd contract float %p, %b
  ret float %r
}}
define float @same(float %a) {flush} {{
  %r = call float @times(float %a, float 1.0)
  ret float %r
}}"""
    assert_right(source, "gfx942")


def test_text_in_which_nothing_folds_is_kept():
    source = NEGATION.format(outside="", inside=f"%c = icmp ult i32 %n, 300\n{PICK}")
    source = source.replace("e:", "e:\n  %low = and i32 %n, 255\n  %more = add i32 %low, 1")
    assert "%more = add i32" in samebits.compile(source, "sm_90", emit="llvm").text


@pytest.mark.parametrize(("type", "bits"), [("half", 0xBC00), ("bfloat", 0xBF80)])
def test_a_variable_may_be_one_narrow_float(type, bits):
    source = (
        f"@v = addrspace(1) global {type} -1.0\n"
        "define i16 @f() {\n%r = load i16, ptr addrspace(1) @v\nret i16 %r\n}"
    )
    assert samebits.run(samebits.compile(source, "sm_80").text).bits == bits


@pytest.mark.parametrize("optimize", [False, True])
def test_nothing_is_inlined_into_a_strict_function(optimize):
    source = """\
define internal double @root(double %x) alwaysinline {
  %r = call double @llvm.sqrt.f64(double %x)
  ret double %r
}
define double @f(double %x) strictfp {
  %r = call double @root(double %x) strictfp
  ret double %r
}"""
    assembly = samebits.compile(source, "gfx942", optimize=optimize).text
    assert samebits.run(assembly, 6.25, function="f", signature="double(double)").value == 2.5


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_a_routine_that_we_add_is_no_second_function_to_choose_from(target):
    source = "define float @f(float %a, float %b) {\n%r = frem float %a, %b\nret float %r\n}"
    assembly = samebits.compile(source, target).text
    assert samebits.run(assembly, "0x40f00000", "0x40000000").bits == 0x3FC00000  # 7.5 % 2
