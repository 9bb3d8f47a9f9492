"""Conversions to integers, which take in a rounding, and to bytes, which take in a clamp too."""

from functools import cache
from typing import Any

from samebits.formats import BF16, F16, F32, Environment, Rounding
from samebits.ir.types import I8, I16, I32, Type, vector
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, Op
from samebits.ops.registry import composite
from samebits.rewrite.conditions import never_nan
from samebits.rewrite.lane_profit import Gathered, InOneRegister
from samebits.rewrite.profit import Feeds, MadeBy, OnlyFeeds
from samebits.rewrite.rule import IEEE, Phase, Rewrite, rule
from samebits.rules.generic.integers import TOWARD_INTEGER, clamped_first
from samebits.rules.nvptx.wide import MODES
from samebits.targets import Feature

_CLAMPS = {"maxnum": (ir.maxnum, ir.minnum), "maximumnum": (ir.maximumnum, ir.minimumnum)}
_ROUNDINGS = (Rounding.NEAREST_EVEN, Rounding.DOWN, Rounding.UP)
"""A conversion truncates by itself."""
_NVVM_ROUND = nvvm.named("round.f")
_CONVERT = {True: ir.fptosi, False: ir.fptoui}
_SIGNED: dict[str, tuple[object, ...]] = {"signed": (True, False)}


@rule(
    Phase.SIMPLIFY,
    formats=(F16, BF16, F32),
    over={"op": (ir.rint, ir.nearbyint, _NVVM_ROUND)},
    on=Feature.PTX,
)
def nearest_toward_integer(x: Expr, *, op: Op) -> Rewrite | None:
    """The other spellings of `roundeven`, on the way to a conversion."""
    if op is _NVVM_ROUND and x.format != F32:
        return None
    whole = op(x)
    return Rewrite(whole, ir.roundeven(x), when=(OnlyFeeds(whole, TOWARD_INTEGER),))


@rule(
    Phase.SIMPLIFY,
    formats=(F16, BF16, F32),
    over={"rounding": _ROUNDINGS, "clamp": (*_CLAMPS["maxnum"], *_CLAMPS["maximumnum"])},
    on=Feature.PTX,
    only_with=(ir.roundeven, ir.floor, ir.ceil),
)
def clamp_before_rounding(x: Expr, limit: Expr, *, rounding: Rounding, clamp: Op) -> Rewrite:
    """A clamp at a whole number moves ahead of a rounding, which a conversion can then take in."""
    return clamped_first(ir.TO_WHOLE[rounding], clamp, x, limit)


@cache
def _to_byte(rounding: Rounding, *, signed: bool) -> Op:
    def to_byte(x: Expr) -> Expr:
        """An f32 rounded and clamped to a byte. NaN gives 0."""
        return ir.trunc(nvvm.to_integer(F32, rounding, I8, signed=signed)(x), to=I8)

    return composite(result=I8, obeys_mode=False, takes_vectors=False)(to_byte)


def _rounded(x: Expr, rounding: Rounding) -> Expr:
    return x if rounding is Rounding.TOWARD_ZERO else ir.TO_WHOLE[rounding](x)


@rule(
    Phase.SELECT,
    over=_SIGNED
    | {
        "rounding": (*_ROUNDINGS, Rounding.TOWARD_ZERO),
        "idle": ("both", "top", "none"),
        "spelling": tuple(_CLAMPS),
    },
    modes=MODES,
    on=Feature.CVT_PACKED,
    only_with=(ir.fptosi, ir.fptoui),
)
def saturating_byte(
    x: Expr, *, signed: bool, rounding: Rounding, spelling: str, idle: str, mode: Environment
) -> Rewrite | None:
    """An f32 converted to a byte by the instruction that clamps, packs and takes two at a time."""
    # The instruction would take a subnormal to 1 or -1.
    keeps_subnormals = mode != IEEE and rounding in (Rounding.DOWN, Rounding.UP)
    if keeps_subnormals or (idle == "none" and spelling != "maxnum"):
        return None
    at_least, at_most = _CLAMPS[spelling]
    floor, top = (-128, 127) if signed else (0, 255)
    clamped = {"both": at_most(at_least(x, floor), top), "top": at_most(x, top), "none": x}[idle]
    byte = _CONVERT[signed](_rounded(clamped, rounding), to=I8)
    nan_agrees = idle == "none" or (idle == "both" and not signed)
    needs = () if nan_agrees else (never_nan(x),)
    return Rewrite(byte, _to_byte(rounding, signed=signed)(x), needs=needs, when=(Gathered(byte),))


@rule(
    Phase.SELECT,
    formats=(F16, BF16),
    over=_SIGNED | {"spelling": tuple(_CLAMPS)},
    on=Feature.CVT_PACKED,
    only_with=(ir.fptosi, ir.fptoui),
)
def saturating_byte_of_widened(x: Expr, *, signed: bool, spelling: str) -> Rewrite:
    """A 16-bit value clamped to a byte, by widening it for the same instruction."""
    at_least, at_most = _CLAMPS[spelling]
    clamped = at_most(x, 127.0) if signed else at_most(at_least(x, 0.0), 255.0)
    byte = _CONVERT[signed](clamped, to=I8)
    emit = _to_byte(Rounding.TOWARD_ZERO, signed=signed)(ir.up(x))
    return Rewrite(byte, emit, needs=(never_nan(x),) * signed, when=(Gathered(byte),))


@rule(
    Phase.PACK,
    over=_SIGNED | {"rounding": tuple(Rounding)},
    lanes=(2,),
    on=Feature.CVT_PACKED,
)
def packed_bytes(x: Expr, *, signed: bool, rounding: Rounding) -> Rewrite:
    """Two conversions to a byte and their packing, of which ptxas makes one instruction."""
    word = nvvm.to_bytes(rounding, signed=signed)(x[1], x[0])
    both = ir.reinterpret(ir.trunc(word, to=I16), vector(2, I8))
    return Rewrite(_to_byte(rounding, signed=signed)(x), both)


@rule(Phase.PACK, leaves={"n": I16}, lanes=(2,), on=(Feature.PTX, Feature.PACKED_F16))
def low_bytes(n: Expr) -> Rewrite:
    """The low bytes of a word's halves picked by one `prmt`, where LLVM would mask each."""
    picked = nvvm.named("prmt")(ir.reinterpret(n, I32), 0, 0x20)
    both = ir.reinterpret(ir.trunc(picked, to=I16), vector(2, I8))
    return Rewrite(ir.trunc(n, to=I8), both, when=(MadeBy(n, (ir.bitcast,)), InOneRegister(n)))


@rule(Phase.LOWER, formats=(F16, BF16, F32), over=_SIGNED, on=Feature.PTX)
def byte_through_word(x: Expr, *, signed: bool) -> Rewrite:
    """A conversion to i8 into a whole register, from which bytes are packed without masking."""
    convert = _CONVERT[signed]
    byte, extensions = convert(x, to=I8), (ir.sitofp, ir.uitofp, ir.sext, ir.zext)
    return Rewrite(byte, ir.trunc(convert(x, to=I32), to=I8), unless=(Feeds(byte, extensions),))


def _rounding_conversion(x: Expr, signed: bool, rounding: Rounding, to: Type) -> Rewrite:
    whole = ir.TO_WHOLE[rounding](x)
    emit = nvvm.to_integer(x.format, rounding, to, signed=signed)(x)
    return Rewrite(_CONVERT[signed](whole, to=to), emit, single_use=(whole,))


_ROUNDING_CONVERSIONS: dict[str, Any] = {
    "over": _SIGNED | {"rounding": _ROUNDINGS, "to": (I16, I32)},
    "only_with": (ir.fptosi, ir.fptoui),
}


@rule(Phase.LOWER, formats=(F16, F32), on=(Feature.PTX, Feature.F16_MATH), **_ROUNDING_CONVERSIONS)
def round_in_conversion(x: Expr, *, signed: bool, rounding: Rounding, to: Type) -> Rewrite:
    """floor, ceil or roundeven and a conversion to an integer, as one instruction."""
    return _rounding_conversion(x, signed, rounding, to)


@rule(Phase.LOWER, formats=(BF16,), on=Feature.BF16_MATH, **_ROUNDING_CONVERSIONS)
def round_in_conversion_bf16(x: Expr, *, signed: bool, rounding: Rounding, to: Type) -> Rewrite:
    """The same for bf16, which has the instruction later."""
    return _rounding_conversion(x, signed, rounding, to)
