"""Find the loads that LLVM may answer from an earlier store or load, or from a constant."""

from collections import defaultdict
from typing import NamedTuple

from samebits.errors import SamebitsError
from samebits.ir.types import Type
from samebits.ir.values import Expression, Global, Local, Value
from samebits.passes.veiling.columns import CALM_RUNS
from samebits.passes.veiling.samples import Samples
from samebits.passes.veiling.steps import Step
from samebits.passes.veiling.values import Values
from samebits.patterns import regex
from samebits.rewrite.graph import OPAQUE, Graph, Node, Site
from samebits.targets import Isa

_BLOCK_WRITE = regex(r"@llvm\.mem(?:set|cpy|move)\b")
_MASKED = regex(
    r"@llvm\.masked\.(?:(?P<load>load|gather|expandload)|store|scatter|compressstore)\b"
)
_BARRIER = regex(r'@llvm\.(?:amdgcn\.s\.barrier\(|nvvm\.bar)|asm sideeffect "')
_PLAIN_WORD = regex(r"= load (?:atomic |volatile )*(?:i\d+|ptr)\b")
_CONSTANT = regex(r"^[^@%\"]*?\bconstant ")
_UNIFORM = regex(r"\b(?:zeroinitializer|undef|poison|splat)\b")
_ALIASING = ("!tbaa", "!alias.scope", "!noalias", "!invariant.load")
_NEVER_FORWARDED = frozenset(("volatile", "monotonic", "acquire", "seq_cst"))
_DERIVED = ("getelementptr", "addrspacecast", "bitcast")
_READ_ONLY_SPACE = 4
_BUCKET = 64
"""Accesses are looked up by pieces of this many bytes, which keeps compile time linear."""
_LONGEST = 1 << 18
_MOST_KEPT = 8


class _Access(NamedTuple):
    position: int
    start: int
    size: int
    loaded: tuple[str, Type] | None


class Writer(NamedTuple):
    """What LLVM must take to change memory. A barrier has no root."""

    position: int
    root: str = ""
    kind: tuple[object, ...] = ()


def may_load_what_it_stored(graph: Graph) -> bool:
    """A quick test on the text. Most kernels have a barrier between the two, or no such pair."""
    is_stored = {False: False, True: False}
    casts = (node.site.statement for node in graph.opaque)
    cast = {each.names[-1] for each in casts if each.opcode == "bitcast"}
    for node in graph.opaque:
        opcode, template = node.site.statement.opcode, node.site.statement.template
        is_shared = "addrspace(3)" in template
        if (
            opcode == "load"
            and is_stored[is_shared]
            and (node.value in cast or _may_hold_floats(node))
        ):
            return True
        if opcode == "store" or "@llvm.mem" in template:
            is_stored[is_shared] = True
        elif opcode == "call" and is_stored[True] and _BARRIER.search(template):
            is_stored[True] = False
    return False


def _may_hold_floats(load: Node) -> bool:
    """Not a pointer, nor an integer that only counts or compares."""
    if not _PLAIN_WORD.search(load.site.statement.template):
        return True
    pending, seen = [load], {load}
    while pending and len(seen) < _BUCKET:
        for user in pending.pop().users.keys() - seen:
            if user.type.format or user.site.statement.opcode == "bitcast":
                return True
            seen.add(user)
            pending += [user] * (user.op is not OPAQUE)
    return bool(pending)


class Memory:
    """Is shown every opaque statement of a function, in order."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.writers: tuple[Writer, ...] = ()
        """The latest that lie on every way to the present statement."""
        self._accesses: dict[object, list[_Access]] = defaultdict(list)
        self._anywhere: dict[str, int] = {}
        """For a root, or "" for all, the latest write whose place is not known."""
        self._roots: dict[str, str] = {}
        self._names: dict[int, str] = {}
        parameters = values.function.header.parameters
        self._private = {each.name for each in parameters if "noalias" in each.attributes}

    def visit_call(self, site: Site, samples: Samples) -> None:
        template, name = site.statement.template, site.statement.name
        if _BARRIER.search(template):
            self._add_writer(Writer(site.index))
        elif "@llvm.m" in template:
            step = self.values.step_of(site.statement)
            masked = _MASKED.match(step.callee)
            if masked and masked["load"] and name:
                self._visit_masked_load(site, step, samples)
            elif masked or _BLOCK_WRITE.match(step.callee):
                self._anywhere[self._root(step.operands[bool(masked)])] = site.index

    def _visit_masked_load(self, site: Site, step: Step, samples: Samples) -> None:
        """It becomes plain loads under branches, and those of a known mask go."""
        mask = samples.of_operand(step.operands[-2])
        lanes = range(step.parsed.type.lanes)
        if mask is None or any(len({bits >> n & 1 for bits in mask}) == 1 for n in lanes):
            self.values.traced.add(site.statement.name or "")
        self.visit_load(site, step, samples)

    def visit_store(self, site: Site, step: Step, samples: Samples) -> None:
        value, pointer = step.operands
        root, place = self._root(pointer), self._place(pointer, value.type, samples)
        if place:
            self._record(place[0], _Access(site.index, *place[1:], None))
        else:
            self._anywhere[root if samples.of_operand(pointer) else ""] = site.index
        if self._may_alias_others(root):
            self._add_writer(Writer(site.index, root, self._kind(step, pointer)))

    def visit_load(self, site: Site, step: Step, samples: Samples) -> None:
        name, pointer, type = site.statement.name or "", step.operands[0], step.parsed.type
        if not _NEVER_FORWARDED.isdisjoint(step.parsed.words):
            return
        root, place = self._root(pointer), self._place(pointer, type, samples)
        since = self._last_change(root, step, pointer)
        is_traced = (
            place is None
            or max(self._anywhere.get(root, -1), self._anywhere.get("", -1)) > since
            or self._is_foreseen(root, place[0], samples)
        )
        if place:
            shape, start, size = place
            for earlier in self._overlapping(shape, start, size, since):
                if earlier.loaded and (earlier.start, earlier.loaded[1]) == (start, type):
                    self.values.identify_as(name, earlier.loaded[0])
                else:
                    is_traced = True
            self._record(shape, _Access(site.index, start, size, (name, type)))
        if is_traced:
            self.values.traced.add(name)

    def _add_writer(self, writer: Writer) -> None:
        others = (each for each in self.writers[:_MOST_KEPT] if each[1:] != writer[1:])
        self.writers = (writer, *others)

    def _root(self, pointer: Value) -> str:
        """The name that an address is an offset from."""
        passed = []
        while True:
            if isinstance(pointer, Expression):
                pointer = pointer.instruction.operands[0]
                continue
            name = pointer.name if isinstance(pointer, Local | Global) else "null"
            step = None if name in self._roots else self.values.step(name)
            is_derived = step and step.parsed.opcode in _DERIVED
            base = step and (step.operands[0] if is_derived else self.values.source(step))
            passed.append(name)
            if base is None:
                number = self.values.number_of_name(name)
                root = self._roots.get(name) or self._names.setdefault(number, name)
                self._roots.update(dict.fromkeys(passed, root))
                return root
            pointer = base

    def _may_alias_others(self, root: str) -> bool:
        """LLVM knows nothing of where it points."""
        leaf = self.values.leaves.get(root)
        is_plain = leaf and leaf.site.statement.opcode in ("", "load", "extractvalue")
        return bool(is_plain) and root not in self._private and root not in self.values.traced

    def _place(
        self, pointer: Value, type: Type, samples: Samples
    ) -> tuple[tuple[int, ...], int, int] | None:
        """What its address shares with all at a constant distance; its start, and its size."""
        column = samples.of_operand(pointer)
        try:
            size = type.bits // 8 or self.values.layout.size(type)
        except SamebitsError:
            return None
        if column is None or size > _LONGEST:
            return None
        return _shape(column), column[0], size

    @staticmethod
    def _kind(step: Step, pointer: Value) -> tuple[object, ...]:
        """LLVM cannot tell accesses of one kind apart by anything but their addresses."""
        return pointer.type, *map(step.parsed.metadata.get, _ALIASING)

    def _last_change(self, root: str, step: Step, pointer: Value) -> int:
        """LLVM carries no value of this memory past that statement."""
        is_shared = self._may_alias_others(root)
        is_reachable = is_shared or root.startswith("@")
        kind = self._kind(step, pointer)
        if not is_reachable or pointer.type.address_space == _READ_ONLY_SPACE or any(kind[2:]):
            return -1
        changes = (
            writer.position
            for writer in self.writers
            if not writer.root or (writer.kind == kind and is_shared and writer.root != root)
        )
        return next(changes, -1)

    def _is_foreseen(self, root: str, shape: tuple[int, ...], samples: Samples) -> bool:
        """It is on the stack, which AMD's back end may put in registers, or it is a constant."""
        if root.startswith("%"):
            node = self.values.leaves.get(root)
            is_stack = node is not None and node.site.statement.opcode == "alloca"
            return is_stack and self.values.graph.target.isa is Isa.AMDGCN
        entity = self.values.module.entities.get(root)
        if not (entity and _CONSTANT.match(entity.text)) or "external" in entity.text[:20]:
            return False
        own = samples.of_global(root)
        return shape == _shape(own) or bool(_UNIFORM.search(entity.text))

    def _record(self, shape: tuple[int, ...], access: _Access) -> None:
        for bucket in _buckets(access.start, access.size):
            self._accesses[shape, bucket].append(access)

    def _overlapping(self, shape: object, start: int, size: int, since: int) -> list[_Access]:
        return [
            access
            for bucket in _buckets(start, size)
            for access in self._accesses[shape, bucket][-_BUCKET:]
            if access.position > since and start - access.size < access.start < start + size
        ]


def _shape(column: tuple[int, ...]) -> tuple[int, ...]:
    return tuple((address - column[0]) % (1 << 32) for address in column[:CALM_RUNS])


def _buckets(start: int, size: int) -> range:
    return range(start // _BUCKET, (start + size - 1) // _BUCKET + 1)
