"""Whether LLVM may know the outcome of a compare: from sampled operands, or from another one."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import product, repeat

from samebits.ops import ir
from samebits.ops.op import CONSTANT, Op
from samebits.passes.veiling.columns import signed
from samebits.rewrite.graph import Node

INTEGER_COMPARES = frozenset(ir.icmp.values())
COMPARES = INTEGER_COMPARES | frozenset(ir.fcmp.values())
_Column = Sequence[int]


def outcomes(op: Op, width: int, left: _Column, right: _Column) -> tuple[int, ...]:
    """Of an integer compare."""
    if op.name[-3] == "s":
        left, right = signed(left, width), signed(right, width)
    return tuple(map(getattr(operator, op.name[-2:]), left, right))


def is_possible(bits: int, column: _Column, width: int) -> bool:
    """Whether it lies in the range of the samples, and has the bits that they all have."""
    ones, maybe = reduce(operator.and_, column), reduce(operator.or_, column)
    own, *ordered = signed([bits, *column], width)
    # Samples that come this far would have gone all the way with more luck.
    far = 1 << max(width - 4, 0)
    is_inside = min(ordered) <= max(own, -far) and min(own, far) <= max(ordered)
    return bits & ones == ones and bits | maybe == maybe and is_inside


def has_rare_outcome(test: Node, left: _Column, right: _Column) -> bool:
    """The samples agree, but no range and no known bit of theirs rules the other outcome out."""
    op, width = test.op, test.args[0].type.bits
    if len(set(left)) == 1 and op.mirror:
        op, left, right = op.mirror, right, left
    if len(set(right)) > 1:
        ours, others = signed(left, width), signed(right, width)
        overlap = min(ours) <= max(others) and min(others) <= max(ours)
        distances = {(a - b) % (1 << width) for a, b in zip(left, right, strict=True)}
        always_differ = reduce(operator.and_, map(operator.xor, left, right))
        return op.name[-2:] in ("eq", "ne") and overlap and len(distances) > 1 and not always_differ
    ones, maybe = reduce(operator.and_, left), reduce(operator.or_, left)
    # The least and the greatest that its known bits allow, and the bound's neighbours.
    near = (ones, maybe, *((right[0] + step) % (1 << width) for step in (-1, 0, 1)))
    possible = [bits for bits in near if is_possible(bits, left, width)]
    if any(arg.op in (ir.umax, ir.uadd_sat) for arg in test.args):
        possible = [bits for bits in possible if bits >= min(left)]
    return len(set(outcomes(op, width, [left[0], *possible], right))) > 1


def subjects(test: Node, number: Callable[[Node], int]) -> frozenset[int]:
    """The numbers of a compare's variable operands."""
    return frozenset(number(arg) for arg in test.args if arg.op is not CONSTANT)


def implied(test: Node, given: Node, truth: int, number: Callable[[Node], int]) -> int | None:
    """The outcome of `test`, if that of another compare of the same subjects settles it."""
    type, variables = test.args[0].type, sorted(subjects(test, number))
    if not variables:
        return None
    top = 1 << type.bits - 1
    bounds = [int(arg.value) for arg in (*test.args, *given.args) if arg.op is CONSTANT]
    edges = (0, top, type.format.infinity if type.format else 0, *bounds)
    points = {(edge + step) % (2 * top) for edge in edges for step in (-1, 0, 1)}
    columns = dict(
        zip(variables, zip(*product(points, repeat=len(variables)), strict=True), strict=True)
    )
    ours, theirs = (
        _outcomes_of(
            each,
            *(repeat(int(x.value)) if x.op is CONSTANT else columns[number(x)] for x in each.args),
        )
        for each in (test, given)
    )
    found = {outcome for outcome, other in zip(ours, theirs, strict=True) if other == truth}
    return None if len(found) > 1 else sum(found)


def _outcomes_of(test: Node, left: Iterable[int], right: Iterable[int]) -> Sequence[int]:
    type, predicate = test.args[0].type, test.op.name.partition(" ")[2]
    pairs = list(zip(left, right))  # noqa: B905  (a constant's column has no end)
    if not (format := type.format):
        return outcomes(test.op, type.bits, *zip(*pairs, strict=True))
    # Sign and magnitude, in which both zeros are one number.
    numbers = [
        [bits if bits < format.sign_mask else format.sign_mask - bits for bits in pair]
        for pair in pairs
    ]
    holds = getattr(operator, predicate[1:], lambda a, b: predicate == "ord")
    return [
        predicate[0] == "u" if max(abs(a), abs(b)) > format.infinity else holds(a, b)
        for a, b in numbers
    ]
