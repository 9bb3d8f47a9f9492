"""16-bit division through `rcp.approx`, right for every value within its bound.

A quotient of two short significands lies far from any rounding boundary, unless it is exactly on
one, which only a subnormal result can be.
"""

from samebits.formats import BF16, F16, Environment, FloatClass
from samebits.ir.types import BFLOAT, FLOAT, HALF, I16, I32
from samebits.ops import ir, nvvm
from samebits.ops.ir import up
from samebits.ops.op import Expr, bits, number
from samebits.ops.registry import composite
from samebits.rewrite.conditions import Condition, Evaluates, Excepted, Never, Sized
from samebits.rewrite.lane_profit import Gathered, InVector, MayPair
from samebits.rewrite.profit import IsConstant, MayBeApproximate, not_
from samebits.rewrite.rule import FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.rules.nvptx.wide import MODES, corrected_quotient, down, flip, times
from samebits.targets import Feature

_TIE_PRONE_FRACTIONS = frozenset(
    {0x0F8, 0x120, 0x130, 0x1E0, 0x1F0, 0x260, 0x280, 0x288, 0x290, 0x2A4, 0x2AC, 0x2D0, 0x2D4}
    | {0x2D8, 0x2E0, 0x2F8, 0x300, 0x318, 0x330, 0x350, 0x368, 0x36C, 0x370, 0x380, 0x388, 0x390}
    | {0x3A0, 0x3A8, 0x3B0, 0x3C8, 0x3D0, 0x3DC, 0x3E0, 0x3F8}
)
"""The f16 divisors, by fraction, whose f32 reciprocal can push an exact tie the wrong way."""
_HUGE = BF16.encode(2.0**65)
_SPECIAL = FloatClass.NAN | FloatClass.ZERO | FloatClass.INFINITY


def _reciprocal(c: Expr) -> Expr:
    return ir.fdiv(number(c.type, 1), c)


def _corrected(rough: Expr, excess: Expr, c: Expr) -> Expr:
    return ir.fma(excess, ir.fneg(_reciprocal(c)), rough)


def _times_as_bf16(word: Expr, factors: Expr) -> Expr:
    # Assembly has the one NaN that both formats read as NVIDIA's own; LLVM may keep a payload.
    return nvvm.negating_fma(factor=False, addend=False)(word, factors, BF16.sign_mask * 0x10001)


@composite(obeys_mode=False, takes_vectors=False)
def _lowered(x: Expr, factor: Expr) -> Expr:
    """An f16 made smaller by a bf16 product of its bits, in which an infinity is a number."""
    words = (ir.zext(ir.bits_of(operand), to=I32) for operand in (x, factor))
    return ir.bitcast(ir.trunc(_times_as_bf16(*words), to=I16), to=HALF)


@rule(Phase.PACK, formats=(F16,), lanes=(2,), on=Feature.BF16_FMA)
def packed_lowering(x: Expr, factor: Expr) -> Rewrite:
    """Two bf16 products of the bits of f16 values, in one instruction."""
    word = _times_as_bf16(ir.reinterpret(x, I32), ir.reinterpret(factor, I32))
    return Rewrite(_lowered(x, factor), ir.reinterpret(word, x.type))


@rule(Phase.SELECT, formats=(F16,), over={"c": (3, 5)}, on=Feature.BF16_FMA)
def divide_by_three_or_five(x: Expr, *, c: int) -> Rewrite:
    """x / c as a rough quotient from the bits and one correction, two lanes at a time."""
    quotient, divisor = ir.fdiv(x, c), number(HALF, c)
    # Eight binades of bf16 make one of f16. This quotient is finite, so no step can make NaN.
    rough = _lowered(x, bits(HALF, BF16.encode(2.0**-13 if c == 3 else 2.0**-17)))
    return Rewrite(
        match=quotient,
        emit=_corrected(rough, ir.fma(rough, divisor, ir.fneg(x)), divisor),
        when=(InVector(quotient),),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.SELECT, formats=(F16, BF16), over={"sign": ("+", "-")}, on=Feature.F16_MIN_MAX)
def divide_by_odd_integer(x: Expr, c: Expr, *, sign: str) -> Rewrite:
    """x / c in 16 bits, two lanes at a time: the remainder is exact, and there are no ties."""
    half = ir.fmul(c, 0.5)
    is_odd = ir.and_(ir.fcmp["oeq"](c, ir.floor(c)), ir.fcmp["one"](half, ir.floor(half)))
    has_sign = ir.fcmp["ogt" if sign == "+" else "olt"](c, 0.0)
    quotient = ir.fdiv(x, c)
    rough = ir.fmul(x, _reciprocal(c))
    # An exact quotient has an excess of +0, and only a negative factor then keeps a -0.
    size, taken = (c, ir.fneg(x)) if sign == "+" else (ir.fneg(c), x)
    # An infinite x makes the excess NaN, and any finite number will do in its place.
    excess = ir.minimumnum(ir.fma(rough, size, taken), bits(x.type, x.format.max_finite))
    return Rewrite(
        match=quotient,
        emit=_corrected(rough, excess, size),
        needs=(Evaluates(ir.and_(is_odd, has_sign), f"c is an odd integer of sign {sign}"),),
        when=(IsConstant(c), InVector(quotient)),
        unless=(MayBeApproximate(quotient),),
    )


def _times_reciprocal(x: Expr, c: Expr, mode: Environment) -> Rewrite:
    quotient = ir.fdiv(x, c)
    if x.format == F16:
        safe: Condition = Excepted(c, F16.fraction_mask, _TIE_PRONE_FRACTIONS)
        product = ir.fmul(up(x), _reciprocal(up(c)))
    else:
        safe = Sized(c, 2.0**-126, 2.0**126)
        product = times(up(x), _reciprocal(up(c)), mode)
    return Rewrite(
        match=quotient,
        emit=down(product, x.type, mode),
        needs=(safe,),
        when=(IsConstant(c), Never(c, _SPECIAL)),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.SELECT, formats=(F16, BF16), modes=MODES, on=Feature.PTX)
def divide_by_constant(x: Expr, c: Expr, *, mode: Environment) -> Rewrite | None:
    """x / c as one f32 multiply by the rounded reciprocal."""
    return _times_reciprocal(x, c, mode) if x.format == F16 or mode == IEEE else None


@rule(Phase.SELECT, formats=(BF16,), modes=(FLUSH_F32,), on=(Feature.PTX, Feature.CVT_PACKED))
def divide_by_constant_past_flush(x: Expr, c: Expr) -> Rewrite:
    """The same for bf16 where f32 is flushed, which takes a conversion that keeps subnormals."""
    return _times_reciprocal(x, c, FLUSH_F32)


@rule(Phase.SELECT, formats=(F16,), on=Feature.PTX)
def divide_by_tie_prone_constant(x: Expr, c: Expr) -> Rewrite:
    """x / c with the reciprocal in two parts, which gets exact ties exactly."""
    quotient = ir.fdiv(x, c)
    # Taken just short, the head leaves a tail of its own sign, so infinities and zeros survive.
    head = ir.bitcast(ir.sub(ir.bits_of(_reciprocal(up(c))), 1), to=FLOAT)
    tail = ir.fmul(ir.fma(ir.fneg(up(c)), head, 1.0), head)
    wide = up(x)
    return Rewrite(
        match=quotient,
        emit=ir.fptrunc(ir.fma(wide, head, ir.fmul(wide, tail)), to=HALF),
        needs=(Never(c, _SPECIAL),),
        when=(IsConstant(c),),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.SELECT, formats=(F16,), modes=MODES, on=Feature.PTX)
def divide_f16(a: Expr, b: Expr) -> Rewrite:
    """a / b as a times the approximate reciprocal, corrected once by the remainder."""
    quotient, wide_b = ir.fdiv(a, b), up(b)
    best = corrected_quotient(up(a), wide_b, nvvm.rcp_approx(wide_b))
    return Rewrite(quotient, ir.fptrunc(best, to=HALF), unless=(MayBeApproximate(quotient),))


@composite(obeys_mode=False)
def _is_huge(x: Expr) -> Expr:
    """All ones for a bf16 from 2^65 up, else zero."""
    is_huge = ir.icmp["uge"](ir.and_(ir.bits_of(x), BF16.magnitude_mask), _HUGE)
    return ir.bitcast(ir.sext(is_huge, to=I16), to=BFLOAT)


def _choose(mask: Expr, if_set: float, otherwise: float) -> Expr:
    one, other = BF16.encode(if_set), BF16.encode(otherwise)
    return flip(mask, bits(BFLOAT, one ^ other), bits(BFLOAT, other))


def _quotient_bf16(a: Expr, b_times_128: Expr, mode: Environment) -> Expr:
    # 128 times too small, a subnormal tie loses the error to f32's own rounding.
    small = times(a, nvvm.rcp_approx(b_times_128), mode)
    return down(times(small, 128.0, mode), BFLOAT, mode)


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def divide_bf16_by_moderate(a: Expr, b: Expr, *, mode: Environment) -> Rewrite:
    """a / b with a fixed scaling, where b is never huge, as a square root is not."""
    quotient = ir.fdiv(a, b)
    return Rewrite(
        match=quotient,
        emit=_quotient_bf16(up(a), up(ir.fmul(b, 128.0)), mode),
        needs=(Sized(b, 0.0, 2.0**118),),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.SELECT, formats=(BF16,), on=Feature.BF16_FMA)
def divide_lone_bf16(a: Expr, b: Expr) -> Rewrite:
    """a / b on a lane without a partner, where the scaling costs less in f32."""
    quotient, wide_a, wide_b = ir.fdiv(a, b), up(a), up(b)
    is_huge = ir.fcmp["oge"](ir.fabs(wide_b), 2.0**65)
    dividend = ir.select(is_huge, ir.fmul(wide_a, 2.0**-16), wide_a)
    divisor = ir.fmul(ir.select(is_huge, ir.fmul(wide_b, 2.0**-16), wide_b), 128.0)
    return Rewrite(
        match=quotient,
        emit=_quotient_bf16(dividend, divisor, IEEE),
        when=(not_(MayPair(quotient)), not_(Gathered(quotient))),
        unless=(MayBeApproximate(quotient),),
    )


@rule(Phase.SELECT, formats=(BF16,), modes=MODES, on=Feature.BF16_FMA)
def divide_bf16(a: Expr, b: Expr, *, mode: Environment) -> Rewrite:
    """a / b as a times the approximate reciprocal, scaled clear of the ends of the range."""
    quotient = ir.fdiv(a, b)
    huge = _is_huge(b)
    dividend = ir.fmul(a, _choose(huge, 2.0**-16, 1.0))
    emit = _quotient_bf16(up(dividend), up(ir.fmul(b, _choose(huge, 2.0**-9, 128.0))), mode)
    return Rewrite(quotient, emit, unless=(MayBeApproximate(quotient),))


@rule(Phase.PACK, formats=(BF16,), lanes=(2,), on=Feature.BF16_FMA)
def packed_size_test(x: Expr) -> Rewrite:
    """Two tests for a huge bf16 as one compare of the same bits as f16, which sm_80 has too."""
    word = ir.reinterpret(x, I32)
    return Rewrite(
        _is_huge(x), ir.reinterpret(nvvm.magnitudes_reach(word, _HUGE * 0x10001), x.type)
    )
