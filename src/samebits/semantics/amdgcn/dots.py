"""The dot products of floats, none of which is an IEEE operation.

On gfx11 and gfx12 the terms are cut to a common grid, added as integers and rounded once, as AMD's
emulator found on hardware. For earlier processors there is only the manuals' pseudocode.
All is computed in f64, where each step is exact.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

from samebits.errors import Unsupported
from samebits.formats import BF16, F16, F32, F64, Format, Rounding
from samebits.semantics.amdgcn import float8
from samebits.semantics.amdgcn.mode import Mode
from samebits.semantics.amdgcn.modifiers import clamped
from samebits.terms import Nans, Term, bv, fp, freedom

# The grid lies this many places below the factors' exponents, and below the largest term.
_PRODUCT_PLACES, _SUM_PLACES = 24, 26
_FINEST_GRID = 2.0**-400
# A factor's NaN becomes one with a payload of the hardware's own.
_NANS = Nans.ARBITRARY

_add = partial(fp.add, F64)
_multiply = partial(fp.mul, F64)


class _Product(NamedTuple):
    value: Term
    unit: Term
    """The product of the factors' powers of two; zero if a factor is."""


def dot2(factor: Format, to: Format, mode: Mode, a: Term, b: Term, c: Term, *, clamp: bool) -> Term:
    """`a` and `b` hold two factors each; `c` and the result are of the format `to`."""
    if to == F16 and mode.saturates:
        raise Unsupported("a dot product to f16 under FP16_OVFL")
    pairs = list(zip(bv.split(a, 16), bv.split(b, 16), strict=True))
    if mode.processor.major < 11:
        total = _as_the_manuals_say(factor, mode, pairs, c)
        limited = clamped(F32, mode, total) if clamp else total
        return mode.disputed("clamp limits a dot product before gfx11", limited, total)
    is_gfx11 = mode.processor.major == 11
    if is_gfx11 and to != F16:
        c = fp.flush(to, c)
    if is_gfx11 and factor == BF16:
        pairs = [(fp.flush(BF16, x), fp.flush(BF16, y)) for x, y in pairs]
    exponents = (factor.min_exponent,) * 2
    products = [_product([fp.convert(factor, F64, x) for x in pair], exponents) for pair in pairs]
    return _measured(to, products, fp.convert(to, F64, c), is_gfx11=is_gfx11)


def dot4(kinds: Sequence[str], mode: Mode, a: Term, b: Term, c: Term) -> Term:
    """Of 8-bit floats, whose two `kinds` are those of `a` and `b`."""
    left, right = (
        [fp.convert(F32, F64, float8.widen(kind, mode, byte)) for byte in bv.split(word, 8)]
        for kind, word in zip(kinds, (a, b), strict=True)
    )
    exponents = [1 - float8.KINDS[kind].bias for kind in kinds]
    products = [_product(pair, exponents) for pair in zip(left, right, strict=True)]
    return _measured(F32, products, fp.convert(F32, F64, c), is_gfx11=False)


def _as_the_manuals_say(
    factor: Format, mode: Mode, pairs: list[tuple[Term, Term]], c: Term
) -> Term:
    mode.assumptions.add("v_dot2 before gfx11 adds in an order that one of AMD's manuals gives")
    # Only the manuals of CDNA 2 and later say what becomes of subnormals.
    flushes = bv.TRUE if mode.processor.cdna >= 2 else freedom.any_bits(1)

    def flushed(format: Format, value: Term) -> Term:
        return bv.select(flushes, fp.flush(format, value), value)

    def widened(value: Term) -> Term:
        return fp.convert(factor, F32, flushed(factor, value))

    low, high = (fp.mul(F32, widened(x), widened(y)) for x, y in pairs)
    add, c = partial(fp.add, F32, nans=_NANS), flushed(F32, c)
    return flushed(F32, freedom.either(add(add(c, low), high), add(add(low, high), c)))


def _number(value: float) -> Term:
    return fp.const(F64, value)


def _power_of(value: Term) -> Term:
    """The largest power of two that is not above its size; zero for zero."""
    return value & F64.infinity


def _product(factors: Sequence[Term], min_exponents: Sequence[int]) -> _Product:
    value = reduce(_multiply, factors)
    powers = (
        bv.umax(_power_of(factor), _number(2.0**least))
        for factor, least in zip(factors, min_exponents, strict=True)
    )
    return _Product(value, bv.select(fp.is_zero(F64, value), _number(0), reduce(_multiply, powers)))


def _grid(powers: Sequence[Term], places: int) -> Term:
    return _multiply(reduce(bv.umax, powers, _number(_FINEST_GRID)), _number(2.0**-places))


def _cut(value: Term, grid: Term, rounding: Rounding = Rounding.DOWN) -> Term:
    return _multiply(fp.round_integral(F64, fp.div(F64, value, grid), rounding), grid)


def _measured(to: Format, products: list[_Product], c: Term, *, is_gfx11: bool) -> Term:
    values = [product.value for product in products]
    product_grid = _grid([product.unit for product in products], _PRODUCT_PLACES)
    if is_gfx11:
        result = _rounded_on_gfx11(to, _sum_on_gfx11(to, values, product_grid, c))
    else:
        total = _sum_on_gfx12(to, values, product_grid, c)
        result = fp.convert(F64, F16 if to == F16 else F32, total)
    # bf16 is the upper half of the f32 result, and there is no -0.
    result = bv.extract(result, result.width - to.bits, to.bits)
    result = bv.select(fp.is_zero(to, result), fp.zero(to), result)
    plain = reduce(_add, values, c)
    return bv.select(fp.is_finite(F64, plain), result, fp.convert(F64, to, plain, nans=_NANS))


def _sum_on_gfx11(to: Format, products: list[Term], product_grid: Term, c: Term) -> Term:
    """A term whose sign is not that of `c`, a zero too, lies one step further from zero."""
    powers = [*map(_power_of, [c, *products]), *[_number(2.0**F16.min_exponent)] * (to == F16)]
    grid = bv.umax(product_grid, _grid(powers, _SUM_PLACES))
    total = _cut(c, grid, Rounding.TOWARD_ZERO)
    for product in products:
        step = bv.select(bv.top_bit(product ^ c), fp.copysign(F64, grid, product), _number(0))
        total = _add(total, _add(_cut(product, grid, Rounding.TOWARD_ZERO), step))
    is_empty = bv.all_of(fp.is_zero(F64, each) for each in (c, *products))
    return bv.select(is_empty, _number(0), total)


def _rounded_on_gfx11(to: Format, total: Term) -> Term:
    if to == F16:
        return fp.convert(F64, F16, total)
    # Tininess is judged after rounding to 24 bits, whatever the exponent.
    is_tiny = fp.lt(F64, fp.absolute(F64, total), _number(2.0**F32.min_exponent * (1 - 2.0**-25)))
    return bv.select(is_tiny, fp.zero(F32), fp.convert(F64, F32, total))


def _sum_on_gfx12(to: Format, products: list[Term], product_grid: Term, c: Term) -> Term:
    """The products are added first. An addend below the grid is dropped, whatever its sign."""
    least = _number(2.0**to.min_exponent)
    grid = bv.umax(product_grid, _grid([_power_of(c), least], _SUM_PLACES))
    total = _cut(reduce(_add, (_cut(product, product_grid) for product in products)), grid)
    is_dropped = fp.lt(F64, fp.absolute(F64, c), grid)
    if to == F16:
        is_dropped &= bv.ugt(grid, least)
    return _add(total, bv.select(is_dropped, _number(0), _cut(c, grid)))
