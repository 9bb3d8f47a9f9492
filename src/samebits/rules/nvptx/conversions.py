"""Moving two 16-bit lanes in and out of one register."""

from samebits.formats import BF16
from samebits.ir.types import BFLOAT, FLOAT, I32, vector
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, Op
from samebits.rewrite.profit import InOneRegister
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.nvptx.wide import flip
from samebits.targets import Feature


@rule(Phase.PACK, formats=(BF16,), over={"op": (ir.fpext, ir.widen)}, lanes=(2,), on=Feature.PTX)
def widen_bf16_pair(x: Expr, *, op: Op) -> Rewrite:
    """Two bf16 widened with one shift and one AND."""
    word = ir.reinterpret(x, I32)
    low, high = (ir.bitcast(w, to=FLOAT) for w in (ir.shl(word, 16), ir.and_(word, 0xFFFF0000)))
    return Rewrite(op(x, to=FLOAT), ir.pair(low, high), when=(InOneRegister(x),))


@rule(Phase.PACK, lanes=(2,), on=Feature.CVT_PACKED)
def narrow_bf16_pair(x: Expr) -> Rewrite:
    """Two conversions that keep subnormals as one, whose first source fills the high half."""
    both = nvvm.named("ff2bf16x2.rn")(x[1], x[0], to=vector(2, BFLOAT))
    return Rewrite(nvvm.named("f2bf16.rn")(x, to=BFLOAT), both)


@rule(Phase.PACK, formats=(BF16,), lanes=(2,), on=Feature.LOP3)
def packed_flip(x: Expr, mask: Expr, base: Expr) -> Rewrite:
    """An AND and an XOR with constants as one `lop3`, which ptxas does not find alone."""
    words = (ir.reinterpret(operand, I32) for operand in (x, mask, base))
    return Rewrite(
        flip(x, mask, base), ir.reinterpret(nvvm.lop3(0xF0 & 0xCC ^ 0xAA)(*words), x.type)
    )
