"""SiLU of a 16-bit value, whose few inputs allow what no rule on division alone could."""

import math

from samebits.formats import BF16, F16, F32
from samebits.ir.types import FLOAT
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, bits, number
from samebits.rewrite.interval_conditions import Unseen
from samebits.rewrite.profit import MayBeApproximate
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rewrite.transfer import TINY
from samebits.rules.nvptx.wide import plainly_normal
from samebits.targets import Feature

_NEGATIONS = ("factor", "fneg", "fsub")


def _one_plus_exp_of_minus(x: Expr, negation: str) -> tuple[Expr, Expr]:
    """The widened x, and 1 + exp(-x) by the approximate instruction."""
    wide = ir.fpext(x, to=FLOAT)
    negated = {"factor": wide, "fneg": ir.fneg(wide), "fsub": ir.fsub(0.0, wide)}[negation]
    log2_e = bits(FLOAT, F32.encode(math.log2(math.e) * (-1 if negation == "factor" else 1)))
    return wide, ir.fadd(nvvm.ex2_approx(ir.fmul(negated, log2_e)), 1.0)


@rule(Phase.SELECT, formats=(F16,), over={"negation": _NEGATIONS}, on=Feature.PTX)
def times_sigmoid(x: Expr, *, negation: str) -> Rewrite:
    """x * sigmoid(x) of an f16 needs no range scaling, if tiny results are unseen."""
    wide, divisor = _one_plus_exp_of_minus(x, negation)
    sigmoid = nvvm.div_full(number(FLOAT, 1), divisor)
    product = ir.fmul(wide, sigmoid)
    emit = ir.fmul(wide, nvvm.rcp_approx(divisor))
    return Rewrite(product, emit, needs=(Unseen(product, TINY),), single_use=(sigmoid,))


@rule(Phase.SELECT, formats=(F16, BF16), over={"negation": _NEGATIONS}, on=Feature.PTX)
def silu_of_widened(x: Expr, *, negation: str) -> Rewrite:
    """x / (1 + exp(-x)) by `div.full` needs only a fixed scaling where x came from 16 bits."""
    wide, divisor = _one_plus_exp_of_minus(x, negation)
    a, b = ir.fmul(wide, 0.125), ir.fmul(divisor, 0.125)
    # div.approx would flush a subnormal bf16.
    emit = nvvm.div_approx(a, b) if x.format == F16 else nvvm.div_keeping(a, plainly_normal(b))
    return Rewrite(nvvm.div_full(wide, divisor), emit)


@rule(Phase.SELECT, formats=(F16,), over={"negation": _NEGATIONS}, on=Feature.PTX)
def exact_silu(x: Expr, *, negation: str) -> Rewrite:
    """x / (1 + exp(-x)) by a correctly rounded division needs one correction, and no branch."""
    wide, divisor = _one_plus_exp_of_minus(x, negation)
    quotient, reciprocal = ir.fdiv(wide, divisor), nvvm.rcp_approx(ir.fmul(divisor, 0.125))
    # A divisor just under 2 leaves the quotient just above a tie: come from below, and overshoot.
    rough = ir.fmul(ir.fmul(wide, (1 - 6 * 2.0**-24) / 8), reciprocal)
    remainder = ir.fma(ir.fneg(divisor), rough, wide)
    fine = ir.fma(remainder, ir.fmul(reciprocal, (1 + 2.0**-22) / 8), rough)
    emit = ir.select(ir.fcmp["one"](remainder, 0.0), fine, rough)
    return Rewrite(quotient, emit, unless=(MayBeApproximate(quotient),))
