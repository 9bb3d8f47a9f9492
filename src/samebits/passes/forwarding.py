"""Use a float itself where the code takes it back from a phi, an aggregate or memory.

LLVM sees through these, so the repairs must too. Every line keeps its number.
"""

import re
from collections.abc import Iterator

from samebits.ir.body import Statement, renamed, reverse_postorder
from samebits.ir.literals import NAME, OPERAND, canonical_name
from samebits.ir.module import Function, Module
from samebits.ir.values import Local
from samebits.passes.effects import is_pure
from samebits.patterns import regex

_FLOAT = r"(?:<\d+ x )?(?:half|bfloat|float|double)>?"
_PLACE = rf"ptr(?: addrspace\(\d+\))? [%@]{NAME}"
_END = r"(?=\s*(?:, !|;|$))"
_PHI = rf"= phi (?:[a-z]+ )*?{_FLOAT} \[ (?P<value>{OPERAND}), %{NAME} \]"
_IDLE_PHI = regex(rf"{_PHI}(?:, \[ (?P=value), %{NAME} \])*{_END}", re.MULTILINE)
_INSERTED = regex(rf", {_FLOAT} ({OPERAND})(?:, \d+)+{_END}")
_STORE = regex(rf"store ({_FLOAT}) ({OPERAND}), ({_PLACE})")
_LOAD = regex(rf"= load ({_FLOAT}), ({_PLACE})")
_ORDERED = regex(r"\bload\s+(?:atomic|volatile)\b")
_LONGEST_CHAIN = 64  # keeps compile time linear


def forward_floats(text: str) -> str:
    if not _may_forward(text):
        return text
    module = Module(text)
    concerned = (function for function in module.definitions if _may_forward(function.body or ""))
    return module.with_bodies({function: _forwarded_body(function) for function in concerned})


def _may_forward(text: str) -> bool:
    if _IDLE_PHI.search(text) or ("= insertvalue" in text and "= extractvalue" in text):
        return True
    return bool(_LOAD.search(text)) and any(map(_may_load_again, text.split("\n}")))


def _may_load_again(code: str) -> bool:
    """Whether a load reads a place that was stored or loaded since the last other store."""
    places: set[str] = set()
    for access in sorted((*_LOAD.finditer(code), *_STORE.finditer(code)), key=re.Match.start):
        place = access.groups()[-1]
        if access[0].startswith("store"):
            places = set()
        elif place in places:
            return True
        places.add(place)
    return False


def _forwarded_body(function: Function) -> str:
    values: dict[str, str] = {}
    for name, value in _copies(function):
        values[name] = values.get(value, value)
    return function.edited_body(
        {
            each: each.in_its_lines("") if each.name in values else renamed(each.text, values)
            for each in (function.statements if values else ())
        }
    )


def _copies(function: Function) -> Iterator[tuple[str, str]]:
    """Each name that stands for an earlier value, with that value."""
    inserts: dict[str | None, Statement] = {}
    for block in reverse_postorder(function.blocks):
        stored: dict[tuple[str, ...], str] = {}
        for statement in block.statements:
            value = None
            if statement.opcode == "load":
                load = _LOAD.search(statement.text)
                value = stored.get(load.groups()) if load else None
                if _ORDERED.search(statement.text):
                    stored = {}  # another thread's stores may show from here on
                elif load and statement.name and "!nofpclass" not in statement.text:
                    stored.setdefault(load.groups(), statement.name)
            elif not is_pure(statement):
                store = _STORE.match(statement.text)
                stored = {(store[1], store[3]): store[2]} if store else {}
            elif statement.opcode == "insertvalue":
                inserts[statement.name] = statement
            elif statement.opcode == "extractvalue" and not inserts.keys().isdisjoint(
                statement.uses()
            ):
                value = _member(function.module, statement, inserts)
            elif statement.opcode == "phi" and (phi := _IDLE_PHI.search(statement.text)):
                # The pattern stops at the end of a line, and the statement may not.
                is_idle = len(set(function.module.parse(statement).operands)) == 1
                value = phi["value"] if is_idle else None
            if statement.name and value:
                yield statement.name, canonical_name(value)


def _member(module: Module, extract: Statement, inserts: dict[str | None, Statement]) -> str | None:
    """The float that was last put where `extract` takes one."""
    step = module.parse(extract)
    path = step.indices
    for _ in range(_LONGEST_CHAIN):
        whole = step.operands[0]
        if not isinstance(whole, Local) or whole.name not in inserts:
            break
        step = module.parse(inserts[whole.name])
        if all(ours == theirs for ours, theirs in zip(path, step.indices, strict=False)):
            inserted = _INSERTED.search(inserts[whole.name].text)
            return inserted[1] if inserted and step.indices == path else None
    return None
