"""Put a module's stack slots in AMD's private address space. Every line keeps its number.

Code written for no target in particular, or for NVIDIA, has them in the generic one.
"""

import re

from samebits.ir.body import Statement
from samebits.ir.literals import NAME, STRING
from samebits.ir.module import Function, Module

_ALLOCA = re.compile(
    rf"%{NAME}\s*=\s*(?P<slot>.*?)(?:,\s*addrspace\s*\(\s*0\s*\))?(?P<metadata>,\s*!.*)?\s*",
    re.DOTALL,
)


def with_private_stack(text: str) -> str:
    module = Module(text)
    return module.with_bodies({function: _body(function) for function in module.definitions})


def _body(function: Function) -> str:
    texts = {}
    for statement in function.statements:
        if statement.opcode == "alloca" and not function.module.parse(statement).type.address_space:
            texts[statement] = statement.in_its_lines(_private_slot(statement))
        elif statement.callee.startswith("@llvm.lifetime."):
            # Only a hint, and it takes nothing but a slot itself.
            texts[statement] = statement.in_its_lines("")
    return function.edited_body(texts)


def _private_slot(statement: Statement) -> str:
    code = re.sub(rf"({STRING})|;[^\n]*", r"\1", statement.text).replace("\n", " ")
    parts = _ALLOCA.fullmatch(code)
    assert parts
    name = f"%samebits.slot.{statement.start}"
    return (
        f"{name} = {parts['slot']}, addrspace(5){parts['metadata'] or ''} "
        f"{statement.name} = addrspacecast ptr addrspace(5) {name} to ptr"
    )
