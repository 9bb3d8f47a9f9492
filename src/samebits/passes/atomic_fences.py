"""Write an atomic access as a relaxed one between fences, where NVPTX does not keep its ordering.

It drops that of `atomicrmw`. Before sm_70 it also aborts on that of a load or a store, and drops
half of that of `cmpxchg`. A `seq_cst` atomicrmw is left alone, since clang writes CUDA's relaxed
`atomicAdd` so. Every line keeps its number.
"""

import re

from samebits.ir.body import Statement
from samebits.ir.module import Module
from samebits.targets import Target

_FIRST_WITH_ORDERINGS = 70
_ORDER = re.compile(r'"[^"]*"|(?<=[\s)])(acquire|release|acq_rel|seq_cst)(?![-\w$.])')


def with_atomic_fences(text: str, target: Target) -> str:
    is_old = target.generation < _FIRST_WITH_ORDERINGS
    opcodes = ("atomicrmw", *("cmpxchg", "load", "store") * is_old)
    module, bodies = Module(text), {}
    for function in module.definitions:
        edits = {
            statement: fenced
            for block in function.blocks
            for statement in block.statements
            if statement.opcode in opcodes and (fenced := _fenced(statement, module))
        }
        if edits:
            bodies[function] = function.edited_body(edits)
    return module.with_bodies(bodies)


def _fenced(statement: Statement, module: Module) -> str | None:
    orders, opcode = set(filter(None, _ORDER.findall(statement.text))), statement.opcode
    if not orders or (opcode == "atomicrmw" and "seq_cst" in orders):
        return None
    scopes = (word for word in module.parse(statement).words if word.startswith("syncscope"))
    fence = " ".join(["fence", *scopes])
    parts = [_ORDER.sub(lambda order: "monotonic" if order[1] else order[0], statement.text)]
    if orders != {"acquire"}:
        parts.insert(0, f"{fence} {'seq_cst' if 'seq_cst' in orders else 'release'}")
    if orders != {"release"} and opcode != "store":
        parts.append(f"{fence} acquire")
    return " ".join([*parts, ""])
