"""f16 results are written where they belong, and f16 operands are read where they lie."""

import pytest

import samebits
from samebits.asm.amdgcn.waits import audit
from samebits.codegen.driver import generate
from samebits.codegen.options import CompileOptions
from samebits.codegen.prepare import prepare
from samebits.codegen.source import read_source
from support.amd_rules import calling, kernel, ours, plain
from support.rewriting import assert_right, fired, lanewise

PACK = "v_pack_b32_f16"
SWAP = "%s = shufflevector $T %a, $T poison, <4 x i32> <i32 1, i32 0, i32 3, i32 2>;"
MATRIX = (
    "%m = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16("
    "$T %b, $T %b, <4 x float> zeroinitializer, i32 0, i32 0, i32 0);"
    "store <4 x float> %m, ptr addrspace(1) %pc;"
)


@pytest.mark.parametrize("target", ["gfx900", "gfx90a", "gfx942"])
@pytest.mark.parametrize("name", ["exp2", "sqrt", "floor", "rint", "log2"])
def test_eight_lanes_take_eight_instructions(name, target):
    text = kernel(calling(name), "half")
    count = ours(text, target)
    assert PACK not in count.opcodes
    assert count.instructions == plain(text, target).instructions - 4


@pytest.mark.parametrize("target", ["gfx900", "gfx942"])
@pytest.mark.parametrize(
    ("body", "lanes"),
    [
        (calling("sqrt", result="%t") + calling("exp2", "%t"), 8),
        (calling("ceil"), 5),
        (calling("trunc"), 16),
        (SWAP + calling("floor", "%s"), 4),
        ("%n = fneg $T %a;" + calling("floor", "%n"), 8),
        (calling("floor", result="%t") + "%r = fsub $T %a, %t", 8),
        ("%r = fdiv $T %a, %b", 8),
        (calling("floor", result="%a.1") + SWAP.replace("%s", "%r").replace("%a", "%a.1"), 4),
        (calling("sqrt", result="%t") + calling("floor", "%t"), 8),
        (calling("log10"), 8),
        (calling("sqrt", result="%t") + "%r = fdiv $T splat (half 1.0), %t", 8),
    ],
)
def test_chains_widths_orders_and_other_uses(body, lanes, target):
    text = kernel(body, "half", lanes)
    count = ours(text, target)
    assert PACK not in count.opcodes
    assert count.instructions < plain(text, target).instructions
    assert_right(lanewise(body, "half", min(lanes, 5)), target)


@pytest.mark.parametrize("target", ["gfx900", "gfx90a", "gfx942"])
def test_a_returned_vector_is_overwritten_where_it_lies(target):
    text = lanewise(calling("floor"), "half", 8, arity=1)
    count = ours(text, target)
    assert PACK not in count.opcodes
    assert count.instructions < plain(text, target).instructions
    assert_right(text, target)


def test_a_lone_pair_keeps_its_pack_where_a_wait_would_replace_it():
    text = lanewise(calling("floor"), "half", 2, arity=1)
    assert ours(text, "gfx942").opcodes == plain(text, "gfx942").opcodes
    assert ours(text, "gfx90a").instructions == 2


@pytest.mark.parametrize("opcode", ["fadd", "fsub", "fmul"])
def test_gfx8_arithmetic_needs_no_or(opcode):
    body = f"%r = {opcode} $T %a, %b"
    assert "v_or_b32" not in ours(kernel(body, "half"), "gfx803").opcodes
    assert "binary_in_place" not in fired(kernel(body, "half"), "gfx900")
    assert_right(lanewise(body, "half", 4), "gfx803")


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (kernel(calling("floor"), "half"), "gfx1100"),
        (kernel(calling("floor"), "half", 1), "gfx900"),
        (kernel(MATRIX + calling("floor"), "half", 4), "gfx942"),
        (kernel(calling("floor"), "half", index="workgroup"), "gfx942"),
        (
            kernel(calling("floor", result="%t") + "%r = fpext $T %t to $F", "half", result="F"),
            "gfx900",
        ),
    ],
    ids=["no SDWA", "one lane", "matrix", "uniform", "never packed"],
)
def test_near_misses_get_no_assembly(text, target):
    assert " asm " not in samebits.compile(text, target, emit="llvm").text


@pytest.mark.parametrize("first", ["sqrt", "exp2", "floor"])
@pytest.mark.parametrize("second", ["ceil", "log2"])
def test_llvm_alone_leaves_no_wait_missing(first, second):
    """The IR must be safe in another code generator, which adds no waits for us."""
    body = calling(first, result="%t") + calling(second, "%t", "%u") + "%r = fadd $T %u, %b"
    for lanes in (2, 8):
        ir = samebits.compile(kernel(body, "half", lanes), "gfx942", emit="llvm").text
        prepared = prepare(read_source(ir), CompileOptions("gfx942"))
        assert not audit(generate(prepared.ir, prepared)[0])


WIDEN = "%x = fpext $T %a to $F;"


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("lanes", [4, 8])
@pytest.mark.parametrize(
    "body",
    [
        "%r = call $F @llvm.fma.$W($F %x, $F %b, $F %c)",
        "%r = fadd $F %x, %b",
        "%r = fsub $F %b, %x",
        "%r = fmul $F %x, %b",
    ],
)
def test_a_widened_operand_is_read_by_v_fma_mix(body, lanes, target):
    shape = {"result": "F", "inputs": "TFF"}
    opcodes = ours(kernel(WIDEN + body, "half", lanes, **shape), target).opcodes
    assert opcodes["v_fma_mix_f32"] == lanes
    assert not any("cvt" in opcode for opcode in opcodes)
    assert_right(lanewise(WIDEN + body, "half", 2, **shape), target)


def test_a_sum_is_no_fma_without_contraction_or_when_the_conversion_stays():
    shape = {"result": "F", "inputs": "TFF"}
    text = kernel(WIDEN + "%r = fadd $F %x, %b", "half", **shape)
    assert "v_fma_mix_f32" not in ours(text, "gfx942", fp_contract="off").opcodes
    text = kernel(WIDEN + "%s = fadd $F %x, %b; %r = fdiv $F %s, %x", "half", **shape)
    assert "mixed_sum_or_product" not in fired(text, "gfx942")


@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx1100"])
@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("%r = sitofp $I %a to $T", {"inputs": "I"}),
        ("%r = uitofp $I %a to $T", {"inputs": "I"}),
        ("%r = fptosi $T %a to $I", {"inputs": "T", "result": "I"}),
    ],
)
def test_bytes_are_converted_in_their_words(body, shape, target):
    text = kernel(body, "half", **shape)
    assert ours(text, target).instructions < plain(text, target).instructions
    assert_right(lanewise(body, "half", 4, **shape), target)
