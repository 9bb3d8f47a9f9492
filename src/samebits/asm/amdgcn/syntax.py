"""The parsed form of AMDGCN assembly. It records what was written and gives it no meaning."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from samebits.asm.amdgcn.processor import Processor

# The named scalar registers, at the numbers that the hardware gives them.
FLAT_SCRATCH, XNACK_MASK, VCC, TTMP, M0, NULL, EXEC = 102, 104, 106, 108, 124, 125, 126


class Register(NamedTuple):
    """`size` registers from `first` on, or one half of a vector register."""

    file: Literal["v", "s", "a"]
    first: int
    size: int = 1
    half: Literal["l", "h"] | None = None


RETURN_LINK = Register("s", 30, 2)


class Symbol(NamedTuple):
    """A label, a keyword such as `off`, or an expression."""

    text: str


class Operand(NamedTuple):
    value: Register | Symbol | int | float
    negated: bool = False
    absolute: bool = False
    sign_extended: bool = False


# A bare modifier such as `clamp` has the value 1.
Modifier = int | str | tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Instruction:
    opcode: str
    """The mnemonic without its encoding suffix."""
    encoding: str
    """One of e32, e64, sdwa, dpp, e64_dpp; empty if none was written."""
    operands: tuple[Operand, ...]
    modifiers: Mapping[str, Modifier]
    line: int
    text: str
    dual: "Instruction | None" = None
    """The second half of a dual-issue pair."""
    inline: bool = False
    """It came from inline asm."""

    @property
    def branch_target(self) -> str | None:
        if self.opcode.startswith(("s_branch", "s_cbranch_")) and self.operands:
            target = self.operands[-1].value
            return target.text if isinstance(target, Symbol) else None
        return None

    @property
    def falls_through(self) -> bool:
        return self.opcode not in ("s_branch", "s_endpgm", "s_setpc_b64", "s_set_pc_i64")


@dataclass(slots=True)
class Function:
    name: str
    line: int
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    """The position in `instructions` that each label stands before."""
    scratch_bytes: int | None = None
    """The stack that it and its callees need, from LLVM's `; ScratchSize:` comment."""

    def successors(self, position: int) -> list[int]:
        """The positions of the instructions that may run right after this one."""
        instruction = self.instructions[position]
        found = [position + 1] if instruction.falls_through else []
        if instruction.branch_target:
            found.append(self.labels[instruction.branch_target])
        return [each for each in found if each < len(self.instructions)]


@dataclass(slots=True)
class Data:
    """An object in a data section."""

    name: str
    line: int
    writable: bool
    contents: bytearray = field(default_factory=bytearray)
    pointers: dict[int, tuple[str, int]] = field(default_factory=dict)
    """By offset, each 64-bit address in it: a symbol, and a number to add."""
    unresolved: bool = False
    """Part of it is some other expression."""


@dataclass(slots=True)
class Module:
    processor: Processor | None = None
    functions: dict[str, Function] = field(default_factory=dict)
    descriptors: dict[str, dict[str, int | str]] = field(default_factory=dict)
    """Each kernel's `.amdhsa_*` fields, without that prefix."""
    data: dict[str, Data] = field(default_factory=dict)
    symbols: dict[str, str] = field(default_factory=dict)
    """The expressions of `.set`."""
    metadata: str = ""
    """The YAML of `.amdgpu_metadata`, unread."""
    metadata_line: int = 0
    is_disassembly: bool = False
    """It has neither kernel descriptors nor names for the addresses that it computes."""

    def instructions(self) -> Iterator[Instruction]:
        for function in self.functions.values():
            yield from function.instructions
