"""Refinement against brute force: on a few inputs, list every result that each side may give."""

import itertools
import random

import pytest

from samebits.formats import F16
from samebits.terms import Nans, bv, fp, freedom
from samebits.verify.behaviour import Behaviour, Named
from samebits.verify.refinement import Effort, refines
from samebits.verify.verdicts import Proved, Refuted
from support import mpfr

VALUES = (0, 0x8000, 0x3C00, 0x8001, 0x7C00, 0x7C05, 0xFE12)
RULES = (Nans.LLVM, Nans.LLVM_NVIDIA, Nans.QUIETED, Nans.CANONICAL)
INPUTS = (bv.var("a", 16), bv.var("b", 16))
EFFORT = Effort(samples=1 << 10, sweep_bits=32, sweep_work=1 << 30, solver_seconds=60)


def is_nan(x):
    return mpfr.is_nan("f16", x)


def arithmetic(name, rule, x, y):
    if not is_nan(result := mpfr.compute(name, "f16", x, y)):
        return {result}
    given = [operand & 0x3FF for operand in (x, y) if is_nan(operand)]
    payloads = [0x200] * rule.preferred + [0x3FF] * rule.all_ones
    payloads += [payload | 0x200 for payload in given] * rule.quieted + given * rule.unchanged
    return {
        sign | 0x7C00 | p for p in payloads for sign in ([0, 0x8000] if rule.sign is None else [0])
    }


# Each has a builder of terms, and the set of results for given bits.
UNARY = [
    (lambda a: a, lambda x: {x}),
    (lambda a: fp.neg(F16, a), lambda x: {x ^ 0x8000}),
    (lambda a: fp.absolute(F16, a), lambda x: {x & 0x7FFF}),
    (lambda a: fp.flush(F16, a), lambda x: {mpfr.flush("f16", x)}),
    (lambda a: freedom.may_flush(F16, a), lambda x: {x, mpfr.flush("f16", x)}),
    (lambda a: freedom.either_zero_sign(F16, a), lambda x: {x} if x & 0x7FFF else {0, 0x8000}),
    (lambda a: fp.quiet(F16, a), lambda x: {x | 0x200 * is_nan(x)}),
    (lambda a: a & 0xFFF0, lambda x: {x & 0xFFF0}),
]
BINARY = [
    (freedom.either, lambda x, y: {x, y}),
    (lambda a, b: fp.copysign(F16, a, b), lambda x, y: {x & 0x7FFF | y & 0x8000}),
    *(
        (
            lambda a, b, name=name, rule=rule: getattr(fp, name)(F16, a, b, nans=rule),
            lambda x, y, name=name, rule=rule: arithmetic(name, rule, x, y),
        )
        for name in ("add", "mul")
        for rule in RULES
    ),
]


def tree(rng, depth):
    if depth == 0:
        return rng.randrange(2)
    table = rng.choice((UNARY, BINARY))
    return rng.choice(table), *(
        tree(rng, rng.randrange(depth)) for _ in range(1 + (table is BINARY))
    )


def mutated(rng, node):
    if isinstance(node, int):
        return node
    operation, *operands = node
    if rng.random() < 0.35:
        table = UNARY if len(operands) == 1 else BINARY
        operation = table[(table.index(operation) + rng.choice((-2, -1, 1, 2))) % len(table)]
    return operation, *(mutated(rng, operand) for operand in operands)


def term(node):
    return INPUTS[node] if isinstance(node, int) else node[0][0](*map(term, node[1:]))


def results(node, row):
    if isinstance(node, int):
        return {row[node]}
    operands = itertools.product(*(results(operand, row) for operand in node[1:]))
    return {result for values in operands for result in node[0][1](*values)}


def check(seed):
    rng = random.Random(seed)
    source = tree(rng, 4)
    target = mutated(rng, source)
    wrong = [
        row
        for row in itertools.product(VALUES, VALUES)
        if results(target, row) - results(source, row)
    ]
    elsewhere = bv.any_of(bv.all_of(bv.ne(x, value) for value in VALUES) for x in INPUTS)
    verdict = refines(
        Behaviour([Named("r", term(source), format=F16)], elsewhere),
        Behaviour([Named("r", term(target), format=F16)]),
        [Named(x.name, x, format=F16) for x in INPUTS],
        EFFORT,
    )
    assert isinstance(verdict, Refuted if wrong else Proved), (seed, verdict)
    if wrong:
        row = tuple(value.bits for value in verdict.counterexample.inputs)
        assert verdict.counterexample.target[0].bits in results(target, row) - results(source, row)
        assert verdict.counterexample.source[0].bits in results(source, row)


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_the_verdict_is_that_of_brute_force(first):
    for seed in range(first, first + 20):
        check(seed)
