"""Keep the subnormals that the function says to keep.

NVPTX has one switch, which flushes operands and results of f32 and f16 and no other format. Both
vendors compute most of bf16 in f32, whose mode then applies to it.
"""

import math
from typing import Any

from samebits.formats import (
    BF16,
    F16,
    F32,
    F64,
    Environment,
    Flush,
    Rounding,
)
from samebits.ir.types import BFLOAT, DOUBLE, FLOAT, I32
from samebits.ops import ir, nvvm, routines
from samebits.ops.op import Expr, Op, bits, number
from samebits.ops.routines import magnitude, ptx
from samebits.ops.routines_with_loops import keeping_subnormals
from samebits.rewrite.conditions import Sized
from samebits.rewrite.profit import not_, one_of
from samebits.rewrite.risks.flushing import flushes_too_much, is_packed_subnormal, loses_a_step
from samebits.rewrite.risks.kinds import COMPARES, EXTREMA, LOGARITHMS, SUMS_AND_PRODUCTS
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.repairs.missing import scaled_in_wider
from samebits.rules.repairs.steps import (
    ENVIRONMENTS,
    GENERAL_MAY_FLUSH,
    IN_ANY_MODE,
    IN_MIXED_MODES,
    INPUT_MODES,
    ODD_F32_MODES,
    as_read,
    bf16_as_f64,
    flushed,
    hidden_lane,
    narrowed,
    nearest_bf16,
)
from samebits.targets import Feature

F32_FLUSHES = frozenset(e for e in ENVIRONMENTS if Flush.PRESERVE_SIGN in e.f32)
_HAS_FTZ = frozenset(e for e in ENVIRONMENTS if e.f32.output is Flush.PRESERVE_SIGN)
_FLUSHING_OPERANDS = INPUT_MODES[1]
_F32_FLUSHES_ONLY_OPERANDS = frozenset(e for e in ENVIRONMENTS if e.f32 == _FLUSHING_OPERANDS.f32)
_FLUSHES_ONLY_OPERANDS = frozenset(
    e for e in ENVIRONMENTS if e.general == _FLUSHING_OPERANDS.general
)
_TINY_DIVIDEND = 2.0**-900
"""From here up, a residual of an f64 division that is not zero is normal."""
_HUGE_DIVISOR = 2.0**1000
"""Up to here, every estimate of its reciprocal is normal."""
_UNDER_FTZ: dict[str, Any] = {"only_in": _HAS_FTZ, **IN_ANY_MODE}
_UNDER_F32_FLUSHING: dict[str, Any] = {"only_in": F32_FLUSHES, **IN_ANY_MODE}

_EXPONENTIALS = (ir.exp2, ir.exp, ir.exp10)
_UNARY = (ir.sqrt, *ir.TO_INTEGRAL, *routines.FREXP, *_EXPONENTIALS, *LOGARITHMS)
_MNEMONICS = {
    **{op: f"{op.name.removeprefix('f')}.rn" for op in (ir.fadd, ir.fsub, ir.fmul, ir.fdiv)},
    **{op: f"{op.name}.rn" for op in (ir.fma, ir.sqrt)},
    **{op: op.name[:3] for op in (ir.minnum, ir.maxnum, ir.minimumnum, ir.maximumnum)},
    ir.floor: "cvt.rmi.f32",
    ir.ceil: "cvt.rpi.f32",
    **{op: f"setp.{p[1:]}{'u' * (p[0] == 'u')}" for p, op in ir.fcmp.items()},
    ir.fcmp["ord"]: "setp.num",
    ir.fcmp["uno"]: "setp.nan",
}
_NAN_WINS = {ir.minimum: "min", ir.maximum: "max"}
SENSITIVE = (*_MNEMONICS, *_NAN_WINS)
"""The operations whose result tells a subnormal from the zero of its sign."""


def operands_of(op: Op, a: Expr, b: Expr, c: Expr) -> tuple[Expr, ...]:
    return (a,) if op in _UNARY else (a, b, c) if op is ir.fma else (a, b)


def _without_ftz(op: Op, *operands: Expr) -> Expr:
    format = operands[0].format
    if op not in _NAN_WINS:
        return ptx(f"{_MNEMONICS[op]}.{format}")(*operands)
    number = ptx(f"{_NAN_WINS[op]}.{format}")(*operands)
    return ir.select(
        ptx(f"setp.nan.{format}")(*operands), bits(number.type, format.quiet_nan), number
    )


def _kept(op: Op, operands: tuple[Expr, ...], emit: Expr) -> Rewrite:
    match = op(*operands)
    return Rewrite(match, emit, when=(at(match, flushes_too_much),))


@rule(
    Phase.REPAIR,
    formats=(F16, F32),
    over={"op": tuple(_NAN_WINS)},
    on=(Feature.PTX, Feature.MAXIMUM),
    **_UNDER_FTZ,
)
def maximum_without_ftz(a: Expr, b: Expr, *, op: Op, mode: Environment) -> Rewrite:
    """min.NaN and max.NaN without the `.ftz` that LLVM would add."""
    instruction = ptx(f"{_NAN_WINS[op]}.NaN.{a.format}")
    return _kept(op, (a, b), instruction(as_read(a, mode), as_read(b, mode)))


@rule(Phase.REPAIR, formats=(F16, F32), over={"op": SENSITIVE}, on=Feature.PTX, **_UNDER_FTZ)
def instruction_without_ftz(
    a: Expr, b: Expr, c: Expr, *, op: Op, mode: Environment
) -> Rewrite | None:
    """An f16 or f32 instruction without the `.ftz` that LLVM would add."""
    if a.format == F16 and op in (ir.fdiv, ir.sqrt, ir.floor, ir.ceil, *_NAN_WINS):
        return None
    operands = operands_of(op, a, b, c)
    return _kept(op, operands, _without_ftz(op, *(as_read(x, mode) for x in operands)))


@rule(
    Phase.REPAIR,
    formats=(F16,),
    over={"op": tuple(_NAN_WINS)},
    on=Feature.PTX,
    without=(Feature.MAXIMUM,),
    **_UNDER_FTZ,
)
def f16_maximum_in_f32(a: Expr, b: Expr, *, op: Op, mode: Environment) -> Rewrite:
    """minimum and maximum in f32, since LLVM makes them of f16 compares with `.ftz`."""
    wide = _without_ftz(op, *(nvvm.exact_fpext(as_read(x, mode)) for x in (a, b)))
    return _kept(op, (a, b), ptx("cvt.rn.f16.f32", a.type)(wide))


_PACKED = {
    mnemonic: op for op, mnemonic in _MNEMONICS.items() if op in (*SUMS_AND_PRODUCTS, *EXTREMA)
}
_PACKED |= {f"{name}.NaN": op for op, name in _NAN_WINS.items()}


@rule(
    Phase.PACK,
    formats=(F16,),
    over={"mnemonic": tuple(_PACKED)},
    lanes=(2,),
    on=(Feature.PTX, Feature.PACKED_F16),
    only_in=_HAS_FTZ,
)
def pair_without_ftz(a: Expr, b: Expr, c: Expr, *, mnemonic: str) -> Rewrite:
    """Two f16 instructions without `.ftz` as one."""
    operands = operands_of(_PACKED[mnemonic], a, b, c)
    both = ptx(f"{mnemonic}.f16x2")(*(ir.reinterpret(x, I32) for x in operands))
    return Rewrite(ptx(f"{mnemonic}.f16")(*operands), ir.reinterpret(both, a.type))


@rule(Phase.REPAIR, formats=(BF16,), over={"op": COMPARES}, on=Feature.BF16_MATH, **_UNDER_FTZ)
def compare_bf16_without_ftz(a: Expr, b: Expr, *, op: Op, mode: Environment) -> Rewrite:
    """A bf16 compare without the `.ftz` that LLVM adds and ptxas refuses."""
    return _kept(op, (a, b), _without_ftz(op, as_read(a, mode), as_read(b, mode)))


@rule(
    Phase.REPAIR,
    formats=(BF16,),
    over={"op": SUMS_AND_PRODUCTS},
    on=(Feature.PTX, Feature.BF16_FMA),
    without=(Feature.BF16_MATH,),
    **_UNDER_FTZ,
)
def bf16_by_its_fma(a: Expr, b: Expr, c: Expr, *, op: Op, mode: Environment) -> Rewrite:
    """The bf16 fma instruction, where LLVM would add or multiply in f32, which flushes."""
    x, y, z = (as_read(operand, mode) for operand in (a, b, c))
    operands: dict[Op, tuple[Expr | float, ...]] = {
        ir.fadd: (x, 1.0, y),
        ir.fsub: (y, -1.0, x),
        ir.fmul: (x, y, -0.0),
        ir.fma: (x, y, z),
    }
    match = op(*operands_of(op, a, b, c))
    risk = loses_a_step if op is ir.fma else flushes_too_much
    # With no operand to flush, it beats the way through f32 even where that is right.
    always_pays = op is not ir.fma and x is a
    when = () if always_pays else (at(match, risk),)
    return Rewrite(match, nvvm.fma_bf16(*operands[op]), when=when)


@rule(Phase.REPAIR, formats=(BF16,), over={"op": SENSITIVE}, on=Feature.PTX, **_UNDER_FTZ)
def bf16_without_ftz(a: Expr, b: Expr, c: Expr, *, op: Op, mode: Environment) -> Rewrite | None:
    """bf16 arithmetic by f32 instructions that keep subnormals."""
    if op is ir.fma:
        return None
    operands = operands_of(op, a, b, c)
    wide = _without_ftz(op, *(ir.widen(as_read(x, mode)) for x in operands))
    return _kept(op, operands, wide if op in COMPARES else nearest_bf16(wide))


@rule(Phase.REPAIR, on=(Feature.PTX, Feature.CVT_PACKED))
def nearest_bf16_in_hardware(x: Expr) -> Rewrite:
    """The rounding to bf16 that keeps subnormals as one conversion."""
    return Rewrite(nearest_bf16(x), ptx("cvt.rn.bf16.f32", BFLOAT)(x))


@rule(Phase.REPAIR, formats=(BF16, F32), on=Feature.PTX, **_UNDER_FTZ)
def widen_without_ftz(x: Expr, *, mode: Environment) -> Rewrite:
    """A conversion to f64 without the `.ftz` that LLVM would add."""
    read, match = flushed(x, mode.general.input), ir.fpext(x, to=DOUBLE)
    emit = ptx("cvt.f64.f32", DOUBLE)(ir.widen(read) if x.format == BF16 else read)
    return Rewrite(match, emit, when=(at(match, flushes_too_much),))


@rule(Phase.REPAIR, formats=(BF16,), on=Feature.AMDGCN, **_UNDER_F32_FLUSHING)
def widen_bf16_past_f32(x: Expr, *, mode: Environment) -> Rewrite:
    """bf16 to f64 with no f32 instruction, which would flush."""
    match = ir.fpext(x, to=DOUBLE)
    return Rewrite(
        match, bf16_as_f64(flushed(x, mode.general.input)), when=(at(match, flushes_too_much),)
    )


@rule(Phase.REPAIR, formats=(F64,), **_UNDER_F32_FLUSHING)
def narrow_to_bf16_past_f32(x: Expr, *, mode: Environment) -> Rewrite:
    """f64 to bf16 with no f32 instruction, which would flush."""
    match = ir.fptrunc(x, to=BFLOAT)
    emit = narrowed(as_read(x, mode), BF16, Rounding.NEAREST_EVEN)
    return Rewrite(match, emit, when=(at(match, flushes_too_much),))


def _in_f64(op: Op, operands: tuple[Expr, ...]) -> Rewrite:
    wide = op(*(ir.fpext(x, to=DOUBLE) for x in operands))
    return _kept(op, operands, ir.fptrunc(wide, to=operands[0].type) if wide.type.format else wide)


@rule(
    Phase.REPAIR, formats=(BF16,), over={"op": SENSITIVE}, on=Feature.AMDGCN, **_UNDER_F32_FLUSHING
)
def bf16_in_f64(a: Expr, b: Expr, c: Expr, *, op: Op) -> Rewrite | None:
    """bf16 arithmetic in f64, since every f32 instruction flushes."""
    return None if op is ir.fma else _in_f64(op, operands_of(op, a, b, c))


@rule(
    Phase.REPAIR,
    formats=(F16, BF16, F32),
    over={"op": (*routines.FREXP, ir.ldexp)},
    leaves={"n": I32},
    only_in=F32_FLUSHES,
    **IN_MIXED_MODES,
)
def exponent_in_f64(x: Expr, n: Expr, *, op: Op) -> Rewrite:
    """frexp and ldexp in f64, since LLVM's f32 steps would flush."""
    if op is ir.ldexp:
        return _kept(op, (x, n), scaled_in_wider(x, n, DOUBLE).emit)
    return _in_f64(op, (x,))


@rule(
    Phase.REPAIR,
    formats=(BF16,),
    over={"op": _EXPONENTIALS},
    on=Feature.AMDGCN,
    only_in=F32_FLUSHES,
    **IN_MIXED_MODES,
)
def bf16_exponential_by_squaring(x: Expr, *, op: Op, mode: Environment) -> Rewrite:
    """An exponential of half the operand, squared in f64, which keeps a subnormal result."""
    root = ir.fpext(op(ir.fmul(ir.widen(flushed(x, mode.general.input)), 0.5)), to=DOUBLE)
    return _kept(op, (x,), ir.fptrunc(ir.fmul(root, root), to=BFLOAT))


@rule(
    Phase.REPAIR,
    formats=(BF16, F32),
    over={"op": (ir.fdiv, ir.sqrt)},
    on=Feature.AMDGCN,
    only_in=ODD_F32_MODES,
    **IN_MIXED_MODES,
)
def divide_in_f64(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """Division and sqrt in f64: in f32 they are right only if all subnormals are kept or none."""
    operands = operands_of(op, a, b, b)
    return Rewrite(op(*operands), _in_f64(op, operands).emit)


@rule(
    Phase.REPAIR,
    formats=(F64,),
    on=Feature.AMDGCN,
    only_in=GENERAL_MAY_FLUSH,
    tested_only=True,
    **IN_ANY_MODE,
)
def scale_extreme_division(a: Expr, b: Expr) -> Rewrite:
    """Both f64 scaled alike, where a step of their division would be flushed."""
    is_tiny = ir.fcmp["olt"](ir.fabs(a), _TINY_DIVIDEND)
    is_extreme = ir.or_(is_tiny, ir.fcmp["ogt"](ir.fabs(b), _HUGE_DIVISOR))
    scale = ir.select(is_tiny, number(DOUBLE, 2.0**200), number(DOUBLE, 2.0**-100))
    emit = ir.fdiv(*(ir.select(is_extreme, ir.fmul(x, scale), x) for x in (a, b)))
    usual = Sized(a, _TINY_DIVIDEND, math.inf), Sized(b, 0, _HUGE_DIVISOR)
    return Rewrite(ir.fdiv(a, b), emit, when=(one_of(*map(not_, usual)),))


@rule(
    Phase.REPAIR,
    formats=(BF16, F32),
    over={"op": _EXPONENTIALS},
    on=Feature.AMDGCN,
    only_in=_F32_FLUSHES_ONLY_OPERANDS,
    modes=(_FLUSHING_OPERANDS,),
)
def exponential_out_of_line(x: Expr, *, op: Op) -> Rewrite:
    """An exponential in a routine, since LLVM takes flushed operands to mean flushed results."""
    return Rewrite(op(x), keeping_subnormals(op, x.format)(ir.flush(x)))


@rule(
    Phase.REPAIR,
    formats=(F16,),
    leaves={"n": I32, "f32": FLOAT, "f64": DOUBLE},
    over={"op": (*SUMS_AND_PRODUCTS, ir.fdiv, ir.ldexp, *_EXPONENTIALS, "from f32", "from f64")},
    on=(Feature.AMDGCN, Feature.PACKED_F16),
    only_in=_FLUSHES_ONLY_OPERANDS,
    **IN_MIXED_MODES,
)
def result_is_packed_as_bits(
    a: Expr, b: Expr, c: Expr, n: Expr, f32: Expr, f64: Expr, *, op: Op | str
) -> Rewrite:
    """An f16 result hidden, or LLVM would pack it with an instruction that flushes operands."""

    def result() -> Expr:
        if isinstance(op, str):
            return ir.fptrunc(f32 if op == "from f32" else f64, to=a.type)
        return op(a, n) if op is ir.ldexp else op(*operands_of(op, a, b, c))

    match = result()
    return Rewrite(match, hidden_lane(result()), when=(at(match, is_packed_subnormal),))


_LOG_OF_TWO = {ir.log2: 1.0, ir.log: math.log(2), ir.log10: math.log10(2)}


@rule(
    Phase.REPAIR,
    formats=(BF16,),
    over={"op": tuple(_LOG_OF_TWO)},
    on=Feature.AMDGCN,
    only_in=F32_FLUSHES,
    **IN_MIXED_MODES,
)
def bf16_logarithm_by_scaling(x: Expr, *, op: Op, mode: Environment) -> Rewrite:
    """The logarithm of a subnormal from that of its fraction, which is a normal f32."""
    read = flushed(x, mode.general.input)
    size, wide = ir.zext(magnitude(read), to=I32), ir.widen(read)
    is_tiny = ir.icmp["ult"](size, BF16.min_normal)
    scaled = ir.select(is_tiny, ir.copysign(ir.uitofp(size, to=FLOAT), wide), wide)
    offset = F32.encode((BF16.min_exponent - BF16.fraction_bits) * _LOG_OF_TWO[op])
    result = ir.fadd(op(scaled), ir.select(is_tiny, bits(FLOAT, offset), ir.zero(FLOAT)))
    return _kept(op, (x,), ir.fptrunc(result, to=BFLOAT))
