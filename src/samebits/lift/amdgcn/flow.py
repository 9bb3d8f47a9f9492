"""Turn a function's instructions into blocks, following its branches and inlining its calls.

Constants are propagated along the way, for MODE, call targets and the stack pointer. A block is
lifted again whenever less is known on entry than before, so its last lifting holds on every path.
"""

import heapq
from dataclasses import replace
from functools import partial

from samebits.asm.amdgcn.syntax import EXEC, RETURN_LINK, VCC, Function, Instruction
from samebits.errors import Unsupported
from samebits.lift.amdgcn.instructions import describe, lift_instruction
from samebits.lift.amdgcn.macros import with_integer_reciprocals
from samebits.lift.amdgcn.symbols import Symbols
from samebits.lift.amdgcn.wave import SCC, Facts, UnknownInstruction, Wave, operands_of, register_of
from samebits.lift.program import Block, Branch, Exit, Jump, NotModelled, Terminator, Undefined
from samebits.semantics.amdgcn.meaning import Type
from samebits.terms import Term, bv

MAX_LIFTED_INSTRUCTIONS = 1_000_000
RETURN_LABEL = "return"
RETURN_ADDRESS = bv.const(0x7D00_5A5A_C3C4, 64)  # No word of it is a likely constant.

# The position in each function of the call stack, outermost first. It sorts in program order.
Place = tuple[tuple[int, str], ...]


def lift_body(entry: Wave, symbols: Symbols, function: Function) -> list[Block]:
    """The blocks from `entry`'s steps on. A return from `function` jumps to RETURN_LABEL."""
    flow = _Flow(entry, symbols)
    start = flow.reach(((0, function.name),), entry.facts)
    flow.run()
    blocks = [flow.blocks[place] for place in sorted(flow.blocks)]
    return [Block("entry", tuple(entry.steps), Jump(start), function.line), *blocks]


class _Flow:
    def __init__(self, entry: Wave, symbols: Symbols) -> None:
        self.setting = entry.setting
        self.symbols = symbols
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
                if instruction.line in self.setting.mixing_lines:
                    wave.begin(instruction)
                    wave.need_whole_wave()
                if instruction.opcode.startswith(_TRANSFERS):
                    wave.begin(instruction)
                    return self._transfer(wave, here, function, instruction)
                lift_instruction(wave, instruction)
            except Unsupported as error:
                wave.emit(effect=NotModelled(describe(instruction, error)))
                return Exit()
        wave.emit(effect=Undefined("control runs past the function's last instruction"))
        return Exit()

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
        if opcode in ("s_setpc_b64", "s_swappc_b64"):
            return self._call_or_return(wave, here, instruction)
        if not instruction.branch_target:
            raise Unsupported("a branch to something other than a label")
        taken = (*callers, (function.labels[instruction.branch_target], name))
        following = (*callers, (position + 1, name))
        condition = _condition(wave, opcode)
        if condition.value is not None:
            return Jump(self._leave(wave, taken if condition.value else following))
        return Branch(condition, self._leave(wave, taken), self._leave(wave, following))

    def _call_or_return(self, wave: Wave, here: Place, instruction: Instruction) -> Terminator:
        calls = instruction.opcode == "s_swappc_b64"
        *link, target = operands_of(instruction, 1 + calls)
        address = wave.read(target, Type(64))
        callee = self.symbols.functions.get(address.value or 0)
        if callee is None:
            if calls or not (address is RETURN_ADDRESS or target.value == RETURN_LINK):
                raise Unsupported("a jump whose target is not one known function")
            astray = Undefined("it returns to an address other than its caller's")
            wave.emit(effect=astray, guard=bv.ne(address, RETURN_ADDRESS))
            if len(here) == 1:
                return Jump(RETURN_LABEL)
            position, caller = here[-2]
            return Jump(self._leave(wave, (*here[:-2], (position + 1, caller))))
        if calls and any(name == callee.name for _, name in here):
            raise Unsupported("recursion")
        for register in link:
            wave.emit(wave.write(register_of(register), RETURN_ADDRESS))
        return Jump(self._leave(wave, (*(here if calls else here[:-1]), (0, callee.name))))


_TRANSFERS = ("s_branch", "s_cbranch_", "s_endpgm", "s_setpc_b64", "s_swappc_b64")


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
