"""Try some of the inputs for which loops ran past what the terms follow."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from samebits import machine
from samebits.evaluate import Bits, evaluate
from samebits.formats import Format
from samebits.lift.program import WINDOWS
from samebits.machine import CallResult, Fault
from samebits.terms import Op, Term, variables, walk
from samebits.verify import samples
from samebits.verify.check.subjects import Lifted
from samebits.verify.sides import Sides
from samebits.verify.verdicts import (
    Counterexample,
    Proved,
    Refuted,
    Tested,
    Unknown,
    Value,
    Verdict,
)

TOO_LONG = Unknown("its loops run longer than is followed")

_STEP_LIMIT = 1 << 17
_INPUTS = 1024
_MOST_TURNS = 10_000
_MOST_DEPTH = 13  # The calls of a recursion may double with each level.
_FAR_INDICES = (-3, (1 << 24) + 5, (1 << 30) + 3)  # They need the sign, 32 bits, and more.
_MOST_REPLAYS = 4

Settle = Callable[[dict[str, int]], Verdict]


def complete(
    verdict: Verdict,
    source: Lifted,
    target: Lifted,
    both: Sides,
    settle: Settle,
    turns: Sequence[int],
) -> Verdict:
    """The verdict on a whole function, from that on the part which the terms follow.

    `settle` judges it with some inputs fixed, and with all freedoms; the machine makes only the
    usual choices. A function that uses memory is not run, but settled for these counts of `turns`.
    """
    has_only_arguments = [each.name[0] for each in both.inputs] == ["%"] * len(source[1].inputs)
    if not has_only_arguments or any(each.written for each in both.summaries):
        return _with_fixed_counts(verdict, both, turns, settle)
    constants = [term for term in _terms(source, target) if term.value is not None]
    rest = Tested(0)
    for trial, allowed in _trials(both, constants):
        if not (wanted := _holds(both.unexplored, both, trial) & allowed).any():
            continue
        try:
            more = _compare(source, target, both, [column[wanted] for column in trial], settle)
        except Fault as fault:
            return Unknown(
                f"the assembly runs on where the IR ends: line {fault.line}: {fault.cause}"
            )
        if not isinstance(more, Tested):
            return more
        rest = Tested(rest.count + more.count, tuple(dict.fromkeys(rest.notes + more.notes)))
    if rest == Tested(0):
        return as_tested(verdict, both, "on none of which its loops ran long")
    short = as_tested(verdict, both)
    if isinstance(short, Tested):
        return Tested(short.count + rest.count, rest.notes)
    is_all_long = _holds(both.source.undefined, both, _samples(both)).all()
    return short if not is_all_long else rest if rest.count else TOO_LONG


def _trials(both: Sides, constants: list[Term]) -> Iterator[tuple[list[Bits], NDArray[np.bool_]]]:
    """Columns of inputs, each time with the rows that are worth running."""
    columns = _samples(both, constants)
    # An integer is often a count of turns, and the largest would never end.
    counts = [may_count(each.bits.width, each.format) for each in both.inputs]
    recurses = both.summaries[0].recurses
    small = [
        column % (_MOST_DEPTH if recurses else 251) if is_count else column
        for column, is_count in zip(columns, counts, strict=True)
    ]
    yield small, np.ones(_INPUTS, bool)
    if recurses:
        return
    changed = np.any([a != b for a, b in zip(small, columns, strict=True)], axis=0)
    yield columns, changed & ~_holds(both.summaries[0].unexplored, both, columns)
    limits = sorted({term.value or 0 for term in constants} & set(range(251, _MOST_TURNS)))[:8]
    aimed = np.resize([limit + step for limit in limits for step in (-1, 0, 1, 2)] or 0, _INPUTS)
    at_limits = [
        aimed.astype(c.dtype) if is_count else c for c, is_count in zip(small, counts, strict=True)
    ]
    yield at_limits, np.arange(_INPUTS) < 4 * len(limits) * any(counts)


def may_count(width: int, format: Format | None) -> bool:
    """Whether an argument may be a count of turns, or an index."""
    return not format and width > 8


def counting_arguments(both: Sides) -> list[str]:
    arguments = (each for each in both.inputs if each.name.startswith("%"))
    return [each.name for each in arguments if may_count(each.bits.width, each.format)]


def _with_fixed_counts(
    verdict: Verdict, both: Sides, turns: Sequence[int], settle: Settle
) -> Verdict:
    """With its integer arguments constant, a function's loops and addresses mostly are too."""
    names, first = counting_arguments(both), both.summaries[0]
    if not (first.loops or first.recurses) and WINDOWS.keys().isdisjoint(both.spaces.values()):
        turns = (*turns, *_FAR_INDICES)
    points = []
    for count in turns if names else ():
        points.append(dict.fromkeys(names, count))
        # One is the count, and the others are starts and strides; or an index, below their sizes.
        others = dict.fromkeys(names, 1 if first.loops else count + 1)
        points += [others | {name: count} for name in names[:3] if names[1:]]
    passed = 0
    for point in points:
        outcome = settle(point)
        if isinstance(outcome, Refuted):
            return outcome
        passed += not outcome.exit_status
    note = "only where its loops are short and its indices small"
    more = ", and with its integer arguments fixed at a few values" * bool(passed)
    short = as_tested(verdict, both, note + more)
    return Tested(passed, (note + more,)) if passed and short == TOO_LONG else short


def as_tested(verdict: Verdict, both: Sides, *notes: str) -> Verdict:
    """A proof of only a part is no proof. It counts for the sample inputs that lie in that part."""
    if isinstance(verdict, Proved):
        count = int((~_holds(both.source.undefined, both, _samples(both))).sum())
        return Tested(count, notes) if count else TOO_LONG
    return Tested(verdict.count, notes + verdict.notes) if isinstance(verdict, Tested) else verdict


def _terms(*lifted: Lifted) -> list[Term]:
    """All that the functions, and those that they call, compute."""
    from samebits.verify.kernel.tally import steps_of  # It loads the whole kernel check.

    steps = (step for program, function in lifted for step in steps_of(program, function.name))
    return walk(term for step in steps for _, term in step.assignments)


def _samples(both: Sides, near: Sequence[Term] = ()) -> list[Bits]:
    return samples.columns([each.format or each.bits.width for each in both.inputs], _INPUTS, near)


def _holds(condition: Term, both: Sides, columns: list[Bits]) -> Bits:
    given = {each.bits: column for each, column in zip(both.inputs, columns, strict=True)}
    needed = {term: given.get(term, 0) for term in variables([condition])}
    return np.broadcast_to(evaluate([condition], needed)[0], _INPUTS)


def _compare(
    source: Lifted,
    target: Lifted,
    both: Sides,
    columns: list[Bits],
    settle: Settle,
) -> Verdict:
    try:
        ours = machine.call(*source, columns, step_limit=_STEP_LIMIT)
    except Fault as fault:
        return Tested(0, (f"only where its loops are short: at line {fault.line}, {fault.cause}",))
    columns = [column[~ours.undefined] for column in columns]
    rows = np.flatnonzero(~ours.undefined)
    theirs = machine.call(*target, columns, step_limit=_STEP_LIMIT)
    differs = theirs.undefined[: len(rows)].copy()
    for lane, a, poison, b in zip(
        source[1].signature.result, ours.values, ours.poison, theirs.values, strict=True
    ):
        a, b = a[rows].astype(np.uint64), b[: len(rows)].astype(np.uint64) & ((1 << lane.width) - 1)
        same = a == b
        if fmt := lane.format:
            same |= np.minimum(a & fmt.magnitude_mask, b & fmt.magnitude_mask) > fmt.infinity
        differs |= ~same & ~poison[rows]
    for row in np.flatnonzero(differs)[:_MOST_REPLAYS]:
        point = {each.name: int(c[row]) for each, c in zip(both.inputs, columns, strict=True)}
        verdict = settle(point)
        if isinstance(verdict, Unknown) and not _has_choices(source):
            return Refuted(_example(both, point, (ours, rows[row]), (theirs, row)))
        if verdict.exit_status:
            return verdict
    agreeing = len(rows) - int(differs.sum())
    if differs.sum() > _MOST_REPLAYS:
        note = (
            f"{differs.sum()} more differ, and the {_MOST_REPLAYS} looked at do so as the IR allows"
        )
        return Tested(agreeing, (note,))
    return Tested(len(rows))


def _has_choices(lifted: Lifted) -> bool:
    return any(term.op in (Op.CHOICE, Op.APPROX) for term in _terms(lifted))


def _example(both: Sides, point: dict[str, int], *runs: tuple[CallResult, int]) -> Counterexample:
    def results(run: CallResult, row: int) -> Sequence[Value]:
        pairs = zip(both.source.results, run.values, strict=False)  # Demands have no values.
        return [
            Value(lane.name, int(bits[row]), lane.bits.width, lane.format) for lane, bits in pairs
        ]

    inputs = (Value(i.name, point[i.name], i.bits.width, i.format) for i in both.inputs)
    ours, theirs = (tuple(results(*run)) for run in runs)
    return Counterexample(tuple(inputs), ours, theirs)
