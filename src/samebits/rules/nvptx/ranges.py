"""The approximate f32 instructions, without the scaling that only subnormals need.

Each stays within the bound of the one that it replaces.
"""

import math

from samebits.formats import BF16, F16, F32, Environment, FloatClass
from samebits.ir.types import FLOAT, HALF
from samebits.ops import ir, nvvm
from samebits.ops.ir import up
from samebits.ops.op import Expr, Op, bits, number
from samebits.rewrite.conditions import Between, Never, Sized
from samebits.rewrite.profit import Feeds, IsConstant
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.nvptx.wide import MODES, corrected_quotient, down, times
from samebits.targets import Feature

_EXP2 = (nvvm.ex2_approx, ir.exp2)


@rule(Phase.SELECT, formats=(F16,), on=Feature.PTX)
def divide_widened_f16(a: Expr, b: Expr) -> Rewrite:
    """`div.full` of values from f16 needs no range scaling."""
    wide = ir.fpext(a, to=FLOAT), ir.fpext(b, to=FLOAT)
    return Rewrite(nvvm.div_full(*wide), nvvm.div_approx(*wide))


@rule(Phase.SELECT, on=Feature.PTX)
def divide_in_range(a: Expr, b: Expr) -> Rewrite:
    """`div.full` needs no range scaling where nothing comes near the ends of the range."""
    moderate = (Sized(x, 2.0**-60, 2.0**60) for x in (a, b))
    return Rewrite(nvvm.div_full(a, b), nvvm.div_approx(a, b), needs=tuple(moderate))


@rule(Phase.SELECT, over={"c": (1, 2)}, on=Feature.PTX)
def reciprocal_of_large(b: Expr, *, c: int) -> Rewrite:
    """`div.full` of 1 or 2 by what is at least 1, as in a sigmoid, needs only a fixed scaling."""
    emit = ir.fmul(nvvm.rcp_approx(ir.fmul(b, 0.125)), 0.125 * c)
    return Rewrite(
        nvvm.div_full(number(b.type, c), b), emit, needs=(Between(b, 1.0, float("inf")),)
    )


@rule(
    Phase.SELECT, formats=(F16, BF16), over={"negation": ("factor", "fneg", "fsub")}, on=Feature.PTX
)
def silu_of_widened(x: Expr, *, negation: str) -> Rewrite:
    """x / (1 + exp(-x)) by `div.full` needs only a fixed scaling where x came from 16 bits."""
    wide = ir.fpext(x, to=FLOAT)
    negated = {"factor": wide, "fneg": ir.fneg(wide), "fsub": ir.fsub(0.0, wide)}[negation]
    log2_e = bits(FLOAT, F32.encode(math.log2(math.e) * (-1 if negation == "factor" else 1)))
    divisor = ir.fadd(nvvm.ex2_approx(ir.fmul(negated, log2_e)), 1.0)
    a, b = ir.fmul(wide, 0.125), ir.fmul(divisor, 0.125)
    # div.approx would flush a subnormal bf16.
    emit = (
        nvvm.div_approx(a, b) if x.format == F16 else corrected_quotient(a, b, nvvm.rcp_approx(b))
    )
    return Rewrite(nvvm.div_full(wide, divisor), emit)


@rule(Phase.LOWER, on=Feature.PTX, fuses=True)
def scale_with_sum(x: Expr) -> Rewrite:
    """The scaling of 1 + x before a reciprocal, in the same instruction as the sum."""
    total = ir.fadd(x, 1.0)
    scaled = ir.fmul(total, 0.125)
    return Rewrite(
        match=scaled,
        emit=ir.fma(x, 0.125, 0.125),
        single_use=(total,),
        when=(Feeds(scaled, (nvvm.rcp_approx, nvvm.div_approx)),),
    )


@rule(Phase.SELECT, on=Feature.PTX)
def divide_by_moderate(a: Expr, b: Expr) -> Rewrite:
    """`div.full` by what is never huge needs only the scaling that `div.approx` has."""
    emit = nvvm.named("div.approx.f")(a, b)
    return Rewrite(
        nvvm.div_full(a, b), emit, needs=(Sized(b, 2.0**-126, 2.0**126),), unless=(IsConstant(b),)
    )


@rule(Phase.SELECT, over={"exp2": _EXP2}, on=Feature.PTX)
def exp2_narrowed_to_f16(x: Expr, *, exp2: Op) -> Rewrite:
    """An exp2 that is narrowed to f16 may flush."""
    power = exp2(x)
    emit = ir.fptrunc(nvvm.ex2_approx_ftz(x), to=HALF)
    return Rewrite(ir.fptrunc(power, to=HALF), emit, single_use=(power,))


@rule(Phase.SELECT, over={"exp2": _EXP2, "one": (1, -1)}, on=Feature.PTX)
def exp2_added_to_one(x: Expr, *, exp2: Op, one: int) -> Rewrite:
    """An exp2 that is added to 1 or -1 may flush."""
    power = exp2(x)
    return Rewrite(ir.fadd(power, one), ir.fadd(nvvm.ex2_approx_ftz(x), one), single_use=(power,))


@rule(Phase.SELECT, over={"exp2": _EXP2}, on=Feature.PTX)
def exp2_in_range(x: Expr, *, exp2: Op) -> Rewrite:
    """An exp2 whose result cannot be subnormal may flush."""
    return Rewrite(exp2(x), nvvm.ex2_approx_ftz(x), needs=(Between(x, -125.0, float("inf")),))


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def exp2_bf16_by_squaring(x: Expr, *, mode: Environment) -> Rewrite:
    """exp2 of a bf16 as the square of exp2(x / 2) in f32, which reaches the subnormals."""
    root = nvvm.ex2_approx_ftz(up(ir.fmul(x, 0.5)))
    emit = down(times(root, root, mode), x.type, mode)
    # The bf16 instruction is cheaper, but it flushes.
    return Rewrite(ir.exp2(x), emit, unless=(Between(x, BF16.min_exponent, float("inf")),))


@rule(Phase.SELECT, over={"name": ("sqrt", "rsqrt")}, on=Feature.PTX)
def approximate_of_normal(x: Expr, *, name: str) -> Rewrite:
    """An approximate root of what is never subnormal may flush."""
    keeping, flushing = (nvvm.named(f"{name}.approx{nvvm.ftz(f)}.f") for f in (False, True))
    return Rewrite(keeping(x), flushing(x), needs=(Never(x, FloatClass.SUBNORMAL),))
