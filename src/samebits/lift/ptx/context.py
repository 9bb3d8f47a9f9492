"""What every instruction's lifter shares: operands as terms, and the steps made so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from samebits.asm.ptx.syntax import (
    Address,
    Element,
    Float,
    Instruction,
    Integer,
    Name,
    Operand,
    Pair,
    Variable,
    Vector,
)
from samebits.errors import InputError, Unsupported
from samebits.formats import F32, F64
from samebits.lift.program import Effect, Space, Special, Step
from samebits.lift.ptx.cells import Cells
from samebits.semantics.ptx import TYPES, Type
from samebits.terms import Term, bv

SINK = Name("_")
WARP_SIZE = 32
CARRY_FLAG = bv.var("$carry", 1)  # It lasts from one inline asm to the next.

_DIMENSIONS = {"%tid": "thread", "%ntid": "block_size", "%ctaid": "block", "%nctaid": "grid_size"}
_SPECIALS = {
    "%laneid": Special.LANE,
    "%warpid": Special.WARP,
    "%dynamic_smem_size": Special.DYNAMIC_SHARED_BYTES,
}
_MACHINE_STATE = (
    *("%clock", "%globaltimer", "%smid", "%nsmid", "%nwarpid", "%gridid", "%envreg", "%pm"),
    *("%cluster", "%nclusterid", "%is_explicit_cluster", "%current_graph_exec"),
    *("%total_smem_size", "%aggr_smem_size", "%reserved_smem_offset"),
)
_OWN_NAMES = (CARRY_FLAG.name, *(f"${each.value}" for each in Special))
_COMPONENTS = {**{c: n for n, c in enumerate("xyzw")}, **{c: n for n, c in enumerate("rgba")}}


@dataclass(frozen=True, slots=True)
class Symbol:
    """Where a variable lies. A LOCAL address counts from the function's frame."""

    space: Space
    address: int


@dataclass
class Context:
    """`prefix` starts the name of every register, to keep an inline asm's apart from its host's."""

    symbols: Mapping[Variable, Symbol] = field(default_factory=dict)
    function_addresses: Mapping[str, int] = field(default_factory=dict)
    cells: dict[tuple[Variable | None, str], Cells] = field(default_factory=dict)
    prefix: str = ""
    specials: dict[Special, Term] = field(default_factory=dict)
    assumptions: set[str] = field(default_factory=set)
    steps: list[Step] = field(default_factory=list)
    instruction: Instruction = field(init=False)
    guard: Term = bv.TRUE
    _pending: dict[Term, Term] = field(default_factory=dict)
    _names: set[str] = field(default_factory=lambda: set(_OWN_NAMES))

    def begin(self, instruction: Instruction) -> None:
        self.instruction = instruction
        self._pending = {}
        self.guard = self.predicate(instruction.guard) if instruction.guard else bv.TRUE

    # Steps

    def assign(self, register: Term, value: Term) -> None:
        """As part of the next step, where the instruction's guard holds."""
        self._pending[register] = bv.select(self.guard, value, register)

    def step(self, effect: Effect | None = None, only_if: Term = bv.TRUE) -> None:
        """End a step with the assignments made since the last one."""
        guard = self.guard & only_if
        if guard is bv.FALSE:
            effect = None
        if effect is not None or self._pending:
            line, text = self.instruction.line, self.instruction.text
            stated = guard if effect is not None and guard is not bv.TRUE else None
            self.steps.append(Step(line, text, tuple(self._pending.items()), effect, stated))
        self._pending = {}

    def temporary(self, width: int) -> Term:
        return bv.var(self.fresh_name("$t"), width)

    def fresh_name(self, wanted: str) -> str:
        name = self.prefix + wanted
        if name in self._names or wanted == "$t":
            name += f"#{len(self._names)}"
        self._names.add(name)
        return name

    def special(self, which: Special) -> Term:
        return self.specials.setdefault(which, bv.var(f"${which.value}", 32))

    # Operands

    def read(self, operand: Operand, type: Type, *, wider: bool = False) -> Term:
        """The operand's value. `ld`, `st` and `cvt` take a `wider` register too (9.4.1)."""
        match operand:
            case Integer() | Float():
                return bv.const(constant_bits(operand, type), type.bits)
            case Name():
                return self._read_name(operand, type.bits, wider)
            case Element():
                return bv.resize(self.address(operand)[1], type.bits)
        raise InputError(f"expected a register or a constant in `{self.instruction.text}`")

    def word(self, operand: Operand) -> Term:
        return self.read(operand, TYPES["b32"])

    def predicate(self, operand: Operand) -> Term:
        return self.read(operand, TYPES["pred"])

    def is_predicate(self, operand: Operand) -> bool:
        place = self._place(operand) if isinstance(operand, Name) else None
        return place is not None and place[2] == 1

    def write(self, operand: Operand, value: Term, *, extend: Type | None = None) -> None:
        """With `extend`, the register may be wider, and is filled as that type's sign says."""
        if operand == SINK:
            return
        place = self._place(operand) if isinstance(operand, Name) and not operand.prefix else None
        if place is None or not isinstance(operand, Name) or operand.offset:
            raise self._not_a_register(operand)
        cells, low, width = place
        self._check_width(operand, width, value.width, extend is not None)
        for register, part in cells.write(
            low, bv.resize(value, width, bool(extend and extend.signed))
        ):
            self.assign(register, part)

    def write_pair(self, operand: Operand, *values: Term) -> None:
        """Write `d` or `d|p`."""
        targets = (operand.first, operand.second) if isinstance(operand, Pair) else (operand,)
        if len(targets) > len(values):
            raise InputError(f"`{self.instruction.mnemonic}` has only one result")
        for target, value in zip(targets, values, strict=False):
            self.write(target, value)

    def elements(self, operand: Operand, count: int | None = None) -> tuple[Operand, ...]:
        """The parts of `{a, b}` or of a vector register; any other operand is its only part."""
        items: tuple[Operand, ...] = (operand,)
        if isinstance(operand, Vector):
            items = operand.items
        elif isinstance(operand, Name) and not operand.selector:
            variable = self.instruction.variable(operand.name)
            if variable is not None and variable.space == "reg" and variable.lanes > 1:
                items = tuple(Name(operand.name, each) for each in "xyzw"[: variable.lanes])
            elif variable is None and operand.name in _DIMENSIONS:
                items = tuple(Name(operand.name, each) for each in "xyzw")
        if not items or len(items) != (count or len(items)):
            raise InputError(f"expected {count or 'some'} values in `{self.instruction.text}`")
        return items

    def storage(self, name: str) -> Cells | None:
        """The registers that hold a PTX register, or a parameter whose address is never taken."""
        variable = self.instruction.variable(name)
        key = variable, name
        if key not in self.cells and variable is not None and variable.space == "reg":
            width = variable.bits * variable.lanes
            self.cells[key] = Cells(self.fresh_name(name), width, min(variable.bits, 64))
        return self.cells.get(key)

    def address(self, operand: Operand) -> tuple[Space | None, Term]:
        """The address in `[...]`, and its space if a variable's name gives it."""
        if isinstance(operand, Element):
            variable = self.instruction.variable(operand.array)
            if variable is None or variable not in self.symbols:
                raise InputError(f"`{operand.array}` is not an array in memory")
            index = operand.index
            count = self._any_width(index) if isinstance(index, Name) else bv.const(index.value, 64)
            offset = bv.sext(count, 64) * variable.element_size
            return self.symbols[variable].space, self._symbol(variable) + offset
        if not isinstance(operand, Address) or operand.coordinates:
            raise InputError(f"expected an address in brackets in `{self.instruction.text}`")
        if operand.base is None:
            return None, bv.const(operand.offset, 64)
        return self.space_of(operand.base), self._any_width(operand.base) + operand.offset

    def space_of(self, operand: Operand) -> Space | None:
        variable = self.instruction.variable(operand.name) if isinstance(operand, Name) else None
        return self.symbols[variable].space if variable and variable in self.symbols else None

    def _any_width(self, name: Name) -> Term:
        place = self._place(name)
        return self._read_name(name, min(place[2], 64) if place else 64, wider=False)

    def _read_name(self, name: Name, width: int, wider: bool) -> Term:
        if name.prefix == "-" or (name.prefix and width != 1):
            raise Unsupported(f"the operand `{name.prefix}{name.name}`")
        if place := self._place(name):
            cells, low, size = place
            self._check_width(name, size, width, wider)
            value = cells.read(low, width)
        else:
            value = bv.resize(self._non_register(name), width)
        return ~value if name.prefix else value + name.offset

    def _place(self, name: Name) -> tuple[Cells, int, int] | None:
        """A register's storage, with the lowest bit and the width of the part that is named."""
        variable = self.instruction.variable(name.name)
        cells = self.storage(name.name) if variable is None or variable.space == "reg" else None
        if cells is None:
            return None
        if not name.selector:
            return cells, 0, cells.width
        if variable is None or variable.lanes == 1 or name.selector not in _COMPONENTS:
            raise Unsupported(f"the operand `{name.name}.{name.selector}`")
        return cells, _COMPONENTS[name.selector] * variable.bits, variable.bits

    def _symbol(self, variable: Variable) -> Term:
        symbol = self.symbols[variable]
        if symbol.space is Space.LOCAL:
            return bv.zext(self.special(Special.FRAME), 64) + symbol.address
        return bv.const(symbol.address, 64)

    def _non_register(self, name: Name) -> Term:
        variable = self.instruction.variable(name.name)
        if variable is not None and variable in self.symbols:
            return self._symbol(variable)
        if variable is not None:
            raise Unsupported(f"the address of `{name.name}`, which is not defined in memory here")
        if name.name in self.function_addresses:
            return bv.const(self.function_addresses[name.name], 64)
        if name.name in _DIMENSIONS and name.selector in ("x", "y", "z"):
            return self.special(Special(f"{_DIMENSIONS[name.name]}.{name.selector}"))
        if name.name in _DIMENSIONS and name.selector == "w":
            return bv.const(0, 32)
        if name.name in _SPECIALS:
            return self.special(_SPECIALS[name.name])
        if name.name.startswith("%lanemask_"):
            own = bv.shl(bv.const(1, 32), self.special(Special.LANE))
            below = own - 1
            masks = {"eq": own, "lt": below, "le": below | own, "ge": ~below, "gt": ~(below | own)}
            if (mask := masks.get(name.name.removeprefix("%lanemask_"))) is not None:
                return mask
        if name.name.startswith(_MACHINE_STATE):
            raise Unsupported(f"the special register {name.name}")
        raise self._not_a_register(name)

    def _not_a_register(self, operand: Operand) -> InputError | Unsupported:
        if not isinstance(operand, Name) or self.instruction.variable(operand.name):
            return InputError(f"expected a register in `{self.instruction.text}`")
        if self.prefix:
            return Unsupported(f"`{operand.name}`, which is declared outside this inline asm")
        return InputError(f"`{operand.name}` is not declared")

    def _check_width(self, name: Name, has: int, needs: int, wider: bool) -> None:
        if has < needs or (has > needs and (not wider or needs == 1)):
            mnemonic = self.instruction.mnemonic
            raise InputError(f"`{name.name}` has {has} bits where `{mnemonic}` needs {needs}")


def constant_bits(constant: Integer | Float, type: Type) -> int:
    """A literal as a value of the type (4.5)."""
    if isinstance(constant, Integer):
        if type.format is not None:
            raise InputError(f"an integer constant cannot be an .{type.name} value")
        return int(constant.value != 0) if type.bits == 1 else constant.value % (1 << type.bits)
    if type.format == F32 and constant.width == 64:
        return F32.convert(constant.bits, F64)
    if type.format == F64 and constant.width == 32:
        raise Unsupported("a 0f constant as an .f64 value, which ptxas does not convert")
    if constant.width != type.bits or type.lanes > 1:
        raise InputError(f"this floating-point constant cannot be a .{type.name} value")
    return constant.bits
