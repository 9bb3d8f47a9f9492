"""Every PTX form against MPFR and the manual's pseudocode."""

import dataclasses
import functools
import math
import os
import random

import gmpy2
import numpy as np
import pytest

from samebits.evaluate import evaluate
from samebits.semantics.ptx import Origin, all_forms, find_form
from samebits.semantics.ptx.types import TABLE
from samebits.terms import Interpreter, Op, bv, interpret, substitute, walk
from samebits.terms.approximations import closest_to, rank
from support import mpfr
from support.ptx_oracle import expected, joined, pieces

# SAMEBITS_DEPTH=100 makes this a long run.
DEPTH = int(os.environ.get("SAMEBITS_DEPTH", "1"))
EXACT = [form for form in all_forms() if "approx" not in form and "full" not in form]
APPROXIMATE = [form for form in all_forms() if "approx" in form or "full" in form]
OPCODES = sorted({form.opcode for form in EXACT})


def form_named(mnemonic):
    opcode, *modifiers = mnemonic.split(".")
    return min(find_form(opcode, modifiers), key=lambda form: len(form.operands))


@functools.cache
def float_rows(fmt, arity):
    return list(zip(*(column.tolist() for column in mpfr.operands(fmt, arity, 2000)), strict=True))


@functools.cache
def integer_pool(bits):
    return mpfr.integers(bits) + [value % (1 << bits) for value in range(-8, 70)] * 4


def random_row(form, rng):
    """Operands of one format are drawn together, so that they cancel and tie."""
    lanes = {}
    for type in dict.fromkeys(each for each in form.operands if each.format):
        rows = float_rows(type.format.name, form.operands.count(type))
        drawn = [rng.choice(rows) for _ in range(type.lanes)]
        lanes[type] = iter([joined(each, type.lane_bits) for each in zip(*drawn, strict=True)])
    row = [
        next(lanes[type])
        if type.format
        else joined(rng.choices(integer_pool(type.lane_bits), k=type.lanes), type.lane_bits)
        for type in form.operands
    ]
    if len(row) > 1 and form.operands[0] == form.operands[1] and rng.random() < 0.15:
        row[1] = row[0]
    return row


def agree(form, got, wanted):
    type = form.results[0]
    fmt = "f32" if type.name == "tf32" else type.format and type.format.name
    if wanted[0] is None or tuple(got) == wanted:
        return True
    if not fmt or form.opcode in ("selp", "slct", "copysign"):
        return False
    lanes = (pieces(each[0], type.lane_bits, type.lanes) for each in (got, wanted))
    return all(mpfr.same(fmt, *pair) for pair in zip(*lanes, strict=True))


@pytest.mark.parametrize("opcode", OPCODES)
def test_exact_instructions(opcode):
    rng = random.Random(0)
    forms = [form for form in EXACT if form.opcode == opcode]
    for form in forms:
        for table in rng.sample(range(256), 40) if TABLE in form.operands else [0]:
            inputs = [
                bv.const(table, 8) if type is TABLE else bv.var(f"x{n}", type.bits)
                for n, type in enumerate(form.operands)
            ]
            model = Interpreter(form.apply(*inputs))
            for _ in range(DEPTH * (5 if table else min(300, 4 + 6000 // len(forms)))):
                row = random_row(form, rng)
                row = [v if x.value is None else x.value for x, v in zip(inputs, row, strict=True)]
                got, wanted = model(dict(zip(inputs, row, strict=True))), expected(str(form), row)
                assert agree(form, got, wanted), (str(form), [hex(v) for v in row], got, wanted)


def test_every_input_of_a_narrow_operand():
    forms = [form for form in EXACT if sum(type.bits for type in form.operands) <= 16]
    chosen = forms if DEPTH > 1 else map(form_named, ("cvt.rpi.f16.f16", "cvt.rmi.s8.bf16"))
    for form in chosen:
        if len(form.operands) == 1:
            x = bv.var("x", form.operands[0].bits)
            values = np.arange(1 << x.width, dtype=np.uint16)
            (results,) = evaluate(form.apply(x), {x: values})
            for value, got in zip(values.tolist(), results.tolist(), strict=True):
                assert agree(form, [got], expected(str(form), [value])), (str(form), hex(value))


def allowed(mnemonic, *operands):
    """Every result that the instruction's choices and approximations can reach at their ends."""
    form = form_named(mnemonic) if isinstance(mnemonic, str) else mnemonic
    pairs = zip(operands, form.operands, strict=True)
    (result,) = form.apply(*(bv.const(value, type.bits) for value, type in pairs))
    found = set()
    for extreme in (0, 1):
        inputs = {}
        for term in walk([result]):
            if term.op is Op.CHOICE:
                inputs[term] = -extreme
            elif term.op is Op.APPROX:
                far = bv.const((1 << rank(term).width - 1) - extreme, rank(term).width)
                (inputs[term],) = interpret([closest_to(term, far)], {})
        known = {term: bv.const(value, term.width) for term, value in inputs.items()}
        found.update(interpret(substitute([result], known), {}))
    return found


@pytest.mark.parametrize(
    ("mnemonic", "operands", "results"),
    [
        ("fma.rn.relu.f16", (0x8000, 0x3C00, 0x8000), {0, 0x8000}),
        ("fma.rn.relu.f16", (0xBC00, 0x3C00, 0x8000), {0}),
        ("fma.rn.relu.bf16", (0xFFC1, 0, 0), {0x7FFF}),
        ("add.sat.f32", (1 << 31, 1 << 31), {0, 1 << 31}),
        ("cvt.rn.relu.f16.f32", (0x8000_0001,), {0, 0x8000}),
        ("abs.f32", (0xFFC0_0001,), {0x7FFF_FFFF}),
        ("neg.f16", (0x7E01,), {0x7FFF}),
        ("max.NaN.f32", (0x7FC0_0000, 0), {0x7FFF_FFFF}),
        ("cvt.rn.bf16x2.f32", (0x3F80_0000, 0xFFC0_0000), {0x3F80_7FFF}),
        ("div.u16", (5, 0), {0, 0xFFFF}),
        ("rcp.approx.f32", (0x4040_0000,), {0x3EAA_AAAA, 0x3EAA_AAAC}),
        ("rcp.approx.ftz.f32", (0x8000_0001,), {0xFF80_0000}),
        ("rcp.approx.ftz.f64", (0xFFF8 << 48,), {0x7FFF_FFFF << 32}),
        ("div.approx.f32", (0x7F00_0000, 0xFF00_0000), {1 << 31}),
        ("div.approx.f32", (0x7F80_0000, 0x7F00_0000), {0x7FFF_FFFF}),
        ("div.full.f32", (0x7F00_0000, 0x7F00_0000), {0x3F7F_FFFE, 0x3F80_0002}),
        ("ex2.approx.f32", (1 << 31,), {0x3F80_0000}),
        ("ex2.approx.ftz.bf16", (0xC302,), {0}),
        ("tanh.approx.f32", (0x8000_0005,), {0x8000_0005}),
        ("tanh.approx.f16", (0xFC00,), {0xBC00}),
        ("sin.approx.f32", (1 << 31,), {1 << 31}),
        ("cos.approx.f32", (0,), {0x3F80_0000}),
        ("lg2.approx.ftz.f32", (0x8000_0001,), {0xFF80_0000}),
    ],
)
def test_special_cases_and_open_choices(mnemonic, operands, results):
    assert allowed(mnemonic, *operands) == results


def test_a_rule_cannot_rely_on_when_tininess_is_judged():
    form = form_named("mul.rn.ftz.f32")
    cautious = dataclasses.replace(form, origin=Origin.INLINE_ASM)
    rounds_up, exact = (0x0080_0000, 0x3F7F_FFFF), (0x0080_0000, 0x3F80_0000)
    assert allowed(form, *rounds_up) == {0x0080_0000}
    assert allowed(cautious, *rounds_up) == {0, 0x0080_0000}
    assert allowed(cautious, *exact) == {0x0080_0000}


def documented_error(form, x, exact):
    """The manual's largest error, for a result in the normal range."""
    fmt, size = form.format.name, abs(exact)
    ulp = 2.0 ** (math.frexp(size)[1] - form.format.precision)
    if fmt == "f64":
        return size * 2**-18 if "ftz" in form else 2 * ulp
    return {
        "rcp": ulp,
        "div": 2 * ulp,
        "sqrt": size * 2**-23,
        "rsqrt": size * 2**-22.9,
        "ex2": {"f32": 2 * ulp, "f16": size * 2**-9.9, "bf16": size * 2**-7}[fmt],
        "lg2": 2**-22 * (1 if 0.5 < x < 2 else size),
        "tanh": {"f32": size * 2**-11, "f16": 2**-10.987, "bf16": 2**-8}[fmt],
    }.get(form.opcode, 2**-20.5 if abs(x) < math.tau else 2**-14.7)


@pytest.mark.parametrize("form", [form for form in APPROXIMATE if form.type.lanes == 1], ids=str)
def test_approximations_span_their_documented_bound(form):
    """The ends of the interval lie within a step or two of the bound, on either side."""
    fmt, rng = form.format.name, random.Random(1)
    name = {"rsqrt": "rec_sqrt", "ex2": "exp2", "lg2": "log2", "rcp": "div"}.get(form.opcode)
    for _ in range(6 * DEPTH):
        row = [mpfr.from_value(fmt, 2 ** rng.uniform(-3, 3.5)) for _ in form.operands]
        row = [bits >> 32 << 32 if fmt == "f64" else bits for bits in row]
        one = [mpfr.from_value(fmt, 1)] * (form.opcode == "rcp")
        exact = mpfr.exact(name or form.opcode, fmt, *one, *row)
        error = gmpy2.mpfr(documented_error(form, mpfr.to_float(fmt, row[0]), float(exact)))
        low, high = sorted(allowed(form, *row), key=lambda bits: mpfr.to_float(fmt, bits))
        slack = 2**32 if fmt == "f64" and "ftz" in form else 1 + (fmt == "f64")
        assert mpfr.ulps_apart(fmt, low, mpfr.from_value(fmt, exact - error, "ru")) <= slack
        assert mpfr.ulps_apart(fmt, high, mpfr.from_value(fmt, exact + error, "rd")) <= slack
