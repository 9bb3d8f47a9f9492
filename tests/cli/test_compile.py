"""`samebits compile`, and what all verbs share."""

import io
import os
import re
import subprocess
import sys

import pytest

from benchmarks.counts import baseline_count, count, operation_ir
from samebits.cli.main import VERBS, main
from samebits.codegen import tools
from support.compiling import FMA_RELU, MISSING_INSTRUCTION, MULTIPLY_ADD


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good one.ll").write_text(MULTIPLY_ADD)
    (tmp_path / "bad.ll").write_text(MISSING_INSTRUCTION)
    return tmp_path


@pytest.mark.parametrize("verb", ["", *VERBS])
def test_help_loads_no_heavy_library(verb):
    command = [sys.executable, "-X", "importtime", "-m", "samebits", *verb.split(), "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.startswith(f"usage: samebits {verb}")
    assert not re.search(r"\| +(numpy|llvmlite|bitwuzla|samebits\.rules)\b", done.stderr)


def test_standard_input_goes_to_standard_output(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FMA_RELU.encode())))
    assert main(["compile", "-", "--target", "sm_80", "--remarks"]) == 0
    output, diagnostics = capsys.readouterr()
    assert "fma.rn.relu.f16" in output
    assert "<stdin>:3: remark: " in diagnostics


@pytest.mark.parametrize(("mode", "is_fused"), [("on", True), ("off", False)])
def test_options_reach_the_compiler(mode, is_fused, capsys):
    main(["compile", "--fp-contract", mode, "good one.ll", "--emit", "llvm", "--target", "gfx942"])
    assert ("@llvm.fma.f32" in capsys.readouterr().out) == is_fused


def test_a_failure_leaves_the_output_as_it_was(folder, capsys):
    (folder / "out.ptx").write_text("precious")
    assert main(["compile", "bad.ll", "--target", "sm_75", "-o", "out.ptx"]) == 2
    assert capsys.readouterr().err.startswith(
        "samebits: error: bad.ll:5: LLVM cannot compile @reduces"
    )
    assert (folder / "out.ptx").read_text() == "precious"
    assert len(os.listdir()) == 3


def test_an_output_keeps_its_link_and_its_mode(folder):
    (folder / "real.ptx").touch(0o600)
    (folder / "link.ptx").symlink_to("real.ptx")
    assert main(["compile", "good one.ll", "--target", "sm_80", "-o", "link.ptx"]) == 0
    assert (folder / "link.ptx").is_symlink()
    assert "fma.rn.f32" in (folder / "real.ptx").read_text()
    assert (folder / "real.ptx").stat().st_mode & 0o777 == 0o600


def test_one_bad_file_does_not_stop_the_others(folder, capsys):
    names = [f"k{number}" for number in range(12)]
    for name in names:
        (folder / f"{name}.ll").write_text(MULTIPLY_ADD.replace("@f", f"@{name}"))
    files = ["bad.ll", "absent.ll", *(f"{name}.ll" for name in names)]
    assert main(["compile", *files, "--target", "sm_75", "-o", "new/out", "-j", "2"]) == 2
    assert re.findall(r"error: ([\w.]+)", capsys.readouterr().err) == ["bad.ll", "absent.ll"]
    assert len(os.listdir("new/out")) == len(names)
    for name in names:
        assert f") {name}(" in (folder / "new/out" / f"{name}.ptx").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["good one.ll", "bad.ll"], "several files need -o"),
        (["bad.ll", "other/bad.bc", "-o", "out"], "would have the same output file"),
        (["good one.ll", "--emit", "llvm", "-o", "."], "would overwrite an input"),
        (["good one.ll", "-o", "absent/out.ptx"], "absent/out.ptx: cannot write it"),
        (["good one.ll", "bad.ll", "-o", "bad.ll"], "and this is a file"),
        (["."], "cannot read it: Is a directory"),
    ],
)
def test_bad_usage_loses_nothing(words, message, folder, capsys):
    assert main(["compile", "--target", "sm_80", *words]) == 2
    assert message in capsys.readouterr().err
    assert (folder / "good one.ll").read_text() == MULTIPLY_ADD


@pytest.mark.parametrize(
    ("target", "remedy"),
    [("sm_80", "pip install nvidia-cuda-nvcc"), ("gfx942", "apt install llvm-22")],
)
def test_a_missing_assembler_says_what_to_install(target, remedy, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(tools, "cuda_roots", list)
    monkeypatch.setattr(tools, "rocm_roots", list)
    assert main(["compile", "good one.ll", "--target", target, "--emit", "binary", "-o", "k"]) == 2
    assert remedy in capsys.readouterr().err


@pytest.mark.parametrize(("name", "target"), [("f16_sqrt", "sm_90"), ("bf16_floor", "gfx942")])
def test_diff_shows_both_counts_and_the_rules(name, target, folder, capsys, tool):
    tool("llc-22"), tool("nvdisasm")
    ir = operation_ir(name, target)
    (folder / "k.ll").write_text(ir)
    assert main(["compile", "k.ll", "--target", target, "--diff"]) == 0
    text = capsys.readouterr().out
    theirs, ours = baseline_count(ir, target).instructions, count(ir, target).instructions
    assert f"@k: LLVM {theirs}, samebits {ours} " in text
    assert re.search(r"^rules: \S+ x\d", text, re.MULTILINE)
    assert " | " in text


def test_a_bug_of_ours_stops_no_other_file_and_is_never_status_1(folder, monkeypatch, capsys):
    from samebits.codegen import driver

    def prepare(source, options, real=driver.prepare):
        return real(source, options) if source.name == "fine.ll" else {}["missing"]

    monkeypatch.setattr(driver, "prepare", prepare)
    for name in ("fine.ll", "unlucky.ll"):
        (folder / name).write_text("define void @f() { ret void }")
    assert main(["compile", "unlucky.ll", "fine.ll", "--target", "sm_80", "-o", "built"]) == 2
    assert "unlucky.ll: this is a bug in samebits: KeyError" in capsys.readouterr().err
    assert os.listdir("built") == ["fine.ptx"]
    assert main(["compile", "unlucky.ll", "--target", "sm_80"]) == 2


def test_an_output_never_replaces_a_library(folder, capsys):
    for name in ("user.ll", "library.ll"):
        (folder / name).write_text("define void @f() { ret void }")
    words = ["compile", "user.ll", "--target", "sm_80", "--link", "library.ll"]
    assert main([*words, "-o", "library.ll"]) == 2
    assert "would overwrite an input" in capsys.readouterr().err
    assert (folder / "library.ll").read_text().startswith("define")


def test_bad_standard_input_does_not_stop_the_files(folder, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    (folder / "fine.ll").write_text("define void @f() { ret void }")
    assert main(["compile", "-", "fine.ll", "--target", "sm_80", "-o", "built"]) == 2
    assert os.listdir("built") == ["fine.ptx"]


def test_diff_counts_a_function_that_a_kernel_calls(folder, capsys, tool):
    tool("nvdisasm")
    (folder / "calls.ll").write_text("""
    define float @twice(float %x) { %r = fadd float %x, %x ret float %r }
    define ptx_kernel void @k(ptr %p, float %x) {
      %r = call float @twice(float %x) store float %r, ptr %p ret void
    }""")
    assert main(["compile", "calls.ll", "--target", "sm_80", "--diff"]) == 0
    assert re.search(r"@twice: LLVM \d+, samebits \d+ SASS", capsys.readouterr().out)


def test_diff_names_the_rules_of_a_function_that_ptx_renames(folder, capsys):
    (folder / "k.ll").write_text(
        "define internal half @third.1(half %x) { %r = fdiv half %x, 3.0 ret half %r }"
    )
    assert main(["compile", "k.ll", "--target", "sm_80", "--diff"]) == 0
    assert re.search(r"^rules: divide\S+ x1", capsys.readouterr().out, re.MULTILINE)


@pytest.mark.parametrize(("read", "elf_type"), [("@outside", 1), ("%p", 2)], ids=["rel", "exec"])
def test_a_cubin_that_uses_an_outside_variable_is_relocatable(read, elf_type, folder, tool):
    tool("ptxas")
    (folder / "k.ll").write_text(f"""
    @outside = external addrspace(1) global [4 x i32]
    define ptx_kernel void @k(ptr addrspace(1) %p, ptr %q) {{
      %x = load i32, ptr addrspace(1) {read} store i32 %x, ptr %q ret void
    }}""")
    assert main(["compile", "k.ll", "--target", "sm_80", "--emit", "binary", "-o", "k.cubin"]) == 0
    assert (folder / "k.cubin").read_bytes()[16] == elf_type


def test_an_assembler_of_the_wrong_version_is_named(folder, monkeypatch, capsys):
    old = folder / "ptxas"
    old.write_text("#!/bin/sh\necho 'ptxas fatal : Unsupported .version 8.6' >&2; exit 1\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    (folder / "k.ll").write_text("define void @f() { ret void }")
    assert main(["compile", "k.ll", "--target", "sm_100", "--emit", "binary", "-o", "k.cubin"]) == 2
    assert f"{old} may be of the wrong version" in capsys.readouterr().err
