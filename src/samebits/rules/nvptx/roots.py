"""16-bit square roots through `sqrt.approx`, right for every value within its bound."""

from samebits.formats import BF16, F16, Environment, FloatClass
from samebits.ir.types import BFLOAT, HALF
from samebits.ops import ir, nvvm
from samebits.ops.ir import up
from samebits.ops.op import Expr, number
from samebits.rewrite.conditions import Condition, Never
from samebits.rewrite.lane_profit import InVector
from samebits.rewrite.profit import InApproximateRsqrt, MayBeApproximate, not_, one_of
from samebits.rewrite.risks.flushing import is_bare_approximation
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.nvptx.wide import MODES, down, round_to_bf16, toward_one
from samebits.targets import Feature


def _inverse_root(scale: Expr) -> Expr:
    """2^-32 for 2^64 and 2^32 for 2^-64: as f16, one fma maps the bits."""
    return ir.bitcast(ir.fma(ir.bitcast(scale, to=HALF), -0.062255859375, 30.0), to=BFLOAT)


def _root(x: Expr, mode: Environment) -> Expr:
    return down(nvvm.sqrt_approx(up(x)), BFLOAT, mode)


def _reciprocal_root(x: Expr, mode: Environment) -> Expr:
    return down(nvvm.rcp_approx(round_to_bf16(nvvm.sqrt_approx(up(x)))), BFLOAT, mode)


def _left_to_llvm(root: Expr) -> tuple[Condition, ...]:
    return InApproximateRsqrt(root), at(root, is_bare_approximation)


def _one_over_root(x: Expr, emit: Expr, *needs: Condition) -> Rewrite:
    root = ir.sqrt(x)
    match = ir.fdiv(number(BFLOAT, 1), root)
    return Rewrite(match, emit, needs, single_use=(root,), unless=_left_to_llvm(root))


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def reciprocal_sqrt_bf16_of_normal(x: Expr, *, mode: Environment) -> Rewrite:
    """1 / sqrt(x), both roundings kept, as two bare approximations."""
    return _one_over_root(x, _reciprocal_root(x, mode), Never(x, FloatClass.SUBNORMAL))


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def reciprocal_sqrt_bf16(x: Expr, *, mode: Environment) -> Rewrite:
    """1 / sqrt(x), both roundings kept, with one scaling around the two."""
    scale = toward_one(x)
    low = ir.fmul(_reciprocal_root(ir.fmul(x, scale), mode), 2.0**-32)
    # The smaller of the two terms is lost in the rounding, which leaves the root of the scale.
    return _one_over_root(x, ir.fma(low, scale, low))


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def sqrt_bf16_of_normal(x: Expr, *, mode: Environment) -> Rewrite:
    """sqrt(x) as the bare approximate root, as for a variance plus epsilon."""
    root, normal = ir.sqrt(x), Never(x, FloatClass.SUBNORMAL)
    return Rewrite(root, _root(x, mode), needs=(normal,), unless=(InApproximateRsqrt(root),))


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def sqrt_bf16(x: Expr, *, mode: Environment) -> Rewrite:
    """sqrt(x) as the approximate root, scaled clear of the subnormals that it flushes."""
    match, scale = ir.sqrt(x), toward_one(x)
    return Rewrite(
        match=match,
        emit=ir.fmul(_root(ir.fmul(x, scale), mode), _inverse_root(scale)),
        # On one lane, the scaling costs more than that of LLVM's approximation.
        when=(one_of(InVector(match), not_(MayBeApproximate(match))),),
        unless=_left_to_llvm(match),
    )


@rule(Phase.SELECT, formats=(F16,), modes=MODES, on=Feature.PTX)
def sqrt_f16(x: Expr) -> Rewrite:
    """sqrt(x) as the approximate root of a shade less than x."""
    # Just under a power of four the root is just under a tie; no root is that close above one.
    root = nvvm.sqrt_approx(ir.fmul(up(x), 1 - 2.0**-22))
    match = ir.sqrt(x)
    return Rewrite(match, ir.fptrunc(root, to=HALF), unless=_left_to_llvm(match))
