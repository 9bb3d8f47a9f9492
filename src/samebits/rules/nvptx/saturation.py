"""Clamps that an instruction does by itself, or that change nothing."""

import math

from samebits.formats import BF16, F16, F32, FloatClass
from samebits.ir.types import FLOAT, I8, I16, I32, vector
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, bits, number
from samebits.ops.registry import composite
from samebits.rewrite.amd_profit import Gathered
from samebits.rewrite.conditions import AnyOf, Never, ignores_zero_sign, never_nan
from samebits.rewrite.interval_conditions import Settles
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.nvptx.wide import MODES
from samebits.targets import Feature

_CLAMPS = {"maxnum": (ir.maxnum, ir.minnum), "maximumnum": (ir.maximumnum, ir.minimumnum)}


def _clamped_byte(x: Expr, *, signed: bool) -> Expr:
    return ir.trunc(nvvm.to_bytes(signed=signed)(0.0, x), to=I8)


@composite(result=I8, obeys_mode=False, takes_vectors=False)
def to_signed_byte(x: Expr) -> Expr:
    """An f32 truncated and clamped to a byte. NaN gives 0."""
    return _clamped_byte(x, signed=True)


@composite(result=I8, obeys_mode=False, takes_vectors=False)
def to_unsigned_byte(x: Expr) -> Expr:
    return _clamped_byte(x, signed=False)


_TO_BYTE = {True: to_signed_byte, False: to_unsigned_byte}


@rule(
    Phase.SELECT,
    over={"signed": (True, False), "spelling": tuple(_CLAMPS), "idle": ("both", "top", "none")},
    modes=MODES,
    on=Feature.CVT_PACKED,
)
def saturating_byte(x: Expr, *, signed: bool, spelling: str, idle: str) -> Rewrite | None:
    """An f32 converted to a byte by the instruction that clamps, packs and takes two at a time."""
    if idle == "none" and spelling != "maxnum":
        return None
    at_least, at_most = _CLAMPS[spelling]
    floor, top = (-128, 127) if signed else (0, 255)
    clamped = {"both": at_most(at_least(x, floor), top), "top": at_most(x, top), "none": x}[idle]
    byte = (ir.fptosi if signed else ir.fptoui)(clamped, to=I8)
    nan_agrees = idle == "none" or (idle == "both" and not signed)
    needs = () if nan_agrees else (never_nan(x),)
    return Rewrite(byte, _TO_BYTE[signed](x), needs=needs, when=(Gathered(byte),))


@rule(Phase.SELECT, formats=(F16, BF16), over={"spelling": tuple(_CLAMPS)}, on=Feature.BF16_MATH)
def saturating_byte_of_widened(x: Expr, *, spelling: str) -> Rewrite:
    """A 16-bit value clamped to an unsigned byte, by widening it for the same instruction."""
    at_least, at_most = _CLAMPS[spelling]
    byte = ir.fptoui(at_most(at_least(x, 0.0), 255.0), to=I8)
    return Rewrite(byte, to_unsigned_byte(ir.up(x)), when=(Gathered(byte),))


@rule(Phase.PACK, over={"signed": (True, False)}, lanes=(2,), on=Feature.CVT_PACKED)
def packed_bytes(x: Expr, *, signed: bool) -> Rewrite:
    """Two conversions to a byte and their packing, of which ptxas makes one instruction."""
    word = nvvm.to_bytes(signed=signed)(x[1], x[0])
    return Rewrite(_TO_BYTE[signed](x), ir.reinterpret(ir.trunc(word, to=I16), vector(2, I8)))


@rule(Phase.SELECT, over={"spelling": tuple(_CLAMPS)}, on=Feature.PTX)
def clamp_to_unit(x: Expr, *, spelling: str) -> Rewrite:
    """A clamp to [0, 1] as `.sat`, of which the manual does not say what it makes of -0."""
    at_least, at_most = _CLAMPS[spelling]
    floored = at_least(x, 0.0)
    sign = AnyOf(Never(x, FloatClass.NEGATIVE_ZERO), ignores_zero_sign(floored))
    emit = nvvm.saturate[False](x)
    return Rewrite(at_most(floored, 1.0), emit, needs=(sign,), single_use=(floored,))


@rule(Phase.LOWER, over={"flushes": (False, True)}, on=Feature.PTX)
def saturating_fma(a: Expr, b: Expr, c: Expr, *, flushes: bool) -> Rewrite:
    """An fma and a `.sat` as one instruction."""
    total = (nvvm.named("fma.rn.ftz.f") if flushes else ir.fma)(a, b, c)
    emit = nvvm.named(f"fma.rn{nvvm.ftz(flushes)}.sat.f")(a, b, c)
    return Rewrite(nvvm.saturate[flushes](total), emit, single_use=(total,))


@rule(
    Phase.SIMPLIFY,
    over={"flushes": (False, True), "as_words": (False, True)},
    modes=MODES,
    on=Feature.PTX,
)
def tanh_saturates_alone(x: Expr, threshold: Expr, *, flushes: bool, as_words: bool) -> Rewrite:
    """libdevice's tanh chooses 1 for a large x, where its formula has come to give 1 anyway."""
    power = nvvm.ex2_approx_ftz(ir.fmul(x, bits(FLOAT, F32.encode(2 * math.log2(math.e)))))
    fma = nvvm.named("fma.rn.ftz.f") if flushes else ir.fma
    formula, one = fma(nvvm.rcp_approx(ir.fadd(power, 1.0)), -2.0, 1.0), number(FLOAT, 1)
    arms = (bits(I32, F32.one), ir.bits_of(formula)) if as_words else (one, formula)
    return Rewrite(
        match=ir.select(ir.fcmp["oge"](x, threshold), *arms),
        emit=arms[1],
        needs=(Settles(formula, 1.0, x, threshold),),
    )
