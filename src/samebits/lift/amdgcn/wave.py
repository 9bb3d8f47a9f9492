"""One lane's view of a wave's registers, while a block is being lifted.

Every register is a variable of the thread; a scalar one has the same value in all lanes.

A kernel is lifted for a whole wave. There a scalar register that holds a lane mask also has a
one-bit shadow, this lane's bit, so that the ballot behind it is dead unless something branches on
it. A device function is lifted for a wave whose lanes all hold the same values, so that a mask is
all ones or all zeros and no lane needs another.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from samebits.asm.amdgcn import syntax
from samebits.asm.amdgcn.syntax import EXEC, NULL, Instruction, Operand, Register, Symbol
from samebits.errors import Unsupported
from samebits.lift import program
from samebits.lift.amdgcn.macros import Origins
from samebits.lift.program import Ballot, Effect, Shuffle, Slot, Step
from samebits.semantics.amdgcn import Mode, modifiers
from samebits.semantics.amdgcn.meaning import Type
from samebits.semantics.amdgcn.memory import ADDS_THREAD_ID
from samebits.terms import Term, bv

Assignments = list[tuple[Term, Term]]

SCC = bv.var("scc", 1)
MODE = bv.var("$mode", 32)
LANE = bv.var("$lane", 32)
LIVE = bv.var("$live", 32)
LAUNCHED = bv.bit(LIVE, 0)
WORD = Type(32)
SCRATCH_RESOURCE = tuple(bv.const(word, 32) for word in (0, 0, -1, 1 << ADDS_THREAD_ID))

_NAMES = {
    syntax.VCC: "vcc_lo",
    syntax.VCC + 1: "vcc_hi",
    syntax.M0: "m0",
    EXEC: "exec_lo",
    EXEC + 1: "exec_hi",
    **{syntax.TTMP + number: f"ttmp{number}" for number in range(16)},
}
_APERTURES = {
    "src_shared_base": program.SHARED_WINDOW,
    "src_private_base": program.LOCAL_WINDOW,
    "src_shared_limit": program.SHARED_WINDOW | 0xFFFFFFFF,
    "src_private_limit": program.LOCAL_WINDOW | 0xFFFFFFFF,
}


class UnknownInstruction(Unsupported):
    def __init__(self) -> None:
        super().__init__("this instruction")


@cache
def variable(file: str, number: int) -> Term:
    return bv.var((file == "s" and _NAMES.get(number)) or f"{file}{number}", 32)


@cache
def shadow(number: int) -> Term:
    return bv.var(f"$lane.s{number}", 1)


def variables(register: Register) -> list[Term]:
    return [variable(register.file, register.first + n) for n in range(register.size)]


@dataclass
class Facts:
    """What holds on every path to a place."""

    known: dict[Term, Term] = field(default_factory=dict)
    """Registers whose value never depends on the path: constants, and EXEC as launched."""
    masks: set[int] = field(default_factory=set)
    """The scalar registers whose shadow is up to date."""

    def copy(self) -> "Facts":
        return Facts(dict(self.known), set(self.masks))

    def meet(self, other: "Facts") -> "Facts":
        known = {key: value for key, value in self.known.items() if other.known.get(key) is value}
        return Facts(known, self.masks & other.masks)


@dataclass(frozen=True)
class Setting:
    """What stays the same throughout one kernel or device function."""

    mode: Mode
    size: int
    whole_wave: bool
    idle_lanes_stay_idle: bool = False
    """No instruction can turn on a lane that the launch left off, so its registers never show."""
    constants: dict[int, Term] = field(default_factory=dict)
    """The words of read-only memory that are known while lifting, by address."""
    finds_macros: bool = False
    spill_lanes: frozenset[tuple[int, int]] = frozenset()
    """The vector registers, each with a lane, that v_writelane writes."""
    mixing_lines: frozenset[int] = frozenset()
    """The lines of a device function where one lane's argument would decide for all lanes."""


class Wave:
    """Reads see the registers as they were before the step that `emit` adds next."""

    def __init__(self, setting: Setting, facts: Facts) -> None:
        self.setting = setting
        self.facts = facts
        self.steps: list[Step] = []
        self.origins = Origins() if setting.finds_macros else None
        self.line, self.text = 0, ""
        self.indexed: tuple[str, ...] = ()
        """The operands that s_set_gpr_idx_on has made relative to m0."""
        self.depth = 0
        self.resolve: Callable[[str], int] = _no_symbols

    @classmethod
    def entering(cls, setting: Setting, line: int) -> "Wave":
        wave = cls(setting, Facts())
        wave.line = line
        wave.emit([(MODE, bv.const(setting.mode.bits, 32))])
        return wave

    def begin(self, instruction: Instruction) -> None:
        self.line, self.text = instruction.line, instruction.text

    def emit(
        self,
        assignments: Iterable[tuple[Term, Term]] = (),
        effect: Effect | None = None,
        guard: Term = bv.TRUE,
        *,
        overwritten: Iterable[Term] = (),
    ) -> None:
        """Add a step. `overwritten` names the registers that its effect writes."""
        assignments = tuple(assignments)
        if guard is bv.FALSE:
            effect, overwritten = None, ()
        for register, value in (*assignments, *((register, register) for register in overwritten)):
            if value.value is not None or value is LAUNCHED:
                self.facts.known[register] = value
            else:
                self.facts.known.pop(register, None)
            if self.origins:
                self.origins.forget(register, everything=register is variable("s", EXEC))
        if assignments or effect:
            kept_guard = guard if effect and guard is not bv.TRUE else None
            self.steps.append(Step(self.line, self.text, assignments, effect, kept_guard))

    def get(self, register: Term) -> Term:
        return self.facts.known.get(register, register)

    @property
    def mode(self) -> Mode:
        bits = self.get(MODE).value
        if bits is None:
            raise Unsupported("a MODE register that is not the same constant on every path")
        entry = self.setting.mode
        return entry if bits == entry.bits else entry.with_field(0, 32, bits)

    # Values

    def words(self, register: Register) -> list[Term]:
        if register[:2] == ("s", NULL):
            return [bv.const(0, 32)] * register.size
        return [self.get(word) for word in variables(register)]

    def read(self, operand: Operand, type: Type = WORD) -> Term:
        """An operand's 32 or 64 bits, before its modifiers. A half register is zero-extended."""
        value, width = operand.value, max(type.width, 32)
        if isinstance(value, Symbol):
            return self._named(value.text, width)
        if not isinstance(value, Register):
            return modifiers.constant(value, type)
        if value[:2] == ("s", NULL):
            return bv.const(0, width)
        if 32 * value.size != width:
            raise Unsupported(f"{value.size} registers where {width // 32} belong")
        bits = bv.concat(*self.words(value))
        return bv.zext(bv.extract(bits, 16 * (value.half == "h"), 16), 32) if value.half else bits

    def _named(self, text: str, width: int) -> Term:
        if text in ("scc", "src_scc"):
            return bv.zext(self.get(SCC), width)
        if text in _APERTURES and width == 64:
            return bv.const(_APERTURES[text], 64)
        return bv.const(self.resolve(text), width)

    def write(self, register: Register, value: Term, enabled: Term = bv.TRUE) -> Assignments:
        """The assignments that give a register a value; a vector one only in active lanes."""
        if register[:2] == ("s", NULL):
            return []
        if value.width != 32 * register.size:
            raise Unsupported(f"{register.size} registers where {value.width // 32} belong")
        pairs = list(zip(variables(register), bv.split(value, 32), strict=True))
        if register.file != "s":
            enabled &= self.writing
            return [(word, bv.select(enabled, new, self.get(word))) for word, new in pairs]
        self.drop_shadows(register)
        return pairs

    def drop_shadows(self, register: Register) -> None:
        first = register.first & -self.mask_words
        self.facts.masks.difference_update(range(first, register.first + register.size))

    # Lane masks

    @property
    def mask_words(self) -> int:
        return self.setting.size // 32

    def mask_register(self, first: int) -> Register:
        return Register("s", first, self.mask_words)

    @property
    def active(self) -> Term:
        return self.read_mask(self.mask_register(EXEC))

    @property
    def writing(self) -> Term:
        active = self.active
        return bv.TRUE if active is LAUNCHED and self.setting.idle_lanes_stay_idle else active

    def shadow_of(self, operand: Operand) -> Term | None:
        """This lane's bit of a mask, where it is at hand without a ballot."""
        value = operand.value
        if isinstance(value, Register):
            if value.file != "s" or value.size != self.mask_words:
                return None
            if value.first in self.facts.masks:
                return self.get(shadow(value.first))
            value = bv.concat(*self.words(value)).value  # type: ignore[assignment]
        uniform = isinstance(value, int) and value in (0, -1, (1 << self.setting.size) - 1)
        return bv.boolean(value != 0) if uniform else None

    def read_mask(self, mask: Register | Operand) -> Term:
        operand = mask if isinstance(mask, Operand) else Operand(mask)
        bit = self.shadow_of(operand)
        if bit is not None:
            return bit
        bits = self.read(operand, Type(self.setting.size))
        if any(word.value is not None for word in bv.split(bits, 32)):
            self.need_whole_wave()  # It picks lanes by their numbers.
        return bv.bit(bv.lshr(bits, LANE) if self.setting.whole_wave else bits, 0)

    def with_shadow(self, register: Register, bit: Term) -> Assignments:
        """To follow the `write` of a mask whose bit in this lane is `bit`."""
        if not self.setting.whole_wave or register.first == NULL:
            return []
        self.facts.masks.add(register.first)
        return [(shadow(register.first), bit)]

    def emit_with_masks(
        self, assignments: Assignments, masks: Sequence[Register], bit: Term
    ) -> None:
        """Finish a vector instruction that also gathers one bit from each lane into `masks`."""
        masks = [mask for mask in masks if mask.first != NULL]
        if not masks:
            self.emit(assignments)
        elif self.setting.whole_wave:
            held = bv.var("$bit", 1)
            self.emit([*assignments, (held, bit)])
            bits = self.ballot(held)
            self.emit(
                pair
                for mask in masks
                for pair in self.write(mask, bits) + self.with_shadow(mask, self.get(held))
            )
        else:
            bits = bv.sext(bit, self.setting.size)
            self.emit(assignments + [pair for mask in masks for pair in self.write(mask, bits)])

    # Other lanes

    def ballot(self, bit: Term) -> Term:
        result = bv.var("$ballot", self.setting.size)
        self.emit(effect=Ballot(bit, result))
        return result

    def shuffle(self, values: Sequence[Term], lane: Term, name: str = "shuffle") -> list[Term]:
        """`values` as another lane has them, whether or not it is active."""
        self.need_whole_wave()
        moving = {
            value: bv.var(f"${name}{n}", value.width)
            for n, value in enumerate(values)
            if value.value is None
        }
        if moving:
            self.emit(
                effect=Shuffle(tuple(map(Slot, moving)), lane, tuple(map(Slot, moving.values())))
            )
        return [moving.get(value, value) for value in values]

    def need_whole_wave(self) -> None:
        if not self.setting.whole_wave:
            raise Unsupported("an instruction that depends on other lanes, outside a kernel")


def register_of(operand: Operand) -> Register:
    if not isinstance(operand.value, Register):
        raise Unsupported("an operand that is not a register, where one belongs")
    return operand.value


def operands_of(instruction: Instruction, count: int) -> tuple[Operand, ...]:
    if len(instruction.operands) != count:
        raise Unsupported(f"{len(instruction.operands)} operands where {count} belong")
    return instruction.operands


def number(instruction: Instruction, modifier: str, default: int = 0) -> int:
    value = instruction.modifiers.get(modifier, default)
    if not isinstance(value, int):
        raise Unsupported(f"the modifier {modifier}:{value}")
    return value


def flags(instruction: Instruction, modifier: str, default: int = 0) -> tuple[int, ...]:
    """A list such as op_sel, filled up to four entries."""
    value = instruction.modifiers.get(modifier, ())
    if not isinstance(value, tuple):
        raise Unsupported(f"the modifier {modifier}:{value}")
    return value + (0 if value else default,) * (4 - len(value))


def allow_only(instruction: Instruction, allowed: frozenset[str]) -> None:
    for modifier in instruction.modifiers:
        if modifier not in allowed:
            raise Unsupported(f"the modifier {modifier}")


def _no_symbols(text: str) -> int:
    raise Unsupported(f"the operand {text}")
