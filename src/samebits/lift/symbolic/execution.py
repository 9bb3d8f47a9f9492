"""Follow every path of a function at once: merge branches, inline calls and unroll loops.

What the limits cut off is never guessed: it becomes the condition `unexplored`.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from samebits.errors import InputError, SamebitsError, Unsupported
from samebits.lift import program as form
from samebits.lift.program import Block, Function, Program, Slot, Special, Step, parts
from samebits.lift.symbolic import memory
from samebits.lift.symbolic.flow import Flow
from samebits.lift.symbolic.memory import Byte, Memory, World, changing_variables
from samebits.lift.symbolic.paths import Path, merge
from samebits.terms import Lane, Term, bv, freedom, instantiate, variables

OPEN_TURNS = 32
MAX_REPEATED_STEPS = 20_000
MAX_CALL_DEPTH = 16

_FRAME_ALIGN = 256
_BUFFER_PLACES = 32
_PLACES_IN_LOOPS = 6
# The bits that hold a thread's coordinates; a size is one more than such a number.
_COORDINATE_BITS = {"thread": 10, "block": 15, "block_size": 10, "grid_size": 15}


class Executed(NamedTuple):
    """A register as one step left it."""

    step: Step
    register: Term
    value: Term
    reached: Term


class Access(NamedTuple):
    """A load, a store or an atomic update at one of the addresses that it may have."""

    effect: form.Load | form.Store | form.Atomic
    line: int
    condition: Term
    address: int
    size: int
    align: int
    stored: Lane | None = None  # By a plain store.

    @property
    def span(self) -> range:
        return range(self.address, self.address + self.size)

    @property
    def writes(self) -> bool:
        return not isinstance(self.effect, form.Load)


class Event(NamedTuple):
    """An access with its bytes, or a fence."""

    step: Step
    condition: Term
    span: range = range(0)


@dataclass(eq=False)
class Summary:
    """All that a call does, as terms over its arguments and its world."""

    memory: Memory
    results: list[Lane] = field(default_factory=list)
    undefined: Term = bv.FALSE  # Undefined behaviour, or the function does not return.
    traps: Term = bv.FALSE  # Of that, where it first stops itself with an error,
    exits: Term = bv.FALSE  # and where it first ends its thread.
    unexplored: Term = bv.FALSE  # Where this holds, the rest says nothing.
    written: dict[int, Byte] = field(default_factory=dict)  # Outside its own frame.
    steps: list[Executed] = field(default_factory=list)
    faults: list[tuple[Term, int, str]] = field(default_factory=list)  # When, the line, and why.
    loops: bool = False
    recurses: bool = False
    accesses: list[Access] = field(default_factory=list)  # Outside its own frame, in order.
    events: list[Event] = field(default_factory=list)  # Those and the fences.

    def final(self, address: int, width: int) -> Lane:
        return self.memory.read(self.written, address, width)


def summarize(
    program: Program,
    function: Function,
    arguments: Sequence[Lane],
    world: World | None = None,
    open_turns: int = OPEN_TURNS,
) -> Summary:
    """A loop whose end depends on the inputs is followed for `open_turns` turns.

    Raises Unsupported if any path that is not plainly dead does something that has no model.
    """
    world = world or World(changing_variables(program))
    run = _Run(program, world, Summary(Memory(program, world)), open_turns)
    try:
        results, path = _Activation(run, function, 0, ()).execute(arguments, Path((), {}, {}))
    except SamebitsError as error:
        raise error.at(file=program.file) from None
    run.summary.results = results
    run.summary.written = {a: b for a, b in path.written.items() if not memory.is_in_frame(a)}
    return run.summary


@dataclass(eq=False)
class _Run:
    program: Program
    world: World
    summary: Summary
    open_turns: int
    seen: set[Block] = field(default_factory=set)
    repeated_steps: int = 0
    flow: Callable[[Function], Flow] = field(default_factory=lambda: cache(Flow))

    @property
    def is_spent(self) -> bool:
        """Whether loops and recursion must stop here."""
        return self.repeated_steps > MAX_REPEATED_STEPS

    def special(self, special: Special) -> Term:
        kind = special.value.partition(".")[0]
        if special is Special.LIVE:
            return bv.const(1, 32)
        if special in (Special.LANE, Special.WARP):
            bits = self.program.warp_size.bit_length() - 1 if special is Special.LANE else 4
        else:
            bits = _COORDINATE_BITS.get(kind, 16)
        value = self.world.specials.setdefault(special.value, bv.var(special.value, bits))
        return bv.zext(value, 32) + int(kind.endswith("_size"))


class _Activation:
    def __init__(self, run: _Run, function: Function, frame: int, callers: tuple[str, ...]) -> None:
        self._run = run
        self._summary = run.summary
        self._memory = run.summary.memory
        self._function = function
        self._frame = frame
        self._at = Step(function.line, "")
        self._stack = (*callers, function.name)
        self._unset: dict[Term, Term] = {}
        self._returned = [
            (bv.var(f"$result{index}", scalar.width), bv.var(f"$result{index}.poison", 1))
            for index, scalar in enumerate(function.signature.result)
        ]

    def execute(self, arguments: Sequence[Lane], caller: Path) -> tuple[list[Lane], Path]:
        function = self._function
        self._memory.frame_end = max(self._memory.frame_end, self._frame + function.frame_bytes)
        entry = Path(caller.turns, {}, dict(caller.written))
        for special, register in function.specials.items():
            is_frame = special is Special.FRAME
            value = bv.const(self._frame, 32) if is_frame else self._run.special(special)
            entry.registers[register] = value
        if len(arguments) != len(function.inputs):
            raise InputError(f"{function.name} takes other arguments", line=function.line)
        _fill(entry, function.inputs, arguments, bv.TRUE, self)
        returns = self._explore(entry)
        if not returns:
            return [Lane(bv.const(0, bits.width), bv.TRUE) for bits, _ in self._returned], caller
        live = {register for pair in self._returned for register in pair}
        end = merge(returns, self._memory, live.__contains__, self.unset)
        return [Lane(end.registers[b], end.registers[p]) for b, p in self._returned], end

    def _explore(self, entry: Path) -> list[Path]:
        flow = self._run.flow(self._function)
        waiting: dict[int, list[Path]] = {0: [entry]}
        returns = []
        turns_before: dict[int, tuple[Term, ...]] = {}
        open_turns: Counter[int] = Counter()
        while waiting:
            index = min(waiting)
            block, paths = flow.blocks[index], waiting.pop(index)
            path = merge(paths, self._memory, partial(flow.is_live, index), self.unset)
            is_repeated = index in turns_before
            self._summary.loops |= is_repeated
            open_turns[index] += len(path.turns) > len(turns_before.get(index, path.turns))
            turns_before[index] = path.turns
            self._run.repeated_steps += (len(block.steps) + 1) * (block in self._run.seen)
            self._run.seen.add(block)
            if (is_repeated and self._run.is_spent) or open_turns[index] > self._run.open_turns:
                self._summary.unexplored |= path.condition
                continue
            for step in block.steps:
                try:
                    self._step(step, path)
                except SamebitsError as error:
                    raise error.at(line=step.line) from None
            if isinstance(block.terminator, form.Return):
                for registers, lane in zip(
                    self._returned, self._lanes(block.terminator.values, path), strict=True
                ):
                    path.registers.update(zip(registers, lane, strict=True))
                returns.append(path)
            successors, is_foregone = self._successors(block.terminator, path)
            open_turns[index] += is_foregone  # Or a loop on one unchanging input would never end.
            for label, onward in successors:
                waiting.setdefault(flow.rank[label], []).append(onward)
        return returns

    def _successors(
        self, terminator: form.Terminator, path: Path
    ) -> tuple[list[tuple[str, Path]], bool]:
        """Where the path goes, and whether an earlier turn of it decided that."""
        match terminator:
            case form.Jump(target):
                return [(target, path)], False
            case form.Branch(condition, if_true, if_false):
                (taken,) = self._values([condition], path)
                for label, holds in ((if_true, taken), (if_false, ~taken)):
                    if holds is bv.TRUE or holds in path.turns:
                        return [(label, path)], holds is not bv.TRUE
                return [(if_true, path.turn(taken)), (if_false, path.turn(~taken))], False
            case form.Exit():
                self._summary.exits |= path.condition & ~self._summary.undefined
                self._fault(path.condition, "it ends its thread")
        return [], False

    def unset(self, register: Term) -> Term:
        """What a register holds before it is assigned."""
        if register not in self._unset:
            self._unset[register] = freedom.any_bits(register.width)
        return self._unset[register]

    def _values(self, terms: Sequence[Term], path: Path) -> list[Term]:
        known = path.registers
        held = {r: known[r] if r in known else self.unset(r) for r in variables(terms)}
        return instantiate(terms, held)

    def _lanes(self, slots: Sequence[Slot], path: Path) -> list[Lane]:
        flags = [bv.FALSE if slot.poison is None else slot.poison for slot in slots]
        values = self._values([*(slot.bits for slot in slots), *flags], path)
        return list(map(Lane, values[: len(slots)], values[len(slots) :]))

    def _step(self, step: Step, path: Path) -> None:
        self._at = step
        guard = bv.TRUE if step.guard is None else step.guard
        guard, *values = self._values([guard, *(term for _, term in step.assignments)], path)
        destinations: Sequence[Slot] = ()
        results: Sequence[Lane] = ()
        if step.effect is not None and guard is not bv.FALSE:
            destinations, results = self._effect(step.effect, guard, path)
        assigned = [register for register, _ in step.assignments]
        path.registers.update(zip(assigned, values, strict=True))
        _fill(path, destinations, results, guard, self)
        self._summary.steps += [
            Executed(step, register, path.registers[register], path.condition)
            for register in (*assigned, *parts(destinations))
        ]

    def _effect(
        self, effect: form.Effect, guard: Term, path: Path
    ) -> tuple[Sequence[Slot], Sequence[Lane]]:
        match effect:
            case form.Load(results=results):
                widths = [slot.bits.width for slot in results]
                places = self._places(effect, sum(widths), effect.align, guard, path)
                return results, self._load(places, widths, path)
            case form.Store(values=values):
                lanes = self._lanes(values, path)
                bits, poison = zip(*lanes, strict=True)
                whole = Lane(bv.concat(*bits), bv.any_of(poison))
                places = self._places(effect, whole.bits.width, effect.align, guard, path, whole)
                self._store(places, lanes, guard, path)
            case form.Atomic(old=old, update=update):
                places = self._places(effect, old.width, old.width // 8, guard, path)
                loaded = self._load(places, [old.width], path)
                seeing = Path(path.turns, path.registers | {old: loaded[0].bits}, {})
                self._store(places, self._lanes([Slot(update)], seeing), guard, path)
                return [Slot(old)], loaded
            case form.Fence():
                self._summary.events.append(Event(self._at, path.condition & guard))
            case form.Call(callee, arguments, results):
                return results, self._call(callee, self._lanes(arguments, path), guard, path)
            case form.Undefined(reason):
                self._fault(path.condition & guard, reason)
            case form.Trap(reason):
                if reason != "llvm.debugtrap":  # Without a debugger it may do nothing.
                    self._summary.traps |= path.condition & guard & ~self._summary.undefined
                self._fault(path.condition & guard, reason)
            case form.NotModelled(what):
                raise Unsupported(what if " " in what else f"{what} is not modelled")
            case _:
                raise Unsupported(
                    "this needs other threads, so only a kernel can be checked with it"
                )
        return (), ()

    def _places(
        self,
        effect: form.Load | form.Store | form.Atomic,
        bits: int,
        align: int,
        guard: Term,
        path: Path,
        stored: Lane | None = None,
    ) -> list[tuple[Term, int]]:
        (address,) = self._values([effect.address], path)
        reach = _PLACES_IN_LOOPS if self._run.flow(self._function).has_loop else _BUFFER_PLACES
        choices, is_whole, is_null = self._memory.places(
            effect.space, address, bits // 8, align, reach
        )
        happens = path.condition & guard
        elsewhere = happens & ~bv.any_of(condition for condition, _ in choices)
        if is_whole:
            self._fault(elsewhere, "an access is out of bounds")
        else:
            self._fault(happens & is_null, "an access is through a null pointer")
            self._summary.unexplored |= elsewhere & ~is_null
        allowed = []
        for condition, at in choices:
            access = Access(
                effect, self._at.line, happens & condition, at, bits // 8, align, stored
            )
            variable = self._memory.fixed_variable(at)
            if variable and access.writes:
                self._fault(access.condition, f"it writes to {variable.name}, which never changes")
                continue
            allowed.append((condition, at))
            if not (variable or memory.is_in_frame(at)):
                self._summary.accesses.append(access)
                self._summary.events.append(Event(self._at, access.condition, access.span))
                if at % align:
                    self._fault(access.condition, "an access is misaligned")
        return allowed

    def _fault(self, condition: Term, reason: str) -> None:
        if condition is not bv.FALSE:
            self._summary.undefined |= condition
            self._summary.faults.append((condition, self._at.line, reason))

    def _load(self, places: list[tuple[Term, int]], widths: list[int], path: Path) -> list[Lane]:
        lanes, offset = [], 0
        for width in widths:
            found = [(c, self._memory.read(path.written, at + offset, width)) for c, at in places]
            lanes.append(memory.first_of(found, Lane(bv.const(0, width))))
            offset += width // 8
        return lanes

    def _store(
        self, places: list[tuple[Term, int]], lanes: list[Lane], guard: Term, path: Path
    ) -> None:
        for condition, address in places:
            if not memory.is_in_frame(address):
                memory.check_is_outside(address)
            happens = condition & guard
            for lane in lanes:
                if happens is not bv.TRUE:
                    old = self._memory.read(path.written, address, lane.bits.width)
                    lane = memory.choose(happens, lane, old)
                path.written |= memory.bytes_of(lane, address)
                address += lane.bits.width // 8

    def _call(self, name: str, arguments: list[Lane], guard: Term, path: Path) -> list[Lane]:
        callee = self._run.program.functions.get(name)
        if callee is None:
            raise Unsupported(f"the body of {name} is not in this file")
        caller = path if guard is bv.TRUE else path.turn(guard)
        self._summary.recurses |= name in self._stack
        is_too_deep = (
            len(self._stack) > MAX_CALL_DEPTH or self._stack.count(name) > self._run.open_turns
        )
        if is_too_deep or (self._run.is_spent and callee.blocks[0] in self._run.seen):
            self._summary.unexplored |= caller.condition
            return [Lane(bv.const(0, scalar.width)) for scalar in callee.signature.result]
        frame = self._frame + -(-self._function.frame_bytes // _FRAME_ALIGN) * _FRAME_ALIGN
        results, end = _Activation(self._run, callee, frame, self._stack).execute(arguments, caller)
        is_sure = guard is bv.TRUE
        path.written = (
            end.written if is_sure else self._memory.merge(guard, end.written, path.written)
        )
        return results


def _fill(
    path: Path, slots: Sequence[Slot], lanes: Sequence[Lane], guard: Term, owner: _Activation
) -> None:
    for slot, lane in zip(slots, lanes, strict=True):
        for register, value in zip(parts([slot]), lane, strict=False):
            if guard is not bv.TRUE:
                old = (
                    path.registers[register]
                    if register in path.registers
                    else owner.unset(register)
                )
                value = bv.select(guard, value, old)
            path.registers[register] = value
