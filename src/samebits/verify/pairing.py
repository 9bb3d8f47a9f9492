"""Finding, by structure alone, which of the source's choices the target made.

Whatever it finds is only a guess at a witness: any pick is one that the source may make.
"""

from collections import defaultdict
from collections.abc import Sequence

from samebits.terms import Op, Term, bare, bv, transform, walk
from samebits.terms.rebuild import with_operands
from samebits.verify.payloads import Payloads


def _skeleton(term: Term, args: list[Term]) -> Term:
    return args[0] if term.op is Op.NAN else with_operands(term, args)


def _unsigned(term: Term) -> Term:
    return view[0] if (view := bare.signed_view(term)) else term


def _sliced(term: Term) -> Term:
    return term.args[0] if term.op is Op.EXTRACT else term


class Pairing:
    """`choices` maps each source choice to a constant, or to bits of the target's choices."""

    def __init__(self, source: Sequence[Term], target: Sequence[Term]) -> None:
        self._source = source
        self._source_skeletons: dict[Term, Term] = {}
        self._alike: dict[Term, list[Term]] = defaultdict(list)
        self._switches: dict[tuple[Term, ...], Term] = {}
        self._conditions: set[Term] = set()
        order = walk(target)
        # A freedom that both sides hold is the target's to settle.
        self._theirs = set(order)
        self.choices = {term: term for term in order if term.op is Op.CHOICE}
        self._spare = [term for term in order if term.op is Op.CHOICE and term.width > 1]
        for term, skeleton in zip(order, transform(order, _skeleton), strict=True):
            self._alike[skeleton].append(term)
            if skeleton.op is Op.SELECT and skeleton.args[0].op is Op.CHOICE:
                self._switches.setdefault(skeleton.args[1:], skeleton.args[0])
            elif skeleton.op is Op.SELECT:
                self._conditions.add(skeleton.args[0])
            elif skeleton.op in (Op.AND, Op.XOR):
                for choice, gate in (skeleton.args, skeleton.args[::-1]):
                    if _sliced(choice).op is Op.CHOICE:
                        self._switches.setdefault((gate,), choice)
        self._place = {term: place for place, term in enumerate(walk(self._alike))}
        self._pair_slices()
        transform(source, self._visit)

    def _pair_slices(self) -> None:
        """Pair a register that is frozen whole with lanes that are frozen one by one."""
        for term in (term for term in walk(self._source) if term.op is Op.XOR):
            for part, gate in (term.args, term.args[::-1]):
                choice = _sliced(part)
                is_own = choice.op is Op.CHOICE and choice not in self._theirs
                if is_own and choice is not part and (gate,) in self._switches:
                    whole = self.choices.get(choice, bv.const(0, choice.width))
                    self.choices[choice] = bv.insert(whole, part.params[0], self._switches[gate,])

    def _visit(self, term: Term, args: list[Term]) -> Term:
        for index, arg in enumerate(term.args):
            if arg.op is Op.CHOICE:
                if arg not in self.choices:
                    self.choices[arg] = self._guess(term, args, index)
                args[index] = self.choices[arg]
        self._source_skeletons[term] = _skeleton(term, args)
        return self._source_skeletons[term]

    def _guess(self, user: Term, args: list[Term], index: int) -> Term:
        if user.op is Op.SELECT and index == 0:
            return self._by_arms(*args[1:])
        if user.op in (Op.AND, Op.XOR) and (args[1 - index],) in self._switches:
            return self._switches[args[1 - index],]
        if user.op is Op.AND and args[1 - index] in self._conditions:
            return bv.TRUE  # The target always does what the source may do there.
        return self._by_width(user.args[index])

    def _by_arms(self, yes: Term, no: Term) -> Term:
        if (yes, no) in self._switches:
            return self._switches[yes, no]
        if (no, yes) in self._switches:
            return ~self._switches[no, yes]
        # Where the target has both, the later one is made from the earlier: flush(x) from x.
        places = [self._place.get(_unsigned(arm), -1) for arm in (yes, no)]
        return bv.boolean(places[0] > places[1])

    def _by_width(self, choice: Term) -> Term:
        for spare in self._spare:
            if spare.width == choice.width:
                self._spare.remove(spare)
                return spare
        return bv.const(0, choice.width)

    def twins(self, node: Term) -> list[Term]:
        """The target's freedoms of the same kind that have the same value, outermost first."""
        alike = self._alike.get(self._source_skeletons.get(node, node), [])
        return [
            term
            for term in reversed(alike)
            if term.op is node.op and term.params[0] == node.params[0]
        ]

    def pinned_source(self, payloads: Payloads) -> list[Term]:
        """The source, with the target's picks in place of its own wherever they are allowed."""

        def pin(term: Term, args: list[Term]) -> Term:
            if term in self._theirs:
                return term
            rebuilt = self.choices[term] if term in self.choices else with_operands(term, args)
            if term.op is rebuilt.op is Op.NAN:
                for twin in self.twins(term):
                    if twin.args[0] is rebuilt.args[0] and payloads.include(rebuilt, twin):
                        return twin
            return rebuilt

        return transform(self._source, pin)
