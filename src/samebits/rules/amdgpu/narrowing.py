"""f32 to bf16 and back, in as few instructions as what is known of the value allows.

The integer rounding needs no guard for a NaN whose low half is zero, and arithmetic on widened
operands makes no other.
"""

from samebits.formats import BF16
from samebits.ir.types import BFLOAT, I1, I32, I64, vector
from samebits.ops import ir
from samebits.ops.op import Expr, bits
from samebits.rewrite.amd_profit import Packed, WantedPacked
from samebits.rewrite.conditions import Fits, ShortPayload
from samebits.rewrite.profit import Feeds, not_
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import (
    HIGH_HALF,
    as_bits,
    as_float,
    down,
    half_down,
    to_even,
)
from samebits.targets import Feature

_IN_SOFTWARE = {"on": Feature.AMDGCN, "without": (Feature.CVT_PACKED,)}


@rule(Phase.LOWER, on=Feature.AMDGCN)
def narrow_exact_value(x: Expr) -> Rewrite:
    """An f32 that bf16 holds is its own high half."""
    needs = Fits(x, BF16), ShortPayload(x, BF16)
    return Rewrite(down(x), ir.high_half(ir.bits_of(x)), needs=needs)


@rule(Phase.LOWER, **_IN_SOFTWARE)
def narrow_unguarded(x: Expr) -> Rewrite:
    """Rounding to bf16 by an integer add, which leaves a short NaN as it is."""
    return Rewrite(down(x), ir.high_half(to_even(x)), needs=(ShortPayload(x, BF16),))


@rule(Phase.LOWER, **_IN_SOFTWARE)
def narrow_guarded(x: Expr) -> Rewrite:
    """Any other NaN becomes the plain one, which saves building it from the operand."""
    plain_nan = bits(I32, BF16.quiet_nan << 16)
    guarded = ir.select(ir.fcmp["uno"](x, 0.0), plain_nan, to_even(x))
    return Rewrite(down(x), ir.high_half(guarded))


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
    word = as_bits(x)
    both = ir.pair(as_float(ir.shl(word, 16)), as_float(ir.and_(word, HIGH_HALF)))
    return Rewrite(ir.widen(x), both, when=(Packed(x, is_strict=True),))


@rule(Phase.PACK, leaves={"words": I32}, lanes=(2,), on=Feature.PERM)
def pack_high_halves(words: Expr) -> Rewrite:
    """The high halves of two words as a shuffle, which is one v_perm_b32."""
    halves, all_four = ir.high_half(words), ir.reinterpret(words, vector(4, BFLOAT))
    return Rewrite(halves, ir.pair(all_four[1], all_four[3]), when=(WantedPacked(halves),))


@rule(Phase.PACK, lanes=(2,), on=Feature.ADD_U64)
def round_pair_in_one_add(x: Expr) -> Rewrite:
    """One 64-bit add rounds two lanes: only a long NaN could carry into the other."""
    total = ir.add(as_bits(x, I64), 0x7FFF00007FFF)
    needs = (ShortPayload(x, BF16),)
    return Rewrite(half_down(x), ir.reinterpret(total, vector(2, I32)), needs=needs)
