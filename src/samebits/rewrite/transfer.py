"""How facts flow through each operation. An operation with no entry tells nothing."""

import math
from collections.abc import Callable
from functools import partial

from samebits.formats import FloatClass, Format
from samebits.ops import amdgcn, ir, nvvm
from samebits.ops.op import Op
from samebits.rewrite.facts import INF, Facts, of_constant, unknown

_QUIET, _NEGATIVE_ZERO = FloatClass.QUIET_NAN, FloatClass.NEGATIVE_ZERO
TINY, HUGE = 2.0**-60, 2.0**60
"""Beyond these, a rule may change a quotient that no user tells from its neighbours."""
_APPROXIMATION_SLACK = 1 + 2**-5
"""More than the error of any approximate instruction, in any format."""


def _round_down(format: Format, value: float) -> float:
    widest = unknown(format)
    if not value or math.isinf(value):
        return value
    if abs(value) > widest.most:
        return widest.most if value > 0 else -INF
    step = max(math.ldexp(1, math.frexp(value)[1] - format.precision), widest.quantum)
    return math.floor(value / step) * step


def _round_up(format: Format, value: float) -> float:
    return -_round_down(format, -value)


def rounded(format: Format, exact: Facts) -> Facts:
    """The facts of an exact result once it is rounded to `format`."""
    widest = unknown(format)
    least = _round_down(format, exact.least)
    underflows = FloatClass.ZERO if not least else 0
    signs = _NEGATIVE_ZERO * (exact.low < 0) | FloatClass.POSITIVE_ZERO * (exact.high > 0)
    return Facts(
        format,
        exact.special | underflows & signs,
        _round_down(format, exact.low),
        _round_up(format, exact.high),
        max(least, widest.least),
        min(_round_up(format, exact.most), widest.most),
        max(exact.quantum, widest.quantum),
        min(exact.precision, widest.precision),
        min(exact.payload, widest.payload),
    ).tightened()


def flushed(x: Facts) -> Facts:
    """The facts of `x` where a subnormal may have become a zero of either sign."""
    if not x.classes & FloatClass.SUBNORMAL:
        return x
    return x._replace(special=x.special | FloatClass.ZERO, low=min(x.low, 0), high=max(x.high, 0))


def of_integer(format: Format, low: int, high: int) -> Facts:
    most = max(-low, high)
    # Bounds past 2^53 are powers of two once they are floats, so they only widen.
    exact = Facts(
        format, FloatClass.POSITIVE_ZERO, float(low), float(high), 1, float(most), 1, 64, 0
    )
    return rounded(format, exact._replace(precision=max(high.bit_length(), 1)))


def _nan(*operands: Facts, invalid: bool) -> tuple[int, int]:
    """The NaN classes and payload of arithmetic: an operand's, quieted or not, or the plain one."""
    classes = _QUIET * invalid
    for operand in operands:
        classes |= operand.nan and operand.nan | _QUIET
    return classes, max(1, *(operand.payload for operand in operands))


def _product_signs(a: Facts, b: Facts) -> tuple[bool, bool]:
    (a_minus, a_plus), (b_minus, b_plus) = a.signs, b.signs
    return (a_minus and b_plus) or (a_plus and b_minus), (a_minus and b_minus) or (
        a_plus and b_plus
    )


def _zeros(negative: bool, positive: bool) -> int:
    return _NEGATIVE_ZERO * negative | FloatClass.POSITIVE_ZERO * positive


def _negate(x: Facts) -> Facts:
    zeros = _zeros(bool(x.special & FloatClass.POSITIVE_ZERO), bool(x.special & _NEGATIVE_ZERO))
    return x._replace(special=x.nan | zeros, low=-x.high, high=-x.low)


def _absolute(x: Facts) -> Facts:
    low = 0.0 if x.zero else min(x.least, INF)
    special = x.nan | _zeros(False, bool(x.zero))
    return x._replace(special=special, low=low, high=max(-x.low, x.high))


def _copysign(x: Facts, sign: Facts) -> Facts:
    magnitude = _absolute(x)
    return magnitude.either(_negate(magnitude))


def _bound(value: float, otherwise: float) -> float:
    return otherwise if math.isnan(value) else value


def _sum(a: Facts, b: Facts) -> Facts:
    opposed = (a.high == INF and b.low == -INF) or (a.low == -INF and b.high == INF)
    nan, payload = _nan(a, b, invalid=opposed)
    quantum = min(a.quantum, b.quantum)
    zeros = FloatClass.POSITIVE_ZERO | a.special & b.special & _NEGATIVE_ZERO
    low, high = _bound(a.low + b.low, -INF), _bound(a.high + b.high, INF)
    # Only a term of about its own size cancels one that is never zero, as in `x + epsilon`.
    sure = max(0.0 if term.zero else term.least for term in (a, b))
    least = max(quantum, math.ldexp(sure, -1 - max(a.precision, b.precision)))
    return Facts(a.format, nan | zeros, low, high, least, a.most + b.most, quantum, 64, payload)


def _product(a: Facts, b: Facts) -> Facts:
    invalid = (a.zero and b.may_be_infinite) or (b.zero and a.may_be_infinite)
    nan, payload = _nan(a, b, invalid=bool(invalid))
    corners = [_bound(x * y, 0.0) for x in (a.low, a.high) for y in (b.low, b.high)]
    negative, positive = _product_signs(a, b)
    least = _bound(a.least * b.least, INF)
    # A power of two adds no digits.
    precision = a.precision + b.precision - (1 in (a.precision, b.precision))
    return Facts(
        a.format,
        nan | (_zeros(negative, positive) if a.zero or b.zero or not least else 0),
        min(corners),
        max(corners),
        least,
        a.most * b.most,
        a.quantum * b.quantum,
        precision,
        payload,
    )


def _square(x: Facts) -> Facts:
    magnitude = _absolute(x)
    return _product(magnitude, magnitude)


def _fused(a: Facts, b: Facts, c: Facts) -> Facts:
    if a.format.bits == 64:
        # Python rounds the bounds of an f64 product, which a fused sum would feel.
        return unknown(a.format)
    return _sum(_product(a, b), c)


def _quotient(a: Facts, b: Facts) -> Facts:
    invalid = (a.zero and b.zero) or (a.may_be_infinite and b.may_be_infinite)
    nan, payload = _nan(a, b, invalid=bool(invalid))
    negative, positive = _product_signs(a, b)
    most = a.most / b.least
    top = INF if a.may_be_infinite or b.zero else most
    least = a.least / b.most if b.most else INF
    zeros = _zeros(negative, positive) if a.zero or b.may_be_infinite or not least else 0
    low, high = -top if negative else 0.0, top if positive else 0.0
    return Facts(a.format, nan | zeros, low, high, least, most, 0.0, 64, payload)


def _reciprocal(x: Facts) -> Facts:
    return _quotient(of_constant(x.format, x.format.one), x)


def _root(x: Facts) -> Facts:
    nan, payload = _nan(x, invalid=x.low < 0)
    low, high, least, most = (
        math.sqrt(max(bound, 0)) for bound in (x.low, x.high, x.least, x.most)
    )
    return Facts(x.format, nan | x.zero, low, high, least, most, 0.0, 64, payload)


def _power_of_two(x: Facts, factor: float = 1) -> Facts:
    nan, payload = _nan(x, invalid=False)
    exponents = x.low * factor, x.high * factor
    low, high = (2.0**bound if bound < 1024 else INF for bound in exponents)
    zero = _zeros(False, not low)
    return Facts(x.format, nan | zero, low, high, low, high, 0.0, 64, payload)


def _approximate(exact: Callable[..., Facts], *operands: Facts) -> Facts:
    """The facts of an instruction that may flush, and errs a little, but never in sign."""
    x, slack = exact(*map(flushed, operands)), _APPROXIMATION_SLACK
    low = x.low * slack if x.low < 0 else x.low / slack
    high = x.high * slack if x.high > 0 else x.high / slack
    loose = x._replace(low=low, high=high, least=x.least / slack, most=x.most * slack)
    loose = rounded(x.format, loose._replace(quantum=0.0, precision=64))
    if loose.classes & FloatClass.SUBNORMAL:
        # An error of some ulps may take a subnormal anywhere near zero.
        near_zero = 64 * unknown(x.format).least
        negative, positive = loose.signs
        return loose._replace(
            special=loose.special | _zeros(negative, positive),
            low=min(loose.low, -near_zero) if loose.low < 0 else 0.0,
            high=max(loose.high, near_zero) if loose.high > 0 else 0.0,
            least=unknown(x.format).least,
            most=max(loose.most, near_zero),
            quantum=unknown(x.format).quantum,
            precision=x.format.precision,
        )
    return loose


def _blurred(x: Facts) -> Facts:
    """The facts of `x` where a rule may exchange values that are all tiny, or all huge."""
    negative, positive = x.signs
    anywhere = unknown(x.format)._replace(
        special=_zeros(negative, positive),
        low=-INF if negative else 0.0,
        high=INF if positive else 0.0,
        payload=0,
    )
    if x.least < TINY:
        low, high = max(anywhere.low, -TINY), min(anywhere.high, TINY)
        x = x.either(anywhere._replace(low=low, high=high, most=TINY))
    if x.most > HUGE:
        x = x.either(anywhere._replace(special=0, least=HUGE, quantum=1.0))
    return x


def _approximate_quotient(a: Facts, b: Facts) -> Facts:
    """For `div.approx` a huge divisor is as good as infinite."""
    if b.most > 2.0**126:
        b = b._replace(low=-INF if b.low < 0 else b.low, high=INF if b.high > 0 else b.high)
    return _blurred(_approximate(_quotient, a, b))


def _flushing(exact: Callable[..., Facts], *operands: Facts) -> Facts:
    """The facts of an intrinsic that may flush, whatever the function does."""
    return flushed(rounded(operands[0].format, exact(*map(flushed, operands))))


def _saturated(x: Facts) -> Facts:
    return unknown(x.format)._replace(special=FloatClass.ZERO, low=0.0, high=1.0, most=1.0)


def _to_integral(x: Facts) -> Facts:
    nan, payload = _nan(x, invalid=False)
    low, high = (
        toward(bound) if math.isfinite(bound) else bound
        for toward, bound in ((math.floor, x.low), (math.ceil, x.high))
    )
    zeros = x.zero | (_zeros(*x.signs) if x.least < 1 else 0)
    most, quantum = float(math.ceil(x.most)), max(x.quantum, 1.0)
    return Facts(
        x.format, nan | zeros, float(low), float(high), 1.0, most, quantum, x.precision, payload
    )


def _greater(a: Facts, b: Facts, *, op: Op) -> Facts:
    nan, payload = _nan(a, b, invalid=False)
    if op in (ir.maximum, ir.minimum):
        low = max(a.low, b.low)
    else:
        signals = op in (ir.maxnum, ir.minnum) and (a.nan | b.nan) & FloatClass.SIGNALING_NAN
        nan = nan if (a.nan and b.nan) or signals else 0
        low = min(max(a.low, b.low), b.low if a.nan else INF, a.low if b.nan else INF)
    both = a.either(b)
    return both._replace(special=nan | both.zero, low=low, payload=payload)


def _lesser(a: Facts, b: Facts, *, op: Op) -> Facts:
    return _negate(_greater(_negate(a), _negate(b), op=op))


def _any_number(x: Facts) -> Facts:
    """Nothing is known but the payload of a NaN."""
    return unknown(x.format)._replace(payload=max(x.payload, 1))


def _same_number(x: Facts) -> Facts:
    nan, payload = _nan(x, invalid=False)
    return x._replace(special=nan | x.zero, payload=payload)


BIT_MOVES: dict[Op, Callable[..., Facts]] = {
    ir.fneg: _negate,
    ir.fabs: _absolute,
    ir.copysign: _copysign,
    ir.select: Facts.either,
    ir.widen: lambda x: x,
    amdgcn.with_plain_nan: lambda x: x._replace(special=x.zero | (x.nan and _QUIET), payload=1),
}
"""Operations that never flush or make a NaN. Each takes the facts of its float operands."""

ARITHMETIC: dict[Op, Callable[..., Facts]] = {
    ir.fadd: _sum,
    ir.fsub: lambda a, b: _sum(a, _negate(b)),
    ir.fmul: _product,
    ir.fma: _fused,
    ir.fdiv: _quotient,
    ir.sqrt: _root,
    ir.fpext: _same_number,
    ir.fptrunc: _same_number,
    ir.canonicalize: _same_number,
    **dict.fromkeys(ir.TO_INTEGRAL, _to_integral),
    **{op: partial(_greater, op=op) for op in ir.MAXIMA},
    **{op: partial(_lesser, op=op) for op in ir.MINIMA},
    **dict.fromkeys(
        (ir.exp2, nvvm.ex2_approx, nvvm.ex2_approx_ftz, amdgcn.exp2),
        partial(_approximate, _power_of_two),
    ),
    **dict.fromkeys(
        (nvvm.sqrt_approx, nvvm.named("sqrt.approx.f"), amdgcn.sqrt), partial(_approximate, _root)
    ),
    **dict.fromkeys(
        (nvvm.named("rsqrt.approx.f"), nvvm.named("rsqrt.approx.ftz.f")),
        partial(_approximate, lambda x: _reciprocal(_root(x))),
    ),
    **dict.fromkeys((nvvm.div_full, nvvm.div_approx, nvvm.div_keeping), _approximate_quotient),
    **dict.fromkeys((nvvm.fabs, nvvm.fabs_ftz), lambda x: _flushing(_absolute, _same_number(x))),
    **dict.fromkeys(nvvm.saturate.values(), _saturated),
    ir.exp: partial(_approximate, partial(_power_of_two, factor=math.log2(math.e))),
    ir.exp10: partial(_approximate, partial(_power_of_two, factor=math.log2(10))),
    **dict.fromkeys((ir.log, ir.log2, ir.log10, amdgcn.rsq), _any_number),
    **dict.fromkeys((amdgcn.rcp, nvvm.rcp_approx), partial(_approximate, _reciprocal)),
}
"""The facts of each operation's result before it is rounded."""
ARITHMETIC |= {op: partial(_flushing, ARITHMETIC[same]) for op, same in nvvm.GENERIC.items()}

OF_EQUAL_OPERANDS: dict[Op, Callable[..., Facts]] = {
    ir.fmul: lambda x, _: _square(x),
}
