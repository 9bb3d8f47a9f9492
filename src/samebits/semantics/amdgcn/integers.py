"""The vector unit's integer and bit instructions."""

import operator
from collections.abc import Callable
from functools import partial, reduce

from samebits.semantics.amdgcn import bits
from samebits.semantics.amdgcn.meaning import Compute, define, modeless
from samebits.terms import Term, bv

_UNARY, _BINARY, _TERNARY = ("b32 <-" + " b32" * count for count in (1, 2, 3))


def _plain(mnemonics: str, signature: str, compute: Compute) -> None:
    define(mnemonics, signature, modeless(compute))


def _arithmetic(
    mnemonics: str, signature: str, signed: bool, compute: Callable[..., Term], *read: int
) -> None:
    """A result that wraps, or saturates under `clamp`. `read` limits the first operands' bits."""
    width = int(signature.split()[0][1:])

    def at(size: int, operands: tuple[Term, ...]) -> Term:
        narrowed = [*map(bv.trunc, operands, read), *operands[len(read) :]]
        return compute(*(bv.resize(operand, size, signed=signed) for operand in narrowed))

    define(
        mnemonics,
        signature,
        lambda _, *operands: at(width, operands),
        saturating=lambda _, *operands: _saturate(at(64, operands), width, signed),
    )


def _saturate(exact: Term, width: int, signed: bool) -> Term:
    return bv.saturate(exact, width, signed=True, to_signed=signed)


def _multiply_add(a: Term, b: Term, c: Term) -> Term:
    return a * b + c


def _reversed(compute: Compute) -> Compute:
    return lambda a, b, *rest: compute(b, a, *rest)


def _multiply_high_24(signed: bool, a: Term, b: Term) -> Term:
    a, b = (bv.resize(bv.trunc(factor, 24), 64, signed=signed) for factor in (a, b))
    return bv.extract(a * b, 32, 32)


def _multiply_add_64(signed: bool, a: Term, b: Term, c: Term) -> tuple[Term, Term]:
    product = bv.resize(a, 64, signed=signed) * bv.resize(b, 64, signed=signed)
    total, carry = bits.add_with_carry(product, c)
    # The mask gets bit 64 of the 65-bit sum.
    return total, carry ^ bv.bit(product, 63) ^ bv.bit(c, 63) if signed else carry


def dot(lane: int, signed_a: bool, signed_b: bool, clamp: bool, a: Term, b: Term, c: Term) -> Term:
    signed = signed_a or signed_b
    total = bv.resize(c, 64, signed=signed)
    for x, y in zip(bv.split(a, lane), bv.split(b, lane), strict=True):
        total += bv.resize(x, 64, signed=signed_a) * bv.resize(y, 64, signed=signed_b)
    return _saturate(total, 32, signed) if clamp else bv.trunc(total, 32)


def _define_by_sign(letter: str, signed: bool) -> None:
    least, most = (bv.smin, bv.smax) if signed else (bv.umin, bv.umax)
    for width in (16, 32):
        t = f"{letter}{width}"
        binary, ternary = (f"b{width} <-" + f" b{width}" * count for count in (2, 3))
        _arithmetic(f"v_add_{t} v_add_nc_{t}", binary, signed, operator.add)
        _arithmetic(f"v_sub_{t} v_sub_nc_{t}", binary, signed, operator.sub)
        _arithmetic(f"v_subrev_{t} v_subrev_nc_{t}", binary, signed, lambda a, b: b - a)
        _plain(f"v_min_{t}", binary, least)
        _plain(f"v_max_{t}", binary, most)
        _plain(f"v_min3_{t}", ternary, lambda a, b, c: least(least(a, b), c))
        _plain(f"v_max3_{t}", ternary, lambda a, b, c: most(most(a, b), c))
        _plain(f"v_minmax_{t}", ternary, lambda a, b, c: most(least(a, b), c))
        _plain(f"v_maxmin_{t}", ternary, lambda a, b, c: least(most(a, b), c))
        _plain(f"v_med3_{t}", ternary, lambda a, b, c: most(least(a, b), least(most(a, b), c)))
    half, short, word = f"{letter}16", f"{letter}24", f"{letter}32"
    _arithmetic(f"v_mad_{half} v_mad_legacy_{half}", "b16 <- b16 b16 b16", signed, _multiply_add)
    _arithmetic(f"v_mad_{word}_{half}", "b32 <- b16 b16 b32", signed, _multiply_add)
    _arithmetic(f"v_mad_{word}_{short}", _TERNARY, signed, _multiply_add, 24, 24)
    _arithmetic(f"v_mul_{word}_{short}", _BINARY, signed, operator.mul, 24, 24)
    _plain(f"v_mul_hi_{word}_{short}", _BINARY, partial(_multiply_high_24, signed))
    _plain(f"v_mul_hi_{word} s_mul_hi_{word}", _BINARY, lambda a, b: bv.mul_high(a, b, signed))
    _plain(
        f"v_mad_{letter}64_{word} v_mad_co_{letter}64_{word}",
        f"b64 mask <- b32 b32 {'i64' if signed else 'b64'}",
        partial(_multiply_add_64, signed),
    )
    _plain(f"v_bfe_{word}", _TERNARY, lambda a, b, c: bits.field(signed, a, b, bits.count(c, a)))
    for lane in (4, 8, 16):
        define(
            f"v_dot{32 // lane}_{word}_{letter}{lane}",
            _TERNARY,
            modeless(partial(dot, lane, signed, signed, False)),
            saturating=modeless(partial(dot, lane, signed, signed, True)),
        )
    _plain(f"v_ashr_pk_{letter}8_i32", "b16 <- b32 b32 b32", partial(_shift_and_pack, signed))


def _shift_and_pack(signed: bool, a: Term, b: Term, amount: Term) -> Term:
    return bv.concat(*(_saturate(bits.shift_right_signed(x, amount), 8, signed) for x in (a, b)))


def _carrying(mnemonics: str, signature: str, compute: Compute, limit: int) -> None:
    def saturating(*operands: Term) -> tuple[Term, Term]:
        value, carry = compute(*operands)  # type: ignore[misc]
        return bv.select(carry, bv.const(limit, 32), value), carry

    define(mnemonics, signature, modeless(compute), saturating=modeless(saturating))


def _permute(high: Term, low: Term, selectors: Term) -> Term:
    data = [*bv.split(low, 8), *bv.split(high, 8)]

    def choice(number: int) -> Term:
        if number >= 12:
            return bv.const(0 if number == 12 else 0xFF, 8)
        return data[number] if number < 8 else bv.ashr(data[2 * number - 15], 7)

    def byte(selector: Term) -> Term:
        if selector.value is not None:
            return choice(selector.value)
        return reduce(
            lambda rest, n: bv.select(bv.eq(selector, n), choice(n), rest), range(13), choice(13)
        )

    return bv.concat(*map(byte, bv.split(selectors, 8)))


def truth_table(table: int, a: Term, b: Term, c: Term) -> Term:
    """v_bitop3: bit `4a + 2b + c` of the table gives the result."""
    # As an exclusive sum of products, which leaves out each operand that the table ignores.
    result = bv.const(0, a.width)
    for row in range(8):
        if sum(table >> part & 1 for part in range(8) if part & row == part) % 2:
            factors = (x for x, weight in ((a, 4), (b, 2), (c, 1)) if row & weight)
            result ^= reduce(operator.and_, factors, bv.const(-1, a.width))
    return result


def _absolute_differences(lane: int, a: Term, b: Term, total: Term) -> Term:
    for x, y in zip(bv.split(a, lane), bv.split(b, lane), strict=True):
        total += bv.zext(bv.umax(x, y) - bv.umin(x, y), 32)
    return total


def _masked_differences(a: Term, reference: Term, total: Term) -> Term:
    pairs = zip(bv.split(a, 8), bv.split(reference, 8), strict=True)
    masked = bv.concat(*(bv.select(bv.eq(y, 0), y, x) for x, y in pairs))
    return _absolute_differences(8, masked, reference, total)


def _average_bytes(a: Term, b: Term, round_up: Term) -> Term:
    triples = zip(*(bv.split(each, 8) for each in (a, b, round_up)), strict=True)
    return bv.concat(
        *((x >> 1) + (y >> 1) + ((x & 1) + (y & 1) + (z & 1) >> 1) for x, y, z in triples)
    )


def _saturate_halves(a: Term) -> Term:
    return bv.concat(*(_saturate(half, 8, False) for half in bv.split(a, 16)))


_define_by_sign("i", True)
_define_by_sign("u", False)

for _width in (16, 32, 64):
    _b = f"b{_width}"
    _count = "b16" if _width == 16 else "b32"
    for _name, _type, _shift in (
        ("lshl", _b, bits.shift_left),
        ("lshr", _b, bits.shift_right),
        ("ashr", f"i{_width}", bits.shift_right_signed),
    ):
        _shifted = _type if _width == 64 else _b
        _plain(f"v_{_name}_{_type}", f"{_b} <- {_shifted} {_count}", _shift)
        _plain(f"v_{_name}rev_{_type}", f"{_b} <- {_count} {_shifted}", _reversed(_shift))
    _plain(f"v_mov_{_b}", f"{_b} <- {_b}", lambda a: a)
    _plain(f"v_not_{_b}", f"{_b} <- {_b}", operator.invert)
    _plain(f"v_and_{_b}", f"{_b} <- {_b} {_b}", operator.and_)
    _plain(f"v_or_{_b}", f"{_b} <- {_b} {_b}", operator.or_)
    _plain(f"v_xor_{_b}", f"{_b} <- {_b} {_b}", operator.xor)
    _plain(f"v_cndmask_{_b}", f"{_b} <- {_b} {_b} mask", lambda a, b, on: bv.select(on, b, a))

for _name, _with_carry, _compute, _limit in (
    ("add", "addc", bits.add_with_carry, -1),
    ("sub", "subb", bits.subtract_with_borrow, 0),
    ("subrev", "subbrev", _reversed(bits.subtract_with_borrow), 0),
):
    _carrying(f"v_{_name}_co_u32", "b32 mask <- b32 b32", _compute, _limit)
    _names = f"v_{_with_carry}_u32 v_{_with_carry}_co_u32 v_{_name}_co_ci_u32"
    _carrying(_names, "b32 mask <- b32 b32 mask", _compute, _limit)

_plain("v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32", _UNARY, lambda a: a)
_plain("v_xnor_b32", _BINARY, lambda a, b: ~(a ^ b))
_plain("v_mul_lo_u16", "b16 <- b16 b16", operator.mul)
_plain("v_mul_lo_u32 v_mul_lo_i32 s_mul_i32", _BINARY, operator.mul)
_plain("v_add3_u32", _TERNARY, lambda a, b, c: a + b + c)
_plain("v_or3_b32", _TERNARY, lambda a, b, c: a | b | c)
_plain("v_xor3_b32", _TERNARY, lambda a, b, c: a ^ b ^ c)
_plain("v_and_or_b32", _TERNARY, lambda a, b, c: a & b | c)
_plain("v_xad_u32", _TERNARY, lambda a, b, c: (a ^ b) + c)
_plain("v_add_lshl_u32", _TERNARY, lambda a, b, c: bits.shift_left(a + b, c))
_plain("v_lshl_add_u32", _TERNARY, lambda a, b, c: bits.shift_left(a, b) + c)
_plain("v_lshl_or_b32", _TERNARY, lambda a, b, c: bits.shift_left(a, b) | c)
_plain(
    "v_lshl_add_u64",
    "b64 <- b64 b32 b64",
    lambda a, b, c: bv.select(bv.ule(bv.trunc(b, 3), 4), bv.shl(a, bv.trunc(b, 3)), a) + c,
)
_plain("v_bfi_b32", _TERNARY, lambda mask, a, b: mask & a | ~mask & b)
_plain(
    "v_bfm_b32 s_bfm_b32", _BINARY, lambda a, b: bits.shift_left(bits.ones(bits.count(a, a), 32), b)
)
_plain("v_alignbit_b32", _TERNARY, bv.funnel_right)
_plain("v_alignbyte_b32", _TERNARY, lambda a, b, c: bv.funnel_right(a, b, c << 3))
_plain("v_perm_b32", _TERNARY, _permute)
_plain("v_bfrev_b32", _UNARY, bv.reverse_bits)
_plain("v_bcnt_u32_b32", _BINARY, lambda a, b: bv.popcount(a) + b)
_plain("v_ffbh_u32 v_clz_i32_u32", _UNARY, bits.first_from_top)
_plain("v_ffbl_b32 v_ctz_i32_b32", _UNARY, bits.first_from_bottom)
_plain("v_ffbh_i32 v_cls_i32", _UNARY, bits.first_unlike_sign)
_plain("v_lerp_u8", _TERNARY, _average_bytes)
_plain("v_msad_u8", _TERNARY, _masked_differences)
_plain(
    "v_sad_hi_u8",
    _TERNARY,
    lambda a, b, c: (_absolute_differences(8, a, b, bv.const(0, 32)) << 16) + c,
)
_plain("v_sat_pk_u8_i16", "b16 <- b32", _saturate_halves)
for _width in (8, 16, 32):
    _plain(f"v_sad_u{_width}", _TERNARY, partial(_absolute_differences, _width))
