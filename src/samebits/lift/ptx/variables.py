"""Gives addresses to a module's variables and functions, and fills in initial values."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from samebits.asm.ptx.syntax import Address, Function, Module, Pointer, Variable
from samebits.errors import InputError, SamebitsError
from samebits.lift import program
from samebits.lift.program import Layout, Space, function_address
from samebits.lift.ptx.context import Symbol, constant_bits
from samebits.semantics.ptx import TYPES

_SPACES = {"global": Space.GLOBAL, "const": Space.CONSTANT}


def pack(
    variables: Iterable[Variable], space: Space, start: int
) -> tuple[dict[Variable, Symbol], int]:
    """Lay variables out one after another, and say where they end."""
    symbols, end = {}, start
    for variable in variables:
        address = _aligned(end, variable.alignment)
        symbols[variable] = Symbol(space, address)
        end = address + variable.size
    return symbols, end


def _aligned(address: int, alignment: int) -> int:
    return -(-address // alignment) * alignment


def _shared_variables(functions: Iterable[Function]) -> list[Variable]:
    found = []
    for function in functions:
        for instruction in function.instructions:
            bases = [each.base for each in instruction.operands if isinstance(each, Address)]
            found += [
                instruction.variable(name.name) for name in (*instruction.names(), *bases) if name
            ]
    return [each for each in dict.fromkeys(found) if each and each.space == "shared"]


@dataclass(frozen=True)
class SharedMemory:
    symbols: dict[Variable, Symbol]
    static_bytes: int
    is_dynamic: bool


class Memory:
    """Shared variables that a device function uses have one address; the rest follow, by kernel."""

    def __init__(self, module: Module, like: Collection[program.Variable]) -> None:
        functions = list(module.functions.values())
        self.function_addresses = {name: function_address(name) for name in module.functions}
        for alias, name in module.aliases.items():
            if name in module.functions:
                self.function_addresses[alias] = self.function_addresses[name]

        declared = [*module.variables.values(), *(v for each in functions for v in each.variables)]
        layout = Layout(like)
        self.symbols = {
            each: Symbol(
                _SPACES[each.space],
                layout.place(each.name, _SPACES[each.space], each.size, is_external=each.external),
            )
            for each in declared
            if each.space in _SPACES and (each.size or not each.external) and each.type in TYPES
        }
        self._module = module
        self.variables: tuple[program.Variable, ...] = tuple(
            replace(placed, initial=self._initial_bytes(variable))
            for variable, placed in zip(self.symbols, layout.variables, strict=True)
        )

        self._common = _shared_variables(each for each in functions if not each.is_kernel)
        self._own = {each: _shared_variables([each]) for each in functions if each.is_kernel}
        self._dynamic_start = 0
        if any(each.external for each in self._common):
            self._dynamic_start = max(self.shared(each).static_bytes for each in functions)

    def shared(self, function: Function) -> SharedMemory:
        used = list(dict.fromkeys(self._common + self._own.get(function, [])))
        symbols, end = pack((each for each in used if not each.external), Space.SHARED, 0)
        dynamic = [each for each in used if each.external]
        if dynamic:
            end = max(self._dynamic_start, _aligned(end, max(each.alignment for each in dynamic)))
            symbols |= dict.fromkeys(dynamic, Symbol(Space.SHARED, end))
        return SharedMemory(symbols, end, bool(dynamic))

    def _initial_bytes(self, variable: Variable) -> bytes:
        size = variable.bits // 8
        data = bytearray(size * (max(variable.initial, default=-1) + 1))
        try:
            for index, value in variable.initial.items():
                if isinstance(value, Pointer):
                    bits = self._pointer(value) % (1 << variable.bits)
                else:
                    bits = constant_bits(value, TYPES[variable.type])
                data[index * size : (index + 1) * size] = bits.to_bytes(size, "little")
        except SamebitsError as error:
            raise error.at(line=variable.line) from None
        return bytes(data)

    def _pointer(self, pointer: Pointer) -> int:
        variable = self._module.variables.get(pointer.symbol)
        if variable in self.symbols:
            address = self.symbols[variable].address + pointer.offset
        elif pointer.symbol in self.function_addresses:
            address = self.function_addresses[pointer.symbol]
        else:
            raise InputError(f"`{pointer.symbol}` is not defined in global or constant memory")
        return address if pointer.byte is None else address >> 8 * pointer.byte & 0xFF
