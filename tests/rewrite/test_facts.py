"""Value facts against the model: every result that a random expression gives must obey them."""

import math
import random
import re

import numpy as np
import pytest

from samebits.evaluate import evaluate
from samebits.formats import BF16, FloatClass, classify
from samebits.ir.literals import spell_scalar
from samebits.ir.module import Module
from samebits.ir.types import floating
from samebits.rewrite.analysis import facts
from samebits.rewrite.reader import read
from samebits.targets import find_target
from support import mpfr
from support.engines import FORMATS
from support.llvm_ir import function, summary_of
from support.rewriting import FLUSH_ALL, FLUSH_F32, SUFFIXES

UNARY = (
    "fabs",
    "sqrt",
    "floor",
    "ceil",
    "trunc",
    "round",
    "rint",
    "exp2",
    "canonicalize",
    "exp",
    "exp10",
)
BINARY = ("minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum", "copysign")
NVVM = [
    *((f"{name}{ftz}.f", 1) for name in ("floor", "round", "saturate") for ftz in ("", ".ftz")),
    *((f"{name}.approx{ftz}.f", 1) for name in ("sqrt", "rsqrt") for ftz in ("", ".ftz")),
    *((name, 1) for name in ("fabs.f32", "fabs.ftz.f32", "rcp.approx.ftz.f", "ex2.approx.ftz.f32")),
    *((name, 2) for name in ("div.full", "div.approx.f", "div.approx.ftz.f", "div.rn.ftz.f")),
    *((name, 2) for name in ("add.rn.ftz.f", "mul.rn.ftz.f", "fmin.ftz.f", "fmax.f")),
    ("fma.rn.ftz.f", 3),
]
MODES = (FLUSH_ALL, FLUSH_F32, '"denormal-fp-math"="positive-zero,ieee"')
CONSTANTS = (0.0, -0.0, 1.0, -1.0, 0.5, 3.0, -127.0, 2.0**-14, 1000.0, math.inf, -math.inf)


def facts_of(text, target="gfx942"):
    reading = read(Module(text).functions["@f"], find_target(target))
    return facts(reading.graph, reading.lifted["%r"].lanes[0])


def random_expression(chance, type, on_nvidia=False):
    suffix, format = SUFFIXES[type], FORMATS[SUFFIXES[type]]

    def convert(name, source):
        widths = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
        if widths[source] == widths[type]:
            return f"sitofp i8 %c to {type}"
        return (
            f"{'fpext' if widths[source] < widths[type] else 'fptrunc'} {source} {name} to {type}"
        )

    lines = [f"%v0 = {convert('%a', 'half')}", f"%v1 = {convert('%b', 'bfloat')}"]
    lines.append(f"%v2 = {chance.choice(('sitofp', 'uitofp'))} i8 %c to {type}")
    lines.append(f"%v3 = {convert('%d', 'float')}")

    def nvvm(x, y, z):
        name, arity = chance.choice(NVVM)
        operands = ", ".join(f"float {each}" for each in chance.sample((x, y, z)[:arity], arity))
        return f"call float @llvm.nvvm.{name}({operands})"

    def operand():
        if chance.random() < 0.35:
            return spell_scalar(floating(format), format.encode(chance.choice(CONSTANTS)))
        return f"%v{chance.randrange(len(lines))}"

    for _ in range(chance.randint(1, 4)):
        x, y, z = f"%v{len(lines) - 1 - chance.choice((0, 0, 1, 2, 3))}", operand(), operand()
        lines.append(
            f"%v{len(lines)} = "
            + chance.choice(
                (
                    f"{chance.choice(('fadd', 'fsub', 'fmul', 'fdiv'))} {type} {x}, {y}",
                    f"{chance.choice(('fsub', 'fdiv'))} {type} {y}, {x}",
                    f"fmul {type} {x}, {x}",
                    f"fneg {type} {x}",
                    f"fadd {type} {x}, {x}",
                    f"select i1 %e, {type} {x}, {type} {y}",
                    f"call {type} @llvm.{chance.choice(UNARY)}.{suffix}({type} {x})",
                    f"call {type} @llvm.{chance.choice(BINARY)}.{suffix}({type} {x}, {type} {y})",
                    f"call {type} @llvm.fma.{suffix}({type} {x}, {type} {y}, {type} {z})",
                )
            )
        )
        if on_nvidia and chance.random() < 0.7:
            lines[-1] = f"%v{len(lines) - 1} = {nvvm(x, y, z)}"
        elif chance.random() < 0.2:
            flag = chance.choice(("nnan", "ninf", "nsz"))
            lines[-1] = re.sub(r"= (\w+)", rf"= \1 {flag}", lines[-1])
    lines[-1] = "%r =" + lines[-1].partition("=")[2]
    attributes = chance.choice(MODES) if chance.random() < 0.3 else ""
    return function(type, ["half", "bfloat", "i8", "float", "i1"], ";".join(lines), attributes)


def violation(known, bits):
    format = known.format
    value = format.to_float(bits)
    if not classify(format, bits) & known.classes:
        return "class"
    if math.isnan(value):
        return "payload" if bits & format.fraction_mask >> known.payload else None
    if not known.low <= value <= known.high:
        return "range"
    if value and math.isfinite(value):
        numerator, denominator = abs(value).as_integer_ratio()
        lowest = numerator & -numerator
        if not known.least <= abs(value) <= known.most or lowest / denominator < known.quantum:
            return "size"
        if (numerator // lowest).bit_length() > known.precision:
            return "precision"
    return None


def check_random_expressions(type, seeds, target="gfx942"):
    sampler = np.random.default_rng(0)
    pools = [mpfr.operands(name, 1, 60)[0] for name in ("f16", "bf16")]
    pools += [
        np.uint8([0, 1, 2, 127, 128, 129, 255]),
        mpfr.operands("f32", 1, 60)[0],
        [False, True],
    ]
    columns = [sampler.choice(pool, 1500) for pool in pools]
    for seed in seeds:
        text = random_expression(random.Random(seed), type, target != "gfx942")
        inputs, summary = summary_of(text, target=find_target(target))
        results, poison = evaluate(summary.results[0], dict(zip(inputs, columns, strict=True)))
        results = np.broadcast_to(results, 1500)[~np.broadcast_to(poison, 1500)]
        known = facts_of(text, target)
        for bits in np.unique(results).tolist():
            assert not violation(known, bits), f"{violation(known, bits)} {bits:#x} {known}\n{text}"


@pytest.mark.parametrize("type", SUFFIXES)
def test_facts_hold_for_random_expressions(type):
    check_random_expressions(type, range(60))


def test_facts_hold_for_nvvm_intrinsics():
    check_random_expressions("float", range(80), "sm_90")


def test_facts_say_what_rules_need():
    sigmoid = "%e = call float @llvm.exp2.f32(float %a); %r = fadd float %e, 1.0"
    assert facts_of(function("float", ["float"], sigmoid)).low == 1
    byte = facts_of(function("float", ["i8"], "%r = sitofp i8 %a to float"))
    assert byte.fits(BF16)
    assert not byte.classes & (FloatClass.NAN | FloatClass.NEGATIVE_ZERO)
    assert not facts_of(function("float", ["i16"], "%r = sitofp i16 %a to float")).fits(BF16)


def test_only_amd_keeps_payloads_short():
    text = function("float", ["bfloat"], "%w = fpext bfloat %a to float; %r = fadd float %w, %w")
    assert (facts_of(text, "gfx942").payload, facts_of(text, "sm_90").payload) == (7, 23)


@pytest.mark.parametrize(
    ("step", "bounds"),
    [("and i32 %a, 15", (0, 15)), ("lshr i32 %a, 24", (0, 255)), ("and i32 %a, -2", None)],
)
def test_a_masked_or_shifted_integer_has_a_range(step, bounds):
    known = facts_of(function("double", ["i32"], f"%n = {step}; %r = sitofp i32 %n to double"))
    assert (known.low, known.high) == (bounds or (-(2**31), 2**31 - 1))


@pytest.mark.parametrize("convert", ["sitofp", "uitofp"])
@pytest.mark.parametrize("offset", [0, -8, 113, -128])
@pytest.mark.parametrize(
    ("step", "compute"),
    [("and i8 %a, 15", lambda n: n & 15), ("ashr i8 %a, 4", lambda n: n >> 4)],
)
def test_a_small_integer_stays_in_its_range(step, compute, offset, convert):
    body = f"%m = {step}; %n = add i8 %m, {offset}; %r = {convert} i8 %n to float"
    known = facts_of(function("float", ["i8"], body))
    bits = compute(np.arange(-128, 128).astype(np.int8)) + np.int8(offset)
    values = bits if convert == "sitofp" else bits.view(np.uint8)
    assert known.low <= values.min() and values.max() <= known.high
    if convert == "sitofp" and offset == -8:
        assert (known.low, known.high) == (values.min(), values.max())
