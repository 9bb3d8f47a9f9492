"""Which other lane a cross-lane instruction reads. A lane number is 32 bits wide.

The sources are the manuals' DPP_CTRL table and their pages on DS_SWIZZLE_B32 and V_PERMLANE16_B32.
"""

from samebits.errors import Unsupported
from samebits.terms import Term, bv

DPP_CONTROLS = {
    "row_shl": 0x100,
    "row_shr": 0x110,
    "row_ror": 0x120,
    "wave_shl": 0x12F,
    "wave_rol": 0x133,
    "wave_shr": 0x137,
    "wave_ror": 0x13B,
    "row_mirror": 0x13F,
    "row_half_mirror": 0x140,
    "row_share": 0x150,
    "row_newbcast": 0x150,
    "row_xmask": 0x160,
}
"""Each spelling's control, less its argument; a bare one has the argument 1."""
ROW_BROADCASTS = {15: 0x142, 31: 0x143}


def _looked_up(table: int | Term, entry_bits: int, group: int, lane: Term) -> Term:
    """Within each `group` of lanes, the lane that the table names."""
    table = bv.const(table, 32) if isinstance(table, int) else table
    entry = bv.trunc(bv.lshr(table, (lane & group - 1) * entry_bits), entry_bits)
    return lane & -group | bv.zext(entry, 32)


def dpp_source(control: int, lane: Term) -> tuple[Term, Term]:
    """The lane to read, and whether there is one."""
    if control < 0x100:
        return _looked_up(control, 2, 4, lane), bv.TRUE
    amount, column, row = control & 15, lane & 15, lane & -16
    by_amount = {
        0x100: (lane + amount, bv.ult(column + amount, 16)),
        0x110: (lane - amount, bv.uge(column, amount)),
        0x120: (row | (lane - amount) & 15, bv.TRUE),
        0x150: (row | amount, bv.TRUE),
        0x160: (lane ^ amount, bv.TRUE),
    }
    fixed = {
        0x130: (lane + 1, bv.ne(lane, 63)),
        0x134: (lane + 1, bv.TRUE),
        0x138: (lane - 1, bv.ne(lane, 0)),
        0x13C: (lane - 1, bv.TRUE),
        0x140: (lane ^ 15, bv.TRUE),
        0x141: (lane ^ 7, bv.TRUE),
        0x142: (row - 1, bv.uge(lane, 16)),
        0x143: (bv.const(31, 32), bv.uge(lane, 32)),
    }
    source = fixed.get(control) or by_amount.get(control - amount)
    if source is None:
        raise Unsupported(f"the DPP control {control:#x}")
    return source


def dpp_writes(row_mask: int, bank_mask: int, lane: Term) -> Term:
    def enabled(mask: int, low: int) -> Term:
        if mask & 15 == 15:
            return bv.TRUE
        return bv.bit(bv.lshr(bv.const(mask, 32), bv.extract(lane, low, 2)), 0)

    return enabled(row_mask, 4) & enabled(bank_mask, 2)


def dpp8_source(selectors: int, lane: Term) -> Term:
    return _looked_up(selectors, 3, 8, lane)


def permlane16_source(low: Term, high: Term, lane: Term, *, crosses: bool) -> Term:
    source = _looked_up(bv.concat(low, high), 4, 16, lane)
    return source ^ 16 if crosses else source


def swizzle_source(pattern: int, lane: Term) -> Term:
    if pattern >= 0xC000:
        raise Unsupported("the rotate and FFT modes of ds_swizzle_b32")
    if pattern & 0x8000:
        return _looked_up(pattern & 0xFF, 2, 4, lane)
    keep, force, flip = (pattern >> start & 31 for start in (0, 5, 10))
    return (lane & (keep | 32) | force) ^ flip


def count_below(mask: Term, start: Term, lane: Term, *, high: bool) -> Term:
    """v_mbcnt: `start` plus the bits of one half of a mask that belong to lower lanes."""
    below = bv.shl(bv.const(1, 64), lane) - 1
    return bv.popcount(mask & bv.extract(below, 32 * high, 32)) + start
