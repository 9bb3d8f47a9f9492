"""Intervals against the model: where no use is said to tell values apart, none does."""

import random

import numpy as np

from samebits.evaluate import evaluate
from samebits.formats import F32
from samebits.ir.literals import spell_scalar
from samebits.ir.module import Module
from samebits.ir.types import FLOAT
from samebits.rewrite.intervals import Supposition
from samebits.rewrite.reader import read
from samebits.targets import find_target
from support.llvm_ir import function, summary_of

CONSTANTS = (0.0, -0.0, 1.0, -1.0, 0.5, 127.0, 2.0**-126, 2.0**-60, 2.0**100, float("inf"))
INTERVALS = [(0, 2.0**-127), (0, 2.0**-60), (2.0**60, float("inf")), (9.0, float("inf"))]
STEPS = (
    *(f"{op} float X, Y" for op in ("fadd", "fsub", "fmul", "fmul ninf", "fadd nsz")),
    *(f"call float @llvm.{op}.f32(float X)" for op in ("fabs", "floor", "rint")),
    *(f"call float @llvm.{op}.f32(float Y, float X)" for op in ("minnum", "maximum", "copysign")),
    *(f"call float @llvm.nvvm.{op}(float X)" for op in ("ceil.ftz.f", "rcp.approx.ftz.f")),
    "call float @llvm.nvvm.ex2.approx.ftz.f32(float X)",
    "call float @llvm.nvvm.fma.rn.ftz.f(float X, float Y, float Z)",
    "call float @llvm.nvvm.add.rz.ftz.f(float X, float Y)",
    "fptrunc float X to half; = fpext half T to float",
    "fcmp oge float X, Y; = select i1 T, float Z, float X",
    "fcmp ult float X, Y; = select i1 T, float %b, float Z",
)


def random_chain(chance):
    names, lines = ["%a"], []

    def operand():
        constant = spell_scalar(FLOAT, F32.encode(chance.choice(CONSTANTS)))
        return constant if chance.random() < 0.75 else chance.choice([*names, "%b"])

    for index in range(chance.randint(1, 4)):
        step = chance.choice(STEPS).replace("X", names[-1])
        step = step.replace("Y", operand()).replace("Z", operand()).replace(" T", f" %t{index}")
        names.append(f"%v{index}")
        first, _, second = step.partition("; = ")
        lines += [f"%t{index} = {first}"] * bool(second) + [f"{names[-1]} = {second or first}"]
    return function("float", ["float", "float"], ";".join(lines).replace(names[-1], "%r"))


def check_random_chains(seeds):
    """How many were unseen."""
    target, unseen = find_target("sm_90"), 0
    for seed in seeds:
        chance = random.Random(seed)
        text, sign = random_chain(chance), chance.choice((0, F32.sign_mask))
        low, high = (sign | F32.encode(end) for end in chance.choice(INTERVALS))
        graph = read(Module(text).functions["@f"], target).graph
        sources = [arg for node in graph.nodes() for arg in node.args if arg.value == "%a"]
        if sources and Supposition(graph, sources[0], (low, high)).is_unseen():
            unseen += 1
            inputs, summary = summary_of(text, target=target)
            points = np.uint32([low, high, *(chance.randint(low, high) for _ in range(62))])
            for other in (0, F32.one, F32.sign_mask | 1):
                columns = dict(zip(inputs, (points, np.full(64, other, np.uint32)), strict=True))
                for outcome in evaluate(summary.results[0], columns):
                    assert len(np.unique(outcome)) == 1, f"{low:#x} {high:#x}\n{text}"
    return unseen


def test_what_is_unseen_changes_no_result():
    assert check_random_chains(range(120)) > 30
