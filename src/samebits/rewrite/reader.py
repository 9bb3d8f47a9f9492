"""Read a function into a graph of lanes.

Vector operations become one node per lane, and lane moves with constant indices disappear, so a
rule sees the same graph whether the producer kept its vectors or took them apart.
"""

from collections.abc import Sequence

from samebits.ir.attributes import excluded_classes, implied_flags
from samebits.ir.body import reverse_postorder
from samebits.ir.module import Function
from samebits.ir.types import Type
from samebits.ir.values import Constant
from samebits.ops import ir
from samebits.ops.op import CONSTANT
from samebits.patterns import regex
from samebits.rewrite.facts import unknown
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Graph, Node, Site
from samebits.rewrite.shapes import Input, Role, Shape, shape_of
from samebits.targets import Target

FLOATING_POINT = regex(r"half|float|double")
_MATRIX_WORDS = ("mfma", "smfmac", "wmma")
_Operands = list[list[Node]]
"""The lanes of each operand."""


class Lifted:
    """A statement that the graph holds as lanes."""

    __slots__ = ("lanes", "site", "type", "whole")

    def __init__(self, site: Site, type: Type, lanes: list[Node]) -> None:
        self.site = site
        self.type = type
        self.lanes = lanes
        self.whole: Node | None = None
        """The value as one node, if an opaque statement uses it."""

    @property
    def is_dead(self) -> bool:
        return self.lanes[0].dead and all(lane.dead and lane.op.computes for lane in self.lanes)


class Reading:
    def __init__(self, function: Function, graph: Graph) -> None:
        self.function = function
        self.graph = graph
        self.sites: list[Site] = []
        """One for each statement, with every block after those that dominate it."""
        self.lifted: dict[str, Lifted] = {}
        self.used_names: dict[Node, list[str]] = {}
        """For an opaque node, the names in its text that its `args` stand for."""


def read(function: Function, target: Target) -> Reading:
    return _Reader(function, target).read()


class _Reader:
    def __init__(self, function: Function, target: Target) -> None:
        implied = implied_flags(function.header.attributes)
        self.function = function
        self.graph = Graph(target, function.environment, implied)
        self.reading = Reading(function, self.graph)
        self.leaves: dict[str, Node] = {}
        self.lanes: dict[str | Input, list[Node]] = {}
        """Of each name and each constant operand that has been read."""

    def read(self) -> Reading:
        graph, reading = self.graph, self.reading
        graph.has_matrix_instructions = any(w in (self.function.body or "") for w in _MATRIX_WORDS)
        graph.is_kernel = self.function.is_kernel
        graph.is_for_size = not self.function.header.attributes.keys().isdisjoint(
            ("optsize", "minsize")
        )
        for type, name, attributes in self.function.header.parameters:
            self.leaves[name] = leaf = graph.parameter(name, type)
            if type.format:
                leaf.facts = unknown(type.format).without(excluded_classes(attributes))
        reachable = dict.fromkeys(reverse_postorder(self.function.blocks))
        for block in reachable | dict.fromkeys(self.function.blocks):
            is_reachable = block in reachable
            for statement in block.statements:
                site = Site(len(reading.sites), block, statement)
                reading.sites.append(site)
                if not (is_reachable and self._lift(site)) and not statement.is_debug:
                    self.leaves[statement.name or ""] = graph.add_opaque(site)
        for node in graph.opaque:
            self._connect(node)
        graph.release([lane for lanes in self.lanes.values() for lane in lanes if not lane.users])
        if len(reachable) > 1:
            # LLVM selects even dead code that another block names, and no repair has seen that.
            dead = [each.site for each in reading.lifted.values() if each.is_dead]
            if any(FLOATING_POINT.search(site.statement.text) for site in dead):
                graph.touched.update(dead)
        return reading

    def _connect(self, user: Node) -> None:
        known = self.reading.lifted
        names = [name for name in user.site.statement.uses() if name in known]
        self.reading.used_names[user] = names
        for lifted in map(known.__getitem__, names):
            if lifted.whole is None:
                lanes, is_vector = lifted.lanes, lifted.type.is_vector
                lifted.whole = self.graph.gather(lanes, lifted.site) if is_vector else lanes[0]
            self.graph.add_use(user, lifted.whole)

    def _lift(self, site: Site) -> bool:
        found = shape_of(site.statement)
        if found is None:
            return False
        shape, location = found
        names = site.statement.names()
        operands = []
        for input in shape.inputs:
            key = input if input.lanes else names[input.position]
            if not (given := self.lanes.get(key) or self._first_use(key, input)):
                return False
            operands.append(given)
        site.debug_location, site.is_vector = location, shape.type.is_vector
        if shape.attributes and "strictfp" in self.function.module.attribute_table(
            shape.attributes
        ):
            return False
        lanes = _BY_ROLE[shape.role](self, shape, operands, site)
        if lanes is None:
            return False
        known = self.reading.lifted
        for name in names[1:]:
            if name in known:
                self.graph.regions.join(site, known[name].site)
        known[names[0]] = Lifted(site, shape.type, lanes)
        self.lanes[names[0]] = lanes
        return True

    def _first_use(self, key: str | Input, input: Input) -> list[Node] | None:
        """The lanes of a constant, or of a value that no operation made; None if it is to come."""
        graph = self.graph
        if isinstance(key, Input):
            self.lanes[key] = [
                graph.constant(lane.type, lane.bits)
                if isinstance(lane, Constant)
                else graph.undefined(lane.type, poison=lane.poison)
                for lane in input.lanes
            ]
        elif leaf := self.leaves.get(key):
            graph.give_type(leaf, input.type)
            self.lanes[key] = [graph.lane(leaf, i) for i in range(input.type.count)] or [leaf]
        return self.lanes.get(key)

    def _shuffle(self, shape: Shape, operands: _Operands, site: Site) -> list[Node] | None:
        both, poison = (
            operands[0] + operands[1],
            self.graph.undefined(shape.type.scalar, poison=True),
        )
        return [poison if pick is None else both[pick] for pick in shape.picks]

    def _extract(self, shape: Shape, operands: _Operands, site: Site) -> list[Node] | None:
        index = _index(shape, operands)
        return None if index is None else [operands[0][index]]

    def _insert(self, shape: Shape, operands: _Operands, site: Site) -> list[Node] | None:
        index = _index(shape, operands)
        return (
            None
            if index is None
            else [*operands[0][:index], *operands[1], *operands[0][index + 1 :]]
        )

    def _pack(self, shape: Shape, operands: _Operands, site: Site) -> list[Node] | None:
        high, low = (self.graph.add(shape.op, shape.type.scalar, lanes, site) for lanes in operands)
        self.graph.natural_pairs.append((low, high))
        return [low, high]

    def _compute(self, shape: Shape, operands: _Operands, site: Site) -> list[Node] | None:
        lanes = []
        for index in range(shape.type.lanes):
            args = [operand[index % len(operand)] for operand in operands]
            lanes.append(
                (args[0].op is CONSTANT and self._folded(shape, args))
                or self.graph.add(shape.op, shape.type.scalar, args, site, shape.flags)
            )
            if index % 2:
                self.graph.natural_pairs.append((lanes[-2], lanes[-1]))
        if shape.op.foreign:
            self.graph.touched.add(site)
        return lanes

    def _folded(self, shape: Shape, args: Sequence[Node]) -> Node | None:
        """LLVM will fold a constant condition, so its dead arm must not count as a use."""
        op, type = shape.op, shape.type.scalar
        if op is ir.select:
            return args[1 if args[0].value else 2]
        if type.format or any(arg.op is not CONSTANT or arg.type.format for arg in args):
            return None
        bits = fold(op, type, [(arg.type, int(arg.value)) for arg in args], self.graph.environment)
        return None if bits is None else self.graph.constant(type, bits)


def _index(shape: Shape, operands: _Operands) -> int | None:
    """The lane that an insertion or an extraction names, if it is known and in range."""
    if shape.picks:
        index = shape.picks[0]
    else:
        index = int(operands[-1][0].value) if operands[-1][0].op is CONSTANT else None
    return index if index is not None and index < len(operands[0]) else None


_BY_ROLE = {
    Role.COMPUTE: _Reader._compute,
    Role.PACK: _Reader._pack,
    Role.EXTRACT: _Reader._extract,
    Role.INSERT: _Reader._insert,
    Role.SHUFFLE: _Reader._shuffle,
}
