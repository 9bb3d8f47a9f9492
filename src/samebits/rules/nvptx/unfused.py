"""Keep ptxas from fusing what we left apart.

Version 13.0 makes one fma of `mul.rn.f32x2` and `add.rn.f32x2`, also where either is spelled as
an fma with a constant. It leaves a scalar multiply alone.
"""

from samebits.ir.types import I32
from samebits.ops import ir
from samebits.ops.op import Expr, Op, number
from samebits.rewrite.risks.flushing import awaits_denormal_repair
from samebits.rewrite.risks.fusing import may_reach_sum
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import EVERY_MODE, Phase, Rewrite, rule
from samebits.targets import Feature

_SCALAR = {op: ir.by_lanes(op) for op in (ir.fmul, ir.fdiv, ir.fma, ir.powi, ir.ldexp)}


@rule(
    Phase.REPAIR,
    leaves={"n": I32},
    over={"op": tuple(_SCALAR)},
    modes=EVERY_MODE,
    on=(Feature.PTX, Feature.PACKED_F32),
)
def unfusable_f32_product(a: Expr, b: Expr, n: Expr, *, op: Op) -> Rewrite:
    """What may become an f32 multiply that feeds an add stays scalar."""
    operands = {ir.fma: (a, b, number(a.type, -0.0)), ir.powi: (a, n), ir.ldexp: (a, n)}.get(
        op, (a, b)
    )
    product = op(*operands)
    return Rewrite(
        product,
        _SCALAR[op](*operands),
        when=(at(product, may_reach_sum),),
        unless=(at(product, awaits_denormal_repair),),
        keeps_flags=True,
    )
