"""16-bit floats that the producer keeps in integers, as NVIDIA's headers and Triton's loads do."""

from samebits.formats import BF16, F16, F32
from samebits.ir.types import BFLOAT, FLOAT, HALF, I1, I16, I32, Type
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, Op, number
from samebits.rewrite.interval_conditions import NanBitsUnseen
from samebits.rewrite.profit import CastFromInteger, Compares, Feeds, IsConstant, OnlyFeeds, not_
from samebits.rewrite.rule import FLUSH_ALL, FLUSH_F32, Phase, Rewrite, rule
from samebits.targets import Feature

_EQUALITIES = (ir.icmp["eq"], ir.icmp["ne"])


@rule(
    Phase.SIMPLIFY,
    leaves={"test": I1, "m": I16, "n": I16},
    over={"type": (HALF, BFLOAT), "predicate": ("", "eq", "ne")},
    on=(Feature.PTX, Feature.F16_MATH),
)
def select_as_floats(test: Expr, m: Expr, n: Expr, *, type: Type, predicate: str) -> Rewrite:
    """A choice of 16 bits by a compare of 16-bit floats, as a choice of such floats."""
    condition = ir.icmp[predicate](ir.select(test, number(I16, 1), 0), 0) if predicate else test
    arms = [ir.bitcast(arm, to=type) for arm in ((n, m) if predicate == "eq" else (m, n))]
    chosen = ir.select(condition, m, n)
    return Rewrite(
        match=chosen,
        emit=ir.bits_of(ir.select(test, *arms)),
        when=(Compares(test, type), not_(Feeds(chosen, _EQUALITIES))),
    )


@rule(
    Phase.SIMPLIFY,
    leaves={"n": I16},
    over={"op": (ir.fpext, ir.widen)},
    on=(Feature.PTX, Feature.BF16_FMA),
)
def widen_by_shift(n: Expr, *, op: Op) -> Rewrite:
    """16 bits shifted to the top of an f32, as the widening of a bf16 that other rules know."""
    shifted = ir.bitcast(ir.shl(ir.zext(n, to=I32), 16), to=FLOAT)
    needs = (NanBitsUnseen(shifted),) * (op is ir.fpext)
    return Rewrite(shifted, op(ir.bitcast(n, to=BFLOAT), to=FLOAT), needs)


@rule(Phase.SIMPLIFY, formats=(F16, BF16), on=Feature.F16_MASK)
def negate_cast(x: Expr) -> Rewrite:
    """x * -1 as the negation that LLVM would make of it, for the next rules to see."""
    return Rewrite(ir.fmul(x, -1.0), ir.fneg(x), when=(CastFromInteger(x),))


@rule(
    Phase.LOWER,
    formats=(F16,),
    over={"op": (ir.fneg, ir.fabs)},
    lanes=(1, 2),
    on=Feature.F16_MASK,
)
def sign_of_cast(x: Expr, *, op: Op) -> Rewrite:
    """A change of sign that ptxas folds into its user, where LLVM would mask the integer."""
    match, emit = op(x), nvvm.SIGN_INSTRUCTIONS[op, F16](x)
    return Rewrite(match, emit, needs=(NanBitsUnseen(match),), when=(CastFromInteger(x),))


@rule(Phase.LOWER, formats=(BF16,), over={"op": (ir.fneg, ir.fabs)}, on=Feature.BF16_MATH)
def sign_of_cast_bf16(x: Expr, *, op: Op) -> Rewrite:
    """The same for bf16, lane by lane, the only way that ptxas folds it."""
    match, emit = op(x), nvvm.SIGN_INSTRUCTIONS[op, BF16](x)
    pays = CastFromInteger(x), OnlyFeeds(match, (ir.fadd, ir.fsub, ir.fmul))
    return Rewrite(match, emit, needs=(NanBitsUnseen(match),), when=pays)


@rule(
    Phase.LOWER,
    over={"op": (ir.fneg, ir.fabs)},
    only_in=(FLUSH_F32, FLUSH_ALL),
    on=(Feature.PTX, Feature.PACKED_F32),
)
def sign_without_flushing(x: Expr, *, op: Op) -> Rewrite:
    """The same where LLVM would add `.ftz`, with which ptxas folds it into no packed user."""
    match, emit = op(x), nvvm.SIGN_INSTRUCTIONS[op, F32](x)
    pays = OnlyFeeds(match, (ir.fadd, ir.fsub, ir.fmul, ir.fma)), not_(IsConstant(x))
    return Rewrite(match, emit, needs=(NanBitsUnseen(match),), when=pays)


@rule(Phase.LOWER, formats=(BF16,), over={"op": (ir.fneg, ir.fabs)}, on=Feature.PTX)
def sign_of_widened_bf16(x: Expr, *, op: Op) -> Rewrite:
    """The same for a widened bf16, which will be cast from the integer half of a word."""
    wide = ir.fpext(x, to=FLOAT)
    match, emit = op(wide), nvvm.SIGN_INSTRUCTIONS[op, F32](wide)
    return Rewrite(match, emit, when=(NanBitsUnseen(match),), unless=(IsConstant(x),))
