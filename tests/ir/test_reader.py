import contextlib
import random
import re

import pytest

from samebits.errors import InputError, SamebitsError
from samebits.formats import BF16, F16, F32, DenormalMode, Flush
from samebits.ir.body import split_body
from samebits.ir.literals import float_bits
from samebits.ir.module import Module
from samebits.ir.parser import Parser
from samebits.passes import Options, transform
from samebits.targets import find_target
from support.compiling import CORPUS

FILES = sorted(CORPUS.glob("*/*.ll"))


def read_all(text):
    module = Module(text)
    for name in module.entities:
        if name.startswith("@"):
            module.variable(name)
    return [
        (block.label, statement.name, module.parse(statement).opcode)
        for function in module.functions.values()
        if function.environment
        for block in function.blocks
        for statement in block.statements
        if not statement.is_debug_record
    ]


def test_layout_does_not_matter():
    tidy = "define float @f(float, i1 %c) {\n  br i1 %c, label %2, label %x\n2:\n  br label %x\nx:\n  %r = fneg float %0\n  ret float %r\n}\n"  # noqa: E501
    dense = 'define float @"f"(float,i1 %"c"){br i1 %c,label %2,label %x br label %x "x": %r=fneg ; ret:\n float %0 ret float %r}'  # noqa: E501
    expected = [("%1", None, "br"), ("%2", None, "br"), ("%x", "%r", "fneg"), ("%x", None, "ret")]
    assert read_all(tidy) == read_all(dense) == expected


@pytest.mark.parametrize(
    ("literal", "format", "bits"),
    [
        ("0xH3C00", F16, 0x3C00),
        ("0x3FF0000000000000", F32, 0x3F800000),
        ("0x7FF4000000000000", F32, 0x7FA00000),
        ("f0x3FB8AA3B", F32, 0x3FB8AA3B),
        ("+nan(0x3F)", BF16, 0x7FFF),
        ("-inf", F16, 0xFC00),
        ("-0.000000e+00", BF16, 0x8000),
        ("1.000000e-01", F32, 0x3DCCCCCD),
    ],
)
def test_literals_of_every_version(literal, format, bits):
    assert float_bits(literal, format) == bits


@pytest.mark.parametrize(
    "attribute",
    ['"denormal-fp-math-f32"="preserve-sign,ieee"', "denormal_fpenv(float: preservesign|ieee)"],
)
def test_denormal_modes_of_every_version(attribute):
    module = Module(f"define void @f() #0 {{ ret void }}\nattributes #0 = {{ {attribute} }}")
    modes = module.functions["@f"].environment
    assert (modes.mode(F32), modes.mode(F16)) == (DenormalMode(Flush.PRESERVE_SIGN), DenormalMode())


def test_nesting_has_a_limit():
    deep = "[1 x " * 5000 + "i8" + "]" * 5000
    with pytest.raises(InputError, match=r"line 2: .*nest 100 deep"):
        read_all(f"define void @f() {{\n %a = alloca {deep}\n ret void }}")


@pytest.mark.parametrize("name", ["amdgcn/triton_adam_f32.ll", "nvptx/triton_cast_bf16.ll"])
def test_text_that_no_rule_touches_is_kept(name):
    text = (CORPUS / name).read_text()
    target = find_target("sm_90" if name.startswith("nvptx") else "gfx942")
    assert transform(text, target, Options("off", only_fusion=True)).text == text


def test_damaged_text_gives_our_errors_only():
    chance = random.Random(7)
    texts = [path.read_text()[:6000] + "\n}" for path in FILES]
    read = 0
    for _ in range(400):
        text = chance.choice(texts)
        for _ in range(chance.randint(1, 3)):
            at, other = chance.randrange(len(text)), chance.randrange(len(text))
            filling = chance.choice(("", text[other : other + 9], chance.choice('(){}<>[]",%@!=é')))
            text = text[:at] + filling + text[at + chance.randint(0, 9) :]
        with contextlib.suppress(SamebitsError):
            read += bool(read_all(text))
    assert 0 < read < 400


PIECE = re.compile(r'[%@]"[^"]*"|c?"[^"]*"|;.*|%[a-z_][\w.]*|\s+')
GAPS = (" ", "\n", "\t  ", ' ; ret %1 = "x: (é\n', "\n\n; define void @g() {\n")


def scattered(text, chance):
    """The same module with other gaps, comments and quotes."""

    def respelled(piece):
        if piece[0].isspace():
            return chance.choice(GAPS) if chance.random() < 0.3 else " "
        if piece[0][0] == "%" and '"' not in piece[0] and chance.random() < 0.3:
            return f'%"{piece[0][1:]}"'
        return "" if piece[0][0] == ";" else piece[0]

    return PIECE.sub(respelled, text)


@pytest.mark.parametrize("path", FILES[::6], ids=lambda path: path.stem)
def test_a_scattered_module_is_read_alike_and_written_back_unchanged(path):
    text = re.sub(r" (contract|fast)\b", "", path.read_text()).replace("fmuladd", "fma")
    other = scattered(text, random.Random(path.name))
    assert read_all(other) == read_all(text)
    target = find_target("sm_90" if path.parent.name == "nvptx" else "gfx942")
    written = transform(other, target, Options("off", only_fusion=True)).text
    assert written == other or "__nvvm_reflect" in text or "nvvm.reflect" in text


@pytest.mark.parametrize(
    "address",
    [
        "inrange(-16, 8) ({ [3 x ptr] }, ptr @table, i32 0, i32 0, i32 2)",
        "({ [3 x ptr] }, ptr @table, i32 0, inrange i32 0, i32 2)",
    ],
)
def test_the_address_of_a_virtual_table_in_every_version(address):
    stored = Parser(f"store ptr getelementptr inbounds {address}, ptr %p").instruction().operands[0]
    assert [index.bits for index in stored.instruction.operands[1:]] == [0, 0, 2]


def test_printed_lines_are_split_as_any_other_layout_is():
    body = """
  %1 = fmul float %0, %0, !dbg !7
  %2 = fadd float %1, %0 store float %2, ptr %p, !dbg !8
  %3 = call i32 asm "mov $0, %tid.x; , !dbg !1", "=r"()
  %"4 4" = fdiv float %2, %1, !dbg !9, !fpmath !2
  %4 = fneg float %1 ; %not_a_name
  %5 = fsub float %4,
    %1
  br label %6
  %7 = fneg float %5
  ret void
"""

    def statements(text):
        return [
            (block.label, each.name, each.opcode, each.line, each.names, each.location)
            for block in split_body(text, 1, 0)
            for each in block.statements
        ]

    assert statements(body) == statements(body.replace("\n  ", "\n\t"))
    assert statements(body)[2:5] == [
        ("%0", None, "store", 3, ["%2", "%p"], "!8"),
        ("%0", "%3", "call", 4, ["%3"], ""),
        ("%0", '%"4 4"', "fdiv", 5, ['%"4 4"', "%2", "%1"], "!9"),
    ]
    assert statements(body)[-2] == ("%6", "%7", "fneg", 10, ["%7", "%5"], "")


@pytest.mark.parametrize("label", ["next:", "next:     ; preds = %0", "7:", '"a b":', "a: b:"])
@pytest.mark.parametrize("end", ["br label %x", "br label %x, !dbg !3", "br\n    label %x"])
def test_a_printed_label_is_read_as_in_any_layout(label, end):
    body = f"\n  %a = fneg float %v\n  {end}\n\n{label}\n  %b = fneg float %a\n  ret void\n"

    def statements(text):
        return [
            (block.label, s.opcode, s.line, s.names, s.template, s.location, s.text.rstrip())
            for block in split_body(text, 1, 0)
            for s in block.statements
            if text[s.start :].startswith(s.text)
        ]

    scanned = body.replace("\n  %", "\n \t%").replace("\n  br", "\n \tbr")
    assert len(statements(body)) == 4
    assert statements(body) == statements(scanned)
