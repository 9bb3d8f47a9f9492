"""Read a function into a graph of lanes.

Vector operations become one node per lane, and lane moves with constant indices disappear, so a
rule sees the same graph whether the producer kept its vectors or took them apart.
"""

from collections.abc import Sequence

from samebits.errors import SamebitsError
from samebits.ir.attributes import excluded_classes, fast_math_flags, implied_flags
from samebits.ir.body import Statement, reverse_postorder
from samebits.ir.module import Function
from samebits.ir.parser import BINARY, CASTS
from samebits.ir.types import Type
from samebits.ir.values import Aggregate, Constant, Instruction, Local, Undefined, Value, Verbatim
from samebits.ops import ir
from samebits.ops.op import CONSTANT, Op
from samebits.ops.reading import find_op, find_packing_op
from samebits.ops.spelling import NO_FLAGS, Flags
from samebits.rewrite.facts import unknown
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Graph, Node, Site
from samebits.targets import Target

_LANE_MOVES = {"extractelement", "insertelement", "shufflevector"}
_READ = BINARY | CASTS | _LANE_MOVES | {"fneg", "icmp", "fcmp", "select"}
_INTEGER_FLAGS = frozenset({"nuw", "nsw", "exact", "disjoint", "nneg", "samesign"})
_MATRIX_WORDS = ("mfma", "smfmac", "wmma")


class Lifted:
    """A statement that the graph holds as lanes."""

    __slots__ = ("lanes", "site", "type", "whole")

    def __init__(self, site: Site, type: Type, lanes: list[Node]) -> None:
        self.site = site
        self.type = type
        self.lanes = lanes
        self.whole: Node | None = None
        """The value as one node, if an opaque statement uses it."""


class Reading:
    def __init__(self, function: Function, graph: Graph) -> None:
        self.function = function
        self.graph = graph
        self.sites: list[Site] = []
        """One for each statement, with every block after those that dominate it."""
        self.lifted: dict[str, Lifted] = {}
        self.used_names: dict[Node, list[str]] = {}
        """For an opaque node, the names in its text that its `args` stand for."""


def is_debug(statement: Statement) -> bool:
    return statement.is_debug_record or (not statement.name and "@llvm.dbg." in statement.text)


def read(function: Function, target: Target) -> Reading:
    return _Reader(function, target).read()


class _Reader:
    def __init__(self, function: Function, target: Target) -> None:
        implied = implied_flags(function.header.attributes)
        self.function = function
        self.graph = Graph(target, function.environment, implied)
        self.reading = Reading(function, self.graph)
        self.leaves: dict[str, Node] = {}
        self.leaf_lanes: dict[str, list[Node]] = {}

    def read(self) -> Reading:
        graph, reading = self.graph, self.reading
        graph.has_matrix_instructions = any(w in (self.function.body or "") for w in _MATRIX_WORDS)
        graph.is_kernel = self.function.is_kernel
        for type, name, attributes in self.function.header.parameters:
            self.leaves[name] = leaf = graph.parameter(name, type)
            if type.format:
                leaf.facts = unknown(type.format).without(excluded_classes(attributes))
        reachable = dict.fromkeys(reverse_postorder(self.function.blocks))
        for block in reachable | dict.fromkeys(self.function.blocks):
            for statement in block.statements:
                site = Site(len(reading.sites), block, statement)
                reading.sites.append(site)
                if not is_debug(statement) and not (block in reachable and self._lift(site)):
                    self.leaves[statement.name or ""] = graph.add_opaque(site)
        for node in graph.opaque:
            self._connect(node)
        graph.release(lane for lifted in reading.lifted.values() for lane in lifted.lanes)
        graph.release(lane for lanes in self.leaf_lanes.values() for lane in lanes)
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
        statement = site.statement
        is_intrinsic = statement.opcode == "call" and "llvm." in statement.text
        if not statement.name or not (statement.opcode in _READ or is_intrinsic):
            return False
        try:
            parsed = self.function.module.parse(statement)
        except SamebitsError:
            return False
        values = [value for value in parsed.operands if not isinstance(value, Verbatim)]
        if not (parsed.type.bits and values and all(map(self._is_readable, values))):
            return False
        site.debug_location = parsed.metadata.get("!dbg", "")
        site.is_vector = parsed.type.is_vector
        if parsed.opcode in _LANE_MOVES:
            lanes = self._move_lanes(parsed)
        elif op := find_packing_op(parsed):
            lanes = self._pack_lanes(op, parsed, site)
        else:
            lanes = self._compute_lanes(parsed, values, site)
        if lanes is None:
            return False
        known = self.reading.lifted
        for value in values:
            if isinstance(value, Local) and value.name in known:
                self.graph.regions.join(site, known[value.name].site)
        known[statement.name] = Lifted(site, parsed.type, lanes)
        return True

    def _is_readable(self, value: Value) -> bool:
        if not value.type.bits:
            return False
        if isinstance(value, Local):
            return value.name in self.reading.lifted or value.name in self.leaves
        if isinstance(value, Aggregate):
            return all(isinstance(lane, Constant | Undefined) for lane in value.elements)
        return isinstance(value, Constant | Undefined)

    def _lanes(self, value: Value) -> list[Node]:
        type = value.type
        if isinstance(value, Constant):
            return [self.graph.constant(type, value.bits)]
        if isinstance(value, Undefined):
            return [self.graph.undefined(type.scalar, poison=value.poison)] * type.lanes
        if isinstance(value, Aggregate):
            return [self._lanes(lane)[0] for lane in value.elements]
        assert isinstance(value, Local)
        if value.name in self.reading.lifted:
            return self.reading.lifted[value.name].lanes
        if value.name not in self.leaf_lanes:
            leaf = self.leaves[value.name]
            leaf.type = type
            self.leaf_lanes[value.name] = [self.graph.lane(leaf, i) for i in range(type.count)] or [
                leaf
            ]
        return self.leaf_lanes[value.name]

    def _move_lanes(self, parsed: Instruction) -> list[Node] | None:
        *sources, picks = map(self._lanes, parsed.operands)
        poison = self.graph.undefined(parsed.type.scalar, poison=True)
        if parsed.opcode == "shufflevector":
            both = sources[0] + sources[1]
            return [both[int(pick.value)] if pick.op is CONSTANT else poison for pick in picks]
        if picks[0].op is not CONSTANT or (index := int(picks[0].value)) >= len(sources[0]):
            return None
        if parsed.opcode == "extractelement":
            return [sources[0][index]]
        return sources[0][:index] + sources[1] + sources[0][index + 1 :]

    def _pack_lanes(self, op: Op, parsed: Instruction, site: Site) -> list[Node] | None:
        if self._has_special_meaning(parsed):
            return None
        high, low = (
            self.graph.add(op, parsed.type.scalar, self._lanes(value), site)
            for value in parsed.operands
        )
        self.graph.natural_pairs.append((low, high))
        return [low, high]

    def _compute_lanes(
        self, parsed: Instruction, values: Sequence[Value], site: Site
    ) -> list[Node] | None:
        op, count = find_op(parsed), parsed.type.lanes
        if op is None or self._has_special_meaning(parsed):
            return None
        shared = (0,) if op is ir.select else op.scalar_operands
        if any(v.type.lanes != count and i not in shared for i, v in enumerate(values)):
            return None
        columns = [lanes * (count // len(lanes)) for lanes in map(self._lanes, values)]
        flags, type = _flags(parsed), parsed.type.scalar
        lanes = [self._lane(op, type, args, site, flags) for args in zip(*columns, strict=True)]
        self.graph.natural_pairs += zip(lanes[::2], lanes[1::2], strict=False)
        if op.foreign:
            self.graph.touched.add(site)
        return lanes

    def _lane(self, op: Op, type: Type, args: Sequence[Node], site: Site, flags: Flags) -> Node:
        """LLVM will fold a constant condition, so its dead arm must not count as a use."""
        if args[0].op is CONSTANT:
            if op is ir.select:
                return args[1 if args[0].value else 2]
            if all(arg.op is CONSTANT and not arg.type.format for arg in args) and not type.format:
                operands = [(arg.type, int(arg.value)) for arg in args]
                if (bits := fold(op, type, operands, self.graph.environment)) is not None:
                    return self.graph.constant(type, bits)
        return self.graph.add(op, type, args, site, flags)

    def _has_special_meaning(self, parsed: Instruction) -> bool:
        if not parsed.attributes:
            return False
        has_bundle = any(word.startswith("[") for word in parsed.attributes)
        return has_bundle or "strictfp" in self.function.module.attribute_table(parsed.attributes)


def _flags(parsed: Instruction) -> Flags:
    flags = NO_FLAGS
    if parsed.words:
        flags = fast_math_flags(parsed.words) | _INTEGER_FLAGS.intersection(parsed.words)
    if accuracy := parsed.metadata.get("!fpmath"):
        flags |= {f"!fpmath {accuracy}"}
    return flags
