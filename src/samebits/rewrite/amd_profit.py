"""Profit conditions that know what LLVM does with a value on AMD. No proof assumes them."""

from collections import defaultdict
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from weakref import WeakKeyDictionary

from samebits.formats import BF16, F16, F32
from samebits.ops import amdgcn, ir
from samebits.ops.op import CONSTANT, GATHER, LANE
from samebits.patterns import regex
from samebits.rewrite.conditions import Bindings, Condition, describe
from samebits.rewrite.contract_flags import keeps_contract
from samebits.rewrite.graph import OPAQUE, Graph, Node
from samebits.rewrite.hazards import is_full_division
from samebits.rewrite.profit import consumers, ends_unit_clamp, is_in_unit_clamp
from samebits.targets import Feature

_PER_THREAD = regex(r"workitem\.id|mbcnt|atomic|cmpxchg|alloca|call(?!.*@llvm\.)")
_ACROSS_THREADS = ("update.dpp", "mov.dpp", "ds.bpermute", "ds.swizzle", "permlane")
_MIN_MAX = (*ir.MINIMA, *ir.MAXIMA)
_ARITHMETIC = (ir.fadd, ir.fsub, ir.fmul, ir.fma)
_QUIET = (*_ARITHMETIC, ir.canonicalize, *_MIN_MAX)
_MADE_IN_F32 = frozenset({*_ARITHMETIC, *ir.TO_INTEGRAL, ir.fdiv, ir.fptrunc, ir.sitofp, ir.uitofp})
_PASS_PAYLOADS = frozenset(
    {*_ARITHMETIC, *_MIN_MAX, ir.fdiv, ir.fneg, ir.fabs, ir.select, ir.exp2, amdgcn.exp2}
)
_SCALED_BY_LLVM = frozenset({ir.sqrt, ir.exp, ir.exp2, ir.exp10, ir.log, ir.log2, ir.log10})
_LANES_FOR_ONE_GUARD = 4
_NEARBY = 8
"""How far a condition looks, so that its time does not grow with the function."""
_OP = attrgetter("op")
_MIXABLE = (ir.fadd, ir.fsub, ir.fmul, ir.fma, ir.fneg)
_varying: WeakKeyDictionary[Graph, set[int]] = WeakKeyDictionary()
_with_tokens: WeakKeyDictionary[Graph, bool] = WeakKeyDictionary()


@lru_cache(maxsize=1024)
def _is_per_thread(template: str) -> bool:
    return _PER_THREAD.search(template) is not None


def _varying_sites(graph: Graph) -> set[int]:
    """The statements of a kernel whose values hang on the thread, as far as data flow shows."""
    readers: dict[int | str, list[Node]] = defaultdict(list)
    for node in graph.opaque:
        for name in node.site.statement.names:
            readers[name].append(node)
    reached = [node for node in graph.opaque if _is_per_thread(node.site.statement.template)]
    seen = set(reached)
    for node in reached:
        for user in (*node.users, *readers[node.value]) if node.op is OPAQUE else node.users:
            if user not in seen:
                seen.add(user)
                reached.append(user)
    return {node.site.index for node in seen}


def _is_uniform(graph: Graph, node: Node) -> bool:
    if not graph.is_kernel:
        return False
    if graph not in _varying:
        _varying[graph] = _varying_sites(graph)
    while node.op is GATHER:
        node = node.args[0]
    return node.site.index not in _varying[graph]


class Uniform(Condition):
    """All threads compute the same, so LLVM may use the scalar unit, which our asm cannot."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return _is_uniform(graph, bound[self.subject])

    def __str__(self) -> str:
        return f"{describe(self.subject)} is the same in every thread"


class InScalarRegister(Condition):
    """A constant, or a kernel's argument in every lane."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        lanes = node.args if node.op is GATHER else (node,)
        are_arguments = all(lane.op is OPAQUE and lane.site.index < 0 for lane in lanes)
        return node.is_constant or (graph.is_kernel and are_arguments)

    def __str__(self) -> str:
        return f"{describe(self.subject)} lies in a scalar register"


def _has_tokens(graph: Graph) -> bool:
    """Beside convergence tokens, LLVM refuses a call that reads a lane and has none."""
    if graph not in _with_tokens:
        _with_tokens[graph] = any("convergence." in n.site.statement.text for n in graph.opaque)
    return _with_tokens[graph]


class TakesCopy(Condition):
    """Before gfx10 an instruction reads one scalar register, and its fma has another already."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        users = [*islice(consumers(bound[self.subject]), _NEARBY)]
        factors = (x for user in users if user.op.text == ir.fma.text for x in user.args[:2])
        return any(_is_uniform(graph, x) for x in factors) and not _has_tokens(graph)

    def __str__(self) -> str:
        return f"{describe(self.subject)} would be copied to a vector register"


class Has(Condition):
    """Chooses between variants that are right on any processor."""

    feature: Feature
    wanted: bool = True

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return graph.target.has(self.feature) == self.wanted

    def __str__(self) -> str:
        return f"the target {'has' if self.wanted else 'lacks'} {self.feature.name.lower()}"


class KnownQuiet(Condition):
    """LLVM sees that the value is no signaling NaN, and spends nothing to quiet it."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        # A min or max of what is not quiet may itself become inline assembly.
        sources = node.args if node.op in (ir.minnum, ir.maxnum) else [node]
        return all(source.is_constant or source.op in _QUIET for source in sources)

    def __str__(self) -> str:
        return f"{describe(self.subject)} comes from arithmetic"


class IsOne(Condition):
    """The constant 1 or -1."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node, format = bound[self.subject], self.subject.format
        return node.op is CONSTANT and int(node.value) & format.magnitude_mask == format.one

    def __str__(self) -> str:
        return f"{describe(self.subject)} is 1 or -1"


class InF32(Condition):
    """A bf16 operation with one operand that is made in f32, and none that has to be widened."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        if node.op in (ir.minimum, ir.maximum) and not graph.target.has(Feature.MAXIMUM):
            return False
        varying = [arg for arg in node.args if not arg.is_constant]
        if len(varying) == 1 and varying[0].op in _MIN_MAX:
            varying = [arg for arg in varying[0].args if not arg.is_constant]
        return len(varying) == 1 and varying[0].op in _MADE_IN_F32

    def __str__(self) -> str:
        return f"the operand of {describe(self.subject)} is at hand in f32"


def _may_mix(node: Node) -> bool:
    """LLVM would quiet what our inline assembly gives to a min or max. An fma needs none."""
    is_quieted = any(
        user.op in (ir.canonicalize, *_MIN_MAX) for user in islice(node.users, _NEARBY)
    )
    return node.op is ir.fma or (node.op in _MIXABLE and not is_quieted)


class WideningGoesAway(Condition):
    """Among the operands is a widened f16 that v_fma_mix_f32 can read for all its few users."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        # Two conversions and one packed instruction for each user cost as much as two mixes each.
        most_users = 1 if graph.target.has(Feature.PACKED_F32) else 2
        for operand in bound[self.subject].args:
            while operand.op is ir.fneg and len(operand.users) == 1:
                operand = operand.args[0]
            if operand.op is ir.fpext and operand.args[0].type.format == F16:
                users = operand.users
                if len(users) <= most_users and all(map(_may_mix, users)):
                    return True
        return False

    def __str__(self) -> str:
        return f"{describe(self.subject)} is the last use of a widened f16"


class TakesConversion(Condition):
    """A widened f16 that no mix reads for nothing, and whose range saves LLVM no scaling."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        users = [*islice(consumers(bound[self.subject]), _NEARBY)]
        if any(user.op in _SCALED_BY_LLVM for user in users):
            return False
        return not all(_reads_f16(graph, user) for user in users)

    def __str__(self) -> str:
        return f"{describe(self.subject)} takes an instruction"


def _reads_f16(graph: Graph, node: Node) -> bool:
    """LLVM makes a mixed instruction of it."""
    if node.op.text == ir.fmul.text or (node.op is ir.fdiv and not is_full_division(node)):
        return any(user.op is ir.fptrunc for user in islice(consumers(node), _NEARBY))
    return node.op.text == ir.fma.text or is_cheaper_by_lanes(graph, node)


class MixesByLanes(Condition):
    """Two f32 fmas or products that gain as mixed instructions, which convert for nothing."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        if F16 not in graph.contents or node.op not in (ir.fma, ir.fmul):
            return False
        if not graph.target.has(Feature.FMA_MIX):
            return False
        narrows = all(user.op is ir.fptrunc and user.type.format == F16 for user in node.users)
        # LLVM narrows in the fma where it was given scalars, or has no packed f32.
        is_scalar = not (node.site.is_vector and graph.target.has(Feature.PACKED_F32))
        widens = node.op is ir.fma and WideningGoesAway(self.subject).holds(graph, bound)
        return widens or (narrows and is_scalar)

    def __str__(self) -> str:
        return f"{describe(self.subject)} is cheaper one lane at a time"


class GathersFmas(Condition):
    """Two fmas that are no pair, each of which can narrow its own result."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        lanes = (x.args[0] if x.op is LANE else x for x in node.args)
        are_scalar = all(x.op.text == ir.fma.text and not _is_packed(graph, x) for x in lanes)
        return node.op is GATHER and are_scalar and graph.target.has(Feature.FMA_MIX)

    def __str__(self) -> str:
        return f"{describe(self.subject)} comes from two separate fmas"


def _is_packed(graph: Graph, node: Node) -> bool:
    return node.type.is_vector and node.op.takes_vectors and graph.target.has(Feature.PACKED_F32)


def is_cheaper_by_lanes(graph: Graph, node: Node) -> bool:
    """An f32 pair in which LLVM would miss a shortcut of its approximate division.

    It fuses the last multiply only into a scalar sum, and divides in full by a vector that two
    divisions share.
    """
    if "afn" not in node.flags or node.type.format != F32 or not graph.target.has(Feature.AMDGCN):
        return False
    if node.op in (ir.fadd, ir.fsub) and any(arg.op is ir.fdiv for arg in node.args):
        return "contract" in node.flags and keeps_contract(graph, node, may_fuse=True)
    return node.op is ir.fdiv


class CheaperByLanes(Condition):
    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return is_cheaper_by_lanes(graph, bound[self.subject])

    def __str__(self) -> str:
        return f"{describe(self.subject)} takes in the end of an approximate division"


class InUnitClamp(Condition):
    """Either half of a clamp to [0, 1], for which LLVM needs one instruction at most."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        return is_in_unit_clamp(bound[self.subject])

    def __str__(self) -> str:
        return f"{describe(self.subject)} is part of a clamp to [0, 1]"


class TakesModifier(Condition):
    """An f32 operation with an absolute value before it, or a clamp to [0, 1] after it."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        for arg in node.args if ir.fabs in graph.contents else ():
            operand = arg.args[0] if arg.op is ir.fneg else arg
            if operand.op is ir.fabs and _has_one_arithmetic_user(operand):
                return True
        if len(node.users) != 1:
            return False
        (user,) = node.users
        return bool(user.users) and ends_unit_clamp(next(iter(user.users)))

    def __str__(self) -> str:
        return f"{describe(self.subject)} has an absolute operand or a clamped result"


def _has_one_arithmetic_user(node: Node) -> bool:
    return sum(user.op in _MIXABLE for user in islice(node.users, _NEARBY)) == 1


class TakesDivisionMacro(Condition):
    """LLVM would divide in full: it may not approximate, and the divisor has no exact inverse."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        divisor = node.args[1]
        lanes = divisor.args if divisor.op is GATHER else [divisor]
        is_power = any(n.op is CONSTANT and not int(n.value) & F32.fraction_mask for n in lanes)
        return is_full_division(node) and not is_power and node.args[0] is not divisor

    def __str__(self) -> str:
        return f"{describe(self.subject)} takes the whole division macro"


class Trivial(Condition):
    """LLVM may fold it away, as it does x * -1, or x - x given the flags."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node, format = bound[self.subject], self.subject.format
        sizes = {int(a.value) & format.magnitude_mask for a in node.args if a.op is CONSTANT}
        is_loose = graph.has_flag(node, "nnan")
        if node.op is ir.fmul:
            return format.one in sizes or (is_loose and 0 in sizes)
        if node.op in (ir.fadd, ir.fsub) and 0 in sizes:
            return True
        folds_equals = node.op in _MIN_MAX or (is_loose and node.op is not ir.fadd)
        return folds_equals and node.args[0] is node.args[1]

    def __str__(self) -> str:
        return f"{describe(self.subject)} is trivial"


class BecomesExtremum(Condition):
    """A select of the two values that it compares, whose flags let LLVM make one instruction."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        test, *arms = node.args
        is_loose = graph.has_flag(test, "nnan") or graph.has_flag(node, "nnan")
        return is_loose and node.type.format == F16 and set(arms) == set(test.args)

    def __str__(self) -> str:
        return f"{describe(self.subject)} becomes a min or max"


def _is_shared(node: Node) -> bool:
    """Many lanes read it. Some may have turned to its guarded copy already."""
    if len(node.users) < _LANES_FOR_ONE_GUARD:
        return amdgcn.with_plain_nan in map(_OP, node.users)
    ops = [*map(_OP, islice(node.users, 2 * _NEARBY))]
    return max(map(ops.count, ops)) >= _LANES_FOR_ONE_GUARD or amdgcn.with_plain_nan in ops


class Shared(Condition):
    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        return _is_shared(node) and not node.is_constant

    def __str__(self) -> str:
        return f"many lanes share {describe(self.subject)}"


class DividesMany(Condition):
    """The divisor of several divisions, some of which a rule may have taken already."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        newest = list(islice(reversed(node.users), _NEARBY))
        divisions = sum(user.op is ir.fdiv and user.args[1] is node for user in newest)
        return divisions > 1 or any(user.op is ir.fpext and user.history for user in newest)

    def __str__(self) -> str:
        return f"several values are divided by {describe(self.subject)}"


class OnlySharedNans(Condition):
    """The value is soon rounded to bf16, and only shared values can give that a long NaN."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        reached = [bound[self.subject]]
        for node in islice(reached, _NEARBY * 4):
            users = list(islice(node.users, _NEARBY))
            if any(map(_rounds_to_bf16, users)):
                return self._sources_are_short(node)
            reached += (u for u in users if u.op in _PASS_PAYLOADS and not _is_shared(u))
        return False

    def _sources_are_short(self, root: Node) -> bool:
        # Facts are kept once they are known, so none is asked of what is yet to be rewritten.
        pending = [root]
        for _ in range(_NEARBY * 4):
            node = pending.pop()
            if node.op in _PASS_PAYLOADS and not _is_shared(node):
                pending += (arg for arg in node.args if arg.type.format)
            elif not _is_shared(node) and not _is_short(node):
                return False
            if not pending:
                return True
        return False

    def __str__(self) -> str:
        return f"{describe(self.subject)} is rounded to bf16 with no other long NaN in it"


def _rounds_to_bf16(node: Node) -> bool:
    """A rounding in integers, if its turn has not come yet, tests for NaN or sets a sticky bit."""
    if node.op is ir.bitcast:
        return any(user.op is ir.or_ for user in islice(node.users, _NEARBY))
    if node.op is ir.fcmp["uno"]:
        # PyTorch's NaN costs a select on each lane, short or not.
        arms = (arg for user in islice(node.users, 1) for arg in user.args if arg.op is CONSTANT)
        return not any(arm.value in (BF16.quiet_nan, F32.quiet_nan) for arm in arms)
    return node.op is ir.fptrunc and node.type.format == BF16


def _is_short(node: Node) -> bool:
    if node.op in (ir.widen, ir.fpext):
        return node.args[0].type.format == BF16
    # Triton's widening, if its turn has not come yet.
    if node.op is ir.bitcast:
        return node.args[0].op is ir.shl
    return node.op in (CONSTANT, ir.sitofp, ir.uitofp, amdgcn.with_plain_nan)


class FromAnotherThread(Condition):
    """A step of a reduction. LLVM does not know that what it fetches is quiet."""

    def holds(self, graph: Graph, bound: Bindings) -> bool:
        node = bound[self.subject]
        source = node.args[0] if node.op is ir.bitcast else node
        text = source.site.statement.text
        return source.op is OPAQUE and any(word in text for word in _ACROSS_THREADS)

    def __str__(self) -> str:
        return f"{describe(self.subject)} comes from another thread"
