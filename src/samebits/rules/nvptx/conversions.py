"""Moving two 16-bit lanes in and out of one register."""

from samebits.formats import BF16, F16, F32, Format
from samebits.ir.types import BFLOAT, FLOAT, HALF, I8, I16, I32, I64, floating, vector
from samebits.ops import ir, nvvm
from samebits.ops.op import CONSTANT, Expr, Op, number
from samebits.rewrite.conditions import Flagged
from samebits.rewrite.graph import OPAQUE
from samebits.rewrite.interval_conditions import NanBitsUnseen
from samebits.rewrite.lane_profit import InOneRegister
from samebits.rewrite.profit import Feeds, InMixedSum, IsConstant, MadeBy, OnlyFeeds, WidenedByLlvm
from samebits.rewrite.risks.moves import changes_more_than_sign
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.nvptx.wide import flip, round_to_bf16
from samebits.targets import Feature

_SIGN_OF_SECOND = 0xF0 & ~0xAA | 0xCC & 0xAA
_IN_LOW_HALF = (OPAQUE, CONSTANT, ir.fptrunc, ir.fabs, ir.fneg)
_BYTE_BY_BYTE = (ir.add, ir.sub, ir.mul, ir.shl, ir.lshr, ir.ashr)
"""What leaves each byte in a register of its own."""


@rule(Phase.PACK, formats=(BF16,), over={"op": (ir.fpext, ir.widen)}, lanes=(2,), on=Feature.PTX)
def widen_bf16_pair(x: Expr, *, op: Op) -> Rewrite:
    """Two bf16 widened with one shift and one AND."""
    word = ir.reinterpret(x, I32)
    low, high = (ir.bitcast(w, to=FLOAT) for w in (ir.shl(word, 16), ir.and_(word, 0xFFFF0000)))
    return Rewrite(
        match=op(x, to=FLOAT),
        emit=ir.pair(low, high),
        when=(InOneRegister(x),),
        unless=(WidenedByLlvm(x),),
    )


@rule(
    Phase.PACK,
    formats=(BF16,),
    over={"op": (ir.fpext, ir.widen)},
    on=Feature.BF16_FMA,
    without=(Feature.MIXED_PRECISION,),
)
def widen_lone_bf16(x: Expr, *, op: Op) -> Rewrite:
    """A bf16 that may lie in a high half, widened without moving it down first."""
    wide = op(x, to=FLOAT)
    return Rewrite(wide, nvvm.high_half_of_word(x), unless=(MadeBy(x, _IN_LOW_HALF),))


@rule(Phase.SELECT, formats=(BF16,), over={"op": (ir.fneg, ir.fabs)}, on=Feature.PTX)
def sign_after_widening(x: Expr, *, op: Op) -> Rewrite:
    """A bf16 changes its sign after the widening, where the next instruction does that for free."""
    signed = op(x)
    wide = ir.fpext(signed, to=FLOAT)
    return Rewrite(
        match=wide,
        emit=op(ir.fpext(x, to=FLOAT)),
        when=(OnlyFeeds(signed, (ir.fpext,)), NanBitsUnseen(wide)),
        unless=(InMixedSum(wide),),
    )


@rule(Phase.LOWER, on=Feature.CVT_PACKED)
def narrow_and_widen_bf16(x: Expr) -> Rewrite:
    """An f32 rounded to bf16 only to be widened again, in one conversion."""
    narrowed = ir.fptrunc(x, to=BFLOAT)
    return Rewrite(ir.fpext(narrowed, to=FLOAT), round_to_bf16(x), single_use=(narrowed,))


@rule(
    Phase.PACK, leaves={"n": I8}, over={"signed": (True, False)}, lanes=(2,), on=Feature.PACKED_F16
)
def bytes_to_f16(n: Expr, *, signed: bool) -> Rewrite:
    """Two bytes set into the fractions of 1024.0, which one subtraction then takes away."""
    word = ir.zext(ir.reinterpret(n, I16), to=I32)
    spread = nvvm.named("prmt")(word, 0, 0x4140)
    biased = ir.reinterpret(ir.xor(spread, 0x64806480 if signed else 0x64006400), vector(2, HALF))
    convert = ir.sitofp if signed else ir.uitofp
    return Rewrite(
        convert(n, to=HALF),
        ir.fsub(biased, 1024 + 128 * signed),
        when=(InOneRegister(n),),
        unless=(MadeBy(n, _BYTE_BY_BYTE),),
    )


@rule(
    Phase.PACK, leaves={"x": FLOAT}, over={"narrow": (F16, BF16)}, lanes=(2,), on=Feature.CVT_PACKED
)
def narrow_pair_whole(x: Expr, *, narrow: Format) -> Rewrite:
    """Two narrowings as one that LLVM cannot take apart for users that read lane by lane."""
    match = ir.fptrunc(x, to=floating(narrow))
    both = nvvm.named(f"ff2{narrow.name}x2.rn")(x[1], x[0], to=match.type)
    return Rewrite(match, both, when=(Feeds(match, (ir.fpext, ir.select)),))


@rule(Phase.LOWER, leaves={"word": I32}, on=Feature.LOP3)
def sign_set_by_mask(x: Expr, word: Expr) -> Rewrite:
    """The sign of an f32 set into a word, as libdevice does, in one `lop3`."""
    sign = ir.and_(ir.bits_of(x), F32.sign_mask)
    emit = nvvm.lop3(0xF0 & 0xCC | 0xAA)(ir.bits_of(x), F32.sign_mask, word)
    return Rewrite(ir.or_(sign, word), emit, single_use=(sign,), unless=(IsConstant(word),))


def _copysign_by_mask(size: Expr, sign: Expr) -> Rewrite:
    merged = nvvm.lop3(_SIGN_OF_SECOND)(ir.bits_of(size), ir.bits_of(sign), F32.sign_mask)
    emit = ir.bitcast(merged, to=FLOAT)
    return Rewrite(ir.copysign(size, sign), emit, unless=(IsConstant(sign),))


@rule(Phase.LOWER, formats=(F16, BF16), leaves={"size": FLOAT}, on=Feature.LOP3)
def copysign_of_widened(size: Expr, x: Expr) -> Rewrite:
    """One `lop3`, where LLVM would dig the sign out of the 16 bits and select by it."""
    return _copysign_by_mask(size, ir.fpext(x, to=FLOAT))


@rule(Phase.LOWER, on=Feature.LOP3)
def copysign_before_repair(size: Expr, sign: Expr) -> Rewrite:
    """One `lop3`, where keeping LLVM from changing more than the sign would take two masks."""
    rewrite = _copysign_by_mask(size, sign)
    return rewrite.replace(when=(at(rewrite.match, changes_more_than_sign),))


@rule(Phase.LOWER, formats=(F16, BF16, F32), leaves={"n": I64}, on=Feature.PTX)
def convert_from_word(like: Expr, n: Expr) -> Rewrite:
    """A truncation forgets its `nsw`, for which LLVM would convert all 64 bits."""
    word = ir.trunc(n, to=I32)
    emit = ir.sitofp(ir.trunc(n, to=I32), to=like.type)
    return Rewrite(ir.sitofp(word, to=like.type), emit, when=(Flagged(word, "nsw"),))


@rule(Phase.LOWER, formats=(F16, BF16), on=Feature.LOP3)
def sign_onto_constant(size: Expr, sign: Expr) -> Rewrite:
    """A constant gets a sign by an AND and an XOR, where LLVM would shift, test and select."""
    match = ir.copysign(size, sign)
    emit = flip(sign, number(size.type, -0.0), ir.fabs(size))
    return Rewrite(match, emit, when=(IsConstant(size),), unless=(IsConstant(sign),))


@rule(Phase.PACK, formats=(F16, BF16), lanes=(2,), on=Feature.LOP3)
def packed_copysign(size: Expr, sign: Expr) -> Rewrite:
    """Two copysigns as one `lop3`."""
    words = ir.reinterpret(size, I32), ir.reinterpret(sign, I32), 0x80008000
    merged = nvvm.lop3(_SIGN_OF_SECOND)(*words)
    return Rewrite(
        ir.copysign(size, sign), ir.reinterpret(merged, size.type), unless=(IsConstant(sign),)
    )


@rule(
    Phase.PACK, formats=(BF16,), over={"negated": ("ac", "a", "c")}, lanes=(2,), on=Feature.BF16_FMA
)
def negating_fma_bf16(a: Expr, b: Expr, c: Expr, *, negated: str) -> Rewrite:
    """A bf16 fma with its negations spelled lane by lane, the only way that ptxas folds them."""
    factor, addend = (ir.fneg(x) if str(x) in negated else x for x in (a, c))
    words = (ir.reinterpret(x, I32) for x in (a, b, c))
    fused = nvvm.negating_fma(factor=factor is not a, addend=addend is not c)(*words)
    return Rewrite(ir.fma(factor, b, addend), ir.reinterpret(fused, a.type))


@rule(Phase.PACK, lanes=(2,), on=Feature.CVT_PACKED)
def narrow_bf16_pair(x: Expr) -> Rewrite:
    """Two conversions that keep subnormals as one, whose first source fills the high half."""
    both = nvvm.named("ff2bf16x2.rn")(x[1], x[0], to=vector(2, BFLOAT))
    return Rewrite(nvvm.named("f2bf16.rn")(x, to=BFLOAT), both)


@rule(Phase.PACK, formats=(F16, BF16), lanes=(2,), on=Feature.LOP3)
def packed_flip(x: Expr, mask: Expr, base: Expr) -> Rewrite:
    """An AND and an XOR with constants as one `lop3`, which ptxas does not find alone."""
    words = (ir.reinterpret(operand, I32) for operand in (x, mask, base))
    return Rewrite(
        flip(x, mask, base), ir.reinterpret(nvvm.lop3(0xF0 & 0xCC ^ 0xAA)(*words), x.type)
    )
