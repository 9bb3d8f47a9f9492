"""Faults that no random input shows are found by searching one thread's formulas."""

import pytest

import samebits
from support.kernels import assembly, kernel

LOAD = """
  %xi = getelementptr {0}, G %x, i32 %i
  %yi = getelementptr {0}, G %y, i32 %i
  %p = load {0}, G %xi
"""
HASH = "%m = mul i32 {}, -1640531535\n%s = lshr i32 %m, 15\n%h = xor i32 %m, %s\n"
EQUALITY = "%c = icmp eq i32 %h, CONSTANT\n"
SELECTED = "%r = select i1 %c, i32 7, i32 %p\nstore i32 %r, G %yi"
BRANCHED = (
    "store i32 %p, G %yi\nbr i1 %c, label %a, label %z\na:\nstore i32 7, G %xi\nbr label %z\nz:"
)


def verdicts(target, body, right, wrong, parameters="G %x, G %y"):
    ir, other = (kernel(target, body.replace("CONSTANT", c), parameters) for c in (right, wrong))
    codes = assembly(ir, target), assembly(other, target)
    return [samebits.check(ir, c, target=target, block=64, grid=1).verdict.word for c in codes]


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
@pytest.mark.parametrize(("hashed", "use"), [("%p", SELECTED), ("%p", BRANCHED), ("%n", SELECTED)])
def test_an_equality_on_a_hash(target, hashed, use):
    body = LOAD.format("i32") + HASH.format(hashed) + EQUALITY + use
    found = verdicts(target, body, "123456789", "123456790", "G %x, G %y, i32 %n")
    assert found == ["tested", "refuted"]


OTHER_OUTPUT = (
    "%zi = getelementptr <8 x float>, G %z, i32 %i\nstore <8 x float> zeroinitializer, G %zi\n"
)


@pytest.mark.parametrize("before", ["", OTHER_OUTPUT], ids=["alone", "after another output"])
def test_a_rounding_that_a_narrowing_absorbs(before):
    body = (
        before
        + LOAD.format("float")
        + (
            "%m = call float @llvm.nvvm.mul.CONSTANT.f(float %p, float 0x3FF3C0CA40000000)\n"
            "%n = fptrunc float %m to bfloat\n%r = fpext bfloat %n to float\nstore float %r, G %yi"
        )
    )
    assert verdicts("sm_90", body, "rn", "rp", "G %x, G %y, G %z") == ["tested", "refuted"]
