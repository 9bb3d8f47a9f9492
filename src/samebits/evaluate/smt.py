"""Asking Bitwuzla for values of the variables that make a term true.

Its wheel has no bf16, so that format is computed in f32 and rounded with integers. `fmod` and the
C library's functions are left arbitrary: "no values" is then still true, but values need a replay.
"""

import itertools
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from bitwuzla import Bitwuzla, Kind, Option, Options, Result, RoundingMode, TermManager

from samebits.formats import BF16, F32, Format, Rounding
from samebits.terms import Op, Term, bare, bv, walk

_NEAREST = Rounding.NEAREST_EVEN
_MODES = {
    _NEAREST: RoundingMode.RNE,
    Rounding.TOWARD_ZERO: RoundingMode.RTZ,
    Rounding.UP: RoundingMode.RTP,
    Rounding.DOWN: RoundingMode.RTN,
    None: RoundingMode.RNA,
}
_INTEGER = {
    Op.NOT: Kind.BV_NOT,
    Op.AND: Kind.BV_AND,
    Op.OR: Kind.BV_OR,
    Op.XOR: Kind.BV_XOR,
    Op.ADD: Kind.BV_ADD,
    Op.SUB: Kind.BV_SUB,
    Op.MUL: Kind.BV_MUL,
    Op.UDIV: Kind.BV_UDIV,
    Op.UREM: Kind.BV_UREM,
    Op.SHL: Kind.BV_SHL,
    Op.LSHR: Kind.BV_SHR,
    Op.ASHR: Kind.BV_ASHR,
    Op.EQ: Kind.BV_COMP,
}
_ARITHMETIC = {
    Op.FADD: Kind.FP_ADD,
    Op.FMUL: Kind.FP_MUL,
    Op.FDIV: Kind.FP_DIV,
    Op.FMA: Kind.FP_FMA,
    Op.FSQRT: Kind.FP_SQRT,
}
_TESTS = {
    Op.FLT: Kind.FP_LT,
    Op.FEQ: Kind.FP_EQUAL,
    Op.IS_NAN: Kind.FP_IS_NAN,
    Op.FSIGN: Kind.FP_IS_NEG,
}
# How far a float view follows selects and signs before it goes through the bits.
_DEPTH = 30


class _Encoding:
    def __init__(self, root: Term) -> None:
        self.manager = TermManager()
        self.bits: dict[Term, Any] = {}
        self._floats: dict[tuple[Term, Format], Any] = {}
        # SMT-LIB cannot take a float's bits; a fresh vector is defined to convert to it.
        self._definitions: dict[Any, Any] = {}
        for term in walk([root]):
            self.bits[term] = self._encode(term)
        self.goal = self._holds(self.bits[root])

    def assertions(self) -> list[Any]:
        """The goal, and the definitions of the vectors that it reads."""
        found, seen, stack = [self.goal], set(), [self.goal]
        while stack:
            node = stack.pop()
            if node not in seen:
                seen.add(node)
                stack += node.children()
                if node in self._definitions:
                    found.append(self._definitions[node])
                    stack.append(found[-1])
        return found

    def _make(self, kind: Any, *args: Any, indices: tuple[int, ...] = ()) -> Any:
        return self.manager.mk_term(kind, list(args), list(indices))

    def _const(self, value: int, width: int) -> Any:
        return self.manager.mk_bv_value(self.manager.mk_bv_sort(width), str(value % 2**width), 10)

    def _fresh(self, width: int) -> Any:
        return self.manager.mk_const(self.manager.mk_bv_sort(width))

    def _holds(self, bit: Any) -> Any:
        return self._make(Kind.EQUAL, bit, self._const(1, 1))

    def _bit(self, condition: Any) -> Any:
        return self._make(Kind.ITE, condition, self._const(1, 1), self._const(0, 1))

    def _slice(self, a: Any, low: int, width: int) -> Any:
        return self._make(Kind.BV_EXTRACT, a, indices=(low + width - 1, low))

    def _widen(self, a: Any, extra: int) -> Any:
        return self._make(Kind.BV_ZERO_EXTEND, a, indices=(extra,))

    def _encode(self, term: Term) -> Any:
        op, width, args = term.op, term.width, [self.bits[arg] for arg in term.args]
        if term.value is not None:
            return self._const(term.value, width)
        if not args or op in (Op.FREM, Op.LIBM):
            return self._fresh(width)
        if op in _INTEGER:
            return self._make(_INTEGER[op], *args)
        match op:
            case Op.ULT | Op.SLT:
                return self._bit(self._make(Kind.BV_ULT if op is Op.ULT else Kind.BV_SLT, *args))
            case Op.SELECT:
                return self._make(Kind.ITE, self._holds(args[0]), *args[1:])
            case Op.EXTRACT:
                return self._slice(args[0], term.params[0], width)
            case Op.CONCAT:
                return self._make(Kind.BV_CONCAT, *reversed(args))
            case Op.SEXT:
                return self._make(Kind.BV_SIGN_EXTEND, *args, indices=(width - term.args[0].width,))
            case Op.CLZ | Op.POPCOUNT:
                count = self._const(width if op is Op.CLZ else 0, width)
                for index in range(width):
                    bit = self._slice(args[0], index, 1)
                    if op is Op.CLZ:
                        above = self._const(width - 1 - index, width)
                        count = self._make(Kind.ITE, self._holds(bit), above, count)
                    else:
                        count = self._make(Kind.BV_ADD, count, self._widen(bit, width - 1))
                return count
        return self._encode_float(term)

    @staticmethod
    def _shape(fmt: Format) -> tuple[int, int]:
        carrier = F32 if fmt == BF16 else fmt
        return carrier.exponent_bits, carrier.precision

    def _from_bits(self, fmt: Format, bits: Any) -> Any:
        if fmt == BF16:
            bits = self._make(Kind.BV_CONCAT, bits, self._const(0, 16))
        return self._make(Kind.FP_TO_FP_FROM_BV, bits, indices=self._shape(fmt))

    def _to_bits(self, fmt: Format, value: Any) -> Any:
        bits = self._fresh(fmt.bits)
        self._definitions[bits] = self._make(Kind.EQUAL, self._from_bits(fmt, bits), value)
        return bits

    def _float(self, fmt: Format, term: Term, depth: int = _DEPTH) -> Any:
        if (term, fmt) not in self._floats:
            view = bare.signed_view(term)
            if depth and term.op is Op.SELECT:
                arms = [self._float(fmt, arm, depth - 1) for arm in term.args[1:]]
                value = self._make(Kind.ITE, self._holds(self.bits[term.args[0]]), *arms)
            elif depth and view and (view[1] is bv.FALSE or view[1] is ~bv.top_bit(view[0])):
                kind = Kind.FP_ABS if view[1] is bv.FALSE else Kind.FP_NEG
                value = self._make(kind, self._float(fmt, view[0], depth - 1))
            else:
                value = self._from_bits(fmt, self.bits[term])
            self._floats[term, fmt] = value
        return self._floats[term, fmt]

    def _mode(self, rounding: Rounding | None) -> Any:
        return self.manager.mk_rm_value(_MODES[rounding])

    def _result(self, term: Term, fmt: Format, value: Any) -> Any:
        self._floats[term, fmt] = value
        return self._to_bits(fmt, value)

    def _rounded(
        self, term: Term, fmt: Format, rounding: Rounding, compute: Callable[[Any], Any]
    ) -> Any:
        """The bits of `compute(mode)`, which for bf16 gives an f32."""
        value = compute(self._mode(rounding))
        if fmt != BF16:
            return self._result(term, fmt, value)
        twice_is_harmless = term.op not in (Op.FMA, Op.FROM_INT) and term.params[0].bits < 64
        if rounding is _NEAREST and not twice_is_harmless:
            down, value = (compute(self._mode(mode)) for mode in (Rounding.DOWN, Rounding.UP))
            lower, upper = self._to_bits(F32, down), self._to_bits(F32, value)
            bits = self._make(Kind.ITE, self._holds(self._slice(lower, 0, 1)), lower, upper)
        else:
            bits = self._to_bits(F32, value)
        if rounding is _NEAREST:
            odd = self._widen(self._slice(bits, 16, 1), 31)
            bias = self._make(Kind.BV_ADD, odd, self._const(0x7FFF, 32))
        else:
            outward = (rounding is Rounding.DOWN, rounding is Rounding.UP)
            biases = [self._const(0xFFFF * away, 32) for away in outward]
            bias = self._make(Kind.ITE, self._holds(self._slice(bits, 31, 1)), *biases)
        high = self._slice(self._make(Kind.BV_ADD, bits, bias), 16, 16)
        nan = self._const(BF16.quiet_nan, 16)
        return self._make(Kind.ITE, self._make(Kind.FP_IS_NAN, value), nan, high)

    def _encode_float(self, term: Term) -> Any:
        op, make = term.op, self._make
        fmt, *params = term.params
        if op is Op.FROM_INT:
            kind = Kind.FP_TO_FP_FROM_SBV if params[0] else Kind.FP_TO_FP_FROM_UBV
            # Spare bits keep the narrowest integers clear of the solver's special cases.
            extend = Kind.BV_SIGN_EXTEND if params[0] else Kind.BV_ZERO_EXTEND
            a, shape = make(extend, self.bits[term.args[0]], indices=(2,)), self._shape(fmt)
            return self._rounded(
                term, fmt, params[1], lambda mode: make(kind, mode, a, indices=shape)
            )
        xs = [self._float(fmt, arg) for arg in term.args]
        x = xs[0]
        if op in _TESTS:
            return self._bit(make(_TESTS[op], *xs))
        if op in _ARITHMETIC:
            return self._rounded(
                term, fmt, params[0], lambda mode: make(_ARITHMETIC[op], mode, *xs)
            )
        match op:
            case Op.FCONVERT:
                kind, shape = Kind.FP_TO_FP_FROM_FP, self._shape(params[0])
                return self._rounded(
                    term, params[0], params[1], lambda mode: make(kind, mode, x, indices=shape)
                )
            case Op.FROUND:
                return self._result(term, fmt, make(Kind.FP_RTI, self._mode(params[0]), x))
            case Op.FMIN | Op.FMAX:
                low, high = xs if op is Op.FMIN else reversed(xs)
                tie = make(Kind.AND, make(Kind.FP_EQUAL, *xs), make(Kind.FP_IS_NEG, low))
                x_wins = make(
                    Kind.OR, make(Kind.FP_LT, low, high), tie, make(Kind.FP_IS_NAN, xs[1])
                )
                return self._result(term, fmt, make(Kind.ITE, x_wins, *xs))
            case Op.TO_INT:
                return self._to_int(fmt, x, term.width, params[0])
        raise ValueError(f"{op.name} is a freedom, which must be spelled out first")

    def _to_int(self, fmt: Format, x: Any, width: int, signed: bool) -> Any:
        least = -(1 << (width - 1)) if signed else 0
        limit = least + (1 << width)
        kind = Kind.FP_TO_SBV if signed else Kind.FP_TO_UBV
        value = self._make(kind, self._mode(Rounding.TOWARD_ZERO), x, indices=(width,))
        for test, edge, result in ((Kind.FP_GEQ, limit, limit - 1), (Kind.FP_LEQ, least, least)):
            bound = self._from_bits(fmt, self._const(fmt.encode(float(edge)), fmt.bits))
            value = self._make(
                Kind.ITE, self._make(test, x, bound), self._const(result, width), value
            )
        return self._make(Kind.ITE, self._make(Kind.FP_IS_NAN, x), self._const(0, width), value)


class Undecided(Exception):
    """The solver was stopped before it had an answer."""


@cache
def _options() -> Any:
    options = Options()
    options.set(Option.PRODUCE_MODELS, True)
    return options


@contextmanager
def _interrupts_deferred() -> Iterator[list[int]]:
    """Hold Ctrl-C back until the end: Bitwuzla swallows an exception from its callback."""
    interrupts: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_main and callable(signal.getsignal(signal.SIGINT))):
        yield interrupts
        return
    previous = signal.signal(signal.SIGINT, lambda number, frame: interrupts.append(number))
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, previous)
        if interrupts:
            signal.raise_signal(signal.SIGINT)


def _verdicts(stop: Callable[[], bool]) -> Iterator[bool]:
    """Answers for a solver that asks whether to stop far more often than a clock is worth."""
    while not stop():
        yield from itertools.repeat(False, 200)
    yield from itertools.repeat(True)


def solve(goal: Term, stop: Callable[[], bool] = lambda: False) -> dict[Term, int] | None:
    """Values of the variables under which `goal` holds, or None if there are none.

    `stop` is polled; once it is true, this raises `Undecided`.
    """
    encoding = _Encoding(goal)
    solver = Bitwuzla(encoding.manager, _options())
    solver.assert_formula(*encoding.assertions())
    with _interrupts_deferred() as interrupts:
        solver.configure_terminator(_verdicts(lambda: bool(interrupts) or stop()).__next__)
        result = solver.check_sat()
    if result == Result.UNSAT:
        return None
    if result != Result.SAT:
        raise Undecided
    return {
        term: int(solver.get_value(bits).value(10))
        for term, bits in encoding.bits.items()
        if term.op in (Op.VAR, Op.CHOICE)
    }
