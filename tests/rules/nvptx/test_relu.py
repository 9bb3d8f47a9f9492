import pytest

import samebits
from support.rewriting import (
    FLUSH_ALL,
    FLUSH_F32,
    SUFFIXES,
    assert_right,
    constant,
    excuses,
    lanewise,
)

FMA = "%t = call {} $T @llvm.fma.$S($T %a, $T %b, $T %c);"


def clamp(name="maxnum", flags="nsz", operands="$T %t, $T zeroinitializer"):
    return f"%r = call {flags} $T @llvm.{name}.$S({operands})"


def is_fused(text, target="sm_80"):
    fused = ".relu" in samebits.compile(text, target, emit="llvm").text
    assert_right(text, target)
    return fused


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize(
    ("lanes", "scalars", "pairs"), [(1, 1, 0), (2, 0, 1), (3, 1, 1), (8, 0, 4)]
)
def test_every_width_is_fused(element, lanes, scalars, pairs):
    text = lanewise(FMA.format("nnan") + clamp(), element, lanes)
    words = samebits.compile(text, "sm_80").text.split()
    name = f"fma.rn.relu.{SUFFIXES[element]}"
    assert (words.count(name), words.count(name + "x2")) == (scalars, pairs)
    assert is_fused(text)


@pytest.mark.parametrize(
    ("body", "fused"),
    [
        (FMA.format("") + clamp(), False),
        (FMA.format("nnan") + clamp(flags=""), False),
        (FMA.format("") + clamp(flags="nnan nsz"), True),
        (FMA.format("") + clamp("maximum"), True),
        (FMA.format("") + clamp("maximum", ""), False),
        (FMA.format("nnan") + clamp("maximumnum"), True),
        (FMA.format("nnan") + clamp("minnum"), False),
        (FMA.format("nnan") + clamp(operands="$T -0.0, $T %t"), True),
        (FMA.format("nnan") + clamp(operands="$T %t, $T 1.0"), False),
        (FMA.format("nnan") + clamp().replace("%r", "%m") + "; %r = fadd $T %m, %t", False),
        ("%m = fmul contract $T %a, %b; %t = fadd contract nnan $T %m, %c;" + clamp(), True),
        ("%m = fmul $T %a, %b; %t = fadd nnan $T %m, %c;" + clamp(), False),
        (
            FMA.format("nnan") + "%p = fcmp ogt $T %t, 0.0; %r = select nsz i1 %p, $T %t, $T 0.0",
            True,
        ),
        (FMA.format("") + "%p = fcmp ogt $T %t, 0.0; %r = select nsz i1 %p, $T %t, $T 0.0", False),
        (FMA.format("") + "%p = fcmp ogt $T -0.0, %t; %r = select nsz i1 %p, $T 0.0, $T %t", True),
        (FMA.format("nnan") + "%p = fcmp olt $T %t, 0.0; %r = select i1 %p, $T 0.0, $T %t", False),
    ],
)
def test_relu_fuses_only_when_legal(body, fused):
    assert is_fused(lanewise(body, "half")) == fused


def test_function_attributes_and_facts_serve_as_flags():
    plain = FMA.format("") + clamp(flags="")
    both = '"no-nans-fp-math"="true" "no-signed-zeros-fp-math"="true"'
    assert is_fused(lanewise(plain, "half", attributes=both))
    assert not is_fused(lanewise(plain, "half", attributes=both.split()[0]))
    from_bytes = (
        "%x = sitofp $I %a to $T; %y = sitofp $I %b to $T;"
        "%t = call $T @llvm.fma.$S($T %x, $T %y, $T 0.5);" + clamp(flags="")
    )
    assert is_fused(lanewise(from_bytes, "half", inputs="II"))


@pytest.mark.parametrize(
    ("element", "attributes", "instruction"),
    [
        ("half", FLUSH_ALL, "fma.rn.ftz.relu.f16"),
        ("half", FLUSH_F32, "fma.rn.relu.f16"),
        ("bfloat", FLUSH_ALL, "fma.rn.relu.bf16"),
        ("bfloat", FLUSH_F32, "fma.rn.relu.bf16"),
    ],
)
def test_ftz_follows_the_mode_of_the_type(element, attributes, instruction):
    text = lanewise(FMA.format("nnan") + clamp(), element, attributes=attributes)
    assert instruction in samebits.compile(text, "sm_90").text
    assert_right(text, "sm_90")


def test_remarks_name_the_obstacle():
    unflagged, legal = (lanewise(FMA.format(flags) + clamp(), "half") for flags in ("", "nnan"))
    assert excuses(unflagged, "sm_80", "fma_relu") == ["not fused: the fma lacks nnan"]
    assert excuses(legal, "sm_75", "fma_relu") == ["not fused: sm_75 lacks fma_relu"]
    assert not is_fused(legal, "sm_75")


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize(("flags", "fused"), [("nsz", True), ("", False)])
def test_conversions_take_the_clamp_from_either_side(element, lanes, flags, fused):
    before = (
        f"%m = call {flags} $F @llvm.maximum.$W($F %a, $F {constant('float', lanes, 0.0)});"
        "%r = fptrunc $F %m to $T"
    )
    after = "%t = fptrunc $F %a to $T;" + clamp("maximum", flags)
    for body in (before, after):
        text = lanewise(body, element, lanes, inputs="F")
        instruction = f"cvt.rn.relu.{SUFFIXES[element]}{'x2' * (lanes > 1)}.f32"
        assert (instruction in samebits.compile(text, "sm_80").text) == fused
        assert_right(text, "sm_80")


@pytest.mark.parametrize(("element", "name"), [("half", "f16"), ("bfloat", "bf16")])
def test_a_clamp_joins_a_packing_conversion(element, name):
    body = f"%t = call $T @llvm.nvvm.ff2{name}x2.rn(float %a, float %b);"
    body += "%r = call nsz $T @llvm.maximum.$S($T %t, $T zeroinitializer)"
    text = lanewise(body, element, 2).replace(
        f"<2 x {element}> %a, <2 x {element}> %b", "float %a, float %b"
    )
    assert f"cvt.rn.relu.{name}x2.f32" in samebits.compile(text, "sm_80").text
    assert_right(text, "sm_80")
