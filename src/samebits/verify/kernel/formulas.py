"""What one thread of a recorded run computed, as terms over what the kernel was given.

The terms hold on the path that the run took, and at the addresses that it used.
"""

from collections.abc import Iterable, Mapping, Sequence

from samebits.formats import Format
from samebits.terms import Term, bv, instantiate, variables
from samebits.verify.kernel.contents import Given, InputLane
from samebits.verify.kernel.history import History, Node, Piece
from samebits.verify.kernel.recording import Computed, ElementType, Moved

_MOST_NODES = 3000


class TooLarge(Exception):
    """So much went into a value that no search would get anywhere."""


class Unknowns:
    """The variables that both sides' formulas share, with the values that they had in the run."""

    def __init__(self, types: Mapping[str, ElementType], scalars: Mapping[int, InputLane]) -> None:
        """`types` has the buffers that may vary, and `scalars` the input lanes."""
        self.types, self.scalars = types, scalars
        self.places: dict[Term, Given] = {}
        self.formats: dict[Term, Format | None] = {}
        self.values: dict[Term, Term] = {}

    def variable(self, place: Given, recorded: Term, fmt: Format | None) -> Term:
        term = bv.var(f"given {place}", recorded.width)
        self.places[term], self.formats[term] = place, fmt
        self.values.setdefault(term, recorded)
        return term


class Formulas:
    def __init__(self, history: History, unknowns: Unknowns) -> None:
        self._history, self._unknowns = history, unknowns
        self._terms: dict[Node, Term] = {}
        self._sources: dict[Node, tuple[list[Piece] | None, list[Piece]]] = {}
        inputs = history.recording.side.kernel.inputs
        self._scalars = {inputs[number].bits: number for number in unknowns.scalars}
        self.pinned: set[Term] = set()  # The unknowns that chose an address or a lane.

    def of(self, pieces: Sequence[Piece]) -> Term:
        """The bytes of memory that the pieces make up."""
        self._build(pieces)
        return self._joined(pieces)

    def decisions(self, thread: int) -> dict[Term, int]:
        """The conditions that chose the thread's path and stores, each with its outcome."""
        pieces = self._history.decisions(thread)
        self._build(pieces)
        terms = {self._terms[piece.node]: piece.bits for piece in pieces if piece.node}
        self.pinned.update(variables(term for term in terms if term.width > 1))
        return {t: bits for t, bits in terms.items() if t.width == 1 and t.value is None}

    def _build(self, roots: Iterable[Piece]) -> None:
        def follow(node: Node) -> list[Piece]:
            if node in self._terms:
                return []
            if len(self._sources) > _MOST_NODES:
                raise TooLarge
            pieces, selectors = self._sources[node] = self._history.sources(node)
            return [*(pieces or []), *selectors]

        for node in self._history.ancestors(roots, follow):
            if node not in self._terms:
                self._terms[node] = self._term(node)

    def _term(self, node: Node) -> Term:
        history, (pieces, selectors) = self._history, self._sources[node]
        what, width = history.events[node.event].what, node.cell.width
        chosen = (self._terms[each.node] for each in selectors if each.node)
        self.pinned.update(variables(term for term in chosen if term.width > 1))
        recorded = bv.const(history.bits(node), width)
        if pieces is None:
            return recorded
        if isinstance(what, Computed):
            values = map(self._operand, what.term.operands, pieces)
            return instantiate(
                [what.term.term], dict(zip(what.term.operands, values, strict=True))
            )[0]
        if isinstance(what, Moved):
            return self._operand(what.moves[node.cell], pieces[0])
        place = history.loaded_from(node)
        if place and place[0].name in self._unknowns.types and not any(p.node for p in pieces):
            return self._elements(place[0].name, place[1], recorded)
        return bv.resize(self._joined(pieces), width)

    def _operand(self, operand: Term, piece: Piece) -> Term:
        if piece.node:
            return self._terms[piece.node]
        recorded = bv.const(piece.bits, operand.width)
        if (number := self._scalars.get(operand)) is None:
            return recorded
        lane = self._unknowns.scalars[number]
        return self._unknowns.variable((lane.name, 0), recorded, lane.type.format)

    def _elements(self, buffer: str, offset: int, recorded: Term) -> Term:
        size, fmt = self._unknowns.types[buffer]
        if offset % size or recorded.width % (8 * size):
            return recorded
        elements = enumerate(bv.split(recorded, 8 * size))
        return bv.concat(
            *(self._unknowns.variable((buffer, offset + n * size), e, fmt) for n, e in elements)
        )

    def _joined(self, pieces: Sequence[Piece]) -> Term:
        def part(piece: Piece) -> Term:
            whole = self._terms[piece.node] if piece.node else bv.const(piece.bits, 64)
            return bv.extract(bv.zext(whole, 64), 8 * piece.start, 8 * piece.size)

        return bv.concat(*map(part, pieces))
