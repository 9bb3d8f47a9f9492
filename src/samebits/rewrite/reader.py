"""Read a function into a graph of lanes.

Vector operations become one node per lane, and lane moves with constant indices disappear, so a
rule sees the same graph whether the producer kept its vectors or took them apart.
"""

from collections.abc import Sequence

from samebits.ir.attributes import excluded_classes, implied_flags
from samebits.ir.body import reverse_postorder
from samebits.ir.module import Function
from samebits.ops import ir
from samebits.ops.op import CONSTANT
from samebits.patterns import regex
from samebits.rewrite.facts import unknown
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Graph, Node, Site, kind_of
from samebits.rewrite.insertions import with_lane
from samebits.rewrite.shapes import OPCODES, Input, Role, Shape, shape_of
from samebits.targets import Target

FLOATING_POINT = regex(r"half|float|double")
_MATRIX_WORDS = ("mfma", "smfmac", "wmma")
_Operands = list[Sequence[Node]]
"""The lanes of each operand."""


class Reading:
    def __init__(self, function: Function, graph: Graph) -> None:
        self.function = function
        self.graph = graph
        self.sites: list[Site] = []
        """One for each statement, with every block after those that dominate it."""
        self.lifted: dict[str, Site] = {}
        """The statements that the graph holds as lanes."""
        self.leaves: dict[str, Node] = {}
        """The parameters and the opaque statements."""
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
        self.leaves = self.reading.leaves
        self.lanes: dict[str | Input, Sequence[Node]] = {}
        """Of each constant operand and each opaque value that an operation has read."""

    def read(self) -> Reading:
        graph, reading = self.graph, self.reading
        graph.has_matrix_instructions = any(w in (self.function.body or "") for w in _MATRIX_WORDS)
        graph.is_kernel = self.function.is_kernel
        graph.is_for_size = not self.function.header.attributes.keys().isdisjoint(
            ("optsize", "minsize")
        )
        for type, parameter, attributes in self.function.header.parameters:
            self.leaves[parameter] = leaf = graph.parameter(parameter, type)
            if type.format:
                leaf.facts = unknown(type.format).without(excluded_classes(attributes))
        reachable = dict.fromkeys(reverse_postorder(self.function.blocks))
        sites, lifted = reading.sites, reading.lifted
        for block in reachable | dict.fromkeys(self.function.blocks):
            opcodes = OPCODES if block in reachable else ()
            for index, statement in enumerate(block.statements, len(sites)):
                site = Site(index, block, statement)
                sites.append(site)
                name = statement.name
                shape = name and statement.opcode in opcodes and shape_of(statement.template)
                if name and shape and self._lift(site, shape):
                    lifted[name] = site
                elif name or not statement.is_debug:
                    self.leaves[name or ""] = graph.add_opaque(site)
        for node in graph.opaque:
            self._connect(node)
        graph.release_unused()
        if len(reachable) > 1:
            # LLVM selects even dead code that another block names, and no repair has seen that.
            dead = [s for s in reading.lifted.values() if s.lanes[0].dead and _is_dead(s)]
            if any(FLOATING_POINT.search(site.statement.text) for site in dead):
                graph.touched.update(dead)
        return reading

    def _connect(self, user: Node) -> None:
        lifted = self.reading.lifted
        for name in user.site.statement.names:
            if site := lifted.get(name):
                if site.whole is None:
                    lanes = site.lanes
                    site.whole = self.graph.gather(lanes, site) if site.is_vector else lanes[0]
                self.graph.add_use(user, site.whole)
                self.reading.used_names.setdefault(user, []).append(name)

    def _lift(self, site: Site, shape: Shape) -> bool:
        if shape.attributes and self._is_strict(shape):
            return False
        names, lifted = site.statement.names, self.reading.lifted
        operands: _Operands = []
        regions: list[int] = []
        for input in shape.inputs:
            key = input if input.lanes else names[input.position]
            if key in lifted:
                source = lifted[key]
                operands.append(source.lanes)
                if source.region not in regions:
                    regions.append(source.region)
            elif given := self.lanes.get(key) or self._first_use(key, input):
                operands.append(given)
            else:
                return False
        if regions:
            site.region = regions.pop()
        site.type, site.is_vector = shape.type, shape.type.is_vector
        lanes = _BY_ROLE[shape.role](self, shape, operands, site)
        if lanes is None:
            site.region = site.index
            return False
        site.lanes = lanes
        while regions:
            self.graph.regions.join(regions.pop(), site.region)
        return True

    def _is_strict(self, call: Shape) -> bool:
        return "strictfp" in self.function.module.attribute_table(call.attributes)

    def _first_use(self, key: str | Input, input: Input) -> Sequence[Node] | None:
        """The lanes of a constant, or of a value that no operation made; None if it is to come."""
        graph = self.graph
        if isinstance(key, Input):
            self.lanes[key] = [graph.constant(input.type.scalar, lane) for lane in input.lanes]
        elif leaf := self.leaves.get(key):
            graph.give_type(leaf, input.type)
            indices = range(input.type.count)
            self.lanes[key] = [graph.lane(leaf, i) for i in indices] if indices else [leaf]
        return self.lanes.get(key)

    def _shuffle(self, shape: Shape, operands: _Operands, site: Site) -> list[Node] | None:
        width, poison = len(operands[0]), self.graph.constant(shape.type.scalar, "poison")
        return [poison if n is None else operands[n >= width][n % width] for n in shape.picks]

    def _extract(self, shape: Shape, operands: _Operands, site: Site) -> list[Node] | None:
        index = _index(shape, operands)
        return None if index is None else [operands[0][index]]

    def _insert(self, shape: Shape, operands: _Operands, site: Site) -> Sequence[Node] | None:
        index = _index(shape, operands)
        return None if index is None else with_lane(operands[0], index, operands[1][0])

    def _pack(self, shape: Shape, operands: _Operands, site: Site) -> list[Node] | None:
        high, low = (self.graph.add(shape.op, shape.type.scalar, lanes, site) for lanes in operands)
        self.graph.natural_pairs.append((low, high))
        return [low, high]

    def _compute(self, shape: Shape, operands: _Operands, site: Site) -> list[Node] | None:
        graph, type = self.graph, shape.type
        if shape.has_shared_operand:
            operands = [each if len(each) > 1 else [each[0]] * type.lanes for each in operands]
        kind, flags = kind_of(shape.op, type.scalar), shape.flags
        lanes = []
        for index in range(type.lanes):
            args = []
            for operand in operands:
                args.append(operand[index])
            folded = args[0].op is CONSTANT and self._folded(shape, args)
            lanes.append(folded or graph.make(kind, args, site, flags))
            if index % 2:
                graph.natural_pairs.append((lanes[-2], lanes[-1]))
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


def _is_dead(site: Site) -> bool:
    return all(lane.dead and lane.op.computes for lane in site.lanes)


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
