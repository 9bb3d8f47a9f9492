import contextlib
import random

import pytest

from samebits.asm.amdgcn.instructions import parse_instruction
from samebits.asm.amdgcn.metadata import kernel_metadata
from samebits.asm.amdgcn.reader import parse
from samebits.asm.amdgcn.syntax import VCC, Operand, Register, Symbol
from samebits.asm.amdgcn.waits import audit, insert_waits
from samebits.errors import InputError, SamebitsError, Unsupported

KERNEL = """\
\t.amdgcn_target "amdgcn-amd-amdhsa--gfx942:xnack-"
\t.text
\t.type\tscale,@function
scale:                                  ; @scale
\ts_load_dwordx2 s[0:1], s[0:1], 0x0 /* two
   lines */
.LBB0_1:  // loop
\tv_exp_f16_sdwa v0, -|v1| dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1
\ts_cbranch_scc1 .LBB0_1
\ts_endpgm
\t.section\t.rodata,"a",@progbits
\t.amdhsa_kernel scale
\t\t.amdhsa_kernarg_size 8
\t\t.amdhsa_next_free_vgpr max(scale.num_vgpr, 1)
\t.end_amdhsa_kernel
table:
\t.long\t0x3f800000 ; float 1
\t.short\t-2
\t.asciz\t"a;\\001\\""
\t.zero\t2
\t.text
.Lfunc_end0:
\t.size\tscale, .Lfunc_end0-scale
\t.fill 256, 4, 3212836864
\t.amdgpu_metadata
---
amdhsa.kernels:
  - .args:
      - .name:           y
        .offset:         0
        .size:           8
        .value_kind:     global_buffer
    .name:           scale
...
\t.end_amdgpu_metadata
"""


@pytest.mark.parametrize("text", [KERNEL, "\ufeff" + KERNEL.replace("\n", "\r\n")])
def test_a_kernel_is_read_with_its_lines_descriptor_data_and_arguments(text):
    module = parse(text)
    function = module.functions["scale"]
    assert module.processor.cdna == 3
    assert [instruction.line for instruction in function.instructions] == [5, 8, 9, 10]
    assert function.labels[".LBB0_1"] == 1
    assert module.descriptors["scale"]["kernarg_size"] == 8
    assert module.data["table"].contents == b'\0\0\x80\x3f\xfe\xffa;\x01"\0\0\0'
    (argument,) = kernel_metadata(module, "scale").arguments
    assert (argument.name, argument.offset, argument.size) == ("y", 0, 8)


@pytest.mark.parametrize(
    ("text", "operand"),
    [
        ("v[2:3]", Operand(Register("v", 2, 2))),
        ("-|v7.h|", Operand(Register("v", 7, 1, "h"), negated=True, absolute=True)),
        ("neg(1.0)", Operand(1.0, negated=True)),
        ("-1.0", Operand(-1.0)),
        ("-16", Operand(-16)),
        ("010", Operand(8)),
        ("sext(v1)", Operand(Register("v", 1), sign_extended=True)),
        ("vcc_hi", Operand(Register("s", VCC + 1))),
        ("g@rel32@lo + 4", Operand(Symbol("g@rel32@lo+4"))),
    ],
)
def test_operands(text, operand):
    assert parse_instruction(f"v_mov_b32 v0, {text}").operands[1] == operand


def test_modifiers_and_dual_issue():
    packed = parse_instruction("v_pk_add_f16 v0, v1, v2 op_sel:[0, 1] clamp")
    assert dict(packed.modifiers) == {"op_sel": (0, 1), "clamp": 1}
    pair = parse_instruction("v_dual_mov_b32 v0, 0 :: v_dual_add_f32 v1, v2, v3")
    assert (len(pair.operands), pair.dual.opcode) == (2, "v_dual_add_f32")


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("v_mov_b32 v[0:1, v2", InputError, "brackets"),
        ("v_mov_b32 v0,, v2", InputError, "missing"),
        ("s_mov_b32 s200, 0", InputError, "no register s200"),
        ("s_branch .Lnowhere", InputError, "nowhere"),
        ("%x = add i32 1, 2", InputError, "not an instruction"),
        (".amdhsa_kernel f", InputError, "end_amdhsa_kernel"),
        ("v_nop " + "x" * 5000, InputError, "longer"),
        (".rept 4", Unsupported, "rept"),
    ],
)
def test_errors_name_the_line(line, error, message):
    with pytest.raises(error, match=message) as caught:
        parse(f"f:\n{line}\n")
    assert caught.value.line == 2


def test_damaged_text_is_read_or_refused_but_never_crashes():
    generator = random.Random(1)
    pieces = [*'[](),:;|-."\n\0 ', "::", "v0", "9" * 50, "/*", ".fill ", ".zero ", "s_nop "]
    refused = 0
    for _ in range(1500):
        text = KERNEL
        for _ in range(generator.randint(1, 4)):
            at = generator.randrange(len(text))
            text = text[:at] + generator.choice(pieces) + text[at + generator.randint(0, 6) :]
        try:
            module = parse(text)
        except SamebitsError:
            refused += 1
            continue
        assert not audit(insert_waits(text, "gfx942"), "gfx942")
        with contextlib.suppress(InputError):
            kernel_metadata(module, "scale")
    assert 0 < refused < 1500
