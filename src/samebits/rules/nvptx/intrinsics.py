"""NVVM intrinsics as generic IR, where that means the same, so that other rules see through them.

An intrinsic says for itself whether it flushes, and generic IR asks the function, so each form
folds only in the mode that agrees with it. The f32 `fabs`, `round`, `sqrt.rn`, `div.rn` and
`rcp.rn`, and every `add.rn` and `mul.rn`, pin down an instruction and fold only on constants.
"""

from samebits.formats import BF16, F16, F32, F64, FORMATS, Environment, FloatClass, Rounding
from samebits.ir.types import DOUBLE, FLOAT, HALF, I16, I32, I64, Type, floating
from samebits.ops import ir, nvvm
from samebits.ops.op import Expr, Op, number
from samebits.rewrite.conditions import Between, Never, never_nan
from samebits.rewrite.profit import IsConstant
from samebits.rewrite.rule import FLUSH_ALL, FLUSH_F32, IEEE, Phase, Rewrite, rule
from samebits.targets import Feature

_MODES = (IEEE, FLUSH_ALL)
_INTEGERS = {"i": (I32, True), "ui": (I32, False), "ll": (I64, True), "ull": (I64, False)}


def _form(stem: str, type: Type, mode: Environment, tail: str = "") -> Op | None:
    """The intrinsic of this family that agrees with `mode`; f64 and bf16 have no flushing one."""
    flushes = mode != IEEE
    if flushes and type.format in (F64, BF16):
        return None
    suffix = {F32: "f", F64: "d"}.get(type.format or F32, "{ptx}")
    return nvvm.named(f"{stem}{nvvm.ftz(flushes)}{tail}.{suffix}")


def _letter(type: Type) -> str:
    return "d" if type is DOUBLE else "f"


@rule(
    Phase.SIMPLIFY,
    formats=(F32, F64),
    over={"op": (ir.ceil, ir.floor, ir.ftrunc)},
    modes=_MODES,
    on=Feature.PTX,
)
def nvvm_to_integral(x: Expr, *, op: Op, mode: Environment) -> Rewrite | None:
    """nvvm.ceil, floor and trunc as LLVM's own."""
    intrinsic = _form(op.name, x.type, mode)
    return Rewrite(intrinsic(x), op(x), keeps_flags=True) if intrinsic else None


@rule(
    Phase.SIMPLIFY,
    formats=FORMATS,
    over={"op": (ir.minimumnum, ir.maximumnum, ir.minimum, ir.maximum)},
    modes=_MODES,
    on=Feature.PTX,
)
def nvvm_min_max(a: Expr, b: Expr, *, op: Op, mode: Environment) -> Rewrite | None:
    """nvvm.fmin and fmax as LLVM's own."""
    # Not minnum and maxnum, which may give NaN for a signaling NaN, and either zero.
    passes_nan = op in (ir.minimum, ir.maximum)
    if passes_nan and a.type is DOUBLE:
        return None
    intrinsic = _form(f"f{op.name[:3]}", a.type, mode, ".nan" * passes_nan)
    return Rewrite(intrinsic(a, b), op(a, b), keeps_flags=True) if intrinsic else None


def _generic_fma(a: Expr, b: Expr, c: Expr, mode: Environment) -> Rewrite | None:
    intrinsic = _form("fma.rn", a.type, mode)
    if not intrinsic:
        return None
    # LLVM drops the flush along with a multiply by one.
    unless = () if mode == IEEE else (IsConstant(a), IsConstant(b))
    return Rewrite(intrinsic(a, b, c), ir.fma(a, b, c), unless=unless, keeps_flags=True)


@rule(Phase.SIMPLIFY, formats=FORMATS, modes=_MODES, on=Feature.PTX)
def nvvm_fma(a: Expr, b: Expr, c: Expr, *, mode: Environment) -> Rewrite | None:
    """nvvm.fma.rn as llvm.fma."""
    return None if a.format == F16 and mode != IEEE else _generic_fma(a, b, c, mode)


@rule(Phase.SIMPLIFY, formats=(F16,), modes=(FLUSH_ALL,), only_in=(FLUSH_ALL,), on=Feature.F16_MATH)
def nvvm_flushing_fma_f16(a: Expr, b: Expr, c: Expr) -> Rewrite | None:
    """nvvm.fma.rn.ftz on f16 as llvm.fma, whose result LLVM flushes only if it flushes f32 too."""
    return _generic_fma(a, b, c, FLUSH_ALL)


@rule(Phase.SIMPLIFY, formats=(F64,), over={"name": ("fabs", "sqrt", "div", "rcp")}, on=Feature.PTX)
def nvvm_f64(a: Expr, b: Expr, *, name: str) -> Rewrite:
    """The f64 fabs, sqrt.rn, div.rn and rcp.rn, which LLVM never approximates, as its own."""
    if name == "fabs":
        return Rewrite(nvvm.named("fabs.{0}")(a), ir.fabs(a), keeps_flags=True)
    return Rewrite(*_rounded_to_nearest(name, a, b), keeps_flags=True)


def _rounded_to_nearest(name: str, a: Expr, b: Expr, *, flushes: bool = False) -> tuple[Expr, Expr]:
    """The `.rn` intrinsic, and the generic operation with the same value."""
    generic = {
        "add": ir.fadd(a, b),
        "mul": ir.fmul(a, b),
        "div": ir.fdiv(a, b),
        "sqrt": ir.sqrt(a),
        "rcp": ir.fdiv(number(a.type, 1), a),
    }[name]
    intrinsic = nvvm.named(f"{name}.rn{nvvm.ftz(flushes)}.{_letter(a.type)}")
    return intrinsic(*((a,) if name in ("sqrt", "rcp") else (a, b))), generic


@rule(Phase.SIMPLIFY, on=Feature.PTX)
def nvvm_sqrt(x: Expr) -> Rewrite:
    """nvvm.sqrt.f, which leaves flushing to the function, as llvm.sqrt."""
    return Rewrite(nvvm.named("sqrt.f")(x), ir.sqrt(x), keeps_flags=True)


@rule(
    Phase.SIMPLIFY,
    formats=(F32, F64),
    over={"name": ("add", "mul", "div", "sqrt", "rcp", "round", "fabs")},
    on=Feature.PTX,
)
def nvvm_constant(a: Expr, b: Expr, *, name: str) -> Rewrite:
    """An intrinsic that otherwise stays, worked out on constants."""
    constants = (
        (IsConstant(a), IsConstant(b)) if name in ("add", "mul", "div") else (IsConstant(a),)
    )
    if name == "fabs":
        match = nvvm.named("fabs.{0}")(a)
        needs = (never_nan(a),) if a.type is FLOAT else ()
        return Rewrite(match, ir.fabs(a), needs=needs, when=constants)
    if name == "round":
        return Rewrite(nvvm.named(f"round.{_letter(a.type)}")(a), ir.roundeven(a), when=constants)
    return Rewrite(*_rounded_to_nearest(name, a, b), when=constants)


@rule(
    Phase.SIMPLIFY, over={"name": (*nvvm.TO_INTEGRAL, *nvvm.MIN_MAX)}, modes=_MODES, on=Feature.PTX
)
def nvvm_without_subnormals(a: Expr, b: Expr, *, name: str, mode: Environment) -> Rewrite:
    """An intrinsic whose flushing differs from the function's, where nothing is subnormal."""
    operands = (a,) if name in nvvm.TO_INTEGRAL else (a, b)
    return Rewrite(
        match=nvvm.named(f"{name}{nvvm.ftz(mode == IEEE)}.f")(*operands),
        emit=(nvvm.TO_INTEGRAL | nvvm.MIN_MAX)[name](*operands),
        needs=tuple(Never(x, FloatClass.SUBNORMAL) for x in operands),
        when=(IsConstant(a),) if name == "round" else (),
    )


@rule(
    Phase.SIMPLIFY,
    over={"name": (*nvvm.TO_INTEGRAL, *nvvm.MIN_MAX, "add", "mul", "fma")},
    on=Feature.PTX,
)
def nvvm_flushing_constant(a: Expr, b: Expr, c: Expr, *, name: str) -> Rewrite:
    """A flushing intrinsic, worked out on constants."""
    exact = nvvm.TO_INTEGRAL | nvvm.MIN_MAX
    op = (exact | {"add": ir.fadd, "mul": ir.fmul, "fma": ir.fma})[name]
    operands = (a,) if name in nvvm.TO_INTEGRAL else (a, b, c) if op is ir.fma else (a, b)
    result = op(*map(ir.flush, operands))
    return Rewrite(
        match=nvvm.named(f"{name}{'.rn' * (name not in exact)}.ftz.f")(*operands),
        emit=ir.flush(result),
        when=tuple(map(IsConstant, operands)),
    )


def _from_integer(n: Expr, type: Type, source: str, rounding: Rounding) -> Rewrite:
    convert = ir.sitofp if _INTEGERS[source][1] else ir.uitofp
    intrinsic = nvvm.named(f"{source}2{_letter(type)}.{rounding.value}")
    return Rewrite(intrinsic(n, to=type), convert(n, to=type))


@rule(
    Phase.SIMPLIFY,
    leaves={"word": I32, "long": I64},
    formats=(F32, F64),
    over={"source": tuple(_INTEGERS), "rounding": tuple(Rounding)},
    modes=_MODES,
    on=Feature.PTX,
)
def nvvm_from_integer(
    result: Expr, word: Expr, long: Expr, *, source: str, rounding: Rounding
) -> Rewrite | None:
    """An integer conversion that rounds to nearest, or is exact, as sitofp or uitofp."""
    n = word if _INTEGERS[source][0] is I32 else long
    is_exact = n is word and result.type is DOUBLE
    if not is_exact and rounding is not Rounding.NEAREST_EVEN:
        return None
    return _from_integer(n, result.type, source, rounding)


@rule(
    Phase.SIMPLIFY,
    formats=(F32, F64),
    over={"result": tuple(_INTEGERS), "rounding": tuple(Rounding)},
    on=Feature.PTX,
)
def nvvm_to_integer(x: Expr, *, result: str, rounding: Rounding) -> Rewrite:
    """A conversion to an integer that cannot saturate, as fptosi or fptoui."""
    type, signed = _INTEGERS[result]
    limit = (1 - 2.0**-24) * 2.0 ** (type.bits - signed)
    truncates = rounding is Rounding.TOWARD_ZERO
    whole = x if truncates else ir.TO_WHOLE[rounding](x)
    return Rewrite(
        match=nvvm.named(f"{_letter(x.type)}2{result}.{rounding.value}")(x, to=type),
        emit=(ir.fptosi if signed else ir.fptoui)(whole, to=type),
        needs=(never_nan(x), Between(x, -limit * signed, limit)),
        when=() if truncates else (IsConstant(x),),
    )


@rule(
    Phase.SIMPLIFY,
    formats=(F32, F64),
    over={"result": tuple(_INTEGERS), "rounding": tuple(Rounding)},
    on=Feature.PTX,
)
def nvvm_saturating_constant(x: Expr, *, result: str, rounding: Rounding) -> Rewrite:
    """A conversion to an integer, worked out on a constant that is out of range."""
    type, signed = _INTEGERS[result]
    return Rewrite(
        match=nvvm.named(f"{_letter(x.type)}2{result}.{rounding.value}")(x, to=type),
        emit=(ir.fptosi_sat if signed else ir.fptoui_sat)(ir.TO_WHOLE[rounding](x), to=type),
        needs=(never_nan(x),),
        when=(IsConstant(x),),
    )


@rule(Phase.SIMPLIFY, formats=(F64,), modes=(IEEE, FLUSH_F32), on=Feature.PTX)
def nvvm_narrow_f64(x: Expr, *, mode: Environment) -> Rewrite:
    """nvvm.d2f.rn as fptrunc."""
    intrinsic = nvvm.named(f"d2f.rn{nvvm.ftz(mode != IEEE)}")
    return Rewrite(intrinsic(x, to=FLOAT), ir.fptrunc(x, to=FLOAT))


@rule(
    Phase.SIMPLIFY,
    over={"name": ("f2f16", "f2bf16", "f2h")},
    modes=(IEEE, FLUSH_F32),
    on=Feature.PTX,
)
def nvvm_narrow_f32(x: Expr, *, name: str, mode: Environment) -> Rewrite | None:
    """The f32 to f16 and bf16 conversions that round to nearest, as fptrunc."""
    if name == "f2bf16" and mode != IEEE:
        return None
    intrinsic = nvvm.named(f"{name}.rn")
    if name == "f2h":
        return Rewrite(intrinsic(x, to=I16), ir.bits_of(ir.fptrunc(x, to=HALF)))
    narrow = floating(F16 if name == "f2f16" else BF16)
    return Rewrite(intrinsic(x, to=narrow), ir.fptrunc(x, to=narrow))


@rule(
    Phase.SIMPLIFY,
    modes=(IEEE, FLUSH_F32),
    on=Feature.PTX,
    only_with=(nvvm.named("add.rz.f"), nvvm.named("add.rz.ftz.f")),
)
def libdevice_round(x: Expr, *, mode: Environment) -> Rewrite:
    """libdevice's roundf, which adds one half toward zero and truncates, as llvm.round."""
    add = nvvm.named(f"add.rz{nvvm.ftz(mode != IEEE)}.f")
    return Rewrite(ir.ftrunc(add(x, ir.copysign(0.5, x))), ir.round_(x))
