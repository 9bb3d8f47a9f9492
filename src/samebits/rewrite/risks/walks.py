"""Searches of the graph that the risks share."""

from collections.abc import Callable, Iterator

from samebits.formats import Flush, Format
from samebits.ops import ir, routines
from samebits.ops.op import CONSTANT, GATHER, LANE, UNDEFINED, Expr, Op
from samebits.rewrite.analysis import facts
from samebits.rewrite.conditions import Bindings, Condition
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.targets import Feature, Target

Test = Callable[[Graph, Node], bool]
SUMS_AND_PRODUCTS = (ir.fadd, ir.fsub, ir.fmul, ir.fma)
EXTREMA = (*ir.MINIMA, *ir.MAXIMA)
COMPARES = tuple(ir.fcmp.values())
ARITHMETIC = frozenset(
    (
        *SUMS_AND_PRODUCTS,
        *EXTREMA,
        *ir.TO_INTEGRAL,
        ir.fdiv,
        ir.sqrt,
        ir.ldexp,
        ir.exp2,
        ir.fpext,
        ir.fptrunc,
    )
)
SIGN_MOVES = (ir.fneg, ir.fabs, ir.copysign)
MOVES = (*SIGN_MOVES, ir.select, LANE, GATHER, routines.fence)
_FOLDED = (*SIGN_MOVES, ir.select, LANE, GATHER, *ARITHMETIC)
MUST_FLUSH = (Flush.PRESERVE_SIGN, Flush.POSITIVE_ZERO)
_FARTHEST = 64
"""How many values a search looks at before it says yes, which keeps compile time linear."""


class _Risk(Condition):
    test: Test

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return self.test(graph, bound[self.subject])

    def __str__(self) -> str:
        return (self.test.__doc__ or "").partition("\n")[0].rstrip(".").lower()


def at(subject: Expr, test: Test) -> Condition:
    """The condition that a test of this module holds for a matched value."""
    return _Risk(subject, test)


def lacks_16_bit_registers(target: Target) -> bool:
    """There LLVM holds f16 and bf16 as f32."""
    return target.has(Feature.AMDGCN) and not target.has(Feature.F16_MATH)


def may_be(graph: Graph, node: Node, classes: int) -> bool:
    return bool(facts(graph, node).classes & classes)


def operand_format(node: Node) -> Format:
    """That of the operands."""
    format = node.args[node.op is ir.select].type.format
    assert format
    return format


def reaches(
    node: Node,
    through: tuple[Op, ...] | Callable[[Node], bool],
    wanted: Callable[[Node, Node], bool],
) -> bool:
    """Whether `wanted(user, value)` holds anywhere on the way through some operations."""
    pending, seen = [node], {node}
    while pending:
        value = pending.pop()
        for user in value.users:
            if wanted(user, value) or len(seen) > _FARTHEST:
                return True
            if user not in seen and (through(user) if callable(through) else user.op in through):
                seen.add(user)
                pending.append(user)
    return False


def origins_of(node: Node, through: tuple[Op, ...]) -> Iterator[Node]:
    """The floats that a value may be, past some operations. Too many end the search early."""
    pending, seen = [node], {node}
    while pending:
        node = pending.pop()
        if node.op not in through or _cancels(node) or len(seen) > _FARTHEST:
            yield node
            continue
        sources = node.args[:1] if node.op is ir.copysign else node.args
        pending += (arg for arg in sources if arg.type.format and arg not in seen)
        seen.update(sources)


def _cancels(node: Node) -> bool:
    """With no NaN about, `x - x` and `x / x` are constants."""
    return node.op in (ir.fsub, ir.fdiv) and node.args[0] is node.args[1] and "nnan" in node.flags


def past_repeats(node: Node) -> Node:
    """`select(c, x, x)` and `copysign(x, x)` are `x`."""
    while node.op in (ir.select, ir.copysign) and node.args[-1] is node.args[-2]:
        node = node.args[-1]
    return node


def past_signs(node: Node) -> Node:
    while (node := past_repeats(node)).op in SIGN_MOVES:
        node = node.args[0]
    return node


def is_foldable(node: Node) -> bool:
    """Whether it may turn out to be a constant."""
    return all(map(_is_constant, origins_of(node, _FOLDED)))


def _is_constant(node: Node) -> bool:
    statement = node.site.statement
    if node.op is OPAQUE and statement.opcode == "freeze":
        operands = (origin for arg in node.args for origin in origins_of(arg, _FOLDED))
        is_known = len(statement.uses()) == len(node.args)
        return is_known and all(origin.op in (CONSTANT, UNDEFINED) for origin in operands)
    return node.op in (CONSTANT, UNDEFINED) or _cancels(node)


def constant_size(node: Node) -> int | None:
    format = node.type.format
    return int(node.value) & format.magnitude_mask if format and node.op is CONSTANT else None


def may_fold(graph: Graph, node: Node) -> bool:
    """Whether LLVM may find that the operation gives one of its operands, or a constant."""
    op, operands, format = node.op, [past_signs(arg) for arg in node.args], operand_format(node)
    if op is ir.fptrunc or op is ir.fpext:

        def passes(user: Node) -> bool:
            is_basic = user.op in (*SUMS_AND_PRODUCTS, ir.fdiv)
            return user.op in MOVES or (is_basic and may_fold(graph, user))

        is_undone = op is ir.fpext and reaches(node, passes, lambda user, _: user.op is ir.fptrunc)
        return is_undone or operands[0].op in (ir.fpext, ir.fptrunc) or is_foldable(node)
    if op is ir.ldexp and operands[1].op is CONSTANT and not operands[1].value:
        return True
    sizes = list(map(constant_size, operands))
    if any(size and size < format.min_normal for size in sizes):
        return True
    if any(x.type.format and x.op is not CONSTANT and is_foldable(x) for x in operands):
        return True
    if op in EXTREMA:
        # max(x, x), max(min(x, y), x) and max(x, -inf)
        inner = [past_signs(arg) for x in operands if x.op in EXTREMA for arg in x.args]
        variables = [x for x in (*operands, *inner) if x.op is not CONSTANT]
        repeats = len(set(variables)) < len(variables)
        return repeats or any(size and size >= format.max_finite for size in sizes)
    if op in (ir.fadd, ir.fsub):
        return 0 in sizes or (
            graph.has_flag(node, "nnan")
            and any(
                x.op in (ir.fsub, ir.fmul) and 0 in map(constant_size, x.args) for x in operands
            )
        )
    if op is ir.fma:
        return 0 in sizes[:2] or (sizes[2] == 0 and format.one in sizes[:2])
    return (op is ir.fmul and format.one in sizes) or (op is ir.fdiv and sizes[1] == format.one)
