"""Which processor and which PTX version a module is compiled for."""

import re

import pytest

import samebits
from samebits.codegen import backend, machine
from samebits.targets import TARGETS, Isa
from support.compiling import CORPUS, MULTIPLY_ADD, calling

CLANG_AMD = CORPUS / "amdgcn" / "clang_silu_f16.ll"
ELECTS = """
define i32 @f() {
  %both = call { i32, i1 } @llvm.nvvm.elect.sync(i32 -1)
  %lane = extractvalue { i32, i1 } %both, 0
  ret i32 %lane
}
"""


def version(ptx):
    return re.search(r"\.version (\S+)", ptx)[1]


def test_every_processor_compiles_at_its_first_ptx_version():
    for target in TARGETS.values():
        compiled = samebits.compile(MULTIPLY_ADD, target.name)
        assert not compiled.warnings
        if target.isa is Isa.PTX:
            assert f".version {target.min_ptx}\n.target {target}" in compiled.text
        else:
            assert "v_fma" in compiled.text or "v_mul_f32" in compiled.text


@pytest.mark.parametrize(
    ("triple", "layout", "processor"),
    [
        (Isa.PTX.value, machine.NVPTX_LAYOUT, "sm_90"),
        (Isa.PTX.value, machine.NVPTX_SHORT_LAYOUT, "sm_90"),
        (Isa.AMDGCN.value, machine.AMDGCN_LAYOUT, "gfx942"),
    ],
)
def test_our_data_layouts_are_llvms(triple, layout, processor):
    made = backend._target_machine(machine.Machine(triple, layout, processor))
    assert str(made.target_data) == layout


def test_the_files_own_target_is_the_default():
    assert samebits.compile(CLANG_AMD).target == "gfx942"
    assert samebits.compile(CORPUS / "amdgcn" / "triton_cast_bf16.ll").target == "gfx942"
    with pytest.raises(samebits.InputError, match="names no processor: give --target"):
        samebits.compile(MULTIPLY_ADD)


def test_the_option_overrides_a_functions_own_processor():
    text = samebits.compile(CLANG_AMD, "gfx1100").text
    assert "amdhsa--gfx1100" in text
    assert "s_delay_alu" in text


def test_a_kernel_stays_a_kernel_for_the_other_vendor():
    kernel = "define ptx_kernel void @k(ptr %p) {\n store i32 1, ptr %p\n ret void\n}"
    assert ".amdhsa_kernel k" in samebits.compile(kernel, "gfx942").text


def test_a_target_id_reaches_the_binary(tool):
    tool("ld.lld-22")
    compiled = samebits.compile(CLANG_AMD, "gfx942:sramecc+:xnack-", emit="binary")
    assert b"gfx942:sramecc+:xnack-" in compiled.binary


def test_32_bit_shared_pointers_stay_32_bits():
    stores = """define void @f(ptr addrspace(3) %p, ptr %q) {
      store ptr addrspace(3) %p, ptr %q
      ret void
    }"""
    assert "st.b64" in samebits.compile(stores, "sm_90").text
    assert "st.b32" in samebits.compile('target datalayout = "e-p3:32:32"\n' + stores, "sm_90").text


def test_the_ptx_version_is_the_lowest_that_the_code_needs():
    assert version(samebits.compile(calling("fabs", "float"), "sm_90").text) == "7.8"
    assert version(samebits.compile(ELECTS, "sm_90").text) == "8.0"
    assert version(samebits.compile(ELECTS, "sm_90", ptx="8.5").text) == "8.5"
    assert version(samebits.compile(CORPUS / "nvptx" / "clang_dot_f16.ll").text) == "8.0"


@pytest.mark.parametrize(
    ("target", "ptx", "message"),
    [
        ("sm_90", "7.0", "sm_90 needs PTX 7.8 or later"),
        ("sm_90", "7.8", r"@f .*llvm.nvvm.elect.sync.*needs PTX 8.0, not 7.8"),
        ("sm_90", "8.9", "not a PTX version"),
        ("sm_91", None, "unknown processor 'sm_91'"),
        ("gfx942:fast", None, "'fast' is not a setting"),
    ],
)
def test_a_wrong_target_or_version_is_refused(target, ptx, message):
    with pytest.raises(samebits.InputError, match=message):
        samebits.compile(ELECTS, target, ptx=ptx)


@pytest.mark.parametrize(
    ("asked", "version", "masks"), [(None, "6.5", True), ("6.4", "6.4", False)]
)
def test_a_packed_select_has_the_ptx_version_of_its_mask(asked, version, masks):
    source = """define <2 x half> @f(<2 x half> %a, <2 x half> %b, <2 x half> %c) {
      %test = fcmp uge <2 x half> %a, %b
      %r = select <2 x i1> %test, <2 x half> %c, <2 x half> %a
      ret <2 x half> %r
    }"""
    text = samebits.compile(source, "sm_75", ptx=asked).text
    assert (f".version {version}" in text, ".u32.f16x2" in text) == (True, masks)
