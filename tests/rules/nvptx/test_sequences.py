import re

import pytest

import samebits
from benchmarks.counts import baseline_count, count
from support.rewriting import FLUSH_ALL, FLUSH_F32, assert_right, fired, lanewise

SQRT = "call $T @llvm.sqrt.$S($T %a)"
ONE = "splat (ELEMENT 1.0)"
WIDE = "%x = fpext $T %a to $F; %y = fpext $T %b to $F;"


def on_lanes(body, element, lanes=4, **options):
    return lanewise(body.replace("ELEMENT", element), element, lanes, arity=2, **options)


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("%r = fdiv $T %a, %b", "divide_{}"),
        ("%r = fdiv $T splat (ELEMENT 3.0), %a", "divide_constant_{}"),
        ("%r = fdiv $T splat (ELEMENT 0x3F50000000000000), %a", "divide_{}"),
        ("%r = fdiv $T %a, splat (ELEMENT 7.0)", "divide_by_odd_integer"),
        ("%r = fdiv $T %a, splat (ELEMENT -7.0)", "divide_by_odd_integer"),
        ("%r = fdiv $T %a, splat (ELEMENT -10.0)", "divide_by_constant"),
        ("%r = fdiv $T %a, splat (ELEMENT 0.25)", "divide_by_power_of_two"),
        (f"%r = {SQRT}", "sqrt_{}"),
        (WIDE + "%q = fdiv $F %x, %y; %r = fptrunc $F %q to $T", "divide_{}"),
        (
            WIDE + "%q = fdiv $F %x, splat (float 7.0); %r = fptrunc $F %q to $T",
            "divide_by_odd_integer",
        ),
    ],
)
def test_a_sequence_needs_subnormals_to_be_kept(element, body, rule):
    rule = rule.format("f16" if element == "half" else "bf16")
    assert rule in fired(on_lanes(body, element), "sm_80")
    assert rule not in fired(on_lanes(body, element, attributes=FLUSH_ALL), "sm_80")
    for attributes in ("", FLUSH_F32):
        assert_right(on_lanes(body, element, attributes=attributes), "sm_80")


@pytest.mark.parametrize(
    ("body", "element", "rule", "fires"),
    [
        ("%r = fdiv $T %a, splat (half 14.0)", "half", "divide_by_constant", False),
        ("%r = fdiv $T %a, splat (half 14.0)", "half", "divide_by_tie_prone_constant", True),
        ("%r = fdiv $T %a, splat (half 6.0)", "half", "divide_by_odd_integer", False),
        ("%r = fdiv $T %a, splat (bfloat 0xR0003)", "bfloat", "divide_by_constant", False),
        ("%r = fdiv $T %a, splat (half 0xH0001)", "half", "divide_by_power_of_two", False),
        ("%r = fdiv afn $T %a, %b", "half", "divide_f16", False),
        (f"%s = {SQRT}; %r = fdiv $T {ONE}, %s", "bfloat", "reciprocal_sqrt_bf16", True),
        (f"%s = {SQRT}; %r = fdiv $T %b, %s", "bfloat", "reciprocal_sqrt_bf16", False),
        (f"%r = fdiv $T {ONE}, %a", "half", "reciprocal_f16", True),
        ("%r = fdiv $T splat (half -1.0), %a", "half", "reciprocal_f16", True),
        ("%r = fdiv $T splat (half 2.0), %a", "half", "reciprocal_f16", False),
        ("%r = fdiv $T splat (half 0xH5CDE), %a", "half", "divide_constant_f16", False),
        ("%r = fdiv $T splat (bfloat 16.0), %a", "bfloat", "divide_constant_bf16_by_quarter", True),
        (
            "%r = fdiv $T splat (bfloat 15.0), %a",
            "bfloat",
            "divide_constant_bf16_by_quarter",
            False,
        ),
        ("%r = fdiv $T splat (bfloat -4.0), %a", "bfloat", "divide_large_constant_bf16", True),
        ("%r = fdiv $T splat (bfloat 3.5), %a", "bfloat", "divide_large_constant_bf16", False),
        ("%r = fdiv $T splat (bfloat 0xR3DCD), %a", "bfloat", "divide_constant_bf16", False),
        ("%r = fdiv $T splat (bfloat 2.0), %a", "bfloat", "reciprocal_by_newton", False),
        ("%r = fdiv $T %a, splat (half 7.0)", "half", "divide_by_three_or_five", False),
        ("%r = call $T @llvm.roundeven.$S($T %a)", "half", "round_f16_in_pairs", False),
        ("%r = call $T @llvm.floor.$S($T %a)", "bfloat", "nearest_bf16_by_underflow", False),
        (WIDE + "%q = fadd $F %x, %y; %r = fptrunc $F %q to $T", "half", "narrow_f16", True),
        (
            WIDE + "%q = fadd $F %x, splat (float 2049.0); %r = fptrunc $F %q to $T",
            "half",
            "narrow_f16",
            False,
        ),
        (
            "%p = fcmp ogt $T %a, zeroinitializer; %r = select $B %p, $T %a, $T zeroinitializer",
            "half",
            "select_as_clamp_nvidia",
            True,
        ),
        (
            "%p = fcmp olt $T %a, zeroinitializer; %r = select $B %p, $T %a, $T zeroinitializer",
            "half",
            "select_as_clamp_nvidia",
            False,
        ),
    ],
)
def test_rules_and_their_near_misses(body, element, rule, fires):
    text = on_lanes(body, element)
    assert (rule in fired(text, "sm_90")) == fires
    assert_right(text, "sm_90")


@pytest.mark.parametrize(("limit", "moved"), [(127.0, True), (126.5, False)])
def test_trunc_goes_only_past_a_whole_limit(limit, moved):
    body = (
        "%n = call $T @llvm.round.$S($T %a);"
        f"%m = call $T @llvm.minnum.$S($T %n, $T splat (half {limit})); %r = fptosi $T %m to $I"
    )
    text = on_lanes(body, "half", result="I")
    assert ("convert_without_trunc" in fired(text, "sm_90")) == moved
    assert_right(text, "sm_90")


@pytest.mark.parametrize("convert", ["sitofp", "uitofp"])
@pytest.mark.parametrize(("lanes", "fires"), [(8, True), (1, False)])
def test_bytes_become_f16_in_pairs(convert, lanes, fires):
    text = on_lanes(f"%r = {convert} $I %a to $T", "half", lanes, inputs="I")
    assert ("bytes_to_f16" in fired(text, "sm_90")) == fires
    assert_right(text, "sm_90")


@pytest.mark.parametrize(("addend", "fires"), [("1.0", True), ("%b", False)])
def test_a_sigmoid_needs_no_range_scaling(addend, fires):
    body = (
        f"%e = call $T @llvm.nvvm.ex2.approx.f32($T %a); %d = fadd $T %e, {addend};"
        "%r = call $T @llvm.nvvm.div.full($T 1.0, $T %d)"
    )
    expected = {"exp2_unseen", "reciprocal_of_large", "scale_with_sum"} if fires else set()
    assert fired(on_lanes(body, "float", 1), "sm_90") == expected


SIGMOID = "%e = call $T @llvm.nvvm.ex2.approx.f32($T %a); %d = fadd $T %e, {}; %r = fdiv $T 1.0, %d"


@pytest.mark.parametrize(
    ("body", "element", "rule", "fires"),
    [
        ("%r = fdiv $T %a, 255.0", "float", "divide_f32_by_constant", True),
        ("%r = fdiv $T %a, 6.0", "float", "divide_f32_by_constant", False),
        ("%r = fdiv afn $T %a, 3.0", "float", "divide_f32_by_constant", False),
        (SIGMOID.format("1.0"), "float", "reciprocal_f32", True),
        (SIGMOID.format("0.0"), "float", "reciprocal_f32", False),
        (WIDE + "%r = fdiv $F %x, %y", "half", "divide_widened_f16_exactly", True),
        (WIDE + "%r = fdiv $F %x, %y", "bfloat", "divide_widened_f16_exactly", False),
    ],
)
def test_an_f32_division_needs_no_branch_where_its_operands_allow(body, element, rule, fires):
    text = on_lanes(body, element, 1, result="F")
    assert (rule in fired(text, "sm_90")) == fires
    assert_right(text, "sm_90")


@pytest.mark.parametrize(
    ("element", "target", "masked"),
    [("half", "sm_75", True), ("bfloat", "sm_90", True), ("bfloat", "sm_80", False)],
)
@pytest.mark.parametrize("predicate", ["olt", "uge", "une", "ord"])
def test_a_pair_is_selected_by_a_mask(element, target, masked, predicate):
    body = f"%t = fcmp {predicate} $T %a, %b; %r = select $B %t, $T %c, $T %a"
    text = lanewise(body, element, 2)
    assert ("lop3" in samebits.compile(text, target).text) == masked
    assert "lop3" not in samebits.compile(lanewise(body, element, 1), target).text
    assert_right(text, target)


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize("change", ["fneg $F %y", "call $F @llvm.fabs.$W($F %y)"])
def test_a_change_of_sign_does_not_keep_an_operation_wide(element, change):
    body = WIDE + f"%n = {change}; %m = fmul $F %x, %n; %r = fptrunc $F %m to $T"
    assert "fpext" not in samebits.compile(on_lanes(body, element), "sm_80", emit="llvm").text
    assert_right(on_lanes(body, element), "sm_80")


@pytest.mark.parametrize("element", ["half", "bfloat", "float"])
@pytest.mark.parametrize(("flags", "joined"), [("fast", True), ("contract", False)])
def test_an_approximate_reciprocal_root_stays_one_instruction(element, flags, joined):
    body = f"%s = call {flags} $T @llvm.sqrt.$S($T %a); %r = fdiv {flags} $T {ONE}, %s"
    text = on_lanes(body, element, 2)
    if element == "float":
        assert ("v_fma" not in samebits.compile(text, "gfx942").text) == joined
    else:
        assert (not fired(text, "sm_90")) == joined


def test_a_bf16_constant_divisor_needs_no_newer_conversion_where_f32_is_flushed():
    text = on_lanes("%r = fdiv $T %a, splat (bfloat 10.0)", "bfloat", attributes=FLUSH_F32)
    for target in ("sm_75", "sm_80"):
        assert_right(text, target)


def in_kernel(body, element, lanes):
    """`body` between three loads and a store."""
    loads = "".join(f"%{name} = load $T, ptr addrspace(1) %p{name};" for name in "abc")
    text = lanewise(f"{loads} {body}; store $T %r, ptr addrspace(1) %pa", element, lanes)
    pointers = ", ".join(f"ptr addrspace(1) %p{name}" for name in "abc")
    statements = "".join(text.splitlines(keepends=True)[1:-2])
    return f"define ptx_kernel void @k({pointers}) {{\n{statements}  ret void\n}}\n"


@pytest.mark.parametrize(
    ("body", "element", "lanes", "target"),
    [
        ("%q = fdiv $T %a, %b; %r = call $T @llvm.floor.$S($T %q)", "bfloat", 8, "sm_75"),
        (
            "%m = fmul $T %a, %b; %t = fcmp olt $T %m, %c; %r = select $B %t, $T %m, $T %b",
            "float",
            4,
            "sm_100",
        ),
        (
            WIDE + "%z = fpext $T %c to $F; %m = fmul $F %x, %z; %n = fneg $F %m;"
            "%s = call $F @llvm.fma.$W($F %x, $F %y, $F %n); %r = fptrunc $F %s to $T",
            "bfloat",
            1,
            "sm_100",
        ),
    ],
)
def test_no_more_instructions_than_llc(tool, body, element, lanes, target):
    tool("ptxas"), tool("llc-22")
    text = in_kernel(body, element, lanes)
    assert count(text, target).instructions <= baseline_count(text, target).instructions


@pytest.mark.parametrize(("first", "dropped"), [("floor", True), ("sqrt", False)])
def test_a_whole_number_is_not_rounded_again(first, dropped):
    body = f"%w = call $T @llvm.{first}.$S($T %a); %r = call $T @llvm.round.$S($T %w)"
    assert ("already_whole" in fired(on_lanes(body, "half"), "sm_90")) == dropped


CLAMP = "%m = call $F @llvm.maxnum.$W($F {}, $F %y); %k = call $F @llvm.minnum.$W($F %m, $F %x);"
NARROW = "%r = fptrunc $F %k to $T"


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize(
    ("body", "narrowed"),
    [
        ("%s = fadd $F %x, %y;" + CLAMP.format("%s"), True),
        ("%s = fadd $F %x, 0x3FB99999A0000000;" + CLAMP.format("%s"), False),
        ("%s = fsub $F %x, %y; %k = call $F @llvm.fabs.$W($F %s);", True),
        ("%k = call $F @llvm.nvvm.div.rn.f($F %x, $F %y);", True),
        ("%k = call $F @llvm.nvvm.div.rz.f($F %x, $F %y);", False),
        ("%k = call $F @llvm.nvvm.sqrt.rn.f($F %x);", True),
    ],
)
def test_a_chain_between_widening_and_narrowing_is_done_in_16_bits(element, body, narrowed):
    text = on_lanes(WIDE + body + NARROW, element, 1)
    assert any(rule.startswith("narrow_") for rule in fired(text, "sm_90")) == narrowed
    assert_right(text, "sm_90")


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize(("dividend", "fires"), [("%x", True), ("%y", False)])
def test_a_silu_needs_no_range_scaling(element, dividend, fires):
    body = (
        "%t = fmul $F %x, 0xBFF7154760000000; %e = call $F @llvm.nvvm.ex2.approx.f32($F %t);"
        f"%d = fadd $F %e, 1.0; %r = call $F @llvm.nvvm.div.full($F {dividend}, $F %d)"
    )
    text = on_lanes(WIDE + body, element, 1, result="F")
    assert ("silu_of_widened" in fired(text, "sm_90")) == fires
    assert_right(text, "sm_90")


@pytest.mark.parametrize("lanes", [1, 3])
@pytest.mark.parametrize(
    ("body", "element", "target", "rule", "on_one_lane"),
    [
        (f"%r = fdiv $T {ONE}, %a", "bfloat", "sm_80", "reciprocal_by_newton", False),
        ("%r = fdiv $T splat (bfloat -1.0), %a", "bfloat", "sm_90", "reciprocal_by_newton", False),
        ("%r = fdiv $T %a, splat (half 3.0)", "half", "sm_80", "divide_by_three_or_five", False),
        ("%r = fdiv $T %a, splat (half 5.0)", "half", "sm_90", "divide_by_three_or_five", False),
        ("%r = call $T @llvm.round.$S($T %a)", "half", "sm_90", "round_f16_in_pairs", False),
        ("%r = call $T @llvm.round.$S($T %a)", "bfloat", "sm_80", "round_bf16_in_pairs", False),
        ("%r = call $T @llvm.rint.$S($T %a)", "bfloat", "sm_80", "nearest_bf16_by_underflow", True),
        ("%r = call $T @llvm.exp2.$S($T %a)", "bfloat", "sm_90", "exp2_bf16_by_shifting", True),
    ],
)
def test_packed_arithmetic_needs_subnormals(body, element, target, rule, on_one_lane, lanes):
    if lanes == 1:
        body = re.sub(r"splat \(\w+ (.*?)\)", r"\1", body)
    assert (rule in fired(on_lanes(body, element, lanes), target)) == (on_one_lane or lanes > 1)
    assert rule not in fired(on_lanes(body, element, lanes, attributes=FLUSH_ALL), target)
    for attributes in ("", FLUSH_F32):
        assert_right(on_lanes(body, element, lanes, attributes=attributes), target)


PLUS_EPSILON = "%x = fadd $T %a, splat (bfloat 0xR3728);"
ROOT_OF_X = "%s = call $T @llvm.sqrt.$S($T %x);"


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        (PLUS_EPSILON + "%r = call $T @llvm.sqrt.$S($T %x)", "sqrt_bf16_of_normal"),
        (PLUS_EPSILON + ROOT_OF_X + f"%r = fdiv $T {ONE}, %s", "reciprocal_sqrt_bf16_of_normal"),
        (
            f"%s = {SQRT}; %x = fadd $T %s, splat (bfloat 0xR3728); %r = fdiv $T {ONE}, %x",
            "reciprocal_bf16_of_moderate",
        ),
        (PLUS_EPSILON + "%r = fdiv $T splat (bfloat 2.0), %x", "divide_constant_bf16_by_quarter"),
        (
            f"%s = {SQRT}; %x = fadd $T %s, splat (bfloat 0xR3728); %r = fdiv $T %b, %x",
            "divide_bf16_by_moderate",
        ),
    ],
)
def test_a_known_range_needs_no_scaling(body, rule):
    assert rule in fired(on_lanes(body, "bfloat", 2), "sm_80")
    assert_right(on_lanes(body, "bfloat", 2), "sm_80")
    unknown = body.replace("splat (bfloat 0xR3728)", "%b")
    assert rule not in fired(on_lanes(unknown, "bfloat", 2), "sm_80")


@pytest.mark.parametrize(
    ("flags", "operand", "kept"),
    [
        ("fast", "call float @llvm.fabs.f32(float %a)", True),
        ("fast", "fdiv fast float %a, %b", True),
        ("fast", "fmul fast float %a, %b", False),
        ("contract", "call float @llvm.fabs.f32(float %a)", False),
    ],
)
def test_an_approximate_sum_keeps_contract_unless_it_could_take_in_a_product(flags, operand, kept):
    uses = "%r = fmul float %s, %v" if "fmul" in operand else "%r = fmul float %s, %b"
    text = on_lanes(f"%v = {operand}; %s = fadd {flags} float %v, 1.0; {uses}", "float", 1)
    assert ("add.f32" in samebits.compile(text, "sm_90").text) == kept


@pytest.mark.parametrize(("stored", "kept"), [("fadd", True), ("fmul", False)])
def test_a_loaded_term_may_be_a_product_only_if_one_was_stored(stored, kept):
    text = f"""define float @f(ptr %p, ptr %q, float %a, float %b) {{
      %s = {stored} float %a, %b
      store float %s, ptr %p
      %x = load float, ptr %q
      %d = fdiv fast float %a, %b
      %r = fsub fast float %x, %d
      ret float %r\n}}"""
    assert ("sub.f32" in samebits.compile(text, "sm_90").text) == kept


@pytest.mark.parametrize(("limit", "packed"), [("%c", True), ("zeroinitializer", False)])
def test_a_product_stays_packed_behind_a_maximum_that_ptxas_cannot_drop(limit, packed):
    body = (
        f"%p = fmul $T %a, %b; %m = call $T @llvm.maxnum.$S($T %p, $T {limit}); %r = fadd $T %m, %b"
    )
    ptx = samebits.compile(lanewise(body, "float", 2), "sm_100").text
    assert ("mul.rn.f32x2" in ptx) == packed


@pytest.mark.parametrize(("user", "whole"), [("fpext $T %n to $F", True), ("fneg $T %n", False)])
def test_a_pair_that_is_read_by_lanes_is_narrowed_whole(user, whole):
    body = f"%n = fptrunc $F %a to $T; %r = {user}"
    text = lanewise(body, "half", 2, inputs="F", result="F" if whole else "T")
    assert ("narrow_pair_whole" in fired(text, "sm_90")) == whole


@pytest.mark.parametrize(
    "product", ["powi.v2f32.i32($T %a, i32 5)", "powi.v2f32.i32($T %a, i32 2)"]
)
def test_a_product_that_llvm_makes_is_not_packed_for_ptxas_to_fuse(product):
    text = on_lanes(f"%p = call $T @llvm.{product}; %r = fsub $T %p, %b", "float", 2)
    assert "mul.rn.f32x2" not in samebits.compile(text, "sm_100").text


@pytest.mark.parametrize(
    ("element", "dividend", "fires"),
    [("half", "%x", True), ("half", "%y", False), ("bfloat", "%x", False)],
)
def test_an_exact_silu_needs_no_branch(element, dividend, fires):
    body = (
        "%t = fmul $F %x, 0xBFF7154760000000; %e = call $F @llvm.nvvm.ex2.approx.f32($F %t);"
        f"%d = fadd $F %e, 1.0; %k = fdiv $F {dividend}, %d;"
    )
    text = on_lanes(WIDE + body + NARROW, element, 1)
    assert ("exact_silu" in fired(text, "sm_90")) == fires


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        ("same_either_way", "%t = fcmp olt $T %a, %b; %r = select $B %t, $T %a, $T {}"),
        ("same_either_way", "%r = call $T @llvm.copysign.$S($T %a, $T {})"),
        ("divide_by_itself", "%r = fdiv nnan $T %a, {}"),
    ],
)
def test_an_idle_operation_is_dropped_before_a_rule_hides_it(rule, body):
    assert fired(on_lanes(body.format("%a"), "half"), "sm_90") == {rule}
    assert rule not in fired(on_lanes(body.format("%b"), "half"), "sm_90")


@pytest.mark.parametrize(("zero", "fmas"), [("-0.0", 0), ("0.0", 2)])
def test_a_lane_filled_with_minus_zero_takes_no_fusion(zero, fmas):
    text = on_lanes(f"%p = fmul $T %a, %b; %r = fadd $T %p, splat (float {zero})", "float", 2)
    assert samebits.compile(text, "sm_90", fp_contract="fast").text.count("fma.rn") == fmas


@pytest.mark.parametrize(("step", "fires"), [("and", True), ("add", False)])
def test_bytes_that_were_taken_apart_are_not_packed_for_their_conversion(step, fires):
    body = f"%n = {step} $I %a, splat (i8 15); %r = sitofp $I %n to $T"
    assert ("bytes_to_f16" in fired(on_lanes(body, "half", inputs="I"), "sm_90")) == fires


@pytest.mark.parametrize(("lanes", "rule"), [(1, "divide_lone_bf16"), (2, "divide_bf16")])
def test_a_bf16_quotient_is_scaled_in_f32_only_without_a_partner(lanes, rule):
    text = on_lanes("%r = fdiv $T %a, %b", "bfloat", lanes)
    assert fired(text, "sm_80") & {"divide_lone_bf16", "divide_bf16"} == {rule}
    assert_right(text, "sm_80")


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize("attributes", ["", FLUSH_F32])
@pytest.mark.parametrize(
    "body",
    [
        "%r = call afn $T @llvm.sqrt.$S($T %a)",
        f"%r = fdiv afn $T {ONE}, %a",
        "%r = fdiv afn $T %a, %b",
    ],
)
def test_an_approximation_never_costs_more_than_llcs(body, attributes, element):
    source = on_lanes(body, element, attributes=attributes)
    assert count(source, "sm_90").instructions <= baseline_count(source, "sm_90").instructions


def test_flushing_f32_leaves_the_bf16_reciprocal_packed():
    source = on_lanes(f"%r = fdiv $T {ONE}, %a", "bfloat", attributes=FLUSH_F32)
    assert "packed_seed" in fired(source, "sm_80")
