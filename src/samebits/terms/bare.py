"""Constructors of the bare float operators, which ignore NaN payloads and leave theirs open.

Their results may feed other bare operators, or a NAN node that settles the payload; nothing else
may read their bits. Signs move outward and operations narrow, so equal computations meet.
"""

from functools import partial
from typing import Any

from samebits.formats import BF16, F16, F32, F64, Format, Rounding
from samebits.terms import bv
from samebits.terms.extents import is_exact_product, is_never_subnormal
from samebits.terms.layout import is_widened_bf16 as is_widened_bf16
from samebits.terms.layout import signed_view as signed_view
from samebits.terms.simplify import fixed_bits, fold, significant_width
from samebits.terms.term import FALSE, TRUE, Op, Term, const, in_order

NEAREST = Rounding.NEAREST_EVEN
# The modes under which rounding commutes with negation.
_SYMMETRIC = (NEAREST, Rounding.TOWARD_ZERO, None)
_DEPTH = 40


def holds(wide: Format, narrow: Format) -> bool:
    """Whether every number of `narrow` is one of `wide`."""
    return wide.exponent_bits >= narrow.exponent_bits and wide.precision >= narrow.precision


def with_sign(a: Term, sign: Term) -> Term:
    return bv.concat(bv.trunc(a, a.width - 1), sign)


def negate(a: Term) -> Term:
    return with_sign(a, ~bv.top_bit(a))


def _same_sign_change(old: Term, sign: Term, new: Term) -> Term:
    """Do to the sign of `new` what `sign` does to that of `old`."""
    return negate(new) if sign is ~bv.top_bit(old) else with_sign(new, sign)


def _without_negation(a: Term) -> tuple[bool, Term]:
    sign = bv.top_bit(a)
    if a.op in (Op.CONCAT, Op.CONST) and (sign is TRUE or sign.op is Op.NOT):
        return True, negate(a)
    return False, a


def value_of(fmt: Format, a: Term, depth: int = _DEPTH) -> Term:
    """A term that equals `a`, except that where `a` is a NaN it is any NaN."""
    if a.width != fmt.bits:
        raise TypeError(f"{a!r} is no {fmt}")
    if a.op not in (Op.NAN, Op.SELECT, Op.CONCAT) or depth == 0:
        return a
    return a.remember(fmt.name, lambda: _strip(fmt, a, depth - 1))


def _strip(fmt: Format, a: Term, depth: int) -> Term:
    if a.op is Op.NAN:
        return a.args[0] if a.params[0] == fmt else a
    if a.op is Op.SELECT:
        condition = a.args[0]
        yes, no = (value_of(fmt, arm, depth) for arm in a.args[1:])
        if yes.value is not None and fmt.is_nan(yes.value):
            parts = (condition, *condition.args) if condition.op is Op.AND else (condition,)
            if is_nan(fmt, no, depth) in parts:
                return no
        return bv.select(condition, yes, no)
    if is_widened_bf16(fmt, a):
        return bv.concat(const(0, 16), value_of(BF16, bv.extract(a, 16, 16), depth))
    if view := signed_view(a):
        return _same_sign_change(*view, value_of(fmt, view[0], depth))
    return a


def _widened_from(fmt: Format, a: Term) -> tuple[Format, Term] | None:
    """The narrower value that `a` is, if it is plainly one."""
    if a.op is Op.FCONVERT and a.params[1] == fmt and holds(fmt, a.params[0]):
        return a.params[0], a.args[0]
    if is_widened_bf16(fmt, a):
        return BF16, bv.extract(a, 16, 16)
    if (view := signed_view(a)) and (inner := _widened_from(fmt, view[0])):
        return inner[0], _same_sign_change(*view, inner[1])
    return None


def _all_as(fmt: Format, narrow: Format, operands: tuple[Term, ...]) -> list[Term] | None:
    """The operands in the narrower format, if each is plainly one of its numbers."""
    results = []
    for operand in operands:
        if operand.value is not None:
            bits = narrow.convert(operand.value, fmt)
            if narrow.to_float(bits) != fmt.to_float(operand.value):
                return None
            results.append(const(bits, narrow.bits))
        elif (inner := _widened_from(fmt, operand)) and holds(narrow, inner[0]):
            results.append(convert(inner[0], narrow, inner[1]))
        else:
            return None
    return results


def _narrowest(fmt: Format, *operands: Term) -> tuple[Format, list[Term]]:
    """The operands in the narrowest format that plainly holds them all."""
    values = tuple(value_of(fmt, operand) for operand in operands)
    if any(_widened_from(fmt, value) for value in values):
        for narrow in (F16, BF16, F32):
            if narrow.bits < fmt.bits and (narrowed := _all_as(fmt, narrow, values)):
                return narrow, narrowed
    return fmt, list(values)


def number(fmt: Format, value: float) -> Term:
    return const(fmt.encode(float(value)), fmt.bits)


def add(fmt: Format, a: Term, b: Term, rounding: Rounding = NEAREST) -> Term:
    a, b = in_order(value_of(fmt, a), value_of(fmt, b))
    if b.value == fmt.sign_mask and rounding is not Rounding.DOWN:
        return a
    return fold(Op.FADD, fmt.bits, (a, b), (fmt, rounding))


def _signs_outward(fmt: Format, a: Term, b: Term, rounding: Rounding) -> tuple[bool, Term, Term]:
    a, b = value_of(fmt, a), value_of(fmt, b)
    if rounding not in _SYMMETRIC:
        return False, a, b
    (first, a), (second, b) = _without_negation(a), _without_negation(b)
    return first != second, a, b


def mul(fmt: Format, a: Term, b: Term, rounding: Rounding = NEAREST) -> Term:
    negated, a, b = _signs_outward(fmt, a, b, rounding)
    a, b = in_order(a, b)
    if b.value == fmt.one:
        product = a
    elif b.value == fmt.one + fmt.min_normal:
        product = add(fmt, a, a, rounding)
    else:
        product = fold(Op.FMUL, fmt.bits, (a, b), (fmt, rounding))
    return negate(product) if negated else product


def div(fmt: Format, a: Term, b: Term, rounding: Rounding = NEAREST) -> Term:
    negated, a, b = _signs_outward(fmt, a, b, rounding)
    if b.value and b.value < fmt.infinity and not b.value & fmt.fraction_mask:
        quotient = mul(fmt, a, number(fmt, 1 / fmt.to_float(b.value)), rounding)
    else:
        quotient = fold(Op.FDIV, fmt.bits, (a, b), (fmt, rounding))
    return negate(quotient) if negated else quotient


def fma(fmt: Format, a: Term, b: Term, c: Term, rounding: Rounding = NEAREST) -> Term:
    negated, a, b = _signs_outward(fmt, a, b, NEAREST)
    a, b = in_order(a, b)
    a, c = negate(a) if negated else a, value_of(fmt, c)
    if b.value == fmt.one:
        return add(fmt, a, c, rounding)
    if c.value == fmt.sign_mask and rounding is not Rounding.DOWN:
        return mul(fmt, a, b, rounding)
    if is_exact_product(fmt, a, b):
        return add(fmt, mul(fmt, a, b), c, rounding)
    return fold(Op.FMA, fmt.bits, (a, b, c), (fmt, rounding))


def sqrt(fmt: Format, a: Term, rounding: Rounding = NEAREST) -> Term:
    return fold(Op.FSQRT, fmt.bits, (value_of(fmt, a),), (fmt, rounding))


def rem(fmt: Format, a: Term, b: Term) -> Term:
    narrow, operands = _narrowest(fmt, a, b)
    return convert(narrow, fmt, fold(Op.FREM, narrow.bits, tuple(operands), (narrow,)))


def extremum(op: Op, fmt: Format, a: Term, b: Term) -> Term:
    narrow, (a, b) = _narrowest(fmt, a, b)
    return convert(narrow, fmt, a if a is b else fold(op, narrow.bits, in_order(a, b), (narrow,)))


def round_integral(fmt: Format, a: Term, rounding: Rounding | None) -> Term:
    narrow, (a,) = _narrowest(fmt, a)
    if not (a.op in (Op.FROUND, Op.FROM_INT) and a.params[0] == narrow):
        a = fold(Op.FROUND, narrow.bits, (a,), (narrow, rounding))
    return convert(narrow, fmt, a)


def convert(source: Format, to: Format, a: Term, rounding: Rounding = NEAREST) -> Term:
    source, (a,) = _narrowest(source, a) if source != to else (source, [value_of(source, a)])
    if source == to:
        return a
    if (source, to) == (BF16, F32):
        return bv.concat(const(0, 16), a)
    if holds(to, source):
        rounding = NEAREST
    if rounding in _SYMMETRIC and (view := signed_view(a)):
        return _same_sign_change(*view, convert(source, to, view[0], rounding))
    if holds(source, to) and (once := _rounded_once(source, to, a, rounding)) is not None:
        return once
    return fold(Op.FCONVERT, to.bits, (a,), (source, to, rounding))


def _rounded_once(wide: Format, narrow: Format, a: Term, rounding: Rounding) -> Term | None:
    """The narrow operation, where rounding `a` twice gives the same as rounding it once."""
    if a.op is Op.FROM_INT and a.args[0].width - a.params[1] <= wide.precision:
        return from_int(narrow, a.args[0], a.params[1], rounding)
    # Figueroa's theorem: the wide format has more than twice the precision, plus one bit.
    basic = a.op in (Op.FADD, Op.FMUL, Op.FDIV, Op.FSQRT) and a.params == (wide, rounding)
    if basic and (operands := _all_as(wide, narrow, a.args)):
        return rebuild(a.op, narrow.bits, (narrow, rounding), operands)
    return None


def from_int(fmt: Format, a: Term, signed: bool, rounding: Rounding = NEAREST) -> Term:
    if signed and a.op is Op.SEXT:
        a = a.args[0]
    if (used := significant_width(a)) < a.width:
        a, signed = bv.trunc(a, used), False
    if a.width - signed <= fmt.precision:
        rounding = NEAREST
    return fold(Op.FROM_INT, fmt.bits, (a,), (fmt, signed, rounding))


def to_int(fmt: Format, a: Term, width: int, signed: bool) -> Term:
    fmt, (a,) = _narrowest(fmt, a)
    if a.op is Op.FROUND and a.params == (fmt, Rounding.TOWARD_ZERO):
        a = a.args[0]
    return fold(Op.TO_INT, width, (a,), (fmt, signed))


def less(fmt: Format, a: Term, b: Term) -> Term:
    fmt, (a, b) = _narrowest(fmt, a, b)
    if b.value == fmt.min_normal and bv.top_bit(a) is FALSE and is_never_subnormal(fmt, a):
        view = signed_view(a)
        return equal(fmt, view[0] if view else a, const(0, fmt.bits))
    return FALSE if a is b else fold(Op.FLT, 1, (a, b), (fmt,))


def equal(fmt: Format, a: Term, b: Term) -> Term:
    fmt, (a, b) = _narrowest(fmt, a, b)
    if b.value == fmt.sign_mask:
        b = const(0, fmt.bits)
    return ~is_nan(fmt, a) if a is b else fold(Op.FEQ, 1, in_order(a, b), (fmt,))


def is_nan(fmt: Format, a: Term, depth: int = _DEPTH) -> Term:
    while True:
        a = value_of(fmt, a, depth)
        if view := signed_view(a):
            a = view[0]
        elif is_widened_bf16(fmt, a):
            fmt, a = BF16, bv.extract(a, 16, 16)
        elif (a.op is Op.FCONVERT and a.params[1] == fmt) or (
            a.op is Op.FROUND and a.params[0] == fmt
        ):
            fmt, a = a.params[0], a.args[0]
        elif (a.op is Op.FROM_INT and a.params[0] == fmt) or fixed_bits(a)[0] & fmt.infinity:
            return FALSE
        elif a.op is Op.SELECT and depth:
            return a.remember(("nan", fmt.name), partial(_picks_nan, fmt, a, depth - 1))
        else:
            # Remembered, so that what is learnt about the test lives as long as the value.
            return a.remember(("is nan", fmt.name), partial(fold, Op.IS_NAN, 1, (a,), (fmt,)))


def excluded_nans(condition: Term, depth: int = _DEPTH) -> list[Term]:
    """NaN tests that fail where the condition holds, as no NaN passes an ordered comparison."""
    parts = condition.args if condition.op is Op.AND else (condition,)
    compares = (part for part in parts if part.op in (Op.FLT, Op.FEQ))
    return [is_nan(each.params[0], x, depth) for each in compares for x in each.args]


def _picks_nan(fmt: Format, a: Term, depth: int) -> Term:
    condition = a.args[0]
    yes, no = (is_nan(fmt, arm, depth) for arm in a.args[1:])
    if yes is no or (yes is FALSE and no in excluded_nans(condition, depth)):
        return no
    return fold(Op.IS_NAN, 1, (a,), (fmt,))


def sign(fmt: Format, a: Term) -> Term:
    fmt, (a,) = _narrowest(fmt, a)
    return fold(Op.FSIGN, 1, (a,), (fmt,))


def libm(name: str, *operands: Term) -> Term:
    return fold(Op.LIBM, 64, tuple(value_of(F64, operand) for operand in operands), (F64, name))


def rebuild(op: Op, width: int, params: tuple[Any, ...], args: list[Term]) -> Term:
    """A bare operator on other operands."""
    fmt, a = params[0], args[0]
    match op:
        case Op.FADD | Op.FMUL | Op.FDIV:
            return {Op.FADD: add, Op.FMUL: mul, Op.FDIV: div}[op](fmt, a, args[1], params[1])
        case Op.FMA:
            return fma(fmt, a, args[1], args[2], params[1])
        case Op.FSQRT:
            return sqrt(fmt, a, params[1])
        case Op.FREM:
            return rem(fmt, *args)
        case Op.FMIN | Op.FMAX:
            return extremum(op, fmt, *args)
        case Op.FROUND:
            return round_integral(fmt, a, params[1])
        case Op.FCONVERT:
            return convert(fmt, params[1], a, params[2])
        case Op.FROM_INT:
            return from_int(fmt, a, *params[1:])
        case Op.TO_INT:
            return to_int(fmt, a, width, params[1])
        case Op.FLT:
            return less(fmt, *args)
        case Op.FEQ:
            return equal(fmt, *args)
        case Op.IS_NAN:
            return is_nan(fmt, a)
        case Op.FSIGN:
            return sign(fmt, a)
        case Op.LIBM:
            return libm(params[1], *args)
    raise ValueError(f"{op.name} is no bare float operator")
