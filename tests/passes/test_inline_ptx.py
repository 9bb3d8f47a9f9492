"""Inline PTX on 16-bit floats is read as IR. The model gives the asm its own, separate meaning."""

import re

import pytest

import samebits
from samebits.ops.inline_ptx import TABLE
from samebits.passes.inline_ptx import with_inline_ptx_read
from support.llvm_ir import function
from support.rewriting import FLUSH_ALL, FLUSH_F32, assert_right, fired, rewritten


def asm(result, text, *operands, effects=""):
    """A call whose constraints follow from the types."""
    letters = {"i16": "h", "i32": "r", "float": "f"}
    constraints = ",".join(letters[each.split()[0]] for each in (result, *operands))
    text = text.replace(";", r"\3B")  # `function` would end the line there
    return f'call {result} asm {effects}"{text}", "={constraints}"({", ".join(operands)})'


def on_halves(*steps, attributes=""):
    return function("i16", ["i16"] * 3, "\n".join(steps), attributes)


def as_ir(text):
    read = with_inline_ptx_read(text, "%new.", (), fuses_everywhere=False)
    assert " asm " not in read
    return read


def row_as_function(mnemonic):
    """The instruction between words, behind a pack that makes it worth reading."""
    reading = TABLE[mnemonic]
    sizes = [type.bits for type in reading.operands]
    sources = [{16: f"h{n}", 32: f"${n + 1}", 1: "p"}[size] for n, size in enumerate(sizes)]
    written = re.search(r"\.[a-z]+(16|32)\w*", mnemonic)[0]
    result = "p" if mnemonic.startswith("setp") else "h0" if written.endswith("16") else "$0"
    steps = [
        ".reg .b16 h0, h1, h2, u",
        ".reg .pred p",
        *(f"mov.b32 {{h{n}, u}}, ${n + 1}" for n in range(3)),
        "setp.lt.f16 p, h2, u",
        f"{mnemonic} {result}, {', '.join(sources)}",
        *{"p": ["selp.b32 $0, 5, 7, p"], "h0": ["mov.b32 $0, {h0, h0}"], "$0": []}[result],
    ]
    call = asm("i32", "{" + "; ".join(steps) + ";}", "i32 %a", "i32 %b", "i32 %c")
    return function("i32", ["i32"] * 3, f"%r = {call}").replace(
        "@f", f'@"{mnemonic.replace(".", "_")}"'
    )


def test_every_row_gives_the_bits_of_its_instruction():
    module = "".join(map(row_as_function, TABLE))
    assembly = samebits.compile(as_ir(module), "sm_90").text
    assert samebits.check(module, assembly, effort="quick").exit_status == 0


WIDEN = "{ cvt.f32.f16 $0, $1; }"
QUOTIENT = on_halves(
    f"%x = {asm('float', WIDEN, 'i16 %a')}",
    f"%y = {asm('float', WIDEN, 'i16 %b')}",
    "%q = fdiv float %x, %y",
    f"%r = {asm('i16', '{ cvt.rn.f16.f32 $0, $1; }', 'float %q')}",
)


def test_the_rules_see_through_the_conversions():
    assert "divide_f16" in fired(QUOTIENT, "sm_90")
    assert_right(QUOTIENT, "sm_90")


@pytest.mark.parametrize(
    ("text", "effects", "attributes"),
    [
        ("add.f16 $0, $1, $2;", "sideeffect ", ""),
        ("add.f16 $0, $1, $2;", "", FLUSH_F32),
        ("add.f16 $0, $1, $2;", "", FLUSH_ALL),
        ("add.f16 $0, $1, $2;", "", "strictfp"),
        ("max.NaN.f16 $0, $1, $2;", "", ""),
        pytest.param("mov.b16 $0, $1;" + "add.f16 $0, $0, $2;" * 1000, "", "", id="long"),
        ("add.sat.f16 $0, $1, $2;", "", ""),
        ("add.f16 $0, $0, $2;", "", ""),
        ("add.f16 $0, $1, elsewhere;", "", ""),
        ("add.f16 $1, $1, $2; mov.b16 $0, $1;", "", ""),
        (".reg .b16 t; add.f16 t, $1, $2; mov.b16 $0, t;", "", ""),
        ("{.reg .pred p; setp.lt.f16 p, $1, $2; @p add.f16 $0, $1, $2;}", "", ""),
        ("again: add.f16 $0, $1, $2;", "", ""),
        ("{ add.f16 $0, $1, $2;", "", ""),
    ],
)
def test_what_has_no_reading_stays(text, effects, attributes):
    call = asm("i16", text, "i16 %a", "i16 %b", effects=effects)
    text = on_halves(f"%r = {call}", attributes=attributes)
    assert with_inline_ptx_read(text, "%new.", (), fuses_everywhere=False) == text


def product_and_sum(multiply, add, between="mov.b16"):
    return on_halves(
        f"%p = {asm('i16', multiply + '.f16 $0, $1, $2;', 'i16 %a', 'i16 %b')}",
        f"%q = {asm('i16', '{ .reg .f16 t; ' + between + ' t, $1; mov.b16 $0, t; }', 'i16 %p')}",
        f"%r = {asm('i16', add + '.f16 $0, $1, $2;', 'i16 %q', 'i16 %c')}",
    )


@pytest.mark.parametrize(
    ("multiply", "add", "mode", "fuses"),
    [
        ("mul", "add", "on", True),
        ("mul", "sub", "fast", True),
        ("mul", "add", "off", False),
        ("mul.rn", "add", "on", False),
        ("mul", "add.rn", "fast", False),
        ("mul.rn", "add", "fast", False),
    ],
)
def test_only_what_names_no_rounding_fuses(multiply, add, mode, fuses):
    text = product_and_sum(multiply, add, "neg.f16")
    assert ("fma.rn" in samebits.compile(text, "sm_90", fp_contract=mode).text) == fuses
    assert_right(text, "sm_90", fp_contract=mode)


@pytest.mark.parametrize(("multiply", "status"), [("mul", 0), ("mul.rn", 1)])
def test_the_checker_allows_a_fusion_only_where_the_asm_does(multiply, status):
    fused = samebits.compile(product_and_sum("mul", "add"), "sm_90").text
    report = samebits.check(product_and_sum(multiply, "add"), fused, effort="quick")
    assert report.exit_status == status


def test_a_product_that_passes_integer_operations_is_rounded():
    body = f"""
      %p = {asm("i32", "mul.f16x2 $0, $1, $2;", "i32 %a", "i32 %b")}
      %low = trunc i32 %p to i16
      %top = lshr i32 %p, 16
      %high = trunc i32 %top to i16
      %r = {asm("i16", "add.f16 $0, $1, $2;", "i16 %low", "i16 %high")}
    """
    text = function("i16", ["i32"] * 2, body)
    assert "fma" not in samebits.compile(text, "sm_90").text
    assert_right(text, "sm_90")


def test_halves_that_integers_pack_are_done_together():
    body = f"""
      %low = trunc i32 %a to i16
      %top = lshr i32 %a, 16
      %high = trunc i32 %top to i16
      %x = {asm("i16", "max.bf16 $0, $1, $2;", "i16 %low", "i16 0")}
      %y = {asm("i16", "max.bf16 $0, $1, $2;", "i16 %high", "i16 0")}
      %wide_x = zext i16 %x to i32
      %wide_y = zext i16 %y to i32
      %shifted = shl nuw i32 %wide_y, 16
      %r = or disjoint i32 %shifted, %wide_x
    """
    text = function("i32", ["i32"], body)
    assert "max.bf16x2" in samebits.compile(text, "sm_90").text
    assert_right(text, "sm_90")


@pytest.mark.parametrize(
    ("use", "widens"), [("fadd float %x, 1.0", True), ("fneg float %x", False)]
)
def test_a_shifted_bf16_keeps_its_nan_where_that_shows(use, widens):
    body = f"%x = {asm('float', '{ mov.b32 $0, {0,$1}; }', 'i16 %a')}\n%r = {use}"
    text = function("float", ["i16"], body)
    assert ("fpext" in rewritten(text, "sm_100").text) == widens
    assert_right(text, "sm_80")


@pytest.mark.parametrize("predicate", ["eq", "ne"])
def test_a_choice_by_a_compare_is_one_of_floats(predicate):
    compare = "{ .reg .pred __$$p; setp.gt.f16 __$$p, $1, $2; selp.u16 $0, 1, 0, __$$p; }"
    text = on_halves(
        f"%flag = {asm('i16', compare, 'i16 %a', 'i16 %b')}",
        f"%test = icmp {predicate} i16 %flag, 0",
        "%r = select i1 %test, i16 %a, i16 %c",
    )
    assert "select_as_floats" in fired(text, "sm_90")
    assert "select_as_floats" not in fired(text.replace("%flag, 0", "%flag, 2"), "sm_90")
    assert_right(text, "sm_90")


@pytest.mark.parametrize(
    ("use", "folds"), [("fadd half %n, %b", True), ("select i1 %c, half %n, half %b", False)]
)
def test_the_sign_of_a_cast_is_an_instruction_only_before_arithmetic(use, folds):
    body = f"%x = bitcast i16 %a to half\n%n = fneg half %x\n%r = {use}"
    text = function("half", ["i16", "half", "i1"], body)
    assert ("sign_of_cast" in fired(text, "sm_90")) == folds
    assert_right(text, "sm_90")


def test_fast_math_attributes_do_not_reach_the_asm():
    text = on_halves(
        f"%m = {asm('i16', 'fma.rn.f16 $0, $1, $2, $3;', 'i16 %a', 'i16 %b', 'i16 %c')}",
        f"%r = {asm('i16', 'max.f16 $0, $1, $2;', 'i16 %m', 'i16 0')}",
        attributes='"no-nans-fp-math"="true" "no-signed-zeros-fp-math"="true"',
    )
    assert '"true"' not in as_ir(text)
    assert "fma_relu" not in fired(text, "sm_90")
    assert_right(text, "sm_90")


def test_an_asm_that_no_rule_gains_by_keeps_its_text():
    lone = asm("i16", "add.f16 $0, $1, $2;", "i16 %c", "i16 %c")
    text = QUOTIENT.replace("%r =", "%narrow =").replace(
        "ret i16 %r", f"%sum = {lone}\n%r = udiv i16 %narrow, %sum\nret i16 %r"
    )
    result = rewritten(text, "sm_90").text
    assert lone in result
    assert "cvt.f32.f16" not in result


def test_fast_math_licenses_what_an_asm_then_narrows():
    assert_right(QUOTIENT.replace("fdiv", "fdiv fast"), "sm_90")


@pytest.mark.parametrize(
    "body",
    [
        '%m = call half asm "mul.f16 $0, $1, $2;", "=h,h,h"(half %a, half %b)\n'
        "%r = fadd contract half %m, %c",
        "%m = fmul contract half %a, %b\n"
        '%r = call half asm "add.f16 $0, $1, $2;", "=h,h,h"(half %m, half %c)',
    ],
)
def test_asm_does_not_fuse_with_an_instruction(body):
    source = f"define half @f(half %a, half %b, half %c) {{\n{body}\nret half %r\n}}"
    assert samebits.check(source, target="sm_90", effort="quick").exit_status == 0


@pytest.mark.parametrize(("factor", "is_read"), [(0x10001, True), (0x10003, False)])
def test_a_half_that_a_multiply_copies_is_in_both_lanes(factor, is_read):
    half = asm("i16", "{ cvt.rn.f16.f32 $0, $1; }", "float %a")
    total = asm("i32", "{ add.f16x2 $0, $1, $2; }", "i32 %both", "i32 %b")
    body = f"%h = {half}; %w = zext i16 %h to i32; %both = mul i32 %w, {factor}; %r = {total}"
    text = function("i32", ["float", "i32"], body)
    assert (" mul " not in as_ir(text)) == is_read
    assert samebits.check(text, samebits.compile(as_ir(text), "sm_90").text).exit_status == 0
