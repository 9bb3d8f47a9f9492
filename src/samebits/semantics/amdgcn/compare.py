"""Comparisons. A vector one gives its lane's bit of a mask; a scalar one gives SCC."""

from functools import partial

from samebits.formats import Format
from samebits.semantics.amdgcn.meaning import FORMATS, Compute, Flushing, define, modeless
from samebits.terms import Term, bv, fp

_FLOAT_PREDICATES = {
    "lt": "olt",
    "eq": "oeq",
    "le": "ole",
    "gt": "ogt",
    "lg": "one",
    "ge": "oge",
    "o": "ord",
    "u": "uno",
    "nge": "ult",
    "nlg": "ueq",
    "ngt": "ule",
    "nle": "ugt",
    "neq": "une",
    "nlt": "uge",
}
_EQUALITIES: dict[str, Compute] = {"eq": bv.eq, "ne lg": bv.ne}
_CONSTANTS: dict[str, Compute] = {"f": lambda *_: bv.FALSE, "t tru": lambda *_: bv.TRUE}
_ORDERS: dict[str, dict[str, Compute]] = {
    "i": {"lt": bv.slt, "le": bv.sle, "gt": bv.sgt, "ge": bv.sge},
    "u": {"lt": bv.ult, "le": bv.ule, "gt": bv.ugt, "ge": bv.uge},
}


def _in_class(format: Format, a: Term, classes: Term) -> Term:
    signalling, negative = fp.is_signalling(format, a), fp.is_negative(format, a)
    outward = [test(format, a) for test in (fp.is_zero, fp.is_subnormal, fp.is_normal, fp.is_inf)]
    tests = [
        signalling,
        fp.is_nan(format, a) & ~signalling,
        *(test & negative for test in reversed(outward)),
        *(test & ~negative for test in outward),
    ]
    return bv.any_of(bv.bit(classes, index) & test for index, test in enumerate(tests))


def _define(predicates: str, suffix: object, operand: object, test: Compute) -> None:
    names = (f"{unit}_cmp_{name}_{suffix}" for name in predicates.split() for unit in "vs")
    define(" ".join(names), f"mask <- {operand} {operand}", modeless(test))


for _format in FORMATS:
    for _name, _predicate in _FLOAT_PREDICATES.items():
        _define(_name, _format, _format, partial(fp.compare, _format, _predicate))
    for _name, _test in _CONSTANTS.items():
        _define(_name, _format, _format, _test)
    define(
        f"v_cmp_class_{_format}",
        f"mask <- {_format} b{min(_format.bits, 32)}",
        modeless(partial(_in_class, _format)),
        flushing=Flushing.NEVER,
    )

for _letter, _orders in _ORDERS.items():
    for _width in (16, 32, 64):
        _operand = "i64" if (_letter, _width) == ("i", 64) else f"b{_width}"
        for _name, _test in (_orders | _EQUALITIES | _CONSTANTS).items():
            _define(_name, f"{_letter}{_width}", _operand, _test)
