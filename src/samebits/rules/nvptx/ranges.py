"""The approximate f32 instructions, without the scaling that only subnormals need.

Each stays within the bound of the one that it replaces. Those that rest on `size_plus` count as
fusing, since `ptxas --fmad=false` takes it for any other sum.
"""

import math

from samebits.formats import F32, FloatClass
from samebits.ir.types import FLOAT
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, Op, number
from samebits.rewrite.conditions import Between, Never, Sized
from samebits.rewrite.interval_conditions import Unseen
from samebits.rewrite.profit import Feeds, IsConstant, SharesDivisor, not_
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rewrite.transfer import HUGE, TINY
from samebits.rules.nvptx.wide import plainly_normal
from samebits.targets import Feature

_EXP2 = (nvvm.ex2_approx, ir.exp2)
_NORMAL = 2.0**-126


def _is_moderate(x: Expr) -> Sized:
    return Sized(x, 2.0**-40, 2.0**40)


@rule(Phase.SELECT, on=Feature.PTX)
def divide_in_range(a: Expr, b: Expr) -> Rewrite:
    """`div.full` needs no range scaling where nothing comes near the ends of the range."""
    moderate = Sized(a, 2.0**-50, 2.0**50), Sized(b, 2.0**-75, 2.0**75)
    return Rewrite(nvvm.div_full(a, b), nvvm.div_approx(a, b), needs=moderate)


@rule(Phase.SELECT, on=Feature.PTX)
def divide_unseen(a: Expr, b: Expr) -> Rewrite:
    """`div.full` needs no range scaling where only its result may be subnormal, and is unseen."""
    quotient = nvvm.div_full(a, b)
    needs = Never(a, FloatClass.SUBNORMAL), Sized(b, _NORMAL, 2.0**126), Unseen(quotient, _NORMAL)
    return Rewrite(quotient, nvvm.div_approx(a, b), needs=needs)


@rule(Phase.SELECT, on=Feature.PTX)
def divide_finite_unseen(a: Expr, b: Expr) -> Rewrite:
    """`div.full` of what is finite need not scale a huge divisor, if tiny results are unseen."""
    quotient = nvvm.div_full(a, b)
    operands = Never(a, FloatClass.INFINITY), _is_moderate(a), Never(b, FloatClass.SUBNORMAL)
    return Rewrite(quotient, nvvm.div_approx(a, b), needs=(*operands, Unseen(quotient, TINY)))


@rule(Phase.SELECT, on=Feature.PTX)
def reciprocal_of_large(b: Expr) -> Rewrite:
    """`div.full` of 1 by what is at least 1, as in a sigmoid, needs only a fixed scaling."""
    emit = ir.fmul(nvvm.rcp_approx(ir.fmul(b, 0.125)), 0.125)
    return Rewrite(nvvm.div_full(number(b.type, 1), b), emit, needs=(Between(b, 1.0, math.inf),))


@rule(Phase.LOWER, on=Feature.PTX, fuses=True)
def scale_with_sum(x: Expr) -> Rewrite:
    """The scaling of 1 + x before a reciprocal, in the same instruction as the sum."""
    total = ir.fadd(x, 1.0)
    scaled = ir.fmul(total, 0.125)
    return Rewrite(
        match=scaled,
        emit=ir.fma(x, 0.125, 0.125),
        single_use=(total,),
        when=(Feeds(scaled, (nvvm.rcp_approx, nvvm.div_approx, nvvm.size_plus)),),
    )


@rule(Phase.SELECT, on=Feature.PTX)
def divide_by_clamped(a: Expr, b: Expr) -> Rewrite:
    """Many `div.full` of moderate values scale only the divisor, if extreme results are unseen."""
    quotient, size = nvvm.div_full(a, b), ir.fabs(b)
    lowered = ir.select(ir.fcmp["ogt"](size, 2.0**126), ir.fmul(b, 0.25), b)
    divisor = ir.select(ir.fcmp["olt"](size, _NORMAL), ir.fmul(lowered, 2.0**23), lowered)
    needs = _is_moderate(a), Unseen(quotient, TINY), Unseen(quotient, HUGE)
    return Rewrite(quotient, nvvm.div_approx(a, divisor), needs, when=(SharesDivisor(quotient),))


@rule(
    Phase.SELECT,
    over={"is_moderate": (True, False), "shape": ("|x| + c", "x + c", "x")},
    on=Feature.PTX,
    fuses=True,
)
def divide_by_positive(
    a: Expr, x: Expr, c: Expr, *, is_moderate: bool, shape: str
) -> Rewrite | None:
    """A divisor that is positive and never tiny, spelled so that ptxas does not scale it up."""
    if is_moderate and shape == "|x| + c":
        return None
    b = {"|x| + c": ir.fadd(ir.fabs(x), c), "x + c": ir.fadd(x, c), "x": x}[shape]
    needs = (
        Between(x if shape == "x" else c, 2.0**-100, math.inf),
        *[Between(x, 0.0, math.inf)] * (shape == "x + c"),
        *[Sized(b, 0.0, 2.0**126)] * is_moderate,
    )
    divide = nvvm.div_keeping if is_moderate else nvvm.div_full
    return Rewrite(
        match=nvvm.div_full(a, b),
        emit=divide(a, plainly_normal(x) if shape == "x" else nvvm.size_plus(x, c)),
        needs=needs,
        when=(not_(IsConstant(x)) if shape == "x" else IsConstant(c),),
    )


@rule(Phase.SELECT, on=Feature.PTX)
def divide_by_moderate(a: Expr, b: Expr) -> Rewrite:
    """`div.full` by what is never huge needs only the scaling that `div.approx` has."""
    emit = nvvm.div_keeping(a, b)
    return Rewrite(
        nvvm.div_full(a, b), emit, needs=(Sized(b, _NORMAL, 2.0**126),), unless=(IsConstant(b),)
    )


@rule(Phase.SELECT, on=Feature.LOP3)
def divide_scaled(a: Expr, b: Expr) -> Rewrite:
    """`div.full` scales by one bit of the divisor, if extreme results are unseen."""
    quotient = nvvm.div_full(a, b)
    # 2^64 for a divisor under 2, and else 2^-64.
    word = nvvm.lop3(0xF0 & 0xCC ^ 0xAA)(ir.bits_of(b), 1 << 30, F32.encode(2.0**64))
    scale = ir.bitcast(word, to=FLOAT)
    emit = nvvm.div_approx(ir.fmul(a, scale), ir.fmul(b, scale))
    needs = Unseen(quotient, TINY), Unseen(quotient, HUGE)
    return Rewrite(quotient, emit, needs=needs, unless=(IsConstant(b),))


@rule(Phase.SELECT, on=Feature.PTX, fuses=True)
def divide_by_shared(a: Expr, b: Expr) -> Rewrite:
    """Many `div.full` by one divisor scale each dividend once, by a factor that they share."""
    size = ir.fabs(b)
    lift = ir.select(ir.fcmp["olt"](size, 2.0**-100), number(FLOAT, 2.0**64), 1.0)
    scale = ir.select(ir.fcmp["ogt"](size, 2.0**126), number(FLOAT, 0.25), lift)
    # A zero divisor becomes the least normal number, so the factor must make up for it.
    factor = ir.select(ir.fcmp["oeq"](b, 0.0), number(FLOAT, math.inf), scale)
    emit = nvvm.div_keeping(ir.fmul(a, ir.copysign(factor, b)), plainly_normal(ir.fmul(b, scale)))
    quotient = nvvm.div_full(a, b)
    return Rewrite(quotient, emit, when=(SharesDivisor(quotient),))


@rule(Phase.SELECT, over={"exp2": _EXP2}, on=Feature.PTX)
def exp2_unseen(x: Expr, *, exp2: Op) -> Rewrite:
    """An exp2 may flush where no use tells a subnormal from zero, as in 1 + exp2(x)."""
    power = exp2(x)
    return Rewrite(power, nvvm.ex2_approx_ftz(x), needs=(Unseen(power, _NORMAL),))


@rule(Phase.SELECT, over={"exp2": _EXP2}, on=Feature.PTX)
def exp2_in_range(x: Expr, *, exp2: Op) -> Rewrite:
    """An exp2 whose result cannot be subnormal may flush."""
    return Rewrite(exp2(x), nvvm.ex2_approx_ftz(x), needs=(Between(x, -125.0, math.inf),))


@rule(Phase.SELECT, over={"name": ("sqrt", "rsqrt", "lg2")}, on=Feature.PTX)
def approximate_of_normal(x: Expr, *, name: str) -> Rewrite:
    """An approximate root or logarithm of what is never subnormal may flush."""
    keeping, flushing = (nvvm.named(f"{name}.approx{nvvm.ftz(f)}.f") for f in (False, True))
    match = keeping(x)
    # The bound on a logarithm near zero is absolute, so it allows a subnormal result.
    unseen = (Unseen(match, _NORMAL),) * (name == "lg2")
    return Rewrite(match, flushing(x), needs=(Never(x, FloatClass.SUBNORMAL), *unseen))


@rule(Phase.SELECT, on=Feature.PTX)
def fabs_unseen(x: Expr) -> Rewrite:
    """A flushing fabs, which takes an instruction, as the free one where the flush is unseen."""
    size = nvvm.fabs_ftz(x)
    return Rewrite(size, nvvm.fabs(x), needs=(Unseen(size, _NORMAL),))
