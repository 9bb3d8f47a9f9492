"""Control flow, memory, aggregates and calls of LLVM IR, run as terms and on the machine."""

import struct

import numpy as np
import pytest

import samebits
from samebits.errors import InputError, Unsupported
from samebits.lift.llvm import lift
from samebits.machine import call
from samebits.targets import find_target
from samebits.terms import bv, interpret
from support.llvm_ir import POISON, UNDEFINED, function, outcome, summary_of


def on_machine(text, *values):
    program = lift(text)
    lanes = [
        np.array([value], f"u{max(slot.bits.width // 8, 1)}")
        for slot, value in zip(program.functions["f"].inputs, values, strict=True)
    ]
    result = call(program, program.functions["f"], lanes)
    found = tuple(
        POISON if p[0] else v[0] for v, p in zip(result.values, result.poison, strict=True)
    )
    return UNDEFINED if result.undefined[0] else found[0] if len(found) == 1 else found


both_ways = pytest.mark.parametrize("engine", [outcome, on_machine])

FIBONACCI = """
define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %b = phi i32 [ 1, %entry ], [ %sum, %loop ]
  %a = phi i32 [ 0, %entry ], [ %b, %loop ]
  %sum = add nsw i32 %a, %b
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, COUNT
  br i1 %more, label %loop, label %done
done:
  ret i32 %a
}
"""


@both_ways
@pytest.mark.parametrize(("count", "wanted"), [(10, 55), (46, 1836311903), (47, POISON)])
def test_phis_read_together_and_keep_their_own_poison(engine, count, wanted):
    assert engine(FIBONACCI.replace("COUNT", str(count)), 0) == wanted


def test_a_loop_that_the_input_ends_is_followed_only_so_far():
    (n,), summary = summary_of(FIBONACCI.replace("COUNT", "%n"))
    terms = [summary.results[0].bits, summary.unexplored]
    assert interpret(terms, {n: 10}) == [55, 0]
    assert interpret(terms, {n: 40})[1] == 1
    assert summary_of(FIBONACCI.replace("COUNT", "40"))[1].unexplored is bv.FALSE


@both_ways
@pytest.mark.parametrize(
    ("a", "wanted"), [(1, 10), (2, 10), (3, 3), (4, UNDEFINED), (0xFF, UNDEFINED)]
)
def test_switch_and_unreachable(engine, a, wanted):
    text = """define i8 @f(i8 %a) {
      %k = add nuw i8 %a, 1
      switch i8 %k, label %end [ i8 2, label %ten  i8 3, label %ten  i8 5, label %never ]
    ten:
      br label %end
    never:
      unreachable
    end:
      %r = phi i8 [ 10, %ten ], [ %a, %0 ]
      ret i8 %r
    }"""
    assert engine(text, a) == wanted


@both_ways
def test_struct_offsets_follow_the_data_layout(engine):
    text = """%inner = type <{ i8, i16 }>
    @table = constant { i8, [2 x %inner], double } { i8 1,
        [2 x %inner] [%inner <{ i8 2, i16 772 }>, %inner <{ i8 5, i16 1798 }>], double 1.5 }
    define { i16, i64 } @f(i32 %i) {
      %p = getelementptr { i8, [2 x %inner], double }, ptr @table, i32 0, i32 1, i32 %i, i32 1
      %short = load i16, ptr %p, align 1
      %long = load i64, ptr getelementptr (i8, ptr @table, i64 8)
      %s = insertvalue { i16, i64 } poison, i16 %short, 0
      %r = insertvalue { i16, i64 } %s, i64 %long, 1
      ret { i16, i64 } %r
    }"""
    (one_and_a_half,) = struct.unpack("<Q", struct.pack("<d", 1.5))
    assert engine(text, 0) == (772, one_and_a_half)
    assert engine(text, 1) == (1798, one_and_a_half)


@both_ways
@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (
            "store i32 %a, ptr %p; %q = getelementptr i8, ptr %p, i32 1; "
            "%r = load i16, ptr %q, align 1",
            0x3456,
        ),
        (
            "store <4 x i1> <i1 1, i1 0, i1 1, i1 1>, ptr %p; %v = load i4, ptr %p; "
            "%r = zext i4 %v to i16",
            0xD,
        ),
        ("store <2 x i16> <i16 7, i16 poison>, ptr %p; %r = load i16, ptr %p", 7),
        ("store <2 x i8> <i8 7, i8 poison>, ptr %p; %r = load i16, ptr %p", POISON),
        (
            "call void @llvm.memset.p0.i32(ptr %p, i8 9, i32 100, i1 0); "
            "%q = getelementptr i16, ptr %p, i32 49; %r = load i16, ptr %q",
            0x909,
        ),
        (
            "store i32 %a, ptr %p; %q = getelementptr i8, ptr %p, i32 1; "
            "call void @llvm.memmove.p0.p0.i32(ptr %q, ptr %p, i32 70, i1 0); "
            "%t = getelementptr i8, ptr %p, i32 2; %r = load i16, ptr %t",
            0x3456,
        ),
        (
            "store i16 5, ptr %p; %o = atomicrmw umax ptr %p, i16 9 monotonic; "
            "%n = load i16, ptr %p; %r = mul i16 %o, %n",
            45,
        ),
        (
            "store i16 5, ptr %p; %o = cmpxchg ptr %p, i16 4, i16 9 monotonic monotonic; "
            "%r = load i16, ptr %p",
            5,
        ),
        (
            "store i16 5, ptr %p; %o = cmpxchg ptr %p, i16 5, i16 9 monotonic monotonic; "
            "%r = load i16, ptr %p",
            9,
        ),
        (
            "%v = bitcast i32 %a to <2 x i16>; "
            "%s = shufflevector <2 x i16> %v, <2 x i16> poison, <2 x i32> <i32 1, i32 2>; "
            "%r = extractelement <2 x i16> %s, i32 0",
            0x1234,
        ),
        ("%v = bitcast i32 %a to <2 x i16>; %r = extractelement <2 x i16> %v, i32 %a", POISON),
    ],
)
def test_memory_and_lanes(engine, body, wanted):
    text = function("i16", ["i32"], f"%p = alloca [128 x i8], align 8; {body}")
    assert engine(text, 0x12345678) == wanted


@both_ways
def test_a_byval_argument_is_a_copy(engine):
    text = """define internal i32 @bump(ptr byval(i32) %p) {
      %old = load i32, ptr %p
      %new = add i32 %old, 1
      store i32 %new, ptr %p
      ret i32 %new
    }
    """ + function(
        "i32",
        ["i32"],
        "%p = alloca i32; store i32 %a, ptr %p; %x = call i32 @bump(ptr byval(i32) %p);"
        "%y = call i32 @bump(ptr byval(i32) %p); %r = add i32 %x, %y",
    )
    assert engine(text, 10) == 22


@pytest.mark.parametrize(
    "instruction", ["%x = call i32 @unknown(i32 %a)", "%x = sitofp i32 %a to fp128"]
)
def test_only_reaching_what_has_no_model_is_unsupported(instruction):
    text = "declare i32 @unknown(i32)\n"
    text += "define i32 @f(i32 %a) {\n  br i1 TAKEN, label %odd, label %end\n"
    text += f"odd:\n  {instruction}\n  br label %end\nend:\n  ret i32 %a\n}}\n"
    assert outcome(text.replace("TAKEN", "false"), 3) == 3
    with pytest.raises(Unsupported) as caught:
        outcome(text.replace("TAKEN", "true"), 3)
    assert caught.value.line == 5


def test_an_undefined_name_is_an_input_error_with_its_line():
    with pytest.raises(InputError, match=r"a\.ll:2: %x is not defined"):
        lift(function("i32", [], "%r = add i32 %x, 1"), file="a.ll")


def test_a_kernel_shares_memory_through_a_generic_pointer():
    text = """@first = internal addrspace(3) global i8 undef
    @tile = internal addrspace(3) global [4 x float] undef
    define ptx_kernel void @reverse(ptr %data) "nvvm.reqntid"="4" {
      %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %mine = getelementptr float, ptr %data, i32 %i
      %x = load float, ptr %mine
      %slot = getelementptr float, ptr addrspace(3) @tile, i32 %i
      store float %x, ptr addrspace(3) %slot
      call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
      %j = sub i32 3, %i
      %other = getelementptr float, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i32 %j
      %y = load float, ptr %other
      store float %y, ptr %mine
      ret void
    }"""
    assert lift(text, find_target("sm_80")).functions["reverse"].required_block == (4, 1, 1)
    result = samebits.run(text, np.arange(4, dtype="f4"), target="sm_80", grid=1, block=4)
    assert result.buffers[0].tolist() == [3, 2, 1, 0]


def test_a_kernel_reads_a_struct_that_is_passed_by_reference():
    text = """define amdgpu_kernel void @second(
        ptr addrspace(4) byref({ i8, float }) %s, ptr addrspace(1) %out) {
      %field = getelementptr i8, ptr addrspace(4) %s, i32 4
      %x = load float, ptr addrspace(4) %field
      store float %x, ptr addrspace(1) %out
      ret void
    }"""
    result = samebits.run(text, "7,2.5", np.zeros(1, "f4"), target="gfx942", grid=1, block=1)
    assert result.buffers[1].tolist() == [2.5]
