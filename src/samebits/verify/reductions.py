"""Ways to make a goal easier. Each gives a goal that can hold if the original can."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import islice

import numpy as np

from samebits.evaluate import evaluate
from samebits.formats import FORMATS, Format
from samebits.terms import Op, Term, bare, bv, substitute, transform, variables, walk
from samebits.terms.rebuild import with_operands
from samebits.verify import samples
from samebits.verify.payloads import nan_causes

# What takes a solver long, unless both sides share it.
HARD = (Op.FMUL, Op.FDIV, Op.FMA, Op.FSQRT, Op.FREM, Op.LIBM, Op.UDIV, Op.UREM)
ARITHMETIC = (*HARD, Op.FADD, Op.MUL)
_COMMUTATIVE = (Op.FADD, Op.FMUL, Op.FMA, Op.MUL)
_SIGNATURE_SAMPLES = 1024
_MOST_TRIALS = 8  # Each rebuilds the whole goal.


def without_flags(goal: Term, picks: Mapping[Term, int]) -> tuple[Term, dict[Term, int]]:
    """Clear each one-bit input, such as a poison flag, that plainly falsifies the goal if set."""
    cleared = {}
    flags = [term for term in variables([goal]) if term.width == 1 and term not in picks]
    for flag in flags[:_MOST_TRIALS]:
        if substitute([goal], {flag: bv.TRUE})[0] is bv.FALSE:
            (goal,), cleared[flag] = substitute([goal], {flag: bv.FALSE}), 0
    return goal, cleared


def abstracted(goal: Term, opaque: Sequence[Term]) -> Term:
    """The goal with variables in place of these values, of which it knows only the NaNs."""
    names = {term: bv.var(f"shared {term.serial}", term.width) for term in opaque if term.args}
    (abstract,) = substitute([goal], names)
    present = set(walk([abstract]))
    for term, name in names.items():
        if name in present and Op.FADD <= term.op <= Op.FREM:
            causes = substitute(nan_causes(term.params[0], term)[1:], names)
            known = bv.any_of(cause for cause in causes if cause in present)
            abstract &= bv.implies(known, bare.is_nan(term.params[0], name))
    return abstract


def unwrapped(goal: Term) -> Term:
    """The goal without the select, such as a flush, through which alone it reads a variable."""
    wrappers = (t for t in walk([goal]) if t.op is Op.SELECT and t.args[2].op is Op.VAR)
    for term in islice(wrappers, _MOST_TRIALS):
        inner = term.args[2]
        stand_in = bv.var(f"wrapped {inner.name}", inner.width)
        replacements = {term: stand_in}
        for fmt in (fmt for fmt in FORMATS if fmt.bits == term.width):
            replacements[bare.is_nan(fmt, term)] = bare.is_nan(fmt, stand_in)
        (trial,) = substitute([goal], {old: new for old, new in replacements.items() if old.args})
        if inner not in variables([trial]):
            goal = trial
    return goal


def _format(term: Term) -> Format | None:
    return term.params[0] if term.op > Op.SEXT else None


def _signatures(nodes: Sequence[Term]) -> dict[tuple[Term, Format | None], bytes]:
    """Each operand's values on some aimed inputs, with all NaNs alike."""
    operands = list(dict.fromkeys((arg, _format(node)) for node in nodes for arg in node.args))
    values = [
        bv.select(bare.is_nan(f, x), bv.const(-1, x.width), x) if f else x for x, f in operands
    ]
    inputs, formats = variables(values), samples.formats_by_use(values)
    columns = samples.columns([formats.get(x, x.width) for x in inputs], _SIGNATURE_SAMPLES)
    results = evaluate(values, dict(zip(inputs, columns, strict=True)))
    return {
        key: np.ascontiguousarray(bits).tobytes()
        for key, bits in zip(operands, results, strict=True)
    }


def merged(roots: Sequence[Term], is_never: Callable[[Term, list[Term]], bool]) -> list[Term]:
    """The roots, with one node for arithmetic whose operands are equal but are spelled apart.

    `is_never` tries to rule a condition out, given the values that may be left opaque in it.
    """
    nodes = [term for term in walk(roots[:1]) if term.op in ARITHMETIC and term.width <= 64]
    kinds = Counter((term.op, term.width, term.params) for term in nodes)
    nodes = [term for term in nodes if kinds[term.op, term.width, term.params] > 1]
    if not nodes or any(term.width > 64 for term in variables(nodes)):
        return list(roots)
    signatures, candidates = _signatures(nodes), set(nodes)
    first_seen: dict[Hashable, tuple[Term, list[Term]]] = {}

    def are_equal(fmt: Format | None, a: Term, b: Term) -> bool:
        differ = bv.ne(a, b) & ~(bare.is_nan(fmt, a) & bare.is_nan(fmt, b)) if fmt else bv.ne(a, b)
        common = set(walk([a]))
        return is_never(differ, [t for t in walk([b]) if t in common and t.op in ARITHMETIC])

    def merge(term: Term, args: list[Term]) -> Term:
        rebuilt = with_operands(term, args)
        if term not in candidates:
            return rebuilt
        fmt = _format(term)
        signed = [(signatures[old, fmt], new) for old, new in zip(term.args, args, strict=True)]
        if term.op in _COMMUTATIVE:
            signed[:2] = sorted(signed[:2], key=lambda each: each[0])
        key = (term.op, term.params, *(signature for signature, _ in signed))
        operands = [operand for _, operand in signed]
        earlier, theirs = first_seen.setdefault(key, (rebuilt, operands))
        pairs = zip(operands, theirs, strict=True)
        return earlier if all(a is b or are_equal(fmt, a, b) for a, b in pairs) else rebuilt

    return transform(roots, merge)
