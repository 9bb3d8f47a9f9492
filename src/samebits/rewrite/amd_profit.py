"""Profit conditions that know how AMD's processors keep their values. No proof assumes them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from samebits.formats import F16
from samebits.ops import ir
from samebits.ops.op import CONSTANT, GATHER, LANE, Op
from samebits.rewrite.conditions import Bindings, Condition, describe
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.rewrite.hazards import may_be_transcendental
from samebits.targets import Feature

_PER_THREAD = ("workitem.id", "mbcnt", "atomic", "cmpxchg", "addrspace(5)", " asm ")
_CANONICAL = frozenset(
    {ir.fadd, ir.fsub, ir.fmul, ir.fma, ir.fdiv, ir.fptrunc, ir.sitofp, ir.uitofp, ir.canonicalize}
    | {ir.sqrt, ir.exp2, ir.log2, ir.ldexp, *ir.TO_INTEGRAL, *ir.MINIMA, *ir.MAXIMA}
)
_MADE_IN_F32 = (ir.fadd, ir.fsub, ir.fmul, ir.fma, ir.fptrunc, ir.sitofp, ir.uitofp)
_MIXABLE = (ir.fadd, ir.fsub, ir.fmul, ir.fma, ir.fneg)
_varying: WeakKeyDictionary[Graph, set[int]] = WeakKeyDictionary()


def _varying_sites(graph: Graph) -> set[int]:
    """The statements of a kernel whose values hang on the thread, as far as data flow shows."""
    readers: dict[str, list[Node]] = defaultdict(list)
    for node in graph.opaque:
        for name in node.site.statement.uses():
            readers[name].append(node)
    pending = [n for n in graph.opaque if any(w in n.site.statement.text for w in _PER_THREAD)]
    seen = set(pending)
    while pending:
        node = pending.pop()
        named = readers.get(str(node.value), ()) if node.op is OPAQUE else ()
        new = {*node.users, *named} - seen
        seen |= new
        pending += new
    return {node.site.index for node in seen}


@dataclass(frozen=True)
class Uniform(Condition):
    """All threads compute the same, so LLVM may use the scalar unit, which our asm cannot."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        if not getattr(graph, "is_kernel", True):
            return False
        if graph not in _varying:
            _varying[graph] = _varying_sites(graph)
        node = bound[self.subject]
        while node.op is GATHER:
            node = node.args[0]
        return node.site.index not in _varying[graph]

    def __str__(self) -> str:
        return f"{describe(self.subject)} is the same in every thread"


@dataclass(frozen=True)
class Has(Condition):
    """Chooses between variants that are right on any processor."""

    feature: Feature
    wanted: bool = True

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return graph.target.has(self.feature) == self.wanted

    def __str__(self) -> str:
        return f"the target {'has' if self.wanted else 'lacks'} {self.feature.name.lower()}"


def _is_high_half(node: Node) -> bool:
    return node.op is LANE and int(node.value) % 2 == 1


def _share_a_register(low: Node, high: Node) -> bool:
    from_one = low.op is LANE and high.op is LANE and low.args == high.args
    return from_one and _is_high_half(high) and int(high.value) == int(low.value) + 1


@dataclass(frozen=True)
class Packed(Condition):
    """Two lanes that lie in one register, or that one instruction puts there for all pairs."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        if node.op is not GATHER or node.is_constant:
            return node.op not in (ir.fneg, ir.fabs) or not self.is_strict
        low, high = node.args
        return _share_a_register(low, high) or (low is high and not self.is_strict)

    is_strict: bool = False
    """Not even one instruction may be spent: no splat, and no sign change that was free."""

    def __str__(self) -> str:
        return f"the lanes of {describe(self.subject)} share a register"


@dataclass(frozen=True)
class Exchanged(Condition):
    """Two lanes that lie in one register, in the other order."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        return node.op is GATHER and _share_a_register(*reversed(node.args))

    def __str__(self) -> str:
        return f"the lanes of {describe(self.subject)} share a register in reverse"


@dataclass(frozen=True)
class Apart(Condition):
    """Two lanes, each in the low half of some register."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        if node.op is not GATHER or node.args[0] is node.args[1]:
            return False
        signs = (ir.fneg, ir.fabs)
        return not any(_is_high_half(n) or n.is_constant or n.op in signs for n in node.args)

    def __str__(self) -> str:
        return f"the lanes of {describe(self.subject)} have a register each"


def _pair_users(node: Node) -> Iterator[Node]:
    for user in node.users:
        yield from user.users if user.op is LANE else (user,)


@dataclass(frozen=True)
class WantedPacked(Condition):
    """Some user takes both lanes in one register, and in their order."""

    lane_by_lane: tuple[Op, ...] = ()
    """Operations that read each lane where it is."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        return any(self._takes_whole(user, node) for user in _pair_users(node))

    def _takes_whole(self, user: Node, node: Node) -> bool:
        if node in user.args:
            return user.op not in self.lane_by_lane
        pairs = zip(user.args[::2], user.args[1::2], strict=False)
        return user.op is GATHER and any(
            _share_a_register(low, high) and low.args[0] is node for low, high in pairs
        )

    def __str__(self) -> str:
        return f"{describe(self.subject)} is wanted in one register"


@dataclass(frozen=True)
class MayPair(Condition):
    """A scalar that pairing is likely to join with another."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        from_lanes = all(arg.op in (LANE, CONSTANT) for arg in node.args)
        return node.site.is_vector or from_lanes

    def __str__(self) -> str:
        return f"{describe(self.subject)} may be done on two lanes at once"


@dataclass(frozen=True)
class KnownQuiet(Condition):
    """LLVM sees that the value is no signaling NaN, and spends nothing to quiet it."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        # A min or max of what is not quiet may itself become inline assembly.
        sources = node.args if node.op in (ir.minnum, ir.maxnum) else [node]
        return all(source.is_constant or source.op in _CANONICAL for source in sources)

    def __str__(self) -> str:
        return f"{describe(self.subject)} comes from arithmetic"


@dataclass(frozen=True)
class MustWait(Condition):
    """Inline assembly that reads the value has to start with an `s_nop`."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        is_exposed = graph.target.has(Feature.FORWARDING_HAZARDS)
        return is_exposed and may_be_transcendental(bound[self.subject])

    def __str__(self) -> str:
        return f"reading {describe(self.subject)} costs a wait"


@dataclass(frozen=True)
class IsOne(Condition):
    """The constant 1 or -1."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node, format = bound[self.subject], self.subject.format
        return node.op is CONSTANT and int(node.value) & format.magnitude_mask == format.one

    def __str__(self) -> str:
        return f"{describe(self.subject)} is 1 or -1"


@dataclass(frozen=True)
class InF32(Condition):
    """A bf16 operation with one operand that is made in f32, and none that has to be widened."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        if node.op in (ir.minimum, ir.maximum) and not graph.target.has(Feature.MAXIMUM):
            return False
        varying = [arg for arg in node.args if not arg.is_constant]
        while len(varying) == 1 and varying[0].op in (*ir.MINIMA, *ir.MAXIMA):
            varying = [arg for arg in varying[0].args if not arg.is_constant]
        return len(varying) == 1 and varying[0].op in _MADE_IN_F32

    def __str__(self) -> str:
        return f"the operand of {describe(self.subject)} is at hand in f32"


@dataclass(frozen=True)
class WideningGoesAway(Condition):
    """Among the operands is a widened f16 that v_fma_mix_f32 can read for all its few users."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        # Two conversions and one packed instruction for each user cost as much as two mixes each.
        most_users = 1 if graph.target.has(Feature.PACKED_F32) else 2
        for operand in bound[self.subject].args:
            while operand.op is ir.fneg and len(operand.users) == 1:
                operand = operand.args[0]
            if operand.op is ir.fpext and operand.args[0].type.format == F16:
                users = operand.users
                if len(users) <= most_users and all(user.op in _MIXABLE for user in users):
                    return True
        return False

    def __str__(self) -> str:
        return f"{describe(self.subject)} is the last use of a widened f16"
