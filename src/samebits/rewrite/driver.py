"""Apply one phase's rules to a graph, in one walk."""

from collections.abc import Callable
from functools import partial

from samebits.ops import ir
from samebits.ops.op import CONSTANT, GATHER, LANE, Expr
from samebits.ops.spelling import NO_FLAGS, Flags
from samebits.rewrite.candidates import Attempt, RuleIndex
from samebits.rewrite.conditions import describe
from samebits.rewrite.folding import fold
from samebits.rewrite.graph import Contents, Graph, Node, Site, kind_of
from samebits.rewrite.remarks import Remarks
from samebits.rewrite.rule import VALUE_FLAGS, Phase, Rule, RuleInstance
from samebits.targets import TARGETS, Isa, Target

_Reason = Callable[[], str]
"""Why a rule did not fire. It is put into words only for a remark."""


class Driver:
    def __init__(self, graph: Graph, remarks: Remarks | None, *, may_fuse: bool) -> None:
        self.graph = graph
        self.may_fuse = may_fuse
        self.remarks = remarks
        self.fired: set[Rule] = set()

    def run(self, phase: Phase, index_for: Callable[[Contents], RuleIndex]) -> None:
        """What a rule makes is visited next, by the rules that had no part in making it."""
        graph, step = self.graph, -1 if phase is Phase.SIMPLIFY else 1
        contents = graph.contents
        index = index_for(contents)
        pending = graph.nodes()[::step] if index else []
        while pending:
            node = pending.pop()
            if node.kind in index and not node.dead and (attempts := index[node.kind].at(node)):
                if made := self._rewrite(node, attempts):
                    pending += made[::step]
                if contents is not graph.contents:
                    contents = graph.contents
                    index = index_for(contents)

    def _rewrite(self, node: Node, attempts: list[Attempt]) -> list[Node] | None:
        """Fire the first rule that may, at its first match that may."""
        graph = self.graph
        for name, matcher, when, instance in attempts:
            for bound in () if name in node.history else matcher(graph, node):
                # Where `when` fails the rule was not meant, so there is nothing to explain.
                for condition, is_final in when:  # noqa: B007
                    if not condition.holds(graph, bound):
                        break
                else:
                    obstacle = self._obstacle(instance, bound)
                    if obstacle is None:
                        return self._fire(instance, node, bound)
                    if self.remarks:
                        _explain(self.remarks, instance, node.site, obstacle())
                    continue
                if is_final:
                    break
        return None

    def _obstacle(self, instance: RuleInstance, bound: dict[Expr, Node]) -> _Reason | None:
        graph, rewrite = self.graph, instance.rewrite
        if not instance.is_available:
            return partial(_lack, instance.rule, graph.target)
        if instance.rule.fuses and not self.may_fuse:
            return lambda: "contraction is off"
        for condition in instance.needs:
            if not condition.holds(graph, bound):
                return condition.complaint
        for part in rewrite.single_use:
            node = bound[part]
            if node.op is not CONSTANT and not set(bound.values()).issuperset(node.users):
                return partial("{} has other uses".format, describe(part))
        for condition in rewrite.unless:
            if condition.holds(graph, bound):
                return condition.__str__
        if graph.has_matrix_instructions and graph.target.isa is Isa.AMDGCN and instance.uses_asm:
            return lambda: "inline assembly is unsafe beside matrix instructions"
        return None

    def _fire(self, instance: RuleInstance, node: Node, bound: dict[Expr, Node]) -> list[Node]:
        """Replace `node`, and give the new nodes, operands first."""
        graph, rewrite = self.graph, instance.rewrite
        node.is_shared = False
        del bound[rewrite.match]
        history = (*node.history, instance.name)
        made, shared, emitted = [], [], []
        for part in instance.emitted:
            if part.op is CONSTANT:
                bound[part] = graph.constant(part.type, part.value)
                continue
            keeps_flags = part is rewrite.emit and rewrite.keeps_flags
            flags = _kept_flags(node, part) - rewrite.drops_flags if keeps_flags else NO_FLAGS
            new = bound[part] = self._make(part, bound, node.site, flags)
            emitted.append(new)
            if not new.op.computes:
                continue
            if not new.users and not new.history:
                new.history = history
                made.append(new)
            elif instance.rule.phase is Phase.REPAIR:
                shared.append(new)  # a fault may show in the users that it gains
        result = bound[rewrite.emit]
        # A widening knows more from its operand than the integer steps that it replaces.
        inherits = (
            result.type.format and not rewrite.keeps_flags and result.op not in (ir.widen, ir.fpext)
        )
        if made and made[-1] is result and inherits:
            # It inherits facts that may rest on flags, so nothing else may come to share it.
            result.is_shared = False
            result.replaces = node
        graph.replace(node, result)
        graph.release(emitted)
        self.fired.add(instance.rule)
        if self.remarks:
            self.remarks.fired(node.site, instance.name, instance.rule.summary)
        return shared + made

    def _make(self, part: Expr, bound: dict[Expr, Node], site: Site, flags: Flags) -> Node:
        graph, op = self.graph, part.op
        args = []
        for arg in part.args:
            args.append(bound[arg])
        if op is LANE:
            return graph.lane(args[0], int(part.value))
        if op is GATHER:
            return graph.gather(args, site)
        may_fold = not args or args[0].op is CONSTANT
        if may_fold and all(a.op is CONSTANT and a.type.lanes == part.type.lanes for a in args):
            operands = [(arg.type, int(arg.value)) for arg in args]
            if (bits := fold(op, part.type, operands, graph.environment)) is not None:
                return graph.constant(part.type, bits)
        return graph.make(kind_of(op, part.type), args, site, flags)


def _explain(remarks: Remarks, instance: RuleInstance, site: Site, obstacle: str) -> None:
    if instance.rewrite.single_use:
        remarks.stopped(site, instance.name, f"not fused: {obstacle}")
    else:
        remarks.passed_over(site, instance.name, f"not applied: {obstacle}")


def _lack(rule: Rule, target: Target) -> str:
    lacking = (feature.name.lower() for feature in rule.on if not target.has(feature))
    where = " at this PTX version" * rule.is_available(TARGETS[target.name])
    return f"{target} lacks {' and '.join(lacking)}{where}"


def _kept_flags(old: Node, new: Expr) -> Flags:
    """A licence to approximate or reorder is for one operation, and passes to no other."""
    return old.flags if new.op.text == old.op.text else old.flags & VALUE_FLAGS
