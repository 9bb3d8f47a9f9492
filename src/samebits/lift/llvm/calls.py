"""Calls: generic intrinsics, the vendors' intrinsics and inline asm, and the module's functions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from samebits.errors import Unsupported
from samebits.formats import Rounding
from samebits.ir import attributes, reflect, types
from samebits.ir.literals import bare_name
from samebits.ir.module import Function
from samebits.ir.parser import Parser
from samebits.ir.types import Type
from samebits.ir.values import Global, InlineAsm, Instruction, Local, Verbatim
from samebits.lift.llvm import memory, pure
from samebits.lift.llvm.hooks import TargetCall, lift_target_call
from samebits.lift.llvm.loose_ptx import as_inline_ptx
from samebits.lift.llvm.pure import Lanes
from samebits.lift.llvm.scope import Scope, to_slots
from samebits.lift.program import Call, Trap
from samebits.semantics import llvm
from samebits.semantics.llvm import Operand, Site
from samebits.semantics.llvm.apply import NEVER_FUSED
from samebits.semantics.llvm.floating import in_classes
from samebits.targets import Isa
from samebits.terms import Term, bv, freedom

_TYPE_SUFFIXES = re.compile(r"(\.((v\d+)?(i\d+|b?f\d+|p\d\w*)|half|bfloat|float|double))+$")
_CONSTRAINED = "llvm.experimental.constrained."
_VENDORS = {"llvm.nvvm.": Isa.PTX, "llvm.amdgcn.": Isa.AMDGCN}
_HINTS = (
    "llvm.dbg.",
    "llvm.lifetime.",
    "llvm.invariant.",
    "llvm.experimental.noalias.",
    "llvm.donothing",
    "llvm.sideeffect",
    "llvm.prefetch",
    "llvm.fake.use",
    "llvm.var.annotation",
)
_FIRST_ARGUMENT = (
    "llvm.expect",
    "llvm.annotation",
    "llvm.ptr.annotation",
    "llvm.launder.invariant.group",
    "llvm.strip.invariant.group",
)
_ROUNDINGS = {
    "round.tonearest": Rounding.NEAREST_EVEN,
    "round.towardzero": Rounding.TOWARD_ZERO,
    "round.downward": Rounding.DOWN,
    "round.upward": Rounding.UP,
}
# The exact functions of the C library, which LLVM itself takes for these intrinsics.
_C_FUNCTIONS = {
    name + suffix: f"llvm.{name}"
    for name in ("fabs", "copysign", "floor", "ceil", "trunc", "round", "rint", "sqrt", "fma")
    for suffix in ("", "f")
} | {f"f{name}{suffix}": f"llvm.{name}num" for name in ("min", "max") for suffix in ("", "f")}


def call(scope: Scope, instruction: Instruction) -> Lanes:
    callee = instruction.callee
    if isinstance(callee, InlineAsm):
        if not callee.template.strip() and not scope.widths(instruction.type):
            return []
        if scope.outer.isa is None:
            raise Unsupported("inline asm has no meaning without a target")
        return _target_call(scope, instruction, scope.outer.isa, "")
    if not isinstance(callee, Global):
        return restrict(
            scope, _call_pointer(scope, instruction), instruction.type, instruction.words
        )
    name, function = bare_name(callee.name), scope.outer.module.functions.get(callee.name)
    if name.startswith(_HINTS):
        return [Operand(bv.const(0, width)) for width in scope.widths(instruction.type)]
    if callee.name in reflect.REFLECT:
        return [Operand(bv.const(_reflect(scope, instruction), 32))]
    if function is not None and function.body is not None:
        lanes = _call_function(scope, instruction, function)
    elif isa := next((isa for start, isa in _VENDORS.items() if name.startswith(start)), None):
        lanes = _target_call(scope, instruction, isa, name)
    elif name.startswith("llvm.") or name in _C_FUNCTIONS:
        lanes = _intrinsic(
            scope, instruction, _C_FUNCTIONS.get(name) or _TYPE_SUFFIXES.sub("", name)
        )
    else:
        raise Unsupported(f"the body of {callee.name} is not in this module")
    return restrict(scope, lanes, instruction.type, instruction.words)


def restrict(scope: Scope, lanes: Lanes, type: Type, words: Iterable[str]) -> Lanes:
    """Apply the attributes of an argument or a result: `nofpclass`, `range` and `noundef`."""
    words = tuple(words)
    if not words:
        return lanes
    table, excluded = attributes.attribute_table(words), attributes.excluded_classes(words)
    restricted = []
    for lane, scalar in zip(lanes, scope.layout.lanes(type), strict=True):
        poison = lane.poison
        if excluded and scalar.format and not scope.outer.is_reproducible:
            poison |= in_classes(scalar.format, lane.bits, excluded)
        if "range" in table:
            low, high = map(int, re.findall(r"(?<![\w-])-?\d+", table["range"]))
            poison |= bv.uge(lane.bits - low, high - low)
        restricted.append(lane._replace(poison=poison))
    if "noundef" not in table:
        return restricted
    poison = bv.any_of(lane.poison for lane in restricted)
    scope.builder.undefined_if(poison, "a noundef value is poison")
    return [lane._replace(poison=bv.FALSE) for lane in restricted]


def passed_by_value(words: Iterable[str], *, is_kernel: bool) -> Type | None:
    """The type that a pointer parameter really passes, if it does."""
    table = attributes.attribute_table(words)
    text = table.get("byval") or (table.get("byref") if is_kernel else None)
    return Parser(text).type() if text else None


def _arguments(scope: Scope, instruction: Instruction) -> list[Lanes]:
    return [
        restrict(scope, scope.read(operand), operand.type, words)
        for operand, words in zip(
            instruction.operands, instruction.argument_attributes, strict=False
        )
    ]


def _intrinsic(scope: Scope, instruction: Instruction, name: str) -> Lanes:
    if name.startswith(("llvm.memcpy", "llvm.memmove", "llvm.memset")):
        return memory.copy_or_fill(scope, instruction, name)
    if name.startswith(_FIRST_ARGUMENT):
        return scope.read(instruction.operands[0])
    if name == "llvm.assume":
        holds = scope.read(instruction.operands[0])[0]
        scope.builder.undefined_if(holds.poison | ~holds.bits, "an llvm.assume does not hold")
        return []
    if name in ("llvm.trap", "llvm.debugtrap", "llvm.ubsantrap"):
        scope.builder.emit(effect=Trap(name))
        return []
    notes = [o.text.strip('!" ') for o in instruction.operands if isinstance(o, Verbatim)]
    operands = tuple(o for o in instruction.operands if o.type is not types.METADATA)
    instruction = instruction.replace(operands=operands)
    site, arguments = scope.site(name, instruction), _arguments(scope, instruction)
    if name.startswith(_CONSTRAINED):
        site = _unconstrained(scope, site, notes)
    elif name == "llvm.fptrunc.round":
        site = replace(site, rounding=_rounding(notes[0] if notes else ""))
    if site.name == "llvm.fmuladd" and scope.outer.fp_contract == "off":
        site = replace(site, predicate=NEVER_FUSED)
    if name.startswith("llvm.vector.reduce."):
        return [llvm.reduce(site, [lane for argument in arguments for lane in argument])]
    if name == "llvm.vector.reverse":
        return arguments[0][::-1]
    if name in ("llvm.convert.to.fp16", "llvm.convert.from.fp16"):
        site = _half_conversion(site)
    if name == "llvm.ptrmask":
        site = replace(site, name="and")
    return pure.lanewise(scope, site, arguments)


def _half_conversion(site: Site) -> Site:
    """The conversions that hold a `half` as an `i16`."""
    if site.result.format:
        return replace(site, name="fpext", operands=(types.HALF,))
    return replace(site, name="fptrunc", result=types.HALF)


def _rounding(note: str) -> Rounding:
    if note not in _ROUNDINGS:
        raise Unsupported(f"the rounding {note!r} is not modelled")
    return _ROUNDINGS[note]


def _unconstrained(scope: Scope, site: Site, notes: Sequence[str]) -> Site:
    """A constrained intrinsic as a plain one. Its rounding argument only states the mode."""
    in_force = scope.outer.rounding or Rounding.NEAREST_EVEN
    for note in notes:
        if (
            note.startswith("round.")
            and note != "round.dynamic"
            and _rounding(note) is not in_force
        ):
            if scope.outer.rounding is None:
                raise Unsupported(f"a floating-point environment with {note} is not modelled")
            scope.builder.undefined_if(bv.TRUE, f"the rounding mode is not {note}")
    name = site.name.removeprefix(_CONSTRAINED)
    if name in ("fcmp", "fcmps") and notes:
        return replace(site, name="fcmp", predicate=notes[0])
    return replace(site, name=name if name in llvm.MEANINGS else f"llvm.{name}", rounding=in_force)


def or_fused_with_asm(scope: Scope, instruction: Instruction, lanes: Lanes) -> Lanes:
    """`lanes` are the instruction's own result."""
    if (asm := as_inline_ptx(scope, instruction)) is None:
        return lanes
    fused = _target_call(scope, asm, Isa.PTX, "")
    if instruction.opcode not in ("fadd", "fsub"):
        return lanes
    return [
        lane._replace(bits=freedom.either(lane.bits, other.bits))
        for lane, other in zip(lanes, fused, strict=True)
    ]


def _target_call(scope: Scope, instruction: Instruction, isa: Isa, name: str) -> Lanes:
    """Where each lane comes from the same lane of the arguments, so does its poison.

    Anywhere else, and in inline asm, a poison operand is a register that holds anything.
    """
    arguments, widths = _arguments(scope, instruction), scope.widths(instruction.type)
    is_lanewise = bool(name) and all(len(lanes) == len(widths) for lanes in arguments)
    # As poison stands for a value that fast-math leaves open, it passes through an instruction.
    passes_poison = scope.outer.rewrites is llvm.Rewrites.ANY
    poison = bv.any_of(lane.poison for lanes in arguments for lane in lanes if passes_poison)
    if not is_lanewise:
        arguments = [[llvm.freeze(lane) for lane in lanes] for lanes in arguments]
    asm = instruction.callee if isinstance(instruction.callee, InlineAsm) else None
    outer, effects = scope.outer, scope.builder.effects
    described = TargetCall(
        name=name,
        template=asm.template if asm else "",
        constraints=asm.constraints if asm else "",
        arguments=tuple(tuple(lane.bits for lane in lanes) for lanes in arguments),
        argument_types=tuple(operand.type for operand in instruction.operands),
        result_type=outer.module.resolve(instruction.type),
        result_widths=tuple(widths),
        builder=scope.builder,
        target=outer.target,
        attributes=scope.function.header.attributes,
        environment=scope.function.environment,
        warp_size=outer.warp_size,
        assume=outer.assume,
        address_of=partial(_address_of, scope),
        preset=outer.preset,
        is_reference=outer.is_reference,
        makers=tuple(
            scope.pure_asm.get(operand.name) if isinstance(operand, Local) else None
            for operand in instruction.operands
        ),
    )
    if asm and not asm.side_effects:
        scope.pure_asm[scope.name] = described
    results = lift_target_call(isa, described)
    if scope.may_fuse_with_asm and any(described.makers) and scope.builder.effects == effects:
        # An instruction has more results than the asm that it amounts to, as under `nsz`.
        apart = lift_target_call(isa, replace(described, makers=(None,) * len(arguments)))
        results = list(map(freedom.either, apart, results))
    site = scope.site(name, instruction)
    if scope.builder.effects > effects:
        return [Operand(bits) for bits in results]
    if not name:
        return [Operand(bits, poison) for bits in results]
    lanes = []
    for index, bits in enumerate(results):
        sources = [argument[index] for argument in arguments] if is_lanewise else []
        lanes.append(llvm.with_flags(site, sources, bits))
    return lanes


def _address_of(scope: Scope, name: str) -> Term:
    return bv.const(scope.outer.address(f"@{name}"), 64)


def _fits(instruction: Instruction, callee: Function) -> bool:
    header, given = callee.header, [operand.type for operand in instruction.operands]
    return given == [p.type for p in header.parameters] and instruction.type is header.result


def _call_pointer(scope: Scope, instruction: Instruction) -> Lanes:
    """Try each function of the right type whose address the module takes."""
    assert instruction.callee is not None and not isinstance(instruction.callee, InlineAsm)
    (pointer,) = scope.read(instruction.callee)
    callees = [each for each in scope.outer.address_taken if _fits(instruction, each)]
    if not callees:
        raise Unsupported("an indirect call of no function of this module is not modelled")
    scope.outer.assume("an indirect call reaches a function of this module")
    chosen = [bv.eq(pointer.bits, scope.outer.address(each.name)) for each in callees]
    scope.builder.undefined_if(pointer.poison | ~bv.any_of(chosen), "it calls no function")
    result = [Operand(bv.const(0, width)) for width in scope.widths(instruction.type)]
    for callee, only_if in zip(callees, chosen, strict=True):
        lanes = zip(_call_function(scope, instruction, callee, only_if), result, strict=True)
        result = [
            Operand(
                bv.select(only_if, new.bits, old.bits), bv.select(only_if, new.poison, old.poison)
            )
            for new, old in lanes
        ]
    return result


def _call_function(
    scope: Scope, instruction: Instruction, callee: Function, only_if: Term = bv.TRUE
) -> Lanes:
    header = callee.header
    if not _fits(instruction, callee):
        raise Unsupported(f"a call of {callee.name} with other types than its own is not modelled")
    lanes: Lanes = []
    arguments = _arguments(scope, instruction)
    for operand, argument, parameter in zip(
        instruction.operands, arguments, header.parameters, strict=True
    ):
        if pointee := passed_by_value(parameter.attributes, is_kernel=False):
            argument = memory.read(scope, memory.place_of(scope, operand, 1), pointee)
        lanes += argument
    slots, result = scope.registers(scope.builder.temporary(1).name, scope.widths(instruction.type))
    scope.builder.emit(
        effect=Call(bare_name(callee.name), tuple(to_slots(lanes)), tuple(slots)), guard=only_if
    )
    site = scope.site("call", instruction)
    return [llvm.with_flags(site, [], lane.bits, lane.poison) for lane in result]


def _reflect(scope: Scope, instruction: Instruction) -> int:
    """What NVPTX's code generator answers when libdevice asks about its settings."""
    address = scope.read(instruction.operands[0])[0].bits.value
    scope.outer.fill_variables(scope)
    question = next((v.initial for v in scope.outer.memory.variables if v.address == address), None)
    if question is None:
        raise Unsupported("__nvvm_reflect of a string that is not constant is not modelled")
    return reflect.answer(scope.outer.module, question, scope.outer.target)
