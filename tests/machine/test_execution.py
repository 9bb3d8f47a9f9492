"""Kernels compute what NumPy says, from the IR and from each vendor's assembly."""

import tracemalloc

import numpy as np
import pytest

import samebits
from support.kernels import FORMS, launch, ptx

in_every_form = pytest.mark.parametrize("form", FORMS, ids=str)
LOAD = """
  %from = getelementptr i32, G %x, i32 %i
  %to = getelementptr i32, G %y, i32 %i
  %v = load i32, G %from
"""


def words(count):
    return np.zeros(count, np.uint32)


def mapped(form, body, values, **options):
    values = np.asarray(values, np.uint32)
    body = f"{LOAD}{body}\n  store i32 %result, G %to"
    return launch(form, body, values, words(len(values)), grid=len(values) // 64, **options)[1]


@in_every_form
def test_ids_run_through_three_dimensions(form):
    body, flat = "", "0"
    for n, (name, size) in enumerate(
        zip(
            ("block.z", "block.y", "block.x", "thread.z", "thread.y", "thread.x"),
            (2, 3, 4, 2, 3, 5),
            strict=True,
        )
    ):
        body += f"%d{n} = ${name}\n%m{n} = mul i32 {flat}, {size}\n%f{n} = add i32 %m{n}, %d{n}\n"
        flat = f"%f{n}"
    body += f"%to = getelementptr i32, G %y, i32 {flat}\nstore i32 {flat}, G %to"
    out = launch(form, body, None, words(720), grid=(4, 3, 2), block=(5, 3, 2))[1]
    assert out.tolist() == list(range(720))


@in_every_form
def test_threads_leave_a_divergent_loop_at_their_own_time(form):
    body = """
  br label %loop
loop:
  %n = phi i32 [%v, %entry], [%half, %even], [%more, %odd]
  %result = phi i32 [0, %entry], [%next, %even], [%next, %odd]
  %next = add i32 %result, 1
  %done = icmp eq i32 %n, 1
  br i1 %done, label %end, label %step
step:
  %is_odd = trunc i32 %n to i1
  br i1 %is_odd, label %odd, label %even
odd:
  %triple = mul i32 %n, 3
  %more = add i32 %triple, 1
  br label %loop
even:
  %half = lshr i32 %n, 1
  br label %loop
end:"""

    def collatz(n):
        return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    assert mapped(form, body, range(1, 129)).tolist() == [collatz(n) for n in range(1, 129)]


@in_every_form
@pytest.mark.parametrize("size", ["64", "0"], ids=["static", "dynamic"])
def test_each_block_has_its_own_shared_memory(form, size):
    linkage, initial = ("internal", "undef") if size == "64" else ("external", "")
    before = f"@s = {linkage} addrspace(3) global [{size} x i32] {initial}"
    body = """
  %mine = getelementptr i32, ptr addrspace(3) @s, i32 %t
  store i32 %v, ptr addrspace(3) %mine
  $barrier
  %mirror = sub i32 63, %t
  %theirs = getelementptr i32, ptr addrspace(3) @s, i32 %mirror
  %result = load i32, ptr addrspace(3) %theirs"""
    values = np.arange(64 * 7)
    out = mapped(form, body, values, before=before, shared=256 * (size == "0"))
    assert np.array_equal(out, values.reshape(-1, 64)[:, ::-1].ravel())


@in_every_form
def test_one_generic_load_reads_shared_local_and_global_memory(form):
    body = """
  %slot = alloca i32, align 4, addrspace(5)
  store volatile i32 7, ptr addrspace(5) %slot
  store i32 9, ptr addrspace(3) @s
  $barrier
  %local = addrspacecast ptr addrspace(5) %slot to ptr
  %shared = addrspacecast ptr addrspace(3) @s to ptr
  %global = addrspacecast G %from to ptr
  %low = icmp ult i32 %t, 10
  %high = icmp ugt i32 %t, 40
  %either = select i1 %low, ptr %local, ptr %global
  %any = select i1 %high, ptr %shared, ptr %either
  %result = load volatile i32, ptr %any"""
    out = mapped(form, body, range(100, 164), before="@s = internal addrspace(3) global i32 undef")
    assert out.tolist() == [7] * 10 + list(range(110, 141)) + [9] * 23


@in_every_form
def test_a_constant_table_is_read_at_each_threads_index(form):
    before = "@table = internal addrspace(4) constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]"
    body = """
  %entry.at = getelementptr i32, ptr addrspace(4) @table, i32 %v
  %result = load i32, ptr addrspace(4) %entry.at"""
    assert mapped(form, body, [3, 0, 2, 1] * 16, before=before).tolist() == [7, 2, 5, 3] * 16


@pytest.mark.parametrize("form", FORMS[:3], ids=str)
def test_recursive_calls_keep_their_own_registers_and_stack(form):
    before = """
define internal i32 @fibonacci(i32 %n) noinline {
  %slot = alloca i32, align 4, addrspace(5)
  store volatile i32 %n, ptr addrspace(5) %slot
  %small = icmp ult i32 %n, 2
  br i1 %small, label %leaf, label %inner
leaf:
  ret i32 %n
inner:
  %n1 = sub i32 %n, 1
  %a = call i32 @fibonacci(i32 %n1)
  %again = load volatile i32, ptr addrspace(5) %slot
  %n2 = sub i32 %again, 2
  %b = call i32 @fibonacci(i32 %n2)
  %sum = add i32 %a, %b
  ret i32 %sum
}"""
    out = mapped(form, "%result = call i32 @fibonacci(i32 %v)", [*range(8)] * 8, before=before)
    assert out.tolist() == [0, 1, 1, 2, 3, 5, 8, 13] * 8


@in_every_form
@pytest.mark.parametrize("bins", [1, 3, 500])
def test_atomics_count_every_thread(form, bins):
    values = np.random.default_rng(0).integers(bins, size=4096).astype(np.uint32)
    body = f"""{LOAD}
  %bin = getelementptr i32, G %y, i32 %v
  %ticket = atomicrmw add G %bin, i32 1 monotonic
  store i32 %ticket, G %from"""
    tickets, counts = launch(form, body, values, words(bins), grid=64).values()
    assert np.array_equal(counts, np.bincount(values, minlength=bins))
    for each in range(bins):
        assert sorted(tickets[values == each]) == list(range(counts[each]))


@pytest.mark.parametrize(
    ("operation", "kind", "dtype", "step"),
    [
        ("fadd", "float", np.float32, np.add),
        ("fmax", "float", np.float32, np.maximum),
        ("xor", "i32", np.int32, np.bitwise_xor),
        ("xchg", "i32", np.int32, lambda old, new: new),
    ],
)
def test_contended_atomics_happen_in_thread_order(operation, kind, dtype, step):
    values = (1000 * np.random.default_rng(1).standard_normal(640)).astype(dtype)
    body = f"""
  %from = getelementptr {kind}, G %x, i32 %i
  %v = load {kind}, G %from
  %old = atomicrmw {operation} G %y, {kind} %v monotonic
  store {kind} %old, G %from"""
    found, [last] = launch(FORMS[0], body, values, np.zeros(1, dtype), grid=10).values()
    expected = [dtype(0)]
    for value in values:
        expected.append(step(expected[-1], value))
    assert [*found, last] == expected


def run_ptx(body, threads=32, before=""):
    return (
        samebits.run(ptx(body, before), words(threads), grid=1, block=threads).buffers[0].tolist()
    )


def test_lanes_meet_at_shuffles_in_different_branches():
    body = """
  setp.lt.u32 %p, %t, 16;
  @%p bra LOW;
  add.u32 %r1, %t, 200;
  shfl.sync.bfly.b32 %r2, %r1, 16, 31, -1;
  bra DONE;
LOW:
  add.u32 %r1, %t, 100;
  shfl.sync.bfly.b32 %r2, %r1, 16, 31, -1;
DONE:
  st.global.u32 [%at], %r2;"""
    assert run_ptx(body) == [*range(216, 232), *range(100, 116)]


def test_lanes_reconverge_after_a_loop_and_not_within_a_branch():
    body = """
  mov.u32 %r1, %t;
AGAIN:
  setp.eq.u32 %p, %r1, 0;
  @%p bra AFTER;
  sub.u32 %r1, %r1, 1;
  bra AGAIN;
AFTER:
  activemask.b32 %r2;
  setp.ge.u32 %p, %t, 4;
  @%p bra DONE;
  activemask.b32 %r2;
DONE:
  st.global.u32 [%at], %r2;"""
    assert run_ptx(body, 40) == [0xF] * 4 + [0xFFFF_FFFF] * 28 + [0xFF] * 8


def test_a_thread_that_spins_on_a_lock_lets_its_holder_run():
    body = """
TAKE:
  atom.global.cas.b32 %r1, [%base], 0, 1;
  setp.ne.u32 %p, %r1, 0;
  @%p bra TAKE;
  ld.volatile.global.u32 %r2, [%base+4];
  add.u32 %r2, %r2, 1;
  st.volatile.global.u32 [%base+4], %r2;
  atom.global.exch.b32 %r1, [%base], 0;"""
    assert run_ptx(body, 4) == [0, 4, 0, 0]


def test_a_named_barrier_waits_for_the_warp_that_only_arrives():
    body = """
  setp.ge.u32 %p, %t, 32;
  @%p bra PRODUCE;
  bar.sync 1, 64;
  ld.shared.u32 %r1, [cell];
  st.global.u32 [%at], %r1;
  ret;
PRODUCE:
  st.shared.u32 [cell], 5;
  bar.arrive 1, 64;"""
    assert run_ptx(body, 64, ".shared .u32 cell;") == [5] * 32 + [0] * 32


def test_a_barrier_counts_its_predicate_over_the_block():
    body = """
  setp.lt.u32 %p, %t, 37;
  bar.red.popc.u32 %r1, 0, %p;
  st.global.u32 [%at], %r1;"""
    assert run_ptx(body, 70) == [37] * 70


def test_a_large_grid_needs_little_memory_beyond_its_buffers():
    x, y = np.arange(1 << 22, dtype=np.uint32), words(1 << 22)
    body = f"{LOAD}\n%twice = add i32 %v, %v\nstore i32 %twice, G %to"
    launch(FORMS[0], body, x, y)
    tracemalloc.start()
    launch(FORMS[0], body, x, y, grid=len(x) // 64, in_place=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(y, 2 * x)
    assert peak < x.nbytes / 2
