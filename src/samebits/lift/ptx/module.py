"""Lifts a whole PTX module: each function's parameters, frame and body."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from math import gcd, prod

from samebits.asm.ptx import parse_module, syntax
from samebits.errors import InputError, SamebitsError
from samebits.ir import module as ir
from samebits.lift.program import (
    Function,
    Program,
    Return,
    Signature,
    Slot,
    Space,
    Special,
    Step,
    Store,
    Variable,
)
from samebits.lift.ptx.availability import check_header
from samebits.lift.ptx.body import Body
from samebits.lift.ptx.calls import Calls, callee_name, reached_from, referenced_functions
from samebits.lift.ptx.cells import Cells
from samebits.lift.ptx.context import WARP_SIZE, Context
from samebits.lift.ptx.interface import OVERRUN, Interface, accesses, extent, interface, width_of
from samebits.lift.ptx.variables import Memory, pack
from samebits.lift.sources import sources_in
from samebits.targets import Isa, Target
from samebits.terms import bv


def lift(
    text: str,
    target: Target | None = None,
    file: str | None = None,
    signatures: Mapping[str, Signature] | None = None,
    only: Collection[str] | None = None,
) -> Program:
    """Lift every function, or `only` those named and what they may call.

    `signatures` say how the lanes of a function's parameters are typed, where PTX does not.
    """
    try:
        if target is not None and target.isa is not Isa.PTX:
            raise InputError(f"this is PTX, but {target} is no NVIDIA processor")
        module = parse_module(text)
        if only is not None:
            module = reached_from(module, only)
        return lift_module(module, file, signatures, target=target)
    except SamebitsError as error:
        raise error.at(file=file) from None


def lift_module(
    module: syntax.Module,
    file: str | None = None,
    signatures: Mapping[str, Signature] | None = None,
    *,
    target: Target | None = None,
    reference: ir.Module | None = None,
    variables: Collection[Variable] = (),
    fuses_divisions: bool = False,
) -> Program:
    """`reference` is the IR that was compiled, if the `signatures` come from there, and
    `variables` are its own.

    With `fuses_divisions`, ptxas may fuse an approximate division as it does a multiplication.
    """
    check_header(module, target)
    sources = sources_in(reference)
    called, address_taken = referenced_functions(module)
    defined = {name: each for name, each in module.functions.items() if each.body is not None}
    # A caller in the module may rely on all the bits of a parameter, whatever its type.
    inner = {
        name: interface(defined[name], None, is_called=True)
        for name in sorted((called | address_taken) & defined.keys())
    }
    memory, calls = Memory(module, variables), Calls(module, inner, sorted(address_taken))
    assumptions: set[str] = set()
    lifted = partial(_function, memory, calls, assumptions, fuses_divisions)
    functions = {
        name: lifted(each, interface(each, (signatures or {}).get(name), sources.get(name)))
        for name, each in defined.items()
    }
    functions |= {
        callee_name(name): replace(lifted(defined[name], inner[name]), name=callee_name(name))
        for name in inner
    }
    return Program(
        functions, memory.variables, WARP_SIZE, file=file, assumptions=tuple(sorted(assumptions))
    )


def _function(
    memory: Memory,
    calls: Calls,
    assumptions: set[str],
    fuses_divisions: bool,
    function: syntax.Function,
    passing: Interface,
) -> Function:
    shared = memory.shared(function)
    escaping = _escaping_parameters(function)
    locals_ = [each for each in function.variables if each.space == "local"]
    frame, frame_bytes = pack([*locals_, *escaping], Space.LOCAL, 0)
    symbols = {**memory.symbols, **shared.symbols, **frame}
    context = Context(symbols, memory.function_addresses, assumptions=assumptions)
    _hold_parameters(function, context)
    inputs = _receive(function, passing, context)
    results = tuple(
        Slot(lane)
        for each in passing.results
        for lane in each.split(context.cells[each.variable, each.variable.name].whole(each.end))
    )
    body = Body(
        function,
        context,
        Return(results),
        handlers={"call": calls.lift},
        module=calls.module,
        fuses_divisions=fuses_divisions,
    )
    blocks = body.lift()
    required, most = function.tuning.get("reqntid"), function.tuning.get("maxntid")
    x, y, z, *_ = (*(required or ()), 1, 1, 1)
    return Function(
        function.name,
        passing.signature,
        inputs,
        blocks,
        function.line,
        function.is_kernel,
        context.specials,
        frame_bytes,
        shared.static_bytes,
        shared.is_dynamic,
        required_block=(x, y, z) if required else None,
        max_block_threads=prod(most) if most else None,
    )


def _escaping_parameters(function: syntax.Function) -> list[syntax.Variable]:
    """Those whose address the function takes: they live in its frame."""
    named = {
        instruction.variable(name.name)
        for instruction in function.instructions
        if instruction.opcode != "call"
        for name in instruction.names()
    }
    return [each for each in function.parameters if each.space == "param" and each in named]


def _hold_parameters(function: syntax.Function, context: Context) -> None:
    """Split each parameter into registers so small that no access covers part of one."""
    used = accesses(function)
    declared = [*function.parameters, *function.results]
    declared += [each for each in function.variables if each.space == "param"]
    for variable in declared:
        if variable not in context.symbols:
            width = extent(variable, used.get(variable, ()))
            if width > width_of(variable):
                context.assumptions.add(OVERRUN)
            bounds = [bit for access in used.get(variable, ()) for bit in access]
            hidden = "$" * (variable.space == "param")
            cells = Cells(
                context.fresh_name(hidden + variable.name), width, gcd(64, width, *bounds)
            )
            context.cells[variable, variable.name] = cells


def _receive(function: syntax.Function, passing: Interface, context: Context) -> tuple[Slot, ...]:
    """Move the inputs into the parameters, as the function's first steps."""
    inputs: list[Slot] = []
    for each in passing.parameters:
        variable = each.variable
        lanes = [context.temporary(scalar.width) for scalar in each.scalars]
        inputs += map(Slot, lanes)
        text = f".{variable.space} {variable.name}"
        if variable in context.symbols:
            value = each.join(lanes, width_of(variable))
            address = context.special(Special.FRAME) + context.symbols[variable].address
            slots = tuple(map(Slot, bv.split(value, gcd(value.width, 64, 8 * variable.alignment))))
            context.steps.append(
                Step(variable.line, text, effect=Store(Space.LOCAL, address, slots, 1))
            )
        else:
            cells = context.cells[variable, variable.name]
            assignments = cells.write(0, each.join(lanes, cells.width))
            context.steps.append(Step(variable.line, text, tuple(assignments)))
    return tuple(inputs)
