"""What the target's results suggest for the source's inner values.

A hint only steers the source's choices among those it may make, so a bad one is never unsound.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from samebits.terms import Op, Term, bare, bv, walk


class Hint(NamedTuple):
    """The bits under `mask` should be those of `bits`."""

    bits: Term
    mask: int

    @classmethod
    def whole(cls, bits: Term) -> "Hint":
        return cls(bits, (1 << bits.width) - 1)

    @property
    def is_whole(self) -> bool:
        return self.mask + 1 == 1 << self.bits.width

    def is_met_by(self, value: Term) -> Term:
        return bv.eq(value & self.mask, self.bits & self.mask)

    def part(self, low: int, width: int) -> "Hint":
        return Hint(bv.extract(self.bits, low, width), self.mask >> low & ((1 << width) - 1))

    def with_gaps_from(self, other: "Hint") -> "Hint":
        return Hint(self.bits & self.mask | other.bits & ~self.mask, self.mask | other.mask)


def _for_operands(term: Term, hint: Hint) -> Iterator[tuple[Term, Hint]]:
    match term.op:
        case Op.NAN:
            yield term.args[0], hint
        case Op.SELECT:
            yield from ((arm, hint) for arm in term.args[1:])
        case Op.AND | Op.OR:
            yield from ((arg, hint) for arg in term.args)
        case Op.NOT:
            yield term.args[0], Hint(~hint.bits, hint.mask)
        case Op.XOR if term.args[1].value is not None:
            yield term.args[0], Hint(hint.bits ^ term.args[1], hint.mask)
        case Op.CONCAT:
            low = 0
            for part in term.args:
                yield part, hint.part(low, part.width)
                low += part.width
        case Op.EXTRACT:
            (whole,), (low,) = term.args, term.params
            yield whole, Hint(bv.zext(hint.bits, whole.width) << low, hint.mask << low)
        case Op.FCONVERT if hint.is_whole:
            yield term.args[0], Hint.whole(bare.convert(term.params[1], term.params[0], hint.bits))


def push_down(roots: Sequence[Term], wanted: Iterable[Term]) -> dict[Term, Hint]:
    """Hints for the nodes that reach the roots by moves, selects and conversions alone."""
    hints: dict[Term, Hint] = {}
    for root, bits in zip(roots, wanted, strict=True):
        hints.setdefault(root, Hint.whole(bits))
    for term in reversed(walk(roots)):
        for operand, hint in _for_operands(term, hints[term]) if term in hints else ():
            if hint.mask:
                hints[operand] = hints[operand].with_gaps_from(hint) if operand in hints else hint
    return hints
