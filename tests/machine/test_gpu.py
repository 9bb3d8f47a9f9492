"""Running PTX on a card, with the machine on the CPU in the card's place."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import samebits
from benchmarks import gpu as benchmark
from samebits.api.programs import parse_signature
from samebits.codegen.binary import assemble
from samebits.machine import Launch, gpu
from samebits.machine.gpu import Runner
from support.cards import SimulatedCard, build_driver
from support.ptx import function, kernel

MIXED = """
define <3 x half> @f(<3 x half> %v, i1 %c, i8 %n, double %x) {
  %a = uitofp i8 %n to half
  %b = fptrunc double %x to half
  %s = select i1 %c, half %a, half %b
  %r = insertelement <3 x half> %v, half %s, i32 1
  ret <3 x half> %r
}
"""


def test_a_device_function_is_called_on_arrays(tool):
    tool("ptxas")
    card, count = SimulatedCard(), 300
    signature = parse_signature("<3 x half>(<3 x half>, i1, i8, double)")
    runner = Runner(card, samebits.compile(MIXED, "sm_90").text, "f", signature)
    index = np.arange(count, dtype=np.uint16)
    wide, flags, small = index / 8, index % 3 == 0, index.astype(np.uint8)
    results = runner.call([index, index + 1, index + 2, flags, small, wide.view(np.uint64)])
    chosen = np.where(flags, small, wide).astype(np.float16).view(np.uint16)
    assert np.array_equal(results, [index, chosen, index + 2])
    assert not card.allocations
    assert assemble(runner.ptx)


def test_register_parameters(tool):
    tool("ptxas")
    runner = Runner(SimulatedCard(), function("mad.lo.s32 d, a, b, c;"), "f", None)
    assert runner.call([np.array([2, 3]), np.array([4, 5]), np.array([1, 1])])[0].tolist() == [
        9,
        16,
    ]
    assert assemble(runner.ptx)


def test_a_kernel_updates_its_buffers():
    data = np.arange(32, dtype=np.uint32)
    runner = Runner(SimulatedCard(), kernel("add.s32 x, x, i;"), "k", None)
    runner.launch(Launch(block=(32, 1, 1)), [0], {0: data})
    assert data.tolist() == list(range(0, 64, 2))


def in_a_process(script):
    tests = Path(__file__).parents[1]
    paths = {"PYTHONPATH": f"{tests}{os.pathsep}{tests.parent}", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)


def test_without_a_card_the_message_says_so():
    done = in_a_process("from samebits.cli.hardware import main; raise SystemExit(main([]))")
    assert done.returncode == 2
    assert done.stderr.startswith("samebits: error: no NVIDIA GPU was found")


def test_through_the_real_bindings(tool, tmp_path):
    pytest.importorskip("cuda.bindings")
    done = in_a_process(f"""
        import numpy as np
        from samebits.errors import InputError
        from samebits.machine import Launch
        from samebits.machine.gpu import CudaCard, Runner
        from support.cards import SimulatedCard, SimulatedDriver
        from support.ptx import function, kernel

        driver = SimulatedDriver({str(build_driver(tool("cc"), tmp_path))!r}, SimulatedCard(89))
        card, data = CudaCard(), np.arange(4, dtype=np.uint32)
        print(card.name, card.capability)
        print(Runner(card, function("sub.s32 d, a, b;"), "f", None).call([data * 3, data, data])[0])
        text = kernel("mov.u32 t0, %dynamic_smem_size; add.s32 x, x, t0;")
        for text, threads in (text, 4), (text, 5), (text.replace("8.8", "9.9"), 4):
            launch = Launch((1, 1, 1), (threads, 1, 1), 64)
            try:
                Runner(card, text, "k", None).launch(launch, [0], {{0: data}})
                print(data)
            except InputError as error:
                print(error)
    """)
    assert (done.stderr, done.stdout.splitlines()) == (
        "",
        [
            "a simulated card 89",
            "[0 2 4 6]",
            "[64 65 66 67]",
            "cuLaunchKernel failed with CUDA_ERROR_ILLEGAL_ADDRESS",
            "the driver refused this PTX: Unsupported .version",
        ],
    )


def test_run_gives_what_the_card_computes(monkeypatch):
    text, card = function("sub.s32 d, a, b;"), SimulatedCard(fault=("sub.s32 d", "add.s32 d"))
    monkeypatch.setattr(gpu, "CudaCard", lambda: card)
    assert samebits.run(text, 5, 3, 0).bits == 2
    assert samebits.run(text, 5, 3, 0, gpu=True).bits == 8
    data = np.arange(4, dtype=np.uint32)
    run = samebits.run(kernel("add.s32 x, x, x;"), data, grid=1, block=4, gpu=True)
    assert (run.buffers[0].tolist(), data.tolist()) == ([0, 2, 4, 6], [0, 1, 2, 3])


SUM = """
define float @f(float %a, float %b) {
  %r = fadd float %a, %b
  ret float %r
}
"""


@pytest.mark.parametrize("ir", [SUM, benchmark.kernel_ir("f16_add", 1)], ids=["function", "kernel"])
@pytest.mark.parametrize(("instead", "word"), [("add.rn.", "tested"), ("sub.rn.", "refuted")])
def test_check_holds_the_card_to_the_ir(monkeypatch, ir, instead, word):
    monkeypatch.setattr(gpu, "CudaCard", lambda: SimulatedCard(fault=("add.rn.", instead)))
    verdict = samebits.check(ir, target="sm_90", gpu=True, effort="quick").verdict
    assert verdict.word == word
    assert "a simulated card" in str(verdict)


def test_the_benchmark_compares_bits(tool):
    tool("llc-22")
    chain, names = benchmark.Work("chain", blocks=1, rounds=3), ["f16_div", "bf16_add"]
    rows = list(benchmark.measure(SimulatedCard(), names, chain, runs=1))
    assert [(row.name, row.differing) for row in rows] == [("f16_div", 0), ("bf16_add", 0)]
    card = SimulatedCard(fault=("div.rn.f32", "mul.rn.f32"))
    assert "differ" in benchmark.report(card, list(benchmark.measure(card, names[:1], chain, 1)))
