"""Searches of the graph that the risks share."""

from collections.abc import Callable, Iterator
from operator import attrgetter

from samebits.formats import FloatClass
from samebits.ops import ir
from samebits.ops.op import GATHER, Expr, Op
from samebits.rewrite.conditions import Bindings, Condition
from samebits.rewrite.graph import Graph, Node
from samebits.rewrite.risks.idle import forms, kept_operands, may_be_constant, may_be_constant_in
from samebits.rewrite.risks.kinds import ARITHMETIC, CONVERSIONS, may_be
from samebits.targets import Isa

_FARTHEST = 64
"""How many values a search looks at, which keeps compile time linear."""
_FORMAT = attrgetter("type.format")
Test = Callable[[Graph, Node], bool]


class _Risk(Condition):
    test: Test

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return self.test(graph, bound[self.subject])

    def __str__(self) -> str:
        return (self.test.__doc__ or "").partition("\n")[0].rstrip(".").lower()


def at(subject: Expr, test: Test) -> Condition:
    """The condition that a test of this package holds for a matched value."""
    return _Risk(subject, test)


def reaches(
    graph: Graph,
    node: Node,
    wanted: Callable[[Node, Node], bool],
    through: tuple[Op, ...] | Callable[[Node], bool] = (),
) -> bool:
    """Whether `wanted(user, value)` holds anywhere on the way, through idle and other steps."""
    pending, seen = [node], {node}
    while pending:
        value = pending.pop()
        for user in value.users:
            if wanted(user, value) or len(seen) > _FARTHEST:
                return True
            passes = through(user) if callable(through) else user.op in through
            if user not in seen and (passes or _may_become(graph, user, value)):
                seen.add(user)
                pending.append(user)
    return False


def _may_become(graph: Graph, user: Node, value: Node) -> bool:
    if user.op in CONVERSIONS:
        return bool(kept_operands(graph, user)) or is_undone(graph, user)
    return user.op is GATHER or any(x.current() is value for x, _ in kept_operands(graph, user))


def is_undone(graph: Graph, node: Node) -> bool:
    """It is a widening, of which some user may take the operand in the end."""
    pending, seen = [node] * (node.op is ir.fpext), {node}
    while pending and len(seen) < _FARTHEST:
        for user in pending.pop().users:
            if user.op is ir.fptrunc and node in forms(graph, user.args[0], past=CONVERSIONS):
                return True
            if user not in seen and (user.op is ir.fpext or kept_operands(graph, user)):
                seen.add(user)
                pending.append(user)
    return False


def origins_of(node: Node, through: tuple[Op, ...]) -> Iterator[Node]:
    """The floats that a value may be, past some operations. Too many end the search early."""
    pending, seen = [node], {node}
    while pending:
        node = pending.pop()
        if node.op not in through or len(seen) > _FARTHEST:
            yield node
            continue
        sources = node.args[:1] if node.op is ir.copysign else node.args
        pending += (arg for arg in sources if arg.type.format and arg not in seen)
        seen.update(sources)


def parts_of(graph: Graph, node: Node, through: tuple[Op, ...]) -> set[Node]:
    """The floats that a value may be, and those that they are made of by some operations."""
    found: set[Node] = set()
    pending = [node]
    while pending and len(found) < _FARTHEST:
        for form in forms(graph, pending.pop()):
            if form.type.format and form not in found:
                found.add(form)
                if form.op in through:
                    pending += filter(_FORMAT, form.args)
    return found


def float_forms(graph: Graph, node: Node, *, past: tuple[Op, ...] = ()) -> Iterator[Node]:
    return (form for form in forms(graph, node, past=past) if form.type.format)


def may_signal(graph: Graph, node: Node) -> bool:
    """It may be a signaling NaN that no instruction has made quiet."""
    # A later rule may make integer steps of minimum and maximum, which pass a NaN on as it is.
    parts = parts_of(graph, node, (ir.minimum, ir.maximum))
    raw = (x for x in parts if x.op not in ARITHMETIC or x.op is ir.fpext)
    return any(may_be(graph, x, FloatClass.SIGNALING_NAN) for x in raw)


def may_fold(graph: Graph, node: Node) -> bool:
    """Whether LLVM may leave the operation out, and with it the flushing of its operands."""
    if kept_operands(graph, node) or may_be_constant(graph, node) or is_undone(graph, node):
        return node.op is not ir.canonicalize or may_be_constant(graph, node)
    operands = [arg for arg in node.args if arg.type.format]
    if node.op in CONVERSIONS:
        return any(form.op in CONVERSIONS for form in forms(graph, operands[0]))
    # AMD takes 0 - x for a negation, and a subnormal constant is folded as if it were kept.
    may_negate = node.op in (ir.fadd, ir.fsub) and graph.target.isa is Isa.AMDGCN
    telling = FloatClass.SUBNORMAL | FloatClass.ZERO * may_negate
    if any(may_be_constant_in(graph, x, telling) for x in operands):
        return True
    has_constant = len(operands) == 1 or any(may_be_constant(graph, x) for x in operands)
    return has_constant and any(
        _is_choice_of_constants(graph, x) and may_be(graph, x, FloatClass.SUBNORMAL)
        for x in operands
    )


def _is_choice_of_constants(graph: Graph, node: Node) -> bool:
    """LLVM works an operation with a constant out for each constant arm of a select."""
    for _ in range(_FARTHEST):
        if node.op is ir.select:
            arms = [arm for arm in node.args[1:] if may_be_constant(graph, arm)]
            has_subnormal = any(
                x.type.format and may_be(graph, x, FloatClass.SUBNORMAL) for x in arms
            )
            return len(arms) == 2 or has_subnormal
        variables = [arg for arg in node.args if not may_be_constant(graph, arg)]
        if not node.op.computes or len(variables) != 1:
            return False
        (node,) = variables
        if node.type.bits == 1:
            return True
    return True
