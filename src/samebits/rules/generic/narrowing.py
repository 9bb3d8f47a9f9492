"""16-bit arithmetic that the producer widened itself, brought back to 16 bits.

f32 has more than twice the digits of either format, so rounding first to f32 changes nothing.
"""

from collections.abc import Callable
from typing import Any

from samebits.formats import BF16, F16
from samebits.ir.types import FLOAT
from samebits.ops import ir
from samebits.ops.op import Expr, Op
from samebits.rewrite.amd_profit import Has, Uniform
from samebits.rewrite.lane_profit import Gathered
from samebits.rewrite.profit import MadeBy, MayBeApproximate, NarrowsFreely, not_, one_of
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.targets import Feature

_BINARY = (ir.fadd, ir.fsub, ir.fmul, ir.fdiv)
_UNARY = (ir.sqrt, ir.floor, ir.ceil, ir.ftrunc, ir.round_, ir.roundeven, ir.rint, ir.nearbyint)


def _narrowed(op: Op, *operands: Expr) -> Rewrite:
    wide = op(*(ir.fpext(operand, to=FLOAT) for operand in operands))
    return Rewrite(
        match=ir.fptrunc(wide, to=operands[0].type),
        emit=op(*operands),
        single_use=(wide,),
        unless=(MayBeApproximate(wide),) if op in (ir.fdiv, ir.sqrt) else (),
    )


@rule(
    Phase.SIMPLIFY,
    formats=(F16,),
    over={"op": _BINARY + _UNARY},
    modes=(IEEE, FLUSH_F32),
    on=Feature.F16_MATH,
)
def narrow_f16(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """An f32 operation between widening and narrowing, in f16."""
    return _narrowed(op, a, b) if op in _BINARY else _narrowed(op, a)


@rule(Phase.SIMPLIFY, formats=(BF16,), over={"op": _BINARY + _UNARY}, on=Feature.BF16_FMA)
def narrow_bf16(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """An f32 operation between widening and narrowing, in bf16."""
    return _narrowed(op, a, b) if op in _BINARY else _narrowed(op, a)


def narrowed_first(like: Expr, op: Op, *operands: Expr) -> Rewrite:
    match = ir.fptrunc(op(*operands), to=like.type)
    # Narrowing makes zeros of numbers that had an order, and that order must hold.
    emit = ir.ORDERING_ZEROS.get(op, op)(*(ir.fptrunc(x, to=like.type) for x in operands))
    return Rewrite(match, emit, when=(NarrowsFreely(match),))


def _extremum_in_16_bits(like: Expr, op: Op, a: Expr, b: Expr) -> Rewrite:
    rewrite = narrowed_first(like, op, a, b)
    match = rewrite.match
    # On AMD only integer instructions on two lanes beat f32 for bf16.
    on_amd = (
        Has(match, Feature.AMDGCN),
        *[Gathered(match)] * (like.format == BF16),
        not_(Uniform(match)),
    )
    if like.format == BF16:
        # Nor do they, after arithmetic that is narrowed in hardware.
        is_computed = one_of(MadeBy(a, _BINARY), MadeBy(b, _BINARY))
        on_amd += (one_of(Has(match, Feature.CVT_PACKED, False), not_(is_computed)),)
    pays = (one_of(Has(match, Feature.F16_MIN_MAX), condition) for condition in on_amd)
    return rewrite.replace(when=(*rewrite.when, *pays))


_EXTREMA: dict[str, Any] = {
    "formats": (F16, BF16),
    "leaves": {"a": FLOAT, "b": FLOAT},
    "on": Feature.PACKED_F16,
}


# Two rules, since none applies to its own work and a clamp takes both.
@rule(Phase.SIMPLIFY, over={"op": ir.MINIMA}, **_EXTREMA)
def minimum_in_16_bits(like: Expr, a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """An f32 minimum of what narrows at no cost, in 16 bits."""
    return _extremum_in_16_bits(like, op, a, b)


@rule(Phase.SIMPLIFY, over={"op": ir.MAXIMA}, **_EXTREMA)
def maximum_in_16_bits(like: Expr, a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """An f32 maximum of what narrows at no cost, in 16 bits."""
    return _extremum_in_16_bits(like, op, a, b)


_SIGNED = ("-a*b", "|a|*b", "|a|+b", "-a/b", "a/|b|")


def _signed(shape: str, a: Expr, b: Expr, then: Callable[[Expr], Expr]) -> Expr:
    """`shape`, with `then` applied to each operand after its change of sign."""
    op = next(op for mark, op in (("*", ir.fmul), ("+", ir.fadd), ("/", ir.fdiv)) if mark in shape)
    left = ir.fneg(a) if "-a" in shape else ir.fabs(a) if "|a|" in shape else a
    return op(then(left), then(ir.fabs(b) if "|b|" in shape else b))


def _sign_before_widening(a: Expr, b: Expr, shape: str) -> Rewrite:
    def widen(x: Expr) -> Expr:
        return ir.fpext(x, to=FLOAT)

    wide = _signed(shape, widen(a), widen(b), lambda x: x)
    return Rewrite(
        match=ir.fptrunc(wide, to=a.type),
        emit=ir.fptrunc(_signed(shape, a, b, widen), to=a.type),
        single_use=(wide,),
        unless=(MayBeApproximate(wide),) if "/" in shape else (),
    )


@rule(Phase.SIMPLIFY, formats=(F16,), over={"shape": _SIGNED}, on=Feature.F16_MATH)
def narrow_sign_f16(a: Expr, b: Expr, *, shape: str) -> Rewrite:
    """A change of sign moves ahead of the widening, so that the operation can be narrowed."""
    return _sign_before_widening(a, b, shape)


@rule(Phase.SIMPLIFY, formats=(BF16,), over={"shape": _SIGNED}, on=Feature.BF16_FMA)
def narrow_sign_bf16(a: Expr, b: Expr, *, shape: str) -> Rewrite:
    """A change of sign moves ahead of the widening, so that the operation can be narrowed."""
    return _sign_before_widening(a, b, shape)
