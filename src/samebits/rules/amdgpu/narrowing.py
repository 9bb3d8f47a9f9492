"""f32 to bf16 and back, in as few instructions as what is known of the value allows.

The integer rounding needs no guard for a NaN whose low half is zero, and arithmetic on widened
operands makes no other.
"""

from typing import Any

from samebits.formats import BF16, F16
from samebits.ir.types import BFLOAT, FLOAT, I1, I32, vector
from samebits.ops import amdgcn, ir
from samebits.ops.op import Expr, Op
from samebits.ops.registry import composite
from samebits.rewrite.amd_profit import Has, OnlySharedNans, Shared
from samebits.rewrite.amd_registers import AmongManyLanes, Lone, Packed, WantedPacked
from samebits.rewrite.conditions import Fits, ShortPayload
from samebits.rewrite.profit import Feeds, MadeBy, not_, one_of
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import HIGH_HALF, as_float, down, to_even, varies
from samebits.targets import Feature

_IN_SOFTWARE: dict[str, Any] = {"on": Feature.AMDGCN, "without": (Feature.CVT_PACKED,)}
_IN_PAIRS: dict[str, Any] = _IN_SOFTWARE | {"on": (Feature.AMDGCN, Feature.PACKED_F32)}
_OPERAND_PLACES = (
    *((op, 0) for op in (ir.fadd, ir.fsub, ir.fmul, ir.fdiv, ir.fma)),
    *((op, 1) for op in (ir.fsub, ir.fdiv)),
    (ir.fma, 2),
)


@rule(
    Phase.SIMPLIFY,
    formats=(F16, BF16),
    over={"op": (ir.fneg, ir.fabs, ir.copysign)},
    on=Feature.AMDGCN,
)
def change_sign_without_widening(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """A change of sign between widening and narrowing needs neither."""
    operands = (a, b) if op is ir.copysign else (a,)
    wide = op(*(ir.fpext(operand, to=FLOAT) for operand in operands))
    return Rewrite(ir.fptrunc(wide, to=a.type), op(*operands))


@rule(Phase.SIMPLIFY, formats=(F16, BF16), on=Feature.AMDGCN)
def narrow_widened_value(x: Expr) -> Rewrite:
    """Widening and narrowing again changes nothing."""
    return Rewrite(ir.fptrunc(ir.fpext(x, to=FLOAT), to=x.type), x)


@rule(
    Phase.SIMPLIFY,
    over={"place": _OPERAND_PLACES},
    only_near=(BF16, ir.fcmp["uno"], ir.icmp["eq"]),  # a rounding, or its test in integers
    **_IN_SOFTWARE,
)
def guard_shared_operand(shared: Expr, a: Expr, b: Expr, *, place: tuple[Op, int]) -> Rewrite:
    """One guard for NaN on an f32 that many lanes share, to save one on each of their roundings."""
    op, index = place
    others = [a, b] if op is ir.fma else [a]
    result, guarded = (
        op(*others[:index], operand, *others[index:])
        for operand in (shared, amdgcn.with_plain_nan(shared))
    )
    when = Shared(shared), not_(ShortPayload(shared, BF16)), OnlySharedNans(result), varies(result)
    return Rewrite(result, guarded, when=when, keeps_flags=True)


@rule(Phase.LOWER, on=Feature.AMDGCN)
def narrow_exact_value(x: Expr) -> Rewrite:
    """An f32 that bf16 holds is its own high half."""
    needs = Fits(x, BF16), ShortPayload(x, BF16)
    narrowed = down(x)
    # A conversion in hardware costs what the packing does, and takes sign changes in.
    pays = one_of(Has(x, Feature.CVT_PACKED, False), Feeds(narrowed, (ir.widen,)))
    return Rewrite(narrowed, ir.high_half(ir.bits_of(x)), needs, when=(pays, varies(narrowed)))


@rule(Phase.LOWER, **_IN_SOFTWARE)
def narrow_unguarded(x: Expr) -> Rewrite:
    """Rounding to bf16 by an integer add, which leaves a short NaN as it is."""
    narrowed, needs = down(x), (ShortPayload(x, BF16),)
    return Rewrite(narrowed, ir.high_half(to_even(x)), needs=needs, when=(varies(narrowed),))


@rule(Phase.LOWER, modes=(IEEE, FLUSH_F32), **_IN_SOFTWARE)
def narrow_guarded(x: Expr) -> Rewrite:
    """Any other NaN is put back by v_div_fixup_f32, as if x had been divided by one."""
    narrowed = down(x)
    return Rewrite(
        narrowed, ir.high_half(_guarded(as_float(to_even(x)), x)), when=(varies(narrowed),)
    )


def _guarded(rounded: Expr, x: Expr) -> Expr:
    """The bits of `rounded` with the sign of `x`, or those of an `x` that is not finite."""
    return ir.bits_of(amdgcn.div_fixup(rounded, 1.0, x))


def _split(x: Expr) -> Expr:
    """A finite x rounded to bf16, but for the sign of a zero."""
    # f32 rounds x / 2^16 to the last place of x, and that is where bf16 rounds x.
    return ir.fmul(ir.fsub(x, ir.fma(x, -(2.0**-16), x)), 2.0**16)


@rule(Phase.PACK, lanes=(2,), **_IN_PAIRS)
def narrow_by_splitting(x: Expr) -> Rewrite:
    """Before that guard, three packed instructions round two lanes."""
    match = ir.high_half(_guarded(as_float(to_even(x)), x))
    return Rewrite(match, ir.high_half(_guarded(_split(x), x)), when=(not_(Lone(match)),))


@composite()
def rounded_in_place(x: Expr) -> Expr:
    """An f32 with a short NaN, rounded to bf16 and still an f32."""
    # LLVM drops the multiply, which only says that the NaN may change.
    return ir.fmul(as_float(ir.and_(to_even(x), HIGH_HALF)), 1.0)


@rule(Phase.LOWER, **_IN_PAIRS)
def round_between_operations(x: Expr) -> Rewrite:
    """A bf16 that only f32 operations read is rounded in one step, which pairs can shorten."""
    narrowed = down(x)
    match = ir.widen(narrowed)
    return Rewrite(
        match=match,
        emit=rounded_in_place(x),
        needs=(ShortPayload(x, BF16),),
        single_use=(narrowed,),
        when=(AmongManyLanes(match), varies(match), not_(Fits(x, BF16))),
    )


@rule(Phase.PACK, lanes=(2,), **_IN_PAIRS)
def round_between_by_splitting(x: Expr) -> Rewrite:
    """There the splitting also saves a mask, which pays for its guard."""
    match, emit = rounded_in_place(x), amdgcn.div_fixup(_split(x), 1.0, x)
    return Rewrite(match, emit, needs=(ShortPayload(x, BF16),), when=(not_(Lone(match)),))


@rule(Phase.LOWER, leaves={"c": I1, "a": I32, "b": I32}, on=Feature.TRUE16)
def select_high_half(c: Expr, a: Expr, b: Expr) -> Rewrite:
    """A 16-bit select reads a high half and writes either, so it packs for nothing."""
    chosen = ir.select(c, a, b)
    half = ir.high_half(chosen)
    return Rewrite(
        match=half,
        emit=ir.select(c, ir.high_half(a), ir.high_half(b)),
        single_use=(chosen,),
        when=(not_(Feeds(half, (ir.widen,))),),
    )


@rule(Phase.REPAIR, on=Feature.AMDGCN)
def widen_exact_value(x: Expr) -> Rewrite:
    """An f32 that bf16 holds needs no trip through it."""
    needs = Fits(x, BF16), ShortPayload(x, BF16)
    return Rewrite(ir.widen(ir.high_half(ir.bits_of(x))), x, needs=needs)


@rule(Phase.REPAIR, leaves={"word": I32}, on=Feature.AMDGCN)
def widen_by_masking(word: Expr) -> Rewrite:
    """Between two operations a bf16 stays in the high half of its word."""
    return Rewrite(ir.widen(ir.high_half(word)), as_float(ir.and_(word, HIGH_HALF)))


@rule(Phase.PACK, formats=(BF16,), lanes=(2,), on=Feature.AMDGCN)
def widen_pair(x: Expr) -> Rewrite:
    """One shift and one mask widen both halves of a register."""
    word = ir.reinterpret(x, I32)
    both = ir.pair(as_float(ir.shl(word, 16)), as_float(ir.and_(word, HIGH_HALF)))
    when = Packed(x, is_strict=True), not_(MadeBy(x, (ir.select,)))
    return Rewrite(ir.widen(x), both, when=when)


@rule(Phase.PACK, leaves={"words": I32}, lanes=(2,), on=Feature.PERM)
def pack_high_halves(words: Expr) -> Rewrite:
    """The high halves of two words as a shuffle, which is one v_perm_b32."""
    halves, all_four = ir.high_half(words), ir.reinterpret(words, vector(4, BFLOAT))
    return Rewrite(halves, ir.pair(all_four[1], all_four[3]), when=(WantedPacked(halves),))
