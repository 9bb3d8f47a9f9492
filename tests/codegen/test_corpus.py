"""IR as real producers emit it compiles, and the vendors' assemblers take the result."""

import re
import subprocess

import pytest

import samebits
from support.compiling import CORPUS, MULTIPLY_ADD, corpus_options

FILES = sorted(CORPUS.glob("*/*.ll"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_it_compiles_to_a_binary(path, tool):
    tool("ptxas" if path.parent.name == "nvptx" else "ld.lld-22")
    compiled = samebits.compile(path, **corpus_options(path), emit="binary")
    machine = int.from_bytes(compiled.binary[18:20], "little")
    assert compiled.binary.startswith(b"\x7fELF")
    assert machine == {"nvptx": 190, "amdgcn": 224}[path.parent.name]  # EM_CUDA, EM_AMDGPU
    assert not compiled.warnings


def test_line_tables_are_kept_but_do_not_stop_ptxas_optimising():
    path = CORPUS / "nvptx" / "triton_softmaxdbg_f32.ll"
    lines_only = samebits.compile(path, "sm_90a").text
    full = samebits.compile(path.read_text().replace("LineTablesOnly", "FullDebug"), "sm_90a").text
    assert ".target sm_90a\n" in lines_only
    assert "\t.loc\t" in lines_only
    assert ".target sm_90a, debug\n" in full


def test_emitted_ir_keeps_the_dialect_of_its_input():
    path = CORPUS / "amdgcn" / "triton_softmax_f16.ll"
    text = samebits.compile(path, emit="llvm", fp_contract="fast").text
    assert 'target triple = "amdgpu9.42-amd-amdhsa"' in text
    assert "v_exp_f32" in samebits.compile(text).text
    assert "amdgpu9.42" not in samebits.compile(path, "gfx90a", emit="llvm").text


def test_code_without_floating_point_is_what_llc_emits(tool):
    source = re.sub(r"f(mul|add) contract float", r"\1 i32", MULTIPLY_ADD).replace("float", "i32")
    for target, triple in (("sm_90", "nvptx64-nvidia-cuda"), ("gfx942", "amdgcn-amd-amdhsa")):
        command = [tool("llc-22"), "-O3", f"-mtriple={triple}", f"-mcpu={target}"]
        assert samebits.compile(source, target).text == subprocess.check_output(
            command, input=source, text=True
        )
