"""Audit AMDGCN assembly for missing wait states, and insert them.

Every path into an instruction counts, branches and loops included. After `insert_waits`, `audit`
finds only reads of loads that have not arrived: to wait for its own loads is the asm's business.
"""

from collections import defaultdict
from collections.abc import Iterator

from samebits.asm.amdgcn import hazards
from samebits.asm.amdgcn.access import EXEC, VECTORS, Access, Unit, access
from samebits.asm.amdgcn.counters import early_reads
from samebits.asm.amdgcn.excerpts import around_inline_asm
from samebits.asm.amdgcn.processor import Processor
from samebits.asm.amdgcn.reader import parse
from samebits.asm.amdgcn.syntax import Function, Instruction, Module
from samebits.errors import InputError
from samebits.records import Record

_LONGEST_NOP = 8
_WAITING_SCALARS = ("s_setreg", "s_getreg", "s_movrel")
_DRAIN_VALU = "s_waitcnt_depctr 0xfff"
# On gfx11.0 a transcendental's result is not safe until this many instructions have issued.
_VALUS_AFTER_TRANSCENDENTAL = 6
_TRANSCENDENTALS_AFTER_TRANSCENDENTAL = 2


class MissingWait(Record):
    function: str
    instruction: Instruction
    after: Instruction
    missing: int
    cause: str
    remedy: tuple[str, ...]
    """The instructions to put before `instruction`."""

    @property
    def line(self) -> int:
        return self.instruction.line

    def __str__(self) -> str:
        return (
            f"'{self.instruction.text}' needs '{'; '.join(self.remedy)}' before it:"
            f" {self.cause} (line {self.after.line})"
        )


def audit(
    source: str | Module, processor: str | None = None, *, loads: bool = True
) -> list[MissingWait]:
    """The waits that are missing. `processor` defaults to the file's `.amdgcn_target`."""
    module = parse(source) if isinstance(source, str) else source
    chosen = Processor.named(processor) if processor else module.processor
    if chosen is None:
        raise InputError("the assembly names no processor; give a target")
    found: list[MissingWait] = []
    for function in module.functions.values():
        examined = _Audit(function, chosen)
        if chosen.major <= 9:
            found += examined.missing_nops()
        elif _needs_drains(chosen):
            found += examined.missing_drains()
        if loads:
            cause = "it uses a load that may not have arrived"
            found += (
                MissingWait(function.name, reader, load, 1, cause, (wait,))
                for reader, load, wait in early_reads(function, examined.accesses, chosen.major)
            )
    return found


def insert_waits(text: str, processor: str | None = None) -> str:
    """The same assembly with each missing wait put right before the instruction that needs it."""
    return _with_remedies(text, [(w.line - 1, w) for w in audit(text, processor, loads=False)])


def insert_waits_for_inline_asm(text: str, processor: str) -> str:
    """For LLVM's own output, in which no wait is missing far from inline assembly."""
    chosen = Processor.named(processor)
    if chosen.major <= 9:
        has_matrix = "v_mfma_" in text or "v_smfmac_" in text
        reach = hazards.LONGEST_MATRIX_WAIT if has_matrix else hazards.LONGEST_WAIT
        excerpt = around_inline_asm(text, reach)
    elif _needs_drains(chosen):
        excerpt = around_inline_asm(text, _VALUS_AFTER_TRANSCENDENTAL, counted="v_")
    else:
        return text
    waits = audit(excerpt.text, processor, loads=False)
    return _with_remedies(text, [(excerpt.lines[wait.line - 1], wait) for wait in waits])


def _needs_drains(processor: Processor) -> bool:
    return (processor.major, processor.minor) == (11, 0)


def _with_remedies(text: str, waits: list[tuple[int, MissingWait]]) -> str:
    """Each wait comes with the index of its line."""
    if not waits:
        return text
    lines = text.split("\n")
    for index, wait in waits:
        line = lines[index]
        # A label on the same line must stay before the wait.
        start = max(line.find(wait.instruction.text), 0)
        remedy = "".join(f"{instruction}\n\t" for instruction in wait.remedy)
        lines[index] = line[:start] + remedy + line[start:]
    return "\n".join(lines)


class _Audit:
    def __init__(self, function: Function, processor: Processor) -> None:
        self.name = function.name
        self.processor = processor
        self.accesses = [access(instruction, processor) for instruction in function.instructions]
        self.before: dict[int, list[int]] = defaultdict(list)
        for position in range(len(function.instructions)):
            for successor in function.successors(position):
                self.before[successor].append(position)

    def missing_nops(self) -> Iterator[MissingWait]:
        has_matrix = any(item.unit is Unit.MATRIX for item in self.accesses)
        horizon = hazards.LONGEST_MATRIX_WAIT if has_matrix else hazards.LONGEST_WAIT
        states = [_wait_states(item.instruction) for item in self.accesses]
        for position, second in enumerate(self.accesses):
            is_scalar = second.unit is Unit.SCALAR
            if is_scalar and not second.instruction.opcode.startswith(_WAITING_SCALARS):
                continue
            touched = second.reads | second.writes | EXEC
            missing, cause, culprit = 0, "", second
            for earlier, distance in self._within(position, horizon, states).items():
                first = self.accesses[earlier]
                if is_scalar or first.writes & touched or first.reads & second.writes:
                    for wait, why in hazards.needed(first, second, self.processor):
                        if wait - distance > missing:
                            missing, cause, culprit = wait - distance, why, first
            if missing:
                # Later instructions are judged as if this wait were already in place.
                states[position] += missing
                yield self._finding(second, culprit, missing, cause, _nops(missing))

    def _within(self, position: int, horizon: int, states: list[int]) -> dict[int, int]:
        """The fewest wait states between each earlier instruction and this one."""
        nearest: dict[int, int] = {}
        pending = [(position, 0)]
        while pending:
            later, distance = pending.pop()
            for earlier in self.before[later]:
                if distance < nearest.get(earlier, horizon):
                    nearest[earlier] = distance
                    pending.append((earlier, distance + states[earlier]))
        return nearest

    def missing_drains(self) -> Iterator[MissingWait]:
        drained = {n for n, item in enumerate(self.accesses) if _drains_valu(item)}
        results = 0
        for item in self.accesses:
            results |= item.writes & VECTORS if item.transcendental else 0
        for position, second in enumerate(self.accesses):
            if not (second.is_valu and second.reads & results):
                continue
            if first := self._recent_transcendental(position, drained):
                drained.add(position)
                cause = "it reads the result of a transcendental instruction"
                yield self._finding(second, first, 1, cause, (_DRAIN_VALU,))

    def _recent_transcendental(self, position: int, drained: set[int]) -> Access | None:
        reads = self.accesses[position].reads
        pending = [(earlier, 0, 0) for earlier in self.before[position]]
        seen = set(pending)
        while pending:
            earlier, valus, transcendentals = pending.pop()
            first = self.accesses[earlier]
            if first.transcendental and first.writes & reads:
                return first
            valus += first.is_valu
            transcendentals += first.transcendental
            if (
                earlier not in drained
                and valus < _VALUS_AFTER_TRANSCENDENTAL
                and transcendentals < _TRANSCENDENTALS_AFTER_TRANSCENDENTAL
            ):
                steps = {(n, valus, transcendentals) for n in self.before[earlier]} - seen
                seen |= steps
                pending += steps
        return None

    def _finding(
        self, second: Access, first: Access, missing: int, cause: str, remedy: tuple[str, ...]
    ) -> MissingWait:
        return MissingWait(self.name, second.instruction, first.instruction, missing, cause, remedy)


def _wait_states(instruction: Instruction) -> int:
    if instruction.opcode == "s_nop" and instruction.operands:
        count = instruction.operands[0].value
        return (count & 15) + 1 if isinstance(count, int) else 1
    # A callee's own instructions lie between a call and what follows it.
    return hazards.LONGEST_MATRIX_WAIT if instruction.opcode == "s_swappc_b64" else 1


def _nops(count: int) -> tuple[str, ...]:
    return tuple(f"s_nop {min(left, _LONGEST_NOP) - 1}" for left in range(count, 0, -_LONGEST_NOP))


def _drains_valu(item: Access) -> bool:
    instruction = item.instruction
    if instruction.opcode not in ("s_waitcnt_depctr", "s_wait_alu"):
        return item.unit in (Unit.MEMORY, Unit.LDS) or instruction.opcode == "s_swappc_b64"
    counters = instruction.operands[0].value if instruction.operands else None
    if isinstance(counters, int):
        return counters & 0xF000 == 0
    return "va_vdst(0)" in instruction.text
