"""Vector code for terms without freedoms.

A term lives in the smallest of i1, i32, i64, i128... that holds it, with zeros above its width.
"""

from collections.abc import Callable, Iterable

from samebits.evaluate.builder import Builder, Vector
from samebits.evaluate.elementary import ELEMENTARY
from samebits.evaluate.floats import Floats
from samebits.formats import Format
from samebits.terms import Op, Term, bare, walk

_TERMS_IN_A_BLOCK = 64  # LLVM takes more than linear time over a block.
_WRAPPING = {Op.ADD: "add", Op.SUB: "sub", Op.MUL: "mul"}
_BITWISE = {Op.AND: "and", Op.OR: "or", Op.XOR: "xor"}
_SHIFTS = {Op.SHL: "shl", Op.LSHR: "lshr", Op.ASHR: "ashr"}
_ARITHMETIC = {Op.FADD: "fadd", Op.FMUL: "fmul", Op.FDIV: "fdiv", Op.FMA: "fma", Op.FSQRT: "sqrt"}


def container(width: int) -> int:
    """The bits of the vector element that holds a term."""
    return 1 if width == 1 else max(32, 1 << (width - 1).bit_length())


def _slice_of(part: Term) -> Term | None:
    """The EXTRACT that a part of a concatenation is, perhaps inverted."""
    inner = part.args[0] if part.op is Op.NOT else part
    return inner if inner.op is Op.EXTRACT else None


def _is_widened(double: Term) -> bool:
    view = bare.signed_view(double)
    return (view[0] if view else double).op is Op.FCONVERT


def _needed(term: Term) -> Iterable[Term]:
    if term.op is not Op.CONCAT:
        return term.args
    return [part if (inner := _slice_of(part)) is None else inner.args[0] for part in term.args]


class Emitter:
    """Appends the code of terms to a builder, each term once."""

    def __init__(self, builder: Builder, *, splits_blocks: bool = False) -> None:
        self.b = builder
        self._splits_blocks = splits_blocks
        self._floats = Floats(builder)
        self._values: dict[Term, Vector] = {}
        self._widened: dict[tuple[Term, Format], Vector] = {}

    def bind(self, term: Term, value: Vector) -> None:
        """Give a term a value, which has no bit set above the term's width."""
        self._values[term] = self.b.resize(value, container(term.width))

    def prepare(self, term: Term, is_ready: Callable[[Term], bool]) -> None:
        """Emit the operands that are ready, in the form that `term` will want them."""
        for operand in filter(is_ready, _needed(term)):
            self.value(operand)
            if term.op > Op.SEXT and term.op is not Op.FROM_INT:
                self._number(term.params[0], operand)

    def value(self, root: Term) -> Vector:
        values = self._values
        for term in walk([root], lambda term: () if term in values else _needed(term)):
            if term not in values:
                values[term] = self._emit(term)
                if self._splits_blocks and len(values) % _TERMS_IN_A_BLOCK == 0:
                    self.b.start_block()
        return values[root]

    def _masked(self, a: Vector, width: int) -> Vector:
        if width == a.bits:
            return a
        if width == 1:
            return self.b.compare("ne", self.b.binary("and", a, 1), 0)
        a = self.b.resize(a, container(width))
        return a if width == a.bits else self.b.binary("and", a, (1 << width) - 1)

    def _signed(self, term: Term) -> Vector:
        a = self._values[term]
        spare = a.bits - term.width
        return self.b.binary("ashr", self.b.binary("shl", a, spare), spare) if spare else a

    def _emit(self, term: Term) -> Vector:
        b, op, width = self.b, term.op, term.width
        if term.value is not None:
            return b.constant(term.value, f"i{container(width)}")
        if op is Op.CONCAT:
            return self._concat(term)
        if op > Op.SEXT:
            return self._float(term)
        if not term.args:
            raise KeyError(f"{term!r} has no value")
        args = [self._values[arg] for arg in term.args]
        a = args[0]
        if op in _BITWISE:
            return b.binary(_BITWISE[op], *args)
        if op in _WRAPPING:
            return self._masked(b.binary(_WRAPPING[op], *args), width)
        if op in _SHIFTS:
            return self._shift(term, *args)
        match op:
            case Op.NOT:
                return b.binary("xor", a, (1 << width) - 1)
            case Op.SELECT:
                return b.select(*args)
            case Op.EXTRACT if width == 1:
                return b.compare("ne", b.binary("and", a, 1 << term.params[0]), 0)
            case Op.EXTRACT:
                low = term.params[0]
                return self._masked(b.binary("lshr", a, low) if low else a, width)
            case Op.SEXT:
                wide = b.resize(self._signed(term.args[0]), container(width), "sext")
                return self._masked(wide, width)
            case Op.EQ | Op.ULT:
                return b.compare(op.name.lower(), *args)
            case Op.SLT:
                return b.compare("slt", *map(self._signed, term.args))
            case Op.CLZ:
                return b.binary("sub", b.intrinsic("ctlz", a, flag=True), a.bits - width)
            case Op.POPCOUNT:
                return b.intrinsic("ctpop", a)
        return self._divide(term, *args)

    def _shift(self, term: Term, a: Vector, amount: Vector) -> Vector:
        b = self.b
        too_far = b.compare("uge", amount, term.width)
        if term.op is Op.ASHR:
            places = b.select(too_far, term.width - 1, amount)
            return self._masked(b.binary("ashr", self._signed(term.args[0]), places), term.width)
        return self._masked(b.select(too_far, 0, b.binary(_SHIFTS[term.op], a, amount)), term.width)

    def _divide(self, term: Term, a: Vector, divisor: Vector) -> Vector:
        b = self.b
        by_zero = b.compare("eq", divisor, 0)
        safe = divisor if term.args[1].value else b.select(by_zero, 1, divisor)
        if a.bits == 32 and not term.args[1].value:
            # Vector units divide no integers, and an f64 quotient of these truncates rightly.
            wide = [b.cast("uitofp", each, "double") for each in (a, safe)]
            quotient = b.cast("fptoui", b.binary("fdiv", *wide), "i32")
        else:
            # LLVM expands an i256 division, but calls a missing library for an i128 one.
            room = 256 if a.bits == 128 else a.bits
            quotient = b.resize(b.binary("udiv", b.resize(a, room), b.resize(safe, room)), a.bits)
        if term.op is Op.UDIV:
            return b.select(by_zero, (1 << term.width) - 1, quotient)
        return b.binary("sub", a, b.binary("mul", quotient, divisor))

    def _concat(self, term: Term) -> Vector:
        b, size = self.b, container(term.width)
        pieces: list[Vector] = []
        fixed = position = 0
        for part in term.args:
            mask = ((1 << part.width) - 1) << position
            if part.value is not None:
                fixed |= part.value << position
            elif (inner := _slice_of(part)) is None:
                piece = b.resize(self._values[part], size)
                pieces.append(b.binary("shl", piece, position) if position else piece)
            else:
                piece, rise = self._values[inner.args[0]], position - inner.params[0]
                piece = b.resize(b.binary("lshr", piece, -rise) if rise < 0 else piece, size)
                piece = b.binary("shl", piece, rise) if rise > 0 else piece
                pieces.append(b.binary("and", piece, mask))
                fixed |= 0 if inner is part else mask
            position += part.width
        result = pieces[0]
        for piece in pieces[1:]:
            result = b.binary("or", result, piece)
        return b.binary("xor", result, fixed) if fixed else result

    def _number(self, fmt: Format, term: Term) -> Vector:
        if (term, fmt) not in self._widened:
            self._widened[term, fmt] = self._floats.widen(fmt, self._values[term])
        return self._widened[term, fmt]

    def _float(self, term: Term) -> Vector:
        b, floats, op = self.b, self._floats, term.op
        fmt, *params = term.params
        if op is Op.FROM_INT:
            (source,), (signed, rounding) = term.args, params
            a = self._signed(source) if signed else self._values[source]
            a = b.resize(a, max(a.bits, 32), "sext" if signed else "zext")
            return floats.from_int(fmt, a, source.width, signed, rounding)
        xs = [self._number(fmt, arg) for arg in term.args]
        x = xs[0]
        if op in _ARITHMETIC:
            return floats.arithmetic(_ARITHMETIC[op], fmt, params[0], *xs)
        match op:
            case Op.FCONVERT:
                return floats.narrow(params[0], x, params[1])
            case Op.FLT | Op.FEQ:
                return b.compare("olt" if op is Op.FLT else "oeq", *xs)
            case Op.IS_NAN:
                return b.compare("uno", x, x)
            case Op.FSIGN:
                return b.binary("and", b.compare("slt", b.as_bits(x), 0), b.compare("ord", x, x))
            case Op.FMIN | Op.FMAX:
                return floats.extremum(fmt, x, xs[1], least=op is Op.FMIN)
            case Op.FROUND:
                return floats.round_integral(fmt, x, params[0])
            case Op.FREM:
                return floats.exactly(fmt, b.binary("frem", *xs))
            case Op.TO_INT:
                element = f"i{max(32, container(term.width))}"
                return self._masked(floats.to_int(x, term.width, params[0], element), term.width)
            case Op.LIBM if params[0] in ELEMENTARY and _is_widened(term.args[0]):
                return b.as_bits(ELEMENTARY[params[0]](b, x))
            case Op.LIBM:
                return b.as_bits(b.per_element(params[0], *xs))
        raise ValueError(f"{op.name} is a freedom, which must be settled first")
