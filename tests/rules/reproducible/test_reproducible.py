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
        ("%n = call i32 @llvm.lrint.i32.$S($T %a); %r = sitofp i32 %n to $T", "double"),
        ("%n = call i64 @llvm.llround.i64.$S($T %a); %r = sitofp i64 %n to $T", "float"),
    ],
)
def test_freedoms_are_settled_alike(body, element):
    text, targets = lanewise(body, element), ["sm_90", "gfx942", "sm_52", "gfx1201"]
    assert samebits.check(text, target=targets, effort="quick", reproducible=True).exit_status == 0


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
        (lanewise("%r = fadd $T %a, %b", "float", attributes=FLUSH_F32), 1, "subnormals"),
    ],
)
def test_what_depends_on_the_vendor_is_refused_with_its_line(text, line, cause):
    with pytest.raises(samebits.InputError, match=f"not reproducible.*{cause}") as refusal:
        samebits.compile(text, "sm_90", reproducible=True)
    assert refusal.value.line == line
