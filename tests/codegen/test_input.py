"""Any spelling of good input gives one result; bad input gives its line and its cause."""

import random
import subprocess

import numpy as np
import pytest

import samebits
from samebits.codegen import source
from support.compiling import CORPUS, FMA_RELU, MISSING_INSTRUCTION, MULTIPLY_ADD

LAYOUTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", " ; end\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "comments": lambda text: text.replace("\n", ' ; 浮動小数点 "target-cpu"="x" ( float\n'),
    "one line": lambda text: text.replace("\n", " "),
    "one word a line": lambda text: text.replace(" ", "\n"),
    "block comments": lambda text: text.replace("= ", '= /* } "define ;\n */ '),
    "a comment after each word": lambda text: text.replace(" ", " ; so\n"),
    "escaped names": lambda text: text.replace("%total =", '%"\\74otal" ='),
    "unnamed results": lambda text: text.replace("%total = ", "").replace("%total", "%1"),
    "quoted names": lambda text: text.replace("%total", '%"the total; of @all"'),
    "numbered names": lambda text: text.replace("%total", "%7").replace("%clamped", "%9"),
}


def in_function(*lines):
    return "; a comment\n\ndefine float @f(float %a) {\n" + "\n".join(lines) + "\n}\n"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_changes_nothing(layout):
    clean = samebits.compile(FMA_RELU, "sm_80").text
    assert "fma.rn.relu.f16" in clean
    assert samebits.compile(LAYOUTS[layout](FMA_RELU).encode(), "sm_80").text == clean
    assert samebits.run(LAYOUTS[layout](FMA_RELU), 2, 3, 1).value == 7


def test_an_unnamed_result_takes_its_number_and_keeps_its_effect():
    text = """define i32 @f(i32, ptr %p) {
      store i32 %0, ptr %p
      atomicrmw add ptr %p, i32 add (i32 1, i32 2) monotonic
      call i32 @llvm.abs.i32(i32 %2, i1 false)
      call void @llvm.donothing()
      br label %4
      load i32, ptr getelementptr inbounds (i8, ptr @one, i64 0)
      %loaded = load i32, ptr %p
      mul nsw i32 %loaded, %3 add i32 %5, %6
      ret i32 %7
    }
    @one = constant i32 1"""
    assert samebits.run(text, 5, np.zeros(1, np.int32)).value == (5 + 3) * 5 + 1


@pytest.mark.parametrize("encoding", ["shift_jis", "cp1251", "gbk"])
def test_comments_and_strings_may_hold_any_bytes(encoding):
    word = "число".encode(encoding)
    text = b'; %b\n@s = global [%d x i8] c"%b"\n' % (word, len(word), word)
    assert ", ".join(map(str, word)) in samebits.compile(text, "sm_80").text


def test_constant_expressions_of_llvm_14_mean_what_their_instructions_do():
    address = "ptrtoint ([4 x i32] addrspace(1)* @table to i64)"
    text = f"""@table = addrspace(1) global [4 x i32] [i32 10, i32 11, i32 12, i32 13], align 16
    define i32 @f(i32 %a) {{
      br label %next
    next:
      %b = phi i32 [zext (i1 icmp ne (i64 {address}, i64 0) to i32), %0]
      %c = load i32, i32 addrspace(1)* inttoptr (i64 or (i64 {address},
          i64 8) to i32 addrspace(1)*)
      %d = add i32 %b, %c
      %r = add i32 %a, %d
      ret i32 %r
    }}"""
    assert samebits.run(samebits.compile(text, "sm_80").text, 100).bits == 113
    assert samebits.run(text, 100).bits == 113
    with pytest.raises(samebits.InputError, match="line 9: use of undefined value '%e'"):
        samebits.compile(text.replace("%a, %d", "%a, %e"), "sm_80")


def test_hints_that_llvm_24_prints_change_nothing():
    text = """define float @flatten(ptr dead_on_return(4) %p, i32 %i) #0 prefalign(16) {
      %r = uitofp nnan contract nneg i32 %i to float
      ret float %r
    }
    attributes #0 = { nounwind noipa nooutline flatten }
    !llvm.dbg.cu = !{!0}
    !types = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, dialect: DW_LLVM_LANG_DIALECT_simt)
    !1 = !DIFile(filename: "k.cu", directory: "")
    !2 = !DIBasicType(name: "a, line: b", file: !1, line: 1, size: 32)"""
    assert samebits.run(samebits.compile(text, "sm_80").text, 0, 7).value == 7
    assert samebits.check(text, target="gfx942", effort="quick").exit_status == 0


def test_a_generic_stack_slot_compiles_for_amd():
    text = in_function(
        "%slot = alloca [2 x float], align 8 ; two",
        "call void @llvm.lifetime.start.p0(i64 8, ptr %slot)",
        "store volatile float %a, ptr %slot",
        "%r = load float, ptr %slot",
        "ret float %r",
    )
    text += "declare void @llvm.lifetime.start.p0(i64, ptr)"
    assert samebits.check(text, target="gfx942", effort="quick").exit_status == 0


def test_an_unknown_processor_in_the_file_has_its_line():
    with pytest.raises(samebits.InputError, match="line 2: unknown processor 'x86-64'"):
        samebits.compile(
            'define void @f() #0 { ret void }\nattributes #0 = {"target-cpu"="x86-64"}'
        )


def test_run_tells_an_unknown_intrinsic_from_one_that_is_not_modelled():
    text = in_function("%r = call float @llvm.fly.f32(float %a)", "ret float %r")
    with pytest.raises(samebits.InputError, match=r"line 4: llvm.fly.f32 is not an intrinsic"):
        samebits.run(text, 1.0)
    with pytest.raises(samebits.Unsupported):
        samebits.run(text.replace("llvm.fly", "outside") + "declare float @outside.f32(float)", 1.0)


def test_bitcode_gives_what_its_text_gives(tool):
    path = CORPUS / "amdgcn" / "clang_rope_f16.ll"
    bitcode = subprocess.check_output([tool("llvm-as-22"), path, "-o", "-"])
    assert samebits.compile(bitcode).text == samebits.compile(path).text
    with pytest.raises(samebits.InputError, match="cannot read the bitcode"):
        samebits.compile(bitcode[:200])


def test_remarks_name_lines_of_the_users_own_text(tmp_path):
    path = tmp_path / "my kernel.ll"
    path.write_text("; one\n; two\n" + FMA_RELU.replace("\n", "\n\n"))
    fired = [r for r in samebits.compile(path, "sm_80", remarks=True).remarks if r.fired]
    assert (str(path), 7) in {(remark.file, remark.line) for remark in fired}


def test_an_intrinsic_that_only_we_know_needs_no_declaration():
    source = """define float @f(half %a, float %c) {
      %r = call float @llvm.nvvm.fma.rz.h.f(half %a, half %a, float %c)
      ret float %r
    }"""
    assert "fma.rz.f32.f16" in samebits.compile(source, "sm_100").text
    with pytest.raises(samebits.InputError, match=r"line 2: llvm.nvvm.fma.ry.h.f is not an"):
        samebits.compile(source.replace(".rz.", ".ry."), "sm_100")


def test_a_refusal_of_our_passes_names_the_users_line():
    source = in_function(
        "", "%r = call float @llvm.nvvm.rcp.approx.ftz.f(float %a)", "ret float %r"
    )
    for optimize in (False, True):
        with pytest.raises(samebits.InputError, match=r"rcp\.approx") as raised:
            samebits.compile(source, "sm_80", reproducible=True, optimize=optimize)
        assert raised.value.line == 5


def test_remarks_prefer_debug_info():
    path = CORPUS / "amdgcn" / "triton_rmsnormdbg_f16.ll"
    remarks = samebits.compile(path, fp_contract="fast", remarks=True).remarks
    assert "triton_kernels.py" in {remark.file for remark in remarks}


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (in_function("%r = fadd float %a", "ret float %r"), 5, "expected ','"),
        (in_function("%r = fadd float %a, %b", "ret float %r"), 4, "undefined value '%b'"),
        (
            in_function(
                "%x = fneg float %a", "%r = fneg float %s", "%s = fneg float %r", "ret float %r"
            ),
            5,
            "invalid IR: Instruction does not dominate",
        ),
        (
            "define float @g(float) {\n%2 = fneg float %0\n%3 = fneg float %2\nret float %3\n}\n"
            "define float @f(float) {\n%10 = fneg float %0\n%20 = fneg float %30\n"
            "%30 = fneg float %10\nret float %20\n}",
            8,
            "invalid IR: Instruction does not dominate",
        ),
        (MULTIPLY_ADD + "define void @g() {\nagain: br label %again\n}", 6, "Entry block"),
        (MULTIPLY_ADD + "\n@v = common global i32 1", 7, "must have a zero initializer"),
        (in_function("%p = alloca " + "[1 x " * 200), 4, "nest deeper"),
        ("// a kernel\n__global__ void f() {}", 1, "this is not LLVM IR"),
        (
            in_function("%r = fneg float %r", "ret float %r")
            + '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}',
            4,
            "invalid IR: Only PHI nodes",
        ),
        (in_function("ret float %a")[:-5], 4, "expected value token"),
        (in_function("ret float %a") + "\0 more", 6, "NUL byte"),
        (in_function("ret\xa0float %a"), 4, r"expected type, at '.*float'"),
        ("\n", None, "the input is empty"),
        ("my kernel.ll", None, r"pass Path\('my kernel.ll'\)"),
        (b"\n\x89PNG\0\r\n", 2, "neither UTF-8 text nor LLVM bitcode"),
        (
            in_function("", "%r = call float @llvm.nvvm.fly(float %a)", "ret float %r")
            + "declare float @llvm.nvvm.fly(float)",
            5,
            "llvm.nvvm.fly is not an intrinsic",
        ),
        (
            in_function("%r = call float @llvm.amdgcn.rcp.f32(float %a)", "ret float %r"),
            4,
            "llvm.amdgcn.rcp.f32 is another vendor's",
        ),
        (MISSING_INSTRUCTION, 5, "cannot compile @reduces for sm_75.*redux"),
        (
            MULTIPLY_ADD + 'define void @g(i32 %a) {\n call void asm "", "Z"(i32 %a)\n ret void\n}',
            7,
            "cannot compile @g .*constraint",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_input_is_reported_where_it_is(text, line, message):
    with pytest.raises(samebits.InputError, match=message) as raised:
        samebits.compile(text, "sm_75")
    assert raised.value.line == line
    assert "fma.rn.f32" in samebits.compile(MULTIPLY_ADD, "sm_75").text


def test_too_much_local_memory_names_the_kernel():
    kernel = """
    @tile = addrspace(3) global [100000 x float] poison
    define amdgpu_kernel void @hungry(i32 %i) {
      %at = getelementptr float, ptr addrspace(3) @tile, i32 %i
      store volatile float 1.0, ptr addrspace(3) %at
      ret void
    }"""
    with pytest.raises(samebits.InputError, match=r"@hungry.*local memory"):
        samebits.compile(kernel, "gfx942")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b" " * (source.MAX_BYTES + 1), "larger than the limit of 64 MiB"),
        (lambda: "@g = external global " + "[1 x " * 10**5 + "i8" + "]" * 10**5, "nest deeper"),
        (lambda: "declare void @f(<99999999 x half>)", "99999999 lanes"),
        (lambda: "declare void @f(i99999)", "99999 bits"),
        (lambda: in_function(*["%v = fneg nsz <60000 x half> %w"] * 20), "line 3: @f .* each lane"),
        (lambda: in_function(*["fence acquire"] * 100_001, "ret float %a"), "@f is longer than"),
    ],
)
def test_input_past_a_limit_is_refused(make, message):
    with pytest.raises(samebits.InputError, match=message):
        samebits.compile(make(), "sm_80")


def test_damaged_files_compile_or_are_refused():
    generator = random.Random(9)
    names = ("amdgcn/triton_cast_bf16", "nvptx/clang_silu_f16", "amdgcn/tinygrad_swiglu_f16")
    refusals = 0
    for name in names * 40:
        path = CORPUS / f"{name}.ll"
        words = path.read_text().split(" ")
        at = generator.randrange(len(words))
        words[at : at + generator.randrange(3)] = generator.choices(words, k=generator.randrange(3))
        try:
            samebits.compile(" ".join(words), "gfx942" if "amdgcn" in name else "sm_90")
        except samebits.InputError:
            refusals += 1
    assert 40 < refusals < 120


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: samebits.compile(None, "sm_80"), "a str, bytes or a Path, not NoneType"),
        (lambda: samebits.compile(MULTIPLY_ADD, 80), "target is a str"),
        (lambda: samebits.compile(MULTIPLY_ADD, "sm_80", ptx=8.6), "ptx is a str"),
        (lambda: samebits.compile_many(MULTIPLY_ADD, "sm_80"), "a list of sources"),
        (lambda: samebits.check(MULTIPLY_ADD, "k.s"), r"pass Path\('k.s'\)"),
    ],
)
def test_an_argument_of_the_wrong_type_is_bad_input(call, message):
    with pytest.raises(samebits.InputError, match=message):
        call()


def test_a_constant_in_amd_debug_info_leaves_the_assembly_text():
    source = """\
define float @f(float %a, ptr %p) !dbg !3 {
    #dbg_value(float 1.0, !5, !DIExpression(), !6)
  store volatile float %a, ptr %p, !dbg !6
    #dbg_value(float -2.0, !5, !DIExpression(), !6)
  %r = fadd float %a, %a, !dbg !6
  ret float %r, !dbg !6
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, unit: !0, type: !7, spFlags: DISPFlagDefinition)
!4 = !DIBasicType(name: "float", size: 32, encoding: DW_ATE_float)
!5 = !DILocalVariable(name: "x", scope: !3, type: !4)
!6 = !DILocation(line: 1, scope: !3)
!7 = !DISubroutineType(types: !{})
"""
    text = samebits.compile(source, "gfx942").text
    assert "\t.byte\t128\n" in text
    assert "\0" not in text
