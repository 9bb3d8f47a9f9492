"""Turn a function's instructions into blocks, following its branches and inlining most calls.

Constants are propagated along the way, for MODE, call targets and the stack pointer. A block is
lifted again whenever less is known on entry than before, so its last lifting holds on every path.
"""

import heapq
from dataclasses import replace
from functools import partial

from samebits.asm.amdgcn.availability import is_known, lacking
from samebits.asm.amdgcn.syntax import EXEC, RETURN_LINK, VCC, Function, Instruction
from samebits.errors import InputError, Unsupported
from samebits.lift.amdgcn.instructions import describe, lift_instruction
from samebits.lift.amdgcn.macros import with_integer_reciprocals
from samebits.lift.amdgcn.subroutines import RETURN_LABEL, Subroutines
from samebits.lift.amdgcn.symbols import Symbols
from samebits.lift.amdgcn.wave import (
    SCC,
    Facts,
    UnknownInstruction,
    Wave,
    operands_of,
    register_of,
    variables,
)
from samebits.lift.program import (
    Block,
    Branch,
    Exit,
    Jump,
    NotModelled,
    Terminator,
    Trap,
    Undefined,
)
from samebits.semantics.amdgcn.meaning import Type
from samebits.terms import Term, bv

MAX_LIFTED_INSTRUCTIONS = 1_000_000
RETURN_ADDRESS = bv.const(0x7D00_5A5A_C3C4, 64)  # No word of it is a likely constant.

# The position in each function of the call stack, outermost first. It sorts in program order.
Place = tuple[tuple[int, str], ...]


def lift_body(entry: Wave, symbols: Symbols, function: Function) -> list[Block]:
    """The blocks from `entry`'s steps on. A return from `function` jumps to RETURN_LABEL."""

    def blocks_of(wave: Wave, lifted: Function) -> list[Block]:
        flow = _Flow(subroutines)
        start = flow.reach(((0, lifted.name),), wave.facts)
        flow.run()
        blocks = [flow.blocks[place] for place in sorted(flow.blocks)]
        return [Block("entry", tuple(wave.steps), Jump(start), lifted.line), *blocks]

    subroutines = Subroutines(symbols, entry.setting, function, blocks_of)
    return blocks_of(entry, function)


class _Flow:
    def __init__(self, subroutines: Subroutines) -> None:
        self.subroutines = subroutines
        self.setting = subroutines.setting
        self.symbols = subroutines.symbols
        self.facts: dict[Place, Facts] = {}
        self.blocks: dict[Place, Block] = {}
        self.pending: list[Place] = []
        self.functions: dict[str, Function] = {}
        self.targets: dict[str, set[int]] = {}
        self.lifted = 0

    def reach(self, place: Place, facts: Facts) -> str:
        before = self.facts.get(place)
        self.facts[place] = facts.meet(before) if before else facts.copy()
        if self.facts[place] != before and place not in self.pending:
            heapq.heappush(self.pending, place)
        return _label(place)

    def run(self) -> None:
        while self.pending:
            place = heapq.heappop(self.pending)
            wave = Wave(self.setting, self.facts[place].copy())
            wave.depth = len(place)
            terminator = self._lift_block(wave, place)
            self.blocks[place] = Block(_label(place), tuple(wave.steps), terminator, wave.line)

    def _lift_block(self, wave: Wave, place: Place) -> Terminator:
        start, name = place[-1]
        if name not in self.functions:
            function = self.symbols.module.functions[name]
            respelled = with_integer_reciprocals(function.instructions)
            self.functions[name] = replace(function, instructions=respelled)
            branches = (instruction.branch_target for instruction in function.instructions)
            self.targets[name] = {function.labels[label] for label in branches if label}
        function = self.functions[name]
        wave.line = function.line
        for position in range(start, len(function.instructions)):
            instruction, here = function.instructions[position], (*place[:-1], (position, name))
            wave.resolve = partial(
                self.symbols.resolve, instructions=function.instructions, position=position
            )
            try:
                if position != start and position in self.targets[name]:
                    return Jump(self._leave(wave, here))
                self.lifted += 1
                if self.lifted > MAX_LIFTED_INSTRUCTIONS:
                    raise Unsupported(f"over {MAX_LIFTED_INSTRUCTIONS} instructions, calls inlined")
                wave.begin(instruction)
                self._check_available(instruction)
                if instruction.line in self.setting.mixing_lines:
                    wave.need_whole_wave()
                if instruction.opcode.startswith(_TRANSFERS):
                    return self._transfer(wave, here, function, instruction)
                lift_instruction(wave, instruction)
            except Unsupported as error:
                wave.emit(effect=NotModelled(describe(instruction, error)))
                return Exit()
        wave.emit(effect=Undefined("control runs past the function's last instruction"))
        return Exit()

    def _check_available(self, instruction: Instruction) -> None:
        processor = self.setting.mode.processor
        if missing := lacking(instruction, processor, self.setting.size):
            raise InputError(f"{processor.name} has no {missing}", line=instruction.line)
        if self.symbols.module.is_disassembly and instruction.opcode == "s_getpc_b64":
            raise Unsupported("an address that the disassembly does not name")
        if not is_known(instruction):
            raise UnknownInstruction

    def _leave(self, wave: Wave, place: Place) -> str:
        if wave.indexed:
            raise Unsupported("a branch under s_set_gpr_idx_on")
        return self.reach(place, wave.facts)

    def _transfer(
        self, wave: Wave, here: Place, function: Function, instruction: Instruction
    ) -> Terminator:
        opcode, callers, (position, name) = instruction.opcode, here[:-1], here[-1]
        if opcode == "s_endpgm":
            return Exit()
        if opcode == "s_trap":
            wave.emit(effect=Trap())
            return Exit()
        if opcode == "s_swappc_b64":
            return self._call(wave, here, instruction)
        if opcode == "s_setpc_b64":
            return self._jump(wave, here, instruction)
        if not instruction.branch_target:
            raise Unsupported("a branch to something other than a label")
        taken = (*callers, (function.labels[instruction.branch_target], name))
        following = (*callers, (position + 1, name))
        condition = _condition(wave, opcode)
        if condition.value is not None:
            return Jump(self._leave(wave, taken if condition.value else following))
        labels = []
        for place, is_taken in ((taken, True), (following, False)):
            if "exec" in opcode and not self.setting.whole_wave:
                # All lanes agree, so the branch shows all of EXEC.
                word = bv.const(-(is_taken == opcode.endswith("nz")), 32)
                wave.facts.known |= dict.fromkeys(variables(wave.mask_register(EXEC)), word)
            labels.append(self._leave(wave, place))
        return Branch(condition, *labels)

    def _call(self, wave: Wave, here: Place, instruction: Instruction) -> Terminator:
        link, target = operands_of(instruction, 2)
        address = bv.var("$callee", 64)
        wave.emit(
            [(address, wave.read(target, Type(64))), *wave.write(register_of(link), RETURN_ADDRESS)]
        )
        callee = self.symbols.functions.get(wave.get(address).value or 0)
        if callee and not self._recurs(callee):
            return Jump(self._leave(wave, (*here, (0, callee.name))))
        missed = self._call_whichever(wave, wave.get(address))
        wave.emit(effect=Undefined("it calls an address where no function lies"), guard=missed)
        position, name = here[-1]
        return Jump(self._leave(wave, (*here[:-1], (position + 1, name))))

    def _jump(self, wave: Wave, here: Place, instruction: Instruction) -> Terminator:
        """A return, or a call whose callee returns in its place."""
        (target,) = operands_of(instruction, 1)
        address = wave.read(target, Type(64))
        if callee := self.symbols.functions.get(address.value or 0):
            return Jump(self._leave(wave, (*here[:-1], (0, callee.name))))
        astray = bv.ne(address, RETURN_ADDRESS)
        if target.value != RETURN_LINK and astray is not bv.FALSE:
            held = bv.var("$callee", 64)
            wave.emit([(held, address)])
            astray = self._call_whichever(wave, wave.get(held)) & bv.ne(
                wave.get(held), RETURN_ADDRESS
            )
        wave.emit(
            effect=Undefined("it returns to an address other than its caller's"), guard=astray
        )
        if len(here) == 1:
            return Jump(RETURN_LABEL)
        position, caller = here[-2]
        return Jump(self._leave(wave, (*here[:-2], (position + 1, caller))))

    def _recurs(self, callee: Function) -> bool:
        return callee.name in self.symbols.addressed_from(callee)

    def _call_whichever(self, wave: Wave, address: Term) -> Term:
        """Try each function whose address could be at hand. Gives when it is none of them."""
        names = self.symbols.addressed_from(self.subroutines.root)
        if not names:
            raise Unsupported("a jump whose target is no function of this file")
        missed = bv.TRUE
        for name in names:
            chosen = bv.eq(address, self.symbols.address_of(name))
            if chosen is not bv.FALSE:
                self.subroutines.call(wave, self.symbols.module.functions[name], chosen)
            missed &= ~chosen
        return missed


_TRANSFERS = ("s_branch", "s_cbranch_", "s_endpgm", "s_trap", "s_setpc_b64", "s_swappc_b64")


def _condition(wave: Wave, opcode: str) -> Term:
    if opcode == "s_branch":
        return bv.TRUE
    test = opcode.removeprefix("s_cbranch_")
    if test in ("scc0", "scc1"):
        return wave.get(SCC) if test == "scc1" else ~wave.get(SCC)
    if test not in ("vccz", "vccnz", "execz", "execnz"):
        raise UnknownInstruction
    mask = wave.mask_register(VCC if test.startswith("vcc") else EXEC)
    if wave.setting.whole_wave or mask.first == VCC:
        any_lane = bv.ne(bv.concat(*wave.words(mask)), 0)
    else:
        any_lane = wave.active
    return any_lane if test.endswith("nz") else ~any_lane


def _label(place: Place) -> str:
    return "/".join(f"{name}+{position}" for position, name in place)
