"""`samebits-llc` does with llc's flags what llc does."""

import io
import os
import re
import subprocess
import sys

import pytest

from samebits.cli.llc import main

SOURCE = """
define float @f(float %a, float %b) unnamed_addr align 16 {
  %quotient = fdiv float %a, %b
  %root = call float @llvm.sqrt.f32(float %quotient)
  %product = fmul float %root, %b
  %sum = fadd float %product, %a
  ret float %sum
}
define float @keeps(float %a) "denormal-fp-math-f32"="ieee" {
  %r = fmul float %a, %a
  ret float %r
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.ll").write_text(SOURCE)
    return tmp_path


def essence(ptx):
    """We always name the rounding, so that ptxas cannot fuse."""
    found = re.findall(r"\.version.*|\.target.*|\b(?:div|sqrt|mul|add|fma)[\w.]+f32", ptx)
    return [re.sub(r"(mul|add)\.rn", r"\1", item) for item in found]


@pytest.mark.parametrize(
    "flags",
    [
        "-mtriple=nvptx64-nvidia-cuda",
        "-march nvptx64 --mcpu sm_80 -mattr=+ptx78 -O3 -fp-contract=fast",
        "-march=nvptx64 -mcpu=sm_80 -O0 -denormal-fp-math-f32=preserve-sign",
        "-march=nvptx64 -mcpu=sm_80 -denormal-fp-math=preserve-sign",
        "-march=nvptx64 -mcpu=sm_80 -nvptx-prec-divf32=1 -nvptx-prec-sqrtf32=0",
        "-march=nvptx64 -mcpu=sm_80 -mattr=+ptx78,+ptx70 -nvptx-prec-sqrtf32=False",
        "-march=nvptx64 -mcpu=sm_80 --",
        "-march=nvptx64 -mcpu=sm_80 -mattr=PTX75,+ptx80 -mattr=-ptx80 -nvptx-prec-sqrtf32=",
        "@flags",
    ],
)
def test_flags_do_what_they_do_in_llc(flags, folder, tool):
    (folder / "flags").write_text("-march=nvptx64\n'-mcpu=sm_90'")
    assert main([*flags.split(), "k.ll"]) == 0
    theirs = subprocess.check_output([tool("llc-22"), "-o", "-", *flags.split(), "k.ll"], text=True)
    assert essence((folder / "k.s").read_text()) == essence(theirs)


def test_an_object_links_as_llcs_does(tool):
    flags = "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+wavefrontsize64 -filetype=obj"
    linker = tool("ld.lld-22")
    assert main([*flags.split(), "k.ll"]) == 0
    assert subprocess.run([linker, "-shared", "k.o", "-o", "k.hsaco"]).returncode == 0


def test_standard_input_goes_to_standard_output(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SOURCE.encode())))
    assert main(["-mcpu=gfx90a", "-mattr=-xnack"]) == 0
    assert "gfx90a:xnack-" in capsys.readouterr().out
    assert os.listdir() == ["k.ll"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-mcpu=sm_80 -optimize-regalloc", "-optimize-regalloc is not supported"),
        ("-mcpu=sm_80 -fp-contract=maybe", "-fp-contract is one of off, on, fast"),
        ("-mcpu=sm_80 -O4", "-O is one of"),
        ("-mcpu=gfx942 -mattr=-fma-mix-insts", "-mattr=-fma-mix-insts is not supported"),
        ("-mcpu=gfx942 -march=nvptx64", "gfx942 is not a processor of nvptx64"),
        ("-mtriple=x86_64-linux-gnu", "must begin with nvptx64 or amdgcn"),
        ("", "give -mcpu"),
    ],
)
def test_what_is_not_honoured_is_refused_by_name(flags, message, capsys):
    assert main([*flags.split(), "k.ll"]) == 2
    assert message in capsys.readouterr().err
    assert os.listdir() == ["k.ll"]


@pytest.mark.parametrize("flag", ["-mcpu", "-mtriple", "-mattr", "-o"])
def test_a_flag_without_its_value_is_refused(flag, capsys):
    assert main(["-march=nvptx64", "k.ll", flag]) == 2
    assert f"{flag} needs a value" in capsys.readouterr().err


def test_the_processors_are_listed_without_reading_input(capsys):
    assert main(["-mtriple=amdgcn", "-mcpu=help"]) == 0
    assert {"gfx942", "sm_90"} <= set(capsys.readouterr().out.split())
