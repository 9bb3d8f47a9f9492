"""Rounding half away from zero, which AMD has no instruction for."""

from samebits.formats import F16, F32
from samebits.ir.types import I8
from samebits.ops import amdgcn, ir
from samebits.ops.op import Expr, bits
from samebits.rewrite.conditions import Integral
from samebits.rewrite.profit import IsConstant
from samebits.rewrite.rule import FLUSH_ALL, IEEE, Phase, Rewrite, rule
from samebits.targets import Feature


@rule(
    Phase.SIMPLIFY,
    formats=(F16, F32),
    modes=(IEEE, FLUSH_ALL),
    on=(Feature.AMDGCN, Feature.F16_MATH),
)
def round_by_truncating(x: Expr) -> Rewrite:
    """round(x) as trunc(x ± h), with h the last number under one half."""
    under_half = bits(x.type, x.format.encode(0.5) - 1)
    return Rewrite(ir.round_(x), ir.ftrunc(ir.fadd(x, ir.copysign(under_half, x))))


@rule(Phase.SIMPLIFY, on=Feature.AMDGCN)
def median_before_trunc(x: Expr, low: Expr, high: Expr) -> Rewrite:
    """A clamp between whole numbers moves ahead of `trunc`, for a conversion to drop that."""
    whole = ir.ftrunc(x)
    clamped = amdgcn.fmed3(whole, low, high)
    return Rewrite(
        match=ir.fptosi(clamped, to=I8),
        emit=ir.fptosi(amdgcn.fmed3(ir.canonicalize(x), low, high), to=I8),
        needs=(Integral(low), Integral(high)),
        single_use=(whole, clamped),
        when=(IsConstant(low), IsConstant(high)),
    )
