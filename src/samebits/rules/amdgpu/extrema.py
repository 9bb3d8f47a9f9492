"""Minimum and maximum in all their spellings.

Read as integers, two floats are ordered by one min and one max. Which of the two is wanted, and
whether it is a NaN, then shows in the larger alone.
"""

from typing import Any

from samebits.formats import BF16, F16, F32, FloatClass
from samebits.ir.types import BFLOAT, FLOAT, HALF
from samebits.ops import amdgcn, amdgcn_asm, ir
from samebits.ops.ir import up
from samebits.ops.op import Expr, Op, bits
from samebits.rewrite.amd_profit import (
    BecomesExtremum,
    FromAnotherThread,
    Has,
    InF32,
    InUnitClamp,
    KnownQuiet,
    Trivial,
    Uniform,
)
from samebits.rewrite.amd_registers import Apart, FewPackings, MustWait, Packed, WantedPacked
from samebits.rewrite.conditions import Condition, Evaluates, Flagged, Never, never_nan
from samebits.rewrite.profit import Feeds, IsConstant, not_, one_of
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import blend, down, has_partner, varies
from samebits.targets import Feature

_ALL = (*ir.MINIMA, *ir.MAXIMA)
_PASS_NAN = (ir.minimum, ir.maximum)
_DROP_NAN = (ir.minimumnum, ir.maximumnum)
_DEFINITE = (*_PASS_NAN, *_DROP_NAN)
_PAIRS: dict[str, Any] = {"lanes": (2,), "on": (Feature.AMDGCN, Feature.PACKED_I16)}


def _is_open(limited: Expr) -> Condition:
    """LLVM neither folds it away nor does it in the scalar unit."""
    return not_(one_of(Uniform(limited), Trivial(limited)))


@rule(Phase.SIMPLIFY, formats=(BF16,), over={"op": tuple(ir.ORDERING_ZEROS)}, on=Feature.AMDGCN)
def number_wins(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """minnum and maxnum may drop a signaling NaN too; then no later step has to guard for it."""
    limited = op(a, b)
    # Only where we go on to select it: LLVM's own code for these is longer.
    is_ours = one_of(Has(a, Feature.CVT_PACKED, False), InF32(limited))
    when = is_ours, _is_open(limited)
    return Rewrite(limited, ir.ORDERING_ZEROS[op](a, b), when=when, keeps_flags=True)


@rule(Phase.SIMPLIFY, formats=(BF16,), over={"op": tuple(ir.ORDERING_ZEROS)}, on=Feature.AMDGCN)
def number_wins_in_clamp(x: Expr, c: Expr, *, op: Op) -> Rewrite:
    """The same for the first half of a clamp in f32, so that the second sees no NaN."""
    operands = ir.fpext(x, to=FLOAT), ir.fpext(c, to=FLOAT)
    limited = op(*operands)
    when = IsConstant(c), Feeds(limited, _ALL), not_(Flagged(limited, "nnan")), varies(limited)
    return Rewrite(limited, ir.ORDERING_ZEROS[op](*operands), when=when, keeps_flags=True)


@rule(Phase.SIMPLIFY, formats=(F16, F32), on=(Feature.AMDGCN, Feature.F16_MATH))
def negative_part(x: Expr) -> Rewrite:
    """x < 0 ? x : 0 as a minimum, and an add that makes +0 of its -0."""
    test = ir.fcmp["olt"](x, 0.0)
    chosen = ir.select(test, x, 0.0)
    when = KnownQuiet(x), varies(chosen), not_(Flagged(chosen, "nsz"))
    return Rewrite(chosen, ir.fadd(ir.minimumnum(x, 0.0), 0.0), single_use=(test,), when=when)


@rule(Phase.SELECT, formats=(BF16,), over={"op": _ALL}, on=Feature.AMDGCN)
def limit_bf16_in_f32(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """A bf16 min or max in f32, beside other arithmetic or where it has no partner."""
    limited = op(a, b)
    may_pair = has_partner(limited)
    is_alone = not_(may_pair)
    if op in ir.ORDERING_ZEROS:
        # LLVM does the same, but spends nothing to quiet the operands.
        is_alone = not_(one_of(may_pair, Has(a, Feature.CVT_PACKED)))
    reasons = [is_alone, Has(a, Feature.PACKED_I16, False), InF32(limited)]
    return Rewrite(
        match=limited,
        emit=down(op(up(a), up(b))),
        when=(one_of(*reasons), _is_open(limited)),
    )


@rule(
    Phase.LOWER,
    leaves={"c": BFLOAT, "d": BFLOAT},
    over={"ops": (_DROP_NAN, _DROP_NAN[::-1])},
    on=Feature.AMDGCN,
)
def clamp_before_narrowing(x: Expr, c: Expr, d: Expr, *, ops: tuple[Op, Op]) -> Rewrite:
    """Rounding keeps order, so one rounding after a clamp does for all three."""
    inner, outer = ops
    narrowed = down(x)
    first = inner(up(narrowed), up(c))
    second = outer(up(down(first)), up(d))
    match, emit = down(second), down(outer(inner(x, up(c)), up(d)))
    # Between two f32 operations, the first rounding is the cheaper one in software.
    pays = one_of(Has(x, Feature.CVT_PACKED), not_(Feeds(match, (ir.widen,))))
    return Rewrite(match, emit, single_use=(narrowed, first, second), when=(pays,))


@rule(Phase.LOWER, leaves={"c": BFLOAT}, over={"op": _DEFINITE}, on=Feature.AMDGCN)
def limit_before_narrowing(x: Expr, c: Expr, *, op: Op) -> Rewrite:
    """The same for one min or max."""
    narrowed = down(x)
    widened = up(narrowed)
    limited = op(widened, up(c))
    return Rewrite(down(limited), down(op(x, up(c))), single_use=(narrowed, widened, limited))


def _by_integers(op: Op, a: Expr, b: Expr) -> Expr:
    x, y = ir.bits_of(a), ir.bits_of(b)
    beyond_infinity = a.format.fraction_mask
    if op in (ir.maximum, ir.minnum, ir.minimumnum):
        high, low = ir.umax(x, y), ir.umin(x, y)
        is_negative_number = ir.ashr(ir.sadd_sat(high, beyond_infinity), 15)
        greater_or_nan = (low, high) if op is ir.maximum else (high, low)
        picked = blend(is_negative_number, *greater_or_nan)
    else:
        high, low = ir.smax(x, y), ir.smin(x, y)
        is_no_positive_number = ir.ashr(ir.uadd_sat(high, beyond_infinity), 15)
        picked = blend(is_no_positive_number, *((high, low) if op is ir.minimum else (low, high)))
    return ir.bitcast(picked, to=a.type.scalar)


@rule(
    Phase.SELECT,
    formats=(BF16,),
    over={"op": _ALL},
    modes=(FLUSH_F32,),
    only_in=(FLUSH_F32,),
    on=Feature.AMDGCN,
)
def limit_bf16_past_flushing(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """Integers keep a subnormal bf16 where f32 instructions would flush it."""
    return Rewrite(op(a, b), _by_integers(op, a, b))


@rule(Phase.PACK, formats=(BF16,), over={"op": _ALL}, **_PAIRS)
def limit_of_number_by_integers(x: Expr, c: Expr, *, op: Op) -> Rewrite:
    """Against a number of clear sign, a signed comparison of the bits orders any other number."""
    pick = ir.smin if op in ir.MINIMA else ir.smax
    limited = op(x, c)
    return Rewrite(
        match=limited,
        when=(_is_open(limited),),
        emit=ir.bitcast(pick(ir.bits_of(x), ir.bits_of(c)), to=BFLOAT),
        needs=(never_nan(x), Never(c, FloatClass.NAN | FloatClass.NEGATIVE)),
    )


@rule(
    Phase.PACK,
    formats=(F16, BF16),
    over={"op": _PASS_NAN, "spelling": ("call", "select")},
    **_PAIRS,
)
def cap_by_integers(x: Expr, c: Expr, *, op: Op, spelling: str) -> Rewrite:
    """A bound on the numbers of its own sign, with the NaNs rotated out of its way."""
    is_upper = op is ir.minimum
    if spelling == "call":
        capped = op(x, c)
        is_dear = Has(x, Feature.MAXIMUM, False) if x.format == F16 else not_(InF32(capped))
        pays = is_dear, _is_open(capped), not_(never_nan(capped))
    else:
        capped = ir.select(ir.fcmp["ogt" if is_upper else "olt"](x, c), c, x)
        pays = varies(capped), not_(BecomesExtremum(capped)), FewPackings(capped)
    turn = x.format.fraction_mask
    turned = (ir.smin if is_upper else ir.umin)(*(ir.add(ir.bits_of(v), turn) for v in (x, c)))
    other_sign = FloatClass.NEGATIVE if is_upper else FloatClass.POSITIVE
    return Rewrite(
        match=capped,
        emit=ir.bitcast(ir.add(turned, -turn), to=x.type.scalar),
        needs=(Never(c, FloatClass.NAN | other_sign),),
        when=(IsConstant(c), *pays),
    )


@rule(Phase.PACK, formats=(F16,), over={"op": _PASS_NAN}, without=(Feature.MAXIMUM,), **_PAIRS)
def other_than_the_loser(x: Expr, c: Expr, *, op: Op) -> Rewrite:
    """v_pk_min_f16 drops a quiet NaN, so what it drops is the maximum."""
    limited, quiet = op(x, c), ir.canonicalize(x)
    loser = amdgcn_asm.packed_pick("min" if op is ir.maximum else "max", of_constant=True)
    both = ir.xor(ir.bits_of(quiet), ir.bits_of(c))
    return Rewrite(
        match=limited,
        emit=ir.bitcast(ir.xor(both, ir.bits_of(loser(quiet, c))), to=HALF),
        needs=(never_nan(c),),
        when=(IsConstant(c), _is_open(limited), not_(never_nan(x)), not_(Flagged(limited, "nnan"))),
    )


@rule(Phase.PACK, formats=(BF16,), over={"op": ir.MAXIMA}, **_PAIRS)
def relu_by_integers(x: Expr, *, op: Op) -> Rewrite:
    """max(x, 0) as a mask from one saturating subtraction."""
    word, format = ir.bits_of(x), x.format
    saturating = ir.ssub_sat if op is ir.maximum else ir.usub_sat
    wins = ir.ashr(saturating(bits(word.type, format.sign_mask | format.infinity), word), 15)
    limited, kept = op(x, 0.0), ir.and_(word, wins)
    return Rewrite(limited, ir.bitcast(kept, to=BFLOAT), when=(_is_open(limited),))


@rule(Phase.PACK, formats=(BF16,), over={"op": _ALL}, **_PAIRS)
def limit_bf16_by_integers(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """A bf16 min or max of two lanes in five integer instructions."""
    limited = op(a, b)
    # With a constant, a conversion in hardware makes LLVM's f32 code as short, but
    # for minimumnum and maximumnum.
    pays = one_of(Has(a, Feature.CVT_PACKED, False), not_(one_of(IsConstant(a), IsConstant(b))))
    when = () if op in ir.ORDERING_ZEROS.values() else (pays,)
    return Rewrite(limited, _by_integers(op, a, b), when=(*when, _is_open(limited)))


@rule(Phase.PACK, formats=(F16,), over={"op": _PASS_NAN}, without=(Feature.MAXIMUM,), **_PAIRS)
def limit_f16_by_integers(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """The same for the f16 min and max that pass a NaN on."""
    limited = op(a, b)
    return Rewrite(
        match=limited,
        emit=_by_integers(op, a, b),
        when=(Has(a, Feature.TRUE16, False), _is_open(limited), not_(never_nan(limited))),
    )


@rule(Phase.PACK, formats=(BF16,), over={"op": _DROP_NAN}, on=Feature.AMDGCN)
def limit_lone_bf16(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """A bf16 min or max that found no partner is done in f32 after all."""
    limited = op(a, b)
    return Rewrite(limited, ir.high_half(ir.bits_of(op(up(a), up(b)))), when=(_is_open(limited),))


def _without_quieting(op: Op, a: Expr, b: Expr, constant: bool) -> Rewrite:
    limited = op(a, b)
    pick = amdgcn_asm.packed_pick(op.name[:3], of_constant=constant)
    return Rewrite(
        match=limited,
        emit=pick(a, b),
        when=(
            IsConstant(b) if constant else not_(one_of(IsConstant(a), IsConstant(b))),
            one_of(not_(KnownQuiet(a)), not_(KnownQuiet(b))),
            Packed(a, is_strict=True),
            Packed(b, is_strict=True),
            _is_open(limited),
            not_(Flagged(limited, "nnan")),
            not_(InUnitClamp(limited)),
            not_(Feeds(limited, (*_DEFINITE, ir.canonicalize))),
        ),
    )


@rule(
    Phase.PACK,
    formats=(F16,),
    over={"op": (ir.minnum, ir.maxnum), "constant": (True, False)},
    **_PAIRS,
)
def limit_without_quieting(a: Expr, b: Expr, *, op: Op, constant: bool) -> Rewrite:
    """minnum and maxnum may pass a signaling NaN on, so no operand has to be quieted first."""
    return _without_quieting(op, a, b, constant)


@rule(
    Phase.PACK,
    formats=(F16,),
    over={"op": _DROP_NAN, "constant": (True, False)},
    without=(Feature.IEEE_MODE_BIT,),
    **_PAIRS,
)
def number_wins_without_quieting(a: Expr, b: Expr, *, op: Op, constant: bool) -> Rewrite:
    """From gfx12 on, the instruction drops a signaling NaN as well."""
    return _without_quieting(op, a, b, constant)


@rule(Phase.PACK, formats=(F16,), only_with=(amdgcn.fmed3,), **_PAIRS)
def median_by_pairs(x: Expr, low: Expr, high: Expr) -> Rewrite:
    """v_med3_f16 has no packed form, but between constants it is a max and then a min."""
    median = amdgcn.fmed3(x, low, high)
    upper, lower = (amdgcn_asm.packed_pick(which, of_constant=True) for which in ("min", "max"))
    return Rewrite(
        match=median,
        emit=upper(lower(x, low), high),
        needs=(Evaluates(ir.fcmp["olt"](low, high), "the bounds are constants, in order"),),
        when=(Packed(x, is_strict=True), not_(Apart(x)), WantedPacked(median), varies(median)),
    )


@rule(Phase.SELECT, over={"op": (ir.minnum, ir.maxnum)}, modes=(IEEE, FLUSH_F32), on=Feature.OP_SEL)
def reduce_without_quieting(own: Expr, fetched: Expr, *, op: Op) -> Rewrite:
    """Nor does an f32 step of a reduction across threads quiet its operands."""
    limited = op(own, fetched)
    return Rewrite(
        match=limited,
        emit=amdgcn_asm.pick_f32(op.name[:3])(own, fetched),
        when=(
            FromAnotherThread(fetched),
            not_(Flagged(limited, "nnan")),
            not_(IsConstant(own)),
        ),
        unless=(MustWait(own),),
    )
