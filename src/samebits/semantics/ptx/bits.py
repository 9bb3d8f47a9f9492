"""Logic, shifts, bit fields and byte permutations."""

from samebits.errors import InputError
from samebits.semantics.ptx.compare import BOOLEAN
from samebits.semantics.ptx.forms import Form, meaning
from samebits.semantics.ptx.types import BITS, INTEGERS
from samebits.terms import Term, bv, freedom

# For each value of the selector's two low bits, the generic selector that does the same.
_PERMUTE_MODES = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _word(value: int) -> Term:
    return bv.const(value % (1 << 32), 32)


def _low_ones(count: Term, width: int) -> Term:
    return ~bv.shl(~bv.const(0, width), count)


def _limited(form: Form, amount: Term) -> Term:
    return bv.umin(amount, _word(32)) if "clamp" in form else amount & 31


@meaning("9.7.8.1-3", "T = T T", f"and|or|xor pred|{BITS}")
def logic(form: Form, a: Term, b: Term) -> Term:
    result: Term = BOOLEAN[form.opcode](a, b)
    return result


@meaning("9.7.8.4-5", "T = T", f"not pred|{BITS}", f"cnot {BITS}")
def complement(form: Form, a: Term) -> Term:
    return ~a if form.opcode == "not" else bv.zext(bv.eq(a, 0), a.width)


@meaning("9.7.8.6", "T = T T T table", "lop3 b32")
def three_input_logic(form: Form, a: Term, b: Term, c: Term, table: Term) -> Term:
    if table.value is None:
        raise InputError("the truth table of lop3 must be a constant")
    return _from_table(table.value, [a, b, c])


def _from_table(table: int, inputs: list[Term]) -> Term:
    if not inputs:
        return _word(-table)
    first, *rest = inputs
    rows = 1 << len(rest)
    if_set, if_clear = divmod(table, 1 << rows)
    if if_set == if_clear:
        return _from_table(if_set, rest)
    if if_set ^ if_clear == (1 << rows) - 1:
        return first ^ _from_table(if_clear, rest)
    return first & _from_table(if_set, rest) | ~first & _from_table(if_clear, rest)


@meaning("9.7.8.6", "T pred = T T T table pred", "lop3 and|or b32 @70")
def three_input_test(
    form: Form, a: Term, b: Term, c: Term, table: Term, q: Term
) -> tuple[Term, Term]:
    result = three_input_logic(form, a, b, c, table)
    return result, BOOLEAN[form.one_of("and|or")](bv.ne(result, 0), q)


@meaning("9.7.8.8-9", "T = T u32", f"shl {BITS}", f"shr {BITS}|{INTEGERS}")
def shift(form: Form, a: Term, amount: Term) -> Term:
    if form.opcode == "shl":
        return bv.shl(a, amount)
    return bv.ashr(a, amount) if form.type.signed else bv.lshr(a, amount)


@meaning("9.7.8.7", "T = T T u32", "shf l|r clamp|wrap b32")
def funnel_shift(form: Form, low: Term, high: Term, amount: Term) -> Term:
    both, amount = bv.concat(low, high), _limited(form, amount)
    if "l" in form:
        return bv.extract(bv.shl(both, amount), 32, 32)
    return bv.trunc(bv.lshr(both, amount), 32)


@meaning("9.7.1.14-15", "u32 = T", "popc|clz b32|b64")
def count(form: Form, a: Term) -> Term:
    return bv.resize(bv.popcount(a) if form.opcode == "popc" else bv.clz(a), 32)


@meaning("9.7.1.16", "u32 = T", "bfind [shiftamt] u32|s32|u64|s64")
def find_highest(form: Form, a: Term) -> Term:
    if form.type.signed:
        a ^= bv.ashr(a, a.width - 1)
    zeros = bv.resize(bv.clz(a), 32)
    found = zeros if "shiftamt" in form else _word(a.width - 1) - zeros
    return bv.select(bv.eq(a, 0), _word(-1), found)


@meaning("9.7.1.17", "T = T u32 s32", "fns b32")
def find_nth_set(form: Form, mask: Term, base: Term, offset: Term) -> Term:
    upward = bv.sge(offset, 0)
    ahead = bv.select(upward, bv.lshr(mask, base), bv.reverse_bits(bv.shl(mask, base ^ 31)))
    ahead = bv.select(bv.eq(offset, 0), ahead & 1, ahead)
    wanted = bv.umax(bv.absolute(offset), _word(1))
    # Bisect for the longest run of bits that holds fewer set ones than are wanted.
    distance = _word(0)
    for step in (16, 8, 4, 2, 1):
        passed = bv.popcount(ahead & _low_ones(distance + step, 32))
        distance = bv.select(bv.ult(passed, wanted), distance + step, distance)
    position = bv.select(upward, base + distance, base - distance)
    found = bv.select(bv.ult(bv.popcount(ahead), wanted), _word(-1), position)
    return bv.select(bv.ugt(base, 31), freedom.any_bits(32), found)


@meaning("9.7.1.18", "T = T", "brev b32|b64")
def reverse(form: Form, a: Term) -> Term:
    return bv.reverse_bits(a)


def _field(a: Term, start: Term, length: Term, signed: bool) -> Term:
    width = a.width
    if start.value is not None and length.value and start.value + length.value <= width:
        return bv.resize(bv.extract(a, start.value, length.value), width, signed=signed)
    if not signed:
        return bv.lshr(a, start) & _low_ones(length, width)
    spare = _word(width) - bv.umin(length, _word(width))
    return bv.ashr(bv.shl(bv.ashr(a, start), spare), spare)


@meaning("9.7.1.19", "T = T u32 u32", "bfe u32|s32|u64|s64")
def extract_field(form: Form, a: Term, start: Term, length: Term) -> Term:
    return _field(a, start & 0xFF, length & 0xFF, form.type.signed)


@meaning("9.7.1.20", "T = T T u32 u32", "bfi b32|b64")
def insert_field(form: Form, field: Term, into: Term, start: Term, length: Term) -> Term:
    start, length = start & 0xFF, length & 0xFF
    if start.value is not None and length.value and start.value + length.value <= into.width:
        return bv.insert(into, start.value, bv.trunc(field, length.value))
    mask = bv.shl(_low_ones(length, into.width), start)
    return bv.shl(field, start) & mask | into & ~mask


@meaning("9.7.1.21", "T = T u32", "szext clamp|wrap u32|s32 @70")
def extend_field(form: Form, a: Term, length: Term) -> Term:
    return _field(a, _word(0), _limited(form, length), form.type.signed)


@meaning("9.7.1.22", "T = u32 u32", "bmsk clamp|wrap b32 @70")
def field_mask(form: Form, start: Term, length: Term) -> Term:
    return bv.shl(_low_ones(_limited(form, length), 32), _limited(form, start))


@meaning("9.7.9.7", "T = T T T", f"prmt b32 [{'|'.join(_PERMUTE_MODES)}]")
def permute(form: Form, low: Term, high: Term, selector: Term) -> Term:
    if form.modifiers:
        (mode,) = form.modifiers
        table = bv.concat(*(bv.const(each, 16) for each in _PERMUTE_MODES[mode]))
        selector = bv.lshr(table, (selector & 3) << 4)
    source = bv.concat(low, high)

    def chosen(nibble: Term) -> Term:
        byte = bv.trunc(bv.lshr(source, bv.zext(nibble & 7, 8) << 3), 8)
        return bv.select(bv.bit(nibble, 3), bv.ashr(byte, 7), byte)

    return bv.concat(*map(chosen, bv.split(bv.trunc(selector, 16), 4)))
