"""What follows if one value lies in an interval: bounds on its users, and whether any can tell.

An interval is the bits of its two ends. It holds no NaN, and both ends have one sign. Only
monotonic operations pass it on, so a result that is the same at both ends is the same between.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

from samebits.formats import F32, Environment, FloatClass, Flush, classify
from samebits.ir.types import Type
from samebits.ops import ir, nvvm
from samebits.ops.op import CONSTANT, Op
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import OPAQUE, Graph, Node

Interval = tuple[int, int]

_MOST_NODES = 48
"""How far a question is followed, so that time stays linear."""
_STEPS_OF_ERROR = 3
"""No approximation below lies more floats than this from the rounded result."""
_MONOTONIC = frozenset(
    (
        *(ir.fadd, ir.fsub, ir.fmul, ir.fma, ir.fneg, ir.fabs, ir.copysign, ir.fpext, ir.fptrunc),
        *(*ir.TO_INTEGRAL, *ir.MINIMA, *ir.MAXIMA, ir.fptosi, ir.fptoui, nvvm.size_plus),
        *(op for predicate, op in ir.fcmp.items() if predicate[1] in "gl"),
    )
)
_OBEYING = frozenset((ir.fadd, ir.fsub, ir.fmul, ir.fma, ir.fdiv, ir.fptrunc))
_APPROXIMATIONS: dict[Op, Callable[[float], float]] = {
    nvvm.ex2_approx_ftz: lambda x: 2.0**x if x < 1024 else math.inf,
    nvvm.rcp_approx: lambda x: 1 / x if x > 0 else math.nan,
}


class Supposition:
    """That `source` is somewhere in `interval`."""

    def __init__(self, graph: Graph, source: Node, interval: Interval) -> None:
        self._graph = graph
        self._source = source
        self._bounds: dict[Node, Interval | None] = {source: interval}

    def value_of(self, node: Node) -> int | None:
        """Its bits, if they are the same all over the interval."""
        bounds = self._bounds_of(node)
        return bounds[0] if bounds and bounds[0] == bounds[1] else None

    def is_unseen(self) -> bool:
        """Whether the function does the same, wherever in the interval the source is."""
        pending, varying = [self._source], {self._source}
        while pending:
            node = pending.pop()
            if len(node.users) + len(varying) > _MOST_NODES:
                return False
            for user in node.users:
                if user.op is OPAQUE:
                    return False
                if user not in varying and not self._ignores(user, node):
                    varying.add(user)
                    pending.append(user)
        return True

    def _ignores(self, user: Node, operand: Node) -> bool:
        if user.op is ir.select and (arm := self._chosen_arm(user)):
            return arm is not operand
        if operand.type.format is F32 and self._flushes_operands(user):
            bounds = self._bounds_of(operand)
            if bounds and not (bounds[0] | bounds[1]) & F32.infinity:
                return True
        # A zero whose sign is free is as free all over the interval.
        bounds = self._bounds_of(user) or (None if user.op is ir.copysign else self._derive(user))
        return bool(bounds and bounds[0] == bounds[1])

    def _flushes_operands(self, node: Node) -> bool:
        must_flush = self._graph.environment.mode(F32).input is Flush.PRESERVE_SIGN
        return nvvm.flushes_operands(node.op) or (must_flush and node.op in _OBEYING)

    def _chosen_arm(self, select: Node) -> Node | None:
        condition = self.value_of(select.args[0])
        is_plain = not any(self._graph.has_flag(select, flag) for flag in ("ninf", "nsz"))
        return select.args[2 - condition] if condition is not None and is_plain else None

    def _bounds_of(self, node: Node) -> Interval | None:
        if node.op is CONSTANT:
            return int(node.value), int(node.value)
        if node not in self._bounds and len(self._bounds) < 2 * _MOST_NODES:
            self._bounds[node] = None
            bounds = self._derive(node)
            if not (bounds and self._loses_sign(node, bounds)):
                self._bounds[node] = bounds
        return self._bounds.get(node)

    def _loses_sign(self, node: Node, bounds: Interval) -> bool:
        is_free = self._graph.has_flag(node, "nsz")
        return is_free and (node.op is ir.copysign or _reach(FloatClass.ZERO, (node.type, bounds)))

    def _derive(self, node: Node) -> Interval | None:
        op = node.op
        if op is ir.select:
            arm = self._chosen_arm(node)
            return self._bounds_of(arm) if arm else None
        if op is ir.bitcast:
            bits = self.value_of(node.args[0]) if not node.type.is_vector else None
            return None if bits is None else (bits, bits)
        if nvvm.GENERIC.get(op, op) not in _MONOTONIC and op not in _APPROXIMATIONS:
            return None
        if node.type.is_vector:
            return None
        operands = []
        for arg in node.args:
            if not (bounds := self._bounds_of(arg)):
                return None
            operands.append((arg.type, bounds))
        image = _image(op, node.type, tuple(operands), self._graph.environment)
        if image and self._graph.has_flag(node, "ninf"):
            return None if _reach(FloatClass.INFINITY, *operands, (node.type, image)) else image
        return image


def _reach(classes: int, *values: tuple[Type, Interval]) -> bool:
    return any(
        classify(type.format, end) & classes for type, ends in values for end in ends if type.format
    )


@lru_cache(maxsize=1024)
def _image(
    op: Op, type: Type, operands: Sequence[tuple[Type, Interval]], modes: Environment
) -> Interval | None:
    if sum(low != high for _, (low, high) in operands) > 1:
        return None
    if op in _APPROXIMATIONS:
        return _approximate_image(_APPROXIMATIONS[op], operands[0][1])
    first, last = (
        _at(op, type, [(given, bounds[end]) for given, bounds in operands], modes) for end in (0, 1)
    )
    if first is None or last is None or (type.format and (first ^ last) & type.format.sign_mask):
        return None
    return first, last


def _at(op: Op, type: Type, operands: list[tuple[Type, int]], modes: Environment) -> int | None:
    if op in ir.ORDERING_ZEROS and {bits for _, bits in operands} & {0, 1 << type.bits - 1}:
        return None
    if op is nvvm.size_plus:
        size = type, operands[0][1] & F32.magnitude_mask
        return fold(ir.fadd, type, [size, operands[1]], Environment())
    if op not in nvvm.GENERIC:
        return fold(op, type, operands, modes)
    if not nvvm.flushes_operands(op):
        return fold(nvvm.GENERIC[op], type, operands, Environment())
    flushed = [(given, _flushed(bits)) for given, bits in operands]
    result = fold(nvvm.GENERIC[op], type, flushed, Environment())
    # The manual leaves open whether a result is flushed before it is rounded.
    return None if result is None or 0 < result & F32.magnitude_mask <= F32.min_normal else result


def _flushed(bits: int) -> int:
    return bits if bits & F32.infinity else bits & F32.sign_mask


def _approximate_image(function: Callable[[float], float], bounds: Interval) -> Interval | None:
    """The function has no negative values, and the instruction flushes."""
    ends = [function(F32.to_float(_flushed(end))) for end in bounds]
    if any(map(math.isnan, ends)):
        return None
    low, high = sorted(map(F32.encode, ends))
    return _flushed(max(low - _STEPS_OF_ERROR, 0)), min(high + _STEPS_OF_ERROR, F32.infinity)
