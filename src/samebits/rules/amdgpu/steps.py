"""Steps that the AMD sequences share."""

import math

from samebits.formats import F32
from samebits.ir.types import BFLOAT, FLOAT
from samebits.ops import amdgcn, ir
from samebits.ops.op import Expr, bits, number
from samebits.ops.registry import composite
from samebits.rewrite.amd_profit import Has, Uniform
from samebits.rewrite.conditions import Condition
from samebits.rewrite.lane_profit import Gathered, InVector, MayPair
from samebits.rewrite.profit import MayBeApproximate, not_, one_of
from samebits.targets import Feature

HIGH_HALF = 0xFFFF0000
CONVERTS = {"converts": (False, True)}
"""For a rule with a variant for processors that narrow to bf16 in hardware, and one for others."""

BASES = {ir.exp2: 2, ir.exp: math.e, ir.exp10: 10}
LOGARITHMS = {ir.log: math.log(2), ir.log10: math.log10(2)}
"""Each as a multiple of log2."""
BY_LANES = {op: ir.by_lanes(op) for op in (ir.fadd, ir.fsub, ir.fmul, ir.fma, ir.fneg, ir.fabs)}
scalar_fma = BY_LANES[ir.fma]


def varies(x: Expr) -> Condition:
    """What all threads share is left to LLVM, which has the scalar unit for it."""
    return not_(Uniform(x))


def has_partner(x: Expr) -> Condition:
    """It comes from lanes of a vector, or ends up as one."""
    return one_of(MayPair(x), Gathered(x))


def beats_llvm(result: Expr, *, is_long: bool = False) -> tuple[Condition, ...]:
    """LLVM's approximate code is shorter, but for its rounding of many lanes in software.

    A sequence that `is_long` gains that back only by packed f32 arithmetic.
    """
    reasons = [Has(result, Feature.CVT_PACKED), not_(InVector(result)), Uniform(result)]
    is_cheaper = one_of(*reasons, *[Has(result, Feature.PACKED_F32, False)] * is_long)
    # From gfx12 on, the scalar unit does even LLVM's exact code.
    in_vector_unit = one_of(varies(result), Has(result, Feature.IEEE_MODE_BIT))
    is_allowed = one_of(not_(MayBeApproximate(result)), not_(is_cheaper))
    return in_vector_unit, is_allowed


def where_it_converts(x: Expr, converts: bool) -> Condition:
    return Has(x, Feature.CVT_PACKED, converts)


def head_and_tail(value: float, *, steps: int) -> tuple[Expr, Expr]:
    """Two f32 constants whose sum it is, the first so many floats off to set the other's sign."""
    head = F32.encode(value) + steps
    return bits(FLOAT, head), bits(FLOAT, F32.encode(value - F32.to_float(head)))


def down(x: Expr) -> Expr:
    return ir.fptrunc(x, to=BFLOAT)


def as_float(word: Expr) -> Expr:
    return ir.bitcast(word, to=FLOAT)


def to_even(x: Expr) -> Expr:
    """A word whose high half is `x` rounded to bf16, unless `x` is NaN."""
    word = ir.bits_of(x)
    return ir.add(ir.add(word, amdgcn.ubfe(word, 16, 1)), 0x7FFF)


def down_without_ties(x: Expr, converts: bool) -> Expr:
    """Where no tie has to go up, rounding takes one add."""
    return down(x) if converts else ir.high_half(ir.add(ir.bits_of(x), 0x7FFF))


@composite(result=BFLOAT, obeys_mode=False)
def with_fixed_nan(x: Expr) -> Expr:
    """A bf16 whose NaN is 0x7fff, as Triton's own rounding makes it."""
    return ir.select(ir.fcmp["uno"](x, 0.0), bits(x.type, 0x7FFF), x)


def clamp(x: Expr) -> Expr:
    """`x` limited to [0, 1], which the instruction that makes it does for nothing."""
    return ir.minimumnum(ir.maximumnum(x, 0.0), 1.0)


def _is_small(x: Expr) -> Expr:
    """1.0 for a widened bf16 of a magnitude under 1024, else 0.0."""
    return clamp(ir.fsub(number(x.type, 1024), ir.fabs(x)))


# On two lanes at once it would lose its free absolute value and clamp.
is_small = ir.by_lanes(composite()(_is_small))


def choose(flag: Expr, when_set: float, otherwise: float) -> Expr:
    """One of two constants, by a flag that is 1.0 or 0.0, without a compare."""
    return ir.fma(flag, bits(flag.type, F32.encode(when_set - otherwise)), otherwise)


def blend(mask: Expr, where_set: Expr, elsewhere: Expr) -> Expr:
    """The bits of two integers, chosen by those of a third: one v_bfi_b32."""
    return ir.or_(ir.and_(mask, where_set), ir.and_(ir.xor(mask, -1), elsewhere))
