"""Walk a function as the back end's value numbering will, and find the floats that it can trace."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from samebits.formats import FloatClass
from samebits.ir.values import Constant, Local, Undefined, Value
from samebits.ops import ir
from samebits.ops.op import CONSTANT, LANE
from samebits.passes.veiling.control import Given, givens_of
from samebits.passes.veiling.memory import Memory, Writer
from samebits.passes.veiling.samples import Samples, is_constant
from samebits.passes.veiling.steps import Step
from samebits.passes.veiling.values import Values
from samebits.rewrite.graph import OPAQUE, Node, Site
from samebits.rewrite.reader import Reading
from samebits.rewrite.risks.idle import forms, may_be_constant, may_be_constant_in

_MOST_GIVENS = 32
_WITH_INTEGER = frozenset((ir.select, ir.bitcast, ir.sitofp, ir.uitofp, ir.ldexp, ir.powi))
_FLOAT_EQUALITIES = {
    (ir.fcmp[predicate], truth)
    for predicate, truth in (("oeq", 1), ("ueq", 1), ("une", 0), ("one", 0))
}
_FLOAT_COMPARES = frozenset(ir.fcmp.values())
_LANE_MOVES = frozenset(("insertelement", "extractelement", "shufflevector"))


class Sight:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.graph = reading.graph
        self.values = Values(reading)
        self.flow = self.values.flow
        self.memory = Memory(self.values)
        self.forwards_memory = "optnone" not in reading.function.header.attributes
        self.samples: list[Samples] = []
        """For each block that has been entered."""
        self.writers: list[tuple[Writer, ...]] = []
        """At the end of each block that has been left."""
        self.decided_before = [0]
        """How many of the blocks before each may have a branch that LLVM decides."""
        self.traced: dict[Node, set[int]] = defaultdict(set)

    def traces_memory(self) -> bool:
        """Whether LLVM may know what any load gives. It is far less work than all the rest."""
        for site in self._walk(node.site for node in self.graph.opaque):
            self._visit_access(site)
        return bool(self.values.traced) or self.values.has_twin_loads

    def traced_operands(self) -> dict[Node, set[int]]:
        """For operations of the graph, the positions of the operands that are to be hidden."""
        self._trace_parameters()
        for site in self._walk(self.reading.sites):
            if site.lanes:
                self._visit_lifted(site)
            else:
                self._visit_access(site)
                self._visit_opaque(site)
        self._trace_late_phis()
        self._find_twins()
        for name in self.values.traced:
            for lane in _float_lanes(self.values.leaves[name]):
                self._hide(lane)
        return self.traced

    def _walk(self, sites: Iterable[Site]) -> Iterator[Site]:
        """Those that can be reached, each once its block has been entered."""
        for block, within in groupby(sites, attrgetter("block")):
            if block.label in self.flow.ranks and len(self.samples) == self.flow.rank(block):
                self._enter(len(self.samples))
                yield from within
                self.writers.append(self.memory.writers)

    def _trace_parameters(self) -> None:
        function = self.reading.function
        if function.name in self.values.inlined:
            self.values.traced.update(each.name for each in function.header.parameters)

    def _enter(self, rank: int) -> None:
        if not rank:
            self.samples.append(Samples(self.values, ()))
            return
        above, entries = self.flow.dominators[rank], self.flow.entries[rank]
        self.memory.writers = self.writers[above]
        self.samples.append(self.samples[above])
        if len(entries) == 1:
            self._assume(list(self._settled_by_branch(above, self.flow.blocks[rank].label)))

    def _assume(self, givens: list[Given]) -> None:
        if givens:
            kept = self.samples[-1].givens[-_MOST_GIVENS:]
            self.samples[-1] = Samples(self.values, [*kept, *givens])

    def _branch(self, rank: int) -> Step | None:
        statement = self.flow.blocks[rank].statements[-1]
        is_plain = statement.opcode not in ("br", "switch") or "," not in statement.template
        step = None if is_plain else self.values.step_of(statement)
        return step if step and step.operands else None

    def _settled_by_branch(self, rank: int, label: str) -> Iterator[Given]:
        branch = self._branch(rank)
        if branch and (tested := self.values.node(branch.operands[0])):
            way = branch.labels.index(label)
            if branch.parsed.opcode == "br":
                yield from givens_of(tested, 1 - way)
            elif way and isinstance(case := branch.operands[way], Constant):
                yield Given(tested, case.bits)

    def _decided_among(self, first: int, last: int) -> bool:
        counts = self.decided_before
        while len(counts) <= last + 1:
            rank = len(counts) - 1
            branch = self._branch(rank)
            counts.append(counts[-1] + bool(branch and self._is_decided(branch, rank)))
        return counts[last + 1] > counts[first]

    def _is_decided(self, branch: Step, rank: int) -> bool:
        column = self.samples[rank].of_operand(branch.operands[0])
        return is_constant(column)

    def _visit_lifted(self, site: Site) -> None:
        samples = self.samples[-1]
        for node in site.lanes:
            self.values.number(node)
            if node.op in _WITH_INTEGER and node.type.format and node.site is site:
                self._visit_integer_operand(node, samples)
        if samples.givens:
            self._hide_equal_constants(site, samples)

    def _visit_integer_operand(self, node: Node, samples: Samples) -> None:
        """Integers are where the graph foresees least."""
        graph, op = self.graph, node.op
        integer = node.args[op in (ir.ldexp, ir.powi)]
        if integer.op in _FLOAT_COMPARES and not samples.givens:
            return
        if op is ir.bitcast:
            is_known = samples.is_known_float(node) and not any(
                form.type.format for form in forms(graph, integer)
            )
        else:
            is_known = is_constant(samples.of(integer)) and not may_be_constant(graph, integer)
        if is_known:
            self._hide(node)
        if is_known and op is ir.bitcast:
            # A mask on the sign bit of a traced word would become a negation.
            for word in forms(graph, integer):
                if word is not integer and word.op is not CONSTANT:
                    self._hide(word)

    def _hide_equal_constants(self, site: Site, samples: Samples) -> None:
        """Where x == 1 has been tested, LLVM puts 1 for x."""
        for test, truth in samples.givens:
            if (test.op, truth) in _FLOAT_EQUALITIES:
                for position, bound in enumerate(test.args):
                    number = self.values.number(test.args[1 - position])
                    is_used = any(
                        self.values.number(x) == number for n in site.lanes for x in n.args
                    )
                    if is_used and may_be_constant_in(self.graph, bound, ~FloatClass.ZERO):
                        self.traced[test].add(position)

    def _visit_access(self, site: Site) -> None:
        statement = site.statement
        if statement.opcode == "call":
            self.memory.visit_call(site, self.samples[-1])
        elif statement.opcode in ("load", "store") and self.forwards_memory:
            step = self.values.step_of(statement)
            if step.operands:
                visit = self.memory.visit_load if statement.name else self.memory.visit_store
                visit(site, step, self.samples[-1])

    def _visit_opaque(self, site: Site) -> None:
        statement, values = site.statement, self.values
        opcode, name = statement.opcode, statement.name
        if not name:
            if "@llvm.assume" in statement.template:
                tested = values.node(values.step_of(statement).operands[0])
                self._assume(list(givens_of(tested, 1)) if tested else [])
        elif opcode == "phi":
            if not values.is_in_loop_header(name):
                self._visit_phi(name)
        elif opcode in _LANE_MOVES:
            self._visit_lane_move(name, values.step_of(statement))
        elif opcode == "call" and "@llvm." not in statement.template:
            if values.shows_result(statement):
                values.traced.add(name)
        elif (leaf := values.leaves[name]).type.format and not values.is_input(name):
            is_cast_input = opcode == "bitcast" and values.is_input(statement.names[-1])
            for lane in _float_lanes(leaf) if self.samples[-1].givens or not is_cast_input else ():
                if self.samples[-1].is_known_float(lane):
                    self._hide(lane)

    def _visit_lane_move(self, name: str, step: Step) -> None:
        """By a variable index. It becomes selects, unless it only picks among unknown lanes."""
        samples, values = self.samples[-1], self.values
        if step.parsed.opcode == "extractelement":
            whole, index = step.operands
            is_new = isinstance(whole, Local) and values.is_input(whole.name)
            if is_new and not is_constant(samples.of_operand(index)):
                return
        values.traced.add(name)

    def _visit_phi(self, name: str) -> None:
        """It goes if a way into its block does, or if all ways bring the same."""
        values, flow = self.values, self.flow
        if not (step := values.step(name)):
            return
        rank = flow.rank(values.leaves[name].site.block)
        ways = [
            (value, flow.ranks[label])
            for value, label in zip(step.operands, step.labels, strict=True)
            if label in flow.ranks and not isinstance(value, Undefined)
        ]
        brought = {
            self._brought(value, origin)
            for value, origin in ways
            if not (isinstance(value, Local) and value.name == name)
        }
        last = max((origin for _, origin in ways), default=rank - 1)
        first = rank if last >= rank and len(flow.entries[rank]) == 1 else flow.dominators[rank]
        if len(brought - {None}) < 2 or self._decided_among(first, last):
            values.traced.add(name)

    def _brought(self, value: Value, origin: int) -> object:
        """Something that tells it from other values; None if it may be any."""
        if value.type.bits or not isinstance(value, Local):
            return self.samples[origin].of_operand(value) if value.type.bits else value
        is_pointer = value.type.scalar.text.startswith("ptr")
        if is_pointer:
            return self.samples[origin].of_operand(value)
        return None if value.name in self.values.traced else self.values.number_of_name(value.name)

    def _trace_late_phis(self) -> None:
        """Those that hang on later code."""
        for name, node in self.values.leaves.items():
            if node.site.statement.opcode == "phi" and node.site.block.label in self.flow.ranks:
                if node.type.format and self.values.is_in_loop_header(name):
                    self._visit_phi(name)
                if node.type.format and self._is_partly_computed(name, node):
                    self.values.traced.add(name)

    def _is_partly_computed(self, name: str, phi: Node) -> bool:
        """If one way into the block has worked out a user, LLVM works it out on the other too."""
        step = self.values.step(name)
        incoming = filter(None, map(self.values.node, step.operands if step else ()))
        numbers = [self.values.number(node) for node in incoming if node is not phi]
        users = (user for user in phi.users if user.op.computes)
        return any(self.values.exists_with(user, phi, n) for user in users for n in numbers)

    def _find_twins(self) -> None:
        firsts: dict[int, Node] = {}
        for node, number in self.values.numbered():
            if node.type.format and not node.dead and firsts.setdefault(number, node) is not node:
                self.graph.twins[node] = firsts[number]

    def _hide(self, node: Node) -> None:
        for user in node.users:
            if user.op is not OPAQUE:
                self.traced[user].update(n for n, arg in enumerate(user.args) if arg is node)


def _float_lanes(leaf: Node) -> list[Node]:
    """Those that the graph uses."""
    if not leaf.type.format:
        return []
    return [user for user in leaf.users if user.op is LANE] if leaf.type.is_vector else [leaf]
