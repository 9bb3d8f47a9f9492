"""Code that its processor cannot run is refused, as the vendors' assemblers refuse it."""

import re
import subprocess

import numpy as np
import pytest

import samebits
from samebits.asm.amdgcn.availability import processors_by_opcode
from samebits.asm.amdgcn.processor import Processor
from samebits.errors import InputError
from support.amdgcn import execute
from support.kernels import assembly, kernel, ptx


@pytest.mark.parametrize(
    "name", ["gfx803", "gfx902", "gfx906", "gfx90a", "gfx950", "gfx1012", "gfx1103", "gfx1201"]
)
def test_the_table_of_opcodes_is_the_assemblers(tool, name):
    table = processors_by_opcode()

    def refused_with(feature):
        command = [tool("llvm-mc-22"), "-triple=amdgcn", f"-mcpu={name}", f"-mattr={feature}"]
        log = subprocess.run(command, input="\n".join(table), capture_output=True, text=True).stderr
        return set(re.findall(r"not supported on this GPU\n(\w+)", log))

    refused = refused_with("-real-true16")
    if Processor.named(name).major >= 11:
        refused &= refused_with("+real-true16")
    assert refused == {
        op for op, having in table.items() if Processor.named(name).kin not in having
    }


@pytest.mark.parametrize(
    ("line", "having", "lacking"),
    [
        ("v_fma_mix_f32 v0, v0, v0, v0", "gfx906", "gfx900"),
        ("v_pk_add_f16 v0, v0, v0", "gfx900", "gfx803"),
        ("v_mad_f32 v0, v0, v0, v0", "gfx90a", "gfx942"),
        ("v_mov_b32_sdwa v0, v0 src0_sel:WORD_1", "gfx1030", "gfx1100"),
        ("v_add_f16_e64 v0.h, v0.l, v0.l", "gfx1100", "gfx1030"),
        ("v_fma_f32 v0, v0, v0, 0x1234", "gfx1030", "gfx900"),
        ("v_fma_f32 v0, s4, s5, v0", "gfx1030", "gfx942"),
        ("v_add_f64 v[1:2], v[0:1], v[0:1]", "gfx908", "gfx90a"),
    ],
)
def test_an_amd_instruction_runs_only_where_it_exists(line, having, lacking):
    execute(line, 0, target=having)
    with pytest.raises(InputError, match=f"line 2: {lacking} has no"):
        execute(line, 0, target=lacking)


def test_a_kernel_may_use_only_the_registers_that_it_asks_for():
    source = kernel("gfx942", "store i32 %i, G %x")
    text = assembly(source, "gfx942").replace("s_endpgm", "v_mov_b32 v60, 0\ns_endpgm")
    with pytest.raises(InputError, match=r"v60, but \.amdhsa_next_free_vgpr"):
        samebits.check(source, text)


@pytest.mark.parametrize(
    ("line", "having", "lacking"),
    [
        ("redux.sync.add.u32 %r1, %t, -1;", "sm_80", "sm_75"),
        ("atom.global.add.noftz.bf16x2 %r1, [%at], %t;", "sm_90", "sm_89"),
        ("elect.sync %r1|%p, -1;", "sm_90", "sm_80"),
        ("ld.global.L2::256B.u32 %r1, [%at];", "sm_80", "sm_75"),
        ("{.reg .b16 h; cvt.rn.satfinite.e2m3x2.f32 h, %t, %t;}", "sm_100a", "sm_100"),
        ("shfl.bfly.b32 %r1, %t, 1, 31;", "sm_60", "sm_75"),
    ],
)
def test_a_ptx_instruction_runs_only_where_it_exists(line, having, lacking):
    def run(target):
        text = ptx(line).replace("sm_90", target).replace("8.0", "8.8")
        samebits.run(text, np.zeros(32, np.uint32), grid=1, block=32)

    run(having)
    with pytest.raises(InputError, match="needs"):
        run(lacking)


@pytest.mark.parametrize(
    ("version", "target", "message"),
    [("7.0", None, "needs `.version 7.8`"), ("8.0", "sm_80", "does not run on sm_80")],
)
def test_a_ptx_header_must_suit_the_processor(version, target, message):
    with pytest.raises(InputError, match=message):
        samebits.run(ptx("").replace("8.0", version), None, grid=1, block=1, target=target)


def test_what_only_some_kernels_and_modes_use_is_known():
    lines = "v_mov_b16 v0.l, v0.h;s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"
    assert execute(lines, 0x12340000, target="gfx1201") == 0x12341234


def test_arithmetic_needs_its_ptx_version():
    text = ptx("bmsk.clamp.b32 %r1, %t, %t;").replace("sm_90", "sm_80")
    samebits.run(text.replace("8.0", "7.6"), np.zeros(1), grid=1, block=1)
    with pytest.raises(InputError, match=r"needs `\.version 7\.6`"):
        samebits.run(text.replace("8.0", "7.5"), np.zeros(1), grid=1, block=1)
