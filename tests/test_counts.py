"""The counting that every published figure rests on."""

import pytest

from benchmarks.counts import baseline_count, operation_ir, suite
from benchmarks.counts.measure import Row
from samebits.codegen.counting import count_module

AMDGCN = """\
\t.globl\tk ; -- Begin function k
k:
\ts_load_dwordx2 s[0:1], s[4:5], 0x0
\tglobal_load_dword v0, v0, s[0:1]
\tv_exp_f32_e32 v0, v0
\ts_nop 0
\t;;#ASMSTART
\tv_floor_f16_sdwa v1, v0 dst_sel:WORD_1
v_floor_f16 v2, v0
\t;;#ASMEND
\tscratch_store_dword off, v1, off ; 4-byte Folded Spill
\ts_endpgm
   ; -- End function
"""


def test_amd_counts_vector_instructions_and_nops():
    count = count_module(AMDGCN)
    assert count.opcodes == {"v_exp_f32": 1, "s_nop": 1, "v_floor_f16_sdwa": 1, "v_floor_f16": 1}
    assert (count.memory, count.spills) == (2, 1)


def test_nvidia_counts_sass_up_to_the_last_exit(tool):
    tool("llc-22"), tool("nvdisasm")
    count = baseline_count(operation_ir("f16_sqrt", "sm_90"), "sm_90")
    assert count.opcodes["MUFU.RSQ"] == 8  # the slow path after EXIT has a ninth
    assert not any(opcode.startswith(("NOP", "RET")) for opcode in count.opcodes)
    assert (count.memory, count.spills) == (2, 0)


@pytest.mark.parametrize(("target", "overheads"), [("sm_80", [9, 11, 13]), ("sm_90", [10, 13, 16])])
def test_the_suites_overhead_is_its_loads_stores_and_addressing(target, overheads, tool):
    tool("llc-22"), tool("nvdisasm")
    assert [suite.overhead(target, operands) for operands in (1, 2, 3)] == overheads


def test_a_row_flags_whatever_grows():
    kernel, more = suite.operation_kernel("f16_add", "gfx942"), count_module(AMDGCN)
    less = count_module(
        AMDGCN.replace("scratch_store_dword off, v1, off ; 4-byte Folded Spill", "")
    )
    assert Row(kernel, less, more).regressions == ["memory", "spills"]
    assert Row(kernel, more, less).regressions == []
