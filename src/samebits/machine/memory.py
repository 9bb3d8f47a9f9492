"""Global, shared and local memory, accessed by many threads at once.

Every address is checked against its own region first, so no program reaches a byte outside the
arrays that it was given. An access moves one row of bytes per thread.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from samebits.errors import InputError, Unsupported
from samebits.lift.program import LOCAL_WINDOW, SHARED_WINDOW, Program, Space
from samebits.machine.faults import BadAccess, FaultKind
from samebits.machine.launch import Array

# Buffers lie this far apart, so that no 32-bit index leads from one into another.
BUFFER_SPACING = 1 << 40
MAX_VARIABLE_BYTES = 1 << 30


class Region:
    """A run of bytes and their flags. An array that is not writeable is copied on first store."""

    def __init__(self, name: str, data: Array, base: int = 0, *, read_only: bool = False) -> None:
        self.name = name
        self.data = data
        self.base = base
        self.read_only = read_only
        self.is_unknown = False  # Another module has its contents.
        self.poison: Array | None = None
        self.written: Array | None = None  # Where set, reading an unwritten byte is a fault.

    def read(self, offsets: Array, size: int) -> Array:
        return _read(self.data, offsets, size)

    def read_poison(self, offsets: Array, size: int) -> Array | None:
        return None if self.poison is None else _read(self.poison, offsets, size)

    def writeable(self) -> Array:
        if not self.data.flags.writeable:
            self.data = self.data.copy()
        return self.data

    def write(self, offsets: Array, rows: Array, poison: Array | None = None) -> None:
        _write(self.writeable(), offsets, rows)
        if self.poison is None and poison is not None:
            self.poison = np.zeros_like(self.data)
        if self.poison is not None:
            _write(self.poison, offsets, np.zeros_like(rows) if poison is None else poison)
        if self.written is not None:
            _write(self.written, offsets, np.ones_like(rows))


def _windows(data: Array, size: int) -> Array:
    """Item `i` is the `size` bytes from byte `i` on."""
    kind = f"u{size}" if size in (1, 2, 4, 8) else f"V{size}"
    return np.ndarray((len(data) - size + 1,), kind, data, strides=(1,))


def _read(data: Array, offsets: Array, size: int) -> Array:
    rows: Array = _windows(data, size)[offsets].view(np.uint8).reshape(-1, size)
    return rows


def _write(data: Array, offsets: Array, rows: Array) -> None:
    windows = _windows(data, rows.shape[1])
    windows[offsets] = rows.view(windows.dtype).reshape(-1)


@dataclass(frozen=True, slots=True)
class Part:
    """Those of some accesses that fall in one region."""

    region: Region
    which: Array | slice
    offsets: Array


@dataclass(frozen=True, slots=True)
class Request:
    size: int
    align: int
    reads: bool
    writes: bool
    local_bytes: int  # How much of its stack the thread has in use.

    def __str__(self) -> str:
        verb = "update" if self.reads and self.writes else "load" if self.reads else "store"
        return f"{verb} of {self.size} byte{'s' * (self.size > 1)}"


class Memory:
    """The memory of one launch. Shared and local memory are renewed for each batch."""

    def __init__(
        self, program: Program, buffers: Sequence[tuple[str, Array]], lead: int = 0
    ) -> None:
        """Each buffer starts `lead` bytes before a multiple of BUFFER_SPACING."""
        self.buffers = [
            Region(name, data, (number + 1) * BUFFER_SPACING - lead)
            for number, (name, data) in enumerate(buffers)
        ]
        if sum(variable.size for variable in program.variables) > MAX_VARIABLE_BYTES:
            raise InputError(f"the variables are past the limit of {MAX_VARIABLE_BYTES >> 20} MiB")
        self.variables = []
        for variable in program.variables:
            data = np.zeros(variable.size, np.uint8)
            data[: len(variable.initial)] = np.frombuffer(variable.initial, np.uint8)
            constant = variable.space is Space.CONSTANT
            self.variables.append(Region(variable.name, data, variable.address, read_only=constant))
            self.variables[-1].is_unknown = variable.is_external
        self._regions = sorted([*self.variables, *self.buffers], key=lambda region: region.base)
        self._bases = [region.base for region in self._regions]
        self.shared_hint = ""
        self.begin(0, 1, 0)

    def begin(self, blocks: int, stride: int, shared_bytes: int) -> None:
        self._stride, self._threads = stride, blocks * stride
        self.shared_bytes, self.local_bytes = shared_bytes, 0
        self.shared = Region("shared memory", np.zeros(blocks * shared_bytes, np.uint8))
        self.shared.written = np.zeros(blocks * shared_bytes, np.uint8)
        self.local = Region("local memory", np.zeros(0, np.uint8))

    def reserve_local(self, size: int) -> None:
        """Make room for `size` bytes in each thread's stack."""
        if size <= self.local_bytes:
            return
        size = max(size, 2 * self.local_bytes)

        def widened(old: Array) -> Array:
            new = np.zeros((self._threads, size), np.uint8)
            new[:, : self.local_bytes] = old.reshape(self._threads, self.local_bytes)
            return new.reshape(-1)

        self.local.data = widened(self.local.data)
        if self.local.poison is not None:
            self.local.poison = widened(self.local.poison)
        self.local_bytes = size

    def preset(self, address: int, value: bytes) -> None:
        region = self._regions[bisect_right(self._bases, address) - 1]
        start = address - region.base
        region.data[start : start + len(value)] = np.frombuffer(value, np.uint8)

    def locate(
        self, space: Space, addresses: Array, threads: Array, request: Request
    ) -> list[Part]:
        """Where each access falls; raises `BadAccess` for the first that is wrong."""
        if space in (Space.SHARED, Space.LOCAL):
            # Hardware drops the high half, and LLVM's own PTX relies on that.
            addresses = addresses.astype(np.uint32, copy=False)
        addresses = addresses.astype(np.uint64, copy=False)
        parts = []
        for region, base, which in self._sort(space, addresses):
            offsets = addresses[which] - np.uint64(base) if base else addresses[which]
            try:
                parts.append(
                    Part(region, which, self._place(region, offsets, threads[which], request))
                )
            except BadAccess as bad:
                bad.index = int(np.arange(len(addresses))[which][bad.index])
                raise
        return parts

    def _sort(self, space: Space, addresses: Array) -> Iterator[tuple[Region, int, Array | slice]]:
        if space in (Space.SHARED, Space.LOCAL):
            yield self.shared if space is Space.SHARED else self.local, 0, slice(None)
            return
        home = self._nearest(space, int(addresses.min()))
        if home == self._nearest(space, int(addresses.max())):
            yield *home, slice(None)
            return
        # No two regions come within one page of each other.
        pages, page_of = np.unique(addresses >> 12, return_inverse=True)
        homes = [self._nearest(space, int(page) << 12) for page in pages]
        for home in dict.fromkeys(homes):
            yield *home, np.flatnonzero(np.array([each == home for each in homes])[page_of])

    def _nearest(self, space: Space, address: int) -> tuple[Region, int]:
        """The region that an address is in, or most likely strayed from, and its base."""
        if space is Space.GENERIC and address >> 32 == SHARED_WINDOW >> 32:
            return self.shared, SHARED_WINDOW
        if space is Space.GENERIC and address >> 32 == LOCAL_WINDOW >> 32:
            return self.local, LOCAL_WINDOW
        number = (address + BUFFER_SPACING // 2) // BUFFER_SPACING
        if 1 <= number <= len(self.buffers):
            region = self.buffers[number - 1]
        elif number == 0 and self.variables and address >= self._bases[0]:
            region = self._regions[bisect_right(self._bases, address) - 1]
        else:
            # One nowhere for each gap, so that two stray addresses vouch for none between them.
            return _NOWHERE, address
        return region, region.base

    def _place(self, region: Region, offsets: Array, threads: Array, request: Request) -> Array:
        """Check offsets within a region, and turn them into indices of its bytes."""
        if region.is_unknown:
            raise Unsupported(f"the contents of {region.name} are not in this module")
        if region is _NOWHERE:
            raise BadAccess(
                FaultKind.OUT_OF_BOUNDS, f"{request} is out of bounds: it is in no buffer", 0
            )
        if region is self.shared:
            size = self.shared_bytes
        else:
            size = request.local_bytes if region is self.local else len(region.data)

        def fault(kind: FaultKind, wrong: Array, cause: str) -> BadAccess:
            index = int(np.argmax(wrong))
            offset = int(offsets.view(np.int64)[index])
            message = f"{request} at byte {offset} of {region.name} {cause}"
            return BadAccess(kind, message, index, region.base + offset if region.base else None)

        if int(offsets.max()) + request.size > size:
            hint = self.shared_hint if region is self.shared else ""
            wrong = offsets > size - request.size
            raise fault(
                FaultKind.OUT_OF_BOUNDS, wrong, f"is out of bounds: it has {size} bytes{hint}"
            )
        if request.align > 1 and int(np.bitwise_or.reduce(offsets)) % request.align:
            cause = f"is misaligned: it needs a multiple of {request.align}"
            raise fault(FaultKind.MISALIGNED, (offsets % request.align).astype(bool), cause)
        if request.writes and region.read_only:
            raise fault(FaultKind.READ_ONLY, offsets >= 0, "writes constant memory")

        indices = offsets.view(np.int64)
        if region is self.shared:
            indices = indices + threads // self._stride * self.shared_bytes
        elif region is self.local:
            indices = indices + threads * self.local_bytes
        if request.reads and region.written is not None:
            written = _read(region.written, indices, request.size)
            if not written.all():
                raise fault(
                    FaultKind.UNINITIALISED, written.min(axis=1) == 0, "reads uninitialised bytes"
                )
        return indices


_NOWHERE = Region("nowhere", np.zeros(0, np.uint8))
