"""The payloads that a NaN result may have.

A result may carry the payload of any NaN that fed it through arithmetic, whatever the operations
in between picked. Fusing a product into two sums relies on that.
"""

from collections.abc import Iterable
from typing import TypeAlias

from samebits.formats import BF16, F32, FORMATS, Format
from samebits.terms import Op, Term, bare, bv, nans, walk

# Each payload, with the condition under which it is on offer, given that the value is a NaN.
Offers: TypeAlias = dict[Term, Term]
# These stand for any payload at all, and are replaced where a NaN is picked.
WILDCARDS = {bv.var(f"any {fmt} payload", fmt.fraction_bits): fmt for fmt in FORMATS}
_PASS_NANS_ON = (Op.FADD, Op.FMUL, Op.FDIV, Op.FMA, Op.FSQRT, Op.FREM, Op.FROUND, Op.FCONVERT)


def _moved_from(term: Term) -> Term | None:
    """The value whose payload `term` has, if it only changes its sign or widens it by zeros."""
    if view := bare.signed_view(term):
        return view[0]
    return bv.extract(term, 16, 16) if bare.is_widened_bf16(F32, term) else None


def _carriers(term: Term) -> Iterable[Term]:
    if term.op in (Op.NAN, Op.SELECT):
        return term.args[1:]
    return () if (inner := _moved_from(term)) is None else (inner,)


def nan_causes(value: Term) -> list[Term]:
    """Conditions that each make a bare value a NaN."""

    def operands(term: Term) -> Iterable[Term]:
        if term.op in _PASS_NANS_ON or (term.op is Op.APPROX and len(term.args) == 1):
            return term.args
        return () if (inner := _moved_from(term)) is None else (inner,)

    return [
        bare.is_nan(term.params[0], arg)
        for term in walk([value], operands)
        if term.op in _PASS_NANS_ON or (term.op is Op.APPROX and len(term.args) == 1)
        for arg in term.args
    ]


def _offer(offers: Offers, payload: Term, condition: Term) -> None:
    if condition is not bv.FALSE:
        offers[payload] = offers.get(payload, bv.FALSE) | condition


class Payloads:
    """Finds, and remembers, the offers of NAN nodes."""

    def __init__(self) -> None:
        self._known: dict[tuple[Term, Format], Offers] = {}

    def of(self, node: Term) -> Offers:
        """The offers of a NAN node. The first is a constant, on offer always."""
        stack = [(node, node.params[0])]
        while stack:
            missing = [need for need in self._needs(*stack[-1]) if need not in self._known]
            if missing:
                stack += missing
            elif (key := stack.pop()) not in self._known:
                self._known[key] = self._compute(*key)
        return self._known[node, node.params[0]]

    def include(self, wide: Term, narrow: Term) -> bool:
        """Whether one NAN node plainly allows every NaN that another does."""
        if wide.params[2].sign not in (None, narrow.params[2].sign):
            return False
        allowed = self.of(wide)
        return wide.params[2].arbitrary or all(
            allowed.get(payload) in (bv.TRUE, condition)
            for payload, condition in self.of(narrow).items()
        )

    @staticmethod
    def _needs(term: Term, fmt: Format) -> list[tuple[Term, Format]]:
        if term.op is Op.NAN:
            return [(arg, source) for source, arg in nans.donors_of(term) if term.params[0] == fmt]
        carriers = [arg for arg in _carriers(term) if arg.width == fmt.bits or fmt == F32]
        return [(arg, fmt if arg.width == fmt.bits else BF16) for arg in carriers]

    def _compute(self, term: Term, fmt: Format) -> Offers:
        if term.op is Op.NAN and term.params[0] == fmt:
            return self._of_node(term, fmt)
        needs = self._needs(term, fmt)
        if not needs:
            return {bv.trunc(term, fmt.fraction_bits): bv.TRUE}
        if term.op is not Op.SELECT:
            return {nans.fit_payload(fmt, p): when for p, when in self._known[needs[0]].items()}
        arms = [self._known[need] for need in needs if bare.is_nan(fmt, need[0]) is not bv.FALSE]
        if len(arms) < 2:
            return arms[0] if arms else {}
        yes, no = arms
        return {
            p: bv.select(term.args[0], yes.get(p, bv.FALSE), no.get(p, bv.FALSE)) for p in yes | no
        }

    def _of_node(self, node: Term, fmt: Format) -> Offers:
        rule, offers = node.params[2], {}
        if rule.preferred or rule.arbitrary:
            offers[bv.const(fmt.quiet_bit, fmt.fraction_bits)] = bv.TRUE
        if rule.all_ones:
            offers[bv.const(-1, fmt.fraction_bits)] = bv.TRUE
        for wildcard, owner in WILDCARDS.items():
            if rule.arbitrary and owner == fmt:
                offers[wildcard] = bv.ne(wildcard, 0)
        for source, donor in nans.donors_of(node):
            causes = set(nan_causes(bare.value_of(source, donor)))
            for payload, condition in self._known[donor, source].items():
                when = condition if condition in causes else condition & bare.is_nan(source, donor)
                fitted = nans.fit_payload(fmt, payload)
                if rule.quieted:
                    _offer(offers, nans.make_quiet(fitted), when)
                if rule.unchanged:
                    # A payload that narrows to nothing would be an infinity.
                    survives = bv.ne(fitted, 0) if fitted.width < payload.width else bv.TRUE
                    _offer(offers, fitted, when & survives)
        return offers
