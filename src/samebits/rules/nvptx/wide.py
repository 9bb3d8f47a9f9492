"""Steps in f32 that the 16-bit sequences share."""

from samebits.formats import Environment
from samebits.ir.types import BFLOAT, FLOAT, Type, vector
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, bits, number
from samebits.ops.registry import composite
from samebits.rewrite.rule import FLUSH_F32, IEEE

MODES = (IEEE, FLUSH_F32)
_TOP_EXPONENT_BIT = 0x4000


def down(x: Expr, type: Type, mode: Environment) -> Expr:
    """Narrow an f32. A subnormal one matters only to bf16, which must not lose it."""
    if type is BFLOAT and mode != IEEE:
        return nvvm.named("f2bf16.rn")(x, to=type)
    return ir.fptrunc(x, to=type)


def times(x: Expr, factor: Expr | float, mode: Environment) -> Expr:
    """An f32 product that keeps subnormals, whatever the function does."""
    return (ir.fmul if mode == IEEE else nvvm.named("mul.rn.f"))(x, factor)


def plainly_normal(x: Expr) -> Expr:
    """A positive x that is not tiny, so spelled that ptxas drops its test for a subnormal."""
    return nvvm.size_plus(x, 2.0**-126)


def corrected_quotient(a: Expr, b: Expr, reciprocal: Expr) -> Expr:
    """a times the reciprocal of b, corrected once by the remainder."""
    rough = ir.fmul(a, reciprocal)
    remainder = ir.fma(ir.fneg(b), rough, a)
    # With a zero or an infinity about, the remainder is 0 or NaN and the rough result is right.
    is_inexact = ir.fcmp["one"](remainder, 0.0)
    return ir.select(is_inexact, ir.fma(remainder, reciprocal, rough), rough)


@composite(obeys_mode=False)
def flip(x: Expr, mask: Expr, base: Expr) -> Expr:
    """The bits of `base`, flipped where both `x` and `mask` are set: a scale in one instruction."""
    chosen = ir.and_(ir.bits_of(x), ir.bits_of(mask))
    return ir.bitcast(ir.xor(chosen, ir.bits_of(base)), to=x.type.scalar)


def toward_one(x: Expr) -> Expr:
    """2^64 for a bf16 under 2 and 2^-64 for any other, which takes it well inside the range."""
    return flip(x, bits(BFLOAT, _TOP_EXPONENT_BIT), number(BFLOAT, 2.0**64))


@composite(obeys_mode=False, takes_vectors=False)
def round_to_bf16(x: Expr) -> Expr:
    """An f32 rounded to bf16 and widened again: a packed conversion with zero in the low half."""
    return ir.reinterpret(nvvm.named("ff2bf16x2.rn")(x, 0.0, to=vector(2, BFLOAT)), FLOAT)
