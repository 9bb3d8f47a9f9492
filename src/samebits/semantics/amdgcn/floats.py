"""Floating-point arithmetic, min and max, and the transcendental unit."""

from collections.abc import Callable
from functools import partial

from samebits.formats import F16, F32, F64, Format, Rounding
from samebits.semantics.amdgcn.meaning import EMULATOR, FORMATS, Flushing, define
from samebits.semantics.amdgcn.mode import Mode
from samebits.terms import Bound, Term, bv, fp, freedom

Binary = Callable[[Format, Mode, Term, Term], Term]

# "1 ULP" does not say whether it is measured from the exact result or from the rounded one.
_ONE_ULP = Bound(ulps=1, steps=1)
_F64_SEED = Bound(ulps=2**29)
_SINE_ERROR = 2.0**-20


def add(format: Format, mode: Mode, a: Term, b: Term) -> Term:
    return fp.add(format, a, b, rounding=mode.rounding(format), nans=mode.nans)


def subtract(format: Format, mode: Mode, a: Term, b: Term) -> Term:
    return fp.sub(format, a, b, rounding=mode.rounding(format), nans=mode.nans)


def multiply(format: Format, mode: Mode, a: Term, b: Term) -> Term:
    return fp.mul(format, a, b, rounding=mode.rounding(format), nans=mode.nans)


def fma(format: Format, mode: Mode, a: Term, b: Term, c: Term) -> Term:
    return fp.fma(format, a, b, c, rounding=mode.rounding(format), nans=mode.nans)


def mad(format: Format, mode: Mode, a: Term, b: Term, c: Term) -> Term:
    """The product is rounded, and flushed like the operands."""
    return add(format, mode, fp.flush(format, multiply(format, mode, a, b)), c)


def _either_is_zero(a: Term, b: Term) -> Term:
    return fp.is_zero(F32, a) | fp.is_zero(F32, b)


def _multiply_legacy(mode: Mode, a: Term, b: Term) -> Term:
    return bv.select(_either_is_zero(a, b), fp.zero(F32), multiply(F32, mode, a, b))


def _mad_legacy(mode: Mode, a: Term, b: Term, c: Term) -> Term:
    return add(F32, mode, fp.flush(F32, _multiply_legacy(mode, a, b)), c)


def _fma_legacy(mode: Mode, a: Term, b: Term, c: Term) -> Term:
    # The manual returns c itself; LLVM adds +0 to it, which differs for -0.
    with_zero = mode.disputed(
        "v_fma_legacy_f32 adds +0 to its addend when a factor is zero",
        add(F32, mode, fp.zero(F32), c),
        c,
    )
    return bv.select(_either_is_zero(a, b), with_zero, fma(F32, mode, a, b, c))


def _pick_legacy(
    first_wins: Callable[[Format, Term, Term], Term], mode: Mode, a: Term, b: Term
) -> Term:
    mode.assumptions.add("v_min_legacy and v_max_legacy compare and select, as LLVM takes them to")
    return bv.select(first_wins(F32, mode.input(F32, a), mode.input(F32, b)), a, b)


def _round(format: Format, rounding: Rounding, mode: Mode, a: Term) -> Term:
    return fp.round_integral(format, a, rounding, nans=mode.nans)


def _fract(format: Format, mode: Mode, a: Term) -> Term:
    fraction = subtract(format, mode, a, _round(format, Rounding.DOWN, mode, a))
    below_one = bv.const(format.one - 1, format.bits)
    return bv.select(fp.gt(format, fraction, below_one), below_one, fraction)


def _ldexp(format: Format, mode: Mode, a: Term, exponent: Term) -> Term:
    return fp.ldexp(format, a, exponent, rounding=mode.rounding(format), nans=mode.nans)


def _significand(format: Format, mode: Mode, a: Term) -> Term:
    return fp.frexp(format, a, nans=mode.nans)[0]


def _exponent(format: Format, _: Mode, a: Term) -> Term:
    return bv.trunc(fp.frexp(format, a)[1], min(format.bits, 32))


def _number(pick: Callable[..., Term]) -> Binary:
    """v_min and v_max. gfx12 renames them v_min_num and v_max_num, and drops signaling NaNs."""

    def compute(format: Format, mode: Mode, a: Term, b: Term) -> Term:
        if mode.processor.major >= 9:
            a, b = mode.input(format, a), mode.input(format, b)
        result = pick(format, a, b, nans=mode.nans)
        if mode.ieee and mode.processor.major < 12:
            signalling = fp.is_signalling(format, a) | fp.is_signalling(format, b)
            result = bv.select(signalling, fp.nan(format, a, b, nans=mode.nans), result)
        # Before gfx9 these ignore the denormal mode (LLVM's supportsMinMaxDenormModes).
        return mode.output(format, result) if mode.processor.major >= 9 else result

    return compute


def _propagating(pick: Callable[..., Term]) -> Binary:
    def compute(format: Format, mode: Mode, a: Term, b: Term) -> Term:
        a, b = mode.input(format, a), mode.input(format, b)
        return mode.output(format, pick(format, a, b, nans=mode.nans))

    return compute


smaller, larger = _number(fp.minimum_number), _number(fp.maximum_number)
_minimum, _maximum = _propagating(fp.minimum), _propagating(fp.maximum)


def _chain(
    first: Binary, second: Binary, format: Format, mode: Mode, a: Term, b: Term, c: Term
) -> Term:
    return second(format, mode, first(format, mode, a, b), c)


def _median(format: Format, mode: Mode, a: Term, b: Term, c: Term) -> Term:
    low, high = smaller(format, mode, a, b), larger(format, mode, a, b)
    median = larger(format, mode, low, smaller(format, mode, high, c))
    # The manual finds the largest with ==, which does not order the two zeros; LLVM orders them.
    top = larger(format, mode, high, c)
    others = bv.select(
        fp.eq(format, top, mode.input(format, a)),
        larger(format, mode, b, c),
        bv.select(fp.eq(format, top, mode.input(format, b)), larger(format, mode, a, c), high),
    )
    median = mode.disputed("v_med3 orders -0 before +0", median, others)
    any_nan = fp.unordered(format, a, b) | fp.is_nan(format, c)
    return bv.select(any_nan, smaller(format, mode, low, c), median)


def _finite_for_finite(mode: Mode, a: Term, result: Term) -> Term:
    """FP16_OVFL, for a function that ignores the rounding mode."""
    largest = fp.copysign(F16, bv.const(F16.max_finite, 16), result)
    overflows = bv.boolean(mode.saturates) & fp.is_finite(F16, a) & fp.is_inf(F16, result)
    return bv.select(overflows, largest, result)


def _approximate(function: str, format: Format, mode: Mode, a: Term) -> Term:
    bound = _F64_SEED if format == F64 else _ONE_ULP
    result = freedom.approximate(function, format, a, bound=bound, nans=mode.nans)
    if format == F16 and function == "exp2":
        return _finite_for_finite(mode, a, result)
    if format != F32 or function not in ("rcp", "exp2"):
        return result
    # Flushing a result that should be normal would break the bound.
    if function == "rcp":
        is_normal = fp.le(F32, fp.absolute(F32, a), fp.const(F32, 2.0**126))
    else:
        is_normal = fp.ge(F32, a, fp.const(F32, -126))
    least = fp.copysign(F32, bv.const(F32.min_normal, 32), result)
    return bv.select(is_normal & fp.is_subnormal(F32, result), least, result)


def _integer_reciprocal(mode: Mode, a: Term) -> Term:
    # LLVM's integer division is right for the hardware's reciprocal, not for all within 1 ulp.
    mode.assumptions.add("the reciprocal in an integer division is as good as a rounded one")
    return fp.div(F32, fp.const(F32, 1), a, nans=mode.nans)


def _rounded_f16(function: str, mode: Mode, a: Term) -> Term:
    # The manuals say 0.51 or 1 ulp. Every LLVM selects these for IEEE sqrt and 1/x.
    mode.assumptions.add(f"v_{function}_f16 is correctly rounded, as LLVM takes it to be")
    if function == "sqrt":
        return fp.sqrt(F16, a, nans=mode.nans)
    inverse = fp.div(F16, fp.const(F16, 1), a, nans=mode.nans)
    return bv.select(fp.is_zero(F16, a), inverse, _finite_for_finite(mode, a, inverse))


def _circular(function: str, format: Format, mode: Mode, turns: Term) -> Term:
    mode.assumptions.add(f"v_{function} errs by at most 2^-20 or 1 ulp; AMD gives no bound")
    bound = Bound(steps=1, absolute=_SINE_ERROR)
    return freedom.approximate(f"{function}2pi", format, turns, bound=bound, nans=mode.nans)


def _define_arithmetic(f: Format) -> None:
    unary, binary, ternary = (f"{f} <-" + f" {f}" * count for count in (1, 2, 3))
    integer = "b16" if f == F16 else "b32"
    define(f"v_add_{f} s_add_{f}", binary, partial(add, f))
    define(f"v_sub_{f} s_sub_{f}", binary, partial(subtract, f))
    define(f"v_subrev_{f}", binary, lambda mode, a, b: subtract(f, mode, b, a))
    define(f"v_mul_{f} s_mul_{f}", binary, partial(multiply, f))
    define(f"v_fma_{f} s_fma_{f}", ternary, partial(fma, f))
    define(f"v_fract_{f}", unary, partial(_fract, f))
    define(f"v_ldexp_{f}", f"{unary} {integer}", partial(_ldexp, f))
    define(f"v_frexp_mant_{f}", unary, partial(_significand, f))
    define(f"v_frexp_exp_i{integer[1:]}_{f}", f"{integer} <- {f}", partial(_exponent, f))
    for name, rounding in (
        ("trunc", Rounding.TOWARD_ZERO),
        ("ceil", Rounding.UP),
        ("floor", Rounding.DOWN),
        ("rndne", Rounding.NEAREST_EVEN),
    ):
        define(f"v_{name}_{f} s_{name}_{f}", unary, partial(_round, f, rounding))

    picks = {"min": smaller, "max": larger, "minimum": _minimum, "maximum": _maximum}
    chains = {f"{name}3": (pick, pick) for name, pick in picks.items()}
    for low, high in (("min", "max"), ("minimum", "maximum")):
        chains[low + high] = picks[low], picks[high]
        chains[high + low] = picks[high], picks[low]
    for name, pick in picks.items():
        names = f"v_{name}_{f} v_{name}_num_{f} s_{name}_{f} s_{name}_num_{f}"
        define(names, binary, partial(pick, f), flushing=Flushing.NEVER)
    for name, pair in chains.items():
        names = f"v_{name}_{f} v_{name}_num_{f}"
        define(names, ternary, partial(_chain, *pair, f), flushing=Flushing.NEVER)
    define(f"v_med3_{f} v_med3_num_{f}", ternary, partial(_median, f), flushing=Flushing.NEVER)


def _define_transcendentals(f: Format) -> None:
    unary = f"{f} <- {f}"
    flushing = Flushing.ALWAYS if f == F32 else Flushing.BY_MODE
    functions = {"rcp": "rcp", "sqrt": "sqrt", "rsq": "rsqrt"}
    if f != F64:
        functions |= {"exp": "exp2", "log": "log2"}
        for name in ("sin", "cos"):
            define(f"v_{name}_{f}", unary, partial(_circular, name, f))
    for name, function in functions.items():
        exact = f == F16 and name in ("rcp", "sqrt")
        compute = partial(_rounded_f16, name) if exact else partial(_approximate, function, f)
        define(f"v_{name}_{f} v_s_{name}_{f}", unary, compute, flushing=flushing)


def _pack(mode: Mode, low: Term, high: Term) -> Term:
    """The manuals show a plain move, but on gfx11 and gfx12 it is a float operation."""

    def half(a: Term) -> Term:
        flushed = mode.input(F16, a)
        quieted = bv.select(fp.is_signalling(F16, a), fp.quiet(F16, a), flushed)
        computed = quieted if mode.ieee else flushed
        if mode.processor.major >= 11:
            return computed
        return mode.disputed("v_pack_b32_f16 moves bits, as the manuals say", a, computed)

    return bv.concat(half(low), half(high))


for _format in FORMATS:
    _define_arithmetic(_format)
    _define_transcendentals(_format)

_F16_TERNARY, _F32_TERNARY = "f16 <- f16 f16 f16", "f32 <- f32 f32 f32"
define("v_rcp_iflag_f32", "f32 <- f32", _integer_reciprocal, flushing=Flushing.ALWAYS)
define("v_fma_legacy_f16", _F16_TERNARY, partial(fma, F16))
define("v_mad_f16 v_mad_legacy_f16", _F16_TERNARY, partial(mad, F16), flushing=Flushing.ALWAYS)
define("v_mad_f32", _F32_TERNARY, partial(mad, F32), flushing=Flushing.ALWAYS)
define("v_mad_legacy_f32", _F32_TERNARY, _mad_legacy, flushing=Flushing.ALWAYS)
define("v_mul_legacy_f32 v_mul_dx9_zero_f32", "f32 <- f32 f32", _multiply_legacy)
define("v_fma_legacy_f32 v_fma_dx9_zero_f32", _F32_TERNARY, _fma_legacy)
define("v_pack_b32_f16", "b32 <- f16 f16", _pack, source=EMULATOR, flushing=Flushing.NEVER)
for _name, _first_wins in (("min", fp.lt), ("max", fp.gt)):
    _pick = partial(_pick_legacy, _first_wins)
    define(f"v_{_name}_legacy_f32", "f32 <- f32 f32", _pick, flushing=Flushing.NEVER)
