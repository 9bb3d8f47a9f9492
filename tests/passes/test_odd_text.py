"""Valid IR whose names or shape could mislead a pass that works on text."""

import pytest

import samebits
from samebits.ir.module import Module
from samebits.passes.type_names import with_distinct_type_names
from support.rewriting import assert_right

SHARED_NAMES = """\
T0 = type { half, half }
Tr = type { T0, T0, [2 x T0] }
@table = addrspace(1) global [1 x T0] [T0 zeroinitializer]
@outside = external addrspace(1) global T0, align 2
declare T0 @g(T0, ptr byval(Tr))
define half @f(ptr %p, half %0) {
e:
  %r = fdiv half 3.0, %0
  %whole = load T0, ptr %p
  %q = getelementptr inbounds Tr, ptr %p, i32 0, i32 1, i32 1
  store half %r, ptr %q
  %first = extractvalue T0 %whole, 0
  br label %next
next:
  %x = phi half [ %r, %e ]
  %all = phi { T0, T0, T0 } [ zeroinitializer, %e ]
  %y = call half @llvm.fma.f16(half %x, half %first, half noundef %r)
  ret half %y
}
"""


def test_a_type_is_told_from_a_value_of_the_same_name():
    text = SHARED_NAMES.replace("T0", "%0").replace("Tr", "%r")
    renamed = SHARED_NAMES.replace("T0", "%new.type.0").replace("Tr", "%new.type.1")
    assert with_distinct_type_names(text, "%new.") == renamed
    assert_right(text.replace("declare", ";"), "sm_90")


@pytest.mark.parametrize(
    ("statement", "callee"),
    [
        ("%r = tail call float (i32, ...) @g(i32 1, ptr @h)", "@g"),
        ('call void @"g"() ; @llvm.fma.f32(', "@g"),
        ('call void asm "@llvm.dbg.value(", ""()', ""),
        ('%"@llvm.fma.f32(" = call float %p(ptr @h)', ""),
        ("store ptr @g, ptr @h", ""),
    ],
)
def test_only_a_direct_call_has_a_callee(statement, callee):
    (function,) = Module(f"define void @f() {{\n{statement}\nret void\n}}").definitions
    assert function.statements[0].callee == callee


def test_a_name_makes_no_statement_a_debug_call():
    assert_right(
        'define half @f(half %a) {\n%r = fdiv half %a, 3.0\n%"@llvm.dbg." = fadd half %r, %r\n'
        'ret half %"@llvm.dbg."\n}',
        "gfx942",
    )


@pytest.mark.parametrize("predicate", ["eq", "ne"])
def test_a_reflected_branch_may_enter_a_loop_at_either_end(predicate):
    source = f"""\
@question = private constant [11 x i8] c"__CUDA_FTZ\\00"
declare i32 @__nvvm_reflect(ptr)
define float @f(float %x) {{
e:
  %answer = call i32 @__nvvm_reflect(ptr @question)
  %way = icmp {predicate} i32 %answer, 0
  br i1 %way, label %b, label %a
a:
  %p = phi float [ %x, %e ], [ %q, %b ]
  br i1 false, label %b, label %out
b:
  %r = phi float [ %x, %e ], [ %p, %a ]
  %q = fadd float %r, 2.0
  br label %a
out:
  ret float %p
}}"""
    assert_right(source, "sm_90")


def test_halves_are_carried_through_a_forced_tail_call_and_unreachable_code():
    source = """\
declare half @g(half)
define half @f(half %a) {
  %r = musttail call half @g(half %a)
  ret half %r
never:
  %own = fadd half %own, %a
  ret half %own
}"""
    assert "s_setpc_b64" in samebits.compile(source, "gfx700").text


def test_an_unknown_intrinsic_is_refused_after_a_forwarded_load():
    source = """\
declare float @llvm.unheard.of(float)
define float @f(float %a, ptr %p) {
  store float %a, ptr %p
  %b = load float, ptr %p
  %r = call float @llvm.unheard.of(float %b)
  ret float %r
}"""
    with pytest.raises(samebits.InputError, match="not an intrinsic"):
        samebits.compile(source, "sm_90")


def test_dead_code_does_not_reach_the_back_end_unrepaired():
    source = """\
define bfloat @f(bfloat %a, i1 %c, ptr %p) {
  %dead = call bfloat @llvm.canonicalize.bf16(bfloat %a)
  br i1 %c, label %more, label %end
more:
  store volatile i8 0, ptr %p
  %x = fadd bfloat %dead, %a
  %y = fmul bfloat %x, %x
  %z = fsub bfloat %y, %x
  %w = fdiv bfloat %z, %a
  %unused = fdiv bfloat %w, %z
  br label %end
end:
  ret bfloat %a
}"""
    assert "canonicalize" not in samebits.compile(source, "sm_75").ir.partition("}")[0]
