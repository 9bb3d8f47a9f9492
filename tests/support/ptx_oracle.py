"""What PTX instructions compute, from MPFR, ml_dtypes and the manual's pseudocode in plain ints.

`expected(mnemonic, operands)` shares nothing with the model. It gives one result per destination;
a floating-point lane that is any NaN is `mpfr.nan`, and -0 is cleared by `.sat` and `.relu`.
"""

import bisect
import math
import operator
import re

import ml_dtypes
import numpy as np

from support import mpfr

ROUNDINGS = {"rn": "rn", "rz": "rz", "rm": "rd", "rp": "ru"}
MINIFLOATS = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
}
BOOLEANS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
TYPE = re.compile(r"(?:[bsuf]|bf|tf)(?:2|4|8|16|32|64)(?:x2)?|pred|u?e\dm\dx2")


def size(type):
    return 1 if type == "pred" else int(re.search(r"\d+", type)[0])


def is_float(type):
    return type.removesuffix("x2") in mpfr.FORMATS


def number(type, bits):
    bits %= 1 << size(type)
    return bits - (1 << size(type)) if type[0] == "s" and bits >> size(type) - 1 else bits


def saturate(type, value):
    least = -(1 << size(type) - 1) if type[0] == "s" else 0
    return min(max(value, least), least + (1 << size(type)) - 1)


def pieces(bits, width, count):
    return [bits >> width * n & (1 << width) - 1 for n in range(count)]


def joined(parts, width):
    return sum(part % (1 << width) << width * n for n, part in enumerate(parts))


def expected(mnemonic, operands):
    op, *words = mnemonic.split(".")
    types = [word for word in words if TYPE.fullmatch(word)]
    mods = [word for word in words if word not in types]
    if op == "cvt":
        return (convert(mods, *types[:2], *operands),)
    if op in ("set", "setp"):
        return comparison(op, mods, types, *operands)
    if op == "selp":
        return (operands[0] if operands[2] else operands[1],)
    if op == "slct":
        return (operands[0] if holds("ge", mods, types[1], operands[2], 0) else operands[1],)
    if types[0].endswith("x2"):
        width = size(types[0])
        rows = zip(*(pieces(each, width, 2) for each in operands), strict=True)
        return (joined([expected(mnemonic[:-2], row)[0] for row in rows], width),)
    if is_float(types[0]):
        return (floating(op, mods, types, *operands),)
    result = (video if op[0] == "v" else integer)(op, mods, types, *operands)
    return result if isinstance(result, tuple) else (result,)


def rounding(mods):
    return next((ROUNDINGS[word[:2]] for word in mods if word[:2] in ROUNDINGS), "rn")


def clamp(mods, fmt, bits):
    value = mpfr.to_float(fmt, bits)
    if "sat" in mods:
        return mpfr.from_value(fmt, min(value, 1.0)) if value > 0 else 0
    return 0 if "relu" in mods and value <= 0 else bits


def floating(op, mods, types, *operands):
    fmt = types[0]
    sign = mpfr.sign_bit(fmt)
    if len(types) == 2:
        operands = [*(mpfr.convert(types[1], fmt, each) for each in operands[:-1]), operands[-1]]
    if "ftz" in mods:
        operands = [mpfr.flush(fmt, each) for each in operands]
    a = operands[0]
    if op == "testp":
        value, tiny = mpfr.to_float(fmt, a), mpfr.is_subnormal(fmt, a)
        kinds = {"finite": math.isfinite(value), "infinite": math.isinf(value), "subnormal": tiny}
        kinds |= {"number": value == value, "notanumber": value != value}
        return int(kinds.get(mods[0], math.isfinite(value) and not tiny))
    if op == "copysign":
        return a & sign | operands[1] & ~sign
    if op in ("abs", "neg"):
        return a & ~sign if op == "abs" else a ^ sign
    if op in ("min", "max"):
        values = [each & ~sign if "abs" in mods else each for each in operands]
        numbers = [each for each in values if not mpfr.is_nan(fmt, each)]
        if not numbers or ("NaN" in mods and numbers != values):
            return mpfr.nan(fmt)
        pick = min if op == "min" else max
        best = pick(numbers, key=lambda each: (mpfr.to_float(fmt, each), not each & sign))
        return best | (a ^ operands[1]) & sign if "xorsign" in mods else best
    if op == "rcp":
        operands = [mpfr.from_value(fmt, 1), a]
    name = {"rcp": "div", "mad": "fma"}.get(op, op)
    result = mpfr.compute(name, fmt, *operands, rounding=rounding(mods))
    return clamp(mods, fmt, mpfr.flush(fmt, result) if "ftz" in mods else result)


def holds(test, mods, type, a, b):
    if is_float(type):
        x, y = (mpfr.to_float(type, mpfr.flush(type, v) if "ftz" in mods else v) for v in (a, b))
        if math.isnan(x) or math.isnan(y):
            return test == "nan" or test.endswith("u")
        if test in ("num", "nan"):
            return test == "num"
    else:
        x, y = number(type, a), number(type, b)
    name = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(test, test[:2])
    return getattr(operator, name)(x, y)


def comparison(op, mods, types, a, b, c=None):
    source = types[-1]
    count = 2 if source.endswith("x2") else 1
    lanes = zip(pieces(a, size(source), count), pieces(b, size(source), count), strict=True)
    tests = [int(holds(mods[0], mods, source.removesuffix("x2"), *pair)) for pair in lanes]
    if op == "setp" and count == 1 and source not in ("f16", "bf16"):
        tests.append(1 - tests[0])
    if c is not None:
        tests = [BOOLEANS[mods[1]](test, c) for test in tests]
    if op == "setp":
        return tuple(tests)
    to = types[0].removesuffix("x2")
    true = mpfr.from_value(to, 1) if is_float(to) else -1
    return (joined([true * test for test in tests], 16 if count == 2 else size(to)),)


def convert(mods, to, source, *operands):
    if "pack" in mods:
        pair = joined([saturate(to, number("s32", each)) for each in operands[1::-1]], size(to))
        return (pair | sum(operands[2:]) << 2 * size(to)) % 2**32
    if to.endswith("x2"):
        lanes = operands[::-1]
        if source.endswith("x2"):
            lanes = pieces(operands[0], 16 if is_float(source) else 4 if "m1" in source else 8, 2)
        results = [convert(mods, to[:-2], source.removesuffix("x2"), each) for each in lanes]
        return joined(results, 16 if is_float(to) else 4 if "m1" in to else 8)
    (bits,) = operands
    if source in MINIFLOATS:
        code = np.uint8(bits % (1 << ml_dtypes.finfo(MINIFLOATS[source]).bits))
        return clamp(mods, to, mpfr.from_value(to, float(code.view(MINIFLOATS[source]))))
    if not is_float(source):
        value = number(source, bits)
        if is_float(to):
            return clamp(mods, to, mpfr.from_value(to, value, rounding(mods)))
        return (saturate(to, value) if "sat" in mods else value) % (1 << size(to))
    if "ftz" in mods and source == "f32":
        bits = mpfr.flush(source, bits)
    value = mpfr.to_float(source, bits)
    if to == "ue8m0":
        return to_scale(mods, abs(value))
    if to in MINIFLOATS:
        return to_minifloat(MINIFLOATS[to], mpfr.to_float(source, clamp(mods, source, bits)))
    if to == "tf32":
        return to_tf32(mods, clamp(mods, source, bits))
    if not is_float(to):
        if math.isnan(value):
            return 1 << size(to) - 1 if source == "f64" or size(to) == 64 else 0
        whole = value if math.isinf(value) else mpfr.to_integer(source, bits, rounding(mods))
        return saturate(to, whole) % (1 << size(to))
    if any(word in mods for word in ("rni", "rzi", "rmi", "rpi")):
        result = mpfr.compute("rint", source, bits, rounding=rounding(mods))
    else:
        result = mpfr.convert(source, to, bits, rounding(mods))
    if "ftz" in mods and to == "f32":
        result = mpfr.flush(to, result)
    return clamp(mods, to, result - ("satfinite" in mods and math.isinf(mpfr.to_float(to, result))))


def to_minifloat(dtype, value):
    facts = ml_dtypes.finfo(dtype)
    if math.isnan(value):
        return (1 << facts.bits - 1) - 1
    limited = math.copysign(min(abs(value), float(facts.max)), value)
    return int(np.float32(limited).astype(dtype).view(np.uint8))


def to_scale(mods, value):
    if math.isnan(value):
        return 0xFF
    powers = [2.0 ** (code - 127) for code in range(0xFF)] + [math.inf]
    code = bisect.bisect_left(powers, value) if "rp" in mods else bisect.bisect(powers, value) - 1
    return min(max(code, 0), 0xFE if "satfinite" in mods else 0xFF)


def to_tf32(mods, bits):
    if mpfr.is_nan("f32", bits):
        return mpfr.nan("f32")
    kept, dropped = divmod(bits, 1 << 13)
    tie_goes_up = "rna" in mods or kept % 2
    kept += "rz" not in mods and (dropped > 1 << 12 or (dropped == 1 << 12 and tie_goes_up))
    return kept - ("satfinite" in mods and math.isinf(mpfr.to_float("f32", kept << 13))) << 13


def integer(op, mods, types, *operands):
    type = types[0]
    width = size(type)
    a, b, c, *_ = [number(type, each) for each in operands] + [0, 0]
    carry = operands[-1] if op in ("addc", "subc", "madc") else 0
    if op.startswith(("mul", "mad")):
        if op.endswith("24"):
            a, b = (number(type[0] + "24", each) for each in (a, b))
        product = a * b >> (0 if "hi" not in mods else 16 if op.endswith("24") else width)
        if "wide" in mods:
            return (product + sum(operands[2:])) % (1 << 2 * width)
        op, a, b = "add", product, c
    if op in ("add", "sub", "addc", "subc"):
        if "sat" in mods:
            return saturate(type, a + b if op == "add" else a - b) % 2**32
        a, b = a % (1 << width), b % (1 << width)
        borrow = op == "subc" and not carry  # The flag is set where nothing was borrowed.
        over, total = divmod(a + b + carry if op[0] == "a" else a - b - borrow, 1 << width)
        return (total, over + (op[0] == "s")) if "cc" in mods else total
    if op in ("dp4a", "dp2a"):
        count = int(op[2])
        left = [number(f"{type[0]}{32 // count}", x) for x in pieces(a, 32 // count, count)]
        right = [number(f"{types[1][0]}8", x) for x in pieces(b, 8, 4)][2 * ("hi" in mods) :]
        return (c + sum(map(operator.mul, left, right))) % 2**32
    if op in ("div", "rem"):
        if b == 0:
            return None
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        return (quotient if op == "div" else a - quotient * b) % (1 << width)
    if op in ("min", "max"):
        best = min(a, b) if op == "min" else max(a, b)
        return (max(best, 0) if "relu" in mods else best) % (1 << width)
    if op in BOOLEANS:
        return BOOLEANS[op](a, b)
    if op in ("shl", "shr"):
        amount = min(operands[1], width)
        return (a << amount if op == "shl" else a >> amount) % (1 << width)
    simple = {"abs": abs(a), "neg": -a, "not": ~a, "cnot": int(not a), "sad": c + abs(a - b)}
    if op in simple:
        return simple[op] % (1 << width)
    return bit_fields(op, mods, type, *operands)


def bit_fields(op, mods, type, a, b=0, c=0, d=0, q=0):
    width, signed = size(type), type[0] == "s"
    bit = [a >> i & 1 for i in range(width)]
    if op in ("popc", "clz", "brev"):
        return {"popc": sum(bit), "clz": width - a.bit_length(), "brev": joined(bit[::-1], 1)}[op]
    if op == "bfind":
        places = [i for i in range(width) if bit[i] != (signed and bit[-1])]
        if not places:
            return 2**32 - 1
        return width - 1 - places[-1] if "shiftamt" in mods else places[-1]
    if op == "fns":
        if b > 31:
            return None
        offset = number("s32", c)
        ahead = [b] if offset == 0 else range(b, 32) if offset > 0 else range(b, -1, -1)
        found = [i for i in ahead if bit[i]][max(abs(offset) - 1, 0) :]
        return found[0] if found else 2**32 - 1
    if op == "lop3":
        result = joined([d >> (4 * bit[i] + 2 * (b >> i & 1) + (c >> i & 1)) for i in range(32)], 1)
        return (result, BOOLEANS[mods[0]](int(result != 0), q)) if mods else result
    if op == "bfi":
        start, length = c & 255, d & 255
        return joined(
            [bit[i - start] if 0 <= i - start < length else b >> i for i in range(width)], 1
        )
    if op == "prmt":
        return permute(mods, pieces(b << 32 | a, 8, 8), c)

    def limit(amount):
        return min(amount, 32) if "clamp" in mods else amount & 31

    if op == "shf":
        return (
            (b << 32 | a) << limit(c) >> 32 if "l" in mods else (b << 32 | a) >> limit(c)
        ) % 2**32
    if op == "bmsk":
        return joined([limit(a) <= i < limit(a) + limit(b) for i in range(32)], 1)
    start, length = (b & 255, c & 255) if op == "bfe" else (0, limit(b))
    fill = bit[min(start + length - 1, width - 1)] if signed and length else 0
    return joined(
        [bit[start + i] if i < length and start + i < width else fill for i in range(width)], 1
    )


def permute(mods, source, selector):
    if not mods:
        picks = pieces(selector, 4, 4)
        return joined([-(source[p & 7] >> 7) if p & 8 else source[p] for p in picks], 8)
    k = selector & 3
    index = {
        "f4e": lambda i: k + i,
        "b4e": lambda i: (k - i) % 8,
        "rc8": lambda i: k,
        "ecl": lambda i: max(i, k),
        "ecr": lambda i: min(i, k),
        "rc16": lambda i: k % 2 * 2 + i % 2,
    }[mods[0]]
    return joined([source[index(i)] for i in range(4)], 8)


def video(op, mods, types, a, b, c=0):
    name, count = op[1:].rstrip("24"), int(op[-1]) if op[-1].isdigit() else 1
    width = 32 // count
    left, right = (
        [number(f"{type[0]}{width}", part) for part in pieces(value, width, count)]
        for type, value in zip(types[-2:], (a, b), strict=True)
    )
    operation = {
        "add": operator.add,
        "sub": operator.sub,
        "min": min,
        "max": max,
        "absdiff": lambda x, y: abs(x - y),
        "avrg": lambda x, y: x + y + (x + y >= 0) >> 1,
    }.get(name) or getattr(operator, mods[0])
    results = list(map(operation, left, right))
    if "add" in mods:
        return (c + sum(results)) % 2**32
    if "sat" in mods:
        results = [saturate(f"{types[0][0]}{width}", each) for each in results]
    return joined(results, width)
