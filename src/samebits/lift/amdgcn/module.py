"""Lift a file of AMDGCN assembly. What is not modelled stops only the path that reaches it."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from types import MappingProxyType

from samebits.asm.amdgcn import syntax
from samebits.asm.amdgcn.access import access, registers
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.reader import parse
from samebits.errors import InputError, SamebitsError, Unsupported
from samebits.ir import module as ir
from samebits.lift.amdgcn.device import lift_device_function
from samebits.lift.amdgcn.inference import infer_signature
from samebits.lift.amdgcn.kernel import lift_kernel
from samebits.lift.amdgcn.symbols import Symbols
from samebits.lift.program import (
    Block,
    Exit,
    Function,
    NotModelled,
    Program,
    Signature,
    Slot,
    Step,
    Variable,
)
from samebits.lift.sources import sources_in
from samebits.semantics.amdgcn import Mode
from samebits.targets import Isa, Target
from samebits.terms import bv

_parse = lru_cache(maxsize=1)(parse)


def lift(
    text: str,
    target: Target | None = None,
    file: str | None = None,
    signatures: Mapping[str, Signature] = MappingProxyType({}),
    *,
    reference: ir.Module | None = None,
    variables: Collection[Variable] = (),
    only: Collection[str] | None = None,
    every_reading: bool = False,
) -> Program:
    """Lift every function, or `only` those named.

    `reference` is the IR that was compiled; it gives device functions their MODE and the way their
    arguments are passed, and `variables` are its own.
    With `every_reading`, behaviour that the sources dispute is left open.
    """
    try:
        module = _parse(text)
        mode = Mode(processor_for(target, module.processor), every_reading=every_reading)
        symbols = Symbols(module, variables)
        names = module.functions if only is None else only
        chosen = [module.functions[name] for name in names if name in module.functions]
        size = _wave_size(module, mode.processor, chosen)
        declared = sources_in(reference)
        functions = {
            f.name: _lift_function(
                symbols, f, mode, size, signatures.get(f.name), declared.get(f.name)
            )
            for f in chosen
        }
    except SamebitsError as error:
        raise error.at(file=file) from None
    return Program(
        functions | symbols.subroutines,
        tuple(symbols.layout.variables),
        warp_size=size,
        lockstep=any(function.is_kernel for function in functions.values()),
        file=file,
        assumptions=tuple(sorted(mode.assumptions)),
    )


def processor_for(target: Target | None, stated: Processor | None = None) -> Processor:
    if target and target.isa is not Isa.AMDGCN:
        raise InputError(f"this is AMDGCN code, and {target} is not an AMD processor")
    if target and not target.name.startswith("gfx"):
        processor = Processor(target.name, target.generation, 0, 0)
    elif named := (Processor.named(target.name) if target else stated):
        processor = named
    else:
        raise InputError("the code names no processor; give one with --target")
    if stated and (stated.major, stated.cdna) != (processor.major, processor.cdna):
        raise InputError(f"the assembly is for {stated.name}, not {processor.name}")
    if (processor.major, processor.minor) > (12, 0):
        raise Unsupported(f"{processor.name}: the model ends at gfx1201")
    return processor


def _lift_function(
    symbols: Symbols,
    function: syntax.Function,
    mode: Mode,
    size: int,
    signature: Signature | None,
    declared: ir.Function | None,
) -> Function:
    is_kernel = function.name in symbols.module.descriptors
    try:
        if is_kernel:
            return lift_kernel(symbols, function, mode, size, signature)
        opcodes = {instruction.opcode for instruction in function.instructions}
        if (
            declared.is_kernel
            if declared
            else ("s_endpgm" in opcodes and "s_setpc_b64" not in opcodes)
        ):
            raise Unsupported("a kernel without its .amdhsa_kernel descriptor and its metadata")
        signature = signature or infer_signature(function, mode.processor, size // 32)
        return lift_device_function(symbols, function, mode, size, signature, declared)
    except Unsupported as error:
        signature = signature or Signature(())
        lanes = [lane for parameter in signature.parameters for lane in parameter.lanes]
        inputs = tuple(Slot(bv.var(f"$argument{n}", lane.width)) for n, lane in enumerate(lanes))
        refusal = Step(
            function.line, function.name, effect=NotModelled(f"not modelled: {error.message}")
        )
        blocks = (Block("entry", (refusal,), Exit(), function.line),)
        return Function(function.name, signature, inputs, blocks, function.line, is_kernel)
    except InputError as error:
        raise error.at(line=function.line) from None


def _wave_size(module: syntax.Module, processor: Processor, chosen: list[syntax.Function]) -> int:
    if processor.major < 10:
        return 64
    for function in chosen:
        if function.name in module.descriptors:
            return 32 if module.descriptors[function.name].get("wavefront_size32", 1) else 64
    masks = (mask for f in chosen for item in f.instructions for mask in _masks(item, processor))
    return 64 if any(mask.size == 2 for mask in masks) else 32


def _masks(instruction: syntax.Instruction, processor: Processor) -> list[syntax.Register]:
    """The lane masks that an instruction names."""
    values = [operand.value for operand in instruction.operands]
    if instruction.opcode.startswith("v_cndmask_"):
        values = values[-1:]
    elif instruction.opcode.startswith("v_"):
        written = access(instruction, processor).writes
        values = [v for v in values[:2] if not registers((syntax.Operand(v),)) & ~written]
    elif "exec_b" not in instruction.opcode:
        values = [value for value in values if value == syntax.Register("s", syntax.EXEC, 2)]
    return [value for value in values if isinstance(value, syntax.Register) and value.file == "s"]
