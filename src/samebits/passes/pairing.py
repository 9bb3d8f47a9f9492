"""Join scalar operations two by two, where they shared a register before or the target gains.

Both lanes compute what they did before; only their place in the block may change.
"""

from bisect import bisect
from collections import defaultdict, deque
from collections.abc import Container
from functools import cache

from samebits.ir.types import BFLOAT, HALF, I1, Type, vector
from samebits.ops import ir
from samebits.ops.op import CONSTANT, GATHER, LANE, Op
from samebits.passes.costs import packed_operations
from samebits.rewrite.graph import OPAQUE, Graph, Kind, Node, kind_of
from samebits.rewrite.profit import is_call, is_in_scalar_sum, is_in_unit_clamp
from samebits.rewrite.regions import Regions
from samebits.targets import Feature, Target

Pair = tuple[Node, Node]
Packed = Container[tuple[Op, Type]]
"""The operations, with their lane types, that cost less on two lanes than twice on one."""


def pair_lanes(graph: Graph, packed: Packed) -> None:
    nodes = graph.nodes()
    plan = _Plan(graph, nodes)
    gainful = _drop_losing_pairs(plan.pairs, packed, graph.target)
    wholes: dict[Pair, Node] = {}
    for low, high in _in_possible_order(graph, nodes, plan.pairs):
        site = high.site if high.site.index > low.site.index else low.site
        operands: list[Node] = []
        for lanes in zip(low.args, high.args):  # noqa: B905  (the keyword is slow)
            if len(operands) in low.op.scalar_operands:
                operands.append(lanes[0])
            else:
                operands.append(wholes.get(lanes) or graph.gather(lanes, site))
        flags = low.flags and low.flags & high.flags
        both = graph.make(_paired(low.kind), operands, site, flags)
        if low.site is not high.site:
            graph.join_regions(low.site, high.site)
        if low.type.format and not both.users:
            both.is_shared = False
            both.replaces = graph.beside(both.type, [low, high])
        wholes[low, high] = both
        # A pair that only a rule can shorten leaves the text alone until that rule fires.
        if low in gainful and (low.op, low.type) in packed_operations(graph.target):
            graph.touched |= {low.site, high.site}
    # Users first, so that a lane which only other pairs read is dead before its turn.
    for (low, high), both in reversed(wholes.items()):
        if low.users:
            graph.replace(low, graph.lane(both, 0), touches=False)
        if high.users:
            graph.replace(high, graph.lane(both, 1), touches=False)


@cache
def _paired(kind: Kind) -> Kind:
    return kind_of(kind.op, vector(2, kind.type))


class _Plan:
    """Finds candidates: the input's own pairs, then back from vectors, then on from registers."""

    def __init__(self, graph: Graph, nodes: list[Node]) -> None:
        self._graph = graph
        self._is_ptx = graph.target.has(Feature.PTX)
        self._has_mixed_sums = graph.target.has(Feature.MIXED_PRECISION)
        self._calls = sorted(n.site.index for n in nodes if is_call(n)) if self._is_ptx else []
        self.pairs: dict[Node, Pair] = {}
        self._new: deque[Pair] = deque()
        for low, high in graph.natural_pairs:
            self._propose(low.current(), high.current())
        self._follow_operands()
        for node in nodes:
            if node.op is GATHER:
                for low, high in zip(node.args[::2], node.args[1::2], strict=False):
                    self._propose(low, high)
        self._follow_operands()
        self._follow_users(nodes)

    def _propose(self, low: Node, high: Node) -> None:
        op = low.op
        if low.kind is not high.kind or low is high or low.dead or high.dead or not op.computes:
            return
        if low in self.pairs or high in self.pairs or low.site.block is not high.site.block:
            return
        if low.type.is_vector or (op.constraints and op.takes_vectors):
            return
        for index, one in enumerate(low.args):
            other = high.args[index]
            if one.type is not other.type or one.type.is_vector:
                return
            if one is not other and index in op.scalar_operands:
                return
        if self._is_ptx and (
            self._is_folded_by_ptxas(low)
            or self._widens_two_registers(low, high)
            or self._straddles_call(low, high)
        ):
            return
        self.pairs[low] = self.pairs[high] = pair = low, high
        self._new.append(pair)

    def _is_folded_by_ptxas(self, node: Node) -> bool:
        """On a scalar it is part of the instruction before it or after it."""
        if node.site.is_vector:
            return False
        if node.type is HALF and is_in_unit_clamp(node):
            return True
        if node.op is ir.fneg and node.type is BFLOAT:
            return all(user.op is ir.fma and user not in self.pairs for user in node.users)
        return self._has_mixed_sums and any(map(is_in_scalar_sum, (node, *node.args)))

    def _straddles_call(self, low: Node, high: Node) -> bool:
        """A word that lives across a call costs ptxas a move."""
        if not self._calls or low.type.bits < 32:
            return False
        first, last = sorted((low.site.index, high.site.index))
        return bisect(self._calls, first) != bisect(self._calls, last)

    def _widens_two_registers(self, low: Node, high: Node) -> bool:
        """Such lanes are widened more cheaply with their own neighbours."""
        one, other = low.args[0], high.args[0]
        if low.op is not ir.fpext or one.op is not LANE or other.op is not LANE:
            return False
        return self._register_half(one)[0] != self._register_half(other)[0]

    def _follow_operands(self) -> None:
        while self._new:
            low, high = self._new.popleft()
            if low.op.mirror is low.op and low.site is not high.site:
                (a, b), (c, d) = low.args[:2], high.args[:2]
                if _likeness(a, d) + _likeness(b, c) > _likeness(a, c) + _likeness(b, d):
                    self._graph.exchange_operands(high)
            for index, one in enumerate(low.args):
                if one not in self.pairs:
                    self._propose(one, high.args[index])

    def _follow_users(self, nodes: list[Node]) -> None:
        """Pair equal operations on the two halves of the same registers."""
        waiting: dict[object, Node] = {}
        pending = nodes[::-1]
        while pending:
            node = pending.pop()
            if node in self.pairs or not node.op.computes:
                continue
            half, registers = None, []
            for arg in node.args:
                register, own_half = self._register_half(arg)
                registers.append(register)
                half = own_half if half is None else half
            if half is not None:
                key = node.kind, node.site.block, *registers
                if other := waiting.pop((key, 1 - half), None):
                    self._propose(*((other, node) if half else (node, other)))
                    # They were met before it had a partner.
                    pending += other.users if other in self.pairs else ()
                else:
                    waiting[key, half] = node

    def _register_half(self, node: Node) -> tuple[object, int | None]:
        if node.op is LANE:
            return (node.args[0], int(node.value) // 2), int(node.value) % 2
        if node in self.pairs:
            return self.pairs[node], self.pairs[node].index(node)
        return CONSTANT if node.op is CONSTANT else node, None


def _likeness(one: Node, other: Node) -> int:
    same_source = one is other or (one.op is LANE and one.args == other.args)
    return (one.op is other.op) + same_source


def _drop_losing_pairs(pairs: dict[Node, Pair], packed: Packed, target: Target) -> set[Node]:
    """Judge the pairs that the input did not have, cluster by cluster; give those that gain."""
    new = [pair for node, pair in pairs.items() if node is pair[0] and not node.site.is_vector]
    clusters: Regions[Pair] = Regions()
    for pair in new:
        for operand in pair[0].args:
            if operand in pairs and not operand.site.is_vector:
                clusters.join(pair, pairs[operand])
    gains: dict[Pair, int] = defaultdict(int)
    packings: set[Pair] = set()
    for pair in new:
        low, high = pair
        if _is_worth_a_pair(low, packed, target):
            needed = {
                (one, other)
                for one, other in zip(low.args, high.args, strict=True)
                if _needs_packing(one, other, pairs, packed)
            }
            saves_packing = low.type.bits == 16 and any(u.op is GATHER for u in low.users)
            gains[clusters.find(pair)] += 1 + saves_packing - sum(map(_price, needed - packings))
            packings |= needed
    for pair in new:
        if gains[clusters.find(pair)] <= 0:
            del pairs[pair[0]], pairs[pair[1]]
    return {low for low, _ in new if low in pairs}


def _is_worth_a_pair(node: Node, packed: Packed, target: Target) -> bool:
    if node.op is ir.fneg and node.type.bits == 32:
        return False
    if not target.has(Feature.PTX):
        return (node.op, node.type) in packed
    if node.type is I1 and node.args[0].type.format and node.args[0].type.bits == 16:
        return any(user.op is ir.select and user.site.is_vector for user in node.users)
    if node.op is ir.fptrunc and all(user.op in (GATHER, ir.bitcast) for user in node.users):
        return False  # ptxas packs these itself, and a new order would only move registers about
    return (node.op, node.type) in packed and not _is_predicated(node)


def _is_predicated(node: Node) -> bool:
    """An f32 step that is taken or skipped, for which a scalar needs no select."""
    user, *others = node.users or [node]
    is_arm = user.op is ir.select and any(arm in node.args for arm in user.args[1:])
    return node.type.bits == 32 and is_arm and not others


def _price(operands: Pair) -> int:
    """A sign change is free on a scalar operand, but takes its lane out of a pair and back."""
    return 1 + 2 * any(operand.op in (ir.fneg, ir.fabs) for operand in operands)


def _needs_packing(low: Node, high: Node, pairs: dict[Node, Pair], packed: Packed) -> bool:
    while low.op is ir.bitcast and high.op is ir.bitcast:
        low, high = low.args[0], high.args[0]
    if low is high or (low.op is CONSTANT and high.op is CONSTANT):
        return False
    if low.op is LANE and high.op is LANE:
        return low.args != high.args or int(low.value) // 2 != int(high.value) // 2
    if low.type.bits == 16:
        return high not in pairs.get(low, ()) or (low.op, low.type) not in packed
    # A wide result can be computed straight into its half of a register pair.
    return not (low.op.computes or high.op.computes)


def _in_possible_order(graph: Graph, nodes: list[Node], pairs: dict[Node, Pair]) -> list[Pair]:
    """The pairs, operands first, but for those in which one lane has to wait for the other."""
    if not pairs:
        return []
    users: dict[Node, list[Node]] = {node: [] for node in (*nodes, *graph.opaque)}
    missing: dict[Node, int] = {}
    previous: list[Node] = []
    for node in users:
        sources = node.args
        if node.op is OPAQUE:
            sources = previous + ([] if node.site.statement.opcode == "phi" else sources)
            previous = [node]
        count = 0
        for source in sources:
            if source in users:  # a parameter waits for nothing
                users[source].append(node)
                count += 1
        missing[node] = count

    order = []
    ready = [node for node, count in missing.items() if not count]
    halves: dict[Node, None] = {}
    while ready or halves:
        if ready:
            node = ready.pop()
            done: tuple[Node, ...] = pairs.get(node, (node,))
            if len(done) == 2:
                partner = done[done[0] is node]
                if partner not in halves:
                    halves[node] = None
                    continue
                del halves[partner]
                order.append(pairs[node])
        else:
            node = min(halves, key=lambda half: half.site.index)
            del halves[node]
            for lane in pairs[node]:
                del pairs[lane]
            done = (node,)
        for source in done:
            for user in users[source]:
                missing[user] -= 1
                if not missing[user]:
                    ready.append(user)
    return order
