"""Whether a refutation of PTX rests on a fusion that ptxas may make, and on which."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace

from samebits.terms import Op, Term, bv, substitute, walk
from samebits.verify.behaviour import Behaviour
from samebits.verify.refinement import refines
from samebits.verify.search import Effort
from samebits.verify.sides import Sides
from samebits.verify.verdicts import Refuted

_MOST_TRIED = 16


def fusion_at_fault(verdict: Refuted, both: Sides, additions: Container[int]) -> int | None:
    """The line of one of the additions, if the counterexample is none without their fusions."""
    example = verdict.counterexample
    given = {value.name: value.bits or 0 for value in example.inputs} if example else {}
    point = {i.bits: bv.const(given.get(i.name, 0), i.bits.width) for i in both.inputs}
    switches: dict[int, set[Term]] = defaultdict(set)
    for each in both.summaries[1].steps:
        if each.step.line in additions:
            switches[each.step.line].update(_switches(each.value))

    def fails(fused: Container[int]) -> bool:
        apart = {s: bv.FALSE for line, own in switches.items() if line not in fused for s in own}
        source, target = _pinned(both.source, point), _pinned(both.target, point | apart)
        return isinstance(refines(source, target, (), Effort.QUICK), Refuted)

    if fails(()) or not fails(switches):
        return None
    lines = list(switches)[:_MOST_TRIED]
    return next((line for line in lines if fails([line])), lines[0])


def _switches(value: Term) -> Iterable[Term]:
    """The choices between the fused and the plain result, in each lane."""
    top = walk([value], lambda term: term.args if _is_switch_or_vector(term) else ())
    return (term for term in top if term.op is Op.CHOICE and term.width == 1)


def _is_switch_or_vector(term: Term) -> bool:
    return term.op is Op.CONCAT or (term.op is Op.SELECT and term.args[0].op is Op.CHOICE)


def _pinned(side: Behaviour, values: dict[Term, Term]) -> Behaviour:
    parts = [term for lane in side.results for term in (lane.bits, lane.poison)]
    undefined, *parts = substitute([side.undefined, *parts], values)
    lanes = zip(side.results, parts[::2], parts[1::2], strict=True)
    results = [lane._replace(bits=bits, poison=poison) for lane, bits, poison in lanes]
    return replace(side, results=results, undefined=undefined, steps=())
