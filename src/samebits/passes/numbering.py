"""Number values so that those which may turn out equal share a number.

It errs only towards equality: two loads from one address count as one whatever lies between.
That is the safe side for its one use, keeping equal products from being rounded differently.
"""

import re
from functools import lru_cache

from samebits.ir.literals import NAME, canonical_name
from samebits.ops import ir
from samebits.ops.op import CONSTANT, LANE
from samebits.patterns import regex
from samebits.rewrite.graph import OPAQUE, Node
from samebits.rewrite.reader import Reading

_REPEATABLE = ("load", "getelementptr", "bitcast", "extractvalue", "addrspacecast", "call")
_ADDRESS = regex(rf"\bptr(?: addrspace\(\d+\))?(?: noundef)? (?:\[ )?(%{NAME})")
_DECORATION = regex(r",\s*(?:!|align\s).*|\b(?:inbounds|nuw|nusw|tail)\s", re.DOTALL)


@lru_cache(maxsize=1024)
def _undecorated(text: str) -> str:
    return _DECORATION.sub("", text).strip()


class Numbering:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._opaque = {str(node.value): node for node in reading.graph.opaque if node.value}
        self._numbers: dict[Node, int] = {}
        self._keys: dict[object, int] = {}

    def magnitude(self, node: Node) -> object:
        """A key that `node` shares with its negation."""
        while node.op is ir.fneg:
            node = node.args[0]
        if node.op is CONSTANT and node.type.format:
            return node.type, int(node.value) & node.type.format.magnitude_mask
        return self.number(node)

    def number(self, root: Node) -> int:
        known, pending = self._numbers, [root]
        while root not in known:
            node = pending[-1]
            shape, inputs = self._describe(node)
            key = [shape]
            for source in inputs:
                if source in known:
                    key.append(known[source])
                else:
                    pending.append(source)
            if pending[-1] is not node:
                continue
            if node.op.mirror is node.op and known[inputs[0]] > known[inputs[1]]:
                key[1:3] = key[2], key[1]
            number = self._keys.setdefault(tuple(key), len(self._keys))
            known[pending.pop()] = known[inputs[0]] if shape is None else number
        return known[root]

    def _describe(self, node: Node) -> tuple[object, list[Node]]:
        """A shape and its inputs. With no shape, it counts as its one input."""
        if node.op is not OPAQUE:
            return (node.kind, node.value), node.args
        statement = node.site.statement
        if statement.opcode not in _REPEATABLE:
            return node, []
        names, lifted = statement.uses(), self._reading.lifted
        inputs = node.args + [self._opaque[name] for name in names if name in self._opaque]
        fixed = ["" if name in self._opaque or name in lifted else name for name in names]
        return (_undecorated(statement.template), *fixed), inputs


class ArrayNumbering(Numbering):
    """Coarser still: all elements of an array count as one, as two loops over it see them."""

    def _describe(self, node: Node) -> tuple[object, list[Node]]:
        if node.op is LANE:
            return None, node.args
        statement = node.site.statement
        if node.op is not OPAQUE or statement.opcode not in (*_REPEATABLE, "phi"):
            return super()._describe(node)
        if statement.opcode == "extractvalue":
            names = statement.uses()[-1:]
        else:
            names = [canonical_name(name) for name in _ADDRESS.findall(statement.text)]
        if not names:
            return super()._describe(node)
        source = self._opaque.get(names[0])
        if source is None:
            return names[0], []
        return (None, [source]) if source.site.index < node.site.index else (node, [])
