"""A sweep finds the one input, and the one pick, that makes a condition true."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from samebits.evaluate import jit
from samebits.evaluate.sweep import sweep
from samebits.evaluate.sweep_plan import plan
from samebits.formats import F16, F32
from samebits.terms import bv, fp, usual
from support.engines import OLD_CPU

a, b, wide = bv.var("a", 16), bv.var("b", 12), bv.var("wide", 32)
pick = bv.var("pick", 3)


def find(goal, picks=None, **options):
    return sweep(goal, plan(goal, picks or {}, 32), **options)


@pytest.mark.parametrize("needle", [0, 0x12345678, 0xFFFFFFFF])
def test_a_needle_among_all_32_bit_values(needle):
    assert find(bv.eq(wide * 3, needle * 3)) == {wide: needle}


@pytest.mark.parametrize("count", [5, 6])
def test_a_pick_that_matters_only_beside_one_nan(count):
    hit = bv.eq(a, 0xFE01) & bv.eq(b, 7) & bv.eq(pick, 5)
    goal = bv.select(fp.is_nan(F16, a), hit, bv.eq(a * a, 2))
    assert plan(goal, {pick: count}, 32).rare == {pick: count}
    assert find(goal, {pick: count}) == ({a: 0xFE01, b: 7, pick: 5} if count == 6 else None)


def test_a_pick_between_arms_that_differ_once():
    switch = bv.var("switch", 1)
    goal = bv.ne(bv.select(switch, bv.umax(a, 1), a) * 3, a * 3)
    assert find(goal, {switch: 2}) == {a: 0, switch: 1}


@pytest.mark.parametrize("count", [5, 200])
def test_a_pick_that_always_matters(count):
    many = bv.var("many", (count - 1).bit_length())
    assert find(bv.eq(bv.concat(a, many) * 5, (count - 1 << 16 | 9) * 5), {many: count}) == {
        a: 9,
        many: count - 1,
    }


def test_only_the_bits_that_are_read_count():
    huge = bv.var("huge", 64)
    goal = bv.eq(bv.extract(huge, 40, 16) + a, 1)
    assert plan(goal, {}, 32).input_bits == 32
    assert plan(goal, {}, 31) is None


@pytest.mark.parametrize("cpu", [jit.host(), OLD_CPU], ids=["host", "old cpu"])
def test_f16_division_on_any_processor(cpu, monkeypatch):
    monkeypatch.setattr(jit, "host", lambda: cpu)
    divisor = bv.concat(bv.const(0, 4), bv.trunc(b, 6), bv.const(0x13, 6))  # From 16 to 32.
    exact = fp.div(F16, a, divisor)
    x, y = fp.convert(F16, F32, a), fp.convert(F16, F32, divisor)

    def differs(quotient):
        # The sum keeps the simplifier from seeing through the narrowing.
        narrowed = fp.convert(F32, F16, fp.add(F32, quotient, fp.zero(F32)))
        return usual([fp.compare(F16, "one", exact, narrowed)])[0]

    assert find(differs(fp.div(F32, x, y))) is None
    assert find(differs(fp.mul(F32, x, fp.div(F32, fp.const(F32, 1), y)))) is not None


def test_progress_reaches_the_total_and_can_stop_the_sweep():
    goal, seen = bv.eq(wide * wide, 2), []
    assert find(goal, advance=lambda done, total: seen.append((done, total))) is None
    assert len(seen) > 1 and seen == sorted(seen) and seen[-1] == (2**32, 2**32)

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find(goal, advance=interrupt)


def test_shards_run_in_other_processes():
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert find(bv.eq(wide * 3, 0xF0000000), executor=executor) == {wide: 0x50000000}


def test_rows_that_an_assumption_rules_out_are_skipped():
    goal = bv.eq(b * 3, 21) & bv.eq(a * bv.zext(b, 16), 35)
    assert plan(goal, {}, 32).gate is not bv.TRUE
    assert find(goal) == {a: 5, b: 7}
