"""Apply one phase's rules to a graph, in one walk."""

from collections.abc import Callable, Mapping, Sequence

from samebits.formats import Format
from samebits.ir.types import Type
from samebits.ops import ir
from samebits.ops.op import CONSTANT, GATHER, LANE, Expr, Form, Op
from samebits.ops.spelling import NO_FLAGS, Flags
from samebits.rewrite.conditions import describe
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Graph, Node
from samebits.rewrite.matcher import matches
from samebits.rewrite.remarks import Remarks
from samebits.rewrite.rule import VALUE_FLAGS, Phase, Rule, RuleInstance
from samebits.targets import TARGETS, Isa

RuleIndex = Mapping[tuple[Op, Type], Sequence[RuleInstance]]
"""The instances to try at an operation with a type, in order."""


class Driver:
    def __init__(self, graph: Graph, remarks: Remarks | None, *, may_fuse: bool) -> None:
        self.graph = graph
        self.may_fuse = may_fuse
        self.remarks = remarks
        self.fired: set[Rule] = set()

    def run(self, phase: Phase, index_for: Callable[[frozenset[Format]], RuleIndex]) -> None:
        """What a rule makes is visited next, by the rules that had no part in making it."""
        step = -1 if phase is Phase.SIMPLIFY else 1
        formats = self.graph.formats
        index = index_for(formats)
        pending = self.graph.nodes()[::step] if index else []
        while pending:
            node = pending.pop()
            if not node.dead and (candidates := index.get((node.op, node.type))):
                pending += self._rewrite(node, candidates)[::step]
                if formats is not self.graph.formats:
                    formats = self.graph.formats
                    index = index_for(formats)

    def _rewrite(self, node: Node, candidates: Sequence[RuleInstance]) -> list[Node]:
        operand_ops = {op for arg in node.args for op in (arg.op, arg.op.mirror)}
        for instance in candidates:
            if not instance.operand_ops <= operand_ops or instance.name in node.history:
                continue
            for bound in matches(self.graph, instance.rewrite.match, node):
                if self._permits(instance, bound):
                    return self._fire(instance, node, bound)
        return []

    def _permits(self, instance: RuleInstance, bound: dict[Expr, Node]) -> bool:
        graph, rewrite = self.graph, instance.rewrite
        # A rule whose `when` fails was not meant for this site, so there is nothing to explain.
        if not all(condition.holds(graph, bound) for condition in rewrite.when):
            return False
        obstacle = self._obstacle(instance, bound)
        if obstacle and self.remarks:
            verb = "fused" if rewrite.single_use else "applied"
            self.remarks.stopped(
                bound[rewrite.match].site, instance.name, f"not {verb}: {obstacle}"
            )
        return not obstacle

    def _obstacle(self, instance: RuleInstance, bound: dict[Expr, Node]) -> str:
        graph, rewrite = self.graph, instance.rewrite
        if not instance.rule.is_available(graph.target):
            lacking = (f.name.lower() for f in instance.rule.on if not graph.target.has(f))
            where = " at this PTX version" * instance.rule.is_available(TARGETS[graph.target.name])
            return f"{graph.target} lacks {' and '.join(lacking)}{where}"
        if instance.rule.fuses and not self.may_fuse:
            return "contraction is off"
        for condition in instance.needs:
            if not condition.holds(graph, bound):
                return condition.complaint()
        for part in rewrite.single_use:
            node = bound[part]
            if node.op is not CONSTANT and not set(bound.values()).issuperset(node.users):
                return f"{describe(part)} has other uses"
        for condition in rewrite.unless:
            if condition.holds(graph, bound):
                return str(condition)
        if graph.has_matrix_instructions and graph.target.isa is Isa.AMDGCN and instance.uses_asm:
            return "inline assembly is unsafe beside matrix instructions"
        return ""

    def _fire(self, instance: RuleInstance, node: Node, bound: dict[Expr, Node]) -> list[Node]:
        """Replace `node`, and give the new nodes, operands first."""
        graph, rewrite = self.graph, instance.rewrite
        graph.unshare(node)
        del bound[rewrite.match]
        history = (*node.history, instance.name)
        made = []
        for part in instance.emitted:
            if part not in bound:
                flags = (
                    _kept_flags(node, part)
                    if part is rewrite.emit and rewrite.keeps_flags
                    else NO_FLAGS
                )
                new = bound[part] = self._make(part, [bound[a] for a in part.args], node, flags)
                if not new.users and not new.history and new.op.form is not Form.STRUCTURE:
                    new.history = history
                    made.append(new)
        result = bound[rewrite.emit]
        # A widening knows more from its operand than the integer steps that it replaces.
        inherits = result.type.format and not rewrite.keeps_flags and result.op is not ir.widen
        if made and made[-1] is result and inherits:
            # It inherits facts that may rest on flags, so nothing else may come to share it.
            graph.unshare(result)
            result.replaces = node
        graph.replace(node, result)
        graph.release(bound.values())
        self.fired.add(instance.rule)
        if self.remarks:
            self.remarks.fired(node.site, instance.name, instance.rule.summary)
        return made

    def _make(self, part: Expr, args: list[Node], at: Node, flags: Flags) -> Node:
        graph = self.graph
        if part.op is CONSTANT:
            return graph.constant(part.type, int(part.value))
        if part.op is LANE:
            return graph.lane(args[0], int(part.value))
        if part.op is GATHER:
            return graph.gather(args, at.site)
        if all(arg.op is CONSTANT and arg.type.lanes == part.type.lanes for arg in args):
            operands = [(arg.type, int(arg.value)) for arg in args]
            if (bits := fold(part.op, part.type, operands, graph.environment)) is not None:
                return graph.constant(part.type, bits)
        return graph.add(part.op, part.type, args, at.site, flags)


def _kept_flags(old: Node, new: Expr) -> Flags:
    """A licence to approximate or reorder is for one operation, and passes to no other."""
    return old.flags if new.op.text == old.op.text else old.flags & VALUE_FLAGS
