"""The lifted form: what LLVM IR, PTX and AMDGCN all become, and what runs and is proved.

A function is blocks of steps over registers. A register is a term variable, private to one thread
and one call; it may be assigned many times, and holds an arbitrary value before the first. All
terms of a step read the registers as they were before that step.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from samebits.formats import Format
    from samebits.terms import Term

Register: TypeAlias = "Term"


class Space(Enum):
    """Where an address points. An address is an unsigned term of at most 64 bits."""

    GLOBAL = "global"
    CONSTANT = "constant"  # The addresses of GLOBAL; the variable itself is read-only.
    SHARED = "shared"  # An offset into the block's memory.
    LOCAL = "local"  # An offset into the thread's memory.
    GENERIC = "generic"  # A GLOBAL address, or an offset into one of the two windows.


# Each window is 2^32 bytes of generic addresses, so an offset is the low half of one.
SHARED_WINDOW = 0x7F00 << 48
LOCAL_WINDOW = 0x7E00 << 48
WINDOWS = {Space.SHARED: SHARED_WINDOW, Space.LOCAL: LOCAL_WINDOW}
NULL_BYTES = 1 << 16  # No variable lies this near to address 0.
_CODE_WINDOW = 0x7C00 << 48


class Special(Enum):
    """What the launch tells a thread. Each is 32 bits wide."""

    THREAD_X = "thread.x"
    THREAD_Y = "thread.y"
    THREAD_Z = "thread.z"
    BLOCK_X = "block.x"
    BLOCK_Y = "block.y"
    BLOCK_Z = "block.z"
    BLOCK_SIZE_X = "block_size.x"
    BLOCK_SIZE_Y = "block_size.y"
    BLOCK_SIZE_Z = "block_size.z"
    GRID_SIZE_X = "grid_size.x"  # In blocks.
    GRID_SIZE_Y = "grid_size.y"
    GRID_SIZE_Z = "grid_size.z"
    LANE = "lane"
    WARP = "warp"  # Within the block.
    LIVE = "live"  # 0 in the lanes that only fill the last wave of a lockstep program, else 1.
    DYNAMIC_SHARED_BYTES = "dynamic_shared_bytes"
    FRAME = "frame"  # The LOCAL address of this call's `frame_bytes`, a multiple of 256.


@dataclass(frozen=True, slots=True)
class Slot:
    """Up to 64 bits on their way in or out, with their poison flag where the source has poison.

    As an operand both are any terms; as a destination both are registers.
    """

    bits: Term
    poison: Term | None = None


class Reach(IntEnum):
    """The threads for which something is atomic or ordered."""

    BLOCK = 1
    CLUSTER = 2
    DEVICE = 3
    SYSTEM = 4


@dataclass(frozen=True, slots=True)
class Ordering:
    """What an atomic access or a fence promises. Threads take turns here, so no value shows it."""

    reach: Reach
    acquires: bool = False
    releases: bool = False
    is_sequential: bool = False
    spans_spaces: bool = True  # False where AMD's IR limits it to some address spaces.


# Effects. One happens only in the threads where its step's guard holds; in the others its
# destinations keep their values.


@dataclass(frozen=True, slots=True)
class Load:
    """Fill `results`, each of 8, 16, 32 or 64 bits, from consecutive little-endian bytes."""

    space: Space
    address: Term
    results: tuple[Slot, ...]
    align: int
    is_volatile: bool = False  # No later compiler may drop, repeat or move it.
    ordering: Ordering | None = None
    is_coherent: bool = True  # False through a cache that the kernel's own stores do not reach.


@dataclass(frozen=True, slots=True)
class Store:
    """Write `values`, each of 8, 16, 32 or 64 bits, to consecutive little-endian bytes."""

    space: Space
    address: Term
    values: tuple[Slot, ...]
    align: int
    is_volatile: bool = False
    ordering: Ordering | None = None


@dataclass(frozen=True, slots=True)
class Atomic:
    """Thread by thread: read memory into `old`, then write back `update`, a term that reads it."""

    space: Space
    address: Term
    old: Register
    update: Term
    ordering: Ordering | None = None


@dataclass(frozen=True, slots=True)
class Fence:
    """Changes no value. AMD's waits and cache controls are only parts of an ordering."""

    ordering: Ordering | None = None
    name: str = ""  # Of one that waits for what is not modelled, and so must be kept as it is.


@dataclass(frozen=True, slots=True)
class Barrier:
    """Wait for the block, or for `threads` of it. `count` gets how many held `predicate`."""

    name: Term | None = None
    threads: Term | None = None
    predicate: Term | None = None
    count: Register | None = None
    waits: bool = True  # False for PTX's bar.arrive.
    aligned: bool = True  # A warp must meet at this very instruction; False for PTX's barrier.sync.


@dataclass(frozen=True, slots=True)
class Shuffle:
    """Read `values` as lane `lane` (modulo the warp size) of the same warp has them.

    The lanes in `members` wait for each other; without it, those that are here together take part.
    A lane that takes no part gives poison. The guard limits who is written, not who is read.
    """

    values: tuple[Slot, ...]
    lane: Term
    results: tuple[Slot, ...]
    members: Term | None = None


@dataclass(frozen=True, slots=True)
class Ballot:
    """Give `result` one bit per lane of the warp: set if it takes part and holds `predicate`."""

    predicate: Term
    result: Register
    members: Term | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """Run a function of the program: `arguments` fill its `inputs`, its return fills `results`."""

    callee: str
    arguments: tuple[Slot, ...]
    results: tuple[Slot, ...]


@dataclass(frozen=True, slots=True)
class Undefined:
    """Undefined behaviour: a broken `llvm.assume`, a division by zero, `unreachable`."""

    reason: str


@dataclass(frozen=True, slots=True)
class Trap:
    """The program stops itself with an error."""

    reason: str = "trap"


@dataclass(frozen=True, slots=True)
class NotModelled:
    """An instruction without a meaning here. Reaching it is `Unsupported`, with this message."""

    what: str


Effect: TypeAlias = (
    Load
    | Store
    | Atomic
    | Fence
    | Barrier
    | Shuffle
    | Ballot
    | Call
    | Undefined
    | Trap
    | NotModelled
)


def parts(slots: Iterable[Slot], *, poison: bool = True) -> list[Term]:
    """The bits of each slot, and its poison flag if it has one."""
    pairs = ((slot.bits, slot.poison if poison else None) for slot in slots)
    return [term for pair in pairs for term in pair if term is not None]


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """One source instruction, or one part of it: consecutive steps may share a line.

    The guard covers only the effect; a predicated assignment selects the register's old value.
    Where both write a register, the effect wins. A register whose name starts with `$` is the
    lifter's own, and traces leave it out.
    """

    line: int
    text: str
    assignments: tuple[tuple[Register, Term], ...] = ()
    effect: Effect | None = None
    guard: Term | None = None


@dataclass(frozen=True, slots=True)
class Jump:
    target: str


@dataclass(frozen=True, slots=True)
class Branch:
    condition: Term
    if_true: str
    if_false: str


@dataclass(frozen=True, slots=True)
class Return:
    """Leave the function with one slot for each lane of its result."""

    values: tuple[Slot, ...] = ()


@dataclass(frozen=True, slots=True)
class Exit:
    """End the thread, however deep in calls."""


Terminator: TypeAlias = Jump | Branch | Return | Exit


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    label: str
    steps: tuple[Step, ...]
    terminator: Terminator
    line: int = 0  # The terminator's.


@dataclass(frozen=True, slots=True)
class Scalar:
    """The type of one lane of an argument or result. With neither option it is plain bits."""

    width: int
    format: Format | None = None
    pointer: Space | None = None
    may_be_narrower: bool = False  # Only the register's width is known.
    extends: bool = False  # It is the high part of an integer whose low 64 bits came before.


@dataclass(frozen=True, slots=True)
class Parameter:
    """A vector or struct is its lanes, lowest first; an integer over 64 bits is 64-bit lanes."""

    name: str
    lanes: tuple[Scalar, ...]


@dataclass(frozen=True, slots=True)
class Signature:
    parameters: tuple[Parameter, ...]
    result: tuple[Scalar, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    """The calling convention is the lifter's: it unpacks `inputs` and packs what it returns."""

    name: str
    signature: Signature
    inputs: tuple[Slot, ...]  # One destination for each lane of each parameter, in order.
    blocks: tuple[Block, ...]  # The first is the entry.
    line: int = 0
    is_kernel: bool = False
    specials: Mapping[Special, Register] = field(default_factory=dict)  # Set on entry.
    frame_bytes: int = 0
    # The rest is for kernels.
    shared_bytes: int = 0  # Static shared memory; the launch's dynamic part follows it.
    has_dynamic_shared: bool = False
    required_block: tuple[int, int, int] | None = None
    max_block_threads: int | None = None
    # (address, value): written once into CONSTANT variables before the launch, as a driver fills
    # in an argument segment. The values read only `inputs` and the launch's sizes.
    presets: tuple[tuple[int, Term], ...] = ()


@dataclass(frozen=True, slots=True)
class Variable:
    """GLOBAL or CONSTANT memory of the program's own. Bytes past `initial` are zero."""

    name: str
    space: Space
    address: int
    size: int
    initial: bytes = b""
    is_open: bool = False  # The host, or another module, may have changed it.
    is_external: bool = False  # Another module defines it, so `initial` says nothing.


@dataclass(frozen=True, slots=True, eq=False)
class Program:
    """In a `lockstep` program the lanes of a wave, idle ones too, all take every step together.

    Its branch conditions are the same across a wave, and its execution mask is ordinary data.
    """

    functions: Mapping[str, Function]
    variables: tuple[Variable, ...] = ()
    warp_size: int = 32
    lockstep: bool = False
    file: str | None = None
    assumptions: tuple[str, ...] = ()  # What the lifter had to take on trust, for the user to read.


def function_address(name: str) -> int:
    """The same in every program, so that their pointers can be compared. No memory lies there."""
    digest = hashlib.blake2s(name.encode(errors="replace"), digest_size=6).digest()
    return _CODE_WINDOW | int.from_bytes(digest) << 8


class Layout:
    """Gives variables constant addresses below 2^32, with unmapped gaps between them."""

    _GAP = NULL_BYTES

    def __init__(self, like: Collection[Variable] = ()) -> None:
        """A variable that is among `like` gets that address, since code may return or store it."""
        self.variables: list[Variable] = []
        self._kept = {_plain_name(each.name): each for each in like}
        self._free = max((self._end(each.address, each.size) for each in like), default=self._GAP)

    def _end(self, address: int, size: int) -> int:
        return address + (size // self._GAP + 2) * self._GAP

    def place(
        self,
        name: str,
        space: Space,
        size: int,
        initial: bytes = b"",
        *,
        is_open: bool = False,
        is_external: bool = False,
    ) -> int:
        kept = self._kept.pop(_plain_name(name), None)
        fits = kept and self._end(0, size) <= self._end(0, kept.size)
        address = kept.address if kept and fits else self._free
        self.variables.append(Variable(name, space, address, size, initial, is_open, is_external))
        self._free = max(self._free, self._end(address, size))
        return address


@lru_cache(maxsize=4096)
def _plain_name(name: str) -> str:
    """The back ends respell a local name: `.str` becomes `_$_str` or `.L.str`."""
    return re.sub(r"_\$_|\W", ".", name.removeprefix(".L"))
