"""A compare and select in fewer instructions.

LLVM takes a pair of 16-bit lanes apart for a select, and packs it again.
"""

from typing import Any

from samebits.formats import BF16, F16, F32
from samebits.ir.types import FLOAT, I1, I32
from samebits.ops import ir, nvvm
from samebits.ops.op import CONSTANT, Expr, Op, bits, number
from samebits.rewrite.lane_profit import InOneRegister
from samebits.rewrite.profit import MadeBy, not_, one_of
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.targets import Feature

_NEVER_UNPACKED = (CONSTANT, ir.select)
_PREDICATES: dict[str, tuple[object, ...]] = {"predicate": nvvm.PREDICATES}


def _masked(a: Expr, b: Expr, x: Expr, y: Expr, predicate: str) -> Rewrite:
    left, right, one, other = (ir.reinterpret(operand, I32) for operand in (a, b, x, y))
    mask = nvvm.compare_mask(a.format, predicate)(left, right)
    merged = nvvm.lop3(0xF0 & 0xCC | ~0xF0 & 0xAA)(mask, one, other)
    return Rewrite(ir.select(ir.fcmp[predicate](a, b), x, y), ir.reinterpret(merged, x.type))


@rule(Phase.PACK, formats=(F16,), over=_PREDICATES, lanes=(2,), on=(Feature.LOP3, Feature.F16_MASK))
def packed_select_f16(a: Expr, b: Expr, x: Expr, y: Expr, *, predicate: str) -> Rewrite:
    """Two compares and selects as one `set` and one `lop3`."""
    return _masked(a, b, x, y, predicate)


@rule(Phase.PACK, formats=(BF16,), over=_PREDICATES, lanes=(2,), on=Feature.BF16_MATH)
def packed_select_bf16(a: Expr, b: Expr, x: Expr, y: Expr, *, predicate: str) -> Rewrite:
    """Two compares and selects as one `set` and one `lop3`."""
    return _masked(a, b, x, y, predicate)


@rule(Phase.PACK, formats=(F16, BF16), leaves={"test": I1}, lanes=(2,), on=Feature.LOP3)
def select_whole_words(test: Expr, x: Expr, y: Expr) -> Rewrite:
    """Two selects by any other test choose a word each, and one `prmt` takes a half of both."""
    words = ir.reinterpret(x, I32), ir.reinterpret(y, I32)
    low, high = (ir.select(test[lane], *words) for lane in range(2))
    return Rewrite(
        match=ir.select(test, x, y),
        emit=ir.reinterpret(nvvm.low_and_high(low, high), x.type),
        when=(
            InOneRegister(x),
            InOneRegister(y),
            one_of(*(not_(MadeBy(arm, _NEVER_UNPACKED)) for arm in (x, y))),
        ),
    )


@rule(
    Phase.LOWER,
    formats=(BF16,),
    over=_PREDICATES,
    on=(Feature.PTX, Feature.BF16_FMA),
    without=(Feature.BF16_MATH,),
)
def compare_bf16_in_f32(a: Expr, b: Expr, *, predicate: str) -> Rewrite:
    """A bf16 compare as the f32 one that it will be, so that the cheapest widening serves it."""
    compare = ir.fcmp[predicate]
    return Rewrite(compare(a, b), compare(ir.fpext(a, to=FLOAT), ir.fpext(b, to=FLOAT)))


def _flag(a: Expr, b: Expr, predicate: str, converts: bool) -> Rewrite:
    test = ir.fcmp[predicate](a, b)
    scalar = a.type.scalar
    flag = ir.uitofp(test, to=scalar) if converts else ir.select(test, number(a.type, 1), 0.0)
    return Rewrite(flag, nvvm.compare_flag[predicate](a, b))


_FLAGS: dict[str, Any] = {"over": _PREDICATES | {"converts": (False, True)}, "lanes": (1, 2)}


@rule(Phase.LOWER, formats=(F16,), on=(Feature.PTX, Feature.F16_MATH), **_FLAGS)
def flag_f16(a: Expr, b: Expr, *, predicate: str, converts: bool) -> Rewrite:
    """A compare that gives 1.0 or 0.0, as one `set`."""
    return _flag(a, b, predicate, converts)


@rule(Phase.LOWER, formats=(BF16,), on=Feature.BF16_MATH, **_FLAGS)
def flag_bf16(a: Expr, b: Expr, *, predicate: str, converts: bool) -> Rewrite:
    """A compare that gives 1.0 or 0.0, as one `set`."""
    return _flag(a, b, predicate, converts)


@rule(
    Phase.SELECT,
    formats=(F16, BF16, F32),
    over={"predicate": ("oge", "ogt"), "slope": (0.01, 0.2)},
    on=Feature.F16_MIN_MAX,
)
def leaky_relu(x: Expr, *, predicate: str, slope: float) -> Rewrite:
    """x > 0 ? x : x * slope as the maximum of the two, for the usual slopes: each takes a sweep."""
    test, leak = ir.fcmp[predicate](x, 0.0), ir.fmul(x, bits(x.type, x.format.encode(slope)))
    return Rewrite(ir.select(test, x, leak), ir.maximum(x, leak), single_use=(test,))


@rule(Phase.SELECT, over={"op": (ir.fadd, ir.fsub), "predicate": ("ogt", "olt")}, on=Feature.PTX)
def compare_terms(a: Expr, b: Expr, *, op: Op, predicate: str) -> Rewrite:
    """a - b > 0 as a > b, which ptxas finds only in a sum that names no rounding."""
    compare, total = ir.fcmp[predicate], op(a, b)
    emit = compare(a, b if op is ir.fsub else ir.fneg(b))
    return Rewrite(compare(total, 0.0), emit, single_use=(total,))
