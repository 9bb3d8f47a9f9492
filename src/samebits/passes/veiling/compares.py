"""Whether LLVM may know the outcome of a compare: from sampled operands, or from another one."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product

from samebits.formats import Environment
from samebits.ir.types import I1
from samebits.ops import ir
from samebits.ops.op import CONSTANT, Op
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Node

INTEGER_COMPARES = frozenset(ir.icmp.values())
COMPARES = INTEGER_COMPARES | frozenset(ir.fcmp.values())
_Column = Sequence[int]


def outcomes(op: Op, width: int, left: _Column, right: _Column) -> tuple[int, ...]:
    """Of an integer compare."""
    if op.name[-3] == "s":
        left, right = _in_signed_order(left, width), _in_signed_order(right, width)
    return tuple(map(getattr(operator, op.name[-2:]), left, right))


def _in_signed_order(column: _Column, width: int) -> list[int]:
    top = 1 << width - 1
    return [bits ^ top for bits in column]


def is_possible(bits: int, column: _Column, width: int) -> bool:
    """Whether it lies in the range of the samples, and has the bits that they all have."""
    ones, maybe = reduce(operator.and_, column), reduce(operator.or_, column)
    own, *ordered = _in_signed_order([bits, *column], width)
    return bits & ones == ones and bits | maybe == maybe and min(ordered) <= own <= max(ordered)


def has_rare_outcome(test: Node, left: _Column, right: _Column) -> bool:
    """The samples agree, but no range and no known bit of theirs rules the other outcome out."""
    op, width = test.op, test.args[0].type.bits
    if len(set(left)) == 1 and op.mirror:
        op, left, right = op.mirror, right, left
    if len(set(right)) > 1:
        ours, others = _in_signed_order(left, width), _in_signed_order(right, width)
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
    top = 1 << type.bits - 1
    bounds = [int(arg.value) for arg in (*test.args, *given.args) if arg.op is CONSTANT]
    edges = (0, top, type.format.infinity if type.format else 0, *bounds)
    points = {(edge + step) % (2 * top) for edge in edges for step in (-1, 0, 1)}
    found = set()
    for values in product(points, repeat=len(variables)):
        bound = dict(zip(variables, values, strict=True))
        ours, theirs = (
            _outcome(
                each, [int(x.value) if x.op is CONSTANT else bound[number(x)] for x in each.args]
            )
            for each in (test, given)
        )
        if theirs == truth:
            found.add(ours)
        if len(found) > 1:
            return None
    return found.pop() if found else 0


def _outcome(test: Node, operands: list[int]) -> int:
    type, predicate = test.args[0].type, test.op.name.partition(" ")[2]
    if format := type.format:
        if any(bits & format.magnitude_mask > format.infinity for bits in operands):
            return predicate[0] == "u"
        if predicate in ("ord", "uno"):
            return predicate == "ord"
    return fold(test.op, I1, [(type, bits) for bits in operands], Environment()) or 0
