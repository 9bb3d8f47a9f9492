"""Refinement on terms: each kind of freedom, on each side, with its near miss."""

from dataclasses import replace

import pytest

from samebits.formats import BF16, F16, F32
from samebits.terms import Bound, Nans, bv, fp, freedom
from samebits.verify.behaviour import Behaviour, Named
from samebits.verify.refinement import Effort, can_be_defined, refines
from samebits.verify.verdicts import Proved, Refuted, Tested, Unknown

a, b, c = (bv.var(name, 16) for name in "abc")
ONE = fp.const(F16, 1)


def decide(source, target, fmt=F16, effort=Effort.NORMAL, undefined=bv.FALSE, **options):
    def side(terms, undefined):
        terms = terms if isinstance(terms, list) else [terms]
        return Behaviour([Named("r", term, format=fmt) for term in terms], undefined)

    inputs = [Named(term.name, term, format=fmt) for term in (a, b, c)]
    effort = replace(effort, solver_seconds=20) if effort is Effort.NORMAL else effort
    return refines(side(source, undefined), side(target, bv.FALSE), inputs, effort, **options)


def inputs_of(verdict):
    assert isinstance(verdict, Refuted)
    return [value.bits for value in verdict.counterexample.inputs]


def widen(x):
    return fp.convert(F16, F32, x, nans=Nans.QUIETED)


def narrow(x):
    return fp.convert(F32, F16, x, nans=Nans.QUIETED)


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        (Nans.LLVM, Nans.QUIETED, Proved),
        (Nans.QUIETED, Nans.LLVM, Refuted),
        (Nans.LLVM_NVIDIA, Nans.CANONICAL, Proved),
        (Nans.LLVM, Nans.CANONICAL, Refuted),
        (Nans.ARBITRARY, Nans.LLVM_NVIDIA, Proved),
        (Nans.LLVM_NVIDIA, Nans.ARBITRARY, Refuted),
        (Nans(sign=0), Nans.LLVM, Refuted),
    ],
)
def test_the_target_may_yield_only_nans_that_the_source_may(ours, theirs, verdict):
    source, target = fp.add(F16, a, b, nans=ours), fp.add(F16, a, b, nans=theirs)
    assert isinstance(decide(source, target), verdict)
    assert isinstance(decide(fp.neg(F16, source), fp.neg(F16, target)), verdict)
    assert isinstance(decide(source, target, nans_equal=True), Proved)


def test_a_move_keeps_a_nan_that_arithmetic_may_change():
    assert isinstance(decide(fp.mul(F16, a, ONE), a), Proved)
    assert F16.is_nan(inputs_of(decide(a, fp.mul(F16, a, ONE)))[0])


def test_integer_rounding_may_rely_on_a_short_payload():
    def rounded(x):
        return bv.extract(x + 0x7FFF + (x >> 16 & 1), 16, 16)

    wide, three = bv.concat(bv.const(0, 16), a), fp.const(F32, 3)
    source = fp.mul(BF16, a, fp.const(BF16, 3), nans=Nans.LLVM_NVIDIA)
    assert isinstance(
        decide(source, rounded(fp.mul(F32, wide, three, nans=Nans.QUIETED)), BF16), Proved
    )
    assert isinstance(
        decide(source, rounded(fp.mul(F32, wide, three, nans=Nans.CANONICAL)), BF16), Refuted
    )


def test_a_choice_serves_the_source_and_binds_the_target():
    plain = fp.add(F16, a, fp.zero(F16))
    free = freedom.either_zero_sign(F16, plain)
    assert isinstance(decide(free, a), Proved)
    assert inputs_of(decide(plain, a))[0] == 0x8000
    assert inputs_of(decide(plain, free))[0] == 0


def test_one_choice_must_serve_all_the_lanes_that_share_it():
    shared = freedom.either(a, b)
    assert isinstance(decide([shared, shared + 1], [b, b + 1]), Proved)
    assert isinstance(decide([shared, shared + 1], [a, b + 1]), Refuted)
    assert isinstance(decide([shared, freedom.either(a, b) + 1], [a, b + 1]), Proved)
    assert isinstance(
        decide([shared, shared + 1], [freedom.either(a, b), freedom.either(a, b) + 1]), Refuted
    )


def chain(steps):
    total = a
    for step in steps:
        fused, apart = fp.fma(F16, total, b, c), fp.add(F16, fp.mul(F16, total, b), c)
        total = {"fused": fused, "apart": apart, "either": freedom.either(fused, apart)}[step]
    return total


def test_dozens_of_fusions_are_paired_by_structure():
    source, target = chain(["either"] * 30), chain(["fused", "apart", "apart"] * 10)
    assert decide(source, target).method == "simplification"
    assert isinstance(decide(source, fp.add(F16, target, a)), Refuted)


def test_fusions_are_found_by_value_where_the_structure_hides_them():
    target = a
    for step in range(6):
        fused, apart = fp.fma(F16, target, b, c), fp.add(F16, fp.mul(F16, target, b), c)
        hidden = fused if step % 3 else apart
        target = bv.select(fp.is_inf(F16, hidden), hidden & 0xFC00, hidden)
    assert isinstance(
        decide(chain(["either"] * 6), target, effort=Effort.QUICK, nans_equal=True), Tested
    )


@pytest.mark.parametrize(("ulps", "verdict"), [(1, Proved), (64, Refuted)])
def test_a_proof_covers_the_whole_interval(ulps, verdict):
    reciprocal = freedom.approximate("rcp", F32, widen(a), bound=Bound(ulps=ulps))
    assert isinstance(decide(fp.div(F16, ONE, a), narrow(reciprocal)), verdict)


def test_a_counterexample_says_which_value_the_approximation_took():
    root = freedom.approximate("sqrt", F32, widen(a), bound=Bound(relative=2**-23))
    (note,) = decide(fp.sqrt(F16, a), narrow(root)).counterexample.notes
    assert "sqrt gave" in note


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"), [(2, 2, Proved), (2, 1, Proved), (1, 2, Refuted)]
)
def test_an_approximation_allows_a_tighter_one(ours, theirs, verdict):
    def sigmoid(steps):
        power = freedom.approximate("exp2", F16, a, bound=Bound(steps=steps))
        return fp.div(F16, ONE, fp.add(F16, power, ONE))

    assert isinstance(decide(sigmoid(ours), sigmoid(theirs)), verdict)


def test_an_approximation_gives_one_value_for_one_input():
    def rcp(x):
        return freedom.approximate("rcp", F16, x, bound=Bound(steps=1))

    same = bv.select(bv.eq(a, 5), bv.const(5, 16), a)
    assert isinstance(decide(bv.FALSE, fp.lt(F16, rcp(a), rcp(same)), None), Proved)


def test_a_three_operand_value_that_both_sides_share_is_left_arbitrary():
    total = fp.fma(F16, a, b, c)
    source = fp.maximum(F16, total, fp.zero(F16))
    assert (
        "shared"
        in decide(source, bv.select(fp.le(F16, total, fp.zero(F16)), fp.zero(F16), total)).method
    )
    assert isinstance(
        decide(source, bv.select(fp.lt(F16, total, fp.zero(F16)), fp.zero(F16), total)), Refuted
    )


def test_lanes_are_swept_apart_and_the_wrong_one_is_found():
    lanes = [bv.var(f"lane {index}", 16) for index in range(8)]
    source = [fp.div(F16, x, fp.const(F16, 3)) for x in lanes]
    target = [narrow(fp.mul(F32, widen(x), fp.const(F32, 1 / 3))) for x in lanes]
    assert decide(source, target).method == "a sweep of 2^16 inputs"
    target[5] = fp.mul(F16, lanes[5], fp.const(F16, 1 / 3))
    example = decide(source, target).counterexample
    assert [x.bits != y.bits for x, y in zip(example.source, example.target, strict=True)] == [
        i == 5 for i in range(8)
    ]


def test_a_needle_escapes_the_samples_but_not_the_proof():
    target = bv.select(bv.eq(a * 251 + b * b, 0x1234) & bv.eq(b * 77, 0x4321), ~a, a)
    assert decide(a, target, effort=Effort.QUICK) == Tested(Effort.QUICK.samples)
    x, y, _ = inputs_of(decide(a, target))
    assert (x * 251 + y * y) % 65536 == 0x1234


def test_a_counterexample_meets_the_assumptions_on_other_inputs():
    assumed = bv.ne(c, 0x1234) | fp.is_nan(F16, a)
    assert inputs_of(decide(a, ONE, undefined=assumed))[2] == 0x1234


def test_a_source_that_is_never_defined_is_noticed():
    inputs = [Named("a", a, format=F16)]
    assert can_be_defined(Behaviour(inputs, bv.ne(a * a, 9)), inputs)
    assert not can_be_defined(Behaviour(inputs, bv.ne(a * a, 2)), inputs)


def test_the_time_limit_gives_unknown():
    verdict = decide(fp.mul(F16, fp.div(F16, a, b), ONE), fp.div(F16, a, b) & 0x7FFF, timeout=0)
    assert isinstance(verdict, Unknown)


def test_a_nan_that_is_seen_twice_is_picked_once():
    total, other = fp.add(F16, a, b), fp.add(F16, a, b)
    assert isinstance(decide([total, total], [other, other]), Proved)
    assert isinstance(decide([total, total], [other, fp.add(F16, a, b)]), Refuted)
    assert isinstance(
        decide(fp.absolute(F16, total), fp.add(F16, fp.absolute(F16, other), fp.zero(F16))), Refuted
    )
