"""`check` on device functions: what it refutes, what it accepts, and what it says."""

import json

import pytest

import samebits
from benchmarks.hunt.compilers import through_llc
from samebits.cli.main import main
from samebits.errors import InputError
from samebits.machine import gpu
from samebits.verify.verdicts import Licensed, Proved, Refuted, Tested, Unknown, Unsupported
from support.cards import SimulatedCard
from support.compiling import DATA, MULTIPLY_ADD, case
from support.llvm_ir import function

CASES = sorted(path.name for path in (DATA / "cases").iterdir())


def cases_of(*kinds):
    return [name for name in CASES if case(name)[1]["kind"] in kinds]


def check_case(name):
    source, facts = case(name)
    (wrong,) = source.parent.glob("wrong.*")
    return samebits.check(source, wrong, target=facts["target"]).verdict


def ptx(*instructions, parameters=3):
    """`f` with f32 parameters in %a, %b and %c, which returns %r. The body starts on line 8."""
    names = "abc"[:parameters]
    declared = ", ".join(f".param .b32 p{name}" for name in names)
    loads = " ".join(f"ld.param.b32 %{name}, [p{name}];" for name in names)
    head = ".version 8.0\n.target sm_90\n.address_size 64\n"
    head += (
        f".visible .func (.param .b32 out) f({declared})\n{{\n.reg .b32 %a, %b, %c, %t, %u, %r;\n"
    )
    return head + "\n".join([loads, *instructions, "st.param.b32 [out], %r;", "ret;", "}\n"])


def amdgcn(*instructions):
    """`f` for gfx942. The body starts on line 4."""
    head = '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n.type f,@function\nf:\n'
    return head + "\n".join([*instructions, "s_setpc_b64 s[30:31]\n"])


def floats(body, count=3):
    return function("float", ["float"] * count, body)


STRICT = MULTIPLY_ADD.replace(" contract", "")
APART = ptx("mul.rn.f32 %t, %a, %b;", "add.rn.f32 %r, %t, %c;")
FUSED = ptx("fma.rn.f32 %r, %a, %b, %c;")
OPEN = APART.replace(".rn", "")


@pytest.mark.parametrize("name", cases_of("wrong-code"))
def test_wrong_code_is_refuted_with_an_input_that_shows_it(name):
    verdict = check_case(name)
    assert isinstance(verdict, Refuted)
    source, facts = case(name)
    lanes = {}
    for value in verdict.counterexample.inputs:
        lanes.setdefault(value.name.partition("[")[0], []).append(value.hex)
    arguments = [",".join(each) for each in lanes.values()]
    right = samebits.run(source, *arguments, target=facts["target"]).bits
    wrong = sum(v.bits << n * v.width for n, v in enumerate(verdict.counterexample.target))
    assert right != wrong
    assert verdict.target_instruction.line > 0


@pytest.mark.parametrize("name", cases_of("contraction", "missed"))
def test_what_the_ir_allows_is_proved(name):
    assert isinstance(check_case(name), Proved)


@pytest.mark.parametrize(
    ("source", "assembly", "fp_contract", "holds"),
    [
        (STRICT, APART, "on", True),
        (STRICT, FUSED, "on", False),
        (STRICT, OPEN, "on", False),
        (STRICT, FUSED, "fast", True),
        (MULTIPLY_ADD, FUSED, "on", True),
        (MULTIPLY_ADD, OPEN, "on", True),
        (MULTIPLY_ADD, FUSED, "off", False),
    ],
)
def test_fusion_needs_permission(source, assembly, fp_contract, holds):
    verdict = samebits.check(source, assembly, fp_contract=fp_contract).verdict
    assert isinstance(verdict, Proved if holds else Refuted)


@pytest.mark.parametrize(("flag", "holds"), [("contract", True), ("", False)])
def test_a_doubling_may_be_fused_through_a_negation_and_a_select(flag, holds):
    source = floats(
        f"%d = fadd {flag} float %a, %a; %n = fneg float %d; %l = fcmp olt float %b, %c;"
        "%s = select i1 %l, float %n, float %d; %r = fadd contract float %s, %b"
    )
    assembly = ptx(
        "xor.b32 %t, %a, 0x80000000; .reg .pred %p; setp.lt.f32 %p, %b, %c;",
        "selp.b32 %u, %t, %a, %p; fma.rn.f32 %r, %u, 0f40000000, %b;",
    )
    assert samebits.check(source, assembly, effort="quick").exit_status == (not holds)


MEMBERS = "%p = alloca {float, float}; %q = getelementptr float, ptr %p, i32 1; "


@pytest.mark.parametrize(
    ("way", "holds"),
    [
        ("%t = select i1 true, float %m, float %c", True),
        ("%t = select i1 false, float %m, float %c", False),
        ("br i1 1, label %n, label %o; o:; br label %n; n:; %t = phi float [%m,%0], [%c,%o]", True),
        ("br label %n; n:; %t = phi float [%m, %0]", True),
        ("%p = alloca float; store float %m, ptr %p; %t = load float, ptr %p", True),
        ("%w = bitcast float %m to i32; %t = bitcast i32 %w to float", True),
        ("%w = bitcast float %m to i32; %x = or i32 %w, 1; %t = bitcast i32 %x to float", False),
        (MEMBERS + "store float %m, ptr %q; %t = load float, ptr %q", True),
        (
            MEMBERS + "store float %m, ptr %q; store float %a, ptr %p; %t = load float, ptr %p",
            False,
        ),
        ("%p = alloca float; store float %m, ptr %p; %t = load volatile float, ptr %p", False),
        (
            "%p = alloca float; store float %m, ptr %p; store float %a, ptr %p"
            "; %t = load float, ptr %p",
            False,
        ),
    ],
)
def test_a_product_may_be_fused_through_a_phi_or_a_stack_slot(way, holds):
    source = floats(f"%m = fmul contract float %a, %b; {way}; %r = fadd contract float %t, %c")
    assert isinstance(samebits.check(source, FUSED).verdict, Proved if holds else Refuted)


def test_a_fusion_that_is_left_to_ptxas_is_named():
    assert "ptxas may fuse the mul.f32 of line 8" in samebits.check(STRICT, OPEN).verdict.reason


def test_a_fusion_that_is_not_the_fault_is_not_named():
    wrong_sign = samebits.check(MULTIPLY_ADD, OPEN.replace("add.f32", "sub.f32")).verdict
    assert isinstance(wrong_sign, Refuted)
    assert "ptxas" not in wrong_sign.reason


def test_the_first_wrong_instruction_is_named():
    source = floats("%s = fadd float %a, %b; %t = fsub float %s, %c; %r = fmul float %t, %a")
    for second, blamed in (("sub.rn.f32 %u, %c, %t;", 9), ("sub.rz.f32 %u, %t, %c;", 9)):
        assembly = ptx("add.rn.f32 %t, %a, %b;", second, "mul.rn.f32 %r, %u, %a;")
        verdict = samebits.check(source, assembly).verdict
        assert verdict.target_instruction.line == blamed
        assert verdict.source_instruction.text == "%t = fsub float %s, %c"


def test_a_difference_in_a_nan_alone_is_called_so():
    source = floats("%r = fneg float %a", 1)
    assert "NaN" in samebits.check(source, ptx("neg.f32 %r, %a;", parameters=1)).verdict.reason
    flushing = samebits.check(source, ptx("neg.ftz.f32 %r, %a;", parameters=1)).verdict
    assert "NaN" not in flushing.reason
    exact = ptx("xor.b32 %r, %a, 0x80000000;", parameters=1)
    assert isinstance(samebits.check(source, exact).verdict, Proved)


@pytest.mark.parametrize(
    ("division", "instruction", "kind"),
    [
        ("fdiv float %a, %b", "div.full.f32 %r, %a, %b;", Refuted),
        ("fdiv float %a, %b, !fpmath !{float 2.5}", "div.full.f32 %r, %a, %b;", Proved | Tested),
        ("fdiv float %a, %b, !fpmath !{float 2.5}", "div.approx.f32 %r, %a, %b;", Refuted),
        ("fdiv afn float %a, %b", "div.approx.f32 %r, %a, %b;", Licensed),
        ("fdiv afn float %a, %b", "div.approx.f32 %r, %b, %a;", Refuted),
    ],
)
def test_an_approximation_needs_permission(division, instruction, kind):
    report = samebits.check(
        floats(f"%r = {division}", 2), ptx(instruction, parameters=2), effort="quick"
    )
    assert isinstance(report.verdict, kind)


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        ("set.lt.u32.f32 %r, %t, %c;", Licensed),
        ("set.gt.u32.f32 %r, %t, %c;", Refuted),
        ("set.lt.u32.f32 %r, %t, %a;", Refuted),
    ],
)
def test_fast_math_does_not_license_another_integer_result(last, kind):
    body = "%q = fdiv fast float %a, %b; %l = fcmp olt float %q, %c; %r = sext i1 %l to i32"
    source = function("i32", ["float"] * 3, body)
    assembly = ptx("div.approx.f32 %t, %a, %b;", last)
    assert isinstance(samebits.check(source, assembly, effort="quick").verdict, kind)


def test_an_extended_result_must_fill_its_register():
    source = "define zeroext i8 @f(i32 %a) {\n  %r = trunc i32 %a to i8\n  ret i8 %r\n}\n"
    assert isinstance(samebits.check(source, amdgcn("v_and_b32 v0, 0xff, v0")).verdict, Proved)
    assert isinstance(samebits.check(source, amdgcn()).verdict, Refuted)
    assert isinstance(samebits.check(source.replace("zeroext ", ""), amdgcn()).verdict, Proved)


def test_a_missing_wait_state_is_refuted():
    source = floats("%e = call float @llvm.amdgcn.exp2.f32(float %a); %r = fadd float %e, %b", 2)
    body = ["v_exp_f32 v0, v0", "s_nop 0", "v_add_f32 v0, v0, v1"]
    assert isinstance(samebits.check(source, amdgcn(*body)).verdict, Proved)
    verdict = samebits.check(source, amdgcn(*body[::2])).verdict
    assert isinstance(verdict, Refuted)
    assert "line 5" in verdict.reason


def test_what_has_no_model_is_unsupported_with_its_line():
    verdict = samebits.check(
        STRICT, ptx("mov.b32 %r, %a;", "pmevent 1;", "tex.1d.v4.f32.s32 %r, %a;")
    ).verdict
    assert isinstance(verdict, Unsupported)
    assert verdict.line in (9, 10)


def test_a_function_that_the_assembly_lacks_is_not_passed():
    report = samebits.check(STRICT + STRICT.replace("@f", "@g"), APART)
    assert [type(verdict) for verdict in report.results.values()] == [Proved, Unknown]
    assert report.exit_status == 3


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((APART, STRICT), {}, "the first file must be LLVM IR"),
        ((STRICT, STRICT), {}, "neither PTX nor AMDGCN"),
        ((STRICT, APART), {"target": "gfx942"}, "does not run"),
        ((STRICT, APART), {"target": ["sm_80", "sm_90"]}, "one target"),
        ((STRICT, APART), {"function": "g"}, "no function named g"),
        ((STRICT, APART), {"effort": "some"}, "effort is one of"),
        ((STRICT.replace("@f", "@g"), APART), {}, "none of the functions"),
        ((STRICT, ptx("mov.b32 %r, %a;", parameters=1)), {}, "do not match"),
        ((STRICT.replace("%sum =", "%sum"), APART), {}, "line 3"),
    ],
)
def test_bad_input_is_an_error(arguments, options, message):
    with pytest.raises(InputError, match=message):
        samebits.check(*arguments, **options)


@pytest.mark.parametrize("target", ["sm_80", "gfx942", "gfx1100"])
def test_loops_memory_calls_and_aggregates(tool, target):
    tool("llc-22")
    source = (DATA / "device_functions.ll").read_text()
    if target.startswith("sm_"):
        source = source.replace(", addrspace(5)", "").replace(" addrspace(5)", "")
    report = samebits.check(source, through_llc(source, target), effort="quick")
    assert len(report.results) > 15
    assert [f"{name}: {each}" for name, each in report.results.items() if each.exit_status] == []


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("power", "setp.lt.s32", "setp.lt.u32"),
        ("power", "mul.rn.f32", "mul.rz.f32"),
        ("copy", "[%rd1]", "[%rd1+8]"),
        ("lookup", "32, 64", "33, 64"),
        ("variables", "mul.rn.f32", "mul.rz.f32"),
        ("calls", "add.rn.f32", "mul.rn.f32"),
    ],
)
def test_a_fault_in_a_loop_a_table_or_a_callee_is_not_passed(tool, name, right, wrong):
    tool("llc-22")
    source = (DATA / "device_functions.ll").read_text()
    source = source.replace(", addrspace(5)", "").replace(" addrspace(5)", "")
    assembly = through_llc(source, "sm_80")
    assert right in assembly
    assert samebits.check(
        source, assembly.replace(right, wrong), function=name, effort="quick"
    ).exit_status


def test_a_fault_in_a_late_turn_of_a_loop_is_found():
    source = """define i32 @f(i32 %n) {
    entry:
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, %n
      br i1 %more, label %loop, label %done
    done:
      ret i32 %next
    }"""
    right = ptx("max.u32 %r, %a, 1;", parameters=1)
    assert isinstance(samebits.check(source, right).verdict, Tested)
    wrong = ptx("max.u32 %r, %a, 1;", "min.u32 %r, %r, 100;", parameters=1)
    verdict = samebits.check(source, wrong).verdict
    assert verdict.counterexample.inputs[0].bits > 100


def pointers(*instructions):
    """`f(p, q)` in PTX, which returns %r."""
    text = ptx(
        ".reg .b64 %p, %q; ld.param.b64 %p, [pa]; ld.param.b64 %q, [pb];",
        *instructions,
        parameters=2,
    )
    return text.replace(".param .b32 p", ".param .b64 p")


@pytest.mark.parametrize(("attribute", "kind"), [("", Refuted), ("noalias", Proved)])
def test_a_load_may_pass_a_store_only_under_noalias(attribute, kind):
    source = function(
        "i32", [f"ptr {attribute}", "ptr"], "store i32 1, ptr %a; %r = load i32, ptr %b"
    )
    assembly = pointers("ld.b32 %r, [%q];", "st.b32 [%p], 1;")
    assert isinstance(samebits.check(source, assembly).verdict, kind)


@pytest.mark.parametrize(("attribute", "kind"), [("", Refuted), ("align 8", Proved)])
def test_a_wide_load_needs_its_alignment(attribute, kind):
    source = function("i32", [f"ptr {attribute}", "ptr"], "%r = load i32, ptr %a")
    verdict = samebits.check(source, pointers("ld.v2.b32 {%r, %t}, [%p];")).verdict
    assert isinstance(verdict, kind)
    assert kind is Proved or "misaligned" in verdict.reason


def test_an_atomic_update_must_stay_one():
    source = function("i32", ["ptr", "ptr"], "%r = atomicrmw add ptr %a, i32 1 monotonic")
    assert isinstance(samebits.check(source, pointers("atom.add.u32 %r, [%p], 1;")).verdict, Proved)
    plain = pointers("ld.b32 %r, [%p];", "add.u32 %t, %r, 1;", "st.b32 [%p], %t;")
    assert isinstance(samebits.check(source, plain).verdict, Unknown)


def test_a_bare_approximate_sine_is_no_library_sine():
    source = floats("%r = call float @llvm.sin.f32(float %a)", 1)
    assembly = ptx("sin.approx.f32 %r, %a;", parameters=1)
    assert isinstance(samebits.check(source, assembly, effort="quick").verdict, Refuted)


def test_a_local_function_without_callers_is_checked():
    source = STRICT.replace("define", "define internal") + "define void @g() {\n  ret void\n}\n"
    report = samebits.check(source, FUSED + ".visible .func g()\n{\nret;\n}\n")
    assert isinstance(report.results["f"], Refuted)


def test_two_targets_are_compared():
    targets = ["sm_90", "gfx942"]
    assert isinstance(samebits.check(STRICT, target=targets).verdict, Proved)
    approximate = floats("%r = fdiv afn float %a, %b", 2)
    verdict = samebits.check(approximate, target=targets).verdict
    assert verdict.counterexample.source[0].bits != verdict.counterexample.target[0].bits
    assert (verdict.source_instruction.file, verdict.target_instruction.file) == (
        "<sm_90>",
        "<gfx942>",
    )
    assert not samebits.check(
        approximate, target=targets, reproducible=True, effort="quick"
    ).exit_status


@pytest.mark.parametrize(("fault", "kind"), [(("", ""), Tested), (("add.rn", "add.rz"), Refuted)])
def test_a_gpu_is_held_to_the_ir(monkeypatch, fault, kind):
    monkeypatch.setattr(gpu, "CudaCard", lambda: SimulatedCard(fault=fault))
    assert isinstance(samebits.check(STRICT, APART, gpu=True).verdict, kind)


def test_the_command(tmp_path, capsys):
    source, assembly = tmp_path / "a.ll", tmp_path / "a.ptx"
    source.write_bytes(b"\xef\xbb\xbf" + STRICT.replace("\n", "\r\n").encode())
    assembly.write_bytes(FUSED.replace("\n", "\r\n").encode())
    assert main(["check", str(source), "--target", "gfx90a"]) == 0
    assert capsys.readouterr().out.startswith("f: proved")
    assert main(["check", str(source), str(assembly), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert report["verdict"] == "refuted"
    assert report["parting"]["target"]["line"] == 8
    assert main(["check", str(source), str(assembly), "--fp-contract", "fast"]) == 0
    assert main(["check", str(source), str(tmp_path / "none.ptx")]) == 2


def test_a_fault_too_rare_for_testing_is_found_with_the_effort_that_the_verdict_names():
    source = """define half @f(half %a, half %b) {
      %r = fdiv half %a, %b
      ret half %r
    }"""
    quotient = "cvt.f32.f16 %t, x; cvt.f32.f16 %u, y; div.rn.f32 %t, %t, %u;"
    code = ptx(
        ".reg .b16 x, y; .reg .pred rare; cvt.u16.u32 x, %a; cvt.u16.u32 y, %b;",
        quotient,
        "mul.lo.u32 %u, %t, 77777; setp.eq.b32 rare, %u, 645987001; selp.b32 %t, 0, %t, rare;",
        "cvt.rn.f16.f32 x, %t; cvt.u32.u16 %r, x;",
        parameters=2,
    )
    assert "--effort thorough" in str(samebits.check(source, code).verdict)
    assert isinstance(samebits.check(source, code, effort="thorough").verdict, Refuted)


def test_the_division_macro_is_known_on_constants_too():
    source = """define double @f() {
      %x = call double asm "v_cvt_f64_i32 $0, 1", "=v"()
      %r = fdiv double %x, 0xBFEFFFFFFFFFFFFF
      ret double %r
    }"""
    assert samebits.check(source, target="gfx900", effort="quick").exit_status == 0


@pytest.mark.parametrize(("flag", "kind"), [("contract", Proved | Tested), ("", Refuted)])
@pytest.mark.parametrize(
    "body",
    [
        '%m = call i32 asm "mul.f32 $0, $1, $2\\3B", "=r,f,f"(float %a, float %b);'
        "%p = bitcast i32 %m to float; %r = fadd FLAG float %p, %c",
        "%p = fmul FLAG float %a, %b;"
        '%r = call float asm "add.f32 $0, $1, $2\\3B", "=f,f,f"(float %p, float %c)',
    ],
)
def test_inline_ptx_fuses_with_an_instruction_that_allows_it(body, flag, kind):
    source = floats(body.replace("FLAG", flag))
    for assembly in (OPEN, FUSED):
        assert isinstance(samebits.check(source, assembly, effort="quick").verdict, kind)


@pytest.mark.parametrize(
    ("flags", "kind"), [("contract", Refuted), ("contract nnan ninf", Licensed)]
)
def test_a_rounding_that_clang_marks_contract_must_stay(flags, kind):
    body = f"%n = fptrunc {flags} float %a to bfloat; %r = fpext {flags} bfloat %n to float"
    report = samebits.check(floats(body, 1), ptx("mov.b32 %r, %a;", parameters=1), effort="quick")
    assert isinstance(report.verdict, kind)


@pytest.mark.parametrize(("dividend", "kind"), [("%b", Refuted), ("1.0", Licensed)])
def test_only_a_reciprocal_contracts_with_a_root(dividend, kind):
    source = floats(
        f"%s = call contract float @llvm.sqrt(float %a); %r = fdiv contract float {dividend}, %s", 2
    )
    assembly = ptx("sqrt.rz.f32 %t, %a;", f"div.rn.f32 %r, {dividend}, %t;", parameters=2)
    assert isinstance(samebits.check(source, assembly, effort="quick").verdict, kind)


ADDRESSES = """
@first = addrspace(1) global i32 1
@.second = private addrspace(1) global i32 2
define ptr addrspace(1) @f(i1 %c) {
  %r = select i1 %c, ptr addrspace(1) @.second, ptr addrspace(1) @first
  ret ptr addrspace(1) %r
}
define ptx_kernel void @k(ptr %p) { store ptr addrspace(1) @first, ptr %p ret void }
"""


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_a_variable_has_one_address_on_both_sides(target):
    other = ADDRESSES.replace(") @first", ") @.second").replace("@.second, ptr a", "@first, ptr a")
    for text, words in ((ADDRESSES, {"proved", "tested"}), (other, {"refuted"})):
        report = samebits.check(ADDRESSES, samebits.compile(text, target).text, effort="quick")
        assert {verdict.word for verdict in report.results.values()} == words


@pytest.mark.parametrize(("first", "word"), [("v_max_f32 v0, v0, v0", "proved"), ("", "refuted")])
def test_a_payload_passes_through_canonicalize_and_is_quiet_there(first, word):
    body = "%q = call float @llvm.canonicalize(float %a); %s = fadd float %q, 1.0;"
    body += "%v = insertelement <2 x float> poison, float %q, i32 0;"
    body += "%r = insertelement <2 x float> %v, float %s, i32 1"
    assembly = amdgcn(first, "v_add_f32 v1, 1.0, v0")
    assert samebits.check(function("<2 x float>", ["float"], body), assembly).verdict.word == word
