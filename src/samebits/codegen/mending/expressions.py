"""Turn the constant expressions that LLVM has dropped since version 14 into instructions.

They go to the start of their function, on that line, so every line keeps its number.
"""

from collections.abc import Iterator
from itertools import count

from samebits.ir.module import Function, Module
from samebits.ir.parser import BINARY, CASTS
from samebits.ir.tokens import Tokens

_COMPARES = frozenset({"icmp", "fcmp"})
_OTHERS = {"getelementptr", "select", "fneg", "extractelement", "insertelement", "shufflevector"}
_OPCODES = BINARY | CASTS | _COMPARES | _OTHERS
_STILL_CONSTANT = {
    "add",
    "sub",
    "xor",
    "trunc",
    "bitcast",
    "ptrtoint",
    "inttoptr",
    "addrspacecast",
    "getelementptr",
}


def with_expressions_as_instructions(text: str) -> str:
    module = Module(text)
    return module.with_bodies({function: _body(function) for function in module.definitions})


def _body(function: Function) -> str:
    statements = function.statements
    hoisted: list[str] = []
    names = (f"%samebits.constant.{number}" for number in count())
    texts = {}
    for statement in statements:
        before = len(hoisted)
        words = _rewritten(Tokens(statement.text).items[:-2], hoisted, names)
        if len(hoisted) > before:
            texts[statement] = statement.in_its_lines(" ".join(words))
    if hoisted:
        first = statements[0]
        texts[first] = " ".join([*hoisted, texts.get(first, first.text)])
    return function.edited_body(texts)


def _rewritten(words: list[str], hoisted: list[str], names: Iterator[str]) -> list[str]:
    """Inner expressions close first. One that holds an instruction's result becomes one too."""
    done: list[str] = []
    opened: list[tuple[int, int]] = []
    for word in words:
        if word == "(":
            opened.append((len(done), len(hoisted)))
        done.append(word)
        if word != ")" or not opened:
            continue
        bracket, hoisted_before = opened.pop()
        start = _opcode_before(done, bracket)
        if start is not None and (
            done[start] not in _STILL_CONSTANT or len(hoisted) > hoisted_before
        ):
            name = next(names)
            instruction = _instruction(done[start:bracket], done[bracket + 1 : -1])
            hoisted.append(f"{name} = {instruction}")
            done[start:] = [name]
    return done


def _opcode_before(words: list[str], bracket: int) -> int | None:
    """Between an opcode and its bracket stand at most two flags, or a predicate."""
    for start in range(bracket - 1, max(bracket - 4, 0), -1):
        if words[start] in _OPCODES:
            return start if words[start - 1] != "=" else None
        if not words[start].isalpha():
            break
    return None


def _instruction(head: list[str], operands: list[str]) -> str:
    if head[0] in BINARY | _COMPARES:  # as an instruction it gives its operands' type only once
        tokens = Tokens(" ".join(operands))
        tokens.type()
        type_length = tokens.position
        while tokens.peek() != ",":
            tokens.group()
        second = tokens.position + 1
        operands = operands[:second] + operands[second + type_length :]
    return " ".join([*head, *operands])
