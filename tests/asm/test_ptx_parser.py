import random

import pytest

from samebits.asm.ptx import parse_module, parse_statements
from samebits.asm.ptx.syntax import (
    Address,
    Arguments,
    Element,
    Float,
    Instruction,
    Integer,
    Name,
    Pair,
    Pointer,
    Vector,
)
from samebits.errors import InputError

HEADER = ".version 8.0\n.target sm_90a, debug\n.address_size 64\n"
MODULE = (
    HEADER
    + """\
.file 1 "a;{.cu", 0, 0
.extern .func (.param .b32 r) helper (.param .b64 a);
.extern .shared .align 16 .b8 dynamic[];
.global .attribute(.managed) .u32 grid[][3] = {{1, 2}, {3}}, other;
.const .u8 bytes[2] = {0xff00(generic(grid)+4), 0xFF(0x1234)};
/* two
   lines */ .visible .entry k(.param .u64 .ptr .global .align 1 p, .param .align 8 .b8 s[16])
.reqntid 128, 1, 1 .pragma "nounroll";
{
  .reg.b32 %r<3>, t; .reg .pred p0;
  .loc 1 2 3, function_name $L__info, inlined_at 1 4 5
again: @!p0 ld .global.L1::evict_last.v2.b32 { %r1, _ }, [ %r2 + -8 ];
  { .reg .b16 t; again: mov.b16 t, 1; }
  proto: .callprototype (.param .b32 _) _ (.param .b64 _);
  ts: .branchtargets again, again;
  call.uni (t),
     helper, (%r0);
  setp.lt.f32 p0|p0, t, -0f3F800000;
  mov.u32 t, grid[%r1+1];
}
.section .debug_info { .b32 7 $L__x: .b8 1, 2 .b64 .debug_abbrev+4 }
"""
)


def instructions(function):
    return [each for each in function.body if isinstance(each, Instruction)]


def test_declarations():
    module = parse_module(MODULE)
    assert (module.version, module.target, module.address_size) == ((8, 0), "sm_90a", 64)
    assert module.functions["helper"].body is None
    assert module.variables["dynamic"].external
    grid = module.variables["grid"]
    assert (grid.shape, grid.size) == ((2, 3), 24)
    assert grid.initial == {0: Integer(1), 1: Integer(2), 3: Integer(3)}
    assert module.variables["other"].initial == {}
    assert module.variables["bytes"].initial == {0: Pointer("grid", 4, True, 1), 1: Integer(0x34)}
    kernel = module.functions["k"]
    assert kernel.tuning == {"reqntid": (128, 1, 1)}
    pointer, struct = kernel.parameters
    assert (pointer.points_to, pointer.alignment) == ("global", 8)
    assert (struct.size, struct.alignment) == (16, 8)


def test_instructions_keep_their_operands_and_lines():
    load, _, call, compare, move = instructions(parse_module(MODULE).functions["k"])
    assert (load.line, load.mnemonic) == (15, "ld.global.L1::evict_last.v2.b32")
    assert load.guard == Name("p0", prefix="!")
    assert load.operands == (Vector((Name("%r1"), Name("_"))), Address(Name("%r2"), -8))
    assert call.operands == (Arguments((Name("t"),)), Name("helper"), Arguments((Name("%r0"),)))
    assert call.text == "call.uni (t), helper, (%r0)"
    assert compare.operands == (Pair(Name("p0"), Name("p0")), Name("t"), Float(0xBF800000, 32))
    assert move.operands[1] == Element("grid", Name("%r1", offset=1))


def test_braces_hide_outer_names():
    outer, inner, *_ = instructions(parse_module(MODULE).functions["k"])
    assert inner.scope.variable("t", inner.position).bits == 16
    assert outer.scope.variable("t", outer.position).bits == 32
    assert inner.scope.label("again") is not outer.scope.label("again")
    assert inner.scope.variable("%r2", inner.position) is not None
    assert inner.scope.variable("%r3", inner.position) is None


def test_crlf_and_a_bom_change_nothing():
    def summary(text):
        kernel = parse_module(text).functions["k"]
        return [(each.line, each.text, each.operands) for each in instructions(kernel)]

    assert summary("\ufeff" + MODULE.replace("\n", "\r\n")) == summary(MODULE)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("017 + 0b11 * 0x10", Integer(63)),
        ("-7 / 2", Integer(-3)),
        ("-1U >> 60", Integer(15, unsigned=True)),
        ("-16 >> 2", Integer(-4)),
        ("-1 < 1U ? 5 : WARP_SZ", Integer(32)),
        ("(0xF0 & 0xCC | 0xAA) ^ 0xF0", Integer(0x1A)),
        ("(.s64) ~0", Integer(-1)),
        ("7 % 4", Integer(3, unsigned=True)),
        ("1.5e0 * -.5", Float(0xBFE8000000000000)),
        ("1e1", Float(0x4024000000000000)),
        ("0d7FF0000000000001", Float(0x7FF0000000000001)),
    ],
)
def test_constant_expressions(text, value):
    assert parse_statements(f"mov.b64 $0, {text};").body[0].operands[1] == value


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("add.s32 a, b c;", "expected `,` or `;`, found `c`"),
        ("add.s32 a, b, ;", "expected an operand"),
        (".reg .b31 a;", "unexpected `.b31`"),
        (".reg .b32 a, a;", "`a` is declared twice"),
        ("l: l: ret;", "defined twice"),
        ("mov.b32 a, 1/0;", "divided by zero"),
        ("mov.b32 a, 0f3F80;", "expected a number"),
        ("mov.b64 a, 0x10000000000000000;", "does not fit"),
        ("/* open", "never closed"),
        ("#define X 1", "preprocessor"),
        ("mov.b32 a, \0;", "unexpected character"),
        (".local .b8 a[1 << 40];", "larger than"),
        (".global .b8 a[1] = {1, 2};", "more than 1 initial"),
        ("{" * 5000, "nested"),
        ("mov.b32 a, " + "(" * 5000, "nested"),
        ("mov.b32 a, " + "{[a," * 5000, "nested"),
    ],
    ids=lambda value: value[:24],
)
def test_errors_name_their_line(body, message):
    with pytest.raises(InputError, match=message) as raised:
        parse_module(f"{HEADER}.func f() {{\n{body}\n}}")
    assert raised.value.line == 5


def test_damaged_text_is_parsed_or_refused():
    rng = random.Random(0)
    refused = 0
    for _ in range(600):
        start, source = rng.randrange(len(MODULE)), rng.randrange(len(MODULE))
        patch = MODULE[source : source + rng.randrange(6)]
        try:
            parse_module(MODULE[:start] + patch + MODULE[start + rng.choice((0, 1, 4, 900)) :])
        except InputError as error:
            assert error.line
            refused += 1
    assert 100 < refused < 600
