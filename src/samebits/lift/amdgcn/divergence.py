"""Find where a device function lets one lane's argument decide for the whole wave.

A device function is lifted for lanes that all agree, so such a mistake would not show. An
instruction is named only if its operand depends on an argument along every path to it.
"""

import heapq
from collections.abc import Iterator

from samebits.asm.amdgcn.access import EXEC, SCALARS, VCC, Access, access
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.syntax import Function


def lines_that_mix_lanes(function: Function, processor: Processor, arguments: int) -> Iterator[int]:
    """`arguments` is the set of the registers that may differ from lane to lane on entry."""
    accesses = [access(instruction, processor) for instruction in function.instructions]
    if not any(map(_decides_for_wave, accesses)):
        return
    varying = {0: arguments}
    pending = [0]
    while pending:
        position = heapq.heappop(pending)
        after = _after(accesses[position], varying[position])
        for successor in function.successors(position):
            merged = after & varying.get(successor, after)
            if merged != varying.get(successor):
                varying[successor] = merged
                heapq.heappush(pending, successor)
    # A loop that serves one value at a time, and masks off the other lanes, is right.
    takes_turns = any(item.instruction.opcode == "s_cbranch_execnz" for item in accesses)
    for position, registers in varying.items():
        item = accesses[position]
        if _decides_for_wave(item) & registers and not (takes_turns and item.is_valu):
            yield item.instruction.line


def _decides_for_wave(item: Access) -> int:
    """The registers that it takes to be the same in all lanes."""
    opcode = item.instruction.opcode
    if opcode.startswith("s_cbranch_vcc"):
        return VCC
    return item.reads if opcode == "v_readfirstlane_b32" else 0


def _after(item: Access, varying: int) -> int:
    if item.instruction.opcode == "s_swappc_b64":
        return 0
    varying, depends = varying & ~item.writes, item.reads & varying
    if not depends or item.instruction.dual:
        return varying
    picks_one_lane = item.instruction.opcode.startswith(("v_readlane", "v_readfirstlane"))
    return varying | item.writes & ~(SCALARS if picks_one_lane else EXEC)
