"""Give a module's functions and data their addresses, and resolve relocations against them."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from samebits.asm.amdgcn.instructions import parse_integer
from samebits.asm.amdgcn.syntax import Data, Function, Instruction, Module, Symbol
from samebits.errors import Unsupported
from samebits.lift.program import Function as Lifted
from samebits.lift.program import Layout, Space, Variable, function_address
from samebits.terms import Term, bv

# Room for a stack whose size the file does not give.
DYNAMIC_STACK_BYTES = 4096
_RELOCATION = re.compile(r'"?([^@"]+)"?@(rel32|gotpcrel32|abs32)@(lo|hi)([-+]\d{1,12})?')


class Symbols:
    def __init__(self, module: Module, like: Collection[Variable] = ()) -> None:
        """`like` are the IR's variables. The assembly does not give the size of an external one."""
        self.module = module
        self._data = {
            each.name: Data(each.name, 0, writable=True, contents=bytearray(each.size))
            for each in like
            if each.is_external
        } | module.data
        self.layout = Layout(like)
        self.constants: dict[int, Term] = {}
        """The words of read-only memory that are known while lifting, by address."""
        self.functions: dict[int, Function] = {}
        self.subroutines: dict[str, Lifted] = {}
        """The functions that were lifted to be called, and not inlined."""
        self._addressed: dict[str, list[str]] = {}
        self._addresses: dict[str, int] = {}

    def addressed_from(self, function: Function) -> list[str]:
        """The functions whose addresses it, or what it calls, can come by."""
        if function.name not in self._addressed:
            names, seen = [function.name], set[str]()
            for name in names:
                fresh = [each for each in self._mentioned_by(name) if each not in seen]
                seen.update(fresh)
                names += fresh
            self._addressed[function.name] = [n for n in names[1:] if n in self.module.functions]
        return self._addressed[function.name]

    def _mentioned_by(self, name: str) -> Iterable[str]:
        names = [to for to, _ in self._data[name].pointers.values()] if name in self._data else []
        for instruction in (
            self.module.functions[name].instructions if name in self.module.functions else ()
        ):
            symbols = (
                each.value.text for each in instruction.operands if isinstance(each.value, Symbol)
            )
            names += [found[1] for found in map(_RELOCATION.fullmatch, symbols) if found]
        return dict.fromkeys(map(self._original, names))

    def reached_from(self, function: Function) -> list[Function]:
        names = dict.fromkeys([function.name, *self.addressed_from(function)])
        return [self.module.functions[name] for name in names]

    def instructions_from(self, function: Function) -> Iterator[Instruction]:
        for each in self.reached_from(function):
            yield from each.instructions

    def stack_bytes(self, function: Function) -> int:
        """Enough for a function and for the calls that are inlined into it."""
        reached = self.reached_from(function)
        if function.scratch_bytes is not None:
            stated = max(each.scratch_bytes or 0 for each in reached)
            flags = (
                self.module.symbols.get(f"{each.name}.has_dyn_sized_stack") for each in reached
            )
            return stated + DYNAMIC_STACK_BYTES * ("1" in flags)
        opcodes = (item.opcode for each in reached for item in each.instructions)
        return DYNAMIC_STACK_BYTES * any(op.startswith(("scratch_", "buffer_")) for op in opcodes)

    def resolve(self, text: str, instructions: Sequence[Instruction], position: int) -> int:
        """The value of a symbolic operand of `instructions[position]`."""
        found = _RELOCATION.fullmatch(text)
        if not found:
            value = parse_integer(self.module.symbols.get(text, ""))
            if value is None:
                raise Unsupported(f"the operand {text}")
            return value
        name, kind, half, addend = found.groups()
        value = self._table_entry(name) if kind == "gotpcrel32" else self.address_of(name)
        value += int(addend or 0)
        if kind != "abs32":
            value -= _literal_offset(instructions, position)
        return value >> 32 if half == "hi" else value

    def address_of(self, name: str) -> int:
        name = self._original(name)
        # All that it points to gets a place first, since pointers may lead back.
        needed = [] if name in self._addresses else [name]
        for each in needed:
            if each in self._data and not self._data[each].unresolved:
                targets = (self._original(to) for to, _ in self._data[each].pointers.values())
                needed += [
                    t
                    for t in dict.fromkeys(targets)
                    if t not in self._addresses and t not in needed
                ]
            elif each not in self.module.functions:
                raise Unsupported(f"'{each}', which only a linker could fill in")
        first = len(self.layout.variables)
        self._addresses |= {each: self._place(each) for each in needed}
        self.layout.variables[first:] = map(self._filled, self.layout.variables[first:])
        return self._addresses[name]

    def _original(self, name: str) -> str:
        """`.set` can give a symbol a second name."""
        return self.module.symbols.get(name, name)

    def _place(self, name: str) -> int:
        if data := self._data.get(name):
            space = Space.GLOBAL if data.writable else Space.CONSTANT
            return self.layout.place(name, space, len(data.contents))
        address = function_address(name)
        self.functions[address] = self.module.functions[name]
        return address

    def _filled(self, variable: Variable) -> Variable:
        data = self._data[variable.name]
        contents = bytearray(data.contents)
        for offset, (name, addend) in data.pointers.items():
            address = (self._addresses[self._original(name)] + addend) % (1 << 64)
            contents[offset : offset + 8] = address.to_bytes(8, "little")
        return replace(variable, initial=bytes(contents))

    def _table_entry(self, name: str) -> int:
        entry = f"{name}@got"
        if entry not in self._addresses:
            target = self.address_of(name)
            address = self.layout.place(entry, Space.CONSTANT, 8, target.to_bytes(8, "little"))
            low, high = bv.split(bv.const(target, 64), 32)
            self.constants |= {address: low, address + 4: high}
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
