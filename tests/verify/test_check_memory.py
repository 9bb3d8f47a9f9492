"""`check` on functions that use memory: which accesses, in what order, and for which pointers."""

import re

import pytest

import samebits
from benchmarks.hunt.compilers import through_llc
from samebits.verify.verdicts import Refuted

TARGETS = ("sm_90", "gfx942")
SECOND = "%p1 = getelementptr i32, ptr %p, i32 1; %q1 = getelementptr i32, ptr %q, i32 1"
GUARDED = "%c = icmp ne i32 %n, 0; br i1 %c, label %yes, label %no; yes:; {}; br label %no; no:"
IF_NULL = "%c = icmp eq ptr %p, null; br i1 %c, label %no, label %yes; no:; ret i32 {}; yes:"
EITHER = "%c = icmp eq i32 %n, 77; %at = select i1 %c, ptr {}, ptr %p; store i32 1, ptr %at"
WALK = """br label %top; top:
%at = phi ptr [%p, %0], [%next, %top]; %s = phi i32 [0, %0], [%t, %top]
%in = getelementptr i8, ptr %at, i32 8; %v = load i32, ptr %in; %t = {} i32 %s, %v
%next = load ptr, ptr %at; %c = icmp eq ptr %next, null; br i1 %c, label %end, label %top
end:; ret i32 %t"""
FILL = """br label %top; top:; %i = phi i32 [0, %0], [%j, %top]; %late = icmp ugt i32 %i, 9
%v = select i1 %late, i32 {}, i32 7; %at = getelementptr i32, ptr %p, i32 %i; store i32 %v, ptr %at
%j = add i32 %i, 1; %more = icmp slt i32 %j, %n; br i1 %more, label %top, label %end; end:"""

# The IR, other IR whose code is wrong for it, and a word of the refutation.
FAULTS = {
    "an overwritten volatile store is dropped": (
        "store volatile i32 1, ptr %p; store volatile i32 %n, ptr %p",
        "store volatile i32 %n, ptr %p",
        "",
    ),
    "an overwritten volatile store has another value": (
        "store volatile i32 1, ptr %p; store volatile i32 %n, ptr %p",
        "store volatile i32 2, ptr %p; store volatile i32 %n, ptr %p",
        "",
    ),
    "a volatile store under a plain one is dropped": (
        "store volatile i32 1, ptr %p; store i32 %n, ptr %p",
        "store i32 %n, ptr %p",
        "",
    ),
    "a conditional volatile store is dropped": (
        GUARDED.format("store volatile i32 1, ptr %p") + "; store volatile i32 2, ptr %p",
        "store volatile i32 2, ptr %p",
        "",
    ),
    "two volatile loads become one": (
        "%a = load volatile i32, ptr %p; %b = load volatile i32, ptr %p; ret i32 %b",
        "%b = load volatile i32, ptr %p; ret i32 %b",
        "volatile",
    ),
    "volatile stores change places": (
        "store volatile i32 1, ptr %p; store volatile i32 1, ptr %p1",
        "store volatile i32 1, ptr %p1; store volatile i32 1, ptr %p",
        "order",
    ),
    "a neighbour is written back": (
        "store i32 %n, ptr %p",
        "store i32 %n, ptr %p; %old = load volatile i32, ptr %p1; store volatile i32 %old, ptr %p1",
        "leaves alone",
    ),
    "a load leaves its guard": (
        GUARDED.format("%v = load i32, ptr %p; store i32 %v, ptr %q"),
        "%v = load volatile i32, ptr %p;" + GUARDED.format("store i32 %v, ptr %q"),
        "may be no memory",
    ),
    "the result for a null pointer differs": (
        IF_NULL.format(1) + "; %v = load i32, ptr %p; ret i32 %v",
        IF_NULL.format(2) + "; %v = load i32, ptr %p; ret i32 %v",
        "%p null",
    ),
    "a load passes a store that can overlap it": (
        "store i32 %n, ptr %p; %v = load i32, ptr %q1; ret i32 %v",
        "%v = load i32, ptr %q1; store i32 %n, ptr %p; ret i32 %v",
        "%q at %p-4",
    ),
    "a load passes a store to a variable": (
        "store i32 %n, ptr addrspace(1) @g; %v = load i32, ptr %p; ret i32 %v",
        "%v = load i32, ptr %p; store i32 %n, ptr addrspace(1) @g; ret i32 %v",
        "equal to @g",
    ),
    "a variable is written that the IR leaves alone": (
        "ret i32 %n",
        "store i32 %n, ptr addrspace(1) @g; ret i32 %n",
        "writes to g",
    ),
    "a loaded pointer is followed to another place": (
        "%r = load ptr, ptr %p; %v = load i32, ptr %r; ret i32 %v",
        "%r = load ptr, ptr %p; %s = getelementptr i8, ptr %r, i32 4; %v = load i32, ptr %s"
        "; ret i32 %v",
        "",
    ),
    "a negative index loses its sign": (
        "%at = getelementptr i32, ptr %p, i32 %n; %v = load i32, ptr %at; ret i32 %v",
        "%w = zext i32 %n to i64; %at = getelementptr i32, ptr %p, i64 %w; %v = load i32, ptr %at"
        "; ret i32 %v",
        "",
    ),
    "the second of two pointers is another": (EITHER.format("%q"), EITHER.format("%q1"), ""),
    "a trap is dropped": (GUARDED.format("call void @llvm.trap()"), "ret i32 0", "traps"),
    "a wait for a flag is dropped": (
        "br label %top; top:; %v = load volatile i32, ptr %p; %c = icmp eq i32 %v, 0"
        "; br i1 %c, label %top, label %end; end:",
        "ret i32 0",
        "volatile",
    ),
    "a list is summed wrongly": (WALK.format("add"), WALK.format("xor"), ""),
    "a late turn stores another value": (FILL.format(7), FILL.format(8), ""),
}


def module(body):
    body = f"{SECOND}; {body}" + "; ret i32 0" * ("ret" not in body.rpartition(";")[2])
    header = "@g = addrspace(1) global i32 0\ndefine i32 @f(ptr %p, ptr %q, i32 %n) {"
    return "\n".join([header, *body.split(";"), "}"])


def verdict(source, compiled, target):
    assembly = through_llc(module(compiled), target)
    return samebits.check(module(source), assembly, target=target, effort="quick").verdict


@pytest.mark.parametrize("fault", FAULTS)
def test_the_fault_is_refuted_and_the_right_code_is_not(tool, fault):
    tool("llc-22")
    source, wrong, words = FAULTS[fault]
    for target in TARGETS:
        assert verdict(source, source, target).exit_status == 0
        found = verdict(source, wrong, target)
        assert isinstance(found, Refuted)
        assert words in found.reason


def test_ptxas_may_drop_a_store_that_is_not_marked_volatile(tool):
    tool("llc-22")
    marked, plain = "store volatile i32 1, ptr %p", "store i32 1, ptr %p"
    assert isinstance(verdict(marked, plain, "sm_90"), Refuted)
    assert verdict(plain, marked, "sm_90").exit_status == 0


def test_a_load_may_leave_its_guard_where_the_memory_is_promised(tool):
    tool("llc-22")
    source, hoisted, _ = FAULTS["a load leaves its guard"]
    promised = module(source).replace("(ptr %p", "(ptr dereferenceable(4) %p")
    assert samebits.check(promised, through_llc(module(hoisted), "gfx942")).exit_status == 0


def test_an_address_needs_its_carry(tool):
    tool("llc-22")
    source = module(
        "%v = load i32, ptr %p; %w = load i32, ptr %p1; %s = sub i32 %v, %w; ret i32 %s"
    )
    source = source.replace("ptr %p, i32 1", "ptr %p, i32 4")
    right = through_llc(source, "gfx803")
    wrong = re.sub(r"v_addc_u32_e32 (v\d+), vcc, 0, (v\d+), vcc", r"v_mov_b32_e32 \1, \2", right)
    assert samebits.check(source, right).exit_status == 0
    assert isinstance(samebits.check(source, wrong).verdict, Refuted)


def test_a_variable_that_points_outside_the_module_stops_only_its_users():
    source = """
        @outside = external global [0 x i32]
        @table = constant ptr @outside
        define ptr @user() {
          %r = load ptr, ptr @table
          ret ptr %r
        }
        define i32 @other(i32 %n) {
          ret i32 %n
        }
    """
    assert samebits.run(source, 5, function="other").bits == 5
    with pytest.raises(samebits.errors.Unsupported, match="@outside"):
        samebits.run(source, function="user")


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_a_variable_of_another_module_is_an_input(target):
    ir = """@e = external addrspace(1) global [4 x i32]
define i32 @f() {
  %v = load i32, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @e, i32 1)
  ret i32 %v
}"""
    other = samebits.compile(ir.replace("i32 1)", "i32 2)"), target=target).text
    assert samebits.check(ir, target=target).verdict.word == "proved"
    assert samebits.check(ir, other, target=target).verdict.word == "refuted"
    with pytest.raises(samebits.Unsupported, match="not in this module"):
        samebits.run(ir)
