"""Profit conditions on where two lanes lie in AMD's registers. No proof assumes them."""

from collections import Counter
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from samebits.formats import F16
from samebits.ir.body import Block
from samebits.ops import amdgcn, ir
from samebits.ops.op import GATHER, LANE, Op
from samebits.patterns import regex
from samebits.rewrite.conditions import Bindings, Condition, describe
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.rewrite.hazards import may_be_transcendental
from samebits.rewrite.profit import consumers
from samebits.targets import Feature

_SHORT_ALIGNMENT = regex(r"align [12]\b")
_NEVER_PACKED = frozenset(
    {ir.fdiv, ir.sqrt, ir.exp2, ir.log2, ir.ldexp, ir.select, *ir.TO_INTEGRAL, *ir.fcmp.values()}
    | {ir.fpext, ir.fptosi, ir.fptoui, ir.sitofp, ir.uitofp}
    | {amdgcn.rcp, amdgcn.rsq, amdgcn.sqrt, amdgcn.exp2, amdgcn.log, amdgcn.div_fixup}
    | {amdgcn.sin, amdgcn.cos, amdgcn.fract, amdgcn.frexp_mant}
)
_PACKED_FROM_GFX9 = frozenset(
    {ir.fadd, ir.fsub, ir.fmul, ir.fma, ir.fneg, ir.fabs, ir.copysign, ir.canonicalize}
    | {*ir.MINIMA, *ir.MAXIMA}
)
_pair_counts: WeakKeyDictionary[Graph, Counter[tuple[Op, Block]]] = WeakKeyDictionary()
_widest: WeakKeyDictionary[Graph, int] = WeakKeyDictionary()


def _goes_lane_by_lane(graph: Graph, op: Op) -> bool:
    """Whether the target has only a scalar instruction for this operation on f16."""
    if op is ir.fptrunc:
        return not graph.target.has(Feature.CVT_PACKED)
    lacks_packed = not graph.target.has(Feature.PACKED_F16)
    is_scalar = op in _NEVER_PACKED or op.name.startswith("scalar ")
    return is_scalar or (lacks_packed and op in _PACKED_FROM_GFX9)


def _is_high_half(node: Node) -> bool:
    return node.op is LANE and int(node.value) % 2 == 1


def _share_a_register(low: Node, high: Node) -> bool:
    from_one = low.op is LANE and high.op is LANE and low.args == high.args
    return from_one and _is_high_half(high) and int(high.value) == int(low.value) + 1


class Packed(Condition):
    """Two lanes that lie in one register, or that one instruction puts there for all pairs."""

    is_strict: bool = False
    """Not even one instruction may be spent: no splat, and no sign change that was free."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        if node.op is ir.bitcast and node.args[0].type.count == 2:
            node = node.args[0]
        if node.op is not GATHER or node.is_constant:
            return node.op not in (ir.fneg, ir.fabs) or not self.is_strict
        low, high = node.args
        return _share_a_register(low, high) or (low is high and not self.is_strict)

    def __str__(self) -> str:
        return f"the lanes of {describe(self.subject)} share a register"


class Exchanged(Condition):
    """Two lanes that lie in one register, in the other order."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        return node.op is GATHER and _share_a_register(*reversed(node.args))

    def __str__(self) -> str:
        return f"the lanes of {describe(self.subject)} share a register in reverse"


class Apart(Condition):
    """Two lanes, each in the low half of some register."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        if node.op is not GATHER:
            return _goes_lane_by_lane(graph, node.op) and node.op not in (ir.fneg, ir.fabs)
        if node.args[0] is node.args[1]:
            return False
        signs = (ir.fneg, ir.fabs)
        return not any(_is_high_half(n) or n.is_constant or n.op in signs for n in node.args)

    def __str__(self) -> str:
        return f"the lanes of {describe(self.subject)} have a register each"


def _is_at_hand(graph: Graph, node: Node) -> bool:
    """Two lanes in one register, or from steps that a later rule makes write them there."""
    if node.op is ir.bitcast and node.args[0].type.count == 2:
        node = node.args[0]
    if node.op is GATHER:
        low, high = node.args
        return node.is_constant or low is high or _share_a_register(low, high)
    in_place = node.op in (ir.fptrunc, ir.select) or graph.target.has(Feature.TRUE16)
    return in_place or not _goes_lane_by_lane(graph, node.op)


class FewPackings(Condition):
    """A select on a compare, of whose operands at most one is yet to be packed."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        test, *arms = bound[self.subject].args
        apart = sum(not _is_at_hand(graph, operand) for operand in {*test.args, *arms})
        return apart <= (not graph.target.has(Feature.TRUE16))

    def __str__(self) -> str:
        return f"the operands of {describe(self.subject)} need little packing"


def _pair_users(node: Node) -> Iterator[Node]:
    for user in node.users:
        yield from user.users if user.op is LANE else (user,)


class WantedPacked(Condition):
    """Some user takes both lanes in one register."""

    exchanged: bool = False

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        return any(self._takes_whole(graph, user, node) for user in _pair_users(node))

    def _takes_whole(self, graph: Graph, user: Node, node: Node) -> bool:
        if user not in node.users:
            lanes = (lane for lane in node.users if lane.op is LANE and user.op is GATHER)
            return any(
                position % 2 == self.exchanged
                and position ^ 1 < len(user.args)
                and _share_a_register(low, user.args[position ^ 1])
                for low in lanes
                for position in graph.positions(user, low)
            )
        if self.exchanged:
            return False
        if user.op is OPAQUE and _SHORT_ALIGNMENT.search(user.site.statement.text):
            # LLVM merges such a store with its neighbours, in other pairs.
            return node.type.bits < 32
        if node.type.format != F16:
            return user.op not in (ir.zext, ir.sext, ir.widen, ir.fpext)
        # LLVM folds a sign into its pack, and would quiet our result for a min or max.
        spoils = user.op in (ir.fneg, ir.fabs, ir.canonicalize, *ir.MINIMA, *ir.MAXIMA)
        return not spoils and not _goes_lane_by_lane(graph, user.op)

    def __str__(self) -> str:
        return f"{describe(self.subject)} is wanted in one register"


class MustWait(Condition):
    """Inline assembly that reads the value has to start with an `s_nop`."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        is_exposed = graph.target.has(Feature.FORWARDING_HAZARDS)
        return is_exposed and may_be_transcendental(bound[self.subject])

    def __str__(self) -> str:
        return f"reading {describe(self.subject)} costs a wait"


class Returned(Condition):
    """The value leaves in the registers that a function's arguments came in."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        users = consumers(bound[self.subject])
        return any(u.op is OPAQUE and u.site.statement.opcode == "ret" for u in users)

    def __str__(self) -> str:
        return f"{describe(self.subject)} is returned"


class Lone(Condition):
    """A pair with no others beside it to fill the wait state after a write of half a register."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        if not graph.target.has(Feature.FORWARDING_HAZARDS):
            return False
        if graph not in _pair_counts:
            pairs = (node for node in graph.nodes() if node.type.count == 2)
            _pair_counts[graph] = Counter((node.op, node.site.block) for node in pairs)
        node = bound[self.subject]
        return _pair_counts[graph][node.op, node.site.block] == 1

    def __str__(self) -> str:
        return f"{describe(self.subject)} is a lone pair"


class AmongManyLanes(Condition):
    """The function moves vectors so wide that other pairs fill the waits of a packed chain."""

    least: int = 2

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        if graph not in _widest:
            values = (value for node in graph.opaque for value in (node, *node.args))
            _widest[graph] = max(value.type.count for value in values)
        return _widest[graph] >= max(self.least, 4 * graph.target.has(Feature.FORWARDING_HAZARDS))

    def __str__(self) -> str:
        return f"{describe(self.subject)} is one of many lanes"


class LastUse(Condition):
    """The value has one user, which may overwrite it."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        lanes = node.args if node.op is GATHER else ()
        return all(len(value.users) == 1 for value in (node, *lanes))

    def __str__(self) -> str:
        return f"{describe(self.subject)} has no other use"
