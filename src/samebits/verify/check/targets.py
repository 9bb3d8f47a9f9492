"""Whether two compilations of one function give the same bits, NaN payloads aside.

Neither is the reference, so they must agree whatever either one chooses. Inputs on which the IR
is undefined or poison promise nothing, and are left out.
"""

from dataclasses import replace

from samebits.terms import Term, bare, bv, fp
from samebits.verify.behaviour import Behaviour, Named
from samebits.verify.check.loops import as_tested
from samebits.verify.check.parting import explain
from samebits.verify.check.subjects import Assembly, Reference
from samebits.verify.refinement import decide
from samebits.verify.search import Search
from samebits.verify.sides import Sides, sides
from samebits.verify.verdicts import Counterexample, Proved, Refuted, Verdict

_DIVIDER = "\0"


def compare_targets(
    reference: Reference, first: Assembly, second: Assembly, name: str, search: Search
) -> Verdict:
    source = reference.lifted(name)
    lifted = [each.lifted(name, reference) for each in (first, second)]
    both = sides(*lifted, ir=source[0])
    promised = sides(source, lifted[0], extension=reference.extension(name)).source
    poison = {lane.name: lane.poison for lane in promised.results}
    lanes = list(zip(both.source.results, both.target.results, strict=True))
    agreement = Behaviour(
        [Named(a.name, bv.FALSE, poison.get(a.name, bv.FALSE)) for a, _ in lanes],
        promised.undefined | both.unexplored,
    )
    # Both sides' values ride along as steps, so that a counterexample has them.
    divider = Named(_DIVIDER, bv.FALSE)
    groups = (both.source.results, both.target.results, both.source.steps, both.target.steps)
    differences = Behaviour(
        [Named(a.name, _differs(a, b)) for a, b in lanes],
        both.summaries[0].undefined | both.summaries[1].undefined,
        [named for group in groups for named in (*group, divider)],
    )
    verdict = decide(agreement, differences, both.inputs, replace(search))
    if isinstance(verdict, Refuted) and verdict.counterexample:
        return _refutation(verdict.counterexample, both, first, second)
    if both.unexplored is not bv.FALSE:
        return as_tested(verdict, both, "only as far as its loops were followed")
    if isinstance(verdict, Proved):
        return replace(verdict, assumptions=verdict.assumptions + both.assumptions)
    return verdict


def _differs(a: Named, b: Named) -> Term:
    if a.format is None:
        return bv.ne(a.bits, b.bits)
    ours, theirs = (bare.value_of(a.format, lane.bits) for lane in (a, b))
    if ours is theirs:
        return bv.FALSE
    both_nan = fp.is_nan(a.format, a.bits) & fp.is_nan(a.format, b.bits)
    return bv.ne(a.bits, b.bits) & ~both_nan


def _refutation(found: Counterexample, both: Sides, first: Assembly, second: Assembly) -> Refuted:
    values = found.target_steps
    ends = [index for index, value in enumerate(values) if value.name == _DIVIDER]
    starts = [0, *(end + 1 for end in ends[:-1])]
    ours, theirs, our_steps, their_steps = (values[a:b] for a, b in zip(starts, ends, strict=True))
    example = Counterexample(found.inputs, ours, theirs, our_steps, their_steps, found.notes)
    return explain(Refuted(example, disagreement(first, second)), both, (first.file, second.file))


def disagreement(first: Assembly, second: Assembly) -> str:
    return f"{first.target} (source) and {second.target} (target) give different bits"
