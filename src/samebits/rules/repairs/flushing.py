"""Flush the operands that the function says to flush, where LLVM's code would not."""

from functools import reduce
from typing import Any

from samebits.formats import (
    F16,
    F32,
    F64,
    FORMATS,
    DenormalMode,
    Environment,
    FloatClass,
    Flush,
    Format,
)
from samebits.ir.types import I32, floating
from samebits.ops import ir, routines
from samebits.ops.op import Expr, Op, bits
from samebits.ops.routines import from_bits, is_nan, magnitude
from samebits.rewrite.risks.flushing import (
    flushes_too_little,
    leaves_subnormal,
    may_be_subnormal,
    tests_class_by_comparing,
)
from samebits.rewrite.risks.kinds import EXTREMA, LOGARITHMS, MUST_FLUSH
from samebits.rewrite.risks.walks import at
from samebits.rewrite.rule import EVERY_MODE, Phase, Rewrite, rule
from samebits.rules.repairs.steps import (
    ENVIRONMENTS,
    INPUT_MODES,
    as_read,
    flushed,
)
from samebits.rules.repairs.subnormals import F32_FLUSHES, SENSITIVE, operands_of
from samebits.targets import Feature

_READS_ZERO = frozenset(e for e in ENVIRONMENTS if any(m.input in MUST_FLUSH for m in e))

_BY_COMPARE = (
    *(0, FloatClass.ZERO, FloatClass.ZERO | FloatClass.SUBNORMAL, FloatClass.NORMAL),
    *(FloatClass.INFINITY, FloatClass.POSITIVE_INFINITY, FloatClass.NEGATIVE_INFINITY),
)


def _in_classes(x: Expr, classes: int) -> Expr:
    format, size = x.format, magnitude(x)
    tests = {
        FloatClass.NAN: is_nan(x),
        FloatClass.ZERO: ir.icmp["eq"](size, 0),
        FloatClass.ZERO | FloatClass.SUBNORMAL: ir.icmp["ult"](size, format.min_normal),
        FloatClass.NORMAL: ir.icmp["ult"](
            ir.add(size, -format.min_normal), format.infinity - format.min_normal
        ),
        FloatClass.INFINITY: ir.icmp["eq"](size, format.infinity),
        FloatClass.POSITIVE_INFINITY: ir.icmp["eq"](ir.bits_of(x), format.infinity),
        FloatClass.NEGATIVE_INFINITY: ir.icmp["eq"](
            ir.bits_of(x), format.infinity | format.sign_mask
        ),
    }
    parts = (classes & FloatClass.NAN, classes & ~FloatClass.NAN)
    return reduce(ir.or_, (tests[part] for part in parts if part))


@rule(
    Phase.REPAIR,
    formats=FORMATS,
    over={"numbers": _BY_COMPARE, "nan": (False, True), "inverted": (False, True)},
    only_in=F32_FLUSHES | _READS_ZERO,
)
def class_by_bits(x: Expr, *, numbers: int, nan: bool, inverted: bool) -> Rewrite | None:
    """The class tests that LLVM makes compares of, on integers."""
    if not (classes := numbers | FloatClass.NAN * nan):
        return None
    match = ir.is_fpclass(x, bits(I32, classes ^ FloatClass.ALL * inverted))
    test = _in_classes(x, classes)
    return Rewrite(
        match, ir.xor(test, 1) if inverted else test, when=(at(match, tests_class_by_comparing),)
    )


@rule(Phase.REPAIR, formats=FORMATS, modes=EVERY_MODE)
def canonicalize_by_bits(x: Expr, *, mode: Environment) -> Rewrite:
    """canonicalize on integers, where LLVM aborts or does not flush as the function does."""
    format, match = x.format, ir.canonicalize(x)
    number = flushed(flushed(x, mode.general.input), mode.general.output)
    quieted = from_bits(ir.or_(ir.bits_of(x), format.quiet_bit), format)
    return Rewrite(
        match, ir.select(is_nan(x), quieted, number), when=(at(match, leaves_subnormal),)
    )


@rule(Phase.REPAIR, formats=(F16, F32), modes=EVERY_MODE, on=Feature.PTX)
def canonicalize_by_lanes(x: Expr) -> Rewrite:
    """canonicalize one lane at a time, since NVPTX aborts on a pair."""
    return Rewrite(ir.canonicalize(x), routines.scalar_canonicalize(x))


_FLUSHING_RESULTS = DenormalMode(output=Flush.PRESERVE_SIGN)


@rule(
    Phase.REPAIR,
    formats=(F16, F32, F64),
    over={"op": EXTREMA},
    modes=(Environment(_FLUSHING_RESULTS, _FLUSHING_RESULTS),),
    only_in=frozenset(e for e in ENVIRONMENTS if _FLUSHING_RESULTS in e),
    on=Feature.AMDGCN,
    without=(Feature.PACKED_F16,),
)
def extremum_flushes_its_result(a: Expr, b: Expr, *, op: Op) -> Rewrite:
    """A min or max flushed, where the instruction is not but the steps around it are."""
    match = op(a, b)
    return Rewrite(match, ir.flush(op(a, b)), when=(at(match, may_be_subnormal),))


_FLUSHING_MODES = tuple(mode for mode in INPUT_MODES if mode.general.input in MUST_FLUSH)
_EXPLICITLY: dict[str, Any] = {
    "modes": _FLUSHING_MODES,
    "any_output_mode": True,
    "only_in": _READS_ZERO,
}


@rule(
    Phase.REPAIR,
    formats=FORMATS,
    leaves={"n": I32},
    over={
        "op": tuple(
            dict.fromkeys(
                (*SENSITIVE, *ir.TO_INTEGRAL, *routines.FREXP, *LOGARITHMS, ir.frem, ir.ldexp)
            )
        )
    },
    **_EXPLICITLY,
)
def flush_operands(
    a: Expr, b: Expr, c: Expr, n: Expr, *, op: Op, mode: Environment
) -> Rewrite | None:
    """Subnormal operands made zero, where no instruction does it or LLVM would fold that away."""
    if op in (ir.fcmp["ord"], ir.fcmp["uno"]):
        return None
    if op in ir.TO_INTEGRAL and op not in SENSITIVE and mode.general.input is Flush.PRESERVE_SIGN:
        return None
    operands = (a, n) if op is ir.ldexp else operands_of(op, a, b, c)
    match, emit = op(*operands), op(*(as_read(x, mode) for x in operands))
    return Rewrite(match, emit, when=(at(match, flushes_too_little),))


@rule(Phase.REPAIR, formats=FORMATS, over={"to": FORMATS}, **_EXPLICITLY)
def flush_before_converting(x: Expr, *, to: Format, mode: Environment) -> Rewrite | None:
    """A subnormal made zero before a conversion that would keep it."""
    vanishes = to.min_exponent > x.format.min_exponent and mode.general.input is Flush.PRESERVE_SIGN
    if to.bits == x.format.bits or vanishes:
        return None
    convert = ir.fpext if to.bits > x.format.bits else ir.fptrunc
    # Not canonicalize: a conversion keeps the payload of the NaN that it may make.
    match, emit = (convert(v, to=floating(to)) for v in (x, flushed(x, mode.general.input)))
    return Rewrite(match, emit, when=(at(match, flushes_too_little),))
