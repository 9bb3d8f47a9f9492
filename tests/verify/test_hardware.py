"""The comparison with a card, driven by a simulated one: right, and with planted faults."""

import math
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from samebits.cli.hardware import compare
from samebits.codegen.binary import assemble
from samebits.machine.gpu import Runner
from samebits.targets import find_target
from samebits.verify.hardware.kernels import kernel_probes, probe_kernel
from samebits.verify.hardware.plan import Shard, forms_of, header_for, shards, target_of, tasks
from samebits.verify.hardware.probes import probe_text
from samebits.verify.hardware.sweep import sweep_text
from samebits.verify.verdicts import Refuted, Tested
from support.cards import SimulatedCard

TARGET = target_of(90)


def task_named(pattern):
    return next(tasks(TARGET, [pattern]))


@pytest.mark.parametrize("name", ["sm_75", "sm_80", "sm_100a"])
def test_ptxas_takes_every_form_on_the_processors_that_have_it(tool, tmp_path, name):
    target = find_target(name)
    probes = (probe_text(form, f"f{n}") for n, form in enumerate(forms_of(target)))
    # One wrong line at the end stops ptxas before its slow part, and shows that it got there.
    text = header_for(target) + "".join(probes) + ".func z() { .reg .b32 a; not.f32 a, a; }"
    (tmp_path / "all.ptx").write_text(text)
    command = [tool("ptxas"), "-arch", name, "all.ptx"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert set(re.findall(r"line (\d+); error", log)) == {str(len(text.splitlines()))}, log[:999]


def test_ptxas_takes_the_kernels(tool):
    tool("ptxas")
    for name in ("setp.lt.f16x2", "cvt.rn.f16.s32", "addc.cc.u64", "cvt.s8.u8"):
        task = task_named(name)
        assert assemble(sweep_text(Runner(SimulatedCard(), task.text, "f", task.signature)))
    assert assemble(probe_kernel(header_for(TARGET), "\n".join(kernel_probes(90))))


def test_a_right_card_agrees():
    rng = random.Random(0)
    every = list(tasks(TARGET, ["*.*"]))
    chosen = rng.sample([task for task in every if task.kind == "kernel"], 6)
    chosen += map(task_named, ("subc.cc.u32", "fma.rn.relu.bf16x2", "div.full.f32", "neg.f64"))
    for task in chosen:
        assert isinstance(task.sample(SimulatedCard(), math.inf)[0], Tested), task.name


@pytest.mark.parametrize(
    ("name", "instead", "allowed"),
    [
        ("add.rz.f32", "add.rn.f32", False),
        ("abs.f16", "and.b16 d0, a0, 0x7fff; //", False),
        ("sqrt.approx.f32", "sqrt.rz.f32", True),
        ("rcp.approx.f32", "rcp.rn.ftz.f32", False),
        ("sqrt.approx.f32", "mul.rn.f32 a0, a0, 0f3F800008; sqrt.rn.f32", False),
        ("cvt.f32.bf16", "mov.b32 d0, {0, a0}; //", True),
        ("shfl.sync.up.b32", "shfl.sync.down.b32", False),
    ],
)
def test_a_card_may_differ_only_within_the_freedoms(name, instead, allowed):
    verdict = task_named(name).sample(SimulatedCard(fault=(name, instead)), math.inf)[0]
    assert isinstance(verdict, Tested if allowed else Refuted)


@pytest.mark.parametrize("name", ["sqrt.rn.f32", "sqrt.approx.f32"])
def test_a_sweep_finds_the_one_wrong_input(name):
    shard = Shard([task_named(name)], range(0x3F80, 0x3F83))
    assert shard.run(SimulatedCard(fault=("sqrt.approx", "sqrt.rz")), math.inf) == [Tested(3 << 16)]
    store = "st.param.b32 [r+0]"
    nudge = f".reg .pred p; setp.eq.b32 p, a0, 0x3F821234; @p add.s32 d0, d0, 9; {store}"
    (verdict,) = shard.run(SimulatedCard(fault=(store, nudge)), math.inf)
    assert [value.bits for value in verdict.counterexample.inputs] == [0x3F821234]


def test_shards_cover_every_input_once_and_share_equal_models():
    names = ["ex2.approx.f32", "add.u16", "add.s16", "sub.u16", "add.f32", "neg.f16"]
    keys = [(task.sample(SimulatedCard(), math.inf)[1], task) for task in map(task_named, names)]
    covered = {}
    for shard in shards((key, task) for key, task in keys if key):
        covered.setdefault(" ".join(task.name for task in shard.tasks), []).extend(shard.chunks)
    everything = list(range(1 << 16))
    assert covered == dict.fromkeys(["ex2.approx.f32", "add.u16 add.s16", "sub.u16"], everything)


def test_a_rule_is_compiled_and_held_to_its_source():
    task = task_named("fma_relu")
    assert isinstance(task.sample(SimulatedCard(), math.inf)[0], Tested)
    assert isinstance(task.sample(SimulatedCard(fault=(".relu", "")), math.inf)[0], Refuted)


@pytest.mark.parametrize(
    ("fault", "seconds", "status", "row"),
    [
        (("", ""), 100, 0, "| 1 | 1 | 0 | 0 | 0 |"),
        (("neg.f16", "abs.f16"), 100, 1, "| 0 | 1 | 0 | 0 | 1 |"),
        (("", ""), -1, 3, "| 0 | 0 | 2 | 0 | 0 |"),
    ],
)
def test_the_report(capsys, fault, seconds, status, row):
    card = SimulatedCard(fault=fault)
    with ThreadPoolExecutor(1) as executor:
        assert compare(lambda: card, ["neg.f16", "not.b64"], executor, seconds) == status
    assert f"| instructions {row}" in capsys.readouterr().out
