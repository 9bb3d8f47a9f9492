"""Libraries: the user's, libdevice and ocml."""

import re

import numpy as np
import pytest

import samebits
from samebits.codegen import libraries, vendors
from support import mpfr
from support.compiling import CORPUS, SUFFIXES, calling, case

LIBRARY = """
@scale = constant float 3.0
define float @wanted(float %a) {
  %s = load float, ptr @scale
  %r = call float @__nv_sqrtf(float %s)
  %sum = fadd float %r, %a
  ret float %sum
}
define float @unwanted(float %a) {
  ret float %a
}
declare float @__nv_sqrtf(float)
"""
USER = "declare float @NAME(float)\n" + calling("x", "float").replace("llvm.x.f32", "NAME")


@pytest.fixture
def nothing_installed(monkeypatch):
    for isa, library in libraries.LIBRARIES.items():
        monkeypatch.setitem(libraries.LIBRARIES, isa, library.replace(candidates=lambda: iter(())))


def is_complete(compiled):
    return not compiled.warnings and not re.search(
        r"\.extern|@gotpcrel|__nvvm_reflect", compiled.text
    )


def every_function(element, lanes):
    functions = [(name, 1) for name in vendors.UNARY] + [(name, 2) for name in vendors.BINARY]
    return "".join(
        calling(name, element, lanes, arity=arity).replace("@f(", f"@my_{name}(")
        for name, arity in functions
    )


@pytest.mark.parametrize("target", ["sm_80", "gfx90a"])
@pytest.mark.parametrize(
    ("element", "lanes"), [("half", 2), ("bfloat", 0), ("float", 0), ("double", 0)]
)
def test_every_library_intrinsic_becomes_complete_code(target, element, lanes):
    assert is_complete(samebits.compile(every_function(element, lanes), target))


@pytest.mark.parametrize("name", ["abort-nv-exp", "abort-nv-sin", "abort-amd-log-f64"])
def test_what_aborts_llvm_assembles(name, tool):
    path, facts = case(name)
    tool("ptxas" if "nv" in name else "ld.lld-22")
    compiled = samebits.compile(path, facts["target"], emit="binary")
    assert is_complete(compiled)


def worst_error(source, target, function, format, arity=1):
    """In steps from the correctly rounded result, over edge values and random ones."""
    operands = mpfr.operands(format, arity, 300)
    type = mpfr.LLVM_TYPES[format]
    signature = f"{type}({', '.join([type] * arity)})"
    assembly = samebits.compile(source, target).text
    results = samebits.run(assembly, *operands, signature=signature).bits
    wanted = [mpfr.compute(function, format, *row) for row in zip(*operands, strict=True)]
    assert [mpfr.is_nan(format, r) for r in results] == [mpfr.is_nan(format, w) for w in wanted]
    pairs = [pair for pair in zip(results, wanted, strict=True) if not mpfr.same(format, *pair)]
    assert all(int(a) ^ int(b) < mpfr.sign_bit(format) for a, b in pairs)
    return max((mpfr.ulps_apart(format, *pair) for pair in pairs), default=0)


@pytest.mark.parametrize(
    ("function", "element", "target"),
    [
        ("exp", "float", "sm_80"),
        ("log", "bfloat", "sm_80"),
        ("tanh", "half", "sm_80"),
        ("atan2", "float", "sm_80"),
        ("sin", "float", "gfx90a"),
        ("log", "double", "gfx90a"),
        ("pow", "float", "gfx90a"),
    ],
)
def test_linked_code_computes_the_function(function, element, target):
    arity = 1 + (function in vendors.BINARY)
    source = calling(function, element, arity=arity)
    assert worst_error(source, target, function, SUFFIXES[element], arity) <= 2


@pytest.mark.parametrize("element", ["half", "float"])
def test_our_own_pow_is_right_where_llvms_is_not(element, nothing_installed):
    source = calling("pow", element, arity=2)
    assert worst_error(source, "gfx90a", "pow", SUFFIXES[element], 2) <= 1
    path, facts = case("amd-pow-negative")
    ours = samebits.compile(path, facts["target"]).text
    assert samebits.run(ours, *facts["args"]).bits == int(facts["expected"], 16)


def test_each_lane_gets_its_own_result():
    compiled = samebits.compile(calling("pow", "half", 3, arity=2), "sm_80")
    result = samebits.run(compiled.ir, np.float16([2, -3, 4]), np.float16([3, 3, 0.5]))
    assert result.bits == int.from_bytes(np.float16([8, -27, 2]).tobytes(), "little")


def test_sincos_calls_both():
    source = """define { <3 x half>, <3 x half> } @f(<3 x half> %a) {
      %r = call { <3 x half>, <3 x half> } @llvm.sincos.v3f16(<3 x half> %a)
      ret { <3 x half>, <3 x half> } %r
    }"""
    assert is_complete(samebits.compile(source, "gfx942"))


@pytest.mark.parametrize("name", ["adam_f32", "silu_f32", "fmarelu_f16", "residual_bf16"])
def test_numba_kernels_become_complete_code(name):
    compiled = samebits.compile(CORPUS / "nvptx" / f"numba_{name}.ll", "sm_90")
    assert is_complete(compiled)
    assert "call" not in compiled.text


@pytest.mark.parametrize(
    ("scope", "operands", "place", "expected"),
    [
        ("_lower__ZmiRK6__halfS1__nbst", np.float16([1.5, 4]), 0, np.float16(-2.5)),
        ("_lower__ZdVR6__halfRKS__nbst", np.float16([1, 3]), 1, np.float16(1) / np.float16(3)),
        ("_lower__ZneRK6__halfS1__nbst", np.float16([np.nan, 1]), 0, np.uint8(1)),
        ("_lower__ZL5__hne6__halfS__nbst", np.float16([np.nan, 1]), 0, np.uint8(0)),
        ("_lower__ZL6__hmax6__halfS__nbst", np.float16([np.nan, -1]), 0, np.float16(-1)),
        ("_lower__ZL6__hfma6__halfS_S__nbst", np.float16([2, 3, 1]), 0, np.float16(7)),
        ("_lower__ZL5hlog26__half_nbst", np.float16([8]), 0, np.float16(3)),
        ("_lower__ZL12__float2halff_nbst", np.float32([0.1]), 0, np.float16(0.1)),
        ("_lower__ZN6__halfC1Ei", np.int32([0, -2049]), 1, np.float16(-2049)),
        ("_from___half_to_int8_lower", np.float16([300]), 0, np.int8(127)),
    ],
)
def test_numbas_16_bit_functions_are_supplied(scope, operands, place, expected):
    name = f"@_ZN5numba4cuda9_internal9cuda_fp16{len(scope)}{scope}12_3clocals_3e6callerB2v1"
    pointers = ", ".join(f"ptr %p{n}" for n in range(len(operands) + 1))
    source = f"declare i32 {name}({pointers})\n"
    source += f"define ptx_kernel void @k({pointers}) {{\ncall i32 {name}({pointers})\nret void\n}}"
    buffers = [np.full(1, 0x55555555, np.uint32), *operands.reshape(-1, 1)]
    done = samebits.run(samebits.compile(source, "sm_90").text, *buffers, grid=1, block=1)
    assert done.buffers[place].tobytes().startswith(expected.tobytes())


@pytest.mark.parametrize(("flag", "instruction"), [(0, "sqrt.rn.f32"), (1, "sqrt.rn.ftz.f32")])
def test_libdevice_is_exact_and_flushes_only_if_asked(flag, instruction):
    flags = f'!llvm.module.flags = !{{!0}}\n!0 = !{{i32 4, !"nvvm-reflect-ftz", i32 {flag}}}'
    text = samebits.compile(USER.replace("NAME", "__nv_sqrtf") + flags, "sm_80").text
    assert re.findall(r"sqrt[\w.]+", text) == [instruction]


def test_a_question_in_the_users_own_code_gets_llvms_answer():
    source = """
    @question = private constant [17 x i8] c"__CUDA_PREC_SQRT\\00"
    declare i32 @__nvvm_reflect(ptr)
    define i32 @f() {
      %answer = call i32 @__nvvm_reflect(ptr @question)
      ret i32 %answer
    }"""
    assert "[func_retval0], 0;" in samebits.compile(source, "sm_80").text


def test_only_what_is_used_is_linked(tmp_path):
    (tmp_path / "my library.ll").write_text(LIBRARY)
    compiled = samebits.compile(
        USER.replace("NAME", "wanted"), "sm_80", link=[tmp_path / "my library.ll"]
    )
    assert is_complete(compiled)
    assert "unwanted" not in compiled.text
    assert compiled.text.count(".visible") == 1


def test_a_bad_library_is_named(tmp_path):
    (tmp_path / "bad.ll").write_text("\nnonsense")
    for name, message in (
        ("bad.ll", "bad.ll:2: this is not LLVM IR"),
        ("absent.bc", "absent.bc: cannot read"),
    ):
        with pytest.raises(samebits.InputError, match=message):
            samebits.compile(USER, "sm_80", link=[tmp_path / name])


def test_fast_fusion_covers_the_users_code_but_not_a_librarys(tmp_path):
    body = "(float %a) {\n %p = fmul float %a, %a\n %s = fadd float %p, 1.0\n"
    (tmp_path / "lib.ll").write_text(f"define float @g{body} ret float %s\n}}")
    user = f"define float @f{body} %r = call float @g(float %s)\n ret float %r\n}}"
    user += "declare float @g(float)"
    text = samebits.compile(user, "sm_80", fp_contract="fast", link=[tmp_path / "lib.ll"]).text
    assert sorted(re.findall(r"\w+\.rn\.f32", text)) == ["add.rn.f32", "fma.rn.f32", "mul.rn.f32"]


@pytest.mark.parametrize(
    ("function", "element", "target"),
    [
        ("exp", "float", "sm_80"),
        ("tanh", "half", "sm_80"),
        ("log", "double", "gfx90a"),
        ("pow", "double", "gfx90a"),
    ],
)
def test_without_a_library_the_error_names_the_intrinsic(
    function, element, target, nothing_installed
):
    source = calling(function, element, arity=1 + (function == "pow"))
    with pytest.raises(samebits.MissingTool, match=rf"line 2: llvm\.{function}\.f\d+ .*--link"):
        samebits.compile(source, target)


def test_a_library_given_by_link_is_enough(request):
    libdevice = libraries.LIBRARIES[libraries.Isa.PTX].find()
    request.getfixturevalue("nothing_installed")
    assert is_complete(samebits.compile(calling("exp", "float"), "sm_80", link=[libdevice]))


@pytest.mark.parametrize(
    ("source", "target", "warning"),
    [
        (calling("sin", "float", flags="afn"), "sm_80", None),
        (calling("sin", "float", flags="afn"), "gfx90a", None),
        (calling("exp", "half"), "gfx90a", None),
        (calling("pow", "half", 2, arity=2), "gfx90a", None),
        (calling("sin", "float"), "gfx90a", "llvm.sin.f32 is accurate only near zero"),
        (USER.replace("NAME", "__nv_expf"), "sm_80", "@__nv_expf stays undefined"),
    ],
)
def test_some_code_compiles_without_a_library(source, target, warning, nothing_installed):
    warnings = samebits.compile(source, target).warnings
    assert [text[: len(warning or "")] for text in warnings] == [warning] * bool(warning)
