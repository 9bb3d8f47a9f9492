"""Inputs aimed at where floating point goes wrong: edges, ties, cancellation, the range's ends.

The random ones are terms of a counter, so that a sweep can make billions of them in place.
"""

import itertools
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from samebits.evaluate import Bits, dtype_of, evaluate
from samebits.formats import FORMATS, Format
from samebits.terms import Op, Term, bv, fp, walk

# A float's format, or an integer's width.
Kind: TypeAlias = Format | int


def _width(kind: Kind) -> int:
    return kind if isinstance(kind, int) else kind.bits


def _scramble(x: Term) -> Term:
    for factor in (0x9E3779B1, 0x85EBCA77):
        x = (x ^ x >> 16) * factor
    return x ^ x >> 15


def noise(counter: Term, salt: Term | int, width: int) -> Term:
    """Bits that look random, and differ from salt to salt."""
    start = bv.const(0, 32) + salt
    words = [
        _scramble(counter ^ _scramble(start * 64 + word + 1)) for word in range(-(-width // 32))
    ]
    return bv.trunc(bv.concat(*words), width)


def _field(bits: Term, low: int, width: int) -> Term:
    return bv.zext(bv.extract(bits, low, width), 32)


def _one_of(selector: Term, *options: Term) -> Term:
    """One of two, four or eight options, by the low bits of the selector."""
    for index in range(len(options).bit_length() - 1):
        pairs = zip(options[::2], options[1::2], strict=True)
        options = tuple(bv.select(bv.bit(selector, index), odd, even) for even, odd in pairs)
    return options[0]


def _nudged(value: Term, dice: Term) -> Term:
    return _one_of(dice, value, value, value + 1, value - 1)


def _exponent(fmt: Format, row: Term, dice: Term) -> Term:
    """An exponent field near one that the whole row shares, so that its operands interact."""
    top = 2 * fmt.bias
    anywhere = _field(row, 8, fmt.exponent_bits)
    # Around the ends of f16's range, and the limits of the integer types.
    modest = _field(row, 8, 7) + (fmt.bias - 60) if fmt.bias > 60 else anywhere
    fixed = [bv.const(field, 32) for field in (fmt.bias, fmt.bias, 0, top, fmt.bias // 2)]
    centre = _one_of(row, *fixed, anywhere, modest, modest)
    reach = (2 * fmt.precision).bit_length()
    spreads = [_field(dice, 2, bits) - (1 << bits - 1) for bits in (1, 2, 3, reach + 1)]
    return bv.smin(bv.smax(centre + _one_of(dice, *spreads), 0), top)


def aimed(kind: Kind, counter: Term, salt: Term | int, earlier: Sequence[Term]) -> Term:
    """One operand for each value of the counter. `earlier` are the last two of the same kind."""
    width = _width(kind)
    bits, dice = noise(counter, 2 * salt + 1, width), noise(counter, 2 * salt + 2, 32)
    if width == 1:
        return bits
    places = _field(dice, 12, 8) * (width if isinstance(kind, int) else kind.precision) >> 8
    if isinstance(kind, int):
        small = bits >> places
        shaped = _one_of(dice, small, -small, bits << places, small << _field(dice, 20, 3))
        return bv.select(bv.eq(_field(dice, 4, 2), 0), bits, _nudged(shaped, dice >> 2))
    exponent = _exponent(kind, noise(counter, 0, 32), dice)
    near = bv.insert(bits, kind.fraction_bits, bv.trunc(exponent, kind.exponent_bits))
    # A short fraction makes exact ties, here or in a narrower format; a nudge makes near misses.
    short = _nudged(near >> places << places, dice >> 20)
    opposite = cancels = breaks_tie = near
    if earlier:
        opposite = _nudged(fp.copysign(kind, earlier[-1], bits), dice >> 20)
    if len(earlier) == 2:
        product = fp.mul(kind, earlier[0], earlier[1])
        cancels = _nudged(fp.neg(kind, product), dice >> 20)
        # An addend from just below the product's last place to far below it.
        drop = bv.resize(_field(dice, 12, 6), width) << kind.fraction_bits
        size = fp.absolute(kind, product) & kind.infinity
        lower = bv.select(bv.ult(drop, size), size - drop, bv.const(0, width))
        breaks_tie = lower | short & ~kind.infinity
    return _one_of(dice >> 24, bits, near, near, short, short, opposite, cancels, breaks_tie)


def aimed_row(kinds: Sequence[Kind], counter: Term) -> list[Term]:
    row: list[Term] = []
    for index, kind in enumerate(kinds):
        earlier = [term for term, other in zip(row, kinds, strict=False) if other == kind]
        row.append(aimed(kind, counter, index, earlier[-2:]))
    return row


@lru_cache(maxsize=256)
def edges(kind: Kind) -> tuple[int, ...]:
    """Values worth trying in every operand, the most important first."""
    width = _width(kind)
    if isinstance(kind, int):
        powers = [(1 << n) + step for n in range(width - 1, 0, -1) for step in (0, -1, 1)]
        values = [sign * value for value in (0, 1, *powers) for sign in (1, -1)]
        return tuple(dict.fromkeys(value % (1 << width) for value in values))
    sizes = [0, kind.one, kind.infinity, kind.quiet_nan | 5, 1, kind.infinity + 1, kind.max_finite]
    sizes += [kind.min_normal, kind.min_normal - 1, kind.one + 1, kind.one - 1, kind.magnitude_mask]
    numbers = [0.5, 1.5, 2, 2.5, 3, *(2.0**n for n in (7, 8, 15, 16, 31, 32, 63, 64))]
    for other in FORMATS:
        tiny, largest = other.to_float(1), other.to_float(other.max_finite)
        numbers += [tiny / 2, tiny, 1.5 * tiny, 2.0**other.min_exponent, 2.0**other.fraction_bits]
        numbers += [
            1 + 2.0**-other.precision,
            largest,
            largest + 2.0 ** (other.bias - other.precision),
        ]
    sizes += [max(kind.encode(float(n)) + step, 0) for step in (0, -1, 1) for n in numbers]
    sizes += [kind.quiet_nan, kind.infinity | kind.quiet_bit >> 1]
    return tuple(dict.fromkeys(size | sign for size in sizes for sign in (0, kind.sign_mask)))


@lru_cache(maxsize=64)
def _columns(kinds: tuple[Kind, ...], count: int) -> list[Bits]:
    """A quarter are all combinations of the first edges; elsewhere, some operands are edges."""
    rng = np.random.default_rng(0)
    counter, salt = bv.var("counter", 32), bv.var("salt", 32)
    several = [len(edges(kind)) > 2 for kind in kinds]
    each = int((count // 4 >> several.count(False)) ** (1 / max(1, sum(several))))
    columns: list[Bits] = []
    stride, rows = 1, np.arange(count, dtype=np.uint32)
    for index, kind in enumerate(kinds):
        same = [column for column, other in zip(columns, kinds, strict=False) if other == kind][-2:]
        earlier = {bv.var(f"earlier {n}", _width(kind)): column for n, column in enumerate(same)}
        term = aimed(kind, counter, salt, list(earlier))
        (column,) = evaluate([term], {counter: rows, salt: index, **earlier})
        pool = np.array(edges(kind), np.uint64).astype(dtype_of(term.width))
        ranks = (len(pool) * rng.random(count) ** 3).astype(int)
        share = np.where(rows < count // 2, 0.6, 0.05 / len(kinds))
        column = np.where(rng.random(count) < share, pool[ranks], column)
        if each > 1:
            used = min(len(pool), max(each, 2) if several[index] else 2)
            column[: count // 4] = pool[rows[: count // 4] // stride % used]
            stride *= used
        columns.append(column)
    return columns


def columns(kinds: Sequence[Kind], count: int, near: Iterable[Term] = ()) -> list[Bits]:
    """`count` values for each kind, the same every time. Some are next to the given constants."""
    result = [column.copy() for column in _columns(tuple(kinds), count)]
    rng = np.random.default_rng(1)
    constants = list(near)
    for kind, column in zip(kinds, result, strict=True):
        width = _width(kind)
        values = [term.value or 0 for term in constants if term.width == width > 1]
        shifted = itertools.product(values, (0, 1, -1), (0, 1 << width - 1))
        if pool := [(value + step ^ sign) % (1 << width) for value, step, sign in shifted]:
            rows = rng.integers(count // 4, count, count // 16)
            column[rows] = rng.choice(np.array(pool, column.dtype), len(rows))
    return result


def picks(count: int, size: int, rng: np.random.Generator) -> Bits:
    """Values below `count`, for a pick. The ends of an interval are in the middle of its range."""
    width = (count - 1).bit_length()
    values = rng.integers(count, size=size, dtype=np.uint64)
    if count > 16:
        small = values >> rng.integers(width, size=size, dtype=np.uint64)
        ends = np.array([0, count // 2, count - 1], np.uint64)[rng.integers(3, size=size)]
        values = np.choose(rng.integers(3, size=size), [values, small, ends])
    return values.astype(dtype_of(width))


def ordinary(
    inputs: Sequence[Term], formats: Mapping[Term, Format | None], count: int
) -> list[dict[Term, int]]:
    """Points at which nothing special happens: floats between 1 and 3, and small integers."""
    rng = random.Random(0)

    def column(term: Term) -> list[int]:
        if fmt := formats.get(term):
            return [fmt.encode(rng.uniform(1.2, 3)) for _ in range(count)]
        return [rng.randint(2, 4) * (term.width > 2) for _ in range(count)]

    values = {term: column(term) for term in inputs}
    return [{term: values[term][row] for term in inputs} for row in range(count)]


def formats_by_use(roots: Iterable[Term]) -> dict[Term, Format]:
    """The format in which each variable is read as a float, if it is."""
    floats = (term for term in walk(roots) if Op.SEXT < term.op != Op.FROM_INT)
    return {
        arg: term.params[0]
        for term in floats
        for arg in term.args
        if arg.op is Op.VAR and arg.width == term.params[0].bits
    }


def simpler(kind: Kind, bits: int) -> list[int]:
    """Values that a reader would take in more easily than `bits`, the plainest first."""
    width = _width(kind)
    if isinstance(kind, int):
        plain = [0, 1, *(bits & ((1 << n) - 1) for n in range(2, width, 4))]
        return [value for value in dict.fromkeys(plain) if value < bits]
    plain = [kind.encode(value) for value in (0.0, 1.0, -0.0, -1.0, 2.0, 3.0, math.inf, math.nan)]
    if bits in plain:
        return plain[: plain.index(bits)]
    step = max(1, kind.fraction_bits // 8)
    shorter = [bits >> n << n for n in range(kind.fraction_bits, 0, -step)]
    reshaped = [bits & kind.magnitude_mask, bits & ~kind.infinity | kind.one, *shorter]
    return [value for value in dict.fromkeys([*plain, *reshaped]) if value != bits]
