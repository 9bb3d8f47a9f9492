"""Give a module's functions and data their addresses, and resolve relocations against them."""

import re
from collections.abc import Iterator, Sequence

from samebits.asm.amdgcn.instructions import parse_integer
from samebits.asm.amdgcn.syntax import Function, Instruction, Module, Symbol
from samebits.errors import Unsupported
from samebits.lift.program import Layout, Space
from samebits.terms import Term, bv

_RELOCATION = re.compile(r'"?([^@"]+)"?@(rel32|gotpcrel32|abs32)@(lo|hi)([-+]\d{1,12})?')


class Symbols:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.layout = Layout()
        self.constants: dict[int, Term] = {}
        """The words of read-only memory that are known while lifting, by address."""
        self.functions: dict[int, Function] = {}
        self._addresses: dict[str, int] = {}

    def instructions_from(self, function: Function) -> Iterator[Instruction]:
        """The instructions of a function and of all that it may call."""
        reached, names = [function], {function.name}
        for current in reached:
            yield from current.instructions
            for instruction in current.instructions:
                name = "@" in instruction.text and _RELOCATION.search(instruction.text.split()[-1])
                if name and name[1] in self.module.functions and name[1] not in names:
                    names.add(name[1])
                    reached.append(self.module.functions[name[1]])

    def resolve(self, text: str, instructions: Sequence[Instruction], position: int) -> int:
        """The value of a symbolic operand of `instructions[position]`."""
        found = _RELOCATION.fullmatch(text)
        if not found:
            value = parse_integer(self.module.symbols.get(text, ""))
            if value is None:
                raise Unsupported(f"the operand {text}")
            return value
        name, kind, half, addend = found.groups()
        value = self._table_entry(name) if kind == "gotpcrel32" else self._address(name)
        value += int(addend or 0)
        if kind != "abs32":
            value -= _literal_offset(instructions, position)
        return value >> 32 if half == "hi" else value

    def _address(self, name: str) -> int:
        name = self.module.symbols.get(name, name)
        if name not in self._addresses:
            if name in self.module.functions:
                address = self.layout.place(name, Space.CONSTANT, 1)
                self.functions[address] = self.module.functions[name]
            elif (data := self.module.data.get(name)) and not data.unresolved:
                space = Space.GLOBAL if data.writable else Space.CONSTANT
                address = self.layout.place(name, space, len(data.contents), bytes(data.contents))
            else:
                raise Unsupported(f"'{name}', which only a linker could fill in")
            self._addresses[name] = address
        return self._addresses[name]

    def _table_entry(self, name: str) -> int:
        entry = f"{name}@got"
        if entry not in self._addresses:
            target = self._address(name)
            address = self.layout.place(entry, Space.CONSTANT, 8, target.to_bytes(8, "little"))
            self.constants |= {address: bv.const(target, 32), address + 4: bv.const(0, 32)}
            self._addresses[entry] = address
        return self._addresses[entry]


def _literal_offset(instructions: Sequence[Instruction], position: int) -> int:
    """The bytes from the end of the last s_getpc to this instruction's literal."""
    offset = 4
    for earlier in reversed(instructions[max(0, position - 8) : position]):
        if earlier.opcode == "s_getpc_b64":
            return offset
        values = (operand.value for operand in earlier.operands)
        offset += 8 if any(isinstance(v, Symbol) and "@" in v.text for v in values) else 4
    raise Unsupported("a relative address away from its s_getpc_b64")
