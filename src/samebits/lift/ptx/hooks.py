"""Lifts PTX that appears inside LLVM IR: inline asm, and the `llvm.nvvm.*` intrinsics."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from samebits.asm.ptx import parse_statements
from samebits.errors import InputError, SamebitsError, Unsupported
from samebits.formats import F32
from samebits.lift.llvm.hooks import TargetCall
from samebits.lift.program import Block, Jump, NotModelled, Step
from samebits.lift.ptx.body import Body
from samebits.lift.ptx.cells import Cells
from samebits.lift.ptx.context import CARRY_FLAG, Context
from samebits.semantics.ptx import Origin
from samebits.semantics.ptx.nvvm import Use, intrinsic_text
from samebits.terms import Term, bv, freedom, substitute

_REGISTER_BITS = {"b": 1, "c": 16, "h": 16, "r": 32, "f": 32, "l": 64, "d": 64, "q": 128}
_ESCAPE = re.compile(r"\$(?:(\d{1,6})|\{(\d{1,6})(?::\w*)?\}|(\{:\w+\}|[$()|]))")
_LITERALS = {"$": "$", "(": "{", ")": "}", "|": "|", "{:uid}": "0", "{:comment}": "//"}
_LOOSE_SUM = re.compile(r"\b(?:add|sub)(?:\.ftz)?(?:\.sat)?\.b?f\d")
_ON_REGISTERS = re.compile(r"=[hrfld](?:,[hrfld])+")
_FARTHEST_PRODUCT = 4

_parsed = lru_cache(maxsize=1024)(parse_statements)


def lift_intrinsic(call: TargetCall) -> Sequence[Term]:
    arguments = [call.packed(index) for index in range(len(call.arguments))]
    widths = _output_widths(call)
    use = Use(
        widths,
        [each.width for each in arguments],
        [each.value for each in arguments],
        call.denormals(F32).flush_outputs,
    )
    text = intrinsic_text(call.name, use)
    if text is None:
        raise Unsupported(f"{call.name} is not modelled")
    try:
        outputs = _run(call, text, [*map(freedom.any_bits, widths), *arguments], len(widths))
    except Unsupported:
        raise Unsupported(f"{call.name} is not modelled") from None
    except InputError:
        raise InputError(f"{call.name} does not have these types") from None
    return call.unpack(bv.concat(*outputs)) if outputs else ()


def lift_inline_asm(call: TargetCall) -> Sequence[Term]:
    constraints = [each for each in call.constraints.split(",") if each and each[0] != "~"]
    widths = _output_widths(call)
    written = sum(each.startswith("=") for each in constraints)
    if any("*" in each for each in constraints):
        raise Unsupported("an inline asm operand in memory")
    if (written, len(constraints) - written) != (len(widths), len(call.arguments)):
        raise InputError("the constraints of this inline asm do not match its operands")

    values = [freedom.any_bits(_register_bits(each.lstrip("=&"))) for each in constraints[:written]]
    spellings = [f"${number}" for number in range(len(constraints))]
    for index, constraint in enumerate(constraints[written:]):
        value = call.packed(index)
        if constraint.isdigit() and int(constraint) < written:
            tied = int(constraint)
            values[tied] = bv.resize(value, values[tied].width)
            spellings[written + index] = spellings[tied]
        elif constraint in ("n", "i"):
            spellings[written + index] = _immediate(call, index)
        else:
            value = bv.resize(value, _register_bits(constraint))
        values.append(value)

    ahead = ""
    if call.is_reference and _LOOSE_SUM.search(call.template):
        ahead = _repeat_products(call, spellings, values, _FARTHEST_PRODUCT)
    outputs = _run(call, ahead + _expand(call.template, spellings), values, written)
    sized = [bv.resize(output, width) for output, width in zip(outputs, widths, strict=True)]
    return call.unpack(bv.concat(*sized)) if sized else ()


def _repeat_products(call: TargetCall, spellings: list[str], values: list[Term], depth: int) -> str:
    """The asm that multiplies or moves the call's arguments, as text that computes them again.

    ptxas sees no border between two asm, so it may fuse across one. The text gets new operands in
    `values`, and the call's `spellings` come to name its results.
    """
    text, first = "", len(spellings) - len(call.makers)
    constraints = call.constraints.split(",")
    for index, maker in enumerate(call.makers if depth else (), first):
        if maker and constraints[index] in _REGISTER_BITS and _passes_products(maker):
            own = [f"${len(values) + number}" for number in range(1 + len(maker.arguments))]
            result, *inputs = (_REGISTER_BITS[each[-1]] for each in maker.constraints.split(","))
            values.append(bv.const(0, result))
            values += (bv.resize(maker.packed(n), width) for n, width in enumerate(inputs))
            text += _repeat_products(maker, own, values, depth - 1)
            text += "{" + _expand(maker.template, own) + "\n}"
            spellings[index] = own[0]
    return text


def _passes_products(call: TargetCall) -> bool:
    if not _ON_REGISTERS.fullmatch(call.constraints):
        return False
    function = _parsed(_expand(call.template, [f"${n}" for n in range(1 + len(call.arguments))]))
    return all(each.opcode in ("mul", "neg", "mov") for each in function.instructions)


def _output_widths(call: TargetCall) -> list[int]:
    """Each field of a struct is an operand of its own; a vector is one."""
    if not call.result_type.fields:
        return [sum(call.result_widths)] if call.result_widths else []
    lanes = iter(call.result_widths)
    return [sum(next(lanes) for _ in range(field.lanes)) for field in call.result_type.fields]


def _register_bits(constraint: str) -> int:
    if constraint not in _REGISTER_BITS:
        raise Unsupported(f"the inline asm constraint `{constraint}`")
    return _REGISTER_BITS[constraint]


def _immediate(call: TargetCall, index: int) -> str:
    term = call.packed(index)
    if term.value is None:
        raise InputError(f"operand {index + 1} of this inline asm must be a constant")
    negative = term.width > 1 and term.value >> term.width - 1
    return str(term.value - (negative << term.width))


def _expand(template: str, spellings: Sequence[str]) -> str:
    def spelled(match: re.Match[str]) -> str:
        if match[3]:
            return _LITERALS.get(match[3], "$")
        number = int(match[1] or match[2])
        if number >= len(spellings):
            raise InputError(f"this inline asm has no operand ${number}")
        return spellings[number]

    return _ESCAPE.sub(spelled, template)


def _refuse(context: Context) -> None:
    raise Unsupported(f"{context.instruction.opcode} in inline asm")


def _run(call: TargetCall, text: str, values: Sequence[Term], written: int) -> list[Term]:
    """What the first `written` operands hold after the text, given what all hold before it."""
    builder = call.builder
    after = builder.new_label()
    context = Context(prefix=f"{after}.")
    operands = [
        Cells(context.fresh_name(f"${number}"), value.width, min(value.width, 64))
        for number, value in enumerate(values)
    ]
    context.cells = {(None, f"${number}"): cells for number, cells in enumerate(operands)}
    as_asm = Origin.REFERENCE_ASM if call.is_reference else Origin.INLINE_ASM
    origin = Origin.INTRINSIC if call.name else as_asm
    handlers = {"ret": _refuse, "call": _refuse}
    try:
        body = Body(_parsed(text), context, Jump(after), handlers=handlers, origin=origin)
        blocks = body.lift()
    except SamebitsError as error:
        raise type(error)(f"in inline asm: {error.message}") from None
    for step in (step for block in blocks for step in block.steps):
        if isinstance(step.effect, NotModelled):
            raise Unsupported(step.effect.what)
    for special in context.specials:
        builder.special(special)
    for assumption in sorted(context.assumptions):
        call.assume(assumption)

    before = [
        pair
        for cells, value in zip(operands, values, strict=True)
        for pair in cells.write(0, value)
    ]
    outputs = [cells.read(0, cells.width) for cells in operands[:written]]
    first, *others = blocks
    if others or first.terminator != Jump(after) or any(map(_outlasts_asm, first.steps)):
        builder.emit(before)
        _splice(call, blocks, after)
        return outputs
    state = dict(before)
    for step in first.steps:
        registers, terms = zip(*step.assignments, strict=True)
        state.update(zip(registers, substitute(terms, state), strict=True))
    return substitute(outputs, state)


def _outlasts_asm(step: Step) -> bool:
    return step.effect is not None or any(to is CARRY_FLAG for to, _ in step.assignments)


def _splice(call: TargetCall, blocks: Sequence[Block], after: str) -> None:
    builder = call.builder
    straight = len(blocks) == 1 and blocks[0].terminator == Jump(after)
    following = [*(block.label for block in blocks[1:]), after]
    for block, label in zip(blocks, following, strict=True):
        for step in block.steps:
            builder.add(replace(step, line=builder.line, text=builder.text))
        if not straight:
            builder.end(block.terminator, label)
