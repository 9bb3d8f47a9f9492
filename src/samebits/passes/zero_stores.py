"""Store 16-bit floats as integers where AMD's back end could lose the sign of a constant -0.

It joins neighbouring stores into a vector, and packs a lane of -0 as +0. One integer among them
makes the vector one of integers. Every line keeps its number.
"""

from collections.abc import Collection

from samebits.formats import FloatClass
from samebits.ir.body import Statement
from samebits.ir.literals import OPERAND
from samebits.ir.module import Function, Module
from samebits.ops.op import GATHER
from samebits.patterns import regex
from samebits.rewrite.graph import Graph
from samebits.rewrite.risks.idle import may_be_constant_in

_STORE = regex(rf"store\s+(?P<value>(?:<(?P<lanes>\d+) x )?(?:half|bfloat)>?\s+{OPERAND})(?=\s*,)")
_MINUS_ZERO = regex(r"0x[HR]?80{3,15}\b"), regex(r"-0\.0+(?:e\+00)?\b")


def may_store_minus_zero(graph: Graph, body: str) -> bool:
    """LLVM may yet fold a select or a phi, so any -0 of the function counts."""
    stores = [node for node in graph.opaque if node.site.statement.opcode == "store"]
    if not any(_is_odd(node.site.statement) for node in stores):
        return False
    return any(spelling.search(body) for spelling in _MINUS_ZERO) or any(
        may_be_constant_in(graph, lane, FloatClass.NEGATIVE_ZERO)
        for node in stores
        for value in node.args
        if value.type.format
        for lane in (value.args if value.op is GATHER else [value])
    )


def _is_odd(statement: Statement) -> bool:
    """Whether it is a store of 16-bit floats that leaves room for a neighbour's in a register."""
    store = _STORE.match(statement.text)
    return store is not None and int(store["lanes"] or 1) % 2 == 1


def with_integer_stores(text: str, names: Collection[str], prefix: str) -> str:
    """The module, with these functions changed. `prefix` starts no local name of the text."""
    module = Module(text)
    functions = (module.functions[name] for name in names)
    return module.with_bodies({function: _body(function, prefix) for function in functions})


def _body(function: Function, prefix: str) -> str:
    texts = {}
    for statement in filter(_is_odd, function.statements):
        store, name = _STORE.match(statement.text), f"{prefix}{statement.start}"
        assert store
        type = f"<{store['lanes']} x i16>" if store["lanes"] else "i16"
        rest = statement.text[store.end() :]
        texts[statement] = f"{name} = bitcast {store['value']} to {type} store {type} {name}{rest}"
    return function.edited_body(texts)
