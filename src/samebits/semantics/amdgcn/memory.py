"""Where a buffer instruction points, and what an atomic writes back.

The sources are the manuals' sections "Buffer Addressing" and "Range Checking".
"""

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from samebits.errors import Unsupported
from samebits.formats import BF16, F16, F32, F64, Format
from samebits.semantics.amdgcn.mode import Mode
from samebits.terms import Nans, Term, bv, fp

ADDS_THREAD_ID = 23
"""The bit of a resource's last word that makes it the swizzled scratch buffer."""
_UNBOUNDED = 0x7FFFFFF0


class BufferPiece(NamedTuple):
    """Some of an access's words, which are in range together."""

    words: slice
    address: Term
    in_range: Term


def buffer_pieces(
    mode: Mode,
    resource: Sequence[Term],
    index: Term | None,
    offset: Term,
    scalar_offset: Term,
    sizes: Sequence[int],
) -> list[BufferPiece]:
    """Split an access, whose words have `sizes` bytes, as the range check does."""
    swizzled = bv.bit(resource[1], 31) | bv.bit(resource[3], ADDS_THREAD_ID)
    if swizzled is bv.TRUE:
        raise Unsupported("a swizzled buffer")
    if swizzled is not bv.FALSE:
        mode.assumptions.add("buffer resources are not swizzled")
    base = bv.zext(bv.concat(resource[0], bv.trunc(resource[1], 16)), 64)
    stride, records = bv.zext(bv.extract(resource[1], 16, 14), 32), resource[2]
    row = bv.const(0, 32) if index is None else index
    start = base + bv.zext(scalar_offset, 64) + bv.zext(row * stride + offset, 64)

    def in_range(at: Term, size: int) -> Term:
        if mode.processor.major < 10:
            return bv.ult(at if index is None else index, records)
        end, has_row = bv.zext(at, 64) + size, bv.ult(row, records)
        raw = bv.ule(end + bv.zext(scalar_offset, 64), bv.zext(records, 64))
        structured = has_row & bv.ule(end, bv.zext(stride, 64))
        low, high = bv.bit(resource[3], 28), bv.bit(resource[3], 29)
        return bv.select(
            high, bv.select(low, raw, bv.ne(records, 0)), bv.select(low, has_row, structured)
        )

    # An access that straddles so distant a limit is past the end of any array that we can hold.
    if (records.value or 0) >= _UNBOUNDED and index is None:
        return [BufferPiece(slice(None), start, in_range(offset, sizes[0]))]
    return [
        BufferPiece(slice(n, n + 1), start + 4 * n, in_range(offset + 4 * n, size))
        for n, size in enumerate(sizes)
    ]


def _wrapping_increment(old: Term, limit: Term) -> Term:
    return bv.select(bv.uge(old, limit), bv.const(0, old.width), old + 1)


def _wrapping_decrement(old: Term, limit: Term) -> Term:
    return bv.select(bv.eq(old, 0) | bv.ugt(old, limit), limit, old - 1)


_INTEGER_ATOMICS: dict[str, Callable[[Term, Term], Term]] = {
    **dict.fromkeys(("swap", "wrxchg", "storexchg"), lambda _, data: data),
    "add": operator.add,
    "sub": operator.sub,
    "rsub": lambda old, data: data - old,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "smin": bv.smin,
    "smax": bv.smax,
    "umin": bv.umin,
    "umax": bv.umax,
    "inc": _wrapping_increment,
    "dec": _wrapping_decrement,
}
_FLOAT_ATOMICS: dict[str, Callable[..., Term]] = {
    "add": fp.add,
    "min": fp.minimum_number,
    "max": fp.maximum_number,
}
_FORMATS: dict[str, Format] = {str(format): format for format in (F16, BF16, F32, F64)}


def atomic_update(mode: Mode, operation: str, type: str, old: Term, data: Term, lds: bool) -> Term:
    """`type` is the mnemonic's: u32, i64, f32, bf16; empty where the operation says it all."""
    if operation in ("fadd", "fmin", "fmax"):
        operation, type = operation[1:], type or f"f{old.width}"
    format = _FORMATS.get(type)
    if format is None:
        if operation in ("min", "max"):
            operation = ("s" if type.startswith("i") else "u") + operation
        if operation in _INTEGER_ATOMICS:
            return _INTEGER_ATOMICS[operation](old, data)
    elif operation in _FLOAT_ATOMICS:
        # LDS obeys MODE. Memory's f32 adder flushes before CDNA 3 and RDNA 3.
        old_adder = operation == "add" and mode.processor.major == 9 and mode.processor.cdna < 3
        flushes = format == F32 and (not mode.keeps_outputs(F32) if lds else old_adder)

        def combine(a: Term, b: Term) -> Term:
            a, b = (fp.flush(format, x) if flushes else x for x in (a, b))
            result = _FLOAT_ATOMICS[operation](format, a, b, nans=Nans.QUIETED)
            return fp.flush(format, result) if flushes else result

        return bv.concat(*map(combine, bv.split(old, format.bits), bv.split(data, format.bits)))
    raise Unsupported(f"the atomic operation {operation} {type}".rstrip())
