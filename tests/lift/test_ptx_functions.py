"""PTX device functions: operands, parameters, control flow, calls and fusion."""

import random
import tomllib
from pathlib import Path

import numpy as np
import pytest

import samebits
from samebits.asm.ptx import parse_module
from samebits.errors import InputError, SamebitsError, Unsupported
from samebits.lift.ptx import lift, possible_fusions
from support.ptx import HEADER, function

FAULTY = sorted((Path(__file__).parents[1] / "data" / "cases").glob("*/wrong.ptx"))
CASES = [path for path in FAULTY if path.parent.name.startswith(("nv-", "contract-"))]
ONE = 0x3F80_0000


def result(text, *bits):
    return samebits.run(text, *map(hex, bits), function="f").bits


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
def test_faulty_assembly_gives_the_observed_bits(path):
    case = tomllib.loads((path.parent / "case.toml").read_text())
    assert samebits.run(path, *case["args"]).bits == int(case["observed"], 16)


@pytest.mark.parametrize(
    ("body", "arguments", "wanted"),
    [
        ("add.f32 d, a, 0.5e1;", (ONE, 0, 0), 0x40C0_0000),
        ("add.s32 d, a+4, -(1 << 2) * 2;", (10, 0, 0), 6),
        ("mov.b32 {h0, h1}, a; mov.b32 d, {h1, h0};", (0x1234_5678, 0, 0), 0x5678_1234),
        (".reg .v2 .b32 v; mov.v2.b32 v, {a, b}; sub.s32 d, v.y, v.r;", (3, 10, 0), 7),
        (
            ".reg .b128 big; mov.b128 big, {a, b, c, 0}; mov.b128 {_, w0}, big; cvt.u32.u64 d, w0;",
            (1, 2, 3),
            3,
        ),
        (".local .b32 s<2>; st.b32 [s0], a; st.b32 [s1], b; ld.b32 d, [s0];", (4, 5, 0), 4),
        ("sub.cc.u32 t0, a, b; subc.u32 d, c, 0;", (0, 1, 5), 4),
        ("cvt.s8.s32 d, a;", (0x180, 0, 0), 0xFFFF_FF80),
        ("cvt.s32.s8 d, a;", (0x17F, 0, 0), 0x7F),
        ("mov.b32 d, a; setp.lt.s32 p|q, a, b; @!q mov.b32 d, c;", (1, 2, 9), 9),
        ("mov.b32 d, a; setp.lt.s32 p|q, a, b; @!q mov.b32 d, c;", (3, 2, 9), 3),
        ("add.cc.u32 t0, a, b; addc.u32 d, c, 0;", (0xFFFF_FFFF, 1, 5), 6),
        ("mov.b32 d, 1; { .reg .b32 d; mov.b32 d, 2; }", (0, 0, 0), 1),
        ("mov.b32 d, 1; { mov.b32 d, 3; .reg .b32 d; mov.b32 d, 2; }", (0, 0, 0), 3),
        ("mov.b32 d, 1; setp.eq.b32 p, a, 0; @p ret; mov.b32 d, 2;", (0, 0, 0), 1),
        (
            "mov.b32 d, 0; l: add.s32 d, d, a; sub.s32 a, a, 1; setp.ne.s32 p, a, 0; @p bra l;",
            (100, 0, 0),
            5050,
        ),
        (
            "ts: .branchtargets x, y; brx.idx a, ts; x: mov.b32 d, b; ret; y: mov.b32 d, c;",
            (1, 7, 8),
            8,
        ),
        (
            ".local .align 8 .b32 s[2]; st.local.v2.b32 [s], {b, c}; ld.local.b32 d, s[a];",
            (1, 7, 8),
            8,
        ),
        (
            ".local .b32 s; cvta.local.u64 w0, s; st.b32 [w0], a; ld.local.s8 d, [s+1];",
            (0x8000, 0, 0),
            0xFFFF_FF80,
        ),
        (
            "setp.eq.b32 p, a, 0; mov.b32 d, 4; @p tex.1d.v4.s32.s32 {t0, t1, t2, t3}, [w0, {a}];",
            (1, 0, 0),
            4,
        ),
    ],
)
def test_operands_and_control_flow(body, arguments, wanted):
    assert result(function(body), *arguments) == wanted


def test_calls_by_name_through_a_table_and_recursively():
    callees = """
.func (.param .b32 r) factorial(.param .b32 n) { .reg .b32 x, y; .reg .pred p;
  ld.param.b32 x, [n]; st.param.b32 [r], 1; setp.lt.u32 p, x, 2; @p ret;
  { .param .b32 arg; .param .b32 back; sub.s32 y, x, 1; st.param.b32 [arg], y;
    call (back), factorial, (arg); ld.param.b32 y, [back]; }
  mul.lo.s32 x, x, y; st.param.b32 [r], x; }
.func (.reg .b32 r) twice(.reg .b32 n) { add.s32 r, n, n; }
.global .u64 table[] = {factorial, twice};
"""
    body = "ld.global.u64 w0, table[a]; call (d), w0, (b), table; call.uni (d), twice, (d);"
    choices, values = np.array([0, 1, 0, 1], np.uint32), np.array([5, 5, 3, 9], np.uint32)
    run = samebits.run(function(body, callees), choices, values, "0x0", function="f")
    assert run.bits.tolist() == [240, 20, 12, 36]


def test_a_parameter_can_be_indexed_through_its_address():
    text = f"""{HEADER}.func (.param .b32 r) f(.param .align 2 .b8 s[6], .param .b64 n) {{
      .reg .b64 w<2>; .reg .b32 x; mov.b64 w0, s; ld.param.b64 w1, [n]; mad.lo.s64 w0, w1, 2, w0;
      ld.local.u16 x, [w0]; st.param.b32 [r], x; }}"""
    assert [result(text, 0x3333_2222_1111, n) for n in range(3)] == [0x1111, 0x2222, 0x3333]


def test_untyped_parameters_take_the_format_of_their_use():
    run = samebits.run(function("mov.b32 t0, a; add.rn.f32 t1, t0, b; mov.b32 d, t1;"), 1, 0.5, 0)
    assert (run.bits, run.value) == (0x3FC0_0000, 1.5)
    assert samebits.run(function("add.s32 d, a, b;"), 1, 2, 0).bits == 3


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("add.s32 d, a, nothing;", InputError, "`nothing` is not declared"),
        ("add.s32 d, a, t8;", InputError, "`t8` is not declared"),
        ("add.s32 d, a, h0;", InputError, "has 16 bits"),
        ("add.s32 d, a;", InputError, "does not take 2 operands"),
        ("add.f32 d, a, 1;", InputError, "integer constant"),
        ("add.s32 5, a, b;", InputError, "expected a register"),
        ("bra nowhere;", InputError, "no label `nowhere`"),
        ("call (d), g, (a);", InputError, "`g` is not declared"),
        ("call (d), f, (a);", InputError, "does not match"),
        ("lop3.b32 d, a, b, c, h0;", InputError, "h0"),
        (".param .b32 s; ld.param.b32 d, [s+4];", InputError, "outside"),
        ("cvt.rs.f16x2.f32 d, a, b, c;", Unsupported, "cvt.rs.f16x2.f32"),
        ("add.rn.relu.f32 d, a, b;", Unsupported, "add.rn.relu.f32"),
        ("ld.global.strange.b32 d, [w0];", Unsupported, "ld.global.strange"),
        ("vadd.u32.u32.u32 d, a.b1, b;", Unsupported, "a.b1"),
        ("mov.u32 d, %clock;", Unsupported, "%clock"),
    ],
)
def test_faults_name_their_line(body, error, message):
    with pytest.raises(error, match=message) as raised:
        result(function(body), 0, 0, 0)
    assert raised.value.line == 6


def test_an_instruction_that_the_target_lacks_is_an_error():
    text = function("fma.rn.relu.f16x2 d, a, b, c;")
    assert result(text.replace("sm_100", "sm_80"), 0, 0, 0x3C00) == 0x3C00
    with pytest.raises(InputError, match="needs sm_80"):
        lift(text.replace("sm_100", "sm_75"))


@pytest.mark.parametrize(
    ("body", "lanes"),
    [
        ("mul.f32 t0, a, b; add.f32 d, c, t0;", 1),
        ("mul.f32 t0, a, b; neg.f32 t1, t0; mov.b32 t2, t1; sub.sat.f32 d, t2, c;", 1),
        ("bra x; y: add.f32 d, t0, c; ret; x: mul.f32 t0, a, b; bra y;", 1),
        ("mul.f16x2 t0, a, b; add.f16x2 d, t0, c;", 2),
        ("mul.bf16x2 t0, a, b; mov.b32 {h0, h1}, t0; add.bf16 h2, h1, h3;", 1),
        ("mul.rn.f32x2 w0, w1, w2; add.rn.f32x2 w3, w0, w1;", 2),
        ("mul.rz.f32x2 w0, w1, w2; add.rn.f32x2 w3, w0, w1;", 0),
        ("mul.rn.f32 t0, a, b; add.f32 d, t0, c;", 0),
        ("mul.f32 t0, a, b; add.rn.f32 d, t0, c;", 0),
        ("mul.ftz.f32 t0, a, b; add.f32 d, t0, c;", 0),
        ("mul.sat.f32 t0, a, b; add.f32 d, t0, c;", 0),
        ("mul.f32 t0, a, b; abs.f32 t0, t0; add.f32 d, t0, c;", 0),
        ("mul.f32 t0, a, b; add.f16x2 d, t0, c;", 0),
    ],
)
def test_which_products_may_be_fused(body, lanes):
    assert len(possible_fusions(parse_module(function(body)).functions["f"])) == lanes


def test_damaged_functions_are_lifted_or_refused():
    rng = random.Random(0)
    words = function(
        "setp.lt.f32 p|q, a, 1.0 ; @p mul.f32 t0 , a , b ; add.f32 d , t0 , c ; l: "
        ".local .b32 s [2] ; st.local.v2.b32 [s] , {b,c} ; mov.b32 {h0,h1} , a ; "
        "call (d) , f , (a,b,c) ; atom.cas.b32 d , [w0] , a , b ; @q bra l ; "
        "shfl.sync.up.b32 d|p , a , 1 , 0 , -1 ; cvt.u32.u16 d , h0 ; ld.u8 d , s[a] ;"
    ).split(" ")
    refused = 0
    for _ in range(400):
        changed = list(words)
        changed[rng.randrange(len(words))] = rng.choice(words)
        try:
            lift(" ".join(changed))
        except SamebitsError:
            refused += 1
    assert 100 < refused < 400


def test_llvm_writes_a_vector_of_flags_past_its_declared_byte():
    ir = """define <2 x i1> @f(<2 x float> %a) {
      %r = fcmp olt <2 x float> %a, zeroinitializer
      ret <2 x i1> %r\n}"""
    text = f"""{HEADER}.func (.param .b8 r[1]) f(.param .align 8 .b8 a[8]) {{
      .reg .b32 x, y; ld.param.v2.b32 {{x, y}}, [a];
      set.lt.u32.f32 x, x, 0.0; set.lt.u32.f32 y, y, 0.0;
      st.param.b8 [r], x; st.param.b8 [r+1], y; }}"""
    verdict = samebits.check(ir, text).verdict
    assert verdict.word == "proved"
    assert "past its declared size" in str(verdict)
    assert samebits.check(ir, text.replace("[r+1], y", "[r+1], x")).verdict.word == "refuted"
