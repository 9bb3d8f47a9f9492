"""Spelling freedoms out as plain variables, every value of which is an allowed behaviour.

The target's variables are picks, to be tried all. The source's are selectors among guesses at what
the target did, the last of which leaves the pick wholly open.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

from samebits.formats import Format
from samebits.terms import Interpreter, Op, Term, bv, fp, nans, substitute, walk
from samebits.terms.approximations import closest_to, nearest, rank
from samebits.terms.rebuild import with_operands
from samebits.verify import samples
from samebits.verify.hints import Hint, push_down
from samebits.verify.pairing import Pairing
from samebits.verify.payloads import UNLISTED, WILDCARDS, Offers, Payloads
from samebits.verify.scaling import is_scaled, same_quotient

FREEDOMS = (Op.CHOICE, Op.NAN, Op.APPROX)
_STAND_INS = {*WILDCARDS, *UNLISTED.values()}
_MOST_LISTED_STEPS = 8
_MOST_LOOKALIKES = 4
_MOST_LISTED_OFFERS = 5
# Approximations past this many count as independent, which only allows the target more.
_MOST_COMPARED = 12
# For this many approximations, all of the target is searched for a value that may stand for them.
_MOST_SEARCHED = 32


def _numbered(index: Term, options: Sequence[Term]) -> Term:
    result = options[-1]
    for number in reversed(range(len(options) - 1)):
        result = bv.select(bv.eq(index, number), options[number], result)
    return result


def _reads_stand_in(term: Term) -> bool:
    def unknown(each: Term) -> Iterable[Term]:
        return () if each.memo and "stand-in" in each.memo else each.args

    def reads(each: Term) -> bool:
        return each.remember("stand-in", lambda: each in _STAND_INS or any(map(reads, each.args)))

    return [reads(each) for each in walk([term], unknown)][-1]


def operands_to_pick(payloads: Payloads, term: Term) -> Iterable[Term]:
    """What a node's value depends on, once NaN payloads are traced to where they start."""
    if term.op is not Op.NAN:
        return term.args
    return (term.args[0], *itertools.chain.from_iterable(payloads.of(term).items()))


class _Side:
    """`values` maps each node to its spelling without freedoms."""

    def __init__(self, name: str, payloads: Payloads) -> None:
        self.values: dict[Term, Term] = {}
        self.counts: dict[Term, int] = {}
        self.approximated: list[Term] = []  # The values that are picked from intervals.
        self.approximations: dict[Hashable, list[Term]] = defaultdict(list)  # By their function.
        self._name, self._payloads = name, payloads

    def _spell(self, roots: Iterable[Term]) -> None:
        values = self.values
        for term in walk(
            roots, lambda t: () if t in values else operands_to_pick(self._payloads, t)
        ):
            if term in values:
                continue
            if term.op is Op.CHOICE:
                values[term] = self._choice(term)
            elif term.op is Op.NAN:
                offers = self._payloads.of(term)
                sign, payload = self._nan(term, offers)
                fmt, core = term.params[0], values[term.args[0]]
                fixed = term.params[2].sign
                nan = nans.assemble(fmt, sign if fixed is None else bv.boolean(fixed), payload)
                values[term] = bv.select(fp.is_nan(fmt, core), nan, core)
            else:
                rebuilt = self._rebuild(term)
                values[term] = (
                    self._approximation(term, rebuilt) if term.op is Op.APPROX else rebuilt
                )

    @property
    def _has_stand_ins(self) -> bool:
        return any(each in self.values for each in _STAND_INS)

    def _rebuild(self, term: Term) -> Term:
        return with_operands(term, [self.values[arg] for arg in term.args])

    def _variable(self, count: int) -> Term:
        if count == 1:
            return bv.FALSE
        variable = bv.var(f"{self._name} {len(self.counts)}", (count - 1).bit_length())
        self.counts[variable] = count
        return variable

    def _spelled(self, offers: Offers, anything: Term, unlisted: Term) -> list[tuple[Term, Term]]:
        """The offers without freedoms, and with these payloads for wildcards and the unlisted."""
        terms = [self.values[term] for term in itertools.chain.from_iterable(offers.items())]
        if self._has_stand_ins:
            fitted = {wild: nans.fit_payload(fmt, anything) for wild, fmt in WILDCARDS.items()}
            fitted |= {each: nans.fit_payload(fmt, unlisted) for fmt, each in UNLISTED.items()}
            terms = self._filled_in(terms, fitted)
        return list(zip(terms[::2], terms[1::2], strict=True))

    def _filled_in(self, terms: list[Term], fitted: dict[Term, Term]) -> list[Term]:
        """`substitute`, without a walk through all that the offers' conditions read."""
        near = walk(terms, lambda term: term.args if _reads_stand_in(term) else ())
        return substitute(terms, {t: t for t in near if not _reads_stand_in(t)} | fitted)

    def _choice(self, node: Term) -> Term:
        raise NotImplementedError

    def _nan(self, node: Term, offers: Offers) -> tuple[Term, Term]:
        """The sign and the payload."""
        raise NotImplementedError

    def _approximation(self, node: Term, rebuilt: Term) -> Term:
        raise NotImplementedError


class TargetSide(_Side):
    """Every behaviour is reached with each pick below its count; zeros give the usual one."""

    def __init__(self, roots: Sequence[Term], payloads: Payloads) -> None:
        super().__init__("target pick", payloads)
        self._spell(roots)

    def _choice(self, node: Term) -> Term:
        return self._variable(1 << node.width)

    def _nan(self, node: Term, offers: Offers) -> tuple[Term, Term]:
        fmt = node.params[0]
        preferred = bv.const(fmt.quiet_bit, fmt.fraction_bits)
        spelled = self._spelled(offers, self._variable(1 << fmt.fraction_bits), preferred)
        index, payload = self._variable(len(spelled)), spelled[0][0]
        for number, (offered, condition) in enumerate(spelled[1:], start=1):
            payload = bv.select(bv.eq(index, number) & condition, offered, payload)
        return self._variable(2), payload

    def _approximation(self, node: Term, rebuilt: Term) -> Term:
        fmt, _, bound = node.params
        centre, reach = rank(nearest(rebuilt)), bound.reach(fmt)
        if reach is None:
            # Every rank, and zero for the centre.
            place = centre ^ bv.sext(self._variable(1 << fmt.bits), centre.width)
        else:
            pick = bv.zext(self._variable(2 * reach + 1), centre.width)
            place = centre + bv.select(bv.ugt(pick, reach), reach - pick, pick)
        self.approximations[node.params[:2]].append(node)
        self.approximated.append(closest_to(rebuilt, place))
        return self.approximated[-1]

    def is_consistent(self) -> Term:
        """Whether each approximation gives one value for one input."""
        nodes = [node for node in self.values if node.op is Op.APPROX][:_MOST_COMPARED]
        return bv.all_of(
            bv.implies(
                same_operands(a, self.values, b, self.values), bv.eq(self.values[a], self.values[b])
            )
            | fp.is_nan(a.params[0], self.values[a])
            for a, b in itertools.combinations(nodes, 2)
            if a.params == b.params
        )


def same_operands(a: Term, of_a: Mapping[Term, Term], b: Term, of_b: Mapping[Term, Term]) -> Term:
    """Whether two approximations get the same numbers, or NaNs."""
    fmt = a.params[0]
    pairs = [(of_a[x], of_b[y]) for x, y in zip(a.args, b.args, strict=True)]
    return bv.all_of(
        bv.TRUE if x is y else fp.is_nan(fmt, x) & fp.is_nan(fmt, y) | bv.eq(x, y) for x, y in pairs
    )


class SourceSide(_Side):
    """`counts` has the selectors, in the order of execution; zeros are the best first guess."""

    def __init__(
        self,
        roots: Sequence[Term],
        results: Mapping[Term, Term],
        target: TargetSide,
        pairing: Pairing,
        formats: Mapping[Term, Format | None],
    ) -> None:
        """`results` maps some of the roots to the target's terms that they should equal."""
        super().__init__("source guess", target._payloads)
        self.open: list[Term] = []
        # Where an approximation is the target's own; and there, where zero is no special case.
        self.congruences: list[tuple[Term, Term]] = []
        self._target, self._pairing, self._formats = target, pairing, formats
        self._hints = push_down(list(results), [target.values[term] for term in results.values()])
        self._steered: dict[Term, Term] = {}
        for term in walk(roots):
            if term.op in FREEDOMS and term in target.values:
                self.values[term] = target.values[term]
            for arg in term.args:
                if arg.op is Op.CHOICE:
                    self._steered.setdefault(arg, term)
        self._spell(roots)

    def _guess(self, guesses: Iterable[Term]) -> Term:
        distinct = list(dict.fromkeys(guesses))
        return _numbered(self._variable(len(distinct)), distinct)

    def _open(self, width: int) -> Term:
        self.open.append(bv.var(f"source open {len(self.open)}", width))
        return self.open[-1]

    def _choice(self, node: Term) -> Term:
        paired = self._pairing.choices.get(node, bv.const(0, node.width))
        self._target._spell([paired])
        guesses = [self._target.values[paired]]
        user = self._steered.get(node)
        if node in self._hints:
            guesses.insert(0, self._hints[node].bits)
        elif user in self._hints and user.op is Op.SELECT and user.args[0] is node:
            # The first user's arms cannot depend on the choice.
            self._spell(user.args[1:2])
            guesses.insert(0, self._hints[user].is_met_by(self.values[user.args[1]]))
        rest = [bv.FALSE, bv.TRUE] if node.width == 1 else [self._open(node.width)]
        return self._guess([*guesses, *rest])

    def _nan(self, node: Term, offers: Offers) -> tuple[Term, Term]:
        fmt = node.params[0]

        ones = bv.const(-1, fmt.fraction_bits)

        def not_infinite(payload: Term) -> Term:
            return bv.select(bv.eq(payload, 0), ones, payload)

        def following(hint: Hint) -> Term:
            wish = hint.part(0, fmt.fraction_bits)
            (payload, _), *others = self._spelled(offers, wish.bits, not_infinite(wish.bits))
            for offered, condition in others:
                payload = bv.select(condition & wish.is_met_by(offered), offered, payload)
            return bv.concat(payload, bv.top_bit(hint.bits))

        hints = [self._hints[node]] if node in self._hints else []
        twins = [twin for twin in self._pairing.twins(node) if twin in self._target.values]
        hints += [Hint.whole(self._target.values[twin]) for twin in twins[:2]]
        guesses = [following(hint) for hint in hints]
        (usual, _), *others = self._spelled(offers, ones, ones)
        for payload in (usual, *(bv.select(c, p, usual) for p, c in others[:_MOST_LISTED_OFFERS])):
            guesses += [bv.concat(payload, sign) for sign in (bv.FALSE, bv.TRUE)]
        if len(others) > _MOST_LISTED_OFFERS or self._has_stand_ins:
            guesses.append(following(Hint.whole(self._open(fmt.bits))))
        both = self._guess(guesses)
        return bv.top_bit(both), bv.trunc(both, fmt.fraction_bits)

    def _approximation(self, node: Term, rebuilt: Term) -> Term:
        fmt, _, bound = node.params
        theirs = self._target.values
        centre, reach = rank(nearest(rebuilt)), bound.reach(fmt)
        wishes = [self._hints[node].bits] if node in self._hints else []
        if len(self.approximated) < _MOST_SEARCHED:
            wishes += [theirs[term] for term in self._lookalikes(node)]
        places = [rank(wish) for wish in wishes]
        if reach is not None and reach <= _MOST_LISTED_STEPS:
            places += [centre + step for step in sorted(range(-reach, reach + 1), key=abs)]
        else:
            places += [centre, self._open(centre.width)]
        value = closest_to(rebuilt, self._guess(places))
        self.approximated.append(value)
        for twin in self._alike(node):
            if bound.includes(twin.params[2], fmt):
                same = same_operands(node, self.values, twin, theirs)
                alike = same | self._same_quotient(node, twin)
                self.congruences.append((alike, alike & ~fp.is_zero(fmt, rebuilt.args[0])))
                following = bv.select(same, theirs[twin], value)
                if alike is not same:
                    following = self._guess([bv.select(alike, theirs[twin], value), following])
                # The same instruction must give the same value; a looser one only may.
                value = following if twin.params == node.params else self._guess([following, value])
        return value

    def _same_quotient(self, node: Term, twin: Term) -> Term:
        """Where a division's operands are the twin's but for a scale, so its interval is too."""
        if node.params[1] != "div" or not is_scaled(twin.args[0], node.args[0]):
            return bv.FALSE
        ours = [self.values[arg] for arg in node.args]
        return same_quotient(node.params[0], ours, [self._target.values[a] for a in twin.args])

    def _alike(self, node: Term) -> list[Term]:
        """The target's approximations of the same function; of many, those at about this place."""
        kind = node.params[:2]
        theirs = self._target.approximations[kind]
        self.approximations[kind].append(node)
        if len(theirs) <= _MOST_SEARCHED:
            return theirs
        place = len(self.approximations[kind]) - 1
        twins = (twin for twin in self._pairing.twins(node) if twin in self._target.values)
        return list(dict.fromkeys([*theirs[place : place + 1], *twins]))

    def _lookalikes(self, node: Term) -> list[Term]:
        """The target's last few values that are near an approximation on ordinary inputs."""
        fmt = node.params[0]
        terms = [term for term in self._target.values if term.width == fmt.bits and term.args]
        terms = [term for term in terms if _STAND_INS.isdisjoint(term.args)]
        probe = Interpreter([node, *terms])
        for point in samples.ordinary(probe.inputs, self._formats, 3):
            wanted, *values = map(fmt.to_float, probe(point))
            near = (abs(value - wanted) <= abs(wanted) / 32 for value in values)
            terms = [term if hit else bv.FALSE for term, hit in zip(terms, near, strict=True)]
        return [term for term in reversed(terms) if term is not bv.FALSE][:_MOST_LOOKALIKES]


def assumptions(source: Sequence[Term], target: Sequence[Term]) -> list[str]:
    """What a proof about these terms takes on trust."""
    nodes = walk([*source, *target])
    found = [
        f"an approximate {node.params[1]} of {node.params[0]} is within {node.params[2]},"
        " and the same for the same input"
        for node in nodes
        if node.op is Op.APPROX
    ]
    if any(node.op is Op.NAN and not node.params[2].is_fixed for node in walk(source)):
        found.append("a NaN result may have either sign, and any payload that the LangRef allows")
    return list(dict.fromkeys(found))
