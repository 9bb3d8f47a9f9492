"""16-bit square roots through `sqrt.approx`, right for every value within its bound."""

from samebits.formats import BF16, F16, Environment, FloatClass
from samebits.ir.types import BFLOAT, HALF
from samebits.ops import ir, nvvm
from samebits.ops.ir import up
from samebits.ops.op import Expr, number
from samebits.rewrite.conditions import Never
from samebits.rewrite.profit import InApproximateRsqrt, InVector, MayBeApproximate, not_, one_of
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.nvptx.wide import MODES, down, round_to_bf16, toward_one
from samebits.targets import Feature


def _inverse_root(scale: Expr) -> Expr:
    """2^-32 for 2^64 and 2^32 for 2^-64: as f16, one fma maps the bits."""
    return ir.bitcast(ir.fma(ir.bitcast(scale, to=HALF), -0.062255859375, 30.0), to=BFLOAT)


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def reciprocal_sqrt_bf16_of_normal(x: Expr, *, mode: Environment) -> Rewrite:
    """1 / sqrt(x), both roundings kept, as two bare approximations."""
    root = ir.sqrt(x)
    return Rewrite(
        match=ir.fdiv(number(BFLOAT, 1), root),
        emit=down(nvvm.rcp_approx(round_to_bf16(nvvm.sqrt_approx(up(x)))), BFLOAT, mode),
        needs=(Never(x, FloatClass.SUBNORMAL),),
        single_use=(root,),
        unless=(InApproximateRsqrt(root),),
    )


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def reciprocal_sqrt_bf16(x: Expr, *, mode: Environment) -> Rewrite:
    """1 / sqrt(x), both roundings kept, with one scaling around the two."""
    scale, root = toward_one(x), ir.sqrt(x)
    scaled_root = nvvm.sqrt_approx(up(ir.fmul(x, scale)))
    reciprocal = down(nvvm.rcp_approx(round_to_bf16(scaled_root)), BFLOAT, mode)
    low = ir.fmul(reciprocal, 2.0**-32)
    return Rewrite(
        match=ir.fdiv(number(BFLOAT, 1), root),
        # The smaller of the two terms is lost in the rounding, which leaves the root of the scale.
        emit=ir.fma(low, scale, low),
        single_use=(root,),
        unless=(InApproximateRsqrt(root),),
    )


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def sqrt_bf16_of_normal(x: Expr, *, mode: Environment) -> Rewrite:
    """sqrt(x) as the bare approximate root, as for a variance plus epsilon."""
    root = ir.sqrt(x)
    return Rewrite(
        match=root,
        emit=down(nvvm.sqrt_approx(up(x)), BFLOAT, mode),
        needs=(Never(x, FloatClass.SUBNORMAL),),
        unless=(InApproximateRsqrt(root),),
    )


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def sqrt_bf16(x: Expr, *, mode: Environment) -> Rewrite:
    """sqrt(x) as the approximate root, scaled clear of the subnormals that it flushes."""
    scale = toward_one(x)
    root = down(nvvm.sqrt_approx(up(ir.fmul(x, scale))), BFLOAT, mode)
    match = ir.sqrt(x)
    return Rewrite(
        match=match,
        emit=ir.fmul(root, _inverse_root(scale)),
        # On one lane, the scaling costs more than that of LLVM's approximation.
        when=(one_of(InVector(match), not_(MayBeApproximate(match))),),
        unless=(InApproximateRsqrt(match),),
    )


@rule(Phase.SELECT, formats=(F16,), modes=MODES, on=Feature.PTX)
def sqrt_f16(x: Expr) -> Rewrite:
    """sqrt(x) as the approximate root of a shade less than x."""
    # Just under a power of four the root is just under a tie; no root is that close above one.
    root = nvvm.sqrt_approx(ir.fmul(up(x), 1 - 2.0**-22))
    match = ir.sqrt(x)
    return Rewrite(match, ir.fptrunc(root, to=HALF), unless=(InApproximateRsqrt(match),))
