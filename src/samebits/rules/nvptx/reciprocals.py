"""A constant divided by a 16-bit value, right for every value within the bound of `rcp.approx`."""

import math

from samebits.formats import BF16, F16, Environment
from samebits.ir.types import BFLOAT, HALF, I32
from samebits.ops import ir, nvvm
from samebits.ops.ir import up
from samebits.ops.op import Expr, bits, number
from samebits.ops.registry import composite
from samebits.rewrite.conditions import AnyOf, Condition, Evaluates, Sized
from samebits.rewrite.lane_profit import InVector
from samebits.rewrite.profit import InApproximateRsqrt, MayBeApproximate
from samebits.rewrite.risks.flushing import is_bare_approximation
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.generic.quotients import clear_of_ties, is_coarse
from samebits.rules.nvptx.wide import MODES, down, flip, times, toward_one
from samebits.targets import Feature

_SIGN_AND_TOP_BIT = 0xC000
_SEED = 0x7EF0
_SCALE = 0xDF84
"""A search found these two: with them, the last Newton step rounds every bf16 rightly."""


@rule(Phase.SELECT, formats=(F16,), over={"c": (1, -1)}, modes=MODES, on=Feature.PTX)
def reciprocal_f16(x: Expr, *, c: int) -> Rewrite:
    """±1 / x as the approximate reciprocal, narrowed."""
    emit = ir.fptrunc(nvvm.rcp_approx(up(x) if c > 0 else ir.fneg(up(x))), to=HALF)
    return Rewrite(ir.fdiv(number(HALF, c), x), emit, unless=(InApproximateRsqrt(x),))


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def reciprocal_bf16_of_moderate(x: Expr, *, mode: Environment) -> Rewrite:
    """1 / x as the bare approximate reciprocal."""
    return Rewrite(
        match=ir.fdiv(number(BFLOAT, 1), x),
        emit=down(nvvm.rcp_approx(up(x)), BFLOAT, mode),
        needs=(Sized(x, 2.0**-126, 2.0**125),),
        unless=(InApproximateRsqrt(x),),
    )


def _negative_scale(x: Expr) -> Expr:
    """About 2^64 or 2^-64, signed so that it takes x to a negative number well inside the range."""
    return flip(x, bits(x.type, _SIGN_AND_TOP_BIT), bits(x.type, _SCALE))


def _scaled(x: Expr) -> Expr:
    """Spelled so that no repair changes it, for `packed_seed` has to find it."""
    return nvvm.fma_bf16(x, _negative_scale(x), -0.0)


@composite(obeys_mode=False)
def _seed(x: Expr) -> Expr:
    """1 / x to within 6%, from the bits alone."""
    word = ir.bits_of(x)
    return ir.bitcast(ir.sub(bits(word.type, _SEED), word), to=BFLOAT)


@composite(obeys_mode=False)
def _nudged(error: Expr) -> Expr:
    """A shade more than the size of a small error; an infinity or a NaN becomes a number over 0."""
    return ir.bitcast(ir.or_(ir.and_(ir.bits_of(error), 0x3FFE), 1), to=BFLOAT)


@rule(Phase.SELECT, formats=(BF16,), over={"c": (1, -1)}, on=Feature.FMA_RELU)
def reciprocal_by_newton(x: Expr, *, c: int) -> Rewrite:
    """±1 / x in bf16 alone, two lanes at a time: a seed and two Newton steps."""
    quotient, scale = ir.fdiv(number(BFLOAT, c), x), _negative_scale(x)
    scaled = _scaled(x)
    seed = _seed(scaled)
    # For an infinite x this product is -inf, and the clamp makes the right 0 of it.
    size = nvvm.fma_relu(flushes=False)(seed, ir.fma(scaled, seed, -(2 - 2**-7)), 0.0)
    negated = ir.fmul(size, scale)
    rough = ir.fneg(negated) if c > 0 else negated
    return Rewrite(
        match=quotient,
        emit=ir.fma(rough, _nudged(ir.fma(x, negated, 1.0)), rough),
        when=(InVector(quotient),),
        unless=(InApproximateRsqrt(x), at(quotient, is_bare_approximation)),
    )


@rule(Phase.PACK, formats=(BF16,), lanes=(2,), on=Feature.FMA_RELU)
def packed_seed(x: Expr) -> Rewrite:
    """Two seeds in one subtraction: a negative low lane always borrows, which is paid ahead."""
    # Through a word, a poison lane gets some value, and then it borrows like any other.
    settled = ir.reinterpret(ir.reinterpret(x, I32), x.type)
    both = ir.sub(bits(I32, _SEED * 0x10001 + 0x10000), ir.reinterpret(_scaled(settled), I32))
    return Rewrite(_seed(_scaled(x)), ir.reinterpret(both, x.type))


@rule(Phase.PACK, formats=(BF16,), lanes=(2,), on=Feature.LOP3)
def packed_nudge(error: Expr) -> Rewrite:
    """The AND and the OR as one `lop3`, whose third operand the scale has in a register already."""
    words = ir.reinterpret(error, I32), 0x3FFE3FFE, _SCALE * 0x10001
    nudged = nvvm.lop3(0xF0 & 0xCC | ~0xCC & ~0xAA & 0xFF)(*words)
    return Rewrite(_nudged(error), ir.reinterpret(nudged, error.type))


@rule(Phase.SELECT, formats=(F16,), modes=MODES, on=Feature.PTX)
def divide_constant_f16(c: Expr, x: Expr) -> Rewrite:
    """c / x as c times the approximate reciprocal."""
    quotient = ir.fdiv(c, x)
    return Rewrite(
        match=quotient,
        emit=ir.fptrunc(ir.fmul(up(c), nvvm.rcp_approx(up(x))), to=HALF),
        needs=clear_of_ties(c),
        unless=(MayBeApproximate(quotient),),
    )


def _times_scaled_reciprocal(factor: Expr, x: Expr, mode: Environment) -> Expr:
    reciprocal = nvvm.rcp_approx(up(ir.fmul(x, toward_one(x))))
    return down(times(reciprocal, up(factor), mode), BFLOAT, mode)


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def reciprocal_bf16(x: Expr, *, mode: Environment) -> Rewrite:
    """1 / x as the approximate reciprocal, scaled clear of the subnormals that it flushes."""
    match, emit = ir.fdiv(number(BFLOAT, 1), x), _times_scaled_reciprocal(toward_one(x), x, mode)
    return Rewrite(match, emit, unless=(InApproximateRsqrt(x), at(match, is_bare_approximation)))


def _constant_over(c: Expr, x: Expr, emit: Expr, *needs: Condition | AnyOf) -> Rewrite:
    quotient = ir.fdiv(c, x)
    return Rewrite(quotient, emit, needs, unless=(MayBeApproximate(quotient),))


def _is_at_least(c: Expr, size: int) -> Condition:
    return Evaluates(ir.fcmp["oge"](ir.fabs(c), size), f"c has a magnitude of at least {size}")


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def divide_constant_bf16_by_quarter(c: Expr, x: Expr, *, mode: Environment) -> Rewrite:
    """c / x as (c / 4) / (x / 4), where an x too small for that makes the quotient infinite."""
    reciprocal = nvvm.rcp_approx(up(ir.fmul(x, 0.25)))
    emit = down(times(reciprocal, ir.fmul(up(c), 0.25), mode), BFLOAT, mode)
    in_range = AnyOf(_is_at_least(c, 16), Sized(x, 2.0**-124, math.inf))
    return _constant_over(c, x, emit, in_range, is_coarse(c, 6))


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def divide_large_constant_bf16(c: Expr, x: Expr, *, mode: Environment) -> Rewrite:
    """c / x, scaled back in bf16, which is exact since the quotient is never subnormal."""
    emit = ir.fmul(_times_scaled_reciprocal(c, x, mode), toward_one(x))
    return _constant_over(c, x, emit, _is_at_least(c, 4), Sized(c, 0.0, 16.0))


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def divide_constant_bf16(c: Expr, x: Expr, *, mode: Environment) -> Rewrite:
    """c / x through the scaled reciprocal, with c in the factor that takes the scaling back."""
    emit = _times_scaled_reciprocal(ir.fmul(toward_one(x), c), x, mode)
    return _constant_over(c, x, emit, Sized(c, 0.0, 4.0), is_coarse(c, 6))
