"""Conditions on a value's surroundings. They tell where a rule pays; no proof assumes them."""

from collections.abc import Container, Iterator, Sequence
from itertools import islice

from samebits.ir.types import Type
from samebits.ops import ir
from samebits.ops.op import CONSTANT, GATHER, LANE, Op
from samebits.rewrite.conditions import Bindings, Condition, describe
from samebits.rewrite.facts import of_constant
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.targets import Feature

_NEARBY = 32
"""How many users of a value are looked at, so that time stays linear."""
_MANY = 8
_MOVES = (LANE, GATHER, ir.fneg, ir.bitcast)
_EXTREMA = frozenset((*ir.MINIMA, *ir.MAXIMA))
_SATURATING = (ir.fadd, ir.fsub, ir.fmul, ir.fma)


def consumers(node: Node, past: Container[Op] = _MOVES) -> Iterator[Node]:
    """The users of a value, past the moves and negations that cost no instruction, if few."""
    pending, seen = [node], {node}
    while pending:
        for user in pending.pop().users:
            if user.op not in past or len(seen) > 4 * _NEARBY:
                yield user
            elif user not in seen:
                seen.add(user)
                pending.append(user)


class IsConstant(Condition):
    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return bound[self.subject].is_constant

    def __str__(self) -> str:
        return f"{describe(self.subject)} is a constant"


class MadeBy(Condition):
    ops: tuple[Op, ...]

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return bound[self.subject].op in self.ops

    def __str__(self) -> str:
        return f"{describe(self.subject)} comes from {' or '.join(op.name for op in self.ops)}"


class Feeds(Condition):
    """Some user of the value is one of these operations."""

    ops: tuple[Op, ...]

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return any(user.op in self.ops for user in consumers(bound[self.subject]))

    def __str__(self) -> str:
        return f"{describe(self.subject)} goes to {' or '.join(op.name for op in self.ops)}"


class Compares(Condition):
    """An i1 that comes from a compare of this type."""

    type: Type

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        return node.op.name.startswith("fcmp") and node.args[0].type is self.type

    def __str__(self) -> str:
        return f"{describe(self.subject)} compares {self.type}"


class CastFromInteger(Condition):
    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        node = node.args[0] if node.op is LANE else node
        is_kept_cast = node.op is OPAQUE and node.site.statement.opcode == "bitcast"
        return is_kept_cast or node.op is ir.bitcast

    def __str__(self) -> str:
        return f"{describe(self.subject)} comes from a bit cast"


class InOpenLoop(Condition):
    """In a loop of one block that says nothing of unrolling, which ptxas does once it is short."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        block = bound[self.subject].site.block
        return "!llvm.loop" not in block.statements[-1].text and block.label in block.successors()

    def __str__(self) -> str:
        return f"{describe(self.subject)} is in a loop that ptxas would then unroll"


class SharesDivisor(Condition):
    """One of many divisions by one variable in its block."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        divisor = node.args[1]
        users = [u for u in islice(divisor.users, _NEARBY) if u.site.block is node.site.block]
        divisions = sum(user.op is node.op and user.args[1] is divisor for user in users)
        return not divisor.is_constant and (divisions >= _MANY or _were_divisions(divisor))

    def __str__(self) -> str:
        return f"{describe(self.subject)} is one of many by its divisor"


def _were_divisions(divisor: Node) -> bool:
    """A rule has taken some already, and left a test of the divisor's size."""
    newest = islice(reversed(divisor.users), _NEARBY)
    return any(user.op is ir.fabs and user.history for user in newest)


def ends_unit_clamp(outer: Node) -> bool:
    if outer.op not in _EXTREMA or not (format := outer.type.format):
        return False
    inner = (arg for arg in outer.args if arg.op in _EXTREMA)
    operands = (arg for clamp in (outer, *inner) for arg in clamp.args)
    return {arg.value for arg in operands if arg.op is CONSTANT} == {0, format.one}


def is_in_unit_clamp(node: Node) -> bool:
    """Either step of it, or the sum or product before them, which ptxas makes one instruction."""
    inner = next(iter(node.users)) if node.op in _SATURATING and len(node.users) == 1 else node
    return inner.op in _EXTREMA and any(map(ends_unit_clamp, (inner, *islice(inner.users, 1))))


class ClampsToUnit(Condition):
    """The outer one of an f32 minimum and maximum at 0 and 1, which an instruction takes in."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return ends_unit_clamp(bound[self.subject])

    def __str__(self) -> str:
        return f"{describe(self.subject)} ends a clamp to [0, 1]"


def is_call(node: Node) -> bool:
    """An exact division or root that no rule took, for which ptxas calls a routine."""
    return node.op in (ir.fdiv, ir.sqrt) and "afn" not in node.flags


class MayBeApproximate(Condition):
    """The IR lets LLVM approximate the operation, which is cheaper than anything exact."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        by_reciprocal = node.op is ir.fdiv and "arcp" in node.flags and node.args[1].is_constant
        return by_reciprocal or any(flag == "afn" or flag[0] == "!" for flag in node.flags)

    def __str__(self) -> str:
        return f"{describe(self.subject)} may be approximate"


class InApproximateRsqrt(Condition):
    """A root that may be approximate and is divided by: LLVM has one instruction for the two."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        root = bound[self.subject]
        if root.op is not ir.sqrt or "afn" not in root.flags:
            return False
        users = consumers(root, _MOVES if root.site.is_vector else (*_MOVES, ir.fpext))
        return any(user.op is ir.fdiv and "arcp" in user.flags for user in islice(users, _NEARBY))

    def __str__(self) -> str:
        return f"{describe(self.subject)} may be part of an approximate reciprocal root"


class WidenedByLlvm(Condition):
    """A bf16 that LLVM holds in f32 lanes anyway, for an operation that the target lacks."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        if graph.target.has(Feature.BF16_FMA):
            return False
        node = bound[self.subject]
        users = {user.op for user in islice(node.users, _NEARBY)}
        is_computed = node.op.computes and node.op is not ir.bitcast
        return is_computed or not users <= {ir.fpext, ir.widen, LANE, OPAQUE}

    def __str__(self) -> str:
        return f"LLVM widens {describe(self.subject)} for another operation"


class OnlyFeeds(Condition):
    ops: tuple[Op, ...]
    past: tuple[Op, ...] = ()

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        users = consumers(bound[self.subject], (*_MOVES, *self.past) if self.past else _MOVES)
        return all(user.op in self.ops for user in islice(users, _NEARBY))

    def __str__(self) -> str:
        return f"{describe(self.subject)} goes only to {' or '.join(op.name for op in self.ops)}"


class InMixedSum(Condition):
    """A widening that the scalar sum after it takes in."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return graph.target.has(Feature.MIXED_PRECISION) and is_in_scalar_sum(bound[self.subject])

    def __str__(self) -> str:
        return f"{describe(self.subject)} is part of a sum"


def is_in_scalar_sum(wide: Node) -> bool:
    if wide.op is not ir.fpext or len(wide.users) != 1:
        return False
    (user,) = wide.users
    return user.op in (ir.fadd, ir.fsub) and not user.site.is_vector


class OnlyFactorOfMixedFma(Condition):
    """A widened variable that goes only to fmas whose factors are both widened or constant."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        users = islice(consumers(node), _NEARBY)
        return not node.is_constant and all(
            user.op is ir.fma and user.args[2] is not node and all(map(_is_narrow, user.args[:2]))
            for user in users
        )

    def __str__(self) -> str:
        return f"{describe(self.subject)} is needed for nothing else"


def _is_narrow(node: Node) -> bool:
    """A parameter does not count: ptxas copies it from its uniform register for each use."""
    node = node.args[0] if node.op is ir.fneg else node
    return node.op is CONSTANT or (node.op is ir.fpext and not _is_scalar_parameter(node.args[0]))


def _is_scalar_parameter(node: Node) -> bool:
    return node.op is OPAQUE and node.site.index < 0


class NarrowsFreely(Condition):
    """A narrowing that can move back through its operands until it cancels their widenings."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        return _narrows(node.args[0], node.type, (ir.MINIMA, ir.MAXIMA, (ir.fneg, ir.fabs)))

    def __str__(self) -> str:
        return f"{describe(self.subject)} cancels widenings"


def _narrows(node: Node, type: Type, passable: Sequence[tuple[Op, ...]]) -> bool:
    """No rule applies to its own work, so each family in `passable` is passed once on a path."""
    if node.op is CONSTANT or _is_widened(node, type):
        return True
    if len(node.users) > 1:
        return False
    if node.op in (ir.fadd, ir.fsub, ir.fmul, *ir.TO_INTEGRAL):
        return all(_is_widened(arg, type) for arg in node.args)
    rest = [family for family in passable if node.op not in family]
    return len(rest) < len(passable) and all(_narrows(arg, type, rest) for arg in node.args)


def _is_widened(node: Node, type: Type) -> bool:
    wide, narrow = node.type.format, type.format
    if node.op is CONSTANT and wide and narrow:
        return of_constant(wide, int(node.value)).fits(narrow)
    return node.op is ir.fpext and node.args[0].type is type


class OneOf(Condition):
    """Build it with `one_of`."""

    choices: tuple[Condition, ...]

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return any(choice.holds(graph, bound) for choice in self.choices)

    def __str__(self) -> str:
        return " or ".join(map(str, self.choices))


class Not(Condition):
    """Build it with `not_`."""

    opposite: Condition

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return not self.opposite.holds(graph, bound)

    def __str__(self) -> str:
        return f"it is not so that {self.opposite}"


def one_of(*choices: Condition) -> Condition:
    return OneOf(choices[0].subject, choices)


def not_(opposite: Condition) -> Condition:
    return Not(opposite.subject, opposite)
