"""What fast-math flags permit, and what none does: algebra and approximation, not another function.

The source runs on ordinary inputs with the operands of all its arithmetic disturbed, by far more
than any rewrite errs. A result must stay about as close as those runs do; one that they all leave
alone, such as a comparison, must be equal.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from samebits.evaluate import Bits, Evaluator, dtype_of, evaluate
from samebits.formats import F64, Format
from samebits.terms import Op, Term, bare, bv, fp, transform, variables, walk
from samebits.terms.rebuild import with_operands
from samebits.verify import samples
from samebits.verify.behaviour import Named
from samebits.verify.obligation import Failure
from samebits.verify.refinement import refutation
from samebits.verify.sides import Sides
from samebits.verify.verdicts import Refuted, Verdict

_FLAGS = ("contract", "reassoc", "arcp", "afn")
_NOT_CODE = re.compile(r';.*|"[^"]*"|%[-\w.$]+')
_ROUNDED = (Op.FADD, Op.FMUL, Op.FDIV, Op.FMA, Op.FSQRT, Op.FREM, Op.FCONVERT, Op.APPROX)
_INPUTS = 1024
_DISTURBANCES = 3  # Each is also run with the opposite signs, so that a near threshold is crossed.
_MARGIN = 4
# So many of the inputs that can be judged must be off, which a rewrite's bad luck does not reach.
_LEAST_SHARE, _LEAST_COUNT = 0.02, 8


def words_in(code: str) -> set[str]:
    return set(re.findall(r"llvm\.powi|\w+", _NOT_CODE.sub("", code)))


def licences_in(code: str) -> tuple[str, ...]:
    """What in this IR lets a compiler change values."""
    words = words_in(code)
    flags = (flag for flag in _FLAGS if flag in words or "fast" in words)
    return (*flags, *words & {"llvm.powi"})


def differs_grossly(both: Sides) -> Verdict | None:
    """A refutation, if the sides differ by more than rounding on a fair part of ordinary inputs."""
    lanes = both.source.results
    exact = [_comparable(lane) for lane in lanes]
    excluded = [both.source.undefined | lane.poison for lane in lanes]
    actual = [
        _comparable(theirs._replace(format=ours.format))
        for ours, theirs in zip(lanes, both.target.results, strict=True)
    ]
    roots = [*exact, *excluded, *actual, _is_extreme(exact)]
    inputs = variables(roots)
    if any(term.width > 64 for term in inputs):
        return None
    formats = samples.formats_by_use(roots) | {i.bits: i.format for i in both.inputs if i.format}
    columns = _ordinary(inputs, formats)
    *values, is_extreme = (np.broadcast_to(each, _INPUTS) for each in evaluate(roots, columns))
    runs = list(_disturbed_runs([*exact, *excluded], columns))
    size = len(lanes)
    for index, lane in enumerate(lanes):
        is_left_out = np.any([run[size + index] for run in (values, *runs)], axis=0) | is_extreme
        nearby = [run[index] for run in runs]
        is_clear, is_off = _judged(lane.format, values[index], nearby, values[2 * size + index])
        rows = np.flatnonzero(is_off & is_clear & ~is_left_out)
        if len(rows) >= max(_LEAST_COUNT, _LEAST_SHARE * (is_clear & ~is_left_out).sum()):
            point = {term: int(column[rows[0]]) for term, column in columns.items()}
            verdict = refutation(both.source, both.target, both.inputs, Failure(point, {}, {}))
            reason = "the results differ by more than any fast-math flag explains"
            return replace(verdict, reason=reason) if isinstance(verdict, Refuted) else verdict
    return None


def _comparable(lane: Named) -> Term:
    return bare.convert(lane.format, F64, lane.bits) if lane.format else lane.bits


def _error(fmt: Format) -> float:
    return float(2 ** -min(fmt.precision / 2, 10))


def _judged(fmt: Format | None, ours: Bits, nearby: list[Bits], theirs: Bits) -> tuple[Bits, Bits]:
    """Where the source's result is clear, and where the target's is not that."""
    if fmt is None:
        return np.all([run == ours for run in nearby], axis=0), theirs != ours
    ours, theirs, *nearby = (np.array(each).view(np.float64) for each in (ours, theirs, *nearby))
    with np.errstate(all="ignore"):
        spread = np.max([abs(run - ours) for run in nearby], axis=0) + abs(ours) * _error(fmt)
        reach = _MARGIN * spread + 2.0**fmt.min_exponent
        return np.isfinite(reach), ~(abs(theirs - ours) <= reach)


def _is_extreme(roots: Sequence[Term]) -> Term:
    """Where some value is so large or small that another order of operations may lose it."""
    tests = []
    for term in walk(roots):
        if term.op in _ROUNDED:
            fmt = term.params[term.op is Op.FCONVERT]
            size, limit = fp.absolute(fmt, term), 2.0 ** (fmt.bias * 3 // 4)
            is_tiny = fp.lt(fmt, size, bare.number(fmt, 1 / limit)) & ~fp.is_zero(fmt, term)
            tests.append(is_tiny | ~fp.lt(fmt, size, bare.number(fmt, limit)))
    return bv.any_of(tests)


def _encoded(fmt: Format, numbers: Bits) -> Bits:
    wide = bv.var("number", 64)
    return evaluate([bare.convert(F64, fmt, wide)], {wide: numbers})[0]


def _ordinary(inputs: Sequence[Term], formats: Mapping[Term, Format]) -> dict[Term, Bits]:
    """Floats of modest size, and integers. In the first rows all are positive and small."""
    rng, rows = np.random.default_rng(0), np.arange(_INPUTS)
    columns = {}
    for term in inputs:
        if fmt := formats.get(term):
            powers = rng.uniform(-1, 1, _INPUTS) * np.where(rows < _INPUTS // 2, 2, 7)
            signs = np.where(rows < _INPUTS // 4, 1, rng.choice((1, -1), _INPUTS))
            columns[term] = _encoded(fmt, signs * 2**powers)
        else:
            is_poison_flag = term.width == 1 and term.name.endswith(" is poison")
            spread = np.select([rows < _INPUTS // 2, rows < _INPUTS * 7 // 8], [8, 1000], 1 << 62)
            numbers = rng.integers(np.where(spread > 8, -spread, 0), spread).astype(np.uint64)
            mask = 0 if is_poison_flag else (1 << term.width) - 1
            columns[term] = (numbers & np.uint64(mask)).astype(dtype_of(term.width))
    return columns


def _disturbed_runs(roots: Sequence[Term], columns: dict[Term, Bits]) -> Iterator[list[Bits]]:
    factors: dict[Term, Format] = {}
    numbers = count()

    def scaled(fmt: Format, operand: Term) -> Term:
        factor = bv.var(f"{fmt} factor {next(numbers) % 31}", fmt.bits)
        factors[factor] = fmt
        return bare.mul(fmt, operand, factor)

    def disturb(term: Term, args: list[Term]) -> Term:
        if term.op not in _ROUNDED or term.op is Op.FCONVERT:
            return with_operands(term, args)
        fmt = term.params[0]
        return scaled(fmt, with_operands(term, [scaled(fmt, arg) for arg in args]))

    disturbed = transform(roots, disturb)
    run = Evaluator(disturbed, [*columns, *factors])
    rng = np.random.default_rng(1)
    for _ in range(_DISTURBANCES):
        errors = {
            factor: _error(fmt) * rng.uniform(-1, 1, _INPUTS) for factor, fmt in factors.items()
        }
        for sign in (1, -1):
            values = (_encoded(factors[f], 1 + sign * error) for f, error in errors.items())
            yield [np.broadcast_to(each, _INPUTS) for each in run(*columns.values(), *values)]
