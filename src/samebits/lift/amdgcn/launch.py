"""The memory that the driver fills in for a kernel: its arguments and its dispatch packet.

The layouts are those of LLVM's AMDGPUUsage and of the HSA runtime's packet and queue.
"""

from collections.abc import Callable, Iterable

from samebits.lift.program import LOCAL_WINDOW, SHARED_WINDOW, Special
from samebits.terms import Term, bv

Field = tuple[int, Term]
"""A byte offset and the value there."""
Specials = Callable[[Special], Term]

THREAD = (Special.THREAD_X, Special.THREAD_Y, Special.THREAD_Z)
BLOCK = (Special.BLOCK_X, Special.BLOCK_Y, Special.BLOCK_Z)
_BLOCK_SIZE = (Special.BLOCK_SIZE_X, Special.BLOCK_SIZE_Y, Special.BLOCK_SIZE_Z)
_GRID_SIZE = (Special.GRID_SIZE_X, Special.GRID_SIZE_Y, Special.GRID_SIZE_Z)

HIDDEN_BYTES = 256
HIDDEN_OFFSETS = {
    **{f"hidden_block_count_{axis}": 4 * n for n, axis in enumerate("xyz")},
    **{f"hidden_group_size_{axis}": 12 + 2 * n for n, axis in enumerate("xyz")},
    "hidden_grid_dims": 64,
    "hidden_dynamic_lds_size": 120,
    "hidden_private_base": 192,
    "hidden_shared_base": 196,
}
"""Where code object version 5 has the hidden arguments that are not zero here."""
PACKET_BYTES = 64
QUEUE_BYTES = 128
_SHARED_BASE, _PRIVATE_BASE = (bv.const(each >> 32, 32) for each in (SHARED_WINDOW, LOCAL_WINDOW))
QUEUE = ((0x40, _SHARED_BASE), (0x44, _PRIVATE_BASE))
HIDDEN_APERTURES = (
    (HIDDEN_OFFSETS["hidden_shared_base"], _SHARED_BASE),
    (HIDDEN_OFFSETS["hidden_private_base"], _PRIVATE_BASE),
)


def hidden_argument(kind: str, special: Specials) -> Term:
    if kind.startswith("hidden_block_count_"):
        return special(_GRID_SIZE["xyz".index(kind[-1])])
    if kind.startswith("hidden_group_size_"):
        return bv.trunc(special(_BLOCK_SIZE["xyz".index(kind[-1])]), 16)
    if kind == "hidden_grid_dims":
        return _dimensions(special)
    if kind == "hidden_dynamic_lds_size":
        return special(Special.DYNAMIC_SHARED_BYTES)
    return _SHARED_BASE if kind == "hidden_shared_base" else _PRIVATE_BASE


def dispatch_packet(special: Specials) -> list[Field]:
    fields = [(2, _dimensions(special))]
    for axis, (block, grid) in enumerate(zip(_BLOCK_SIZE, _GRID_SIZE, strict=True)):
        fields.append((4 + 2 * axis, bv.trunc(special(block), 16)))
        fields.append((12 + 4 * axis, special(block) * special(grid)))
    return fields


def _dimensions(special: Specials) -> Term:
    count = bv.const(1, 16)
    for axis in (1, 2):
        used = bv.ne(special(_BLOCK_SIZE[axis]) * special(_GRID_SIZE[axis]), 1)
        count = bv.select(used, bv.const(axis + 1, 16), count)
    return count


def words_of(fields: Iterable[Field], size: int) -> list[Term]:
    """Lay fields out in `size` bytes of zeros."""
    image = [bv.const(0, 8)] * (-size // 4 * -4)
    for offset, value in fields:
        parts = bv.split(bv.zext(value, -value.width // 8 * -8), 8)
        image[offset : offset + len(parts)] = parts
    return [bv.concat(*image[start : start + 4]) for start in range(0, size, 4)]
