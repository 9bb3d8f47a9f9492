"""Steps that the repairs share. They work on integers where a denormal mode must not touch them."""

from itertools import product
from typing import Any

from samebits.formats import BF16, F32, DenormalMode, Environment, Flush, Format, Rounding
from samebits.ir.types import BFLOAT, DOUBLE, I32, I64, integer
from samebits.ops import ir
from samebits.ops.op import Expr, bits
from samebits.ops.registry import composite
from samebits.ops.routines import fence, from_bits, is_nan, magnitude
from samebits.rewrite.risks.kinds import MUST_FLUSH
from samebits.targets import Feature

_MODES = tuple(DenormalMode(*flushes) for flushes in product(Flush, Flush))
ENVIRONMENTS = tuple(Environment(*modes) for modes in product(_MODES, _MODES))
ODD_F32_MODES = frozenset(
    e for e in ENVIRONMENTS if e.f32.input is not e.f32.output or Flush.POSITIVE_ZERO in e.f32
)
GENERAL_MAY_FLUSH = frozenset(
    e for e in ENVIRONMENTS if Flush.PRESERVE_SIGN in e.general or Flush.DYNAMIC in e.general
)


def _reading(general: Flush, f32: Flush) -> Environment:
    return Environment(DenormalMode(input=general), DenormalMode(input=f32))


INPUT_MODES = tuple(_reading(flush, flush) for flush in Flush)
IN_ANY_MODE: dict[str, Any] = {"modes": INPUT_MODES, "any_output_mode": True}
IN_MIXED_MODES: dict[str, Any] = {
    "modes": tuple(_reading(*flushes) for flushes in product(Flush, Flush)),
    "any_output_mode": True,
}
"""For a rule that reads both f32 and another format."""
WITHOUT_16_BIT_REGISTERS: dict[str, Any] = {"on": Feature.AMDGCN, "without": (Feature.F16_MATH,)}


@composite(obeys_mode=False)
def flush_to_plus_zero(x: Expr) -> Expr:
    is_subnormal = ir.icmp["ult"](ir.add(magnitude(x), -1), x.format.fraction_mask)
    return ir.select(is_subnormal, ir.zero(x.type), x)


def flushed(x: Expr, flush: Flush) -> Expr:
    if flush not in MUST_FLUSH:
        return x
    return ir.flush(x) if flush is Flush.PRESERVE_SIGN else flush_to_plus_zero(x)


def as_read(x: Expr, mode: Environment) -> Expr:
    """An operand as the function's operations see it."""
    must_flush = x.type.format and mode.mode(x.format).input in MUST_FLUSH
    return ir.canonicalize(x) if must_flush else x


def hidden(x: Expr) -> Expr:
    """The same bits, for one instruction, where no pattern of LLVM sees how they were made."""
    # Not a fence on `x` itself: AMD aborts on that where `x` is uniform but in a vector register.
    return from_bits(ir.or_(ir.bits_of(x), ir.bits_of(fence(ir.zero(x.type)))), x.format)


@composite(obeys_mode=False, takes_vectors=False)
def hidden_lane(x: Expr) -> Expr:
    """Hidden before it joins a vector."""
    return hidden(x)


def narrowed(x: Expr, to: Format, rounding: Rounding) -> Expr:
    """`x` rounded once to a narrower format."""
    wide, word, size = x.format, ir.bits_of(x), magnitude(x)
    places = bits(word.type, wide.fraction_bits - to.fraction_bits)
    digits = size
    if excess := wide.bias - to.bias:
        field = ir.lshr(size, wide.fraction_bits)
        lowest = ir.umin(ir.umax(field, 1), excess + 1)
        digits = ir.sub(size, ir.shl(ir.add(lowest, -1), wide.fraction_bits))
        places = ir.add(places, ir.umin(ir.sub(excess + 1, lowest), to.precision + 1))
    dropped = ir.add(ir.shl(1, places), -1)
    if rounding is Rounding.NEAREST_EVEN:
        boost = ir.add(ir.lshr(dropped, 1), ir.and_(ir.lshr(digits, places), 1))
        largest = bits(word.type, to.infinity)
    else:
        is_outward = ir.icmp["slt" if rounding is Rounding.DOWN else "sge"](word, 0)
        is_infinite = ir.icmp["eq"](size, wide.infinity)
        if rounding is Rounding.TOWARD_ZERO:
            boost, overflows = ir.zero(word.type), is_infinite
        else:
            boost, overflows = ir.select(is_outward, dropped, 0), ir.or_(is_outward, is_infinite)
        largest = ir.add(ir.zext(overflows, to=word.type), to.max_finite)
    short = integer(to.bits)
    rounded = ir.trunc(ir.umin(ir.lshr(ir.add(digits, boost), places), largest), to=short)
    sign = ir.and_(ir.trunc(ir.lshr(word, wide.bits - to.bits), to=short), to.sign_mask)
    return from_bits(ir.select(is_nan(x), bits(sign.type, to.quiet_nan), ir.or_(rounded, sign)), to)


@composite(result=BFLOAT, obeys_mode=False)
def nearest_bf16(x: Expr) -> Expr:
    """An f32 rounded to bf16, subnormal or not, with NVIDIA's NaN."""
    word = ir.bits_of(x)
    raised = ir.add(ir.add(word, 0x7FFF), ir.and_(ir.lshr(word, 16), 1))
    return ir.high_half(ir.select(is_nan(x), bits(word.type, F32.magnitude_mask), raised))


def bf16_as_f64(x: Expr) -> Expr:
    """Exactly, and with no f32 instruction. It reads and makes only normal f64."""
    size = ir.zext(magnitude(x), to=I32)
    rebiased = ir.add(ir.shl(size, 13), 1023 - BF16.bias << 20)
    is_special = ir.icmp["uge"](size, BF16.infinity)
    top = ir.select(is_special, ir.or_(ir.shl(size, 13), 0x7FF00000), rebiased)
    normal = ir.bitcast(ir.shl(ir.zext(top, to=I64), 32), to=DOUBLE)
    tiny = ir.fmul(ir.uitofp(size, to=DOUBLE), BF16.to_float(1))
    unsigned = ir.bits_of(ir.select(ir.icmp["ult"](size, BF16.min_normal), tiny, normal))
    sign = ir.shl(ir.zext(ir.and_(ir.bits_of(x), BF16.sign_mask), to=I64), 48)
    return ir.bitcast(ir.or_(unsigned, sign), to=DOUBLE)
