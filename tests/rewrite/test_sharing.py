"""Equal operations in a block are one node, however many users their operand has."""

import pytest

from samebits.ir.module import Module
from samebits.rewrite.reader import read
from samebits.targets import TARGETS

USERS = 40


def lanes_of(*lines):
    sums = (f"%s{n} = fadd float %x, {n}.0\n store float %s{n}, ptr %p" for n in range(USERS))
    body = "\n  ".join((*sums, *lines, "store float %again, ptr %p", "ret void"))
    module = Module(f"define void @f(float %x, ptr %p) {{\n  {body}\n}}")
    lifted = read(module.functions["@f"], TARGETS["sm_90"]).lifted
    return {name: site.lanes[0] for name, site in lifted.items()}


@pytest.mark.parametrize("n", [0, 7, 8, USERS - 1])
def test_an_equal_operation_is_the_same_node(n):
    lanes = lanes_of(f"%again = fadd float %x, {n}.0")
    assert lanes["%again"] is lanes[f"%s{n}"]
    assert len(set(lanes.values())) == USERS


@pytest.mark.parametrize("n", [0, USERS - 1])
@pytest.mark.parametrize(
    "code",
    ["%again = fadd nsz float %x, {}.0", "br label %next\nnext:\n%again = fadd float %x, {}.0"],
)
def test_other_flags_or_another_block_make_another_node(code, n):
    assert len(set(lanes_of(code.format(n)).values())) == USERS + 1
