"""Rename each type that shares its name with a value or a block, as `%0` often does.

LLVM keeps the two kinds apart by their place in the grammar. After this pass, any other may take
a name for one thing wherever it stands. Every line keeps its number.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from samebits.ir.attributes import FAST_MATH
from samebits.ir.body import splice
from samebits.ir.literals import NAME, STRING, canonical_name
from samebits.ir.module import Module
from samebits.ir.parser import BINARY
from samebits.patterns import regex

_DEFINED = regex(rf"%({NAME})\s*=(?!\s*type\b)|^\s*({NAME}):", re.MULTILINE)
_TOKEN = regex(rf";[^\n]*|[%@!#]?{NAME}|{STRING}|\S")
_AFTER_A_VALUE = {
    *("", ",", "(", ")", "[", "]", "=", "to", "unwind", "syncscope"),
    *("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"),
}
_BEFORE_A_TYPE = {
    *("(", "{", "x", "global", "constant", "type", "alloca", "load", "atomic", "volatile"),
    *("getelementptr", "inbounds", "nusw", "nuw", "phi", "call", "invoke", "fast", *FAST_MATH),
}
_WITH_UNTYPED_OPERANDS = {*BINARY, "icmp", "fcmp", "phi"}


def with_distinct_type_names(text: str, prefix: str) -> str:
    """`prefix` starts no name of the text."""
    module = Module(text)
    taken = {canonical_name(f"%{value or label}") for value, label in _DEFINED.findall(text)}
    taken.update(p.name for function in module.definitions for p in function.header.parameters)
    types = (name for name in module.entities if name[0] == "%")
    shared = (name for name in types if name in taken or name[1:].isdecimal())
    new_names = {name: f"{prefix}type.{number}" for number, name in enumerate(shared)}
    if not new_names:
        return text
    opcodes = {0: ""}
    for function in module.definitions:
        for statement in function.statements:
            start = (function.body_start or 0) + statement.start
            opcodes |= {start: statement.opcode, start + len(statement.text): ""}
    spans = pairwise([*opcodes, len(text)])
    return splice(text, (e for a, b in spans for e in _edits(text, a, b, opcodes[a], new_names)))


def _edits(
    text: str, start: int, end: int, opcode: str, new_names: Mapping[str, str]
) -> Iterator[tuple[int, int, str]]:
    """For one statement, or for all that stands between two."""
    tokens = [token for token in _TOKEN.finditer(text, start, end) if token[0][0] != ";"]
    words = ["", "", *(token[0] for token in tokens), "", ""]
    depth = 0
    for index, token in enumerate(tokens):
        earlier, before, word, after, later = words[index : index + 5]
        depth += (word in ("(", "{")) - (word in (")", "}"))
        if canonical_name(word) not in new_names:
            continue
        if before == ",":
            is_block_address = earlier[0] == "@" and after == ")"
            is_type = not is_block_address and (depth > 0 or opcode not in _WITH_UNTYPED_OPERANDS)
        else:
            is_definition = (after, later) == ("=", "type")
            is_type = is_definition or before in _BEFORE_A_TYPE or after not in _AFTER_A_VALUE
        if is_type:
            yield token.start(), token.end(), new_names[canonical_name(word)]
