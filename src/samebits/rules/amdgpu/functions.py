"""f32 roots and logarithms with no compare or select, so that two lanes can share most steps."""

import math
from typing import Any

from samebits.formats import BF16, F16
from samebits.ir.types import FLOAT
from samebits.ops import amdgcn, ir
from samebits.ops.ir import up
from samebits.ops.op import Expr, Op
from samebits.ops.registry import composite
from samebits.rewrite.conditions import Between
from samebits.rewrite.matcher import WIDENINGS
from samebits.rewrite.profit import MayBeApproximate
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.amdgpu.steps import LOGARITHMS, choose, clamp, head_and_tail, varies
from samebits.targets import Feature

_FAST_FMA: dict[str, Any] = {"on": (Feature.AMDGCN, Feature.PACKED_F16)}
"""From gfx9 on, an f32 fma is as fast as an add."""
_TINY = 2.0**-60


def _is_tiny(x: Expr) -> Expr:
    """1.0 for x under `_TINY`, else 0.0."""
    return clamp(ir.fma(x, -(2.0**24) / _TINY, 2.0**24))


is_tiny = ir.by_lanes(composite()(_is_tiny))


def _exactly(result: Expr, emit: Expr) -> Rewrite:
    return Rewrite(result, emit, when=(varies(result),), unless=(MayBeApproximate(result),))


@rule(Phase.SELECT, formats=(F16, BF16), over={"by": WIDENINGS}, **_FAST_FMA)
def root_of_widened(x: Expr, *, by: Op) -> Rewrite | None:
    """The f32 root of a 16-bit value takes one correction, where any other takes two."""
    if x.format == F16 and by is ir.widen:
        return None
    wide = by(x, to=FLOAT)
    tiny = is_tiny(wide)
    scaled = wide if x.format == F16 else ir.fmul(wide, choose(tiny, 2.0**24, 1))
    rough = amdgcn.sqrt(scaled)
    excess = ir.fma(rough, rough, ir.fneg(scaled))
    best = ir.fma(excess, ir.fmul(amdgcn.rsq(scaled), -0.5), rough)
    # As if dividing by one, this passes a zero, an infinity or a NaN on.
    root = amdgcn.div_fixup(best, 1.0, rough)
    emit = root if x.format == F16 else ir.fmul(root, choose(tiny, 2.0**-12, 1))
    return _exactly(ir.sqrt(wide), emit)


@rule(Phase.SELECT, **_FAST_FMA)
def root_by_newton(x: Expr) -> Rewrite:
    """Any f32 root: one step refines the root and its reciprocal together, and one more rounds."""
    tiny = is_tiny(x)
    scaled = ir.fmul(x, choose(tiny, 2.0**48, 1))
    inverse = amdgcn.rsq(scaled)
    rough, half = ir.fmul(scaled, inverse), ir.fmul(inverse, 0.5)
    error = ir.fma(ir.fneg(half), rough, 0.5)
    fine, slope = ir.fma(rough, error, rough), ir.fma(half, error, half)
    best = ir.fma(ir.fma(ir.fneg(fine), fine, scaled), slope, fine)
    root = ir.fmul(best, choose(tiny, 2.0**-24, 1))
    return _exactly(ir.sqrt(x), amdgcn.div_fixup(root, inverse, 1.0))


def _from_base_two(logarithm: Expr, op: Op) -> Expr:
    # With a positive tail, an infinity survives.
    head, tail = head_and_tail(LOGARITHMS[op], steps=-1)
    return ir.fma(logarithm, head, ir.fmul(logarithm, tail))


@rule(Phase.SELECT, formats=(F16,), over={"op": tuple(LOGARITHMS)}, **_FAST_FMA)
def logarithm_of_widened(x: Expr, *, op: Op) -> Rewrite:
    """The f32 logarithm of an f16 takes no scaling."""
    return _exactly(op(up(x)), _from_base_two(amdgcn.log(up(x)), op))


def _scaled_log2(x: Expr) -> Expr:
    tiny = is_tiny(x)
    return ir.fma(tiny, -24.0, amdgcn.log(ir.fmul(x, choose(tiny, 2.0**24, 1))))


@rule(Phase.SELECT, formats=(BF16,), over={"op": (ir.log2, ir.log10)}, **_FAST_FMA)
def logarithm_of_widened_bf16(x: Expr, *, op: Op) -> Rewrite:
    """The other logarithms of a bf16, scaled as the natural one of any f32 is."""
    logarithm = _scaled_log2(up(x))
    return _exactly(op(up(x)), logarithm if op is ir.log2 else _from_base_two(logarithm, op))


@rule(Phase.SELECT, **_FAST_FMA)
def natural_logarithm(x: Expr) -> Rewrite:
    """log(x) from v_log_f32, scaled by multiplies clear of the subnormals that it flushes."""
    return _exactly(ir.log(x), _from_base_two(_scaled_log2(x), ir.log))


@rule(Phase.LOWER, **_FAST_FMA)
def never_tiny(x: Expr) -> Rewrite:
    """Where the range of x is known, that scaling folds away."""
    return Rewrite(is_tiny(x), ir.zero(x.type), needs=(Between(x, _TINY, math.inf),))
