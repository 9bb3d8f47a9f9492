"""Plain kernels in which a repair or a rewrite could easily cost more than LLVM's own code."""

import pytest

from support.amd_rules import calling, kernel, ours, plain
from support.rewriting import FLUSH_F32, assert_right, fired, lanewise, rewritten

POWER = "%x = fpext $T %a to $F; %e = call $F @llvm.exp2.$W($F %x);"


def assert_no_dearer(text, target):
    assert ours(text, target).instructions <= plain(text, target).instructions


def scaling(factor):
    body = f"%x = fpext $T %a to $F; %z = fmul $F %x, {factor}; %r = fptrunc $F %z to $T"
    return kernel(body, "half", 1, inputs="TF").replace("@k(", "@k(float %s, ")


def test_a_product_keeps_its_minus_zero_for_nothing():
    assert "late_minus_zero" in fired(scaling("%s"), "gfx942")
    assert_no_dearer(scaling("%s"), "gfx942")
    assert_right(scaling("%s"), "gfx942")
    assert "late_minus_zero" not in fired(scaling("%b"), "gfx942")


def test_no_lane_is_read_beside_convergence_tokens():
    token = "convergent {\n%token = call token @llvm.experimental.convergence.entry()"
    assert "late_minus_zero" not in fired(scaling("%s").replace("{", token), "gfx942")


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_a_lone_bf16_maximum_is_done_in_f32(target):
    body = "%x = extractelement $T %a, i32 0; %y = extractelement $T %a, i32 1;"
    body += "%m = call bfloat @llvm.maxnum.bf16(bfloat %x, bfloat %y);"
    body += "%r = insertelement $T %a, bfloat %m, i32 0"
    assert "limit_lone_bf16" in fired(kernel(body, "bfloat", 2), target)
    assert_no_dearer(kernel(body, "bfloat", 2), target)
    assert_right(lanewise(body, "bfloat", 2), target)
    assert "limit_lone_bf16" not in fired(kernel(calling("maxnum", "%a %b"), "bfloat"), target)


def test_the_negative_part_of_a_sum_takes_no_compare():
    body = "%t = fcmp olt $T %s, zeroinitializer; %r = select $B %t, $T %s, $T zeroinitializer"
    of_sum = "%s = fadd $T %a, %b;" + body
    assert "negative_part" in fired(kernel(of_sum, "float", 4), "gfx942")
    assert_right(lanewise(of_sum, "float"), "gfx942")
    assert "negative_part" not in fired(kernel(body.replace("%s", "%a"), "float", 4), "gfx942")


BYTES = "%q = fptoui $T %x to $I;"
AS_LANES = BYTES + "%r = bitcast $I %q to $I"


@pytest.mark.parametrize(
    ("body", "result", "is_repaired"),
    [
        (AS_LANES.replace("%x", "%a"), "I", True),
        (
            "%m = call $T @llvm.maxnum.$S($T %a, $T zeroinitializer);"
            "%x = call $T @llvm.minnum.$S($T %m, $T splat (half 1.0));" + AS_LANES,
            "I",
            False,
        ),
        (
            BYTES.replace("%x", "%a") + "%w = zext $I %q to <2 x i16>;"
            "%v = shufflevector <2 x i16> %w, <2 x i16> poison, <2 x i32> <i32 1, i32 0>;"
            "%o = or <2 x i16> %w, %v; %r = bitcast <2 x i16> %o to $T",
            "T",
            False,
        ),
    ],
    ids=["lanes", "clamped", "joined by or"],
)
def test_a_byte_is_cut_only_where_it_could_spoil_another(body, result, is_repaired):
    text = lanewise(body, "half", 2, result=result)
    assert ("byte_lane_through_word" in fired(text, "gfx1201")) == is_repaired
    assert_right(text, "gfx1201")


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(("flags", "fuses"), [("fast", True), ("contract", True), ("", False)])
def test_a_product_is_fused_into_its_reduction(target, flags, fuses):
    body = f"""%p = fmul {flags} $T %a, %b; %first = extractelement $T %c, i32 0;
        %s = call {flags} float @llvm.vector.reduce.fadd.$S(float %first, $T %p);
        %r = insertelement $T %c, float %s, i32 0"""
    text = kernel(body, "float", 4)
    assert any("fma" in opcode for opcode in ours(text, target).opcodes) == fuses
    assert_no_dearer(text, target)


def test_a_flushing_sum_starts_from_zero_for_nothing():
    body = "%r = fadd $T %a, zeroinitializer"
    text = kernel(body, "float", 1, attributes=FLUSH_F32)
    assert "flush_by_adding_zero" in fired(text, "gfx942")
    assert_no_dearer(text, "gfx942")
    assert_right(lanewise(body, "float", attributes=FLUSH_F32), "gfx942")
    assert "flush_by_adding_zero" not in fired(kernel(body, "float", 1), "gfx942")


def test_a_flushing_narrowing_to_bf16_needs_no_repair():
    body, shape = "%r = fptrunc $F %a to $T", {"inputs": "F", "attributes": FLUSH_F32}
    assert_no_dearer(kernel(body, "bfloat", **shape), "gfx942")
    assert_right(lanewise(body, "bfloat", **shape), "gfx942")


def test_a_root_that_loses_its_nsz_stays_approximate():
    text = kernel(calling("sqrt", result="%s", flags="fast") + calling("fabs", "%s"), "float", 1)
    assert "root_forgets_nsz" in fired(text, "gfx942")
    assert not any(word in "".join(ours(text, "gfx942").opcodes) for word in ("fma", "cmp"))


def test_wide_code_goes_lane_by_lane_and_is_not_spilled():
    body = calling("sqrt", result="%s") + calling("log", "%s")

    def ends_a_lane_before_the_last_root(lanes):
        text = rewritten(kernel(body, "float", lanes), "gfx90a").text.partition("ret void")[0]
        return text.index("amdgcn.log") < text.rindex("amdgcn.rsq")

    assert ends_a_lane_before_the_last_root(64)
    assert not ends_a_lane_before_the_last_root(8)
    assert ours(kernel(body, "float", 64), "gfx90a").spills == 0


@pytest.mark.parametrize(
    ("repair", "element", "free", "faulty"),
    [
        ("negate_f32_by_lanes", "float", "%r = fneg nnan $T %a", "%r = fneg $T %a"),
        (
            "minus_zero_lane_is_hidden",
            "half",
            "%n = fneg $T %a; %r = fdiv nnan nsz $T %a, %n",
            "%r = insertelement $T %a, half -0.0, i32 1",
        ),
        (
            "exp2_keeps_its_scaling",
            "half",
            POWER + "%z = call $F @llvm.minnum.$W($F %e, $F %x); %r = fptrunc $F %z to $T",
            POWER + "%z = fdiv $F %x, %e; %r = fptrunc $F %z to $T",
        ),
    ],
)
def test_no_repair_where_its_fault_cannot_show(repair, element, free, faulty):
    assert repair not in fired(lanewise(free, element, 2), "gfx942")
    assert_right(lanewise(free, element, 2), "gfx942")
    assert repair in fired(lanewise(faulty, element, 2), "gfx942")


def test_lanes_written_one_after_another_fill_each_others_waits():
    def pair_by_pair(count):
        steps = (
            f"%p{n} = fmul <2 x float> %x{n}, %x{n}\n%s{n} = fadd <2 x float> %p{n}, %x{n}\n"
            f"%h{n} = fptrunc <2 x float> %s{n} to <2 x bfloat>"
            for n in range(count)
        )
        parameters = ", ".join(f"<2 x float> %x{n}" for n in range(count))
        uses = (f"store volatile <2 x bfloat> %h{n}, ptr null" for n in range(count))
        lines = "\n".join((*steps, *uses))
        return rewritten(f"define void @f({parameters}) {{\n{lines}\nret void\n}}", "gfx942").text

    assert pair_by_pair(4).partition("fadd")[0].count("fmul") == 4
    assert 1 < pair_by_pair(64).partition("fadd")[0].count("fmul") < 64
