"""`check` on kernels: each freedom of the IR passes, and the nearest fault does not."""

import re

import numpy as np
import pytest

import samebits
from support.kernels import assembly, kernel, line_of

TARGETS = ["sm_90", "gfx942"]
PARAMETERS = "G %x, G %y, G %z"


def elementwise(target, operations, kind="float"):
    body = f"""
  %xi = getelementptr {kind}, G %x, i32 %i
  %yi = getelementptr {kind}, G %y, i32 %i
  %zi = getelementptr {kind}, G %z, i32 %i
  %p = load {kind}, G %xi
  %q = load {kind}, G %yi
  {operations}
  store {kind} %r, G %zi"""
    return kernel(target, body, PARAMETERS)


def check(ir, target, code=None, **options):
    options = {"block": 64, "grid": 8, **options}
    return samebits.check(ir, code or assembly(ir, target), target=target, **options).verdict


def against(target, source, other, kind="float"):
    """The verdict on the assembly of the operations `other`, held to those of `source`."""
    code = assembly(elementwise(target, other, kind), target)
    return check(elementwise(target, source, kind), target, code)


FUSED = "%r = call float @llvm.fma.f32(float %p, float %q, float %p)"
APART = "%m = fmul {0} float %p, %q\n%r = fadd {0} float %m, %p"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("flag", "word"), [("contract", "tested"), ("", "refuted")])
def test_fusion_passes_only_where_the_ir_allows_it(target, flag, word):
    assert against(target, APART.format(flag), FUSED).word == word
    assert against(target, APART.format(flag), APART.format("")).word == "tested"


@pytest.mark.parametrize(("flag", "word"), [("contract", "tested"), ("", "refuted")])
def test_what_ptxas_may_fuse_is_held_to_the_ir(flag, word):
    loose = assembly(elementwise("sm_90", APART.format("")), "sm_90").replace(".rn.f32", ".f32")
    assert check(elementwise("sm_90", APART.format(flag)), "sm_90", loose).word == word


EXACT_ROOT = "%r = call float @llvm.nvvm.sqrt.rn.f(float %p)"
ROUGH_ROOT = EXACT_ROOT.replace("rn", "approx")


@pytest.mark.parametrize(
    ("source", "other", "word"),
    [
        (ROUGH_ROOT, ROUGH_ROOT, "tested"),
        (ROUGH_ROOT, EXACT_ROOT, "tested"),
        (EXACT_ROOT, ROUGH_ROOT, "refuted"),
    ],
)
def test_an_approximation_may_not_stand_for_an_exact_operation(source, other, word):
    assert against("sm_90", source, other).word == word


def test_an_approximation_does_not_hide_a_wrong_rounding_after_it():
    operations = """%w = fpext half %p to float
  %e = call float @llvm.nvvm.ex2.approx.f32(float %w)
  %r = fptrunc float %e to half"""
    ir = elementwise("sm_90", operations, "half")
    wrong = assembly(ir, "sm_90").replace("cvt.rn.f16", "cvt.rz.f16")
    verdict = check(ir, "sm_90", wrong)
    assert f"line {line_of(wrong, 'cvt.rz')} of the assembly" in verdict.reason


def test_an_instruction_that_both_sides_use_leaves_no_room_for_a_reordered_sum():
    roots = (
        f"{ROUGH_ROOT.replace('%r', '%a')}\n{ROUGH_ROOT.replace('%r', '%b2').replace('%p', '%q')}"
    )
    source = f"{roots}\n%s = fadd float %a, %b2\n%r = fadd float %s, %a"
    other = f"{roots}\n%s = fadd float %a, %a\n%r = fadd float %s, %b2"
    assert against("sm_90", source, source).word == "tested"
    assert against("sm_90", source, other).word == "refuted"


def test_a_flushing_approximation_passes_where_the_sum_hides_the_flush():
    source = """%e = call float @llvm.nvvm.ex2.approx.f32(float %p)
  %f = call float @llvm.nvvm.ex2.approx.f32(float %q)
  %s = fadd float %e, 1.0
  %u = fadd float %f, -2.0
  %r = fmul float %s, %u"""
    assert against("sm_90", source, source.replace("approx.", "approx.ftz.")).word == "tested"
    assert against("sm_90", source, source.replace("1.0", "1.5")).word == "refuted"


def test_an_expansion_passes_within_the_bound_of_the_irs_function():
    source = "%r = call float @llvm.exp2.f32(float %p)"
    assert against("gfx942", source, source).word == "tested"
    off = "%e = call float @llvm.exp2.f32(float %p)\n%r = fmul float %e, 0x3FF0001000000000"
    assert against("gfx942", source, off).word == "refuted"


@pytest.mark.parametrize(("flag", "word"), [("nsz", "tested"), ("", "refuted")])
def test_the_sign_of_zero_counts_unless_the_ir_waives_it(flag, word):
    assert (
        against("gfx942", f"%r = fsub {flag} float 0.0, %p", "%r = fmul float %p, -1.0").word
        == word
    )


def test_a_nan_must_keep_its_bits_only_where_the_ir_moves_it():
    copied, multiplied = (
        "%r = bitcast float %p to float",
        "%r = call float @llvm.canonicalize.f32(float %p)",
    )
    assert against("sm_90", multiplied, multiplied).word == "tested"
    assert against("sm_90", copied, multiplied).word == "refuted"


def test_poison_matches_anything():
    ignoring = """
  %c = fcmp uno float %p, 0.0
  %s = fadd float %p, 1.0
  %r = select i1 %c, float 7.0, float %s"""
    assert against("sm_90", "%r = fadd nnan float %p, 1.0", ignoring).word == "tested"
    assert against("sm_90", "%r = fadd float %p, 1.0", ignoring).word == "refuted"


@pytest.mark.parametrize(
    ("flag", "last", "word"),
    [
        ("reassoc nsz", "fadd", "tested"),
        ("", "fadd", "refuted"),
        ("reassoc nsz", "fsub", "refuted"),
    ],
)
def test_fast_math_licenses_algebra_but_no_other_function(flag, last, word):
    source = f"%s = fadd {flag} float %p, %q\n%r = fadd {flag} float %s, 3.0"
    other = f"%s = fadd float %p, 3.0\n%r = {last} float %s, %q"
    assert against("sm_90", source, other).word == word


@pytest.mark.parametrize("target", TARGETS)
def test_a_difference_has_its_element_thread_instruction_and_replays(target):
    operations = "%m = fmul float %p, %q\n%s = {} float %m, %q\n%r = fmul float %s, %p"
    ir, wrong = (elementwise(target, operations.format(each)) for each in ("fadd", "fsub"))
    code = assembly(wrong, target)
    verdict = check(ir, target, code)
    example = verdict.counterexample
    assert "argument 3[0] differs, in thread (0, 0, 0) of block (0, 0, 0)" in verdict.reason
    assert [step.line for step in example.source_steps] == [line_of(ir, "fadd")]
    assert "sub" in code.splitlines()[example.target_steps[0].line - 1]
    x, y = (np.uint32([value.bits]) for value in example.inputs)
    for text, [value] in ((ir, example.source), (code, example.target)):
        outcome = samebits.run(text, x, y, np.uint32([0]), grid=1, block=1, target=target)
        assert outcome.buffers[2].tolist() == [value.bits]


GUARDED = """
  %inside = icmp {} i32 %i, %n
  br i1 %inside, label %work, label %end
work:
  %at = getelementptr float, G %x, i32 %i
  %v = load float, G %at
  %w = fmul float %v, 3.0
  %is_magic = icmp eq i32 %n, 123
  br i1 %is_magic, label %rare, label %keep
rare:
  %u = fadd float %w, 1.0
  store float %u, G %at
  br label %end
keep:
  store float %w, G %at
  br label %end
end:"""


def guarded(target, comparison="slt"):
    return kernel(target, GUARDED.format(comparison), "G %x, i32 %n")


@pytest.mark.parametrize("target", TARGETS)
def test_a_bound_that_is_off_by_one_is_refuted(target):
    assert check(guarded(target), target).word == "tested"
    assert (
        check(guarded(target), target, assembly(guarded(target, "sle"), target)).word == "refuted"
    )


def test_coverage_names_the_code_that_no_input_reached():
    ir = guarded("sm_90")
    missed = f"reached 1 of 2 floating-point instructions (50%); not line {line_of(ir, 'fadd')}"
    assert missed in check(ir, "sm_90", effort="quick").notes
    assert "reached 2 of 2" in str(check(ir, "sm_90", arguments=[np.ones(123, np.float32), 123]))


def test_a_kernel_that_stored_nothing_is_unknown():
    verdict = check(guarded("sm_90"), "sm_90", arguments=[np.ones(1, np.float32), 0])
    assert (verdict.word, "stored" in verdict.reason) == ("unknown", True)


def test_a_kernel_that_faults_on_every_launch_is_unknown():
    ir = kernel("sm_90", "%at = getelementptr i32, G %x, i32 -1\nstore i32 0, G %at")
    assert "out of bounds" in check(ir, "sm_90").reason


def test_a_gather_gets_indices_that_stay_in_bounds():
    body = """
  %xi = getelementptr i32, G %x, i32 %i
  %index = load i32, G %xi
  %from = getelementptr float, G %y, i32 %index
  %v = load float, G %from
  %w = fmul float %v, 3.0
  %to = getelementptr float, G %z, i32 %i
  store float %w, G %to"""
    assert check(kernel("sm_90", body, f"{PARAMETERS}, i32 %n"), "sm_90").word == "tested"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("kind", "add", "subtract"), [("i32", "add", "sub"), ("float", "fadd", "fsub")]
)
def test_a_reduction_by_atomics(target, kind, add, subtract):
    body = f"""
  %inside = icmp slt i32 %i, %n
  br i1 %inside, label %work, label %end
work:
  %at = getelementptr {kind}, G %x, i32 %i
  %v = load {kind}, G %at
  %old = atomicrmw {add} G %y, {kind} %v monotonic
  br label %end
end:"""
    ir, wrong = (
        kernel(target, text, "G %x, G %y, i32 %n")
        for text in (body, body.replace(f"{add} G", f"{subtract} G"))
    )
    assert check(ir, target, grid=2).word == "tested"
    assert check(ir, target, assembly(wrong, target), grid=2).word == "refuted"


def test_a_sum_that_a_loop_carries_may_be_any_nan():
    body = """
  br label %loop
loop:
  %k = phi i32 [0, %entry], [%next, %add]
  %sum = phi float [0.0, %entry], [%more, %add]
  %done = icmp eq i32 %k, 4
  br i1 %done, label %end, label %add
add:
  %at = getelementptr [4 x float], G %x, i32 %i, i32 %k
  %v = load float, G %at
  %more = fadd float %sum, %v
  %next = add i32 %k, 1
  br label %loop
end:
  %to = getelementptr float, G %y, i32 %i
  store float %sum, G %to"""
    assert check(kernel("sm_90", body), "sm_90").word == "tested"


@pytest.mark.parametrize("target", TARGETS)
def test_a_threshold_is_tried_at_its_very_value(target):
    operations = "%c = fcmp {} float %p, 20.25\n%r = select i1 %c, float %p, float %q"
    assert against(target, operations.format("ogt"), operations.format("oge")).word == "refuted"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("slt i32 %i, %n", "slt i32 %i, %m"),
        ("slt i32 %i, %n", "ult i32 %i, %n"),
        ("eq i32 %m, 3", "eq i32 %m, 5"),
        ("slt i32 %t, 2000", "ne i32 %t, 700"),
        ("sge i32 %b, 0", "slt i32 %b, 100"),
    ],
)
def test_the_integers_the_block_and_the_grid_all_vary(right, wrong):
    body = """
  %c = icmp {}
  %v = zext i1 %c to i32
  %at = getelementptr [1024 x i32], G %x, i32 0, i32 %i
  store i32 %v, G %at"""
    ir, other = (kernel("sm_90", body.format(c), "G %x, i32 %n, i32 %m") for c in (right, wrong))
    assert check(ir, "sm_90", grid=None, block=None).word == "tested"
    assert check(ir, "sm_90", assembly(other, "sm_90"), grid=None, block=None).word == "refuted"


@pytest.mark.parametrize("target", TARGETS)
def test_a_dropped_or_moved_barrier_is_refuted_though_no_value_shows_it(target):
    body = """
  %mine = getelementptr i32, ptr addrspace(3) @s, i32 %t
  store volatile i32 %t, ptr addrspace(3) %mine
  $barrier
  %other = xor i32 %t, 64
  %theirs = getelementptr i32, ptr addrspace(3) @s, i32 %other
  %v = load volatile i32, ptr addrspace(3) %theirs
  %to = getelementptr i32, G %x, i32 %t
  store i32 %v, G %to"""
    shared = "@s = internal addrspace(3) global [128 x i32] undef"
    ir, bare = kernel(target, body, before=shared), body.replace("$barrier", "")
    assert check(ir, target, grid=1, block=128).word == "tested"
    for wrong in (bare, bare.replace("%to =", "$barrier\n%to =")):
        code = assembly(kernel(target, wrong, before=shared), target)
        assert "barrier is missing" in check(ir, target, code, grid=1, block=128).reason


def test_a_large_grid_is_sampled_at_both_ends():
    body = """
  %at = getelementptr i32, G %x, i32 %t
  %last = icmp eq i32 %b, 99999
  br i1 %last, label %work, label %end
work:
  store i32 {}, G %at
  br label %end
end:"""
    ir, wrong = (kernel("sm_90", body.format(value)) for value in (1, 2))
    assert "64 of its blocks" in str(check(ir, "sm_90", grid=100_000))
    assert (
        "block (99999, 0, 0)" in check(ir, "sm_90", assembly(wrong, "sm_90"), grid=100_000).reason
    )


def test_a_coarse_instruction_may_not_stand_for_a_library_function():
    library, coarse = (
        f"%r = call float @llvm.{name}(float %p)" for name in ("sin.f32", "nvvm.sin.approx.f")
    )
    assert against("sm_90", library, coarse).word == "refuted"
    assert against("sm_90", coarse, coarse).word == "tested"


def test_a_division_that_fails_on_huge_divisors_is_found_behind_an_exponential():
    sigmoid = """%e = call float @llvm.nvvm.ex2.approx.f32(float %p)
  %d = fadd float %e, 1.0
  %r = call float @llvm.nvvm.div.full(float %q, float %d)"""
    assert against("sm_90", sigmoid, sigmoid.replace("div.full", "div.approx.f")).word == "refuted"


@pytest.mark.parametrize(("flag", "word"), [("contract", "tested"), ("", "refuted")])
def test_ptxas_may_fuse_an_approximate_division(flag, word):
    operations = (
        "%d = call float @llvm.nvvm.div.full(float %p, float %q)\n%r = fadd {} float %d, -1.0"
    )
    loose = assembly(elementwise("sm_90", operations.format("")), "sm_90").replace(".rn.", ".")
    assert check(elementwise("sm_90", operations.format(flag)), "sm_90", loose).word == word


@pytest.mark.parametrize(("promise", "word"), [("noalias", "tested"), ("", "refuted")])
def test_a_load_may_pass_a_store_only_where_the_pointers_cannot_be_equal(promise, word):
    places = "%xi = getelementptr i32, G %x, i32 %i\n%yi = getelementptr i32, G %y, i32 %i\n"
    store, load, last = "store i32 %i, G %xi\n", "%v = load i32, G %yi\n", "%w = add i32 %v, 1\n"
    in_order, moved = (
        kernel("sm_90", f"{places}{middle}{last}store i32 %w, G %yi", f"G {promise} %x, G %y")
        for middle in (store + load, load + store)
    )
    verdict = check(in_order, "sm_90", assembly(moved, "sm_90"))
    assert verdict.word == word
    assert ("argument 2 is the same buffer as argument 1" in str(verdict)) == (word == "refuted")


def test_a_float_argument_is_tried_at_its_edges():
    body = "%xi = getelementptr float, G %x, i32 %i\n{}\nstore float %r, G %xi"
    right, wrong = (
        kernel("sm_90", body.format(f"%r = call float @llvm.{call}"), "G %x, float %s")
        for call in ("fabs.f32(float %s)", "arithmetic.fence.f32(float %s)")
    )
    assert check(right, "sm_90", assembly(wrong, "sm_90")).word == "refuted"


def test_two_vendors_run_a_kernel_of_one_thread_and_may_differ_in_nans():
    source = """define ptx_kernel void @k(ptr addrspace(1) %p) {
      %x = load half, ptr addrspace(1) %p
      %r = fsub half %x, 0xH7C00
      store half %r, ptr addrspace(1) %p
      ret void
    }"""
    verdict = samebits.check(source, target=["sm_90", "gfx942"], reproducible=True).verdict
    assert "--grid 1 --block 1" in str(verdict)
    assert verdict.word == "tested"


@pytest.mark.parametrize(
    ("test", "slip"),
    [
        ("icmp ult i32 %j, %n", "icmp ule i32 %j, %n"),
        ("icmp ult i32 %j, %n", "icmp slt i32 %j, %n"),
        ("icmp ult i32 1000000, %n", "icmp eq i32 -1, %n"),
    ],
)
def test_indices_and_integer_arguments_are_tried_at_their_edges(test, slip):
    body = """%xi = getelementptr i32, G %x, i32 %i
  %j = load i32, G %xi
  %inside = {}
  %safe = and i32 %j, 255
  %yj = getelementptr i32, G %y, i32 %safe
  %v = load i32, G %yj
  %r = select i1 %inside, i32 %v, i32 0
  store i32 %r, G %xi"""
    right, wrong = (kernel("sm_90", body.format(c), "G %x, G %y, i32 %n") for c in (test, slip))
    assert check(right, "sm_90", assembly(wrong, "sm_90")).word == "refuted"


def test_an_address_must_carry_into_its_high_word():
    ir = elementwise("gfx803", "%r = fadd float %p, %q")
    right = assembly(ir, "gfx803")
    wrong = re.sub(r"v_addc_u32_e32 (v\d+), vcc, (.*), vcc", r"v_add_u32_e32 \1, vcc, \2", right)
    assert [check(ir, "gfx803", code).word for code in (right, wrong)] == ["tested", "refuted"]


def test_an_atomic_sum_may_be_any_nan_and_in_any_order():
    body = """%xi = getelementptr <2 x bfloat>, G %x, i32 %i
  %yi = getelementptr <2 x bfloat>, G %y, i32 %t
  %v = load <2 x bfloat>, G %xi
  %old = atomicrmw fadd G %yi, <2 x bfloat> %v monotonic"""
    ir = kernel("gfx90a", body)
    assert [check(ir, "gfx90a", grid=grid).word for grid in (1, 3)] == ["tested"] * 2
    wrong = assembly(ir.replace("fadd", "fsub"), "gfx90a")
    assert check(ir, "gfx90a", wrong, grid=1).word == "refuted"


@pytest.mark.parametrize(("bit", "word"), [(1, "tested"), (0, "refuted")])
def test_f16_may_saturate_only_where_the_ir_sets_that_mode(bit, word):
    operations = "call void @llvm.amdgcn.s.setreg(i32 1473, i32 {})\n%r = fmul half %p, %q"
    assert against("gfx942", operations.format(bit), operations.format(1), "half").word == word


def test_a_widened_nan_may_still_signal():
    operations = """%w = fpext bfloat %p to float
  %m = call float @llvm.maxnum.f32(float %w, float {})
  %r = fptrunc float %m to bfloat"""
    source = operations.format("10.0")
    shifted = source.replace(
        "%w = fpext bfloat %p to float",
        """%bits = bitcast bfloat %p to i16
  %low = zext i16 %bits to i32
  %high = shl i32 %low, 16
  %w = bitcast i32 %high to float""",
    )
    code = assembly(elementwise("gfx942", shifted, "bfloat"), "gfx942")
    code = re.sub(r"\tv_max_f32_e32 (v\d+), \1, \1\n", "", code)  # It would quiet the NaN.
    assert check(elementwise("gfx942", source, "bfloat"), "gfx942", code).word == "tested"
    assert against("gfx942", source, operations.format("12.0"), "bfloat").word == "refuted"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "variable",
    [
        "external addrspace(4) constant [2 x float]",
        "addrspace(4) externally_initialized constant [2 x float] zeroinitializer",
    ],
)
def test_a_variable_that_the_host_sets_is_an_input(target, variable):
    scaled = """%at = getelementptr float, ptr addrspace(4) @c, i32 {}
  %c = load float, ptr addrspace(4) %at
  %r = fmul float %p, %c"""
    ir, other = (elementwise(target, scaled.format(n)) + f"@c = {variable}" for n in (1, 0))
    assert check(ir, target).word == "tested"
    assert check(ir, target, assembly(other, target)).word == "refuted"


def test_a_register_that_is_never_set_does_not_pass_for_zero():
    ir = kernel("gfx942", "%at = getelementptr i32, G %x, i32 %i\nstore i32 0, G %at")
    code, count = re.subn(r"v_mov_b32_e32 v\d+, 0\n", "\n", assembly(ir, "gfx942"))
    assert count
    assert check(ir, "gfx942", code).word == "refuted"


def test_an_operation_that_is_folded_away_may_leave_a_nan_signaling():
    twice = """%m = call float @llvm.maxnum.f32(float %p, float %p)
  %r = call float @llvm.maxnum.f32(float %m, float 1.0)"""
    once = '%r = call float asm "v_max_f32 $0, 1.0, $1", "=v,v"(float %p)'
    assert against("gfx942", twice, once).word != "refuted"


@pytest.mark.parametrize(
    ("source", "is_free"), [("%r = freeze i32 undef", True), ("%r = and i32 undef, 1", False)]
)
def test_an_undefined_element_may_hold_anything(source, is_free):
    assert (against("sm_90", source, "%r = add i32 %p, %q", "i32").word == "tested") == is_free


@pytest.mark.parametrize(("scale", "word"), [("3.0", "tested"), ("5.0", "refuted")])
def test_poison_that_inline_ptx_stores_may_be_anything(scale, word):
    body = """
  %at = getelementptr float, G %x, i32 %i
  %p = load float, G %at
  %n = fptosi float %p to i8
  %f = sitofp i8 %n to float
  %r = fmul float %f, SCALE
  call void asm sideeffect "st.global.b32 [$1], $0;", "f,l"(float %r, G %at)"""
    ir, other = (kernel("sm_90", body.replace("SCALE", each)) for each in ("3.0", scale))
    assert check(ir, "sm_90", assembly(other, "sm_90"), grid=1, block=64).word == word


def test_a_buffer_that_is_only_widened_from_bf16_holds_ordinary_floats():
    body = """
  %xi = getelementptr bfloat, G %x, i32 %i
  %zi = getelementptr float, G %z, i32 %i
  %p = load bfloat, G %xi
  %w = fpext bfloat %p to float
  %r = call fast float @llvm.sqrt.f32(float %w)
  store float %r, G %zi"""
    # The bare instruction flushes, which the flags license only for unusual inputs.
    assert check(kernel("gfx942", body, PARAMETERS), "gfx942").word == "tested"
