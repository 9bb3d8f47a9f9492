"""The trees that the PTX parser builds. Constant expressions are already evaluated in them."""

import re
from dataclasses import dataclass, field
from math import prod

# The types that a variable may be declared with. Textures, samplers and surfaces are handles.
DECLARED_BITS = {
    **{f"{kind}{bits}": bits for kind in "bus" for bits in (8, 16, 32, 64)},
    "pred": 1,
    "b128": 128,
    "f16": 16,
    "f16x2": 32,
    "f32": 32,
    "f64": 64,
    **dict.fromkeys(("texref", "samplerref", "surfref"), 64),
}


@dataclass(frozen=True, slots=True)
class Integer:
    """A 64-bit constant: `value` is negative only if it is signed."""

    value: int
    unsigned: bool = False


@dataclass(frozen=True, slots=True)
class Float:
    """The bits of a constant: 32 wide if written as `0f...`, else 64."""

    bits: int
    width: int = 64


@dataclass(frozen=True, slots=True)
class Name:
    """A register, variable, label or function, as in `%r1`, `%tid.x`, `table+8` or `!p`."""

    name: str
    selector: str = ""
    offset: int = 0
    prefix: str = ""  # "!" or "-"


@dataclass(frozen=True, slots=True)
class Address:
    """`[base+offset]`. Texture and tensor instructions put `coordinates` in the brackets too."""

    base: Name | None
    offset: int
    coordinates: tuple["Operand", ...] = ()


@dataclass(frozen=True, slots=True)
class Element:
    """`array[index]`, counted in elements."""

    array: str
    index: Name | Integer


@dataclass(frozen=True, slots=True)
class Vector:
    """`{a, b}`"""

    items: tuple["Operand", ...]


@dataclass(frozen=True, slots=True)
class Pair:
    """The two destinations of `d|p`."""

    first: "Operand"
    second: "Operand"


@dataclass(frozen=True, slots=True)
class Arguments:
    """`(a, b)` in a call."""

    items: tuple["Operand", ...]


Operand = Integer | Float | Name | Address | Element | Vector | Pair | Arguments


def names_in(operand: Operand) -> list[Name]:
    match operand:
        case Name():
            return [operand]
        case Element():
            return [Name(operand.array)]
        case Pair():
            return names_in(operand.first) + names_in(operand.second)
        case Vector() | Arguments():
            return [name for item in operand.items for name in names_in(item)]
    return []


@dataclass(frozen=True, slots=True)
class Pointer:
    """An address in an initialiser; `byte` picks one byte of it."""

    symbol: str
    offset: int = 0
    generic: bool = False
    byte: int | None = None


Initial = Integer | Float | Pointer


@dataclass(eq=False, slots=True)
class Variable:
    """One declaration. `count` is the N of `%r<N>`; `initial` maps scalar positions to values."""

    name: str
    space: str
    type: str
    line: int
    position: int = 0
    lanes: int = 1
    shape: tuple[int, ...] = ()
    count: int | None = None
    align: int | None = None
    external: bool = False
    points_to: str | None = None
    initial: dict[int, Initial] = field(default_factory=dict)

    @property
    def bits(self) -> int:
        return DECLARED_BITS[self.type]

    @property
    def element_size(self) -> int:
        return max(self.bits // 8, 1) * self.lanes

    @property
    def size(self) -> int:
        """In bytes: 0 for an array of unstated length."""
        return self.element_size * prod(self.shape)

    @property
    def alignment(self) -> int:
        return self.align or self.element_size


@dataclass(eq=False, slots=True)
class Label:
    """A place in the code, or the name of a list of `targets` or of a call prototype."""

    name: str
    line: int
    targets: tuple[str, ...] | None = None


_NUMBERED = re.compile(r"(.*\D)(\d{1,10})")


@dataclass(eq=False, slots=True)
class Scope:
    """The names that one pair of braces declares."""

    parent: "Scope | None" = None
    variables: dict[str, Variable] = field(default_factory=dict)
    families: dict[str, Variable] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)

    def variable(self, name: str, position: int) -> Variable | None:
        """The innermost declaration of `name` that comes before `position`."""
        scope: Scope | None = self
        while scope is not None:
            found = scope.variables.get(name) or scope._family(name)
            if found is not None and found.position <= position:
                return found
            scope = scope.parent
        return None

    def label(self, name: str) -> Label | None:
        scope: Scope | None = self
        while scope is not None and name not in scope.labels:
            scope = scope.parent
        return scope.labels[name] if scope else None

    def _family(self, name: str) -> Variable | None:
        match = _NUMBERED.fullmatch(name) if self.families else None
        family = self.families.get(match[1]) if match else None
        return family if match and family and int(match[2]) < (family.count or 0) else None


@dataclass(eq=False, slots=True)
class Instruction:
    """`@guard opcode.modifiers operands;` with its source text on one line."""

    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    guard: Name | None
    line: int
    text: str
    scope: Scope
    position: int

    @property
    def mnemonic(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    def variable(self, name: str) -> Variable | None:
        """The declaration that `name` means here."""
        return self.scope.variable(name, self.position)

    def names(self) -> list[Name]:
        """Every name in the operands, but those inside an address."""
        return [name for operand in self.operands for name in names_in(operand)]


Statement = Instruction | Label


@dataclass(eq=False, slots=True)
class Function:
    """A `.func` or an `.entry`. `body` is None for a declaration, and has no braces left in it."""

    name: str
    is_kernel: bool
    line: int
    results: list[Variable]
    parameters: list[Variable]
    visible: bool = False
    tuning: dict[str, tuple[int, ...]] = field(default_factory=dict)  # `reqntid` and its kin
    body: list[Statement] | None = None
    variables: list[Variable] = field(default_factory=list)

    @property
    def instructions(self) -> list[Instruction]:
        return [each for each in self.body or () if isinstance(each, Instruction)]


@dataclass(slots=True)
class Module:
    version: tuple[int, int]
    target: str
    address_size: int = 32
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
