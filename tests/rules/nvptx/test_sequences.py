import pytest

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
        (f"%r = fdiv $T {ONE}, %a", "reciprocal_{}"),
        ("%r = fdiv $T splat (ELEMENT 5.0), %a", "divide_{}"),
        ("%r = fdiv $T %a, splat (ELEMENT 7.0)", "divide_by_odd_integer"),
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
        ("%r = call $T @llvm.round.$S($T %a)", "half", "round_by_adding", True),
        ("%r = call $T @llvm.roundeven.$S($T %a)", "half", "round_by_adding", False),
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
    expected = {"exp2_added_to_one", "reciprocal_of_large"} if fires else set()
    assert fired(on_lanes(body, "float", 1), "sm_90") == expected
