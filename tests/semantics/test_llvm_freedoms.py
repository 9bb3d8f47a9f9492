"""What flags, attributes and denormal modes let a result be, and what they do not."""

import pytest

from samebits.semantics.llvm import Rewrites
from support import mpfr
from support.llvm_ir import POISON, UNDEFINED, function, outcome, outcomes

ONE, TWO, INF, NAN, SNAN, MINUS = 0x3C00, 0x4000, 0x7C00, 0x7E00, 0x7C01, 0x8000


def halves(body, count=2, attributes=""):
    return function("half", ["half"] * count, body, attributes)


@pytest.mark.parametrize(
    ("flags", "a", "b", "wanted"),
    [
        ("nnan", NAN, ONE, {POISON}),
        ("nnan", INF, 0, {POISON}),
        ("nnan", INF, ONE, {INF}),
        ("ninf", INF, 0, {POISON}),
        ("ninf", 0x7BFF, TWO, {POISON}),
        ("ninf", ONE, TWO, {TWO}),
        ("nsz", 0, ONE, {0, MINUS}),
        ("", 0, ONE, {0}),
    ],
)
def test_flags_and_their_function_attributes(flags, a, b, wanted):
    assert outcomes(halves(f"%r = fmul {flags} half %a, %b"), a, b) == wanted
    key = {"nnan": "no-nans", "ninf": "no-infs", "nsz": "no-signed-zeros", "": "no-trapping"}[flags]
    assert outcomes(halves("%r = fmul half %a, %b", 2, f'"{key}-fp-math"="true"'), a, b) == wanted


def test_nsz_reaches_a_divisor():
    assert outcomes(halves("%r = fdiv nsz half %a, %b"), ONE, 0) == {INF, MINUS | INF}
    assert outcomes(halves("%r = fdiv half %a, %b"), ONE, 0) == {INF}


def test_select_takes_poison_only_from_the_chosen_operand():
    body = (
        "%p = fadd nnan half %a, %a; %t = fcmp ord half %b, %b; %r = select i1 %t, half %b, half %p"
    )
    assert outcome(halves(body), NAN, ONE) == ONE
    assert outcome(halves(body), NAN, NAN) == POISON


def test_only_a_signalling_nan_can_get_through_maxnum():
    text = halves("%r = call half @llvm.maxnum.f16(half %a, half %b)")
    assert outcomes(text, NAN, ONE) == {ONE}
    assert {mpfr.is_nan("f16", bits) for bits in outcomes(text, SNAN, ONE)} == {False, True}


def test_canonicalize_quiets():
    result = outcome(halves("%r = call half @llvm.canonicalize.f16(half %a)", 1), SNAN)
    assert mpfr.is_nan("f16", result)
    assert not mpfr.is_signalling("f16", result)


@pytest.mark.parametrize(
    ("mode", "a", "b", "wanted"),
    [
        ("ieee,ieee", 0x8200, TWO, {0x8400}),
        ("preserve-sign,preserve-sign", 0x8200, TWO, {MINUS}),
        ("positive-zero,positive-zero", 0x8200, TWO, {0}),
        ("preserve-sign,ieee", 0x8200, TWO, {0x8400}),
        ("preserve-sign,ieee", 0x8400, 0x3800, {0x8200, MINUS}),
        ("preserve-sign,ieee", 0x07FF, 0x3800, {0x0400, 0}),
        ("preserve-sign,ieee", 0x0800, 0x3800, {0x0400}),
        ("ieee,preserve-sign", 0x8400, 0x3800, {0x8200}),
        ("dynamic,dynamic", 0x8200, TWO, {0x8400, MINUS, 0}),
    ],
)
def test_inputs_must_flush_and_outputs_may(mode, a, b, wanted):
    body = "%r = fmul half %a, %b"
    assert outcomes(halves(body, 2, f'"denormal-fp-math"="{mode}"'), a, b) == wanted
    only_f32 = halves(body, 2, f'"denormal-fp-math-f32"="{mode}"')
    assert outcomes(only_f32, a, b) == {mpfr.compute("mul", "f16", a, b)}


def test_sign_operations_never_flush():
    text = halves("%r = fneg half %a", 1, '"denormal-fp-math"="preserve-sign"')
    assert outcomes(text, 1) == {MINUS | 1}


A, B, C = 0x3C01, 0x3C03, 0xBC04
FUSED = mpfr.compute("fma", "f16", A, B, C)
APART = mpfr.compute("add", "f16", mpfr.compute("mul", "f16", A, B), C)


@pytest.mark.parametrize(
    ("multiply", "add", "options", "wanted"),
    [
        ("contract", "contract", {}, {FUSED, APART}),
        ("contract", "", {}, {APART}),
        ("", "contract", {}, {APART}),
        ("", "", {"fp_contract": "fast"}, {FUSED, APART}),
        ("contract", "contract", {"fp_contract": "off"}, {APART}),
        ("contract", "contract", {"rewrites": Rewrites.NONE}, {APART}),
    ],
)
@pytest.mark.parametrize(
    "rest",
    [
        "%r = fadd {} half %c, %m",
        "%n = fneg half %c; %r = fsub {} half %m, %n",
        "%n = fneg half %m; %r = fsub {} half %c, %n",
        "%n = fsub half -0.0, %m; %r = fsub {} half %c, %n",
        "%n = fmul contract half %m, -1.0; %r = fsub {} half %c, %n",
    ],
)
def test_contraction_is_a_choice_only_where_allowed(multiply, add, options, wanted, rest):
    assert FUSED != APART
    text = halves(f"%m = fmul {multiply} half %a, %b;" + rest.format(add), 3)
    assert outcomes(text, A, B, C, **options) == wanted


def test_a_doubling_is_a_product():
    text = halves("%d = fadd contract half %a, %a; %r = fsub contract half %d, %b")
    assert outcomes(text, 0x7BFF, 0x7BFF) == {INF, 0x7BFF}
    assert outcomes(text.replace("fadd contract", "fadd"), 0x7BFF, 0x7BFF) == {INF}


def test_fmuladd_rounds_once_or_twice():
    text = halves("%r = call half @llvm.fmuladd.f16(half %a, half %b, half %c)", 3)
    assert outcomes(text, A, B, C) == {FUSED, APART}
    assert outcomes(text, A, B, C, fp_contract="off") == {APART}


def test_arcp_may_multiply_by_the_reciprocal():
    five, three = 0x4500, 0x4200
    by_reciprocal = mpfr.compute("mul", "f16", five, mpfr.compute("div", "f16", ONE, three))
    wanted = {mpfr.compute("div", "f16", five, three), by_reciprocal}
    assert len(wanted) == 2
    assert outcomes(halves("%r = fdiv arcp half %a, %b"), five, three) == wanted


def test_reassoc_needs_two_instructions():
    body = "%s = fadd {} half %a, %b; %r = fadd reassoc half %s, %b"
    assert outcome(halves(body.format("reassoc")), 0, ONE, rewrites=Rewrites.ANY) == POISON
    assert outcome(halves(body.format("")), 0, ONE, rewrites=Rewrites.ANY) == TWO


def test_a_float_reduction_goes_from_left_to_right():
    body = "%r = call half @llvm.vector.reduce.fadd.v2f16(half %a, <2 x half> %b)"
    text, big = function("half", ["half", "<2 x half>"], body), mpfr.from_value("f16", 2048)
    assert outcome(text, big, ONE, ONE) == big
    assert outcome(text, ONE, ONE, big) == big + 1


@pytest.mark.parametrize(
    ("parameter", "a", "wanted"),
    [
        ("half nofpclass(nan ninf)", NAN, POISON),
        ("half nofpclass(nan ninf)", INF, INF),
        ("half noundef nofpclass(pinf)", INF, UNDEFINED),
    ],
)
def test_parameter_attributes(parameter, a, wanted):
    assert (
        outcome(function("half", [parameter], "%r = call half @llvm.fabs.f16(half %a)"), a)
        == wanted
    )


def test_a_broken_assumption_is_undefined():
    text = halves("%t = fcmp olt half %a, %b; call void @llvm.assume(i1 %t); %r = fneg half %a")
    assert outcome(text, ONE, TWO) == MINUS | ONE
    assert outcome(text, TWO, ONE) == UNDEFINED
