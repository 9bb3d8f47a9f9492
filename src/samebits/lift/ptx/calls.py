"""Lifts `call` (9.7.12.5). An indirect call tries each function that it could reach."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from samebits.asm.ptx.syntax import Arguments, Instruction, Module, Name, Operand, Pointer
from samebits.errors import InputError, Unsupported
from samebits.lift.program import Call, Slot, Trap, Undefined
from samebits.lift.ptx.cells import Cells
from samebits.lift.ptx.context import Context
from samebits.lift.ptx.interface import Interface, Passed, width_of
from samebits.semantics.ptx import TYPES
from samebits.terms import Term, bv


def referenced_functions(
    module: Module, among: Collection[str] | None = None
) -> tuple[set[str], set[str]]:
    """The functions that the module, or these of it, call by name or take the address of."""
    called: set[str] = set()
    taken: set[str] = set()
    variables = list(module.variables.values())
    for function in map(module.functions.__getitem__, module.functions if among is None else among):
        variables += function.variables
        for instruction in function.instructions:
            if instruction.opcode in ("call", "mov"):
                names = {name.name for name in instruction.names()}
                names = {name for name in names if instruction.variable(name) is None}
                (called if instruction.opcode == "call" else taken).update(names)
    for variable in variables:
        taken.update(each.symbol for each in variable.initial.values() if isinstance(each, Pointer))

    def resolved(names: set[str]) -> set[str]:
        return module.functions.keys() & {module.aliases.get(name, name) for name in names}

    return resolved(called), resolved(taken)


def reached_from(module: Module, names: Collection[str]) -> Module:
    """The module without the functions that these cannot call."""
    reached = {name: module.functions[name] for name in names if name in module.functions}
    fresh = list(reached)
    while fresh:
        called, taken = referenced_functions(module, fresh)
        fresh = sorted((called | taken) - reached.keys())
        reached |= {name: module.functions[name] for name in fresh}
    return replace(module, functions=reached)


def callee_name(name: str) -> str:
    """That of the function's version for callers within the module."""
    return f"$called {name}"


def _parts(instruction: Instruction) -> tuple[Sequence[Operand], Name, Sequence[Operand]]:
    match instruction.operands:
        case (Arguments(results), Name() as callee, Arguments(arguments), *_):
            return results, callee, arguments
        case (Arguments(results), Name() as callee, *_):
            return results, callee, ()
        case (Name() as callee, Arguments(arguments), *_):
            return (), callee, arguments
        case (Name() as callee, *_):
            return (), callee, ()
    raise InputError("expected `call (results), function, (arguments)`")


@dataclass(frozen=True)
class Calls:
    module: Module
    interfaces: Mapping[str, Interface]
    address_taken: Sequence[str]

    def lift(self, context: Context) -> None:
        results, callee, arguments = _parts(context.instruction)
        if context.instruction.variable(callee.name) is not None:
            self._indirect(context, context.read(callee, TYPES["u64"]), results, arguments)
            return
        name = self.module.aliases.get(callee.name, callee.name)
        if name not in self.module.functions:
            raise InputError(f"the function `{name}` is not declared")
        if name == "__assertfail":
            context.step(Trap("a failed assertion"))
        elif name == "vprintf" and name not in self.interfaces:
            context.assumptions.add("printf prints nothing, and its result is not used")
        elif name not in self.interfaces:
            raise Unsupported(f"a call of `{name}`, which this file does not define")
        elif not self._fits(context, name, results, arguments):
            raise InputError(f"this call does not match the parameters of `{name}`")
        else:
            self._call(context, name, results, arguments, bv.TRUE)

    def _indirect(
        self,
        context: Context,
        pointer: Term,
        results: Sequence[Operand],
        arguments: Sequence[Operand],
    ) -> None:
        # A call may overwrite the register that points to the function.
        address = context.temporary(64)
        context.assign(address, pointer)
        context.step()
        missed = bv.TRUE
        for name in self.address_taken:
            if name in self.interfaces and self._fits(context, name, results, arguments):
                chosen = bv.eq(address, context.function_addresses[name])
                self._call(context, name, results, arguments, chosen)
                missed &= ~chosen
        context.step(Undefined("an indirect call of no function with these parameters"), missed)

    def _fits(
        self, context: Context, name: str, results: Sequence[Operand], arguments: Sequence[Operand]
    ) -> bool:
        wanted = self.interfaces[name]
        if (len(results), len(arguments)) != (len(wanted.results), len(wanted.parameters)):
            return False
        return not self.module.functions[name].is_kernel and all(
            _declared_width(context, operand) in (None, width_of(each.variable))
            for operand, each in zip(
                (*results, *arguments), wanted.results + wanted.parameters, strict=True
            )
        )

    def _call(
        self,
        context: Context,
        name: str,
        results: Sequence[Operand],
        arguments: Sequence[Operand],
        chosen: Term,
    ) -> None:
        wanted = self.interfaces[name]
        values = [
            Slot(lane)
            for operand, passed in zip(arguments, wanted.parameters, strict=True)
            for lane in _argument(context, operand, passed)
        ]
        returned = [
            [context.temporary(lane.width) for lane in each.scalars] for each in wanted.results
        ]
        slots = tuple(Slot(lane) for lanes in returned for lane in lanes)
        context.step(Call(callee_name(name), tuple(values), slots), chosen)
        for operand, passed, lanes in zip(results, wanted.results, returned, strict=True):
            cells = _storage(context, operand)
            if cells is None:
                raise InputError("a call's result goes to a register or a parameter")
            for register, part in cells.write(0, passed.join(lanes, cells.width)):
                context.assign(register, bv.select(chosen, part, register))
        context.step()


def _storage(context: Context, operand: Operand) -> Cells | None:
    return context.storage(operand.name) if isinstance(operand, Name) else None


def _declared_width(context: Context, operand: Operand) -> int | None:
    variable = context.instruction.variable(operand.name) if isinstance(operand, Name) else None
    return width_of(variable) if variable else None


def _argument(context: Context, operand: Operand, passed: Passed) -> list[Term]:
    if cells := _storage(context, operand):
        return passed.split(cells.whole(passed.end))
    variable = passed.variable
    if variable.shape or variable.lanes > 1 or variable.type not in TYPES:
        raise InputError(f"the argument for `{variable.name}` must be a parameter")
    return passed.split(context.read(operand, TYPES[variable.type]))
