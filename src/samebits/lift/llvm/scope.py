"""What is known while a module is lifted: its variables, and the values of one function.

A value is a list of lanes. Each lane's terms read only constants and registers that are assigned
once per execution of their instruction, so they stay right wherever the value may be used.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from samebits.errors import InputError, Unsupported
from samebits.formats import Format, Rounding
from samebits.ir import attributes, values
from samebits.ir.body import Statement
from samebits.ir.layout import DataLayout, round_up
from samebits.ir.literals import NAME, bare_name, canonical_name
from samebits.ir.module import Function, Module, Variable
from samebits.ir.types import Kind, Type
from samebits.lift.llvm import pure
from samebits.lift.llvm.builder import Builder
from samebits.lift.llvm.hooks import TargetCall
from samebits.lift.llvm.pointers import Pointers
from samebits.lift.llvm.products import Products
from samebits.lift.program import Layout, Register, Slot, Space, function_address
from samebits.records import cached_property
from samebits.semantics.llvm import Operand, Rewrites, Site
from samebits.targets import Isa, Target
from samebits.terms import Nans, Op, Term, bv, freedom

_MENTION = re.compile(rf"@{NAME}")
_LOOSE_ASM = re.compile(r'\basm\b[a-z ]*"[^"]*(?:mul|add|sub)(?:\.ftz)?(?:\.sat)?\.b?f\d')
_SATURATING = {"fptosi": "llvm.fptosi.sat", "fptoui": "llvm.fptoui.sat"}
REGISTER_BITS = 64
MAX_INITIAL_BYTES = 64 << 20


def mentions(text: str) -> set[str]:
    """The names of the variables and functions in a piece of IR."""
    return set(map(canonical_name, _MENTION.findall(text)))


@dataclass(eq=False)
class ModuleScope:
    module: Module
    target: Target | None
    isa: Isa | None
    warp_size: int
    fp_contract: str
    rewrites: Rewrites
    sure_flushes: frozenset[Format]
    rounding: Rounding | None
    is_reference: bool
    is_reproducible: bool
    assumptions: dict[str, None] = field(default_factory=dict)
    memory: Layout = field(default_factory=Layout)
    has_dynamic_shared: bool = False
    presets: list[tuple[int, Term]] = field(default_factory=list)
    _addresses: dict[str, int] = field(default_factory=dict)
    _unfilled: list[tuple[int, Variable]] = field(default_factory=list)

    @cached_property
    def layout(self) -> DataLayout:
        return DataLayout(self.module, self.isa)

    @cached_property
    def pointers(self) -> Pointers:
        return Pointers(self.layout, self.isa)

    def assume(self, assumption: str) -> None:
        self.assumptions[assumption] = None

    @cached_property
    def shared(self) -> tuple[dict[str, int], int]:
        """The offset of each shared variable that has a size, and where the dynamic part starts."""
        offsets, size = {}, 0
        for name, entity in self.module.entities.items():
            if name[0] == "@" and "addrspace(3)" in entity.text:
                variable = self.module.variable(name)
                if variable.address_space == 3 and self.layout.size(variable.type):
                    offsets[name] = round_up(size, self._align(variable))
                    size = offsets[name] + self.layout.size(variable.type)
        return offsets, round_up(size, 16)

    @cached_property
    def address_taken(self) -> list[Function]:
        """The functions that an indirect call may reach."""
        uses = re.findall(rf"(@{NAME})(\s*\()?", self.module.text)
        names = {canonical_name(name) for name, is_call in uses if not is_call}
        return [each for each in self.module.definitions if each.name in names]

    def address(self, name: str) -> int:
        """The address of the variable `name`, as a pointer of its own address space."""
        if name not in self._addresses:
            self._addresses[name] = self._place(name)
        return self._addresses[name]

    def preset(self, name: str, words: Sequence[Term]) -> Term:
        if name not in self._addresses:
            address = self._addresses[name] = self.memory.place(
                name, Space.CONSTANT, 4 * len(words)
            )
            self.presets += [(address + 4 * index, word) for index, word in enumerate(words)]
        return bv.const(self._addresses[name], 64)

    def _align(self, variable: Variable) -> int:
        return variable.align or self.layout.align(variable.type)

    def _place(self, name: str) -> int:
        if name not in self.module.entities:
            return function_address(bare_name(name))
        variable = self.module.variable(name)
        space = self.pointers.space(variable.address_space)
        if space is Space.SHARED:
            offsets, end = self.shared
            self.has_dynamic_shared |= name not in offsets
            return offsets.get(name, end)
        if space is Space.LOCAL:
            raise Unsupported(f"{name}, a variable in local memory, is not modelled")
        self._check_has_size(name)
        is_external = variable.initializer is None
        is_set_outside = is_external or "externally_initialized" in variable.words
        is_constant = "constant" in variable.words and not is_set_outside
        is_local = not {"internal", "private"}.isdisjoint(variable.words)
        self._unfilled.append((len(self.memory.variables), variable))
        return self.memory.place(
            bare_name(name),
            Space.CONSTANT if is_constant else Space.GLOBAL,
            self.layout.size(variable.type),
            is_open=is_set_outside or not (is_constant or is_local),
            is_external=is_external,
        )

    def _check_has_size(self, name: str) -> None:
        """With all that it points to, so that only its users fail, and not the whole module."""
        pending, seen = [name], {name}
        while pending:
            variable = self.module.variable(pending.pop())
            is_external = variable.initializer is None and variable.address_space != 3
            if is_external and not self.layout.size(variable.type):
                raise Unsupported(f"the size of {variable.name} is not in this module")
            mentioned = mentions(self.module.entities[variable.name].text) - seen
            seen |= mentioned
            pending += (
                n for n in mentioned if n in self.module.entities and n not in self._addresses
            )

    def fill_variables(self, scope: "Scope") -> None:
        """Write the initial bytes of each variable in use, which may bring others into use."""
        while self._unfilled:
            index, variable = self._unfilled.pop()
            content = bytearray()
            pending = [(0, variable.initializer)]
            while pending:
                offset, value = pending.pop()
                if value is None or isinstance(value, values.Zero | values.Undefined):
                    continue
                if isinstance(value, values.Aggregate) and not value.type.is_vector:
                    starts = (offset + start for start, _ in self.layout.members(value.type))
                    pending += reversed(list(zip(starts, value.elements, strict=False)))
                    continue
                if offset > MAX_INITIAL_BYTES:
                    raise Unsupported(f"the contents of {variable.name} are past the size limit")
                packed = bv.concat(*(lane.bits for lane in scope.read(value)))
                content += bytes(offset - len(content))
                content += (packed.value or 0).to_bytes(round_up(packed.width, 8) // 8, "little")
            placed = self.memory.variables
            placed[index] = replace(placed[index], initial=bytes(content))


class Scope:
    def __init__(self, outer: ModuleScope, function: Function) -> None:
        self.outer = outer
        self.function = function
        self.layout = outer.layout
        self.pointers = outer.pointers
        self.builder = Builder()
        self.products = Products()
        self.pure_asm: dict[str | None, TargetCall] = {}  # By the name of the result.
        self.name: str | None = None  # That of the value which is being defined.
        self._values: dict[str, list[Operand]] = {}
        self._flags = attributes.implied_flags(function.header.attributes)

    @cached_property
    def may_fuse(self) -> bool:
        is_flagged = re.search(r"\b(contract|fast)\b", self.function.body or "")
        mode = self.outer.fp_contract
        return mode == "fast" or (mode == "on" and bool(is_flagged or "contract" in self._flags))

    @cached_property
    def may_fuse_with_asm(self) -> bool:
        is_open = self.outer.is_reference and self.outer.isa is Isa.PTX and self.may_fuse
        return is_open and bool(_LOOSE_ASM.search(self.function.body or ""))

    @cached_property
    def _statements(self) -> dict[str | None, Statement]:
        return {each.name: each for each in self.function.statements}

    def definition(self, value: values.Value, *opcodes: str) -> values.Instruction | None:
        """The instruction that makes `value`, if it has one of these opcodes."""
        found = self._statements.get(value.name) if isinstance(value, values.Local) else None
        return self.outer.module.parse(found) if found and found.opcode in opcodes else None

    def site(self, name: str, instruction: values.Instruction) -> Site:
        flags = self._flags.union(instruction.words, attributes.fast_math_flags(instruction.words))
        if self.outer.fp_contract == "off":
            flags -= {"contract"}
        elif self.outer.fp_contract == "fast" and name in ("fadd", "fsub", "fmul", "llvm.fmuladd"):
            flags |= {"contract"}
        if self.outer.is_reproducible:
            flags, name = flags - {"nnan", "ninf"}, _SATURATING.get(name, name)
        return Site(
            name,
            tuple(operand.type.scalar for operand in instruction.operands),
            pure.lane_type(self.outer.module.resolve(instruction.type)),
            flags,
            instruction.predicate,
            self.function.environment,
            Nans.LLVM_NVIDIA if self.outer.isa is Isa.PTX else Nans.LLVM,
            Rounding.NEAREST_EVEN,
            pure.fpmath(self.outer.module, instruction),
            self.outer.rewrites,
            self.outer.sure_flushes,
        )

    def widths(self, type: Type) -> list[int]:
        return [self.layout.width(lane) for lane in self.layout.lanes(type)]

    def read(self, value: values.Value) -> list[Operand]:
        match value:
            case values.Local():
                if value.name not in self._values:
                    raise InputError(f"{value.name} is not defined before this use")
                lanes = self._values[value.name]
                if [lane.bits.width for lane in lanes] != self.widths(value.type):
                    raise InputError(f"{value.name} does not have the type {value.type}")
                return lanes
            case values.Constant():
                return [Operand(bv.const(value.bits, self.layout.width(value.type)))]
            case values.Aggregate():
                return [lane for element in value.elements for lane in self.read(element)]
            case values.Undefined(poison=False):
                return [Operand(freedom.any_bits(width)) for width in self.widths(value.type)]
            case values.Undefined() | values.Zero():
                poison = bv.boolean(isinstance(value, values.Undefined))
                return [Operand(bv.const(0, width), poison) for width in self.widths(value.type)]
            case values.Global() if value.type.kind is Kind.POINTER:
                address = self.outer.address(value.name)
                return [Operand(bv.const(address, self.layout.width(value.type)))]
            case values.Expression():
                return pure.compute(self, value.instruction)
        raise Unsupported(f"this constant of type {value.type} is not modelled")

    def read_scalar(self, value: values.Value, use: str) -> Term:
        """The bits of an operand that must not be poison."""
        lane = self.read(value)[0]
        self.builder.undefined_if(lane.poison, f"{use} is poison")
        return lane.bits

    def registers(self, name: str, widths: Sequence[int]) -> tuple[list[Slot], list[Operand]]:
        """Registers for a value, as the destinations of an effect and as its lanes."""
        slots, lanes = [], []
        for index, width in enumerate(widths):
            lane = name if len(widths) == 1 else f"{name}[{index}]"
            poison = poison_register(lane)
            parts = _registers(lane, width)
            slots += [Slot(part, poison if part is parts[0] else None) for part in parts]
            lanes.append(Operand(bv.concat(*parts), poison))
        return slots, lanes

    def bind(self, name: str, lanes: Sequence[Operand]) -> None:
        self._values[name] = list(lanes)

    def define(self, lanes: Sequence[Operand]) -> None:
        """Give the current instruction its result, in one step."""
        if self.name is None:
            return
        slots, held = self.registers(self.name, [lane.bits.width for lane in lanes])
        assignments = [
            (slot.bits, part.bits) for slot, part in zip(slots, to_slots(lanes), strict=True)
        ]
        result = []
        for lane, register in zip(lanes, held, strict=True):
            if lane.poison is not bv.FALSE:
                assignments.append((register.poison, lane.poison))
            if lane.poison.op is not Op.CONST:
                lane = lane._replace(poison=register.poison)
            result.append(lane if lane.bits.op is Op.CONST else lane._replace(bits=register.bits))
        self.builder.emit(assignments)
        self.bind(self.name, result)


def to_slots(lanes: Iterable[Operand]) -> list[Slot]:
    """Lanes as the operands of an effect; a wide one takes several slots."""
    return [
        Slot(
            bv.extract(lane.bits, low, min(REGISTER_BITS, lane.bits.width - low)),
            None if lane.poison is bv.FALSE else lane.poison,
        )
        for lane in lanes
        for low in range(0, lane.bits.width, REGISTER_BITS)
    ]


def poison_register(name: str) -> Register:
    """The register that says whether the one called `name` holds poison."""
    return bv.var(f"${name}.poison", 1)


def _registers(name: str, width: int) -> list[Register]:
    if width <= REGISTER_BITS:
        return [bv.var(name, width)]
    return [bv.var(f"{name}.low", REGISTER_BITS), bv.var(f"{name}.high", width - REGISTER_BITS)]
