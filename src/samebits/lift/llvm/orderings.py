"""Read the ordering and the scope of a fence or an atomic access."""

import re

from samebits.ir.values import Instruction
from samebits.lift.llvm.scope import Scope
from samebits.lift.program import Ordering, Reach
from samebits.targets import Isa

_SCOPE = re.compile(r'syncscope\s*\(\s*"(.*?)-?(one-as)?"')
_REACHES = {
    **dict.fromkeys(("block", "workgroup"), Reach.BLOCK),
    "cluster": Reach.CLUSTER,
    **dict.fromkeys(("device", "agent"), Reach.DEVICE),
    "": Reach.SYSTEM,
}
_ORDERS = {"monotonic", "acquire", "release", "acq_rel", "seq_cst"}
_AS_IN_CUDA = (
    "an atomicrmw is atomic on this GPU only, and relaxed if it is seq_cst:"
    " clang writes CUDA's atomicAdd so"
)


def ordering_of(scope: Scope, instruction: Instruction) -> Ordering | None:
    """None also where it concerns only one thread or one wave, which keep their order anyway.

    Both vendors make a volatile access as they make a relaxed one.
    """
    orders = _ORDERS.intersection(instruction.words)
    stated = _SCOPE.search(" ".join(instruction.words))
    reach = _REACHES.get(stated[1] if stated else "")
    if not orders or reach is None:
        return Ordering(Reach.SYSTEM) if "volatile" in instruction.words else None
    is_sequential = "seq_cst" in orders
    if scope.outer.isa is Isa.PTX and instruction.opcode == "atomicrmw":
        if is_sequential or reach is Reach.SYSTEM:
            scope.outer.assume(_AS_IN_CUDA)
        reach = min(reach, Reach.DEVICE)
        if is_sequential:
            return Ordering(reach)
    is_both = is_sequential or "acq_rel" in orders
    return Ordering(
        reach,
        acquires=instruction.opcode != "store" and (is_both or "acquire" in orders),
        releases=instruction.opcode != "load" and (is_both or "release" in orders),
        is_sequential=is_sequential,
        spans_spaces=not (stated and stated[2]) and "!mmra" not in instruction.metadata,
    )
