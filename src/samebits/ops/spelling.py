"""Write operations as LLVM instructions.

Lane moves cost nothing until an instruction needs them, so a pair that is built and taken apart
again never reaches the text.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter

from samebits.ir.attributes import FAST_MATH, INTEGER_FLAGS
from samebits.ir.literals import spell_scalar
from samebits.ir.types import I8, I16, I32, Type, mangled, vector
from samebits.ops.op import CONSTANT, GATHER, LANE, LEAF, Expr, Form, Op

Flags = frozenset[str]
"""Fast-math and wrap flags, and an `!fpmath !N` attachment."""
NO_FLAGS: Flags = frozenset()
_HOLE = "\0"
_TYPE = attrgetter("type")
_INTRINSIC_CALL = r"call (\w+) (@llvm\.[\w.]+)\(([^)]*)\)"


class Operand:
    """A value to be: named already, gathered from `lanes`, or lane `index` of `source`."""

    __slots__ = ("index", "is_constant", "lanes", "source", "text", "type")

    def __init__(self, type: Type, text: str = "", is_constant: bool = False) -> None:
        self.type = type
        self.text = text
        self.is_constant = is_constant
        self.lanes: Sequence[Operand] = ()
        self.source: Operand | None = None
        self.index = 0

    def lane(self, index: int) -> "Operand":
        if not self.type.is_vector:
            return self
        if self.lanes:
            return self.lanes[index]
        lane = Operand(self.type.scalar)
        lane.source, lane.index = self, index
        return lane


@lru_cache(maxsize=4096)
def constant(type: Type, bits: int) -> Operand:
    lane = Operand(type.scalar, spell_scalar(type.scalar, bits), is_constant=True)
    return gather([lane] * type.count) if type.is_vector else lane


def gather(lanes: Sequence[Operand]) -> Operand:
    whole = Operand(vector(len(lanes), lanes[0].type))
    whole.lanes = lanes
    if lanes[0].is_constant and all(lane.is_constant for lane in lanes):
        whole.text = "<" + ", ".join(f"{lane.type} {lane.text}" for lane in lanes) + ">"
    return whole


def structure(op: Op, type: Type, operands: Sequence[Operand], value: int | str) -> Operand:
    """A constant or a lane move, which needs no instruction yet."""
    if op is LANE:
        return operands[0].lane(int(value))
    if op is GATHER:
        return gather(operands)
    return constant(type, int(value)) if op is CONSTANT else Operand(type, str(value), True)


class Speller:
    """Collects instructions in `lines`, and in `declarations` what they call."""

    def __init__(self, prefix: str) -> None:
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.location = ""
        """The `!dbg` of every new instruction, if any."""
        self._prefix = prefix
        self._count = 0
        self._moves: dict[str, str] = {}

    def start_block(self) -> None:
        self._moves.clear()

    def apply(
        self,
        op: Op,
        type: Type,
        operands: Sequence[Operand],
        flags: Flags = NO_FLAGS,
        *,
        by_lanes: bool = False,
        asm_prefix: str = "",
    ) -> Operand:
        splits = type.is_vector and (by_lanes or not op.takes_vectors)
        if splits and any(operand.type.is_vector for operand in operands):
            columns = ([operand.lane(i) for operand in operands] for i in range(type.count))
            return gather(
                [self.apply(op, type.scalar, c, flags, asm_prefix=asm_prefix) for c in columns]
            )
        if op.text == "bitcast":
            if type is I16 and (half := self._half_word(operands[0])):
                return half
            if operands[0].type.lanes > type.lanes:
                operands = [self._frozen(operands[0])]
        elif op.expansion:
            return self._expand(op, operands)
        elif op.text == "select" and _is_splat(operands[0]):
            operands = [operands[0].lane(0), *operands[1:]]
        elif op.scalar_operands:
            operands = [o.lane(0) if i in op.scalar_operands else o for i, o in enumerate(operands)]
        key: list[Hashable] = [op, type, flags, asm_prefix]
        names = []
        for operand in operands:
            key.append(operand.type)
            names.append(operand.text or self.name(operand))
        template, declarations = _template(*key)
        if declarations:
            self.declarations |= declarations
        return Operand(type, self.define(template % tuple(names)))

    def _expand(self, op: Op, operands: Sequence[Operand]) -> Operand:
        root, leaves, parts = _expanded(op, *map(_TYPE, operands))
        known = dict(zip(leaves, operands, strict=True))
        self._write(parts, known, {})
        return known[root]

    def expression(
        self, root: Expr, known: dict[Expr, Operand], flags: dict[Expr, Flags] | None = None
    ) -> Operand:
        """Write a tree whose leaves are in `known`, which gains all the other parts."""
        self._write(list(root.walk(set(known))), known, flags or {})
        return known[root]

    def _write(
        self, parts: list[Expr], known: dict[Expr, Operand], flags: dict[Expr, Flags]
    ) -> None:
        for part in parts:
            operands = [*map(known.__getitem__, part.args)]
            if part.op.computes:
                known[part] = self.apply(part.op, part.type, operands, flags.get(part, NO_FLAGS))
            else:
                known[part] = structure(part.op, part.type, operands, part.value)

    def name(self, operand: Operand) -> str:
        """The text that stands for `operand` from here to the end of the block."""
        if operand.text:
            return operand.text
        if operand.source:
            return self._move(f"extractelement {self.typed(operand.source)}, i32 {operand.index}")
        return self._build_vector(operand.lanes)

    def typed(self, operand: Operand) -> str:
        return f"{operand.type.text} {operand.text or self.name(operand)}"

    def _frozen(self, lanes: Operand) -> Operand:
        """Lanes that are about to be merged, so that poison in one does not spread to the rest."""
        if lanes.lanes and all(lane.is_constant and lane.text != "poison" for lane in lanes.lanes):
            return lanes
        return Operand(lanes.type, self._move(f"freeze {self.typed(lanes)}"))

    def _half_word(self, pair: Operand) -> Operand | None:
        """Two neighbouring bytes, taken from their word: LLVM would take them one by one."""
        if pair.type is not vector(2, I8) or not pair.lanes:
            return None
        low, high = pair.lanes
        source, start = low.source, low.index
        if not source or high.source is not source or high.index != start + 1:
            return None
        if start % 2 or source.type.count % 4:
            return None
        frozen = self.name(self._frozen(source))
        words = vector(source.type.count // 4, I32)
        whole = Operand(words, self._move(f"bitcast {source.type} {frozen} to {words}"))
        shifted = self._move(f"lshr {self.typed(whole.lane(start // 4))}, {start % 4 * 8}")
        return Operand(I16, self._move(f"trunc i32 {shifted} to i16"))

    def define(self, instruction: str, name: str = "") -> str:
        """Add a line, and give the name of its result: a new one unless it is told."""
        self._count += 1
        name = name or f"{self._prefix}{self._count}"
        attached = ", !dbg " if self.location else ""
        self.lines.append(f"{name} = {instruction}{attached}{self.location}")
        return name

    def _move(self, instruction: str) -> str:
        name = self._moves.get(instruction)
        if name is None:
            name = self._moves[instruction] = self.define(instruction)
        return name

    def _shuffle(self, sources: Sequence[Operand], mask: Iterable[int | None]) -> str:
        second = self.typed(sources[1]) if sources[1:] else f"{sources[0].type} poison"
        return self._move(
            f"shufflevector {self.typed(sources[0])}, {second}, {_spelled_mask(*mask)}"
        )

    def _build_vector(self, lanes: Sequence[Operand]) -> str:
        type = vector(len(lanes), lanes[0].type)
        sources: dict[Operand, int] = {}
        mask: list[int | None] = []
        from_vectors = True
        for lane in lanes:
            if lane.source:
                number = sources.setdefault(lane.source, len(sources))
                mask.append(lane.index + lane.source.type.count * number)
            else:
                mask.append(None)
                from_vectors = from_vectors and lane.text == "poison"
        if from_vectors and 0 < len(sources) <= 2:
            first, last = next(iter(sources)), next(reversed(sources))
            if first.type is type is last.type and all(p in (i, None) for i, p in enumerate(mask)):
                return self.name(first)
            if first.type is last.type:
                return self._shuffle(list(sources), mask)
        if len(lanes) <= 2 or not sources:
            # An `undef` that is inserted costs instructions, as any other value would.
            text = "undef" if any(lane.text == "undef" for lane in lanes) else "poison"
            for index, lane in enumerate(lanes):
                if lane.text not in ("poison", "undef"):
                    inserted = f"{self.typed(lane)}, i32 {index}"
                    text = self._move(f"insertelement {type.text} {text}, {inserted}")
            return text
        # Joining halves keeps each pair in its register.
        half = 1 << (len(lanes) - 1).bit_length() - 1
        padding = [Operand(type.scalar, "poison", is_constant=True)] * (2 * half - len(lanes))
        halves = gather(lanes[:half]), gather([*lanes[half:], *padding])
        return self._shuffle(halves, range(len(lanes)))


@lru_cache(maxsize=1024)
def _expanded(op: Op, *types: Type) -> tuple[Expr, list[Expr], list[Expr]]:
    """The expansion, its leaves, and its other parts with operands first."""
    assert op.expansion
    leaves = [Expr(LEAF, type) for type in types]
    root = op.expansion(*leaves)
    return root, leaves, list(root.walk(set(leaves)))


@lru_cache(maxsize=4096)
def _template(
    op: Op, result: Type, flags: Flags, asm_prefix: str, *types: Type
) -> tuple[str, dict[str, str]]:
    """An instruction with `%s` for the name of each operand, and the declarations that it needs."""
    words = "".join(f" {flag}" for flag in (*FAST_MATH, *INTEGER_FLAGS) if flag in flags)
    listed, declarations = ", ".join(f"{type} {_HOLE}" for type in types), {}
    if op.form is Form.BINARY:
        opcode, _, predicate = op.text.partition(" ")
        text = f"{opcode}{words} {predicate}".rstrip() + f" {types[0]} {_HOLE}, {_HOLE}"
    elif op.form is Form.CAST:
        text = f"{op.text}{words} {listed} to {result}"
    elif op.form in (Form.UNARY, Form.SELECT):
        text = f"{op.text}{words} {listed}"
    elif op.form is Form.ASM:
        assembly = (asm_prefix + _filled_in(op, result, types)).replace("\n", r"\0A\09")
        # Unless it is known to be pure, LLVM merges no loads or stores across it.
        pure = "nounwind readnone willreturn"
        text = f'call {result} asm "{assembly}", "{op.constraints}"({listed}) {pure}'
    else:
        callee = f"@{_filled_in(op, result, types)}"
        text = f"call{words} {result} {callee}({listed}{op.suffix})"
        declarations = _declarations(op, callee, result, types)
    text += "".join(f", {flag}" for flag in flags if flag[0] == "!")
    return text.replace("%", "%%").replace(_HOLE, "%s"), declarations


def _filled_in(op: Op, result: Type, types: Sequence[Type]) -> str:
    ptx = mangled(result.scalar) + (f"x{result.count}" if result.is_vector else "")
    return op.text.format(*map(mangled, types), r=mangled(result), ptx=ptx)


def _declarations(op: Op, callee: str, result: Type, types: Sequence[Type]) -> dict[str, str]:
    """That of the callee; or its definition, and those of the intrinsics that it calls."""
    parameters = [type.text for type in types] + ["metadata"] * bool(op.suffix)
    found = {callee: op.definition or f"declare {result} {callee}({', '.join(parameters)})"}
    for type, name, arguments in re.findall(_INTRINSIC_CALL, op.definition):
        listed = ", ".join(argument.split()[0] for argument in arguments.split(","))
        found[name] = f"declare {type} {name}({listed})"
    return found


@lru_cache(maxsize=256)
def _spelled_mask(*picks: int | None) -> str:
    listed = ", ".join(f"i32 {'poison' if pick is None else pick}" for pick in picks)
    return f"{vector(len(picks), I32)} <{listed}>"


def _is_splat(operand: Operand) -> bool:
    return bool(operand.lanes) and all(lane is operand.lanes[0] for lane in operand.lanes)
