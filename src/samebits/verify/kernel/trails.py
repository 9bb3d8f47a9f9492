"""Follow a wrong element back through the numbers that only its own side computed.

Bits are followed, not registers, so a packed neighbour leads nowhere. A number counts as shared
only if an instruction of the other side gives it in most threads, not by chance in one.
"""

import heapq
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from samebits.evaluate import evaluate
from samebits.formats import F64, Format
from samebits.machine.launch import Array
from samebits.machine.usage import float_result
from samebits.terms import Op, Term, bv, fp, walk
from samebits.verify.kernel.history import History, Node, Piece
from samebits.verify.kernel.recording import Acted, Computed, Event

_MOSTLY = 0.9
_MOST_NODES = 20_000
_KEEPS_PLACES = {Op.NOT, Op.AND, Op.OR, Op.XOR}


def numbers_of(fmt: Format, bits: Array) -> Array:
    """The floats in the low bits of an array, as float64."""
    narrow = bv.var("narrow", fmt.bits)
    return evaluate([fp.convert(fmt, F64, narrow)], {narrow: bits})[0].view(np.float64)


class Number(NamedTuple):
    """The float at bit `low` of a cell that an event wrote."""

    event: int
    cell: Term
    low: int
    format: Format


class Numbers:
    """The floats of one side's run."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.in_event = cache(self._in_event)
        self.column = cache(self._column)
        self.mostly_equal = cache(self._mostly_equal)
        self.by_size = cache(self._by_size)

    def _in_event(self, index: int) -> list[Number]:
        what, usage = self.history.events[index].what, self.history.recording.side.usage
        if isinstance(what, Computed) and what.register is not None:
            step, cells = what.step, {what.register: what.cell}
        elif isinstance(what, Acted):
            step, cells = what.act.step, what.act.results
        else:
            return []
        return [
            Number(index, cell, low, fmt)
            for register, cell in cells.items()
            for low, fmt in usage.floats(step, register).items()
            if low + fmt.bits <= cell.width
        ]

    def _column(self, number: Number) -> Array:
        """Its value in each thread of its event."""
        bits = self.history.events[number.event].written[number.cell] >> number.low
        return numbers_of(number.format, bits)

    def _by_size(self, thread: int) -> dict[str, list[Number]]:
        found = defaultdict(list)
        for index, event in enumerate(self.history.events):
            if self.in_event(index) and event.row(thread) is not None:
                for number in self.in_event(index):
                    found[repr(abs(self.value(number, thread)))].append(number)
        return found

    def _mostly_equal(self, number: Number, theirs: "Numbers", other: Number) -> bool:
        mine, yours = _common(self.history.events[number.event], theirs.history.events[other.event])
        a, b = np.abs(self.column(number)[mine]), np.abs(theirs.column(other)[yours])
        # Idle threads all hold one value, and would agree with anything.
        telling = (a != a[-1]) | (b != b[-1])
        same = (a == b) | (np.isnan(a) & np.isnan(b))
        return bool(np.count_nonzero(same & telling) >= _MOSTLY * np.count_nonzero(telling))

    def bits(self, number: Number, thread: int) -> int:
        whole = self.history.bits(Node(number.event, thread, number.cell))
        return whole >> number.low & (1 << number.format.bits) - 1

    def value(self, number: Number, thread: int) -> float:
        return number.format.to_float(self.bits(number, thread))


class Stray(NamedTuple):
    """A number that the other side lacks, and the numbers that it was computed from."""

    node: Node
    number: Number
    operands: list[Node]


def strays(
    ours: Numbers, theirs: Numbers, stored: list[Piece], wrong: int, signs_matter: bool
) -> list[Stray]:
    """The unbroken trail of them that ends in the bits `wrong` of `stored`, in the run's order.

    Where any is the result of float arithmetic, those that are only moved or masked are left out.
    """
    history = ours.history
    wanted: dict[Node, int] = {}
    queue: list[tuple[int, int, int, Node]] = []

    def want(node: Node | None, mask: int) -> None:
        if node is not None and mask:
            if node not in wanted:
                heapq.heappush(queue, (-node.event, node.thread, node.cell.serial, node))
            wanted[node] = wanted.get(node, 0) | mask

    def want_joined(pieces: list[Piece], mask: int) -> None:
        for piece in pieces:
            want(piece.node, (mask & (1 << 8 * piece.size) - 1) << 8 * piece.start)
            mask >>= 8 * piece.size

    want_joined(stored, wrong)
    found: dict[bool, list[Stray]] = {True: [], False: []}
    while queue and len(wanted) < _MOST_NODES:
        node = heapq.heappop(queue)[-1]
        mask, own = wanted[node], []
        for number in ours.in_event(node.event):
            field = (1 << number.format.bits) - 1 << number.low
            if number.cell is node.cell and mask & field:
                if _is_shared(ours, theirs, number, node.thread, signs_matter):
                    mask &= ~field
                else:
                    own.append(number)
        what, pieces = history.events[node.event].what, history.sources(node)[0] or []
        if isinstance(what, Computed):
            needs = _demand(what.term.term, mask)
            for operand, piece in zip(what.term.operands, pieces, strict=True):
                want(piece.node, needs[operand])
            if own:
                is_arithmetic = any(float_result(term) for term in needs if needs[term])
                operands = [piece.node for piece in pieces if piece.node and needs[piece.node.cell]]
                found[is_arithmetic].append(Stray(node, own[0], operands))
        else:
            want_joined(pieces, mask)
    return (found[True] or found[False])[::-1]


def _is_shared(
    ours: Numbers, theirs: Numbers, number: Number, thread: int, signs_matter: bool
) -> bool:
    value = ours.value(number, thread)
    return any(
        ours.mostly_equal(number, theirs, other)
        for other in theirs.by_size(thread).get(repr(abs(value)), [])
        if not signs_matter or repr(theirs.value(other, thread)) == repr(value)
    )


def _common(one: Event, other: Event) -> tuple[Array | slice, Array | slice]:
    if np.array_equal(one.threads, other.threads):
        return slice(None), slice(None)
    _, rows, other_rows = np.intersect1d(one.threads, other.threads, True, return_indices=True)
    return rows, other_rows


def _demand(root: Term, mask: int) -> dict[Term, int]:
    """The bits of each node that the bits `mask` of the root take their value from."""
    needs: dict[Term, int] = defaultdict(int, {root: mask & (1 << root.width) - 1})
    for term in reversed(walk([root])):
        need, low = needs[term], 0
        for place, arg in enumerate(term.args if need else ()):
            whole = (1 << arg.width) - 1
            if term.op is Op.EXTRACT:
                needs[arg] |= need << term.params[0]
            elif term.op is Op.CONCAT:
                needs[arg] |= need >> low & whole
                low += arg.width
            elif term.op in _KEEPS_PLACES or (term.op is Op.SELECT and place):
                needs[arg] |= need
            else:
                needs[arg] |= whole
    return needs
