"""Conversions of integers whose width no register has."""

import pytest

import samebits
from benchmarks.hunt.faults import Fault
from support.rewriting import assert_right

WIDE = "%n = trunc i128 %a to i{0}; %r = {1} i{0} %n to {2}"


@pytest.mark.parametrize(
    ("target", "signature", "body"),
    [
        ("sm_80", "bfloat(i128)", WIDE.format(27, "uitofp", "bfloat")),
        ("gfx942", "bfloat(i128)", WIDE.format(96, "sitofp", "bfloat")),
        (
            "gfx942",
            "<2 x half>(<2 x double>)",
            "%m = fptosi <2 x double> %a to <2 x i8>; %n = trunc <2 x i8> %m to <2 x i4>; "
            "%r = sitofp <2 x i4> %n to <2 x half>",
        ),
        ("sm_52", "double(i128)", WIDE.format(65, "sitofp", "double")),
        ("sm_80", "i128(float)", "%n = fptoui float %a to i70; %r = zext i70 %n to i128"),
        (
            "gfx942",
            "i128(double)",
            "%n = call i96 @llvm.fptosi.sat(double %a); %r = sext i96 %n to i128",
        ),
    ],
)
def test_an_odd_width_converts(target, signature, body):
    assert_right(Fault("", target, signature, body).program.text, target)


@pytest.mark.parametrize("target", ["sm_80", "sm_90", "gfx942"])
def test_an_integer_of_over_128_bits_rounds_once(target):
    body = "%w = sext i64 %a to i256; %s = zext i32 %b to i256; %n = shl i256 %w, %s; "
    program = Fault("", target, "bfloat(i64, i32)", body + "%r = sitofp i256 %n to bfloat").program
    assembly = samebits.compile(program.text, target).text
    # Just below a tie, which a first rounding to f32 would reach.
    below_tie = 0x183 << 40
    for digits, places, bits in [
        (below_tie - 1, 0, 0x57C1),
        (1 - below_tie, 79, 0xFF41),
        (below_tie, 80, 0x7F80),
        (-1, 255, 0xFF80),
        (0, 9, 0),
    ]:
        assert samebits.run(assembly, digits, places, signature="bfloat(i64, i32)").bits == bits


@pytest.mark.parametrize("type", ["<2 x i48>", "{ float, [1 x <1 x i65>] }"])
def test_lanes_that_a_call_would_cut_are_refused_but_in_a_kernel(type):
    function = f"void @f({type} %x, ptr %p) {{\nstore {type} %x, ptr %p\nret void\n}}"
    with pytest.raises(samebits.InputError, match="only 32 bits of each lane"):
        samebits.compile(f"define {function}", "gfx942")
    assert "s_endpgm" in samebits.compile(f"define amdgpu_kernel {function}", "gfx942").text
