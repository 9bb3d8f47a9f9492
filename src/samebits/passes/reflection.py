"""Answer `__nvvm_reflect` as NVPTX's code generator will, and drop the branches not taken.

Inlined libdevice code is full of such branches. LLVM removes them before it selects instructions,
so we must too, or patterns and fusions would end at them. Every line keeps its number.
"""

from itertools import pairwise

from samebits.errors import SamebitsError
from samebits.ir.body import Block, Statement, renamed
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
        for statement in block.statements:
            if statement.callee not in REFLECT and (
                statement.is_debug_record or self.known.keys().isdisjoint(statement.uses())
            ):
                continue
            try:
                parsed = self.function.module.parse(statement)
            except SamebitsError:
                continue
            if parsed.opcode in ("br", "switch"):
                taken = self._taken(parsed)
                self.edits[statement] = f"br label {taken}"
                return [taken]
            if statement.name and (bits := self._value(parsed)) is not None:
                self.known[statement.name] = Constant(parsed.type, bits)
                self.aliases[statement.name] = spell_scalar(parsed.type, bits)
                self.edits[statement] = ""
        return block.successors()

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

    def _taken(self, branch: Instruction) -> str:
        selector, *cases = map(self._constant, branch.operands)
        if branch.opcode == "br":
            return branch.labels[not (selector and selector.bits)]
        return branch.labels[cases.index(selector) + 1 if selector in cases else 0]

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
        pieces: list[str] = []
        position = 0

        def put(end: int, text: str | None) -> None:
            nonlocal position
            old, position = body[position:end], end
            lines_lost = 0 if text is None else old.count("\n") - text.count("\n")
            indent = old[len(old.rstrip(" ")) :]
            pieces.append(old if text is None else text + "\n" * lines_lost + indent)

        for block in self.function.blocks:
            is_dead = block.label not in reached
            put(block.statements[0].start, "" if is_dead or block.label in self.aliases else None)
            for statement in block.statements:
                put(
                    statement.start + len(statement.text),
                    "" if is_dead else self.edits.get(statement),
                )
                if is_dead and statement.name:
                    self.aliases[statement.name] = "poison"
        return renamed("".join(pieces), {name: self._final(name) for name in self.aliases})

    def _final(self, name: str) -> str:
        """Each alias on the way is shortened, so a long chain is followed only once."""
        passed = []
        while name in self.aliases:
            passed.append(name)
            name = canonical_name(self.aliases[name])
        self.aliases.update(dict.fromkeys(passed, name))
        return name
