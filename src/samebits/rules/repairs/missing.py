"""Operations on which LLVM aborts, or whose only lowering is wrong."""

from samebits.formats import BF16, F16, F32, F64, FORMATS, Environment, Flush
from samebits.ir.types import DOUBLE, FLOAT, I16, I32, I64, Type
from samebits.ops import ir, routines
from samebits.ops.op import LEAF, Expr, Op, bits
from samebits.ops.routines import from_bits
from samebits.ops.routines_with_loops import exact_frem, exact_powi, power, remainder
from samebits.rewrite.conditions import Flagged, ShortPayload
from samebits.rewrite.profit import not_
from samebits.rewrite.risks.folds import is_multiplied_out, is_native_ldexp
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import Phase, Rewrite, rule
from samebits.rules.repairs.steps import (
    GENERAL_MAY_FLUSH,
    IN_ANY_MODE,
    IN_MIXED_MODES,
    ODD_F32_MODES,
    WITHOUT_16_BIT_REGISTERS,
    flushed,
)
from samebits.targets import Feature

_TO_NEAREST = {ir.lround: ir.round_, ir.llround: ir.round_, ir.lrint: ir.rint, ir.llrint: ir.rint}
_NEAREST_INTEGERS = {"op": tuple(_TO_NEAREST), "to": (I32, I64)}
_NUMBER_WINS = {ir.minimum: ir.minimumnum, ir.maximum: ir.maximumnum}
_FARTHEST_SCALE = {F16: 60, BF16: 400, F32: 400}
"""A power of two that takes every number out of the format's range."""


def _nearest_integer(x: Expr, op: Op, to: Type) -> Rewrite:
    # A result that does not fit may be any integer, but not poison.
    return Rewrite(op(x, to=to), routines.freeze(ir.fptosi(_TO_NEAREST[op](x), to=to)))


@rule(Phase.SIMPLIFY, formats=FORMATS, over=_NEAREST_INTEGERS, on=Feature.PTX, **IN_ANY_MODE)
def lround_by_rounding(x: Expr, *, op: Op, to: Type) -> Rewrite:
    """lround, lrint and their kin, for which NVPTX wants a library."""
    return _nearest_integer(x, op, to)


@rule(Phase.SIMPLIFY, formats=(BF16,), over=_NEAREST_INTEGERS, on=Feature.AMDGCN, **IN_ANY_MODE)
def lround_of_bf16(x: Expr, *, op: Op, to: Type) -> Rewrite:
    """lround, lrint and their kin, which AMD cannot select for bf16."""
    return _nearest_integer(x, op, to)


@rule(Phase.SIMPLIFY, formats=FORMATS, over={"whole": (False, True)}, **IN_ANY_MODE)
def modf_by_truncating(x: Expr, *, whole: bool, mode: Environment) -> Rewrite:
    """The two parts of modf, which neither back end can select."""
    truncated = ir.ftrunc(x)
    if whole:
        return Rewrite(routines.modf_whole(x), truncated)
    is_infinite = ir.icmp["eq"](routines.magnitude(x), x.format.infinity)
    rest = ir.select(is_infinite, ir.zero(x.type), ir.fsub(x, truncated))
    sign = truncated if mode.general.input is Flush.POSITIVE_ZERO else x
    return Rewrite(routines.modf_fraction(x), ir.copysign(rest, sign))


@rule(Phase.SIMPLIFY, formats=FORMATS, over={"given": (I16, I64)}, **IN_ANY_MODE)
def ldexp_by_i32(x: Expr, *, given: Type) -> Rewrite:
    """ldexp with an exponent of another width, on which AMD aborts."""
    n = Expr(LEAF, given, value="n")
    if given is I64:
        word = ir.trunc(ir.smin(ir.smax(n, -(1 << 15)), (1 << 15) - 1), to=I32)
    else:
        word = ir.sext(n, to=I32)
    match = ir.ldexp(x, n)
    return Rewrite(match, ir.ldexp(x, word), unless=(at(match, is_native_ldexp),))


def scaled_in_wider(x: Expr, n: Expr, wide: Type) -> Rewrite:
    """ldexp as a product that is exact, and normal, in a wider format."""
    limit = _FARTHEST_SCALE[x.format]
    assert wide.format
    field = ir.add(ir.smin(ir.smax(n, -limit), limit), wide.format.bias)
    if wide is DOUBLE:
        field = ir.zext(field, to=I64)
    scale = from_bits(ir.shl(field, wide.format.fraction_bits), wide.format)
    return Rewrite(ir.ldexp(x, n), ir.fptrunc(ir.fmul(ir.fpext(x, to=wide), scale), to=x.type))


@rule(Phase.REPAIR, formats=(F16,), leaves={"n": I32}, on=Feature.PTX, **IN_MIXED_MODES)
def ldexp_f16_in_f32(x: Expr, n: Expr) -> Rewrite:
    """ldexp of an f16, whose exponent LLVM clamps too early."""
    return scaled_in_wider(x, n, FLOAT)


@rule(
    Phase.REPAIR, formats=(F16, BF16), leaves={"n": I32}, **WITHOUT_16_BIT_REGISTERS, **IN_ANY_MODE
)
def round_scaled_number(x: Expr, n: Expr) -> Rewrite:
    """ldexp in f64 and rounded, which LLVM leaves out where it has no 16-bit registers."""
    return scaled_in_wider(x, n, DOUBLE)


@rule(Phase.LOWER, formats=FORMATS, leaves={"n": I32}, **IN_ANY_MODE)
def powi_exactly(x: Expr, n: Expr, *, mode: Environment) -> Rewrite:
    """powi that LLVM does not multiply out, which NVPTX lacks and AMD gets wrong below zero."""
    emit = exact_powi(x.format)(flushed(x, mode.general.input), n)
    return Rewrite(ir.powi(x, n), emit, unless=(at(n, is_multiplied_out),))


@rule(Phase.REPAIR, formats=FORMATS, leaves={"n": I32}, tested_only=True)
def powi_by_squaring(x: Expr, n: Expr) -> Rewrite:
    """A power by squaring and multiplying, one bit of the exponent at a time."""
    return Rewrite(exact_powi(x.format)(x, n), power(x.format)(x, n))


def _exact_frem(a: Expr, b: Expr, mode: Environment) -> Rewrite:
    x, y = (flushed(each, mode.mode(a.format).input) for each in (a, b))
    if a.format == BF16:
        result = ir.high_half(ir.bits_of(exact_frem(F32)(ir.widen(x), ir.widen(y))))
    elif a.format == F16:
        result = ir.fptrunc(
            exact_frem(F32)(ir.fpext(a, to=FLOAT), ir.fpext(b, to=FLOAT)), to=a.type
        )
    else:
        result = exact_frem(a.format)(x, y)
    return Rewrite(ir.frem(a, b), result)


@rule(Phase.LOWER, formats=FORMATS, on=Feature.PTX, **IN_MIXED_MODES)
def frem_exactly(a: Expr, b: Expr, *, mode: Environment) -> Rewrite:
    """frem, which NVPTX takes for a - trunc(a / b) * b."""
    return _exact_frem(a, b, mode)


@rule(Phase.LOWER, formats=(BF16,), on=Feature.AMDGCN, **IN_ANY_MODE)
def frem_of_bf16(a: Expr, b: Expr, *, mode: Environment) -> Rewrite:
    """frem, on which AMD aborts for bf16."""
    return _exact_frem(a, b, mode)


@rule(Phase.LOWER, formats=(F16, F32), on=Feature.AMDGCN, only_in=ODD_F32_MODES, **IN_MIXED_MODES)
def frem_in_odd_modes(a: Expr, b: Expr, *, mode: Environment) -> Rewrite:
    """frem without the f32 division that would leave the processor in another denormal mode."""
    return _exact_frem(a, b, mode)


@rule(Phase.LOWER, formats=(F64,), on=Feature.AMDGCN, only_in=GENERAL_MAY_FLUSH, **IN_ANY_MODE)
def frem_of_flushed_f64(a: Expr, b: Expr, *, mode: Environment) -> Rewrite:
    """frem, in which LLVM's steps would lose a subnormal."""
    return _exact_frem(a, b, mode)


@rule(Phase.REPAIR, formats=(F32, F64), tested_only=True)
def frem_by_long_division(a: Expr, b: Expr) -> Rewrite:
    """The exact remainder, twenty or more bits of the quotient at a time."""
    return Rewrite(exact_frem(a.format)(a, b), remainder(a.format)(a, b))


@rule(
    Phase.REPAIR,
    formats=(BF16,),
    over={"op": tuple(_NUMBER_WINS)},
    on=Feature.AMDGCN,
    **IN_ANY_MODE,
)
def bf16_extremum_without_nan(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """minimum and maximum with nnan, of which LLVM makes a node that it cannot select."""
    match = op(a, b)
    has_nnan = Flagged(match, "nnan")
    return Rewrite(match, _NUMBER_WINS[op](a, b), needs=(has_nnan,), when=(has_nnan,))


@rule(
    Phase.REPAIR,
    over={"op": (ir.exp, ir.exp10)},
    on=Feature.AMDGCN,
    without=(Feature.PACKED_F16,),
    **IN_ANY_MODE,
)
def exponential_gives_plain_nan(x: Expr, *, op: Op) -> Rewrite:
    """The plain NaN from an exponential, whose operand LLVM splits by a mask where fma is slow."""
    match, power = op(x), op(x)
    return Rewrite(
        match=match,
        emit=ir.select(ir.fcmp["uno"](power, power), bits(FLOAT, F32.quiet_nan), power),
        when=tuple(
            map(not_, (ShortPayload(x, F16), Flagged(match, "afn"), Flagged(match, "nnan")))
        ),
    )
