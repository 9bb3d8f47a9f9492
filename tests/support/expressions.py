"""Seeded random terms, each with its values by Python's integers or by MPFR.

A generator returns the inputs, all the terms (the inputs first), and rows of their values.
"""

from samebits.terms import bv, fp, substitute
from support import mpfr
from support.engines import FORMATS, ROUNDINGS

_ROWS = 12


def _signed(x, width):
    return x - (x >> width - 1 << width)


def _quotient(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


_BINARY = [
    (lambda a, b: a & b, lambda x, y, w: x & y),
    (lambda a, b: a | b, lambda x, y, w: x | y),
    (lambda a, b: a ^ ~b, lambda x, y, w: x ^ ~y),
    (lambda a, b: a + b, lambda x, y, w: x + y),
    (lambda a, b: a - b, lambda x, y, w: x - y),
    (lambda a, b: a * b, lambda x, y, w: x * y),
    (bv.udiv, lambda x, y, w: x // y if y else -1),
    (bv.urem, lambda x, y, w: x % y if y else x),
    (lambda a, b: bv.sdiv(a, b | 1), lambda x, y, w: _quotient(_signed(x, w), _signed(y | 1, w))),
    (bv.shl, lambda x, y, w: x << min(y, w)),
    (bv.lshr, lambda x, y, w: x >> y),
    (bv.ashr, lambda x, y, w: _signed(x, w) >> y),
    (bv.smin, lambda x, y, w: min(_signed(x, w), _signed(y, w))),
    (bv.umax, lambda x, y, w: max(x, y)),
    (bv.eq, lambda x, y, w: x == y),
    (bv.ult, lambda x, y, w: x < y),
    (bv.sge, lambda x, y, w: _signed(x, w) >= _signed(y, w)),
    (lambda a, b: bv.mul_high(a, b, True), lambda x, y, w: _signed(x, w) * _signed(y, w) >> w),
    (lambda a, b: bv.funnel_left(a, b, 5), lambda x, y, w: (x << w | y) << 5 % w >> w),
    (lambda a, b: bv.clz(a), lambda x, y, w: w - x.bit_length()),
    (lambda a, b: bv.ctz(a), lambda x, y, w: (x & -x).bit_length() - 1 if x else w),
]
_WIDTHS = (1, 5, 8, 16, 16, 32, 32, 64)


def random_integers(rng, size=25):
    inputs = [bv.var(f"x{index}", width) for index, width in enumerate((16, 16, 32, 64, 1))]
    pool = [
        (x, [rng.choice([0, -1, 3, rng.getrandbits(64)]) % 2**x.width for _ in range(_ROWS)])
        for x in inputs
    ]

    def operand(width):
        if rng.random() < 0.3:
            run = (1 << rng.randint(0, width)) - 1 << rng.choice([0, 0, 8, 15, 16])
            value = rng.choice([run, ~run, 1, 2, 8, 16, width // 2]) % 2**width
            return bv.const(value, width), [value] * _ROWS
        term, values = rng.choice(pool[-6:] if rng.random() < 0.6 else pool)
        if term.width > width:
            low = rng.choice([0, term.width - width, rng.randint(0, term.width - width)])
            return bv.extract(term, low, width), [(x >> low) % 2**width for x in values]
        signed = rng.random() < 0.3
        values = [_signed(x, term.width) % 2**width if signed else x for x in values]
        return bv.resize(term, width, signed), values

    for _ in range(size):
        width, kind = rng.choice(_WIDTHS), rng.random()
        (a, xs), (b, ys) = operand(width), operand(width)
        if kind < 0.2:
            condition, truths = operand(1)
            term = bv.select(condition, a, b)
            values = [x if truth else y for truth, x, y in zip(truths, xs, ys, strict=True)]
        elif kind < 0.35 and width < 64:
            term, values = bv.concat(a, b), [x | y << width for x, y in zip(xs, ys, strict=True)]
        else:
            build, compute = rng.choice(_BINARY[:4] if kind < 0.6 else _BINARY)
            term, values = build(a, b), [compute(x, y, width) for x, y in zip(xs, ys, strict=True)]
        pool.append((term, [value % 2**term.width for value in values]))
    return (
        inputs,
        [term for term, _ in pool],
        [list(row) for row in zip(*(v for _, v in pool), strict=True)],
    )


def _float_operation(rng, name):
    """A builder of terms and its oracle, both of three operands, and the result's format."""
    fmt, mode, to = (
        FORMATS[name],
        rng.choice(["rn"] * 5 + list(ROUNDINGS)),
        rng.choice(list(FORMATS)),
    )
    rounding, sign = ROUNDINGS[mode], mpfr.sign_bit(name)

    def basic(operation, arity):
        return (
            lambda *xs: getattr(fp, operation)(fmt, *xs[:arity], rounding),
            lambda *xs: mpfr.compute(operation, name, *xs[:arity], rounding=mode),
        )

    def value(x):
        return mpfr.to_float(name, x)

    if rng.random() < 0.25:
        return (
            lambda a, *_: fp.convert(fmt, FORMATS[to], a, rounding),
            lambda x, *_: mpfr.convert(name, to, x, mode),
            to,
        )
    operations = [
        *map(
            basic,
            ("add", "sub", "mul", "mul", "div", "fma", "fma", "sqrt"),
            (2, 2, 2, 2, 2, 3, 3, 1),
        ),
        (lambda a, *_: fp.neg(fmt, a), lambda x, *_: x ^ sign),
        (lambda a, *_: fp.absolute(fmt, a), lambda x, *_: x & ~sign),
        (lambda a, *_: fp.flush(fmt, a), lambda x, *_: mpfr.flush(name, x)),
        (
            lambda a, b, c: bv.select(fp.is_subnormal(fmt, a), b, c),
            lambda x, y, z: y if mpfr.is_subnormal(name, x) else z,
        ),
        (
            lambda a, *_: fp.round_half_away(fmt, a),
            lambda x, *_: mpfr.compute("rint_round", name, x),
        ),
        (
            lambda a, b, _: fp.minimum_number(fmt, a, b),
            lambda x, y, _: mpfr.compute("minnum", name, x, y),
        ),
        (
            lambda a, b, c: bv.select(fp.le(fmt, a, b), c, a),
            lambda x, y, z: z if value(x) <= value(y) else x,
        ),
        (
            lambda a, b, c: bv.select(fp.is_nan(fmt, a), b, c),
            lambda x, y, z: y if mpfr.is_nan(name, x) else z,
        ),
    ]
    return *rng.choice(operations), name


def random_floats(rng, size=14):
    """Also returns each term's format, before the rows."""
    narrow = rng.choice(["f16", "bf16", "f32"])
    inputs = [bv.var(f"x{index}", FORMATS[narrow].bits) for index in range(3)]
    columns = mpfr.operands(narrow, 2, _ROWS, rng.getrandbits(16))
    pool = [
        (
            x,
            narrow,
            [
                rng.choice([int(v)] * 3 + [rng.choice(mpfr.specials(narrow))])
                for v in column[-_ROWS:]
            ],
        )
        for x, column in zip(inputs, [*columns, columns[0][::-1]], strict=True)
    ]

    def operand(name):
        if rng.random() < 0.2:
            bits = mpfr.from_value(
                name, rng.choice([0.0, -0.0, 1, -1, 2, 0.25, 3, 0.1, 2.0**-14, 2.0**100])
            )
            return bv.const(bits, FORMATS[name].bits), [bits] * _ROWS
        term, own, values = rng.choice(pool[-3:] if rng.random() < 0.4 else pool)
        if own == name:
            return term, values
        return fp.convert(FORMATS[own], FORMATS[name], term), [
            mpfr.convert(own, name, x) for x in values
        ]

    for _ in range(size):
        name = rng.choice([narrow, "f32", pool[-1][1], pool[-1][1]])
        build, compute, result = _float_operation(rng, name)
        terms, values = zip(*(operand(name) for _ in range(3)), strict=True)
        # As the lifters do it: on registers first, and on the operands by substitution.
        registers = [bv.var(f"r{index}", terms[0].width) for index in range(3)]
        late = substitute([build(*registers)], dict(zip(registers, terms, strict=True)))[0]
        pool.append((rng.choice([late, build(*terms)]), result, list(map(compute, *values))))
    terms, names, values = zip(*pool, strict=True)
    return inputs, list(terms), names, [list(row) for row in zip(*values, strict=True)]
