"""Fusion that needs no permission, because it changes no bit."""

from samebits.formats import BF16, F16
from samebits.ir.types import FLOAT
from samebits.ops import ir
from samebits.ops.op import Expr
from samebits.rewrite.conditions import AnyOf, Fits
from samebits.rewrite.profit import MayBeApproximate, OnlyFeeds
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule


@rule(
    Phase.SIMPLIFY,
    formats=(F16,),
    leaves={"c": FLOAT},
    over={"shape": ("a*b + c", "a*b - c", "c - a*b")},
    modes=(IEEE, FLUSH_F32),
    fuses=True,
)
def exact_product_fma(a: Expr, b: Expr, c: Expr, *, shape: str) -> Rewrite:
    """The product of two widened f16 is exact in f32, so it fuses without `contract`."""
    wide_a, wide_b = ir.fpext(a, to=FLOAT), ir.fpext(b, to=FLOAT)
    product = ir.fmul(wide_a, wide_b)
    match, emit = {
        "a*b + c": (ir.fadd(product, c), ir.fma(wide_a, wide_b, c)),
        "a*b - c": (ir.fsub(product, c), ir.fma(wide_a, wide_b, ir.fneg(c))),
        "c - a*b": (ir.fsub(c, product), ir.fma(ir.fneg(wide_a), wide_b, c)),
    }[shape]
    return Rewrite(match, emit, when=(OnlyFeeds(product, (ir.fadd, ir.fsub)),), keeps_flags=True)


@rule(Phase.SELECT, fuses=True)
def halve_with_sum(x: Expr, t: Expr) -> Rewrite:
    """(x / 2) * (1 + t), as in GELU, with the exact halving moved into the sum."""
    half, total = ir.fmul(x, 0.5), ir.fadd(t, 1.0)
    product = ir.fmul(half, total)
    return Rewrite(
        match=product,
        emit=ir.fmul(x, ir.fma(t, 0.5, 0.5)),
        needs=(AnyOf(Fits(x, F16), Fits(x, BF16)),),
        single_use=(half, total),
        unless=(MayBeApproximate(product),),
    )
