"""Find reads of a register whose load may not have arrived: an `s_waitcnt` is missing or too weak.

Each memory instruction joins a queue, and a wait lets only the newest few entries of a queue stay
in flight. Every path counts. Where the hardware's rule is finer than this, nothing is reported.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from samebits.asm.amdgcn.access import VECTORS, Access, Unit
from samebits.asm.amdgcn.syntax import RETURN_LINK, Function, Instruction
from samebits.patterns import regex

# For each load in flight, by its position and queue: the fewest later entries of that queue.
InFlight = dict[tuple[int, str], int]

_SCALAR_LOADS = ("s_load_", "s_buffer_load_")
_NAMED_COUNT = regex(r"([a-z]+cnt)(?:_sat)?\((\d{1,4})\)")
_GFX12_FIELD = 6
_LONGEST_QUEUE = 64


class EarlyRead(NamedTuple):
    reader: Instruction
    load: Instruction
    wait: str
    """What belongs before the reader."""


def early_reads(function: Function, accesses: list[Access], major: int) -> Iterator[EarlyRead]:
    """Each load is reported once. `accesses` has an entry for each instruction."""
    return _Queues(function, accesses, major).early_reads()


class _Queues:
    def __init__(self, function: Function, accesses: list[Access], major: int) -> None:
        self.function = function
        self.accesses = accesses
        self.major = major

    def early_reads(self) -> Iterator[EarlyRead]:
        reported: set[int] = set()
        for position, in_flight in sorted(self._on_entry().items()):
            reader = self.accesses[position]
            reads = VECTORS if _returns(reader.instruction) else reader.reads
            for (earlier, queue), later in in_flight.items():
                load = self.accesses[earlier]
                if load.writes & reads and earlier not in reported:
                    reported.add(earlier)
                    count = 0 if load.unit is Unit.SCALAR else later
                    spelling = "s_wait_{} {}" if self.major >= 12 else "s_waitcnt {}({})"
                    wait = spelling.format(queue, count)
                    yield EarlyRead(reader.instruction, load.instruction, wait)

    def _on_entry(self) -> dict[int, InFlight]:
        states: dict[int, InFlight] = {0: {}} if self.accesses else {}
        pending = list(states)
        while pending:
            position = heapq.heappop(pending)
            after = self._after(position, states[position])
            for successor in self.function.successors(position):
                before = states.get(successor)
                merged = dict(before or {})
                merged |= {key: min(n, merged.get(key, n)) for key, n in after.items()}
                if merged != before:
                    states[successor] = merged
                    heapq.heappush(pending, successor)
        return states

    def _after(self, position: int, in_flight: InFlight) -> InFlight:
        item = self.accesses[position]
        opcode = item.instruction.opcode
        if opcode == "s_swappc_b64":
            return {}  # A callee begins by waiting for everything.
        if opcode.startswith("s_wait"):
            return self._after_wait(_limits(item.instruction), in_flight)
        queues = self._queues_of(item)
        if not queues:
            return in_flight
        after = {key: n + (key[1] in queues) for key, n in in_flight.items()}
        # A d16 load fills half a register, and the other half may be read meanwhile.
        if item.writes and "_d16" not in opcode:
            after |= {(position, queue): 0 for queue in queues}
        return {key: later for key, later in after.items() if later < _LONGEST_QUEUE}

    def _after_wait(self, limits: dict[str, int] | None, in_flight: InFlight) -> InFlight:
        if limits is None:
            return {}
        # Scalar loads arrive in any order. A flat load is in two queues, and uses only one.
        arrived = {
            earlier
            for (earlier, queue), later in in_flight.items()
            if queue in limits
            and limits[queue] <= (0 if self.accesses[earlier].unit is Unit.SCALAR else later)
        }
        return {key: later for key, later in in_flight.items() if key[0] not in arrived}

    def _queues_of(self, item: Access) -> tuple[str, ...]:
        opcode = item.instruction.opcode
        vector, lds, scalar = (
            ("loadcnt", "dscnt", "kmcnt") if self.major >= 12 else ("vmcnt", "lgkmcnt", "lgkmcnt")
        )
        if opcode.startswith(_SCALAR_LOADS):
            return (scalar,)
        if item.unit is Unit.LDS:
            return (lds,)
        if item.unit is not Unit.MEMORY or opcode.startswith("image_"):
            return ()
        # From gfx10 on, what returns nothing has a queue of its own.
        only_writes = not item.writes and ("_store" in opcode or "_atomic" in opcode)
        queues = () if only_writes and self.major >= 10 else (vector,)
        return (*queues, lds) if opcode.startswith("flat_") else queues


def _limits(wait: Instruction) -> dict[str, int] | None:
    """How many entries of each queue may stay in flight. None if it is taken to drain them all."""
    if wait.opcode == "s_waitcnt":
        return {queue: int(count) for queue, count in _NAMED_COUNT.findall(wait.text)} or None
    count = wait.operands[-1].value if wait.operands else None
    queues = [word for word in wait.opcode.split("_")[2:] if word.endswith("cnt")]
    if not isinstance(count, int):
        return {} if wait.opcode.endswith(("_alu", "_depctr")) else None
    fields = enumerate(reversed(queues))
    return {queue: count >> 8 * n & (1 << _GFX12_FIELD) - 1 for n, queue in fields}


def _returns(instruction: Instruction) -> bool:
    targets = [operand.value for operand in instruction.operands]
    return instruction.opcode == "s_setpc_b64" and targets == [RETURN_LINK]
