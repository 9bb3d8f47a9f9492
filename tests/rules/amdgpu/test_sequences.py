"""Division, roots, roundings, minima and maxima: fewer instructions, and the same bits."""

import pytest

import samebits
from samebits.codegen.binary import assemble
from support import mpfr
from support.amd_rules import calling, kernel, ours, plain
from support.llvm_ir import run
from support.rewriting import FLUSH_F32, assert_right, constant, fired, lanewise, rewritten

TARGETS = ["gfx803", "gfx900", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]
ROUNDINGS = ["floor", "ceil", "trunc", "rint", "nearbyint", "roundeven", "round"]
LIMITS = ["minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"]
MAGNITUDE = calling("fabs", result="%m")
EVERYTHING = (
    "%s = fdiv $T %a, %b; %t = fdiv $T %s, splat (ELEMENT 3.0);"
    + calling("sqrt", "%t", "%u")
    + calling("maxnum", "%c %b", "%v")
    + calling("maximum", "%u %v")
)


def is_cheaper(body, element, target="gfx942", lanes=8, **shape):
    text = kernel(body, element, lanes, **shape)
    assert_right(lanewise(body, element, lanes if lanes < 4 or "splat" in body else 2), target)
    return ours(text, target).instructions < plain(text, target).instructions


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("element", ["half", "bfloat"])
def test_every_generation_gains_and_assembles(element, target, tool):
    tool("llvm-mc-22")
    for lanes in (1, 3, 8):
        body = EVERYTHING.replace("splat (ELEMENT 3.0)", constant(element, lanes, 3.0))
        text = kernel(body, element, lanes)
        assert ours(text, target).instructions < plain(text, target).instructions
    assert assemble(samebits.compile(text, target).text)


@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx950", "gfx1201"])
@pytest.mark.parametrize("element", ["half", "bfloat"])
def test_division(element, target):
    assert is_cheaper("%r = fdiv $T %a, %b", element, target, lanes=3)


@pytest.mark.parametrize(
    ("element", "divisor", "rule"),
    [
        ("half", 3.0, "divide_f16_by_constant"),
        ("half", -0.75, "divide_f16_by_constant"),
        ("half", 14.0, "divide_f16_far_down"),
        ("half", 30000.0, "divide_f16_far_down"),
        ("bfloat", 7.0, "divide_bf16_by_constant"),
        ("bfloat", 10.0, "divide_bf16_by_reciprocal"),
        ("bfloat", "0xR0003", "divide_bf16_by_reciprocal"),
    ],
)
def test_a_constant_divisor_gets_the_shortcut_that_holds_for_it(element, divisor, rule):
    text = lanewise(f"%r = fdiv $T %a, {divisor}", element)
    assert rule in fired(text, "gfx942")
    format, values = "f16" if element == "half" else "bf16", mpfr.every_value()[::7]
    bits = 3 if isinstance(divisor, str) else mpfr.from_value(format, divisor)
    (results,) = run(
        samebits.compile(text, "gfx942", emit="llvm").text, values, values, values
    ).bits
    assert not mpfr.mismatches(
        format, results, lambda a: mpfr.compute("div", format, a, bits), values
    )


@pytest.mark.parametrize("target", ["gfx90a", "gfx1030", "gfx1100"])
def test_a_corrected_f16_quotient_never_rests_on_how_mixlo_rounds(target):
    opcodes = ours(lanewise("%r = fdiv $T %a, %b", "half"), target).opcodes
    assert "v_div_fixup_f16" in opcodes
    assert not any("mixlo" in opcode or "mixhi" in opcode for opcode in opcodes)


@pytest.mark.parametrize("element", ["half", "bfloat"])
def test_lanes_share_the_reciprocal_of_one_divisor(element):
    splat = "%s = shufflevector $T %b, $T poison, <8 x i32> zeroinitializer;"
    assert ours(kernel(splat + "%r = fdiv $T %a, %s", element), "gfx942").opcodes["v_rcp_f32"] == 1


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize(
    "body",
    [
        calling("sqrt"),
        calling("exp2"),
        "%r = fdiv $T splat (bfloat -1.0), %a",
        calling("sqrt", result="%t") + "%r = fdiv $T splat (bfloat 1.0), %t",
        "%x = fpext $T %a to $F; %y = call $F @llvm.sqrt.$W($F %x); %r = fptrunc $F %y to $T",
        "%t = fmul $T %a, %b; %r = fsub $T %t, %c",
    ],
)
def test_bf16_functions(body, target):
    assert is_cheaper(body, "bfloat", target)


@pytest.mark.parametrize("body", [calling("sqrt", flags="afn"), "%r = fdiv afn arcp $T %a, %b"])
def test_approximate_code_stays_where_it_is_shorter(body):
    text = kernel(body, "bfloat")
    assert ours(text, "gfx950").instructions <= plain(text, "gfx950").instructions
    assert ours(text, "gfx942").instructions < plain(text, "gfx942").instructions


@pytest.mark.parametrize("name", ROUNDINGS)
def test_a_whole_bf16_is_not_rounded_again(name):
    assert "v_add3_u32" not in ours(kernel(calling(name), "bfloat"), "gfx942").opcodes
    assert is_cheaper(calling(name), "bfloat")


@pytest.mark.parametrize(("name", "fires"), [("trunc", True), ("floor", False)])
def test_flushed_f32_serves_only_where_a_subnormal_cannot_show(name, fires):
    text = lanewise(calling(name), "bfloat", 2, attributes=FLUSH_F32)
    assert ("to_integral_in_f32" in fired(text, "gfx942")) == fires
    assert_right(text, "gfx942")


@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.parametrize("element", ["half", "bfloat"])
def test_minimum_and_maximum(element, name):
    # These two must quiet a signaling NaN, as LLVM does.
    has_no_better_form = element == "half" and name.endswith("mumnum")
    assert is_cheaper(calling(name, "%a %b"), element) != has_no_better_form


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize(
    "body",
    [
        calling("maximum", "%a zeroinitializer"),
        "%t = fadd $T %a, %b;" + calling("maximum", "%t zeroinitializer"),
        "%p = fcmp ogt $T %a, zeroinitializer; %r = select $B %p, $T %b, $T %c",
        "%p = fcmp uge $T %a, zeroinitializer; %r = select $B %p, $T %b, $T %c",
    ],
)
def test_relu_and_its_kin(body, element):
    assert is_cheaper(body, element)


def test_a_select_that_takes_both_zeros_is_no_run_of_bits():
    body = "%p = fcmp oge $T %a, zeroinitializer; %r = select $B %p, $T %b, $T %c"
    assert "select_by_sign" not in fired(kernel(body, "half"), "gfx942")


@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx950"])
def test_bf16_fma_rounds_once(target):
    text = lanewise(calling("fma", "%a %b %c"), "bfloat")
    columns = [list(column) for column in mpfr.operands("bf16", 3, 4000, seed=5)]
    # Products that are ties, with addends too small for f32 to keep.
    for addend in (0x0001, 0x8001, 0x2000, 0xA000, 0x0000, 0x8000):
        for column, bits in zip(columns, (0xBF81, 0x3FC0, addend), strict=True):
            column.append(bits)
    (results,) = run(rewritten(text, target).text, *columns).bits
    expected = lambda *operands: mpfr.compute("fma", "bf16", *operands)  # noqa: E731
    assert not mpfr.mismatches("bf16", results, expected, *columns)
    assert_right(lanewise(calling("fma", "%a %b %c"), "bfloat", 2), target)


@pytest.mark.parametrize(
    ("body", "rule", "fires"),
    [
        (calling("exp2", result="%e") + "%r = fadd $T %e, 1.0", "exp2_flushed_unseen", True),
        (calling("exp2", result="%e") + "%r = fadd $T %e, 0.0", "exp2_flushed_unseen", False),
        (MAGNITUDE + calling("exp2", "%m"), "exp2_of_normal_result", True),
        (calling("exp2"), "exp2_of_normal_result", False),
        (calling("exp"), "exp_with_one_clamp", True),
        (calling("exp", flags="afn"), "exp_with_one_clamp", False),
        (MAGNITUDE + "%y = fadd $T %m, 1.0; %r = fdiv $T 1.0, %y", "reciprocal_of_normal", True),
        (MAGNITUDE + "%r = fdiv $T 1.0, %m", "reciprocal_of_normal", False),
        ("%r = fdiv $T %a, 127.0", "divide_f32_by_usual_constant", True),
        ("%r = fdiv $T %a, 6.0", "divide_f32_by_usual_constant", True),
        ("%r = fdiv $T %a, 12.0", "divide_f32_by_usual_constant", False),
    ],
)
def test_f32_range_checks_go_only_where_they_cannot_matter(body, rule, fires):
    text = lanewise(body, "float")
    assert (rule in fired(text, "gfx942")) == fires
    assert not fires or ours(text, "gfx942").instructions < plain(text, "gfx942").instructions
    assert_right(text, "gfx942")


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1201"])
@pytest.mark.parametrize("element", ["half", "bfloat"])
def test_uniform_values_compile(element, target):
    body = EVERYTHING.replace("splat (ELEMENT 3.0)", "3.0")
    assert ours(kernel(body, element, 1, index="workgroup"), target).instructions


@pytest.mark.parametrize(("divisors", "shares"), [("0, i32 0", True), ("0, i32 1", False)])
def test_even_two_lanes_gain_from_one_f16_divisor(divisors, shares):
    body = f"%s = shufflevector $T %b, $T poison, <2 x i32> <i32 {divisors}>; %r = fdiv $T %a, %s"
    text = lanewise(body, "half", 2)
    assert ("divide_f16_far_down" in fired(text, "gfx942")) == shares
    assert ours(text, "gfx942").opcodes["v_rcp_f32"] == 2 - shares
    assert_right(text, "gfx942")


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize("name", ["fma", "log"])
def test_scalarised_lanes_cost_what_the_vector_does(element, name):
    operands = "abc" if name == "fma" else "a"
    scalar = f"call {element} @llvm.{name}.{'f16' if element == 'half' else 'bf16'}"
    body, whole = "", "poison"
    for lane in range(8):
        body += "".join(f"%{x}{lane} = extractelement $T %{x}, i32 {lane};" for x in operands)
        arguments = ", ".join(f"{element} %{x}{lane}" for x in operands)
        joined = "%r" if lane == 7 else f"%v{lane}"
        body += f"%s{lane} = {scalar}({arguments});"
        body += f"{joined} = insertelement $T {whole}, {element} %s{lane}, i32 {lane};"
        whole = joined
    vector = calling(name, " ".join(f"%{x}" for x in operands))
    scalarised, packed = (ours(kernel(each, element), "gfx90a") for each in (body, vector))
    assert scalarised.instructions == packed.instructions
