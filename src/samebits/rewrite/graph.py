"""A function's pure operations as a graph with one node per lane.

Every other instruction is an opaque node that keeps its text and its place. Use counts are always
exact: a node that loses its last user is dead at once.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from operator import attrgetter
from typing import TYPE_CHECKING

from samebits.formats import Environment, Format
from samebits.ir.body import Block, Statement
from samebits.ir.types import VOID, Type, vector
from samebits.ops import ir
from samebits.ops.op import CONSTANT, GATHER, LANE, UNDEFINED, Form, Op
from samebits.ops.spelling import NO_FLAGS, Flags
from samebits.rewrite.regions import Regions
from samebits.targets import Target

if TYPE_CHECKING:
    from samebits.rewrite.facts import Facts
    from samebits.rewrite.risks.idle import Outlook

OPAQUE = Op("opaque", Form.STRUCTURE)
Contents = frozenset[Format | Op]
_FEW_OPERANDS = 32
_FEW_USERS = 8
_ARGS = attrgetter("args")


class Kind:
    """An operation on a type. There is one of each, so it serves as a quick key."""

    __slots__ = ("op", "type")

    def __init__(self, op: Op, type: Type) -> None:
        self.op = op
        self.type = type


kind_of = cache(Kind)


class Site:
    """The statement that a node came from, or that a rule rewrote to make it."""

    __slots__ = ("block", "index", "is_vector", "lanes", "region", "statement", "type", "whole")

    def __init__(self, index: int, block: Block, statement: Statement) -> None:
        self.index = index
        self.block = block
        self.statement = statement
        self.region = index
        """A member of its region, among the graph's `regions`."""
        self.is_vector = False
        self.type = VOID
        self.lanes: Sequence[Node] = ()
        """Its value as it was read, unless the statement is opaque."""
        self.whole: Node | None = None
        """The value as one node, if an opaque statement uses it."""


class Node:
    """`value` is a constant's bits, a lane's index, or an opaque node's name."""

    __slots__ = (
        "args",
        "dead",
        "facts",
        "flags",
        "history",
        "is_shared",
        "kind",
        "op",
        "outlook",
        "replaced_by",
        "replaces",
        "site",
        "type",
        "users",
        "value",
    )

    def __init__(
        self, kind: Kind, args: list["Node"], site: Site, flags: Flags, value: int | str
    ) -> None:
        self.kind = kind
        self.op = kind.op
        self.type = kind.type
        self.args = args
        self.site = site
        self.flags = flags
        self.value = value
        self.users: dict[Node, int] = {}
        self.dead = False
        self.is_shared = True
        """`Graph.add` gives it again for an equal operation. A change of its operands ends that."""
        self.history: tuple[str, ...] = ()
        """The rules that made it. None of them applies to it again, so every phase ends."""
        self.facts: Facts | None = None
        self.outlook: Outlook | None = None
        self.replaces: Node | None = None
        self.replaced_by: Node | None = None
        for arg in args:
            users = arg.users
            users[self] = users[self] + 1 if self in users else 1

    def __repr__(self) -> str:
        return f"<{self.op} {self.type} of line {self.site.statement.line}>"

    @property
    def is_constant(self) -> bool:
        if self.op is GATHER:
            return all(arg.op is CONSTANT for arg in self.args)
        return self.op is CONSTANT

    def current(self) -> "Node":
        """What stands for this node now."""
        node = self
        while node.replaced_by:
            node = node.replaced_by
        return node


_UNTYPED = kind_of(OPAQUE, VOID)
_NOWHERE = Site(-1, Block(""), Statement(None, "", 0, 0, "", [], "", ""))


class Graph:
    def __init__(self, target: Target, environment: Environment, implied: Flags) -> None:
        self.target = target
        self.environment = environment
        self.implied = implied
        """The fast-math flags that the function's attributes give to every operation."""
        self.opaque: list[Node] = []
        self.natural_pairs: list[tuple[Node, Node]] = []
        """The lanes that shared a register in the input."""
        self.regions: Regions[int] = Regions()
        """Statements that hang together through their lanes."""
        self.twins: dict[Node, Node] = {}
        """For a float that is computed or loaded twice, the first, which LLVM may put for it."""
        self.touched: set[Site] = set()
        """Where something changed, so that the text of the whole region no longer serves."""
        self.contents: Contents = frozenset()
        """The formats and the operations that its nodes have had."""
        self.last_load = -1
        """The index of the last site that loads."""
        self.first_store = math.inf
        """The index of the first site that may store."""
        self.has_matrix_instructions = False
        self.is_kernel = False
        self.is_for_size = False
        self._kinds: set[Kind] = set()
        self._in_crowds: dict[tuple[object, ...], list[Node]] = {}
        self._constants: dict[tuple[Type, int | str], Node] = {}
        self._order: list[Node] | None = None
        self._positions: dict[Node, dict[Node, list[int]]] = {}
        self._parameters: list[Node] = []
        self._made: list[Node] = []

    def has_flag(self, node: Node, flag: str) -> bool:
        return flag in node.flags or (flag in self.implied and node.op.computes)

    def add(
        self,
        op: Op,
        type: Type,
        args: Sequence[Node],
        site: Site,
        flags: Flags = NO_FLAGS,
        value: int | str = 0,
    ) -> Node:
        return self.make(kind_of(op, type), [*args], site, flags, value)

    def make(
        self, kind: Kind, args: list[Node], site: Site, flags: Flags, value: int | str = 0
    ) -> Node:
        """The node for this operation, which keeps `args`. Equal ones in a block are one node."""
        if kind.op is ir.bitcast:
            source = args[0].args[0] if args[0].op is ir.bitcast else args[0]
            if source.type is kind.type:
                return source
            if source.op is CONSTANT and source.type.lanes == kind.type.lanes:
                return self.constant(kind.type, int(source.value))
            args = [source]
        # An equal node is a user of the first operand. Past the first few, those are in a table.
        rivals: Collection[Node] = args[0].users if args else ()
        crowd = None
        if rivals or not args:
            if len(rivals) >= _FEW_USERS or not args:
                crowd = self._in_crowds.setdefault((kind, flags, value, site.block, *args), [])
                rivals = [*islice(rivals, _FEW_USERS), *crowd]
            for node in rivals:
                is_alike = node.kind is kind and node.value == value and node.args == args
                if is_alike and self._shares(node, site, flags):
                    return node
        node = Node(kind, args, site, flags, value)
        self._made.append(node)
        if crowd is not None:
            crowd[:] = [node]
        if kind not in self._kinds:
            self._note(kind)
        return node

    def _shares(self, node: Node, site: Site, flags: Flags) -> bool:
        """Let a node with the same operation and operands serve `site` too, if it can."""
        serves = node.is_shared and not node.dead and node.flags == flags
        if not serves or node.site.block is not site.block:
            return False
        if node.op.computes:
            self.join_regions(site, node.site)
        return True

    def _note(self, kind: Kind) -> None:
        self._kinds.add(kind)
        op, format = kind.op, kind.type.format
        if op not in self.contents or (format and format not in self.contents):
            self.contents |= {op, format or op}

    def join_regions(self, one: Site, other: Site) -> None:
        if one.region != other.region:
            self.regions.join(one.region, other.region)

    def constant(self, type: Type, value: int | str) -> Node:
        """`value` is its bits, or `poison` or `undef`."""
        node = self._constants.get((type, value))
        if node is None:
            kind = kind_of(UNDEFINED if isinstance(value, str) else CONSTANT, type)
            node = self._constants[type, value] = Node(kind, [], _NOWHERE, NO_FLAGS, value)
            self._made.append(node)
            self._note(kind)
        return node

    def parameter(self, name: str, type: Type) -> Node:
        self._parameters.append(Node(kind_of(OPAQUE, type), [], _NOWHERE, NO_FLAGS, name))
        return self._parameters[-1]

    def add_opaque(self, site: Site) -> Node:
        node = Node(_UNTYPED, [], site, NO_FLAGS, site.statement.name or "")
        self.opaque.append(node)
        if site.statement.opcode == "load":
            self.last_load = site.index
        elif not site.statement.name:
            self.first_store = min(self.first_store, site.index)
        return node

    def give_type(self, opaque: Node, type: Type) -> None:
        """Its statement is never parsed, so its first user tells its type."""
        opaque.type = type
        opaque.kind = kind_of(OPAQUE, type)
        self._note(opaque.kind)

    def add_use(self, user: Node, node: Node) -> None:
        self._order = None
        self._positions.pop(user, None)
        user.args.append(node)
        node.users[user] = node.users.get(user, 0) + 1

    def lane(self, whole: Node, index: int) -> Node:
        if whole.op is GATHER:
            return whole.args[index]
        if whole.op is CONSTANT:
            return self.constant(whole.type.scalar, int(whole.value))
        return self.make(kind_of(LANE, whole.type.scalar), [whole], whole.site, NO_FLAGS, index)

    def gather(self, lanes: Sequence[Node], site: Site) -> Node:
        first = lanes[0]
        type = vector(len(lanes), first.type)
        if first.op is CONSTANT and lanes.count(first) == len(lanes):
            return self.constant(type, int(first.value))
        if first.op is LANE and first.args[0].type is type:
            whole = first.args[0]
            for index, lane in enumerate(lanes):
                if lane.op is not LANE or lane.args[0] is not whole or lane.value != index:
                    break
            else:
                return whole
        return self.make(kind_of(GATHER, type), [*lanes], site, NO_FLAGS)

    def beside(self, type: Type, lanes: list[Node]) -> Node:
        """A vector of these lanes that is no use of them, and serves only to ask for its facts."""
        node = Node(kind_of(GATHER, type), [], _NOWHERE, NO_FLAGS, 0)
        node.args = lanes
        return node

    def replace(self, old: Node, new: Node, *, touches: bool = True) -> None:
        if old is new:
            return
        self._order = None
        users, old.users = old.users, {}
        for user, count in users.items():
            user.is_shared = False
            if len(user.args) > _FEW_OPERANDS:
                self._replace_among_many(user, old, new)
            elif count == 1:
                user.args[user.args.index(old)] = new
            else:
                user.args = [new if arg is old else arg for arg in user.args]
            new.users[user] = new.users.get(user, 0) + count
        old.replaced_by = new
        if touches:
            self.touched.add(old.site)
        self.release([old])
        if new.type.is_vector and (new.op is GATHER or new.op is CONSTANT):
            for lane in [user for user in users if user.op is LANE]:
                self.replace(lane, self.lane(new, int(lane.value)), touches=False)

    def _replace_among_many(self, user: Node, old: Node, new: Node) -> None:
        for position in self.positions(user, old):
            user.args[position] = new
            self._positions[user][new].append(position)
        del self._positions[user][old]

    def positions(self, user: Node, node: Node) -> list[int]:
        """Where `user` has `node`. A search of a wide vector for each lane would be quadratic."""
        if len(user.args) <= _FEW_OPERANDS:
            return [position for position, arg in enumerate(user.args) if arg is node]
        if user not in self._positions:
            self._positions[user] = defaultdict(list)
            for position, arg in enumerate(user.args):
                self._positions[user][arg].append(position)
        return self._positions[user][node]

    def exchange_operands(self, node: Node) -> None:
        """Of a commutative operation."""
        self._order = None
        node.is_shared = False
        node.args[:2] = node.args[1::-1]

    def release(self, pending: list[Node]) -> None:
        """Let those of `pending` that nothing uses die, and then their operands. It is used up."""
        while pending:
            node = pending.pop()
            if node.users or node.dead or node.op is OPAQUE or not node.args:
                continue
            node.dead = True
            for arg in node.args:
                users = arg.users
                users.pop(node, None)
                if not users:
                    pending.append(arg)

    def release_unused(self) -> None:
        self.release([node for node in self._made if not node.users])

    def dissolve(self) -> None:
        """End its life. Without their cycles the nodes are freed at once, and for far less."""
        for node in (*self._made, *self._parameters, *self.opaque):
            del node.users, node.args, node.replaced_by, node.site

    def nodes(self) -> list[Node]:
        """The live nodes but for the opaque ones, operands before their users."""
        if self._order is None:
            self._order = self._sorted()
        return self._order.copy()

    def _sorted(self) -> list[Node]:
        order: list[Node] = []
        seen = {*self.opaque, *self._parameters}
        # Each node whose operands are being visited, with the nodes that come after it.
        path: list[tuple[Node, Iterator[Node]]] = []
        rest: Iterator[Node] = chain.from_iterable(map(_ARGS, self.opaque))
        while True:
            for node in rest:
                if node not in seen:
                    seen.add(node)
                    if not seen.issuperset(node.args):
                        path.append((node, rest))
                        rest = iter(node.args)
                        break
                    order.append(node)
            else:
                if not path:
                    return order
                node, rest = path.pop()
                order.append(node)
