"""Walk a function as the back end's value numbering will, and find the floats that it can trace."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from samebits.formats import FloatClass
from samebits.ir.attributes import excluded_classes
from samebits.ir.values import Constant, Local
from samebits.ops import ir
from samebits.ops.op import CONSTANT, LANE
from samebits.passes.veiling.columns import is_constant
from samebits.passes.veiling.control import Given, givens_of
from samebits.passes.veiling.memory import Memory, Writer
from samebits.passes.veiling.phis import Phis
from samebits.passes.veiling.samples import Samples
from samebits.passes.veiling.steps import Step
from samebits.passes.veiling.values import Values
from samebits.rewrite.facts import unknown
from samebits.rewrite.graph import OPAQUE, Node, Site
from samebits.rewrite.reader import Reading
from samebits.rewrite.risks.idle import LONGEST_CHAIN, forms, may_be_constant, may_be_constant_in
from samebits.targets import Isa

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
        self.splits_phis = self.graph.target.isa is Isa.AMDGCN
        self.forwards_memory = "optnone" not in reading.function.header.attributes
        self.samples: list[Samples] = []
        """For each block that has been entered."""
        self.writers: list[tuple[Writer, ...]] = []
        """At the end of each block that has been left."""
        self.inserted: set[str] = set()
        """Vectors with a lane put in by a variable index, which may be taken out again."""
        self.chains: dict[Node, int] = {}
        self.phis = Phis(self.values, self.samples)
        self.traced: dict[Node, set[int]] = defaultdict(set)

    def traces_memory(self) -> bool:
        """Whether LLVM may know what any load gives. It is far less work than all the rest."""
        for site in self._walk(node.site for node in self.graph.opaque):
            self._visit_access(site)
        return bool(self.values.traced) or self.values.has_twin_loads

    def traced_operands(self, loop_phis: Collection[str] = ()) -> dict[Node, set[int]]:
        """For operations of the graph, the positions of the operands that are to be hidden."""
        self.values.traced.update(loop_phis)
        self._trace_parameters()
        for site in self._walk(self.reading.sites):
            if site.lanes:
                self._visit_lifted(site)
            else:
                self._visit_access(site)
                self._visit_opaque(site)
        if (late := self._trace_late_phis()) and not loop_phis:
            return Sight(self.reading).traced_operands(late)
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

    def _settled_by_branch(self, rank: int, label: str) -> Iterator[Given]:
        branch = self.values.branch(rank)
        if branch and (tested := self.values.node(branch.operands[0])):
            way = branch.labels.index(label)
            if branch.parsed.opcode == "br":
                yield from givens_of(tested, 1 - way)
            elif way and isinstance(case := branch.operands[way], Constant):
                yield Given(tested, case.bits)

    def _visit_lifted(self, site: Site) -> None:
        if site.statement.opcode == "insertelement":
            return  # It makes no lane, and a look at all of them for each would be quadratic.
        samples = self.samples[-1]
        for node in site.lanes:
            self.values.number(node)
            if node.op in _WITH_INTEGER and node.type.format and node.site is site:
                self._visit_integer_operand(node, samples)
            elif node.type.format and node.op.computes:
                self._cut_long_chain(node)
        if samples.givens:
            self._hide_equal_constants(site, samples)

    def _cut_long_chain(self, node: Node) -> None:
        """The repairs look through only so many steps that LLVM may drop."""
        chains, args = self.chains, node.args
        if len(args) == 1 or args[0] is args[1] or any(arg.op is CONSTANT for arg in args):
            chains[node] = 1 + max([chains.get(arg, 0) for arg in args])
            if chains[node] >= LONGEST_CHAIN:
                chains[node] = 0
                if len(forms(self.graph, node)) > LONGEST_CHAIN // 2:
                    self._hide(node)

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
        if name and "nofpclass" in statement.template:
            self._learn_classes(values.leaves[name], values.step_of(statement))
        if not name:
            if "@llvm.assume" in statement.template:
                tested = values.node(values.step_of(statement).operands[0])
                self._assume(list(givens_of(tested, 1)) if tested else [])
        elif opcode == "phi":
            if not values.is_in_loop_header(name) and self.phis.may_go(name):
                values.traced.add(name)
            elif values.leaves[name].type.format:
                self.phis.learn_facts(values.leaves[name])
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

    def _learn_classes(self, leaf: Node, step: Step) -> None:
        """What LLVM is told of a result may decide a compare."""
        if format := leaf.type.format:
            leaf.facts = unknown(format).without(excluded_classes(step.parsed.words))

    def _visit_lane_move(self, name: str, step: Step) -> None:
        """By a variable index. It becomes selects, which matter if they can be decided."""
        whole, *_, index = step.operands or (None, None)
        is_plain = isinstance(whole, Local) and self._has_unrelated_lanes(whole.name)
        if not (is_plain and index) or is_constant(self.samples[-1].of_operand(index)):
            self.values.traced.add(name)
        if step.parsed.opcode != "extractelement":
            self.inserted.add(name)

    def _has_unrelated_lanes(self, name: str) -> bool:
        if site := self.values.lifted.get(name):
            is_distinct = len(set(map(self.values.number, site.lanes))) == len(site.lanes)
            return is_distinct and not any(may_be_constant(self.graph, x) for x in site.lanes)
        return name not in self.values.traced and name not in self.inserted

    def _trace_late_phis(self) -> set[str]:
        """Those that hang on later code. The result has the ones that earlier samples took in."""
        values, sampled = self.values, set()
        for name, node in values.leaves.items():
            is_phi = (
                node.site.statement.opcode == "phi" and node.site.block.label in self.flow.ranks
            )
            if is_phi and name not in values.traced:
                if values.is_in_loop_header(name) and self.phis.may_go(name):
                    sampled.add(name)
                elif node.type.format and self.phis.is_partly_computed(node):
                    values.traced.add(name)
                elif node.type.format and node.type.bits > 32 and self.splits_phis:
                    for lane in self.phis.fixed_lanes(node) if node.type.is_vector else ():
                        self._hide(lane)
        values.traced |= sampled
        return sampled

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
