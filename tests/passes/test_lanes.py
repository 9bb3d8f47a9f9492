"""Reading, pairing and writing lanes, on random programs that the model judges."""

import random

import pytest

import samebits
from support.llvm_ir import function
from support.rewriting import SUFFIXES, assert_right, rewritten, shaped

CALLS = {"sqrt": 1, "round": 1, "floor": 1, "fabs": 1, "maximumnum": 2, "copysign": 2, "fma": 3}


class Program:
    """Lane moves, arithmetic, opaque statements and branches over one element type."""

    def __init__(self, seed, element):
        self.chance = random.Random(seed)
        self.element = element
        self.width = self.chance.choice((2, 3, 4, 8))
        self.values = {1: ["%s", "2.0"], self.width: ["%a", "%b", f"splat ({element} 3.0)"]}
        self.lines, self.block = [], "%entry"

    def pick(self, lanes):
        recent = self.values[lanes][-3:] if self.chance.random() < 0.6 else self.values[lanes]
        return self.chance.choice(recent)

    def define(self, lanes, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        self.values.setdefault(lanes, []).append(name)
        return name

    def compute(self, lanes):
        type, chance = shaped(self.element, lanes), self.chance
        if chance.random() < 0.15:
            return self.define(lanes, f"fneg {type} {self.pick(lanes)}")
        if chance.random() < 0.65:
            opcode = chance.choice(("fadd", "fsub", "fmul", "fmul", "fdiv"))
            flags = "contract" * (chance.random() < 0.5)
            return self.define(
                lanes, f"{opcode} {flags} {type} {self.pick(lanes)}, {self.pick(lanes)}"
            )
        name, arity = chance.choice(list(CALLS.items()))
        suffix = f"v{lanes}" * (lanes > 1) + SUFFIXES[self.element]
        operands = ", ".join(f"{type} {self.pick(lanes)}" for _ in range(arity))
        return self.define(lanes, f"call {type} @llvm.{name}.{suffix}({operands})")

    def step(self):
        chance, width, element = self.chance, self.width, self.element
        wide, kind = shaped(element, width), chance.randrange(9)
        if kind < 3:
            self.compute(chance.choice((1, width)))
        elif kind == 3:
            self.define(
                1, f"extractelement {wide} {self.pick(width)}, i32 {chance.randrange(width)}"
            )
        elif kind == 4:
            lane = f"{element} {self.pick(1)}, i32 {chance.randrange(width)}"
            self.define(width, f"insertelement {wide} {self.pick(width)}, {lane}")
        elif kind == 5:
            mask = ", ".join(f"i32 {chance.randrange(2 * width)}" for _ in range(width))
            both = f"{wide} {self.pick(width)}, {wide} {self.pick(width)}"
            self.define(width, f"shufflevector {both}, <{width} x i32> <{mask}>")
        elif kind == 6:
            self.define(1, f"freeze {element} {self.pick(1)}")
        elif kind == 7:
            self.scalarised()
        else:
            self.branch()

    def scalarised(self):
        wide, element = shaped(self.element, self.width), self.element
        source, result = self.pick(self.width), self.pick(self.width)
        opcode, other = self.chance.choice(("fadd", "fmul", "fdiv")), self.pick(1)
        for index in self.chance.sample(range(self.width), self.width):
            lane = self.define(1, f"extractelement {wide} {source}, i32 {index}")
            if self.chance.random() < 0.2:
                other = self.pick(1)
            lane = self.define(1, f"{opcode} {element} {lane}, {other}")
            result = self.define(
                self.width, f"insertelement {wide} {result}, {element} {lane}, i32 {index}"
            )

    def branch(self):
        lanes, number = self.chance.choice((1, self.width)), len(self.lines)
        skipped, before = self.pick(lanes), self.block
        self.lines += [f"br i1 %c, label %then{number}, label %join{number}", f"then{number}:"]
        taken = self.compute(lanes)
        self.values[lanes].remove(taken)
        self.lines += [f"br label %join{number}", f"join{number}:"]
        self.block = f"%join{number}"
        type = shaped(self.element, lanes)
        self.define(lanes, f"phi {type} [ {skipped}, {before} ], [ {taken}, %then{number} ]")

    def text(self, name):
        for _ in range(self.chance.randint(3, 8)):
            self.step()
        wide = shaped(self.element, self.width)
        whole, lane = self.values[self.width][-1], self.values[1][-1]
        last = f"insertelement {wide} {whole}, {self.element} {lane}"
        body = "\n  ".join([*self.lines, f"%r = {last}, i32 0", f"ret {wide} %r"])
        parameters = f"{wide} %a, {wide} %b, {self.element} %s, i1 %c"
        return f"define {wide} @{name}({parameters}) {{\nentry:\n  {body}\n}}\n"


def random_module(element, seeds):
    return "".join(Program(seed, element).text(f"f{seed}") for seed in seeds)


@pytest.mark.parametrize(
    ("element", "target"),
    [
        ("half", "sm_90"),
        ("bfloat", "sm_80"),
        ("float", "sm_100"),
        ("half", "gfx942"),
        ("bfloat", "gfx90a"),
    ],
)
def test_random_programs_keep_their_bits(element, target):
    assert_right(random_module(element, range(12)), target)


def scalar_adds(second):
    body = (
        "%x = extractelement <2 x half> %a, i32 0; %y = extractelement <2 x half> %a, i32 1;"
        f"%p = fadd half %x, %b; %q = fadd half %y, {second};"
        "%v = insertelement <2 x half> poison, half %p, i32 0;"
        "%r = insertelement <2 x half> %v, half %q, i32 1"
    )
    return function("<2 x half>", ["<2 x half>", "half"], body)


@pytest.mark.parametrize(
    ("second", "target", "paired"),
    [
        ("%b", "gfx942", True),
        ("%b", "sm_80", True),
        ("%p", "gfx942", False),
        ("%b", "sm_52", False),
    ],
)
def test_scalars_are_paired_where_that_is_possible_and_gains(second, target, paired):
    assert ("fadd <2 x half>" in rewritten(scalar_adds(second), target).text) == paired


DEBUG = """\
define half @f(half %a, half %b, half %c) !dbg !3 {
  %m = fmul contract half %a, %b, !dbg !6
    #dbg_value(half %m, !7, !DIExpression(), !6)
  %r = fadd contract half %m, %c, !dbg !8
    #dbg_value(half %r, !7, !DIExpression(), !8)
  ret half %r, !dbg !8
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "kernel.py", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, line: 1, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!4 = !DISubroutineType(types: !{})
!5 = !DIBasicType(name: "half", size: 16, encoding: DW_ATE_float)
!6 = !DILocation(line: 11, scope: !3)
!7 = !DILocalVariable(name: "x", scope: !3, file: !1, type: !5)
!8 = !DILocation(line: 12, scope: !3)
"""  # noqa: E501


def test_debug_info_is_kept_and_is_no_use():
    output = rewritten(DEBUG, "sm_90")
    assert "@llvm.fma.f16(half %a, half %b, half %c), !dbg !8" in output.text
    assert "#dbg_value(half poison" in output.text
    assert "#dbg_value(half %sb.1" in output.text
    assert output.remarks[0].source == ("kernel.py", 12)
    assert "fma.rn.f16" in samebits.compile(DEBUG, "sm_90").text


def test_a_long_chain_needs_no_recursion():
    steps = [f"%v{n + 1} = fmul contract half %v{n}, %a" for n in range(3000)]
    body = ";".join(["%v0 = fneg half %a", *steps, "%r = fadd contract half %v3000, %a"])
    assert "@llvm.fma.f16" in rewritten(function("half", ["half"], body), "sm_90").text
