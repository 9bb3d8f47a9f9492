"""Integer arithmetic: plain, with carry, dot products, and video instructions on whole words."""

import operator
from functools import reduce

from samebits.semantics.ptx.compare import ORDERED, compare
from samebits.semantics.ptx.forms import Form, meaning
from samebits.semantics.ptx.types import INTEGERS, TYPES
from samebits.terms import Term, bv, freedom

_WORDS = "u32|s32|u64|s64"


def _extended(form: Form, value: Term, width: int) -> Term:
    return bv.resize(value, width, signed=form.type.signed)


@meaning("9.7.1.1-2", "T = T T", f"add|sub {INTEGERS}", "add|sub sat s32", "add u16x2|s16x2 @90")
def add(form: Form, a: Term, b: Term) -> Term:
    operation = operator.sub if form.opcode == "sub" else operator.add
    if "sat" in form:
        exact = operation(bv.sext(a, 64), bv.sext(b, 64))
        return bv.saturate(exact, 32, signed=True, to_signed=True)
    result: Term = operation(a, b)
    return result


@meaning("9.7.1.3", "T = T T", f"mul lo|hi {INTEGERS}")
@meaning("9.7.1.3", "W = T T", "mul wide u16|s16|u32|s32")
@meaning("9.7.1.5", "T = T T", "mul24 lo|hi u32|s32")
def multiply(form: Form, a: Term, b: Term) -> Term:
    if form.opcode.endswith("24"):
        a, b = (_extended(form, bv.trunc(each, 24), 64) for each in (a, b))
        return bv.extract(a * b, 16 if "hi" in form else 0, 32)
    if "wide" in form:
        return _extended(form, a, 2 * a.width) * _extended(form, b, 2 * b.width)
    return bv.mul_high(a, b, signed=form.type.signed) if "hi" in form else a * b


@meaning("9.7.1.4", "T = T T T", f"mad lo|hi {INTEGERS}", "mad hi sat s32")
@meaning("9.7.1.4", "W = T T W", "mad wide u16|s16|u32|s32")
@meaning("9.7.1.6", "T = T T T", "mad24 lo|hi u32|s32", "mad24 hi sat s32")
def multiply_add(form: Form, a: Term, b: Term, c: Term) -> Term:
    return add(form, multiply(form, a, b), c)


@meaning("9.7.2.1-4", "T carry = T T", f"add|sub cc {_WORDS}")
@meaning("9.7.2.2-4", "T = T T carry", f"addc|subc {_WORDS}")
@meaning("9.7.2.2-4", "T carry = T T carry", f"addc|subc cc {_WORDS}")
def add_with_carry(form: Form, a: Term, b: Term, carry: Term | None = None) -> tuple[Term, ...]:
    """The manual has a subtraction keep a borrow in the flag. nvcc's 128-bit division follows
    `subc.cc` with `addc`, and is right only if the flag is the carry of `a + ~b + 1`.
    """
    subtracts = form.opcode.startswith("sub")
    carry = bv.boolean(subtracts) if carry is None else carry
    result = a + (~b if subtracts else b) + bv.zext(carry, a.width)
    carry = bv.select(carry, bv.ule(result, a), bv.ult(result, a))
    return (result, carry) if "cc" in form else (result,)


@meaning("9.7.2.5", "T carry = T T T", f"mad lo|hi cc {_WORDS}")
@meaning("9.7.2.6", "T = T T T carry", f"madc lo|hi {_WORDS}")
@meaning("9.7.2.6", "T carry = T T T carry", f"madc lo|hi cc {_WORDS}")
def multiply_add_with_carry(form: Form, a: Term, b: Term, *rest: Term) -> tuple[Term, ...]:
    return add_with_carry(form, multiply(form, a, b), *rest)


@meaning("9.7.1.7", "T = T T T", f"sad {INTEGERS}")
def add_distance(form: Form, a: Term, b: Term, c: Term) -> Term:
    below = bv.slt if form.type.signed else bv.ult
    return c + bv.select(below(a, b), b - a, a - b)


@meaning("9.7.1.8-9", "T = T T", "div|rem u16|u32|u64")
@meaning(
    "9.7.1.8-9",
    "T = T T",
    "div|rem s16|s32|s64",
    assumes="signed div and rem round towards zero, which the manual leaves to the machine",
)
def divide(form: Form, a: Term, b: Term) -> Term:
    quotient, remainder = (bv.sdiv, bv.srem) if form.type.signed else (bv.udiv, bv.urem)
    result = quotient(a, b) if form.opcode == "div" else remainder(a, b)
    return bv.select(bv.eq(b, 0), freedom.any_bits(a.width), result)


@meaning("9.7.1.10-11", "T = T", "abs|neg s16|s32|s64")
def change_sign(form: Form, a: Term) -> Term:
    return bv.absolute(a) if form.opcode == "abs" else -a


@meaning(
    "9.7.1.12-13",
    "T = T T",
    f"min|max {INTEGERS}",
    "min|max u16x2|s16x2 @90",
    "min|max relu s32|s16x2 @90",
)
def extremum(form: Form, a: Term, b: Term) -> Term:
    result = pick(form.opcode, form.type.signed, a, b)
    return bv.smax(result, bv.const(0, a.width)) if "relu" in form else result


def pick(opcode: str, signed: bool, a: Term, b: Term) -> Term:
    """The `min` or `max` of two integers."""
    least, greatest = (bv.smin, bv.smax) if signed else (bv.umin, bv.umax)
    return least(a, b) if opcode == "min" else greatest(a, b)


def _parts(value: Term, count: int, signed: bool, width: int = 32) -> list[Term]:
    return [bv.resize(part, width, signed=signed) for part in bv.split(value, 32 // count)]


@meaning(
    "9.7.1.23-24", "u32 = T S u32", "dp4a u32|s32 u32|s32 @61", "dp2a lo|hi u32|s32 u32|s32 @61"
)
def dot_product(form: Form, a: Term, b: Term, c: Term) -> Term:
    left = _parts(a, int(form.opcode[2]), form.types[0].signed)
    right = _parts(b, 4, form.types[1].signed)[2 if "hi" in form else 0 :]
    return reduce(operator.add, (x * y for x, y in zip(left, right, strict=False)), c)


def _video(name: str, a: Term, b: Term) -> Term:
    """On operands that are wide enough to be exact."""
    if name in ("min", "max"):
        return pick(name, True, a, b)
    if name == "avrg":
        return bv.ashr(a + b + bv.zext(bv.sge(a + b, 0), a.width), 1)
    return {"add": a + b, "sub": a - b, "absdiff": bv.absolute(a - b)}[name]


def _merged(form: Form, parts: list[Term], c: Term | None) -> Term:
    width = 32 // len(parts)
    if "add" in form and c is not None:
        return reduce(operator.add, (bv.trunc(part, 32) for part in parts), c)
    if "sat" in form:
        parts = [bv.saturate(p, width, signed=True, to_signed=form.type.signed) for p in parts]
    return bv.concat(*(bv.trunc(part, width) for part in parts))


_VIDEO = ("vadd", "vsub", "vabsdiff", "vmin", "vmax")
_THREE_TYPES = "u32|s32 u32|s32 u32|s32"


@meaning("9.7.18.1.1", "T = T T", f"{'|'.join(_VIDEO)} {_THREE_TYPES} [sat]")
@meaning("9.7.18.1.1", "T = T T T", f"{'|'.join(_VIDEO)} {_THREE_TYPES} add")
@meaning(
    "9.7.18.2",
    "T = T T T",
    *(f"{name}2|{name}4 {_THREE_TYPES} [sat|add]" for name in (*_VIDEO, "vavrg")),
)
def video(form: Form, a: Term, b: Term, c: Term | None = None) -> Term:
    name = form.opcode.rstrip("24")
    count = int(form.opcode.removeprefix(name) or 1)
    left = _parts(a, count, form.types[1].signed, 64)
    right = _parts(b, count, form.types[2].signed, 64)
    return _merged(form, [_video(name[1:], *pair) for pair in zip(left, right, strict=True)], c)


@meaning("9.7.18.2", "u32 = T S u32", f"vset2|vset4 u32|s32 u32|s32 {ORDERED} [add]")
def video_compare(form: Form, a: Term, b: Term, c: Term) -> Term:
    count = int(form.opcode[-1])
    left, right = _parts(a, count, form.types[0].signed), _parts(b, count, form.types[1].signed)
    tests = [compare(form, TYPES["s32"], *pair) for pair in zip(left, right, strict=True)]
    return _merged(form, [bv.zext(test, 32) for test in tests], c)
