"""Find the phis that LLVM may replace: a way into the block goes, or all ways bring the same."""

from collections.abc import Iterator
from functools import reduce

from samebits.ir.types import Kind
from samebits.ir.values import Constant, Local, Undefined, Value
from samebits.ops.op import LANE
from samebits.passes.veiling.columns import WIDEST, cut, is_constant, lane_of, unused_lane
from samebits.passes.veiling.compares import is_possible
from samebits.passes.veiling.samples import Samples
from samebits.passes.veiling.values import Values
from samebits.rewrite.analysis import facts
from samebits.rewrite.facts import Facts
from samebits.rewrite.graph import Node


class Phis:
    """`samples` has those of each block, once it has been entered."""

    def __init__(self, values: Values, samples: list[Samples]) -> None:
        self.values = values
        self.flow = values.flow
        self.samples = samples
        self._decided_before = [0]
        """How many of the blocks before each have a branch that LLVM may decide."""

    def may_go(self, name: str) -> bool:
        """All blocks that branch to its own must have been left."""
        values, flow = self.values, self.flow
        step, rank = values.step(name), flow.rank(values.leaves[name].site.block)
        ways = [
            (value, flow.ranks[label])
            for value, label in (zip(step.operands, step.labels, strict=True) if step else ())
            if label in flow.ranks and not isinstance(value, Undefined)
        ]
        others = (way for way in ways if not (isinstance(way[0], Local) and way[0].name == name))
        brought = {self._brought(*way) for way in others}
        # The samples of a plain integer phi show by themselves what it is.
        is_sampled = (
            step and step.parsed.type.kind is Kind.INTEGER and len(ways) == len(step.labels)
        )
        is_plain = is_sampled and None not in brought and not values.is_in_loop_header(name)
        if len(brought - {None}) < 2 and not is_plain:
            return True
        latches = [origin for _, origin in ways if origin >= rank]
        if any(self._may_not_loop(rank, latch) for latch in latches):
            return True
        entries = flow.entries[rank]
        return len(entries) > 1 and self._is_any_decided(flow.dominators[rank], max(entries))

    def fixed_lanes(self, phi: Node) -> Iterator[Node]:
        """Those in which all ways bring the same. AMD's back end makes a phi of each lane."""
        step, width, ranks = self.values.step(str(phi.value)), phi.type.scalar.bits, self.flow.ranks
        ways = zip(step.operands, step.labels, strict=True) if step else ()
        columns = [self.samples[ranks[at]].of_operand(value) for value, at in ways if at in ranks]
        for lane in phi.users:
            if lane.op is LANE and (index := int(lane.value)) < WIDEST // width:
                brought = {cut(lane_of(each, index, width), width) for each in columns if each}
                brought.discard(self.samples[0].of(lane) or ())
                if len(brought) == 1 and unused_lane(width) not in brought:
                    yield lane

    def _brought(self, value: Value, origin: int) -> object:
        """Something that tells it from other values; None if it may be any."""
        if value.type.bits or value.type.scalar.kind is Kind.POINTER:
            return self.samples[origin].of_operand(value)
        if not isinstance(value, Local):
            return value
        return None if value.name in self.values.traced else self.values.number_of_name(value.name)

    def _may_not_loop(self, header: int, latch: int) -> bool:
        block, is_needed = latch, True
        while self._is_any_decided(header, block):
            if is_needed and self._is_any_decided(block, block):
                return True
            block, is_needed = self.flow.dominators[block], len(self.flow.entries[block]) == 1
        return False

    def _is_any_decided(self, first: int, last: int) -> bool:
        counts = self._decided_before
        while len(counts) <= last + 1:
            counts.append(counts[-1] + self._is_decided(len(counts) - 1))
        return first <= last and counts[last + 1] > counts[first]

    def _is_decided(self, rank: int) -> bool:
        if not (branch := self.values.branch(rank)):
            return False
        selector, *rest = branch.operands
        column = self.samples[rank].of_operand(selector)
        if column is None or is_constant(column):
            return True
        cases = {case.bits for case in rest if isinstance(case, Constant)}
        is_each_possible = all(is_possible(case, column, selector.type.bits) for case in cases)
        return cases.issuperset(column) or not is_each_possible

    def is_partly_computed(self, phi: Node) -> bool:
        """If one way into the block has worked out a user, LLVM works it out on the other too."""
        values = self.values
        numbers = [values.number(node) for node in self._incoming(phi) if node and node is not phi]
        users = (user for user in phi.users if user.op.computes)
        return any(values.exists_with(user, phi, number) for user in users for number in numbers)

    def learn_facts(self, phi: Node) -> None:
        """As LLVM does, which may decide a compare. What a loop brings back is not known yet."""
        incoming = self._incoming(phi)
        earlier = [node for node in incoming if node and node.site.index < phi.site.index]
        if incoming and len(earlier) == len(incoming):
            phi.facts = reduce(Facts.either, (facts(self.values.graph, node) for node in earlier))

    def _incoming(self, phi: Node) -> list[Node | None]:
        step = self.values.step(str(phi.value))
        nodes = map(self.values.node, step.operands if step else ())
        return [node if node and node.type is phi.type else None for node in nodes]
