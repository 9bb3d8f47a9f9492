"""Reading, pairing and writing lanes, on random programs that the model judges."""

import gc
import random

import numpy as np
import pytest

import samebits
from samebits.passes import transform
from samebits.rewrite.graph import Node
from samebits.targets import find_target
from support.compiling import CORPUS
from support.llvm_ir import function
from support.rewriting import FLUSH_ALL, FLUSH_F32, SUFFIXES, assert_right, rewritten, shaped

CALLS = {"sqrt": 1, "round": 1, "floor": 1, "fabs": 1, "maximumnum": 2, "copysign": 2, "fma": 3}
CALLS |= {"maxnum": 2, "minimum": 2, "fmuladd": 3}
PREDICATES = ("ogt", "olt", "oeq", "one", "uge", "ule", "une", "uno")


class Program:
    """Lane moves, arithmetic, memory, branches and loops over one element type."""

    def __init__(self, seed, element):
        self.chance = random.Random(seed)
        self.element = element
        self.width = self.chance.choice((2, 3, 4, 8))
        self.values = {
            1: ["0.0", "%s", "2.0"],
            self.width: ["zeroinitializer", "%a", "%b", f"splat ({element} 3.0)"],
        }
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
        if chance.random() < 0.15:
            return self.choose(lanes)
        if chance.random() < 0.2:
            return self.widened(lanes)
        if chance.random() < 0.65:
            opcode = chance.choice(("fadd", "fsub", "fmul", "fmul", "fdiv"))
            flags = chance.choice(("", "", "contract", "contract", "contract nnan nsz", "ninf"))
            return self.define(
                lanes, f"{opcode} {flags} {type} {self.pick(lanes)}, {self.pick(lanes)}"
            )
        name, arity = chance.choice(list(CALLS.items()))
        suffix = f"v{lanes}" * (lanes > 1) + SUFFIXES[self.element]
        operands = ", ".join(f"{type} {self.pick(lanes)}" for _ in range(arity))
        return self.define(lanes, f"call {type} @llvm.{name}.{suffix}({operands})")

    def choose(self, lanes):
        type, x, y = shaped(self.element, lanes), self.pick(lanes), self.pick(lanes)
        test = self.define("i1", f"fcmp {self.chance.choice(PREDICATES)} {type} {x}, {y}")
        one, other = self.chance.sample((x, y, self.pick(lanes)), 2)
        condition = f"{shaped('i1', lanes)} {test}"
        return self.define(lanes, f"select {condition}, {type} {one}, {type} {other}")

    def widened(self, lanes):
        chance, type = self.chance, shaped(self.element, lanes)
        wider = "double" if self.element == "float" else "float"
        wide, suffix = shaped(wider, lanes), f"v{lanes}" * (lanes > 1) + SUFFIXES[wider]
        x, y = (self.define(wider, f"fpext {type} {self.pick(lanes)} to {wide}") for _ in "xy")
        for _ in range(chance.randint(1, 3)):
            steps = [f"{opcode} {wide} {y}, {x}" for opcode in ("fadd", "fmul", "fdiv")]
            steps += [f"fneg {wide} {x}", f"call {wide} @llvm.fabs.{suffix}({wide} {x})"]
            steps += [f"call {wide} @llvm.maximumnum.{suffix}({wide} {x}, {wide} {y})"]
            x = self.define(wider, chance.choice(steps))
        return self.define(lanes, f"fptrunc {wide} {x} to {type}")

    def step(self):
        chance, width, element = self.chance, self.width, self.element
        wide, kind = shaped(element, width), chance.randrange(12)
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
            (self.branch, self.loop, self.switch, self.through_memory)[kind - 8]()

    def through_memory(self):
        wide, slot = shaped(self.element, self.width), "ptr addrspace(5) %slot"
        self.lines.append(f"store {wide} {self.pick(self.width)}, {slot}")
        lanes = self.chance.choice((1, self.width))
        self.define(lanes, f"load {shaped(self.element, lanes)}, {slot}")

    def loop(self):
        lanes, n = self.chance.choice((1, self.width)), len(self.lines)
        type, first = shaped(self.element, lanes), self.pick(lanes)
        self.lines += [f"br label %loop{n}", f"loop{n}:"]
        self.lines.append(f"%again{n} = phi i1 [ true, {self.block} ], [ false, %loop{n} ]")
        self.define(lanes, f"phi {type} [ {first}, {self.block} ], [ NEXT, %loop{n} ]")
        phi = len(self.lines) - 1
        self.compute(lanes)
        self.lines[phi] = self.lines[phi].replace("NEXT", self.compute(lanes))
        self.lines += [f"br i1 %again{n}, label %loop{n}, label %done{n}", f"done{n}:"]
        self.block = f"%done{n}"

    def switch(self):
        """Two edges from one block into a phi, and one from a block that is never reached."""
        lanes, n = self.chance.choice((1, self.width)), len(self.lines)
        type, value, before = shaped(self.element, lanes), self.compute(lanes), self.block
        self.lines += [f"switch i1 %c, label %met{n} [ i1 true, label %met{n} ]", f"lost{n}:"]
        lost = self.compute(lanes)
        self.values[lanes].remove(lost)
        self.lines += [f"br label %met{n}", f"met{n}:"]
        self.block = f"%met{n}"
        edges = f"[ {value}, {before} ], [ {lost}, %lost{n} ], [ {value}, {before} ]"
        self.define(lanes, f"phi {type} {edges}")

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

    def text(self, name, attributes):
        for _ in range(self.chance.randint(3, 8)):
            self.step()
        wide = shaped(self.element, self.width)
        whole, lane = self.values[self.width][-1], self.values[1][-1]
        last = f"insertelement {wide} {whole}, {self.element} {lane}"
        body = "\n  ".join([*self.lines, f"%r = {last}, i32 0", f"ret {wide} %r"])
        parameters = f"{wide} %a, {wide} %b, {self.element} %s, i1 %c"
        header = f"define {wide} @{name}({parameters}) {attributes}"
        return f"{header} {{\nentry:\n  %slot = alloca {wide}, addrspace(5)\n  {body}\n}}\n"


def random_module(element, seeds, target, attributes=""):
    text = "".join(Program(seed, element).text(f"f{seed}", attributes) for seed in seeds)
    if target.startswith("sm_"):
        return text.replace(", addrspace(5)", "").replace(" addrspace(5)", "")
    return text


@pytest.mark.parametrize(
    ("element", "target", "attributes"),
    [
        ("half", "sm_90", ""),
        ("half", "sm_80", FLUSH_ALL),
        ("bfloat", "sm_80", ""),
        ("bfloat", "sm_90", FLUSH_F32),
        ("float", "sm_100", ""),
        ("half", "gfx942", ""),
        ("bfloat", "gfx90a", ""),
    ],
)
def test_random_programs_keep_their_bits(element, target, attributes):
    assert_right(random_module(element, range(8), target, attributes), target)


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


@pytest.mark.parametrize(("target", "result"), [("sm_90", "%r"), ("gfx942", "%sb.1")])
def test_debug_info_is_kept_and_is_no_use(target, result):
    output = rewritten(DEBUG, target)
    assert "@llvm.fma.f16(half %a, half %b, half %c), !dbg !8" in output.text
    assert "#dbg_value(half poison" in output.text
    assert f"#dbg_value(half {result}" in output.text
    assert output.remarks[0].source == ("kernel.py", 12)
    assert "fma.rn.f16" in samebits.compile(DEBUG, "sm_90").text


def test_a_long_chain_needs_no_recursion():
    steps = [f"%v{n + 1} = fmul contract half %v{n}, %a" for n in range(3000)]
    body = ";".join(["%v0 = fneg half %a", *steps, "%r = fadd contract half %v3000, %a"])
    assert "@llvm.fma.f16" in rewritten(function("half", ["half"], body), "sm_90").text


def test_a_graph_is_freed_without_the_cycle_collector():
    text = (CORPUS / "amdgcn" / "triton_swiglu_bf16.ll").read_text()
    gc.collect()
    gc.disable()
    try:
        before = sum(isinstance(found, Node) for found in gc.get_objects())
        assert transform(text, find_target("gfx942")).text != text
        assert sum(isinstance(found, Node) for found in gc.get_objects()) == before
    finally:
        gc.enable()


def test_each_lane_of_a_wide_vector_is_rewritten_in_its_place():
    body = "%r = fdiv <40 x half> %a, %b"
    text = function("<40 x half>", ["<40 x half>"] * 2, body)
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 100, (2, 40)).astype(np.float16)
    operands = (hex(int.from_bytes(lanes.tobytes(), "little")) for lanes in (a, b))
    output = rewritten(text, "gfx942").text
    assert "fdiv <40" not in output
    assert samebits.run(output, *operands, target="gfx942").bits == int.from_bytes(
        (a / b).tobytes(), "little"
    )
