"""Settle, the same way for every target, what an operation leaves open."""

from samebits.formats import BF16, F16, F32, FORMATS
from samebits.ir.types import I8, I16, I32, I64, Type
from samebits.ops import amdgcn, ir, nvvm
from samebits.ops.op import Expr, Op
from samebits.rewrite.conditions import Between, never_nan
from samebits.rewrite.profit import not_, one_of
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.reproducible.functions import portable
from samebits.targets import Feature

_SATURATING = {ir.fptosi: ir.fptosi_sat, ir.fptoui: ir.fptoui_sat}
_ROUNDING = {ir.lround: ir.round_, ir.llround: ir.round_, ir.lrint: ir.rint, ir.llrint: ir.rint}
_NVIDIA = {"exp2": "ex2", "log2": "lg2", "rsqrt": "rsqrt"}
_AMD = {"exp2": amdgcn.exp2, "log2": amdgcn.log, "rsqrt": amdgcn.rsq}


@rule(Phase.RESOLVE, formats=FORMATS, over={"op": tuple(ir.ORDERING_ZEROS)})
def ordered_min_max(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """minnum and maxnum put -0 below +0, and prefer a number to any NaN."""
    return Rewrite(op(a, b), ir.ORDERING_ZEROS[op](a, b))


@rule(Phase.RESOLVE, formats=FORMATS, over={"op": tuple(_SATURATING), "to": (I8, I16, I32, I64)})
def saturating_conversion(x: Expr, *, op: Op, to: Type) -> Rewrite:
    """A conversion to an integer saturates, and gives 0 for NaN."""
    limit = 2.0 ** (to.bits - (op is ir.fptosi))
    in_range = Between(x, -limit * (op is ir.fptosi), limit * (1 - 2.0**-53))
    may_not_fit = one_of(not_(in_range), not_(never_nan(x)))
    return Rewrite(op(x, to=to), _SATURATING[op](x, to=to), when=(may_not_fit,))


@rule(Phase.RESOLVE, formats=FORMATS, over={"op": tuple(_ROUNDING), "to": (I32, I64)})
def saturating_rounded_conversion(x: Expr, *, op: Op, to: Type) -> Rewrite:
    """lround and lrint saturate too, and give 0 for NaN."""
    return Rewrite(op(x, to=to), ir.fptosi_sat(_ROUNDING[op](x), to=to))


@rule(
    Phase.RESOLVE,
    formats=(F16, BF16, F32),
    over={"op": (ir.exp, ir.exp2, ir.log, ir.log2, ir.tanh)},
)
def portable_function(x: Expr, *, op: Op) -> Rewrite:
    """exp, exp2, log, log2 and tanh from exact operations."""
    return Rewrite(op(x), portable(op.name, x))


@rule(Phase.RESOLVE, over={"name": tuple(_NVIDIA), "flushes": (False, True)}, on=Feature.PTX)
def portable_nvvm_function(x: Expr, *, name: str, flushes: bool) -> Rewrite:
    """NVIDIA's approximate exp2, log2 and reciprocal square root from exact operations."""
    intrinsic = nvvm.named(
        f"{_NVIDIA[name]}.approx{nvvm.ftz(flushes)}.{'{0}' if name == 'exp2' else 'f'}"
    )
    return Rewrite(intrinsic(x), _flushing(name, x) if flushes else portable(name, x))


@rule(Phase.RESOLVE, formats=(F16, F32), over={"name": tuple(_AMD)}, on=Feature.AMDGCN)
def portable_amdgcn_function(x: Expr, *, name: str) -> Rewrite:
    """AMD's approximate exp2, log2 and reciprocal square root from exact operations."""
    return Rewrite(_AMD[name](x), _flushing(name, x) if x.format == F32 else portable(name, x))


def _flushing(name: str, x: Expr) -> Expr:
    return ir.flush(portable(name, x)) if name == "exp2" else portable(name, ir.flush(x))
