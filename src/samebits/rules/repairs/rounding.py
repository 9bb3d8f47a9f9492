"""16-bit arithmetic that LLVM does in f32 and then rounds twice, or loses the subnormals of."""

from samebits.formats import BF16, F16, Environment, Rounding
from samebits.ir.types import DOUBLE, FLOAT, Type
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, Op
from samebits.rewrite.conditions import Between
from samebits.rewrite.rule import FLUSH_ALL, FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.repairs.steps import (
    IN_ANY_MODE,
    WITHOUT_16_BIT_REGISTERS,
    flushed,
    nearest_bf16,
)
from samebits.targets import Feature

_STEPS = {"op": (ir.fadd, ir.fsub, ir.fmul, ir.fdiv, ir.sqrt)}
_INAUDIBLE = 2.0**-30
"""Far below the last digit of a product of two 16-bit numbers, and far above that of an f64."""


@rule(
    Phase.REPAIR,
    formats=(BF16,),
    on=Feature.PTX,
    without=(Feature.BF16_FMA,),
    **IN_ANY_MODE,
)
def fma_rounded_to_odd(a: Expr, b: Expr, c: Expr, *, mode: Environment) -> Rewrite:
    """A bf16 fma by way of the odd one of its two f32 neighbours, so that it rounds once."""
    operands = [ir.widen(flushed(x, mode.general.input)) for x in (a, b, c)]
    below, above = (
        nvvm.fma_f32(rounding, saturates=False)(*operands)
        for rounding in (Rounding.DOWN, Rounding.UP)
    )
    is_odd = ir.icmp["ne"](ir.and_(ir.bits_of(below), 1), 0)
    return Rewrite(ir.fma(a, b, c), nearest_bf16(ir.select(is_odd, below, above)))


def _fma_in_f64(a: Expr, b: Expr, c: Expr) -> Rewrite:
    x, y, addend = (ir.fpext(operand, to=DOUBLE) for operand in (a, b, c))
    product = ir.fmul(x, y)
    # A tiny addend only breaks a tie, and still does so once it is raised to where f64 keeps it.
    least = ir.minnum(ir.fmul(ir.fabs(product), _INAUDIBLE), 2.0**BF16.bias)
    is_lost = ir.and_(ir.fcmp["olt"](ir.fabs(addend), least), ir.fcmp["one"](addend, 0.0))
    total = ir.fadd(product, ir.select(is_lost, ir.copysign(least, addend), addend))
    return Rewrite(ir.fma(a, b, c), ir.fptrunc(total, to=a.type))


@rule(
    Phase.REPAIR,
    formats=(BF16,),
    on=Feature.AMDGCN,
    without=(Feature.BF16_FMA,),
    tested_only=True,
    **IN_ANY_MODE,
)
def bf16_fma_in_f64(a: Expr, b: Expr, c: Expr) -> Rewrite:
    """A bf16 fma that rounds once, where f32 flushes."""
    return _fma_in_f64(a, b, c)


@rule(
    Phase.REPAIR,
    formats=(F16,),
    tested_only=True,
    **WITHOUT_16_BIT_REGISTERS,
    **IN_ANY_MODE,
)
def f16_fma_in_f64(a: Expr, b: Expr, c: Expr) -> Rewrite:
    """An f16 fma that rounds once, on a processor with no f16 arithmetic."""
    return _fma_in_f64(a, b, c)


@rule(Phase.REPAIR, formats=(BF16,), on=Feature.PTX, **IN_ANY_MODE)
def exp2_with_subnormal_results(x: Expr) -> Rewrite:
    """exp2 of a bf16 in f32, since the bf16 instruction always flushes."""
    emit = nearest_bf16(nvvm.ex2_approx(ir.widen(x)))
    return Rewrite(ir.exp2(x), emit, unless=(Between(x, BF16.min_exponent, float("inf")),))


def _step(op: Op, a: Expr, b: Expr, wide: Type) -> Rewrite:
    operands = (a,) if op is ir.sqrt else (a, b)
    result = op(*(ir.fpext(x, to=wide) for x in operands))
    return Rewrite(op(*operands), ir.fptrunc(result, to=a.type))


@rule(
    Phase.REPAIR,
    formats=(F16,),
    over=_STEPS,
    modes=(IEEE, FLUSH_F32, FLUSH_ALL),
    any_output_mode=True,
    **WITHOUT_16_BIT_REGISTERS,
)
def round_each_f16_step(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """f16 arithmetic in f32 and rounded, which LLVM puts off where it has no f16 registers."""
    return _step(op, a, b, FLOAT)


@rule(Phase.REPAIR, formats=(F16, BF16), over=_STEPS, **WITHOUT_16_BIT_REGISTERS, **IN_ANY_MODE)
def round_each_step_from_f64(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """What is left of such 16-bit arithmetic in f64, which has the same denormal mode."""
    return _step(op, a, b, DOUBLE)
