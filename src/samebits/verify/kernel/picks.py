"""A value's freedoms as inputs, so that a run can make each pick itself.

Every pick gives a result that the term allows, so a match is never an accident of the search.
"""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from samebits.evaluate import Evaluator
from samebits.machine.launch import Array
from samebits.machine.usage import is_float_operator
from samebits.records import cached_property
from samebits.terms import Op, Term, approximations, bare, bv, nans, transform, variables, walk
from samebits.terms.rebuild import with_operands

# A pick is one number for each freedom; a missing one is 0, the usual pick.
Picks = Mapping[Term, Array | int]

# Not 0: the hardware of this run errs by a float or none, always alike for the same result.
WOBBLE = bv.var("#wobble", 32)
# Set: a transcendental function whose bound is wide errs by all of that bound, or not at all.
SWAY = bv.var("#sway", 1)
# Floats away from the hardware's result; it stops at the bound.
OFFSET = bv.var("#offset", 32)
# 0: the usual NaN. Else bit 1 is its sign, and bit 2 gives it a payload.
NAN_KIND = bv.var("#nan", 5)
PLAIN_NAN, NEGATIVE_NAN, MARKED_NAN, NEGATIVE_MARKED_NAN = NAN_KINDS = (1, 3, 5, 7)
# Added to a kind: widening leaves a signaling NaN as it is, as a shift of a bf16 does.
STAYS_SIGNALING = 8
ALWAYS_SIGNALING = 16 + STAYS_SIGNALING  # So does arithmetic, as where it is folded away.

_MOST_COMBINED = 4
_MOST_FINE_STEPS = 8
_PAST_ANY_BOUND = 1 << 29


class OpenTerm:
    def __init__(self, term: Term) -> None:
        self.term = term
        nodes = walk([term])
        self.operands = variables([term])
        self.choices = [node for node in nodes if node.op is Op.CHOICE]
        self.undefined = [choice for choice in self.choices if choice.width > 1]  # Any bits at all.
        self.approximations = {node.params for node in nodes if node.op is Op.APPROX}
        self.is_approximate = bool(self.approximations)
        self.picks_nan = any(node.op is Op.NAN and not node.params[2].is_fixed for node in nodes)
        self.is_float = any(map(is_float_operator, nodes))
        self.fuses = bool(self.choices) and any(node.op is Op.FMA for node in nodes)
        self.multiplies = not self.fuses and any(node.op is Op.FMUL for node in nodes)
        self.freedoms = [*self.choices, *[WOBBLE, SWAY, OFFSET] * self.is_approximate]
        self.freedoms += [NAN_KIND] * self.picks_nan

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(
            transform([self.term], _open), [*self.operands, *self.freedoms], optimise=False
        )

    def __call__(self, operands: Sequence[Array], picks: Picks, count: int) -> Array:
        [value] = self._evaluator(*operands, *(picks.get(each, 0) for each in self.freedoms))
        return value if value.shape == (count,) else np.resize(value, count)

    @cached_property
    def combinations(self) -> list[dict[Term, int]]:
        """The ways to make the choices, the usual first: all of them, if they are few."""
        count = len(self.choices)
        if count <= _MOST_COMBINED:
            rows = list(itertools.product((0, -1), repeat=count))
        else:
            pairs = itertools.combinations_with_replacement(range(min(count, 12)), 2)
            rows = [tuple(-(at in pair) for at in range(count)) for pair in [(), *pairs]]
            rows.append((-1,) * count)
        return [dict(zip(self.choices, row, strict=True)) for row in rows]


def _is_coarse(approximation: Term) -> bool:
    """Reciprocals and roots are left out: theirs are seeds, which a refinement follows."""
    fmt, function, bound = approximation.params
    is_seed = function in ("rcp", "sqrt", "rsqrt")
    reach = bound.reach(fmt)
    return not is_seed and (reach is None or reach > max(_MOST_FINE_STEPS, bound.steps))


def _open(term: Term, args: list[Term]) -> Term:
    node = with_operands(term, args)
    if term.op is Op.APPROX and node.op is Op.APPROX:
        place = approximations.rank(approximations.nearest(node))
        error = OFFSET
        if any(arg.value is None for arg in args):  # A compiler folds a constant exactly.
            mixed = bv.extract(bv.resize(place, 32) * WOBBLE, 16, 16)
            step = (bv.zext(mixed, 32) * 3 >> 16) - 1
            if _is_coarse(node):
                step = bv.select(SWAY, step * _PAST_ANY_BOUND, step)
            error += bv.select(bv.eq(WOBBLE, 0), bv.const(0, 32), step)
        return approximations.closest_to(node, place + bv.resize(error, place.width, signed=True))
    if term.op is Op.NAN and node.op is Op.NAN and not node.params[2].is_fixed:
        fmt, _, rule, _ = node.params
        marked = fmt.fraction_mask if rule.all_ones else fmt.quiet_bit | fmt.quiet_bit >> 1
        plain = fmt.quiet_bit if rule.preferred or rule.arbitrary else marked
        payload = bv.select(
            bv.bit(NAN_KIND, 2), *(bv.const(bits, fmt.fraction_bits) for bits in (marked, plain))
        )
        sign = bv.bit(NAN_KIND, 1) if rule.sign is None else bv.boolean(bool(rule.sign))
        picked = nans.assemble(fmt, sign, payload)
        nan = bv.select(bv.bit(NAN_KIND, 0), picked, nans.usual_nan(node))
        for source, operand in nans.donors_of(node) if rule.unchanged else ():
            if source.fraction_bits <= fmt.fraction_bits:
                stays = bv.bit(NAN_KIND, 4 if source == fmt else 3)
                fraction = bv.trunc(operand, source.fraction_bits)
                signals = bare.is_nan(source, operand) & ~bv.top_bit(fraction)
                kept = nans.assemble(fmt, sign, nans.fit_payload(fmt, fraction))
                nan = bv.select(stays & signals, kept, nan)
        return nans.resolved(node, nan)
    return node
