"""AMD's back end divides short integers in f32, where a quotient can come out one too large."""

import numpy as np
import pytest

import samebits
from benchmarks.hunt.compilers import through_llc, through_us
from benchmarks.hunt.faults import Fault
from support.llvm_ir import function

DIVIDENDS = np.array([15184244, 0xDFFFFF, 0xFFFFFF, 7], np.uint32)
DIVISORS = np.array([3, 0xE00000, 1, 2], np.uint32)
MASKED = "%x = and i32 %a, {0}; %y = and i32 %b, {0}; %r = {1} i32 %x, %y"
NARROW = (
    "%x = trunc i32 %a to i24; %y = trunc i32 %b to i24; "
    "%q = udiv i24 %x, %y; %r = zext i24 %q to i32"
)
ASSUMED = (
    "%c = icmp ult i32 %a, 16777216; call void @llvm.assume(i1 %c); "
    '%"y z" = and i32 %b, 16777215; %r = udiv i32 %a, %"y z"'
)
FLIPPED = (
    "%m = or i32 %a, -16777216; %x = xor i32 %m, -1; %n = or i32 %b, -16777216; "
    "%y = xor i32 %n, -1; %r = udiv i32 %x, %y"
)
SHORT = "%m = and i32 %a, 16777215; %y = and i32 %b, 16777215; {}; %r = udiv i32 %x, %y"
CANCELLED = SHORT.format("%s = add i32 %m, %b; %x = sub i32 %s, %b")
NEGATIVE = "%x = or i32 %a, -8388608; %y = or i32 %b, -8388608; %r = sdiv i32 %x, %y"
WIDE_BY_THREE = (
    "%m = and i32 %a, 16777215; %x = zext i32 %m to i64; "
    "%q = udiv i64 %x, 3; %r = trunc i64 %q to i32"
)


def _results(compiler, body):
    assembly = compiler(Fault("", "gfx942", "i32(i32, i32)", body).program.text, "gfx942")
    return samebits.run(assembly, DIVIDENDS, DIVISORS, signature="i32(i32, i32)").bits.tolist()


@pytest.mark.parametrize(
    ("body", "operation"),
    [
        (MASKED.format(0xFFFFFF, "udiv"), np.floor_divide),
        (MASKED.format(0xFFFFFF, "urem"), np.remainder),
        (NARROW, np.floor_divide),
        (ASSUMED, np.floor_divide),
        (CANCELLED, np.floor_divide),
        (WIDE_BY_THREE, lambda dividends, _: dividends // 3),
    ],
)
def test_plain_llvm_errs_and_we_do_not(body, operation, tool):
    tool("llc-22")
    right = operation(DIVIDENDS, DIVISORS).tolist()
    assert _results(through_llc, body) != right == _results(through_us, body)


@pytest.mark.parametrize("body", [FLIPPED, NEGATIVE])
def test_high_bits_that_are_set_make_a_value_short_too(body):
    source = Fault("", "gfx942", "i32(i32, i32)", body).program.text
    assert "v_trunc_f32" not in through_us(source, "gfx942")


@pytest.mark.parametrize(
    "body", [MASKED.format(0x3FFFFF, "sdiv"), "%y = and i32 %b, 255; %r = udiv i32 %a, %y"]
)
def test_shorter_and_longer_dividends_are_left_alone(body):
    source = Fault("", "gfx942", "i32(i32, i32)", body).program.text
    assert "fence" not in samebits.compile(source, "gfx942", emit="llvm").text


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_load_is_hidden_only_where_it_may_be_what_was_stored(is_stored):
    body = SHORT.format("store i32 %m, ptr %c; " * is_stored + "%x = load i32, ptr %c")
    compiled = samebits.compile(function("i32", ["i32", "i32", "ptr"], body), "gfx942")
    assert "v_trunc_f32" not in compiled.text
    assert ("arithmetic.fence" in compiled.ir) == is_stored
