import numpy as np
import pytest

import samebits
from support import mpfr
from support.llvm_ir import function
from support.rewriting import FLUSH_F32, SUFFIXES, lanewise

FUNCTIONS = ("exp", "exp2", "log", "log2", "tanh")
F32_ULPS = {"exp": 1, "exp2": 1, "log": 1, "log2": 1, "tanh": 2}


def results(text, target, element, *columns):
    assembly = samebits.compile(text, target, reproducible=True).text
    signature = f"{element}({','.join([element] * len(columns))})"
    return samebits.run(assembly, *columns, target=target, signature=signature).bits


def unary(name, element):
    return lanewise(f"%r = call afn $T @llvm.{name}($T %a)", element, arity=1)


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_16_bit_functions_are_correctly_rounded(element, name):
    format, every = SUFFIXES[element], mpfr.every_value()
    expected = [mpfr.compute(name, format, bits) for bits in every.tolist()]
    for target in ("sm_90", "gfx942"):
        actual = results(unary(f"{name}.$S", element), target, element, every)
        assert not mpfr.mismatches(format, actual, expected.__getitem__, every)


def test_16_bit_reciprocal_square_root_is_correctly_rounded():
    every = mpfr.every_value()[1:0x8000]
    actual = results(unary("amdgcn.rsq.$S", "half"), "gfx942", "half", every)
    assert not mpfr.mismatches("f16", actual, lambda x: mpfr.compute("rec_sqrt", "f16", x), every)


@pytest.mark.parametrize("element", ["half", "bfloat"])
@pytest.mark.parametrize("flag", ["afn", ""])
def test_one_over_a_root_is_rounded_once_only_where_the_ir_allows_it(element, flag):
    format, every = SUFFIXES[element], mpfr.every_value()[1 : 0x8000 : 1 if flag else 31]
    body = f"%s = call {flag} $T @llvm.sqrt.$S($T %a); %r = fdiv {flag} $T 1.0, %s"
    expected = {bits: mpfr.compute("rec_sqrt", format, bits) for bits in every.tolist()}
    for target in ("sm_90", "gfx942"):
        actual = results(lanewise(body, element, arity=1), target, element, every)
        assert bool(mpfr.mismatches(format, actual, expected.__getitem__, every)) != bool(flag)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_f32_functions_are_close_and_the_same(name):
    ordinary = np.random.default_rng(0).uniform(-20, 20, 3000).astype(np.float32).view(np.uint32)
    inputs = np.concatenate([mpfr.operands("f32", 1, 1000)[0], ordinary])
    nvidia, amd = (
        results(unary(f"{name}.$S", "float"), t, "float", inputs) for t in ("sm_80", "gfx1100")
    )
    for x, one, other in zip(inputs.tolist(), nvidia.tolist(), amd.tolist(), strict=True):
        exact = mpfr.compute(name, "f32", x)
        assert mpfr.same("f32", one, other)
        assert mpfr.same("f32", one, exact) or mpfr.ulps_apart("f32", one, exact) <= F32_ULPS[name]


def test_each_vendors_approximation_becomes_the_same_function():
    inputs = mpfr.operands("f32", 1, 500)[0]
    nvidia = results(unary("nvvm.rsqrt.approx.ftz.f", "float"), "sm_90", "float", inputs)
    amd = results(unary("amdgcn.rsq.f32", "float"), "gfx942", "float", inputs)
    assert all(map(lambda a, b: mpfr.same("f32", a, b), nvidia.tolist(), amd.tolist()))


@pytest.mark.parametrize(
    ("body", "element"),
    [
        ("%r = call $T @llvm.fmuladd.$S($T %a, $T %b, $T %c)", "bfloat"),
        ("%r = fdiv fast $T %a, %b", "float"),
        ("%r = call nsz $T @llvm.maxnum.$S($T %a, $T %b)", "half"),
        ("%n = fptosi $T %a to i8; %r = sitofp i8 %n to $T", "float"),
        ("%n = fptosi $T %a to i24; %r = sitofp i24 %n to $T", "double"),
        ("%n = call i8 @llvm.lrint.i8.$S($T %a); %r = sitofp i8 %n to $T", "float"),
        (
            "%v = insertelement <2 x $T> zeroinitializer, $T %a, i32 0;"
            "%r = call $T @llvm.vector.reduce.fmax.v2$S(<2 x $T> %v)",
            "float",
        ),
        ("%n = call i32 @llvm.lrint.i32.$S($T %a); %r = sitofp i32 %n to $T", "double"),
        ("%n = call i64 @llvm.llround.i64.$S($T %a); %r = sitofp i64 %n to $T", "float"),
    ],
)
def test_freedoms_are_settled_alike(body, element):
    text, targets = lanewise(body, element), ["sm_90", "gfx942", "sm_52", "gfx1201"]
    assert samebits.check(text, target=targets, effort="quick", reproducible=True).exit_status == 0


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
@pytest.mark.parametrize(
    ("conversion", "expected"),
    [
        ("fptosi $T %a to i24", [0x7FFFFF, 0x800000, 0, 0xFFFFFE, 0x7FFFFF]),
        ("fptoui $T %a to i24", [0xFFFFFF, 0, 0, 0, 0x7FFFFF]),
        ("call i24 @llvm.lround.i24.$S($T %a)", [0x7FFFFF, 0x800000, 0, 0xFFFFFD, 0x7FFFFF]),
    ],
)
def test_a_conversion_to_any_width_saturates(conversion, expected, target):
    body = f"%n = {conversion}; %r = uitofp i24 %n to $T"
    inputs = np.array([1e30, -np.inf, np.nan, -2.5, 2**23 - 0.25]).view(np.uint64)
    actual = results(lanewise(body, "double", arity=1), target, "double", inputs)
    assert actual.view(np.float64).tolist() == expected


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = call i8 @narrow(float 1000.0)", 127),
        ("%f = sitofp i32 %a to float; %r = call i8 @narrow(float %f)", 0x80),
    ],
)
def test_the_optimiser_sees_a_conversion_that_saturates(body, expected, optimize):
    text = function("i8", ["i32"], body)
    text += """define internal i8 @narrow(float %x) alwaysinline {
      %n = fptosi float %x to i8
      ret i8 %n
    }"""
    assembly = samebits.compile(text, "sm_90", reproducible=True, optimize=optimize).text
    assert samebits.run(assembly, -300, function="f", signature="i8(i32)").bits == expected


def test_check_holds_code_to_the_modes_own_results():
    text = function("i8", ["float"], "%r = fptosi float %a to i8")
    plain = samebits.compile(text, "sm_90").text
    assert samebits.check(text, plain, effort="quick").exit_status == 0
    assert samebits.check(text, plain, effort="quick", reproducible=True).exit_status == 1


SIGN_OF_N = "%r = call float @llvm.copysign.f32(float 1.0, float %n)"
LOCAL = "%p = alloca float, addrspace(5); store volatile float %q, ptr addrspace(5) %p"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"%n = freeze float %q; {SIGN_OF_N}", 1.0),
        (f"%n = fneg float %q; {SIGN_OF_N}", -1.0),
        (f"%n = call float @fcmp(float %q); {SIGN_OF_N}", 1.0),
        (f"{LOCAL}; %n = load volatile float, ptr addrspace(5) %p; {SIGN_OF_N}", 1.0),
        (f"{LOCAL}; %i = load i32, ptr addrspace(5) %p; %r = sitofp i32 %i to float", 0x7FC00000),
        ("%i = call i16 @llvm.convert.to.fp16.f32(float %q); %r = sitofp i16 %i to float", 0x7E00),
        ("%i = bitcast float %q to i32; %r = sitofp i32 %i to float", 0x7FC00000),
        (
            "%s = call {float, i32} @llvm.frexp.f32.i32(float %q);"
            f"%n = extractvalue {{float, i32}} %s, 0; {SIGN_OF_N}",
            1.0,
        ),
    ],
)
def test_a_computed_nan_is_the_plain_one_wherever_its_bits_show(body, expected):
    text = function("float", ["float"], f"%q = fsub float %a, %a; {body}")
    text += "define internal float @fcmp(float %x) noinline { ret float %x }"
    for target in ("sm_90", "gfx942"):
        assembly = samebits.compile(text, target, reproducible=True).text
        run = samebits.run(assembly, np.inf, function="f", signature="float(float)")
        assert run.value == expected
    assert samebits.check(text, target="gfx942", effort="quick", reproducible=True).exit_status != 1


@pytest.mark.parametrize(
    ("attribute", "loaded", "is_guarded"),
    [("", "i32", True), ("noalias", "i32", False), ("", "float", False)],
)
def test_a_stored_nan_is_settled_only_if_it_may_be_read_as_bits(attribute, loaded, is_guarded):
    text = f"""define ptx_kernel void @k(ptr {attribute} %p, ptr %q, ptr %out, float %a) {{
      %s = fadd float %a, %a
      store float %s, ptr %p
      %v = load {loaded}, ptr %q
      store {loaded} %v, ptr %out
      ret void
    }}"""
    assert ("fcmp uno" in samebits.compile(text, "sm_90", reproducible=True).ir) == is_guarded


def test_a_nan_that_was_given_keeps_its_sign():
    text = function("float", ["float"], f"%n = freeze float %a; {SIGN_OF_N}")
    assert results(text, "sm_90", "float", np.uint32([0xFFC00001])).tolist() == [0xBF800000]


def test_two_kernels_that_differ_are_named_by_their_targets():
    text = """define ptx_kernel void @k(ptr %p, float %s) {
      %x = load float, ptr %p %r = fdiv afn float %x, %s store float %r, ptr %p ret void
    }"""
    verdict = samebits.check(text, target=["sm_90", "gfx942"], block=1, effort="quick").verdict
    assert verdict.reason.startswith("sm_90 (source) and gfx942 (target) give different bits")


def calling(name):
    return lanewise(f"%r = call $T @{name}($T %a)", "float", arity=1)


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
@pytest.mark.parametrize("name", ["__nv_expf", "__ocml_sin_f32", "sinf", "_Z3expf"])
def test_a_math_library_is_refused_even_where_it_is_installed(name, target):
    with pytest.raises(samebits.InputError, match=f"line 2: not reproducible.*{name}"):
        samebits.compile(f"{calling(name)}declare float @{name}(float)", target, reproducible=True)


def test_a_function_of_the_users_may_have_a_name_from_c():
    text = calling("sinf") + "define float @sinf(float %x) { ret float %x }"
    assert "sinf" in samebits.compile(text, "sm_90", reproducible=True).text


def test_without_the_mode_targets_differ():
    text = lanewise("%r = call $T @llvm.fmuladd.$S($T %a, $T %b, $T %c)", "bfloat")
    assert samebits.check(text, target=["sm_90", "gfx942"], effort="quick").exit_status == 1


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (unary("sin.$S", "float"), 2, "llvm.sin.f32"),
        (unary("exp.$S", "double"), 2, "llvm.exp.f64"),
        (unary("nvvm.rcp.approx.ftz.f", "float"), 2, "rcp.approx"),
        (
            function("float", ["ptr"], "%r = atomicrmw fadd ptr %a, float 1.0 monotonic"),
            2,
            "atomicrmw",
        ),
        (
            lanewise('%r = call $T asm "sin.approx.f32 $0, $1", "=f,f"($T %a)', "float"),
            2,
            "assembly",
        ),
        (
            function("i32", ["i32"], '%r = call i32 asm "ex2.approx.f16x2 $0, $1", "=r,r"(i32 %a)'),
            2,
            "assembly",
        ),
        (lanewise("%r = fadd $T %a, %b", "float", attributes=FLUSH_F32), 1, "subnormals"),
    ],
)
def test_what_depends_on_the_vendor_is_refused_with_its_line(text, line, cause):
    with pytest.raises(samebits.InputError, match=f"not reproducible.*{cause}") as refusal:
        samebits.compile(text, "sm_90", reproducible=True)
    assert refusal.value.line == line
