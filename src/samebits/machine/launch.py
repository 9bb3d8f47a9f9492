"""The shape of a launch, and the numbering of its threads.

Blocks run in batches. Within a batch, thread `block * stride + flat` is thread `flat` of its
`block`th block, and `stride` is a whole number of warps, so that no warp spans two blocks.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from samebits.errors import InputError
from samebits.lift.program import Function, Special

Array: TypeAlias = NDArray[Any]
Dimensions: TypeAlias = tuple[int, int, int]

MAX_BLOCK_THREADS = 1024
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_SHARED_BYTES = 1 << 20
MAX_LOCAL_BYTES = 512 << 10
STEP_LIMIT = 1_000_000

THREAD_IDS = (Special.THREAD_X, Special.THREAD_Y, Special.THREAD_Z)
BLOCK_IDS = (Special.BLOCK_X, Special.BLOCK_Y, Special.BLOCK_Z)
BLOCK_SIZES = (Special.BLOCK_SIZE_X, Special.BLOCK_SIZE_Y, Special.BLOCK_SIZE_Z)
GRID_SIZES = (Special.GRID_SIZE_X, Special.GRID_SIZE_Y, Special.GRID_SIZE_Z)


def dimensions(sizes: int | Sequence[int], what: str) -> Dimensions:
    try:
        given = [operator.index(size) for size in np.atleast_1d(np.asarray(sizes, dtype=object))]
    except TypeError:
        given = []
    if not 1 <= len(given) <= 3 or min(given) < 1:
        raise InputError(f"the {what} must be one to three positive integers, not {sizes!r}")
    x, y, z = (*given, 1, 1)[:3]
    return x, y, z


def spell(sizes: Sequence[int]) -> str:
    """Dimensions as the command line takes them."""
    x, y, z = sizes
    return f"{x},{y},{z}" if z > 1 else f"{x},{y}" if y > 1 else str(x)


@dataclass(frozen=True)
class Launch:
    grid: Dimensions = (1, 1, 1)
    block: Dimensions = (1, 1, 1)
    shared: int = 0  # Bytes of dynamic shared memory.

    def __post_init__(self) -> None:
        if self.block_threads > MAX_BLOCK_THREADS:
            raise InputError(
                f"a block of {self.block_threads} threads is past the limit of {MAX_BLOCK_THREADS}"
            )
        if any(size > limit for size, limit in zip(self.grid, MAX_GRID, strict=True)):
            raise InputError(f"the grid {spell(self.grid)} is past the limit of {spell(MAX_GRID)}")
        if not 0 <= self.shared <= MAX_SHARED_BYTES:
            raise InputError(f"shared memory must be 0 to {MAX_SHARED_BYTES} bytes")

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def block_threads(self) -> int:
        return math.prod(self.block)

    def stride(self, warp_size: int) -> int:
        return -(-self.block_threads // warp_size) * warp_size

    def check_fits(self, kernel: Function) -> None:
        """Refuse a launch that a driver would refuse."""
        if kernel.required_block not in (None, self.block):
            assert kernel.required_block is not None
            wanted = spell(kernel.required_block)
            raise InputError(f"{kernel.name} needs a block of {wanted}, not {spell(self.block)}")
        if self.block_threads > (kernel.max_block_threads or MAX_BLOCK_THREADS):
            raise InputError(
                f"{kernel.name} takes at most {kernel.max_block_threads} threads in a block, "
                f"not {self.block_threads}"
            )
        if kernel.shared_bytes > MAX_SHARED_BYTES:
            raise InputError(f"{kernel.name} is past the limit of {MAX_SHARED_BYTES} shared bytes")


@dataclass(frozen=True)
class Batch:
    """The blocks that run together, by their flat numbers in the grid."""

    launch: Launch
    blocks: Array
    warp_size: int
    padding: int = 1  # A wider warp to make room for, so that two programs number threads alike.

    @property
    def stride(self) -> int:
        return self.launch.stride(max(self.warp_size, self.padding))

    @property
    def size(self) -> int:
        return len(self.blocks) * self.stride

    def special(self, which: Special) -> Array:
        """A special register in every thread of the batch."""
        launch = self.launch
        flat = np.arange(self.stride)
        value: Array | int
        if which in THREAD_IDS:
            value = _coordinates(flat, launch.block)[THREAD_IDS.index(which)]
        elif which in BLOCK_IDS:
            value = _coordinates(self.blocks, launch.grid)[BLOCK_IDS.index(which)][:, None]
        elif which in BLOCK_SIZES:
            value = launch.block[BLOCK_SIZES.index(which)]
        elif which in GRID_SIZES:
            value = launch.grid[GRID_SIZES.index(which)]
        elif which is Special.LANE:
            value = flat % self.warp_size
        elif which is Special.WARP:
            value = flat // self.warp_size
        elif which is Special.LIVE:
            value = flat < launch.block_threads
        else:
            value = launch.shared if which is Special.DYNAMIC_SHARED_BYTES else 0
        table = np.empty((len(self.blocks), self.stride), np.uint32)
        table[:] = np.asarray(value).astype(np.uint32)
        return table.reshape(-1)

    def locate(self, thread: int) -> tuple[Dimensions, Dimensions]:
        """The block and thread ids of a thread of the batch."""
        block, flat = divmod(int(thread), self.stride)
        return (
            _coordinates(int(self.blocks[block]), self.launch.grid),
            _coordinates(flat, self.launch.block),
        )


def _coordinates(flat: Any, sizes: Dimensions) -> tuple[Any, Any, Any]:
    x, y, z = sizes
    return flat % x, flat // x % y, flat // (x * y) % z
