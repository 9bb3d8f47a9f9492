"""bf16 arithmetic in f32, with each rounding spelled so that `narrowing` can make it cheap.

f32 has more than twice the digits of bf16, so only an fma suffers from being rounded twice.
"""

from typing import Any

from samebits.formats import BF16, Environment
from samebits.ir.types import BFLOAT, FLOAT, I1, I8, I16, Type
from samebits.ops import amdgcn, ir
from samebits.ops.ir import up
from samebits.ops.op import CONSTANT, LANE, LEAF, Expr, Op
from samebits.rewrite.amd_profit import Has, Trivial, Uniform
from samebits.rewrite.conditions import Condition, Evaluates
from samebits.rewrite.graph import OPAQUE
from samebits.rewrite.profit import Feeds, IsConstant, MadeBy, MayBeApproximate, not_, one_of
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import down, varies
from samebits.targets import Feature

_BFLOAT: dict[str, Any] = {"formats": (BF16,), "on": Feature.AMDGCN}
_WITHOUT_MATH: dict[str, Any] = _BFLOAT | {"without": (Feature.BF16_FMA,)}
_TO_INTEGRAL = tuple(op for op in ir.TO_INTEGRAL if op is not ir.round_)
_IN_F32 = (ir.fadd, ir.fsub, ir.fmul, ir.fma, ir.fdiv, ir.sqrt, ir.fptrunc, *ir.TO_INTEGRAL)


def _is_loaded(x: Expr) -> Condition:
    return MadeBy(x, (OPAQUE, LANE, CONSTANT, ir.bitcast))


@rule(
    Phase.SIMPLIFY,
    over={"op": (ir.fdiv, ir.sqrt, ir.round_), "by": (ir.fpext, ir.widen)},
    **_BFLOAT,
)
def narrow_widened_bf16(a: Expr, b: Expr, *, op: Op, by: Op) -> Rewrite:
    """A costly f32 operation between widening and narrowing, in bf16."""
    operands = (a, b) if op is ir.fdiv else (a,)
    wide = op(*(by(operand, to=FLOAT) for operand in operands))
    return Rewrite(down(wide), op(*operands), single_use=(wide,), unless=(MayBeApproximate(wide),))


@rule(Phase.SELECT, **_BFLOAT)
def widen_before_magnitude(x: Expr) -> Rewrite:
    """The magnitude of a loaded bf16 is taken in f32, where it is free and known to be quiet."""
    match, emit = ir.fpext(ir.fabs(x), to=FLOAT), ir.fabs(ir.fpext(x, to=FLOAT))
    return Rewrite(match, emit, when=(_is_loaded(x), varies(match)))


@rule(Phase.SELECT, **_BFLOAT)
def widen_by_shifting(x: Expr) -> Rewrite:
    """fpext from bf16 only moves bits."""
    # LLVM shifts what was loaded as well as we do, and then spends nothing to quiet it.
    return Rewrite(ir.fpext(x, to=FLOAT), ir.widen(x), when=(not_(_is_loaded(x)),))


@rule(Phase.SELECT, over={"op": (ir.fadd, ir.fsub, ir.fmul)}, **_WITHOUT_MATH)
def arithmetic_in_f32(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """A bf16 sum or product as the f32 one, narrowed."""
    result = op(a, b)
    return Rewrite(result, down(op(up(a), up(b))), when=(not_(Trivial(result)), varies(result)))


@rule(Phase.SELECT, over={"op": (ir.log, ir.log2, ir.log10)}, **_BFLOAT)
def logarithm_in_f32(x: Expr, *, op: Op) -> Rewrite:
    """A bf16 logarithm as the f32 one, which is what LLVM does, narrowed."""
    result = op(x)
    when = varies(result), not_(MayBeApproximate(result))
    return Rewrite(result, down(op(up(x))), when=when)


@rule(Phase.SELECT, over={"op": _TO_INTEGRAL}, modes=(IEEE, FLUSH_F32), **_BFLOAT)
def to_integral_in_f32(x: Expr, *, op: Op, mode: Environment) -> Rewrite | None:
    """floor and its kin give a bf16 again, so there is nothing to round."""
    whole, wide = op(x), op(up(x))
    if mode == IEEE:
        # With a conversion in hardware, only a further f32 operation gains.
        pays = one_of(Has(x, Feature.CVT_PACKED, False), Feeds(whole, (ir.widen,)))
        return Rewrite(whole, down(wide), when=(pays, varies(whole)))
    # Only floor and ceil can tell a subnormal from a zero.
    return None if op in (ir.floor, ir.ceil) else Rewrite(whole, ir.high_half(ir.bits_of(wide)))


@rule(Phase.SELECT, modes=(IEEE, FLUSH_F32), **_BFLOAT)
def round_by_nudging(x: Expr) -> Rewrite:
    """round(x) as the nearest integer to a slightly larger x, which has no ties."""
    return Rewrite(ir.round_(x), ir.high_half(ir.bits_of(ir.roundeven(ir.fmul(up(x), 1 + 2**-20)))))


@rule(Phase.SELECT, **_WITHOUT_MATH)
def fma_by_power_of_two(a: Expr, b: Expr, c: Expr) -> Rewrite:
    """A product with no more digits than a bf16 makes an fma a plain sum."""
    fraction = ir.and_(ir.bits_of(b), BF16.fraction_mask)
    is_power = Evaluates(ir.icmp["eq"](fraction, 0), "b is a constant power of two")
    total = ir.fma(a, b, c)
    return Rewrite(
        total, down(ir.fma(up(a), up(b), up(c))), needs=(is_power,), when=(IsConstant(b),)
    )


@rule(Phase.SELECT, **_WITHOUT_MATH)
def fma_with_audible_addend(a: Expr, b: Expr, c: Expr) -> Rewrite:
    """A bf16 fma in f32, its addend raised where f32 would lose it and leave a false tie."""
    wide_a, wide_b = up(a), up(b)
    product = ir.high_half(ir.bits_of(ir.fmul(wide_a, wide_b)))
    addend = up(amdgcn.audible(c, product))
    return Rewrite(ir.fma(a, b, c), down(ir.fma(wide_a, wide_b, addend)))


@rule(Phase.SELECT, over={"op": (ir.sitofp, ir.uitofp), "source": (I8, I16)}, on=Feature.AMDGCN)
def short_integer_through_f32(*, op: Op, source: Type) -> Rewrite:
    """A short integer is exact in f32, so it is rounded to bf16 only once."""
    n = Expr(LEAF, source, value="n")
    return Rewrite(op(n, to=BFLOAT), down(op(n, to=FLOAT)))


@rule(Phase.LOWER, over={"op": (ir.fneg, ir.fabs)}, **_BFLOAT)
def change_sign_after_widening(x: Expr, *, op: Op) -> Rewrite:
    """An f32 instruction changes the sign of its operand for nothing."""
    return Rewrite(ir.widen(op(x)), op(ir.widen(x)))


@rule(Phase.LOWER, leaves={"test": I1}, **_BFLOAT)
def widen_shared_choices(test: Expr, a: Expr, b: Expr) -> Rewrite:
    """Two values that all threads share are widened once, before each thread picks one."""
    chosen = ir.select(test, a, b)
    emit = ir.select(test, ir.widen(a), ir.widen(b))
    return Rewrite(ir.widen(chosen), emit, single_use=(chosen,), when=(Uniform(a), Uniform(b)))


@rule(Phase.SELECT, over={"predicate": tuple(ir.fcmp)}, **_BFLOAT)
def compare_in_f32(a: Expr, b: Expr, *, predicate: str) -> Rewrite:
    """A bf16 comparison on the widened operands, which other users may share."""
    compare = ir.fcmp[predicate]
    is_computed = one_of(MadeBy(a, _IN_F32), MadeBy(b, _IN_F32))
    test = compare(a, b)
    return Rewrite(test, compare(up(a), up(b)), when=(is_computed, varies(test)))
