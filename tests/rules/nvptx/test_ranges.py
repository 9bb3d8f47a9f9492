"""Range scaling and clamps that go where facts, or the uses of a result, allow it."""

import pytest

from support.llvm_ir import function
from support.rewriting import assert_right, fired, lanewise

WIDE = "%x = fpext half %a to float; %y = fpext half %b to float;"
DIVIDE = "%q = call float @llvm.nvvm.div.full(float {}, float {});"
EXP = "%q = call float @llvm.nvvm.ex2.approx.f32(float %c);"
NARROW = "%h = fptrunc float %q to half; %r = fpext half %h to float"
ANY = "%d = fmul float %c, %x;" + DIVIDE.format("%c", "%d")
KEEP = "%r = fmul float %q, 3.0"
ROOT = "%s = call float @llvm.nvvm.sqrt.approx.ftz.f(float %c); %d = fadd float %s, {};"
LARGE = "%m = call float @llvm.maxnum.f32(float %c, float 1.0); %d = fmul float %m, 0.125;"
SIGMOID = (
    "%t = fmul float %x, 0xBFF7154760000000; %e = call float @llvm.nvvm.ex2.approx.f32(float %t);"
    "%d = fadd float %e, 1.0; %s = call float @llvm.nvvm.div.full(float 1.0, float %d);"
)
SIZE = "%q = call float @llvm.nvvm.fabs.ftz.f32(float %c);"
TANH = (
    "%m = fmul float %c, 0x4007154760000000;"
    "%e = call float @llvm.nvvm.ex2.approx.ftz.f32(float %m); %d = fadd float %e, 1.0;"
    "%i = call float @llvm.nvvm.rcp.approx.ftz.f(float %d);"
    "%f = call float @llvm.nvvm.fma.rn.ftz.f(float %i, float -2.0, float 1.0);"
    "%t = fcmp oge float %c, {}; %r = select i1 %t, float 1.0, float %f"
)
UNIT = (
    "%m = call {} float @llvm.maxnum.f32(float %c, float 0.0);"
    "%r = call float @llvm.minnum.f32(float %m, float 1.0)"
)
FMA = "%f = call float @llvm.nvvm.fma.rn.ftz.f(float %c, float %x, float %y);"
SIGN = (
    "%i = bitcast float %c to i32; %j = bitcast float %x to i32; %s = and i32 %i, {};"
    "%o = or i32 %s, %j; %r = bitcast i32 %o to float"
)
LEAKY = "%t = fcmp ogt float %c, 0.0; %m = fmul float %c, {}; %r = select i1 %t, float %c, float %m"
OVER_SUM = EXP + "%d = fadd float %q, {}; %r = call float @llvm.nvvm.div.full(float %c, float %d)"
HALVED = "%h = fmul float {}, 0.5; %s = fadd float %c, 1.0; %r = fmul float %h, %s"


def quotients(count):
    steps = (
        f"%q{n + 1} = call float @llvm.nvvm.div.full(float %q{n}, float %c);" for n in range(count)
    )
    return "%q0 = fmul float %c, %x;" + "".join(steps) + f"%r = fmul float %q{count}, 3.0"


@pytest.mark.parametrize(
    ("rule", "body", "miss"),
    [
        ("exp2_unseen", EXP + NARROW, EXP + KEEP),
        ("exp2_unseen", OVER_SUM.format("1.0"), OVER_SUM.format("0.0")),
        ("exp2_unseen", EXP + "%r = fsub float 3.0, %q", EXP + "%r = fsub float %x, %q"),
        (
            "exp2_unseen",
            EXP + "%m = fmul float %q, 1024.0; %r = fadd float %m, 1.0",
            EXP + "%m = fmul float %q, 0x47E0000000000000; %r = fadd float %m, 1.0",
        ),
        (
            "divide_unseen",
            LARGE + DIVIDE.format("%x", "%d") + NARROW,
            LARGE + DIVIDE.format("%c", "%d") + NARROW,
        ),
        (
            "divide_finite_unseen",
            LARGE + DIVIDE.format("5.0", "%m") + NARROW,
            LARGE + DIVIDE.format("%x", "%m") + NARROW,
        ),
        (
            "divide_by_positive",
            ROOT.format("0.5") + DIVIDE.format("%c", "%d") + KEEP,
            ROOT.format("-0.5") + DIVIDE.format("%c", "%d") + KEEP,
        ),
        ("divide_scaled", ANY + NARROW, ANY + KEEP),
        ("divide_by_shared", quotients(8), quotients(7)),
        ("leaky_relu", LEAKY.format("0x3FC99999A0000000"), LEAKY.format("2.0")),
        ("halve_with_sum", HALVED.format("%x"), HALVED.format("%c")),
        (
            "times_sigmoid",
            SIGMOID + "%q = fmul float %x, %s;" + NARROW,
            SIGMOID + "%q = fmul float %y, %s;" + NARROW,
        ),
        (
            "fabs_unseen",
            SIZE + "%t = fcmp oge float %q, 0.5; %r = select i1 %t, float %q, float %x",
            SIZE + "%t = fcmp oge float %q, 0.5; %r = select i1 %t, float %x, float %q",
        ),
        ("tanh_saturates_alone", TANH.format("0x4022059680000000"), TANH.format("9.0")),
        ("clamp_to_unit", UNIT.format("nsz"), UNIT.format("")),
        (
            "saturating_fma",
            FMA + "%r = call float @llvm.nvvm.saturate.ftz.f(float %f)",
            FMA + "%r = call float @llvm.nvvm.saturate.f(float %f)",
        ),
        ("sign_set_by_mask", SIGN.format(-(2**31)), SIGN.format(-(2**30))),
    ],
)
def test_a_rule_and_its_near_miss(rule, body, miss):
    for text, fires in ((body, True), (miss, False)):
        text = function("float", ["half", "half", "float"], WIDE + text)
        assert (rule in fired(text, "sm_90")) == fires
        if fires and rule != "divide_by_shared":  # eight approximations deep is too many choices
            assert_right(text, "sm_90")


@pytest.mark.parametrize(("convert", "low", "top"), [("fptosi", -128, 127), ("fptoui", 0, 255)])
@pytest.mark.parametrize(("lanes", "fires"), [(4, True), (1, False)])
def test_floats_become_bytes_in_pairs(convert, low, top, lanes, fires):
    limits = (f"splat (float {n}.0)" if lanes > 1 else f"{n}.0" for n in (low, top))
    body = (
        "%m = call $T @llvm.maxnum.$S($T %a, $T {}); %k = call $T @llvm.minnum.$S($T %m, $T {});"
    ).format(*limits) + f"%r = {convert} $T %k to $I"
    text = lanewise(body, "float", lanes, arity=1, result="I")
    assert ({"saturating_byte", "packed_bytes"} <= fired(text, "sm_90")) == fires
    assert_right(text, "sm_90")


@pytest.mark.parametrize(("top", "fires"), [(255, True), (254, False)])
def test_a_clamped_f16_is_widened_to_become_a_byte(top, fires):
    body = (
        "%m = call $T @llvm.maxnum.$S($T %a, $T zeroinitializer);"
        f"%k = call $T @llvm.minnum.$S($T %m, $T splat (half {top}.0)); %r = fptoui $T %k to $I"
    )
    text = lanewise(body, "half", 4, arity=1, result="I")
    assert ("saturating_byte_of_widened" in fired(text, "sm_90")) == fires
    assert_right(text, "sm_90")


@pytest.mark.parametrize(("count", "fires"), [(8, True), (7, False)])
def test_many_narrowed_quotients_scale_only_their_divisor(count, fires):
    lanes = "".join(
        f"%x{n} = extractelement $F %x, i32 {n};"
        f"%q{n} = call float @llvm.nvvm.div.full(float %x{n}, float %c);"
        f"%v{n} = insertelement $F {f'%v{n - 1}' if n else 'poison'}, float %q{n}, i32 {n};"
        for n in range(count)
    )
    body = "%x = fpext $T %a to $F; %c = extractelement $F %b, i32 0;" + lanes
    text = lanewise(f"{body} %r = fptrunc $F %v{count - 1} to $T", "half", count, inputs="TF")
    assert ("divide_by_clamped" in fired(text, "sm_90")) == fires


@pytest.mark.parametrize(("top", "moved"), [("1.0", False), ("6.0", True)])
def test_a_clamp_to_the_unit_stays_before_the_narrowing(top, moved):
    body = UNIT.format("").replace("%r", "%q").replace("1.0", top) + ";" + NARROW
    text = function("float", ["half", "half", "float"], body)
    assert ("clamp_after_narrowing_nvidia" in fired(text, "sm_90")) == moved
