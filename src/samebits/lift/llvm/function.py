"""Lift one function: its parameters, its blocks in an order where definitions come first."""

import re
from collections.abc import Callable
from itertools import islice

from samebits.errors import InputError, SamebitsError, Unsupported
from samebits.formats import F16
from samebits.ir import body
from samebits.ir.literals import bare_name
from samebits.ir.types import Kind, Type
from samebits.ir.values import Instruction
from samebits.lift.llvm import calls, memory, pure
from samebits.lift.llvm.launch import launch_limits
from samebits.lift.llvm.pure import Lanes
from samebits.lift.llvm.scope import Scope, to_slots
from samebits.lift.program import (
    Branch,
    Exit,
    Function,
    Jump,
    NotModelled,
    Parameter,
    Return,
    Scalar,
    Signature,
    Slot,
    Space,
)
from samebits.semantics import llvm
from samebits.semantics.llvm import Operand
from samebits.terms import Term, bv, fp, freedom

_COMMENT_OR_ATTACHMENT = re.compile(r'("[^"]*")|;[^\n]*|,\s*!dbg\s*!\d+')
_WITH_EFFECTS: dict[str, Callable[[Scope, Instruction], Lanes]] = {
    "alloca": memory.alloca,
    "load": memory.load,
    "store": memory.store,
    "atomicrmw": memory.read_modify_write,
    "cmpxchg": memory.compare_exchange,
    "call": calls.call,
    "fence": memory.fence,
}


class FunctionLifter:
    """An instruction without a meaning ends its block, so that only reaching it is an error.

    A phi reads registers of its own, which each predecessor fills before it branches.
    """

    def __init__(self, scope: Scope, *, takes_poison: bool) -> None:
        self._scope = scope
        self._builder = scope.builder
        self._function = scope.function
        self._takes_poison = takes_poison
        self._blocks = {block.label: block for block in self._function.blocks}
        self._phis: dict[str, list[tuple[str, Instruction]]] = {}
        self._reached: set[str] = set()
        self._presets: list[tuple[int, Term]] = []

    def lift(self) -> Function:
        function, builder = self._function, self._builder
        builder.line, builder.text = function.line, f"define {function.name}"
        try:
            signature, inputs = self._enter()
        except Unsupported as error:
            signature, inputs = Signature(()), []
            self._give_up(error)
        for block in body.reverse_postorder(function.blocks):
            if block.label in self._reached:
                self._lift_block(block)
        required_block, max_block_threads = launch_limits(function)
        return Function(
            bare_name(function.name),
            signature,
            tuple(inputs),
            tuple(builder.blocks),
            function.line,
            function.is_kernel,
            builder.specials,
            builder.frame_bytes,
            required_block=required_block,
            max_block_threads=max_block_threads,
            presets=tuple(self._presets),
        )

    def _enter(self) -> tuple[Signature, list[Slot]]:
        scope, header = self._scope, self._function.header
        parameters, inputs = [], []
        for type, name, words in header.parameters:
            pointee = calls.passed_by_value(words, is_kernel=self._function.is_kernel)
            parameters.append(Parameter(bare_name(name), self._scalars(pointee or type)))
            slots, lanes = scope.registers(name, scope.widths(pointee or type))
            if not self._takes_poison:
                slots, lanes = [Slot(s.bits) for s in slots], [Operand(lane.bits) for lane in lanes]
            inputs += slots
            if pointee and scope.pointers.space(type.address_space) is Space.CONSTANT:
                lanes = [self._copy_to_constant(lanes, pointee, type)]
            elif pointee:
                lanes = [self._copy_to_frame(lanes, pointee, type)]
            scope.bind(name, calls.restrict(scope, lanes, type, words))
        signature = Signature(tuple(parameters), self._scalars(header.result))
        if not self._blocks:
            raise InputError(f"{self._function.name} has no instructions")
        self._builder.end(Jump(self._go_to(self._function.blocks[0].label, None)))
        return signature, inputs

    def _copy_to_frame(self, lanes: Lanes, pointee: Type, pointer: Type) -> Operand:
        scope = self._scope
        align = max(scope.layout.align(pointee), 16)
        copy = memory.allocate(scope, scope.layout.size(pointee), align, pointer)
        space = scope.pointers.space(pointer.address_space)
        memory.write(scope, memory.Place(space, copy.bits, align), pointee, lanes)
        return copy

    def _copy_to_constant(self, lanes: Lanes, pointee: Type, pointer: Type) -> Operand:
        """A kernel's `byref` argument lies in the argument segment, which the launch fills."""
        layout, remaining = self._scope.layout, iter(lanes)
        name = f"argument of {self._function.name}"
        address = self._scope.outer.memory.place(name, Space.CONSTANT, layout.size(pointee))
        for offset, part in layout.parts(pointee):
            words = [lane.bits for lane in islice(remaining, part.lanes)]
            words = [bv.concat(*words)] if words[0].width % 8 else words
            self._presets += [(address + offset + n * w.width // 8, w) for n, w in enumerate(words)]
        return Operand(bv.const(address, layout.width(pointer)))

    def _scalars(self, type: Type) -> tuple[Scalar, ...]:
        scalars = []
        for lane in self._scope.layout.lanes(type):
            width = self._scope.layout.width(lane)
            if width > 64:
                scalars += [Scalar(64), Scalar(width - 64, extends=True)]
            elif lane.kind is Kind.POINTER:
                scalars.append(
                    Scalar(width, pointer=self._scope.pointers.space(lane.address_space))
                )
            else:
                scalars.append(Scalar(width, lane.format))
        return tuple(scalars)

    def _lift_block(self, block: body.Block) -> None:
        scope, builder = self._scope, self._builder
        builder.start(block.label)
        for statement in block.statements:
            if statement.is_debug_record:
                continue
            builder.line, scope.name = statement.line, statement.name
            builder.text = " ".join(_COMMENT_OR_ATTACHMENT.sub(r"\1", statement.text).split())
            try:
                instruction = scope.outer.module.parse(statement)
                if instruction.opcode in ("ret", "br", "switch", "unreachable"):
                    return self._leave(block.label, instruction)
                lanes = self._result(instruction)
                scope.define(_saturating(instruction, lanes) if builder.saturates_f16 else lanes)
            except Unsupported as error:
                return self._give_up(error)
            except SamebitsError as error:
                raise error.at(line=statement.line) from None
        raise InputError(f"the block {block.label} has no terminator", line=builder.line)

    def _give_up(self, error: Unsupported) -> None:
        self._builder.emit(effect=NotModelled(error.message))
        self._builder.end(Exit())

    def _result(self, instruction: Instruction) -> Lanes:
        scope = self._scope
        widths = scope.widths(instruction.type)  # It refuses a type that has no model.
        if instruction.opcode != "phi":
            lanes = _WITH_EFFECTS.get(instruction.opcode, pure.compute)(scope, instruction)
            if scope.may_fuse_with_asm:
                return calls.or_fused_with_asm(scope, instruction, lanes)
            return lanes
        site = scope.site("phi", instruction)
        _, lanes = scope.registers(f"$phi{scope.name}", widths)
        lanes = [llvm.with_flags(site, [], lane.bits, lane.poison) for lane in lanes]
        return scope.products.of_phi(scope.name or "", lanes)

    def _leave(self, label: str, instruction: Instruction) -> None:
        scope, builder = self._scope, self._builder
        if instruction.opcode == "unreachable":
            builder.undefined_if(bv.TRUE, "unreachable was reached")
            return builder.end(Exit())
        if instruction.opcode == "ret":
            header = self._function.header
            lanes = [lane for operand in instruction.operands for lane in scope.read(operand)]
            if [lane.bits.width for lane in lanes] != scope.widths(header.result):
                raise InputError(f"{self._function.name} must return {header.result}")
            lanes = calls.restrict(scope, lanes, header.result, header.words)
            return builder.end(Return(tuple(to_slots(lanes))))
        targets = [self._go_to(target, label) for target in instruction.labels]
        if not instruction.operands:
            return builder.end(Jump(targets[0]))
        selector = scope.read_scalar(instruction.operands[0], "the condition of a branch")
        if instruction.opcode == "br":
            return builder.end(Branch(selector, *targets))
        for case, target in zip(instruction.operands[1:], targets[1:], strict=True):
            following = builder.new_label()
            is_case = bv.eq(selector, scope.read(case)[0].bits)
            builder.end(Branch(is_case, target, following), following)
        return builder.end(Jump(targets[0]))

    def _go_to(self, target: str, origin: str | None) -> str:
        """Fill the registers that the phis of `target` read."""
        scope = self._scope
        if target not in self._blocks:
            raise InputError(f"there is no block {target}")
        if target not in self._phis:
            phis = (s for s in self._blocks[target].statements if s.opcode == "phi")
            self._phis[target] = [(s.name or "", scope.outer.module.parse(s)) for s in phis]
        assignments: list[tuple[Term, Term]] = []
        for name, phi in self._phis[target]:
            if origin not in phi.labels:
                raise InputError(f"the phi {name} has no value for this block")
            lanes = scope.read(phi.operands[phi.labels.index(origin)])
            if phi.type.scalar.format and scope.may_fuse:
                assignments += scope.products.into_phi(name, scope.site("phi", phi), lanes)
            slots, _ = scope.registers(f"$phi{name}", scope.widths(phi.type))
            for slot, value in zip(slots, to_slots(lanes), strict=True):
                assignments.append((slot.bits, value.bits))
                if slot.poison is not None:
                    assignments.append(
                        (slot.poison, bv.FALSE if value.poison is None else value.poison)
                    )
        if assignments:
            self._builder.emit(assignments)
        self._reached.add(target)
        return target


def _saturating(instruction: Instruction, lanes: Lanes) -> Lanes:
    """Under AMD's FP16_OVFL, an f16 that is computed may be the largest number for an infinity."""
    computes = instruction.opcode in (
        "fadd",
        "fsub",
        "fmul",
        "fdiv",
        "fptrunc",
        "sitofp",
        "uitofp",
        "call",
    )
    if not computes or instruction.type.scalar.format != F16:
        return lanes
    return [
        lane._replace(
            bits=freedom.either(lane.bits, lane.bits - bv.zext(fp.is_inf(F16, lane.bits), 16))
        )
        for lane in lanes
    ]
