import re
import subprocess

import pytest

import samebits
from samebits.codegen.counting import count_cubin
from support.llvm_ir import function
from support.rewriting import assert_right, excuses, lanewise, rewritten

TARGETS = ("sm_90", "gfx942")
MULTIPLY_ADD = "%m = fmul {0} $T %a, %b; %r = fadd {1} $T %m, %c"
FMULADD = "%r = call $T @llvm.fmuladd.$S($T %a, $T %b, $T %c)"


def fusions(text, target="sm_90", **options):
    output = rewritten(text, target, **options).text
    assert not re.search(r"\bcontract\b|\bfast\b|call .*fmuladd", output)
    return len(re.findall(r"call .*@llvm\.fma\.", output))


def result(text, target, *arguments, **options):
    assembly = samebits.compile(text, target, **options).text
    signature = f"float({','.join(['float'] * len(arguments))})"
    return samebits.run(assembly, *arguments, target=target, signature=signature).bits


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("body", "fused_when"),
    [
        (MULTIPLY_ADD.format("contract", "contract"), ("on", "fast")),
        (MULTIPLY_ADD.format("fast", "fast"), ("on", "fast")),
        (MULTIPLY_ADD.format("contract", ""), ("fast",)),
        (MULTIPLY_ADD.format("", "contract"), ("fast",)),
        (FMULADD, ("on", "fast")),
        ("%r = call $T @llvm.fma.$S($T %a, $T %b, $T %c)", ("off", "on", "fast")),
    ],
)
def test_modes_fuse_what_they_allow(target, body, fused_when):
    for mode in ("off", "on", "fast"):
        assert fusions(lanewise(body, "float"), target, fp_contract=mode) == (mode in fused_when)


def test_a_rounded_intrinsic_is_never_fused():
    body = "%m = call contract $T @llvm.nvvm.mul.rn.f($T %a, $T %b); %r = fadd contract $T %m, %c"
    assert fusions(lanewise(body, "float"), fp_contract="fast") == 0


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "body",
    [
        "%m = fmul contract $T %a, %b; %r = fsub contract $T %m, %m",
        "%m = fmul contract $T %a, %b; %n = fmul contract $T %b, %a; %r = fsub contract $T %m, %n",
        "%m = fmul $T %a, %b; %n = fneg $T %m; %r = call $T @llvm.fmuladd.$S($T %b, $T %a, $T %n)",
        "%x = fneg $T %a; %m = fmul contract $T %x, %b; %n = fmul contract $T %a, %b;"
        "%r = fadd contract $T %m, %n",
        "%m = fmul contract $T %a, %b; %t = call $T @llvm.maxnum.$S($T %m, $T 0.0);"
        "%n = fmul contract $T %a, %b; %r = fsub contract $T %n, %t",
    ],
)
def test_equal_products_cancel(target, body):
    assert result(lanewise(body, "float", arity=2), target, "0x542e9f7c", "0x3dcccccd") == 0


def test_products_of_two_loads_of_one_place_are_equal():
    body = (
        "%x = load float, ptr %a; %y = load float, ptr %a, align 4;"
        "%m = fmul contract float %x, %b; %n = fmul contract float %y, %b;"
        "%r = fsub contract float %m, %n"
    )
    assert fusions(function("float", ["ptr", "float", "ptr"], body)) == 0
    assert (
        fusions(function("float", ["ptr", "float", "ptr"], body.replace("%a, al", "%c, al"))) == 1
    )


def test_a_product_goes_into_all_its_sums_or_none():
    body = (
        "%m = fmul contract $T %a, %b; %s = fadd contract $T %m, %c; %t = fsub {} $T %c, %m;"
        "%r = fdiv $T %s, %t"
    )
    assert fusions(lanewise(body.format("contract"), "float")) == 2
    spoiled = lanewise(body.format(""), "float")
    assert fusions(spoiled) == 0
    assert excuses(spoiled, "sm_90", "contract") == [
        "not fused: a use of the product lacks contract"
    ]
    assert fusions(spoiled, aggressive_fma=True) == 1


@pytest.mark.parametrize(
    ("element", "target", "fused"),
    [("bfloat", "sm_80", 1), ("bfloat", "sm_75", 0), ("bfloat", "gfx942", 0), ("half", "sm_52", 0)],
)
def test_no_fusion_into_an_fma_that_the_target_lacks(element, target, fused):
    text = lanewise(FMULADD, element)
    assert (not excuses(text, target, "contract")) == fused
    assert_right(text, target)


def test_strictfp_is_left_alone():
    text = lanewise(FMULADD, "float", attributes="strictfp")
    assert rewritten(text, "sm_90").text == text


APART = """
define ptx_kernel void @k(ptr %p, ptr %q, ptr %s) {{
  %a = load {0}, ptr %p
  %b = load {0}, ptr %q
  %c = load {0}, ptr %s
  %m = {1}
  %r = fadd {0} %m, %c
  store {0} %r, ptr %p
  ret void
}}
"""


@pytest.mark.parametrize("target", ["sm_90", "sm_100"])
@pytest.mark.parametrize("type", ["float", "<2 x float>", "<8 x float>", "<2 x double>"])
def test_ptxas_does_not_fuse_what_we_left_apart(target, type, tool, tmp_path):
    ptx = samebits.compile(APART.format(type, f"fmul contract {type} %a, %b"), target).text
    (tmp_path / "k.ptx").write_text(ptx)
    subprocess.run(
        [tool("ptxas"), f"-arch={target}", "k.ptx", "-o", "k.bin"], cwd=tmp_path, check=True
    )
    tool("nvdisasm")
    opcodes = count_cubin((tmp_path / "k.bin").read_bytes())["k"].opcodes
    assert any("MUL" in opcode for opcode in opcodes)
    assert not any(opcode.startswith(("FFMA", "DFMA")) for opcode in opcodes)


@pytest.mark.parametrize(
    "product",
    [
        "fmul <2 x float> %a, %b",
        "fdiv <2 x float> %a, splat (float 4.0)",
        "call <2 x float> @llvm.fma.v2f32(<2 x float> %a, <2 x float> %b,"
        " <2 x float> splat (float -0.0))",
    ],
)
def test_no_packed_f32_multiply_feeds_an_add(product):
    """ptxas 13.0 fuses the pair whatever its rounding modifiers say."""
    text = APART.format("<2 x float>", product)
    assert "mul.rn.f32x2" not in samebits.compile(text, "sm_100").text
    stored = text.replace("store <2 x float> %r", "store <2 x float> %m")
    assert "f32x2" in samebits.compile(stored, "sm_100").text


def two_loops(compared_array):
    return f"""define float @f(ptr %x, ptr %w, float %s, i32 %n) {{
entry:
  br label %peak
peak:
  %i = phi i32 [ 0, %entry ], [ %i1, %peak ]
  %top = phi float [ 0xFFF0000000000000, %entry ], [ %top1, %peak ]
  %p = getelementptr float, ptr {compared_array}, i32 %i
  %u = load float, ptr %p
  %us = fmul contract float %u, %s
  %top1 = call float @llvm.maxnum.f32(float %top, float %us)
  %i1 = add i32 %i, 1
  %more = icmp ult i32 %i1, %n
  br i1 %more, label %peak, label %shift
shift:
  %q = phi ptr [ %x, %peak ], [ %q1, %shift ]
  %v = load float, ptr %q
  %vs = fmul contract float %s, %v
  %d = fsub contract float %vs, %top1
  store float %d, ptr %q
  %q1 = getelementptr float, ptr %q, i32 1
  %again = icmp ult ptr %q1, %w
  br i1 %again, label %shift, label %done
done:
  ret float %d
}}
"""


def test_a_product_whose_maximum_another_loop_took_is_not_fused():
    assert fusions(two_loops("%x")) == 0
    assert fusions(two_loops("%w")) == 1


@pytest.mark.parametrize(("flags", "expected"), [("reassoc contract", 2), ("contract", 1)])
def test_reassoc_lets_a_sum_take_in_one_more_product(flags, expected):
    body = "%m = fmul {0} $T %a, %b; %n = fmul {0} $T %c, %d; %s = fadd {0} $T %m, %n;"
    text = lanewise((body + "%r = fadd {0} $T %e, %s").format(flags), "float", arity=5)
    assert fusions(text) == expected
    assert result(text, "sm_90", 2.0, 3.0, 5.0, 7.0, 23.0) == 0x42800000


def test_a_product_that_a_loop_hoisted_gives_way_to_one_inside():
    text = """
define float @f(float %a, float %b, i1 %again) {
entry:
  %hoisted = fmul contract float %a, %b
  br label %loop
loop:
  %total = phi float [ %a, %entry ], [ %r, %loop ]
  %inner = fmul contract float %total, %a
  %r = fadd contract float %hoisted, %inner
  br i1 %again, label %loop, label %done
done:
  ret float %r
}"""
    entry, loop = rewritten(text, "sm_90").text.split("loop:")
    assert "fmul" in entry and "fmul" not in loop and "@llvm.fma" in loop
