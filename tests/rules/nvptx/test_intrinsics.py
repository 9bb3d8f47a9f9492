import pytest

import samebits
from support import mpfr
from support.llvm_ir import function
from support.rewriting import FLUSH_ALL, FLUSH_F32, assert_right, fired, lanewise, rewritten


def calling(name, result, *parameters, attributes="", operands="%a %b %c"):
    listed = ", ".join(f"{t} {v}" for t, v in zip(parameters, operands.split(), strict=False))
    return function(
        result, parameters, f"%r = call {result} @llvm.nvvm.{name}({listed})", attributes
    )


def is_folded(text):
    assert_right(text, "sm_90")
    return any(rule.startswith("nvvm_") for rule in fired(text, "sm_90"))


@pytest.mark.parametrize(
    ("stem", "arity"),
    [("ceil", 1), ("floor", 1), ("trunc", 1), ("fmin", 2), ("fmax", 2), ("fma.rn", 3)],
)
@pytest.mark.parametrize("flushes", [False, True])
def test_a_form_folds_only_in_its_own_mode(stem, arity, flushes):
    attributes = FLUSH_F32 * flushes
    for form in ("", ".ftz"):
        text = calling(f"{stem}{form}.f", "float", *["float"] * arity, attributes=attributes)
        assert is_folded(text) == (bool(form) == flushes)
    assert is_folded(calling(f"{stem}.d", "double", *["double"] * arity, attributes=attributes))


@pytest.mark.parametrize(
    ("name", "types", "folds"),
    [
        ("fmax.nan.f16x2", ["<2 x half>"] * 3, True),
        ("fma.rn.bf16", ["bfloat"] * 4, True),
        ("fmax.xorsign.abs.f", ["float"] * 3, False),
        ("fma.rz.f", ["float"] * 4, False),
        ("fabs.f64", ["double"] * 2, True),
        ("sqrt.rn.d", ["double"] * 2, True),
        ("div.rn.d", ["double"] * 3, True),
        ("rcp.rn.d", ["double"] * 2, True),
        ("fabs.f32", ["float"] * 2, False),
        ("round.f", ["float"] * 2, False),
        ("sqrt.rn.f", ["float"] * 2, False),
        ("rcp.rn.f", ["float"] * 2, False),
        ("div.rn.f", ["float"] * 3, False),
        ("add.rn.f", ["float"] * 3, False),
        ("mul.rn.d", ["double"] * 3, False),
        ("i2f.rn", ["float", "i32"], True),
        ("i2f.rz", ["float", "i32"], False),
        ("ui2d.rz", ["double", "i32"], True),
        ("d2f.rn", ["float", "double"], True),
        ("d2f.rz", ["float", "double"], False),
        ("f2bf16.rn", ["bfloat", "float"], True),
        ("f2i.rz", ["i32", "float"], False),
    ],
)
def test_only_what_means_the_same_is_folded(name, types, folds):
    assert is_folded(calling(name, *types)) == folds


@pytest.mark.parametrize(
    ("name", "result", "operands", "expected"),
    [
        ("round.f", "float", "2.5", "float 0x4000000000000000"),
        ("ceil.f", "float", "-0.5", "float 0x8000000000000000"),
        ("sqrt.rn.f", "float", "2.25", "float 0x3FF8000000000000"),
        ("add.rn.f", "float", "1.0 2.0", "float 0x4008000000000000"),
        ("f2i.rn", "i32", "-3.5", "i32 -4"),
        ("f2ui.rz", "i32", "-3.5", "i32 0"),
    ],
)
def test_constants_are_worked_out(name, result, operands, expected):
    text = calling(name, result, *["float"] * len(operands.split()), operands=operands)
    assert f"ret {expected}" in rewritten(text, "sm_90").text


def test_other_rules_see_through_a_fold():
    body = (
        "%t = call nnan half @llvm.nvvm.fma.rn.f16(half %a, half %b, half %c);"
        "%r = call nsz half @llvm.nvvm.fmax.f16(half %t, half 0.0)"
    )
    assert "fma_relu" in fired(lanewise(body, "half"), "sm_80")


@pytest.mark.parametrize(
    ("element", "letter", "format"), [("half", "h", "f16"), ("bfloat", "bf", "bf16")]
)
@pytest.mark.parametrize(
    ("rounding", "oracle"), [("rn", "rn"), ("rz", "rz"), ("rm", "rd"), ("rp", "ru")]
)
@pytest.mark.parametrize("sat", ["", ".sat"])
def test_mixed_fma_has_the_same_bits_on_old_and_new(element, letter, format, rounding, oracle, sat):
    name = f"fma.{rounding}{sat}.{letter}.f"
    text = calling(name, "float", element, element, "float", attributes=FLUSH_ALL)
    a, b = (column[::7] for column in mpfr.operands(format, 2, 100))
    c = mpfr.operands("f32", 1, len(a))[0][-len(a) :]

    def expected(a, b, c):
        wide = (mpfr.convert(format, "f32", bits) for bits in (a, b))
        bits = mpfr.compute("fma", "f32", *wide, c, rounding=oracle)
        value = mpfr.to_float("f32", bits)
        if sat and not 0 < value < 1:
            return None if value == 0 else mpfr.from_value("f32", int(value >= 1))
        return bits

    for target, ptx in (("sm_100", "8.6"), ("sm_80", None)):
        compiled = samebits.compile(text, target, ptx=ptx)
        assert (f"fma.{rounding}{sat}.f32.{format}" in compiled.text) == (target == "sm_100")
        assert f"nvvm.{name}" not in compiled.ir
        run = samebits.run(compiled.text, a, b, c, signature=f"float({element},{element},float)")
        assert not mpfr.mismatches("f32", run.bits, expected, a, b, c)


WIDENED = (
    "%x = fpext $T %a to $F; %y = fpext $T %b to $F;"
    "%m = fmul {0} $F %x, %y; %r = fsub {0} $F %c, %m"
)


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize(
    ("element", "flags", "mode", "selected"),
    [
        ("half", "", "on", True),
        ("half", "", "off", False),
        ("bfloat", "", "on", False),
        ("bfloat", "contract", "on", True),
    ],
)
def test_mixed_fma_is_selected_where_fusing_is_exact_or_allowed(
    element, lanes, flags, mode, selected
):
    text = lanewise(WIDENED.format(flags), element, lanes, result="F", inputs="TTF")
    assert ("fma.rn.f32." in rewritten(text, "sm_100", fp_contract=mode).text) == selected
    assert "fma.rn.f32." not in rewritten(text, "sm_90", fp_contract=mode).text
    assert_right(text, "sm_100", fp_contract=mode)


@pytest.mark.parametrize("attributes", ["", FLUSH_F32])
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("float @llvm.nvvm.ceil.ftz.f(float 1.5)", "0x4000000000000000"),
        ("float @llvm.nvvm.round.f(float 2.5)", "0x4000000000000000"),
        ("float @llvm.nvvm.fmax.f(float 1.0, float 2.0)", "0x4000000000000000"),
        ("float @llvm.nvvm.i2f.rn(i32 2)", "0x4000000000000000"),
    ],
)
def test_constants_fold_in_either_mode(call, expected, attributes):
    text = function("float", [], f"%r = call {call}", attributes)
    assert f"ret float {expected}" in rewritten(text, "sm_90").text


@pytest.mark.parametrize(
    ("type", "call", "expected"),
    [
        ("float", "floor.ftz.f(float 0xB6A0000000000000)", "0x8000000000000000"),
        ("float", "floor.f(float 0xB6A0000000000000)", "0xBFF0000000000000"),
        ("i32", "f2i.rz(float 0x41F0000000000000)", "2147483647"),
        ("i32", "f2ui.rn(float -3.0)", "0"),
    ],
)
def test_constants_flush_and_saturate_as_the_instruction_does(type, call, expected):
    text = function(type, [], f"%r = call {type} @llvm.nvvm.{call}")
    assert f"ret {type} {expected}" in rewritten(text, "sm_90").text


@pytest.mark.parametrize(("f32_mode", "folds"), [("preserve-sign", True), ("ieee", False)])
def test_a_flushing_f16_fma_folds_only_where_llvm_will_flush(f32_mode, folds):
    attributes = f'{FLUSH_ALL} "denormal-fp-math-f32"="{f32_mode}"'
    assert is_folded(calling("fma.rn.ftz.f16", *["half"] * 4, attributes=attributes)) == folds
