"""The hash-consed term graph. A term is only bits; a boolean is one bit.

Two terms with the same operator, operands and parameters are one object, so `is` compares them.
"""

from __future__ import annotations

import gc
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum, auto
from operator import attrgetter
from typing import Any, NoReturn, TypeVar

from samebits import terms as _terms

_Fact = TypeVar("_Fact")
_SERIAL, _SHAPE = attrgetter("serial"), attrgetter("shape")


class Op(IntEnum):
    """The operators. Everything else is spelled with these."""

    CONST = auto()
    VAR = auto()
    CHOICE = auto()  # Bits that an implementation picks. Parameter: its site.
    NOT = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    ADD = auto()
    SUB = auto()
    MUL = auto()
    UDIV = auto()
    UREM = auto()
    SHL = auto()
    LSHR = auto()
    ASHR = auto()
    CLZ = auto()
    POPCOUNT = auto()
    EQ = auto()
    ULT = auto()
    SLT = auto()
    SELECT = auto()
    EXTRACT = auto()  # Parameter: the lowest bit.
    CONCAT = auto()  # Lowest part first.
    SEXT = auto()

    # Bare float operators; the first parameter is the operands' format. They read a NaN only as
    # "not a number", and a NaN that they yield has unspecified bits, which only NAN may expose.
    FADD = auto()
    FMUL = auto()
    FDIV = auto()
    FMA = auto()
    FSQRT = auto()
    FREM = auto()
    FMIN = auto()  # A number beats a NaN, and -0 is below +0.
    FMAX = auto()
    FROUND = auto()  # To an integral value; a rounding of None sends ties away from zero.
    FCONVERT = auto()  # Parameters: source, result, rounding.
    FROM_INT = auto()  # Parameters: result, signed, rounding.
    TO_INT = auto()  # Truncates and saturates; NaN gives 0. Parameters: format, signed.
    FLT = auto()
    FEQ = auto()
    IS_NAN = auto()
    FSIGN = auto()  # The sign bit of a number; 0 for a NaN.
    LIBM = auto()  # A function of the C library on f64. Parameters: format, name.
    APPROX = auto()  # Parameters: format, function, bound.

    # Its first operand, but a NaN is picked anew, perhaps from the other operands.
    # Parameters: format, the other operands' formats, the Nans rule, site.
    NAN = auto()


class Term:
    """One node. Build it with `bv`, `fp` and `freedom`, which simplify."""

    __slots__ = ("__weakref__", "args", "memo", "op", "params", "serial", "shape", "value", "width")

    op: Op
    width: int
    args: tuple[Term, ...]
    params: tuple[Any, ...]
    value: int | None  # The bits of a constant.
    serial: int  # Greater than that of every operand.
    shape: int  # A hash that ignores names and sites, so that lanes order their operands alike.
    memo: dict[Hashable, Any] | None

    @property
    def name(self) -> str:
        """The name of a variable."""
        if self.op is not Op.VAR:
            raise TypeError(f"{self!r} is not a variable")
        return str(self.params[0])

    def remember(self, key: Hashable, compute: Callable[[], _Fact]) -> _Fact:
        """Compute something about this term at most once."""
        if self.memo is None:
            self.memo = {}
        if key not in self.memo:
            self.memo[key] = compute()
        fact: _Fact = self.memo[key]
        return fact

    def __bool__(self) -> NoReturn:
        raise TypeError("a term has no truth value: use bv.select")

    def __repr__(self) -> str:
        return _describe(self, depth=4)

    def _like(self, other: Term | int) -> Term:
        return const(other, self.width) if isinstance(other, int) else other

    def __invert__(self) -> Term:
        return _terms.simplify.invert(self)

    def __neg__(self) -> Term:
        return self._like(0) - self

    def __and__(self, other: Term | int) -> Term:
        return _terms.simplify.bitwise(Op.AND, self, self._like(other))

    def __or__(self, other: Term | int) -> Term:
        return _terms.simplify.bitwise(Op.OR, self, self._like(other))

    def __xor__(self, other: Term | int) -> Term:
        return _terms.simplify.bitwise(Op.XOR, self, self._like(other))

    def __add__(self, other: Term | int) -> Term:
        return _terms.simplify.arithmetic(Op.ADD, self, self._like(other))

    def __sub__(self, other: Term | int) -> Term:
        return _terms.simplify.arithmetic(Op.SUB, self, self._like(other))

    def __rsub__(self, other: int) -> Term:
        return self._like(other) - self

    def __mul__(self, other: Term | int) -> Term:
        return _terms.simplify.arithmetic(Op.MUL, self, self._like(other))

    def __lshift__(self, amount: Term | int) -> Term:
        return _terms.bv.shl(self, amount)

    def __rshift__(self, amount: Term | int) -> Term:
        return _terms.bv.lshr(self, amount)

    __rand__ = __and__
    __ror__ = __or__
    __rxor__ = __xor__
    __radd__ = __add__
    __rmul__ = __mul__


class _Table:
    """The living terms. Keys hold serial numbers, not terms, so that it keeps nothing alive."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, weakref.ref[Term]] = {}
        self._room = _LEAST_ROOM
        self._lock = lock = threading.Lock()
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )

    def enter(self, key: Hashable, term: Term) -> Term:
        """The term under the key: this one, unless another thread came first."""
        with self._lock:
            entry = self.entries.get(key)
            if entry and (first := entry()) is not None:
                return first
            if len(self.entries) > self._room:
                self.entries = {k: each for k, each in self.entries.items() if each() is not None}
                self._room = max(2 * len(self.entries), _LEAST_ROOM)
            self.entries[key] = weakref.ref(term)
        return term


_LEAST_ROOM = 1 << 16
_TABLE = _Table()
_SERIALS = itertools.count()
_SITES = itertools.count(1)


def make(op: Op, width: int, args: tuple[Term, ...] = (), params: tuple[Any, ...] = ()) -> Term:
    """The one node with these parts, as it is."""
    key = (op, width, params, *map(_SERIAL, args))
    entry = _TABLE.entries.get(key)
    if entry and (term := entry()) is not None:
        return term
    term = Term()
    term.op, term.width, term.args, term.params = op, width, args, params
    term.value = params[0] if op is Op.CONST else None
    term.serial = next(_SERIALS)
    number = params[0] if op is Op.CONST or op is Op.EXTRACT else 0
    term.shape = hash((int(op), width, number, *map(_SHAPE, args)))
    term.memo = None
    return _TABLE.enter(key, term)


@contextmanager
def rarely_collecting() -> Iterator[None]:
    """For making many terms: most stay alive, so Python's usual collections only cost time."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], 200_000) if before[0] else 0)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def new_site() -> int:
    """A number that tells one freedom from all others."""
    return next(_SITES)


def const(value: int, width: int) -> Term:
    """The low `width` bits of `value`, which may be negative."""
    if width < 1:
        raise ValueError("a term has at least one bit")
    return make(Op.CONST, width, (), (int(value) & ((1 << width) - 1),))


def var(name: str, width: int) -> Term:
    """An input. The same name and width give the same variable."""
    return make(Op.VAR, width, (), (name,))


TRUE = const(1, 1)
FALSE = const(0, 1)


def in_order(a: Term, b: Term) -> tuple[Term, Term]:
    """The operands of a commutative operator in their one order; a constant comes last."""
    if (a.value is not None, a.shape, a.serial) > (b.value is not None, b.shape, b.serial):
        return b, a
    return a, b


def walk(
    roots: Iterable[Term], operands: Callable[[Term], Iterable[Term]] = attrgetter("args")
) -> list[Term]:
    """Every term that `operands` leads to, once, each after its own operands."""
    order: list[Term] = []
    seen: set[Term] = set()
    stack: list[tuple[Term, Iterator[Term]]] = []
    pending = iter(roots)
    while True:
        for term in pending:
            if term not in seen:
                seen.add(term)
                if below := operands(term):
                    stack.append((term, pending))
                    pending = iter(below)
                    break
                order.append(term)
        else:
            if not stack:
                return order
            finished, pending = stack.pop()
            order.append(finished)


def variables(roots: Iterable[Term]) -> list[Term]:
    """The variables under `roots`, in the order of their first use."""
    return [term for term in walk(roots) if term.op is Op.VAR]


def fingerprint(roots: Iterable[Term], leaves: Iterable[Term] = ()) -> tuple[Hashable, ...]:
    """A value that two graphs share exactly when they differ only in names and sites.

    Variables are told apart by their place in `leaves`, or else by their first use.
    """
    roots = list(roots)
    numbers: dict[Term, int] = {}
    nodes: list[Hashable] = []
    for term in walk([*leaves, *roots]):
        numbers[term] = len(numbers)
        anonymous = term.op in (Op.VAR, Op.CHOICE, Op.NAN)
        params = term.params[:-1] if anonymous else term.params
        nodes.append((term.op, term.width, params, *[numbers[arg] for arg in term.args]))
    return (*nodes, tuple(numbers[root] for root in roots))


def _describe(term: Term, depth: int) -> str:
    if term.value is not None:
        return f"{term.value:#x}:{term.width}"
    if term.op is Op.VAR:
        return f"{term.name}:{term.width}"
    if term.op is Op.CHOICE:
        return f"choice{term.params[0]}:{term.width}"
    operands = ", ".join(_describe(arg, depth - 1) for arg in term.args) if depth else "..."
    if term.op is Op.EXTRACT:
        return f"{operands}[{term.params[0]}:{term.params[0] + term.width}]"
    return f"{term.op.name.lower()}{term.width}({operands})"
