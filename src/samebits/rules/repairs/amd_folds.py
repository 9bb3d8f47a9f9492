"""Patterns that AMD's back end folds into an instruction that means something else."""

from typing import Any

from samebits.formats import BF16, F16, F32, F64, FORMATS, Environment, Flush
from samebits.ir.types import FLOAT, HALF, I16, I32, vector
from samebits.ops import amdgcn, ir
from samebits.ops.op import GATHER, LEAF, Expr, Op, number
from samebits.ops.routines import fence, from_bits, minus_zero, veiled
from samebits.rewrite.lane_profit import InVector
from samebits.rewrite.profit import IsConstant
from samebits.rewrite.risks.folds import (
    crashes_on_constant,
    has_minus_zero_lane,
    holds_back_algebra,
    is_joined_out_of_order,
    is_just_below_one,
    is_one_in_size,
    looks_like_clamp,
    may_be_modifier,
    may_be_multiplied_out,
    may_be_negated,
    may_be_zero,
    may_join_another_compare,
    may_lose_minus_zero,
    may_narrow_product,
    may_show_infinity,
    may_skip_scaling,
    may_take_signalling,
    must_be_quieted,
)
from samebits.rewrite.risks.idle import may_be_constant
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.repairs.steps import (
    ENVIRONMENTS,
    IN_ANY_MODE,
    WITHOUT_16_BIT_REGISTERS,
    flushed,
    hidden,
)
from samebits.targets import Feature

_AMD: dict[str, Any] = {"on": Feature.AMDGCN, **IN_ANY_MODE}
_FLUSH_ONLY_RESULTS = frozenset(e for e in ENVIRONMENTS if any(m.flushes_only_results for m in e))


@rule(
    Phase.REPAIR,
    formats=FORMATS,
    over={"spelling": ("0 - x", "x - 0", "x + 0", "fma", "0 * y + x")},
    **_AMD,
)
def zero_minus_is_no_negation(x: Expr, y: Expr, zero: Expr, *, spelling: str) -> Rewrite:
    """0 - x with its zero hidden, or its users would read -x and so get -0 for +0."""

    def spell(zero: Expr) -> Expr:
        sums = {"0 - x": ir.fsub(zero, x), "x - 0": ir.fsub(x, zero), "x + 0": ir.fadd(x, zero)}
        return sums.get(spelling) or (
            ir.fma(x, y, zero) if spelling == "fma" else ir.fma(zero, y, x)
        )

    match = spell(zero)
    when = at(zero, may_be_zero), at(match, may_be_modifier)
    # Not `hidden`: its `or` makes a negation of -0, and so 0 - x again of the sum.
    unseen = ir.umax(ir.bits_of(zero), ir.bits_of(fence(ir.zero(zero.type))))
    return Rewrite(match, spell(from_bits(unseen, zero.format)), when=when)


@rule(
    Phase.REPAIR,
    formats=(F16, F32),
    over={"spelling": ("x + 1", "x - 1", "1 - x", "fma", "1 * y + x")},
    only_in=frozenset(e for e in ENVIRONMENTS if any(m.output is Flush.PRESERVE_SIGN for m in e)),
    **_AMD,
)
def sum_is_not_multiplied_out(x: Expr, y: Expr, one: Expr, *, spelling: str) -> Rewrite:
    """x + 1 with its one hidden, or LLVM would compute (x + 1) * y as x * y + y."""

    def spell(one: Expr) -> Expr:
        sums = {"x + 1": ir.fadd(x, one), "x - 1": ir.fsub(x, one), "1 - x": ir.fsub(one, x)}
        fused = ir.fma(x, y, one) if spelling == "fma" else ir.fma(one, y, x)
        return sums.get(spelling, fused)

    match, is_product = spell(one), spelling == "1 * y + x"
    constants = [at(each, may_be_constant) for each in (one, y)]
    when = (
        *(constants if is_product else [at(one, is_one_in_size)]),
        at(match, may_be_multiplied_out),
    )
    return Rewrite(match, spell(hidden(one)), when=when, keeps_flags=True)


@rule(Phase.REPAIR, formats=(F16, F32, F64), over={"op": (*ir.MAXIMA, *ir.MINIMA)}, **_AMD)
def extremum_is_no_clamp(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """max(x, -x) hidden from a clamp after it, which would replace it."""
    match = op(a, b)
    return Rewrite(match, hidden(op(a, b)), when=(at(match, looks_like_clamp),))


@rule(Phase.REPAIR, formats=(F16, F32), **_AMD)
def median_keeps_its_signs(a: Expr, b: Expr, c: Expr) -> Rewrite:
    """A median hidden from a negation after it: with a NaN it is the least operand."""
    match = amdgcn.fmed3(a, b, c)
    return Rewrite(match, hidden(amdgcn.fmed3(a, b, c)), when=(at(match, may_be_negated),))


@rule(Phase.REPAIR, formats=(F16, F32, F64), over={"op": (ir.minnum, ir.minimumnum)}, **_AMD)
def fraction_of_infinity(difference: Expr, bound: Expr, *, op: Op) -> Rewrite:
    """min(x - floor(x), 1 - ulp) keeps its min: v_fract gives NaN for an infinity."""
    match = op(difference, bound)
    when = at(bound, is_just_below_one), at(match, may_show_infinity)
    return Rewrite(match, op(difference, hidden(bound)), when=when)


@rule(Phase.REPAIR, on=Feature.FMA_MIX, only_near=(F16,), **IN_ANY_MODE)
def product_adds_minus_zero(a: Expr, b: Expr) -> Rewrite:
    """A product that is narrowed to f16 as an fma with -0, since LLVM's v_fma_mix adds +0."""
    product = ir.fmul(a, b)
    return Rewrite(
        product, ir.fma(a, b, minus_zero(a.type)), when=(at(product, may_lose_minus_zero),)
    )


def _narrowing(x: Expr, same: Expr) -> Rewrite:
    match = ir.fptrunc(x, to=HALF)
    return Rewrite(match, ir.fptrunc(same, to=HALF), when=(at(match, may_narrow_product),))


@rule(Phase.REPAIR, on=Feature.FMA_MIX, **IN_ANY_MODE)
def narrowing_adds_minus_zero(x: Expr) -> Rewrite:
    """What LLVM may make a multiply of goes to f16 through a v_fma_mix of its own."""
    return _narrowing(x, ir.fma(x, fence(number(x.type, 1)), minus_zero(x.type)))


@rule(Phase.REPAIR, on=Feature.MAD_MIX, **IN_ANY_MODE)
def mad_mix_adds_minus_zero(x: Expr) -> Rewrite:
    """A product that is narrowed to f16 gains a -0, since LLVM's v_mad_mix adds +0."""
    return _narrowing(x, ir.fadd(x, fence(number(x.type, -0.0))))


@rule(
    Phase.REPAIR,
    formats=(F16, F32),
    over={"op": (ir.minimumnum, ir.maximumnum)},
    on=Feature.IEEE_MODE_BIT,
    **IN_ANY_MODE,
)
def quiet_before_extremum(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """Operands made quiet, which LLVM forgets when it joins two of these in a v_max3 or a clamp."""
    match = op(a, b)
    emit = op(ir.canonicalize(a), ir.canonicalize(b))
    return Rewrite(match, emit, when=(at(match, may_take_signalling),), keeps_flags=True)


@rule(Phase.LOWER, formats=FORMATS, on=Feature.AMDGCN)
def fence_by_hiding(x: Expr) -> Rewrite:
    """A fence as one instruction, since LLVM aborts on the fence of a uniform result."""
    match = fence(x)
    return Rewrite(match, hidden(x), when=(at(match, holds_back_algebra),), unless=(IsConstant(x),))


@rule(Phase.LOWER, formats=FORMATS, on=Feature.AMDGCN)
def idle_fence(x: Expr) -> Rewrite:
    """A fence that no fast-math flag could pass, left out."""
    return Rewrite(fence(x), x, unless=(IsConstant(x),))


@rule(Phase.REPAIR, formats=(F16, BF16), **WITHOUT_16_BIT_REGISTERS)
def fence_in_a_word(x: Expr) -> Rewrite:
    """A 16-bit fence on 32 bits, since LLVM aborts on it where it has no 16-bit registers."""
    word = ir.bits_of(fence(from_bits(ir.zext(ir.bits_of(x), to=I32), F32)))
    return Rewrite(fence(x), from_bits(ir.trunc(word, to=I16), x.format))


@rule(Phase.REPAIR, **_AMD)
def exp2_keeps_its_scaling(x: Expr) -> Rewrite:
    """An operand hidden: LLVM takes one that is never subnormal for a result that is never so."""
    match = ir.exp2(x)
    return Rewrite(match, ir.exp2(hidden(x)), when=(at(match, may_skip_scaling),), keeps_flags=True)


@rule(
    Phase.REPAIR,
    formats=(F16,),
    over={"op": (*ir.MINIMA, *ir.MAXIMA)},
    on=(Feature.AMDGCN, Feature.PACKED_F16),
    **IN_ANY_MODE,
)
def subnormal_bound_is_hidden(x: Expr, bound: Expr, *, op: Op) -> Rewrite:
    """A subnormal constant hidden from a vector's min or max, on which LLVM would crash."""
    match = op(x, bound)
    when = at(bound, crashes_on_constant), InVector(match)
    return Rewrite(match, op(x, hidden(bound)), when=when)


@rule(
    Phase.PACK,
    formats=(F16, BF16),
    lanes=(2,),
    over={"count": (*range(2, 17), 32, 64)},
    on=(Feature.AMDGCN, Feature.PACKED_F16),
)
def minus_zero_lane_is_hidden(model: Expr, *, count: int) -> Rewrite:
    """The lanes of a vector hidden, since LLVM packs a constant -0 as +0."""
    lane, type = model.type.scalar, vector(count, model.type.scalar)
    lanes = tuple(Expr(LEAF, lane, value=f"x{index}") for index in range(count))
    # Not `hidden`: LLVM still sees its set bits, and a copysign asks for no more.
    veils = tuple(veiled(lane, number(FLOAT, 1)) for lane in lanes)
    match, emit = Expr(GATHER, type, lanes), Expr(GATHER, type, veils)
    return Rewrite(match, emit, when=(at(match, has_minus_zero_lane),))


@rule(
    Phase.REPAIR,
    formats=(F16, F32, F64),
    over={"op": tuple(ir.fcmp[name] for name in ("ogt", "oge", "ugt", "uge"))},
    only_in=_FLUSH_ONLY_RESULTS,
    **_AMD,
)
def compares_stay_apart(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """A compare hidden from an `and` or `or`: LLVM would compare with a max, which flushes."""
    match, never = op(a, b), ir.icmp["ne"](ir.bits_of(fence(ir.zero(FLOAT))), 0)
    return Rewrite(match, ir.xor(op(a, b), never), when=(at(match, may_join_another_compare),))


@rule(Phase.REPAIR, formats=(BF16,), on=Feature.AMDGCN, **IN_ANY_MODE)
def widened_bf16_may_signal(x: Expr, *, mode: Environment) -> Rewrite:
    """fpext from bf16 as the shift that it is, which LLVM otherwise takes to quiet a NaN."""
    match, emit = ir.fpext(x, to=FLOAT), ir.widen(flushed(x, mode.general.input))
    return Rewrite(match, emit, when=(at(match, must_be_quieted),))


@rule(
    Phase.REPAIR,
    formats=(F16, F32),
    over={"op": (ir.minnum, ir.maxnum)},
    on=Feature.IEEE_MODE_BIT,
    **IN_ANY_MODE,
)
def inner_extremum_first(inner: Expr, other: Expr, *, op: Op) -> Rewrite:
    """Operands exchanged, so that v_min3 and v_max3 take a signaling NaN in the IR's order."""
    match = op(other, inner)
    when = (at(match, is_joined_out_of_order),)
    return Rewrite(match, op(inner, other), when=when, keeps_flags=True)
