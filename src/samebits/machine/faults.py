"""What a running program can do wrong."""

from enum import Enum

from samebits.errors import InputError
from samebits.machine.launch import Dimensions


class FaultKind(Enum):
    OUT_OF_BOUNDS = "out of bounds"
    MISALIGNED = "misaligned"
    READ_ONLY = "read-only"
    UNINITIALISED = "uninitialised"
    BARRIER = "barrier"
    UNDEFINED = "undefined behaviour"
    TRAP = "trap"
    LIMIT = "limit"


class Fault(InputError):
    """A thread broke a rule of the machine, at `line`."""

    def __init__(
        self, kind: FaultKind, cause: str, block: Dimensions, thread: Dimensions, line: int
    ) -> None:
        super().__init__(f"thread {thread} of block {block}: {cause}", line=line or None)
        self.kind = kind
        self.cause = cause
        self.block = block
        self.thread = thread
        self.address: int | None = None  # Set for an access that misses global memory.


class BadAccess(Exception):
    """The `index`th of some accesses is wrong. The scheduler knows its thread and line."""

    def __init__(self, kind: FaultKind, cause: str, index: int, address: int | None = None) -> None:
        super().__init__(cause)
        self.kind = kind
        self.cause = cause
        self.index = index
        self.address = address
