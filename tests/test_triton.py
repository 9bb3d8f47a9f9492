"""The plug-in inside the real Triton. Compiling needs no GPU."""

import re
from pathlib import Path

import pytest
import triton
import triton.language as tl

import samebits.triton
from benchmarks.kernels import triton_kernels
from benchmarks.kernels.triton_build import compile_kernel, gpu_target
from benchmarks.triton_plugin import assembly, both_ways, check, instructions
from samebits.asm.amdgcn.waits import audit

runtime = triton.knobs.runtime


@pytest.fixture(autouse=True)
def clean_triton(tmp_path_factory):
    with triton.knobs.cache.scope(), runtime.scope():
        triton.knobs.cache.dir = str(tmp_path_factory.getbasetemp() / "triton")
        yield


@pytest.mark.parametrize(
    ("name", "target"),
    [("fmarelu_f16", "sm_90"), ("swiglu_bf16", "gfx942"), ("rope_bf16", "gfx1201")],
)
def test_it_builds_a_smaller_binary_until_it_is_disabled(name, target):
    theirs = compile_kernel(name, target)
    samebits.triton.enable()
    ours = compile_kernel(name, target)
    samebits.triton.disable()
    assert ours.kernel.startswith(b"\x7fELF")
    assert instructions(ours) < instructions(theirs)
    assert compile_kernel(name, target).kernel == theirs.kernel
    assert target.startswith("sm_") or not audit(assembly(ours))


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
@pytest.mark.parametrize("fuses", [True, False])
def test_it_honours_enable_fp_fusion(target, fuses):
    samebits.triton.enable()
    kernel = compile_kernel("rope_f16", target, enable_fp_fusion=fuses)
    assert bool(re.search(r"fma\S*f16", assembly(kernel))) == fuses
    assert not re.search(r"(mul|add|sub)\.f16", assembly(kernel))  # ptxas may fuse these


def test_nothing_is_fused_again_after_us():
    """Softmax scales, then subtracts the maximum of the scaled values: the product has two uses."""
    subtractions = re.compile(r"sub\.(rn\.)?f32")
    assert not subtractions.search(assembly(compile_kernel("softmax_f16", "sm_90")))
    samebits.triton.enable()
    assert subtractions.search(assembly(compile_kernel("softmax_f16", "sm_90")))


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("fmarelu_f16", "sm_90"),
        ("divide_f16", "sm_80"),
        ("fmarelu_bf16", "gfx942"),
        ("divide_f16", "gfx1201"),
    ],
)
def test_what_tritons_code_generator_emits_gives_the_bits_of_the_original_ir(name, target):
    report = check(*both_ways(lambda: compile_kernel(name, target)))
    assert report.exit_status == 0, str(report)


def test_the_cache_key_holds_our_version_and_options(monkeypatch):
    def key(**options):
        samebits.triton.enable(**options)
        return runtime.add_stages_inspection_hook()

    keys = [key(), key(aggressive_fma=True), key(reproducible=True)]
    assert key() == keys[0]
    monkeypatch.setattr(samebits.triton, "__version__", "99")
    keys.append(key())
    assert [len(set(parts)) for parts in zip(*keys, strict=True)] == [4, 4]


def test_an_earlier_hook_keeps_working_and_comes_back():
    seen = []

    def hook(backend=None, stages=None, options=None, language=None, capability=None):
        if stages is None:
            return "earlier", "1234"
        generate = stages["ptx"]
        stages["ptx"] = lambda ir, metadata: seen.append(ir) or generate(ir, metadata)
        return None

    runtime.add_stages_inspection_hook = hook
    samebits.triton.enable()
    samebits.triton.enable()
    assert runtime.add_stages_inspection_hook()[0].count("earlier") == 1
    compile_kernel("fmarelu_f16", "sm_80")
    assert ["@llvm.nvvm.fma.rn.relu" in ir or "@llvm.fma" in ir for ir in seen] == [True]
    samebits.triton.disable()
    assert runtime.add_stages_inspection_hook is hook


def test_disabling_works_under_a_later_hook():
    samebits.triton.enable()
    ours = runtime.add_stages_inspection_hook
    runtime.add_stages_inspection_hook = lambda *arguments: ours(*arguments)
    assert "samebits" in runtime.add_stages_inspection_hook()[0]
    samebits.triton.disable()
    assert runtime.add_stages_inspection_hook() == ("", "")


def test_remarks_point_at_the_python_line():
    remarks = []
    samebits.triton.enable(remarks=remarks.append)
    compile_kernel("rope_f16", "sm_80", line_info=True)
    lines = Path(triton_kernels.__file__).read_text().splitlines()
    fused = {lines[r.line - 1].strip() for r in remarks if r.fired and r.rule == "contract"}
    assert {Path(remark.file).name for remark in remarks} == {"triton_kernels.py"}
    assert fused == {
        "tl.store(Lo + at, lo * co - hi * si, ok)",
        "tl.store(Hi + at, hi * co + lo * si, ok)",
    }


def test_a_refusal_names_the_python_line():
    samebits.triton.enable(reproducible=True)
    with pytest.raises(samebits.InputError, match="not reproducible") as refusal:
        compile_kernel("divide_f16", "sm_80", line_info=True)
    assert refusal.value.file == "triton_kernels.py"
    assert " / " in Path(triton_kernels.__file__).read_text().splitlines()[refusal.value.line - 1]


@triton.jit
def recurrence(X, steps):
    at = X + tl.arange(0, 512)
    x = tl.load(at)
    total = x + 1
    for _ in range(steps):
        total = total * x + x * 0.5
    tl.store(at, tl.abs(total))


def test_an_instruction_that_lost_its_location_still_has_a_python_line():
    remarks = []
    samebits.triton.enable(remarks=remarks.append)
    source = triton.compiler.ASTSource(recurrence, {"X": "*bf16", "steps": "i32"})
    triton.compile(source, gpu_target("gfx950"), {"enable_fp_fusion": True})
    assert {remark.file for remark in remarks} == {"test_triton.py"}
