"""Whether a target does only what a source may do, on every input.

Lanes that share no freedom of the source are settled apart, each on the input bits that it reads,
and a lane that equals an earlier one up to names is not settled again.
"""

import time
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import TypeVar

from samebits.formats import Format
from samebits.terms import (
    Lane,
    Op,
    Term,
    bare,
    bv,
    fingerprint,
    interpret,
    substitute,
    variables,
    walk,
)
from samebits.terms.approximations import nearest
from samebits.verify.behaviour import Behaviour, Named
from samebits.verify.freedoms import FREEDOMS, assumptions, operands_to_pick
from samebits.verify.obligation import Claim, Failure, Obligation, Pair
from samebits.verify.pairing import Pairing
from samebits.verify.payloads import COARSE, Payloads, pickers
from samebits.verify.search import Effort as Effort
from samebits.verify.search import OutOfTime, Point, Progress, Search
from samebits.verify.verdicts import (
    OUT_OF_TIME,
    Counterexample,
    Proved,
    Refuted,
    Tested,
    Unknown,
    Value,
    Verdict,
    combined,
)

_Item = TypeVar("_Item")
_MOST_CASES = 48
_MOST_OVERLAP = 8
_KEPT_VERDICTS = 2048
_settled: OrderedDict[Hashable, Proved | Tested] = OrderedDict()


def refines(
    source: Behaviour,
    target: Behaviour,
    inputs: Sequence[Named],
    effort: Effort = Effort.NORMAL,
    *,
    nans_equal: bool = False,
    timeout: float | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Verdict:
    """Decide whether, for every input and choice of the target, some choice of the source matches.

    A variable that is not among `inputs` is an input too. With `nans_equal`, all NaN results match.
    """
    deadline = None if timeout is None else time.monotonic() + timeout
    return decide(source, target, inputs, Search(effort, deadline, executor, progress), nans_equal)


def decide(
    source: Behaviour,
    target: Behaviour,
    inputs: Sequence[Named],
    search: Search,
    nans_equal: bool = False,
) -> Verdict:
    """`refines`, on a budget that the caller has made."""
    try:
        return _Refinement(source, target, inputs, search).decide(nans_equal)
    except OutOfTime:
        return OUT_OF_TIME


def can_be_defined(source: Behaviour, inputs: Sequence[Named]) -> bool:
    """Whether some input was found on which the source is neither undefined nor poison."""
    excluded = source.undefined | bv.any_of(lane.poison for lane in source.results)
    formats = {lane.bits: lane.format for lane in inputs}
    return isinstance(_avoid(excluded, formats, Search(Effort.PROOF)), Failure)


def _avoid(
    condition: Term, formats: Mapping[Term, Format | None], search: Search
) -> Verdict | Failure:
    """Inputs on which the condition is false, as the failure of a claim that it never is."""
    zeros = dict.fromkeys(variables([condition]), 0)
    if substitute([condition], {term: bv.const(0, term.width) for term in zeros})[0] is bv.FALSE:
        return Failure(zeros, {}, {})
    claim = Claim((Pair(Lane(bv.FALSE), Lane(bv.TRUE)),), condition)
    return Obligation(claim, formats, Payloads(), search).decide()


def _connected(items: Iterable[tuple[_Item, set[Term]]]) -> list[tuple[list[_Item], set[Term]]]:
    """Merge the items whose sets meet."""
    groups: dict[int, tuple[list[_Item], set[Term]]] = {}
    owners: dict[Term, int] = {}
    for number, (item, keys) in enumerate(items):
        touching = {owners[key] for key in keys if key in owners}
        groups[number] = ([item], keys)
        largest = max([*sorted(touching), number], key=lambda each: len(groups[each][1]))
        for other in sorted({*touching, number} - {largest}):
            members, theirs = groups.pop(other)
            groups[largest][0].extend(members)
            groups[largest][1].update(theirs)
            owners.update(dict.fromkeys(theirs, largest))
        owners.update(dict.fromkeys(keys, largest))
    return list(groups.values())


def _cases(condition: Term) -> list[Term]:
    """Conditions whose `any_of` is this one, and few enough to look at each apart."""
    cases = bv.disjuncts(condition)
    return cases if len(cases) <= _MOST_CASES else [condition]


def _is_entangled(claim: Claim) -> bool:
    """Whether the lanes share so much that settling each apart would do it all many times over."""
    depths: dict[Term, int] = {}
    for term in walk(claim.source + claim.target):
        depths[term] = 1 + max(map(depths.__getitem__, term.args), default=0)
    total = sum(depths[pair.target.bits] for pair in claim.pairs)
    # Each lane takes along the condition under which the source is undefined.
    total += len(claim.pairs) * len(walk([claim.undefined]))
    return total > _MOST_OVERLAP * max(len(depths), 1000)


class _Refinement:
    def __init__(
        self, source: Behaviour, target: Behaviour, inputs: Sequence[Named], search: Search
    ) -> None:
        self._source, self._target, self._inputs, self._search = source, target, inputs, search
        self._formats = {lane.bits: lane.format for lane in inputs}
        self._payloads = Payloads()
        roots = [
            target.undefined,
            *(t for lane in target.results for t in (lane.bits, lane.poison)),
        ]
        self._theirs = {term for term in walk(roots) if term.op in FREEDOMS}

    def decide(self, nans_equal: bool) -> Verdict:
        pairs = [
            Pair(
                Lane(a.bits, a.poison),
                Lane(b.bits, b.poison),
                a.format,
                nans_equal,
                bool(b.complaint),
            )
            for a, b in zip(self._source.results, self._target.results, strict=True)
        ]
        pairs += [Pair(Lane(bv.FALSE), Lane(fault)) for fault in _cases(self._target.undefined)]
        whole = Claim(tuple(pairs), self._source.undefined)
        verdicts = []
        for outcome in self._outcomes(whole):
            if isinstance(outcome, Failure):
                return self._refutation(outcome)
            verdicts.append(outcome)
        verdict = combined(verdicts)
        if isinstance(verdict, Proved):
            coarse = [COARSE] * self._payloads.is_coarse
            return Proved(verdict.method, (*assumptions(whole.source, whole.target), *coarse))
        return verdict

    def _outcomes(self, whole: Claim) -> Iterator[Verdict | Failure]:
        if self._is_plain(whole):
            return
        if _is_entangled(whole):
            yield self._settle(whole)
            return
        for claim in self._independent(whole):
            yield self._in_pieces(claim) or self._settle(claim)

    def _is_plain(self, claim: Claim) -> bool:
        pinned = Pairing(claim.source, claim.target).pinned_source(self._payloads)
        return claim.fails(pinned, claim.target) is bv.FALSE

    def _freedoms(self, source: Iterable[Term]) -> set[Term]:
        """The freedoms that the source may settle as it likes."""
        nodes = walk(source, lambda term: operands_to_pick(self._payloads, term))
        return {term for term in nodes if term.op in FREEDOMS and term not in self._theirs}

    def _independent(self, whole: Claim) -> list[Claim]:
        """Claims that all hold exactly if the whole does, given that the source can be defined."""
        guards = _connected(
            (term, {*variables([term]), *self._freedoms([term])})
            for term in _cases(whole.undefined)
        )
        lanes = []
        for pair in whole.pairs:
            own = self._freedoms(pair.source)
            read = own.union(variables([*pair.source, *pair.target]))
            # A guard with a freedom in it must be met by one pick for all lanes.
            near = [
                (terms, keys) for terms, keys in guards if not keys or not keys.isdisjoint(read)
            ]
            own.update(key for _, keys in near for key in keys if key.op is not Op.VAR)
            lanes.append(((pair, [term for terms, _ in near for term in terms]), own))
        return [
            Claim(
                tuple(pair for pair, _ in members),
                bv.any_of(dict.fromkeys(term for _, terms in members for term in terms)),
            )
            for members, _ in _connected(lanes)
        ]

    def _in_pieces(self, claim: Claim) -> Verdict | None:
        """Try something stronger but smaller: each lane alone, with the shared choices fixed."""
        guards = _cases(claim.undefined)
        if len(claim.pairs) > 1:
            uses = Counter(term for pair in claim.pairs for term in self._freedoms(pair.source))
            shared = [term for term, count in uses.items() if count > 1]
            choices = Pairing(claim.source, claim.target).choices
            if any(term not in choices for term in shared):
                return None
            pinned = {term: choices[term] for term in shared}
            guards = [term for term in substitute(guards, pinned) if not self._freedoms([term])]
            pairs = [
                pair._replace(source=Lane(*substitute(pair.source, pinned))) for pair in claim.pairs
            ]
        else:
            pairs = list(claim.pairs)
        verdicts = []
        for pair in pairs:
            read = set(variables([*pair.source, *pair.target]))
            own = [term for term in guards if read.issuperset(variables([term]))]
            if len(pairs) == 1 and len(own) == len(guards):
                return None
            outcome = self._settle(Claim((pair,), bv.any_of(own)))
            if not isinstance(outcome, Proved):
                return None
            verdicts.append(outcome)
        return combined(verdicts)

    def _without_payloads(self, claim: Claim) -> Claim:
        """The same claim, on values alone in each lane whose source allows the target's NaNs."""
        plain = {}
        deciding: dict[Pair, list[Term]] = {}
        for pair in claim.pairs:
            ours, theirs, fmt, nans_equal, _ = pair
            if fmt is None:
                continue
            if not nans_equal:
                nodes = pickers(fmt, ours.bits)
                if not nodes or not self._payloads.covers(fmt, ours.bits, theirs.bits):
                    continue
                deciding[pair] = nodes
            lanes = (lane._replace(bits=bare.value_of(fmt, lane.bits)) for lane in (ours, theirs))
            plain[pair] = pair._replace(source=next(lanes), target=next(lanes), nans_equal=True)
        if deciding:
            # The nodes that pick a lane's NaN must be free to serve that lane alone.
            rest = Claim(tuple(plain.get(pair, pair) for pair in claim.pairs), claim.undefined)
            uses = Counter(node for pair in claim.pairs for node in deciding.get(pair, ()))
            uses.update(self._freedoms(rest.source))
            picking = (node for nodes in deciding.values() for node in nodes)
            if any(uses[node] > 1 or node in self._theirs for node in picking):
                plain = {pair: new for pair, new in plain.items() if pair not in deciding}
        return Claim(tuple(plain.get(pair, pair) for pair in claim.pairs), claim.undefined)

    def _settle(self, claim: Claim) -> Verdict | Failure:
        self._search.check_time()
        claim = self._without_payloads(claim)
        claim = replace(claim, settled=tuple(t for t in walk(claim.source) if t in self._theirs))
        roots = claim.source + claim.target
        formats = tuple(self._formats.get(term) for term in variables(roots))
        key = (
            fingerprint(roots),
            formats,
            tuple(pair[2:] for pair in claim.pairs),
            self._search.effort,
        )
        if key in _settled:
            return _settled[key]
        outcome: Verdict | Failure = Proved("simplification")
        if not self._is_plain(claim):
            outcome = Obligation(claim, self._formats, self._payloads, self._search).decide()
        if isinstance(outcome, Proved | Tested):
            _settled[key] = outcome
            if len(_settled) > _KEPT_VERDICTS:
                _settled.popitem(last=False)
        return outcome

    def _refutation(self, failure: Failure) -> Verdict:
        """Complete a lane's failure to one of the whole function, and replay that."""
        known = {t: bv.const(v, t.width) for t, v in (failure.inputs | failure.source).items()}
        rest = _avoid(substitute([self._source.undefined], known)[0], self._formats, self._search)
        if isinstance(rest, Proved):
            return Proved(
                rest.method, ("the source is undefined on every input, so any target will do",)
            )
        if not isinstance(rest, Failure):
            return Unknown("no input was found on which the source is defined")
        return refutation(
            self._source,
            self._target,
            self._inputs,
            failure._replace(inputs=rest.inputs | failure.inputs),
        )


def _values(lanes: Sequence[Named], inputs: Point, picks: Point) -> tuple[Value, ...]:
    terms = [term for lane in lanes for term in (lane.bits, lane.poison, lane.reached)]
    terms = substitute(terms, {node: bv.const(bits, node.width) for node, bits in picks.items()})
    bits = interpret(terms, dict.fromkeys(variables(terms), 0) | inputs)
    return tuple(
        Value(lane.name, None if poison else value, lane.bits.width, lane.format, lane.line)
        for lane, value, poison, reached in zip(
            lanes, bits[::3], bits[1::3], bits[2::3], strict=True
        )
        if reached
    )


def refutation(
    source: Behaviour, target: Behaviour, inputs: Sequence[Named], failure: Failure
) -> Verdict:
    """Run both sides on the failure, with exact arithmetic, and say what they give."""
    declared = {term for lane in inputs for term in (lane.bits, lane.poison)}
    others = [
        Named(term.name, term)
        for term, bits in failure.inputs.items()
        if bits and term not in declared
    ]
    ours = _values(source.results, failure.inputs, failure.source)
    theirs = _values(target.results, failure.inputs, failure.target)
    (undefined,) = _values([Named("", target.undefined)], failure.inputs, failure.target)
    differing = [n for n, value in enumerate(ours) if value.bits not in (None, theirs[n].bits)]
    if not differing and not undefined.bits:
        return Unknown("a counterexample did not replay")
    notes = []
    for node, bits in failure.target.items():
        if node.op is Op.APPROX:
            fmt, function, bound = node.params
            lanes = [Named("", nearest(node), format=fmt), Named("", node, format=fmt)]
            best, taken = _values(lanes, failure.inputs, failure.target)
            if best.bits != bits and not fmt.is_nan(bits):
                notes.append(f"the target's {function} gave {taken} for {best}, within its {bound}")
    shown = sum(not lane.complaint for lane in target.results)  # They come first.
    example = Counterexample(
        _values([*inputs, *others], failure.inputs, {}),
        ours[:shown],
        theirs[:shown],
        _values(source.steps, failure.inputs, failure.source),
        _values(target.steps, failure.inputs, failure.target),
        tuple(notes),
    )
    if undefined.bits:
        return Refuted(example, "the target has undefined behaviour where the source has none")
    if complaint := target.results[differing[0]].complaint:
        return Refuted(replace(example, source_steps=(), target_steps=()), complaint)
    if theirs[differing[0]].bits is None:
        return Refuted(example, "the target is poison where the source is not")
    return Refuted(example)
