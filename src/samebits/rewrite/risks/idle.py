"""What LLVM may simplify a value to before it meets a faulty pattern: an operand, or a constant.

Every risk looks at values through this module, so that none has to foresee a fold by itself.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import repeat

from samebits.formats import FloatClass
from samebits.ops import ir, routines
from samebits.ops.op import CONSTANT, GATHER, LANE, UNDEFINED, Op
from samebits.rewrite.analysis import facts
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.rewrite.risks.kinds import ARITHMETIC, COMPARES, CONVERSIONS, EXTREMA, may_be

LONGEST_CHAIN = 16
"""Of steps that LLVM may drop. `passes.veiling` cuts longer ones."""
_MOST_FORMS = 3 * LONGEST_CHAIN  # keeps compile time linear


class Sign:
    """How a value may stand to one of its forms: bits of a mask."""

    SAME = 1
    OPPOSITE = 2
    SET = 4  # as by fabs


_EITHER = Sign.SAME | Sign.OPPOSITE
_NO_NUMBER = FloatClass.NAN | FloatClass.INFINITY
_BELOW_ZERO = FloatClass.NEGATIVE & ~FloatClass.NEGATIVE_ZERO
_Kept = Sequence[tuple[Node, int]]


class Outlook:
    """`kept` has the operands that a value may turn out to be."""

    __slots__ = ("is_constant", "kept")

    def __init__(self, kept: _Kept, is_constant: bool) -> None:
        self.kept = kept
        self.is_constant = is_constant


_STAYS, _CONSTANT = Outlook((), is_constant=False), Outlook((), is_constant=True)


def may_be_constant(graph: Graph, node: Node) -> bool:
    """LLVM may find that it is a constant."""
    return (node.outlook or _outlook(graph, node)).is_constant


def may_be_constant_in(graph: Graph, node: Node, classes: int) -> bool:
    return may_be_constant(graph, node) and may_be(graph, node, classes)


def may_be_number(graph: Graph, node: Node, number: float) -> bool:
    """Whether it may turn out to be this constant."""
    if not may_be_constant(graph, node):
        return False
    known = facts(graph, node)
    return known.low <= number <= known.high


def kept_operands(graph: Graph, node: Node) -> _Kept:
    return (node.outlook or _outlook(graph, node)).kept


def forms(graph: Graph, node: Node, *, past: Sequence[Op] = ()) -> dict[Node, int]:
    """The node, and each value that it may come down to; also the first operand of `past`."""
    found, pending = {node: Sign.SAME}, [node]
    while pending and len(found) < _MOST_FORMS:
        value = pending.pop()
        steps = kept_operands(graph, value)
        if value.op in past:
            steps = [*steps, (value.args[0], Sign.SAME)]
        if graph.twins and (twin := graph.twins.get(value.replaces or value)):
            steps = [*steps, (twin, Sign.SAME)]
        for operand, step in steps:
            operand, sign = operand.current(), _composed(found[value], step)
            if sign & ~found.get(operand, 0):
                found[operand] = found.get(operand, sign) | sign
                pending.append(operand)
    return found


def relation(graph: Graph, one: Node, other: Node) -> int:
    """How two values may stand to each other, if they may come down to the same."""
    if not (graph.twins or kept_operands(graph, one) or kept_operands(graph, other)):
        return Sign.SAME if one is other else 0
    theirs, sign = forms(graph, other), 0
    for form, ours in forms(graph, one).items():
        # Two lanes of one loaded vector are no kin.
        if form in theirs and not (form.op is OPAQUE and form.type.lanes > one.type.lanes):
            # Two that set the sign may set it alike.
            sign |= _composed(ours, theirs[form]) | (
                _EITHER if ours & theirs[form] & Sign.SET else 0
            )
    return sign


def _composed(first: int, second: int) -> int:
    swapped = (second & Sign.SAME) << 1 | (second & Sign.OPPOSITE) >> 1
    same = Sign.SAME if first & second & _EITHER else 0
    return (first | second) & Sign.SET | same | (Sign.OPPOSITE if first & swapped else 0)


def _outlook(graph: Graph, root: Node) -> Outlook:
    """Worked out once, like a value's facts: no rewrite makes an operand more likely to fold."""
    pending = [root]
    while root.outlook is None:
        node = pending[-1]
        constants = 0
        for arg in () if node.op is OPAQUE else node.args:
            if arg.outlook is None:
                pending.append(arg)
            elif arg.outlook.is_constant:
                constants += 1
        if pending[-1] is node:
            outlook = node.outlook or _SETTLED.get(node.op)
            pending.pop().outlook = outlook or _derive(graph, node, constants)
    return root.outlook


def _derive(graph: Graph, node: Node, constants: int) -> Outlook:
    """`constants` counts the operands that may be one."""
    op, args = node.op, node.args
    if op in _MOVES:
        sign = Sign.OPPOSITE if op is ir.fneg else Sign.SAME
        kept = [(arg, sign) for arg in args] if op is GATHER else [(args[0], sign)]
        return Outlook(kept, constants == len(args))
    if not constants and op in _NEED_CONSTANT and not _may_cancel(graph, node):
        return _STAYS
    kept = [*_KEEPS[op](graph, node)] if op in _KEEPS else []
    is_constant = (
        constants == len(args)
        or (bool(kept) and any(may_be_constant(graph, x) for x, _ in kept))
        or (constants > 0 and _is_absorbed(graph, node))
        or (op in _MAY_CANCEL and _cancels(graph, node, constants > 0))
    )
    return Outlook(kept, is_constant) if kept or is_constant else _STAYS


def _may_cancel(graph: Graph, node: Node) -> bool:
    return node.args[0] is node.args[1] or graph.has_flag(node, "nnan")


def _with_other(node: Node) -> list[tuple[Node, Node]]:
    """Each operand that may be left, with the one that must be neutral for that."""
    first, second = node.args[:2]
    return [(first, second), (second, first)] if node.op.mirror else [(first, second)]


def _is_absorbed(graph: Graph, node: Node) -> bool:
    """A constant operand decides the result."""
    if node.op in (ir.and_, ir.or_, ir.mul):
        absorbing = (1 << node.type.scalar.bits) - 1 if node.op is ir.or_ else 0
        return any(x.op is CONSTANT and x.value == absorbing for x in node.args)
    if node.op not in ARITHMETIC:
        return False
    classes = 0
    for x in node.args:
        if x.type.format and may_be_constant(graph, x):
            classes |= facts(graph, x).classes
    if node.op in (ir.fmul, ir.fdiv) and classes & FloatClass.ZERO:
        return bool(classes & FloatClass.NAN) or not may_be(graph, node, FloatClass.NAN)
    return bool(classes & (_NO_NUMBER if node.op in EXTREMA else FloatClass.NAN))


def _cancels(graph: Graph, node: Node, has_constant: bool) -> bool:
    op = node.op
    if op in COMPARES:
        return _may_be_decided(graph, node, has_constant)
    if op is ir.is_fpclass and node.args[1].op is CONSTANT:
        tested = int(node.args[1].value)
        return not (may_be(graph, node.args[0], tested) and may_be(graph, node.args[0], ~tested))
    if op in _INTEGER_ORDERS and has_constant:
        return _holds_alike_for_all(graph, node)
    if op in (ir.fadd, ir.fsub, ir.fdiv):
        # x + x is no constant.
        cancelling = ~Sign.SAME if op is ir.fadd else -1
        return graph.has_flag(node, "nnan") and bool(relation(graph, *node.args) & cancelling)
    if op is ir.fma and graph.has_flag(node, "nnan"):
        # With a factor of 1 or -1 it is a sum.
        return any(relation(graph, x, node.args[2]) for x, _ in _scaled(graph, node))
    return op in _CANCELLING_INTEGERS and node.args[0] is node.args[1]


def _holds_alike_for_all(graph: Graph, test: Node) -> bool:
    """An integer is compared with an end of its range, as in `x < 0` without a sign."""
    type = test.args[0].type
    top = 1 << type.bits - 1

    def outcome(end: int) -> int | None:
        operands = [(type, int(x.value) if x.op is CONSTANT else end) for x in test.args]
        return fold(test.op, test.type, operands, graph.environment)

    return not type.is_vector and len(set(map(outcome, (0, top - 1, top, 2 * top - 1)))) == 1


def _may_be_decided(graph: Graph, test: Node, has_constant: bool) -> bool:
    predicate = test.op.name.removeprefix("fcmp ")
    asks_for_nan = predicate in ("ord", "uno")
    is_repeated = bool(relation(graph, *test.args) & Sign.SAME)
    if not (has_constant or asks_for_nan or is_repeated):
        return False
    left, right = (facts(graph, x) for x in test.args)
    may_be_nan = bool(left.nan or right.nan) and not graph.has_flag(test, "nnan")
    if any(may_be_constant_in(graph, x, FloatClass.NAN) for x in test.args):
        return True
    if asks_for_nan:
        return not may_be_nan
    orders = {
        ("lt", "le", "ne"): left.low < right.high and not is_repeated,
        ("gt", "ge", "ne"): left.high > right.low and not is_repeated,
        ("eq", "le", "ge"): left.low <= right.high and right.low <= left.high,
    }
    outcomes = {predicate[1:] in true for true, is_possible in orders.items() if is_possible}
    return len(outcomes | ({predicate[0] == "u"} if may_be_nan else set())) < 2


def _signed(graph: Graph, node: Node) -> Iterator[tuple[Node, int]]:
    x, *sign = node.args
    if sign:
        is_known = may_be_constant(graph, sign[0]) or relation(graph, x, sign[0])
        yield x, Sign.SET | (_EITHER if is_known else 0)
    else:
        yield x, Sign.SET | (0 if may_be(graph, x, _BELOW_ZERO) else Sign.SAME)


def _selected(graph: Graph, node: Node) -> Iterator[tuple[Node, int]]:
    test, *arms = node.args
    # Where two values are equal, either will do.
    picks_equal = test.op in _EQUALITIES and all(
        any(_may_be_same(graph, arm, x) for x in test.args) for arm in arms
    )
    is_one_way = may_be_constant(graph, test) or any(arm.op is UNDEFINED for arm in arms)
    if picks_equal or is_one_way or relation(graph, *arms) & Sign.SAME:
        yield from ((arm, Sign.SAME) for arm in arms)


def _may_be_same(graph: Graph, one: Node, other: Node) -> bool:
    are_constant = may_be_constant(graph, one) and may_be_constant(graph, other)
    is_certain = one.op is CONSTANT and other.op is CONSTANT
    return (are_constant and not is_certain) or bool(relation(graph, one, other) & Sign.SAME)


def _adds_nothing(graph: Graph, node: Node, x: Node, zero: Node, neutral: int) -> bool:
    if not may_be_constant_in(graph, zero, FloatClass.ZERO):
        return False
    # With nsz, `x` may be -0 to us where LLVM knows that it is not.
    is_loose = graph.has_flag(node, "nsz") or "nsz" in x.flags
    is_any = is_loose or not may_be(graph, x, FloatClass.NEGATIVE_ZERO)
    return is_any or may_be(graph, zero, neutral)


def _summed(graph: Graph, node: Node) -> Iterator[tuple[Node, int]]:
    left, right = node.args
    is_sum = node.op is ir.fadd
    neutral = FloatClass.NEGATIVE_ZERO if is_sum else FloatClass.POSITIVE_ZERO
    if _adds_nothing(graph, node, left, right, neutral):
        yield left, Sign.SAME
    if _adds_nothing(graph, node, right, left, FloatClass.NEGATIVE_ZERO):
        yield right, Sign.SAME if is_sum else Sign.OPPOSITE


def _scaled(graph: Graph, node: Node) -> Iterator[tuple[Node, int]]:
    for x, factor in _with_other(node):
        if may_be_number(graph, factor, 1):
            yield x, Sign.SAME
        if may_be_number(graph, factor, -1):
            yield x, Sign.OPPOSITE


def _fused(graph: Graph, node: Node) -> Iterator[tuple[Node, int]]:
    left, right, addend = node.args
    if may_be_number(graph, addend, 0):
        yield from _scaled(graph, node)
    if may_be_number(graph, left, 0) or may_be_number(graph, right, 0):
        is_finite = not (may_be(graph, left, _NO_NUMBER) or may_be(graph, right, _NO_NUMBER))
        if is_finite or graph.has_flag(node, "nnan"):
            yield addend, Sign.SAME


def _limited(graph: Graph, node: Node) -> Iterator[tuple[Node, int]]:
    """max(x, -inf), max(x, x) and max(min(x, y), x)."""
    format = node.type.format
    assert format
    largest = format.to_float(format.max_finite)
    for x, other in _with_other(node):
        is_neutral = may_be_constant(graph, other) and (
            may_be(graph, other, FloatClass.NAN | FloatClass.INFINITY)
            or facts(graph, other).most == largest
        )
        inner = other.args if other.op in EXTREMA else []
        if is_neutral or relation(graph, x, other) & Sign.SAME:
            yield x, Sign.SAME
        elif any(relation(graph, x, each) & Sign.SAME for each in inner):
            yield (other if (node.op in ir.MINIMA) == (other.op in ir.MINIMA) else x), Sign.SAME


def _on_integers(graph: Graph, node: Node) -> Iterator[tuple[Node, int]]:
    """A neutral integer operand, or a mask on the sign bit."""
    for x, other in _with_other(node):
        if may_be_constant(graph, other):
            idle = _idle_integers(node.op, other.type.scalar.bits)
            if other.op is not CONSTANT:
                yield from zip(repeat(x), idle.values())
            elif other.value in idle:
                yield x, idle[other.value]


@cache
def _idle_integers(op: Op, width: int) -> dict[int | str, int]:
    """The operands with which `op` leaves the other operand, or changes only its sign."""
    top = 1 << width - 1
    neutral = {ir.and_: 2 * top - 1, ir.mul: 1, ir.powi: 1}.get(op, 0)
    masks = {
        ir.xor: (top, Sign.OPPOSITE),
        ir.or_: (top, Sign.SET | Sign.OPPOSITE),  # a negated fabs
        ir.and_: (top - 1, Sign.SET),
    }
    return dict([masks.get(op, (neutral, Sign.SAME)), (neutral, Sign.SAME)])


def _converted(graph: Graph, node: Node) -> Iterator[tuple[Node, int]]:
    """There and back again. Only a flag lets LLVM skip a narrowing."""
    is_loose = node.op is ir.fptrunc or not node.flags.isdisjoint(("contract", "afn", "reassoc"))
    passed = CONVERSIONS if node.flags else (ir.fpext,)
    for form, sign in forms(graph, node.args[0], past=passed).items() if is_loose else ():
        if form.type is node.type:
            yield form, sign


def _rounded(graph: Graph, node: Node) -> Iterator[tuple[Node, int]]:
    if any(form.op in _WHOLE for form in forms(graph, node.args[0])):
        yield node.args[0], Sign.SAME


_EQUALITIES = frozenset(
    (ir.icmp["eq"], ir.icmp["ne"], *(ir.fcmp[name] for name in ("oeq", "ueq", "one", "une")))
)
_WHOLE = (*ir.TO_INTEGRAL, ir.sitofp, ir.uitofp)
_INTEGER_ORDERS = frozenset(op for name, op in ir.icmp.items() if name not in ("eq", "ne"))
_CANCELLING_INTEGERS = frozenset((ir.sub, ir.xor, *ir.icmp.values()))
_MAY_CANCEL = frozenset(
    (*COMPARES, *_CANCELLING_INTEGERS, ir.is_fpclass, ir.fadd, ir.fsub, ir.fdiv, ir.fma)
)
_SETTLED = {CONSTANT: _CONSTANT, UNDEFINED: _CONSTANT, OPAQUE: _STAYS, routines.fence: _STAYS}
_WITH_INTEGER = (
    ir.and_,
    ir.or_,
    ir.xor,
    ir.add,
    ir.sub,
    ir.mul,
    ir.shl,
    ir.lshr,
    ir.ldexp,
    ir.powi,
)
_MOVES = frozenset((ir.fneg, ir.bitcast, ir.canonicalize, routines.freeze, LANE, GATHER))
_NEED_CONSTANT = frozenset((ir.fadd, ir.fsub, ir.fmul, ir.fdiv, ir.fma, *_WITH_INTEGER))
_KEEPS: dict[Op, Callable[[Graph, Node], Iterable[tuple[Node, int]]]] = {
    **dict.fromkeys((ir.fabs, ir.copysign), _signed),
    **dict.fromkeys((ir.fadd, ir.fsub), _summed),
    **dict.fromkeys((ir.fmul, ir.fdiv), _scaled),
    **dict.fromkeys(EXTREMA, _limited),
    **dict.fromkeys(_WITH_INTEGER, _on_integers),
    **dict.fromkeys(CONVERSIONS, _converted),
    **dict.fromkeys(ir.TO_INTEGRAL, _rounded),
    ir.select: _selected,
    ir.fma: _fused,
}
