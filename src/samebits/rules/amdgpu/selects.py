"""Selects on two 16-bit lanes by a mask, which needs no compare, no wait and no packing."""

from typing import Any

from samebits.formats import BF16, F16, FloatClass
from samebits.ir.types import I32
from samebits.ops import amdgcn_asm, ir
from samebits.ops.op import Expr, bits
from samebits.ops.routines import from_bits, magnitude
from samebits.rewrite.amd_profit import BecomesExtremum
from samebits.rewrite.amd_registers import FewPackings, Lone, WantedPacked
from samebits.rewrite.conditions import Condition, Never
from samebits.rewrite.profit import IsConstant, not_
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import blend, clamp, varies
from samebits.targets import Feature

_PAIRS: dict[str, Any] = {"lanes": (2,), "on": (Feature.AMDGCN, Feature.PACKED_I16)}


def _by_mask(
    test: Expr, mask: Expr, arms: tuple[Expr, Expr], *when: Condition, is_inverse: bool
) -> Rewrite:
    """The first arm where the mask is set, which `is_inverse` means where the test fails."""
    chosen = ir.select(test, *(arms[::-1] if is_inverse else arms))
    # Whole words are frozen, so poison in the side not taken stays out of the result.
    words = (ir.reinterpret(lanes, I32) for lanes in (mask, *arms))
    pays = WantedPacked(chosen), FewPackings(chosen), varies(chosen), not_(BecomesExtremum(chosen))
    emit = ir.reinterpret(blend(*words), chosen.type)
    return Rewrite(chosen, emit, single_use=(test,), when=(*when, *pays))


def _unless_zero(word: Expr) -> Expr:
    return amdgcn_asm.saturating_mul_u16(word, 0xFFFF)


def _where_positive(x: Expr) -> Expr:
    return _unless_zero(ir.bits_of(clamp(x)))


@rule(Phase.PACK, formats=(F16,), over={"predicate": ("ogt", "ule")}, **_PAIRS)
def select_by_difference(x: Expr, y: Expr, a: Expr, b: Expr, *, predicate: str) -> Rewrite:
    """x > y just where x - y, clamped to [0, 1], has a bit set."""
    test, mask = ir.fcmp[predicate](x, y), _where_positive(ir.fsub(x, y))
    return _by_mask(test, mask, (a, b), is_inverse=predicate == "ule")


def _next_below(c: Expr) -> Expr:
    word = ir.bits_of(c)
    farther = ir.add(ir.or_(word, c.format.sign_mask), 1)
    return from_bits(ir.select(ir.icmp["sgt"](word, 0), ir.add(word, -1), farther), c.format)


@rule(
    Phase.PACK,
    formats=(F16,),
    over={"predicate": ("oge", "ult", "ole", "ugt")},
    **_PAIRS,
)
def select_by_strict_bound(x: Expr, c: Expr, a: Expr, b: Expr, *, predicate: str) -> Rewrite:
    """x >= c just where x is above the number before c."""
    if predicate in ("oge", "ult"):
        excess = ir.fsub(x, _next_below(c))
    else:
        excess = ir.fsub(ir.fneg(_next_below(ir.fneg(c))), x)
    test, mask = ir.fcmp[predicate](x, c), _where_positive(excess)
    rewrite = _by_mask(test, mask, (a, b), IsConstant(c), is_inverse=predicate[0] == "u")
    return rewrite.replace(needs=(Never(c, FloatClass.NAN | FloatClass.INFINITY),))


@rule(Phase.PACK, formats=(F16, BF16), over={"predicate": ("une", "oeq")}, **_PAIRS)
def select_by_magnitude(x: Expr, a: Expr, b: Expr, *, predicate: str) -> Rewrite:
    """x != 0 just where its magnitude has a bit set."""
    test, mask = ir.fcmp[predicate](x, 0.0), _unless_zero(magnitude(x))
    return _by_mask(test, mask, (a, b), is_inverse=predicate == "oeq")


@rule(
    Phase.PACK,
    formats=(F16, BF16),
    over={"predicate": ("ogt", "olt", "ule", "uge")},
    without=(Feature.TRUE16,),
    **_PAIRS,
)
def select_by_sign(x: Expr, a: Expr, b: Expr, *, predicate: str) -> Rewrite:
    """A select on the sign of x, as in a leaky ReLU, by a mask made from its bits."""
    # The numbers on one side of zero are one run of bit patterns; move it to start at 0.
    first = 1 if predicate in ("ogt", "ule") else 0x8001
    offset = ir.sub(ir.bits_of(x), first)
    last = bits(offset.type, x.format.sign_mask | x.format.max_finite)
    mask, test = ir.ashr(ir.usub_sat(last, offset), 15), ir.fcmp[predicate](x, 0.0)
    is_inverse = predicate[0] == "u"
    return _by_mask(test, mask, (a, b), not_(Lone(test)), is_inverse=is_inverse)
