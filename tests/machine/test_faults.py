"""Each fault names its thread and its line; its near miss runs."""

import numpy as np
import pytest

import samebits
from samebits.machine import Fault, FaultKind
from support.kernels import FORMS, kernel, launch, line_of, ptx

in_every_form = pytest.mark.parametrize("form", FORMS, ids=str)
SHARED = "@s = internal addrspace(3) global [128 x i32] undef"


def words(count):
    return np.zeros(count, np.uint32)


def fault_of(work, *arguments, **options):
    with pytest.raises(Fault) as caught:
        work(*arguments, **options)
    return caught.value


@in_every_form
def test_a_store_past_the_end_touches_nothing_beyond(form):
    body = "%to = getelementptr i32, G %y, i32 %i\nstore i32 1, G %to"
    whole = words(200)
    fault = fault_of(launch, form, body, None, whole[:127], grid=2, in_place=True)
    assert (fault.kind, fault.block, fault.thread) == (
        FaultKind.OUT_OF_BOUNDS,
        (1, 0, 0),
        (63, 0, 0),
    )
    assert "byte 508 of argument 2" in str(fault)
    assert not whole[127:].any()
    assert launch(form, body, None, whole[:128], grid=2)[1].all()


@pytest.mark.parametrize("offset", [-4, 1 << 32, 1 << 41, -(1 << 40), (1 << 63) - 4])
def test_a_wild_address_is_out_of_bounds(offset):
    body = f"""
  %is_seven = icmp eq i32 %t, 7
  %offset = select i1 %is_seven, i64 {offset}, i64 0
  %to = getelementptr i8, G %x, i64 %offset
  store i32 1, G %to"""
    fault = fault_of(launch, FORMS[0], body, words(4), None)
    assert (fault.kind, fault.thread) == (FaultKind.OUT_OF_BOUNDS, (7, 0, 0))
    assert fault.line == line_of(kernel("sm_90", body), "store")


@pytest.mark.parametrize("form", FORMS[:3], ids=str)
def test_a_misaligned_load(form):
    body = """
  %from = getelementptr i8, G %x, i32 %offset
  %v = load i32, G %from, align 4
  store i32 %v, G %y"""
    options = {"parameters": "G %x, G %y, i32 %offset"}
    data = np.arange(3, dtype=np.uint32)
    assert fault_of(launch, form, body, data, words(1), 2, **options).kind is FaultKind.MISALIGNED
    assert launch(form, body, data, words(1), 4, **options)[1].tolist() == [1]


@in_every_form
def test_reading_shared_memory_that_no_thread_wrote(form):
    body = """
  %mine = getelementptr i32, ptr addrspace(3) @s, i32 %t
  store i32 %t, ptr addrspace(3) %mine
  $barrier
  %other = xor i32 %t, 1
  %theirs = getelementptr i32, ptr addrspace(3) @s, i32 %other
  %v = load i32, ptr addrspace(3) %theirs
  %to = getelementptr i32, G %y, i32 %t
  store i32 %v, G %to"""
    fault = fault_of(launch, form, body, None, words(64), before=SHARED, block=5)
    assert (fault.kind, fault.thread) == (FaultKind.UNINITIALISED, (4, 0, 0))
    assert launch(form, body, None, words(6), before=SHARED, block=6)[1].tolist() == [
        1,
        0,
        3,
        2,
        5,
        4,
    ]


def test_dynamic_shared_memory_has_the_size_that_the_launch_gives():
    before = "@s = external addrspace(3) global [0 x i32]"
    body = """
  %mine = getelementptr i32, ptr addrspace(3) @s, i32 %t
  store i32 0, ptr addrspace(3) %mine"""
    fault = fault_of(launch, FORMS[0], body, before=before, shared=252)
    assert (fault.kind, fault.thread) == (FaultKind.OUT_OF_BOUNDS, (63, 0, 0))
    assert "--shared" in str(fault)
    launch(FORMS[0], body, before=before, shared=256)


@in_every_form
def test_a_barrier_that_some_threads_skip(form):
    body = """
  %comes = icmp ult i32 %t, %n
  br i1 %comes, label %wait, label %end
wait:
  $barrier
  br label %end
end:"""
    options = {"parameters": "i32 %n", "block": 128}
    fault = fault_of(launch, form, body, 64, **options)
    assert fault.kind is FaultKind.BARRIER
    assert "64 of 128" in str(fault)
    launch(form, body, 128, **options)


@pytest.mark.parametrize(("split", "is_fault"), [(16, True), (32, False)])
def test_a_warp_may_not_wait_at_two_barriers(split, is_fault):
    text = ptx(f"setp.lt.u32 %p, %t, {split};\n@%p bra A;\nbar.sync 0;\nret;\nA: bar.sync 0;")
    if is_fault:
        assert fault_of(samebits.run, text, words(1), grid=1, block=64).kind is FaultKind.BARRIER
    else:
        samebits.run(text, words(1), grid=1, block=64)


def test_a_shuffle_whose_members_wait_elsewhere():
    text = ptx(
        "setp.lt.u32 %p, %t, 16;\n@%p bra A;\nshfl.sync.idx.b32 %r1, %t, 0, 31, -1;\n"
        "A: barrier.sync 0;"
    )
    fault = fault_of(samebits.run, text, words(1), grid=1, block=32)
    assert (fault.kind, fault.thread, fault.line) == (
        FaultKind.BARRIER,
        (16, 0, 0),
        line_of(text, "shfl"),
    )


@in_every_form
def test_a_loop_that_never_ends_meets_the_step_limit(form):
    body = """
  br label %loop
loop:
  %v = load volatile i32, G %x
  %again = icmp eq i32 %v, 0
  br i1 %again, label %loop, label %end
end:"""
    fault = fault_of(launch, form, body, words(1), None, grid=1 << 20, step_limit=500)
    assert fault.kind is FaultKind.LIMIT
    assert "step limit of 500" in str(fault)
    launch(form, body, words(1) + 1, None, step_limit=500)


def test_endless_recursion_meets_the_depth_limit():
    before = "define void @again() {\n  call void @again()\n  ret void\n}"
    assert "nest deeper" in str(fault_of(launch, FORMS[0], "call void @again()", before=before))


def test_a_store_to_constant_memory_and_a_trap():
    before = "@c = addrspace(4) constant i32 1"
    body = "%p = addrspacecast ptr addrspace(4) @c to ptr\nstore volatile i32 2, ptr %p"
    assert fault_of(launch, FORMS[0], body, before=before).kind is FaultKind.READ_ONLY
    text = ptx("setp.eq.u32 %p, %t, 33;\n@%p trap;")
    fault = fault_of(samebits.run, text, words(1), grid=1, block=34)
    assert (fault.kind, fault.thread) == (FaultKind.TRAP, (33, 0, 0))
    samebits.run(text, words(1), grid=1, block=33)


def test_an_instruction_without_a_meaning_is_unsupported_by_name_and_line():
    text = ptx("wgmma.fence.sync.aligned;")
    with pytest.raises(samebits.Unsupported, match="wgmma") as caught:
        samebits.run(text, words(1), grid=1, block=32)
    assert caught.value.line == line_of(text, "wgmma")
