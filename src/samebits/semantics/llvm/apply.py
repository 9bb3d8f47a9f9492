"""One operation on one lane: its meaning, wrapped in poison, flags and denormal modes."""

from collections.abc import Sequence
from dataclasses import replace

from samebits.errors import Unsupported
from samebits.formats import Flush, Format, Rounding
from samebits.semantics.llvm import rewrites
from samebits.semantics.llvm.table import (
    MEANINGS,
    Applied,
    Operand,
    Outcome,
    Product,
    Rewrites,
    Site,
)
from samebits.terms import Term, bv, fp, freedom

NEVER_FUSED = "never fused"
"""As the predicate of `llvm.fmuladd`, it leaves only the form that rounds twice."""

_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_CAN_ROUND_TO_NORMAL = ("fmul", "fdiv", "llvm.fma", "fptrunc", "llvm.fptrunc.round")
_REDUCTIONS = {name: name for name in ("add", "mul", "and", "or", "xor", "fadd", "fmul")} | {
    **{name: f"llvm.{name}" for name in ("smax", "smin", "umax", "umin")},
    **{f"f{name}": f"llvm.{name}num" for name in ("max", "min")},
    **{f"f{name}": f"llvm.{name}" for name in ("maximum", "minimum")},
}


def apply(site: Site, operands: Sequence[Operand]) -> Applied:
    """The result's one or two fields, and when computing them is undefined behaviour."""
    if site.name == "llvm.fmuladd":
        return Applied((_multiply_add(site, operands),))
    if site.name not in MEANINGS:
        raise Unsupported(f"{site.name} is not modelled")
    meaning = MEANINGS[site.name]
    poison = bv.any_of(operand.poison for operand in operands)
    values = []
    for type, operand in zip(site.operands, operands, strict=True):
        value = operand.bits
        if format := type.format:
            poison |= _is_excluded(site, format, value)
            if meaning.is_math:
                value = _flush(format, value, site.environment.mode(format).input)
            if meaning.reads_zero_sign and "nsz" in site.flags:
                value = freedom.either_zero_sign(format, value)
        values.append(value)

    outcome = meaning.compute(site, *values)
    if isinstance(outcome, Term):
        outcome = Outcome(outcome)
    results = [outcome.bits] if outcome.second is None else [outcome.bits, outcome.second]
    if others := rewrites.alternatives(site, operands, values):
        results[0] = freedom.either(results[0], *others)
    poison |= outcome.poison
    if site.rewrites is Rewrites.ANY and rewrites.is_unbounded(site, operands):
        poison = bv.TRUE

    product = rewrites.product_of(site, operands, values)
    fields = []
    for type, bits in zip(site.result.fields or (site.result,), results, strict=True):
        if type.format and meaning.is_math:
            bits = _flush_result(site, type.format, bits, values)
        fields.append(_finish(site, type.format, Operand(bits, poison, site, product)))
    undefined = outcome.undefined
    if site.name in _DIVISIONS:
        undefined |= operands[1].poison
    return Applied(tuple(fields), undefined)


def select(site: Site, condition: Operand, if_true: Operand, if_false: Operand) -> Operand:
    """Only the operand that is chosen can make poison."""
    bits = bv.select(condition.bits, if_true.bits, if_false.bits)
    poison = condition.poison | bv.select(condition.bits, if_true.poison, if_false.poison)
    product = None
    if site.result.format and (if_true.product or if_false.product):
        arms = zip(as_product(site, if_true), as_product(site, if_false), strict=True)
        product = Product(*(bv.select(condition.bits, yes, no) for yes, no in arms))
    return _finish(site, site.result.format, Operand(bits, poison, product=product))


def as_product(site: Site, lane: Operand) -> Product:
    """Its factors. Any other float is itself, as an addition reads it, times one."""
    format = site.result.format
    assert format is not None
    value = _flush(format, lane.bits, site.environment.mode(format).input)
    return lane.product or Product(value, fp.const(format, 1))


def with_flags(
    site: Site, operands: Sequence[Operand], bits: Term, poison: Term = bv.FALSE
) -> Operand:
    """A result that has its meaning elsewhere, under its operands' poison and the site's flags."""
    for type, operand in zip(site.operands, operands, strict=False):
        poison |= operand.poison
        if type.format:
            poison |= _is_excluded(site, type.format, operand.bits)
    return _finish(site, site.result.format, Operand(bits, poison))


def freeze(operand: Operand) -> Operand:
    """Poison becomes any value: by default the one that its bits had, as on a real machine."""
    if operand.poison is bv.FALSE:
        return Operand(operand.bits)
    changed = operand.bits ^ freedom.any_bits(operand.bits.width)
    return Operand(bv.select(operand.poison, changed, operand.bits))


def reduce(site: Site, operands: Sequence[Operand]) -> Operand:
    """`llvm.vector.reduce.*`, from left to right; a start value comes first in `operands`."""
    name = _REDUCTIONS.get(site.name.removeprefix("llvm.vector.reduce."))
    if name is None:
        raise Unsupported(f"{site.name} is not modelled")
    step = replace(site, name=name, operands=(site.result, site.result))
    result = operands[0]
    for operand in operands[1:]:
        (result,) = apply(step, (result, operand)).fields
    return result


def _multiply_add(site: Site, operands: Sequence[Operand]) -> Operand:
    apart = _unfused(site, operands)
    if site.predicate == NEVER_FUSED:
        return apart
    (fused,) = apply(replace(site, name="llvm.fma"), operands).fields
    is_apart = freedom.any_bits(1)
    return Operand(
        bv.select(is_apart, apart.bits, fused.bits),
        bv.select(is_apart, apart.poison, fused.poison),
        site,
    )


def _unfused(site: Site, operands: Sequence[Operand]) -> Operand:
    pair = replace(site, operands=site.operands[:2])
    (product,) = apply(replace(pair, name="fmul"), operands[:2]).fields
    addends = (Operand(product.bits, product.poison), operands[2])
    return apply(replace(pair, name="fadd"), addends).fields[0]


def _finish(site: Site, format: Format | None, result: Operand) -> Operand:
    if format is None:
        return result
    poison = result.poison | _is_excluded(site, format, result.bits)
    bits = freedom.either_zero_sign(format, result.bits) if "nsz" in site.flags else result.bits
    return result._replace(bits=bits, poison=poison)


def _is_excluded(site: Site, format: Format, value: Term) -> Term:
    tests = (("nnan", fp.is_nan), ("ninf", fp.is_inf))
    return bv.any_of(test(format, value) for flag, test in tests if flag in site.flags)


def _flush(format: Format, value: Term, mode: Flush) -> Term:
    if mode is Flush.PRESERVE_SIGN:
        return fp.flush(format, value)
    if mode is Flush.POSITIVE_ZERO:
        return bv.select(fp.is_subnormal(format, value), fp.zero(format), value)
    if mode is Flush.DYNAMIC:
        fixed = (Flush.PRESERVE_SIGN, Flush.POSITIVE_ZERO)
        return freedom.either(value, *(_flush(format, value, each) for each in fixed))
    return value


def _flush_result(site: Site, format: Format, value: Term, operands: Sequence[Term]) -> Term:
    """Any result may be flushed, and by default is; a canonical one must be.

    The LangRef leaves open whether one that rounds up to the smallest normal counts as subnormal.
    """
    mode = site.environment.mode(format).output
    flushed = _flush(format, value, mode)
    is_sure = site.name == "llvm.canonicalize" or format in site.sure_flushes
    if is_sure or mode in (Flush.IEEE, Flush.DYNAMIC):
        return flushed
    result = freedom.either(flushed, value)
    if site.name not in _CAN_ROUND_TO_NORMAL or site.ulps or site.rounding is Rounding.TOWARD_ZERO:
        return result
    truncated = MEANINGS[site.name].compute(replace(site, rounding=Rounding.TOWARD_ZERO), *operands)
    assert isinstance(truncated, Term)
    early = freedom.either(result, _flush(format, truncated, mode))
    return bv.select(fp.is_subnormal(format, truncated), early, result)
