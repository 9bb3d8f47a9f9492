"""Comparison and selection."""

import operator

from samebits.formats import F32
from samebits.semantics.ptx.forms import Form, meaning
from samebits.semantics.ptx.modifiers import flushed
from samebits.semantics.ptx.types import BITS, INTEGERS, Type
from samebits.terms import Term, bv, fp

ORDERED = "eq|ne|lt|le|gt|ge"
BOOLEAN = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_UNSIGNED = f"{ORDERED}|lo|ls|hi|hs"
_FLOATING = f"{ORDERED}|equ|neu|ltu|leu|gtu|geu|num|nan"
_SIGNED_TESTS = {"eq": bv.eq, "ne": bv.ne, "lt": bv.slt, "le": bv.sle, "gt": bv.sgt, "ge": bv.sge}
_UNSIGNED_TESTS = {
    "eq": bv.eq,
    "ne": bv.ne,
    "lt": bv.ult,
    "le": bv.ule,
    "gt": bv.ugt,
    "ge": bv.uge,
    "lo": bv.ult,
    "ls": bv.ule,
    "hi": bv.ugt,
    "hs": bv.uge,
}
_FLOAT_PREDICATES = {
    **{name: f"o{name}" for name in ORDERED.split("|")},
    **{f"{name}u": f"u{name}" for name in ORDERED.split("|")},
    "num": "ord",
    "nan": "uno",
}


def compare(form: Form, type: Type, a: Term, b: Term) -> Term:
    """The instruction's test, on one lane."""
    if type.format is None:
        tests = _SIGNED_TESTS if type.signed else _UNSIGNED_TESTS
        return tests[form.one_of(_UNSIGNED)](a, b)
    a, b = flushed(form, type.format, a), flushed(form, type.format, b)
    return fp.compare(type.format, _FLOAT_PREDICATES[form.one_of(_FLOATING)], a, b)


def _tests(form: Form, a: Term, b: Term) -> list[Term]:
    type = form.types[-1]
    lanes = zip(bv.split(a, type.lane_bits), bv.split(b, type.lane_bits), strict=True)
    return [compare(form, type, *pair) for pair in lanes]


def _combined(form: Form, test: Term, other: Term | None) -> Term:
    return test if other is None else BOOLEAN[form.one_of("and|or|xor")](test, other)


def _on_integers(opcode: str, middle: str, since: int) -> list[str]:
    kinds = (("eq|ne", BITS), (ORDERED, "s16|s32|s64"), (_UNSIGNED, "u16|u32|u64"))
    return [f"{opcode} {tests} {middle} {types} @{since}" for tests, types in kinds]


def _setp(boolean: str) -> list[str]:
    return [
        *_on_integers("setp", boolean, 50),
        f"setp {_FLOATING} {boolean} [ftz] f32",
        f"setp {_FLOATING} {boolean} f64",
        f"setp {_FLOATING} {boolean} [ftz] f16x2 @53",
        f"setp {_FLOATING} {boolean} bf16x2 @90",
    ]


def _narrow_setp(boolean: str) -> list[str]:
    return [f"setp {_FLOATING} {boolean} {rest}" for rest in ("[ftz] f16 @53", "bf16 @90")]


def _set(boolean: str) -> list[str]:
    floating = f"set {_FLOATING} {boolean}"
    return [
        *_on_integers("set", f"{boolean} u32|s32|f32", 50),
        *_on_integers("set", f"{boolean} f16", 53),
        *_on_integers("set", f"{boolean} bf16", 90),
        f"{floating} [ftz] u32|s32|f32 f32",
        f"{floating} u32|s32|f32 f64",
        f"{floating} [ftz] f16 f16|f32 @53",
        f"{floating} f16 f64 @53",
        f"{floating} bf16 f16|bf16|f32|f64 @90",
        f"{floating} [ftz] u16|s16|u32|s32 f16 @53",
        f"{floating} u16|s16|u32|s32 bf16 @90",
        f"{floating} [ftz] f16x2|u32|s32 f16x2 @53",
        f"{floating} bf16x2|u32|s32 bf16x2 @90",
    ]


@meaning("9.7.6.2, 9.7.7.2", "pred pred = T T", *_setp(""), lanewise=False)
@meaning("9.7.6.2, 9.7.7.2", "pred pred = T T pred", *_setp("and|or|xor"), lanewise=False)
@meaning("9.7.7.2", "pred = T T", *_narrow_setp(""))
@meaning("9.7.7.2", "pred = T T pred", *_narrow_setp("and|or|xor"))
def set_predicates(form: Form, a: Term, b: Term, c: Term | None = None) -> tuple[Term, ...]:
    """The second result is the high lane's test, or for a scalar the opposite test."""
    first, *others = _tests(form, a, b)
    tests = (first, *(others or [~first]))[: len(form.results)]
    return tuple(_combined(form, test, c) for test in tests)


@meaning("9.7.6.1, 9.7.7.1", "T = S S", *_set(""), lanewise=False)
@meaning("9.7.6.1, 9.7.7.1", "T = S S pred", *_set("and|or|xor"), lanewise=False)
def set_value(form: Form, a: Term, b: Term, c: Term | None = None) -> Term:
    tests = _tests(form, a, b)
    width = form.type.bits // len(tests)
    true = bv.const(form.type.format.one if form.type.format else (1 << width) - 1, width)
    false = bv.const(0, width)
    return bv.concat(*(bv.select(_combined(form, test, c), true, false) for test in tests))


@meaning("9.7.6.3", "T = T T pred", f"selp {BITS}|{INTEGERS}|f32|f64")
def select(form: Form, a: Term, b: Term, condition: Term) -> Term:
    return bv.select(condition, a, b)


@meaning(
    "9.7.6.4",
    "T = T T S",
    f"slct {BITS}|{INTEGERS}|f32|f64 s32",
    f"slct [ftz] {BITS}|{INTEGERS}|f32|f64 f32",
)
def select_by_sign(form: Form, a: Term, b: Term, c: Term) -> Term:
    if form.types[1].format is None:
        return bv.select(bv.sge(c, 0), a, b)
    return bv.select(fp.ge(F32, flushed(form, F32, c), fp.zero(F32)), a, b)
