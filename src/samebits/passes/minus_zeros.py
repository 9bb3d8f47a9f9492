"""AMD's back end packs a 16-bit lane of -0 as +0. Keep it from the vectors that no rule sees.

It joins neighbouring stores into a vector; one integer among them makes that a vector of integers.
Every line keeps its number.
"""

from collections.abc import Collection

from samebits.formats import F16, FloatClass
from samebits.ir.body import Statement
from samebits.ir.literals import OPERAND
from samebits.ir.module import Function, Module
from samebits.ops.op import CONSTANT, GATHER
from samebits.patterns import regex
from samebits.rewrite.graph import Graph, Node
from samebits.rewrite.reader import Reading
from samebits.rewrite.risks.idle import may_be_constant_in

_STORE = regex(rf"store\s+(?P<value>(?:<(?P<lanes>\d+) x )?(?:half|bfloat)>?\s+{OPERAND})(?=\s*,)")
_MINUS_ZERO = regex(r"0x[HR]?80{3,15}\b"), regex(r"-0\.0+(?:e\+00)?\b")


def mark_minus_zero_vectors(reading: Reading) -> None:
    """The text may build one that the graph has taken apart, so it must be written anew."""
    body = reading.function.body or ""
    for site in reading.lifted.values() if "8000" in body or "-0.0" in body else ():
        if site.statement.opcode in ("insertelement", "shufflevector"):
            format = site.type.format
            if format and format.bits == 16 and any(map(_is_minus_zero, site.lanes)):
                reading.graph.touched.add(site)


def _is_minus_zero(lane: Node) -> bool:
    return lane.op is CONSTANT and lane.value == F16.sign_mask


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
