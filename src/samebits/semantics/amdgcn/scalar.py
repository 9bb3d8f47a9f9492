"""The scalar unit's integer instructions. A `mask` operand or result is SCC.

Its float instructions and comparisons are defined with the vector unit's.
"""

import operator
from collections.abc import Callable
from functools import partial

from samebits.semantics.amdgcn import bits
from samebits.semantics.amdgcn.meaning import Compute, define, modeless
from samebits.terms import Term, bv

BITWISE: dict[str, Callable[..., Term]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    **dict.fromkeys(("andn2", "and_not1"), lambda a, b: a & ~b),
    **dict.fromkeys(("orn2", "or_not1"), lambda a, b: a | ~b),
    **dict.fromkeys(("andn1", "and_not0"), lambda a, b: ~a & b),
    **dict.fromkeys(("orn1", "or_not0"), lambda a, b: ~a | b),
}
"""Each treats every bit alike, so it applies to one lane's bit of a mask as well."""


def _plain(mnemonics: str, signature: str, compute: Compute) -> None:
    define(mnemonics, signature, modeless(compute))


def _flagged(mnemonics: str, result: str, operands: str, compute: Callable[..., Term]) -> None:
    """SCC says whether the result is not zero."""

    def with_flag(*values: Term) -> tuple[Term, Term]:
        value = compute(*values)
        return value, bv.ne(value, 0)

    _plain(mnemonics, f"{result} mask <- {operands}", with_flag)


def _add_signed(a: Term, b: Term) -> tuple[Term, Term]:
    total = a + b
    return total, bv.bit((total ^ a) & (total ^ b), 31)


def _subtract_signed(a: Term, b: Term) -> tuple[Term, Term]:
    difference = a - b
    return difference, bv.bit((a ^ b) & (difference ^ a), 31)


def _shift_add(amount: int, a: Term, b: Term) -> tuple[Term, Term]:
    total, carry = bits.add_with_carry(a << amount, b)
    return total, carry | bv.ne(a >> 32 - amount, 0)


def _pick(first_wins: Callable[[Term, Term], Term], a: Term, b: Term) -> tuple[Term, Term]:
    return bv.select(first_wins(a, b), a, b), first_wins(a, b)


def _field(signed: bool, a: Term, control: Term) -> Term:
    return bits.field(signed, a, control, bv.extract(control, 16, 7))


def _pack(first: int, second: int, a: Term, b: Term) -> Term:
    return bv.concat(bv.extract(a, first, 16), bv.extract(b, second, 16))


def _define_by_width(width: int) -> None:
    b, one = f"b{width}", bv.const(1, width)
    signed = "i64" if width == 64 else b
    for name, function in BITWISE.items():
        _flagged(f"s_{name}_{b}", b, f"{b} {b}", function)
    _flagged(f"s_not_{b}", b, b, operator.invert)
    _flagged(f"s_lshl_{b}", b, f"{b} b32", bits.shift_left)
    _flagged(f"s_lshr_{b}", b, f"{b} b32", bits.shift_right)
    _flagged(f"s_ashr_i{width}", b, f"{signed} b32", bits.shift_right_signed)
    _flagged(f"s_bfe_u{width}", b, f"{b} b32", partial(_field, False))
    _flagged(f"s_bfe_i{width}", b, f"{signed} b32", partial(_field, True))
    _flagged(f"s_bcnt1_i32_{b}", "b32", b, lambda a: bv.trunc(bv.popcount(a), 32))
    _flagged(f"s_bcnt0_i32_{b}", "b32", b, lambda a: bv.trunc(bv.popcount(~a), 32))
    _plain(f"s_mov_{b}", f"{b} <- {b}", lambda a: a)
    _plain(f"s_cselect_{b}", f"{b} <- {b} {b} mask", lambda x, y, scc: bv.select(scc, x, y))
    _plain(f"s_cmov_{b}", f"{b} <- {b} {b} mask", lambda x, old, scc: bv.select(scc, x, old))
    _plain(f"s_brev_{b}", f"{b} <- {b}", bv.reverse_bits)
    _plain(f"s_ff1_i32_{b} s_ctz_i32_{b}", f"b32 <- {b}", bits.first_from_bottom)
    _plain(f"s_ff0_i32_{b}", f"b32 <- {b}", lambda a: bits.first_from_bottom(~a))
    _plain(f"s_flbit_i32_{b} s_clz_i32_u{width}", f"b32 <- {b}", bits.first_from_top)
    _plain(f"s_bitset1_{b}", f"{b} <- b32 {b}", lambda n, old: old | bits.shift_left(one, n))
    _plain(f"s_bitset0_{b}", f"{b} <- b32 {b}", lambda n, old: old & ~bits.shift_left(one, n))
    _plain(f"s_bitcmp1_{b}", f"mask <- {b} b32", lambda a, n: bv.bit(bits.shift_right(a, n), 0))
    _plain(f"s_bitcmp0_{b}", f"mask <- {b} b32", lambda a, n: ~bv.bit(bits.shift_right(a, n), 0))


_define_by_width(32)
_define_by_width(64)

_WITH_SCC = "b32 mask <- b32 b32"
_plain("s_add_u32 s_add_co_u32", _WITH_SCC, bits.add_with_carry)
_plain("s_sub_u32 s_sub_co_u32", _WITH_SCC, bits.subtract_with_borrow)
_plain("s_addc_u32 s_add_co_ci_u32", f"{_WITH_SCC} mask", bits.add_with_carry)
_plain("s_subb_u32 s_sub_co_ci_u32", f"{_WITH_SCC} mask", bits.subtract_with_borrow)
_plain("s_add_i32 s_add_co_i32", _WITH_SCC, _add_signed)
_plain("s_sub_i32 s_sub_co_i32", _WITH_SCC, _subtract_signed)
for _name, _first_wins in (
    ("min_i", bv.slt),
    ("min_u", bv.ult),
    ("max_i", bv.sge),
    ("max_u", bv.uge),
):
    _plain(f"s_{_name}32", _WITH_SCC, partial(_pick, _first_wins))
for _amount in range(1, 5):
    _plain(f"s_lshl{_amount}_add_u32", _WITH_SCC, partial(_shift_add, _amount))
for _name, _starts in (("ll", (0, 0)), ("lh", (0, 16)), ("hl", (16, 0)), ("hh", (16, 16))):
    _plain(f"s_pack_{_name}_b32_b16", "b32 <- b32 b32", partial(_pack, *_starts))

_flagged("s_abs_i32", "b32", "b32", bv.absolute)
_flagged("s_absdiff_i32", "b32", "b32 b32", lambda a, b: bv.absolute(a - b))
_plain("s_add_nc_u64", "b64 <- b64 b64", operator.add)
_plain("s_sub_nc_u64", "b64 <- b64 b64", operator.sub)
_plain("s_mul_u64", "b64 <- b64 b64", operator.mul)
_plain(
    "s_bitreplicate_b64_b32",
    "b64 <- b32",
    lambda a: bv.concat(*(bv.sext(bit, 2) for bit in bv.split(a, 1))),
)
_plain("s_sext_i32_i8", "b32 <- b32", lambda a: bv.sext(bv.trunc(a, 8), 32))
_plain("s_sext_i32_i16", "b32 <- b32", lambda a: bv.sext(bv.trunc(a, 16), 32))
_plain("s_flbit_i32 s_cls_i32", "b32 <- b32", bits.first_unlike_sign)
_plain("s_flbit_i32_i64 s_cls_i32_i64", "b32 <- i64", bits.first_unlike_sign)
_plain(
    "s_bfm_b64",
    "b64 <- b32 b32",
    lambda size, offset: bits.shift_left(bits.ones(bv.trunc(size, 6), 64), offset),
)
