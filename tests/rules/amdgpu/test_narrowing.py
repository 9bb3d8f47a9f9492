"""Rounding to bf16 drops its guard for NaN only where no bit can tell."""

import pytest

from support.amd_rules import kernel, ours, plain
from support.llvm_ir import run
from support.rewriting import assert_right, fired, lanewise, rewritten


def widened(name, value):
    """As Triton writes it."""
    return (
        f"%{name}.1 = bitcast bfloat {value} to i16; %{name}.2 = zext i16 %{name}.1 to i32;"
        f"%{name}.3 = shl nuw i32 %{name}.2, 16; %{name} = bitcast i32 %{name}.3 to float;"
    )


def rounded(name, value, nan="0xR7FFF", half=32767):
    """As Triton writes it."""
    n = f"%{name}."
    return (
        f"{n}1 = bitcast float {value} to i32; {n}2 = lshr i32 {n}1, 16; {n}3 = and i32 {n}2, 1;"
        f"{n}4 = add i32 {n}1, {half}; {n}5 = add i32 {n}4, {n}3; {n}6 = lshr i32 {n}5, 16;"
        f"{n}7 = trunc i32 {n}6 to i16; {n}8 = bitcast i16 {n}7 to bfloat;"
        f"{n}9 = fcmp uno float {value}, 0.0; %{name} = select i1 {n}9, bfloat {nan}, bfloat {n}8;"
    )


OPERANDS = widened("x", "%a") + widened("y", "%b")
PRODUCT = OPERANDS + "%p = fmul float %x, %y;"
CHAIN = PRODUCT + rounded("q", "%p") + widened("w", "%q") + "%s = fadd float %w, %x;"


def as_hip_rounds(value, sticky=65536):
    return f"""define i16 @f(bfloat %a, bfloat %b, float %c) {{
        entry: {PRODUCT.replace(";", " ")} %q = fmul float %x, %c
        %w = bitcast float {value} to i32
        %e = and i32 %w, 2139095040
        %special = icmp eq i32 %e, 2139095040
        br i1 %special, label %keep, label %round
        round: %h = lshr i32 %w, 16 %odd = and i32 %h, 1
        %s = add i32 %w, 32767 %t = add i32 %s, %odd
        br label %join
        keep: %low = and i32 %w, 65535 %clear = icmp eq i32 %low, 0
        %set = or i32 %w, {sticky} %kept = select i1 %clear, i32 %w, i32 %set
        br label %join
        join: %z = phi i32 [ %t, %round ], [ %kept, %keep ]
        %high = lshr i32 %z, 16 %r = trunc i32 %high to i16
        ret i16 %r
    }}"""


@pytest.mark.parametrize(("value", "compares"), [("%p", 0), ("%q", 1)])
def test_hips_rounding_tests_only_for_a_long_nan(value, compares):
    assert guards(as_hip_rounds(value)) == compares
    assert_right(as_hip_rounds(value), "gfx942")
    assert guards(as_hip_rounds(value, sticky=131072)) == 2


@pytest.mark.parametrize("target", ["gfx90a", "gfx950"])
def test_pytorchs_rounding_keeps_its_nan(target):
    def text(half):
        body = PRODUCT + rounded("q", "%p", half=half)
        body += "%n = select i1 %q.9, i16 32704, i16 %q.7; %r = bitcast i16 %n to bfloat"
        return lanewise(body, "bfloat", arity=2)

    assert "open_coded_rounding_with_any_nan" in fired(text(32767), target)
    assert "open_coded_rounding_with_any_nan" not in fired(text(32768), target)
    assert_right(text(32767), target)


def guards(text, target="gfx942"):
    opcodes = ours(text, target).opcodes
    return sum(n for opcode, n in opcodes.items() if opcode.startswith(("v_cmp", "v_div_fixup")))


@pytest.mark.parametrize(
    ("operand", "expected"),
    [("%y = fpext $T %b to $F", 0), ("%y = fneg $F %c", 8), ("%y = sitofp $I %b to $F", 0)],
)
def test_only_a_long_nan_needs_a_guard(operand, expected):
    body = f"%x = fpext $T %a to $F; {operand}; %p = fmul $F %x, %y;"
    body += "%s = fadd $F %p, %x; %r = fptrunc $F %s to $T"
    inputs = "TIF" if "$I" in operand else "TTF"
    assert guards(kernel(body, "bfloat", inputs=inputs)) == expected
    assert_right(lanewise(body, "bfloat", 2, inputs=inputs), "gfx942")


def test_a_shared_f32_is_guarded_once():
    body = (
        "%x = fpext $T %a to $F; %s = shufflevector $F %b, $F poison, <8 x i32> zeroinitializer;"
        "%p = fmul $F %x, %s; %r = fptrunc $F %p to $T"
    )
    assert guards(kernel(body, "bfloat", inputs="TF")) == 1
    text = lanewise(body, "bfloat", 8, inputs="TF")
    assert_right(text, "gfx942")
    long_nan = [[0x3F80]] * 8 + [[0x7FFFFFFF]] * 8
    assert all(
        lane[0] & 0x7FFF > 0x7F80 for lane in run(rewritten(text, "gfx942").text, *long_nan).bits
    )


@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx950", "gfx1100"])
def test_tritons_rounding_keeps_its_nan(target):
    text = lanewise(CHAIN + rounded("r", "%s"), "bfloat", arity=2)
    assert {"open_coded_rounding", "fixed_nan_before_fixed_nan"} <= fired(text, target)
    assert ours(text, target).instructions <= plain(text, target).instructions
    assert ("v_cvt_pk_bf16_f32" in ours(text, target).opcodes) == (target == "gfx950")
    (results,) = run(rewritten(text, target).text, [0xFFC1, 0x7F80, 0x7F81], [0x3F80, 0, 1]).bits
    assert list(results) == [0x7FFF] * 3
    assert_right(text, target)


def test_an_inner_nan_stays_fixed_where_its_payload_can_show():
    text = lanewise(CHAIN + "%r = fptrunc float %s to bfloat", "bfloat", arity=2)
    assert "fixed_nan_before_fixed_nan" not in fired(text, "gfx942")
    assert_right(text, "gfx942")


@pytest.mark.parametrize("change", [{"nan": "0xR7FC0"}, {"half": 32768}])
def test_a_rounding_that_only_looks_like_tritons_is_left_alone(change):
    text = lanewise(PRODUCT + rounded("r", "%p", **change), "bfloat", arity=2)
    assert not {rule for rule in fired(text, "gfx950") if "rounding" in rule}
    assert_right(text, "gfx950")


@pytest.mark.parametrize(("source", "is_exact"), [("i8", True), ("i16", False)])
def test_a_byte_needs_no_rounding(source, is_exact):
    text = f"define bfloat @f({source} %n) {{\n%r = sitofp {source} %n to bfloat\nret bfloat %r\n}}"
    assert ("narrow_exact_value" in fired(text, "gfx942")) == is_exact
    assert_right(text, "gfx942")


def limited(calls, nan):
    """Triton's rounding of a product, after LLVM has folded these calls into its select."""
    body, value = PRODUCT + rounded("q", "%p"), "%q.8"
    for name, bound in calls:
        body += f"%{name} = call bfloat @llvm.{name}.bf16(bfloat {value}, bfloat {bound});"
        value = f"%{name}"
    body += f"%r = select i1 %q.9, bfloat {nan}, bfloat {value}"
    return lanewise(body, "bfloat", arity=2)


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize(
    ("rules", "calls", "nan"),
    [
        (
            {"open_coded_rounding_with_clamp", "clamp_before_narrowing"},
            [("maxnum", "0.0"), ("minnum", "6.0")],
            "0.0",
        ),
        ({"open_coded_rounding_with_nan_kept"}, [("maximum", "0.0")], "0xR7FFF"),
    ],
)
def test_tritons_rounding_is_found_under_its_limits(rules, calls, nan, target):
    assert rules <= fired(limited(calls, nan), target)
    assert_right(limited(calls, nan), target)
    assert not rules & fired(limited(calls, "6.0"), target)
