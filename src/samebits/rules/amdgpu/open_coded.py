"""The bf16 conversions that Triton, PyTorch and HIP's headers write out in integers.

Triton's rounding is `fptrunc` but for the NaN, which must be 0x7fff. That is kept wherever it
can show.
"""

from typing import Any

from samebits.formats import BF16
from samebits.ir.types import BFLOAT, FLOAT, I16, I32
from samebits.ops import amdgcn_asm, ir
from samebits.ops.op import Expr, Op, bits
from samebits.ops.routines import freeze
from samebits.rewrite.amd_profit import Has, KnownQuiet, Uniform
from samebits.rewrite.conditions import Evaluates, ShortPayload, never_nan
from samebits.rewrite.lane_profit import Gathered
from samebits.rewrite.profit import Feeds, IsConstant, not_, one_of
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import (
    CONVERTS,
    HIGH_HALF,
    as_float,
    blend,
    down,
    to_even,
    varies,
    where_it_converts,
    with_fixed_nan,
)
from samebits.targets import Feature

_DROP_NAN = (*ir.ORDERING_ZEROS, *ir.ORDERING_ZEROS.values())
_NARROW: dict[str, Any] = {"formats": (BF16,), "on": Feature.AMDGCN}


def _added(word: Expr) -> Expr:
    return ir.add(ir.add(word, 0x7FFF), ir.and_(ir.lshr(word, 16), 1))


def _unguarded(x: Expr) -> Expr:
    return ir.bitcast(ir.trunc(ir.lshr(_added(ir.bits_of(x)), 16), to=I16), to=BFLOAT)


def _masked(x: Expr) -> Expr:
    return as_float(ir.and_(_added(ir.bits_of(x)), HIGH_HALF))


def _if_nan(x: Expr, then: Expr, otherwise: Expr) -> Expr:
    return ir.select(ir.fcmp["uno"](x, 0.0), then, otherwise)


@rule(Phase.SIMPLIFY, **_NARROW)
def open_coded_widening(x: Expr) -> Rewrite:
    """A bf16 shifted into the high half of a word."""
    return Rewrite(as_float(ir.shl(ir.zext(ir.bits_of(x), to=I32), 16)), ir.widen(x))


@rule(Phase.SIMPLIFY, leaves={"x": I16}, on=Feature.AMDGCN)
def open_coded_widening_of_bits(x: Expr) -> Rewrite:
    """Sixteen bits shifted into the high half of a word, as a widened bf16."""
    shifted = as_float(ir.shl(ir.zext(x, to=I32), 16))
    return Rewrite(shifted, ir.widen(ir.bitcast(x, to=BFLOAT)))


@rule(
    Phase.SIMPLIFY,
    over={"result": ("bf16", "i16", "f32", "magnitude"), "test": ("NaN", "negative")},
    on=Feature.AMDGCN,
)
def open_coded_rounding(x: Expr, *, result: str, test: str) -> Rewrite:
    """Rounding to bf16 by an integer add, with a select for NaN, as LLVM's folds leave it."""
    # Of a square root, LLVM tests the operand.
    value = x if test == "NaN" else ir.sqrt(x)
    is_nan = ir.fcmp["uno" if test == "NaN" else "ult"](x, 0.0)
    rounded = with_fixed_nan(down(value))
    nan, number, emit = {
        "bf16": (0x7FFF, _unguarded(value), rounded),
        "i16": (0x7FFF, _unguarded(value).args[0], ir.bits_of(rounded)),
        "f32": (0x7FFF0000, _masked(value), ir.widen(rounded)),
        "magnitude": (0x7FFF, ir.fabs(_unguarded(value)), with_fixed_nan(down(ir.fabs(value)))),
    }[result]
    match = ir.select(is_nan, bits(number.type, nan), number)
    return Rewrite(match, emit, when=(varies(match),))


@rule(Phase.SIMPLIFY, over={"widened": (False, True)}, on=Feature.AMDGCN)
def open_coded_rounding_of_number(x: Expr, *, widened: bool) -> Rewrite:
    """The same rounding, where LLVM has dropped the select."""
    match = _masked(x) if widened else _unguarded(x).args[0]
    emit = ir.widen(down(x)) if widened else ir.bits_of(down(x))
    is_alone = not_(Feeds(match, (ir.select, ir.fabs, *ir.MINIMA, *ir.MAXIMA)))
    return Rewrite(match, emit, needs=(never_nan(x),), when=(is_alone, varies(match)))


@rule(Phase.SIMPLIFY, over={"op": (ir.minnum, ir.maxnum)}, on=Feature.AMDGCN)
def number_wins_before_rounding(x: Expr, c: Expr, *, op: Op) -> Rewrite:
    """The limit that made LLVM drop that select, spelled so that we see no NaN either."""
    limited = op(x, c)
    when = IsConstant(c), KnownQuiet(x), Feeds(limited, (ir.lshr,))
    return Rewrite(limited, ir.ORDERING_ZEROS[op](x, c), when=when, keeps_flags=True)


@rule(
    Phase.SIMPLIFY,
    leaves={"c": BFLOAT},
    over={"op": _DROP_NAN},
    on=Feature.AMDGCN,
)
def open_coded_rounding_with_limit(x: Expr, c: Expr, *, op: Op) -> Rewrite:
    """The same rounding, after LLVM has folded a following min or max into its select."""
    limited = _if_nan(x, c, op(_unguarded(x), c))
    return Rewrite(
        limited,
        ir.ORDERING_ZEROS.get(op, op)(down(x), c),
        needs=(never_nan(c),),
        when=(varies(limited),),
    )


@rule(
    Phase.SIMPLIFY,
    leaves={"low": BFLOAT, "high": BFLOAT},
    over={"settled": (False, True)},
    on=Feature.AMDGCN,
    only_with=(ir.lshr,),
)
def open_coded_rounding_with_clamp(x: Expr, low: Expr, high: Expr, *, settled: bool) -> Rewrite:
    """The same, where LLVM has folded in both halves of a clamp."""
    upper, lower = (ir.minimumnum, ir.maximumnum) if settled else (ir.minnum, ir.maxnum)
    clamped = _if_nan(x, low, upper(lower(_unguarded(x), low), high))
    # This is `high`, spelled so that a NaN gives `low` even if `high` is poison.
    bound = ir.maximumnum(freeze(high), low)
    return Rewrite(
        match=clamped,
        emit=ir.minimumnum(ir.maximumnum(down(x), low), bound),
        needs=(Evaluates(ir.fcmp["olt"](low, high), "the bounds are constants, in order"),),
        when=(varies(clamped),),
    )


@rule(
    Phase.SIMPLIFY, leaves={"c": BFLOAT}, over={"op": (ir.minimum, ir.maximum)}, on=Feature.AMDGCN
)
def open_coded_rounding_with_nan_kept(x: Expr, c: Expr, *, op: Op) -> Rewrite:
    """The same, for a min or max that passes the NaN on."""
    limited = _if_nan(x, bits(BFLOAT, 0x7FFF), op(_unguarded(x), c))
    emit = with_fixed_nan(op(down(x), freeze(c)))
    return Rewrite(limited, emit, needs=(never_nan(c),), when=(varies(limited),))


@rule(Phase.SIMPLIFY, over={"op": _DROP_NAN}, **_NARROW)
def fixed_nan_before_limit(x: Expr, c: Expr, *, op: Op) -> Rewrite:
    """A min or max with a number drops a quiet NaN, whatever its payload."""
    return Rewrite(
        op(with_fixed_nan(x), c), ir.ORDERING_ZEROS.get(op, op)(x, c), needs=(never_nan(c),)
    )


@rule(
    Phase.SIMPLIFY,
    formats=(BF16,),
    leaves={"other": FLOAT},
    over={"op": (ir.fadd, ir.fsub, ir.fmul, ir.fdiv), "fixed": ("both", "left", "right")},
    on=Feature.AMDGCN,
)
def fixed_nan_before_fixed_nan(
    a: Expr, b: Expr, other: Expr, *, op: Op, fixed: str
) -> Rewrite | None:
    """The payload of an operand cannot show in a result whose NaN is fixed."""
    if fixed == "right" and op.mirror is op:
        return None

    def result(left: Expr, right: Expr) -> Expr:
        operands = {
            "both": (ir.widen(left), ir.widen(right)),
            "left": (ir.widen(left), other),
            "right": (other, ir.widen(right)),
        }
        return with_fixed_nan(down(op(*operands[fixed])))

    match = result(with_fixed_nan(a), with_fixed_nan(b))
    narrowed = match.args[0]
    return Rewrite(match, result(a, b), single_use=(narrowed, narrowed.args[0]))


@rule(Phase.SELECT, **_NARROW)
def fixed_nan_of_number(x: Expr) -> Rewrite:
    """A number needs no NaN fixed."""
    return Rewrite(with_fixed_nan(x), x, needs=(never_nan(x),))


@rule(Phase.SIMPLIFY, leaves={"nan": I16}, over=CONVERTS, on=Feature.AMDGCN)
def open_coded_rounding_with_any_nan(x: Expr, nan: Expr, *, converts: bool) -> Rewrite:
    """PyTorch's rounding, which selects another NaN, in the high half where it needs no shift."""
    match = _if_nan(x, nan, _unguarded(x).args[0])
    if converts:
        emit = _if_nan(x, nan, ir.bits_of(down(x)))
    else:
        emit = ir.bits_of(ir.high_half(_if_nan(x, ir.shl(ir.zext(nan, to=I32), 16), to_even(x))))
    when = IsConstant(nan), where_it_converts(x, converts), varies(match)
    return Rewrite(match, emit, when=when)


@rule(
    Phase.SIMPLIFY,
    leaves={"word": I32},
    over={"widened": (False, True), "is_short": (True, False)},
    on=Feature.AMDGCN,
    only_with=(ir.or_,),
)
def rounding_with_sticky_nan(x: Expr, word: Expr, *, widened: bool, is_short: bool) -> Rewrite:
    """HIP's rounding, which keeps a NaN by a sticky bit. A short NaN has no need of it."""
    # A value that was only loaded has no float type left.
    x, word = (x, ir.bits_of(x)) if is_short else (as_float(word), word)
    infinity = x.format.infinity
    kept = ir.select(ir.icmp["eq"](ir.and_(word, 0xFFFF), 0), word, ir.or_(word, 0x10000))
    guarded = ir.select(ir.icmp["eq"](ir.and_(word, infinity), infinity), kept, _added(word))
    sticky = ir.or_(word, ir.and_(ir.add(word, 0xFFFF), 0x10000))
    half = ir.high_half(to_even(x) if is_short else _if_nan(x, sticky, to_even(x)))
    if widened:
        match, emit = as_float(ir.and_(guarded, HIGH_HALF)), ir.widen(half)
    else:
        match, emit = ir.trunc(ir.lshr(guarded, 16), to=I16), ir.bits_of(half)
    return Rewrite(match, emit, needs=(ShortPayload(x, BF16),) * is_short)


@rule(Phase.LOWER, on=Feature.AMDGCN, without=(Feature.CVT_PACKED,))
def round_with_fixed_nan(x: Expr) -> Rewrite:
    """Rounding that needs a select for NaN anyway selects the fixed one."""
    fixed = with_fixed_nan(down(x))
    guarded = _if_nan(x, bits(I32, 0x7FFF0000), to_even(x))
    # Two lanes with short NaNs are fixed together for less.
    reasons = not_(ShortPayload(x, BF16)), not_(Gathered(fixed)), Has(x, Feature.PACKED_I16, False)
    return Rewrite(fixed, ir.high_half(guarded), when=(one_of(*reasons),))


@rule(Phase.PACK, formats=(BF16,), lanes=(2,), on=(Feature.AMDGCN, Feature.PACKED_I16))
def fix_nans_by_saturation(x: Expr) -> Rewrite:
    """What a magnitude has beyond infinity, multiplied up, saturates to 0x7fff."""
    word, fixed = ir.bits_of(x), with_fixed_nan(x)
    excess = ir.usub_sat(ir.shl(word, 1), 2 * BF16.infinity)
    saturated = amdgcn_asm.saturating_mad_i16(excess, 0x7FFF, word)
    return Rewrite(fixed, ir.bitcast(saturated, to=BFLOAT), unless=(Uniform(fixed),))


@rule(Phase.PACK, formats=(BF16,), lanes=(2,), on=(Feature.AMDGCN, Feature.PACKED_I16))
def fix_nans_by_mask(x: Expr) -> Rewrite:
    """The same without inline assembly, in one instruction more."""
    word = ir.bits_of(x)
    is_nan = ir.ashr(ir.add(ir.and_(word, BF16.magnitude_mask), BF16.fraction_mask), 15)
    return Rewrite(
        with_fixed_nan(x), ir.bitcast(blend(is_nan, bits(word.type, 0x7FFF), word), to=BFLOAT)
    )
