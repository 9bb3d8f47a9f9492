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
# Each result in a long sum has the offers of all before it. Past this many they are not listed, and
# one of UNLISTED stands for them: for any payload in a source, and for the preferred in a target.
_MOST_OFFERS = 128
UNLISTED = {fmt: bv.var(f"unlisted {fmt} payload", fmt.fraction_bits) for fmt in FORMATS}
COARSE = "the payload of a NaN result that dozens of values feed does not matter"

_PASS_NANS_ON = (Op.FADD, Op.FMUL, Op.FDIV, Op.FMA, Op.FSQRT, Op.FREM, Op.FROUND, Op.FCONVERT)


def _moved_from(term: Term) -> Term | None:
    """The value whose payload `term` has, if it only changes its sign or widens it by zeros."""
    if view := bare.signed_view(term):
        return view[0]
    return bv.extract(term, 16, 16) if bare.is_widened_bf16(F32, term) else None


def _moved_or_itself(term: Term) -> Term:
    return term if (inner := _moved_from(term)) is None else inner


def _carriers(term: Term) -> Iterable[Term]:
    if term.op in (Op.NAN, Op.SELECT):
        return term.args[1:]
    return () if (inner := _moved_from(term)) is None else (inner,)


def _tested_value(condition: Term) -> Term:
    return condition.args[0] if condition.op is Op.IS_NAN else condition


def _has_operands(condition: Term) -> bool:
    return _tested_value(condition).op in (*_PASS_NANS_ON, Op.APPROX)


def _nearest_causes(condition: Term) -> list[Term]:
    """The NaN tests of the values that a NaN test's own value is made from."""
    term = _tested_value(condition)
    if term.op in _PASS_NANS_ON or (term.op is Op.APPROX and len(term.args) == 1):
        return [bare.is_nan(term.params[0], arg) for arg in term.args]
    if term.op is Op.SELECT and term is not condition:
        arms = [bare.is_nan(condition.params[0], arm) for arm in term.args[1:]]
        return [*arms, *bare.excluded_nans(term.args[0])]
    return []


def nan_causes(fmt: Format, value: Term) -> list[Term]:
    """Conditions that each make the value a NaN: its own, its operands', and its inputs'."""

    def is_known(condition: Term) -> bool:
        return condition.memo is not None and "causes" in condition.memo

    def known(condition: Term) -> list[Term]:
        return [condition, *condition.remember("causes", lambda: compute(condition))]

    def compute(condition: Term) -> list[Term]:
        nearest = _nearest_causes(condition)
        if nearest and _tested_value(condition).op is Op.SELECT:
            # A NaN fails a comparison, so what it makes a NaN need not reach the first arm.
            elsewhere = {cause for each in (nearest[0], *nearest[2:]) for cause in known(each)}
            return [cause for cause in known(nearest[1]) if cause in elsewhere]
        inputs = (cause for each in nearest for cause in known(each) if not _has_operands(cause))
        return list(dict.fromkeys([*nearest, *inputs]))[:_MOST_OFFERS]

    root = bare.is_nan(fmt, value)
    if is_known(root):
        return known(root)
    for condition in walk([root], lambda each: () if is_known(each) else _nearest_causes(each)):
        known(condition)
    return known(root)


class _Implications:
    """What is known is kept, so that a step of a chain rests on the step before."""

    def __init__(self) -> None:
        self._holding: set[tuple[Term, Term]] = set()
        self._searched: dict[tuple[Term, Term], int] = {}  # In vain, and how deep.

    def __call__(self, given: Term, wanted: Term, depth: int = 6) -> bool:
        """Whether one condition plainly implies another."""
        key = given, wanted
        if given is wanted or wanted is bv.TRUE or key in self._holding:
            return True
        if depth <= self._searched.get(key, 0):
            return False
        self._searched[key] = depth
        if holds := self._by_parts(given, wanted, depth - 1):
            self._holding.add(key)
        return holds

    def _by_parts(self, given: Term, wanted: Term, depth: int) -> bool:
        if given.op in (Op.OR, Op.SELECT):
            return all(self(part, wanted, depth) for part in given.args[-2:])
        if wanted.op in (Op.AND, Op.SELECT):
            return all(self(given, part, depth) for part in wanted.args[-2:])
        if wanted.op is Op.OR and any(self(given, part, depth) for part in wanted.args):
            return True
        if given.op is Op.AND:
            return any(self(part, wanted, depth) for part in given.args)
        return wanted.op is Op.IS_NAN and given in nan_causes(wanted.params[0], wanted.args[0])


def pickers(fmt: Format, value: Term) -> list[Term] | None:
    """The NAN nodes that decide which NaN the value is, if they do, and are free in its sign."""

    def moves(term: Term) -> Iterable[Term]:
        view = bare.signed_view(term)
        if view and view[1] is ~bv.top_bit(view[0]):
            return view[:1]
        return term.args[1:] if term.op is Op.SELECT else ()

    ends = [t for t in walk([value], moves) if not moves(t) and bare.is_nan(fmt, t) is not bv.FALSE]
    is_free = (t.op is Op.NAN and t.params[0] == fmt and t.params[2].sign is None for t in ends)
    return ends if all(is_free) else None


def _picks_among_more(wide: Term, narrow: Term) -> bool:
    """Whether one NAN node has every donor of another, and every way to pick."""

    def donors(node: Term) -> set[tuple[Format, Term]]:
        return {(fmt, _moved_or_itself(arg)) for fmt, arg in nans.donors_of(node)}

    ways = ("preferred", "quieted", "unchanged", "all_ones", "arbitrary")
    has_ways = all(getattr(wide.params[2], way) >= getattr(narrow.params[2], way) for way in ways)
    return has_ways and donors(wide) >= donors(narrow)


def _offer(offers: Offers, payload: Term, condition: Term) -> None:
    if condition is not bv.FALSE:
        offers[payload] = offers.get(payload, bv.FALSE) | condition


class Payloads:
    """Finds, and remembers, the offers of NAN nodes."""

    def __init__(self) -> None:
        self._known: dict[tuple[Term, Format], Offers] = {}
        self._implies = _Implications()
        self.is_coarse = False  # Whether some offers were not listed.

    def of(self, value: Term, fmt: Format | None = None) -> Offers:
        """The offers of a value. Those of a NAN node start with a constant, on offer always."""
        goal = (value, fmt or value.params[0])
        stack = [goal]
        while stack:
            missing = [need for need in self._needs(*stack[-1]) if need not in self._known]
            if missing:
                stack += missing
            elif (key := stack.pop()) not in self._known:
                self._known[key] = self._compute(*key)
        return self._known[goal]

    def include(self, wide: Term, narrow: Term) -> bool:
        """Whether one NAN node plainly allows every NaN that another does."""
        if wide.params[2].sign not in (None, narrow.params[2].sign):
            return False
        if wide.params[2].arbitrary or _picks_among_more(wide, narrow):
            return True
        return self.covers(wide.params[0], wide, narrow)

    def covers(self, fmt: Format, wide: Term, narrow: Term) -> bool:
        """Whether, where both are NaNs, one value plainly offers every payload of another."""
        allowed = self.of(wide, fmt)
        return allowed.get(UNLISTED[fmt]) is bv.TRUE or all(
            self._implies(condition, allowed.get(payload, bv.FALSE))
            for payload, condition in self.of(narrow, fmt).items()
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
            return {bv.trunc(term, fmt.fraction_bits): bare.is_nan(fmt, term)}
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
        donated = {p for source, donor in nans.donors_of(node) for p in self._known[donor, source]}
        if len(donated) > _MOST_OFFERS or not donated.isdisjoint(UNLISTED.values()):
            self.is_coarse = True
            return offers | {UNLISTED[fmt]: bv.TRUE}
        for source, donor in nans.donors_of(node):
            causes = set(nan_causes(source, donor))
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
