"""Spell `atomicrmw fmaximumnum` and `fminimumnum`, which LLVM 22 lacks, as loops on `cmpxchg`.

Every line keeps its number.
"""

import re
from itertools import count

from samebits.ir.body import Statement, renamed
from samebits.ir.literals import NAME, OPERAND, STRING
from samebits.ir.module import Function, Module
from samebits.ir.types import Type, integer, mangled
from samebits.patterns import regex

_UPDATE = regex(
    rf"%{NAME}\s*=\s*atomicrmw\s+(?P<volatile>volatile\s+)?f(?P<operation>m(?:ax|in)imumnum)\s+"
    rf"(?P<place>ptr\b.*?),\s*(?P<value>(?:<\d+ x \w+>|\w+)\s+{OPERAND})\s+"
    rf"(?P<scope>syncscope\({STRING}\)\s*)?(?P<ordering>\w+)(?P<align>\s*,\s*align\s+\d+)?"
)
_ON_FAILURE = {"release": "monotonic", "acq_rel": "acquire"}


def with_exchange_loops(text: str) -> str:
    module = Module(text)
    prefix = next(name for n in count() if (name := f"exchange{n}.") not in text)
    needed: dict[str, str] = {}
    text = module.with_bodies({f: _body(f, prefix, needed) for f in module.definitions})
    return text + "".join(line for name, line in needed.items() if name not in module.functions)


def _body(function: Function, prefix: str, declarations: dict[str, str]) -> str:
    texts: dict[Statement, str] = {}
    last_parts = {}
    for block in function.blocks:
        for statement in block.statements:
            if update := _UPDATE.match(statement.text):
                type, own = function.module.parse(statement).type, f"{prefix}{statement.start}"
                callee = f"@llvm.{update['operation']}.{mangled(type)}"
                declarations[callee] = f" declare {type} {callee}({type}, {type})"
                loop = _loop(update, type, callee, own, statement.name or "")
                texts[statement] = statement.in_its_lines(re.sub(r"\n *", " ", loop))
                last_parts[block.label] = f"%{own}.done"
    phis = (statement for statement in function.statements if statement.opcode == "phi")
    return function.edited_body(texts | {phi: renamed(phi.text, last_parts) for phi in phis})


def _loop(update: re.Match[str], type: Type, callee: str, own: str, result: str) -> str:
    word, parts = integer(type.bits), update.groupdict("")
    place, scope, ordering = parts["place"], parts["scope"], parts["ordering"]
    align = parts["align"] or f", align {type.bits // 8}"
    return f"""br label %{own}.start
    {own}.start:
      %{own}.first = load atomic {word}, {place} {scope} monotonic {align}
      br label %{own}.turn
    {own}.turn:
      %{own}.old = phi {word} [ %{own}.first, %{own}.start ], [ %{own}.seen, %{own}.turn ]
      {result} = bitcast {word} %{own}.old to {type}
      %{own}.value = call {type} {callee}({type} {result}, {parts["value"]})
      %{own}.new = bitcast {type} %{own}.value to {word}
      %{own}.both = cmpxchg {parts["volatile"]} {place}, {word} %{own}.old, {word} %{own}.new
        {scope} {ordering} {_ON_FAILURE.get(ordering, ordering)} {align}
      %{own}.seen = extractvalue {{ {word}, i1 }} %{own}.both, 0
      %{own}.stored = extractvalue {{ {word}, i1 }} %{own}.both, 1
      br i1 %{own}.stored, label %{own}.done, label %{own}.turn
    {own}.done:"""
