"""The bits that a value has in a few imagined runs, each with other inputs.

What differs between two runs is no constant, and two values that differ in one run are not the
same, however clever LLVM is. A float that arithmetic makes counts as one more input.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat

from samebits.errors import SamebitsError
from samebits.ir.types import I64, Kind, Type
from samebits.ir.values import Aggregate, Constant, Expression, Global, Instruction, Local, Value
from samebits.ops import ir, routines
from samebits.ops.op import CONSTANT, GATHER, LANE, UNDEFINED, Op
from samebits.passes.veiling import compares
from samebits.passes.veiling.columns import (
    RUNS,
    WIDEST,
    Column,
    Sampled,
    cut,
    input_column,
    is_constant,
    joined,
    lane_of,
    signed,
    unused_lane,
    width_of,
)
from samebits.passes.veiling.control import Given
from samebits.passes.veiling.steps import Step
from samebits.passes.veiling.values import Values
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import OPAQUE, Node
from samebits.rewrite.risks.idle import Sign, kept_operands, may_be_constant

_DEEPEST = 40
"""Further back, a value counts as an input. LLVM looks six steps back."""
_EQUALITIES = {(ir.icmp["eq"], 1), (ir.icmp["ne"], 0)}
_QUICK: dict[Op, Callable[[int, int], int]] = {
    ir.add: operator.add,
    ir.sub: operator.sub,
    ir.mul: operator.mul,
    ir.and_: operator.and_,
    ir.or_: operator.or_,
    ir.xor: operator.xor,
    ir.umin: min,
    ir.umax: max,
}
_SHIFTS = {ir.shl: operator.lshift, ir.lshr: operator.rshift, ir.ashr: operator.rshift}
_COPIES = frozenset((ir.bitcast, ir.zext, ir.trunc, routines.freeze))
_FOLDED = frozenset((ir.select, ir.fneg, ir.fabs, ir.copysign))
_CASTS = frozenset(("bitcast", "addrspacecast", "ptrtoint", "ptrtoaddr", "inttoptr", "freeze"))


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b or 1) * (1 if (a < 0) == (b < 0) else -1)


_DIVISIONS: dict[str, Callable[[int, int], int]] = {
    **dict.fromkeys(("udiv", "sdiv"), _quotient),
    **dict.fromkeys(("urem", "srem"), lambda a, b: a - _quotient(a, b) * (b or 1)),
}


class Samples:
    """For the blocks in which `givens` hold."""

    def __init__(self, values: Values, givens: Sequence[Given]) -> None:
        self.values = values
        self.givens = givens
        self.floats: set[tuple[int, Column]] = set()
        """The floats whose bits were taken, and their sizes, each with its width."""
        self._columns: dict[int, Sampled] = {}
        self._equals: dict[int, Node] = {}
        self._depth = 0
        for value, bits in givens:
            self._columns[values.number(value)] = (bits,) * RUNS
            if (value.op, bits) in _EQUALITIES:
                # LLVM puts the older value for the younger.
                older, younger = sorted(value.args, key=lambda arg: arg.site.index)
                older, younger = (younger, older) if younger.op is CONSTANT else (older, younger)
                self._equals[values.number(younger)] = older

    def of(self, node: Node) -> Sampled:
        if node.op is CONSTANT and not node.type.is_vector:
            return (int(node.value),) * RUNS
        return self._remembered(self.values.number(node), node.type, self._of_node, node)

    def of_operand(self, value: Value) -> Sampled:
        if isinstance(value, Local):
            if site := self.values.lifted.get(value.name):
                if not value.type.is_vector:
                    return self.of(site.lanes[0])
                return joined(list(map(self._of_lane, site.lanes)), value.type.scalar.bits)
            number = self.values.number_of_name(value.name)
            return self._remembered(number, value.type, self._of_name, value.name, value.type)
        if isinstance(value, Global):
            return self.of_global(value.name)
        if isinstance(value, Constant):
            return (value.bits,) * RUNS
        if isinstance(value, Aggregate) and value.type.is_vector:
            width = width_of(value.type.scalar)
            return joined([self.of_operand(x) or unused_lane(width) for x in value.elements], width)
        if isinstance(value, Expression):
            return self._of_instruction(value.instruction, value.instruction.operands)
        return None

    def _of_lane(self, node: Node) -> Sampled:
        return unused_lane(node.type.bits) if node.op is UNDEFINED else self.of(node)

    def of_global(self, name: str) -> Column:
        return input_column(self.values.number_of_name(name), I64.bits)

    def is_known_float(self, node: Node) -> bool:
        """Whether these bits may be a constant, or x, -x, |x| or -|x| of an earlier float."""
        column, width = self.of(node), node.type.bits
        if column is None or is_constant(column):
            return True
        negated = tuple(bits ^ 1 << width - 1 for bits in column)
        return (width, column) in self.floats or (width, negated) in self.floats

    def _remembered(
        self, number: int, type: Type, compute: Callable[..., Sampled], *arguments: object
    ) -> Sampled:
        if number not in self._columns:
            # It is an input while it is worked out, for the sake of loops.
            self._columns[number] = input_column(number, width_of(type))
            if self._depth < _DEEPEST:
                self._depth += 1
                equal = self._equals.get(number)
                self._columns[number] = self.of(equal) if equal else compute(*arguments)
                self._depth -= 1
        return self._columns[number]

    def _input(self, node: Node) -> Column:
        return input_column(self.values.number(node), width_of(node.type))

    def _note_floats(self, column: Sampled, type: Type) -> None:
        width = type.scalar.bits
        if column and type.format:
            for index in range(width_of(type) // width):
                lane = cut(lane_of(column, index, width), width)
                self.floats |= {(width, lane), (width, cut(lane, width - 1))}

    def _of_node(self, node: Node) -> Sampled:
        op, args, width = node.op, node.args, node.type.bits
        if op is OPAQUE:
            return self._of_name(str(node.value), node.type)
        if op is UNDEFINED:
            return None
        if op is CONSTANT or op is GATHER:
            lanes = (
                map(self._of_lane, args) if args else [(int(node.value),) * RUNS] * node.type.lanes
            )
            return joined(list(lanes), node.type.scalar.bits)
        if op in compares.COMPARES:
            return self._of_compare(node)
        if args[0].type.format and not (op in _FOLDED or op in _COPIES or op is LANE):
            return self._of_arithmetic(node)
        columns = [column for arg in args if (column := self.of(arg))]
        if len(columns) < len(args):
            return None
        if op in _COPIES:
            self._note_floats(columns[0], args[0].type)
            return cut(columns[0], width)
        if op is LANE:
            is_sampled = (int(node.value) + 1) * width <= WIDEST
            return (
                cut(lane_of(columns[0], int(node.value), width), width)
                if is_sampled
                else self._input(node)
            )
        return self._of_operation(node, columns)

    def _of_arithmetic(self, node: Node) -> Sampled:
        graph = self.values.graph
        if may_be_constant(graph, node):
            return None
        if not (kept := kept_operands(graph, node)):
            return self._input(node)
        is_plain = len(kept) == 1 and kept[0][1] == Sign.SAME
        return self.of(kept[0][0]) if is_plain else None

    def _of_operation(self, node: Node, columns: list[Column]) -> Sampled:
        op, width, first = node.op, node.type.bits, columns[0]
        if op in _QUICK:
            return self._unless_by_luck(node, cut(map(_QUICK[op], *columns), width), columns)
        if op in _SHIFTS:
            shifted = signed(first, width) if op is ir.ashr else first
            return cut(map(_SHIFTS[op], shifted, (n % width for n in columns[1])), width)
        if op is routines.leading_zeros:
            return tuple(width - bits.bit_length() for bits in first)
        if op is ir.sext:
            return cut(signed(first, node.args[0].type.bits), width)
        if op in (ir.smin, ir.smax):
            pick = min if op is ir.smin else max
            return cut(map(pick, *(signed(column, width) for column in columns)), width)
        if op is ir.select:
            column = tuple(a if test else b for test, a, b in zip(*columns, strict=True))
            return self._unless_by_luck(node, column, columns)
        if op in _FOLDED:
            modes = self.values.graph.environment
            runs = ([(node.type, bits) for bits in run] for run in zip(*columns, strict=True))
            return tuple(fold(op, node.type, run, modes) or 0 for run in runs)
        return None if all(map(is_constant, columns)) else self._input(node)

    def _unless_by_luck(self, node: Node, column: Column, operands: list[Column]) -> Column:
        is_luck = (
            node.type.bits == 1 and is_constant(column) and self._are_unrelated(node, operands)
        )
        return self._input(node) if is_luck else column

    def _are_unrelated(self, logic: Node, columns: list[Column]) -> bool:
        """Two conditions that both vary, and only happened not to hold together."""
        varying = [(x, c) for x, c in zip(logic.args, columns, strict=True) if not is_constant(c)]
        if len(varying) < 2:
            return False
        (one, ours), (other, theirs) = varying[:2]
        if one.op in compares.COMPARES and other.op in compares.COMPARES:
            return all(self._implied(one, Given(other, truth)) is None for truth in (0, 1))
        return not is_constant(tuple(map(operator.xor, ours, theirs)))

    def _implied(self, test: Node, given: Given) -> int | None:
        number, (other, truth) = self.values.number, given
        is_kin = other.op in compares.COMPARES and other.args[0].type is test.args[0].type
        if is_kin and compares.subjects(test, number) == compares.subjects(other, number):
            return compares.implied(test, other, truth, number)
        return None

    def _of_compare(self, test: Node) -> Sampled:
        for given in self.givens:
            if (outcome := self._implied(test, given)) is not None:
                return (outcome,) * RUNS
        if test.op not in compares.INTEGER_COMPARES:
            return None if may_be_constant(self.values.graph, test) else self._input(test)
        left, right = map(self.of, test.args)
        if left is None or right is None:
            return None
        column = compares.outcomes(test.op, test.args[0].type.bits, left, right)
        is_luck = is_constant(column) and compares.has_rare_outcome(test, left, right)
        return self._input(test) if is_luck else column

    def _of_name(self, name: str, type: Type) -> Sampled:
        values = self.values
        if name in values.traced:
            return None
        column = input_column(values.number_of_name(name), width_of(type))
        if bounds := values.range_of(name):
            (low, count), width = bounds, width_of(type)
            return cut([low + bits % count for bits in signed(column, width)], width)
        if (step := values.step(name)) is None:
            return column
        opcode = step.parsed.opcode
        if opcode == "phi":
            return column if type.format else self._of_phi(name, step, column)
        if opcode in _CASTS or opcode in _DIVISIONS or opcode == "getelementptr":
            return self._of_instruction(step.parsed, step.operands)
        if (source := values.source(step)) is not None:
            self._note_floats(found := self.of_operand(source), source.type)
            return found
        is_function = step.operands and values.is_function(step)
        is_known = is_function and all(is_constant(self.of_operand(x)) for x in step.operands)
        return None if is_known else column

    def _of_instruction(self, parsed: Instruction, operands: Sequence[Value]) -> Sampled:
        columns = [column for value in operands if (column := self.of_operand(value))]
        opcode, width = parsed.opcode, width_of(parsed.type)
        if len(columns) < len(operands):
            return None
        if opcode in _CASTS:
            self._note_floats(columns[0], operands[0].type)
            return cut(columns[0], width)
        if parsed.type.is_vector:
            return cut(map(hash, zip(*columns, strict=True)), width)
        if opcode in _DIVISIONS:
            a, b = (signed(c, width) if opcode[0] == "s" else c for c in columns)
            return cut(map(_DIVISIONS[opcode], a, b), width)
        try:
            return self._address(parsed, operands, columns) if parsed.element else None
        except SamebitsError:
            return None

    def _address(
        self, parsed: Instruction, operands: Sequence[Value], columns: list[Column]
    ) -> Column:
        layout, type = self.values.layout, parsed.element
        address: Iterator[int] = iter(columns[0])
        for position, index in enumerate(columns[1:], 1):
            assert type
            if position > 1 and not layout.element(type):
                offset, type = list(layout.members(type))[index[0]]
                address = map(operator.add, address, repeat(offset))
                continue
            type = (position > 1 and layout.element(type)) or type
            steps = signed(index, operands[position].type.bits)
            offsets = map(operator.mul, steps, repeat(layout.size(type)))
            address = map(operator.add, address, offsets)
        return cut(address, I64.bits)

    def _of_phi(self, name: str, step: Step, noise: Column) -> Sampled:
        width = width_of(step.parsed.type)
        if step.parsed.type.kind not in (Kind.INTEGER, Kind.POINTER):
            return noise
        if not self.values.is_in_loop_header(name):
            columns = [column for value in step.operands if (column := self.of_operand(value))]
            choices = input_column(self.values.number_of_name(step.labels[0]), I64.bits)
            picks = (columns[choice % len(columns)][run] for run, choice in enumerate(choices))
            return tuple(picks) if len(columns) == len(step.operands) else noise
        if not (counting := self.values.counting(name, step)):
            return noise
        start, stride = self.of_operand(counting[0]), signed((counting[1],), width)[0]
        rounds = (bits % (1 << width - 1) // 2 // abs(stride or 1) for bits in noise)
        return start and cut([a + stride * n for a, n in zip(start, rounds, strict=True)], width)
