"""Answer `__nvvm_reflect` as NVPTX's code generator will, and drop the branches not taken.

Inlined libdevice code is full of such branches. LLVM removes them before it selects instructions,
so we must too, or patterns and fusions would end at them. Every line keeps its number.
"""

from contextlib import suppress
from itertools import pairwise

from samebits.errors import SamebitsError
from samebits.ir.body import Block, Statement, renamed, splice
from samebits.ir.literals import NAME, canonical_name, spell_scalar
from samebits.ir.module import Function, Module
from samebits.ir.reflect import REFLECT, reflect
from samebits.ir.values import Constant, Global, Instruction, Local, Value
from samebits.ops.reading import find_op
from samebits.passes.branches import without_short_branches
from samebits.patterns import regex
from samebits.rewrite.folding import fold
from samebits.targets import Target

_INCOMING = regex(rf"\[((?:[^\[\]]|\[[^\[\]]*\])*),\s*(%{NAME})\s*\]")


def resolve_reflection(text: str, target: Target, prefix: str) -> str:
    """`prefix` starts no local name of the text."""
    if not _asks(text) or "blockaddress" in text:
        return text
    module = Module(text)
    asking = (function for function in module.definitions if _asks(function.body or ""))
    bodies = {f: _Resolver(f, target).body() for f in asking}
    text = module.with_bodies(bodies)
    branching = [f.name for f, body in bodies.items() if " = phi " in body]
    if not branching:
        return text
    module = Module(text)
    functions = (module.functions[name] for name in branching)
    return module.with_bodies({f: without_short_branches(f, prefix) for f in functions})


def _asks(text: str) -> bool:
    return any(name in text for name in REFLECT)


class _Resolver:
    def __init__(self, function: Function, target: Target) -> None:
        self.function = function
        self.target = target
        self.known: dict[str, Constant] = {}
        self.aliases: dict[str, str] = {}
        self.edits: dict[Statement, str] = {}
        self.successors: dict[str, list[str]] = {}
        """Of the blocks that are still reached."""
        self._values: dict[tuple[object, ...], Constant | None] = {}

    def body(self) -> str:
        blocks = self.function.blocks
        by_label = {block.label: block for block in blocks}
        # A block is met only after those that dominate it, so their answers are known.
        pending = [blocks[0].label]
        while pending:
            if (label := pending.pop()) not in self.successors:
                self.successors[label] = self._evaluate(by_label[label])
                pending += self.successors[label]
        reached = set(self.successors)
        predecessors: dict[str, list[str]] = {label: [] for label in reached}
        for label, successors in self.successors.items():
            for successor in successors:
                predecessors[successor].append(label)
        live = [block for block in blocks if block.label in reached]
        for block in live:
            self._prune_phis(block, predecessors[block.label])
        for before, block in pairwise(live):
            only_way = predecessors[block.label] == [before.label]
            if only_way and self.successors[before.label] == [block.label]:
                self.edits[before.statements[-1]] = ""
                self.aliases[block.label] = before.label
        return self._write(reached)

    def _evaluate(self, block: Block) -> list[str]:
        """Fold what hangs on an answer, and give the successors that remain."""
        known = self.known
        for statement in block.statements:
            asks = "reflect" in statement.template and statement.callee in REFLECT
            if not asks and (known.keys().isdisjoint(statement.names) or statement.is_debug_record):
                continue
            if statement.opcode == "br":
                condition, if_true, if_false = statement.names
                return self._branch(statement, if_true if known[condition].bits else if_false)
            if statement.opcode == "switch":
                return self._branch(statement, self._case(self.function.module.parse(statement)))
            if statement.name and (value := self._folded(statement)):
                known[statement.name] = value
                self.aliases[statement.name] = spell_scalar(value.type, value.bits)
                self.edits[statement] = ""
        return block.successors()

    def _branch(self, terminator: Statement, taken: str) -> list[str]:
        self.edits[terminator] = f"br label {taken}"
        return [taken]

    def _folded(self, statement: Statement) -> Constant | None:
        """Each lane of a kernel asks the same, so equal statements are parsed once."""
        operands = (each and each.bits for each in map(self.known.get, statement.uses()))
        key = statement.template, *operands
        if key not in self._values:
            self._values[key] = None
            with suppress(SamebitsError):
                parsed = self.function.module.parse(statement)
                if (bits := self._value(parsed)) is not None:
                    self._values[key] = Constant(parsed.type, bits)
        return self._values[key]

    def _constant(self, value: Value) -> Constant | None:
        if isinstance(value, Local):
            return self.known.get(value.name)
        return value if isinstance(value, Constant) else None

    def _value(self, parsed: Instruction) -> int | None:
        if isinstance(parsed.callee, Global) and parsed.callee.name in REFLECT:
            return reflect(self.function.module, parsed.operands[0], self.target)
        operands = [(c.type, c.bits) for c in map(self._constant, parsed.operands) if c]
        op = find_op(parsed)
        if op is None or parsed.type.format or len(operands) < len(parsed.operands):
            return None
        return fold(op, parsed.type, operands, self.function.environment)

    def _case(self, switch: Instruction) -> str:
        selector, *cases = map(self._constant, switch.operands)
        return switch.labels[cases.index(selector) + 1 if selector in cases else 0]

    def _prune_phis(self, block: Block, predecessors: list[str]) -> None:
        for phi in (statement for statement in block.statements if statement.opcode == "phi"):
            entries = list(_INCOMING.finditer(phi.text))
            by_block = {canonical_name(entry[2]): entry for entry in entries}
            kept = [by_block[label] for label in predecessors]
            if len(kept) == 1 and phi.name:
                self.aliases[phi.name] = kept[0][1].strip()
                self.edits[phi] = ""
            elif len(kept) < len(entries):
                head, tail = phi.text[: entries[0].start()], phi.text[entries[-1].end() :]
                self.edits[phi] = head + ", ".join(entry[0] for entry in kept) + tail.rstrip()

    def _write(self, reached: set[str]) -> str:
        body = self.function.body or ""
        edits: list[tuple[int, int, str]] = []

        def put(start: int, end: int, text: str) -> None:
            old = body[start:end]
            indent = old[len(old.rstrip(" ")) :]
            edits.append((start, end, text + "\n" * (old.count("\n") - text.count("\n")) + indent))

        start = 0
        for block in self.function.blocks:
            last = block.statements[-1]
            end = last.start + len(last.text)
            if block.label not in reached:
                put(start, end, "")
                self.aliases |= {each.name: "poison" for each in block.statements if each.name}
            elif block.label in self.aliases:
                put(start, block.statements[0].start, "")
            start = end
        for statement, text in self.edits.items():
            put(statement.start, statement.start + len(statement.text), text)
        return renamed(splice(body, edits), {name: self._final(name) for name in self.aliases})

    def _final(self, name: str) -> str:
        """Each alias on the way is shortened, so a long chain is followed only once."""
        passed = []
        while name in self.aliases:
            passed.append(name)
            name = canonical_name(self.aliases[name])
        self.aliases.update(dict.fromkeys(passed, name))
        return name
