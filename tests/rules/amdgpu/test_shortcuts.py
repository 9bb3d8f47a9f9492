"""Each shortcut where it fires, gains and is right, and beside it the case that it must leave."""

import re

import pytest

import samebits
from support.amd_rules import calling, kernel, ours, plain
from support.rewriting import FLUSH_F32, assert_right, fired, lanewise

UP = "%x = fpext $T %a to $F; %y = fpext $T %b to $F;"
DOWN = "%r = fptrunc $F %z to $T"
SLOPE = (
    "%t = fcmp ogt $T %a, zeroinitializer; %k = select $B %t, $T splat (bfloat 1.0), $T {};"
    "%r = fmul $T %k, %a"
)


def wide(name, operands, result="%z", flags=""):
    return calling(name, operands, result, flags).replace("$T", "$F").replace("$S", "$W")


def field(mask):
    return (
        f"%n = bitcast $F %w to <LANES x i32>; %m = and <LANES x i32> %n, splat (i32 {mask});"
        "%r = uitofp <LANES x i32> %m to $T"
    )


CASES = {
    "subtract_by_pairs": ("half", "gfx1201", "%r = fsub $T %a, %b", None),
    "exponential_by_pairs": ("half", "gfx942", calling("exp"), calling("exp", flags="afn")),
    "negate_before_rounding": (
        "half",
        "gfx1100",
        calling("floor", result="%t") + "%r = fneg $T %t",
        calling("floor", result="%t") + "%u = fneg $T %t; %r = fdiv $T %u, %t",
    ),
    "narrow_by_mixing": (
        "half",
        "gfx1201",
        UP + wide("exp2", "%x") + DOWN,
        UP + "%z = call $F @llvm.fma.$W($F %x, $F %y, $F %x);" + DOWN,
    ),
    "maximum_in_16_bits": (
        "half",
        "gfx942",
        UP + "%s = fadd $F %x, %y;" + wide("maxnum", "%s zeroinitializer") + DOWN,
        UP + wide("exp2", "%x", "%s") + wide("maxnum", "%s %y") + DOWN,
    ),
    "minimum_in_16_bits": ("half", "gfx1100", UP + wide("minnum", "%x %y") + DOWN, None),
    "number_wins_without_quieting": ("half", "gfx1201", calling("minimumnum", "%a %b"), None),
    "convert_bit_field": (
        "bfloat",
        "gfx942",
        "%w = fpext $T %a to $F;" + field(0x3F0),
        "%w = fpext $T %a to $F;" + field(0x7FFFFFFF),
    ),
    "modifiers_by_lanes": (
        "half",
        "gfx942",
        UP + wide("fabs", "%x", "%m") + "%z = fmul $F %m, splat (float 0x3FD3333340000000);" + DOWN,
        UP + "%z = fmul $F %x, splat (float 0x3FD3333340000000);" + DOWN,
    ),
    "number_wins_in_clamp": (
        "bfloat",
        "gfx942",
        UP + wide("maxnum", "%x zeroinitializer", "%m") + wide("minnum", "%m %y") + DOWN,
        UP + wide("maxnum", "%x zeroinitializer") + DOWN,
    ),
    "power_bf16": ("bfloat", "gfx950", calling("exp10"), calling("exp10", flags="afn")),
    "logarithm_of_widened": ("half", "gfx942", UP + wide("log10", "%x") + DOWN, None),
    "logarithm_of_widened_bf16": ("bfloat", "gfx950", calling("log2"), None),
    "divide_constant_by_f16": (
        "half",
        "gfx942",
        "%r = fdiv $T splat (half 3.0), %a",
        "%r = fdiv $T splat (half 0xH3CDE), %a",
    ),
    "widen_high_half_by_mixing": (
        "half",
        "gfx1201",
        UP + wide("floor", "%x", "%s") + "%z = fadd $F %s, %x;" + DOWN,
        UP + wide("log2", "%x", flags="afn") + DOWN,
    ),
    "widen_before_magnitude": (
        "bfloat",
        "gfx1100",
        calling("fabs", result="%m") + "%x = fpext $T %m to $F; %z = fmul $F %x, %x;" + DOWN,
        calling("floor", result="%t")
        + calling("fabs", "%t", "%m")
        + "%x = fpext $T %m to $F; %z = fmul $F %x, %x;"
        + DOWN,
    ),
    "widen_shared_choices": (
        "bfloat",
        "gfx942",
        SLOPE.format("splat (bfloat 0.5)"),
        SLOPE.format("%b"),
    ),
    "change_sign_by_pairs": (
        "half",
        "gfx942",
        "%r = fneg $T %a",
        "%n = fneg $T %a; %r = fmul $T %n, %b",
    ),
    "cap_by_integers": (
        "bfloat",
        "gfx1201",
        "%r = call $T @llvm.maximum.$S($T %a, $T splat (bfloat -3.0))",
        "%r = call $T @llvm.maximum.$S($T %a, $T splat (bfloat 3.0))",
    ),
    "select_by_difference": (
        "half",
        "gfx1100",
        "%t = fcmp olt $T %a, %b; %r = select $B %t, $T %c, $T %b",
        "%t = fcmp ole $T %a, %b; %r = select $B %t, $T %c, $T %b",
    ),
    "select_by_strict_bound": (
        "half",
        "gfx942",
        "%t = fcmp oge $T %a, zeroinitializer; %r = select $B %t, $T %c, $T %b",
        "%t = fcmp oge $T %a, splat (half 0xHFC00); %r = select $B %t, $T %c, $T %b",
    ),
    "select_by_magnitude": (
        "bfloat",
        "gfx950",
        "%t = fcmp une $T %a, zeroinitializer; %r = select $B %t, $T %c, $T %b",
        "%t = fcmp one $T %a, zeroinitializer; %r = select $B %t, $T %c, $T %b",
    ),
    "root_by_newton": ("float", "gfx942", calling("sqrt"), calling("sqrt", flags="afn")),
    "exp_flushed_unseen": (
        "float",
        "gfx1100",
        calling("exp", result="%t") + "%r = fadd $T %t, splat (float 1.0)",
        calling("exp", result="%t") + "%r = fadd $T %t, %b",
    ),
    "divide_f16_far_down": ("half", "gfx942", "%r = fdiv $T %a, %b", "%r = fdiv afn $T %a, %b"),
    "tiny_reciprocal_of_f16": ("half", "gfx1201", "%r = fdiv $T %a, %b", None),
    "round_between_by_splitting": (
        "bfloat",
        "gfx90a",
        "%t = fmul $T %a, %b; %r = fadd $T %t, %c",
        "%r = fmul $T %a, %b",
    ),
    "natural_logarithm": ("float", "gfx1100", calling("log"), calling("log", flags="afn")),
    "never_tiny": (
        "float",
        "gfx942",
        calling("fabs", result="%m") + "%s = fadd $T %m, splat (float 1.0);" + calling("log", "%s"),
        calling("fabs", result="%m") + calling("log", "%m"),
    ),
    "root_of_widened": (
        "half",
        "gfx1100",
        UP + wide("sqrt", "%x", "%s") + "%z = fadd $F %s, %y;" + DOWN,
        UP + "%s = fadd $F %x, %y;" + wide("sqrt", "%s") + DOWN,
    ),
    "fma_by_power_of_two": (
        "bfloat",
        "gfx950",
        "%r = call $T @llvm.fma.$S($T %a, $T splat (bfloat 0.5), $T %b)",
        "%r = call $T @llvm.fma.$S($T %a, $T splat (bfloat 1.5), $T %b)",
    ),
    "reciprocal_of_normal": (
        "float",
        "gfx942",
        calling("exp", result="%e")
        + "%y = fadd $T %e, splat (float 1.0); %r = fdiv $T splat (float 1.0), %y",
        calling("exp", result="%e") + "%r = fdiv $T splat (float 1.0), %e",
    ),
}


@pytest.mark.parametrize("rule", CASES)
def test_shortcut(rule):
    element, target, body, near_miss = CASES[rule]
    text = kernel(body.replace("LANES", "8"), element)
    assert rule in fired(text, target)
    assert ours(text, target).instructions < plain(text, target).instructions
    assert_right(lanewise(body.replace("LANES", "2"), element, 2), target)
    if near_miss:
        assert rule not in fired(kernel(near_miss.replace("LANES", "8"), element), target)
    else:
        assert rule not in fired(text, "gfx803")


@pytest.mark.parametrize(("target", "splits"), [("gfx942", True), ("gfx1100", False)])
def test_any_f32_is_narrowed_without_a_compare(target, splits):
    body = "%r = fptrunc $F %a to $T"
    text = kernel(body, "bfloat", inputs="F")
    assert ("narrow_by_splitting" in fired(text, target)) == splits
    assert not any(opcode.startswith("v_cmp") for opcode in ours(text, target).opcodes)
    assert_right(lanewise(body, "bfloat", 2, inputs="F"), target)


def test_inline_assembly_does_not_keep_stores_apart():
    stores = "".join(
        f"%v{n} = load <2 x half>, ptr addrspace(1) %p{name}, align 4;"
        f"%s{n} = call <2 x half> @llvm.sqrt.v2f16(<2 x half> %v{n});"
        f"%o{n} = getelementptr <2 x half>, ptr addrspace(1) %out, i32 {n};"
        f"store <2 x half> %s{n}, ptr addrspace(1) %o{n}, align {8 >> n};"
        for n, name in enumerate("ab")
    )
    body = "%out = getelementptr i64, ptr addrspace(1) %pc, i32 %i;" + stores
    text = kernel(body + "%r = fadd $T %s0, %s1", "half", 2)
    assert "unary_in_place" in fired(text, "gfx90a")
    assert ours(text, "gfx90a").memory == plain(text, "gfx90a").memory


@pytest.mark.parametrize(
    ("body", "attributes", "fires"),
    [
        ("%r = fdiv $T %a, %b", "", True),
        ("%r = fdiv $T %a, %b", FLUSH_F32, False),
        ("%r = fdiv afn $T %a, %b", "", False),
        ("%r = fdiv $T %a, splat (float 4.0)", "", False),
    ],
)
def test_only_the_whole_division_macro_is_packed(body, attributes, fires):
    text = lanewise(body, "float", 2, attributes=attributes)
    assert ("divide_in_pairs" in fired(text, "gfx90a")) == fires
    assert ours(text, "gfx90a").instructions <= plain(text, "gfx90a").instructions - fires
    assert_right(text, "gfx90a")


def test_a_packed_macro_with_a_wrong_step_is_refuted():
    text = lanewise("%r = fdiv $T %a, %b", "float", 2)
    assembly = samebits.compile(text, "gfx90a").text
    assert samebits.check(text, assembly.replace("neg_hi:[1,0,0]", "")).exit_status == 1
    rewritten_text = samebits.compile(text, "gfx90a", emit="llvm").text
    pair = text.replace("@f(", "@src(") + rewritten_text.replace("@f(", "@tgt(")
    pair = re.sub(r"(?m)^(target|source_filename) .*", "", pair)
    assert samebits.prove(pair, target="gfx90a").exit_status == 0
    assert samebits.prove(pair.replace("i1 true", "i1 false"), target="gfx90a").exit_status == 1


@pytest.mark.parametrize("step", [wide("sqrt", "%x"), "%z = fdiv $F -1.0, %x;"])
def test_exact_f32_code_never_becomes_an_approximate_f16_instruction(step):
    text = lanewise(UP + step + DOWN, "half")
    assert not {"v_sqrt_f16", "v_rcp_f16"} & set(ours(text, "gfx942").opcodes)
    assert_right(text, "gfx942")


def test_a_negated_exponent_costs_nothing():
    body = UP + "%n = fneg $F %x;" + wide("exp", "%n", "%e") + "%z = fmul $F %e, %y;" + DOWN
    assert "negate_after_quieting" in fired(kernel(body, "half"), "gfx942")
    assert "v_xor_b32" not in ours(kernel(body, "half"), "gfx942").opcodes
    assert "negate_after_quieting" not in fired(kernel(calling("exp"), "float"), "gfx942")


@pytest.mark.parametrize(
    ("step", "fires"),
    [(calling("sqrt", "%e{0}", "%s{0}"), True), ("%s{0} = fadd $T %e{0}, 1.0;", False)],
)
def test_the_pack_changes_the_signs_of_scalars(step, fires):
    lane = (step + calling("fabs", "%s{0}", "%m{0}")).replace("$T", "half").replace("$S", "f16")
    body = "".join(f"%e{n} = extractelement $T %a, i32 {n};" + lane.format(n) for n in range(2))
    body += (
        "%h = insertelement $T poison, half %m0, i32 0; %r = insertelement $T %h, half %m1, i32 1"
    )
    text = lanewise(body, "half", 2)
    assert ("change_sign_while_packing" in fired(text, "gfx942")) == fires
    assert ours(text, "gfx942").instructions <= plain(text, "gfx942").instructions


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(
    "steps",
    [
        "%z = fdiv fast float %x, %s",
        "%z = fmul fast float %x, %s",
        "%z = call fast float @llvm.log.f32(float %x)",
        "%n = fneg fast float %x; %e = call fast float @llvm.exp.f32(float %n);"
        "%z = fadd fast float %e, 1.0",
        "%t = call fast float @llvm.fma.f32(float %x, float %s, float 0.5);"
        "%m = call fast float @llvm.maxnum.f32(float %t, float 0.0);"
        "%z = call fast float @llvm.minnum.f32(float %m, float 1.0)",
    ],
)
def test_pairing_fast_scalars_loses_none_of_llvms_folds(steps, target):
    lane = f"%h = extractelement $T %a, i32 #; %x = fpext half %h to float; {steps};"
    lane = re.sub(r"(%[ehmntxyz])\b", r"\1#", lane + "%y = fptrunc fast float %z to half;")
    body = "%s = load float, ptr addrspace(1) %pb;"
    for n, name in enumerate(("%v0", "%v1", "%v2", "%r")):
        before = f"%v{n - 1}" if n else "poison"
        body += lane.replace("#", str(n))
        body += f"{name} = insertelement $T {before}, half %y{n}, i32 {n};"
    text = kernel(body, "half", 4)
    assert ours(text, target).instructions <= plain(text, target).instructions


def test_an_undefined_padding_lane_costs_nothing():
    text = """define <4 x half> @f(<3 x half> %a, <3 x half> %b) {
        %p = fmul contract <3 x half> %a, %b
        %s = fadd contract <3 x half> %p, %a
        %r = shufflevector <3 x half> %s, <3 x half> undef, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
        ret <4 x half> %r
    }"""
    assert ours(text, "gfx942").instructions == 2


def quantiser(element, rounding, limit="127.0"):
    suffix = {"half": "f16", "bfloat": "bf16", "float": "f32"}[element]
    lanes = f"<4 x {element}>"
    return f"""define <4 x i8> @f({lanes} %x) {{
        %w = call {lanes} @llvm.{rounding}.v4{suffix}({lanes} %x)
        %m = call {lanes} @llvm.minnum.v4{suffix}({lanes} %w, {lanes} splat ({element} {limit}))
        %r = fptosi {lanes} %m to <4 x i8>
        ret <4 x i8> %r
    }}"""


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("element", ["half", "float"])
def test_a_byte_is_rounded_by_one_add(element, target):
    rules = {"clamp_before_nearest", "nearest_byte_by_adding"}
    assert rules <= fired(quantiser(element, "rint"), target)
    assert_right(quantiser(element, "rint"), target)
    assert rules & fired(quantiser(element, "floor"), target) == {"clamp_before_nearest"}
    assert not rules & fired(quantiser(element, "rint", "126.5"), target)


@pytest.mark.parametrize(("target", "by_perm"), [("gfx1201", True), ("gfx942", False)])
def test_bytes_are_joined_by_sdwa_or_else_by_perm(target, by_perm):
    text = quantiser("bfloat", "floor")
    assert "byte_from_widened" in fired(text, target)
    assert ("pack_low_bytes" in fired(text, target)) == by_perm
    assert_right(text, target)


SCALED = "%x = fpext $T %a to $F; %w = fpext $T %b to $F; %y = fadd fast $F %w, splat (float 3.0);"


@pytest.mark.parametrize(
    "body",
    [
        SCALED + "%q = fdiv fast $F %y, %x; %z = fsub fast $F %x, %q;" + DOWN,
        SCALED + "%s = shufflevector $F %y, $F poison, <8 x i32> zeroinitializer;"
        "%z = fdiv fast $F %x, %s;" + DOWN,
    ],
)
def test_an_approximate_division_keeps_its_shortcuts_among_pairs(body):
    text = kernel(body, "half")
    assert "v_div_scale_f32" not in ours(text, "gfx942").opcodes
    assert ours(text, "gfx942").instructions <= plain(text, "gfx942").instructions


def median(type, suffix, value, bounds):
    operands = ", ".join(f"{type} {x}" for x in (value, *bounds))
    return f"call {type} @llvm.amdgcn.fmed3.{suffix}({operands})"


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_two_medians_are_packed(target):
    def text(*bounds):
        body = "".join(
            f"%x{n} = extractelement $T %a, i32 {n};"
            f"%m{n} = {median('half', 'f16', f'%x{n}', bounds)};"
            for n in range(2)
        )
        body += "%v = insertelement $T %a, half %m0, i32 0;"
        return lanewise(body + "%r = insertelement $T %v, half %m1, i32 1", "half", 2)

    assert "median_by_pairs" in fired(text("-1.0", "6.0"), target)
    assert_right(text("-1.0", "6.0"), target)
    assert "median_by_pairs" not in fired(text("6.0", "-1.0"), target)


def test_a_median_moves_before_the_rounding_to_a_byte():
    def text(*bounds):
        body = calling("rint", result="%w") + f"%m = {median('float', 'f32', '%w', bounds)};"
        return lanewise(body + "%r = fptosi $T %m to $I", "float", result="I")

    assert "median_before_nearest" in fired(text("-128.0", "127.0"), "gfx942")
    assert_right(text("-128.0", "127.0"), "gfx942")
    assert "median_before_nearest" not in fired(text("-128.0", "126.5"), "gfx942")
