"""Instructions without effects: the one loop over lanes, and those that only move lanes about."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from samebits.errors import InputError
from samebits.formats import F32
from samebits.ir import types
from samebits.ir.literals import float_bits
from samebits.ir.module import Module
from samebits.ir.types import Type
from samebits.ir.values import Instruction, Local
from samebits.semantics import llvm
from samebits.semantics.llvm import Operand, Site
from samebits.terms import bv

if TYPE_CHECKING:
    from samebits.lift.llvm.scope import Scope

Lanes = list[Operand]


def compute(scope: Scope, instruction: Instruction) -> Lanes:
    operands = [scope.read(operand) for operand in instruction.operands]
    if instruction.opcode in _MOVES:
        return _MOVES[instruction.opcode](scope, instruction, *operands)
    return lanewise(scope, scope.site(instruction.opcode, instruction), operands)


def lanewise(scope: Scope, site: Site, operands: Sequence[Lanes]) -> Lanes:
    """Apply a meaning to each lane. A result that is a pair has all of its first field first."""
    results = [llvm.apply(site, lanes) for lanes in _by_lane(operands)]
    undefined = bv.any_of(result.undefined for result in results)
    scope.builder.undefined_if(undefined, f"{site.name} by zero or poison, or one that overflows")
    return [lane for field in zip(*(r.fields for r in results), strict=True) for lane in field]


def lane_type(type: Type) -> Type:
    """The type of what one lane of the operands gives."""
    return (
        types.struct(tuple(field.scalar for field in type.fields)) if type.fields else type.scalar
    )


def fpmath(module: Module, instruction: Instruction) -> float:
    """The error in ulps that `!fpmath` allows; 0 without it."""
    node = instruction.metadata.get("!fpmath")
    if node is None:
        return 0
    text = module.entities[node].text if node in module.entities else node
    number = re.search(r"float\s+([-+.\w]+)", text)
    if number is None:
        raise InputError("!fpmath holds no float")
    return F32.to_float(float_bits(number[1], F32))


def regroup(lanes: Sequence[Operand], widths: Sequence[int]) -> Lanes:
    """The same bits in lanes of other widths; one is poison if any that it overlaps is."""
    if [lane.bits.width for lane in lanes] == list(widths):
        return list(lanes)
    if sum(lane.bits.width for lane in lanes) != sum(widths):
        raise InputError("the two types differ in size")
    result, index, used = [], 0, 0
    for width in widths:
        parts, poison = [], bv.FALSE
        while width:
            source = lanes[index]
            taken = min(width, source.bits.width - used)
            parts.append(bv.extract(source.bits, used, taken))
            poison |= source.poison
            width, used = width - taken, used + taken
            if used == source.bits.width:
                index, used = index + 1, 0
        result.append(Operand(bv.concat(*parts), poison))
    return result


def _by_lane(operands: Sequence[Lanes]) -> list[tuple[Operand, ...]]:
    """The operands of each lane; a scalar goes to all."""
    count = max(map(len, operands), default=0)
    if any(len(lanes) not in (1, count) for lanes in operands):
        raise InputError("the operands differ in their number of lanes")
    return list(zip(*(lanes * (count // len(lanes)) for lanes in operands), strict=True))


def _bitcast(scope: Scope, instruction: Instruction, value: Lanes) -> Lanes:
    # There and back again is the value itself, which may be a product to fuse.
    first = scope.may_fuse and scope.definition(instruction.operands[0], "bitcast")
    if first and isinstance(origin := first.operands[0], Local) and origin.type is instruction.type:
        return scope.read(origin)
    return regroup(
        [Operand(lane.bits, lane.poison) for lane in value], scope.widths(instruction.type)
    )


def _resize(scope: Scope, instruction: Instruction, value: Lanes) -> Lanes:
    width = scope.layout.width(instruction.type.scalar)
    return [Operand(bv.resize(lane.bits, width), lane.poison) for lane in value]


def _cast_pointer(scope: Scope, instruction: Instruction, value: Lanes) -> Lanes:
    source, result = instruction.operands[0].type.scalar, instruction.type.scalar
    return [Operand(scope.pointers.cast(lane.bits, source, result), lane.poison) for lane in value]


def _element_address(scope: Scope, instruction: Instruction, *operands: Lanes) -> Lanes:
    assert instruction.element is not None
    return [
        Operand(
            scope.pointers.element_address(base.bits, instruction.element, [i.bits for i in rest]),
            bv.any_of(lane.poison for lane in (base, *rest)),
        )
        for base, *rest in _by_lane(operands)
    ]


def _freeze(scope: Scope, instruction: Instruction, value: Lanes) -> Lanes:
    return [llvm.freeze(lane) for lane in value]


def _select(scope: Scope, instruction: Instruction, *operands: Lanes) -> Lanes:
    site = scope.site("select", instruction)
    return [llvm.select(site, *lanes) for lanes in _by_lane(operands)]


def _extract_element(scope: Scope, instruction: Instruction, vector: Lanes, at: Lanes) -> Lanes:
    index = at[0]
    if index.bits.value is not None and index.bits.value < len(vector):
        lane = vector[index.bits.value]
        return [lane._replace(poison=lane.poison | index.poison)]
    bits, poison = vector[0].bits, bv.TRUE
    for position, lane in enumerate(vector[: 1 << index.bits.width]):
        is_here = bv.eq(index.bits, position)
        bits, poison = bv.select(is_here, lane.bits, bits), bv.select(is_here, lane.poison, poison)
    return [Operand(bits, poison | index.poison)]


def _insert_element(
    scope: Scope, instruction: Instruction, vector: Lanes, value: Lanes, at: Lanes
) -> Lanes:
    new, index = value[0], bv.zext(at[0].bits, max(at[0].bits.width, 32))
    invalid = at[0].poison | bv.uge(index, len(vector))
    if invalid is bv.FALSE and index.value is not None:
        return [*vector[: index.value], new, *vector[index.value + 1 :]]
    return [
        Operand(
            bv.select(bv.eq(index, position), new.bits, old.bits),
            bv.select(bv.eq(index, position), new.poison, old.poison) | invalid,
        )
        for position, old in enumerate(vector)
    ]


def _shuffle(scope: Scope, instruction: Instruction, a: Lanes, b: Lanes, mask: Lanes) -> Lanes:
    both, poison = a + b, Operand(bv.const(0, a[0].bits.width), bv.TRUE)
    indices = [lane.bits.value if lane.poison is bv.FALSE else None for lane in mask]
    return [poison if index is None or index >= len(both) else both[index] for index in indices]


def _extract_value(scope: Scope, instruction: Instruction, whole: Lanes) -> Lanes:
    return whole[scope.layout.lane_range(instruction.operands[0].type, instruction.indices)]


def _insert_value(scope: Scope, instruction: Instruction, whole: Lanes, part: Lanes) -> Lanes:
    place = scope.layout.lane_range(instruction.type, instruction.indices)
    return whole[: place.start] + part + whole[place.stop :]


_MOVES: dict[str, Callable[..., Lanes]] = {
    "bitcast": _bitcast,
    "ptrtoint": _resize,
    "ptrtoaddr": _resize,
    "inttoptr": _resize,
    "addrspacecast": _cast_pointer,
    "getelementptr": _element_address,
    "freeze": _freeze,
    "select": _select,
    "extractelement": _extract_element,
    "insertelement": _insert_element,
    "shufflevector": _shuffle,
    "extractvalue": _extract_value,
    "insertvalue": _insert_value,
}
