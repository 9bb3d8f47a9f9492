"""More f32 work between a widening and a narrowing, brought back to 16 bits.

Rounding keeps order and sign, so it moves ahead of a minimum, a maximum or a change of sign, until
it meets the widening or an operation that narrows.
"""

from samebits.formats import BF16, F16
from samebits.ir.types import FLOAT
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, Op
from samebits.rewrite.lane_profit import Gathered
from samebits.rewrite.profit import IsConstant
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.generic.narrowing import narrowed_first
from samebits.targets import Feature


@rule(
    Phase.SIMPLIFY,
    formats=(F16, BF16),
    leaves={"a": FLOAT},
    over={"op": (ir.fneg, ir.fabs)},
    on=Feature.F16_MIN_MAX,
)
def narrow_sign_change(like: Expr, a: Expr, *, op: Op) -> Rewrite:
    """An f32 change of sign of what narrows at no cost, in 16 bits."""
    return narrowed_first(like, op, a)


@rule(Phase.SIMPLIFY, formats=(F16, BF16), on=Feature.F16_MIN_MAX)
def narrow_what_was_widened(x: Expr) -> Rewrite:
    """Widening and narrowing again changes nothing."""
    return Rewrite(ir.fptrunc(ir.fpext(x, to=FLOAT), to=x.type), x)


@rule(
    Phase.SIMPLIFY,
    formats=(F16, BF16),
    over={"name": ("div", "rcp", "sqrt"), "flushes": (False, True)},
    on=Feature.BF16_FMA,
)
def narrow_rounded_intrinsic(a: Expr, b: Expr, *, name: str, flushes: bool) -> Rewrite | None:
    """`div.rn`, `rcp.rn` or `sqrt.rn` between widening and narrowing, as the exact 16-bit one."""
    if flushes and a.format == BF16:
        return None
    operands = (a, b) if name == "div" else (a,)
    intrinsic = nvvm.named(f"{name}.rn{nvvm.ftz(flushes)}.f")
    wide = intrinsic(*(ir.fpext(x, to=FLOAT) for x in operands))
    emit = {"div": ir.fdiv(a, b), "rcp": ir.fdiv(1.0, a), "sqrt": ir.sqrt(a)}[name]
    return Rewrite(ir.fptrunc(wide, to=a.type), emit, single_use=(wide,))


@rule(Phase.SIMPLIFY, formats=(BF16,), on=Feature.BF16_FMA)
def narrow_full_division(a: Expr, b: Expr) -> Rewrite:
    """`div.full` between bf16 as the exact division, whose scaling takes two lanes at a time."""
    wide = nvvm.div_full(ir.fpext(a, to=FLOAT), ir.fpext(b, to=FLOAT))
    match = ir.fptrunc(wide, to=a.type)
    return Rewrite(
        match, ir.fdiv(a, b), single_use=(wide,), when=(Gathered(match),), unless=(IsConstant(b),)
    )
