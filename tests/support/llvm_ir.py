"""Small LLVM functions written on one line, and what the model says that they give."""

import itertools
from typing import NamedTuple

import numpy as np

from samebits.evaluate import dtype_of, evaluate
from samebits.lift.llvm import lift
from samebits.lift.symbolic import summarize
from samebits.terms import Lane, Op, bv, interpret, substitute, walk

POISON, UNDEFINED = "poison", "undefined"


def function(result, parameters, body, attributes=""):
    """`@f` with parameters %a, %b, ...; `;` parts the instructions, and %r is returned."""
    listed = ", ".join(
        f"{type} %{name}" for type, name in zip(parameters, "abcdefgh", strict=False)
    )
    lines = "".join(f"  {line.strip()}\n" for line in body.split(";"))
    return f"define {result} @f({listed}) {attributes} {{\n{lines}  ret {result} %r\n}}\n"


def summary_of(text, **options):
    program = lift(text, **options)
    lifted = program.functions["f"]
    inputs = [bv.var(f"input{n}", slot.bits.width) for n, slot in enumerate(lifted.inputs)]
    return inputs, summarize(program, lifted, [Lane(each) for each in inputs])


class Arrays(NamedTuple):
    bits: list
    poison: list
    undefined: np.ndarray


def run(text, *columns):
    """The usual results for arrays of bits, one per input lane."""
    inputs, summary = summary_of(text)
    given = {v: np.asarray(c, dtype_of(v.width)) for v, c in zip(inputs, columns, strict=True)}
    bits, poison = zip(*summary.results, strict=True)
    *arrays, undefined = (
        np.broadcast_to(array, len(columns[0]))
        for array in evaluate([*bits, *poison, summary.undefined], given)
    )
    return Arrays(arrays[: len(bits)], arrays[len(bits) :], undefined)


def outcomes(text, *values, **options):
    """Every result under its one-bit choices: bits, POISON or UNDEFINED; lanes make a tuple."""
    inputs, summary = summary_of(text, **options)
    roots = [summary.undefined, *(term for lane in summary.results for term in lane)]
    choices = [term for term in walk(roots) if term.op is Op.CHOICE and term.width == 1]
    found = set()
    for picks in itertools.product((bv.FALSE, bv.TRUE), repeat=len(choices)):
        terms = substitute(roots, dict(zip(choices, picks, strict=True)))
        undefined, *flat = interpret(terms, dict(zip(inputs, values, strict=True)))
        lanes = tuple(POISON if p else bits for bits, p in zip(flat[::2], flat[1::2], strict=True))
        found.add(UNDEFINED if undefined else lanes[0] if len(lanes) == 1 else lanes)
    return found


def outcome(text, *values, **options):
    (only,) = outcomes(text, *values, **options)
    return only
