"""A function's values by name and by number. Two that LLVM would merge have one number."""

from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import permutations

from samebits.ir.body import Statement
from samebits.ir.layout import DataLayout
from samebits.ir.module import Module
from samebits.ir.values import Constant, Local, Value
from samebits.ops import ir
from samebits.ops.op import CONSTANT
from samebits.passes.veiling.control import Flow
from samebits.passes.veiling.steps import Step, step_of
from samebits.patterns import regex
from samebits.records import cached_property
from samebits.rewrite.graph import OPAQUE, Node
from samebits.rewrite.reader import Reading
from samebits.targets import Isa

_RANGE = regex(r"(?:range\(|^!\{)i\d+ (-?\d+), (?:i\d+ )?(-?\d+)[)}]")
_THREAD_INDEX = regex(r"@llvm\.(?:nvvm\.read\.ptx\.sreg\.tid|amdgcn\.workitem\.id)\.")
_NOT_NEGATIVE = regex(r"@llvm\.nvvm\.read\.ptx\.sreg\.(?:n?ctaid|ntid)\.|@llvm\.abs\.i32")
_BIT_COUNT = regex(r"@llvm\.(?:ctpop|cttz)\b")
_LANE_READ = regex(r"@llvm\.amdgcn\.(?:readfirstlane|readlane|permlane64)\b")
_OWN_INTRINSIC = regex(r"@llvm\.(?!nvvm\.|amdgcn\.|masked\.)")
_NEW_VALUE = regex(r" asm |@llvm\.amdgcn\.(?!read|permlane64)")
_MOST_THREADS = 1024
_LONGEST_CHAIN = 256
_DEEPEST = 48
"""Of the recursion. Values that are numbered in their order never come near it."""
_UNSHARED = frozenset(("", "load", "alloca", "atomicrmw", "cmpxchg"))


class Values:
    def __init__(self, reading: Reading) -> None:
        self.function = reading.function
        self.module = reading.function.module
        self.graph = reading.graph
        self.lifted = reading.lifted
        self.flow = Flow(reading.function)
        self.leaves = reading.leaves
        self.traced: set[str] = set()
        """The opaque values that LLVM may find to be others."""
        self.has_twin_loads = False
        self._steps: dict[Statement, Step] = {}
        self._depth = 0
        self._by_node: dict[Node, int] = {}
        self._by_name: dict[str, int] = {}
        self._by_key: dict[Hashable, int] = {}

    @cached_property
    def layout(self) -> DataLayout:
        return DataLayout(self.module, self.graph.target.isa)

    def number(self, node: Node) -> int:
        number = self._by_node.get(node)
        if number is None:
            if node.op is OPAQUE:
                number = self.number_of_name(str(node.value))
            else:
                self._depth += 1
                is_near = self._depth < _DEEPEST
                key = self._key(node, [*map(self.number, node.args)]) if is_near else node
                self._depth -= 1
                number = self._by_key.setdefault(key, len(self._by_key))
            self._by_node[node] = number
        return number

    @staticmethod
    def _key(node: Node, operands: list[int]) -> Hashable:
        op = node.op
        if op.mirror and operands[0] > operands[1]:
            op, operands[:2] = op.mirror, operands[1::-1]
        return (op, node.type, node.value, *operands)

    def exists_with(self, user: Node, old: Node, number: int) -> bool:
        """Whether the function computes `user` with the value of this number in place of `old`."""
        operands = [number if arg is old else self.number(arg) for arg in user.args]
        return self._key(user, operands) in self._by_key

    def number_of_name(self, name: str) -> int:
        """Of a value that the graph does not compute, or of any other name."""
        if name not in self._by_name:
            self._depth += 1
            key = self._key_of_name(name)
            self._depth -= 1
            self._by_name[name] = self._by_key.setdefault(key, len(self._by_key))
        return self._by_name[name]

    def _key_of_name(self, name: str) -> Hashable:
        if name not in self.leaves or self._depth > _DEEPEST:
            return name
        statement = self.leaves[name].site.statement
        if statement.opcode in _UNSHARED or "sideeffect" in statement.template:
            return name
        if statement.opcode == "phi" and self.is_in_loop_header(name):
            return name
        uses = (
            tuple(map(self.number, self.lifted[use].lanes))
            if use in self.lifted
            else self.number_of_name(use)
            for use in statement.uses()
        )
        return (statement.template, *uses)

    def identify_as(self, name: str, earlier: str) -> None:
        self._by_name.setdefault(name, self.number_of_name(earlier))
        self.has_twin_loads = True
        if earlier in self.traced:
            self.traced.add(name)

    def numbered(self) -> Iterator[tuple[Node, int]]:
        return iter(self._by_node.items())

    def step(self, name: str) -> Step | None:
        """The opaque statement that defines it."""
        leaf = self.leaves.get(name) if name else None
        return self.step_of(leaf.site.statement) if leaf and leaf.site.index >= 0 else None

    def step_of(self, statement: Statement) -> Step:
        if statement not in self._steps:
            self._steps[statement] = step_of(self.module, statement)
        return self._steps[statement]

    def branch(self, rank: int) -> Step | None:
        """That at the end of a block, if it has a condition."""
        statement = self.flow.blocks[rank].statements[-1]
        is_plain = statement.opcode not in ("br", "switch") or "," not in statement.template
        step = None if is_plain else self.step_of(statement)
        return step if step and step.operands else None

    def node(self, value: Value) -> Node | None:
        """That of a scalar."""
        if isinstance(value, Constant):
            return self.graph.constant(value.type, value.bits)
        if not isinstance(value, Local) or value.type.is_vector:
            return None
        site = self.lifted.get(value.name)
        return site.lanes[0] if site else self.leaves.get(value.name)

    @property
    def inlined(self) -> frozenset[str]:
        """The functions that are called, and that AMD's back end will inline."""
        return _inlined(self.module) if self.graph.target.isa is Isa.AMDGCN else frozenset()

    def shows_result(self, call: Statement) -> bool:
        function = self.module.functions.get(call.callee)
        parameters = function.header.parameters if function else ()
        returns = "returned" in call.template or any("returned" in p.attributes for p in parameters)
        return returns or call.callee in self.inlined

    def range_of(self, name: str) -> tuple[int, int] | None:
        """The least value and the count of values, where an attribute or the target says so."""
        if (step := self.step(name)) is None:
            parameters = self.function.header.parameters
            text = " ".join(w for each in parameters if each.name == name for w in each.attributes)
        elif step.parsed.opcode not in ("call", "load"):
            return None
        elif (note := step.parsed.metadata.get("!range")) in self.module.entities:
            text = self.module.entities[note or ""].text
        else:
            text = " ".join(step.parsed.words)
        if (bounds := _RANGE.search(text)) and int(bounds[1]) < int(bounds[2]):
            return int(bounds[1]), int(bounds[2]) - int(bounds[1])
        if step and _BIT_COUNT.match(step.callee):
            return 0, step.parsed.type.scalar.bits + 1
        if step and _THREAD_INDEX.match(step.callee):
            sizes = self.function.header.attributes.get("amdgpu-flat-work-group-size", "")
            most = sizes.rpartition(",")[2]
            return 0, (most.isdecimal() and int(most)) or _MOST_THREADS
        return (0, (1 << 31) - 1) if step and _NOT_NEGATIVE.match(step.callee) else None

    def source(self, step: Step) -> Value | None:
        """The value that a member of an aggregate, or a read of another lane, may come down to."""
        if _LANE_READ.match(step.callee):
            return None if self._differs_by_thread(step.operands[0]) else step.operands[0]
        if step.parsed.opcode != "extractvalue":
            return None
        whole, path = step.operands[0], step.parsed.indices
        for _ in range(_LONGEST_CHAIN):
            inner = self.step(whole.name) if isinstance(whole, Local) else None
            opcode, indices = (inner.parsed.opcode, inner.parsed.indices) if inner else ("", ())
            if inner and opcode == "extractvalue":
                whole, path = inner.operands[0], indices + path
            elif inner and opcode == "insertvalue":
                is_inside = path[: len(indices)] == indices
                whole, path = inner.operands[is_inside], path[len(indices) * is_inside :]
            else:
                break
            if not path:
                return whole
        is_new = isinstance(whole, Local) and whole.name not in self.traced
        if is_new and not (inner and (opcode in ("select", "freeze") or self.is_function(inner))):
            return None
        return whole

    def is_input(self, name: str) -> bool:
        """A quick yes for what is plainly new, such as a load that is not traced."""
        leaf = self.leaves.get(name)
        if leaf is None or name in self.traced:
            return False
        statement = leaf.site.statement
        if statement.opcode == "extractvalue":
            whole = self.leaves.get(statement.names[-1])
            return whole is not None and " asm " in whole.site.statement.template
        return statement.opcode in _UNSHARED or bool(_NEW_VALUE.search(statement.template))

    def _differs_by_thread(self, value: Value) -> bool:
        return isinstance(value, Local) and value.name in self._varying

    @cached_property
    def _varying(self) -> set[str]:
        parameters = () if self.graph.is_kernel else self.function.header.parameters
        names = {each.name for each in parameters if "inreg" not in each.attributes}
        for statement in [s for block in self.flow.blocks for s in block.statements] * 2:
            is_source = "workitem.id" in statement.template or ".mbcnt." in statement.template
            if statement.name and (is_source or not names.isdisjoint(statement.names)):
                names.add(statement.name)
        return names

    @staticmethod
    def is_function(step: Step) -> bool:
        """Whether LLVM can work it out from constant operands."""
        if step.parsed.opcode == "call":
            return bool(_OWN_INTRINSIC.match(step.callee))
        return step.parsed.opcode not in _UNSHARED

    def is_in_loop_header(self, phi: str) -> bool:
        return self.leaves[phi].site.block.label in self.flow.loop_headers

    def counting(self, phi: str, step: Step) -> tuple[Value, int] | None:
        """The start and the stride of a phi that only counts."""
        for start, following in permutations(step.operands) if len(step.operands) == 2 else ():
            site = self.lifted.get(following.name) if isinstance(following, Local) else None
            if site and site.lanes[0].op is ir.add:
                counter, stride = site.lanes[0].args
                if counter.value == phi and stride.op is CONSTANT:
                    return start, int(stride.value)
        return None


@lru_cache(maxsize=1)
def _inlined(module: Module) -> frozenset[str]:
    callers = module.definitions if "alwaysinline" in module.text else ()
    calls = (each for caller in callers for each in caller.statements if each.opcode == "call")
    return frozenset(call.callee for call in calls if _is_inlined(module, call))


def _is_inlined(module: Module, call: Statement) -> bool:
    callee = module.functions.get(call.callee)
    if not (callee and callee.body):
        return False
    own = module.attribute_table(step_of(module, call).parsed.attributes)
    return "alwaysinline" in callee.header.attributes | own
